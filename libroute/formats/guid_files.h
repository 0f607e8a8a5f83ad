/* Files with a GUID on each line, and # for comments: root lists and node-name maps. */
#ifndef LIBROUTE_GUID_FILES_H
#define LIBROUTE_GUID_FILES_H

#include "libroute/formats/lines.h"
#include "libroute/topology/topology.h"

enum { LR_MAX_GUID_FILE_BYTES = 16 << 20 };

/* In the order of the file; the caller frees them. */
int lr_read_guid_list(const char *path, struct lr_skipper skipper, uint64_t **guids,
		      uint32_t *count, struct lr_error *error);

struct lr_name_map;

/* Lines of `0x0002c90300795b94 "leaf-b"`. A GUID's first name holds; one without is passed over. */
int lr_read_name_map(const char *path, struct lr_skipper skipper, struct lr_name_map **map,
		     struct lr_error *error);
void lr_name_map_free(struct lr_name_map *map);
/* Clean text, or NULL if there is no such entry or no map. */
const char *lr_name_map_find(const struct lr_name_map *map, uint64_t guid);

/*
 * Renames the nodes of a topology that is not shared yet, by node GUID or else by a port's. An
 * aggregation node keeps its description, which is what marks it. `map` may be NULL.
 */
void lr_apply_name_map(const struct lr_name_map *map, struct lr_topology *topology);

#endif
