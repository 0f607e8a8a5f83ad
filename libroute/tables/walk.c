#include "libroute/tables/walk.h"

#include <stdlib.h>

enum { NO_SWITCH = 0xffff, RATE_UNIT_MBPS = 500, LEAST_MTU = 256, MOST_MTU_SHIFT = 4 };

struct exit {
	unsigned next_switch : 16;
	unsigned rate : 13; /* in RATE_UNIT_MBPS */
	unsigned mtu_shift : 3;
};

struct lr_walk_index {
	uint32_t *first_port; /* [switch_count + 1] */
	struct exit *exits;   /* [port] */
};

uint32_t lr_port_mtu(const struct lr_topology *topology, const struct lr_port *port)
{
	if (port->peer == LR_NONE)
		return port->mtu_capability;
	if (port->state == LR_STATE_ACTIVE)
		return port->mtu;
	/* Routes are made before their new links come up, with the most that both ends can do. */
	return LR_MIN(port->mtu_capability, topology->ports[port->peer].mtu_capability);
}

uint32_t lr_port_mbps(const struct lr_port *port)
{
	uint32_t data = lr_link_mbps(port->lanes, port->speed);

	/* Up to QDR, ten bits are signalled for eight. */
	return port->speed <= LR_QDR ? data / 8 * 10 : data;
}

static struct exit describe_exit(const struct lr_topology *topology, uint32_t port)
{
	uint32_t mtu = lr_port_mtu(topology, &topology->ports[port]), shift = MOST_MTU_SHIFT;

	while (mtu && shift && (uint32_t)LEAST_MTU << shift > mtu)
		shift--;
	return (struct exit){ LR_MIN(topology->peer_switch[port], NO_SWITCH),
			      lr_port_mbps(&topology->ports[port]) / RATE_UNIT_MBPS, shift };
}

static uint32_t first_port_of(const struct lr_topology *topology, uint32_t node)
{
	return node < topology->node_count ? topology->nodes[node].first_port
					   : topology->port_count;
}

struct lr_walk_index *lr_walk_index_new(const struct lr_topology *topology)
{
	struct lr_walk_index *index = lr_alloc(1, sizeof(*index));

	index->first_port = lr_alloc(topology->switch_count + 1, sizeof(*index->first_port));
	index->exits = lr_alloc(topology->port_count, sizeof(*index->exits));
	for (uint32_t sw = 0; sw <= topology->switch_count; sw++)
		index->first_port[sw] = first_port_of(topology, sw);
	for (uint32_t port = 0; port < topology->port_count; port++)
		index->exits[port] = describe_exit(topology, port);
	return index;
}

void lr_walk_index_free(struct lr_walk_index *index)
{
	if (!index)
		return;
	free(index->first_port);
	free(index->exits);
	free(index);
}

static inline uint32_t first_port(const struct lr_walker *walker, uint32_t sw)
{
	return walker->index ? walker->index->first_port[sw] : first_port_of(walker->topology, sw);
}

/* Holds the path to what the port carries. */
static inline struct exit pass(const struct lr_walker *walker, struct lr_path *path, uint32_t port)
{
	struct exit exit =
		walker->index ? walker->index->exits[port] : describe_exit(walker->topology, port);

	path->mtu = LR_MIN(path->mtu, LEAST_MTU << exit.mtu_shift);
	path->mbps = LR_MIN(path->mbps, (uint32_t)exit.rate * RATE_UNIT_MBPS);
	return exit;
}

static uint8_t leaving_vl(const struct lr_walker *walker, const struct lr_path *path, uint32_t port)
{
	const struct lr_topology *topology = walker->topology;
	const struct lr_port *ports = topology->ports, *out = &ports[port];
	uint8_t in = path->hop_count
			     ? ports[ports[path->hops[path->hop_count - 1].port].peer].number
			     : topology->ends[path->from].switch_port;

	if (walker->sl2vl)
		return walker->sl2vl(walker, port, in) >> 4 * path->sl & 15;
	if (out->node >= topology->switch_count)
		return path->sl % LR_MAX(out->vls, 1);
	return lr_hop_vl(walker->routes->vl_map, out->node, in, out->number, path->sl);
}

