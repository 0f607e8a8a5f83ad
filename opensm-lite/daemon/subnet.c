#include "daemon/subnet.h"

#include "libroute/plan/address.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

struct mad_limits limits_of(const struct config *config)
{
	return (struct mad_limits){ config->max_wire_smps, config->max_smps_per_switch,
				    config->transaction_timeout, config->transaction_retries };
}

struct store_limits history_of(const struct config *config)
{
	return (struct store_limits){ config->history_days, config->history_max_events,
				      config->history_max_changes, config->history_max_samples,
				      config->history_max_mb };
}

struct ha_settings election_of(const struct config *config)
{
	return (struct ha_settings){ .sm_key = config->sm_key,
				     .m_key = { config->m_key, config->m_key_per_port },
				     .configured_m_key = config->m_key,
				     .keys_are_private = !tenants_keys_are_well_known(config),
				     .allowed = config->allowed_sms,
				     .allowed_count = config->allowed_sm_count,
				     .polling_interval_ms = config->sminfo_polling_timeout,
				     .polling_retries = config->polling_retry_number,
				     .priority = config->sm_priority,
				     .m_key_protection = config->m_key_protection_level,
				     .foreign_patience_ms = config->foreign_patience_ms };
}

/* Ports that were away keep an older key. A port whose key is 0 takes any. */
static void put_key_first(struct subnet *subnet, struct m_key key)
{
	struct task_settings *settings = &subnet->task_settings;
	struct task_settings before = *settings;

	settings->keys[0] = key;
	settings->key_count = 1;
	for (uint32_t i = 0; i < before.key_count && settings->key_count < MAX_M_KEYS; i++)
		if (before.keys[i].secret && !m_key_equal(before.keys[i], key))
			settings->keys[settings->key_count++] = before.keys[i];
}

/* Keys for each port need a secret. If none is configured, the last stays, or one is drawn. */
static struct m_key configured_key(const struct subnet *subnet)
{
	struct m_key key = { .secret = subnet->config->m_key,
			     .per_port = subnet->config->m_key_per_port };

	if (key.per_port && !key.secret && subnet_m_key(subnet).per_port)
		return subnet_m_key(subnet);
	while (key.per_port && !key.secret)
		if (getrandom(&key.secret, sizeof(key.secret), 0) < 0 && errno != EINTR)
			abort();
	return key;
}

/* They must outlast OpenSM's cache: a port that is away may hold one for years. */
static void import_former_keys(struct subnet *subnet)
{
	const struct intent *intent = store_intent(subnet->store);
	const struct former_key *keys = subnet->config->former_keys;
	uint32_t count = subnet->config->former_key_count, ports = 0;
	bool news = false;

	for (uint32_t i = 0; i < count; i++) {
		ports += !keys[i].port;
		news |= keys[i].m_key != former_key_find(intent->former_keys,
							 intent->former_key_count,
							 keys[i].port_guid, keys[i].port);
	}
	if (!news)
		return;
	log_say(subnet->log, LOG_NOTICE, "imported the M_Keys of %u ports from guid2mkey", ports);
	store_apply(subnet->store,
		    &(struct intent_change){ INTENT_FORMER_KEYS, .former = { keys, count } });
}

void subnet_configure(struct subnet *subnet, struct config *config, uint8_t lmc)
{
	struct mad_limits limits = limits_of(config);
	struct store_limits history = history_of(config);
	struct ha_settings election = election_of(config);
	const struct intent *intent = store_intent(subnet->store);

	config_ref(config);
	config_unref(subnet->config);
	subnet->fabric.config = subnet->config = config;
	subnet->lmc = lmc;
	for (uint32_t i = 0; i < config->warning_count; i++)
		log_say(subnet->log, LOG_WARNING, "%s", config->warnings[i]);
	if (manager_is_left_out(config->allowed_sms, config->allowed_sm_count,
				subnet->transport->port_guid))
		log_say(subnet->log, LOG_WARNING,
			"allowed_sm_guids leaves out our own port: we will yield to any master on "
			"it");
	mad_port_set_limits(subnet->port, &limits);
	store_set_limits(subnet->store, &history);
	/* However many keys have come since that could not be stored, ports hold those that were.
	 */
	for (uint32_t i = intent->m_key_count; i--;)
		put_key_first(subnet, intent->m_keys[i]);
	put_key_first(subnet, configured_key(subnet));
	election.m_key = subnet_m_key(subnet);
	if (subnet->task_settings.key_count > 1)
		election.former_m_key = subnet->task_settings.keys[1];
	ha_set_settings(subnet->ha, &election);
	subnet->task_settings.window = limits.window;
	subnet->task_settings.retries = limits.retries;
	subnet->task_settings.local_guid = subnet->transport->port_guid;
	import_former_keys(subnet);
}

bool subnet_m_key_is_stored(const struct subnet *subnet)
{
	const struct intent *intent = store_intent(subnet->store);

	for (uint32_t i = 0; i < intent->m_key_count; i++)
		if (m_key_equal(intent->m_keys[i], subnet_m_key(subnet)))
			return true;
	return !subnet_m_key(subnet).secret;
}

struct tenants *subnet_tenants(struct subnet *subnet)
{
	struct intent *intent = store_intent(subnet->store);

	if (intent == subnet->tenants_intent)
		return subnet->tenants;

	struct tenants *now = tenants_new(intent->tenants, intent->tenant_count,
					  intent->tenant_members, intent->tenant_member_count);
	bool same = subnet->tenants && tenants_equal(subnet->tenants, now);

	tenants_unref(same ? now : subnet->tenants);
	subnet->tenants = same ? subnet->tenants : now;
	intent_unref(subnet->tenants_intent);
	subnet->tenants_intent = intent_ref(intent);
	return subnet->tenants;
}

void subnet_keep_order(struct subnet *subnet, const struct lr_routes *routes)
{
	const struct intent *intent = store_intent(subnet->store);
	uint32_t count = routes->switch_order ? routes->topology->switch_count : 0;
	uint64_t *guids = lr_alloc(count, sizeof(*guids));

	for (uint32_t i = 0; i < count; i++)
		guids[i] = routes->topology->nodes[routes->switch_order[i]].guid;
	if (count != intent->order_count || strcmp(intent->engines, routes->asked) != 0 ||
	    (count && memcmp(guids, intent->switch_order, count * sizeof(*guids)) != 0))
		store_apply(subnet->store,
			    &(struct intent_change){ INTENT_SWITCH_ORDER,
						     .order = { guids, count, routes->asked } });
	free(guids);
}

int subnet_check_engines(const struct config *config, uint8_t *lmc, struct lr_error *error)
{
	struct lr_policy policy = { config->routing_engine, .lmc = config->lmc,
				    .lmc_set = config->lmc_set };
	int result = lr_settle_lmc(&policy, error);

	*lmc = policy.lmc;
	return result;
}

uint32_t subnet_managers(const struct subnet *subnet, struct manager_record **records)
{
	const struct snapshot *snapshot = subnet->snapshot;
	bool known = snapshot && snapshot->local_end != LR_NONE;

	return ha_managers(subnet->ha,
			   known ? snapshot->topology->ends[snapshot->local_end].lid : 0, records);
}
