/* How the error counters have changed. */
#include "command/answers.h"
#include "libroute/topology/names.h"
#include "store/store.h"

#include <stdlib.h>

enum { MOST_SAMPLES = 10000 };

static json_t *list_samples(const struct view *view, const struct counter_sample *samples,
			    uint32_t count)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(
			list,
			json_pack("{s:I, s:o, s:o, s:I}", "time_ms", (json_int_t)samples[i].wall_ms,
				  "at", json_place(view, samples[i].node_guid, samples[i].port),
				  "counter", json_text(samples[i].counter), "total",
				  (json_int_t)samples[i].value));
	return list;
}

int query_samples(const struct view *view, const struct request *request, json_t **result,
		  struct lr_error *error)
{
	const struct lr_topology *topology = view->topology;
	struct lr_thing thing = { LR_NONE, LR_NONE };
	struct counter_sample *samples = NULL;
	uint32_t count = 0;
	int failure = request->name && *request->name
			      ? lr_name_thing(topology, request->name, &thing, error)
			      : 0;

	if (failure)
		return failure;

	failure = store_read_samples(
		view->database, thing.node == LR_NONE ? 0 : topology->nodes[thing.node].guid,
		thing.port == LR_NONE ? -1 : topology->ports[thing.port].number, request->since_ms,
		MOST_SAMPLES, &samples, &count, error);
	if (!failure)
		*result = json_pack("{s:o, s:b}", "samples", list_samples(view, samples, count),
				    "more", count == MOST_SAMPLES);
	free(samples);
	return failure;
}
