/* Makes fabrics of well-known shapes, for planning and for tests. */
#ifndef LIBROUTE_GENERATE_H
#define LIBROUTE_GENERATE_H

#include "libroute/topology/topology.h"

/*
 * For lr_generate, of <libroute/route.h>, `description` is a shape and any of its KEY=VALUE
 * parameters, separated by blanks:
 *
 *   fat-tree   levels=2 radix=8 pods=RADIX hosts=RADIX/2 parallel=1 rails=1
 *              (pods: the subtrees below the top level, which are leaves if there are two levels;
 *              hosts: on each leaf, whose other ports lead up; parallel: cables for each uplink;
 *              rails: the adapters of a host, each on a leaf of its own rail)
 *   rail       the same with rails=4
 *   ring       switches=7 hosts=2
 *   torus      sides=4x4 hosts=2
 *   hyperx     sides=4x4 hosts=2
 *   dragonfly  size=4 global=2 groups=SIZE*GLOBAL+1 hosts=2
 *   dragonfly+ groups=5 leaves=4 spines=LEAVES hosts=SPINES parallel=1
 *   slimfly    q=5 hosts=2
 *   random     switches=16 degree=4 hosts=2
 *
 * Every shape also takes failed=N or failed=P% (cables between switches that are missing; the
 * fabric stays connected), aggregation=1 (such a node on every switch) and speed=EDR.
 *
 * The seed shuffles the GUIDs and picks the random and the failed cables; with the same seed, a
 * fabric with failed cables is a part of the intact one. Hosts are named "node00000 mlx5_0" and so
 * on, switch by switch; switches "leaf0", "spine0", "core0" in a tree and "sw0" elsewhere. Ports
 * have no LID and no state.
 */

#endif
