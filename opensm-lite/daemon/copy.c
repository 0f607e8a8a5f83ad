/* The hooks only take note. One review, on a timer, does whatever is due. */
#include "daemon/copy.h"

#include "config/drift.h"
#include "config/tenants.h"
#include "daemon/journal.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define TICK_US (250 * US_PER_MS)
#define STALL_US (4 * TICK_US)
#define STORING_PATIENCE_US (2 * US_PER_S)  /* with a standby, before it is out of step */
#define PULLING_PATIENCE_US (30 * US_PER_S) /* with a twin that has newer state, and gives none */
#define FIRST_REST_US (20 * US_PER_MS)
#define MOST_SKEW_MS (INT64_C(1000) * 365 * 24 * 3600 * 1000) /* between two managers' clocks */

enum { AUTHOR_BITS = 16, MOST_DOUBLINGS = 8 };

const struct lr_error copy_deposed = { "another manager has been master meanwhile, and may not "
				       "have this change: repeat it at the master" };

static uint64_t now_us(const struct copy *copy)
{
	return LR_MAX(loop_now_us(copy->subnet->loop), 1);
}

void copy_poke(struct copy *copy)
{
	if (copy->timer && (copy->twins || copy->reigning != is_master(copy->subnet)))
		loop_timer_start(copy->timer, 0);
}

static bool is_confidential(const struct copy *copy)
{
	struct lr_error why_not;

	return !tenants_check_keys(copy->subnet->config, &why_not);
}

/* Each reign needs a later epoch, so one near the end of their range would be the last for good. */
static bool is_credible(const struct copy *copy, const struct lineage *lineage)
{
	return (int64_t)(LR_MAX(lineage->epoch, lineage->promise_epoch) >> AUTHOR_BITS) <
	       loop_wall_ms(copy->subnet->loop) + MOST_SKEW_MS;
}

/* Under keys that anybody has, no honest twin sends tenants. */
static bool is_acceptable(const struct copy *copy, const struct image *image)
{
	return is_credible(copy, &image->intent->lineage) &&
	       !(image->confidential && tenants_keys_are_well_known(copy->subnet->config));
}

static struct twin *find(const struct copy *copy, uint64_t guid)
{
	struct twin *twin;

	LL_SEARCH_SCALAR(copy->twins, twin, guid, guid);
	return twin;
}

static void twin_free(struct copy *copy, struct twin *twin)
{
	LL_DELETE(copy->twins, twin);
	image_clear(&twin->agreed.image);
	image_clear(&twin->offered.image);
	image_clear(&twin->pulled.image);
	free(twin->settings);
	free(twin->drift);
	free(twin);
}

static bool has_newer_state(const struct copy *copy, const struct twin *twin)
{
	return is_master(copy->subnet) && twin_is_present(copy, twin) &&
	       copy_worth_taking(copy, twin, &twin->beacon.lineage);
}

static bool is_catching_up(const struct copy *copy)
{
	for (const struct twin *twin = copy->twins; twin; twin = twin->next) {
		bool hopeful = !twin->wanted_since_us ||
			       now_us(copy) - twin->wanted_since_us < PULLING_PATIENCE_US;

		if ((twin->unsure && twin_is_present(copy, twin)) ||
		    (hopeful && has_newer_state(copy, twin)))
			return true;
	}
	return false;
}

static struct beacon beacon_for(const struct copy *copy, const struct twin *twin)
{
	struct beacon beacon = { *copy_lineage(copy), copy->settings_digest, 0 };

	if (!is_master(copy->subnet))
		beacon.flags = store_is_durable(copy->subnet->store) ? BEACON_STORED : 0;
	else if (copy->reigning && !is_catching_up(copy))
		beacon.flags = BEACON_REIGNS;
	if (copy->reigning && twin && !twin->lapsed && twin->stored.epoch == beacon.lineage.epoch)
		beacon.flags |= BEACON_IN_STEP;
	return beacon;
}

static void describe(void *context, uint64_t guid, struct beacon *beacon)
{
	struct twin *twin = find(context, guid);

	*beacon = beacon_for(context, twin);
	if (twin)
		twin->told = *beacon;
}

