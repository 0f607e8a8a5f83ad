/*
 * Destination renaming (Lopez, Flich and Duato, ICPP 2001). A switch has one entry for each LID, so
 * a source whose best legal path the base LID's routes give up takes another of the port's LIDs.
 */
#ifndef LIBROUTE_RENAME_H
#define LIBROUTE_RENAME_H

#include "libroute/search/search.h"

/* Conflicts are counted for each source switch with hosts and each destination host. */
struct lr_conflicts {
	int64_t avoided, renamed, unresolved;
	int64_t further_lids;	   /* that some path was renamed to */
	uint32_t most_lids_needed; /* by one port, were there enough */
};

/* For a search that is finished. Base LIDs keep their routes; `path_lid` starts zeroed. */
struct lr_conflicts lr_search_rename(struct lr_search *search, uint8_t *path_lid);

#endif
