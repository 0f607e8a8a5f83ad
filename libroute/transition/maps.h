/* What an order of writes may take the switches' SL-to-VL tables to be. */
#ifndef LIBROUTE_MAPS_H
#define LIBROUTE_MAPS_H

#include "libroute/transition/order.h"

/* If not, routes that are proven have no cycle on one VL. */
bool lr_relies_on_maps(const struct lr_routes *routes);

/* At either end. */
static inline bool lr_cable_is_faulty(const struct lr_topology *topology, uint32_t port)
{
	const struct lr_port *near = &topology->ports[port];

	return near->peer != LR_NONE &&
	       (near->avoid | topology->ports[near->peer].avoid) & LR_PORT_FAULTY;
}

/* Whether no live trunk is known, or feared, to have other maps than the wanted ones. */
bool lr_maps_stay(const struct lr_order_request *request);

/* Those of the live trunks, for the wanted topology; NULL unless all are known. Unref it. */
struct lr_vl_map *lr_installed_map(const struct lr_order_request *request);

#endif
