#include "daemon/import.h"
#include "daemon/wiring.h"

#include <stdlib.h>
#include <string.h>

static void registry_changed(void *context)
{
	legacy_note_registration(&((struct manager *)context)->copy.legacy);
}

static void groups_changed(void *context)
{
	scheduler_want(&((struct manager *)context)->scheduler, WANT_TREES);
}

static void step_down(struct manager *manager)
{
	sweep_interrupt(&manager->sweep);
	/* Its successor may ask for them. */
	legacy_registry(&manager->copy.legacy);
	sa_publish(manager->subnet.sa, NULL);
	congestion_stop(manager->subnet.congestion);
	publish_without_routes(&manager->subnet);
	rebalancer_step_down(&manager->rebalancer);
}

/* A silent manager's last state may be anything by now, so the SA does not repeat it. */
static void share_managers(void *context)
{
	struct manager *manager = context;
	struct manager_record *records = NULL;
	uint32_t count = subnet_managers(&manager->subnet, &records), answering = 0;

	for (uint32_t i = 0; i < count; i++)
		if (records[i].answers)
			records[answering++] = records[i];
	sa_set_managers(manager->subnet.sa, records, answering);
	handover_watch(&manager->handover, records, answering);
	copy_poke(&manager->copy);
	free(records);
}

static void state_changed(void *context, enum sm_state state, const char *reason)
{
	struct manager *manager = context;
	enum sm_state before = manager->subnet.status.state;

	manager->subnet.status.state = state;
	manager->subnet.status.subnet = state == SM_MASTER ? SUBNET_CONFIGURING : SUBNET_UNKNOWN;
	manager->subnet.announced = SUBNET_UNKNOWN;
	journal_event(&manager->subnet, LOG_DEBUG, "state", 0, 0, "now %s: %s",
		      sm_state_name(state), reason);
	if (before == SM_MASTER)
		step_down(manager);
	copy_follow_role(&manager->copy);
	if (before == SM_STANDBY && manager->subnet.life == LIFE_RUNNING &&
	    manager->subnet.config->honor_guid2lid_file)
		import_at_takeover(&manager->subnet);
	if (state == SM_MASTER) {
		share_managers(manager);
		/* A discovery that has just ended is fresh enough; anything older is not. */
		if (manager->subnet.status.phase != PHASE_ELECT || before != SM_DISCOVERING) {
			sweep_interrupt(&manager->sweep);
			scheduler_want(&manager->scheduler, WANT_FORGET);
		}
	}
	if (!is_sweeping(&manager->subnet) && manager->subnet.life == LIFE_RUNNING &&
	    manager->subnet.hooks.rested)
		manager->subnet.hooks.rested(manager->subnet.hooks.context);
}

static void sweep_wanted(void *context, const char *reason, bool foreign_writes)
{
	struct manager *manager = context;

	log_say(manager->subnet.log, LOG_DEBUG, "sweeping: %s", reason);
	if (foreign_writes)
		sweep_interrupt(&manager->sweep);
	scheduler_want(&manager->scheduler,
		       foreign_writes ? WANT_FORGET : WANT_SWITCHES | WANT_END_PORTS);
}

static void m_key_shown(void *context)
{
	keys_follow(&((struct manager *)context)->keys);
}

static void m_key_changed(void *context)
{
	struct manager *manager = context;

	scheduler_want(&manager->scheduler, WANT_PLAN);
	promises_make(&manager->promises, (struct intent_change){ .kind = INTENT_M_KEY },
		      (struct manager_reply){ 0 });
}

static void look_wanted(void *context)
{
	scheduler_want(&((struct manager *)context)->scheduler, WANT_LOOK);
}

static void port_changed(void *context)
{
	struct manager *manager = context;

	tasks_note_link_change(manager->subnet.tasks, 0);
	scheduler_want(&manager->scheduler, WANT_LOOK);
}

static void store_noticed(void *context, int priority, const char *kind, const char *text)
{
	struct subnet *subnet = &((struct manager *)context)->subnet;

	if (subnet->life == LIFE_FREEING)
		log_say(subnet->log, priority, "%s", text);
	else
		journal_event(subnet, priority, kind, 0, 0, "%s", text);
}

