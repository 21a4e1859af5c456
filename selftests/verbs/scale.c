// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What ten times as much costs. The times are only shown. */
#include "harness.h"

struct cost {
	double seconds;
	long kib;
};

static struct cost so_far(void)
{
	return (struct cost){ now(), (long)(kernel_memory_kib() +
					    read_number("/proc/self/status", "RssAnon:")) };
}

static struct cost since(struct cost start)
{
	struct cost end = so_far();

	return (struct cost){ end.seconds - start.seconds, end.kib - start.kib };
}

static void compare(const char *what, struct cost small, struct cost large)
{
	printf("# %s: %.2f s and %ld KiB, then %.2f s and %ld KiB\n", what, small.seconds,
	       small.kib, large.seconds, large.kib);
	/* The kernel's figures are good to a few MiB. */
	CHECK(large.kib < 11 * (small.kib > 0 ? small.kib : 0) + 8192);
}

/* The RTL needs `--large`. */
TEST(scale, from_1600_to_16000_qps, FROM_RIPTIDE)
{
	struct options options = { .depth = 4 };
	struct cost start, small = {};
	struct ibv_qp_init_attr_ex setup;
	struct end end;

	if (a->limits.max_qp <= 16000)
		skip_on_rtl(a);
	make_end(&end, a, options);
	setup = qp_setup(a, end.cq, options);
	start = so_far();
	for (int count = 1; count <= 16000; count++) {
		end.qp = ibv_create_qp_ex(a->context, &setup);
		CHECK(end.qp);
		connect_ends(&end, &end, options);
		renew_time_limit();
		if (count == 1600)
			small = since(start);
	}
	compare("1,600 and 16,000 connected QPs", small, since(start));
	transfer(&make_link(a, b, options)->a, IBV_WR_RDMA_WRITE, 100);
}

TEST(scale, from_a_64_to_a_640_mib_region, FROM_RIPTIDE)
{
	void *memory = map_memory(640 * MIB);
	struct cost costs[2];

	memset(memory, 1, 640 * MIB);
	for (int i = 0; i < 2; i++) {
		struct cost start = so_far();
		struct ibv_mr *mr =
			ibv_reg_mr(a->pd, memory, (i ? 640 : 64) * MIB, IBV_ACCESS_LOCAL_WRITE);

		costs[i] = since(start);
		CHECK(mr && !ibv_dereg_mr(mr));
	}
	compare("regions of 64 and 640 MiB", costs[0], costs[1]);
}
