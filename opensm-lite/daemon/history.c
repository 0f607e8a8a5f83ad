#include "daemon/history.h"

#include "config/config.h"
#include "libroute/topology/names.h"
#include "query/query.h"
#include "store/store.h"

#include <errno.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 10000 };

static char *database_path(const struct view *view)
{
	return lr_format("%s/" STORE_FILE_NAME, view->config->state_dir);
}

static int64_t integer_at(const json_t *arguments, const char *key)
{
	return json_integer_value(json_object_get(arguments, key));
}

/* After a burst, some events may be in neither the database nor memory for a moment. */
static bool would_skip_events(const struct view *view, int64_t after, int64_t since_ms)
{
	return view->event_count == HISTORY_KEPT_EVENTS && view->events[0].id - 1 > after &&
	       view->events[0].wall_ms >= since_ms &&
	       !json_flag_at(json_object_get(view->daemon, "store"), "failing");
}

int history_events(const struct view *view, const json_t *arguments, json_t **result,
		   struct lr_error *error)
{
	int64_t after = integer_at(arguments, "after"),
		since_ms = integer_at(arguments, "since_ms");
	struct event_record *events = NULL;
	uint32_t count = 0;
	int failure = 0;

	if (after < 0 && view->event_count)
		after = LR_MAX(view->events[view->event_count - 1].id + after, 0);
	if (!view->event_count || after < view->events[0].id - 1) {
		char *path = database_path(view);

		failure = store_read_events(path, after, since_ms, EVENTS_PER_PAGE, &events, &count,
					    error);
		free(path);
	}
	if (failure && !view->event_count)
		return failure;
	if (count)
		after = events[count - 1].id;
	if (count < EVENTS_PER_PAGE && (failure || !would_skip_events(view, after, since_ms))) {
		events = lr_resize(events, count + view->event_count, sizeof(*events));
		for (uint32_t i = 0; i < view->event_count; i++)
			if (view->events[i].id > after && view->events[i].wall_ms >= since_ms)
				events[count++] = view->events[i];
	}
	*result = query_page_of_events(view, events, count);
	free(events);
	return 0;
}

static json_t *list_samples(const struct view *view, const struct counter_sample *samples,
			    uint32_t count)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(list, json_pack("{s:I, s:o, s:o, s:I}", "time_ms",
						      (json_int_t)samples[i].wall_ms, "at",
						      view_json_place(view, samples[i].node_guid,
								      samples[i].port),
						      "counter", json_text(samples[i].counter),
						      "total", (json_int_t)samples[i].value));
	return list;
}

int history_samples(const struct view *view, const json_t *arguments, json_t **result,
		    struct lr_error *error)
{
	const struct lr_topology *topology = view->topology;
	const char *name = json_text_at(arguments, "name");
	struct lr_thing thing = { LR_NONE, LR_NONE };
	struct counter_sample *samples = NULL;
	uint32_t count = 0;
	int failure = *name ? lr_name_thing(topology, name, &thing, error) : 0;

	if (failure)
		return failure;

	char *path = database_path(view);

	failure = store_read_samples(
		path, thing.node == LR_NONE ? 0 : topology->nodes[thing.node].guid,
		thing.port == LR_NONE ? -1 : topology->ports[thing.port].number,
		integer_at(arguments, "since_ms"), MOST_SAMPLES, &samples, &count, error);
	if (!failure)
		*result = json_pack("{s:o, s:b}", "samples", list_samples(view, samples, count),
				    "more", count == MOST_SAMPLES);
	free(samples);
	free(path);
	return failure;
}

/* A drained cable or switch is there to be unplugged, and then only the history knows its name. */
static int find_former_drain(const struct view *view, const char *name, uint32_t *index,
			     struct lr_error *error)
{
	char *path = database_path(view);
	int failure = -ENOENT;

	for (uint32_t i = 0; i < view->drain_count && failure == -ENOENT; i++) {
		struct lr_topology *then = NULL;
		struct lr_error unread;

		if (!store_read_topology(path, view->drains[i].since_ms, &then, &unread))
			failure = query_find_drain(view, then, name, index, error);
		lr_topology_unref(then);
	}
	free(path);
	return failure;
}

int history_drain(const struct view *view, const json_t *arguments, json_t **result,
		  struct lr_error *error)
{
	const char *name = json_text_at(arguments, "name");
	struct lr_error unnamed;
	uint32_t index = 0;
	int failure = query_find_drain(view, view->topology, name, &index, error);

	if (failure == -ENOENT)
		failure = find_former_drain(view, name, &index, error);
	if (!failure)
		*result = view_json_place(view, view->drains[index].node_guid,
					  view->drains[index].port);
	/* The manager says why something that is there cannot be undrained. */
	if (failure == -ENOENT && view->topology &&
	    !query_drain_target(view, arguments, result, &unnamed))
		return 0;
	return failure;
}
