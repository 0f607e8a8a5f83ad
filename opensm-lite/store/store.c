/* The side of the store that runs on the loop: it gathers changes for one job at a time. */
#include "store/clock.h"
#include "store/traffic.h"
#include "store/writer.h"

#include <stdlib.h>
#include <syslog.h>

#define EVENT_DELAY_US (100 * US_PER_MS)
#define WATCH_US US_PER_S
#define RETRY_US (5 * US_PER_S)

enum { PATIENCE_MS = 1000 };

struct commit {
	struct intent_change change;
	void (*done)(void *context, const struct lr_error *error);
	void *context;
};

struct store {
	struct loop *loop;
	struct store_options options;
	struct writer *writer;
	struct recorder *recorder;
	struct store_health health;
	struct intent *intent;
	uint64_t durable_sequence;
	int64_t last_event_id;
	int64_t wall_offset_ms;
	struct loop_timer *timer;

	struct job {
		struct batch batch;
		struct commit commit; /* without `done` if there is none */
		bool due;	      /* asked for, and not finished */
		bool durable;
		uint64_t sequence; /* of its intent */
	} running, next;

	struct loop_timer *wait_timer;
	void (*waited)(void *context);
	void *wait_context;
};

/* Wall time less monotonic time. It changes only when the wall clock steps. */
static int64_t wall_offset_ms(struct store *store)
{
	int64_t offset_ms =
		loop_wall_ms(store->loop) - (int64_t)(loop_now_us(store->loop) / US_PER_MS);

	if (llabs(offset_ms - store->wall_offset_ms) > CLOCK_SLACK_MS)
		store->wall_offset_ms = offset_ms;
	return store->wall_offset_ms;
}

/* A time that is yet to come was read before the wall clock stepped back. */
static int64_t monotonic_ms(struct store *store, int64_t wall_ms)
{
	int64_t now_ms = loop_wall_ms(store->loop);

	return LR_MIN(wall_ms, now_ms) - wall_offset_ms(store);
}

static void work(void *context)
{
	struct store *store = context;

	store->running.durable = writer_write(store->writer, &store->running.batch);
}

static void notice(struct store *store, int priority, const char *kind, char *text)
{
	if (store->options.notice)
		store->options.notice(store->options.context, priority, kind, text);
	free(text);
}

static void note_health(struct store *store)
{
	const struct store_health before = store->health, *health = &store->health;

	store->health = *writer_health(store->writer);
	if (health->damage[0] && strcmp(health->damage, before.damage) != 0)
		notice(store, LOG_ERR, "store_damaged", lr_format("%s", health->damage));
	if (health->failing && !before.failing)
		notice(store, LOG_ERR, "store_failing",
		       lr_format("cannot write " STORE_FILE_NAME
				 " (%s): the fabric is still managed, but drains and a "
				 "new M_Key are refused",
				 health->problem));
	if (!health->failing && before.failing)
		notice(store, LOG_NOTICE, "store_recovered",
		       lr_format(STORE_FILE_NAME " is up to date again"));
}

static void end_wait(void *context)
{
	struct store *store = context;

	store->waited(store->wait_context);
}

static void write_now(void *context);

static void finish(void *context)
{
	struct store *store = context;
	struct job *job = &store->running;
	struct lr_error error;

	note_health(store);
	lr_error_set(&error, STORE_FILE_NAME " cannot be written (%s)", store->health.problem);
	if (job->commit.done && job->durable)
		store->intent = intent_apply(store->intent, &job->commit.change);
	if (job->commit.done)
		job->commit.done(job->commit.context, job->durable ? NULL : &error);
	if (store->options.settled &&
	    (job->commit.done || (job->durable && job->sequence != store->durable_sequence)))
		store->options.settled(store->options.context);
	if (job->durable)
		store->durable_sequence = job->sequence;
	job->due = false;
	if (loop_timer_pending(store->wait_timer) && !store->next.due)
		loop_timer_start(store->wait_timer, 0);
	if (store->next.due)
		write_now(store);
	else if (store->health.failing)
		loop_timer_start(store->timer, RETRY_US);
	else if (store->next.batch.events.count)
		loop_timer_start(store->timer, EVENT_DELAY_US);
	else if (store->options.mode != STORE_IN_MEMORY)
		loop_timer_start(store->timer, WATCH_US);
}

