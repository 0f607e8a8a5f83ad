#include "daemon/journal.h"

#include "libroute/plan/plan.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void journal_event(struct subnet *subnet, int priority, const char *kind, uint64_t node_guid,
		   uint8_t port, const char *format, ...)
{
	struct event_record event = { .node_guid = node_guid,
				      .priority = LR_MIN(priority, LOG_INFO),
				      .port = port };
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	log_say(subnet->log, priority, "%s", text);
	snprintf(event.kind, sizeof(event.kind), "%s", kind);
	lr_clean_text(event.text, sizeof(event.text), text, sizeof(text));
	event.wall_ms = loop_wall_ms(subnet->loop);
	store_add_event(subnet->store, &event);
	if (subnet->hooks.event)
		subnet->hooks.event(subnet->hooks.context, &event);
}

struct lr_label journal_label(const struct subnet *subnet, uint64_t node_guid, uint8_t port)
{
	const struct lr_topology *topology = subnet->snapshot ? subnet->snapshot->topology : NULL;
	uint32_t index = topology ? lr_find_port(topology, node_guid, port) : LR_NONE;
	struct lr_label label;

	if (index != LR_NONE)
		return port ? lr_port_label(topology, index)
			    : lr_node_label(topology, topology->ports[index].node);

	const struct roster_node *known =
		roster_find(&store_intent(subnet->store)->roster, node_guid);
	int length = known ? snprintf(label.text, sizeof(label.text), "\"%s\" (0x%016" PRIx64 ")",
				      known->name, node_guid)
			   : snprintf(label.text, sizeof(label.text), "0x%016" PRIx64, node_guid);

	if (port)
		snprintf(label.text + length, sizeof(label.text) - length, " port %u", port);
	return label;
}

/* A standby's topology may be older than the drain. */
static bool is_drained(const struct subnet *subnet, const struct lr_topology *topology,
		       uint32_t index)
{
	const struct intent *intent = store_intent(subnet->store);
	const struct lr_port *port = &topology->ports[index];
	struct drain_record like = { .node_guid = topology->nodes[port->node].guid,
				     .port = port->number };

	return lr_is_drained(topology, index) ||
	       drain_find(topology, intent->drains, intent->drain_count, &like, true);
}

static void journal_difference(struct subnet *subnet, const struct snapshot *before,
			       const struct snapshot *after, const struct lr_difference *difference,
			       bool logged)
{
	static const struct {
		const char *suffix, *verb;
		int priority;
	} wording[] = {
		[LR_LOST] = { "down", "is down", LOG_WARNING },
		[LR_MOVED] = { "moved", "has moved", LOG_NOTICE },
		[LR_SLOWED] = { "slowed", "has slowed", LOG_WARNING },
		[LR_ADDED] = { "up", "is up", LOG_NOTICE },
		[LR_FASTER] = { "faster", "is faster", LOG_NOTICE },
		[LR_RENAMED] = { "renamed", "has a new description", LOG_INFO },
		[LR_NEW_LID] = { "new_lid", "has a new LID", LOG_WARNING },
	};
	const struct lr_topology *topology =
		difference->after == LR_NONE ? before->topology : after->topology;
	uint32_t index = difference->after == LR_NONE ? difference->before : difference->after;
	const struct lr_port *port = &topology->ports[index];
	uint64_t guid = topology->nodes[port->node].guid;
	const char *target = !port->number			   ? "switch"
			     : port->node < topology->switch_count ? "link"
								   : "host";
	/* A link on hold has been named once, and its further flaps are not news. */
	bool quiet = !logged || flaps_held(&subnet->fabric.flaps, guid, port->number);
	int priority = quiet ? LOG_DEBUG : wording[difference->kind].priority;
	const char *verb = wording[difference->kind].verb;
	char kind[sizeof(((struct event_record *)0)->kind)];

	if (difference->kind == LR_LOST && is_drained(subnet, topology, index))
		priority = LR_MAX(priority, LOG_NOTICE);
	snprintf(kind, sizeof(kind), "%s_%s", target, wording[difference->kind].suffix);
	if (!port->number || port->peer == LR_NONE)
		journal_event(subnet, priority, kind, guid, 0, "%s %s %s", target,
			      lr_node_label(topology, port->node).text, verb);
	else
		journal_event(subnet, priority, kind, guid, port->number, "%s %s to %s %s (%ux%s)",
			      target, lr_port_label(topology, index).text,
			      lr_port_label(topology, port->peer).text, verb, port->lanes,
			      lr_speed_name(port->speed));
}