/* Hosts register with a master that is no twin, and we learn nothing of it. */
static void note_master(struct copy *copy, bool is_twin)
{
	if (!is_twin && !copy->without_twin) {
		legacy_replace_registry(&copy->legacy, &(struct registry){ 0 });
		for (struct twin *twin = copy->twins; twin; twin = twin->next)
			twin->followed = false;
	}
	copy->without_twin = !is_twin;
}

static void heard(void *context, uint64_t guid, enum sm_state state, enum kinship kinship,
		  const struct beacon *beacon)
{
	struct copy *copy = context;
	struct twin *twin = find(copy, guid);

	if (!is_credible(copy, &beacon->lineage))
		return;
	if (state == SM_MASTER && copy->subnet->status.state == SM_STANDBY)
		note_master(copy, kinship == KIN_TWIN);
	if (!twin && kinship == KIN_NONE)
		return;
	if (!twin) {
		twin = lr_copy(&(struct twin){ .guid = guid }, 1, sizeof(*twin));
		LL_PREPEND(copy->twins, twin);
	}
	if ((beacon->flags & BEACON_STORED) && lineage_compare(&beacon->lineage, &twin->stored)) {
		twin->lapsed &= beacon->lineage.epoch != copy_lineage(copy)->epoch;
		twin->behind_since_us = is_master(copy->subnet) ? 0 : twin->behind_since_us;
	}
	if (beacon->flags & BEACON_STORED)
		twin->stored = beacon->lineage;
	twin->rival |= state == SM_MASTER && copy->reigning;
	/* With other settings, such as new keys, its next copy may hold more. */
	twin->followed &= beacon->settings == twin->beacon.settings;
	twin->kinship = kinship;
	twin->state = state;
	twin->beacon = *beacon;
	twin->heard_us = now_us(copy);
	twin->unsure = false;
	copy_poke(copy);
}

static void offer(void *context, uint64_t guid, struct document *document)
{
	struct copy *copy = context;
	struct twin *twin = find(copy, guid);

	if (document->kind == DOCUMENT_SETTINGS) {
		document->size = strlen(copy->settings);
		document->bytes = lr_copy(copy->settings, document->size, 1);
		return;
	}
	if (!twin)
		return;
	if (document->base && document->base == twin->offered.number) {
		image_clear(&twin->agreed.image);
		twin->agreed = twin->offered;
	} else {
		image_clear(&twin->offered.image);
	}
	twin->offered = (struct edition){ 0 };
	/* It asks again, for all. */
	if (document->base && document->base != twin->agreed.number)
		return;
	twin->offered =
		(struct edition){ image_new(store_intent(copy->subnet->store),
					    legacy_registry(&copy->legacy), is_confidential(copy)),
				  document->number };
	document->bytes = image_encode(&twin->offered.image,
				       document->base ? &twin->agreed.image : &(struct image){ 0 },
				       &document->size);
}

static void pulled(void *context, uint64_t guid, const struct document *document)
{
	struct copy *copy = context;
	struct twin *twin = find(copy, guid);
	struct image image = { 0 };

	if (!twin)
		return;
	if (document->kind == DOCUMENT_STATE) {
		if (document->bytes && document->base == twin->pulled.number)
			image_decode(document->bytes, document->size, &twin->pulled.image, &image);
		if (image.intent && !is_acceptable(copy, &image))
			image_clear(&image);
		image_clear(&twin->pulled.image);
		twin->pulled = (struct edition){ image, image.intent ? document->number : 0 };
		twin->unread = image.intent;
		twin->pulled_us = now_us(copy);
	} else if (document->bytes) {
		free(twin->settings);
		twin->settings =
			lr_format("%.*s", (int)document->size, (const char *)document->bytes);
		twin->settings_digest = drift_digest(twin->settings);
	}
	if (document->kind == DOCUMENT_STATE ? twin->unread : document->bytes != NULL)
		twin->failures = 0;
	else
		twin->rest_until_us =
			now_us(copy) + (FIRST_REST_US << LR_MIN(twin->failures, MOST_DOUBLINGS));
	twin->failures += twin->rest_until_us > now_us(copy);
	copy_poke(copy);
}

/* A master says that it reigns only once it has taken from us what it wants. */
static uint32_t worth_following(const struct copy *copy, const struct twin *twin,
				const struct lineage *theirs)
{
	const struct lineage *ours = copy_lineage(copy);

	if (twin != copy_master(copy) || !(twin->beacon.flags & BEACON_REIGNS) ||
	    theirs->epoch < ours->epoch)
		return 0;
	return TAKE_THE_REST | (lineage_compare_promises(theirs, ours) >= 0 ? TAKE_PROMISES : 0);
}

