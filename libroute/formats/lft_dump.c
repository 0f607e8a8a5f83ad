#include "libroute/formats/lft_dump.h"

#include "libroute/formats/mft_dump.h"
#include "libroute/topology/scan.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct parser {
	struct lr_lft_dump *dump;
	struct lr_lines *lines;
	struct lr_dumped_table *table; /* NULL within one that does not concern us */
	bool counted, ever_counted;    /* it, or an earlier one, ended in "N lids dumped" */
};

void lr_lft_dump_init(struct lr_lft_dump *dump, const struct lr_topology *topology)
{
	*dump = (struct lr_lft_dump){
		.topology = topology,
		.tables = lr_alloc(topology->switch_count, sizeof(*dump->tables)),
		.guid_of_lid = lr_alloc(LR_LID_LIMIT, sizeof(*dump->guid_of_lid)),
	};
}

void lr_lft_dump_clear(struct lr_lft_dump *dump)
{
	for (uint32_t sw = 0; sw < dump->topology->switch_count; sw++)
		free(dump->tables[sw].entries);
	free(dump->tables);
	free(dump->guid_of_lid);
}

uint32_t lr_dumped_switch(const struct lr_topology *topology, uint64_t guid)
{
	uint32_t sw = lr_find_switch(topology, guid);
	uint32_t end = sw == LR_NONE ? lr_find_end(topology, guid) : LR_NONE;

	return end != LR_NONE && topology->ends[end].kind == LR_DEST_SWITCH ? topology->ends[end].sw
									    : sw;
}

static void open_table(struct parser *parser, uint64_t guid, uint32_t lid)
{
	struct lr_lft_dump *dump = parser->dump;
	const struct lr_topology *topology = dump->topology;
	uint32_t sw = lr_dumped_switch(topology, guid);

	parser->counted = false;
	parser->table = NULL;
	dump->table_count++;
	if (sw == LR_NONE) {
		dump->foreign_tables++;
		dump->foreign_guid = guid;
		return;
	}
	parser->table = &dump->tables[sw];
	parser->table->present = true;
	if (lid && lid < LR_LID_LIMIT)
		dump->guid_of_lid[lid] = topology->ends[topology->first_end[sw]].guid;
}

/* Unicast lids [0x0-0x91] of switch Lid 2 guid 0x000b8cffff004939 (name): */
static int parse_unicast_heading(struct parser *parser, const char *at)
{
	uint64_t first, top, guid;
	uint32_t lid = 0;

	/* OpenSM, which leaves nothing out, prints the range in decimal. */
	if (scan_char(&at, '[') && scan_prefixed_hex(&at, &first) && scan_char(&at, '-') &&
	    scan_prefixed_hex(&at, &top) && top < LR_LID_LIMIT && top % LR_LFT_BLOCK == 0)
		parser->dump->omitted_lid = LR_MAX(parser->dump->omitted_lid, top);
	if (scan_past(&at, "switch") && scan_word(&at, "lid"))
		scan_decimal(&at, &lid);
	if (!scan_past(&at, "guid") || !scan_hex(&at, &guid))
		return lr_lines_fail(parser->lines, "expected \"guid 0x...\" in a table's heading");
	open_table(parser, guid, lid);
	return 0;
}

static int store_entry(struct parser *parser, uint32_t lid, uint8_t port)
{
	struct lr_dumped_table *table = parser->table;

	if (lid >= table->length) {
		uint32_t length = lid + lid / 8 + LR_LFT_BLOCK;

		table->entries = lr_resize(table->entries, length, 1);
		memset(table->entries + table->length, LR_NO_ROUTE, length - table->length);
		table->length = length;
	}
	if (table->entries[lid] != LR_NO_ROUTE && table->entries[lid] != port)
		return lr_lines_fail(parser->lines,
				     "LID %u goes to port %u, but an earlier entry of this switch "
				     "says port %u: are these two dumps?",
				     lid, port, table->entries[lid]);
	table->entries[lid] = port;
	return 0;
}

/* "0x0001 015 : (Channel Adapter portguid 0x...", "0x0001 015 # ...", or "0x0001 : 015 : ..." */
static int parse_entry(struct parser *parser, const char *at)
{
	const struct lr_lines *lines = parser->lines;
	uint32_t port = LR_NO_ROUTE;
	uint64_t lid = 0, guid;
	bool valid = scan_hex(&at, &lid);

	scan_char(&at, ':');
	const char *digits = skip_blanks(at);

	valid = valid && (scan_decimal(&at, &port) || scan_word(&at, "unreachable"));
	if (lines->unterminated && (!valid || (*digits == '0' && at - digits < 3)))
		return lr_lines_fail(lines, "the file is cut short");
	if (!valid || lr_hex_digits[(uint8_t)*at] || *at == 'x')
		return lr_lines_fail(lines, "expected a LID in hexadecimal and a port in decimal");
	if (lid >= LR_LID_LIMIT || port > LR_NO_ROUTE)
		return lr_lines_fail(lines,
				     "a unicast LID is below 0xc000, and a port at most 255");
	if (*at && !parser->dump->guid_of_lid[lid] && (at = strcasestr(at, "portguid")) &&
	    scan_word(&at, "portguid") && scan_hex(&at, &guid))
		parser->dump->guid_of_lid[lid] = guid;
	return store_entry(parser, lid, port);
}

