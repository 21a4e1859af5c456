// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's states, and what happens to its requests in each. */
#include "harness.h"

static void await_flush(struct end *end, uint64_t id)
{
	struct ibv_wc wc = await(end->cq);

	CHECK_EQUAL(wc.status, IBV_WC_WR_FLUSH_ERR);
	CHECK_EQUAL(wc.wr_id, id);
	CHECK_EQUAL(wc.qp_num, end->qp->qp_num);
}

TEST(local, the_error_state_flushes_everything, FROM_RIPTIDE)
{
	struct link *link = make_link(a, b, (struct options){});
	struct ibv_send_wr unsignalled = { .wr_id = 100, .opcode = IBV_WR_SEND };

	for (uint64_t id = 0; id < 20; id++)
		post_receive(&link->a, id, 10);
	/* The peer has no receive, so this stays outstanding. */
	post(&link->a, &unsignalled);
	set_state(&link->a, IBV_QPS_ERR);
	await_flush(&link->a, 100);
	for (uint64_t id = 0; id < 20; id++)
		await_flush(&link->a, id);

	for (unsignalled.wr_id = 200; unsignalled.wr_id < 300; unsignalled.wr_id++) {
		post(&link->a, &unsignalled);
		await_flush(&link->a, unsignalled.wr_id);
		post_receive(&link->a, 7, 10);
		await_flush(&link->a, 7);
	}
	check_quiet(link->a.cq);
}

TEST(local, a_reset_qp_starts_afresh, FROM_RIPTIDE)
{
	struct link *link = make_link(a, b, (struct options){});
	struct ibv_send_wr wr = request(&link->a, IBV_WR_SEND, NULL), *failed = NULL;

	transfer(&link->a, IBV_WR_SEND, 100);
	post_receive(&link->a, 1, 10);
	set_state(&link->a, IBV_QPS_ERR);
	set_state(&link->a, IBV_QPS_RESET);
	set_state(&link->b, IBV_QPS_RESET);
	check_quiet(link->a.cq);
	CHECK(ibv_post_send(link->a.qp, &wr, &failed) == EINVAL && failed == &wr);
	connect_ends(&link->a, &link->b, (struct options){});
	transfer(&link->a, IBV_WR_SEND, 100);
	transfer(&link->b, IBV_WR_SEND, 100);
}

TEST(local, a_send_queue_drains_and_resumes, FROM_RIPTIDE)
{
	struct link *link = make_link(a, b, (struct options){});
	struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 }, found;
	uint64_t before = counter(a, "rnr_naks_received");

	post_simple(&link->a, IBV_WR_SEND, 1);
	while (counter(a, "rnr_naks_received") == before)
		usleep(1000);
	CHECK(!ibv_modify_qp(link->a.qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	post_simple(&link->a, IBV_WR_RDMA_WRITE, 1);
	CHECK(!ibv_query_qp(link->a.qp, &found, IBV_QP_STATE, &(struct ibv_qp_init_attr){}));
	CHECK(found.qp_state == IBV_QPS_SQD && found.sq_draining);

	post_receive(&link->b, 0, 1);
	await_event(a, IBV_EVENT_SQ_DRAINED);
	CHECK_EQUAL(await_success(link->a.cq).opcode, IBV_WC_SEND);
	check_quiet(link->a.cq);
	set_state(&link->a, IBV_QPS_RTS);
	CHECK_EQUAL(await_success(link->a.cq).opcode, IBV_WC_RDMA_WRITE);
}

TEST(local, a_datagram_qp_survives_a_send_error, FROM_RIPTIDE)
{
	struct link *link = make_link(a, b, (struct options){ .type = IBV_QPT_UD });

	post_simple(&link->a, IBV_WR_SEND, 4097);
	post_simple(&link->a, IBV_WR_SEND, 1);
	CHECK_EQUAL(await(link->a.cq).status, IBV_WC_LOC_LEN_ERR);
	await_flush(&link->a, 0);
	CHECK_EQUAL(state_of(&link->a), IBV_QPS_SQE);
	transfer(&link->b, IBV_WR_SEND, 100);
	set_state(&link->a, IBV_QPS_RTS);
	transfer(&link->a, IBV_WR_SEND, 100);
}

TEST(local, a_query_gives_what_was_set, FROM_RIPTIDE)
{
	struct link *link =
		make_link(a, b, (struct options){ .mtu = IBV_MTU_512, .traffic_class = 8 });
	struct ibv_qp_attr before, after;
	struct ibv_qp_init_attr setup;

	CHECK(!ibv_query_qp(link->a.qp, &before, IBV_QP_SQ_PSN, &setup));
	transfer(&link->a, IBV_WR_RDMA_WRITE, 10UL * 512);
	CHECK(!ibv_query_qp(link->a.qp, &after, IBV_QP_SQ_PSN | IBV_QP_AV | IBV_QP_CAP, &setup));
	CHECK_EQUAL(after.sq_psn, (before.sq_psn + 10) & 0xffffff);
	CHECK(after.path_mtu == IBV_MTU_512 && after.dest_qp_num == link->b.qp->qp_num);
	CHECK(after.retry_cnt == 7 && after.max_rd_atomic == 16 &&
	      after.qp_access_flags == REMOTE_RIGHTS);
	CHECK(after.ah_attr.grh.traffic_class == 8 &&
	      !memcmp(&after.ah_attr.grh.dgid, &b->gid, 16));
	CHECK(setup.cap.max_send_wr == 32 && setup.qp_type == IBV_QPT_RC && !setup.sq_sig_all);
}

TEST(local, a_batch_is_posted_whole_or_not_at_all, FROM_RIPTIDE)
{
	struct link *link = make_link(
		a, b, (struct options){ .send_ops = IBV_QP_EX_WITH_RDMA_WRITE, .depth = 4 });
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(link->a.qp);
	/* Too many for the queue, abandoned, and posted. */
	static const uint64_t counts[] = { 5, 3, 4 };

	qp->wr_flags = IBV_SEND_SIGNALED;
	for (uint64_t round = 0; round < 3; round++) {
		ibv_wr_start(qp);
		for (uint64_t i = 0; i < counts[round]; i++) {
			qp->wr_id = 10 * round + i;
			ibv_wr_rdma_write(qp, link->b.mr->rkey,
					  (uintptr_t)link->b.buffer + qp->wr_id);
			ibv_wr_set_inline_data(qp, "x", 1);
		}
		if (round == 1)
			ibv_wr_abort(qp);
		else
			CHECK_EQUAL(ibv_wr_complete(qp), round ? 0 : ENOMEM);
	}
	for (uint64_t id = 20; id < 24; id++)
		CHECK_EQUAL(await_success(link->a.cq).wr_id, id);
	CHECK(is_zero(link->b.buffer, 20) && !strcmp((char *)link->b.buffer + 20, "xxxx"));
}
