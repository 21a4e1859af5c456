// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* SMC-R, the kernel's sockets over RDMA. Needs the debug kernel, since Debian's has no SMC. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/genetlink.h>
#include <linux/smc.h>
#include <sched.h>
#include <sys/wait.h>

#include "harness.h"

#define LENGTH (6 * MIB)

struct genl_message {
	struct nlmsghdr header;
	struct genlmsghdr command;
	struct nlattr attribute;
	char text[2048];
};

/* Sends a command whose one attribute is a string, and gives the answer. */
static struct genl_message ask(uint16_t family, uint8_t command, uint16_t attribute,
			       const char *text)
{
	int file = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
	uint16_t length = NLA_HDRLEN + strlen(text) + 1;
	struct genl_message message = {
		{ NLMSG_LENGTH(GENL_HDRLEN + NLA_ALIGN(length)), family, NLM_F_REQUEST | NLM_F_ACK,
		  0, 0 },
		{ command, 1, 0 },
		{ length, attribute },
		{},
	};

	memcpy(message.text, text, strlen(text));
	CHECK(file >= 0 && send(file, &message, message.header.nlmsg_len, 0) > 0);
	CHECK(recv(file, &message, sizeof(message), 0) > 0 && !close(file));
	return message;
}

/* SMC uses RoCEv2 only between hosts that share an enterprise ID. This is `smcr ueid add`. */
static void add_enterprise_id(void)
{
	struct genl_message answer =
		ask(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME, SMC_GENL_FAMILY_NAME);
	/* The family's number follows its name. */
	struct nlattr *number =
		(void *)((char *)&answer.attribute + NLA_ALIGN(answer.attribute.nla_len));

	CHECK_EQUAL(number->nla_type, CTRL_ATTR_FAMILY_ID);
	answer = ask(*(uint16_t *)(number + 1), SMC_NETLINK_ADD_UEID, SMC_NLA_EID_TABLE_ENTRY,
		     "RIPTIDE                         ");
	CHECK_EQUAL(((struct nlmsgerr *)NLMSG_DATA(&answer))->error, 0);
}

/* Each buffer is one fast region, here of 1,024 pages. */
static int large_socket(void)
{
	int file = socket(AF_SMC, SOCK_STREAM, 0), size = 4 * MIB;

	CHECK(file >= 0 && !setsockopt(file, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)));
	CHECK(!setsockopt(file, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)));
	return file;
}

TEST(smc, sockets_with_buffers_of_4_mib_stay_on_rdma, FROM_RIPTIDE)
{
	struct sockaddr_in address = { AF_INET, htons(7272), { inet_addr("192.0.2.2") }, {} };
	uint64_t before = counter(a, "tx_roce_bytes");
	int client = large_socket(), server, status;
	uint8_t *data = map_memory(LENGTH);

	add_enterprise_id();
	CHECK(!setns(open("/run/netns/peer", O_RDONLY), CLONE_NEWNET));
	server = large_socket();
	CHECK(!bind(server, (void *)&address, sizeof(address)) && !listen(server, 1));
	if (!fork()) {
		int accepted = accept(server, NULL, NULL);

		CHECK(accepted >= 0);
		CHECK_EQUAL(recv(accepted, data, LENGTH, MSG_WAITALL), LENGTH);
		_exit(!holds(data, LENGTH, 1));
	}
	fill(data, LENGTH, 1);
	CHECK(!connect(client, (void *)&address, sizeof(address)));
	for (ssize_t sent = 0, more; sent < (ssize_t)LENGTH; sent += more) {
		more = send(client, data + sent, LENGTH - sent, 0);
		CHECK(more > 0);
	}
	CHECK(wait(&status) > 0 && status == 0);
	/* If a region is refused, SMC falls back to TCP. */
	CHECK(counter(a, "tx_roce_bytes") > before + LENGTH);
}
