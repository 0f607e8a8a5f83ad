#include "libroute/topology/names.h"

#include "libroute/topology/scan.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CANDIDATES = 8, LONGEST_NAME = 1024 };

struct matches {
	const struct lr_topology *topology;
	struct lr_target *targets;
	uint32_t count, capacity;
};

enum likeness { EXACT, ANY_CASE, HOST_NAME, GLOB };

static void add(struct matches *matches, uint32_t node, uint32_t port)
{
	matches->targets = lr_grow(matches->targets, matches->count, &matches->capacity,
				   sizeof(*matches->targets));
	matches->targets[matches->count++] = (struct lr_target){ node, port };
}

/* The address of a switch, or of an adapter's only port, stands for the node. */
static void add_end(struct matches *matches, const struct lr_end *end)
{
	if (end->port == LR_NONE)
		return;
	uint32_t node = matches->topology->ports[end->port].node;
	bool whole = end->kind == LR_DEST_SWITCH || matches->topology->nodes[node].port_count == 1;

	add(matches, node, whole ? LR_NONE : end->port);
}

static void trim(char *to, const char *from, size_t length)
{
	for (; length && *from == ' '; length--)
		from++;
	while (length && from[length - 1] == ' ')
		length--;
	memcpy(to, from, length);
	to[length] = '\0';
}

void lr_host_name(const struct lr_node *node, char name[LR_NAME_SIZE])
{
	const char *at = skip_blanks(node->name);
	bool managed = scan_word(&at, "mf0;");

	trim(name, at, strcspn(at, managed ? ":" : " "));
}

static bool is_like(const struct lr_node *node, const char *name, enum likeness likeness)
{
	char description[LR_NAME_SIZE], host[LR_NAME_SIZE];

	trim(description, node->name, strlen(node->name));
	if (likeness <= ANY_CASE)
		return !(likeness == EXACT ? strcmp : strcasecmp)(name, description);
	lr_host_name(node, host);
	if (likeness == HOST_NAME)
		return !strcasecmp(name, host);
	return !fnmatch(name, description, FNM_CASEFOLD) || !fnmatch(name, host, FNM_CASEFOLD);
}

static void match_descriptions(struct matches *matches, const char *name, enum likeness likeness)
{
	if (matches->count || (likeness == GLOB && !strpbrk(name, "*?[")))
		return;
	for (uint32_t node = 0; node < matches->topology->node_count; node++)
		if (is_like(&matches->topology->nodes[node], name, likeness))
			add(matches, node, LR_NONE);
}

/* With 0x, with ibnetdiscover's S-, H- or R-, bare, or in four groups as 0002:c903:0079:5b94. */
static bool parse_guid(const char *name, uint64_t *guid)
{
	const char *at = name;
	uint64_t group;

	if (!scan_word(&at, "s-") && !scan_word(&at, "h-"))
		scan_word(&at, "r-");
	if (!scan_hex(&at, guid))
		return false;
	for (int i = 0; i < 3 && strlen(name) == 19 && scan_char(&at, ':') && scan_hex(&at, &group);
	     i++)
		*guid = *guid << 16 | group;
	return !*at && at - name > 5;
}

static bool parse_lid(const char *at, uint64_t *lid)
{
	uint32_t decimal;

	if (scan_word(&at, "lid") && !scan_char(&at, ':'))
		scan_char(&at, '=');
	if (scan_prefixed_hex(&at, lid))
		return !*at;
	if (!scan_decimal(&at, &decimal))
		return false;
	*lid = decimal;
	return !*at;
}

static void match_addresses(struct matches *matches, const char *name)
{
	const struct lr_topology *topology = matches->topology;
	uint64_t number;

	if (!matches->count && parse_guid(name, &number)) {
		uint32_t node = lr_find_node(topology, number), end = lr_find_end(topology, number);

		if (node != LR_NONE)
			add(matches, node, LR_NONE);
		else if (end != LR_NONE)
			add_end(matches, &topology->ends[end]);
	}
	if (matches->count || !parse_lid(name, &number))
		return;
	for (uint32_t i = 0; i < topology->end_count; i++) {
		const struct lr_end *end = &topology->ends[i];

		if (end->lid && number >= end->lid && number < end->lid + (1U << end->lmc))
			add_end(matches, end);
	}
}

static void match_literally(struct matches *matches, const char *name)
{
	match_descriptions(matches, name, EXACT);
	match_descriptions(matches, name, ANY_CASE);
	match_addresses(matches, name);
	match_descriptions(matches, name, HOST_NAME);
}

/* Returns the length of NODE in NODE:N, NODE/N, NODE[N] or "NODE port N"; otherwise 0. */
static size_t split_port(const char *name, uint32_t *number)
{
	size_t length = strlen(name);
	bool bracket = length && name[length - 1] == ']';

	for (length -= bracket; length && is_digit(name[length - 1]);)
		length--;
	const char *digits = name + length;

	if (!length || !scan_decimal(&digits, number))
		return 0;
	if (strchr(bracket ? "[" : ":/", name[length - 1]))
		return length - 1;
	return length > 6 && !strncasecmp(name + length - 6, " port ", 6) ? length - 6 : 0;
}

