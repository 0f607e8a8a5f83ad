#include "model/keyring.h"

#include "model/runner.h"

enum { SPARES_SEARCHED = 4096 };

/* The end port that will check the key, or NULL if it is not known yet. */
static const struct device_port *target_of(const struct task *task)
{
	if (!task->device)
		return NULL;
	if (!task->beyond)
		return device_end_port(task->device, task->port);

	const struct device_port *port = &task->device->ports[task->port];

	return port->peer ? device_end_port(port->peer, port->peer_number) : NULL;
}

static uint64_t target_guid(const struct task *task)
{
	const struct device_port *target = target_of(task);

	return target ? target->guid : task->device ? 0 : task->tasks->settings.local_guid;
}

/* What another manager gave to the target, or to whoever was at the end of that cable then. */
static uint64_t former_key(const struct task *task)
{
	const struct intent *intent = task->tasks->settings.intent;
	uint64_t guid = target_guid(task);

	if (guid || !task->device)
		return former_key_find(intent->former_keys, intent->former_key_count, guid, 0);
	return former_key_find(intent->former_keys, intent->former_key_count,
			       device_end_port(task->device, task->port)->guid, task->port);
}

uint64_t keyring_first(const struct task *task)
{
	const struct device_port *target = target_of(task);

	if (target)
		return target->m_key;

	/* Unless our own ports refuse Gets, it costs nothing that they have lost the former key. */
	bool ours_answer = task->tasks->fabric->config->m_key_protection_level < M_KEY_HIDES_GETS;
	uint64_t former = ours_answer ? former_key(task) : 0;

	return former ? former : m_key_for(task->tasks->settings.keys[0], target_guid(task));
}

static bool is_listed(const struct tried_keys *keys, uint64_t key)
{
	for (uint32_t i = 0; i < keys->count; i++)
		if (keys->items[i] == key)
			return true;
	return false;
}

static void add(struct tried_keys *keys, uint64_t key)
{
	if (key && !is_listed(keys, key))
		keys->items[keys->count++] = key;
}

/* A port that is missing may have moved here. Each probe tries the keys of a few. */
static void add_spares(struct task *task)
{
	const struct intent *intent = task->tasks->settings.intent;
	/* Scattered, so that probes which take turns do not each meet the same keys every time. */
	uint32_t cursor = ++task->tasks->spare_searches * UINT64_C(0x9e3779b97f4a7c15) >> 33;
	struct tried_keys *keys = &task->exchange.keys;
	uint8_t number;

	for (uint32_t left = LR_MIN(intent->former_key_count, SPARES_SEARCHED);
	     left && keys->spares < MAX_SPARE_KEYS; left--) {
		const struct former_key *key =
			&intent->former_keys[cursor++ % intent->former_key_count];

		if (key->port || is_listed(keys, key->m_key) ||
		    fabric_find_port(task->tasks->fabric, key->port_guid, &number))
			continue;
		add(keys, key->m_key);
		keys->spares++;
	}
}

static bool shows_own_key(const struct task_settings *settings, const struct device_port *end)
{
	for (uint32_t i = 0; i < settings->key_count; i++)
		if (settings->keys[i].per_port &&
		    end->info.settings.m_key == m_key_for(settings->keys[i], end->guid))
			return true;
	return false;
}

/* A member's switch gets its own key first, so a cable from another leads to none. */
static bool may_be_member(const struct task *task)
{
	const struct task_settings *settings = &task->tasks->settings;
	uint64_t guid = target_guid(task);

	if (!task->device || guid == settings->local_guid)
		return false;
	if (!guid)
		return shows_own_key(settings, device_end_port(task->device, task->port));
	for (uint32_t i = 0; i < settings->intent->tenant_member_count; i++)
		if (settings->intent->tenant_members[i].port_guid == guid)
			return true;
	return false;
}

/*
 * One that plays deaf must not be shown the key that still opens the other ports. But one that is
 * new to us may truly hold it, and then its Sets time out: many of those would stall the subnet.
 */
static bool withholds_keys(const struct task *task)
{
	struct task_settings *settings = &task->tasks->settings;
	const struct device_port *target = target_of(task);

	if (!settings->members_only || !may_be_member(task))
		return false;
	if (!target || target->known)
		return true;
	if (!settings->may_stay_shut)
		return false;
	settings->may_stay_shut--;
	return true;
}

void keyring_list(struct task *task)
{
	const struct task_settings *settings = &task->tasks->settings;
	const struct device_port *target = target_of(task);
	struct tried_keys *keys = &task->exchange.keys;
	uint64_t guid = target_guid(task);

	if (keys->count)
		return;
	keys->items[keys->count++] = m_key_for(settings->keys[0], guid);
	if (withholds_keys(task)) {
		/* Its own earlier keys open no other port. */
		for (uint32_t i = 1; i < settings->key_count; i++)
			if (settings->keys[i].per_port)
				add(keys, m_key_for(settings->keys[i], guid));
		return;
	}
	add(keys, former_key(task));
	for (uint32_t i = 1; i < settings->key_count; i++)
		add(keys, m_key_for(settings->keys[i], guid));
	if (guid && !(target && target->known) && settings->twins_key.secret) {
		/* That of a twin whose m_key_per_port is TRUE. */
		struct m_key always = { task->tasks->fabric->config->m_key, .per_port = true };

		add(keys, m_key_for(settings->twins_key, guid));
		add(keys, m_key_for(always, guid));
	}
	if (task->device && !guid)
		add_spares(task);
}
