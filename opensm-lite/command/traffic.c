/* What the links of some hosts' routes went through in some time. */
#include "command/answers.h"
#include "command/past.h"
#include "command/selection.h"
#include "diag/backpressure.h"
#include "diag/checks.h"
#include "diag/job_routes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_EVENTS = 1000, MOST_EVENT_PAGES = 10 };

struct inquiry {
	const struct view *view;
	const struct lr_topology *topology;
	struct window window;
	size_t top;
	uint32_t *hosts;
	uint32_t host_count;

	struct traffic traffic;
	struct lr_routes *routes; /* as they were in the end, or NULL */
	int64_t routes_since_ms;
	struct job_routes *job;
	bool moved; /* an entry, in the change at hand */
	json_t *reroutes;

	/* By port. */
	const uint8_t *uses; /* NULL if all links count */
	struct port_sums *sums;
	struct pressure *pressure;
	bool *slow;
	struct backpressure search;
};

static void routes_begun(void *context, const struct lr_routes *routes, int64_t wall_ms)
{
	struct inquiry *inquiry = context;

	inquiry->routes_since_ms = wall_ms;
	if (inquiry->host_count)
		inquiry->job = job_routes_new(routes, inquiry->hosts, inquiry->host_count);
}

static void route_changing(void *context, uint16_t lid)
{
	struct inquiry *inquiry = context;

	if (inquiry->job)
		job_routes_changing(inquiry->job, lid);
	inquiry->moved = true;
}

static void routes_changed(void *context, int64_t wall_ms)
{
	struct inquiry *inquiry = context;

	if (inquiry->moved && (!inquiry->job || job_routes_changed(inquiry->job)))
		json_array_append_new(inquiry->reroutes,
				      json_pack("{s:I}", "time_ms", (json_int_t)wall_ms));
	inquiry->moved = false;
}

static int read_history(struct inquiry *inquiry, struct lr_error *error)
{
	const struct view *view = inquiry->view;
	struct route_watcher watcher = { routes_begun, route_changing, routes_changed, inquiry };
	int failure = traffic_read(view->database, inquiry->window, past_open_gap(view),
				   &inquiry->traffic, error);

	if (!failure)
		failure = traffic_read_routes(view->database, view->topology, inquiry->window,
					      &watcher, &inquiry->routes, error);
	if (inquiry->routes && inquiry->job)
		inquiry->uses = job_routes_uses(inquiry->job);
	return failure;
}

static void measure_ports(struct inquiry *inquiry)
{
	const struct lr_topology *topology = inquiry->topology;
	double seconds = (double)inquiry->traffic.measured_ms / 1000;

	inquiry->sums = lr_alloc(topology->port_count, sizeof(*inquiry->sums));
	inquiry->pressure = lr_alloc(topology->port_count, sizeof(*inquiry->pressure));
	for (uint32_t index = 0; index < topology->port_count; index++) {
		const struct lr_port *port = &topology->ports[index];
		const struct port_sums *sums = sums_find(
			&inquiry->traffic.sums, topology->nodes[port->node].guid, port->number);

		inquiry->sums[index] = sums ? *sums : (struct port_sums){ .doubts = DOUBT_UNREAD };
		inquiry->pressure[index] = (struct pressure){
			counters_busy_share(port, (double)inquiry->sums[index].bytes, seconds),
			counters_wait_share(port, (double)inquiry->sums[index].waits, seconds)
		};
	}
	inquiry->slow = find_slow_ports(topology);
	inquiry->search = (struct backpressure){ topology, inquiry->routes, inquiry->pressure,
						 lr_alloc(topology->port_count, sizeof(uint32_t)),
						 lr_alloc(topology->port_count, sizeof(uint8_t)) };
}

static bool is_used(const struct inquiry *inquiry, uint32_t port)
{
	return inquiry->topology->ports[port].peer != LR_NONE &&
	       (!inquiry->uses || inquiry->uses[port]);
}

static bool is_cable_used(const struct inquiry *inquiry, uint32_t port)
{
	uint32_t peer = inquiry->topology->ports[port].peer;

	return peer != LR_NONE && (is_used(inquiry, port) || is_used(inquiry, peer));
}

/* A fault of the cable shows at the end that receives, and a discard at the one that sends. */
static uint64_t errors_of(const struct inquiry *inquiry, uint32_t port)
{
	uint64_t far = inquiry->sums[inquiry->topology->ports[port].peer].errors;

	return LR_MIN(inquiry->sums[port].errors + far, INT64_MAX);
}

#define DESCENDING(a, b) (((a) < (b)) - ((a) > (b)))

static int by_errors(const void *one, const void *other, void *context)
{
	const struct inquiry *inquiry = context;
	uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
	int order = DESCENDING(errors_of(inquiry, a), errors_of(inquiry, b));

	if (!order)
		order = DESCENDING(inquiry->sums[a].bytes, inquiry->sums[b].bytes);
	return order ? order : DESCENDING(b, a);
}

