/* A small tree whose counters are polled. */
#ifndef TESTS_POLLING_RIG_H
#define TESTS_POLLING_RIG_H

#include "perf/perf.h"
#include "tests/fabric/scene.h"

enum { INTERVAL_S = 10 };

#define POLLING(...) SETTINGS("counter_interval", "10", __VA_ARGS__)

struct rig {
	/* Lies between the manager's port and the fake's, to play agents that misbehave. */
	struct transport_ops ops;
	const struct transport_ops *real_ops;
	struct transport_listener real_listener;
	bool ignores_clears, redirects, redirects_for_ever;

	struct scene scene;
	struct perf *perf;
	uint32_t changes;
};

void rig_open(struct rig *rig, const char *const *pairs);
void rig_close(struct rig *rig);
/* Asserts that the subnet works, and polls it as it is now. */
void follow(struct rig *rig);
void run_round(struct rig *rig);
/* Follows a subnet that need not be whole. */
void run_rounds_as_it_is(struct rig *rig, int rounds);
const struct port_counters *counters_of(const struct rig *rig, const struct fake_port *port);

#endif