static bool has_new_drains(const struct intent *next, const struct intent *held)
{
	for (uint32_t i = 0; i < next->drain_count; i++)
		if (!drain_find(NULL, held->drains, held->drain_count, &next->drains[i], false))
			return true;
	return false;
}

static void adopt(struct copy *copy, struct twin *twin)
{
	struct subnet *subnet = copy->subnet;
	const struct image *image = &twin->pulled.image;
	const struct lineage *theirs = &image->intent->lineage;
	bool master = is_master(subnet);
	bool new_promises = lineage_compare_promises(theirs, copy_lineage(copy));
	uint32_t take = master ? copy_worth_taking(copy, twin, theirs)
			       : worth_following(copy, twin, theirs);

	bool followed = twin->followed, same_registry = image->same_registry && followed;

	twin->unread = twin->followed = false;
	if (!take)
		return;
	for (struct twin *other = copy->twins; other; other = other->next)
		other->followed = other == twin && !master;

	struct intent *merged = image_merge(image, store_intent(subnet->store), take);
	bool new_drains = has_new_drains(merged, store_intent(subnet->store));
	/*
	 * No lineage counts the drains of version 1.0.0, or those made while we were not master.
	 * Those that we have from this twin are its own to end, as it does for a forgotten switch.
	 */
	bool drops_drains =
		!new_promises && !followed && has_new_drains(store_intent(subnet->store), merged);

	if (drops_drains ||
	    ((take & TAKE_PROMISES) && !intent_descends_from(image->intent, copy_lineage(copy))))
		legacy_set_aside(&copy->legacy, twin_label(copy, twin).text);
	store_apply(subnet->store, &(struct intent_change){ INTENT_COPY, .copy = merged });
	intent_unref(merged);
	copy->promises_taken +=
		(new_promises || new_drains || drops_drains) && (take & TAKE_PROMISES);
	if ((take & TAKE_THE_REST) && !same_registry)
		legacy_replace_registry(&copy->legacy, &image->registry);
	twin->behind_since_us = 0;
	/* A standby's polls must leave them too, and it finds routes only when it sweeps. */
	if (!master && new_drains)
		copy->adopted(copy->context);
	if (!master)
		return;
	journal_event(subnet, LOG_NOTICE, "copy_taken", 0, 0, "%s has newer %s, which we take",
		      twin_label(copy, twin).text,
		      !(take & TAKE_THE_REST)		       ? "drains or tenants"
		      : new_promises && (take & TAKE_PROMISES) ? "state, drains or tenants included"
							       : "state");
	if ((take & TAKE_THE_REST) && copy->reigning)
		legacy_inherit(&copy->legacy);
	twin->rival = false;
	copy->epoch_is_due = true;
	copy->adopted(copy->context);
}

/* By the wall clock, so that reigns which never heard of each other are in order too. */
static void begin_epoch(struct copy *copy)
{
	struct subnet *subnet = copy->subnet;
	uint64_t last = LR_MAX(copy_lineage(copy)->epoch, copy_lineage(copy)->promise_epoch);
	uint64_t guid = subnet->transport->port_guid;
	uint16_t author = guid ^ guid >> 16 ^ guid >> 32 ^ guid >> 48;

	for (struct twin *twin = copy->twins; twin; twin = twin->next) {
		last = LR_MAX(last, twin->beacon.lineage.epoch);
		twin->rival = false;
	}

	uint64_t ms = LR_MAX((last >> AUTHOR_BITS) + 1, (uint64_t)loop_wall_ms(subnet->loop));

	store_apply(subnet->store,
		    &(struct intent_change){ INTENT_LINEAGE,
					     .lineage.epoch = ms << AUTHOR_BITS | author });
	if (!copy->reigning)
		legacy_inherit(&copy->legacy);
	copy->reigning = true;
	copy->epoch_is_due = false;
}

