// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The limits that an administrator can put on a process. */
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "harness.h"

#define QUOTA "/sys/class/infiniband/riptide0/tunables/object_quota_percent"
#define CGROUPS "/sys/fs/cgroup"

TEST(quotas, regions_and_rings_count_as_locked_memory, FROM_RIPTIDE)
{
	void *memory = map_memory(MIB);
	struct ibv_mr *mr;

	CHECK(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MIB, MIB }));
	become_ordinary_user();
	mr = ibv_reg_mr(a->pd, memory, MIB, 0);
	CHECK(mr);
	CHECK_REFUSED(ibv_reg_mr(a->pd, memory, 1, 0), ENOMEM);
	CHECK_REFUSED(ibv_create_cq(a->context, 1, NULL, NULL, 0), ENOMEM);
	CHECK(!ibv_dereg_mr(mr));
	transfer(&make_link(a, b, (struct options){})->a, IBV_WR_SEND, 100);
}

TEST(quotas, the_rdma_cgroup_limits_contexts_and_objects, FROM_RIPTIDE)
{
	struct ibv_context *context;
	struct ibv_pd *pd;

	CHECK(!mount("cgroup2", CGROUPS, "cgroup2", 0, NULL) && !mkdir(CGROUPS "/limited", 0755));
	CHECK_EQUAL(try_write(CGROUPS "/cgroup.subtree_control", "+rdma"), 0);
	CHECK_EQUAL(try_write(CGROUPS "/limited/rdma.max", "riptide0 hca_handle=1 hca_object=2"),
		    0);
	CHECK_EQUAL(try_write(CGROUPS "/limited/cgroup.procs", "0"), 0);

	context = ibv_open_device(a->context->device);
	CHECK(context && !ibv_open_device(a->context->device));
	pd = ibv_alloc_pd(context);
	CHECK(pd && ibv_create_cq(context, 1, NULL, NULL, 0));
	CHECK_REFUSED(ibv_alloc_pd(context), EAGAIN);
	CHECK(!ibv_dealloc_pd(pd) && ibv_alloc_pd(context));
	CHECK(!ibv_close_device(context) && !try_write(CGROUPS "/cgroup.procs", "0"));
	CHECK(!rmdir(CGROUPS "/limited"));
}

TEST(quotas, a_process_gets_its_share_of_a_table_over_all_its_contexts, FROM_RIPTIDE)
{
	struct ibv_srq_init_attr setup = { .attr = { .max_wr = 1 } };
	struct ibv_srq *last = NULL;
	struct host second;
	int status;

	CHECK(try_write(QUOTA, "0") == EINVAL && try_write(QUOTA, "101") == EINVAL);
	CHECK_EQUAL(try_write(QUOTA, "1"), 0);
	for (int made = 0; made < (a->limits.max_srq + 99) / 100; made++) {
		last = ibv_create_srq(a->pd, &setup);
		CHECK(last);
	}
	CHECK_REFUSED(ibv_create_srq(a->pd, &setup), ENOMEM);
	if (!fork()) {
		open_near(&second);
		_exit(!ibv_create_srq(second.pd, &setup));
	}
	CHECK(wait(&status) > 0 && status == 0);

	/* The quota of contexts is at least 1, and may be no more. */
	CHECK_EQUAL(try_write(QUOTA, "100"), 0);
	open_near(&second);
	CHECK_EQUAL(try_write(QUOTA, "1"), 0);
	CHECK_REFUSED(ibv_create_srq(second.pd, &setup), ENOMEM);
	CHECK(last && !ibv_destroy_srq(last) && ibv_create_srq(second.pd, &setup));
	CHECK_EQUAL(try_write(QUOTA, "100"), 0);
}
