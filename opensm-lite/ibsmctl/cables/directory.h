/* Finds the devices of the fabric as cable lists spell them. */
#ifndef IBSMCTL_DIRECTORY_H
#define IBSMCTL_DIRECTORY_H

#include "ibsmctl/cables/cells.h"
#include "libroute/topology/names.h"

struct directory {
	const struct lr_topology *fabric; /* borrowed */
	struct lr_names *names;
};

struct directory directory_open(const struct lr_topology *fabric);
void directory_close(struct directory *directory);

/* As lr_names_exactly; but a colon or slash may stand between a host and its adapter. */
struct lr_target *directory_find(const struct directory *directory, const char *name,
				 uint32_t *count);
bool directory_has(const struct directory *directory, const char *name);

/* A cell that has a device and then a port. */
struct joined_cell {
	size_t name_length; /* 0 if the cell is not of that kind */
	struct port_label port;
	bool is_marked; /* as in "leaf3:21"; "leaf3 21" and "leaf3-p21" might be mere names */
	bool is_known;	/* the fabric has the device; it does unless the port is marked */
};

struct joined_cell directory_split(const struct directory *directory, const char *cell);

#endif
