/* Writes routes in the files and formats of OpenSM, which other tools read. */
#ifndef LIBROUTE_DUMPS_H
#define LIBROUTE_DUMPS_H

#include "libroute/tables/multicast.h"

#include <stdio.h>

struct lr_dump {
	const struct lr_routes *routes;
	const struct lr_multicast *multicast; /* or NULL */
	/* A switch's SL-to-VL map, laid out as in engine.h; NULL for the engine's own, if any. */
	uint64_t (*sl2vl)(const void *context, uint32_t sw, uint8_t in, uint8_t out);
	const void *context;
	bool unproven; /* the tables then begin with a warning */
};

/* In the order in which they are written. */
enum lr_dump_file {
	LR_DUMP_GUID2LID,
	LR_DUMP_LFTS,
	LR_DUMP_SUBNET,
	LR_DUMP_FDBS,
	LR_DUMP_MCFDBS,
	LR_DUMP_SL2VL,
	LR_DUMP_HOST_ORDER,
	LR_DUMP_PATHS,
	LR_DUMP_FILES,
};

struct lr_dump_format {
	const char *name;
	void (*write_text)(FILE *file, const struct lr_dump *dump);
	const char *start; /* a pattern for fnmatch that the text of a dry run fits */
};

extern const struct lr_dump_format lr_dump_formats[LR_DUMP_FILES];

/* False for a file that these routes have nothing for. */
bool lr_dump_applies(const struct lr_dump *dump, enum lr_dump_file file);

/* As mkdir -p. */
int lr_make_folder(const char *path, struct lr_error *error);

#endif