static void store_settled(void *context)
{
	copy_poke(&((struct manager *)context)->copy);
}

static void state_adopted(void *context)
{
	struct manager *manager = context;

	/* A sweep that waits for it goes on to plan. */
	if (manager->copy.waiters[COPY_CAUGHT_UP].done)
		manager->sweep.wanted |= WANT_PLAN;
	else
		scheduler_want(&manager->scheduler, WANT_PLAN);
}

static int open_store(struct manager *manager, const struct manager_options *options,
		      struct lr_error *error)
{
	struct config *config = options->config;
	struct subnet *subnet = &manager->subnet;
	struct store_options store = {
		config->state_dir, options->store_mode, history_of(config), store_noticed,
		manager,	   store_settled
	};
	int result = store_open(subnet->loop, &store, &subnet->store,
				&manager->copy.legacy.registry, error);

	return result || (store_intent(subnet->store)->lease_count && !config->honor_guid2lid_file)
		       ? result
		       : import_at_start(subnet, config, error);
}

static void resigned(void *context)
{
	struct manager *manager = context;

	manager->stop_reply.done(manager->stop_reply.context, NULL);
}

static void give_way(void *context)
{
	struct manager *manager = context;

	legacy_save_registry(&manager->copy.legacy);
	ha_resign(manager->subnet.ha, resigned, manager);
}

static void resign(void *context)
{
	struct manager *manager = context;

	scheduler_record_topology(&manager->scheduler);
	copy_await(&manager->copy, COPY_WHOLE, give_way, manager);
}

static void open_features(struct manager *manager, const struct config *config)
{
	struct mad_limits limits = limits_of(config);
	struct ha_settings election = election_of(config);

	manager->subnet.port = mad_port_new(manager->subnet.loop, manager->subnet.transport,
					    &limits, port_changed, manager);
	mad_port_serve(manager->subnet.port, MAD_SERVE_TRAP,
		       (struct mad_server){ traps_serve, &manager->traps });
	manager->subnet.ha = ha_new(manager->subnet.loop, manager->subnet.log, manager->subnet.port,
				    manager->subnet.transport->port_guid, &election,
				    &(struct ha_callbacks){ state_changed, sweep_wanted,
							    share_managers, m_key_shown, manager });
	manager->subnet.sa =
		sa_new(manager->subnet.loop, manager->subnet.log, manager->subnet.port,
		       &manager->subnet.fabric,
		       &(struct sa_callbacks){ groups_changed, registry_changed, manager });
	manager->subnet.congestion = congestion_new(manager->subnet.loop, manager->subnet.log,
						    manager->subnet.port, look_wanted, manager);
	manager->subnet.tasks = tasks_new(&manager->subnet.fabric, manager->subnet.port);
	manager->sweep.applier.tasks = manager->subnet.tasks;
	manager->sweep.applier.log = manager->subnet.log;
	manager->copy.subnet = manager->handover.subnet = &manager->subnet;
	manager->copy.adopted = state_adopted;
	manager->copy.context = manager;
	manager->handover.copy = manager->sweep.copy = &manager->copy;
	manager->keys = (struct keys){ &manager->subnet, m_key_changed, .context = manager };
	manager->sweep.keys = &manager->keys;
	keys_open(&manager->keys);
	copy_open(&manager->copy);
	handover_open(&manager->handover);
	manager->traps.subnet = manager->sweep.subnet = &manager->subnet;
	manager->traps.sweep_wanted = scheduler_note_trap;
	manager->traps.context = &manager->scheduler;
	manager->sweep.traps = &manager->traps;
	manager->scheduler = (struct scheduler){ .subnet = &manager->subnet,
						 .sweep = &manager->sweep,
						 .stopped = resign,
						 .context = manager };
	scheduler_open(&manager->scheduler);
	rebalancer_open(&manager->rebalancer, &manager->scheduler);
}

int manager_new(const struct manager_options *options, struct manager **made,
		struct lr_error *error)
{
	struct manager *manager = lr_alloc(1, sizeof(*manager));
	uint8_t lmc = 0;

