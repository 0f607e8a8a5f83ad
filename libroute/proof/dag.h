/*
 * The buffer dependencies of a fabric on one VL, kept free of cycles while they change. A turn
 * joins the switch port that a packet leaves by to the port that it leaves the next switch by.
 * A forwarding loop is a cycle of turns too.
 */
#ifndef LIBROUTE_DAG_H
#define LIBROUTE_DAG_H

#include "libroute/tables/multicast.h"

struct lr_dag {
	const struct lr_topology *topology;
	uint32_t port_count;
	uint32_t *far;	      /* [port]: the switch it leads to, or LR_NONE if it carries nothing */
	uint32_t *first_turn; /* [port]; add the number of the port at the far switch */
	uint16_t *uses;	      /* [turn]: by how many LIDs */
	bool *refused;	      /* [turn]: known to close a cycle */
	uint32_t *rank;	      /* [port]: every turn in use leads to a higher rank */
	uint32_t *by_rank;
	uint32_t *found; /* room for searches */
	bool *seen;
	uint64_t effort; /* left for searches; without any, a doubtful turn is refused */
};

struct lr_turn {
	uint32_t from, to;
};

/* Which cables between switches count. */
enum lr_cables {
	LR_CABLES_LIVE, /* Active at one end, and at least Armed at the other */
	LR_CABLES_ALL,
};

/* Returns lr_dag.far for these cables; the caller frees it. */
uint32_t *lr_far_switches(const struct lr_topology *topology, enum lr_cables cables);

/*
 * Collects the turns of `rows[switch][lid_count]` and of `multicast`, which may be NULL or belong
 * to an earlier topology. Returns NULL if they have a cycle.
 */
struct lr_dag *lr_dag_new(const struct lr_topology *topology, enum lr_cables cables,
			  const uint8_t *const *rows, uint32_t lid_count,
			  const struct lr_multicast *multicast);
struct lr_dag *lr_dag_of_routes(const struct lr_routes *routes);
void lr_dag_free(struct lr_dag *dag);

/* Adds one use of a turn, unless it would close a cycle. Both ports carry traffic. */
bool lr_dag_admit(struct lr_dag *dag, uint32_t from, uint32_t to);
void lr_dag_release(struct lr_dag *dag, uint32_t from, uint32_t to);
/* Adds all of them, or none. */
bool lr_dag_admit_all(struct lr_dag *dag, const struct lr_turn *turns, uint32_t count);
/* After turns were released: forgets the refusals, and renews the effort. */
void lr_dag_reconsider(struct lr_dag *dag);

/* The port that an LFT entry names, or LR_NONE unless it carries traffic to a switch. */
static inline uint32_t lr_trunk_of_entry(const struct lr_topology *topology, const uint32_t *far,
					 uint32_t sw, uint8_t entry)
{
	const struct lr_node *node = &topology->nodes[sw];

	if (entry > node->port_count || far[node->first_port + entry] == LR_NONE)
		return LR_NONE;
	return node->first_port + entry;
}

#endif
