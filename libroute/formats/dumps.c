#include "libroute/formats/dumps.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/*
 * Naming the destination makes a line of opensm-lfts.dump eight times as long. With more entries
 * than this, only the first switch's table does.
 */
enum { MOST_ANNOTATED_ENTRIES = 1 << 20, LONGEST_ENTRY = 80 + LR_NAME_SIZE };

/* A line for each LID in use, written once; a switch's table only fills in the ports. */
struct entry_lines {
	char *text;
	uint32_t *first; /* [count + 1], into text */
	uint16_t *lid;
	uint32_t count;
	uint32_t port_column;
};

enum entry_style { ENTRY_PLAIN, ENTRY_ANNOTATED, ENTRY_FDBS };

static const char *end_name(const struct lr_topology *topology, uint32_t end)
{
	uint32_t port = topology->ends[end].port;

	return port == LR_NONE ? "" : topology->nodes[topology->ports[port].node].name;
}

static const char *end_type(const struct lr_topology *topology, uint32_t end)
{
	uint32_t port = topology->ends[end].port;
	uint8_t type = port == LR_NONE ? 0 : topology->nodes[topology->ports[port].node].type;

	return type == LR_NODE_SWITCH	? "Switch"
	       : type == LR_NODE_ROUTER ? "Router"
					: "Channel Adapter";
}

static struct entry_lines make_entry_lines(const struct lr_routes *routes, enum entry_style style)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t *owner = lr_ends_by_lid(topology), top = lr_top_lid(topology), used = 0;
	struct entry_lines lines = {
		.text = lr_resize(NULL, top + 1, LONGEST_ENTRY),
		.first = lr_alloc(top + 1, sizeof(*lines.first)),
		.lid = lr_alloc(top, sizeof(*lines.lid)),
		.port_column = strlen(style == ENTRY_FDBS ? "0x0001 : " : "0x0001 "),
	};

	for (uint32_t lid = 1; lid <= top; lid++) {
		if (owner[lid] == LR_NONE)
			continue;
		used += sprintf(lines.text + used,
				style == ENTRY_FDBS ? "0x%04X : 000" : "0x%04x 000", lid);
		if (style == ENTRY_ANNOTATED)
			used += sprintf(lines.text + used, " # %s portguid 0x%016" PRIx64 ": '%s'",
					end_type(topology, owner[lid]),
					topology->ends[owner[lid]].guid,
					end_name(topology, owner[lid]));
		lines.text[used++] = '\n';
		lines.lid[lines.count++] = lid;
		lines.first[lines.count] = used;
	}
	free(owner);
	return lines;
}

static void free_entry_lines(struct entry_lines *lines)
{
	free(lines->text);
	free(lines->first);
	free(lines->lid);
}

/* Leaves out the LIDs that have no route, and returns the number of the others. */
static uint32_t write_entries(FILE *file, struct entry_lines *lines, const uint8_t *lft)
{
	uint32_t start = 0, count = lines->count;

	for (uint32_t i = 0; i < lines->count; i++) {
		char *digits = lines->text + lines->first[i] + lines->port_column;
		uint8_t port = lft[lines->lid[i]];

		digits[0] = '0' + port / 100;
		digits[1] = '0' + port / 10 % 10;
		digits[2] = '0' + port % 10;
		if (port == LR_NO_ROUTE) {
			fwrite(lines->text + start, 1, lines->first[i] - start, file);
			start = lines->first[i + 1];
			count--;
		}
	}
	fwrite(lines->text + start, 1, lines->first[lines->count] - start, file);
	return count;
}

static void write_lfts(FILE *file, const struct lr_dump *dump)
{
	const struct lr_topology *topology = dump->routes->topology;
	struct entry_lines annotated = make_entry_lines(dump->routes, ENTRY_ANNOTATED);
	struct entry_lines plain = make_entry_lines(dump->routes, ENTRY_PLAIN);
	bool brief = (uint64_t)plain.count * topology->switch_count > MOST_ANNOTATED_ENTRIES;
	uint16_t top = lr_top_lid(topology);

	if (dump->unproven)
		fputs("# UNPROVEN: these tables failed the proof. Do not load them into a "
		      "fabric.\n",
		      file);
	for (uint32_t sw = 0; sw < topology->switch_count && !ferror(file); sw++) {
		fprintf(file,
			"Unicast lids [0-%u] of switch Lid %u guid 0x%016" PRIx64 " ('%s'):\n", top,
			topology->ends[topology->first_end[sw]].lid, topology->nodes[sw].guid,
			topology->nodes[sw].name);
		fprintf(file, "%u lids dumped\n",
			write_entries(file, sw && brief ? &plain : &annotated,
				      lr_lft(dump->routes, sw)));
	}
	free_entry_lines(&annotated);
	free_entry_lines(&plain);
}

