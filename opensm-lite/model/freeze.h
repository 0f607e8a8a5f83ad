/* From the live fabric to its immutable pictures. These only read devices, but for `index`. */
#ifndef MODEL_FREEZE_H
#define MODEL_FREEZE_H

#include "config/config.h"
#include "libroute/topology/builder.h"
#include "model/fabric.h"

/* A topology and the device behind each of its nodes. Good until the next discovery ends. */
struct frozen {
	struct lr_topology *topology;
	struct device **devices;
	uint32_t local_end;
};

/*
 * Takes what the manager reaches through usable devices. `builder` brings the absent ends, and
 * is used up.
 */
int fabric_freeze(struct fabric *fabric, const struct config *config,
		  const struct drain_record *drains, uint32_t drain_count,
		  struct lr_builder *builder, struct frozen *frozen, struct lr_error *error);
void frozen_clear(struct frozen *frozen);

/*
 * Brings the port states, MTUs and VLs of a topology that is not yet shared up to date, and takes
 * from each host a LID that it has not acknowledged. A switch cannot be routed without one: unless
 * it already carries traffic, it is marked to be left out, and the result is false.
 */
bool frozen_refresh(struct frozen *frozen);

struct details *frozen_details(const struct frozen *frozen, const struct fabric *fabric,
			       const struct config *config);

/* With the device's name; the text is "" if it has none. */
struct trouble device_first_trouble(const struct device *device, const struct config *config);

/* What the switches hold, as far as it is known. NULL if they hold nothing. */
struct lr_routes *frozen_routes(const struct frozen *frozen);
struct lr_multicast *frozen_multicast(const struct frozen *frozen);

#endif
