// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A card fails, is reset or is taken away, under a process that uses it. */
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "harness.h"

#define LENGTH (32 * KIB)
#define IN_FLIGHT 4
#define RECEIVES 3
#define FIRST_RECEIVE (1ULL << 32)

/* A connection from the near card, on which a thread reads and writes until a request fails. */
struct user {
	struct host hosts[2];
	struct link *link;
	pthread_t thread;
	uint64_t sends_completed, receives_completed;
};

/* Takes a completion, which must be that of the oldest request of its queue. */
static enum ibv_wc_status complete_one(struct user *user)
{
	struct ibv_wc wc = await(user->link->a.cq);

	CHECK_EQUAL(wc.qp_num, user->link->a.qp->qp_num);
	if (wc.wr_id >= FIRST_RECEIVE)
		CHECK(wc.wr_id == FIRST_RECEIVE + user->receives_completed++ &&
		      wc.status == IBV_WC_WR_FLUSH_ERR);
	else
		CHECK_EQUAL(wc.wr_id,
			    __atomic_fetch_add(&user->sends_completed, 1, __ATOMIC_RELAXED));
	return wc.status;
}

static void *run_traffic(void *argument)
{
	struct user *user = argument;
	struct end *end = &user->link->a;
	struct ibv_sge sge = piece(end, 0, LENGTH);
	uint64_t posted = 0;

	do {
		while (posted < user->sends_completed + IN_FLIGHT) {
			struct ibv_send_wr wr = request(
				end, posted % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, &sge);

			wr.wr_id = posted++;
			post(end, &wr);
		}
	} while (complete_one(user) == IBV_WC_SUCCESS);
	while (user->sends_completed < posted || user->receives_completed < RECEIVES)
		CHECK_EQUAL(complete_one(user), IBV_WC_WR_FLUSH_ERR);
	return NULL;
}

/* Its hosts must be open. */
static void start(struct user *user)
{
	user->link = make_link(&user->hosts[0], &user->hosts[1],
			       (struct options){ .mtu = IBV_MTU_1024 });
	user->sends_completed = user->receives_completed = 0;
	for (uint64_t i = 0; i < RECEIVES; i++)
		post_receive(&user->link->a, FIRST_RECEIVE + i, 0);
	CHECK(!pthread_create(&user->thread, NULL, run_traffic, user));
	EVENTUALLY(__atomic_load_n(&user->sends_completed, __ATOMIC_RELAXED) > 1);
}

static struct user *open_and_start(void)
{
	static struct user user;

	open_cards(user.hosts);
	start(&user);
	return &user;
}

/* Passes over the events that come with a failure, or are left from the port's coming up. */
static void skip_to_event(struct host *host, enum ibv_event_type type)
{
	struct ibv_async_event event;

	do {
		CHECK(is_readable(host->context->async_fd, 60000));
		CHECK(!ibv_get_async_event(host->context, &event));
		ibv_ack_async_event(&event);
	} while (event.event_type != type);
}

/* The user is told, gets each request back once, and has its buffer to itself from then on. */
static void check_told(struct user *user)
{
	struct end *end = &user->link->a;

	skip_to_event(end->host, IBV_EVENT_DEVICE_FATAL);
	CHECK(!pthread_join(user->thread, NULL));
	fill(end->buffer, LENGTH, 1);
	post_simple(end, IBV_WR_RDMA_READ, LENGTH);
	CHECK_EQUAL(await(end->cq).status, IBV_WC_WR_FLUSH_ERR);
	check_quiet(end->cq);
	CHECK(holds(end->buffer, LENGTH, 1));
	CHECK_REFUSED(ibv_create_cq(end->host->context, 1, NULL, NULL, 0), EIO);
}

static void a_command_meets(const char *fault)
{
	struct user *user = open_and_start();

	inject(fault);
	CHECK_REFUSED(ibv_create_cq(user->hosts[0].context, 1, NULL, NULL, 0), EIO);
	check_told(user);
	check_recovered(user->hosts);
}

TEST(recovery, from_a_command_that_gets_no_reply, WITHOUT_DEVICES)
{
	a_command_meets("stuck-commands");
}

TEST(recovery, from_dma_that_fails, WITHOUT_DEVICES)
{
	a_command_meets("failed-dma=1000000");
}

/* It is ready again at once, and only the driver's regular check can notice. */
TEST(recovery, from_a_card_that_resets_itself, WITHOUT_DEVICES)
{
	struct user *user = open_and_start();

	inject("reset");
	check_told(user);
	check_recovered(user->hosts);
}

/* It has forgotten where its command ring is, and must not look for that at address 0. */
TEST(recovery, from_a_command_to_a_card_that_has_reset_itself, WITHOUT_DEVICES)
{
	a_command_meets("reset");
}

TEST(recovery, from_an_impossible_event, WITHOUT_DEVICES)
{
	struct user *user = open_and_start();

	inject("bad-events");
	CHECK(!ibv_req_notify_cq(user->link->a.cq, 0));
	check_told(user);
	check_recovered(user->hosts);
}

/* `log` is /dev/kmsg, which gives one record at each read. */
static void skip_to_message(int log, const char *text)
{
	char record[8192];

	do {
		ssize_t length;

		CHECK(is_readable(log, 60000));
		length = read(log, record, sizeof(record) - 1);
		CHECK(length > 0);
		record[length] = 0;
	} while (!strstr(record, text));
}