static int by_congestion(const void *one, const void *other, void *context)
{
	const struct inquiry *inquiry = context;
	uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
	int order = DESCENDING(inquiry->pressure[a].waiting, inquiry->pressure[b].waiting);

	if (!order)
		order = DESCENDING(inquiry->sums[a].waits, inquiry->sums[b].waits);
	return order ? order : by_errors(one, other, context);
}

static json_t *describe_ends(const struct lr_topology *topology, uint32_t port)
{
	return json_pack("{s:o, s:o}", "from", json_port(topology, port), "to",
			 json_port(topology, topology->ports[port].peer));
}

static json_t *describe_link(const struct inquiry *inquiry, uint32_t port)
{
	static const char *const names[DOUBT_KINDS] = { "unread", "saturated", "reset",
							"no_waits" };
	const struct port_sums *sums = &inquiry->sums[port];
	json_t *link = describe_ends(inquiry->topology, port), *doubts = json_array();
	enum route_use use = inquiry->uses ? inquiry->uses[port] : USED_ALWAYS;

	for (int kind = 0; kind < DOUBT_KINDS; kind++)
		if (sums->doubts >> kind & 1)
			json_array_append_new(doubts, json_string(names[kind]));
	json_merge(link, json_pack("{s:s, s:b, s:I, s:I, s:I, s:f, s:f, s:o}", "rate",
				   rate_label(&inquiry->topology->ports[port]).text, "slow",
				   inquiry->slow[port], "transmit_bytes", (json_int_t)sums->bytes,
				   "transmit_wait", (json_int_t)sums->waits, "errors",
				   (json_int_t)errors_of(inquiry, port), "busy",
				   inquiry->pressure[port].busy, "waiting",
				   inquiry->pressure[port].waiting, "doubts", doubts));
	if (inquiry->uses)
		json_object_set_new(link, "on_routes",
				    json_string(use == USED_ALWAYS ? "always"
						: use		   ? "at_times"
								   : "never"));
	return link;
}

/* `ports` are in order, so the start of the worst waiting comes first. */
static json_t *list_starts(struct inquiry *inquiry, const uint32_t *ports, uint32_t count)
{
	json_t **described = lr_alloc(inquiry->topology->port_count, sizeof(json_t *));
	json_t *list = json_array();

	for (uint32_t i = 0; i < count && inquiry->sums[ports[i]].waits; i++) {
		uint32_t start = backpressure_start(&inquiry->search, ports[i]);
		const struct pressure *pressure = &inquiry->pressure[start];
		bool full = pressure->waiting < inquiry->pressure[ports[i]].waiting &&
			    pressure->waiting < pressure->busy * BACKPRESSURE_COMPARABLE;

		if (!described[start] && json_array_size(list) < inquiry->top) {
			described[start] = describe_link(inquiry, start);
			json_merge(described[start],
				   json_pack("{s:s, s:i, s:f}", "cause", full ? "full" : "receiver",
					     "spreads_to", 0, "worst_waiting",
					     inquiry->pressure[ports[i]].waiting));
			json_array_append_new(list, described[start]);
		}

		json_t *spread = json_object_get(described[start], "spreads_to");

		json_integer_set(spread, json_integer_value(spread) + (start != ports[i]));
	}
	free(described);
	return list;
}

static void add_congestion(struct inquiry *inquiry, json_t *result)
{
	const struct lr_topology *topology = inquiry->topology;
	uint32_t *ports = lr_alloc(topology->port_count, sizeof(*ports)), count = 0, doubtful = 0;
	json_t *links = json_array();

	for (uint32_t port = 0; port < topology->port_count; port++) {
		if (!is_used(inquiry, port))
			continue;
		ports[count++] = port;
		doubtful += inquiry->sums[port].doubts != 0;
	}
	qsort_r(ports, count, sizeof(*ports), by_congestion, inquiry);
	json_object_set_new(result, "starts", list_starts(inquiry, ports, count));
	for (uint32_t i = 0; i < LR_MIN(count, inquiry->top); i++) {
		json_t *link = describe_link(inquiry, ports[i]);
		uint32_t start = inquiry->search.starts[ports[i]];

		if (start)
			json_merge(link,
				   json_pack("{s:s, s:o}", "congestion",
					     start - 1 == ports[i] ? "starts" : "spreads",
					     "starts_at", describe_ends(topology, start - 1)));
		json_array_append_new(links, link);
	}
	json_merge(result, json_pack("{s:o, s:i, s:i}", "links", links, "link_count", count,
				     "doubtful_count", doubtful));
	free(ports);
}

