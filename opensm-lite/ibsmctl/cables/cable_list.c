#include "ibsmctl/cables/cable_list.h"

#include "ibsmctl/cables/ends.h"
#include "libroute/topology/builder.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

enum { ADAPTER_PORTS = 2 }; /* at most; an absent device with a higher one is a switch */

struct socket {
	struct device *peer; /* or NULL */
	uint32_t peer_number;
	const struct listed_cable *cable; /* NULL for one that no list has */
};

struct device {
	struct lr_node node;
	uint32_t real;		/* in the fabric, or LR_NONE */
	uint32_t index;		/* in the builder */
	struct socket *sockets; /* [node.port_count + 1] */
	bool is_listed;
	char *key; /* of one that is absent */
	UT_hash_handle hh;
};

struct plug {
	struct device *device;
	uint32_t number;
};

struct draft {
	const struct sheet *sheet;
	const struct lr_topology *fabric;
	struct device *devices; /* first those of the fabric */
	uint32_t count;
	struct device *absent;
};

static struct socket *socket_of(struct plug plug)
{
	struct device *device = plug.device;
	uint32_t had = device->sockets ? device->node.port_count + 1U : 0;

	device->node.port_count = LR_MAX(device->node.port_count, plug.number);
	if (had <= device->node.port_count) {
		device->sockets = lr_resize(device->sockets, device->node.port_count + 1,
					    sizeof(*device->sockets));
		memset(device->sockets + had, 0,
		       (device->node.port_count + 1 - had) * sizeof(*device->sockets));
	}
	return &device->sockets[plug.number];
}

static struct plug plug_of(const struct draft *draft, uint32_t port)
{
	const struct lr_port *real = &draft->fabric->ports[port];

	return (struct plug){ &draft->devices[real->node], real->number };
}

static void connect_plugs(struct plug a, struct plug b, const struct listed_cable *cable)
{
	*socket_of(a) = (struct socket){ b.device, b.number, cable };
	*socket_of(b) = (struct socket){ a.device, a.number, cable };
	a.device->is_listed = b.device->is_listed = true;
}

/* Of a host with several adapters, "port 3" may be the third adapter, or a slot: any will do. */
static bool may_be(const struct listed_end *end, uint32_t node, uint32_t number)
{
	for (uint32_t i = 0; i < end->fit_count; i++)
		if (end->fits[i].node == node)
			return end->fit_count > 1 || !end->number || end->number == number;
	return false;
}

static bool is_exact(const struct listed_end *end)
{
	return end->fit_count <= 1 && end->number;
}

/* The cabled ports that an end may be, one by one: start with *fit 0 and *number 0. */
static uint32_t next_port(const struct draft *draft, const struct listed_end *end, uint32_t *fit,
			  uint32_t *number)
{
	for (; *fit < end->fit_count; ++*fit, *number = 0) {
		const struct lr_node *node = &draft->fabric->nodes[end->fits[*fit].node];

		while (++*number <= node->port_count)
			if (draft->fabric->ports[node->first_port + *number].peer != LR_NONE &&
			    may_be(end, end->fits[*fit].node, *number))
				return node->first_port + *number;
	}
	return LR_NONE;
}

/* Takes a cable of the fabric that no row has taken, if one is as this row says. */
static bool take_as_found(struct draft *draft, const struct listed_cable *cable)
{
	const struct lr_port *ports = draft->fabric->ports;

	for (uint32_t fit = 0, number = 0, port;
	     (port = next_port(draft, &cable->ends[0], &fit, &number)) != LR_NONE;) {
		struct plug near = plug_of(draft, port), far = plug_of(draft, ports[port].peer);

		if (!may_be(&cable->ends[1], far.device->real, far.number) ||
		    socket_of(near)->peer || socket_of(far)->peer)
			continue;
		connect_plugs(near, far, cable);
		return true;
	}
	return false;
}

