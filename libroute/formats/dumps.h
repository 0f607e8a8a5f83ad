/* Writes routes in the files and formats of OpenSM, which other tools read. */
#ifndef LIBROUTE_DUMPS_H
#define LIBROUTE_DUMPS_H

#include "libroute/route/multicast.h"

struct lr_dump {
	const struct lr_routes *routes;
	const struct lr_multicast *multicast; /* or NULL */
	/* A switch's SL-to-VL map, laid out as in engine.h; NULL for the engine's own, if any. */
	uint64_t (*sl2vl)(const void *context, uint32_t sw, uint8_t in, uint8_t out);
	const void *context;
};

/*
 * Creates the folder if need be, and writes guid2lid, opensm-lfts.dump, opensm-subnet.lst,
 * opensm.fdbs and opensm.mcfdbs. Writes opensm-sl2vl.dump, opensm-ftree-ca-order.dump and
 * paths.dump where they apply, and removes those of an earlier run where they do not.
 */
int lr_write_dumps(const char *folder, const struct lr_dump *dump, struct lr_error *error);

/* As mkdir -p. */
int lr_make_folder(const char *path, struct lr_error *error);

#endif
