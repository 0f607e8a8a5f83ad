/* Fat trees to alter, route and look at, for the tests of the ftree engine. */
#ifndef TESTS_FTREE_FABRIC_H
#define TESTS_FTREE_FABRIC_H

#include "libroute/engine/route.h"
#include "libroute/tables/score.h"
#include "libroute/topology/builder.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A generated fabric under alteration. Its switches have ports to spare. */
struct site {
	struct lr_topology *plan; /* as generated; its node numbers are the builder's */
	struct lr_builder *builder;
	uint8_t *added_ports; /* [switch] */
	uint32_t added_hosts;
};

struct site site_open(const char *description, uint64_t seed);
uint32_t site_switch(const struct site *site, const char *name);
void site_add_hosts(struct site *site, uint32_t sw, uint32_t count);
/* Of the generated hosts, leaves the first `count`. */
void site_keep_hosts(struct site *site, uint32_t sw, uint32_t count);
void site_add_cable(struct site *site, uint32_t sw, uint32_t other);
/* The port of the first generated cable from one switch to another. */
uint8_t site_port(const struct site *site, uint32_t sw, uint32_t other);
void site_set_speed(struct site *site, uint32_t sw, uint8_t port, uint8_t speed);
/* Returns the fabric, with LIDs. */
struct lr_topology *site_close(struct site *site, uint8_t lmc);

struct lr_topology *plain_fabric(const char *description, uint64_t seed);
uint32_t switch_named(const struct lr_topology *topology, const char *name);

/* Runs ftree, and fails the test unless the routes are flawless and come with both orders. */
struct lr_routes *route_request(struct lr_route_request request);
/* The same, taking over the topology. */
struct lr_routes *route_fabric(struct lr_topology *topology);
/* Takes over the routes. The score has no `loads`. */
struct lr_score score_routes(struct lr_routes *routes);
int64_t figure_of(const struct lr_routes *routes, const char *name);

#endif
