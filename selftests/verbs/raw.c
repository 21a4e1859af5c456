// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Raw packet QPs and their flows. Both ends must be Riptide NICs. */
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "harness.h"

#define RULES 16

struct frame {
	struct ether_header ethernet;
	struct iphdr ip;
	struct udphdr udp;
	uint8_t payload[100];
} __attribute__((packed));

struct rule {
	struct ibv_flow_attr attr;
	struct ibv_flow_spec_ipv4_ext ip;
	struct ibv_flow_spec_tcp_udp udp;
};

static void make_raw(struct end *end, struct host *host)
{
	make_end(end, host, (struct options){ .type = IBV_QPT_RAW_PACKET });
	CHECK(!ibv_modify_qp(end->qp,
			     &(struct ibv_qp_attr){ .qp_state = IBV_QPS_INIT, .port_num = 1 },
			     IBV_QP_STATE | IBV_QP_PORT));
	set_state(end, IBV_QPS_RTR);
	set_state(end, IBV_QPS_RTS);
	post_receive(end, 0, 2000);
}

static struct rule for_ports(uint16_t port, uint16_t mask, uint16_t priority)
{
	return (struct rule){
		.attr = { .size = sizeof(struct rule),
			  .priority = priority,
			  .num_of_specs = 2,
			  .port = 1 },
		.ip = { IBV_FLOW_SPEC_IPV4_EXT,
			sizeof(struct ibv_flow_spec_ipv4_ext),
			{ .dst_ip = htonl(0xc6336400) },
			{ .dst_ip = htonl(0xffffff00) } },
		.udp = { IBV_FLOW_SPEC_UDP,
			 sizeof(struct ibv_flow_spec_tcp_udp),
			 { .dst_port = htons(port) },
			 { .dst_port = htons(mask) } },
	};
}

static struct ibv_flow *try_flow(struct end *end, struct rule rule)
{
	return ibv_create_flow(end->qp, &rule.attr);
}

/* Sends a datagram for 198.51.100.7, which must come to `to` unless that is null. */
static void send_to(struct end *from, uint16_t port, struct end *to)
{
	struct frame frame = {
		.ethernet = { { 2, 0, 0, 0, 0, 7 }, { 2, 0, 0, 0, 0, 8 }, htons(ETHERTYPE_IP) },
		.ip = { .ihl = 5,
			.version = 4,
			.protocol = IPPROTO_UDP,
			.daddr = htonl(0xc6336407) },
		.udp = { .dest = htons(port) },
	};
	struct ibv_sge sge = piece(from, 4 * KIB, sizeof(frame));
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND,
				  .send_flags = IBV_SEND_SIGNALED,
				  .sg_list = &sge,
				  .num_sge = 1 };

	fill(frame.payload, sizeof(frame.payload), port);
	memcpy(from->buffer + 4 * KIB, &frame, sizeof(frame));
	CHECK_EQUAL(run_request(from, &wr), IBV_WC_SUCCESS);
	if (!to)
		return;
	CHECK_EQUAL(await_success(to->cq).byte_len, sizeof(frame));
	CHECK(!memcmp(to->buffer, &frame, sizeof(frame)));
	post_receive(to, 0, 2000);
}

TEST(raw, the_lowest_priority_that_matches_takes_a_frame, FROM_RIPTIDE)
{
	struct end wide, narrow, sender;
	struct ibv_flow *flow;

	make_raw(&wide, a);
	make_raw(&narrow, a);
	make_raw(&sender, b);
	CHECK(try_flow(&wide, for_ports(0x1200, 0xff00, 5)));
	flow = try_flow(&narrow, for_ports(0x1234, 0xffff, 4));
	CHECK(flow && try_flow(&narrow, for_ports(0x1235, 0xffff, 6)));
	send_to(&sender, 0x1300, NULL);
	send_to(&sender, 0x1234, &narrow);
	send_to(&sender, 0x1235, &wide);
	CHECK_EQUAL(ibv_destroy_qp(narrow.qp), EBUSY);
	CHECK(!ibv_destroy_flow(flow));
	send_to(&sender, 0x1234, &wide);
	check_quiet(narrow.cq);
	check_quiet(wide.cq);
}

