/* From the live fabric to its immutable pictures. Any thread, but where it is changed. */
#ifndef MODEL_DEVICE_MAP_H
#define MODEL_DEVICE_MAP_H

#include "config/config.h"
#include "libroute/topology/builder.h"
#include "model/fabric.h"

/* A topology and the device behind each of its nodes. Good until the next discovery ends. */
struct device_map {
	struct lr_topology *topology;
	struct device **devices;
	uint32_t local_end;
	bool as_found; /* the planner had nothing to change in the topology */
};

void fabric_prepare_map(struct fabric *fabric);
/*
 * Takes what the manager reaches through usable devices. `builder` brings the absent ends, and
 * is used up.
 */
int fabric_map(const struct fabric *fabric, const struct config *config, struct lr_builder *builder,
	       struct device_map *device_map, struct lr_error *error);
/* Gives each device of the fabric its `index`. */
void device_map_adopt(const struct device_map *device_map, struct fabric *fabric);
void device_map_clear(struct device_map *device_map);

/*
 * Brings the port states, MTUs and VLs of a topology that is not yet shared up to date, and takes
 * from each host a LID that it has not acknowledged. Returns whether it would be routed as before.
 */
bool device_map_refresh(const struct device_map *device_map);

/* A copy of a snapshot's details, with the troubles that the fabric has now. */
struct details *details_with_troubles(const struct snapshot *snapshot, const struct fabric *fabric,
				      const struct config *config);
struct details *device_map_details(const struct device_map *device_map, const struct fabric *fabric,
				   const struct config *config);

/* With the device's name; the text is "" if it has none. */
struct trouble device_first_trouble(const struct device *device, const struct config *config);

/* What the switches hold, as far as it is known. NULL if they hold nothing. */
struct lr_routes *device_map_routes(const struct device_map *device_map);
struct lr_multicast *device_map_multicast(const struct device_map *device_map);

#endif
