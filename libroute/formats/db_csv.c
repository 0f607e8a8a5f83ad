/*
 * Reads ibdiagnet's db_csv: sections between START_NAME and END_NAME, each with a line that names
 * its columns. No message quotes a field, because some hold keys.
 */
#include "libroute/formats/draft.h"
#include "libroute/topology/codes.h"
#include "libroute/topology/scan.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_COLUMNS = 512, MAX_WANTED = 3 + 2 * LR_ERROR_COUNTERS };

/* What a counter holds on a port that lacks it, unless that is -1. */
#define ABSENT (UINT64_MAX - 1)

struct parser {
	struct lr_lines *lines;
	struct lr_draft *draft;
	struct lr_draft_port *ports; /* from PORTS, until LINKS gives them their cables */
	uint32_t port_count, port_capacity;
	bool ports_sorted;

	/* The row at hand, in the order of its section's columns below. */
	uint64_t values[MAX_WANTED];
	const char *description;
};

/* A name that starts with '?' may be missing, and then counts as 0. */
struct section {
	const char *name;
	int (*take)(struct parser *parser);
	const char *const *columns;
};

/* From bit 0 up. ibdiagnet has the extended speeds in the second byte, and more in the others. */
static uint8_t fastest(uint64_t mask)
{
	static const uint8_t speeds[] = {
		LR_SDR, LR_DDR, LR_QDR,		 [8] = LR_FDR, LR_EDR,
		LR_HDR, LR_NDR, [16] = LR_FDR10, LR_EDR,       [24] = LR_XDR,
	};
	uint8_t speed = LR_SPEED_UNKNOWN;

	for (uint32_t bit = 0; bit < LR_COUNT(speeds); bit++)
		speed = LR_MAX(speed, mask >> bit & 1 ? speeds[bit] : 0);
	return speed;
}

static uint32_t narrow(uint64_t value)
{
	return LR_MIN(value, UINT32_MAX);
}

static int find_node(struct parser *parser, uint64_t guid, uint32_t *node)
{
	*node = lr_draft_find(parser->draft, guid);
	return *node == LR_NONE ? lr_lines_fail(parser->lines, "no NODES above has this node") : 0;
}

static const char *const node_columns[] = { "NodeGUID",		"NumPorts",  "NodeType",
					    "?SystemImageGUID", "?VendorID", "?DeviceID",
					    "?revision",	"NodeDesc",  NULL };

static int take_node(struct parser *parser)
{
	const uint64_t *value = parser->values;
	struct lr_node node = { .guid = value[0],
				.port_count = value[1],
				.type = value[2],
				.system_guid = value[3],
				.vendor_id = value[4],
				.device_id = value[5],
				.revision = value[6] };
	uint32_t index;

	if (!value[1] || value[1] > LR_MAX_PORTS || !value[2] || value[2] > LR_NODE_ROUTER)
		return lr_lines_fail(parser->lines,
				     "a node has 1 to %d ports, and a type from 1 to 3",
				     LR_MAX_PORTS);
	lr_clean_text(node.name, sizeof(node.name), parser->description,
		      strlen(parser->description));
	return lr_draft_add_keyed_node(parser->draft, &node, &index);
}

static const char *const port_columns[] = { "NodeGuid",	     "PortNum",	      "PortGuid",
					    "LID",	     "?LMC",	      "?PortState",
					    "LinkWidthActv", "LinkSpeedActv", "?LinkWidthSup",
					    "?LinkSpeedSup", "?VLCap",	      "?OpVLs",
					    "?MTUCap",	     "?NMTU",	      NULL };

static int take_port(struct parser *parser)
{
	const uint64_t *value = parser->values;
	struct lr_draft_port port = { .number = narrow(value[1]),
				      .guid = value[2],
				      .lid = narrow(value[3]),
				      .lmc = narrow(value[4]),
				      .state = value[5] <= LR_STATE_ACTIVE ? value[5] : 0,
				      .lanes = widest_lanes(value[6]),
				      .speed = fastest(value[7]),
				      .best_lanes = widest_lanes(value[8]),
				      .best_speed = fastest(value[9]),
				      .vl_capability = vl_code_count(value[10]),
				      .vls = vl_code_count(value[11]),
				      .mtu_capability = mtu_code_bytes(value[12]),
				      .mtu = mtu_code_bytes(value[13]) };
	int result = find_node(parser, value[0], &port.node);

	if (result || !port.number)
		return result ? result : lr_draft_add_port(parser->draft, &port);
	parser->ports =
		lr_grow(parser->ports, parser->port_count, &parser->port_capacity, sizeof(port));
	parser->ports[parser->port_count++] = port;
	parser->ports_sorted = false;
	return lr_draft_add_empty_port(parser->draft, port.node, port.number);
}

