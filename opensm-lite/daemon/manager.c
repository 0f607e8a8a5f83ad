#include "daemon/state.h"

#include <stdlib.h>
#include <string.h>

enum { REGISTRY_DELAY_MS = 1000 };

static struct mad_limits limits_of(const struct config *config)
{
	return (struct mad_limits){ config->max_wire_smps, config->max_smps_per_switch,
				    config->transaction_timeout, config->transaction_retries };
}

static struct store_limits history_of(const struct config *config)
{
	return (struct store_limits){ config->history_days, config->history_max_events,
				      config->history_max_changes, config->history_max_samples };
}

static struct ha_settings election_of(const struct config *config)
{
	return (struct ha_settings){ .sm_key = config->sm_key,
				     .m_key = config->m_key,
				     .polling_interval_ms = config->sminfo_polling_timeout,
				     .polling_retries = config->polling_retry_number,
				     .priority = config->sm_priority,
				     .m_key_protection = config->m_key_protection_level,
				     .foreign_patience_ms = config->foreign_patience_ms };
}

/* Ports that were away keep an older key. A port whose key is 0 takes any. */
static void put_key_first(struct manager *manager, uint64_t key)
{
	struct task_settings *settings = &manager->task_settings;
	struct task_settings before = *settings;

	settings->keys[0] = key;
	settings->key_count = 1;
	for (uint32_t i = 0; i < before.key_count && settings->key_count < MAX_M_KEYS; i++)
		if (before.keys[i] && before.keys[i] != key)
			settings->keys[settings->key_count++] = before.keys[i];
}

void manager_configure(struct manager *manager, struct config *config, uint8_t lmc)
{
	struct mad_limits limits = limits_of(config);
	struct store_limits history = history_of(config);
	struct ha_settings election = election_of(config);

	config_ref(config);
	config_unref(manager->config);
	manager->config = config;
	manager->lmc = lmc;
	for (uint32_t i = 0; i < config->warning_count; i++)
		log_say(manager->log, LOG_WARNING, "%s", config->warnings[i]);
	mad_port_set_limits(manager->port, &limits);
	store_set_limits(manager->store, &history);
	ha_set_settings(manager->ha, &election);
	put_key_first(manager, config->m_key);
	manager->task_settings.window = limits.window;
	manager->task_settings.retries = limits.retries;
	schedule_periodic(manager);
}

static void save_registry(void *context)
{
	struct manager *manager = context;
	struct registry registry;

	loop_timer_stop(manager->registry_timer);
	sa_export(manager->sa, &registry);
	store_save_registry(manager->store, &registry);
	registry_free(&registry);
}

static void registry_changed(void *context)
{
	struct manager *manager = context;

	if (!loop_timer_pending(manager->registry_timer))
		loop_timer_start(manager->registry_timer, REGISTRY_DELAY_MS * US_PER_MS);
}

static void groups_changed(void *context)
{
	schedule_want(context, WANT_TREES);
}

static void step_down(struct manager *manager)
{
	sweep_interrupt(manager);
	manager->status.subnet_up = manager->announced_up = false;
	sa_publish(manager->sa, NULL);
	/* The new master has the hosts register with it; a stop leaves ours for the restart. */
	if (!manager->stopping)
		save_registry(manager);
	publish_without_routes(manager);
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
	sa_set_managers(manager->sa, records, answering);
	free(records);
}

static void state_changed(void *context, enum sm_state state, const char *reason)
{
	struct manager *manager = context;
	enum sm_state before = manager->status.state;

	manager->status.state = state;
	manager_event(manager, LOG_DEBUG, "state", 0, 0, "now %s: %s", sm_state_name(state),
		      reason);
	if (before == SM_MASTER)
		step_down(manager);
	if (state == SM_MASTER) {
		share_managers(manager);
		sa_import(manager->sa, &manager->stored_registry);
		/* A discovery that has just ended is fresh enough; anything older is not. */
		if (!manager->surveying || before != SM_DISCOVERING) {
			sweep_interrupt(manager);
			schedule_want(manager, WANT_FORGET);
		}
	}
	if (state != SM_DISCOVERING)
		registry_free(&manager->stored_registry);
	if (!manager->status.sweeping && !manager->stopping && manager->hooks.rested)
		manager->hooks.rested(manager->hooks.context);
}

