/* Fabrics with LIDs and routes, for the tests of the verifier, the scores and engine hosting. */
#ifndef TESTS_ROUTED_H
#define TESTS_ROUTED_H

#include "libroute/engine/route.h"
#include "libroute/topology/builder.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* `shape` is as for lr_generate. */
struct lr_topology *routed_fabric(const char *shape, uint64_t seed, uint8_t lmc);
struct lr_topology *routed_finish(struct lr_builder *builder);

/* Each takes over the topology. The first asserts that the engine's routes are verified. */
struct lr_routes *routed_by(struct lr_topology *topology, const char *engine);
/* Shortest paths by the lowest port, unverified. */
struct lr_routes *routed_shortest(struct lr_topology *topology);

/* The host with that rank on a switch, as an end. */
uint32_t routed_host(const struct lr_topology *topology, uint32_t sw, uint32_t rank);
/* Whether a packet arrives, and the ports that it leaves by. It shares no code with lr_walk. */
bool routed_walk(const struct lr_routes *routes, uint32_t from, uint32_t to, uint16_t dlid,
		 uint32_t exits[LR_MAX_HOPS], uint32_t *exit_count);
uint32_t routed_random(unsigned short seed[3], uint32_t below);
void assert_mentions(const char *text, const char *part);

#endif
