// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What ten times as much costs. The times are only shown. */
#include "harness.h"

#define QPS 16000

struct cost {
	double seconds;
	struct usage usage;
};

static struct cost start_counting(void)
{
	struct usage usage = usage_since((struct usage){});

	return (struct cost){ now(), usage };
}

static struct cost since(struct cost start)
{
	double seconds = now() - start.seconds;

	return (struct cost){ seconds, usage_since(start.usage) };
}

static void compare(const char *what, struct cost small, struct cost large)
{
	long small_kib = small.usage.kernel_kib + small.usage.process_kib;
	long large_kib = large.usage.kernel_kib + large.usage.process_kib;

	printf("# %s: %.2f s, %ld objects and %ld KiB, then %.2f s, %ld objects and %ld KiB\n",
	       what, small.seconds, small.usage.objects, small_kib, large.seconds,
	       large.usage.objects, large_kib);
	/* The rest of the kernel comes and goes by about this much. */
	CHECK(large.usage.objects < 11 * (small.usage.objects + 20));
	CHECK(large_kib < 11 * (small_kib + 32));
}

/* The RTL needs `--large`. */
TEST(scale, from_1600_to_16000_qps, FROM_RIPTIDE)
{
	struct options options = { .depth = 4 };
	struct cost start, small = {};
	struct ibv_qp_init_attr_ex setup;
	static struct ibv_qp *qps[QPS];
	struct end end;

	if (a->limits.max_qp <= QPS)
		skip_on_rtl(a);
	make_end(&end, a, options);
	setup = qp_setup(a, end.cq, options);
	start = start_counting();
	for (int count = 1; count <= QPS; count++) {
		end.qp = qps[count - 1] = ibv_create_qp_ex(a->context, &setup);
		CHECK(end.qp);
		connect_ends(&end, &end, options);
		renew_time_limit();
		if (count == QPS / 10)
			small = since(start);
	}
	compare("1,600 and 16,000 connected QPs", small, since(start));
	transfer(&make_link(a, b, options)->a, IBV_WR_RDMA_WRITE, 100);
	for (int i = 0; i < QPS; i++) {
		CHECK(!ibv_destroy_qp(qps[i]));
		renew_time_limit();
	}
	/* Even a leak in every tenth QP shows. */
	check_no_leak(start.usage, QPS / 10);
}

TEST(scale, from_a_64_to_a_640_mib_region, FROM_RIPTIDE)
{
	void *memory = map_memory(640 * MIB);
	struct cost costs[2];

	memset(memory, 1, 640 * MIB);
	for (int i = 0; i < 2; i++) {
		struct cost start = start_counting();
		struct ibv_mr *mr =
			ibv_reg_mr(a->pd, memory, (i ? 640 : 64) * MIB, IBV_ACCESS_LOCAL_WRITE);

		costs[i] = since(start);
		CHECK(mr && !ibv_dereg_mr(mr));
	}
	compare("regions of 64 and 640 MiB", costs[0], costs[1]);
}
