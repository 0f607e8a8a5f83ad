/*
 * Reads iblinkinfo, plain or with -l. As in the port list, each port of an adapter becomes a
 * node of its own. The plain form gives no GUID for the far end, so a line is matched with the
 * one that describes the same cable the other way round.
 */
#include "libroute/formats/draft.h"
#include "libroute/topology/scan.h"

#include <string.h>

struct side {
	uint64_t guid; /* 0 if the line has none */
	uint32_t lid, number;
	char name[LR_NAME_SIZE];
};

struct parser {
	struct lr_lines *lines;
	struct lr_draft *draft;
	struct side heading; /* of the lines that follow */
	uint8_t type;	     /* 0 where there are no headings, as with -l */
	uint32_t previous;   /* the node of the line before */
};

static void set_name(struct side *side, const char *name, const char *end)
{
	name = skip_blanks(name);
	while (end > name && end[-1] == ' ')
		end--;
	lr_clean_text(side->name, sizeof(side->name), name, end > name ? end - name : 0);
}

/* "Switch: 0x0002c90300795b94 leaf-b:" or "CA: node00003 mlx5_0:" */
static uint8_t scan_heading(const char *at, struct side *heading)
{
	const char *end = strrchr(at, ':');
	uint8_t type;

	heading->guid = 0;
	if (!end || end[1])
		return 0;
	if (scan_word(&at, "ca:"))
		type = LR_NODE_CA;
	else if (scan_word(&at, "router:") || scan_word(&at, "rt:"))
		type = LR_NODE_ROUTER;
	else if (scan_word(&at, "switch:") || scan_word(&at, "switch"))
		type = scan_prefixed_hex(&at, &heading->guid) ? LR_NODE_SWITCH : 0;
	else
		return 0;
	set_name(heading, at, end);
	return type;
}

/* "7    1[  ]", where the brackets may hold the port's number on a chassis. */
static bool scan_lid_and_port(const char **at, struct side *side)
{
	return scan_decimal(at, &side->lid) && scan_decimal(at, &side->number) &&
	       scan_char(at, '[') && scan_past(at, "]");
}

/* Up to and including "==(". */
static bool scan_own_side(const char **at, struct side *own)
{
	if (!scan_prefixed_hex(at, &own->guid) || !scan_char(at, '"'))
		return scan_lid_and_port(at, own) && scan_word(at, "==(");
	const char *name = *at;

	for (const char *close = strchr(name, '"'); close; close = strchr(close + 1, '"')) {
		*at = close + 1;
		if (scan_lid_and_port(at, own) && scan_word(at, "==(")) {
			set_name(own, name, close);
			return true;
		}
	}
	return false;
}

/* A port without a cable, or whose peer did not answer, leaves peer->number at 0. */
static bool scan_peer_side(const char *at, struct side *peer)
{
	if (!scan_past(&at, "==>"))
		return false;
	if (scan_char(&at, '['))
		return true;
	scan_prefixed_hex(&at, &peer->guid);
	if (!scan_lid_and_port(&at, peer) || !scan_char(&at, '"') || !strchr(at, '"'))
		return false;
	set_name(peer, at, strrchr(at, '"'));
	return true;
}

static uint64_t hash_side(uint64_t hash, const struct side *side)
{
	uint32_t address[] = { side->lid, side->number };

	hash = lr_draft_hash(hash, address, sizeof(address));
	if (side->lid && side->lid < LR_LID_LIMIT)
		return hash;
	return lr_draft_hash(hash, side->name, strlen(side->name));
}

static int find_node(struct parser *parser, const struct side *own, uint32_t *index)
{
	struct lr_draft *draft = parser->draft;
	uint8_t type = parser->type ? parser->type : LR_NODE_CA;
	int result = 0;

	*index = parser->previous;
	if (*index == LR_NONE || lr_draft_node(draft, *index)->guid != own->guid) {
		struct lr_node node = { .guid = own->guid, .type = type };

		memcpy(node.name, own->name, sizeof(node.name));
		result = lr_draft_add_keyed_node(draft, &node, index);
	} else if (!parser->type) {
		/* Only a switch has one GUID for several ports. */
		type = lr_draft_node(draft, *index)->type = LR_NODE_SWITCH;
	}
	if (result)
		return result;
	parser->previous = *index;
	if (type != LR_NODE_SWITCH)
		return 0;
	return lr_draft_add_port(draft, &(struct lr_draft_port){ .node = *index, .lid = own->lid });
}

static int add_cable(struct parser *parser, const struct side *own, const struct side *peer,
		     struct lr_draft_port *port)
{
	uint64_t own_key = hash_side(hash_side(0, own), peer);

	port->guid = own->guid;
	port->lid = own->lid;
	port->number = own->number;
	port->peer_number = peer->number;
	port->peer_key = peer->guid ? peer->guid : hash_side(hash_side(0, peer), own);
	if (!peer->guid && lr_draft_add_key(parser->draft, own_key, port->node))
		return lr_lines_fail(
			parser->lines,
			"an earlier cable has the same LIDs, names and ports, so their "
			"ends cannot be told apart: use iblinkinfo -l or ibnetdiscover");
	return lr_draft_add_port(parser->draft, port);
}

static int parse_link(struct parser *parser, const char *at)
{
	struct side own = parser->heading, peer = { 0 };
	struct lr_draft_port port = { 0 };

	if (!scan_own_side(&at, &own) || !scan_peer_side(at, &peer))
		return lr_lines_fail(parser->lines,
				     "%sexpected LID PORT[] ==( STATE )==> LID PORT[] \"PEER\"",
				     parser->lines->unterminated ? "the file is cut short: " : "");
	if (!own.guid)
		return lr_lines_fail(parser->lines, "a port with no Switch: line above it");
	lr_scan_rate(&at, &port.lanes, &port.speed);
	port.state = scan_past(&at, "active/")	     ? LR_STATE_ACTIVE
		     : scan_past(&at, "armed/")	     ? LR_STATE_ARMED
		     : scan_past(&at, "initialize/") ? LR_STATE_INIT
						     : LR_STATE_UNKNOWN;

	int result = find_node(parser, &own, &port.node);

	if (result)
		return result;
	if (!peer.number)
		return lr_draft_add_empty_port(parser->draft, port.node, own.number);
	return add_cable(parser, &own, &peer, &port);
}

static int parse_line(struct parser *parser)
{
	const char *line = parser->lines->text;
	struct side heading = { 0 };
	uint8_t type = scan_heading(line, &heading);

	if (type) {
		parser->type = type;
		parser->heading = heading;
		parser->previous = LR_NONE;
	}
	return is_digit(*line) && strstr(line, "==") ? parse_link(parser, line) : 0;
}

bool lr_is_iblinkinfo(const char *line)
{
	struct side side;

	return scan_heading(line, &side) || scan_own_side(&line, &side);
}

int lr_parse_iblinkinfo(struct lr_lines *lines, struct lr_draft *draft)
{
	struct parser parser = { .lines = lines, .draft = draft, .previous = LR_NONE };
	int result;

	do
		result = parse_line(&parser);
	while (!result && (result = lr_lines_next(lines)) > 0);
	return result;
}
