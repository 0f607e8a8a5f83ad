/* The Prometheus text format. A name that ends in _total is a counter, and any other a gauge. */
#include "query/query.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "opensm_lite_"

/* Numbers and flags of `status`. */
static const struct figure {
	const char *name;
	const char *section, *key;
	const char *help;
} figures[] = {
	{ "subnet_up", NULL, "subnet_up", "1 if this is the master and every port is Active" },
	{ "start_time_seconds", NULL, "started_ms", "When the daemon started, since 1970" },
	{ "switches", NULL, "switches", "Switches in the fabric" },
	{ "end_ports", NULL, "end_ports", "Cabled adapter and router ports" },
	{ "hosts", NULL, "hosts", "End ports that are not aggregation nodes" },
	{ "cables", NULL, "cables", "Cables with a link" },
	{ "inactive_ports", NULL, "inactive_ports", "Ports with a link that are not Active" },
	{ "troubles", NULL, "trouble_count", "Mute nodes, duplicate GUIDs and failed Sets" },
	{ "held_links", NULL, "held_link_count",
	  "Flapping or faulty cables kept out of the routes" },
	{ "sweeps_total", "work", "sweeps", "Sweeps" },
	{ "changes_total", "work", "changes", "Sweeps that found a change" },
	{ "traps_total", "work", "traps", "Traps received" },
	{ "last_sweep_seconds", "work", "last_sweep_us", "Length of the last sweep" },
	{ "last_routing_seconds", "work", "last_routing_us", "Length of the last routing" },
	{ "last_repair_seconds", "work", "last_repair_us",
	  "From a sweep's start to its last table write" },
	{ "smp_gets_total", "smps", "gets", "Get SMPs sent" },
	{ "smp_sets_total", "smps", "sets", "Set SMPs sent" },
	{ "lft_blocks_written_total", "smps", "lft_blocks", "Sets of forwarding table blocks" },
	{ "mad_retries_total", "smps", "retries", "Requests sent again" },
	{ "mad_timeouts_total", "smps", "timeouts", "Requests given up" },
	{ "mad_busy_total", "smps", "busy", "Answers that said busy" },
	{ "mad_malformed_total", "smps", "malformed", "Malformed MADs received" },
	{ "sa_requests_total", "sa", "requests", "SA requests" },
	{ "sa_path_requests_total", "sa", "path_requests", "SA requests for paths" },
	{ "sa_joins_total", "sa", "joins", "Multicast joins" },
	{ "sa_leaves_total", "sa", "leaves", "Multicast leaves" },
	{ "sa_errors_total", "sa", "errors", "SA requests answered with an error" },
	{ "sa_throttled_total", "sa", "throttled", "SA requests over a port's limit" },
	{ "sa_dropped_total", "sa", "dropped", "SA requests that were malformed or not allowed" },
	{ "sa_reports_total", "sa", "reports", "Reports sent to subscribers" },
	{ "sa_reports_lost_total", "sa", "reports_lost", "Reports that were not acknowledged" },
	{ "multicast_groups", "sa", "groups", "Multicast groups" },
	{ "multicast_members", "sa", "members", "Memberships of multicast groups" },
	{ "services", "sa", "services", "Registered services" },
	{ "subscriptions", "sa", "subscriptions", "Subscriptions to events" },
	{ "alias_guids", "sa", "aliases", "Alias GUIDs" },
	{ "database_failing", "store", "failing", "1 while fabric.db cannot be written" },
	{ "database_set_aside_total", "store", "set_aside", "Damaged databases set aside" },
	{ "database_dropped_total", "store", "dropped", "Events and samples not written" },
	{ "poll_rounds_total", "counters", "rounds", "Rounds of counter polling" },
	{ "poll_queries_total", "counters", "queries", "Requests to performance agents" },
	{ "poll_failures_total", "counters", "failures", "Those without a good answer" },
	{ "poll_resets_total", "counters", "resets", "Requests that cleared counters" },
	{ "last_poll_seconds", "counters", "last_round_us", "Length of the last round of polling" },
};

static bool ends_in(const char *text, const char *ending)
{
	const char *last = strrchr(text, '_');

	return last && !strcmp(last, ending);
}

static void write_heading(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP " PREFIX "%s %s.\n# TYPE " PREFIX "%s %s\n", name, help, name,
		ends_in(name, "_total") ? "counter" : "gauge");
}

