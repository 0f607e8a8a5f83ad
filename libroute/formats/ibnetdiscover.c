/* Reads ibnetdiscover's records, plain or with -g or -f, and ibsim's short form of them. */
#include "libroute/formats/draft.h"
#include "libroute/topology/codes.h"
#include "libroute/topology/scan.h"

#include <string.h>

enum { GUID_DIGITS = 16 };

struct parser {
	struct lr_lines *lines;
	struct lr_draft *draft;
	uint32_t node; /* whose record is open, or LR_NONE */
	/* From the KEY=VALUE lines above a record. */
	uint64_t vendor_id, device_id, system_guid, switch_port_guid;
	uint64_t next_guid[LR_NODE_ROUTER + 1]; /* by type, for nodes that have only a name */
	uint8_t lanes, speed, extended_speed;	/* for cables that state none */
};

static uint8_t scan_record_start(const char **at, uint32_t *port_count)
{
	uint8_t type = 0;

	if (scan_word(at, "switch"))
		type = LR_NODE_SWITCH;
	else if (scan_word(at, "ca") || scan_word(at, "hca"))
		type = LR_NODE_CA;
	else if (scan_word(at, "rt"))
		type = LR_NODE_ROUTER;
	return type && scan_decimal(at, port_count) ? type : 0;
}

static bool scan_guid_name(const char **at, uint64_t *guid)
{
	const char *name = *at, *digits = name + 2;
	char kind = name[0] | 0x20;
	uint64_t sum = 0;

	if ((kind != 's' && kind != 'h' && kind != 'r') || name[1] != '-')
		return false;
#pragma GCC unroll 16
	for (int i = 0; i < GUID_DIGITS; i++) {
		uint64_t digit = lr_hex_digits[(uint8_t)digits[i]];

		if (!digit)
			return false;
		sum += (digit - 1) << 4 * (GUID_DIGITS - 1 - i);
	}
	if (digits[GUID_DIGITS] != '"')
		return false;
	*guid = sum;
	*at = digits + GUID_DIGITS + 1;
	return true;
}

/* "S-0002c90300795b94" is a GUID. Any other name is ibsim's, and is left in `name`. */
static bool scan_node_key(const char **at, uint64_t *key, const char **name)
{
	*name = NULL;
	if (!scan_char(at, '"'))
		return false;
	if (scan_guid_name(at, key))
		return true;
	const char *close = strchr(*at, '"');

	if (!close)
		return false;
	*name = *at;
	*key = lr_draft_hash(0, *name, close - *name);
	*at = close + 1;
	return true;
}

/* The description may itself hold quotes, so it runs to the last one. Returns what follows it. */
static const char *read_description(const char *at, char *name)
{
	const char *open = strchr(at, '"'), *close = strrchr(at, '"');

	if (open == close)
		return at;
	lr_clean_text(name, LR_NAME_SIZE, open + 1, close - open - 1);
	return close + 1;
}

static void scan_address(const char **at, struct lr_draft_port *port)
{
	if (scan_word(at, "lid") && scan_decimal(at, &port->lid) && scan_word(at, "lmc"))
		scan_decimal(at, &port->lmc);
}

static int parse_switch_address(struct parser *parser, const char *at)
{
	struct lr_draft_port port = { .node = parser->node, .guid = parser->switch_port_guid };

	lr_draft_node(parser->draft, parser->node)->enhanced_port0 = scan_word(&at, "enhanced");
	scan_past(&at, "port 0");
	scan_address(&at, &port);
	return lr_draft_add_port(parser->draft, &port);
}

static int parse_record(struct parser *parser, const char *at, uint8_t type, uint32_t port_count)
{
	struct lr_node node = { .type = type,
				.port_count = port_count,
				.vendor_id = parser->vendor_id,
				.device_id = parser->device_id,
				.system_guid = parser->system_guid };
	const char *name;
	uint64_t key;

	if (!scan_node_key(&at, &key, &name))
		return lr_lines_fail(parser->lines,
				     "expected the node's GUID or name in quotes after its ports");
	if (port_count < 1 || port_count > LR_MAX_PORTS)
		return lr_lines_fail(parser->lines, "a node has 1 to %d ports, not %u",
				     LR_MAX_PORTS, port_count);
	node.guid = key;
	if (name) {
		/* Numbered as ibsim does, so that tables dumped from it fit. */
		node.guid = parser->next_guid[type];
		parser->next_guid[type] += type == LR_NODE_SWITCH ? 1 : port_count + 1;
		lr_clean_text(node.name, sizeof(node.name), name, at - 1 - name);
	}
	at = read_description(at, node.name);

	int result = lr_draft_add_node(parser->draft, &node, &parser->node);

	if (!result)
		result = lr_draft_add_key(parser->draft, key, parser->node);
	if (!result && type == LR_NODE_SWITCH)
		result = parse_switch_address(parser, at);
	parser->system_guid = parser->switch_port_guid = 0;
	return result;
}

/* After a port number come its GUID, a label such as (1/2/1), or a chassis port as [ext 7]. */
static bool scan_port_number(const char **at, uint32_t *number, uint64_t *guid)
{
	if (!scan_char(at, '[') || !scan_decimal(at, number) || !scan_char(at, ']'))
		return false;
	while (scan_char(at, '(') || scan_char(at, '[')) {
		const char *next = *at;
		uint64_t value;

		if (guid && scan_hex(&next, &value) && *next == ')')
			*guid = LR_MAX(*guid, value);
		next = strchr(next, (*at)[-1] == '(' ? ')' : ']');
		if (!next)
			return false;
		*at = next + 1;
	}
	return true;
}

