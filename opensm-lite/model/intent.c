#include "model/intent.h"

#include "libroute/topology/sets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct intent *intent_new(void)
{
	return lr_copy(&(struct intent){ .references = 1 }, 1, sizeof(struct intent));
}

struct intent *intent_ref(struct intent *intent)
{
	atomic_fetch_add(&intent->references, 1);
	return intent;
}

void intent_unref(struct intent *intent)
{
	if (!intent || atomic_fetch_sub(&intent->references, 1) > 1)
		return;
	free(intent->leases);
	free(intent->drains);
	free(intent->former_keys);
	free(intent->switch_order);
	free(intent->holds);
	free(intent->eras);
	free(intent->tenants);
	free(intent->tenant_members);
	if (intent->lender)
		intent_unref(intent->lender);
	else
		roster_clear(&intent->roster);
	free(intent);
}

static void change_leases(struct intent *next, const struct intent *intent,
			  const struct intent_change *change)
{
	const struct lease_record *saved = change->leases.saved;
	uint32_t saved_count = change->leases.saved_count, count = 0;
	struct lr_keyed *named =
		lr_alloc((size_t)change->leases.removed_count + saved_count, sizeof(*named));

	for (; count < change->leases.removed_count; count++)
		named[count].key = change->leases.removed[count];
	for (uint32_t i = 0; i < saved_count; i++)
		named[count++] = (struct lr_keyed){ saved[i].port_guid, i };
	lr_sort_keyed(named, count);
	next->leases = lr_resize(NULL, (size_t)intent->lease_count + saved_count, sizeof(*saved));
	for (uint32_t i = 0; i < intent->lease_count; i++)
		if (lr_last_keyed(named, count, intent->leases[i].port_guid) == LR_NONE)
			next->leases[next->lease_count++] = intent->leases[i];
	for (uint32_t i = 0; i < saved_count; i++)
		if (lr_last_keyed(named, count, saved[i].port_guid) == i)
			next->leases[next->lease_count++] = saved[i];
	free(named);
}

/* Returns `count` if none is of that node and port. */
static uint32_t drain_index(const struct drain_record *drains, uint32_t count,
			    const struct drain_record *like)
{
	uint32_t i = 0;

	while (i < count &&
	       (drains[i].node_guid != like->node_guid || drains[i].port != like->port))
		i++;
	return i;
}

static void change_drains(struct intent *next, const struct intent *intent,
			  const struct intent_change *change)
{
	uint32_t removed_count = change->drains.removed_count;

	next->drains = lr_alloc((size_t)intent->drain_count + change->drains.saved_count,
				sizeof(*next->drains));
	for (uint32_t i = 0; i < intent->drain_count; i++)
		if (drain_index(change->drains.removed, removed_count, &intent->drains[i]) ==
		    removed_count)
			next->drains[next->drain_count++] = intent->drains[i];
	for (uint32_t i = 0; i < change->drains.saved_count; i++) {
		uint32_t place =
			drain_index(next->drains, next->drain_count, &change->drains.saved[i]);

		next->drains[place] = change->drains.saved[i];
		next->drain_count += place == next->drain_count;
	}
}

static void change_m_keys(struct intent *next, const struct intent *intent,
			  const struct intent_change *change)
{
	if (change->kind == INTENT_M_KEY)
		next->m_keys[next->m_key_count++] = change->m_key;
	for (uint32_t i = 0; i < intent->m_key_count && next->m_key_count < INTENT_MAX_M_KEYS; i++)
		if (change->kind != INTENT_M_KEY || !m_key_equal(intent->m_keys[i], change->m_key))
			next->m_keys[next->m_key_count++] = intent->m_keys[i];
}

static void change_former_keys(struct intent *next, const struct intent *intent,
			       const struct intent_change *change)
{
	uint32_t added = change->kind == INTENT_FORMER_KEYS ? change->former.count : 0;
	const struct former_key *keys = added ? change->former.keys : NULL;

	next->former_keys = lr_alloc(intent->former_key_count + added, sizeof(*keys));
	for (uint32_t i = 0; i < intent->former_key_count; i++) {
		const struct former_key *key = &intent->former_keys[i];

		if (!former_key_find(keys, added, key->port_guid, key->port))
			next->former_keys[next->former_key_count++] = *key;
	}
	if (!added)
		return;
	memcpy(next->former_keys + next->former_key_count, keys, added * sizeof(*keys));
	next->former_key_count += added;
	former_keys_sort(next->former_keys, next->former_key_count);
}

static void set_order(struct intent *next, const uint64_t *guids, uint32_t count,
		      const char *engines)
{
	next->switch_order = lr_copy(guids, count, sizeof(*guids));
	next->order_count = count;
	snprintf(next->engines, sizeof(next->engines), "%s", engines);
}

static void change_tenants(struct intent *next, const struct intent *intent,
			   const struct intent_change *change)
{
	const struct tenants *given = change->kind == INTENT_TENANTS ? change->tenants : NULL;

	next->tenant_count = given ? given->count : intent->tenant_count;
	next->tenant_member_count = given ? given->member_count : intent->tenant_member_count;
	next->tenants = lr_copy(given ? given->records : intent->tenants, next->tenant_count,
				sizeof(*next->tenants));
	next->tenant_members = lr_copy(given ? given->members : intent->tenant_members,
				       next->tenant_member_count, sizeof(*next->tenant_members));
}