static const char *const switch_columns[] = { "NodeGUID", "?LinearFDBCap", "?MCastFDBCap", "?ENP0",
					      NULL };

static int take_switch(struct parser *parser)
{
	uint32_t index;
	int result = find_node(parser, parser->values[0], &index);

	if (result)
		return result;

	struct lr_node *node = lr_draft_node(parser->draft, index);

	node->lft_capacity = LR_MIN(parser->values[1], LR_LID_LIMIT);
	node->mft_capacity = LR_MIN(parser->values[2], UINT16_MAX - LR_LID_LIMIT);
	node->enhanced_port0 = parser->values[3];
	return 0;
}

static int compare_ports(const void *one, const void *other)
{
	const struct lr_draft_port *a = one, *b = other;

	return a->node != b->node ? (a->node > b->node) - (a->node < b->node)
				  : (a->number > b->number) - (a->number < b->number);
}

/* `near` and `far` are each a node's GUID and a port's number. A silent port has no row. */
static int add_cable_end(struct parser *parser, const uint64_t *near, const uint64_t *far)
{
	struct lr_draft_port port = { .number = narrow(near[1]) };
	int result = find_node(parser, near[0], &port.node);
	const struct lr_draft_port *row =
		bsearch(&port, parser->ports, parser->port_count, sizeof(port), compare_ports);

	port = row ? *row : port;
	port.peer_key = far[0];
	port.peer_number = narrow(far[1]);
	return result ? result : lr_draft_add_port(parser->draft, &port);
}

static const char *const link_columns[] = { "NodeGuid1", "PortNum1", "NodeGuid2", "PortNum2",
					    NULL };

static int take_link(struct parser *parser)
{
	if (!parser->port_count)
		return lr_lines_fail(parser->lines, "there is no PORTS section above this one");
	if (!parser->ports_sorted)
		qsort(parser->ports, parser->port_count, sizeof(*parser->ports), compare_ports);
	parser->ports_sorted = true;

	int result = add_cable_end(parser, parser->values, parser->values + 2);

	return result ? result : add_cable_end(parser, parser->values + 2, parser->values);
}

#define BOTH_WIDTHS(name) "?" name, "?" name "Ext"

static const char *const counter_columns[] = { "NodeGUID",
					       "PortNumber",
					       BOTH_WIDTHS("SymbolErrorCounter"),
					       BOTH_WIDTHS("LinkErrorRecoveryCounter"),
					       BOTH_WIDTHS("LinkDownedCounter"),
					       BOTH_WIDTHS("PortRcvErrors"),
					       BOTH_WIDTHS("PortRcvRemotePhysicalErrors"),
					       BOTH_WIDTHS("PortRcvSwitchRelayErrors"),
					       BOTH_WIDTHS("PortXmitDiscards"),
					       BOTH_WIDTHS("PortXmitConstraintErrors"),
					       BOTH_WIDTHS("PortRcvConstraintErrors"),
					       BOTH_WIDTHS("LocalLinkIntegrityErrors"),
					       BOTH_WIDTHS("ExcessiveBufferOverrunErrors"),
					       BOTH_WIDTHS("VL15Dropped"),
					       NULL };

static int take_counters(struct parser *parser, bool rises)
{
	struct lr_error_counts counts = { .node_guid = parser->values[0],
					  .port = narrow(parser->values[1]),
					  .rises = rises };

	for (uint32_t i = 0; i < LR_ERROR_COUNTERS; i++) {
		const uint64_t *both = &parser->values[2 + 2 * i];

		counts.narrow[i] = both[0] < ABSENT ? narrow(both[0]) : 0;
		counts.wide[i] = both[1] < ABSENT ? both[1] : 0;
	}
	return lr_draft_add_counts(parser->draft, &counts);
}

static int take_totals(struct parser *parser)
{
	return take_counters(parser, false);
}

static int take_rises(struct parser *parser)
{
	return take_counters(parser, true);
}

static const struct section sections[] = {
	{ "NODES", take_node, node_columns },	     { "PORTS", take_port, port_columns },
	{ "LINKS", take_link, link_columns },	     { "SWITCHES", take_switch, switch_columns },
	{ "PM_INFO", take_totals, counter_columns }, { "PM_DELTA", take_rises, counter_columns },
};

/* A spreadsheet may add quotes, and empty cells. Returns the name's length, or 0. */
static size_t scan_marker(const char **at, const char *word)
{
	scan_char(at, '"');
	if (!scan_word(at, word))
		return 0;

	size_t length = strcspn(*at, "\",; \t");

	return (*at)[length + strspn(*at + length, "\",; \t")] ? 0 : length;
}

static char *unquote(char *open, char *close, bool doubles_quotes)
{
	char *to = open;

	for (const char *from = open + 1; from < close; from++) {
		from += doubles_quotes && from[0] == '"' && from[1] == '"' && from + 1 < close;
		*to++ = *from;
	}
	*to = '\0';
	return open;
}

