/* What an operator can ask of a running manager. */
#include "daemon/wiring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A reload does this too: operators send OpenSM a SIGHUP for just that. */
enum { LOOK_AT_EVERYTHING = WANT_SWITCHES | WANT_ALL_PORTS | WANT_RETRY };

static void reply_now(struct manager_reply reply, const struct lr_error *error)
{
	if (reply.done)
		reply.done(reply.context, error);
}

void manager_sweep(struct manager *manager, struct manager_reply reply)
{
	scheduler_await(&manager->scheduler, LOOK_AT_EVERYTHING, reply);
}

bool manager_look_afresh(struct manager *manager, struct manager_reply reply)
{
	const struct subnet *subnet = &manager->subnet;
	uint64_t age_us = loop_now_us(subnet->loop) - manager->sweep.started_us;

	/* Anybody may ask, so most of the time is left free of such sweeps. */
	if (is_master(subnet) ||
	    (!is_sweeping(subnet) && age_us < US_PER_S + 4 * subnet->status.last_sweep_us))
		return false;
	scheduler_await(&manager->scheduler, is_sweeping(subnet) ? 0 : WANT_LOOK, reply);
	return true;
}

/* The drain that covers that cable, by either end, or that switch. */
static uint32_t find_drain(const struct manager *manager, uint64_t node_guid, uint8_t port)
{
	const struct lr_topology *topology =
		manager->subnet.snapshot ? manager->subnet.snapshot->topology : NULL;
	uint32_t node = topology ? lr_find_node(topology, node_guid) : LR_NONE;
	struct drain_record far = { .node_guid = node_guid, .port = port };

	if (node != LR_NONE && port && port <= topology->nodes[node].port_count &&
	    lr_node_port(topology, node, port)->peer != LR_NONE) {
		const struct lr_port *peer =
			&topology->ports[lr_node_port(topology, node, port)->peer];

		far = (struct drain_record){ .node_guid = topology->nodes[peer->node].guid,
					     .port = peer->number };
	}
	for (uint32_t i = 0; i < manager->subnet.drain_count; i++) {
		const struct drain_record *drain = &manager->subnet.drains[i];

		if ((drain->node_guid == node_guid && drain->port == port) ||
		    (drain->node_guid == far.node_guid && drain->port == far.port))
			return i;
	}
	return LR_NONE;
}

static int check_drain(const struct manager *manager, const struct drain_record *drain,
		       struct lr_error *error)
{
	const struct snapshot *snapshot = manager->subnet.snapshot;

	if (!snapshot || snapshot->local_end == LR_NONE)
		return lr_fail(error, -EAGAIN, "the fabric has not been discovered yet");

	const struct lr_topology *topology = snapshot->topology;
	uint32_t node = lr_find_node(topology, drain->node_guid);

	if (node == LR_NONE || drain->port > topology->nodes[node].port_count)
		return lr_fail(error, -ENOENT, "the fabric has no such node or port");

	struct lr_policy policy = plan_request(manager->subnet.config, manager->subnet.drains,
					       manager->subnet.drain_count);
	struct lr_topology *drained =
		lr_topology_drained(snapshot->topology, policy.drains, policy.drain_count);
	int result = lr_check_drain(drained, (struct lr_drain){ drain->node_guid, drain->port },
				    snapshot->local_end, error);

	lr_topology_unref(drained);
	plan_request_clear(&policy);
	return result;
}

static void drains_changed(struct manager *manager, const char *kind, uint64_t node_guid,
			   uint8_t port, struct manager_reply reply)
{
	journal_event(&manager->subnet, LOG_NOTICE, kind, node_guid, port, "%s: %s", kind,
		      journal_label(&manager->subnet, node_guid, port).text);
	store_save_drains(manager->subnet.store, manager->subnet.drains,
			  manager->subnet.drain_count);
	scheduler_await(&manager->scheduler, WANT_PLAN, reply);
}

void manager_drain(struct manager *manager, uint64_t node_guid, uint8_t port,
		   struct manager_reply reply)
{
	struct drain_record drain = { node_guid, loop_wall_ms(manager->subnet.loop), port };
	struct lr_error error;

	if (find_drain(manager, node_guid, port) != LR_NONE) {
		scheduler_await(&manager->scheduler, WANT_LOOK, reply);
	} else if (check_drain(manager, &drain, &error)) {
		reply_now(reply, &error);
	} else {
		manager->subnet.drains = lr_resize(manager->subnet.drains,
						   manager->subnet.drain_count + 1, sizeof(drain));
		manager->subnet.drains[manager->subnet.drain_count++] = drain;
		drains_changed(manager, "drain", node_guid, port, reply);
	}
}

