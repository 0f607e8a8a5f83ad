/*
 * A frozen fabric: flat arrays in a canonical order, so that no result depends on the order of
 * discovery or of records. Its maker may set LIDs; once shared, it is immutable.
 */
#ifndef LIBROUTE_TOPOLOGY_H
#define LIBROUTE_TOPOLOGY_H

#include "libroute/base/base.h"

#include <libroute/engine.h>
#include <stdatomic.h>

enum {
	LR_MAX_PORTS = 254,
	LR_MAX_SWITCHES = 16384,
	LR_LID_LIMIT = 0xc000, /* unicast LIDs are 1 .. LR_LID_LIMIT - 1 */
	LR_LFT_BLOCK = 64,
	LR_NAME_SIZE = 129,
};

/* GUIDs from here on are made up, for devices that a cable list only names. */
#define LR_NO_GUID UINT64_C(0xffffffff00000000)

/* As in NodeInfo. */
enum lr_node_type { LR_NODE_CA = 1, LR_NODE_SWITCH = 2, LR_NODE_ROUTER = 3 };

/* As in PortInfo. */
enum lr_port_state {
	LR_STATE_UNKNOWN,
	LR_STATE_DOWN,
	LR_STATE_INIT,
	LR_STATE_ARMED,
	LR_STATE_ACTIVE
};

/* In rising order. */
enum lr_speed {
	LR_SPEED_UNKNOWN,
	LR_SDR,
	LR_DDR,
	LR_QDR,
	LR_FDR10,
	LR_FDR,
	LR_EDR,
	LR_HDR,
	LR_NDR,
	LR_XDR,
};

/* Reasons to keep routes off a cable; a flag on either end counts. See also lr_is_drained. */
enum { LR_PORT_DRAINED = 1, LR_PORT_FLAPPING = 2, LR_PORT_FAULTY = 4 };

struct lr_node {
	uint64_t guid;
	uint64_t system_guid;
	uint32_t vendor_id;
	uint32_t revision;
	uint32_t first_port; /* port n is ports[first_port + n]; an adapter's port 0 is unused */
	uint32_t origin;     /* what lr_builder_add_node returned for it */
	uint16_t device_id;
	uint16_t lft_capacity; /* 0 if unknown, which limits nothing */
	uint16_t mft_capacity; /* likewise */
	uint8_t type;	       /* enum lr_node_type */
	uint8_t port_count;
	bool enhanced_port0;
	bool aggregation;	 /* set by the builder, from the description */
	char name[LR_NAME_SIZE]; /* the description or its node-name-map entry, as clean text */

	/* Replay files hold the above, and ports and ends, as they lie in memory: add only here. */
	bool no_multicast; /* trees must do without this switch */
};

/* In all of these, 0 means unknown. */
struct lr_port {
	uint64_t guid; /* adapter and router ports, and port 0 of a switch */
	uint32_t node;
	uint32_t peer; /* the port at the other end of the cable, or LR_NONE */
	uint32_t end;  /* its entry in `ends`, or LR_NONE */
	uint16_t lid;  /* as found on the port or in the file; routes use lr_end.lid */
	uint16_t mtu;  /* bytes, in force */
	uint16_t mtu_capability;
	uint8_t lmc;
	uint8_t number;
	uint8_t state;	    /* enum lr_port_state */
	uint8_t lanes;	    /* 1, 2, 4, 8 or 12 */
	uint8_t speed;	    /* enum lr_speed */
	uint8_t best_lanes; /* the most that this port supports */
	uint8_t best_speed;
	uint8_t vls; /* data VLs in force: 1, 2, 4, 8 or 15 */
	uint8_t vl_capability;
	uint8_t avoid; /* LR_PORT_* */
	bool unmapped; /* it does not take SL-to-VL tables */
};

/* Something that holds LIDs: a switch, a cabled adapter or router port, or one that is away. */
struct lr_end {
	uint64_t guid; /* the port GUID */
	uint32_t port; /* LR_NONE if absent */
	uint32_t sw;   /* LR_NONE where two adapters are cabled back to back */
	uint16_t lid;  /* starts as lr_port.lid; 0 if it has none, and then it is not routed */
	uint8_t lmc;
	uint8_t switch_port;
	uint8_t kind; /* LR_DEST_* */
};

struct lr_topology {
	atomic_uint references;
	uint32_t switch_count; /* switch s is node s */
	uint32_t node_count;
	uint32_t port_count;
	uint32_t end_count;
	uint32_t link_count;
	uint32_t cable_count;
	uint32_t end_port_count; /* cabled adapter and router ports */
	uint32_t host_count;
	struct lr_node *nodes; /* switches by GUID, then the rest by GUID */
	struct lr_port *ports;
	struct lr_end *ends; /* by switch, then port; those without a switch come last */
	uint32_t *first_end; /* [switch_count + 1]; a switch's own end is its first */
	uint32_t *ends_by_guid;
	struct lr_topology *lender; /* or NULL: it holds every array but `ends` */
	uint32_t *peer_switch;	    /* [port]: the switch that its cable leads to, or LR_NONE */

	/*
	 * The links that routes may use, as in struct lr_input. A cable from a switch to itself is
	 * none. A cable to avoid is one only where nothing else connects its two sides.
	 */
	uint32_t *first_link;
	uint32_t *link_peer;
	uint32_t *link_reverse;
	uint8_t *link_port;
};

