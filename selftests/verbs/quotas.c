// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The limits that an administrator can put on a process. */
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "harness.h"

#define QUOTA "/sys/class/infiniband/riptide0/tunables/object_quota_percent"
#define USER_QUOTA "/sys/class/infiniband/riptide0/tunables/user_quota_percent"
#define RESERVE "/sys/class/infiniband/riptide0/tunables/reserve_percent"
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

static pid_t hoarders[8];
static size_t hoarder_count;

/* Starts a process of `user` that takes all the SRQs that it can, and keeps them. Gives how many.
 */
static int hoard(uid_t user, bool in_namespace)
{
	int channel[2], count = 0;
	struct host own;

	CHECK(!pipe(channel));
	hoarders[hoarder_count] = fork();
	if (hoarders[hoarder_count++]) {
		CHECK(!close(channel[1]) &&
		      read(channel[0], &count, sizeof(count)) == sizeof(count));
		return count;
	}
	CHECK(!setuid(user) && (!in_namespace || !unshare(CLONE_NEWUSER)));
	open_near(&own);
	while (ibv_create_srq(own.pd, &(struct ibv_srq_init_attr){ .attr.max_wr = 1 }))
		count++;
	CHECK_EQUAL(errno, ENOMEM);
	CHECK(write(channel[1], &count, sizeof(count)) == sizeof(count));
	_exit(pause());
}

TEST(quotas, by_default_a_user_gets_half_of_a_table_and_all_users_leave_a_tenth, FROM_RIPTIDE)
{
	int half = (a->limits.max_srq + 1) / 2, reserve = (a->limits.max_srq + 9) / 10;

	CHECK_EQUAL(hoard(1000, false), half);
	CHECK_EQUAL(hoard(1000, false), 0);
	/* In a user namespace of its own, a process has every capability. */
	CHECK_EQUAL(hoard(1000, true), 0);
	CHECK_EQUAL(hoard(1001, false), a->limits.max_srq - half - reserve);
	CHECK_EQUAL(hoard(1002, false), 0);
	CHECK(ibv_create_srq(a->pd, &(struct ibv_srq_init_attr){ .attr.max_wr = 1 }));

	CHECK(try_write(USER_QUOTA, "0") == EINVAL && try_write(RESERVE, "100") == EINVAL);
	CHECK(!try_write(USER_QUOTA, "100") && !try_write(RESERVE, "0"));
	CHECK_EQUAL(hoard(1000, false), reserve - 1);
	CHECK(!try_write(USER_QUOTA, "50") && !try_write(RESERVE, "10"));
	for (size_t i = 0; i < hoarder_count; i++)
		CHECK(!kill(hoarders[i], SIGKILL) && waitpid(hoarders[i], NULL, 0) > 0);
}