void manager_undrain(struct manager *manager, uint64_t node_guid, uint8_t port,
		     struct manager_reply reply)
{
	uint32_t index = find_drain(manager, node_guid, port);
	struct lr_error error;

	if (index == LR_NONE) {
		lr_error_set(
			&error,
			"%s is not drained, or only by the configuration or as part of a switch",
			journal_label(&manager->subnet, node_guid, port).text);
		reply_now(reply, &error);
		return;
	}
	manager->subnet.drains[index] = manager->subnet.drains[--manager->subnet.drain_count];
	drains_changed(manager, "undrain", node_guid, port, reply);
}

struct reload {
	struct manager *manager;
	struct manager_reply reply;
	struct config *current;
	struct snapshot *snapshot;
	struct config *next;
	struct lr_error error;
	uint8_t lmc;
	uint8_t manager_lmc;
	bool reroute;
	int result;
};

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static bool routes_alike(const struct config *a, const struct config *b)
{
	return same_text(a->routing_engine, b->routing_engine) &&
	       same_text(a->engine_options, b->engine_options) &&
	       same_text(a->lfts_file, b->lfts_file) && a->root_count == b->root_count &&
	       (!a->root_count ||
		!memcmp(a->root_guids, b->root_guids, a->root_count * sizeof(uint64_t)));
}

static int check_against_fabric(struct reload *reload)
{
	const struct snapshot *snapshot = reload->snapshot;

	/* Also on a standby, which would move them when it takes over. */
	if (reload->lmc != reload->manager_lmc)
		return lr_fail(
			&reload->error, -EINVAL,
			"the LMC would change from %u to %u, which moves LIDs: set lmc, or restart",
			reload->manager_lmc, reload->lmc);
	if (!snapshot || !snapshot->routes)
		return 0;

	struct lr_topology *topology = snapshot->topology;
	struct policy *policy =
		policy_new(reload->next, topology, topology->ends[snapshot->local_end].guid);

	reload->reroute |=
		lr_uses_vls(snapshot->routes) && (policy->sls & ~snapshot->routes->policy_sls);

	int result = reload->reroute
			     ? plan_try_engines(reload->next, snapshot, &reload->error)
			     : policy_check_routes(policy, snapshot->routes, &reload->error);

	policy_unref(policy);
	return result;
}

static void read_configuration(void *context)
{
	struct reload *reload = context;

	reload->result = config_reload(reload->current, &reload->next, &reload->error);
	if (!reload->result)
		reload->result = subnet_check_engines(reload->next, &reload->lmc, &reload->error);
	if (reload->result)
		return;
	reload->reroute = !routes_alike(reload->current, reload->next);
	reload->result = check_against_fabric(reload);
}

static void adopt_configuration(void *context)
{
	struct reload *reload = context;
	struct manager *manager = reload->manager;

	if (manager->subnet.life != LIFE_FREEING && reload->result) {
		journal_event(&manager->subnet, LOG_ERR, "reload_refused", 0, 0,
			      "reload refused, the configuration in force stays: %s",
			      reload->error.text);
		reply_now(reload->reply, &reload->error);
		scheduler_want(&manager->scheduler, LOOK_AT_EVERYTHING);
	} else if (manager->subnet.life != LIFE_FREEING) {
		manager->sweep.reroute |= reload->reroute;
		subnet_configure(&manager->subnet, reload->next, reload->lmc);
		scheduler_start_periodic(&manager->scheduler);
		journal_event(&manager->subnet, LOG_NOTICE, "reload", 0, 0,
			      "configuration reloaded");
		scheduler_await(&manager->scheduler, WANT_PLAN | LOOK_AT_EVERYTHING, reload->reply);
	}
	config_unref(reload->current);
	config_unref(reload->next);
	snapshot_unref(reload->snapshot);
	free(reload);
}

void manager_reload(struct manager *manager, struct manager_reply reply)
{
	struct reload *reload = lr_alloc(1, sizeof(*reload));

	reload->manager = manager;
	reload->reply = reply;
	reload->current = config_ref(manager->subnet.config);
	reload->snapshot = manager->subnet.snapshot ? snapshot_ref(manager->subnet.snapshot) : NULL;
	reload->manager_lmc = manager->subnet.lmc;
	loop_run(manager->subnet.loop, LANE_REPORT, read_configuration, adopt_configuration,
		 reload);
}
