#include "command/answers.h"
#include "store/store.h"

#include <stdlib.h>
#include <string.h>
#include <syslog.h>

enum { EVENTS_PER_PAGE = 1000 };

static const char *severity_name(int32_t priority)
{
	return priority <= LOG_ERR	 ? "error"
	       : priority == LOG_WARNING ? "warning"
	       : priority == LOG_NOTICE	 ? "notice"
					 : "info";
}

/* These quote the policy files, or name a group or a tenant. */
static bool is_secret(const struct event_record *event)
{
	static const char *const kinds[] = { "policy", "reload_refused", "multicast_split",
					     "tenant" };

	for (size_t i = 0; i < LR_COUNT(kinds); i++)
		if (!strcmp(event->kind, kinds[i]))
			return true;
	return false;
}

static json_t *describe_page(const struct view *view, enum control_rank rank,
			     const struct event_record *events, uint32_t count)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++) {
		const struct event_record *event = &events[i];
		/* The event itself stays, since a reader pages by the last id that it has seen. */
		bool hidden = rank == RANK_GUEST && is_secret(event);
		json_t *at = event->node_guid && !hidden
				     ? json_place(view, event->node_guid, event->port)
				     : NULL;

		json_array_append_new(list,
				      json_pack("{s:I, s:I, s:s, s:o, s:o*, s:o}", "id",
						(json_int_t)event->id, "time_ms",
						(json_int_t)event->wall_ms, "severity",
						severity_name(event->priority), "kind",
						json_text(event->kind), "at", at, "text",
						json_text(hidden ? "(only for " SECRETS_READERS ")"
								 : event->text)));
	}
	return json_pack("{s:o, s:b}", "events", list, "more", count >= EVENTS_PER_PAGE);
}

/* After a burst, some events may be in neither the database nor memory for a moment. */
static bool would_skip_events(const struct view *view, int64_t after, int64_t since_ms)
{
	return view->event_count == VIEW_KEPT_EVENTS && view->events[0].id - 1 > after &&
	       view->events[0].wall_ms >= since_ms && !view->daemon->store.failing;
}

int query_events(const struct view *view, const struct request *request, json_t **result,
		 struct lr_error *error)
{
	int64_t after = request->after, since_ms = request->since_ms;
	struct event_record *events = NULL;
	uint32_t count = 0;
	int failure = 0;

	if (after < 0 && view->event_count)
		after = LR_MAX(view->events[view->event_count - 1].id + after, 0);
	if (!view->event_count || after < view->events[0].id - 1) {
		failure = store_read_events(view->database, after, since_ms, EVENTS_PER_PAGE,
					    &events, &count, error);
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
	*result = describe_page(view, request->rank, events, count);
	free(events);
	return 0;
}