TEST(raw, a_hash_spreads_frames_over_work_queues, FROM_RIPTIDE)
{
	/* With only this bit of the key set, the hash's lowest bit is that of the port. */
	uint8_t key[40] = { [5] = 0x02 };
	struct ibv_wq *queues[2];
	struct end ends[2], sender, spreader = {};
	struct ibv_qp_init_attr_ex setup = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = a->pd,
		.rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(key), key,
				  IBV_RX_HASH_DST_PORT_UDP },
	};
	struct ibv_qp_init_attr_ex second;
	struct ibv_flow *flow;

	for (int i = 0; i < 2; i++) {
		make_end(&ends[i], a, (struct options){});
		struct ibv_sge sge = piece(&ends[i], 0, 2000);
		struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *failed;

		queues[i] = ibv_create_wq(
			a->context,
			&(struct ibv_wq_init_attr){
				.max_wr = 4, .max_sge = 1, .pd = a->pd, .cq = ends[i].cq });
		CHECK(queues[i] && ibv_post_wq_recv(queues[i], &wr, &failed) == EINVAL);
		CHECK(!ibv_modify_wq(queues[i],
				     &(struct ibv_wq_attr){ .attr_mask = IBV_WQ_ATTR_STATE,
							    .wq_state = IBV_WQS_RDY }));
		CHECK(!ibv_post_wq_recv(queues[i], &wr, &failed));
	}
	setup.rwq_ind_tbl = ibv_create_rwq_ind_table(
		a->context, &(struct ibv_rwq_ind_table_init_attr){ 1, queues, 0 });
	CHECK(setup.rwq_ind_tbl);
	second = setup;
	spreader.qp = ibv_create_qp_ex(a->context, &setup);
	CHECK(spreader.qp);
	CHECK_REFUSED(ibv_create_qp_ex(a->context, &second), ENOMEM);
	flow = try_flow(&spreader, for_ports(0, 0, 0));
	CHECK(flow);

	make_raw(&sender, b);
	for (uint16_t i = 0; i < 2; i++) {
		send_to(&sender, 101 - i, NULL);
		CHECK_EQUAL(await_success(ends[1 - i].cq).qp_num, queues[1 - i]->wq_num);
	}
	CHECK(!ibv_destroy_flow(flow) && !ibv_destroy_qp(spreader.qp));
	CHECK(!ibv_destroy_rwq_ind_table(setup.rwq_ind_tbl) && !ibv_destroy_wq(queues[0]));
}

TEST(raw, a_flow_for_everything_leaves_roce_alone, FROM_RIPTIDE)
{
	struct link *link = make_link(a, b, (struct options){});
	struct end end;

	make_raw(&end, a);
	CHECK(try_flow(&end, (struct rule){ .attr = { .size = sizeof(struct ibv_flow_attr),
						      .port = 1 } }));
	transfer(&link->b, IBV_WR_RDMA_WRITE, 20000);
}

TEST(raw, an_impossible_flow_is_refused, FROM_RIPTIDE)
{
	struct rule good = for_ports(9, 0xffff, 0), bad[4] = { good, good, good, good };
	struct end end, datagrams;

	make_raw(&end, a);
	bad[0].attr.type = IBV_FLOW_ATTR_SNIFFER;
	bad[1].attr.flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP;
	bad[2].ip.mask.ttl = 0xff;
	bad[3].ip.mask.proto = 0xff;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		CHECK_REFUSED(try_flow(&end, bad[i]), i < 3 ? EOPNOTSUPP : EINVAL);
	make_end(&datagrams, a, (struct options){ .type = IBV_QPT_UD });
	CHECK_REFUSED(try_flow(&datagrams, good), EOPNOTSUPP);
	for (int i = 0; i < RULES; i++)
		CHECK(try_flow(&end, good));
	CHECK_REFUSED(try_flow(&end, good), ENOSPC);
}

TEST(raw, an_unprivileged_process_is_refused, FROM_RIPTIDE)
{
	struct ibv_qp_init_attr_ex setup;
	struct end end;

	make_raw(&end, a);
	become_ordinary_user();
	setup = qp_setup(a, end.cq, (struct options){ .type = IBV_QPT_RAW_PACKET });
	CHECK_REFUSED(ibv_create_qp_ex(a->context, &setup), EPERM);
	CHECK_REFUSED(try_flow(&end, for_ports(9, 0xffff, 0)), EPERM);
	setup.qp_type = IBV_QPT_UD;
	CHECK(ibv_create_qp_ex(a->context, &setup));
}
