#include "ibsmctl/export.h"

#include "ibsmctl/output.h"
#include "ibsmctl/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Each cable once, from the end that comes first: a switch, if there is one. */
static bool starts_cable(const struct lr_topology *topology, uint32_t port)
{
	return topology->ports[port].peer != LR_NONE && topology->ports[port].peer > port;
}

static json_t *json_addressed_node(const struct lr_topology *topology, uint32_t index)
{
	const struct lr_node *node = &topology->nodes[index];
	json_t *object = json_node(topology, index), *addresses = json_array();

	for (uint32_t number = 0; number <= node->port_count; number++) {
		uint32_t end = lr_node_port(topology, index, number)->end;

		if (end != LR_NONE)
			json_array_append_new(addresses,
					      json_pack("{s:i, s:o, s:i, s:i}", "port", number,
							"guid", json_guid(topology->ends[end].guid),
							"lid", topology->ends[end].lid, "lmc",
							topology->ends[end].lmc));
	}
	json_merge(object, json_pack("{s:i, s:b, s:o}", "ports", node->port_count, "aggregation",
				     node->aggregation, "addresses", addresses));
	return object;
}

void export_json(FILE *file, const struct lr_topology *topology)
{
	json_t *fabric = json_object(), *nodes = json_array(), *links = json_array();

	for (uint32_t node = 0; node < topology->node_count; node++)
		json_array_append_new(nodes, json_addressed_node(topology, node));
	for (uint32_t i = 0; i < topology->port_count; i++)
		if (starts_cable(topology, i))
			json_array_append_new(
				links, json_pack("{s:o, s:o, s:s}", "from", json_port(topology, i),
						 "to", json_port(topology, topology->ports[i].peer),
						 "rate", rate_label(&topology->ports[i]).text));
	json_add_counts(fabric, topology);
	json_object_set_new(fabric, "nodes", nodes);
	json_object_set_new(fabric, "links", links);
	json_dumpf(fabric, file, JSON_INDENT(2));
	fputc('\n', file);
	json_decref(fabric);
}

static void write_csv_side(FILE *file, const struct lr_topology *topology,
			   const struct lr_port *port)
{
	const struct lr_node *node = &topology->nodes[port->node];
	uint32_t end = port->end == LR_NONE ? topology->first_end[port->node] : port->end;
	char first = node->name[strspn(node->name, " ")];

	/* A spreadsheet would take these for the start of a formula. */
	fputs(first && strchr("=+-@", first) ? "\"'" : "\"", file);
	for (const char *at = node->name; *at; at++) {
		if (*at == '"')
			fputc('"', file);
		fputc(*at, file);
	}
	fprintf(file, "\",0x%016" PRIx64 ",%s,%u,%u,", node->guid, node_type_name(node->type),
		port->number, topology->ends[end].lid);
}

static void export_csv(FILE *file, const struct lr_topology *topology)
{
	fputs("name,guid,type,port,lid,peer_name,peer_guid,peer_type,peer_port,peer_lid,rate\n",
	      file);
	for (uint32_t i = 0; i < topology->port_count; i++) {
		if (!starts_cable(topology, i))
			continue;
		write_csv_side(file, topology, &topology->ports[i]);
		write_csv_side(file, topology, &topology->ports[topology->ports[i].peer]);
		fprintf(file, "%s\n", rate_label(&topology->ports[i]).text);
	}
}

static void write_dot_node(FILE *file, const struct lr_node *node)
{
	fprintf(file, "\t\"0x%016" PRIx64 "\" [shape=%s, label=\"", node->guid,
		node->type == LR_NODE_SWITCH ? "box" : "ellipse");
	for (const char *at = node->name; *at; at++) {
		if (*at == '"' || *at == '\\')
			fputc('\\', file);
		fputc(*at, file);
		/* Graphviz expands entities even in a plain label. */
		if (*at == '&')
			fputs("amp;", file);
	}
	fputs("\"];\n", file);
}

static void export_dot(FILE *file, const struct lr_topology *topology)
{
	fputs("graph fabric {\n\toverlap=false;\n", file);
	for (uint32_t node = 0; node < topology->node_count; node++)
		write_dot_node(file, &topology->nodes[node]);
	for (uint32_t i = 0; i < topology->port_count; i++) {
		if (!starts_cable(topology, i))
			continue;
		const struct lr_port *near = &topology->ports[i],
				     *far = &topology->ports[near->peer];

		fprintf(file,
			"\t\"0x%016" PRIx64 "\" -- \"0x%016" PRIx64
			"\" [taillabel=%u, headlabel=%u, tooltip=\"%s\"];\n",
			topology->nodes[near->node].guid, topology->nodes[far->node].guid,
			near->number, far->number, rate_label(near).text);
	}
	fputs("}\n", file);
}

static const struct format {
	const char *name;
	void (*write_text)(FILE *file, const struct lr_topology *topology);
} formats[] = {
	{ "slurm", export_slurm }, { "slurm-block", export_slurm_block },
	{ "dot", export_dot },	   { "graphviz", export_dot },
	{ "csv", export_csv },	   { "json", export_json },
};

static int check_host_names(struct call *call, const struct lr_topology *topology)
{
	static const char remedy[] =
		"name the adapters with --node-name-map, or run rdma-ndd on their hosts";
	uint32_t nameless = slurm_nameless_ports(topology);

	if (nameless && nameless == topology->host_count)
		return lr_fail(&call->error, EXIT_PROBLEM,
			       "no adapter's description names its host: %s", remedy);
	if (nameless)
		print_message("warning: %u of %u ports are left out for want of a host name: %s",
			      nameless, topology->host_count, remedy);
	return EXIT_FINE;
}

static int run_export(struct call *call)
{
	const struct format *format = NULL;
	struct lr_topology *topology;

	for (size_t i = 0; i < LR_COUNT(formats); i++)
		if (!strcasecmp(call->arguments[0], formats[i].name))
			format = &formats[i];
	if (!format)
		return lr_fail(&call->error, EXIT_USAGE,
			       "no format \"%s\": choose slurm, slurm-block, dot, csv or json",
			       call->arguments[0]);

	int status = source_load(call, call->arguments[1], &topology);

	if (status)
		return status;
	if (format->write_text == export_slurm || format->write_text == export_slurm_block)
		status = check_host_names(call, topology);
	if (!status && call->json && format->write_text != export_json &&
	    !option_value(call, "out"))
		print_json(call, json_pack("{s:s, s:o}", "format", format->name, "text",
					   json_written(topology, format->write_text)));
	else if (!status)
		status = write_fabric(call, topology, format->write_text);
	lr_topology_unref(topology);
	return status;
}

static const struct command_option options[] = {
	{ "out", 'o', "FILE", "write to this file" },
	{ 0 },
};

const struct command export_command = {
	.name = "export",
	.usage = "FORMAT [TOPOLOGY]",
	.summary = "Write the fabric for Slurm, Graphviz, a spreadsheet or a script",
	.details =
		"FORMAT is slurm or slurm-block (topology.conf for the tree or the block plugin),\n"
		"dot, csv (a cable a line) or json.\n",
	.example = "ibsmctl export slurm --topology fabric.topo > topology.conf",
	.options = options,
	.shared = TAKES_SOURCE,
	.least_arguments = 1,
	.most_arguments = 2,
	.run = run_export,
};
