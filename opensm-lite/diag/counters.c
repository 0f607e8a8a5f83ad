/* Error counters that rose lately. What a port held before anyone watched may be years old. */
#include "diag/checks.h"

#include <stdio.h>

enum { MANY_ERRORS = 100 };

static const struct check rising[] = {
	{ "error_counters", SEVERITY_WARNING, "Error counters are rising",
	  "If errors keep rising, clean, reseat or replace the cable. "
	  "Discards and drops point to congestion or a stuck receiver instead." },
	{ "error_counters", SEVERITY_ERROR, "Links are corrupting packets",
	  "Drain the cable, then clean, reseat or replace it." },
};

/* These rise in a sound fabric too: with a reboot, with multicast, and during a sweep. */
static const uint32_t tolerated[ERROR_COUNTER_COUNT] = {
	[COUNTER_LINK_DOWNS] = FLAPS_OF_A_REBOOT,
	[COUNTER_SWITCH_RELAY_ERRORS] = MANY_ERRORS,
	[COUNTER_VL15_DROPS] = MANY_ERRORS,
};

static bool blames_the_cable(enum counter counter)
{
	return counter == COUNTER_SYMBOL_ERRORS || counter == COUNTER_RECEIVE_ERRORS ||
	       counter == COUNTER_LINK_RECOVERIES || counter == COUNTER_LINK_INTEGRITY_ERRORS;
}

static void check_port(struct diagnosis *diagnosis, const struct view *view, uint32_t port,
		       const uint32_t *recent)
{
	const struct lr_topology *topology = view->topology;
	int64_t seconds = (view->counters->wall_ms - view->counters->recent_since_ms + 999) / 1000;
	uint32_t peer = topology->ports[port].peer;
	char list[ERROR_COUNTER_COUNT * 48];
	bool severe = false;
	int used = 0;

	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++) {
		if (recent[counter] <= tolerated[counter])
			continue;
		used += sprintf(list + used, "%s%s +%u", used ? ", " : "", counter_name(counter),
				recent[counter]);
		severe |= blames_the_cable(counter) && recent[counter] >= MANY_ERRORS;
	}
	if (used)
		places_add_cable(
			findings_add(diagnosis, &rising[severe], "%s%s%s: %s within %u s",
				     lr_port_label(topology, port).text,
				     peer == LR_NONE ? "" : ", cabled to ",
				     peer == LR_NONE ? "" : lr_port_label(topology, peer).text,
				     list, (uint32_t)seconds),
			topology, port);
}

void check_counters(struct diagnosis *diagnosis, const struct view *view)
{
	findings_checked(diagnosis, rising->name);
	for (uint32_t port = 0; port < view->topology->port_count; port++) {
		const struct port_counters *counters =
			counters_find(view->counters, view->topology, port);

		if (counters)
			check_port(diagnosis, view, port, counters->recent);
	}
}
