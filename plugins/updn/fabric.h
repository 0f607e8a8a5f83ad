/* What the parts of the up/down engines know about the fabric, and the view under one order. */
#ifndef UPDN_FABRIC_H
#define UPDN_FABRIC_H

#include <libroute/engine.h>
#include <stdbool.h>

struct fabric {
	const struct lr_input *input;
	const struct lr_services *services;
	uint32_t host_count;
	uint32_t *hosts; /* on each switch */
	uint32_t edge_count;
	uint32_t *edges; /* the switches with hosts */
	/* Higher towards the operator's roots or, without them, away from the hosts. */
	uint32_t *tier;
	float *slowness; /* of each link: the mean rate over its own */
};

/*
 * The switches by rank: their place in an order, the root's being 0. A cable is listed at its
 * later end. Its two directions are arcs: 2 * cable leads up, to the earlier end, and
 * 2 * cable + 1 leads down.
 */
struct ranking {
	uint32_t count;
	uint32_t *order;       /* rank -> switch */
	uint32_t *rank;	       /* switch -> rank */
	uint32_t *first_cable; /* [count + 1] */
	uint32_t *head;	       /* arc -> the rank it leads to */
	uint32_t *link;	       /* arc -> the input's link */
};

static inline bool arc_descends(uint32_t arc)
{
	return arc & 1;
}

static inline uint32_t clamp(uint64_t value, uint32_t least, uint32_t most)
{
	return value < least ? least : value > most ? most : (uint32_t)value;
}

void fabric_init(struct fabric *fabric, const struct lr_input *input,
		 const struct lr_services *services);
/* Zeroed, and freed by the host. Not for use inside a task. */
void *fabric_array(const struct fabric *fabric, uint64_t count, uint64_t size);
bool fabric_cancelled(const struct fabric *fabric);

void ranking_init(struct ranking *ranking, const struct fabric *fabric);
/* Each switch after the first must have an earlier neighbour. */
void ranking_set(struct ranking *ranking, const struct fabric *fabric, const uint32_t *order);

#endif