/* # [lid 4 lmc 0] "peer" lid 7 4xEDR [s=4 w=2 v=4] */
static void parse_port_comment(const char *at, const char *end, struct lr_draft_port *port)
{
	const char *close = memrchr(at, '"', end - at);
	uint32_t number;

	scan_address(&at, port);
	if (close)
		at = close + 1;
	if (scan_word(&at, "lid"))
		scan_decimal(&at, &number);
	lr_scan_rate(&at, &port->lanes, &port->speed);
	if (scan_past(&at, "v=") && scan_decimal(&at, &number))
		port->vl_capability = vl_code_count(number);
}

static int parse_port(struct parser *parser, const char *at)
{
	const struct lr_lines *lines = parser->lines;
	struct lr_draft_port port = {
		.node = parser->node,
		.lanes = parser->lanes,
		.speed = parser->extended_speed ? parser->extended_speed : parser->speed,
	};
	const char *name;
	uint32_t lanes;

	if (parser->node == LR_NONE)
		return lr_lines_fail(lines, "a port with no Switch, Ca or Rt line above it");
	if (!scan_port_number(&at, &port.number, &port.guid) ||
	    !scan_node_key(&at, &port.peer_key, &name) ||
	    !scan_port_number(&at, &port.peer_number, NULL))
		return lr_lines_fail(lines, "%sexpected [PORT] \"PEER\"[PORT]",
				     lines->unterminated ? "the file is cut short: " : "");
	if (scan_word(&at, "w=") && scan_decimal(&at, &lanes))
		port.lanes = lanes == 1 || lanes == 4 || lanes == 12 ? lanes : 0;
	if ((at = strchr(at, '#')))
		parse_port_comment(at + 1, lines->text + lines->length, &port);
	return lr_draft_add_port(parser->draft, &port);
}

static inline bool scan_setting(const char **at, const char *key, uint64_t *value)
{
	const char *next = *at;

	if ((*next | 0x20) != *key || !scan_word(&next, key) || !scan_char(&next, '=') ||
	    !scan_hex(&next, value))
		return false;
	*at = next;
	return true;
}

/* ibsim's masks of what is enabled; the link comes up with the best of each. */
static bool parse_link_default(struct parser *parser, const char *at)
{
	uint32_t mask;

	if (scan_word(&at, "width =") && scan_decimal(&at, &mask))
		parser->lanes = mask & 8 ? 12 : mask & 4 ? 8 : mask & 2 ? 4 : mask & 16 ? 2 : 1;
	else if (scan_word(&at, "speed =") && scan_decimal(&at, &mask))
		parser->speed = mask & 4 ? LR_QDR : mask & 2 ? LR_DDR : LR_SDR;
	else if (scan_word(&at, "extspeed =") && scan_decimal(&at, &mask))
		parser->extended_speed = mask & 15 ? LR_FDR + 31 - __builtin_clz(mask & 15) : 0;
	else
		return false;
	return true;
}

static bool parse_setting(struct parser *parser, const char *at)
{
	if (scan_setting(&at, "switchguid", &parser->next_guid[LR_NODE_SWITCH])) {
		if (scan_char(&at, '('))
			scan_hex(&at, &parser->switch_port_guid);
		return true;
	}
	return scan_setting(&at, "vendid", &parser->vendor_id) ||
	       scan_setting(&at, "devid", &parser->device_id) ||
	       scan_setting(&at, "sysimgguid", &parser->system_guid) ||
	       scan_setting(&at, "caguid", &parser->next_guid[LR_NODE_CA]) ||
	       scan_setting(&at, "hcaguid", &parser->next_guid[LR_NODE_CA]) ||
	       scan_setting(&at, "rtguid", &parser->next_guid[LR_NODE_ROUTER]) ||
	       parse_link_default(parser, at);
}

/* Prompts and warnings are passed over: if one hid a cable, its other end will tell. */
static int parse_other(struct parser *parser, const char *at)
{
	uint64_t guid;

	if (scan_word(&at, "include \""))
		return lr_lines_fail(parser->lines,
				     "include is not supported: join the files with cat");
	if (scan_past(&at, "\"") && scan_guid_name(&at, &guid))
		return lr_lines_fail(parser->lines,
				     "expected Switch, Ca or Rt and a number of ports, or [PORT]");
	return 0;
}

static int parse_line(struct parser *parser)
{
	const char *line = parser->lines->text, *at = line + 1;
	uint32_t number;
	uint8_t type;

	if (*line == '[' && scan_decimal(&at, &number) && (*at == ']' || !*at))
		return parse_port(parser, line);
	if (!*line || *line == '#' || parse_setting(parser, line))
		return 0;
	at = line;
	if ((type = scan_record_start(&at, &number)))
		return parse_record(parser, at, type, number);
	return parse_other(parser, line);
}

bool lr_is_ibnetdiscover(const char *line)
{
	struct parser parser = { 0 };
	const char *at = line;
	uint32_t number;

	if (parse_setting(&parser, line) ||
	    (scan_record_start(&at, &number) && scan_char(&at, '"')))
		return true;
	/* A file that lost its head is better refused at its first port than at its last. */
	return scan_port_number(&line, &number, NULL) && scan_char(&line, '"');
}

int lr_parse_ibnetdiscover(struct lr_lines *lines, struct lr_draft *draft)
{
	struct parser parser = {
		.lines = lines,
		.draft = draft,
		.node = LR_NONE,
		.next_guid = { [LR_NODE_CA] = 0x100000,
			       [LR_NODE_SWITCH] = 0x200000,
			       [LR_NODE_ROUTER] = 0x300000 },
	};
	int result;

	do
		result = parse_line(&parser);
	while (!result && (result = lr_lines_next(lines)) > 0);
	return result;
}
