#include "libroute/formats/path_table.h"

#include "libroute/formats/lines.h"
#include "libroute/topology/names.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1 << 30 };

/* While reading, marks a hop whose line did not pick among the cables to the next switch. */
static const uint32_t ANY_CABLE = UINT32_C(1) << 31;

struct reader {
	const struct lr_topology *topology;
	struct lr_names *names;
	struct lr_lines lines;
	struct lr_path_table *table;
	uint32_t path_capacity, hop_count, hop_capacity;
	uint32_t *visited; /* [switch]: by the path of which line */
};

/* Cuts the next name off a line, passing over empty cells. A spreadsheet may have quoted it. */
static char *next_name(char **rest, char separator)
{
	while (**rest) {
		char *name = *rest + strspn(*rest, (char[]){ separator, ' ', '\t', 0 });
		char *end = *name == '"' ? strchr(name + 1, '"') : NULL;

		name += end != NULL;
		end = end ? end : strchrnul(name, separator);
		*rest = end + (*end != '\0');
		while (end > name && (end[-1] == ' ' || end[-1] == '\t'))
			end--;
		*end = '\0';
		if (*name)
			return name;
	}
	return NULL;
}

static int find_switch(struct reader *reader, const char *name, struct lr_target *found)
{
	struct lr_target *targets;
	struct lr_error cause;
	uint32_t count;

	if (lr_names_pick(reader->names, name, &targets, &count, &cause))
		return lr_lines_fail(&reader->lines, "%s", cause.text);
	*found = targets[0];
	free(targets);
	if (count > 1 || found->node >= reader->topology->switch_count)
		return lr_lines_fail(&reader->lines, "\"%s\" must be one switch", name);
	if (reader->visited[found->node] == reader->lines.number)
		return lr_lines_fail(&reader->lines, "the path comes to \"%s\" twice", name);
	reader->visited[found->node] = reader->lines.number;
	return 0;
}

static int add_hop(struct reader *reader, struct lr_target from, uint32_t to)
{
	const struct lr_topology *topology = reader->topology;
	const struct lr_node *node = &topology->nodes[from.node];
	uint32_t port = from.port;

	for (uint32_t number = 1; port == LR_NONE && number <= node->port_count; number++)
		if (lr_next_switch(topology, from.node, number) == to)
			port = node->first_port + number;
	if (port == LR_NONE || topology->peer_switch[port] != to)
		return lr_lines_fail(&reader->lines, "no cable leads from %s to %s",
				     port == LR_NONE ? lr_node_label(topology, from.node).text
						     : lr_port_label(topology, port).text,
				     lr_node_label(topology, to).text);
	reader->table->hops = lr_grow(reader->table->hops, reader->hop_count, &reader->hop_capacity,
				      sizeof(uint32_t));
	reader->table->hops[reader->hop_count++] = from.port == LR_NONE ? port | ANY_CABLE : port;
	return 0;
}

static void add_path(struct reader *reader, struct lr_given_path path, uint32_t end)
{
	struct lr_path_table *table = reader->table;

	path.end = end;
	path.hop_count = reader->hop_count - path.first_hop;
	table->paths = lr_grow(table->paths, table->count, &reader->path_capacity, sizeof(path));
	table->paths[table->count++] = path;
}

/* A host stands for its ports on the last switch. A switch need not be named twice at the end. */
static int add_destinations(struct reader *reader, struct lr_given_path path, struct lr_target last,
			    const char *name)
{
	const struct lr_topology *topology = reader->topology;
	uint32_t count, before = reader->table->count;
	struct lr_target *targets;
	struct lr_error cause;
	int result = 0;

	if (lr_names_pick(reader->names, name, &targets, &count, &cause))
		return lr_lines_fail(&reader->lines, "%s", cause.text);
	if (count == 1 && targets->node < topology->switch_count && targets->node != last.node) {
		struct lr_target previous = last;

		result = find_switch(reader, name, &last);
		result = result ? result : add_hop(reader, previous, last.node);
	}
	for (uint32_t i = 0; !result && i < count; i++) {
		for (uint32_t e = topology->first_end[last.node];
		     e < topology->first_end[last.node + 1]; e++) {
			const struct lr_end *end = &topology->ends[e];

			if (end->port != LR_NONE &&
			    topology->ports[end->port].node == targets[i].node &&
			    (targets[i].port == LR_NONE || targets[i].port == end->port) &&
			    (last.port == LR_NONE || last.port == topology->ports[end->port].peer))
				add_path(reader, path, e);
		}
	}
	free(targets);
	if (result || reader->table->count > before)
		return result;
	return lr_lines_fail(&reader->lines, "\"%s\" is not cabled to %s, where the path ends",
			     name,
			     last.port == LR_NONE ? lr_node_label(topology, last.node).text
						  : lr_port_label(topology, last.port).text);
}

static int read_path(struct reader *reader)
{
	char *rest = reader->lines.text, *next;
	/* As a spreadsheet saves it, in some countries or as plain text. */
	const char *separator = strchr(rest, ',') ? "," : strchr(rest, '\t') ? "\t" : ";";
	char *name = next_name(&rest, *separator);
	struct lr_given_path path = { reader->lines.number, LR_NONE,
				      .first_hop = reader->hop_count };
	struct lr_target last = { LR_NONE, LR_NONE }, at = last;

	if (!name || *name == '#')
		return 0;
	for (; (next = next_name(&rest, *separator)); name = next, last = at) {
		int result = find_switch(reader, name, &at);

		if (!result && last.node != LR_NONE)
			result = add_hop(reader, last, at.node);
		if (result)
			return result;
		path.source = last.node == LR_NONE ? at.node : path.source;
	}
	if (last.node == LR_NONE)
		return lr_lines_fail(&reader->lines, "expected the switches of a path and then its "
						     "destination, with commas between");
	return add_destinations(reader, path, last, name);
}