/*
 * ibdiagnet quotes only the description, and leaves its quotes and commas as they are. So that runs
 * to the last quote, unless a spreadsheet has quoted every cell.
 */
static uint32_t split(char *line, char separator, bool all_quoted, char **fields)
{
	const char ending[] = { '"', separator, '\0' };
	uint32_t count = 0;

	while (line && count < MAX_COLUMNS) {
		char *field = line + strspn(line, separator == '\t' ? " " : " \t");
		char *close = *field == '"' && all_quoted ? strstr(field + 1, ending) : NULL;

		if (*field == '"' && !close)
			close = strrchr(field + 1, '"');

		char *end = strchrnul(close ? close : field, separator);

		line = *end ? end + 1 : NULL;
		while (end > field && (end[-1] == ' ' || end[-1] == '\t'))
			end--;
		*end = '\0';
		fields[count++] = close ? unquote(field, close, all_quoted) : field;
	}
	while (count && !*fields[count - 1])
		count--;
	return count;
}

static bool parse_value(const char *text, uint64_t *value)
{
	char *end;

	*value = 0;
	if (!strcasecmp(text, "N/A") || !strcmp(text, "-1"))
		return true;
	if (scan_prefixed_hex(&text, value))
		return !*text;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return is_digit(*text) && !*end && !errno;
}

struct layout {
	uint32_t count; /* 0 before the line that names the columns */
	uint32_t places[MAX_WANTED];
	char separator;
	bool all_quoted;
};

static int take_heading(struct parser *parser, const struct section *section, struct layout *layout)
{
	char *line = parser->lines->text, *fields[MAX_COLUMNS];
	const char *separator = strpbrk(line, ",;\t");

	layout->separator = separator ? *separator : ',';
	layout->all_quoted = *line == '"';
	layout->count = split(line, layout->separator, true, fields);
	for (uint32_t i = 0; section->columns[i]; i++) {
		bool optional = *section->columns[i] == '?';
		const char *name = section->columns[i] + optional;
		uint32_t place = 0;

		while (place < layout->count && strcasecmp(fields[place], name) != 0)
			place++;
		if (place == layout->count && !optional)
			return lr_lines_fail(parser->lines, "%s has no column %s", section->name,
					     name);
		layout->places[i] = place;
	}
	return 0;
}

static int take_row(struct parser *parser, const struct section *section,
		    const struct layout *layout)
{
	struct lr_lines *lines = parser->lines;
	char *fields[MAX_COLUMNS];
	uint32_t count = split(lines->text, layout->separator, layout->all_quoted, fields);

	if (count != layout->count)
		return lr_lines_fail(lines, "%s%s has %u columns, and this row %u",
				     lines->unterminated ? "the file is cut short: " : "",
				     section->name, layout->count, count);
	for (uint32_t i = 0; section->columns[i]; i++) {
		const char *name = section->columns[i];
		const char *text = layout->places[i] < count ? fields[layout->places[i]] : "0";

		if (!strcmp(name, "NodeDesc"))
			parser->description = text;
		else if (!parse_value(text, &parser->values[i]))
			return lr_lines_fail(lines, "%s is no number", name + (*name == '?'));
	}
	return section->take(parser);
}

static int parse_section(struct parser *parser, const struct section *section)
{
	struct lr_lines *lines = parser->lines;
	struct layout layout = { 0 };
	int result;

	while ((result = lr_lines_next(lines)) > 0) {
		const char *at = lines->text;

		if (*at == '#' || !at[strspn(at, "\",; \t")])
			continue;
		if (scan_marker(&at, "end_"))
			return 0;
		result = layout.count ? take_row(parser, section, &layout)
				      : take_heading(parser, section, &layout);
		if (result)
			return result;
	}
	return result ? result
		      : lr_lines_fail(lines, "the file is cut short: there is no END_%s",
				      section->name);
}

static const struct section *section_at(const char *line)
{
	size_t length = scan_marker(&line, "start_");

	for (size_t i = 0; length && i < LR_COUNT(sections); i++)
		if (!strncasecmp(line, sections[i].name, length) && !sections[i].name[length])
			return &sections[i];
	return NULL;
}

bool lr_is_db_csv(const char *line)
{
	return section_at(line);
}

int lr_parse_db_csv(struct lr_lines *lines, struct lr_draft *draft)
{
	struct parser parser = { .lines = lines, .draft = draft };
	bool has_links = false;
	int result;

	do {
		const struct section *section = section_at(lines->text);

		has_links |= section && section->take == take_link;
		result = section ? parse_section(&parser, section) : 0;
	} while (!result && (result = lr_lines_next(lines)) > 0);
	free(parser.ports);
	if (!result && !has_links)
		return lr_lines_fail(lines, "the file is cut short: it has no section LINKS");
	return result;
}
