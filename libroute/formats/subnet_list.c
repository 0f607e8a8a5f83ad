/* Reads the .lst files of OpenSM and ibdiagnet: a cable a line, from one end or from both. */
#include "libroute/formats/draft.h"
#include "libroute/topology/scan.h"

#include <string.h>

struct side {
	struct lr_node node;
	uint64_t port_count, port_guid, lid, number;
};

static bool scan_field(const char **at, const char *name, uint64_t *value)
{
	return scan_word(at, name) && scan_char(at, ':') && scan_hex(at, value);
}

static bool scan_type(const char **at, uint8_t *type)
{
	if (!scan_char(at, '{'))
		return false;
	*type = lr_scan_node_type(at);
	scan_word(at, "-sm");
	return *type;
}

static bool scan_side(const char **at, struct side *side)
{
	struct lr_node *node = &side->node;
	uint64_t vendor, device, revision;

	if (!scan_type(at, &node->type) || !scan_field(at, "ports", &side->port_count) ||
	    !scan_field(at, "systemguid", &node->system_guid) ||
	    !scan_field(at, "nodeguid", &node->guid) ||
	    !scan_field(at, "portguid", &side->port_guid) || !scan_field(at, "venid", &vendor) ||
	    !scan_field(at, "devid", &device) || !scan_field(at, "rev", &revision) ||
	    !scan_char(at, '{'))
		return false;
	node->vendor_id = vendor;
	/* OpenSM prints the second side's device in the upper half of 32 bits. */
	node->device_id = device > UINT16_MAX ? device >> 16 : device;
	node->revision = revision;

	const char *name = *at;

	/* The description may hold braces: it ends where the rest of the side fits. */
	for (const char *close = strchr(name, '}'); close; close = strchr(close + 1, '}')) {
		*at = close + 1;
		if (scan_field(at, "lid", &side->lid) && scan_field(at, "pn", &side->number) &&
		    scan_char(at, '}')) {
			lr_clean_text(node->name, sizeof(node->name), name, close - name);
			return true;
		}
	}
	return false;
}

bool lr_is_subnet_list(const char *line)
{
	uint8_t type;

	return scan_type(&line, &type) && scan_word(&line, "ports");
}

/* PHY=4x LOG=ACT SPD=25 */
static void scan_link(const char *at, struct lr_draft_port *port)
{
	if (scan_word(&at, "phy="))
		lr_scan_rate(&at, &port->lanes, &port->speed);
	if (scan_past(&at, "log="))
		port->state = lr_scan_port_state(&at);
	if (scan_past(&at, "spd="))
		port->speed = lr_scan_speed(&at);
}

static int add_side(struct lr_draft *draft, struct side *own, const struct side *peer,
		    struct lr_draft_port port)
{
	int result = 0;

	port.guid = own->port_guid;
	port.lid = LR_MIN(own->lid, UINT32_MAX);
	port.node = lr_draft_find(draft, own->node.guid);
	if (port.node == LR_NONE) {
		struct lr_draft_port address = { .guid = port.guid, .lid = port.lid };

		own->node.port_count = own->port_count;
		result = lr_draft_add_keyed_node(draft, &own->node, &port.node);
		address.node = port.node;
		if (!result && own->node.type == LR_NODE_SWITCH)
			result = lr_draft_add_port(draft, &address);
	}
	port.number = LR_MIN(own->number, UINT32_MAX);
	port.peer_key = peer->node.guid;
	port.peer_number = LR_MIN(peer->number, UINT32_MAX);
	return result ? result : lr_draft_add_port(draft, &port);
}

static int parse_line(const struct lr_lines *lines, struct lr_draft *draft)
{
	const char *at = lines->text;
	struct lr_draft_port link = { 0 };
	struct side near = { 0 }, far = { 0 };

	if (*at != '{')
		return 0;
	if (!scan_side(&at, &near) || !scan_side(&at, &far))
		return lr_lines_fail(lines,
				     "%sexpected two ends, each as { TYPE Ports:... PN:... }",
				     lines->unterminated ? "the file is cut short: " : "");
	if (LR_MAX(near.port_count, far.port_count) > LR_MAX_PORTS)
		return lr_lines_fail(lines, "a node has at most %d ports", LR_MAX_PORTS);
	scan_link(at, &link);

	int result = add_side(draft, &near, &far, link);

	return result ? result : add_side(draft, &far, &near, link);
}

int lr_parse_subnet_list(struct lr_lines *lines, struct lr_draft *draft)
{
	int result;

	do
		result = parse_line(lines, draft);
	while (!result && (result = lr_lines_next(lines)) > 0);
	return result;
}
