// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arms a receive window, and follows its progress while WRITEs fill it. The QP is
 * connected to itself, so this needs no peer.
 *
 * cc window.c -libverbs -lriptide
 */
#include <infiniband/riptidedv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PART 65536UL
#define PARTS 4
#define SIZE (PARTS * PART)

static struct {
	char source[PART], target[SIZE];
} memory;

static void need(bool condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(1);
	}
}

static struct ibv_qp *connect_to_itself(struct ibv_pd *pd)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr setup = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 2 * PARTS, .max_send_sge = 1 },
		.qp_type = IBV_QPT_UC,
	};
	struct ibv_qp *qp = cq ? ibv_create_qp(pd, &setup) : NULL;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = IBV_MTU_1024,
		.port_num = 1,
		.ah_attr = { .grh.hop_limit = 1, .is_global = 1, .port_num = 1 },
	};

	need(qp && !ibv_query_gid(pd->context, 1, 0, &attr.ah_attr.grh.dgid), "making a QP");
	attr.dest_qp_num = qp->qp_num;
	need(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
	     "INIT");
	attr.qp_state = IBV_QPS_RTR;
	need(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN),
	     "RTR");
	attr.qp_state = IBV_QPS_RTS;
	need(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN), "RTS");
	return qp;
}

/* What a peer would do. */
static void write_part(struct ibv_qp *qp, struct ibv_mr *mr, size_t offset)
{
	struct ibv_sge sge = { (uintptr_t)memory.source, PART, mr->lkey };
	struct ibv_send_wr *failed, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma = { (uintptr_t)memory.target + offset, mr->rkey },
	};

	need(!ibv_post_send(qp, &wr, &failed), "ibv_post_send");
}

/* Spins, with no system call, until the window has its slot and so many bytes. */
static void await_progress(struct riptidedv_window *window, size_t bytes)
{
	struct riptidedv_window_state state;

	do
		need(!riptidedv_query_window(window, &state, sizeof(state)),
		     "riptidedv_query_window");
	while (!state.armed || state.progress < bytes);
}

int main(void)
{
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct riptidedv_window_attr range = { .addr = (uintptr_t)memory.target, .length = SIZE };
	struct riptidedv_window *window;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_qp *qp;

	while (device && *device && !riptidedv_is_supported(*device))
		device++;
	context = device && *device ? ibv_open_device(*device) : NULL;
	pd = context ? ibv_alloc_pd(context) : NULL;
	need(pd, "opening a Riptide device");
	qp = connect_to_itself(pd);
	range.mr = ibv_reg_mr(pd, &memory, sizeof(memory),
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	window = range.mr ? riptidedv_arm_window(context, &range) : NULL;
	need(window, "arming a window");

	for (int round = 1; round <= 2; round++) {
		await_progress(window, 0);
		memset(memory.source, round, PART);
		for (size_t offset = 0; offset < SIZE; offset += PART)
			write_part(qp, range.mr, offset);
		for (size_t offset = 0; offset < SIZE; offset += PART) {
			await_progress(window, offset + PART);
			need(!memcmp(memory.target + offset, memory.source, PART), "the data");
			printf("round %d: %zu bytes are here\n", round, offset + PART);
		}
		need(!riptidedv_rearm_window(window, &range), "riptidedv_rearm_window");
	}
	return riptidedv_release_window(window);
}
