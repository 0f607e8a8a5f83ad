#include "libroute/engine/load.h"

#include "libroute/engine/call.h"
#include "libroute/formats/vl_dumps.h"

#include <stdlib.h>

/* From a table by end to one by destination. */
static void take_paths(const struct lr_job *job, const uint8_t *by_end, uint8_t *table)
{
	const struct lr_input *input = &job->input;
	size_t end_count = job->request->topology->end_count;

	for (size_t sw = 0; sw < input->switch_count; sw++)
		for (uint32_t d = 0; d < input->dest_count; d++)
			*table++ = by_end[sw * end_count + job->dest_end[d]];
}

static void take_maps(const struct lr_routes *dumped, uint64_t *pairs)
{
	for (uint32_t sw = 0; sw < dumped->topology->switch_count; sw++) {
		lr_vl_map_get(dumped->vl_map, sw, pairs);
		pairs += lr_port_pairs(dumped->topology, sw);
	}
}

/* The base LID arrives too, so a lower LMC than the dump's costs only balance. */
static void fit_path_lids(const struct lr_job *job, uint8_t *offsets)
{
	const struct lr_input *input = &job->input;
	uint32_t highest = 0;

	for (size_t i = 0; i < (size_t)input->switch_count * input->dest_count; i++) {
		if (offsets[i] >> input->dest_lmc[i % input->dest_count]) {
			highest = LR_MAX(highest, offsets[i]);
			offsets[i] = 0;
		}
	}
	if (highest)
		lr_job_log(job, LR_LOG_WARNING,
			   "file: paths.dump needs LMC %d; its paths to LIDs that a port lacks "
			   "take the "
			   "base LID",
			   32 - __builtin_clz(highest));
}

static bool has_side_file(const char *path, enum lr_side_file side)
{
	char *name = lr_find_side_file(path, side);
	bool found = name;

	free(name);
	return found;
}

int lr_load_side_dumps(const struct lr_job *job, const char *path, struct lr_routes *routes,
		       struct lr_error *error)
{
	if (!has_side_file(path, LR_SIDE_PATHS) && !has_side_file(path, LR_SIDE_SL2VL))
		return 0;

	/* The paths name the LIDs that the ports had in the dump. */
	struct lr_routes *dumped = NULL;
	struct lr_remarks remarks;
	int status = lr_read_routes(path, routes->topology, &dumped, NULL, &remarks, error);

	if (!status && dumped->vl_map)
		take_maps(dumped, lr_output_table(job, routes, LR_TABLE_SL2VL, true));
	if (!status && dumped->path_sl)
		take_paths(job, dumped->path_sl,
			   lr_output_table(job, routes, LR_TABLE_PATH_SL, true));
	if (!status && dumped->path_lid) {
		take_paths(job, dumped->path_lid,
			   lr_output_table(job, routes, LR_TABLE_PATH_LID, true));
		fit_path_lids(job, routes->path_lid);
	}
	lr_routes_unref(dumped);
	return status;
}
