/* The side of the store that runs on the loop: it turns calls into jobs for the writer. */
#include "libroute/formats/dumps.h"
#include "store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define EVENT_DELAY_US (100 * US_PER_MS)
#define RETRY_US (5 * US_PER_S)

struct store {
	struct loop *loop;
	struct writer *writer;
	int lock;
	struct loop_timer *event_timer, *retry_timer;
	struct store_health health;
	atomic_uint queued;
	int64_t last_event_id;
	struct rows events;
	uint32_t event_capacity;
};

struct job {
	struct store *store;
	struct change change;
	bool urgent; /* tries the file even if other jobs follow, or the last attempt failed */
	void (*done)(void *context, int status);
	void *context;
	int status;
	struct store_health health;
};

static void work(void *context)
{
	struct job *job = context;
	struct writer *writer = job->store->writer;
	bool last = atomic_fetch_sub(&job->store->queued, 1) == 1;

	writer_take(writer, &job->change);
	/* A burst of changes becomes one transaction, but each topology has its own time. */
	if (job->urgent ||
	    ((last || job->change.parts & PART_TOPOLOGY) && !writer_health(writer)->failing))
		job->status = writer_flush(writer);
	job->health = *writer_health(writer);
}

static void note_health(struct store *store, const struct store_health *health)
{
	store->health = *health;
	if (!health->failing)
		loop_timer_stop(store->retry_timer);
	else if (!loop_timer_pending(store->retry_timer))
		loop_timer_start(store->retry_timer, RETRY_US);
}

static void finish(void *context)
{
	struct job *job = context;

	note_health(job->store, &job->health);
	if (job->done)
		job->done(job->context, job->status);
	free(job);
}

static void submit(struct store *store, struct job request)
{
	struct job *job = lr_copy(&request, 1, sizeof(request));

	job->store = store;
	job->urgent |= job->done != NULL;
	job->change.wall_ms = loop_wall_ms(store->loop);
	job->change.events = store->events;
	store->events = (struct rows){ 0 };
	loop_timer_stop(store->event_timer);
	atomic_fetch_add(&store->queued, 1);
	loop_run(store->loop, LANE_STORE, work, finish, job);
}

static void submit_change(struct store *store, struct change change)
{
	submit(store, (struct job){ .change = change });
}

static void send_events(void *context)
{
	submit(context, (struct job){ 0 });
}

static void try_now(void *context)
{
	submit(context, (struct job){ .urgent = true });
}

/* A lock on the folder itself needs no disk space, and ends with the process. */
static int lock_folder(const char *directory, int *lock, struct lr_error *error)
{
	int result = lr_make_folder(directory, error);

	if (result)
		return result;
	*lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*lock < 0 || (access(directory, W_OK) && errno == EACCES))
		return lr_fail(
			error, -EACCES,
			"cannot use the state folder %s (%s): choose another with --state-dir",
			directory, strerror(errno));
	if (!flock(*lock, LOCK_EX | LOCK_NB))
		return 0;
	if (errno == EWOULDBLOCK)
		return lr_fail(error, -EBUSY,
			       "another opensm-lite is using the state folder %s: stop it, or give "
			       "each its own --state-dir",
			       directory);
	return lr_fail(error, -ENOLCK,
		       "cannot lock the state folder %s (%s): use a local file system", directory,
		       strerror(errno));
}

static void store_free(struct store *store)
{
	if (store->lock >= 0)
		close(store->lock);
	loop_timer_free(store->event_timer);
	loop_timer_free(store->retry_timer);
	free(store->events.items);
	free(store);
}

int store_open(struct loop *loop, struct log *log, const struct store_options *options,
	       struct store **opened, struct store_state *state, struct lr_error *error)
{
	struct store *store = lr_alloc(1, sizeof(*store));
	char *path = NULL;
	int result = 0;

	*opened = NULL;
	*state = (struct store_state){ 0 };
	store->loop = loop;
	store->lock = -1;
	if (options->mode != STORE_IN_MEMORY) {
		path = lr_format("%s/" STORE_FILE_NAME, options->directory);
		result = lock_folder(options->directory, &store->lock, error);
	}
	if (!result)
		result = writer_open(path, options, log, &store->writer, state,
				     &store->last_event_id, error);
	free(path);
	if (result) {
		store_free(store);
		return result;
	}
	store->event_timer = loop_timer_new(loop, send_events, store);
	store->retry_timer = loop_timer_new(loop, try_now, store);
	note_health(store, writer_health(store->writer));
	*opened = store;
	return 0;
}

void store_state_clear(struct store_state *state)
{
	free(state->leases);
	free(state->drains);
	free(state->switch_order);
	registry_free(&state->registry);
	*state = (struct store_state){ 0 };
}

void store_close(struct store *store)
{
	if (!store)
		return;
	do {
		try_now(store);
		loop_finish_jobs(store->loop);
	} while (store->events.count);
	writer_close(store->writer);
	store_free(store);
}

static struct rows copy_rows(const void *items, uint32_t count, size_t size)
{
	return (struct rows){ lr_copy(items, count, size), count };
}

void store_save_leases(struct store *store, const struct lease_record *leases, uint32_t count,
		       const uint64_t *removed_guids, uint32_t removed_count,
		       void (*done)(void *context, int status), void *context)
{
	struct change change = {
		.parts = count || removed_count ? PART_LEASES : 0,
		.leases = copy_rows(leases, count, sizeof(*leases)),
		.removed_leases = copy_rows(removed_guids, removed_count, sizeof(*removed_guids)),
	};

	submit(store, (struct job){ .change = change, .done = done, .context = context });
}

void store_save_m_key(struct store *store, uint64_t m_key, void (*done)(void *context, int status),
		      void *context)
{
	struct change change = { .parts = PART_M_KEYS, .m_key = m_key };

	submit(store, (struct job){ .change = change, .done = done, .context = context });
}

void store_save_drains(struct store *store, const struct drain_record *drains, uint32_t count)
{
	submit_change(store, (struct change){ PART_DRAINS, .drains = copy_rows(drains, count,
									       sizeof(*drains)) });
}

void store_save_registry(struct store *store, const struct registry *registry)
{
	submit_change(store, (struct change){ PART_REGISTRY, .registry = registry_copy(registry) });
}

void store_save_switch_order(struct store *store, const uint64_t *guids, uint32_t count,
			     const char *engines)
{
	struct change change = { PART_ORDER, .order = copy_rows(guids, count, sizeof(*guids)) };

	snprintf(change.engines, sizeof(change.engines), "%s", engines);
	submit_change(store, change);
}

void store_record_topology(struct store *store, struct lr_topology *topology)
{
	submit_change(store,
		      (struct change){ PART_TOPOLOGY, .topology = lr_topology_ref(topology) });
}

void store_add_event(struct store *store, struct event_record *event)
{
	struct rows *events = &store->events;

	event->id = ++store->last_event_id;
	events->items =
		lr_grow(events->items, events->count, &store->event_capacity, sizeof(*event));
	((struct event_record *)events->items)[events->count++] = *event;
	if (events->count == 1)
		loop_timer_start(store->event_timer, EVENT_DELAY_US);
}

void store_add_samples(struct store *store, const struct counter_sample *samples, uint32_t count)
{
	submit_change(store,
		      (struct change){ .samples = copy_rows(samples, count, sizeof(*samples)) });
}

void store_set_limits(struct store *store, const struct store_limits *limits)
{
	submit_change(store, (struct change){ PART_LIMITS, .limits = *limits });
}

const struct store_health *store_health(const struct store *store)
{
	return &store->health;
}
