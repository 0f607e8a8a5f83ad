#include "libroute/formats/lane_dumps.h"

#include "libroute/formats/lft_dump.h"
#include "libroute/formats/scan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct parser {
	struct lr_routes *routes;
	struct lr_lines lines;
	uint32_t sw;  /* whose SL-to-VL table this is, or LR_NONE */
	bool *mapped; /* [switch] */
};

/* 1   2   : 0  1  2 ... */
static int parse_map(struct parser *parser, const char *at)
{
	uint32_t ports = parser->routes->topology->nodes[parser->sw].port_count, in, out, vl;
	uint32_t sl = 0;
	uint64_t map = 0;

	if (!scan_decimal(&at, &in) || !scan_decimal(&at, &out) || !scan_char(&at, ':') ||
	    in > ports || out > ports)
		return lr_lines_fail(&parser->lines, "expected two ports from 0 to %u, and a ':'",
				     ports);
	for (; sl < LR_SL_COUNT && scan_decimal(&at, &vl) && vl <= LR_VL_DROP; sl++)
		map |= (uint64_t)vl << 4 * sl;
	if (sl < LR_SL_COUNT || *at)
		return lr_lines_fail(&parser->lines, "expected 16 VLs from 0 to 15");
	*lr_sl2vl(parser->routes, parser->sw, in, out) = map;
	parser->mapped[parser->sw] = true;
	return 0;
}

/* An adapter's table has no bearing on the buffers between switches. */
static int parse_sl2vl_line(struct parser *parser, const char *at)
{
	uint64_t guid;

	if (is_digit(*at))
		return parser->sw == LR_NONE ? 0 : parse_map(parser, at);
	parser->sw = scan_word(&at, "switch") && scan_hex(&at, &guid)
			     ? lr_dumped_switch(parser->routes->topology, guid)
			     : LR_NONE;
	return 0;
}

/* A table comes into being with its first entry that is not 0. */
static void choose(const struct lr_topology *topology, uint8_t **table, uint32_t sw, uint32_t to,
		   uint8_t choice)
{
	if (choice && !*table)
		*table = lr_alloc(topology->switch_count, topology->end_count);
	if (*table)
		(*table)[(size_t)sw * topology->end_count + to] = choice;
}

static int parse_path_line(struct parser *parser, const char *at)
{
	struct lr_routes *routes = parser->routes;
	const struct lr_topology *topology = routes->topology;
	uint64_t source, destination;
	uint32_t dlid, sl;

	if (!scan_hex(&at, &source) || !scan_hex(&at, &destination) || !scan_decimal(&at, &dlid) ||
	    !scan_decimal(&at, &sl) || sl >= LR_SL_COUNT || *at)
		return lr_lines_fail(&parser->lines,
				     "expected a switch's GUID, a port's GUID, a DLID and an SL");

	uint32_t sw = lr_dumped_switch(topology, source), to = lr_find_end(topology, destination);

	if (sw == LR_NONE || to == LR_NONE || !topology->ends[to].lid)
		return 0;

	uint32_t offset = dlid - topology->ends[to].lid;

	if (offset >> topology->ends[to].lmc)
		return lr_lines_fail(&parser->lines,
				     "the tables do not give LID %u to %s: is this file from "
				     "another run?",
				     dlid, lr_end_label(topology, to).text);
	choose(topology, &routes->path_lid, sw, to, offset);
	choose(topology, &routes->path_sl, sw, to, sl);
	return 0;
}

static int read_file(struct parser *parser, const char *path,
		     int (*parse)(struct parser *parser, const char *at), struct lr_error *error)
{
	struct lr_lines *lines = &parser->lines;
	int result = lr_lines_open(lines, path, LR_ANY_SIZE, error);

	if (result)
		return result;
	while (!result && (result = lr_lines_next(lines)) > 0)
		result = lines->length && *lines->text != '#' ? parse(parser, lines->text) : 0;
	lr_lines_close(lines);
	return result;
}

/* Returns what to put before the name of a file, or NULL. */
static char *find_folder(const char *tables)
{
	const char *slash = strrchr(tables, '/'), *name = slash ? slash + 1 : tables;
	struct stat status;

	if (!strcmp(name, "opensm-lfts.dump") || !strcmp(name, "opensm.fdbs"))
		return lr_format("%.*s", (int)(name - tables), tables);
	return !stat(tables, &status) && S_ISDIR(status.st_mode) ? lr_format("%s/", tables) : NULL;
}

static void remark_on_unmapped(const struct parser *parser, struct lr_remarks *remarks)
{
	const struct lr_topology *topology = parser->routes->topology;
	const bool *unmapped = memchr(parser->mapped, false, topology->switch_count);

	if (unmapped)
		lr_error_set(&remarks->remarks[remarks->count++],
			     "opensm-sl2vl.dump lacks switches such as %s: they were taken to use "
			     "VL 0 alone",
			     lr_node_label(topology, unmapped - parser->mapped).text);
}

int lr_read_lane_dumps(const char *tables, struct lr_routes *routes, struct lr_remarks *remarks,
		       struct lr_error *error)
{
	char *folder = find_folder(tables);

	if (!folder)
		return 0;

	struct parser parser = { .routes = routes,
				 .sw = LR_NONE,
				 .mapped = lr_alloc(routes->topology->switch_count, sizeof(bool)) };
	char *maps = lr_format("%sopensm-sl2vl.dump", folder);
	char *paths = lr_format("%spaths.dump", folder);
	int result = 0;

	if (!access(maps, F_OK)) {
		lr_routes_add_sl2vl(routes);
		result = read_file(&parser, maps, parse_sl2vl_line, error);
		remark_on_unmapped(&parser, remarks);
	}
	if (!result && !access(paths, F_OK))
		result = read_file(&parser, paths, parse_path_line, error);
	free(paths);
	free(maps);
	free(parser.mapped);
	free(folder);
	return result;
}