/* So that it is said again when the trouble is over. */
static void withdraw_subnet_up(struct subnet *subnet)
{
	if (subnet->announced == SUBNET_UP)
		subnet->announced = SUBNET_RETRYING;
}

static bool has_trouble(const struct snapshot *snapshot, const struct trouble *trouble)
{
	for (uint32_t i = 0; snapshot && i < snapshot->details->trouble_count; i++) {
		const struct trouble *other = &snapshot->details->troubles[i];

		if (other->node_guid == trouble->node_guid && other->port == trouble->port &&
		    other->kind == trouble->kind && other->limitation == trouble->limitation)
			return true;
	}
	return false;
}

static void journal_troubles(struct subnet *subnet, const struct snapshot *before,
			     const struct snapshot *after)
{
	uint32_t said = 0;

	for (uint32_t i = 0; i < LR_MIN(after->details->trouble_count, MOST_EVENTS); i++) {
		const struct trouble *trouble = &after->details->troubles[i];
		bool held = flaps_held(&subnet->fabric.flaps, trouble->node_guid, trouble->port);
		bool minor = trouble_keeps_subnet_up(trouble->kind);
		int priority = trouble->kind == TROUBLE_DRAINED ? LOG_NOTICE
			       : minor				? LOG_WARNING
								: LOG_ERR;

		if (has_trouble(before, trouble))
			continue;
		if (!held && !minor)
			withdraw_subnet_up(subnet);
		journal_event(subnet, !held && said++ < MOST_LOGGED ? priority : LOG_DEBUG,
			      trouble_kind_name(trouble->kind), trouble->node_guid, trouble->port,
			      "%s", trouble->text);
	}
}

static void journal_policy(struct subnet *subnet, const struct policy *before,
			   const struct policy *after)
{
	for (uint32_t i = 0; i < after->warning_count; i++) {
		bool old = false;

		for (uint32_t j = 0;
		     before && before->config == after->config && j < before->warning_count; j++)
			old |= !strcmp(before->warnings[j], after->warnings[i]);
		if (!old)
			journal_event(subnet, LOG_WARNING, "policy", 0, 0, "%s",
				      after->warnings[i]);
	}
}

static void journal_trees(struct subnet *subnet, const struct lr_multicast *before,
			  const struct lr_multicast *after)
{
	if (after && after->split_count && !(before && before->split_count))
		journal_event(subnet, LOG_WARNING, "multicast_split", 0, 0,
			      "MLID %#x cannot reach all its members: a switch's multicast table "
			      "is too small, or cannot be written",
			      after->split[0]);
}

static void journal_drains(struct subnet *subnet, const struct lr_plan *was,
			   const struct lr_plan *is)
{
	for (uint32_t i = 0; is && i < is->given_way_count; i++) {
		struct lr_drain drain = is->given_way[i];

		if (!drain_gave_way(was, drain.node_guid, drain.port))
			journal_event(subnet, LOG_WARNING, "drain_gave_way", drain.node_guid,
				      drain.port,
				      "%s is drained, but carries traffic: do not take it out",
				      journal_label(subnet, drain.node_guid, drain.port).text);
	}
	for (uint32_t i = 0; was && i < was->given_way_count; i++) {
		struct lr_drain drain = was->given_way[i];

		if (drain_is_in_force(is, drain.node_guid, drain.port))
			journal_event(subnet, LOG_NOTICE, "drain_in_force", drain.node_guid,
				      drain.port, "%s is drained, and carries no more traffic",
				      journal_label(subnet, drain.node_guid, drain.port).text);
	}
}