static void sweep_wanted(void *context, const char *reason, bool foreign_writes)
{
	struct manager *manager = context;

	log_say(manager->log, LOG_DEBUG, "sweeping: %s", reason);
	if (foreign_writes)
		sweep_interrupt(manager);
	schedule_want(manager, foreign_writes ? WANT_FORGET : WANT_SWITCHES | WANT_END_PORTS);
}

static void port_changed(void *context)
{
	struct manager *manager = context;

	tasks_note_link_change(manager->tasks, 0);
	schedule_want(manager, WANT_LOOK);
}

static int import_leases(struct manager *manager, const struct config *config,
			 struct lr_error *error)
{
	struct lease_record *leases = NULL;
	uint32_t count = 0;
	int result = config_import_leases(config, &leases, &count, error);

	if (!result && count) {
		log_say(manager->log, LOG_NOTICE, "imported %u LID leases from guid2lid", count);
		leases_load(&manager->plan.leases, leases, count);
		store_save_leases(manager->store, leases, count, NULL, 0, NULL, NULL);
	}
	free(leases);
	return result;
}

static int open_store(struct manager *manager, const struct manager_options *options,
		      struct lr_error *error)
{
	const struct config *config = options->config;
	struct store_options store = { config->state_dir, options->store_mode, history_of(config) };
	struct store_state state = { 0 };
	struct plan *plan = &manager->plan;
	int result =
		store_open(manager->loop, manager->log, &store, &manager->store, &state, error);

	if (result)
		return result;
	leases_load(&plan->leases, state.leases, state.lease_count);
	if (!state.lease_count)
		result = import_leases(manager, config, error);
	plan->switch_order = lr_copy(state.switch_order, state.order_count, sizeof(uint64_t));
	plan->switch_order_count = state.order_count;
	memcpy(plan->stored_engines, state.engines, sizeof(plan->stored_engines));
	manager->drains = lr_copy(state.drains, state.drain_count, sizeof(*state.drains));
	manager->drain_count = state.drain_count;
	manager->task_settings.key_count = LR_MIN(state.m_key_count, MAX_M_KEYS);
	memcpy(manager->task_settings.keys, state.m_keys,
	       manager->task_settings.key_count * sizeof(uint64_t));
	manager->saved_m_key = state.m_key_count ? state.m_keys[0] : 0;
	manager->stored_registry = state.registry;
	state.registry = (struct registry){ 0 };
	store_state_clear(&state);
	return result;
}

static void open_features(struct manager *manager, const struct config *config)
{
	struct mad_limits limits = limits_of(config);
	struct ha_settings election = election_of(config);

	manager->port =
		mad_port_new(manager->loop, manager->transport, &limits, port_changed, manager);
	mad_port_serve(manager->port, MAD_SERVE_TRAP, (struct mad_server){ traps_serve, manager });
	manager->ha = ha_new(
		manager->loop, manager->log, manager->port, manager->transport->port_guid,
		&election,
		&(struct ha_callbacks){ state_changed, sweep_wanted, share_managers, manager });
	manager->sa = sa_new(manager->loop, manager->log, manager->port,
			     &(struct sa_callbacks){ groups_changed, registry_changed, manager });
	manager->tasks = tasks_new(&manager->fabric, manager->port);
	manager->applier.tasks = manager->tasks;
	manager->applier.log = manager->log;
	manager->registry_timer = loop_timer_new(manager->loop, save_registry, manager);
	schedule_open(manager);
}

