/* Keeps a spanning tree whose turns are all safe, so that every LID and group can be routed. */
#ifndef LIBROUTE_BACKBONE_H
#define LIBROUTE_BACKBONE_H

#include "libroute/proof/acyclic.h"

/*
 * Reserves the turns of a backbone in an acyclic graph, and joins its parts by links that fit.
 * Returns whether it then spans the switches. Cables whose turns do not fit are taken out of it.
 */
bool lr_mend_backbone(struct lr_cdg *cdg, uint8_t *backbone);

/* The switches as the backbone reaches them from `root`, and the link of each towards that. */
uint32_t lr_walk_backbone(const struct lr_routes *routes, uint32_t root, uint32_t *order,
			  uint32_t *towards);

/*
 * Our engines route the LID of switch 0 along the backbone, and repairs keep that up. So a manager
 * that takes over finds it in the switches. Returns the cables of that LID; the caller frees them.
 */
uint8_t *lr_read_backbone(const struct lr_routes *routes);
/* For one that spans, and whose turns are reserved. */
void lr_write_backbone(struct lr_routes *routes);

#endif
