#include "daemon/attendance.h"

#include "daemon/journal.h"
#include "libroute/topology/names.h"
#include "model/absences.h"
#include "model/drains.h"
#include "model/roll_call.h"

#include <inttypes.h>
#include <stdlib.h>

void attendance_begin(const struct subnet *subnet, struct attendance *attendance)
{
	attendance_clear(attendance);
	if (is_master(subnet))
		attendance->intent = intent_ref(store_intent(subnet->store));
}

void attendance_take(struct attendance *attendance, const struct lr_topology *topology,
		     int64_t now_ms)
{
	if (attendance->intent)
		attendance->change = roll_call(&attendance->intent->roster, topology, now_ms,
					       ROSTER_MOST_MISSING);
}

void attendance_clear(struct attendance *attendance)
{
	intent_unref(attendance->intent);
	roster_change_clear(&attendance->change);
	attendance->intent = NULL;
}

static void add_absent(struct port_set *absent, const struct lr_topology *topology,
		       const struct drain_record *drains, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (lr_find_node(topology, drains[i].node_guid) == LR_NONE)
			port_set_add(absent, drains[i].node_guid, 0);
}

static bool has_cable(const struct lr_topology *topology, uint64_t guid, uint8_t number)
{
	uint32_t port = lr_find_port(topology, guid, number);

	return port != LR_NONE && topology->ports[port].peer != LR_NONE;
}

bool attendance_misses_drained(const struct intent *intent, const struct config *config,
			       const struct lr_topology *topology)
{
	struct port_set absent = { 0 };
	bool found = false;

	add_absent(&absent, topology, intent->drains, intent->drain_count);
	add_absent(&absent, topology, config->drains, config->drain_count);
	lr_sort_keyed(absent.items, absent.count);
	for (uint32_t i = 0; absent.count && !found && i < intent->roster.cable_count; i++) {
		const struct roster_cable *cable = &intent->roster.cables[i];

		found = port_set_touches(&absent, cable) &&
			(has_cable(topology, cable->node_guid, cable->port) ||
			 has_cable(topology, cable->peer_guid, cable->peer_port));
	}
	free(absent.items);
	return found;
}

/* A drain of the configuration stays as it is written, and the successor gets one of its own. */
static bool move_drains(struct subnet *subnet, const struct roster_node *old)
{
	const struct intent *intent = store_intent(subnet->store);
	const struct config *config = subnet->config;
	uint32_t count = intent->drain_count + config->drain_count;
	struct drain_record *saved = lr_alloc(count, sizeof(*saved));
	struct drain_record *removed = lr_alloc(count, sizeof(*removed));
	struct intent_change change = { INTENT_DRAINS, .drains = { saved, removed, 0, 0 } };

	for (uint32_t i = 0; i < count; i++) {
		bool own = i < intent->drain_count;
		struct drain_record drain =
			own ? intent->drains[i] : config->drains[i - intent->drain_count];

		if (drain.node_guid != old->guid)
			continue;
		if (own)
			removed[change.drains.removed_count++] = drain;
		else
			drain.since_ms = old->gone_ms ? old->gone_ms : loop_wall_ms(subnet->loop);
		drain.node_guid = old->successor;
		if (!drain_find(NULL, intent->drains, intent->drain_count, &drain, false))
			saved[change.drains.saved_count++] = drain;
	}

	bool any = change.drains.saved_count || change.drains.removed_count;

	if (any)
		store_apply(subnet->store, &change);
	free(saved);
	free(removed);
	return any;
}

bool attendance_move_drains(struct subnet *subnet, const struct attendance *attendance)
{
	const struct roster *saved = &attendance->change.saved;
	bool any = false;

	for (uint32_t i = 0; i < saved->node_count; i++) {
		if (!saved->nodes[i].successor)
			continue;

		struct roster_node old = saved->nodes[i];

		old.gone_ms = roster_find(&attendance->intent->roster, old.guid)->gone_ms;
		any |= move_drains(subnet, &old);
	}
	return any;
}

static void journal_replacements(struct subnet *subnet, const struct roster *saved)
{
	uint32_t said = 0;

	for (uint32_t i = 0; i < saved->node_count && said < MOST_EVENTS; i++) {
		const struct roster_node *old = &saved->nodes[i];

		if (old->successor)
			journal_event(subnet, said++ < MOST_LOGGED ? LOG_NOTICE : LOG_DEBUG,
				      "replaced", old->successor, 0,
				      "%s replaces \"%s\" (0x%016" PRIx64 ")",
				      journal_label(subnet, old->successor, 0).text, old->name,
				      old->guid);
	}
}

