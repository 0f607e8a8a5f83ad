/* How the error counters have changed. */
#include "command/answers.h"
#include "libroute/topology/names.h"
#include "store/store.h"

#include <errno.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 10000 };

static json_t *describe_sample(const struct view *view, const struct counter_sample *sample)
{
	return json_pack("{s:I, s:o, s:o, s:I}", "time_ms", (json_int_t)sample->wall_ms, "at",
			 json_place(view, sample->node_guid, sample->port), "counter",
			 json_text(sample->counter), "total", (json_int_t)sample->value);
}

static int list_samples(const struct view *view, const struct view *past,
			const struct request *request, json_t **result, struct lr_error *error)
{
	const struct lr_topology *topology = view->topology;
	const char *name = request->name;
	struct lr_target target = { LR_NONE, LR_NONE };
	struct counter_sample *samples = NULL;
	uint32_t count = 0;
	int failure = name && *name ? lr_name_target(topology, name, &target, error) : 0;

	if (failure == -ENOENT && past->topology) {
		topology = past->topology;
		failure = lr_name_target(topology, name, &target, error);
	}
	if (!failure)
		failure = store_read_samples(
			view->database,
			target.node == LR_NONE ? 0 : topology->nodes[target.node].guid,
			target.port == LR_NONE ? -1 : topology->ports[target.port].number,
			request->since_ms, MOST_SAMPLES, &samples, &count, error);
	if (failure)
		return failure;

	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++) {
		bool present = lr_find_node(view->topology, samples[i].node_guid) != LR_NONE;

		json_array_append_new(list, describe_sample(present ? view : past, &samples[i]));
	}
	*result = json_pack("{s:o, s:b}", "samples", list, "more", count == MOST_SAMPLES);
	free(samples);
	return 0;
}

/* Samples outlive their node and the daemon, so the names of absent nodes are the history's too. */
int query_samples(const struct view *view, const struct request *request, json_t **result,
		  struct lr_error *error)
{
	struct view past = { 0 };

	store_read_topology(view->database, STORE_EVER, &past.topology, error);

	int failure = list_samples(view, &past, request, result, error);

	view_clear(&past);
	return failure;
}
