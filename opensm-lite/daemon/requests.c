/* What an operator can ask of a running manager. */
#include "daemon/state.h"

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

static void reply_after_sweep(struct manager *manager, uint32_t wanted, struct manager_reply reply)
{
	manager->waiters =
		lr_resize(manager->waiters, manager->waiter_count + 1, sizeof(*manager->waiters));
	manager->waiters[manager->waiter_count++] =
		(struct waiter){ reply, manager->status.sweeps };
	schedule_want(manager, wanted);
}

void manager_answer_waiters(struct manager *manager)
{
	const struct lr_error *problem = &manager->status.problem;

	/* A reply may bring a new request, which then waits for a later sweep. */
	while (manager->waiter_count && manager->waiters[0].after_sweep < manager->status.sweeps) {
		struct manager_reply reply = manager->waiters[0].reply;

		memmove(manager->waiters, manager->waiters + 1,
			--manager->waiter_count * sizeof(*manager->waiters));
		reply_now(reply, problem->text[0] ? problem : NULL);
	}
}

void manager_sweep(struct manager *manager, struct manager_reply reply)
{
	reply_after_sweep(manager, LOOK_AT_EVERYTHING, reply);
}

/* The drain that covers that cable, by either end, or that switch. */
static uint32_t find_drain(const struct manager *manager, uint64_t node_guid, uint8_t port)
{
	const struct lr_topology *topology = manager->snapshot ? manager->snapshot->topology : NULL;
	uint32_t node = topology ? lr_find_node(topology, node_guid) : LR_NONE;
	struct drain_record far = { .node_guid = node_guid, .port = port };

	if (node != LR_NONE && port && port <= topology->nodes[node].port_count &&
	    lr_node_port(topology, node, port)->peer != LR_NONE) {
		const struct lr_port *peer =
			&topology->ports[lr_node_port(topology, node, port)->peer];

		far = (struct drain_record){ .node_guid = topology->nodes[peer->node].guid,
					     .port = peer->number };
	}
	for (uint32_t i = 0; i < manager->drain_count; i++) {
		const struct drain_record *drain = &manager->drains[i];

		if ((drain->node_guid == node_guid && drain->port == port) ||
		    (drain->node_guid == far.node_guid && drain->port == far.port))
			return i;
	}
	return LR_NONE;
}

static int check_drain(const struct manager *manager, const struct drain_record *drain,
		       struct lr_error *error)
{
	const struct snapshot *snapshot = manager->snapshot;
	const struct config *config = manager->config;

	if (!snapshot || snapshot->local_end == LR_NONE)
		return lr_fail(error, -EAGAIN, "the fabric has not been discovered yet");

	const struct lr_topology *topology = snapshot->topology;
	uint32_t node = lr_find_node(topology, drain->node_guid);
	uint32_t count = manager->drain_count;

	if (node == LR_NONE || drain->port > topology->nodes[node].port_count)
		return lr_fail(error, -ENOENT, "the fabric has no such node or port");

	struct drain_record *all = lr_resize(lr_copy(manager->drains, count, sizeof(*all)),
					     count + config->drain_count + 1, sizeof(*all));

	for (uint32_t i = 0; i < config->drain_count; i++)
		all[count++] = config->drains[i];
	all[count++] = *drain;

	int result = plan_check_drain(topology, snapshot->local_end, all, count, error);

	free(all);
	return result;
}

static void drains_changed(struct manager *manager, const char *kind, uint64_t node_guid,
			   uint8_t port, struct manager_reply reply)
{
	manager_event(manager, LOG_NOTICE, kind, node_guid, port, "%s: %s", kind,
		      journal_label(manager, node_guid, port).text);
	store_save_drains(manager->store, manager->drains, manager->drain_count);
	reply_after_sweep(manager, WANT_PLAN, reply);
}

void manager_drain(struct manager *manager, uint64_t node_guid, uint8_t port,
		   struct manager_reply reply)
{
	struct drain_record drain = { node_guid, loop_wall_ms(manager->loop), port };
	struct lr_error error;

	if (find_drain(manager, node_guid, port) != LR_NONE) {
		reply_after_sweep(manager, WANT_LOOK, reply);
	} else if (check_drain(manager, &drain, &error)) {
		reply_now(reply, &error);
	} else {
		manager->drains =
			lr_resize(manager->drains, manager->drain_count + 1, sizeof(drain));
		manager->drains[manager->drain_count++] = drain;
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
			journal_label(manager, node_guid, port).text);
		reply_now(reply, &error);
		return;
	}
	manager->drains[index] = manager->drains[--manager->drain_count];
	drains_changed(manager, "undrain", node_guid, port, reply);
}

int manager_check_engines(const struct config *config, uint8_t *lmc, struct lr_error *error)
{
	uint8_t engine_lmc = 0;
	int result = lr_check_engines(config->routing_engine, &engine_lmc, error);

	*lmc = config->lmc_set ? config->lmc : engine_lmc;
	return result;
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

	if (!snapshot || !snapshot->routes)
		return 0;

	struct lr_topology *topology = snapshot->topology;
	struct policy *policy =
		policy_new(reload->next, topology, topology->ends[snapshot->local_end].guid);

	reload->reroute |=
		lr_uses_vls(snapshot->routes) && (policy->sls & ~snapshot->routes->policy_sls);

	int result = reload->reroute
			     ? plan_try_engines(policy, snapshot->local_end, &reload->error)
			     : policy_check_routes(policy, snapshot->routes, &reload->error);

	policy_unref(policy);
	if (!result && reload->lmc != reload->manager_lmc)
		return lr_fail(
			&reload->error, -EINVAL,
			"the LMC would change from %u to %u, which moves LIDs: set lmc, or restart",
			reload->manager_lmc, reload->lmc);
	return result;
}

static void read_configuration(void *context)
{
	struct reload *reload = context;

	reload->result = config_reload(reload->current, &reload->next, &reload->error);
	if (!reload->result)
		reload->result = manager_check_engines(reload->next, &reload->lmc, &reload->error);
	if (reload->result)
		return;
	reload->reroute = !routes_alike(reload->current, reload->next);
	reload->result = check_against_fabric(reload);
}

static void adopt_configuration(void *context)
{
	struct reload *reload = context;
	struct manager *manager = reload->manager;

	if (!manager->freeing && reload->result) {
		manager_event(manager, LOG_ERR, "reload_refused", 0, 0,
			      "reload refused, the configuration in force stays: %s",
			      reload->error.text);
		reply_now(reload->reply, &reload->error);
		schedule_want(manager, LOOK_AT_EVERYTHING);
	} else if (!manager->freeing) {
		manager->reroute |= reload->reroute;
		manager_configure(manager, reload->next, reload->lmc);
		manager_event(manager, LOG_NOTICE, "reload", 0, 0, "configuration reloaded");
		reply_after_sweep(manager, WANT_PLAN | LOOK_AT_EVERYTHING, reload->reply);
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
	reload->current = config_ref(manager->config);
	reload->snapshot = manager->snapshot ? snapshot_ref(manager->snapshot) : NULL;
	reload->manager_lmc = manager->lmc;
	loop_run(manager->loop, LANE_REPORT, read_configuration, adopt_configuration, reload);
}
