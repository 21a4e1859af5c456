// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * For tests in which a card comes and goes. Both cards must be in this namespace, where they talk
 * across the cable by their link-local addresses. On the debug kernel starting a program takes
 * seconds, so this does what insmod, ip and setpci would.
 */
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "harness.h"

#define FAR_SLOT "0000:00:11.0"
#define BEHIND_PORT "0000:01:00.0"

/* In the simulated card's configuration space. */
#define ORDERS 0xc4
#define STRAY_ACCESSES 0xc8

const char *near_slot(void)
{
	return access("/sys/bus/pci/devices/" BEHIND_PORT, F_OK) ? "0000:00:10.0" : BEHIND_PORT;
}

static int open_attribute(const char *slot, const char *name, int flags)
{
	char path[100];
	int file;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/%s", slot, name);
	file = open(path, flags);
	CHECK(file >= 0);
	return file;
}

void inject(const char *fault)
{
	int config = open_attribute(near_slot(), "config", O_RDWR);
	char was_understood;

	for (; *fault; fault++)
		CHECK(pwrite(config, fault, 1, ORDERS) == 1);
	CHECK(pwrite(config, "\n", 1, ORDERS) == 1);
	CHECK(pread(config, &was_understood, 1, ORDERS) == 1 && was_understood && !close(config));
}

void check_no_stray_access(void)
{
	const char *slots[] = { near_slot(), FAR_SLOT };

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		int config = open_attribute(slots[i], "config", O_RDONLY);
		uint32_t stray_accesses;

		CHECK(pread(config, &stray_accesses, 4, STRAY_ACCESSES) == 4 && !close(config));
		CHECK_EQUAL(stray_accesses, 0);
	}
}

void reset_function(void)
{
	int reset = open_attribute(near_slot(), "reset", O_WRONLY);

	CHECK(write(reset, "1", 1) == 1 && !close(reset));
}

int try_bind(void)
{
	return try_write("/sys/bus/pci/drivers/riptide/bind", near_slot());
}

void unbind(void)
{
	CHECK_EQUAL(try_write("/sys/bus/pci/drivers/riptide/unbind", near_slot()), 0);
}

void load_module(void)
{
	const char *name = getenv("RIPTIDE_MODULE");
	int file = open(name ? name : "", O_RDONLY);

	CHECK(file >= 0 && !syscall(SYS_finit_module, file, "", 0) && !close(file));
}

void unload_module(void)
{
	CHECK(!syscall(SYS_delete_module, "riptide", O_NONBLOCK));
}

/* Brings the device's interface up, and takes its link-local GID. */
static void bring_up(struct host *host, struct ibv_device *device)
{
	int control = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq interface = { .ifr_flags = IFF_UP | IFF_MULTICAST };
	struct ibv_gid_entry entry;

	open_device(host, device);
	CHECK(!ibv_query_gid_ex(host->context, 1, 0, &entry, 0));
	host->gid = entry.gid;
	host->gid_index = 0;
	CHECK(if_indextoname(entry.ndev_ifindex, interface.ifr_name));
	CHECK(!ioctl(control, SIOCSIFFLAGS, &interface) && !close(control));
}

/* The address behind a GID answers a moment after its interface is up. */
static void await_neighbour(struct host *from, struct host *to)
{
	struct ibv_ah_attr way = path(from, to->gid);

	EVENTUALLY(ibv_create_ah(from->pd, &way));
}

/* Opens the device of a slot, if that has one by now which is not the one numbered `stale`. */
static bool try_open(struct host *host, const char *slot, int stale)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	char name[IBV_SYSFS_PATH_MAX + 32], parent[PATH_MAX];
	bool is_open = false;

	CHECK(devices);
	for (struct ibv_device **device = devices; *device && !is_open; device++) {
		snprintf(name, sizeof(name), "%s/device", (*device)->ibdev_path);
		is_open = realpath(name, parent) && !strcmp(strrchr(parent, '/') + 1, slot) &&
			  ibv_get_device_index(*device) != stale;
		snprintf(name, sizeof(name), "/dev/infiniband/%s", (*device)->dev_name);
		is_open = is_open && !access(name, W_OK);
		if (is_open)
			bring_up(host, *device);
	}
	ibv_free_device_list(devices);
	return is_open;
}

static void open_anew(struct host hosts[2], int stale)
{
	EVENTUALLY(try_open(&hosts[0], near_slot(), stale));
	EVENTUALLY(try_open(&hosts[1], FAR_SLOT, -1));
	await_neighbour(&hosts[0], &hosts[1]);
	await_neighbour(&hosts[1], &hosts[0]);
}

void open_cards(struct host hosts[2])
{
	open_anew(hosts, -1);
}

void close_cards(struct host hosts[2])
{
	for (int i = 0; i < 2; i++)
		CHECK(!ibv_close_device(hosts[i].context) && !close(hosts[i].counters));
}

/* Waits until the near card has been registered again, and sees it work. */
void check_recovered(struct host hosts[2])
{
	int stale = ibv_get_device_index(hosts[0].context->device);

	close_cards(hosts);
	open_anew(hosts, stale);
	check_cable(hosts);
	check_no_stray_access();
}

void check_cable(struct host hosts[2])
{
	struct link *link =
		make_link(&hosts[0], &hosts[1], (struct options){ .mtu = IBV_MTU_1024 });
	uint64_t before = counter(&hosts[1], "rx_roce_bytes");

	transfer(&link->a, IBV_WR_SEND, 5000);
	transfer(&link->a, IBV_WR_RDMA_READ, 5000);
	CHECK(counter(&hosts[1], "rx_roce_bytes") > before + 5000);
}