/* Clean text has no newline, which is the only other character that needs an escape. */
static void write_label(FILE *out, const char *name, const char *clean_text)
{
	fprintf(out, "%s=\"", name);
	for (const char *at = clean_text; *at; at++) {
		if (*at == '"' || *at == '\\')
			putc_unlocked('\\', out);
		putc_unlocked(*at, out);
	}
	putc_unlocked('"', out);
}

static void write_figure(FILE *out, const struct figure *figure, const json_t *status)
{
	const json_t *section = figure->section ? json_object_get(status, figure->section) : status;
	double per_second = ends_in(figure->key, "_us")	  ? 1e6
			    : ends_in(figure->key, "_ms") ? 1e3
							  : 1;

	write_heading(out, figure->name, figure->help);
	fprintf(out, PREFIX "%s %.15g\n", figure->name,
		json_flag_at(section, figure->key)
			? 1
			: json_number_at(section, figure->key) / per_second);
}

static void write_status(FILE *out, const json_t *status)
{
	static const char *const labels[] = { "version", "port", "engine", "asked" };

	write_heading(out, "info", "The daemon, the engine in use and the engines asked for");
	fputs(PREFIX "info", out);
	for (size_t i = 0; i < LR_COUNT(labels); i++) {
		putc(i ? ',' : '{', out);
		write_label(out, labels[i], json_text_at(status, labels[i]));
	}
	fputs("} 1\n", out);
	write_heading(out, "state", "1 for the state that this manager is in");
	for (enum sm_state state = SM_NOT_ACTIVE; state <= SM_MASTER; state++)
		fprintf(out, PREFIX "state{state=\"%s\"} %d\n", sm_state_name(state),
			!strcmp(json_text_at(status, "state"), sm_state_name(state)));
	write_heading(out, "managers", "Subnet managers seen, this one included");
	fprintf(out, PREFIX "managers %zu\n", json_array_size(json_object_get(status, "managers")));
	write_heading(out, "drains", "Drained cables and switches");
	fprintf(out, PREFIX "drains %zu\n", json_array_size(json_object_get(status, "drains")));
	for (size_t i = 0; i < LR_COUNT(figures); i++)
		write_figure(out, &figures[i], status);
}

static void write_port(FILE *out, const char *name, const struct lr_topology *topology,
		       uint32_t port, uint64_t value)
{
	const struct lr_node *node = &topology->nodes[topology->ports[port].node];

	fprintf(out, PREFIX "%s{", name);
	write_label(out, "node", node->name);
	fprintf(out, ",guid=\"0x%016" PRIx64 "\",port=\"%u\"} %" PRIu64 "\n", node->guid,
		topology->ports[port].number, value);
}

/* An error counter has a series only once it is above 0, which makes a scrape a third as large. */
static void write_counter(FILE *out, const struct view *view, enum counter counter)
{
	char *name = lr_format("port_%s_total", counter_name(counter));

	write_heading(out, name, "A port's counter, carried on across resets");
	for (uint32_t port = 0; port < view->topology->port_count; port++) {
		const struct port_counters *counters =
			counters_find(view->counters, view->topology, port);

		if (counters && counters->read_ms &&
		    (counter >= ERROR_COUNTER_COUNT || counters->totals[counter]))
			write_port(out, name, view->topology, port, counters->totals[counter]);
	}
	free(name);
}

static void write_ports(FILE *out, const struct view *view)
{
	const struct lr_topology *topology = view->topology;

	write_heading(out, "port_rate_bytes_per_second", "The nominal data rate of a port's link");
	for (uint32_t port = 0; port < topology->port_count; port++)
		if (topology->ports[port].peer != LR_NONE)
			write_port(out, "port_rate_bytes_per_second", topology, port,
				   UINT64_C(125000) * lr_link_mbps(topology->ports[port].lanes,
								   topology->ports[port].speed));
	if (!view->counters)
		return;
	write_heading(out, "port_errors_total", "The sum of a port's error counters");
	for (uint32_t port = 0; port < topology->port_count; port++) {
		const struct port_counters *counters =
			counters_find(view->counters, topology, port);

		if (counters && counters->read_ms)
			write_port(out, "port_errors_total", topology, port,
				   counters_errors(counters));
	}
	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		write_counter(out, view, counter);
}

void query_write_metrics(const struct view *view, FILE *out)
{
	struct lr_error unused;
	json_t *status;

	query_status(view, NULL, &status, &unused);
	write_status(out, status);
	json_decref(status);
	if (view->topology)
		write_ports(out, view);
}
