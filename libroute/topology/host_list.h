/* Slurm's ranges of names: "node[001-064,100]", "rack[1-2]-gpu[0-7]". */
#ifndef LIBROUTE_HOST_LIST_H
#define LIBROUTE_HOST_LIST_H

#include "libroute/base/base.h"

/* The length of a list's first item, which ends at a comma outside brackets. */
size_t lr_host_list_item(const char *list);

/* How many names an item stands for, up to UINT32_MAX; 0 if its brackets hold no ranges. */
uint32_t lr_host_list_count(const char *item);

/* Writes name number `index` of them; it is never longer than the item. The last range runs
 * fastest. */
void lr_host_list_name(const char *item, uint32_t index, char *name);

/* Names that are gathered to be written as one list. It starts zeroed. */
struct lr_host_list {
	char **names;
	uint32_t count, capacity;
};

void lr_host_list_add(struct lr_host_list *list, const char *name);
/* Empties it. The result, for the caller to free, is sorted and has each name once. */
char *lr_host_list_finish(struct lr_host_list *list);

#endif