static void pull_what_is_due(struct copy *copy, struct twin *twin)
{
	struct subnet *subnet = copy->subnet;
	const struct lineage *ours = copy_lineage(copy), *theirs = &twin->beacon.lineage;
	bool follows = worth_following(copy, twin, theirs) &&
		       (lineage_compare(theirs, ours) || !twin->followed);
	/* Promises wait for us. The rest comes in batches, and not faster than we store it. */
	bool urgent = !twin->followed || lineage_compare_promises(theirs, ours) > 0;
	uint64_t pause_us = !store_is_durable(subnet->store) ? STALL_US : urgent ? 0 : TICK_US;

	if (!has_newer_state(copy, twin))
		twin->wanted_since_us = 0;
	else if (!twin->wanted_since_us)
		twin->wanted_since_us = now_us(copy);
	if (!twin_is_present(copy, twin) || twin->unread || now_us(copy) < twin->rest_until_us ||
	    ha_is_pulling(subnet->ha, twin->guid))
		return;
	if (twin->wanted_since_us || (follows && now_us(copy) >= twin->pulled_us + pause_us))
		ha_pull(subnet->ha, twin->guid, DOCUMENT_STATE, twin->pulled.number);
	else if (twin->beacon.settings != copy->settings_digest &&
		 twin->beacon.settings != twin->settings_digest)
		ha_pull(subnet->ha, twin->guid, DOCUMENT_SETTINGS, 0);
}

static void review_drift(struct copy *copy, struct twin *twin)
{
	bool differs = twin->beacon.settings != copy->settings_digest;
	char *drift = NULL;

	if (twin->kinship == KIN_OTHER_KEYS)
		drift = lr_format("m_key or sm_key");
	else if (differs && (!twin->settings || twin->settings_digest != twin->beacon.settings))
		return;
	else if (differs)
		drift = drift_compare(copy->settings, twin->settings);
	if (drift && *drift && (!twin->drift || strcmp(drift, twin->drift) != 0))
		journal_event(copy->subnet, LOG_WARNING, "config_drift", 0, 0,
			      "the settings of %s differ from ours in %s",
			      twin_label(copy, twin).text, drift);
	free(twin->drift);
	twin->drift = drift;
}

static void declare_lapsed(struct copy *copy, struct twin *twin, const char *reason)
{
	if (!twin->lapsed && copy->reigning && (twin->announced || twin_is_present(copy, twin)))
		journal_event(copy->subnet, LOG_WARNING, "standby_out_of_step", 0, 0,
			      "%s is out of step, as it %s: changes no longer wait for it",
			      twin_label(copy, twin).text, reason);
	twin->lapsed = true;
	twin->announced = false;
}

static void review_lag(struct copy *copy, struct twin *twin)
{
	const struct lineage *theirs = copy->reigning ? &twin->stored : &twin->beacon.lineage;

	if (!lineage_compare(theirs, copy_lineage(copy)))
		twin->behind_since_us = 0;
	else if (!twin->behind_since_us)
		twin->behind_since_us = now_us(copy);
	if (!twin_is_present(copy, twin)) {
		declare_lapsed(copy, twin,
			       twin->kinship == KIN_TWIN ? "is silent" : "has other keys");
	} else if (copy->reigning && !twin->announced && twin_holds(copy, twin, COPY_PROMISED)) {
		twin->lapsed = false;
		twin->announced = true;
		journal_event(copy->subnet, LOG_INFO, "standby_in_step", 0, 0, "%s is in step",
			      twin_label(copy, twin).text);
	}
}

static void tell_news(struct copy *copy, struct twin *twin)
{
	struct beacon beacon = beacon_for(copy, twin);

	if (twin_is_present(copy, twin) && (is_master(copy->subnet) || twin->state == SM_MASTER) &&
	    beacon.flags && memcmp(&beacon, &twin->told, sizeof(beacon)) != 0)
		ha_nudge(copy->subnet->ha, twin->guid);
}

static bool must_wait(struct copy *copy, enum copy_wait wait)
{
	struct copy_waiter *waiter = &copy->waiters[wait];
	bool waits = false;

	if (!is_master(copy->subnet))
		return wait == COPY_WHOLE && copy_master_is_catching_up(copy) &&
		       now_us(copy) - waiter->since_us < STORING_PATIENCE_US;
	if (!copy->reigning || is_catching_up(copy)) {
		waiter->since_us = now_us(copy);
		return copy->subnet->life == LIFE_RUNNING;
	}
	for (struct twin *twin = copy->twins; twin && wait != COPY_CAUGHT_UP; twin = twin->next) {
		if (twin->lapsed || twin_holds(copy, twin, wait))
			continue;
		if (now_us(copy) - waiter->since_us >= STORING_PATIENCE_US)
			declare_lapsed(copy, twin, "has not stored a change within 2 s");
		waits |= !twin->lapsed;
	}
	return waits;
}