int manager_new(const struct manager_options *options, struct manager **made,
		struct lr_error *error)
{
	struct manager *manager = lr_alloc(1, sizeof(*manager));
	uint8_t lmc = 0;

	manager->loop = manager->fabric.loop = options->loop;
	manager->log = manager->plan.log = options->log;
	manager->transport = options->transport;
	manager->hooks = options->hooks;
	manager->plan.fabric = &manager->fabric;
	manager->plan.reassign_lids = options->config->reassign_lids;
	manager->status.state = SM_DISCOVERING;
	manager->status.started_ms = loop_wall_ms(manager->loop);

	/* A fabric with routes from the next engine is better than one with no manager. */
	if (manager_check_engines(options->config, &lmc, error))
		log_say(manager->log, LOG_WARNING, "%s", error->text);

	int result = open_store(manager, options, error);

	if (!result) {
		open_features(manager, options->config);
		manager_configure(manager, options->config, lmc);
		result = manager->transport->ops->claim_sm(manager->transport, error);
	}
	if (result) {
		manager_free(manager);
		return result;
	}
	schedule_want(manager, WANT_FORGET);
	*made = manager;
	return 0;
}

static void resigned(void *context)
{
	struct manager *manager = context;

	manager->stop_reply.done(manager->stop_reply.context, NULL);
}

void manager_resign(struct manager *manager)
{
	if (loop_timer_pending(manager->registry_timer))
		save_registry(manager);
	publish_record(manager);
	ha_resign(manager->ha, resigned);
}

void manager_stop(struct manager *manager, struct manager_reply reply)
{
	if (manager->stopping)
		return;
	manager->stopping = true;
	manager->stop_reply = reply;
	/* A successor must not read tables while our last writes are on their way. */
	if (manager->status.sweeping)
		sweep_interrupt(manager);
	else
		manager_resign(manager);
}

void manager_free(struct manager *manager)
{
	if (!manager)
		return;
	manager->stopping = manager->freeing = true;
	atomic_store(&manager->plan.cancel, true);
	loop_finish_jobs(manager->loop);
	store_close(manager->store);
	if (manager->port) {
		tasks_free(manager->tasks);
		sa_free(manager->sa);
		ha_free(manager->ha);
		mad_port_free(manager->port);
		schedule_close(manager);
		loop_timer_free(manager->registry_timer);
	}
	sweep_clear(manager);
	snapshot_unref(manager->snapshot);
	applier_clear(&manager->applier);
	sa_multicast_groups_free(manager->plan.groups, manager->plan.group_count);
	plan_clear(&manager->plan);
	fabric_forget(&manager->fabric);
	flaps_clear(&manager->fabric.flaps);
	error_traps_clear(manager);
	registry_free(&manager->stored_registry);
	config_unref(manager->config);
	free(manager->drains);
	free(manager->waiters);
	free(manager);
}

const struct manager_status *manager_status(const struct manager *manager)
{
	return &manager->status;
}

struct snapshot *manager_snapshot(const struct manager *manager)
{
	return manager->snapshot;
}

struct config *manager_config(const struct manager *manager)
{
	return manager->config;
}

const struct drain_record *manager_drains(const struct manager *manager, uint32_t *count)
{
	*count = manager->drain_count;
	return manager->drains;
}

struct mad_port *manager_port(const struct manager *manager)
{
	return manager->port;
}

struct store *manager_store(const struct manager *manager)
{
	return manager->store;
}

struct sa *manager_sa(const struct manager *manager)
{
	return manager->sa;
}

uint32_t manager_peers(const struct manager *manager, struct manager_record **records)
{
	const struct snapshot *snapshot = manager->snapshot;
	bool known = snapshot && snapshot->local_end != LR_NONE;

	return ha_managers(manager->ha,
			   known ? snapshot->topology->ends[snapshot->local_end].lid : 0, records);
}
