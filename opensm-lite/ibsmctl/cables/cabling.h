/* What --expect is given: a saved topology, or a cable list. */
#ifndef IBSMCTL_CABLING_H
#define IBSMCTL_CABLING_H

#include "ibsmctl/cables/sheet.h"
#include "libroute/topology/topology.h"

/* One of the two. A list is understood only beside the fabric: see cable_list_topology. */
struct cabling {
	struct lr_topology *topology;
	struct sheet list;
};

/* Starts zeroed. Clear it after a failure too. */
int cabling_read(struct cabling *cabling, struct lr_lines *lines);
void cabling_clear(struct cabling *cabling);

#endif