static char *key_of(const struct listed_end *end)
{
	char *key = end->guid ? lr_format("%" PRIx64, end->guid) : lr_format("\"%s", end->name);

	for (char *at = key; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return key;
}

/* One name may stand for several absent adapters, as a host's does: each cable gets its own. */
static struct plug plug_absent(struct draft *draft, const struct listed_end *end)
{
	struct plug plug = { NULL, LR_MAX(end->number, 1) };
	char *key = key_of(end);

	HASH_FIND_STR(draft->absent, key, plug.device);
	if (plug.device &&
	    (end->guid || (end->number && !end->fit_count &&
			   (end->number > ADAPTER_PORTS || !socket_of(plug)->peer)))) {
		free(key);
		return plug;
	}

	struct device *device = &draft->devices[draft->count++];

	*device = (struct device){ .node = { .guid = end->guid ? end->guid
							       : LR_NO_GUID + draft->count,
					     .type = LR_NODE_CA },
				   .real = LR_NONE,
				   .key = key };
	lr_clean_text(device->node.name, LR_NAME_SIZE, end->name, strlen(end->name));
	if (!plug.device)
		HASH_ADD_KEYPTR(hh, draft->absent, key, strlen(key), device);
	plug.device = device;
	return plug;
}

/* An end that is left open is a port that no row has taken, or else one that is absent. */
static struct plug choose_plug(struct draft *draft, const struct listed_end *end)
{
	if (end->fit_count && is_exact(end))
		return (struct plug){ &draft->devices[end->fits->node], end->number };
	for (uint32_t fit = 0, number = 0, port;
	     (port = next_port(draft, end, &fit, &number)) != LR_NONE;)
		if (!socket_of(plug_of(draft, port))->peer)
			return plug_of(draft, port);
	return plug_absent(draft, end);
}

static bool is_plugged_as(const struct socket *socket, const struct listed_end *end)
{
	if (socket->peer->real != LR_NONE)
		return may_be(end, socket->peer->real, socket->peer_number);

	char *key = key_of(end);
	bool same = !strcmp(key, socket->peer->key) &&
		    (!end->number || end->number == socket->peer_number);

	free(key);
	return same;
}

/* Many lists have each cable from both its ends. */
static bool is_repeated(struct draft *draft, const struct listed_cable *cable)
{
	for (int side = 0; side < 2; side++) {
		const struct listed_end *end = &cable->ends[side];
		struct plug plug = { NULL, end->number };
		char *key = key_of(end);

		if (end->fit_count)
			plug.device = &draft->devices[end->fits->node];
		else
			HASH_FIND_STR(draft->absent, key, plug.device);
		free(key);
		if (plug.device && is_exact(end) && socket_of(plug)->peer &&
		    is_plugged_as(socket_of(plug), &cable->ends[!side]))
			return true;
	}
	return false;
}

static int add_cable(struct draft *draft, const struct listed_cable *cable)
{
	struct plug plugs[2];

	if (is_repeated(draft, cable))
		return 0;
	for (int side = 0; side < 2; side++) {
		const struct listed_end *end = &cable->ends[side];

		plugs[side] = choose_plug(draft, end);

		const struct socket *socket = socket_of(plugs[side]);

		if (socket->peer)
			return sheet_fail(draft->sheet, cable->row,
					  "port %u of \"%s\" has another cable in line %" PRIu64,
					  plugs[side].number,
					  *plugs[side].device->node.name
						  ? plugs[side].device->node.name
						  : plugs[side].device->key,
					  draft->sheet->rows[socket->cable->row].line);
	}
	if (plugs[0].device == plugs[1].device && plugs[0].number == plugs[1].number)
		return sheet_fail(draft->sheet, cable->row, "both ends are the same port");
	connect_plugs(plugs[0], plugs[1], cable);
	return 0;
}

/* The more a row says, the earlier it chooses. */
static int add_cables(struct draft *draft, const struct listed_cables *cables)
{
	bool *done = lr_alloc(cables->count, sizeof(*done));
	int result = 0;

	for (int pass = 0; pass < 4; pass++) {
		for (uint32_t i = 0; !result && i < cables->count; i++) {
			const struct listed_cable *cable = &cables->items[i];
			int exact = is_exact(&cable->ends[0]) + is_exact(&cable->ends[1]);

			if (done[i])
				continue;
			if (pass == 3 || (pass == 0 && exact == 2)) {
				result = add_cable(draft, cable);
				done[i] = true;
			} else if (exact == 2 - pass) {
				done[i] = take_as_found(draft, cable);
			}
		}
	}
	free(done);
	return result;
}

/* Nobody lists the links inside a chassis, or to a switch's aggregation node. */
static void add_inner_links(struct draft *draft, bool to_aggregation)
{
	const struct lr_topology *fabric = draft->fabric;

	for (uint32_t port = 0; port < lr_switch_port_count(fabric); port++) {
		if (fabric->ports[port].peer == LR_NONE)
			continue;

		struct plug near = plug_of(draft, port),
			    far = plug_of(draft, fabric->ports[port].peer);
		const struct lr_node *a = &near.device->node, *b = &far.device->node;
		bool inside = a != b && b->type == LR_NODE_SWITCH && a->system_guid &&
			      a->system_guid == b->system_guid;

		if ((to_aggregation ? b->aggregation && near.device->is_listed : inside) &&
		    !socket_of(near)->peer && !socket_of(far)->peer)
			connect_plugs(near, far, NULL);
	}
}

static void build_device(const struct draft *draft, struct lr_builder *builder,
			 struct device *device)
{
	if (device->real == LR_NONE && device->node.port_count > ADAPTER_PORTS)
		device->node.type = LR_NODE_SWITCH;
	device->index = lr_builder_add_node(builder, &device->node);
	for (uint32_t number = 1; number <= device->node.port_count; number++) {
		const struct listed_cable *cable = device->sockets[number].cable;
		const struct lr_port *real =
			device->real != LR_NONE &&
					number <= draft->fabric->nodes[device->real].port_count
				? lr_node_port(draft->fabric, device->real, number)
				: &(struct lr_port){ 0 };
		struct lr_port *port = lr_builder_port(builder, device->index, number);

		if (device->node.type != LR_NODE_SWITCH)
			port->guid = real->guid ? real->guid
						: LR_NO_GUID + ((uint64_t)(device->index + 1) << 8 |
								number);
		port->speed = cable ? cable->speed : 0;
		port->lanes = cable && cable->lanes ? cable->lanes : real->lanes;
	}
}

static int build(struct draft *draft, struct lr_topology **planned)
{
	struct lr_builder *builder = lr_builder_new();
	struct lr_error cause;

	for (struct device *device = draft->devices; device < draft->devices + draft->count;
	     device++)
		if (device->is_listed)
			build_device(draft, builder, device);
	for (struct device *device = draft->devices; device < draft->devices + draft->count;
	     device++)
		for (uint32_t number = 1; device->is_listed && number <= device->node.port_count;
		     number++)
			if (device->sockets[number].peer)
				lr_builder_connect(builder, device->index, number,
						   device->sockets[number].peer->index,
						   device->sockets[number].peer_number);
	return lr_builder_finish(builder, planned, &cause)
		       ? lr_lines_fail_at(&draft->sheet->messages, 0, "%s", cause.text)
		       : 0;
}

int cable_list_topology(const struct sheet *sheet, const struct lr_topology *fabric,
			struct lr_topology **planned)
{
	struct listed_cables cables;
	int result = listed_cables_read(&cables, sheet, fabric);
	struct draft draft = { sheet, fabric,
			       lr_alloc(fabric->node_count + 2 * cables.count,
					sizeof(struct device)),
			       fabric->node_count, NULL };

	for (uint32_t node = 0; node < fabric->node_count; node++)
		draft.devices[node] = (struct device){ .node = fabric->nodes[node], .real = node };
	if (!result)
		result = add_cables(&draft, &cables);
	if (!result) {
		add_inner_links(&draft, false);
		add_inner_links(&draft, true);
		result = build(&draft, planned);
	}
	HASH_CLEAR(hh, draft.absent);
	for (uint32_t i = 0; i < draft.count; i++) {
		free(draft.devices[i].sockets);
		free(draft.devices[i].key);
	}
	free(draft.devices);
	listed_cables_clear(&cables);
	return result;
}