/*
 * Of parallel cables, the one that another path to the same end has picked, so that the two do not
 * conflict; or else each end takes the next.
 */
static uint32_t choose_cable(const struct lr_topology *topology, uint32_t first, uint32_t end,
			     const uint32_t *picked_for)
{
	const struct lr_node *node = &topology->nodes[topology->ports[first].node];
	uint32_t cables[LR_MAX_PORTS] = { first }, count = 1;

	for (uint32_t port = first + 1; port <= node->first_port + node->port_count; port++)
		if (topology->peer_switch[port] == topology->peer_switch[first])
			cables[count++] = port;
	for (uint32_t i = 0; i < count; i++)
		if (picked_for[cables[i]] == end)
			return cables[i];
	return cables[end % count];
}

/* For the paths to one end, of which several ends' may share their hops. */
static void choose_cables(const struct reader *reader, const struct lr_given_path *first,
			  const struct lr_given_path *bound, uint32_t *picked_for)
{
	uint32_t *hops = reader->table->hops;

	for (const struct lr_given_path *path = first; path < bound; path++)
		for (uint32_t i = path->first_hop; i < path->first_hop + path->hop_count; i++)
			if (!(hops[i] & ANY_CABLE))
				picked_for[hops[i]] = path->end;
	for (const struct lr_given_path *path = first; path < bound; path++)
		for (uint32_t i = path->first_hop; i < path->first_hop + path->hop_count; i++)
			if (hops[i] & ANY_CABLE)
				hops[i] = choose_cable(reader->topology, hops[i] & ~ANY_CABLE,
						       path->end, picked_for);
}

static int compare_paths(const void *one, const void *other)
{
	const struct lr_given_path *a = one, *b = other;

	return a->end != b->end ? (a->end > b->end) - (a->end < b->end)
				: (a->line > b->line) - (a->line < b->line);
}

static bool is_same_way(const struct lr_path_table *table, const struct lr_given_path *a,
			const struct lr_given_path *b)
{
	return a->hop_count == b->hop_count &&
	       (!a->hop_count || !memcmp(table->hops + a->first_hop, table->hops + b->first_hop,
					 a->hop_count * sizeof(*table->hops)));
}

static int drop_repeats(struct reader *reader)
{
	struct lr_path_table *table = reader->table;
	uint32_t *latest = lr_none_array(reader->topology->switch_count), kept = 0;
	int result = 0;

	for (uint32_t i = 0; i < table->count && !result; i++) {
		struct lr_given_path path = table->paths[i];
		uint32_t earlier = latest[path.source];

		if (earlier == LR_NONE || table->paths[earlier].end != path.end)
			table->paths[latest[path.source] = kept++] = path;
		else if (!is_same_way(table, &path, &table->paths[earlier]))
			result =
				lr_lines_fail_at(&reader->lines, path.line,
						 "line %u has another path from %s to %s: keep one",
						 table->paths[earlier].line,
						 lr_node_label(reader->topology, path.source).text,
						 lr_end_label(reader->topology, path.end).text);
	}
	table->count = kept;
	free(latest);
	return result;
}

static int finish(struct reader *reader)
{
	struct lr_path_table *table = reader->table;

	if (!table->count)
		return lr_lines_fail_at(&reader->lines, 0, "it holds no path");

	uint32_t *picked_for = lr_none_array(reader->topology->port_count);

	qsort(table->paths, table->count, sizeof(*table->paths), compare_paths);
	for (uint32_t first = 0, bound = 0; first < table->count; first = bound) {
		while (bound < table->count && table->paths[bound].end == table->paths[first].end)
			bound++;
		choose_cables(reader, &table->paths[first], &table->paths[bound], picked_for);
	}
	free(picked_for);
	return drop_repeats(reader);
}

int lr_path_table_read(const char *file, const struct lr_topology *topology,
		       struct lr_path_table *table, struct lr_error *error)
{
	struct reader reader = { .topology = topology, .table = table };
	int result = lr_lines_open(&reader.lines, file, MOST_BYTES, error);

	*table = (struct lr_path_table){ 0 };
	if (result)
		return result;
	reader.names = lr_names_new(topology);
	reader.visited = lr_alloc(topology->switch_count, sizeof(*reader.visited));
	while (!result && (result = lr_lines_next(&reader.lines)) > 0)
		result = read_path(&reader);
	if (!result)
		result = finish(&reader);
	if (result)
		lr_path_table_clear(table);
	free(reader.visited);
	lr_names_free(reader.names);
	lr_lines_close(&reader.lines);
	return result;
}

void lr_path_table_clear(struct lr_path_table *table)
{
	free(table->paths);
	free(table->hops);
	*table = (struct lr_path_table){ 0 };
}

char *lr_describe_path(const struct lr_topology *topology, const struct lr_path_table *table,
		       const struct lr_given_path *path)
{
	char *text = lr_alloc(path->hop_count + 2, LR_NAME_SIZE + 1);
	char *at = stpcpy(text, topology->nodes[path->source].name);
	uint32_t node = topology->ports[topology->ends[path->end].port].node;

	for (uint32_t i = path->first_hop; i < path->first_hop + path->hop_count; i++)
		at += sprintf(at, ",%s",
			      topology->nodes[topology->peer_switch[table->hops[i]]].name);
	sprintf(at, ",%s", topology->nodes[node].name);
	return text;
}
