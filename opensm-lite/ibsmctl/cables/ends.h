/* The cables of a list, with each end looked up in the fabric. */
#ifndef IBSMCTL_ENDS_H
#define IBSMCTL_ENDS_H

#include "ibsmctl/cables/sheet.h"
#include "libroute/topology/names.h"

struct listed_end {
	char *name;		/* with its adapter; "" if only a GUID is given */
	uint64_t guid;		/* or 0 */
	uint32_t number;	/* of its port; 0 if that is left open */
	struct lr_target *fits; /* the nodes that it may be; none if it is absent */
	uint32_t fit_count;
};

struct listed_cable {
	uint32_t row;
	struct listed_end ends[2];
	uint8_t lanes, speed; /* or 0 */
};

struct listed_cables {
	struct listed_cable *items;
	uint32_t count, capacity;
};

/* Clear them after a failure too. */
int listed_cables_read(struct listed_cables *cables, const struct sheet *sheet,
		       const struct lr_topology *fabric);
void listed_cables_clear(struct listed_cables *cables);

#endif