struct holds {
	struct subnet *subnet;
	uint32_t said;
};

static void journal_hold(void *context, uint64_t guid, uint8_t port)
{
	struct holds *holds = context;
	bool errors = flaps_held_for_errors(&holds->subnet->fabric.flaps, guid, port);

	if (holds->said++ < MOST_EVENTS)
		journal_event(holds->subnet, holds->said <= MOST_LOGGED ? LOG_WARNING : LOG_DEBUG,
			      errors ? "link_errors" : "link_flapping", guid, port,
			      "the link at %s keeps %s; routes avoid it until it is steady, "
			      "unless it is the only way: check the cable",
			      journal_label(holds->subnet, guid, port).text,
			      errors ? "reporting errors" : "going down");
}

void journal_snapshot(struct subnet *subnet, const struct snapshot *before,
		      const struct snapshot *after, const struct lr_difference *differences,
		      uint32_t count)
{
	for (uint32_t i = 0; i < LR_MIN(count, MOST_EVENTS); i++)
		journal_difference(subnet, before, after, &differences[i], i < MOST_LOGGED);
	if (count > MOST_LOGGED)
		log_say(subnet->log, LOG_NOTICE, "%u more changes: see ibsmctl events",
			count - MOST_LOGGED);
	flaps_tell_news(&subnet->fabric.flaps, journal_hold, &(struct holds){ .subnet = subnet });
	if (!before || before->details != after->details)
		journal_troubles(subnet, before, after);
	if (!after->routes)
		return;
	journal_drains(subnet, before ? before->plan : NULL, after->plan);
	journal_policy(subnet, before && before->routes ? before->policy : NULL, after->policy);
	journal_trees(subnet, before ? before->multicast : NULL, after->multicast);
}

void journal_routing(struct subnet *subnet, const struct plan *plan)
{
	static const char *const verbs[] = { [LR_UPDATE_FRESH] = "computed",
					     [LR_UPDATE_KEPT] = "kept",
					     [LR_UPDATE_REPAIRED] = "repaired" };
	const struct lr_plan *made = plan->routed;
	const struct lr_routes *routes = made->routes;
	const struct lr_routes *before = plan->in_force;
	uint32_t writes = lr_plan_write_count(made);
	bool new_engine = !before || strcmp(before->engine, routes->engine) != 0 ||
			  strcmp(before->asked, routes->asked) != 0;

	if (new_engine && routes->why[0])
		journal_event(subnet, strcmp(routes->asked, "auto") ? LOG_WARNING : LOG_NOTICE,
			      "fallback", 0, 0, "asked for %s, routing with %s: %s", routes->asked,
			      routes->engine, routes->why);
	if (made->kind != LR_UPDATE_REBALANCED && made->topology->switch_count &&
	    (new_engine || writes))
		journal_event(subnet, LOG_INFO, "routes", 0, 0,
			      "routes %s (%s) and proven in %" PRIu64 " ms; %u LFT blocks to write",
			      verbs[made->kind], routes->engine,
			      subnet->status.last_routing_us / US_PER_MS, writes);
	for (uint32_t i = 0; i < made->verdict.violation_count && new_engine; i++)
		log_say(subnet->log, LOG_WARNING, "%s", made->verdict.violations[i].text);
}

struct lr_label journal_engine(const struct snapshot *snapshot)
{
	struct lr_label phrase = { "back to back" };

	if (snapshot->topology->switch_count)
		snprintf(phrase.text, sizeof(phrase.text), "routed by %s",
			 snapshot->routes->engine);
	return phrase;
}

void journal_problem(struct subnet *subnet, const struct lr_error *problem)
{
	if (problem && strcmp(problem->text, subnet->status.problem.text) != 0)
		journal_event(subnet, LOG_ERR, "problem", 0, 0, "%s", problem->text);
	if (problem)
		withdraw_subnet_up(subnet);
	subnet->status.problem = problem ? *problem : (struct lr_error){ "" };
}
