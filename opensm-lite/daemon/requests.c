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

void manager_drain(struct manager *manager, uint64_t node_guid, uint8_t port,
		   struct manager_reply reply)
{
	struct drain_record drain = { node_guid, loop_wall_ms(manager->subnet.loop), port };

	promises_make(&manager->promises, (struct intent_change){ INTENT_DRAIN, .drain = drain },
		      reply);
}

void manager_undrain(struct manager *manager, uint64_t node_guid, uint8_t port,
		     struct manager_reply reply)
{
	struct drain_record drain = { .node_guid = node_guid, .port = port };

	promises_make(&manager->promises, (struct intent_change){ INTENT_UNDRAIN, .drain = drain },
		      reply);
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
		scheduler_want(&manager->scheduler, WANT_PLAN | LOOK_AT_EVERYTHING);
		promises_make(&manager->promises, (struct intent_change){ .kind = INTENT_M_KEY },
			      reload->reply);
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
