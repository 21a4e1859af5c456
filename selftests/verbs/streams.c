// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fabric stream port, to a receiver that knows only verbs and the manual. */
#include <arpa/inet.h>
#include <infiniband/riptidedv.h>

#include "harness.h"

#define BUFFERS 16U
#define BUFFER_SIZE (16 * KIB)
#define MIXED (1ULL << 62)

struct receiver {
	struct link *link;
	struct riptidedv_stream *stream;
	uint32_t used;
};

static struct riptidedv_stream_attr ring_of(struct end *end, uint32_t frames)
{
	return (struct riptidedv_stream_attr){
		.remote_addr = (uintptr_t)end->buffer,
		.rkey = end->mr->rkey,
		.buffer_size = BUFFER_SIZE,
		.buffers = BUFFERS,
		.setting = frames | (BUFFER_SIZE - 1) << 24 | MIXED,
	};
}

static struct link *make_ring(struct host *a, struct host *b, enum ibv_qp_type type)
{
	struct link *link = make_link(
		a, b,
		(struct options){ .type = type, .size = BUFFERS * BUFFER_SIZE, .depth = 256 });

	/* More than there are buffers, so that only credits hold the sender back. */
	for (uint32_t i = 0; i < 4 * BUFFERS; i++)
		post_receive(&link->b, 0, 0);
	return link;
}

static struct receiver start(struct link *link, uint32_t frames, uint32_t flags)
{
	struct riptidedv_stream_attr attr = ring_of(&link->b, frames);
	struct receiver receiver = { .link = link };

	attr.flags = flags;
	receiver.stream = riptidedv_bind_stream(link->a.qp, &attr);
	CHECK(receiver.stream);
	return receiver;
}

/* Waits for the frame `number`, and checks it against the pattern source's formula. */
static void take(struct receiver *receiver, uint32_t number)
{
	struct end *end = &receiver->link->b;
	uint32_t seed = (number + 1) * 0x9e3779b1, buffer = receiver->used++ % BUFFERS;
	const uint8_t *bytes = end->buffer + buffer * BUFFER_SIZE;
	struct ibv_wc wc;

	do
		wc = await_success(end->cq);
	while (wc.opcode == IBV_WC_SEND);
	CHECK_EQUAL(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	CHECK_EQUAL(ntohl(wc.imm_data), number * BUFFERS + buffer);
	CHECK_EQUAL(wc.byte_len, ((seed >> 5) % BUFFER_SIZE >> (seed >> 29)) + 1);
	for (uint32_t i = 0; i < wc.byte_len; i++)
		CHECK_EQUAL(bytes[i], (uint8_t)((seed + i / 4) >> i % 4 * 8));
	post_receive(end, 0, 0);
}

static void free_buffers(struct receiver *receiver)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND_WITH_IMM,
				  .send_flags = IBV_SEND_SIGNALED,
				  .imm_data = htonl(receiver->used + BUFFERS) };

	post(&receiver->link->b, &wr);
}

static void take_all(struct receiver *receiver, uint32_t frames)
{
	while (receiver->used < frames) {
		take(receiver, receiver->used);
		if (receiver->used % (BUFFERS / 2) == 0)
			free_buffers(receiver);
	}
}

/* The interface must be quiet, since its own frames count too. */
TEST(streams, ten_thousand_frames_need_no_host, FROM_RIPTIDE)
{
	struct link *link = make_ring(a, b, IBV_QPT_RC);
	uint64_t doorbells = counter(a, "doorbells"), reads = counter(a, "payload_reads");
	struct receiver receiver = start(link, 10000, 0);

	take_all(&receiver, 10000);
	CHECK_EQUAL(counter(a, "doorbells"), doorbells);
	CHECK_EQUAL(counter(a, "payload_reads"), reads);
	check_quiet(link->a.cq);

	transfer(&make_link(a, b, (struct options){})->a, IBV_WR_RDMA_WRITE, 100);
	CHECK(counter(a, "doorbells") > doorbells && counter(a, "payload_reads") > reads);
}

TEST(streams, a_stalled_receiver_keeps_its_buffers, FROM_RIPTIDE)
{
	for (int i = 0; i < 4; i++) {
		uint64_t frames = counter(a, "stream_frames"),
			 dropped = counter(a, "stream_dropped");
		bool drops = i / 2;
		struct receiver receiver = start(make_ring(a, b, i % 2 ? IBV_QPT_UC : IBV_QPT_RC),
						 100, drops ? RIPTIDEDV_STREAM_DROP : 0);

		EVENTUALLY(counter(a, "stream_frames") >= frames + BUFFERS);
		EVENTUALLY(counter(a, "stream_dropped") >= dropped + (drops ? 100 - BUFFERS : 0));
		usleep(500000);
		CHECK_EQUAL(counter(a, "stream_frames"), frames + BUFFERS);
		take_all(&receiver, drops ? BUFFERS : 100);
		CHECK(!riptidedv_release_stream(receiver.stream));
		check_failed(&receiver.link->a);
	}
}

TEST(streams, an_impossible_stream_is_refused, FROM_RIPTIDE)
{
	struct link *link = make_ring(a, b, IBV_QPT_RC), *other = make_ring(a, b, IBV_QPT_RC);
	struct riptidedv_stream_attr good = ring_of(&link->b, 1), bad[7];
	struct ibv_send_wr wr = request(&link->a, IBV_WR_RDMA_WRITE, NULL), *failed;
	struct end unconnected;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = good;
	bad[0].comp_mask = 2;
	bad[1].flags = 2;
	bad[2].buffers = 3;
	bad[3].buffer_size = 0;
	bad[4].buffer_size = 16 * MIB + 1;
	bad[5].port = 1;
	bad[6].port = 256;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		CHECK_REFUSED(riptidedv_bind_stream(link->a.qp, &bad[i]),
			      i < 2 ? EOPNOTSUPP : EINVAL);
	make_end(&unconnected, a, (struct options){});
	CHECK_REFUSED(riptidedv_bind_stream(unconnected.qp, &good), EINVAL);
	if (!b->is_riptide)
		CHECK_REFUSED(riptidedv_bind_stream(link->b.qp, &good), EOPNOTSUPP);

	CHECK(riptidedv_bind_stream(link->a.qp, &good));
	CHECK_REFUSED(riptidedv_bind_stream(other->a.qp, &good), EBUSY);
	CHECK_EQUAL(ibv_post_send(link->a.qp, &wr, &failed), EINVAL);
	CHECK(!ibv_destroy_qp(link->a.qp));
	become_ordinary_user();
	CHECK_REFUSED(riptidedv_bind_stream(other->a.qp, &good), EPERM);
}

TEST(streams, a_reset_qp_is_its_owner_s_again, FROM_RIPTIDE)
{
	struct link *link = make_ring(a, b, IBV_QPT_RC);
	struct receiver receiver = start(link, 1, 0);

	take(&receiver, 0);
	set_state(&link->a, IBV_QPS_RESET);
	set_state(&link->b, IBV_QPS_RESET);
	connect_ends(&link->a, &link->b, (struct options){});
	CHECK(!riptidedv_release_stream(receiver.stream));
	transfer(&link->a, IBV_WR_RDMA_WRITE, 5000);
}