/* While we stood still, a twin may have reigned. Its silence proves nothing then. */
static void note_stall(struct copy *copy)
{
	bool stalled = now_us(copy) - copy->reviewed_us > STALL_US;

	for (struct twin *twin = copy->twins; twin && stalled; twin = twin->next) {
		if (twin->lapsed || twin->heard_us > copy->reviewed_us)
			continue;
		twin->heard_us = now_us(copy);
		twin->unsure = true;
		twin->told = (struct beacon){ 0 };
	}
	copy->reviewed_us = now_us(copy);
}

static void review_twins(struct copy *copy)
{
	struct subnet *subnet = copy->subnet;
	struct twin *twin, *next;

	note_stall(copy);
	LL_FOREACH_SAFE (copy->twins, twin, next) {
		if (twin->kinship == KIN_NONE || !ha_knows(subnet->ha, twin->guid)) {
			declare_lapsed(copy, twin, "is gone");
			twin_free(copy, twin);
			continue;
		}
		/* A commit was judged by the intent as it is. */
		if (twin->unread && !store_is_committing(subnet->store))
			adopt(copy, twin);
		copy->epoch_is_due |= twin->beacon.lineage.epoch > copy_lineage(copy)->epoch;
	}
	if (is_master(subnet) && (!copy->reigning || copy->epoch_is_due) && !is_catching_up(copy))
		begin_epoch(copy);
	LL_FOREACH (copy->twins, twin) {
		pull_what_is_due(copy, twin);
		review_lag(copy, twin);
		review_drift(copy, twin);
		tell_news(copy, twin);
	}
	if (copy->twins)
		loop_timer_start(copy->timer, TICK_US);
}

static void review(void *context)
{
	struct copy *copy = context;

	review_twins(copy);
	for (int wait = 0; wait < COPY_WAIT_COUNT; wait++) {
		struct copy_waiter waiter = copy->waiters[wait];

		if (!waiter.done || must_wait(copy, wait))
			continue;
		copy->waiters[wait].done = NULL;
		waiter.done(waiter.context);
	}
}

void copy_await(struct copy *copy, enum copy_wait wait, void (*done)(void *context), void *context)
{
	review_twins(copy);
	copy->waiters[wait] = (struct copy_waiter){ done, context, now_us(copy) };
	if (must_wait(copy, wait))
		return;
	copy->waiters[wait].done = NULL;
	done(context);
}

void copy_follow_role(struct copy *copy)
{
	bool kin = false;

	for (struct twin *twin = copy->twins; twin; twin = twin->next) {
		kin |= twin->kinship == KIN_TWIN;
		twin->followed = twin->announced = twin->lapsed = false;
	}
	copy->reigning = false;
	note_master(copy, kin || copy->subnet->status.state != SM_STANDBY);
	loop_timer_start(copy->timer, 0);
}

void copy_record_fabric(struct copy *copy)
{
	const struct snapshot *snapshot = copy->subnet->snapshot;

	if (!copy->reigning || copy->legacy.holds_due || !snapshot)
		return;

	uint32_t reach = snapshot->topology->switch_count + snapshot->topology->end_port_count;

	legacy_record_holds(&copy->legacy);
	if (reach != copy_lineage(copy)->reach)
		store_apply(copy->subnet->store,
			    &(struct intent_change){ INTENT_LINEAGE, .lineage.reach = reach });
}

void copy_configure(struct copy *copy)
{
	free(copy->settings);
	copy->settings = drift_describe(copy->subnet->config, is_confidential(copy));
	copy->settings_digest = drift_digest(copy->settings);
	copy_poke(copy);
}

void copy_open(struct copy *copy)
{
	copy->legacy.subnet = copy->subnet;
	legacy_open(&copy->legacy);
	copy->timer = loop_timer_new(copy->subnet->loop, review, copy);
	ha_set_twin_hooks(copy->subnet->ha,
			  &(struct twin_hooks){ describe, heard, offer, pulled, copy });
}

void copy_close(struct copy *copy)
{
	while (copy->twins)
		twin_free(copy, copy->twins);
	legacy_close(&copy->legacy);
	loop_timer_free(copy->timer);
	free(copy->settings);
}