/* A cable that went under our eyes has had its link_down or host_down. */
static void journal_absences(struct subnet *subnet, int64_t now_ms, bool watched)
{
	struct daemon_facts facts = { .manager = subnet->status };
	struct view view = { .config = subnet->config,
			     .daemon = &facts,
			     .intent = store_intent(subnet->store) };
	struct absences absences = absences_find(&view);

	for (uint32_t i = 0, said = 0; i < absences.count && said < MOST_EVENTS; i++) {
		const struct absence *item = &absences.items[i];
		int priority = item->planned		   ? LOG_NOTICE
			       : item->kind == ABSENT_HOST ? LOG_WARNING
							   : LOG_ERR;

		if (item->since_ms != now_ms || (item->cable && watched))
			continue;

		char *text = absence_text(item);

		journal_event(subnet, said++ < MOST_LOGGED ? priority : LOG_DEBUG, "missing",
			      item->node->guid, item->cable ? item->cable->port : 0, "%s%s",
			      item->planned ? "as planned, " : "", text);
		free(text);
	}
	absences_clear(&absences);
}

/* A drain that seems yet to come, since the clock was set back, came before what goes now. */
static void redate_drains(struct subnet *subnet, int64_t gone_ms)
{
	const struct intent *intent = store_intent(subnet->store);
	struct drain_record *saved = lr_alloc(intent->drain_count, sizeof(*saved));
	struct intent_change change = { INTENT_DRAINS, .drains = { .saved = saved } };

	for (uint32_t i = 0; i < intent->drain_count; i++) {
		if (intent->drains[i].since_ms <= loop_wall_ms(subnet->loop))
			continue;
		saved[change.drains.saved_count] = intent->drains[i];
		saved[change.drains.saved_count++].since_ms = gone_ms;
	}
	if (change.drains.saved_count)
		store_apply(subnet->store, &change);
	free(saved);
}

static bool misses_more(const struct roster *saved)
{
	for (uint32_t i = 0; i < saved->cable_count; i++)
		if (saved->cables[i].gone_ms)
			return true;
	return false;
}

void attendance_record(struct subnet *subnet, struct attendance *attendance,
		       const struct snapshot *before)
{
	const struct snapshot *snapshot = subnet->snapshot;
	const struct roster_change *change = &attendance->change;

	/* Something may have been forgotten while the worker had it. */
	if (!attendance->intent || !is_master(subnet) ||
	    attendance->intent->roster.cables != store_intent(subnet->store)->roster.cables) {
		attendance_begin(subnet, attendance);
		attendance_take(attendance, snapshot->topology, snapshot->wall_ms);
	}
	if (!roster_change_is_empty(change)) {
		redate_drains(subnet, snapshot->wall_ms);
		attendance_move_drains(subnet, attendance);
		store_apply(subnet->store,
			    &(struct intent_change){ INTENT_ROSTER, .roster = *change });
		journal_replacements(subnet, &change->saved);
		if (misses_more(&change->saved))
			journal_absences(subnet, snapshot->wall_ms, before && before->routes);
	}
	attendance_clear(attendance);
}

static bool is_forgotten(const struct roster *forgotten, const struct drain_record *drain)
{
	for (uint32_t i = 0; drain->port && i < forgotten->cable_count; i++) {
		const struct roster_cable *cable = &forgotten->cables[i];

		if ((cable->node_guid == drain->node_guid && cable->port == drain->port) ||
		    (cable->peer_guid == drain->node_guid && cable->peer_port == drain->port))
			return true;
	}
	return roster_find(forgotten, drain->node_guid);
}

struct drain_order attendance_end_drains(const struct intent *intent,
					 const struct roster *forgotten)
{
	struct drain_order order = { lr_alloc(intent->drain_count, sizeof(*order.drains)),
				     .undo = true };

	for (uint32_t i = 0; i < intent->drain_count; i++)
		if (is_forgotten(forgotten, &intent->drains[i]))
			order.drains[order.count++] = intent->drains[i];
	return order;
}

void attendance_note_forgotten(struct subnet *subnet, const struct roster *forgotten,
			       uint32_t drain_count)
{
	struct lr_host_list list = { 0 };

	for (uint32_t i = 0; i < forgotten->node_count; i++)
		lr_list_host(&list, forgotten->nodes[i].name, forgotten->nodes[i].guid);

	char *names = lr_host_list_finish(&list);

	journal_event(subnet, LOG_NOTICE, "forget", 0, 0,
		      "forgotten: cables %u, drains %u, nodes %u%s%s", forgotten->cable_count,
		      drain_count, forgotten->node_count, *names ? ": " : "", names);
	free(names);
}
