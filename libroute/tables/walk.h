/* Follows one packet through the tables. */
#ifndef LIBROUTE_WALK_H
#define LIBROUTE_WALK_H

#include "libroute/tables/routes.h"

enum lr_fate {
	LR_ARRIVES,
	LR_NO_ENTRY,	 /* the LFT has no route for it */
	LR_NO_SUCH_PORT, /* the entry names a port that the switch lacks */
	LR_NO_CABLE,
	LR_DROPPED,	 /* its SL maps to VL 15 */
	LR_MISDELIVERED, /* to another endport, which may be a switch's own */
	LR_CIRCLES,	 /* it is still under way when `hops` is full */
};

struct lr_hop {
	uint32_t port; /* that the packet leaves by: an index into topology->ports */
	uint32_t mbps;
	uint16_t mtu;
	uint8_t vl;
};

/* The caller fills in the first six. */
struct lr_path {
	uint32_t from, to; /* ends */
	uint16_t dlid;
	uint8_t sl;
	uint32_t room;
	struct lr_hop *hops; /* an adapter's own port first; the last is where it is lost */

	uint32_t hop_count;
	enum lr_fate fate;
	uint32_t sw;	    /* the last that it reached, or LR_NONE */
	uint32_t last_port; /* that it should leave by, or LR_NONE if the target is away */
	uint32_t mbps;	    /* the least on the way, both endports included */
	uint16_t mtu;	    /* likewise */
};

struct lr_walker {
	const struct lr_topology *topology;
	const struct lr_routes *routes; /* of a topology with the same indexes; or NULL */
	/* A port's SL-to-VL map, where the routes alone do not decide it; or NULL. */
	uint64_t (*sl2vl)(const struct lr_walker *walker, uint32_t port, uint8_t in_number);
	const void *context;
	const struct lr_walk_index *index; /* optional */
};

/*
 * On a large fabric the time of a walk goes into cache misses. For many walks, this holds four
 * bytes for each port.
 */
struct lr_walk_index *lr_walk_index_new(const struct lr_topology *topology);
void lr_walk_index_free(struct lr_walk_index *index);

enum lr_fate lr_walk(const struct lr_walker *walker, struct lr_path *path);
/* Faster than one after the other, since their cache misses overlap. */
void lr_walk_both(const struct lr_walker *walker, struct lr_path *one, struct lr_path *other);

/* What a port's link carries, or 0 if the MTU is unknown. Rates are signalling rates, as the SA's.
 */
uint32_t lr_port_mtu(const struct lr_topology *topology, const struct lr_port *port);
uint32_t lr_port_mbps(const struct lr_port *port);

#endif