static int parse_line(struct parser *parser)
{
	const char *at = parser->lines->text;
	uint32_t count;
	uint64_t guid;
	int multicast =
		parser->dump->mfts ? lr_mft_dump_parse(parser->dump->mfts, parser->lines) : 0;

	if (multicast) {
		parser->table = NULL;
		return LR_MIN(multicast, 0);
	}
	if (at[0] == '0' && (at[1] | 0x20) == 'x')
		return parser->table ? parse_entry(parser, at) : 0;
	if (*at == '#')
		return 0;
	if (scan_word(&at, "unicast lids"))
		return parse_unicast_heading(parser, at);
	if (scan_word(&at, "multicast mlids"))
		parser->table = NULL;
	else if (scan_decimal(&at, &count) && scan_past(&at, "lids dumped"))
		parser->counted = parser->ever_counted = true;
	else if (scan_past(&at, "ucast_routes: switch") && scan_hex(&at, &guid))
		open_table(parser, guid, 0);
	return 0;
}

static int parse_file(struct lr_lft_dump *dump, struct lr_lines *lines)
{
	struct parser parser = { .dump = dump, .lines = lines };
	int result = 0;

	while (!result && (result = lr_lines_next(lines)) > 0)
		result = parse_line(&parser);
	if (!result && parser.ever_counted && !parser.counted)
		return lr_lines_fail(lines, "the file is cut short: the last table lacks its "
					    "closing \"lids dumped\" line");
	return result || !dump->mfts ? result : lr_mft_dump_end_file(dump->mfts, lines);
}

int lr_lft_dump_add_file(struct lr_lft_dump *dump, const char *path, struct lr_error *error)
{
	struct lr_lines lines;
	int result = lr_lines_open(&lines, path, LR_ANY_SIZE, error);

	if (!result)
		result = parse_file(dump, &lines);
	lr_lines_close(&lines);
	return result;
}

static int read_file(void *dump, const char *path, struct lr_error *error)
{
	return lr_lft_dump_add_file(dump, path, error);
}

/* Returns 1 if the folder has no such regular file. */
static int visit_in_folder(const char *folder, const char *name, lr_file_visitor *visit,
			   void *context, struct lr_error *error)
{
	char *path = lr_format("%s/%s", folder, name);
	struct stat status;
	int result =
		stat(path, &status) || !S_ISREG(status.st_mode) ? 1 : visit(context, path, error);

	free(path);
	return result;
}

/* A manager's dump folder holds the same tables twice, among other files: one will do. */
static int visit_folder(const char *folder, lr_file_visitor *visit, void *context,
			struct lr_error *error)
{
	static const char *const whole[] = { "opensm-lfts.dump", "opensm.fdbs", "ibdiagnet2.fdbs",
					     "ibdiagnet.fdbs" };
	struct dirent **entries;
	int result = 1;

	for (size_t i = 0; result > 0 && i < LR_COUNT(whole); i++)
		result = visit_in_folder(folder, whole[i], visit, context, error);
	if (result <= 0)
		return result;
	int count = scandir(folder, &entries, NULL, alphasort);

	if (count < 0)
		return lr_fail(error, -EIO, "%s: %s", folder, strerror(errno));
	for (int i = 0; i < count; i++) {
		if (result >= 0 && entries[i]->d_name[0] != '.')
			result = visit_in_folder(folder, entries[i]->d_name, visit, context, error);
		free(entries[i]);
	}
	free(entries);
	return LR_MIN(result, 0);
}

int lr_visit_table_files(const char *path, lr_file_visitor *visit, void *context,
			 struct lr_error *error)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode)
		       ? visit_folder(path, visit, context, error)
		       : visit(context, path, error);
}

int lr_lft_dump_read(struct lr_lft_dump *dump, const char *path, struct lr_error *error)
{
	const struct lr_topology *topology = dump->topology;
	uint32_t missing = 0, example = 0;
	int result = lr_visit_table_files(path, read_file, dump, error);

	if (result)
		return result;
	for (uint32_t sw = topology->switch_count; sw--;) {
		if (!dump->tables[sw].present) {
			missing++;
			example = sw;
		} else if (lr_dumped_entry(dump, sw, dump->omitted_lid) != LR_NO_ROUTE) {
			dump->omitted_lid = 0;
		}
	}
	if (missing && !dump->table_count)
		return lr_fail(
			error, -EINVAL,
			"%s: no forwarding table: expected the output of dump_fts or ibroute, "
			"opensm-lfts.dump or an .fdbs file",
			path);
	if (missing)
		return lr_fail(
			error, -EINVAL,
			"%s: no table for %u of the %u switches, such as %s: is the dump cut "
			"short, or of another fabric?",
			path, missing, topology->switch_count,
			lr_node_label(topology, example).text);
	return 0;
}
