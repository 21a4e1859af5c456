// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Batches of short requests of every kind. On a cable that loses frames, the answers to their
 * duplicates cross, and each request must still get its own.
 */
#include "harness.h"

#define BATCH 16
#define BATCHES 400

/* Each request has a word of both buffers to itself. */
struct slot {
	enum ibv_wr_opcode opcode;
	uint64_t near, far;
};

static void prepare(struct link *link, struct slot *slot, size_t index, struct ibv_send_wr *wr,
		    struct ibv_sge *sge)
{
	const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_WRITE,	     IBV_WR_RDMA_WRITE,		  IBV_WR_SEND,
		IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_RDMA_READ,
		IBV_WR_ATOMIC_CMP_AND_SWP,
	};
	struct ibv_sge room = piece(&link->b, 8 * index, 8);
	struct ibv_recv_wr receive = { .wr_id = index, .sg_list = &room, .num_sge = 1 }, *failed;

	slot->opcode = opcodes[(size_t)random() % ARRAY_SIZE(opcodes)];
	((uint64_t *)link->a.buffer)[index] = slot->near = (uint64_t)random() << 8 | 0x11;
	((uint64_t *)link->b.buffer)[index] = slot->far = (uint64_t)random() << 8 | 0x22;
	*sge = piece(&link->a, 8 * index, 8);
	*wr = request(&link->a, slot->opcode, sge);
	wr->wr_id = index;
	if (slot->opcode == IBV_WR_SEND)
		CHECK(!ibv_post_recv(link->b.qp, &receive, &failed));
	else if (slot->opcode == IBV_WR_RDMA_WRITE || slot->opcode == IBV_WR_RDMA_READ)
		wr->wr.rdma.remote_addr = room.addr;
	else
		wr->wr.atomic.remote_addr = room.addr;
	if (slot->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		wr->wr.atomic.compare_add = slot->far;
}

static void check_slot(struct link *link, const struct slot *slot, size_t index)
{
	bool is_outward = slot->opcode == IBV_WR_RDMA_WRITE || slot->opcode == IBV_WR_SEND;
	uint64_t far = is_outward ? slot->near : slot->far;

	CHECK_EQUAL(await_success(link->a.cq).wr_id, index);
	if (slot->opcode == IBV_WR_SEND)
		CHECK_EQUAL(await_success(link->b.cq).wr_id, index);
	if (slot->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		far++;
	if (slot->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		far = 1;
	CHECK_EQUAL(((uint64_t *)link->a.buffer)[index], is_outward ? slot->near : slot->far);
	CHECK_EQUAL(((uint64_t *)link->b.buffer)[index], far);
}

TEST(mixed, each_request_of_a_batch_gets_its_own_result, BOTH_WAYS)
{
	struct link *link = make_link(a, b, (struct options){});

	srandom(1);
	for (int batch = 0; batch < BATCHES; batch++) {
		struct ibv_send_wr wrs[BATCH];
		struct ibv_sge sges[BATCH];
		struct slot slots[BATCH];

		for (size_t i = 0; i < BATCH; i++) {
			prepare(link, &slots[i], i, &wrs[i], &sges[i]);
			wrs[i].next = i + 1 < BATCH ? &wrs[i + 1] : NULL;
		}
		post(&link->a, wrs);
		for (size_t i = 0; i < BATCH; i++)
			check_slot(link, &slots[i], i);
	}
}