/* Each cable once. */
static void add_faults(struct inquiry *inquiry, json_t *result)
{
	const struct lr_topology *topology = inquiry->topology;
	uint32_t *ports = lr_alloc(topology->cable_count, sizeof(*ports)), count = 0;
	json_t *slow = json_array(), *faulty = json_array();

	for (uint32_t port = 0; port < topology->port_count; port++) {
		uint32_t peer = topology->ports[port].peer;

		if (!names_a_cable(topology, port) || !is_cable_used(inquiry, port))
			continue;
		if (errors_of(inquiry, port) || inquiry->slow[port])
			ports[count++] = is_used(inquiry, port) ? port : peer;
	}
	qsort_r(ports, count, sizeof(*ports), by_errors, inquiry);
	for (uint32_t i = 0; i < count; i++) {
		if (errors_of(inquiry, ports[i]) && json_array_size(faulty) < inquiry->top)
			json_array_append_new(faulty, describe_link(inquiry, ports[i]));
		if (inquiry->slow[ports[i]] && json_array_size(slow) < inquiry->top)
			json_array_append_new(slow, describe_link(inquiry, ports[i]));
	}
	json_merge(result, json_pack("{s:o, s:o}", "error_links", faulty, "slow_links", slow));
	free(ports);
}

/* An event that has no place concerns everyone. */
static bool concerns(const struct inquiry *inquiry, const json_t *place)
{
	const struct lr_topology *topology = inquiry->topology;
	uint32_t index = lr_find_node(topology, json_guid_at(place, "guid"));
	uint32_t named = (uint32_t)json_number_at(place, "port");

	if (!place || !inquiry->uses)
		return true;
	for (uint32_t number = 1; index != LR_NONE && number <= topology->nodes[index].port_count;
	     number++)
		if ((!named || named == number) &&
		    is_cable_used(inquiry, topology->nodes[index].first_port + number))
			return true;
	return false;
}

static void add_events(const struct inquiry *inquiry, enum control_rank rank, json_t *result)
{
	struct request paging = { .rank = rank, .since_ms = inquiry->window.since_ms };
	json_t *events = json_array(), *page, *event;
	struct lr_error error;
	bool more = true;
	size_t i;

	for (int pages = 0;
	     more && pages < MOST_EVENT_PAGES && json_array_size(events) < MOST_EVENTS; pages++) {
		if (query_events(inquiry->view, &paging, &page, &error))
			break;
		more = json_flag_at(page, "more");
		json_array_foreach (json_object_get(page, "events"), i, event) {
			paging.after = json_integer_value(json_object_get(event, "id"));
			if (json_number_at(event, "time_ms") > (double)inquiry->window.until_ms)
				more = false;
			else if (concerns(inquiry, json_object_get(event, "at")))
				json_array_append(events, event);
		}
		json_decref(page);
	}
	json_merge(result, json_pack("{s:o, s:b}", "events", events, "more_events", more));
}

static json_t *describe_coverage(const struct inquiry *inquiry)
{
	const struct traffic *traffic = &inquiry->traffic;
	const char *routes = !inquiry->routes		      ? "unknown"
			     : inquiry->job && !inquiry->uses ? "too_many_changes"
							      : "known";

	return json_pack("{s:I, s:I, s:i, s:{s:I, s:I, s:I, s:I, s:b}, s:o, s:s, s:I, s:O}",
			 "since_ms", (json_int_t)inquiry->window.since_ms, "until_ms",
			 (json_int_t)inquiry->window.until_ms, "hosts", inquiry->host_count,
			 "measured", "since_ms", (json_int_t)traffic->measured.since_ms, "until_ms",
			 (json_int_t)traffic->measured.until_ms, "duration_ms",
			 (json_int_t)traffic->measured_ms, "longest_period_ms",
			 (json_int_t)traffic->longest_period_ms, "thinned", traffic->rounded,
			 "gaps", json_history_gaps(traffic), "routes", routes, "routes_since_ms",
			 (json_int_t)(inquiry->routes ? inquiry->routes_since_ms : 0), "reroutes",
			 inquiry->reroutes);
}

static void inquiry_clear(struct inquiry *inquiry)
{
	free(inquiry->hosts);
	traffic_clear(&inquiry->traffic);
	job_routes_free(inquiry->job);
	lr_routes_unref(inquiry->routes);
	json_decref(inquiry->reroutes);
	free(inquiry->sums);
	free(inquiry->pressure);
	free(inquiry->slow);
	free(inquiry->search.starts);
	free(inquiry->search.routed);
}

int query_traffic(const struct view *view, const struct request *request, json_t **result,
		  struct lr_error *error)
{
	if (request->top < 1)
		return lr_fail(error, -EINVAL, "the number of links must be at least 1");

	struct inquiry inquiry = { .view = view,
				   .topology = view->topology,
				   .window = { request->since_ms, request->until_ms },
				   .top = request->top,
				   .reroutes = json_array() };
	struct lr_host_list absent = { 0 };
	int failure = select_present_hosts(view->topology, &request->select, &inquiry.hosts,
					   &inquiry.host_count, &absent, error);
	char *absent_names = lr_host_list_finish(&absent);

	if (!failure)
		failure = read_history(&inquiry, error);
	if (!failure) {
		measure_ports(&inquiry);
		*result = describe_coverage(&inquiry);
		json_object_set_new(*result, "absent", json_text(absent_names));
		add_congestion(&inquiry, *result);
		add_faults(&inquiry, *result);
		add_events(&inquiry, request->rank, *result);
	}
	free(absent_names);
	inquiry_clear(&inquiry);
	return failure;
}
