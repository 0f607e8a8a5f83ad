/* A topology in the formats of other programs. */
#ifndef IBSMCTL_EXPORT_H
#define IBSMCTL_EXPORT_H

#include "libroute/topology/topology.h"

#include <stdio.h>

void export_json(FILE *file, const struct lr_topology *topology);
void export_slurm(FILE *file, const struct lr_topology *topology);
void export_slurm_block(FILE *file, const struct lr_topology *topology);

/* False if the end is no host's port, or its description names no host. */
bool slurm_host_name(const struct lr_topology *topology, uint32_t end, char *name);
/* The hosts' ports that both leave out because their descriptions name no host. */
uint32_t slurm_nameless_ports(const struct lr_topology *topology);

#endif
