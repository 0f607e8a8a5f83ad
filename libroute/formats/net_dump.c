/*
 * Reads ibdiagnet's net_dump: a table of ports for each switch. The far end of a cable is given by
 * the label on its case, so cables are joined only when all tables are read. Adapters are known
 * from their switches alone, and each of their ports becomes a node of its own.
 */
#include "libroute/formats/draft.h"
#include "libroute/topology/codes.h"
#include "libroute/topology/scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum column { LABEL, NUMBER, STATE, MTU, WIDTH, SPEED, PEER, PEER_LABEL, PEER_LID, COLUMNS };
enum { MAX_COLUMNS = 32 };

static const char *const column_names[COLUMNS] = {
	"#", "IB#", "Sta", "MTU", "LWA", "LSA", "Neighbor Guid", "N#", "NLID",
};

/* A switch port that has a cable. */
struct row {
	struct lr_draft_port port;
	uint64_t line;
	uint64_t label, peer_label; /* hashed */
	uint32_t peer_lid;
	uint32_t label_end; /* the number in which the peer's label ends, or 0 */
	char *peer_name;
};

struct parser {
	struct lr_lines *lines;
	struct lr_draft *draft;
	uint32_t node; /* whose table is open */
	uint32_t places[COLUMNS];
	uint32_t column_count; /* before the description; 0 until the table's heading */
	struct row *rows;
	uint32_t row_count, row_capacity;
	uint32_t *first_row; /* [switch] */
	uint32_t switch_count, switch_capacity;
};

/* "leaf-a", Mellanox, 0x0002c90300ea7b5c, LID 3 */
static bool scan_switch(const char *line, struct lr_node *node, uint32_t *lid)
{
	const char *close = strrchr(line, '"'), *at = close ? close + 1 : NULL;

	if (*line != '"' || close == line || !scan_char(&at, ',') || !scan_past(&at, ", 0x") ||
	    !scan_hex(&at, &node->guid) || !scan_word(&at, ", lid") || !scan_decimal(&at, lid))
		return false;
	lr_clean_text(node->name, sizeof(node->name), line + 1, close - line - 1);
	return true;
}

bool lr_is_net_dump(const char *line)
{
	struct lr_node node;
	uint32_t lid;

	return scan_switch(line, &node, &lid);
}

static int parse_switch(struct parser *parser)
{
	struct lr_node node = { .type = LR_NODE_SWITCH };
	struct lr_draft_port address = { 0 };

	if (!scan_switch(parser->lines->text, &node, &address.lid))
		return lr_lines_fail(parser->lines, "expected \"NAME\", VENDOR, GUID, LID NUMBER");

	int result = lr_draft_add_keyed_node(parser->draft, &node, &parser->node);

	if (result)
		return result;
	parser->first_row = lr_grow(parser->first_row, parser->switch_count,
				    &parser->switch_capacity, sizeof(*parser->first_row));
	parser->first_row[parser->switch_count++] = parser->row_count;
	address.node = parser->node;
	return lr_draft_add_port(parser->draft, &address);
}

/* Takes up to `most` cells that end in a colon, and leaves `*line` at the rest. */
static uint32_t split(char **line, uint32_t most, const char **cells)
{
	uint32_t count = 0;

	for (char *end; count < most && (end = strchr(*line, ':')); count++) {
		cells[count] = skip_blanks(*line);
		*line = end + 1;
		while (end > cells[count] && (end[-1] == ' ' || end[-1] == '\t'))
			end--;
		*end = '\0';
	}
	return count;
}

static int parse_heading(struct parser *parser)
{
	char *line = parser->lines->text;
	const char *cells[MAX_COLUMNS];

	parser->column_count = split(&line, MAX_COLUMNS, cells);
	for (enum column column = 0; column < COLUMNS; column++) {
		uint32_t place = 0;

		while (place < parser->column_count &&
		       strcasecmp(cells[place], column_names[column]) != 0)
			place++;
		if (place == parser->column_count)
			return lr_lines_fail(parser->lines, "the table has no column %s",
					     column_names[column]);
		parser->places[column] = place;
	}
	return 0;
}

static void scan_link(const char **cell, struct lr_draft_port *port)
{
	uint32_t mtu = 0;

	port->state = lr_scan_port_state(&cell[STATE]);
	scan_decimal(&cell[MTU], &mtu);
	port->mtu = mtu_code_bytes(mtu);
	lr_scan_rate(&cell[WIDTH], &port->lanes, &port->speed);
	port->speed = lr_scan_speed(&cell[SPEED]);
}

static int add_row(struct parser *parser, struct row *row, const char **cell, const char *rest)
{
	const char *open = strchr(rest, '"'), *close = strrchr(rest, '"');
	const char *slash = strrchr(cell[PEER_LABEL], '/');
	const char *last = slash ? slash + 1 : cell[PEER_LABEL];

	if (!scan_hex(&cell[PEER], &row->port.peer_key) || *cell[PEER] || open == close)
		return lr_lines_fail(parser->lines, "%sexpected the neighbor's GUID and \"NAME\"",
				     parser->lines->unterminated ? "the file is cut short: " : "");
	if (parser->row_count - parser->first_row[parser->node] == LR_MAX_PORTS)
		return lr_lines_fail(parser->lines, "a switch has at most %d ports", LR_MAX_PORTS);
	scan_link(cell, &row->port);
	scan_decimal(&cell[PEER_LID], &row->peer_lid);
	scan_decimal(&last, &row->label_end);
	row->label = lr_draft_hash(0, cell[LABEL], strlen(cell[LABEL]));
	row->peer_label = lr_draft_hash(0, cell[PEER_LABEL], strlen(cell[PEER_LABEL]));
	row->peer_name = lr_format("%.*s", (int)(close - open - 1), open + 1);
	parser->rows =
		lr_grow(parser->rows, parser->row_count, &parser->row_capacity, sizeof(*row));
	parser->rows[parser->row_count++] = *row;
	return 0;
}

