/* Keeps a channel dependency graph free of cycles while its turns come and go. */
#ifndef LIBROUTE_ACYCLIC_H
#define LIBROUTE_ACYCLIC_H

#include "libroute/proof/cdg.h"

/*
 * Fills an empty graph from `lfts[switch][lid_count]` and from `multicast`, which may be NULL, and
 * returns it. If they have a cycle, frees it and returns NULL.
 */
struct lr_cdg *lr_cdg_keep_acyclic(struct lr_cdg *cdg, const uint8_t *const *lfts,
				   uint32_t lid_count, const struct lr_multicast *multicast);
/*
 * The turns, both ways, between a link and those that the switch it leaves has in a tree; at most
 * 2 * LR_MAX_PORTS. `tree[link]` marks either direction of a cable. Returns their number.
 */
uint32_t lr_list_tree_turns(const struct lr_topology *topology, const uint8_t *tree, uint32_t link,
			    struct lr_turn *turns);
/* Adds the turns between the links of a backbone, as far as they fit. */
void lr_cdg_reserve_backbone(struct lr_cdg *cdg, const uint8_t *backbone);
/* A filled graph for routes under their own map and link ranks, with the turns of their backbone.
 */
struct lr_cdg *lr_cdg_acyclic_of(const struct lr_routes *routes);

/*
 * Adds one use of each turn, or of none if that would close a cycle. A LID uses a turn once from
 * LR_FROM_SOURCES and, only in a graph with a map, once from each trunk that brings it.
 */
bool lr_cdg_admit(struct lr_cdg *cdg, const struct lr_turn *turns, uint32_t count);
void lr_cdg_release(struct lr_cdg *cdg, const struct lr_turn *turns, uint32_t count);
/* After turns were released: forgets the refusals, and renews the effort. */
void lr_cdg_reconsider(struct lr_cdg *cdg);
/* Takes all dependencies out. What it had will be quick to admit again. */
void lr_cdg_empty(struct lr_cdg *cdg);

#endif
