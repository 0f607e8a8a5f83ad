/*
 * A global table of paths, as a researcher's algorithm gives it. A line is one path: its switches
 * in order, then the destination, by any name and with commas between. SWITCH:PORT picks the cable
 * that leaves the switch.
 */
#ifndef LIBROUTE_PATH_TABLE_H
#define LIBROUTE_PATH_TABLE_H

#include "libroute/topology/topology.h"

struct lr_given_path {
	uint32_t line;
	uint32_t source; /* a switch */
	uint32_t end;
	uint32_t first_hop, hop_count; /* it visits no switch twice, and stops at that of `end` */
};

/* Its indexes are those of the topology that it was read for. */
struct lr_path_table {
	struct lr_given_path *paths; /* by end, then by line; one for each source and end at most */
	uint32_t count;
	uint32_t *hops; /* the trunk ports that the paths leave by */
};

int lr_path_table_read(const char *file, const struct lr_topology *topology,
		       struct lr_path_table *table, struct lr_error *error);
void lr_path_table_clear(struct lr_path_table *table);

/* The descriptions of its switches and its destination, for the caller to free. */
char *lr_describe_path(const struct lr_topology *topology, const struct lr_path_table *table,
		       const struct lr_given_path *path);

#endif
