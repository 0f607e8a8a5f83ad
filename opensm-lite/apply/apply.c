#include "apply/steps.h"

#include "libroute/transition/maps.h"

#include <stdlib.h>

void applier_start(struct applier *applier, const struct goal *goal)
{
	applier->goal = *goal;
	applier->waves_done = 0;
	applier->setback = SETBACK_NONE;
	applier->next_write =
		lr_resize(applier->next_write, goal->device_map->topology->switch_count,
			  sizeof(*applier->next_write));
}

void applier_clear(struct applier *applier)
{
	free(applier->next_write);
	applier->next_write = NULL;
}

static void add_nodes(struct applier *applier, const struct task_kind *kind, bool switches_only)
{
	const struct device_map *device_map = applier->goal.device_map;
	uint32_t count = switches_only ? device_map->topology->switch_count
				       : device_map->topology->node_count;

	for (uint32_t node = 0; node < count; node++)
		tasks_add(applier->tasks, kind, applier, device_map->devices[node], 0);
}

/* So that a repair costs what it changes, not what the fabric has. */
static void add_unsettled(struct applier *applier, const struct task_kind *kind, bool switches_only)
{
	const struct device_map *device_map = applier->goal.device_map;
	uint32_t count = switches_only ? device_map->topology->switch_count
				       : device_map->topology->node_count;

	for (uint32_t node = 0; node < count; node++)
		if (!device_map->devices[node]->settled)
			tasks_add(applier->tasks, kind, applier, device_map->devices[node], 0);
}

/* Once any maps were set, the default ones are written in their place: none outlives its cause. */
static void add_vl_tables(struct applier *applier)
{
	struct fabric *fabric = tasks_fabric(applier->tasks);
	struct goal *goal = &applier->goal;

	goal->maps_are_pinned = applier->step == APPLY_VL_WAVE ? !goal->transition->maps_may_change
							       : lr_relies_on_maps(goal->routes);
	/* Port 0 stands for all that are no trunks. */
	fabric->maps_were_set |= policy_programs_port(goal->policy, goal->routes, 0);
	fabric->trunk_maps_were_set |= policy_programs_vls(goal->policy, goal->routes);
	if (fabric->maps_were_set || fabric->trunk_maps_were_set)
		add_unsettled(applier, &vl_tables_kind, false);
}

static void add_wave(struct applier *applier)
{
	const struct lr_transition *transition = applier->goal.transition;
	uint32_t first = transition->first_write[applier->waves_done++];

	for (uint32_t at = first; at < transition->first_write[applier->waves_done]; at++) {
		uint32_t sw = transition->writes[at].sw;
		struct device *device = applier->goal.device_map->devices[sw];

		if (at > first && transition->writes[at - 1].sw == sw)
			continue;
		applier->next_write[sw] = at;
		tasks_add(applier->tasks, &wave_kind, applier, device, 0);
	}
}

void apply_step(struct applier *applier, enum apply_step step, void (*done)(void *context),
		void *context)
{
	struct device *local = tasks_fabric(applier->tasks)->local;

	applier->step = step;
	switch (step) {
	case APPLY_RETEST:
		FOR_EACH_DEVICE (tasks_fabric(applier->tasks), device) {
			if (device_is_read_only(device))
				tasks_add(applier->tasks, &retest_lft_kind, applier, device, 0);
			if (device->ports[0].limitations & LIMIT_MFT_REFUSED)
				tasks_add(applier->tasks, &retest_mft_kind, applier, device, 0);
		}
		break;
	case APPLY_NEW_PKEYS:
		if (applier->pkeys_deferred)
			add_unsettled(applier, &new_pkeys_kind, false);
		applier->pkeys_deferred = false;
		break;
	case APPLY_CONFIRM_TRUNKS:
	case APPLY_CONFIRM_HOSTS:
		add_unsettled(applier, &confirm_kind, true);
		if (!device_is_switch(local))
			tasks_add(applier->tasks, &confirm_kind, applier, local, 0);
		break;
	case APPLY_SWITCH_PORTS:
		for (uint32_t sw = 0; sw < applier->goal.device_map->topology->switch_count; sw++)
			tasks_add(applier->tasks, &address_kind, applier,
				  applier->goal.device_map->devices[sw], 1);
		break;
	case APPLY_ADDRESSES:
		add_unsettled(applier, &address_kind, false);
		break;
	case APPLY_RETRAIN:
		add_unsettled(applier, &retrain_kind, false);
		break;
	case APPLY_RETRAIN_OWN:
		tasks_add(applier->tasks, &retrain_kind, applier, local, 0);
		break;
	case APPLY_PRUNE_MULTICAST:
	case APPLY_MULTICAST:
		add_nodes(applier, &mft_kind, true);
		break;
	case APPLY_VL_TABLES:
	case APPLY_VL_WAVE:
		add_vl_tables(applier);
		break;
	case APPLY_WAVE:
		add_wave(applier);
		break;
	case APPLY_SWITCHES:
		add_nodes(applier, &switch_kind, true);
		break;
	case APPLY_ACTIVATE_EDGE:
		add_unsettled(applier, &port_state_kind, true);
		if (!device_is_switch(local))
			tasks_add(applier->tasks, &port_state_kind, applier, local, 0);
		break;
	case APPLY_ARM_TRUNKS:
	case APPLY_ACTIVATE_TRUNKS:
	case APPLY_ARM_HOSTS:
	case APPLY_ACTIVATE_HOSTS:
		add_unsettled(applier, &port_state_kind, step < APPLY_ARM_HOSTS);
		break;
	}
	tasks_run(applier->tasks, done, context);
}
