#include "libroute/formats/vl_dumps.h"

#include "libroute/formats/dumps.h"
#include "libroute/formats/lft_dump.h"
#include "libroute/topology/scan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct parser {
	struct lr_routes *routes;
	struct lr_lines lines;
	uint32_t sw;	 /* whose SL-to-VL table this is, or LR_NONE */
	uint64_t *pairs; /* that table */
	bool *mapped;	 /* [switch] */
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
	parser->pairs[in * (ports + 1) + out] = map;
	parser->mapped[parser->sw] = true;
	return 0;
}

static void turn_to_switch(struct parser *parser, uint32_t sw)
{
	if (parser->sw != LR_NONE)
		lr_vl_map_set(parser->routes->vl_map, parser->sw, parser->pairs);
	if (sw != LR_NONE)
		lr_vl_map_get(parser->routes->vl_map, sw, parser->pairs);
	parser->sw = sw;
}

/* An adapter's table has no bearing on the buffers between switches. */
static int parse_sl2vl_line(struct parser *parser, const char *at)
{
	uint64_t guid;

	if (is_digit(*at))
		return parser->sw == LR_NONE ? 0 : parse_map(parser, at);
	turn_to_switch(parser, scan_word(&at, "switch") && scan_hex(&at, &guid)
				       ? lr_dumped_switch(parser->routes->topology, guid)
				       : LR_NONE);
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

	if (!strcmp(name, "opensm-lfts.dump") || !strcmp(name, "opensm.fdbs") ||
	    !strcmp(name, "ibdiagnet2.fdbs"))
		return lr_format("%.*s", (int)(name - tables), tables);
	return !stat(tables, &status) && S_ISDIR(status.st_mode) ? lr_format("%s/", tables) : NULL;
}

char *lr_find_side_file(const char *tables, enum lr_side_file side)
{
	static const enum lr_dump_file files[] = { [LR_SIDE_SL2VL] = LR_DUMP_SL2VL,
						   [LR_SIDE_PATHS] = LR_DUMP_PATHS,
						   [LR_SIDE_MULTICAST] = LR_DUMP_MCFDBS };
	char *folder = find_folder(tables);
	char *path = folder ? lr_format("%s%s", folder, lr_dump_formats[files[side]].name) : NULL;

	if (path && side == LR_SIDE_MULTICAST && access(path, F_OK)) {
		free(path);
		path = lr_format("%sibdiagnet2.mcfdbs", folder);
	}
	free(folder);
	if (path && !access(path, F_OK))
		return path;
	free(path);
	return NULL;
}

static bool tells_sls_apart(const struct lr_vl_map *map)
{
	for (uint32_t sw = 0; sw < map->topology->switch_count; sw++) {
		const struct lr_switch_maps *own = &map->switches[sw];

		for (uint32_t i = 0; i < own->class_count * own->class_count; i++)
			if (own->maps[i] != (own->maps[i] & 15) * LR_ALL_ON_VL1)
				return true;
	}
	return false;
}

/* Routes with no loop on one VL have none on several, so a lack of maps hides no loop. */
static void note_vl_gaps(const struct parser *parser, struct lr_remarks *remarks)
{
	const struct lr_routes *routes = parser->routes;
	const bool *unmapped = memchr(parser->mapped, false, routes->topology->switch_count);

	if (!routes->vl_map) {
		lr_gaps_add(&remarks->gaps, LR_GAP_VLS, routes->path_sl, "virtual lanes",
			    "there is no opensm-sl2vl.dump, so %s",
			    routes->path_sl ? "each SL was taken to have a VL of its own"
					    : "the proof is for one VL");
	} else if (unmapped) {
		lr_gaps_add(&remarks->gaps, LR_GAP_VLS, true, "the virtual lanes of some switches",
			    "opensm-sl2vl.dump lacks switches such as %s: they were taken to use "
			    "VL 0 alone",
			    lr_node_label(routes->topology, unmapped - parser->mapped).text);
	}
	if (routes->vl_map && !routes->path_sl && tells_sls_apart(routes->vl_map))
		lr_gaps_add(&remarks->gaps, LR_GAP_VLS, true,
			    "the virtual lanes of SLs other than 0",
			    "no paths.dump says which routes use them");
}

int lr_read_vl_dumps(const char *tables, struct lr_routes *routes, struct lr_remarks *remarks,
		     struct lr_error *error)
{
	struct parser parser = { .routes = routes,
				 .sw = LR_NONE,
				 .mapped = lr_alloc(routes->topology->switch_count, sizeof(bool)) };
	char *maps = lr_find_side_file(tables, LR_SIDE_SL2VL);
	char *paths = lr_find_side_file(tables, LR_SIDE_PATHS);
	int result = 0;

	if (maps) {
		routes->vl_map = lr_vl_map_new(routes->topology);
		parser.pairs = lr_alloc(LR_MAX_PORTS + 1, sizeof(uint64_t[LR_MAX_PORTS + 1]));
		result = read_file(&parser, maps, parse_sl2vl_line, error);
		turn_to_switch(&parser, LR_NONE);
		free(parser.pairs);
	}
	if (!result && paths)
		result = read_file(&parser, paths, parse_path_line, error);
	note_vl_gaps(&parser, remarks);
	free(paths);
	free(maps);
	free(parser.mapped);
	return result;
}
