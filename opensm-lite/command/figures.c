#include "command/answers.h"

bool starts_held_link(const struct lr_topology *topology, uint32_t port)
{
	uint32_t peer = topology->ports[port].peer;

	return peer != LR_NONE && peer >= port &&
	       (topology->ports[port].avoid | topology->ports[peer].avoid) &
		       (LR_PORT_FLAPPING | LR_PORT_FAULTY);
}

static uint32_t count_held_links(const struct lr_topology *topology)
{
	uint32_t count = 0;

	for (uint32_t port = 0; port < topology->port_count; port++)
		count += starts_held_link(topology, port);
	return count;
}

/* On a master, of its standbys; on a standby, of itself. */
struct copies {
	uint32_t in_step, changes_behind;
	uint64_t lag_us;
};

static struct copies sum_copies(const struct view *view)
{
	struct copies sum = { 0 };

	for (uint32_t i = 0; i < view->manager_count; i++) {
		const struct copy_record *copy = &view->managers[i].copy;

		sum.in_step += copy->state == COPY_IN_STEP;
		sum.changes_behind = LR_MAX(sum.changes_behind, copy->changes_behind);
		sum.lag_us = LR_MAX(sum.lag_us, copy->lag_us);
	}
	return sum;
}

struct figure *figures_list(const struct view *view)
{
	const struct lr_topology *fabric =
		view->topology ? view->topology : &(struct lr_topology){ 0 };
	const struct daemon_facts *daemon = view->daemon;
	const struct manager_status *manager = &daemon->manager;
	struct copies copies = sum_copies(view);
	const struct figure figures[] = {
		{ "subnet_up", NULL, "subnet_up", manager->subnet == SUBNET_UP,
		  "1 if this is the master and every port is Active" },
		{ "start_time_seconds", NULL, "started_ms", manager->started_ms,
		  "When the daemon started, since 1970" },
		{ "switches", NULL, "switches", fabric->switch_count, "Switches in the fabric" },
		{ "end_ports", NULL, "end_ports", fabric->end_port_count,
		  "Cabled adapter and router ports" },
		{ "hosts", NULL, "hosts", fabric->host_count,
		  "End ports that are not aggregation nodes" },
		{ "cables", NULL, "cables", fabric->cable_count, "Cables with a link" },
		{ "inactive_ports", NULL, "inactive_ports", manager->inactive_ports,
		  "Ports with a link that are not Active" },
		{ "troubles", NULL, "trouble_count", manager->troubles,
		  "Mute nodes, duplicate GUIDs and failed Sets" },
		{ "held_links", NULL, "held_link_count", count_held_links(fabric),
		  "Flapping or faulty cables kept out of the routes" },
		{ "sweeps_total", "work", "sweeps", manager->sweeps, "Sweeps" },
		{ "changes_total", "work", "changes", manager->plans,
		  "Sweeps that found a change" },
		{ "traps_total", "work", "traps", manager->traps, "Traps received" },
		{ "last_sweep_seconds", "work", "last_sweep_us", manager->last_sweep_us,
		  "Length of the last sweep" },
		{ "last_routing_seconds", "work", "last_routing_us", manager->last_routing_us,
		  "Length of the last routing" },
		{ "last_repair_seconds", "work", "last_repair_us", manager->last_repair_us,
		  "From a sweep's start to its last table write" },
		{ "smp_gets_total", "smps", "gets", daemon->smps.gets, "Get SMPs sent" },
		{ "smp_sets_total", "smps", "sets", daemon->smps.sets, "Set SMPs sent" },
		{ "lft_blocks_written_total", "smps", "lft_blocks", daemon->smps.lft_sets,
		  "Sets of forwarding table blocks" },
		{ "mad_retries_total", "smps", "retries", daemon->smps.retries,
		  "Requests sent again" },
		{ "mad_timeouts_total", "smps", "timeouts", daemon->smps.timeouts,
		  "Requests given up" },
		{ "mad_busy_total", "smps", "busy", daemon->smps.busy, "Answers that said busy" },
		{ "mad_malformed_total", "smps", "malformed", daemon->smps.malformed,
		  "Malformed MADs received" },
		{ "sa_requests_total", "sa", "requests", daemon->sa.requests, "SA requests" },
		{ "sa_path_requests_total", "sa", "path_requests", daemon->sa.path_requests,
		  "SA requests for paths" },
		{ "sa_joins_total", "sa", "joins", daemon->sa.joins, "Multicast joins" },
		{ "sa_leaves_total", "sa", "leaves", daemon->sa.leaves, "Multicast leaves" },
		{ "sa_errors_total", "sa", "errors", daemon->sa.errors,
		  "SA requests answered with an error" },
		{ "sa_throttled_total", "sa", "throttled", daemon->sa.throttled,
		  "SA requests over a port's limit" },
		{ "sa_dropped_total", "sa", "dropped", daemon->sa.dropped,
		  "SA requests that were malformed or not allowed" },
		{ "sa_reports_total", "sa", "reports", daemon->sa.reports,
		  "Reports sent to subscribers" },
		{ "sa_reports_lost_total", "sa", "reports_lost", daemon->sa.reports_lost,
		  "Reports that were not acknowledged" },
		{ "multicast_groups", "sa", "groups", daemon->sa.groups, "Multicast groups" },
		{ "multicast_members", "sa", "members", daemon->sa.members,
		  "Memberships of multicast groups" },
		{ "services", "sa", "services", daemon->sa.services, "Registered services" },
		{ "subscriptions", "sa", "subscriptions", daemon->sa.subscriptions,
		  "Subscriptions to events" },
		{ "alias_guids", "sa", "aliases", daemon->sa.aliases, "Alias GUIDs" },
		{ "database_failing", NULL, "failing", daemon->store.failing,
		  "1 while fabric.db cannot be written" },
		{ "database_set_aside_total", "store", "set_aside", daemon->store.set_aside,
		  "Damaged databases set aside" },
		{ "database_dropped_total", "store", "dropped", daemon->store.dropped,
		  "Events and samples not written" },
		{ "standbys_in_step", "copy", "in_step", copies.in_step,
		  "Standbys that have every acknowledged change; on a standby, itself" },
		{ "standby_changes_behind", "copy", "changes_behind", copies.changes_behind,
		  "Changes that the furthest standby has yet to store" },
		{ "standby_lag_seconds", "copy", "lag_us", copies.lag_us,
		  "For how long a standby has lacked a change" },
		{ "poll_rounds_total", "counters", "rounds", daemon->polling.rounds,
		  "Rounds of counter polling" },
		{ "poll_queries_total", "counters", "queries", daemon->polling.queries,
		  "Requests to performance agents" },
		{ "poll_failures_total", "counters", "failures", daemon->polling.failures,
		  "Those without a good answer" },
		{ "poll_resets_total", "counters", "resets", daemon->polling.resets,
		  "Requests that cleared counters" },
		{ "last_poll_seconds", "counters", "last_round_us", daemon->polling.last_round_us,
		  "Length of the last round of polling" },
		{ 0 },
	};

	return lr_copy(figures, LR_COUNT(figures), sizeof(*figures));
}
