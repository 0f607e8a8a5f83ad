#include "model/drains.h"

#include "config/config.h"
#include "libroute/plan/plan.h"
#include "libroute/topology/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const struct drain_record *drain_find(const struct lr_topology *topology,
				      const struct drain_record *drains, uint32_t count,
				      const struct drain_record *like, bool or_node)
{
	uint32_t port = topology ? lr_find_port(topology, like->node_guid, like->port) : LR_NONE;
	const struct lr_port *far = port == LR_NONE || topology->ports[port].peer == LR_NONE
					    ? NULL
					    : &topology->ports[topology->ports[port].peer];
	uint64_t far_guid = far ? topology->nodes[far->node].guid : like->node_guid;
	uint8_t far_port = far ? far->number : like->port;

	for (const struct drain_record *drain = drains; count--; drain++) {
		bool whole = or_node && !drain->port;

		if ((drain->node_guid == like->node_guid && (whole || drain->port == like->port)) ||
		    (drain->node_guid == far_guid && (whole || drain->port == far_port)))
			return drain;
	}
	return NULL;
}

static const struct drain_record *find_held(const struct drain_setting *setting,
					    const struct drain_record *like)
{
	return drain_find(setting->topology, setting->intent->drains, setting->intent->drain_count,
			  like, false);
}

static struct lr_drain plain(const struct drain_record *drain)
{
	return (struct lr_drain){ .node_guid = drain->node_guid, .port = drain->port };
}

/* With `anew`, as if nothing that the order names were drained yet. */
static struct lr_cut_off find_cut_off(const struct drain_order *order,
				      const struct drain_setting *setting, bool anew)
{
	const struct config *config = setting->config;
	const struct intent *intent = setting->intent;
	struct lr_drain *all =
		lr_alloc(config->drain_count + intent->drain_count + order->count, sizeof(*all));
	uint32_t earlier = 0;

	for (uint32_t i = 0; i < config->drain_count; i++)
		all[earlier++] = plain(&config->drains[i]);
	for (uint32_t i = 0; i < intent->drain_count; i++)
		if (!anew ||
		    !drain_find(NULL, order->drains, order->count, &intent->drains[i], false))
			all[earlier++] = plain(&intent->drains[i]);
	for (uint32_t i = 0; i < order->count; i++)
		all[earlier + i] = plain(&order->drains[i]);

	struct lr_drains drains = { all, earlier + order->count,
				    setting->topology->ends[setting->local_end].guid };
	struct lr_cut_off cut_off = lr_find_cut_off(setting->topology, drains, earlier);

	free(all);
	return cut_off;
}

struct lr_cut_off drain_order_cost(const struct drain_order *order,
				   const struct drain_setting *setting)
{
	return find_cut_off(order, setting, true);
}

/* A drain that is given again keeps its age, and its reason unless there is a new one. */
static void merge_with_held(struct drain_order *order, const struct drain_setting *setting)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < order->count; i++) {
		const struct drain_record *given = &order->drains[i];
		const struct drain_record *held = find_held(setting, given);
		struct drain_record merged = held ? *held : *given;

		merged.forced |= given->forced;
		if (*given->reason)
			memcpy(merged.reason, given->reason, sizeof(merged.reason));
		if (!drain_find(setting->topology, order->drains, count, &merged, false))
			order->drains[count++] = merged;
	}
	order->count = count;
}

bool drain_order_settle(struct drain_order *order, const struct drain_setting *setting)
{
	struct lr_cut_off cut_off = { 0 };
	bool news = false;

	merge_with_held(order, setting);
	if (order->force)
		cut_off = drain_order_cost(order, setting);
	for (struct drain_record *drain = order->drains; drain < order->drains + order->count;
	     drain++) {
		const struct drain_record *held = find_held(setting, drain);

		drain->forced |= cut_off.behind;
		news |= order->undo ? held != NULL
				    : !held || memcmp(held, drain, sizeof(*drain)) != 0;
	}
	free(cut_off.ends);
	return news;
}

char *cut_off_hosts(const struct lr_topology *topology, const struct lr_cut_off *cut_off)
{
	struct lr_host_list list = { 0 };

	for (uint32_t i = 0; i < cut_off->count; i++) {
		const struct lr_port *port =
			&topology->ports[topology->ends[cut_off->ends[i]].port];

		lr_list_host(&list, topology->nodes[port->node].name,
			     topology->nodes[port->node].guid);
	}
	return lr_host_list_finish(&list);
}

int drain_order_check(const struct drain_order *order, const struct drain_setting *setting,
		      struct lr_error *error)
{
	uint32_t total = setting->intent->drain_count;

	for (const struct drain_record *drain = order->drains; drain < order->drains + order->count;
	     drain++) {
		const struct roster_node *known =
			roster_find(&setting->intent->roster, drain->node_guid);

		if (lr_find_port(setting->topology, drain->node_guid, drain->port) == LR_NONE &&
		    (!known || drain->port > known->port_count))
			return lr_fail(error, -ENOENT, "the fabric has no such node or port");
		total += !find_held(setting, drain);
	}
	if (total > MOST_DRAINS)
		return lr_fail(error, -EPERM, "at most %d things can be drained at a time",
			       MOST_DRAINS);
	if (order->force)
		return 0;

	struct lr_cut_off cut_off = find_cut_off(order, setting, false);
	char *hosts = cut_off_hosts(setting->topology, &cut_off);

	if (cut_off.count)
		lr_error_set(error, "that would cut off %u host port%s, so it takes --force: %s",
			     cut_off.count, cut_off.count == 1 ? "" : "s", hosts);
	free(hosts);
	free(cut_off.ends);
	return cut_off.count ? -EPERM : 0;
}

struct intent_change drain_order_change(const struct drain_order *order)
{
	return (struct intent_change){ INTENT_DRAINS,
				       .drains = { order->drains, order->drains,
						   order->undo ? 0 : order->count,
						   order->undo ? order->count : 0 } };
}

bool drain_gave_way(const struct lr_plan *plan, uint64_t node_guid, uint8_t port)
{
	for (uint32_t i = 0; plan && i < plan->given_way_count; i++)
		if (plan->given_way[i].node_guid == node_guid && plan->given_way[i].port == port)
			return true;
	return false;
}

bool drain_is_in_force(const struct lr_plan *plan, uint64_t node_guid, uint8_t port)
{
	uint32_t index = plan ? lr_find_port(plan->topology, node_guid, port) : LR_NONE;

	return plan && !drain_gave_way(plan, node_guid, port) &&
	       (index == LR_NONE || (plan->topology->ports[index].avoid & LR_PORT_DRAINED));
}
