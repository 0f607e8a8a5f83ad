/* A topology in the formats of other programs. */
#ifndef IBSMCTL_EXPORT_H
#define IBSMCTL_EXPORT_H

#include "libroute/topology/topology.h"

#include <stdio.h>

void export_json(FILE *file, const struct lr_topology *topology);
void export_slurm(FILE *file, const struct lr_topology *topology);
/* The hosts' ports that it leaves out because their descriptions name no host. */
uint32_t slurm_nameless_ports(const struct lr_topology *topology);

#endif
