/*
 * The SA's speed on a large fabric, in CPU time: PathRecords without a transport, then joins and
 * the longest that a query can wait, with a whole manager on the fake fabric.
 */
#include "tests/fabric/harness.h"
#include "tests/unit/sa_desk.h"

#include <err.h>
#include <stdlib.h>
#include <time.h>

enum { PATH_REQUESTS = 2000000, RDMA_CM_PATH = 0x780f };

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static const struct lr_end *random_host(const struct lr_topology *topology, unsigned short seed[3])
{
	for (;;) {
		const struct lr_end *end = &topology->ends[nrand48(seed) % topology->end_count];

		if (end->kind == LR_DEST_HOST)
			return end;
	}
}

/* Between random hosts, with no transport; making the requests is part of the time. */
static void measure_paths(const char *shape)
{
	struct desk *desk = desk_new(NULL);
	unsigned short seed[3] = { 1 };

	desk_publish(desk, desk_fabric(shape, 0));

	const struct lr_topology *topology = desk->snapshot->topology;
	union sa_request request = request_path(RDMA_CM_PATH, 0, 0);
	double start = cpu_seconds();

	for (uint32_t i = 0; i < PATH_REQUESTS; i++) {
		const struct lr_end *from = random_host(topology, seed);
		const struct lr_end *to = random_host(topology, seed);

		request.path.sgid.global.interface_id = htobe64(from->guid);
		request.path.dgid.global.interface_id = htobe64(to->guid);
		desk_send(desk, from->lid, request.mad);
		if (be16toh(answer_read(desk->answer, desk->answer_length).path->dlid) != to->lid)
			errx(EXIT_FAILURE, "a path was wrong");
	}
	printf("hosts\t%u\npath_records_per_second\t%.0f\n", topology->host_count,
	       PATH_REQUESTS / (cpu_seconds() - start));
	desk_free(desk);
}

/* The fake clock runs jobs inline. This takes their time out, as worker threads would. */
struct meter {
	struct loop_ops ops;
	const struct loop_ops *clock_ops;
	double turn_began;
	double longest_turn;
};

struct timed_job {
	struct meter *meter;
	void (*work)(void *context);
	void (*done)(void *context);
	void *context;
};

static void timed_work(void *context)
{
	struct timed_job *job = context;
	double start = cpu_seconds();

	job->work(job->context);
	job->meter->turn_began += cpu_seconds() - start;
}

static void timed_done(void *context)
{
	struct timed_job job = *(struct timed_job *)context;

	free(context);
	if (job.done)
		job.done(job.context);
}

static void timed_run(struct loop *loop, enum loop_worker lane, void (*work)(void *context),
		      void (*done)(void *context), void *context)
{
	struct timed_job job = { (struct meter *)loop->ops, work, done, context };

	job.meter->clock_ops->run(loop, lane, timed_work, timed_done,
				  lr_copy(&job, 1, sizeof(job)));
}

static bool end_turn(void *context)
{
	struct meter *meter = context;
	double now = cpu_seconds();

	meter->longest_turn = LR_MAX(meter->longest_turn, now - meter->turn_began);
	meter->turn_began = now;
	return false;
}

/* A query waits for the loop's current turn, and for nothing else. */
static void measure_wait(struct fake_fabric *fabric, const char *during)
{
	struct meter meter = { .ops = *fabric->clock->ops, .clock_ops = fabric->clock->ops };

	meter.ops.run = timed_run;
	fabric->clock->ops = &meter.ops;
	meter.turn_began = cpu_seconds();
	fake_clock_run_until(fabric->clock, end_turn, &meter, 8 * US_PER_S);
	loop_finish_jobs(fabric->clock);
	fabric->clock->ops = meter.clock_ops;
	printf("longest_wait_ms_%s\t%.1f\n", during, meter.longest_turn * 1e3);
}

static uint32_t count_receivers(struct fake_port *source)
{
	struct fake_fabric *fabric = source->node->fabric;
	uint32_t *copies = lr_alloc(fabric->port_count, sizeof(*copies));
	uint32_t receivers = 0;

	fake_walk_multicast(source, LR_FIRST_MLID, copies);
	for (uint32_t port = 0; port < fabric->port_count; port++)
		receivers += copies[port] == 1;
	free(copies);
	return receivers;
}

/* Spread over half a second. The time includes the trees, their writes and the fake itself. */
static void measure_joins(struct fake_fabric *fabric, struct fake_port *home)
{
	uint32_t hosts = fabric->node_count - fabric->switch_count;
	double start = cpu_seconds();

	for (uint32_t node = fabric->switch_count; node < fabric->node_count; node++) {
		struct fake_port *port = &fabric->nodes[node].ports[1];

		fake_host_send(
			fake_host_new(port, 1),
			request_member(SET, MASK_JOIN, BROADCAST_MGID, port->guid, JOIN_FULL).mad);
		fake_clock_run(fabric->clock, US_PER_S / 2 / hosts);
	}
	fake_clock_run(fabric->clock, US_PER_S);
	printf("all_join_cpu_seconds\t%.3f\n", cpu_seconds() - start);
	if (count_receivers(home) != hosts - 1)
		errx(EXIT_FAILURE, "a broadcast does not reach every host");
}

static void measure_manager(const char *shape)
{
	struct fake_fabric *fabric = fake_fabric_generate(shape, 1);
	struct fake_port *home = fake_port(fabric, "node00000", 1);
	struct test_manager *manager = test_manager_start(home, SETTINGS("sweep_interval", "0"));
	struct fake_node *spine = fake_node(fabric, "spine1");

	if (!test_manager_wait_up(manager, 300))
		errx(EXIT_FAILURE, "the subnet does not come up");
	fake_clock_run(fabric->clock, 5 * US_PER_S);
	measure_joins(fabric, home);
	fake_unplug(&spine->ports[2]);
	measure_wait(fabric, "cable_lost");
	fake_power_off(spine);
	measure_wait(fabric, "switch_lost");
	fake_power_on(spine);
	measure_wait(fabric, "switch_back");
	fake_host_send(home->hosts, request_new(GET_TABLE, UMAD_SA_ATTR_NODE_REC, 0).mad);
	measure_wait(fabric, "all_nodes_query");
	test_manager_stop(manager);
	fake_fabric_free(fabric);
}

int main(int argc, char **argv)
{
	const char *shape = argc > 1 ? argv[1] : "fat-tree levels=3 radix=36";

	measure_paths(shape);
	measure_manager(shape);
	return 0;
}
