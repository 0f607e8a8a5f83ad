#include "tests/fabric/fake_check.h"

#include "tests/fabric/fake_parts.h"

#include <assert.h>
#include <stdlib.h>

static uint32_t index_of(const struct fake_port *port)
{
	return (uint32_t)(port - port->node->fabric->ports);
}

static bool leads_on(const struct fake_port *port)
{
	return port->peer && port->state != LR_STATE_DOWN && !port->peer->node->mute;
}

/* Notes in exits[end port] the port of the node before it. */
static uint32_t explore(struct fake_port *start, struct fake_port **ends, struct fake_port **exits)
{
	uint32_t count = 1;

	ends[0] = exits[index_of(start)] = start;
	for (uint32_t i = 0; i < count; i++) {
		struct fake_port *port = ends[i];
		const struct fake_port *last =
			port + (port->number ? 0 : port->node->facts.port_count);

		for (; port <= last; port++) {
			if (!leads_on(port) || exits[index_of(fake_end_port(port->peer))])
				continue;
			ends[count] = fake_end_port(port->peer);
			exits[index_of(ends[count++])] = port;
		}
	}
	return count;
}

uint32_t fake_subnet(struct fake_port *start, struct fake_port **ends)
{
	struct fake_port **exits = lr_alloc(start->node->fabric->port_count, sizeof(*exits));
	uint32_t count = explore(start, ends, exits);

	free(exits);
	return count;
}

struct smp_route fake_route(struct fake_port *from, struct fake_port *to)
{
	uint32_t port_count = from->node->fabric->port_count;
	struct fake_port **exits = lr_alloc(2 * (size_t)port_count, sizeof(*exits));
	struct smp_route route = { 0 };

	explore(from, exits + port_count, exits);
	assert(exits[index_of(to)]);
	for (; to != from; to = fake_end_port(exits[index_of(to)])) {
		memmove(route.port + 1, route.port, route.hops++);
		route.port[0] = exits[index_of(to)]->number;
	}
	free(exits);
	return route;
}

static bool complain(struct lr_error *error, const struct fake_port *port, const char *what,
		     uint32_t number)
{
	lr_error_set(error, "%s port %u %s %u", port->node->facts.name, port->number, what, number);
	return false;
}

static bool check_settings(struct fake_port *end, const struct fake_port *master,
			   struct lr_error *error)
{
	const struct fake_node *node = end->node;
	const struct fake_port *last = end + (end->number ? 0 : node->facts.port_count);

	if (!end->lid)
		return complain(error, end, "has LID", 0);
	if (end->sm_lid != master->lid)
		return complain(error, end, "has the wrong SM LID", end->sm_lid);
	if (!end->prefix || end->prefix != master->prefix)
		return complain(error, end, "has a wrong prefix, and LID", end->lid);
	if (!end->number && !node->life_time)
		return complain(error, end, "has LifeTime", 0);
	for (const struct fake_port *port = end; port <= last; port++)
		if ((port->number ? leads_on(port) : node->facts.enhanced_port0) &&
		    port->state != LR_STATE_ACTIVE)
			return complain(error, port, "is not Active but in state", port->state);
	return true;
}

/* A host's routes are those of its switch, so only the switches and the master are sources. */
static bool check_routes(struct fake_port *const *ends, uint32_t count, struct lr_error *error)
{
	for (uint32_t from = 0; from < count; from++) {
		if (from && ends[from]->number)
			continue;
		for (uint32_t to = 0; to < count; to++) {
			for (uint32_t i = 0; i < 1U << ends[to]->lmc; i++) {
				uint16_t lid = ends[to]->lid + i;
				struct fake_port *entry = fake_follow_lid(ends[from], lid);

				if (!entry)
					return complain(error, ends[from], "cannot reach LID", lid);
				if (fake_end_port(entry) != ends[to])
					return complain(error, ends[to], "shares LID", lid);
			}
		}
	}
	return true;
}

static struct lr_error check_credit_loops(struct fake_port *const *ends, uint32_t count)
{
	struct fake_fabric *fabric = ends[0]->node->fabric;
	struct fake_waits *waits = fake_waits_new(fabric);
	bool *scope = lr_alloc(fabric->node_count, sizeof(*scope));

	for (uint32_t i = 0; i < count; i++)
		scope[ends[i]->node - fabric->nodes] = true;
	fake_waits_confine(waits, scope);

	struct lr_error error = fake_waits_update(waits);

	fake_waits_free(waits);
	free(scope);
	return error;
}

struct lr_error fake_check_subnet(struct fake_port *master)
{
	struct fake_port **ends = lr_alloc(master->node->fabric->port_count, sizeof(*ends));
	uint32_t count = fake_subnet(master, ends);
	struct lr_error error = { "" };
	bool fine = true;

	for (uint32_t i = 0; fine && i < count; i++)
		fine = check_settings(ends[i], master, &error);
	if (fine && check_routes(ends, count, &error))
		error = check_credit_loops(ends, count);
	free(ends);
	return error;
}

static bool is_in_service(const struct fake_port *end)
{
	const struct fake_port *last = end + (end->number ? 0 : end->node->facts.port_count);

	for (const struct fake_port *port = end; port <= last; port++)
		if (port->number && port->state == LR_STATE_ACTIVE)
			return true;
	return false;
}

struct lr_error fake_check_delivery(struct fake_port *master)
{
	struct fake_port **ends = lr_alloc(master->node->fabric->port_count, sizeof(*ends));
	uint32_t count = fake_subnet(master, ends), served = 0;
	struct lr_error error = { "" };

	for (uint32_t i = 0; i < count; i++)
		if (is_in_service(ends[i]))
			ends[served++] = ends[i];
	check_routes(ends, served, &error);
	free(ends);
	return error;
}

bool fake_traps_repressed(struct fake_port *master)
{
	struct fake_port **ends = lr_alloc(master->node->fabric->port_count, sizeof(*ends));
	uint32_t count = fake_subnet(master, ends);
	bool pending = false;

	for (uint32_t i = 0; i < count; i++)
		pending |= fake_trap_pending(ends[i]);
	free(ends);
	return !pending;
}

static bool replicate(struct fake_port *entry, uint16_t mlid, uint32_t hops, uint32_t *copies)
{
	struct fake_node *node = entry->node;

	if (!fake_is_switch(node)) {
		copies[index_of(entry)]++;
		return true;
	}
	if (hops > node->fabric->switch_count)
		return false;
	if (node->mft_top && mlid > node->mft_top)
		return true;
	for (uint32_t number = 0; number <= node->facts.port_count; number++) {
		struct fake_port *out = &node->ports[number];

		if (out == entry || !(*fake_mft(node, mlid, number / 16) >> number % 16 & 1))
			continue;
		if (!number)
			copies[index_of(out)]++;
		else if (fake_carries_data(out) && !replicate(out->peer, mlid, hops + 1, copies))
			return false;
	}
	return true;
}

bool fake_walk_multicast(struct fake_port *source, uint16_t mlid, uint32_t *copies)
{
	if (!source->number)
		return replicate(source, mlid, 0, copies);
	return !fake_carries_data(source) || replicate(source->peer, mlid, 0, copies);
}