static void write_fdbs(FILE *file, const struct lr_dump *dump)
{
	const struct lr_topology *topology = dump->routes->topology;
	struct entry_lines lines = make_entry_lines(dump->routes, ENTRY_FDBS);

	for (uint32_t sw = 0; sw < topology->switch_count && !ferror(file); sw++) {
		fprintf(file, "dump_ucast_routes: Switch 0x%016" PRIx64 "\nLID    : Port\n",
			topology->nodes[sw].guid);
		write_entries(file, &lines, lr_lft(dump->routes, sw));
	}
	free_entry_lines(&lines);
}

static void write_mcfdbs(FILE *file, const struct lr_dump *dump)
{
	const struct lr_multicast *multicast = dump->multicast;

	for (uint32_t i = 0; multicast && i < multicast->branch_count; i++) {
		const struct lr_branch *branch = &multicast->branches[i];

		if (i == multicast->first_branch[branch->sw])
			fprintf(file, "\nSwitch 0x%016" PRIx64 "\nLID    : Out Port(s)\n",
				multicast->topology->nodes[branch->sw].guid);
		fprintf(file, "0x%04X :", branch->mlid);
		for (uint32_t port = 0; port <= LR_MAX_PORTS; port++)
			if (branch->ports[port / 64] >> port % 64 & 1)
				fprintf(file, " 0x%03X ", port);
		fputc('\n', file);
	}
}

static void write_guid2lid(FILE *file, const struct lr_dump *dump)
{
	const struct lr_topology *topology = dump->routes->topology;

	for (uint32_t i = 0; i < topology->end_count; i++) {
		const struct lr_end *end = &topology->ends[i];

		if (end->lid)
			fprintf(file, "0x%016" PRIx64 " 0x%04x 0x%04x\n\n", end->guid, end->lid,
				end->lid + (1 << end->lmc) - 1);
	}
}

static void write_list_side(FILE *file, const struct lr_topology *topology,
			    const struct lr_port *port)
{
	static const char *const types[] = {
		[LR_NODE_CA] = "CA", [LR_NODE_SWITCH] = "SW", [LR_NODE_ROUTER] = "Rt"
	};
	const struct lr_node *node = &topology->nodes[port->node];
	const struct lr_end *end =
		&topology->ends[node->type == LR_NODE_SWITCH ? topology->first_end[port->node]
							     : port->end];
	char name[LR_NAME_SIZE];

	/* The format has no escape for its own braces. */
	memcpy(name, node->name, sizeof(name));
	for (char *brace = name; (brace = strpbrk(brace, "{}"));)
		*brace = *brace == '{' ? '(' : ')';
	fprintf(file,
		"{ %s Ports:%02X SystemGUID:%016" PRIx64 " NodeGUID:%016" PRIx64
		" PortGUID:%016" PRIx64 " VenID:%06X DevID:%04X Rev:%08X {%s} LID:%04X PN:%02X } ",
		types[node->type], node->port_count,
		node->system_guid ? node->system_guid : node->guid, node->guid, end->guid,
		node->vendor_id, node->device_id, node->revision, name, end->lid, port->number);
}

static void write_subnet_list(FILE *file, const struct lr_dump *dump)
{
	static const char *const lane_gbps[] = {
		[LR_SPEED_UNKNOWN] = "2.5", [LR_SDR] = "2.5", [LR_DDR] = "5",  [LR_QDR] = "10",
		[LR_FDR10] = "FDR10",	    [LR_FDR] = "14",  [LR_EDR] = "25", [LR_HDR] = "50",
		[LR_NDR] = "100",	    [LR_XDR] = "200",
	};
	const struct lr_topology *topology = dump->routes->topology;

	for (uint32_t i = 0; i < topology->port_count; i++) {
		const struct lr_port *port = &topology->ports[i];

		if (port->peer == LR_NONE)
			continue;
		write_list_side(file, topology, port);
		write_list_side(file, topology, &topology->ports[port->peer]);
		fprintf(file, "PHY=%ux LOG=ACT SPD=%s\n", port->lanes ? port->lanes : 4,
			lane_gbps[port->speed]);
	}
}

