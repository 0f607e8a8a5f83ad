#include "command/past.h"

#include "command/answers.h"

#include <errno.h>
#include <stdlib.h>

#define LAST_MS INT64_C(99999999999999) /* so that no sum of times overflows */

static int load_instant(struct view *view, int64_t at_ms, struct lr_error *error)
{
	struct snapshot parts = { .local_end = LR_NONE };
	int failure = store_read_topology(view->database, at_ms, &view->topology, error);

	if (!failure && !view->topology->switch_count)
		parts.routes = lr_routes_new(view->topology, 0);
	else if (!failure)
		failure = traffic_read_routes(view->database, view->topology,
					      (struct window){ at_ms, at_ms }, NULL, &parts.routes,
					      error);
	parts.topology = view->topology;
	view->snapshot = failure ? NULL : snapshot_new(&parts);
	lr_routes_unref(parts.routes);
	return failure;
}

int past_load(struct view *view, const struct request *request, struct lr_error *error)
{
	bool instant = request->command->required & ARGUMENT_AT;
	int64_t since_ms = instant ? request->at_ms : request->since_ms;
	int64_t until_ms = instant ? request->at_ms : request->until_ms;

	if (since_ms < 0 || until_ms < 0 || since_ms > LAST_MS || until_ms > LAST_MS)
		return lr_fail(error, -EINVAL, "a time is out of range");
	if (since_ms > until_ms)
		return lr_fail(error, -EINVAL, "the time ends before it begins");
	if (!view->database)
		return lr_fail(error, -ENODATA, "only a daemon's files have a history");
	snapshot_unref(view->snapshot);
	lr_topology_unref(view->topology);
	view->snapshot = NULL;
	view->topology = NULL;
	return instant ? load_instant(view, since_ms, error)
		       : store_read_topology_during(view->database, since_ms, until_ms,
						    &view->topology, error);
}

enum gap_reason past_open_gap(const struct view *view)
{
	return view->daemon ? view->daemon->history_gap : GAP_NOT_MASTER;
}

json_t *json_history_gaps(const struct traffic *traffic)
{
	static const char *const reasons[GAP_REASONS] = {
		[GAP_NO_COUNTERS] = "no_counters", [GAP_NOT_MASTER] = "not_master",
		[GAP_NOT_WRITTEN] = "not_written", [GAP_CLOCK] = "clock",
		[GAP_DAMAGED] = "damaged",	   [GAP_BEFORE_HISTORY] = "before_history",
	};
	json_t *list = json_array();

	for (uint32_t i = 0; i < traffic->gap_count; i++) {
		const struct gap *gap = &traffic->gaps[i];

		json_array_append_new(list, json_pack("{s:I, s:I, s:s}", "since_ms",
						      (json_int_t)gap->when.since_ms, "until_ms",
						      (json_int_t)gap->when.until_ms, "reason",
						      reasons[gap->reason]));
	}
	return list;
}

static int answer_at(query_function *query, const struct view *view, const struct request *request,
		     json_t **result, struct lr_error *error)
{
	struct window instant = { request->at_ms, request->at_ms };
	struct traffic traffic;
	int failure =
		traffic_read_gaps(view->database, instant, past_open_gap(view), &traffic, error);

	if (!failure)
		failure = query(view, request, result, error);
	if (!failure)
		json_merge(*result, json_pack("{s:I, s:o}", "at_ms", (json_int_t)request->at_ms,
					      "gaps", json_history_gaps(&traffic)));
	traffic_clear(&traffic);
	return failure;
}

int query_links_at(const struct view *view, const struct request *request, json_t **result,
		   struct lr_error *error)
{
	return answer_at(query_links, view, request, result, error);
}

int query_trace_at(const struct view *view, const struct request *request, json_t **result,
		   struct lr_error *error)
{
	if (!view->snapshot->routes)
		return lr_fail(error, -ENODATA,
			       TRAFFIC_FILE_NAME " does not have the routes of that time");
	return answer_at(query_trace, view, request, result, error);
}
