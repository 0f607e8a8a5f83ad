/*
 * Finds what an operator means. A NODE is, in this order of preference: a description; a node or
 * port GUID; a LID; a host name, which is a description's first word or the NAME in
 * "MF0;NAME:MODEL"; or a glob over either. Letter case counts only to break a tie. A port is
 * NODE:N, NODE/N or NODE[N]. A cable is either of its ports, or A--B for two nodes or ports.
 *
 * Failure is -ENOENT, or -ENOTUNIQ with the candidates in the message.
 */
#ifndef LIBROUTE_NAMES_H
#define LIBROUTE_NAMES_H

#include "libroute/topology/topology.h"

struct lr_target {
	uint32_t node;
	uint32_t port; /* an index into topology->ports; LR_NONE for the whole node */
};

int lr_name_target(const struct lr_topology *topology, const char *name, struct lr_target *target,
		   struct lr_error *error);
/* A switch, or a cabled port; an adapter will do if it has only one. */
int lr_name_end(const struct lr_topology *topology, const char *name, uint32_t *end,
		struct lr_error *error);

/* Everything that the name fits, in node order, for the caller to free. */
struct lr_target *lr_match_targets(const struct lr_topology *topology, const char *name,
				   uint32_t *count);

void lr_host_name(const struct lr_node *node, char name[LR_NAME_SIZE]);

#endif
