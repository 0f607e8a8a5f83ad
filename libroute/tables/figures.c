#include "libroute/tables/figures.h"

#include <stdlib.h>
#include <string.h>

static uint32_t find_figure(const struct lr_routes *routes, const char *name)
{
	uint32_t at = 0;

	while (at < routes->figure_count && strcmp(routes->figures[at].name, name) != 0)
		at++;
	return at;
}

int64_t lr_figure(const struct lr_routes *routes, const char *name)
{
	uint32_t at = find_figure(routes, name);

	return at < routes->figure_count ? routes->figures[at].value : 0;
}

void lr_set_figure(struct lr_routes *routes, const char *name, int64_t value)
{
	struct lr_figure figure = { .value = value };

	lr_clean_text(figure.name, sizeof(figure.name), name, sizeof(figure.name));

	uint32_t at = find_figure(routes, figure.name);

	if (at == LR_MAX_FIGURES)
		return;
	routes->figures[at] = figure;
	routes->figure_count += at == routes->figure_count;
}

uint32_t lr_count_lids_used(const struct lr_routes *routes, bool in_ranges)
{
	const struct lr_topology *topology = routes->topology;
	uint64_t(*used)[2] = lr_alloc(topology->end_count, sizeof(*used));
	uint32_t sum = 0;

	for (uint32_t sw = 0; routes->path_lid && sw < topology->switch_count; sw++) {
		const uint8_t *offsets = routes->path_lid + (size_t)sw * topology->end_count;
		uint32_t count = lr_count_hosts(topology, sw) ? topology->end_count : 0;

		for (uint32_t e = 0; e < count; e++)
			used[e][offsets[e] / 64] |= (uint64_t)(topology->ends[e].sw != sw)
						    << offsets[e] % 64;
	}
	for (uint32_t e = 0; e < topology->end_count; e++) {
		uint32_t count =
			__builtin_popcountll(used[e][0] | 1) + __builtin_popcountll(used[e][1]);
		uint32_t lids = 1;

		while (lids < count)
			lids = in_ranges ? 2 * lids : count;
		sum += topology->ends[e].lid ? lids : 0;
	}
	free(used);
	return sum;
}
