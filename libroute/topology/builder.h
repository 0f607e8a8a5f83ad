/* Collects nodes and cables in any order and freezes them into a topology. */
#ifndef LIBROUTE_BUILDER_H
#define LIBROUTE_BUILDER_H

#include "libroute/topology/topology.h"

struct lr_builder;

struct lr_builder *lr_builder_new(void);
/* Spares the copies of growing. Port 0 counts among the ports. */
struct lr_builder *lr_builder_with_room(uint32_t node_count, uint32_t port_count);
/* Starts from a topology, whose node indexes become the builder's, and its ends' LIDs. */
struct lr_builder *lr_builder_from(const struct lr_topology *topology);
void lr_builder_free(struct lr_builder *builder);

/* Copies the node and returns its number, counted from 0. */
uint32_t lr_builder_add_node(struct lr_builder *builder, const struct lr_node *node);

/*
 * For filling in; valid until the next node is added. The builder sets node, peer, end, number,
 * first_port, origin and aggregation. A switch's port GUID defaults to its node GUID.
 */
struct lr_node *lr_builder_node(struct lr_builder *builder, uint32_t node);
struct lr_port *lr_builder_port(struct lr_builder *builder, uint32_t node, uint8_t number);

/* Both ports must exist and be free, or already joined to each other. */
void lr_builder_connect(struct lr_builder *builder, uint32_t node, uint8_t number,
			uint32_t peer_node, uint8_t peer_number);
void lr_builder_disconnect(struct lr_builder *builder, uint32_t node, uint8_t number);
void lr_builder_remove_node(struct lr_builder *builder, uint32_t node);

/*
 * Ignored if that switch port is missing or has a cable, if a later call names it too, or if the
 * port GUID is present after all.
 */
void lr_builder_add_absent(struct lr_builder *builder, uint64_t port_guid, uint16_t lid,
			   uint8_t lmc, uint64_t switch_guid, uint8_t switch_port);

/* Frees the builder. Fails on a duplicate node or port GUID and beyond LR_MAX_SWITCHES. */
int lr_builder_finish(struct lr_builder *builder, struct lr_topology **topology,
		      struct lr_error *error);

/* Settles anew which links routes may use, after `avoid` changed in a topology not yet shared. */
void lr_choose_links(struct lr_topology *topology);

#endif
