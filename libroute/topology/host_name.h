/* What a node's description tells of its host. */
#ifndef LIBROUTE_HOST_NAME_H
#define LIBROUTE_HOST_NAME_H

#include "libroute/topology/host_list.h"
#include "libroute/topology/topology.h"

/* Copies `length` bytes without the blanks around them, and ends them. */
void lr_trim_name(char *to, const char *from, size_t length);

void lr_host_name(const struct lr_node *node, char name[LR_NAME_SIZE]);
/* "gpu07.example.org mlx5_0" becomes "gpu07 mlx5_0". Returns whether there was a domain. */
bool lr_drop_domain(char *name);
/* False for an adapter whose description does not tell its host. */
bool lr_is_named(const struct lr_node *node);
/* Adds the host of an adapter; or, if its description does not tell that, its GUID. */
void lr_list_host(struct lr_host_list *list, const char *description, uint64_t guid);

#endif
