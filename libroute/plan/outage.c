#include "libroute/plan/outage.h"

#include "libroute/topology/builder.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

int lr_name_victims(const struct lr_topology *topology, const char *const *names, uint32_t count,
		    struct lr_victims *victims, struct lr_error *error)
{
	struct lr_names *index = lr_names_new(topology);
	uint32_t capacity = 0, found = 0;
	int status = 0;

	*victims = (struct lr_victims){ 0 };
	for (uint32_t i = 0; i < count && !status; i++) {
		struct lr_target *targets;

		status = lr_names_pick(index, names[i], &targets, &found, error);
		for (uint32_t t = 0; t < found && !status; t++) {
			uint32_t port = targets[t].port;

			victims->items = lr_grow(victims->items, victims->count, &capacity,
						 sizeof(*targets));
			victims->items[victims->count++] = targets[t];
			if (port != LR_NONE && topology->ports[port].peer == LR_NONE)
				status = lr_fail(error, -EINVAL, "%s has no cable that could fail",
						 lr_port_label(topology, port).text);
		}
		free(targets);
	}
	lr_names_free(index);
	return status;
}

/* Taking things away from a valid topology cannot make it invalid. */
static struct lr_topology *finish(struct lr_builder *builder)
{
	struct lr_topology *topology = NULL;
	struct lr_error error;

	lr_builder_finish(builder, &topology, &error);
	assert(topology);
	return topology;
}

static struct lr_topology *remove_victims(const struct lr_topology *whole,
					  const struct lr_target *victims, uint32_t count)
{
	struct lr_builder *builder = lr_builder_from(whole);

	for (const struct lr_target *victim = victims; count--; victim++) {
		if (victim->port == LR_NONE)
			lr_builder_remove_node(builder, victim->node);
		else
			lr_builder_disconnect(builder, victim->node,
					      whole->ports[victim->port].number);
	}
	return finish(builder);
}

struct lr_topology *lr_topology_after(const struct lr_topology *whole,
				      const struct lr_target *victims, uint32_t count,
				      uint64_t manager_guid)
{
	struct lr_topology *broken = remove_victims(whole, victims, count);
	struct lr_builder *builder = lr_builder_from(broken);
	uint32_t *subnet = lr_alloc(broken->end_count, sizeof(*subnet));
	uint32_t manager = lr_find_end(broken, manager_guid);

	lr_find_subnets(broken, subnet);
	for (const struct lr_port *port = broken->ports; port < broken->ports + broken->port_count;
	     port++) {
		if (port->peer != LR_NONE)
			lr_builder_port(builder, port->node, port->number)->state = LR_STATE_ACTIVE;
	}
	for (uint32_t e = 0; e < broken->end_count; e++) {
		const struct lr_end *end = &broken->ends[e];

		if (end->port == LR_NONE || subnet[e] == (manager == LR_NONE ? 0 : subnet[manager]))
			continue;
		if (end->kind == LR_DEST_SWITCH)
			lr_builder_remove_node(builder, end->sw);
		else
			lr_builder_disconnect(builder, broken->ports[end->port].node,
					      broken->ports[end->port].number);
	}
	for (const struct lr_end *end = whole->ends; end < whole->ends + whole->end_count; end++)
		if (end->kind != LR_DEST_SWITCH && end->sw != LR_NONE)
			lr_builder_add_absent(builder, end->guid, end->lid, end->lmc,
					      whole->nodes[end->sw].guid, end->switch_port);
	free(subnet);
	lr_topology_unref(broken);
	return finish(builder);
}

int lr_plan_after(const struct lr_plan *before, struct lr_topology *rest,
		  const struct lr_policy *policy, const struct lr_plan_options *options,
		  struct lr_plan **after, struct lr_error *error)
{
	struct lr_policy left = *policy;
	struct lr_plan_options as_found = *options;

	*after = NULL;
	if (!rest->end_count)
		return lr_fail(error, -EINVAL, "nothing is left of the fabric");
	if (lr_find_present_end(rest, policy->manager_guid) == LR_NONE)
		left.manager_guid = 0;
	as_found.flags |= LR_PORTS_AS_FOUND;
	return lr_plan_make(rest, &left, &before->installed, &as_found, after, error);
}