	manager->subnet.loop = manager->subnet.fabric.loop = options->loop;
	manager->subnet.log = manager->sweep.plan.log = options->log;
	manager->subnet.transport = options->transport;
	manager->subnet.hooks = options->hooks;
	manager->sweep.plan.fabric = &manager->subnet.fabric;
	manager->subnet.status.state = SM_DISCOVERING;
	manager->subnet.status.started_ms = loop_wall_ms(manager->subnet.loop);

	/* A fabric with routes from the next engine is better than one with no manager. */
	if (subnet_check_engines(options->config, &lmc, error))
		log_say(manager->subnet.log, LOG_WARNING, "%s", error->text);

	int result = open_store(manager, options, error);

	if (!result) {
		open_features(manager, options->config);
		subnet_configure(&manager->subnet, options->config, lmc);
		keys_configure(&manager->keys);
		copy_configure(&manager->copy);
		promises_open(&manager->promises, &manager->scheduler);
		scheduler_start_periodic(&manager->scheduler);
		result = manager->subnet.transport->ops->claim_sm(manager->subnet.transport, error);
	}
	if (result) {
		manager_free(manager);
		return result;
	}
	scheduler_want(&manager->scheduler, WANT_FORGET);
	*made = manager;
	return 0;
}

void manager_stop(struct manager *manager, struct manager_reply reply)
{
	if (manager->subnet.life != LIFE_RUNNING)
		return;
	manager->subnet.life = LIFE_STOPPING;
	manager->stop_reply = reply;
	atomic_store(&manager->stopping, true);
	copy_poke(&manager->copy);
	/* A successor must not read tables while our last writes are on their way. */
	if (is_sweeping(&manager->subnet))
		sweep_interrupt(&manager->sweep);
	else
		resign(manager);
}

void manager_free(struct manager *manager)
{
	if (!manager)
		return;
	manager->subnet.life = LIFE_FREEING;
	atomic_store(&manager->stopping, true);
	atomic_store(&manager->sweep.plan.cancel, true);
	rebalancer_cancel(&manager->rebalancer);
	loop_finish_jobs(manager->subnet.loop);
	store_close(manager->subnet.store);
	if (manager->subnet.port) {
		tasks_free(manager->subnet.tasks);
		congestion_free(manager->subnet.congestion);
		sa_free(manager->subnet.sa);
		ha_free(manager->subnet.ha);
		mad_port_free(manager->subnet.port);
		read_back_free_all(&manager->read_backs);
		promises_close(&manager->promises);
		rebalancer_close(&manager->rebalancer);
		scheduler_close(&manager->scheduler);
		handover_close(&manager->handover);
		keys_close(&manager->keys);
	}
	copy_close(&manager->copy);
	sweep_clear(&manager->sweep);
	snapshot_unref(manager->subnet.snapshot);
	fabric_forget(&manager->subnet.fabric);
	flaps_clear(&manager->subnet.fabric.flaps);
	error_traps_clear(&manager->traps.error_runs);
	config_unref(manager->subnet.config);
	tenants_unref(manager->subnet.tenants);
	intent_unref(manager->subnet.tenants_intent);
	free(manager);
}

const struct manager_status *manager_status(const struct manager *manager)
{
	return &manager->subnet.status;
}

struct snapshot *manager_snapshot(const struct manager *manager)
{
	return manager->subnet.snapshot;
}

struct config *manager_config(const struct manager *manager)
{
	return manager->subnet.config;
}

struct tenants *manager_tenants(struct manager *manager)
{
	return subnet_tenants(&manager->subnet);
}

struct mad_port *manager_port(const struct manager *manager)
{
	return manager->subnet.port;
}

struct store *manager_store(const struct manager *manager)
{
	return manager->subnet.store;
}

struct sa *manager_sa(const struct manager *manager)
{
	return manager->subnet.sa;
}

uint32_t manager_peers(const struct manager *manager, struct manager_record **records)
{
	uint32_t count = subnet_managers(&manager->subnet, records);

	for (uint32_t i = 0; i < count; i++)
		copy_describe(&manager->copy, &(*records)[i]);
	return count;
}
