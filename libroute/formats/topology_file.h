/* Topologies as text. */
#ifndef LIBROUTE_TOPOLOGY_FILE_H
#define LIBROUTE_TOPOLOGY_FILE_H

#include "libroute/formats/lines.h"
#include "libroute/topology/topology.h"

enum { LR_MAX_TOPOLOGY_BYTES = 256 << 20 };

enum { LR_ERROR_COUNTERS = 12 }; /* the first of PortCounters, in its order */

/* Of a port that the topology has. A counter that the port lacks is 0. */
struct lr_error_counts {
	uint64_t node_guid;
	uint32_t port;
	bool rises; /* while the file was made; otherwise what the port held */
	uint32_t narrow[LR_ERROR_COUNTERS];
	uint64_t wide[LR_ERROR_COUNTERS];
};

struct lr_saved_counters {
	struct lr_error_counts *rows;
	uint32_t count, capacity;
};

/*
 * As lr_topology_read: the output of ibnetdiscover (plain, -g, -f, -p) or iblinkinfo, ibdiagnet's
 * db_csv or net_dump, a .lst file or ibsim's short form, whichever the content is. Adds to
 * `counters`, unless that is NULL; the caller frees its rows, also after a failure.
 */
int lr_read_topology_lines(struct lr_lines *lines, struct lr_topology **topology,
			   struct lr_saved_counters *counters);
/* Whether one of those formats can start so. */
bool lr_is_topology_line(const char *line);
/* As lr_topology_read, from memory; `name` is for messages. */
int lr_parse_topology(const char *name, const void *text, size_t size,
		      struct lr_topology **topology, struct lr_error *error);

#endif
