/* Reads the configuration again, and adopts it only once it has been tried on the fabric. */
#include "daemon/wiring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct reload {
	struct manager *manager;
	struct manager_reply reply;
	struct config *current;
	struct snapshot *snapshot;
	struct config *next;
	struct trial trial;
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

/* Links keep their VLs while they are up, so a trial does not meet the limit. */
static int check_vl_limit(struct reload *reload, const struct lr_routes *routes)
{
	uint32_t needed = lr_vl_map_use(routes->vl_map, lr_routes_sls(routes)).vl_count;

	/* With a backbone, repairs fit the routes to each link that comes back with one VL. */
	if (!lr_uses_vls(routes) || (lr_vl_map_is_paired(routes->vl_map) && routes->backbone) ||
	    needed <= 1U << (reload->next->max_op_vls - 1))
		return 0;
	return lr_fail(&reload->error, -EINVAL,
		       "the routes of %s need %u VLs: raise max_op_vls, or choose another engine",
		       routes->engine, needed);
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

	const struct lr_routes *routes = snapshot->routes;
	struct lr_topology *topology = snapshot->topology;
	struct policy *policy =
		policy_new(reload->next, topology, topology->ends[snapshot->local_end].guid);

	bool outgrown = (lr_uses_vls(routes) && !lr_vl_map_is_paired(routes->vl_map) &&
			 (policy_sls(reload->next) & ~routes->policy_sls)) ||
			policy_check_routes(policy, routes, &reload->error);

	policy_unref(policy);
	reload->reroute |= outgrown;

	int result = 0;

	/*
	 * An engine that was passed over for the QoS settings may suit the new ones. Among those of
	 * auto, rebalancing moves to the best without dropping a packet.
	 */
	if (reload->reroute ||
	    (routes->why[0] && reload->current->qos && strcasecmp(routes->asked, "auto") != 0))
		result = plan_try_engines(reload->next, snapshot, &reload->trial, &reload->error);
	if (result && reload->reroute)
		return result;
	if (!reload->trial.made)
		return check_vl_limit(reload, routes);

	const struct lr_routes *tried = reload->trial.made->routes;

	reload->reroute |= strcmp(tried->engine, routes->engine) != 0;
	return check_vl_limit(reload, reload->reroute ? tried : routes);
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

static void refuse(struct reload *reload)
{
	struct manager *manager = reload->manager;

	journal_event(&manager->subnet, LOG_ERR, "reload_refused", 0, 0,
		      "reload refused, the configuration in force stays: %s", reload->error.text);
	if (reload->reply.done)
		reload->reply.done(reload->reply.context, &reload->error);
	scheduler_want(&manager->scheduler, LOOK_AT_EVERYTHING);
}

static void adopt(struct reload *reload)
{
	struct manager *manager = reload->manager;

	/* An earlier reload may have been adopted while this one waited. */
	manager->sweep.reroute |=
		reload->reroute || !routes_alike(manager->subnet.config, reload->next);
	lr_plan_unref(manager->sweep.trial);
	manager->sweep.trial =
		reload->reroute && reload->trial.made ? lr_plan_ref(reload->trial.made) : NULL;
	subnet_configure(&manager->subnet, reload->next, reload->lmc);
	keys_configure(&manager->keys);
	copy_configure(&manager->copy);
	scheduler_start_periodic(&manager->scheduler);
	journal_event(&manager->subnet, LOG_NOTICE, "reload", 0, 0, "configuration reloaded");
	scheduler_want(&manager->scheduler, WANT_PLAN | LOOK_AT_EVERYTHING);
	promises_make(&manager->promises, (struct intent_change){ .kind = INTENT_M_KEY },
		      reload->reply);
}

static void conclude(void *context)
{
	struct reload *reload = context;
	enum lifecycle life = reload->manager->subnet.life;

	if (life == LIFE_STOPPING)
		reload->result = lr_fail(&reload->error, -ECANCELED, "the daemon is stopping");
	/* Only now, since tenants may have come meanwhile. */
	if (life == LIFE_RUNNING && !reload->result)
		reload->result = tenants_check_config(subnet_tenants(&reload->manager->subnet),
						      reload->next, &reload->error);
	if (life != LIFE_FREEING)
		(reload->result ? refuse : adopt)(reload);
	lr_plan_unref(reload->trial.made);
	intent_unref(reload->trial.intent);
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
	reload->trial = (struct trial){ .intent = intent_ref(store_intent(manager->subnet.store)),
					.log = manager->subnet.log,
					.cancel = &manager->stopping };
	reload->manager_lmc = manager->subnet.lmc;
	loop_run(manager->subnet.loop, WORKER_RELOAD, read_configuration, conclude, reload);
}
