/*
 * The fabric that should be there: every node and cable that a master has seen, until it is
 * forgotten, moved or replaced. Part of the intent. Records are zeroed, and compared as bytes.
 */
#ifndef MODEL_ROSTER_H
#define MODEL_ROSTER_H

#include "libroute/topology/topology.h"

struct roster_node {
	uint64_t guid;
	uint64_t successor; /* or 0: the node that replaced it, which goes by this name too */
	int64_t gone_ms;    /* when it was missed; 0 while it is there, or replaced */
	uint8_t type;
	uint8_t port_count;
	char name[LR_NAME_SIZE];
	uint8_t unused[5];
};

/* Its first end is the adapter's; between two of a kind, the lower. */
struct roster_cable {
	uint64_t node_guid, peer_guid;
	uint8_t port, peer_port;
	uint8_t unused[6];
	uint64_t port_guid; /* of the first end; 0 for a trunk */
	int64_t gone_ms;
};

/* Each list is sorted by its function below. */
struct roster {
	struct roster_node *nodes;
	struct roster_cable *cables;
	uint32_t node_count, cable_count;
};

/* In any order. What is saved replaces any record with its key, even one that is removed. */
struct roster_change {
	struct roster saved, removed;
};

int roster_compare_nodes(const void *one, const void *other);
int roster_compare_cables(const void *one, const void *other);
const struct roster_node *roster_find(const struct roster *roster, uint64_t guid); /* or NULL */

struct roster roster_apply(const struct roster *roster, const struct roster_change *change);
void roster_clear(struct roster *roster);

/* For the lists of a change, which grow as needed. */
void roster_add_node(struct roster *list, const struct roster_node *node);
void roster_add_cable(struct roster *list, const struct roster_cable *cable);
bool roster_change_is_empty(const struct roster_change *change);
void roster_change_clear(struct roster_change *change);

/* As a node of a topology, for labels and builders. */
struct lr_node roster_describe(const struct roster_node *node);

#endif
