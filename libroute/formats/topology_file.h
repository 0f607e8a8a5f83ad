/* Topologies as text. */
#ifndef LIBROUTE_TOPOLOGY_FILE_H
#define LIBROUTE_TOPOLOGY_FILE_H

#include "libroute/formats/lines.h"
#include "libroute/topology/topology.h"

enum { LR_MAX_TOPOLOGY_BYTES = 256 << 20 };

/*
 * As lr_topology_read: the output of ibnetdiscover (plain, -g, -f, -p) or iblinkinfo, a .lst file
 * or ibsim's short form, whichever the content is.
 */
int lr_read_topology_lines(struct lr_lines *lines, struct lr_topology **topology);
/* The same from memory; `name` is for messages. */
int lr_parse_topology(const char *name, const void *text, size_t size,
		      struct lr_topology **topology, struct lr_error *error);

#endif
