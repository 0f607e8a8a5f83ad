/* Slurm's topology.conf for topology/tree, where a switch has either nodes or switches below. */
#include "ibsmctl/export.h"
#include "libroute/topology/names.h"
#include "libroute/topology/shape.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct word {
	char text[LR_NAME_SIZE + 24];
};

struct word_list {
	struct word *words;
	uint32_t count, capacity;
};

struct tree {
	const struct lr_topology *topology;
	struct word *names; /* [switch] */
	uint32_t *hosts;    /* [switch]: those that have a host name */
	uint32_t *level;    /* [switch]: 0 for a leaf; LR_NONE if no such host is below it */
	uint32_t *by_level;
	uint32_t ranked_count;
};

static void append(struct word_list *list, const char *text, const char *suffix)
{
	list->words = lr_grow(list->words, list->count, &list->capacity, sizeof(*list->words));
	snprintf(list->words[list->count++].text, sizeof(struct word), "%.146s%s", text, suffix);
}

static int compare_words(const void *one, const void *other)
{
	return strverscmp(one, other);
}

/* Empties the list. */
static void write_line(FILE *file, const char *name, const char *suffix, const char *key,
		       struct word_list *list)
{
	if (!list->count)
		return;
	qsort(list->words, list->count, sizeof(*list->words), compare_words);
	fprintf(file, "SwitchName=%s%s %s=%s", name, suffix, key, list->words[0].text);
	for (uint32_t i = 1; i < list->count; i++)
		if (strcmp(list->words[i].text, list->words[i - 1].text) != 0)
			fprintf(file, ",%s", list->words[i].text);
	fputc('\n', file);
	list->count = 0;
}

/* Anything else could be read as Slurm's syntax. */
static void make_plain(char *name)
{
	for (; *name; name++)
		if (!isalnum((unsigned char)*name) && !strchr("-_.", *name))
			*name = '_';
}

bool slurm_host_name(const struct lr_topology *topology, uint32_t end, char *name)
{
	if (topology->ends[end].kind != LR_DEST_HOST)
		return false;
	const struct lr_node *node =
		&topology->nodes[topology->ports[topology->ends[end].port].node];

	lr_host_name(node, name);
	if (node->type != LR_NODE_CA || !lr_is_named(node))
		return false;
	make_plain(name);
	return true;
}

uint32_t slurm_nameless_ports(const struct lr_topology *topology)
{
	char host[LR_NAME_SIZE];
	uint32_t count = 0;

	for (uint32_t end = 0; end < topology->end_count; end++)
		count += topology->ends[end].kind == LR_DEST_HOST &&
			 !slurm_host_name(topology, end, host);
	return count;
}

static void name_switches(struct tree *tree)
{
	const struct lr_topology *topology = tree->topology;
	uint32_t count = topology->switch_count;

	for (uint32_t sw = 0; sw < count; sw++) {
		char *name = tree->names[sw].text;

		if (strchr(topology->nodes[sw].name, ';'))
			lr_host_name(&topology->nodes[sw], name);
		else
			memcpy(name, topology->nodes[sw].name, LR_NAME_SIZE);
		make_plain(name);
	}

	struct word *sorted = lr_copy(tree->names, count, sizeof(*sorted));

	qsort(sorted, count, sizeof(*sorted), compare_words);
	for (uint32_t sw = 0; sw < count; sw++) {
		char *name = tree->names[sw].text;
		const struct word *same =
			bsearch(name, sorted, count, sizeof(*sorted), compare_words);

		if (!*name || (same > sorted && !strcmp(same[-1].text, name)) ||
		    (same + 1 < sorted + count && !strcmp(same[1].text, name)))
			sprintf(strchr(name, '\0'), "_%016" PRIx64, topology->nodes[sw].guid);
	}
	free(sorted);
}

static int compare_places(const void *one, const void *other, void *context)
{
	const struct tree *tree = context;
	uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;

	if (tree->level[a] != tree->level[b])
		return tree->level[a] < tree->level[b] ? -1 : 1;
	return compare_words(&tree->names[a], &tree->names[b]);
}

/* Slurm takes no switch that has nothing below it. */
static void rank_switches(struct tree *tree)
{
	const struct lr_topology *topology = tree->topology;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		tree->by_level[sw] = sw;
	qsort_r(tree->by_level, topology->switch_count, sizeof(uint32_t), compare_places, tree);
	for (uint32_t i = 0; i < topology->switch_count; i++) {
		uint32_t sw = tree->by_level[i];
		bool serves = tree->hosts[sw];

		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			serves |= tree->level[topology->link_peer[l]] < tree->level[sw];
		if (serves)
			tree->by_level[tree->ranked_count++] = sw;
		else
			tree->level[sw] = LR_NONE;
	}
}

