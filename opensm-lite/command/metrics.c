/* The Prometheus text format. A name that ends in _total is a counter, and any other a gauge. */
#include "command/answers.h"
#include "config/config.h"
#include "libroute/plan/plan.h"
#include "model/absences.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "opensm_lite_"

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

static void write_number(FILE *out, const char *name, const char *help, double value)
{
	write_heading(out, name, help);
	fprintf(out, PREFIX "%s %.15g\n", name, value);
}

static void write_figure(FILE *out, const struct figure *figure)
{
	double per_second = ends_in(figure->key, "_us")	  ? 1e6
			    : ends_in(figure->key, "_ms") ? 1e3
							  : 1;

	write_number(out, figure->metric, figure->help, (double)figure->value / per_second);
}

static void write_status(FILE *out, const struct view *view)
{
	const struct lr_routes *routes = view->snapshot ? view->snapshot->routes : NULL;
	const char *const labels[][2] = { { "version", PACKAGE_VERSION },
					  { "port", view->daemon->port.text },
					  { "engine", routes ? routes->engine : "" },
					  { "asked", view->config->routing_engine } };
	struct figure *figures = figures_list(view);

	write_heading(out, "info", "The daemon, the engine in use and the engines asked for");
	fputs(PREFIX "info", out);
	for (size_t i = 0; i < LR_COUNT(labels); i++) {
		struct lr_error clean;

		lr_clean_text(clean.text, sizeof(clean.text), labels[i][1], strlen(labels[i][1]));
		putc(i ? ',' : '{', out);
		write_label(out, labels[i][0], clean.text);
	}
	fputs("} 1\n", out);
	write_heading(out, "state", "1 for the state that this manager is in");
	for (enum sm_state state = SM_NOT_ACTIVE; state <= SM_MASTER; state++)
		fprintf(out, PREFIX "state{state=\"%s\"} %d\n", sm_state_name(state),
			state == view->daemon->manager.state);
	write_heading(out, "managers", "Subnet managers seen, this one included");
	fprintf(out, PREFIX "managers %u\n", view->manager_count);
	write_heading(out, "drains", "Drained cables and switches");
	fprintf(out, PREFIX "drains %u\n", view->drain_count + view->config->drain_count);
	write_number(out, "drains_given_way", "Those that carry traffic all the same",
		     view->snapshot && view->snapshot->plan ? view->snapshot->plan->given_way_count
							    : 0);
	for (const struct figure *figure = figures; figure->metric; figure++)
		write_figure(out, figure);
	free(figures);
}

static void write_balance(FILE *out, const struct balance_status *balance)
{
	write_number(out, "rebalances_total", "Rebalancings that reached their end",
		     (double)balance->courses);
	write_number(out, "rebalance_blocks_left",
		     "LFT blocks that the rebalancing has yet to write", balance->blocks_left);
	if (balance->state == BALANCE_UNKNOWN)
		return;
	write_number(out, "routing_distance", "max_load over that of a fresh routing",
		     balance_distance(balance));
	write_number(out, "max_load", "Host pairs on the busiest trunk",
		     (double)balance->now.max_load);
	write_number(out, "fresh_max_load", "The same in a fresh routing",
		     (double)balance->fresh.max_load);
	write_number(out, "ebb", "Mean share of wire speed in random pairs", balance->now.ebb);
	write_number(out, "fresh_ebb", "The same in a fresh routing", balance->fresh.ebb);
}

static void write_missing(FILE *out, const struct view *view)
{
	struct absences absences = absences_find(view);

	write_number(out, "missing_switches", "Switches that were seen, and are gone",
		     absences.counts[ABSENT_SWITCH]);
	write_number(out, "missing_trunks", "Cables that are gone between switches that are there",
		     absences.counts[ABSENT_TRUNK]);
	write_number(out, "missing_hosts", "Host ports that are gone, also with their switch",
		     absences.counts[ABSENT_HOST]);
	write_number(out, "missing_unplanned",
		     "Missing switches and trunks that were not drained first", absences.unplanned);
	absences_clear(&absences);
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
static void write_counter(FILE *out, const struct lr_topology *topology,
			  const struct port_counters *const *by_port, enum counter counter)
{
	char *name = lr_format("port_%s_total", counter_name(counter));

	write_heading(out, name, "A port's counter, carried on across resets");
	for (uint32_t port = 0; port < topology->port_count; port++)
		if (by_port[port] &&
		    (counter >= ERROR_COUNTER_COUNT || by_port[port]->totals[counter]))
			write_port(out, name, topology, port, by_port[port]->totals[counter]);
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

	const struct port_counters **by_port = lr_alloc(topology->port_count, sizeof(void *));

	write_heading(out, "port_errors_total", "The sum of a port's error counters");
	for (uint32_t port = 0; port < topology->port_count; port++) {
		const struct port_counters *counters =
			counters_find(view->counters, topology, port);

		by_port[port] = counters && counters->read_ms ? counters : NULL;
		if (by_port[port])
			write_port(out, "port_errors_total", topology, port,
				   counters_errors(counters));
	}
	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		write_counter(out, topology, by_port, counter);
	free(by_port);
}

void command_write_metrics(const struct view *view, FILE *out)
{
	write_status(out, view);
	write_missing(out, view);
	write_balance(out, &view->daemon->manager.balance);
	if (view->topology)
		write_ports(out, view);
}
