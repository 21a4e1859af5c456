// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making QPs, and connecting them by hand. */
#include <sys/mman.h>

#include "harness.h"

/* Close to the end, so that nearly every test takes its PSNs through the wrap. */
#define FIRST_PSN 0xfffffa

#define DEFAULT(value, fallback) ((value) ? (value) : (fallback))

void *map_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

struct ibv_qp_init_attr_ex qp_setup(struct host *host, struct ibv_cq *cq, struct options options)
{
	unsigned int depth = DEFAULT(options.depth, 32), sges = DEFAULT(options.sges, 1);

	return (struct ibv_qp_init_attr_ex){
		.send_cq = cq,
		.recv_cq = cq,
		.srq = options.srq,
		.cap = { depth, depth, sges, sges, sges > 1 ? 128 : 0 },
		.qp_type = DEFAULT(options.type, IBV_QPT_RC),
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (options.send_ops ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = DEFAULT(options.pd, host->pd),
		.send_ops_flags = options.send_ops,
	};
}

void make_end(struct end *end, struct host *host, struct options options)
{
	size_t size = DEFAULT(options.size, 32 * KIB);
	int entries = 2 * (int)DEFAULT(options.depth, 32);
	struct ibv_qp_init_attr_ex setup;

	*end = (struct end){ .host = host, .buffer = map_memory(size), .cq = options.cq };
	if (!end->cq)
		end->cq = ibv_create_cq(host->context, entries, NULL, options.channel, 0);
	end->mr = ibv_reg_mr(host->pd, end->buffer, size, ALL_RIGHTS(host));
	CHECK(end->cq && end->mr);
	setup = qp_setup(host, end->cq, options);
	end->qp = ibv_create_qp_ex(host->context, &setup);
	CHECK(end->qp);
}

struct ibv_ah_attr path(struct host *from, union ibv_gid to)
{
	return (struct ibv_ah_attr){
		.grh = { .dgid = to, .sgid_index = (uint8_t)from->gid_index, .hop_limit = 64 },
		.is_global = 1,
		.port_num = 1,
	};
}

/* Gives the errno of the step to RTR. */
int try_ready_to_receive(struct end *end, struct end *peer, struct options options)
{
	bool is_ud = end->qp->qp_type == IBV_QPT_UD, is_rc = end->qp->qp_type == IBV_QPT_RC;
	int connected = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	int reliable = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	struct ibv_qp_attr attributes = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.qkey = QKEY,
		.qp_access_flags = REMOTE_RIGHTS & ~options.withheld,
		.ah_attr = path(end->host, peer->host->gid),
		.path_mtu = DEFAULT(options.mtu, IBV_MTU_4096),
		.dest_qp_num = peer->qp->qp_num,
		.rq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = options.slowest_rnr_timer ? 0 : 14,
	};

	end->peer = peer;
	attributes.ah_attr.grh.traffic_class = options.traffic_class;
	CHECK(!ibv_modify_qp(end->qp, &attributes,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				     (is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)));
	attributes.qp_state = IBV_QPS_RTR;
	if (is_ud) {
		end->ah = ibv_create_ah(end->host->pd, &attributes.ah_attr);
		CHECK(end->ah);
	}
	return ibv_modify_qp(end->qp, &attributes,
			     IBV_QP_STATE | (is_ud ? 0 : connected) | (is_rc ? reliable : 0));
}

void make_ready_to_receive(struct end *end, struct end *peer, struct options options)
{
	CHECK_EQUAL(try_ready_to_receive(end, peer, options), 0);
}

void make_ready_to_send(struct end *end, struct options options)
{
	int reliable =
		IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	struct ibv_qp_attr attributes = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = FIRST_PSN,
		.timeout = options.is_patient ? 19 : 15,
		.retry_cnt = 7,
		.rnr_retry = options.no_rnr_retries ? 0 : 7,
		.max_rd_atomic = 16,
	};

	CHECK(!ibv_modify_qp(end->qp, &attributes,
			     IBV_QP_STATE | IBV_QP_SQ_PSN |
				     (end->qp->qp_type == IBV_QPT_RC ? reliable : 0)));
}

void connect_ends(struct end *a, struct end *b, struct options options)
{
	make_ready_to_receive(a, b, options);
	make_ready_to_send(a, options);
	if (a != b) {
		make_ready_to_receive(b, a, options);
		make_ready_to_send(b, options);
	}
}

/* What `options` names of one device's objects is for `a` alone. */
struct link *make_link(struct host *a, struct host *b, struct options options)
{
	struct link *link = map_memory(sizeof(*link));
	struct options plain = options;

	plain.pd = NULL;
	plain.cq = NULL;
	plain.srq = NULL;
	plain.channel = NULL;
	make_end(&link->a, a, options);
	make_end(&link->b, b, plain);
	connect_ends(&link->a, &link->b, options);
	return link;
}

void set_state(struct end *end, enum ibv_qp_state state)
{
	CHECK(!ibv_modify_qp(end->qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE));
}

enum ibv_qp_state state_of(struct end *end)
{
	struct ibv_qp_attr attributes;

	CHECK(!ibv_query_qp(end->qp, &attributes, IBV_QP_STATE, &(struct ibv_qp_init_attr){}));
	return attributes.qp_state;
}

/* rxe changes the state a moment after it has given the completion. */
void check_failed(struct end *end)
{
	double deadline = now() + (end->host->is_riptide ? 0 : 10);

	while (state_of(end) != IBV_QPS_ERR)
		CHECK(now() < deadline);
}