static int parse_port(struct parser *parser)
{
	struct lr_lines *lines = parser->lines;
	struct row row = { .port.node = parser->node, .line = lines->number };
	const char *cells[MAX_COLUMNS], *cell[COLUMNS];
	char *rest = lines->text;
	bool whole = parser->column_count &&
		     split(&rest, parser->column_count, cells) == parser->column_count;

	for (enum column column = 0; whole && column < COLUMNS; column++)
		cell[column] = cells[parser->places[column]];
	if (!whole || !scan_decimal(&cell[NUMBER], &row.port.number))
		return lr_lines_fail(lines, "%sexpected the columns of a heading \"# : IB# : ...\"",
				     lines->unterminated ? "the file is cut short: " : "");
	/* A link whose far end did not answer has no neighbor either. */
	if (*cell[PEER])
		return add_row(parser, &row, cell, rest);
	return lr_draft_add_empty_port(parser->draft, parser->node, row.port.number);
}

static int parse_line(struct parser *parser)
{
	const char *line = parser->lines->text, *at = line;

	if (*line == '"')
		return parse_switch(parser);
	if (*line == '#')
		return scan_word(&at, "# : ib#") ? parse_heading(parser) : 0;
	/* A port starts with a label, a colon and its number. Prompts and warnings do not. */
	at += strcspn(at, " \t:");
	if (is_digit(*line) || (scan_char(&at, ':') && is_digit(*skip_blanks(at))))
		return parse_port(parser);
	return 0;
}

/* Labels need not be unique, as when they are N/A: the other row must also lead back. */
static int join_switch(struct parser *parser, struct row *row, uint32_t peer)
{
	uint64_t own_guid = lr_draft_node(parser->draft, row->port.node)->guid;

	for (const struct row *back = &parser->rows[parser->first_row[peer]];
	     back < parser->rows + parser->row_count && back->port.node == peer; back++) {
		if (back->label == row->peer_label && back->peer_label == row->label &&
		    back->port.peer_key == own_guid) {
			row->port.peer_number = back->port.number;
			return 0;
		}
	}
	return lr_lines_fail(parser->lines,
			     "the two ends of a cable disagree: no port of \"%s\" with that label "
			     "leads back here; is the file cut short?",
			     lr_draft_node(parser->draft, peer)->name);
}

static int join_adapter(struct parser *parser, struct row *row)
{
	struct lr_draft *draft = parser->draft;
	struct lr_node node = { .guid = row->port.peer_key, .type = LR_NODE_CA };
	struct lr_draft_port port = row->port;

	if (lr_draft_find(draft, node.guid) != LR_NONE)
		return lr_lines_fail(parser->lines,
				     "0x%016" PRIx64
				     " has several cables, but no table: is the file "
				     "cut short, or the GUID a duplicate?",
				     node.guid);
	lr_clean_text(node.name, sizeof(node.name), row->peer_name, strlen(row->peer_name));
	port.guid = node.guid;
	port.lid = row->peer_lid;
	port.peer_key = lr_draft_node(draft, row->port.node)->guid;
	port.peer_number = row->port.number;
	port.number = row->port.peer_number = row->label_end ? row->label_end : 1;

	int result = lr_draft_add_keyed_node(draft, &node, &port.node);

	return result ? result : lr_draft_add_port(draft, &port);
}

static int join_cables(struct parser *parser)
{
	int result = 0;

	for (struct row *row = parser->rows; !result && row < parser->rows + parser->row_count;
	     row++) {
		uint32_t peer = lr_draft_find(parser->draft, row->port.peer_key);

		/* For the messages, the draft's among them. */
		parser->lines->number = row->line;
		result = peer < parser->switch_count ? join_switch(parser, row, peer)
						     : join_adapter(parser, row);
		if (!result)
			result = lr_draft_add_port(parser->draft, &row->port);
	}
	return result;
}

int lr_parse_net_dump(struct lr_lines *lines, struct lr_draft *draft)
{
	struct parser parser = { .lines = lines, .draft = draft };
	bool in_table = true;
	int result;

	do {
		in_table = *lines->text && *lines->text != '#';
		result = parse_line(&parser);
	} while (!result && (result = lr_lines_next(lines)) > 0);
	/* No other end would tell of the hosts that are missing. */
	if (!result && in_table)
		result = lr_lines_fail(lines,
				       "the file is cut short: no blank line ends this table");
	if (!result && parser.row_count)
		result = join_cables(&parser);
	for (uint32_t i = 0; i < parser.row_count; i++)
		free(parser.rows[i].peer_name);
	free(parser.rows);
	free(parser.first_row);
	return result;
}
