/* What a table dump says, before anyone has decided whose LIDs they are. */
#ifndef LIBROUTE_LFT_DUMP_H
#define LIBROUTE_LFT_DUMP_H

#include "libroute/formats/lines.h"
#include "libroute/topology/topology.h"

struct lr_dumped_table {
	uint8_t *entries;
	uint32_t length;
	bool present;
};

struct lr_lft_dump {
	const struct lr_topology *topology;
	struct lr_dumped_table *tables; /* [switch] */
	uint64_t *guid_of_lid;		/* [LR_LID_LIMIT]: the port that the dump names, or 0 */
	struct lr_mft_dump *mfts;	/* the caller's, or NULL to pass over multicast tables */
	uint32_t table_count;
	uint32_t foreign_tables; /* of switches that the topology lacks */
	uint64_t foreign_guid;	 /* one of those */
	/* dump_fts leaves out the top LID if it begins a block. This is that LID, or 0. */
	uint16_t omitted_lid;
};

void lr_lft_dump_init(struct lr_lft_dump *dump, const struct lr_topology *topology);
void lr_lft_dump_clear(struct lr_lft_dump *dump);

int lr_lft_dump_add_file(struct lr_lft_dump *dump, const char *path, struct lr_error *error);
/* Reads a file, "-" or a folder, and fails unless every switch then has a table. */
int lr_lft_dump_read(struct lr_lft_dump *dump, const char *path, struct lr_error *error);

/* Visits each file that lr_lft_dump_read would read, until one returns a negative errno. */
typedef int lr_file_visitor(void *context, const char *path, struct lr_error *error);
int lr_visit_table_files(const char *path, lr_file_visitor *visit, void *context,
			 struct lr_error *error);

static inline uint8_t lr_dumped_entry(const struct lr_lft_dump *dump, uint32_t sw, uint32_t lid)
{
	return lid < dump->tables[sw].length ? dump->tables[sw].entries[lid] : LR_NO_ROUTE;
}

/* Dumps name a switch by its node GUID or by that of its port 0. Returns LR_NONE for neither. */
uint32_t lr_dumped_switch(const struct lr_topology *topology, uint64_t guid);

#endif