static void write_switch(FILE *file, const struct tree *tree, uint32_t sw, bool *has_parent)
{
	const struct lr_topology *topology = tree->topology;
	const char *name = tree->names[sw].text;
	struct word_list list = { 0 };
	char host[LR_NAME_SIZE];

	for (uint32_t end = topology->first_end[sw]; end < topology->first_end[sw + 1]; end++)
		if (slurm_host_name(topology, end, host))
			append(&list, host, "");
	write_line(file, name, tree->level[sw] ? "-hosts" : "", "Nodes", &list);
	if (tree->level[sw] && tree->hosts[sw])
		append(&list, name, "-hosts");
	for (uint32_t link = topology->first_link[sw]; link < topology->first_link[sw + 1];
	     link++) {
		uint32_t peer = topology->link_peer[link];

		if (tree->level[peer] < tree->level[sw]) {
			append(&list, tree->names[peer].text, "");
			has_parent[peer] = true;
		}
	}
	write_line(file, name, "", "Switches", &list);
	free(list.words);
}

static bool last_switch_spans_all_hosts(const struct tree *tree)
{
	const struct lr_topology *topology = tree->topology;
	bool *below = lr_alloc(topology->switch_count, sizeof(*below)), all = true;

	for (uint32_t i = tree->ranked_count; i--;) {
		uint32_t sw = tree->by_level[i];

		below[sw] = i + 1 == tree->ranked_count;
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++)
			below[sw] |= below[topology->link_peer[l]] &&
				     tree->level[topology->link_peer[l]] > tree->level[sw];
		all = all && (below[sw] || !tree->hosts[sw]);
	}
	free(below);
	return all;
}

/* Slurm places a job only on nodes below one switch, so each subnet needs one above all. */
static void write_roots(FILE *file, const struct tree *tree, const bool *has_parent)
{
	const struct lr_topology *topology = tree->topology;
	uint32_t *subnet_of_end = lr_alloc(topology->end_count, sizeof(*subnet_of_end));
	uint32_t subnets = lr_find_subnets(topology, subnet_of_end);
	struct word_list list = { 0 };
	char number[16];

	for (uint32_t subnet = 0; subnet < subnets; subnet++) {
		for (uint32_t i = 0; i < tree->ranked_count; i++) {
			uint32_t sw = tree->by_level[i];

			if (!has_parent[sw] && subnet_of_end[topology->first_end[sw]] == subnet)
				append(&list, tree->names[sw].text, "");
		}
		snprintf(number, sizeof(number), "%u", subnet + 1);
		write_line(file, "whole-subnet-", number, "Switches", &list);
	}
	free(list.words);
	free(subnet_of_end);
}

void export_slurm(FILE *file, const struct lr_topology *topology)
{
	uint32_t count = topology->switch_count, nameless = topology->host_count;
	struct lr_shape shape = lr_shape_find(topology);
	struct tree tree = { .topology = topology,
			     .names = lr_alloc(count, sizeof(*tree.names)),
			     .hosts = lr_alloc(count, sizeof(*tree.hosts)),
			     .level = shape.level,
			     .by_level = lr_alloc(count, sizeof(*tree.by_level)) };
	bool *has_parent = lr_alloc(count, sizeof(*has_parent));
	char host[LR_NAME_SIZE];

	for (uint32_t end = 0; end < topology->first_end[count]; end++) {
		if (slurm_host_name(topology, end, host)) {
			tree.hosts[topology->ends[end].sw]++;
			nameless--;
		}
	}
	name_switches(&tree);
	rank_switches(&tree);
	fputs("# topology.conf for TopologyPlugin=topology/tree, written by ibsmctl\n", file);
	if (nameless)
		fprintf(file, "# Ports left out for want of a switch or a host name: %u\n",
			nameless);
	for (uint32_t i = 0; i < tree.ranked_count; i++)
		write_switch(file, &tree, tree.by_level[i], has_parent);
	if (!last_switch_spans_all_hosts(&tree))
		write_roots(file, &tree, has_parent);
	free(has_parent);
	free(tree.by_level);
	lr_shape_clear(&shape);
	free(tree.hosts);
	free(tree.names);
}
