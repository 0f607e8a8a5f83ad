#include "daemon/legacy.h"

#include "daemon/journal.h"

#include <stdlib.h>

enum { REGISTRY_DELAY_MS = 1000, HOLD_SLACK_MS = 1000 };

const struct registry *legacy_registry(struct legacy *legacy)
{
	if (legacy->outdated) {
		registry_free(&legacy->registry);
		sa_export(legacy->subnet->sa, &legacy->registry);
		legacy->outdated = false;
	}
	return &legacy->registry;
}

static void save(void *context)
{
	struct legacy *legacy = context;
	struct registry registry = registry_copy(legacy_registry(legacy));

	loop_timer_stop(legacy->save_timer);
	store_save_registry(legacy->subnet->store, &registry);
}

void legacy_open(struct legacy *legacy)
{
	legacy->save_timer = loop_timer_new(legacy->subnet->loop, save, legacy);
}

void legacy_close(struct legacy *legacy)
{
	loop_timer_free(legacy->save_timer);
	registry_free(&legacy->registry);
}

void legacy_note_registration(struct legacy *legacy)
{
	if (!legacy->outdated)
		store_apply(legacy->subnet->store,
			    &(struct intent_change){ .kind = INTENT_LINEAGE });
	legacy->outdated = true;
	if (!loop_timer_pending(legacy->save_timer))
		loop_timer_start(legacy->save_timer, REGISTRY_DELAY_MS * US_PER_MS);
}

void legacy_save_registry(struct legacy *legacy)
{
	if (loop_timer_pending(legacy->save_timer))
		save(legacy);
}

void legacy_replace_registry(struct legacy *legacy, const struct registry *registry)
{
	registry_free(&legacy->registry);
	legacy->registry = registry_copy(registry);
	legacy->outdated = false;
	if (!loop_timer_pending(legacy->save_timer))
		loop_timer_start(legacy->save_timer, REGISTRY_DELAY_MS * US_PER_MS);
}

void legacy_inherit(struct legacy *legacy)
{
	const struct registry *registry = legacy_registry(legacy);

	sa_publish(legacy->subnet->sa, NULL);
	sa_import(legacy->subnet->sa, registry);
	legacy->holds_due = true;
}

void legacy_restore_holds(struct legacy *legacy)
{
	struct subnet *subnet = legacy->subnet;
	const struct intent *intent = store_intent(subnet->store);

	if (!legacy->holds_due)
		return;
	legacy->holds_due = false;
	flaps_import(&subnet->fabric.flaps, intent->holds, intent->hold_count,
		     loop_now_us(subnet->loop), loop_wall_ms(subnet->loop));
	subnet->fabric.changed = true;
}

static bool same_hold(const struct hold_record *a, const struct hold_record *b)
{
	return a->node_guid == b->node_guid && a->port == b->port && a->flaps == b->flaps &&
	       a->for_errors == b->for_errors && a->until_ms < b->until_ms + HOLD_SLACK_MS &&
	       a->until_ms > b->until_ms - HOLD_SLACK_MS;
}

void legacy_record_holds(struct legacy *legacy)
{
	struct subnet *subnet = legacy->subnet;
	const struct intent *intent = store_intent(subnet->store);
	uint32_t count;
	struct hold_record *holds =
		flaps_export(&subnet->fabric.flaps, &count, loop_now_us(subnet->loop),
			     loop_wall_ms(subnet->loop));
	bool same = count == intent->hold_count;

	for (uint32_t i = 0; same && i < count; i++)
		same = same_hold(&intent->holds[i], &holds[i]);
	if (!same && !legacy->holds_due)
		store_apply(subnet->store,
			    &(struct intent_change){ INTENT_HOLDS, .holds = { holds, count } });
	free(holds);
}

struct relic {
	struct subnet *subnet;
	char *path, *copy, *winner;
	int result;
	struct lr_error error;
};

static void write_relic(void *context)
{
	struct relic *relic = context;

	relic->result = store_backup(relic->path, relic->copy, &relic->error);
}

static void tell_of_relic(void *context)
{
	struct relic *relic = context;

	if (relic->subnet->life != LIFE_FREEING)
		journal_event(
			relic->subnet, LOG_ERR, "changes_overruled", 0, 0,
			"drains or tenants were changed here without %s knowing, and its later "
			"ones prevail: %s%s",
			relic->winner, relic->result ? "" : "compare them with ours, in ",
			relic->result ? relic->error.text : relic->copy);
	free(relic->path);
	free(relic->copy);
	free(relic->winner);
	free(relic);
}

/* The store's worker takes its jobs in order, so the copy is made before the next write. */
void legacy_set_aside(struct legacy *legacy, const char *winner)
{
	const char *folder = legacy->subnet->config->state_dir;
	struct relic relic = { legacy->subnet, .path = lr_format("%s/" STORE_FILE_NAME, folder),
			       .copy = lr_format("%s/" STORE_FILE_NAME ".overruled", folder),
			       .winner = lr_format("%s", winner) };

	loop_run(legacy->subnet->loop, WORKER_STORE, write_relic, tell_of_relic,
		 lr_copy(&relic, 1, sizeof(relic)));
}
