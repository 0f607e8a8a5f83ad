/*
 * Writes a state folder as a month of a busy fabric leaves it, up to now. Every port's traffic and
 * waits are random in each round, one port in a hundred has errors, and the routes change often.
 * Rounds that would be thinned away by now are left out, which gives the same file sooner.
 */
#include "store/traffic.h"
#include "tests/fabric/fake_clock.h"
#include "tests/unit/routed.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MINUTE_S = 60, HOUR_S = 3600, DAY_S = 86400, MONTH_S = 30 * DAY_S };
enum { REROUTE_EVERY_S = HOUR_S, LEAVES_IN_A_REROUTE = 5 };

struct month {
	struct loop *clock;
	struct store *store;
	struct lr_routes *routes;
	struct counter_table *table;
	unsigned seed;
};

static void refuse_notice(void *context, int priority, const char *kind, const char *text)
{
	(void)context;
	(void)priority;
	errx(EXIT_FAILURE, "%s: %s", kind, text);
}

static void poll_ports(struct month *month, uint64_t seconds)
{
	struct counter_table *table = counter_table_new(month->routes->topology);

	for (uint32_t port = 0; port < table->topology->port_count; port++) {
		struct port_counters *counters = &table->ports[port];

		if (month->table)
			*counters = month->table->ports[port];
		counters->read_ms = loop_wall_ms(month->clock);
		counters->known = UINT32_MAX;
		counters->totals[COUNTER_TRANSMIT_BYTES] += seconds * 4 * rand_r(&month->seed);
		counters->totals[COUNTER_TRANSMIT_WAIT] += seconds * rand_r(&month->seed) / 64;
		counters->totals[COUNTER_SYMBOL_ERRORS] +=
			port % 100 ? 0 : rand_r(&month->seed) % 99;
	}
	recorder_add_round(store_recorder(month->store), table);
	counter_table_unref(month->table);
	month->table = table;
}

/* Some leaves each swap their last two uplinks: twice the entries of a lost cable's repair. */
static void reroute(struct month *month)
{
	struct lr_topology *topology = month->routes->topology;
	struct lr_routes *routes = lr_routes_unfilled(topology, month->routes->lid_count, NULL);

	memcpy(routes->lft, month->routes->lft, (size_t)topology->switch_count * routes->lid_count);
	for (int done = 0; done < LEAVES_IN_A_REROUTE; done++) {
		uint32_t sw = topology->ends[rand_r(&month->seed) % topology->end_count].sw;
		uint8_t *lft = lr_lft(routes, sw), last = topology->nodes[sw].port_count;

		for (uint32_t lid = 0; lr_count_hosts(topology, sw) && lid < routes->lid_count;
		     lid++)
			if (lft[lid] == last || lft[lid] == last - 1)
				lft[lid] = 2 * last - 1 - lft[lid];
	}
	lr_routes_unref(month->routes);
	month->routes = routes;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(EXIT_FAILURE, "usage: history SHAPE FOLDER MEGABYTES");

	struct month month = { .clock = fake_clock_new(),
			       .routes = routed_by(routed_fabric(argv[1], 1, 0), "ftree") };
	struct store_options options = { argv[2],
					 STORE_NO_SYNC,
					 { .days = 90, .megabytes = strtoul(argv[3], NULL, 10) },
					 .notice = refuse_notice };
	struct registry registry;
	struct lr_error error;

	fake_clock_step_wall(month.clock,
			     (time(NULL) - MONTH_S) * 1000 - loop_wall_ms(month.clock));
	if (store_open(month.clock, &options, &month.store, &registry, &error))
		errx(EXIT_FAILURE, "%s", error.text);
	store_record_topology(month.store, month.routes->topology);
	for (int left_s = MONTH_S, step_s = 0; left_s >= 0; left_s -= step_s) {
		if (left_s % REROUTE_EVERY_S == 0)
			reroute(&month);
		recorder_follow_routes(store_recorder(month.store), month.routes);
		poll_ports(&month, step_s);
		fake_clock_run(month.clock, US_PER_MS);
		step_s = left_s > 5 * DAY_S    ? HOUR_S
			 : left_s > 3 * HOUR_S ? 10 * MINUTE_S
					       : MINUTE_S;
		fake_clock_skip(month.clock, left_s ? step_s * US_PER_S - US_PER_MS : 0);
	}
	store_close(month.store);
	registry_free(&registry);
	counter_table_unref(month.table);
	lr_routes_unref(month.routes);
	fake_clock_free(month.clock);
	return EXIT_SUCCESS;
}