/* These four return whether the packet is still under way. */
static inline bool end(struct lr_path *path, enum lr_fate fate)
{
	path->fate = fate;
	return false;
}

static inline bool leave_by(const struct lr_walker *walker, struct lr_path *path, uint32_t port,
			    bool mapped)
{
	uint8_t vl = mapped ? leaving_vl(walker, path, port) : path->sl;
	struct exit exit = pass(walker, path, port);

	path->hops[path->hop_count++] = (struct lr_hop){ port, exit.rate * RATE_UNIT_MBPS,
							 LEAST_MTU << exit.mtu_shift, vl };
	if (exit.next_switch == NO_SWITCH && port != path->last_port &&
	    walker->topology->ports[port].peer == LR_NONE)
		return end(path, LR_NO_CABLE);
	if (mapped && vl == LR_VL_DROP)
		return end(path, LR_DROPPED);
	if (exit.next_switch == NO_SWITCH)
		return end(path, port == path->last_port ? LR_ARRIVES : LR_MISDELIVERED);
	path->sw = exit.next_switch;
	return true;
}

static inline bool begin(const struct lr_walker *walker, struct lr_path *path, bool mapped)
{
	const struct lr_end *source = &walker->topology->ends[path->from];
	const struct lr_end *target = &walker->topology->ends[path->to];

	path->hop_count = 0;
	path->sw = source->sw;
	path->mtu = UINT16_MAX;
	path->mbps = UINT32_MAX;
	path->last_port = LR_NONE;
	if (target->port != LR_NONE) {
		pass(walker, path, target->port);
		path->last_port = target->sw == LR_NONE
					  ? walker->topology->ports[target->port].peer
					  : first_port(walker, target->sw) + target->switch_port;
	}
	if (source == target)
		return end(path, source->port == LR_NONE ? LR_NO_CABLE : LR_ARRIVES);
	if (source->kind == LR_DEST_SWITCH)
		pass(walker, path, source->port);
	else if (source->port == LR_NONE)
		return end(path, LR_NO_CABLE);
	else if (!leave_by(walker, path, source->port, mapped))
		return false;
	if (!walker->routes || path->dlid >= walker->routes->lid_count)
		return end(path, LR_NO_ENTRY);
	__builtin_prefetch(lr_lft(walker->routes, path->sw) + path->dlid);
	if (target->sw != LR_NONE)
		__builtin_prefetch(lr_lft(walker->routes, target->sw) + path->dlid);
	return true;
}

static inline bool step(const struct lr_walker *walker, struct lr_path *path, bool mapped)
{
	uint8_t number = lr_lft(walker->routes, path->sw)[path->dlid];
	uint32_t port = first_port(walker, path->sw) + number;

	if (port >= first_port(walker, path->sw + 1))
		return end(path, number == LR_NO_ROUTE ? LR_NO_ENTRY : LR_NO_SUCH_PORT);
	if (!number)
		return end(path, port == path->last_port ? LR_ARRIVES : LR_MISDELIVERED);
	return path->hop_count < path->room ? leave_by(walker, path, port, mapped)
					    : end(path, LR_CIRCLES);
}

static bool has_maps(const struct lr_walker *walker)
{
	return walker->sl2vl || (walker->routes && lr_uses_vls(walker->routes));
}

enum lr_fate lr_walk(const struct lr_walker *walker, struct lr_path *path)
{
	bool mapped = has_maps(walker);

	for (bool going = begin(walker, path, mapped); going;)
		going = step(walker, path, mapped);
	return path->fate;
}

static void walk_both(const struct lr_walker *walker, struct lr_path *one, struct lr_path *other,
		      bool mapped)
{
	bool first = begin(walker, one, mapped), second = begin(walker, other, mapped);

	while (first || second) {
		first = first && step(walker, one, mapped);
		second = second && step(walker, other, mapped);
	}
}

/* Flattened, so that the usual case gets code of its own, with no test for maps or the index. */
__attribute__((flatten)) void lr_walk_both(const struct lr_walker *walker,
					   struct lr_path *restrict one,
					   struct lr_path *restrict other)
{
	const struct lr_walker own = *walker;

	if (own.index && !has_maps(&own))
		walk_both(&own, one, other, false);
	else
		walk_both(walker, one, other, has_maps(walker));
}
