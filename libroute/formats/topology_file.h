/* Topologies as text. */
#ifndef LIBROUTE_TOPOLOGY_FILE_H
#define LIBROUTE_TOPOLOGY_FILE_H

#include "libroute/formats/lines.h"
#include "libroute/topology/topology.h"

enum { LR_MAX_TOPOLOGY_BYTES = 256 << 20 };

/*
 * Reads the output of ibnetdiscover (plain, -g, -f, -p) or iblinkinfo, a .lst file or ibsim's
 * short form, whichever the content is. "-" is standard input.
 */
int lr_topology_read(const char *path, struct lr_topology **topology, struct lr_error *error);
int lr_read_topology_lines(struct lr_lines *lines, struct lr_topology **topology);
/* The same from memory; `name` is for messages. */
int lr_parse_topology(const char *name, const void *text, size_t size,
		      struct lr_topology **topology, struct lr_error *error);

/*
 * Writes what ibnetdiscover would print, with the LIDs of the ends. The first record is a host,
 * where ibsim attaches its clients. The caller checks the stream for errors.
 */
void lr_topology_write(FILE *file, const struct lr_topology *topology);

#endif
