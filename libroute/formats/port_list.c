/*
 * Reads `ibnetdiscover -p`. It gives port GUIDs only, so each port of an adapter becomes a node
 * of its own, under the port's GUID.
 */
#include "libroute/formats/draft.h"
#include "libroute/topology/scan.h"

#include <string.h>

struct side {
	uint64_t guid;
	uint32_t lid, number;
	uint8_t type;
};

/* SW     7  4 0x0002c90300795b94 */
static bool scan_side(const char **at, struct side *side)
{
	side->type = lr_scan_node_type(at);
	return side->type && scan_decimal(at, &side->lid) && scan_decimal(at, &side->number) &&
	       scan_prefixed_hex(at, &side->guid);
}

bool lr_is_port_list(const char *line)
{
	struct side side;

	return scan_side(&line, &side);
}

static int find_node(struct lr_draft *draft, const struct side *side, const char *name,
		     size_t length, uint32_t *index)
{
	struct lr_node node = { .guid = side->guid, .type = side->type };

	if ((*index = lr_draft_find(draft, side->guid)) != LR_NONE)
		return 0;
	lr_clean_text(node.name, sizeof(node.name), name, length);

	int result = lr_draft_add_keyed_node(draft, &node, index);

	if (!result && side->type == LR_NODE_SWITCH)
		result = lr_draft_add_port(
			draft, &(struct lr_draft_port){ .node = *index, .lid = side->lid });
	return result;
}

/* OWN 4x EDR - PEER ( 'own' - 'peer' ), or without a cable, OWN 4x SDR 'own' */
static int parse_line(const struct lr_lines *lines, struct lr_draft *draft)
{
	const char *at = lines->text;
	struct lr_draft_port port = { 0 };
	struct side own, peer = { 0 };

	if (!lr_scan_node_type(&at) || !is_digit(*skip_blanks(at)))
		return 0;
	at = lines->text;

	bool valid = scan_side(&at, &own);
	const char *open = strchr(at, '\''), *close = strrchr(at, '\'');

	lr_scan_rate(&at, &port.lanes, &port.speed);
	at += strcspn(at, "-'");
	if (open && scan_char(&at, '-')) {
		valid = valid && scan_side(&at, &peer);
		close = strstr(open + 1, "' - '");
	}
	if (!valid || !open || !close || open == close)
		return lr_lines_fail(lines,
				     "%sexpected TYPE LID PORT GUID WIDTH SPEED, the same "
				     "for the peer, and both names in quotes",
				     lines->unterminated ? "the file is cut short: " : "");

	int result = find_node(draft, &own, open + 1, close - open - 1, &port.node);

	if (result || !peer.type)
		return result ? result : lr_draft_add_empty_port(draft, port.node, own.number);
	port.guid = own.guid;
	port.lid = own.lid;
	port.number = own.number;
	port.peer_key = peer.guid;
	port.peer_number = peer.number;
	return lr_draft_add_port(draft, &port);
}

int lr_parse_port_list(struct lr_lines *lines, struct lr_draft *draft)
{
	int result;

	do
		result = parse_line(lines, draft);
	while (!result && (result = lr_lines_next(lines)) > 0);
	return result;
}