static void match_ports(struct matches *matches, const char *name)
{
	struct matches nodes = { .topology = matches->topology };
	char node_name[LONGEST_NAME];
	uint32_t number = 0;
	size_t length = split_port(name, &number);

	if (matches->count || !length)
		return;
	trim(node_name, name, length);
	match_literally(&nodes, node_name);
	match_descriptions(&nodes, node_name, GLOB);
	for (uint32_t i = 0; i < nodes.count; i++) {
		const struct lr_node *node = &matches->topology->nodes[nodes.targets[i].node];

		if (number <= node->port_count && (number || node->type == LR_NODE_SWITCH))
			add(matches, nodes.targets[i].node,
			    number ? node->first_port + number : LR_NONE);
	}
	free(nodes.targets);
}

static void match_nodes_or_ports(struct matches *matches, const char *text, size_t length)
{
	char name[LONGEST_NAME];

	if (length >= sizeof(name))
		return;
	trim(name, text, length);
	if (!*name)
		return;
	match_literally(matches, name);
	match_ports(matches, name);
	match_descriptions(matches, name, GLOB);
}

static bool *mark_ports(const struct lr_topology *topology, const char *name, size_t length)
{
	struct matches matches = { .topology = topology };
	bool *marked = lr_alloc(topology->port_count, sizeof(*marked));

	match_nodes_or_ports(&matches, name, length);
	for (uint32_t i = 0; i < matches.count; i++) {
		const struct lr_node *node = &topology->nodes[matches.targets[i].node];

		if (matches.targets[i].port != LR_NONE)
			marked[matches.targets[i].port] = true;
		else
			memset(marked + node->first_port, true, node->port_count + 1);
	}
	free(matches.targets);
	return marked;
}

static void match_cables(struct matches *matches, const char *name)
{
	const struct lr_topology *topology = matches->topology;
	const char *dashes = strstr(name, "--");

	if (matches->count || !dashes)
		return;
	bool *near = mark_ports(topology, name, dashes - name);
	bool *far = mark_ports(topology, dashes + 2, strlen(dashes + 2));

	for (uint32_t port = 0; port < topology->port_count; port++) {
		uint32_t peer = topology->ports[port].peer;

		if (peer != LR_NONE && near[port] && far[peer] &&
		    !(peer < port && near[peer] && far[port]))
			add(matches, topology->ports[port].node, port);
	}
	free(near);
	free(far);
}

struct lr_target *lr_match_targets(const struct lr_topology *topology, const char *name,
				   uint32_t *count)
{
	struct matches matches = { .topology = topology };

	match_nodes_or_ports(&matches, name, strlen(name));
	match_cables(&matches, name);
	*count = matches.count;
	return matches.targets;
}

static int pick_one(const struct matches *matches, const char *name, struct lr_target *target,
		    struct lr_error *error)
{
	const size_t room = sizeof(error->text) - sizeof(", and 4294967295 more");
	char shown[LR_NAME_SIZE];
	uint32_t listed = 0;

	if (matches->count == 1) {
		*target = matches->targets[0];
		return 0;
	}
	lr_clean_text(shown, sizeof(shown), name, strlen(name));
	if (!matches->count)
		return lr_fail(error, -ENOENT,
			       "\"%s\" fits nothing here: give a description, glob, GUID or LID, "
			       "with :PORT for a port or its cable",
			       shown);
	size_t used = sprintf(error->text, "\"%s\" is ambiguous; it fits ", shown);

	for (; listed < LR_MIN(matches->count, MOST_CANDIDATES); listed++) {
		const struct lr_target *one = &matches->targets[listed];
		struct lr_label label = one->port == LR_NONE
						? lr_node_label(matches->topology, one->node)
						: lr_port_label(matches->topology, one->port);

		if (used + strlen(label.text) + 2 >= room)
			break;
		used += sprintf(error->text + used, "%s%s", listed ? ", " : "", label.text);
	}
	if (listed < matches->count)
		sprintf(error->text + used, ", and %u more", matches->count - listed);
	return -ENOTUNIQ;
}

int lr_name_target(const struct lr_topology *topology, const char *name, struct lr_target *target,
		   struct lr_error *error)
{
	struct matches matches = { .topology = topology };

	matches.targets = lr_match_targets(topology, name, &matches.count);

	int result = pick_one(&matches, name, target, error);

	free(matches.targets);
	return result;
}

int lr_name_end(const struct lr_topology *topology, const char *name, uint32_t *end,
		struct lr_error *error)
{
	struct matches ends = { .topology = topology };
	struct lr_target target = { 0 };
	uint32_t count;
	struct lr_target *targets = lr_match_targets(topology, name, &count);

	for (uint32_t i = 0; i < count; i++) {
		const struct lr_node *node = &topology->nodes[targets[i].node];
		bool whole = targets[i].port == LR_NONE || node->type == LR_NODE_SWITCH;

		for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
		     port++)
			if (topology->ports[port].end != LR_NONE &&
			    (whole || port == targets[i].port))
				add(&ends, targets[i].node,
				    node->type == LR_NODE_SWITCH ? LR_NONE : port);
	}
	int result = pick_one(&ends, name, &target, error);

	if (!result)
		*end = target.port == LR_NONE ? topology->first_end[target.node]
					      : topology->ports[target.port].end;
	free(targets);
	free(ends.targets);
	return result;
}