/* It is counted by lr_topology_ref and lr_topology_unref, of <libroute/route.h>. */
struct lr_topology *lr_topology_copy(const struct lr_topology *topology);
bool lr_topology_equal(const struct lr_topology *a, const struct lr_topology *b);
/* One that differs only in the LIDs of `ends`, which it takes over. It shares the other arrays. */
struct lr_topology *lr_topology_with_ends(struct lr_topology *topology, struct lr_end *ends);
/* One that borrows all its arrays, and is not counted. */
struct lr_topology lr_topology_alias(const struct lr_topology *topology);

/* Each returns LR_NONE if there is none. */
uint32_t lr_find_node(const struct lr_topology *topology, uint64_t node_guid);
uint32_t lr_find_switch(const struct lr_topology *topology, uint64_t node_guid);
uint32_t lr_find_end(const struct lr_topology *topology, uint64_t port_guid);
/* The same, unless it is away. */
uint32_t lr_find_present_end(const struct lr_topology *topology, uint64_t port_guid);
/* An index into `ports`. */
uint32_t lr_find_port(const struct lr_topology *topology, uint64_t node_guid, uint8_t number);

/* As lr_find_end, but at once if it is `guess`, which may be any number. */
static inline uint32_t lr_find_end_near(const struct lr_topology *topology, uint64_t port_guid,
					uint32_t guess)
{
	return guess < topology->end_count && topology->ends[guess].guid == port_guid
		       ? guess
		       : lr_find_end(topology, port_guid);
}

/* For each switch of `from`, its index in `to` or LR_NONE. The caller frees the result. */
uint32_t *lr_match_switches(const struct lr_topology *from, const struct lr_topology *to);
/* The switches in the order that `old` had, which may have gaps, and then the new ones. Free it. */
uint32_t *lr_carry_order(const uint32_t *order, const struct lr_topology *old,
			 const struct lr_topology *topology);

/* Of `values[link of from]`, those for the links of `to`; 0 for new ones. The caller frees them. */
void *lr_carry_by_link(const struct lr_topology *from, const struct lr_topology *to,
		       const void *values, size_t size);

/* The hosts on a switch, with those that are away. */
uint32_t lr_count_hosts(const struct lr_topology *topology, uint32_t sw);

/* For each switch port, its link or LR_NONE. The caller frees the result. */
uint32_t *lr_links_by_port(const struct lr_topology *topology);

/* Returns LR_LID_LIMIT entries, which the caller frees: each LID's end, or LR_NONE. */
uint32_t *lr_ends_by_lid(const struct lr_topology *topology);
uint16_t lr_top_lid(const struct lr_topology *topology);

static inline const struct lr_port *lr_node_port(const struct lr_topology *topology, uint32_t node,
						 uint32_t number)
{
	return &topology->ports[topology->nodes[node].first_port + number];
}

static inline bool lr_is_addressed_host(const struct lr_end *end)
{
	return end->kind == LR_DEST_HOST && end->lid && end->sw != LR_NONE;
}

static inline bool lr_node_is_drained(const struct lr_topology *topology, uint32_t node)
{
	return lr_node_port(topology, node, 0)->avoid & LR_PORT_DRAINED;
}

/* Whether the port, its cable or the node at either end is drained, even if routes may use it. */
static inline bool lr_is_drained(const struct lr_topology *topology, uint32_t port)
{
	const struct lr_port *near = &topology->ports[port];
	const struct lr_port *far = near->peer == LR_NONE ? near : &topology->ports[near->peer];

	return ((near->avoid | far->avoid) & LR_PORT_DRAINED) ||
	       lr_node_is_drained(topology, near->node) || lr_node_is_drained(topology, far->node);
}

/* The switch behind the port with that number, or LR_NONE. Takes any LFT entry. */
static inline uint32_t lr_next_switch(const struct lr_topology *topology, uint32_t sw,
				      uint32_t number)
{
	const struct lr_node *node = &topology->nodes[sw];

	return number <= node->port_count ? topology->peer_switch[node->first_port + number]
					  : LR_NONE;
}

/* The ports of switches come first in `ports`; this is their number. */
static inline uint32_t lr_switch_port_count(const struct lr_topology *topology)
{
	return topology->switch_count < topology->node_count
		       ? topology->nodes[topology->switch_count].first_port
		       : topology->port_count;
}

/*
 * Numbers the subnets, largest first, in subnet_of_end[end_count] and returns their count.
 * An adapter does not join the subnets on its ports.
 */
uint32_t lr_find_subnets(const struct lr_topology *topology, uint32_t *subnet_of_end);
uint32_t lr_count_subnets(const struct lr_topology *topology);

/* Nominal data rate (4xEDR is 100000); an unknown width counts as 4x, an unknown speed as SDR. */
uint32_t lr_link_mbps(uint8_t lanes, uint8_t speed);
const char *lr_speed_name(uint8_t speed);

/* For messages: `"leaf3" (0x0002c90300795b94)`, and the same with ` port 7`. */
struct lr_label {
	char text[LR_NAME_SIZE + 40];
};
struct lr_label lr_node_label(const struct lr_topology *topology, uint32_t node);
struct lr_label lr_port_label(const struct lr_topology *topology, uint32_t port);
struct lr_label lr_end_label(const struct lr_topology *topology, uint32_t end);

#endif
