#include "command/what_if.h"

#include "command/render.h"
#include "libroute/plan/failures.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

json_t *json_victim(const struct lr_topology *topology, struct lr_target victim)
{
	if (victim.port == LR_NONE)
		return json_node(topology, victim.node);

	json_t *entry = json_port(topology, victim.port);

	json_object_set_new(entry, "peer", json_port(topology, topology->ports[victim.port].peer));
	return entry;
}

/* What --fail takes for a switch: its description if that says which, or else its GUID. */
static char *name_switch(const struct lr_topology *topology, struct lr_names *names, uint32_t sw)
{
	const struct lr_node *node = &topology->nodes[sw];
	struct lr_target *targets;
	struct lr_error error;
	uint32_t count;
	bool unique = !lr_names_pick(names, node->name, &targets, &count, &error) && count == 1 &&
		      targets->node == sw && !strstr(node->name, "--") && !strchr(node->name, ',');

	free(targets);
	return unique ? lr_format("%s", node->name) : lr_format("0x%016" PRIx64, node->guid);
}

static char *name_cable(const struct lr_topology *topology, char *const *switch_names,
			uint32_t port)
{
	const struct lr_port *near = &topology->ports[port], *far = &topology->ports[near->peer];

	return lr_format("%s:%u--%s:%u", switch_names[near->node], near->number,
			 switch_names[far->node], far->number);
}

static json_t *json_failure(const struct lr_topology *topology, char *const *switch_names,
			    const struct lr_failure *failure)
{
	char *name = failure->victim.port == LR_NONE
			     ? lr_format("%s", switch_names[failure->victim.node])
			     : name_cable(topology, switch_names, failure->victim.port);
	json_t *entry = json_pack("{s:o, s:i, s:o, s:[o]}", "name", json_text(name),
				  "hosts_cut_off", failure->hosts_cut_off, "max_load",
				  failure->error ? json_null()
						 : json_integer((json_int_t)failure->max_load),
				  "failed", json_victim(topology, failure->victim));

	if (failure->error)
		json_object_set_new(entry, "error", json_text(failure->error));
	free(name);
	return entry;
}

void json_add_each_failure(json_t *report, const struct dry_run *run, const struct lr_plan *plan)
{
	const struct lr_topology *topology = plan->topology;
	struct lr_failures failures =
		lr_try_failures(plan, &run->policy, &run->options, run->fail_each == EACH_SWITCH);
	struct lr_names *names = lr_names_new(topology);
	char **switch_names = lr_alloc(topology->switch_count, sizeof(*switch_names));
	json_t *list = json_array();
	bool harmless = true;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		switch_names[sw] = name_switch(topology, names, sw);
	for (uint32_t i = 0; i < failures.count; i++) {
		harmless &= !failures.items[i].hosts_cut_off && !failures.items[i].error;
		if (i < run->top)
			json_array_append_new(
				list, json_failure(topology, switch_names, &failures.items[i]));
	}
	json_merge(report, json_pack("{s:i, s:b, s:o}", "tried", failures.count, "harmless",
				     harmless, "failures", list));
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		free(switch_names[sw]);
	free(switch_names);
	lr_names_free(names);
	lr_failures_clear(&failures);
}
