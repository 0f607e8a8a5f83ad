/* Multicast tables, as dump_fts -M and ibroute -M print them, and as .mcfdbs files have them. */
#ifndef LIBROUTE_MFT_DUMP_H
#define LIBROUTE_MFT_DUMP_H

#include "libroute/formats/lines.h"
#include "libroute/tables/gaps.h"
#include "libroute/tables/multicast.h"

enum lr_mft_form { LR_MFT_NONE, LR_MFT_PORT_LIST, LR_MFT_MARKS, LR_MFT_MASKS };

struct lr_mft_dump {
	const struct lr_topology *topology;
	struct lr_branch *branches;
	uint32_t branch_count, branch_capacity;
	bool *present;	       /* [switch] */
	bool omits_empty;      /* a switch that it does not list has no entry */
	enum lr_mft_form form; /* of the table at hand */
	uint32_t sw;	       /* whose that is; LR_NONE if the topology lacks it */
	uint32_t next_mlid;
};

void lr_mft_dump_init(struct lr_mft_dump *dump, const struct lr_topology *topology);
void lr_mft_dump_clear(struct lr_mft_dump *dump);

/* Returns 1 if the line at hand is part of a multicast table, 0 if not, or a negative errno. */
int lr_mft_dump_parse(struct lr_mft_dump *dump, const struct lr_lines *lines);
/* Fails if the file has ended within a table that says where it ends. */
int lr_mft_dump_end_file(struct lr_mft_dump *dump, const struct lr_lines *lines);

/* For a copy of the topology. Notes which tables are lacking. */
struct lr_multicast *lr_mft_dump_finish(struct lr_mft_dump *dump, struct lr_topology *topology,
					struct lr_gaps *gaps);

#endif
