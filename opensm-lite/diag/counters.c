/*
 * Error counters that rose lately, or whose rise cannot be seen. What a port held before anyone
 * watched may be years old.
 */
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
static const struct check went_down = {
	"error_counters", SEVERITY_WARNING, "Links went down without corrupting packets",
	"A reboot does that up to three times, and discards what was on its way. "
	"If nothing was rebooted, look in the host's kernel log."
};
static const struct check full = {
	"error_counters", SEVERITY_WARNING, "Error counters were found full",
	"A full counter hides further errors. The daemon clears it, and so does perfquery -R: "
	"then look again for a rise."
};
static const struct check unread = {
	"error_counters", SEVERITY_WARNING, "Error counters could not be read",
	"These ports were not checked. If the routes to them are sound, reset the device or "
	"reload its driver."
};

/* These rise in a sound fabric too: with multicast, and during a sweep. */
static const uint32_t tolerated[ERROR_COUNTER_COUNT] = {
	[COUNTER_SWITCH_RELAY_ERRORS] = MANY_ERRORS,
	[COUNTER_VL15_DROPS] = MANY_ERRORS,
};

static bool blames_the_cable(enum counter counter)
{
	return counter == COUNTER_SYMBOL_ERRORS || counter == COUNTER_RECEIVE_ERRORS ||
	       counter == COUNTER_LINK_RECOVERIES || counter == COUNTER_LINK_INTEGRITY_ERRORS;
}

static void report(struct diagnosis *diagnosis, const struct check *check,
		   const struct lr_topology *topology, uint32_t port, const char *text)
{
	uint32_t peer = topology->ports[port].peer;

	places_add_cable(
		findings_add(diagnosis, check, "%s%s%s: %s", lr_port_label(topology, port).text,
			     peer == LR_NONE ? "" : ", cabled to ",
			     peer == LR_NONE ? "" : lr_port_label(topology, peer).text, text),
		topology, port);
}

static void check_port(struct diagnosis *diagnosis, const struct lr_topology *topology,
		       uint32_t port, const struct port_counters *counters, uint32_t seconds)
{
	const uint32_t *recent = counters->recent;
	char rises[ERROR_COUNTER_COUNT * 48], fulls[ERROR_COUNTER_COUNT * 32];
	int in_rises = 0, in_fulls = 0;
	uint32_t reboot = flaps_of_a_reboot(topology, port);
	bool severe = false, drained = lr_is_drained(topology, port);
	bool like_reboots = reboot == FLAPS_OF_A_HOST_REBOOT && recent[COUNTER_LINK_DOWNS];

	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++) {
		if (counters->recently_full >> counter & 1)
			in_fulls += sprintf(fulls + in_fulls, "%s%s", in_fulls ? ", " : "",
					    counter_name(counter));
		if (recent[counter] <=
		    (counter == COUNTER_LINK_DOWNS ? reboot : tolerated[counter]))
			continue;
		in_rises += sprintf(rises + in_rises, "%s%s +%u", in_rises ? ", " : "",
				    counter_name(counter), recent[counter]);
		severe |= blames_the_cable(counter) && recent[counter] >= MANY_ERRORS;
		like_reboots &= !blames_the_cable(counter);
	}
	if (in_rises) {
		/* A file does not say how long it watched. */
		if (seconds)
			sprintf(rises + in_rises, " within %u s", seconds);
		report(diagnosis, like_reboots ? &went_down : &rising[severe && !drained], topology,
		       port, rises);
	}
	if (in_fulls)
		report(diagnosis, &full, topology, port, fulls);
	/* Other checks tell of a port that is not Active; an aggregation node has no cable. */
	if (counters->failing && !drained && topology->ports[port].state == LR_STATE_ACTIVE &&
	    !topology->nodes[topology->ports[port].node].aggregation)
		report(diagnosis, &unread, topology, port, "no reading");
}

/* A cable that is bad enough to drop its link must not take its record with it. */
void check_counters(struct diagnosis *diagnosis, const struct view *view)
{
	const struct counter_table *table = view->counters;
	struct lr_topology *topology = counters_topology(table, view->topology);
	int64_t seconds = (table->wall_ms - table->recent_since_ms + 999) / 1000;

	findings_checked(diagnosis, rising->name);
	for (uint32_t port = 0; port < topology->port_count; port++) {
		const struct port_counters *counters = counters_find(table, topology, port);

		if (counters)
			check_port(diagnosis, topology, port, counters, (uint32_t)seconds);
	}
	lr_topology_unref(topology);
}
