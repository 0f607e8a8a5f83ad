#include "query/query.h"

#include <syslog.h>

static const char *severity_name(int32_t priority)
{
	return priority <= LOG_ERR	 ? "error"
	       : priority == LOG_WARNING ? "warning"
	       : priority == LOG_NOTICE	 ? "notice"
					 : "info";
}

json_t *query_page_of_events(const struct view *view, const struct event_record *events,
			     uint32_t count)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++) {
		const struct event_record *event = &events[i];

		json_array_append_new(
			list,
			json_pack("{s:I, s:I, s:s, s:o, s:o*, s:o}", "id", (json_int_t)event->id,
				  "time_ms", (json_int_t)event->wall_ms, "severity",
				  severity_name(event->priority), "kind", json_text(event->kind),
				  "at",
				  event->node_guid
					  ? view_json_place(view, event->node_guid, event->port)
					  : NULL,
				  "text", json_text(event->text)));
	}
	return json_pack("{s:o, s:b}", "events", list, "more", count >= EVENTS_PER_PAGE);
}