static void write_now(void *context)
{
	struct store *store = context;
	struct batch *batch = &store->running.batch;

	store->next.due = true;
	if (store->running.due)
		return;
	store->running = store->next;
	store->next = (struct job){ 0 };
	batch->intent = intent_ref(store->intent);
	if (store->running.commit.done)
		batch->intent = intent_apply(batch->intent, &store->running.commit.change);
	store->running.sequence = batch->intent->sequence;
	batch->limits = store->options.limits;
	batch->now_ms = monotonic_ms(store, STORE_NOW);
	batch->wall_offset_ms = store->wall_offset_ms;
	loop_timer_stop(store->timer);
	loop_run(store->loop, WORKER_STORE, work, finish, store);
}

/* The history waits for the next retry of a file that fails. */
static void write_unless_failing(struct store *store)
{
	if (!store->health.failing)
		write_now(store);
}

int store_open(struct loop *loop, const struct store_options *options, struct store **opened,
	       struct registry *registry, struct lr_error *error)
{
	struct store *store =
		lr_copy(&(struct store){ .loop = loop, .options = *options }, 1, sizeof(*store));
	struct batch start = { .now_ms = monotonic_ms(store, STORE_NOW) };

	start.wall_offset_ms = store->wall_offset_ms;
	int result = writer_open(options, &start, &store->writer, registry, &store->last_event_id,
				 error);

	*opened = result ? NULL : store;
	if (result) {
		writer_close(store->writer);
		intent_unref(start.intent);
		free(store);
		return result;
	}
	store->intent = start.intent;
	store->recorder = recorder_new(loop, &store->options);
	store->timer = loop_timer_new(loop, write_now, store);
	store->wait_timer = loop_timer_new(loop, end_wait, store);
	store->next.batch.thorough = true;
	write_now(store);
	return 0;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	recorder_free(store->recorder);
	store->next.batch.thorough = true;
	write_now(store);
	loop_finish_jobs(store->loop);
	writer_close(store->writer);
	intent_unref(store->intent);
	loop_timer_free(store->timer);
	loop_timer_free(store->wait_timer);
	free(store->next.batch.events.items);
	free(store);
}

struct intent *store_intent(const struct store *store)
{
	return store->intent;
}

void store_apply(struct store *store, const struct intent_change *change)
{
	store->intent = intent_apply(store->intent, change);
	write_now(store);
}

void store_commit(struct store *store, const struct intent_change *change,
		  void (*done)(void *context, const struct lr_error *error), void *context)
{
	store->next.commit = (struct commit){ *change, done, context };
	write_now(store);
}

bool store_is_committing(const struct store *store)
{
	return store->next.commit.done || (store->running.due && store->running.commit.done);
}

bool store_is_durable(const struct store *store)
{
	return store->durable_sequence == store->intent->sequence;
}

void store_wait(struct store *store, void (*done)(void *context), void *context)
{
	int64_t age_ms = monotonic_ms(store, STORE_NOW) - store->running.batch.now_ms;
	bool hopeful = store->running.due && !store->health.failing && age_ms < PATIENCE_MS;

	store->waited = done;
	store->wait_context = context;
	loop_timer_start(store->wait_timer, hopeful ? PATIENCE_MS * US_PER_MS : 0);
}

void store_save_registry(struct store *store, struct registry *registry)
{
	if (store->next.batch.registry)
		registry_free(store->next.batch.registry);
	free(store->next.batch.registry);
	store->next.batch.registry = lr_copy(registry, 1, sizeof(*registry));
	*registry = (struct registry){ 0 };
	write_unless_failing(store);
}

void store_record_topology(struct store *store, struct lr_topology *topology)
{
	struct dated_topology dated = { lr_topology_ref(topology), monotonic_ms(store, STORE_NOW) };

	rows_add(&store->next.batch.topologies, &dated, sizeof(dated));
	write_unless_failing(store);
}

void store_add_event(struct store *store, struct event_record *event)
{
	event->id = ++store->last_event_id;
	struct event_record *row = rows_add(&store->next.batch.events, event, sizeof(*event));

	row->wall_ms = monotonic_ms(store, row->wall_ms);
	if (store->next.batch.events.count == 1 && !store->health.failing)
		loop_timer_start(store->timer, EVENT_DELAY_US);
}

void store_add_samples(struct store *store, const struct counter_sample *samples, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct counter_sample *row =
			rows_add(&store->next.batch.samples, &samples[i], sizeof(*row));

		row->wall_ms = monotonic_ms(store, row->wall_ms);
	}
	write_unless_failing(store);
}

void store_set_limits(struct store *store, const struct store_limits *limits)
{
	if (!memcmp(&store->options.limits, limits, sizeof(*limits)))
		return;
	store->options.limits = *limits;
	store->next.batch.thorough = true;
	write_unless_failing(store);
}

struct recorder *store_recorder(const struct store *store)
{
	return store->recorder;
}

const struct store_health *store_health(const struct store *store)
{
	return &store->health;
}
