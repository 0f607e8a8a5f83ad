#include "daemon/import.h"
#include "daemon/wiring.h"

#include <stdlib.h>
#include <string.h>

enum { REGISTRY_DELAY_MS = 1000 };

static void save_registry(void *context)
{
	struct manager *manager = context;
	struct registry registry;

	loop_timer_stop(manager->registry_timer);
	sa_export(manager->subnet.sa, &registry);
	store_save_registry(manager->subnet.store, &registry);
}

static void registry_changed(void *context)
{
	struct manager *manager = context;

	if (!loop_timer_pending(manager->registry_timer))
		loop_timer_start(manager->registry_timer, REGISTRY_DELAY_MS * US_PER_MS);
}

static void groups_changed(void *context)
{
	scheduler_want(&((struct manager *)context)->scheduler, WANT_TREES);
}

static void step_down(struct manager *manager)
{
	sweep_interrupt(&manager->sweep);
	sa_publish(manager->subnet.sa, NULL);
	congestion_stop(manager->subnet.congestion);
	/* The new master has the hosts register with it; a stop leaves ours for the restart. */
	if (manager->subnet.life == LIFE_RUNNING)
		save_registry(manager);
	publish_without_routes(&manager->subnet);
	rebalancer_step_down(&manager->rebalancer);
}

/* A silent manager's last state may be anything by now, so the SA does not repeat it. */
static void share_managers(void *context)
{
	struct manager *manager = context;
	struct manager_record *records = NULL;
	uint32_t count = manager_peers(manager, &records), answering = 0;

	for (uint32_t i = 0; i < count; i++)
		if (records[i].answers)
			records[answering++] = records[i];
	sa_set_managers(manager->subnet.sa, records, answering);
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
	if (before == SM_STANDBY && manager->subnet.life == LIFE_RUNNING &&
	    manager->subnet.config->honor_guid2lid_file)
		import_at_takeover(&manager->subnet);
	if (state == SM_MASTER) {
		share_managers(manager);
		sa_import(manager->subnet.sa, &manager->stored_registry);
		/* A discovery that has just ended is fresh enough; anything older is not. */
		if (manager->subnet.status.phase != PHASE_ELECT || before != SM_DISCOVERING) {
			sweep_interrupt(&manager->sweep);
			scheduler_want(&manager->scheduler, WANT_FORGET);
		}
	}
	if (state != SM_DISCOVERING)
		registry_free(&manager->stored_registry);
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
	struct subnet *subnet = context;

	if (subnet->life == LIFE_FREEING)
		log_say(subnet->log, priority, "%s", text);
	else
		journal_event(subnet, priority, kind, 0, 0, "%s", text);
}

static int open_store(struct manager *manager, const struct manager_options *options,
		      struct lr_error *error)
{
	struct config *config = options->config;
	struct subnet *subnet = &manager->subnet;
	struct store_options store = { config->state_dir, options->store_mode, history_of(config),
				       store_noticed, subnet };
	int result =
		store_open(subnet->loop, &store, &subnet->store, &manager->stored_registry, error);

	return result || (store_intent(subnet->store)->lease_count && !config->honor_guid2lid_file)
		       ? result
		       : import_at_start(subnet, config, error);
}

static void resigned(void *context)
{
	struct manager *manager = context;

	manager->stop_reply.done(manager->stop_reply.context, NULL);
}

static void resign(void *context)
{
	struct manager *manager = context;

	if (loop_timer_pending(manager->registry_timer))
		save_registry(manager);
	scheduler_record_topology(&manager->scheduler);
	ha_resign(manager->subnet.ha, resigned, manager);
}

static void open_features(struct manager *manager, const struct config *config)
{
	struct mad_limits limits = limits_of(config);
	struct ha_settings election = election_of(config);

	manager->subnet.port = mad_port_new(manager->subnet.loop, manager->subnet.transport,
					    &limits, port_changed, manager);
	mad_port_serve(manager->subnet.port, MAD_SERVE_TRAP,
		       (struct mad_server){ traps_serve, &manager->traps });
	manager->subnet.ha = ha_new(
		manager->subnet.loop, manager->subnet.log, manager->subnet.port,
		manager->subnet.transport->port_guid, &election,
		&(struct ha_callbacks){ state_changed, sweep_wanted, share_managers, manager });
	manager->subnet.sa =
		sa_new(manager->subnet.loop, manager->subnet.log, manager->subnet.port,
		       &(struct sa_callbacks){ groups_changed, registry_changed, manager });
	manager->subnet.congestion = congestion_new(manager->subnet.loop, manager->subnet.log,
						    manager->subnet.port, look_wanted, manager);
	manager->subnet.tasks = tasks_new(&manager->subnet.fabric, manager->subnet.port);
	manager->sweep.applier.tasks = manager->subnet.tasks;
	manager->sweep.applier.log = manager->subnet.log;
	manager->registry_timer = loop_timer_new(manager->subnet.loop, save_registry, manager);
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
		promises_close(&manager->promises);
		rebalancer_close(&manager->rebalancer);
		scheduler_close(&manager->scheduler);
		loop_timer_free(manager->registry_timer);
	}
	sweep_clear(&manager->sweep);
	snapshot_unref(manager->subnet.snapshot);
	fabric_forget(&manager->subnet.fabric);
	flaps_clear(&manager->subnet.fabric.flaps);
	error_traps_clear(&manager->traps.error_runs);
	registry_free(&manager->stored_registry);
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
	return subnet_managers(&manager->subnet, records);
}
