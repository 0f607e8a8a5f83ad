#include "daemon/keys.h"

#include "daemon/journal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

/* New keys take a Set for every port, which the changes that make the first tenants are spared. */
#define FIRST_TENANT_DELAY_US (60 * US_PER_S)
/* OpenSM, as a standby, shows its keys only with its next poll. */
#define STRANGER_GRACE_US (60 * US_PER_S)

struct ha_settings election_of(const struct config *config)
{
	return (struct ha_settings){ .sm_key = config->sm_key,
				     .m_key = config_m_key(config),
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

bool subnet_m_key_is_stored(const struct subnet *subnet)
{
	const struct intent *intent = store_intent(subnet->store);

	/* A restart finds the keys for tenants by the shared one: they need no disk. */
	if (m_key_equal(intent->m_keys[0], config_m_key(subnet->config)))
		return true;
	for (uint32_t i = 0; i < intent->m_key_count; i++)
		if (m_key_equal(intent->m_keys[i], subnet_m_key(subnet)))
			return true;
	return !subnet_m_key(subnet).secret;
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
	struct m_key key = config_m_key(subnet->config);

	if (key.per_port && !key.secret && subnet_m_key(subnet).per_port)
		return subnet_m_key(subnet);
	while (key.per_port && !key.secret)
		if (getrandom(&key.secret, sizeof(key.secret), 0) < 0 && errno != EINTR)
			abort();
	return key;
}

static bool serves_tenants(const struct config *config)
{
	return config->m_key_per_port == PER_PORT_FOR_TENANTS &&
	       config->m_key_protection_level == 1 && !tenants_keys_are_well_known(config);
}

/* The key for tenants, while the ports may yet get it; or 0. */
static struct m_key coming_key(const struct subnet *subnet)
{
	bool comes = serves_tenants(subnet->config) && !subnet_m_key(subnet).per_port;

	return comes ? subnet->task_settings.twins_key : (struct m_key){ 0 };
}

static void key_shown(void *context, uint64_t port_guid, uint64_t m_key)
{
	struct keys *keys = context;
	struct subnet *subnet = keys->subnet;

	if (m_key && m_key != subnet_m_key(subnet).secret &&
	    m_key == m_key_for(coming_key(subnet), port_guid))
		keys_follow(keys);
}

static void put_in_force(struct keys *keys, bool per_port)
{
	struct subnet *subnet = keys->subnet;
	const struct config *config = subnet->config;
	struct task_settings *settings = &subnet->task_settings;
	struct ha_settings election = election_of(config);
	struct m_key key = configured_key(subnet), other = { 0 };

	if (election.keys_are_private)
		other = m_key_for_tenants(config->m_key, config->sm_key);
	per_port &= serves_tenants(config);
	put_key_first(subnet, per_port ? other : key);
	settings->twins_key = per_port ? key : other;
	settings->key_shown = key_shown;
	settings->context = keys;
	election.m_key = subnet_m_key(subnet);
	if (settings->key_count > 1)
		election.former_m_key = settings->keys[1];
	election.coming_m_key = coming_key(subnet);
	ha_set_settings(subnet->ha, &election);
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

/* Another manager, or this one before its restart, may have got no further than the members. */
static void allow_for_a_change_under_way(struct keys *keys)
{
	keys->subnet->task_settings.members_only = true;
	loop_timer_start(keys->timer, 2 * FIRST_TENANT_DELAY_US);
}

void keys_configure(struct keys *keys)
{
	struct subnet *subnet = keys->subnet;
	const struct intent *intent = store_intent(subnet->store);
	bool starts = !subnet->task_settings.key_count;
	bool per_port = starts ? intent->m_keys[0].per_port : subnet_m_key(subnet).per_port;

	/* However many keys have come since that could not be stored, ports hold those that were.
	 */
	for (uint32_t i = intent->m_key_count; i--;)
		put_key_first(subnet, intent->m_keys[i]);
	put_in_force(keys, per_port);
	if (starts && per_port && serves_tenants(subnet->config) && intent->m_key_count > 1 &&
	    !intent->m_keys[1].per_port)
		allow_for_a_change_under_way(keys);
	import_former_keys(subnet);
}

static void separate(struct keys *keys, const char *reason)
{
	struct subnet *subnet = keys->subnet;

	put_in_force(keys, true);
	/* The sweep at hand is to try the new keys, and not to show the shared one around. */
	subnet_configure_tasks(subnet);
	journal_event(subnet, LOG_NOTICE, "m_key_per_port", 0, 0,
		      "each port has an M_Key of its own from now on, %s", reason);
}

void keys_follow(struct keys *keys)
{
	allow_for_a_change_under_way(keys);
	separate(keys, "as another manager has decided");
	keys->changed(keys->context);
}

/* Members get theirs with their P_Keys. Managers need theirs for a handover. */
static void begin_with_members(struct keys *keys)
{
	struct subnet *subnet = keys->subnet;

	FOR_EACH_DEVICE (&subnet->fabric, device)
		for (uint32_t number = 0; number <= device->node.port_count; number++)
			if (device->ports[number].guid &&
			    (device->ports[number].info.capabilities & PORT_IS_SM))
				device->settled = false;
	/* A promise would bring the sweep that sets every port. */
	store_apply(subnet->store,
		    &(struct intent_change){ INTENT_M_KEY, .m_key = subnet_m_key(subnet) });
	subnet->task_settings.members_only = true;
	subnet_configure_tasks(subnet);
	loop_timer_start(keys->timer, FIRST_TENANT_DELAY_US);
}

void keys_note_all_set(struct keys *keys)
{
	if (keys->subnet->task_settings.members_only)
		loop_timer_stop(keys->timer);
	keys->subnet->task_settings.members_only = false;
}

static const char *find_obstacle(const struct subnet *subnet)
{
	if (subnet->config->m_key_per_port == PER_PORT_NEVER)
		return "m_key_per_port is FALSE";
	if (subnet->config->m_key_protection_level >= M_KEY_HIDES_GETS)
		return "m_key_protection_level is above 1";
	return ha_has_foreign_peer(subnet->ha, 0)
		       ? "a manager is there that knows no tenants, and would be locked out"
		       : NULL;
}

static void review(struct keys *keys, bool first_tenant, uint64_t grace_us)
{
	struct subnet *subnet = keys->subnet;

	if (subnet->task_settings.members_only)
		return;

	bool wanted = !subnet_m_key(subnet).per_port &&
		      (subnet->config->api_listen || store_intent(subnet->store)->tenant_count);
	const char *obstacle = wanted ? find_obstacle(subnet) : NULL;

	if (obstacle && obstacle != keys->obstacle)
		journal_event(subnet, LOG_WARNING, "m_key_shared", 0, 0,
			      "root on a tenant's host may see the M_Key, and undo the isolation: "
			      "all ports keep the same, because %s",
			      obstacle);
	keys->obstacle = obstacle;
	if (!wanted || obstacle || !coming_key(subnet).secret) {
		loop_timer_stop(keys->timer);
	} else if (!ha_has_foreign_peer(subnet->ha, grace_us)) {
		separate(keys, "to keep tenants apart");
		if (first_tenant && subnet_m_key_is_stored(subnet))
			begin_with_members(keys);
		else
			keys->changed(keys->context);
	} else if (!loop_timer_pending(keys->timer)) {
		loop_timer_start(keys->timer, STRANGER_GRACE_US);
	}
}

void keys_review(struct keys *keys, bool first_tenant)
{
	review(keys, first_tenant, STRANGER_GRACE_US);
}

static void delay_ended(void *context)
{
	struct keys *keys = context;
	struct subnet *subnet = keys->subnet;

	if (subnet->life != LIFE_RUNNING)
		return;
	if (!is_master(subnet)) {
		subnet->task_settings.members_only = false;
	} else if (subnet->task_settings.members_only) {
		/* It may step down before that sweep has ended. */
		loop_timer_start(keys->timer, FIRST_TENANT_DELAY_US);
		keys->changed(keys->context);
	} else {
		review(keys, false, 0);
	}
}

void keys_open(struct keys *keys)
{
	keys->timer = loop_timer_new(keys->subnet->loop, delay_ended, keys);
}

void keys_close(struct keys *keys)
{
	loop_timer_free(keys->timer);
}