static void write_sl2vl_row(FILE *file, const struct lr_dump *dump, uint32_t sw, uint32_t in,
			    uint32_t out)
{
	uint64_t map = dump->sl2vl ? dump->sl2vl(dump->context, sw, in, out)
				   : lr_sl2vl(dump->routes->vl_map, sw, in, out);
	char vls[16 * 3 + 1] = "";

	for (uint32_t sl = 0; sl < 16; sl++)
		memcpy(vls + 3 * sl,
		       &"0  1  2  3  4  5  6  7  8  9  10 11 12 13 14 15 "[3 *
									   (map >> 4 * sl & 15)],
		       3);
	fprintf(file, "%-3u %-3u : %s\n", in, out, vls);
}

static void write_sl2vl(FILE *file, const struct lr_dump *dump)
{
	static const char rule[] = "#--------------------------------------------------------\n";
	const struct lr_topology *topology = dump->routes->topology;

	for (uint32_t sw = 0; sw < topology->switch_count && !ferror(file); sw++) {
		const struct lr_node *node = &topology->nodes[sw];
		const struct lr_port *ports = lr_node_port(topology, sw, 0);

		fprintf(file,
			"Switch 0x%016" PRIx64 ", base LID %u, \"%s\"\n"
			"#in out : 0  1  2  3  4  5  6  7  8  9  10 11 12 13 14 15\n%s",
			node->guid, topology->ends[ports->end].lid, node->name, rule);
		for (uint32_t out = 1; out <= node->port_count; out++)
			for (uint32_t in = 0; ports[out].peer != LR_NONE && in <= node->port_count;
			     in++)
				if (!in || ports[in].peer != LR_NONE)
					write_sl2vl_row(file, dump, sw, in, out);
		fprintf(file, "%s\n", rule);
	}
}

static void write_host_order(FILE *file, const struct lr_dump *dump)
{
	const struct lr_routes *routes = dump->routes;

	for (uint32_t i = 0; i < routes->host_order_count; i++)
		fprintf(file, "0x%04x\t%s\n", routes->topology->ends[routes->host_order[i]].lid,
			end_name(routes->topology, routes->host_order[i]));
}

static void write_paths(FILE *file, const struct lr_dump *dump)
{
	const struct lr_topology *topology = dump->routes->topology;

	for (uint32_t sw = 0; sw < topology->switch_count && !ferror(file); sw++) {
		for (uint32_t to = 0; to < topology->end_count; to++) {
			uint16_t dlid = lr_path_dlid(dump->routes, topology->first_end[sw], to);
			uint8_t sl = lr_path_sl(dump->routes, topology->first_end[sw], to);

			if (topology->ends[to].lid && (sl || dlid != topology->ends[to].lid))
				fprintf(file, "0x%016" PRIx64 " 0x%016" PRIx64 " %u %u\n",
					topology->nodes[sw].guid, topology->ends[to].guid, dlid,
					sl);
		}
	}
}

const struct lr_dump_format lr_dump_formats[LR_DUMP_FILES] = {
	{ "guid2lid", write_guid2lid, "0x???????????????? 0x???? 0x????\n\n*" },
	{ "opensm-lfts.dump", write_lfts, "Unicast lids *" },
	{ "opensm-subnet.lst", write_subnet_list, "{ ?? Ports:*" },
	{ "opensm.fdbs", write_fdbs, "dump_ucast_routes: Switch 0x*\nLID    : Port\n*" },
	{ "opensm.mcfdbs", write_mcfdbs, "" },
	{ "opensm-sl2vl.dump", write_sl2vl, "Switch 0x*" },
	{ "opensm-ftree-ca-order.dump", write_host_order, "0x????\t*" },
	{ "paths.dump", write_paths, "0x???????????????? 0x???????????????? *" },
};

bool lr_dump_applies(const struct lr_dump *dump, enum lr_dump_file file)
{
	const struct lr_routes *routes = dump->routes;

	switch (file) {
	case LR_DUMP_SL2VL:
		return dump->sl2vl || routes->vl_map;
	case LR_DUMP_HOST_ORDER:
		return routes->host_order_count;
	case LR_DUMP_PATHS:
		return routes->path_lid || routes->path_sl;
	default:
		return true;
	}
}

int lr_make_folder(const char *path, struct lr_error *error)
{
	char *partial = lr_format("%s/", path);
	int result = 0;

	for (char *slash = partial; !result && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(partial, 0777) && errno != EEXIST)
			result = lr_fail(error, -EIO, "cannot create %s: %s", partial,
					 strerror(errno));
		*slash = '/';
	}
	free(partial);
	return *path ? result : lr_fail(error, -EINVAL, "the name of the folder is empty");
}