static void change_roster(struct intent *next, struct intent *intent,
			  const struct intent_change *change)
{
	if (change->kind == INTENT_ROSTER) {
		next->roster = roster_apply(&intent->roster, &change->roster);
	} else if (intent->roster.nodes || intent->roster.cables) {
		next->roster = intent->roster;
		next->lender = intent_ref(intent->lender ? intent->lender : intent);
	}
}

static void change_holds(struct intent *next, const struct intent *intent,
			 const struct intent_change *change)
{
	bool given = change->kind == INTENT_HOLDS;

	next->hold_count = given ? change->holds.count : intent->hold_count;
	next->holds = lr_copy(given ? change->holds.records : intent->holds, next->hold_count,
			      sizeof(*next->holds));
}

static void change_lineage(struct lineage *lineage, const struct intent_change *change)
{
	if (change->kind == INTENT_M_KEY || change->kind == INTENT_FORMER_KEYS ||
	    change->kind == INTENT_COPY)
		return;
	lineage->revision++;
	if (change->promised) {
		lineage->promise_epoch = LR_MAX(lineage->promise_epoch, lineage->epoch);
		lineage->promises++;
	}
	if (change->kind == INTENT_LINEAGE && change->lineage.epoch)
		lineage->epoch = change->lineage.epoch;
	if (change->kind == INTENT_LINEAGE && change->lineage.reach)
		lineage->reach = change->lineage.reach;
}

static void change_eras(struct intent *next, const struct intent *intent)
{
	const struct lineage *before = &intent->lineage;

	next->eras = lr_alloc(INTENT_MAX_ERAS, sizeof(*next->eras));
	if (next->lineage.promise_epoch != before->promise_epoch)
		next->eras[next->era_count++] =
			(struct era){ before->promise_epoch, before->promises };
	for (uint32_t i = 0; i < intent->era_count && next->era_count < INTENT_MAX_ERAS; i++)
		next->eras[next->era_count++] = intent->eras[i];
}

bool intent_descends_from(const struct intent *intent, const struct lineage *lineage)
{
	struct era era = { intent->lineage.promise_epoch, intent->lineage.promises };

	for (uint32_t i = 0; i < intent->era_count && era.epoch != lineage->promise_epoch; i++)
		era = intent->eras[i];
	return !lineage->promises ||
	       (era.epoch == lineage->promise_epoch && era.promises >= lineage->promises);
}

struct intent *intent_apply(struct intent *intent, const struct intent_change *change)
{
	struct intent *next = intent_new();
	struct intent *from = change->kind == INTENT_COPY ? change->copy : intent;

	next->sequence = intent->sequence + 1;
	change_m_keys(next, intent, change);
	change_former_keys(next, intent, change);
	next->lineage = from->lineage;
	change_lineage(&next->lineage, change);
	change_eras(next, from);
	change_leases(next, from,
		      change->kind == INTENT_LEASES ? change : &(struct intent_change){ 0 });
	change_drains(next, from,
		      change->kind == INTENT_DRAINS || change->kind == INTENT_ROSTER
			      ? change
			      : &(struct intent_change){ 0 });
	change_tenants(next, from, change);
	change_roster(next, from, change);
	change_holds(next, from, change);
	next->wary_until_ms =
		change->kind == INTENT_WARINESS ? change->wary_until_ms : from->wary_until_ms;
	if (change->kind == INTENT_SWITCH_ORDER)
		set_order(next, change->order.guids, change->order.count, change->order.engines);
	else
		set_order(next, from->switch_order, from->order_count, from->engines);
	intent_unref(intent);
	return next;
}

/* Takes them, if all were free. */
static bool take_lids(bool *taken, const struct lease_record *lease)
{
	size_t count = 1U << lease->lmc;

	if (memchr(taken + lease->lid, true, count))
		return false;
	memset(taken + lease->lid, true, count);
	return true;
}

void intent_add_spare_leases(struct intent *intent, const struct intent *other)
{
	struct lease_record *leases =
		lr_alloc((size_t)intent->lease_count + other->lease_count, sizeof(*leases));
	struct lr_keyed *ports = lr_alloc(intent->lease_count, sizeof(*ports));
	bool *taken = lr_alloc(LR_LID_LIMIT, sizeof(*taken));
	uint32_t count = 0;

	for (uint32_t i = 0; i < intent->lease_count; i++) {
		ports[i].key = intent->leases[i].port_guid;
		memset(taken + intent->leases[i].lid, true, 1U << intent->leases[i].lmc);
	}
	lr_sort_keyed(ports, intent->lease_count);
	for (uint32_t i = 0; i < other->lease_count; i++)
		if (!taken[other->leases[i].lid] &&
		    lr_last_keyed(ports, intent->lease_count, other->leases[i].port_guid) ==
			    LR_NONE &&
		    take_lids(taken, &other->leases[i]))
			leases[count++] = other->leases[i];
	for (uint32_t i = 0; i < intent->lease_count; i++)
		leases[count++] = intent->leases[i];
	free(intent->leases);
	intent->leases = leases;
	intent->lease_count = count;
	free(ports);
	free(taken);
}
