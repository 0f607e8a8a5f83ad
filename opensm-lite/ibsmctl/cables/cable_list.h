/* A cable list as people keep it, or topoconfig.conf. */
#ifndef IBSMCTL_CABLE_LIST_H
#define IBSMCTL_CABLE_LIST_H

#include "ibsmctl/cables/sheet.h"
#include "libroute/topology/topology.h"

/*
 * The topology that the list describes. What it names has the GUIDs that it has in `fabric`, and
 * what it leaves open, such as which adapter of a host, is as in `fabric` where that fits.
 */
int cable_list_topology(const struct sheet *sheet, const struct lr_topology *fabric,
			struct lr_topology **planned);

#endif
