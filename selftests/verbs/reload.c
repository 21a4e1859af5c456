// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lives of the module. On the debug kernel starting a program takes seconds, so
 * this does what insmod, ip and rmmod would.
 */
#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "harness.h"

#define ROUNDS 50

/* Brings the device's interface up, and takes its link-local GID. */
static void bring_up(struct host *host, struct ibv_device *device)
{
	int control = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq interface = { .ifr_flags = IFF_UP };
	struct ibv_gid_entry entry;

	open_device(host, device);
	CHECK(!ibv_query_gid_ex(host->context, 1, 0, &entry, 0));
	host->gid = entry.gid;
	CHECK(if_indextoname(entry.ndev_ifindex, interface.ifr_name));
	CHECK(!ioctl(control, SIOCSIFFLAGS, &interface) && !close(control));
}

/* The address behind a GID answers a moment after its interface is up. */
static void await_neighbour(struct host *from, struct host *to)
{
	struct ibv_ah_attr way = path(from, to->gid);

	for (double deadline = now() + 30; !ibv_create_ah(from->pd, &way); usleep(10000))
		CHECK(now() < deadline);
}

/* Leaves the module unloaded. Both NICs are in this namespace, and talk across the cable. */
TEST(reload, fifty_rounds_of_insmod_traffic_and_rmmod, WITHOUT_DEVICES)
{
	const char *name = getenv("RIPTIDE_MODULE");
	int file = open(name ? name : "", O_RDONLY);
	struct stat status;
	void *image;

	CHECK(file >= 0 && !fstat(file, &status));
	image = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
	for (int round = 0; round < ROUNDS; round++) {
		struct ibv_device **devices;
		struct host hosts[2] = {};
		struct link *link;
		int count;

		CHECK(!syscall(SYS_init_module, image, status.st_size, ""));
		devices = ibv_get_device_list(&count);
		CHECK_EQUAL(count, 2);
		for (int i = 0; i < 2; i++)
			bring_up(&hosts[i], devices[i]);
		await_neighbour(&hosts[0], &hosts[1]);
		await_neighbour(&hosts[1], &hosts[0]);
		link = make_link(&hosts[0], &hosts[1], (struct options){ .mtu = IBV_MTU_1024 });
		transfer(&link->a, IBV_WR_SEND, 5000);
		transfer(&link->a, IBV_WR_RDMA_READ, 5000);
		CHECK(counter(&hosts[1], "rx_roce_bytes") > 5000);

		/* In turn after the process has let go, and with all its objects still there. */
		if (round % 2)
			CHECK(!syscall(SYS_delete_module, "riptide", O_NONBLOCK));
		for (int i = 0; i < 2; i++)
			CHECK(!ibv_close_device(hosts[i].context) && !close(hosts[i].counters));
		if (round % 2 == 0)
			CHECK(!syscall(SYS_delete_module, "riptide", O_NONBLOCK));
		/* So that libibverbs forgets the old devices. */
		ibv_free_device_list(devices);
		ibv_free_device_list(ibv_get_device_list(NULL));
	}
}