TEST(recovery, from_a_card_that_was_away, WITHOUT_DEVICES)
{
	struct user *user = open_and_start();
	int log = open("/dev/kmsg", O_RDONLY);

	CHECK(log >= 0 && lseek(log, 0, SEEK_END) >= 0);
	inject("remove");
	check_told(user);
	skip_to_message(log, "cannot start again");
	inject("insert");
	reset_function();
	check_recovered(user->hosts);
}

TEST(recovery, lost_and_spurious_interrupts_do_no_harm, WITHOUT_DEVICES)
{
	struct host hosts[2];
	struct options options = { .mtu = IBV_MTU_1024 };
	struct link *link;
	struct ibv_cq *cq;
	void *context;

	open_cards(hosts);
	options.channel = ibv_create_comp_channel(hosts[0].context);
	link = make_link(&hosts[0], &hosts[1], options);
	inject("spurious-interrupts=1000");
	CHECK(!is_readable(options.channel->fd, 100));

	/* More than there are rings, so that the CQ's is among them. */
	inject("lost-interrupts=4");
	CHECK(!ibv_req_notify_cq(link->a.cq, 0));
	transfer(&link->a, IBV_WR_RDMA_WRITE, 100);
	CHECK(is_readable(options.channel->fd, 60000));
	CHECK(!ibv_get_cq_event(options.channel, &cq, &context) && cq == link->a.cq);
	inject("lost-interrupts=0");
	check_cable(hosts);
}

static bool is_active(struct host *host)
{
	struct ibv_port_attr port;

	CHECK(!ibv_query_port(host->context, 1, &port));
	return port.state == IBV_PORT_ACTIVE;
}

TEST(recovery, a_connection_outlasts_link_flaps, WITHOUT_DEVICES)
{
	struct host hosts[2];
	struct link *link;

	open_cards(hosts);
	link = make_link(&hosts[0], &hosts[1], (struct options){ .mtu = IBV_MTU_1024 });
	for (int flap = 0; flap < 3; flap++) {
		inject("link-down");
		skip_to_event(&hosts[0], IBV_EVENT_PORT_ERR);
		CHECK(!is_active(&hosts[0]));
		inject("link-up");
		skip_to_event(&hosts[0], IBV_EVENT_PORT_ACTIVE);
		CHECK(is_active(&hosts[0]));
		transfer(&link->a, IBV_WR_RDMA_READ, 5000);
	}
}

/* Needs `--root-port`, and the kernel's injector. */
TEST(bus_errors, a_fatal_and_a_nonfatal_one, WITHOUT_DEVICES)
{
	const uint32_t errors[] = { PCI_ERR_UNC_MALF_TLP, PCI_ERR_UNC_COMP_TIME };
	int injector = open("/dev/aer_inject", O_WRONLY);
	struct user user;

	open_cards(user.hosts);
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		struct {
			uint8_t bus, device, function;
			uint32_t uncorrectable, correctable, header[4], domain;
		} error = { .bus = 1, .uncorrectable = errors[i] };

		start(&user);
		CHECK(write(injector, &error, sizeof(error)) == sizeof(error));
		check_told(&user);
		check_recovered(user.hosts);
	}
}

/* Each of these ends a user in its way, and tells how long that took. */

static double by_signal(struct user *user)
{
	int started[2];
	double seconds;
	pid_t child;
	char byte;

	close_cards(user->hosts);
	CHECK(!pipe(started));
	child = fork();
	if (!child) {
		open_and_start();
		CHECK(write(started[1], "", 1) == 1);
		pause();
	}
	CHECK(!close(started[1]) && read(started[0], &byte, 1) == 1 && !close(started[0]));
	seconds = -now();
	CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	seconds += now();
	open_cards(user->hosts);
	check_cable(user->hosts);
	return seconds;
}

/* `go` must end with the device gone, and `come_back` bring a new one. */
static double by_removal(struct user *user, void (*go)(void), void (*come_back)(void))
{
	double seconds;

	start(user);
	seconds = -now();
	go();
	seconds += now();
	check_told(user);
	if (come_back)
		come_back();
	check_recovered(user->hosts);
	return seconds;
}

static void bind_again(void)
{
	CHECK_EQUAL(try_bind(), 0);
}

/* What the hot-plug driver does to a driver, on finding the slot empty. */
static void pull_out(void)
{
	inject("remove");
	unbind();
}

static void put_back(void)
{
	inject("insert");
	bind_again();
}

/* `ROUNDS` says how many. A reset's time includes the new start, and rmmod's is for both cards. */
TEST(rounds, of_every_way_to_lose_a_device, WITHOUT_DEVICES)
{
	struct {
		const char *name;
		void (*go)(void), (*come_back)(void);
		double longest;
	} ways[] = {
		{ "kill -9", NULL, NULL, 0 },
		{ "unbind", unbind, bind_again, 0 },
		{ "rmmod", unload_module, load_module, 0 },
		{ "reset", reset_function, NULL, 0 },
		{ "surprise removal", pull_out, put_back, 0 },
	};
	struct user user;

	open_cards(user.hosts);
	for (size_t round = 0; round < setting("ROUNDS", ARRAY_SIZE(ways)); round++) {
		typeof(&ways[0]) way = &ways[round % ARRAY_SIZE(ways)];
		double seconds =
			way->go ? by_removal(&user, way->go, way->come_back) : by_signal(&user);

		way->longest = seconds > way->longest ? seconds : way->longest;
		renew_time_limit();
	}
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		printf("# %s took at most %.2f s\n", ways[i].name, ways[i].longest);
}
