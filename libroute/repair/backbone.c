#include "libroute/repair/backbone.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

static bool add_cable(struct lr_cdg *cdg, uint8_t *backbone, uint32_t *parts, uint32_t link)
{
	const struct lr_topology *topology = cdg->topology;
	uint32_t back = topology->link_reverse[link];
	uint32_t near = topology->link_peer[back], far = topology->link_peer[link];
	struct lr_turn turns[4 * LR_MAX_PORTS];

	if (link > back || lr_sets_find(parts, near) == lr_sets_find(parts, far))
		return false;

	uint32_t count = lr_list_tree_turns(topology, backbone, link, turns);

	count += lr_list_tree_turns(topology, backbone, back, turns + count);
	if (!lr_cdg_admit(cdg, turns, count)) {
		/* Some turns may have been refused for others that are now gone again. */
		lr_cdg_reconsider(cdg);
		return false;
	}
	backbone[link] = backbone[back] = true;
	return lr_sets_join(parts, near, far);
}

bool lr_mend_backbone(struct lr_cdg *cdg, uint8_t *backbone)
{
	const struct lr_topology *topology = cdg->topology;
	uint8_t *old = lr_copy(backbone, topology->link_count, 1);
	uint32_t *parts = lr_sets_new(topology->switch_count);
	uint32_t missing = topology->switch_count - 1;

	memset(backbone, 0, topology->link_count);
	for (uint32_t link = 0; link < topology->link_count; link++)
		missing -= old[link] && add_cable(cdg, backbone, parts, link);
	for (uint32_t link = 0; link < topology->link_count && missing; link++)
		missing -= !old[link] && add_cable(cdg, backbone, parts, link);
	free(parts);
	free(old);
	return !missing;
}

uint32_t lr_walk_backbone(const struct lr_routes *routes, uint32_t root, uint32_t *order,
			  uint32_t *towards)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t count = 1;

	towards[order[0] = root] = LR_NONE;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = order[i];

		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			if (!routes->backbone[l] || l == towards[sw])
				continue;
			order[count++] = topology->link_peer[l];
			towards[topology->link_peer[l]] = topology->link_reverse[l];
		}
	}
	return count;
}

uint8_t *lr_read_backbone(const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	uint8_t *backbone = lr_alloc(topology->link_count, 1);
	uint16_t lid = topology->ends[0].lid;

	for (uint32_t sw = 1; sw < topology->switch_count && lid < routes->lid_count; sw++)
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			if (topology->link_port[l] == lr_lft(routes, sw)[lid])
				backbone[l] = backbone[topology->link_reverse[l]] = true;
	return backbone;
}

void lr_write_backbone(struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t *order = lr_alloc(topology->switch_count, sizeof(*order));
	uint32_t *towards = lr_alloc(topology->switch_count, sizeof(*towards));

	for (uint32_t i = lr_walk_backbone(routes, 0, order, towards); --i;)
		lr_lft(routes, order[i])[topology->ends[0].lid] =
			topology->link_port[towards[order[i]]];
	free(towards);
	free(order);
}
