#include "libroute/topology/names.h"

#include "libroute/topology/scan.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CANDIDATES = 8, LONGEST_GLOB = 1024 };

struct key {
	char text[LR_NAME_SIZE]; /* a description or a host name, with or without its domain */
	uint32_t node;
};

struct lr_names {
	const struct lr_topology *topology;
	struct key *keys; /* NULL until a search is worth the sorting */
	uint32_t key_count;
	char missing[LR_NAME_SIZE]; /* the member of the last host list that fits nothing, or "" */
};

struct matches {
	struct lr_names *names;
	struct lr_target *targets;
	uint32_t count, capacity;
	bool ambiguous; /* several things fit what should be the name of one, or of one host */
};

enum likeness { EXACT, ANY_CASE, HOST_NAME, SHORTENED, GLOB };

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
	const struct lr_topology *topology = matches->names->topology;
	uint32_t node = topology->ports[end->port].node;
	bool whole = end->kind == LR_DEST_SWITCH || topology->nodes[node].port_count == 1;

	add(matches, node, whole ? LR_NONE : end->port);
}

static bool is_like(const struct lr_node *node, const char *name, enum likeness likeness)
{
	char description[LR_NAME_SIZE], host[LR_NAME_SIZE];

	lr_trim_name(description, node->name, strlen(node->name));
	if (likeness <= ANY_CASE)
		return !(likeness == EXACT ? strcmp : strcasecmp)(name, description);
	lr_host_name(node, host);
	if (likeness == HOST_NAME)
		return !strcasecmp(name, host);
	if (likeness == SHORTENED)
		return lr_drop_domain(description) && lr_drop_domain(host) &&
		       (!strcasecmp(name, description) || !strcasecmp(name, host));
	return !fnmatch(name, description, FNM_CASEFOLD) || !fnmatch(name, host, FNM_CASEFOLD);
}

static int compare_keys(const void *one, const void *other, void *nodes)
{
	const struct key *a = one, *b = other;
	const struct lr_node *all = nodes;
	int order = strcasecmp(a->text, b->text);

	order = order ? order : strverscmp(all[a->node].name, all[b->node].name);
	return order ? order : (a->node > b->node) - (a->node < b->node);
}

static void add_key(struct lr_names *names, uint32_t *capacity, struct key key)
{
	do {
		names->keys = lr_grow(names->keys, names->key_count, capacity, sizeof(key));
		names->keys[names->key_count++] = key;
	} while (lr_drop_domain(key.text));
}

static void sort_names(struct lr_names *names)
{
	const struct lr_topology *topology = names->topology;
	uint32_t capacity = 2 * topology->node_count;

	if (names->keys)
		return;
	names->keys = lr_alloc(capacity, sizeof(*names->keys));
	for (uint32_t node = 0; node < topology->node_count; node++) {
		struct key description = { .node = node }, host = { .node = node };

		lr_trim_name(description.text, topology->nodes[node].name,
			     strlen(topology->nodes[node].name));
		lr_host_name(&topology->nodes[node], host.text);
		add_key(names, &capacity, description);
		if (strcasecmp(description.text, host.text) != 0)
			add_key(names, &capacity, host);
	}
	qsort_r(names->keys, names->key_count, sizeof(*names->keys), compare_keys, topology->nodes);
}

static void match_keys(struct matches *matches, const char *name, enum likeness likeness)
{
	const struct lr_names *names = matches->names;
	uint32_t low = 0;

	for (uint32_t high = names->key_count; low < high;) {
		uint32_t middle = (low + high) / 2;

		if (strcasecmp(names->keys[middle].text, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < names->key_count && !strcasecmp(names->keys[low].text, name); low++)
		if (is_like(&names->topology->nodes[names->keys[low].node], name, likeness))
			add(matches, names->keys[low].node, LR_NONE);
}

static void match_descriptions(struct matches *matches, const char *name, enum likeness likeness)
{
	const struct lr_topology *topology = matches->names->topology;
	char host[LR_NAME_SIZE];

	if (matches->count || (likeness == GLOB && !strpbrk(name, "*?[")))
		return;
	if (matches->names->keys && likeness != GLOB)
		match_keys(matches, name, likeness);
	else
		for (uint32_t node = 0; node < topology->node_count; node++)
			if (is_like(&topology->nodes[node], name, likeness))
				add(matches, node, LR_NONE);
	if (matches->count < 2)
		return;
	/* Two domains that differ are two hosts. */
	if (likeness == SHORTENED && !strchr(name, ' ')) {
		lr_host_name(&topology->nodes[matches->targets->node], host);
		name = host;
	}
	for (uint32_t i = 0; i < matches->count; i++) {
		const struct lr_node *node = &topology->nodes[matches->targets[i].node];

		matches->ambiguous |=
			node->type == LR_NODE_SWITCH || !is_like(node, name, HOST_NAME);
	}
}

bool lr_parse_guid(const char *name, uint64_t *guid)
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

static void match_guid(struct matches *matches, const char *name)
{
	const struct lr_topology *topology = matches->names->topology;
	uint64_t number;

	if (!matches->count && lr_parse_guid(name, &number)) {
		uint32_t node = lr_find_node(topology, number), end = lr_find_end(topology, number);

		if (node != LR_NONE)
			add(matches, node, LR_NONE);
		else if (end != LR_NONE)
			add_end(matches, &topology->ends[end]);
	}
}

static void match_lid(struct matches *matches, const char *name)
{
	const struct lr_topology *topology = matches->names->topology;
	uint64_t number;

	if (matches->count || !parse_lid(name, &number))
		return;
	for (uint32_t i = 0; i < topology->end_count; i++) {
		const struct lr_end *end = &topology->ends[i];

		if (end->lid && number >= end->lid && number < end->lid + (1U << end->lmc))
			add_end(matches, end);
	}
}

/* Either the name or the description may have a domain that the other lacks. */
static void match_hosts(struct matches *matches, const char *name)
{
	match_descriptions(matches, name, HOST_NAME);
	match_descriptions(matches, name, SHORTENED);
	if (matches->count)
		return;

	char *bare = lr_format("%s", name);
	bool had_domain = lr_drop_domain(bare);

	for (enum likeness likeness = EXACT; had_domain && likeness <= HOST_NAME; likeness++)
		match_descriptions(matches, bare, likeness);
	free(bare);
}

static void match_literally(struct matches *matches, const char *name)
{
	match_descriptions(matches, name, EXACT);
	match_descriptions(matches, name, ANY_CASE);
	match_guid(matches, name);
	match_lid(matches, name);
	match_hosts(matches, name);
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

/* Takes over what one member of a list fits. If that is nothing, so is what the list fits. */
static bool add_member(struct matches *list, struct matches *member, const char *name)
{
	for (uint32_t i = 0; i < member->count; i++)
		add(list, member->targets[i].node, member->targets[i].port);
	free(member->targets);
	list->ambiguous |= member->ambiguous;
	if (member->count)
		return true;
	if (!*list->names->missing)
		lr_clean_text(list->names->missing, LR_NAME_SIZE, name, strlen(name));
	list->count = 0;
	return false;
}

/* No list can name more things than there are ports, unless it repeats itself. */
static void match_ranges(struct matches *matches, const char *item)
{
	uint32_t count = !matches->count && strchr(item, '[') ? lr_host_list_count(item) : 0;
	char *name = lr_alloc(strlen(item) + 1, 1);

	for (uint32_t i = 0; i < count; i++) {
		struct matches member = { .names = matches->names };

		sort_names(matches->names);
		lr_host_list_name(item, i, name);
		if (i < matches->names->topology->port_count)
			match_literally(&member, name);
		if (!add_member(matches, &member, name))
			break;
	}
	free(name);
}

/* As a glob, "node[1-20]" would fit node0 to node2. Only "node[0-9]" and "node[12]" are either. */
static void match_glob(struct matches *matches, const char *name)
{
	for (const char *at = name; lr_host_list_count(name) && (at = strchr(at, '[')); at++) {
		size_t length = strcspn(at, "]");

		if (memchr(at, ',', length) ||
		    (memchr(at, '-', length) && length != strlen("[0-9")))
			return;
	}
	if (strlen(name) < LONGEST_GLOB)
		match_descriptions(matches, name, GLOB);
}

static void match_ports(struct matches *matches, const char *name, bool globs)
{
	struct matches nodes = { .names = matches->names };
	uint32_t number = 0;
	size_t length = split_port(name, &number);

	if (matches->count || !length)
		return;

	char *node_name = lr_alloc(length + 1, 1);

	lr_trim_name(node_name, name, length);
	match_literally(&nodes, node_name);
	match_ranges(&nodes, node_name);
	if (globs)
		match_glob(&nodes, node_name);
	for (uint32_t i = 0; i < nodes.count; i++) {
		const struct lr_node *node =
			&matches->names->topology->nodes[nodes.targets[i].node];

		if (number <= node->port_count && (number || node->type == LR_NODE_SWITCH))
			add(matches, nodes.targets[i].node,
			    number ? node->first_port + number : LR_NONE);
	}
	matches->ambiguous |= nodes.ambiguous && matches->count > 1;
	free(nodes.targets);
	free(node_name);
}

static void match_item(struct matches *matches, const char *name, bool globs)
{
	match_literally(matches, name);
	match_ports(matches, name, globs);
	if (!matches->count)
		*matches->names->missing = '\0'; /* "rack[1-2]n[3]" was no port */
	match_ranges(matches, name);
	if (globs)
		match_glob(matches, name);
}

static void match_list(struct matches *matches, const char *list)
{
	char *name = lr_alloc(strlen(list) + 1, 1);

	sort_names(matches->names);
	for (size_t length; *list; list += length + (list[length] == ',')) {
		struct matches member = { .names = matches->names };

		length = lr_host_list_item(list);
		lr_trim_name(name, list, length);
		if (*name && matches->count < matches->names->topology->port_count)
			match_item(&member, name, false);
		if (*name && !add_member(matches, &member, name))
			break;
	}
	free(name);
}

static void match_nodes_or_ports(struct matches *matches, const char *text, size_t length)
{
	char *name = lr_alloc(length + 1, 1);

	lr_trim_name(name, text, length);
	if (name[lr_host_list_item(name)]) {
		match_literally(matches, name);
		if (!matches->count)
			match_list(matches, name);
		if (strpbrk(name, "*?"))
			match_glob(matches, name);
	} else if (*name) {
		match_item(matches, name, true);
	}
	free(name);
}

static bool *mark_ports(struct lr_names *names, const char *name, size_t length)
{
	const struct lr_topology *topology = names->topology;
	struct matches matches = { .names = names };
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
	const struct lr_topology *topology = matches->names->topology;
	const char *dashes = strstr(name, "--");

	if (matches->count || !dashes)
		return;
	*matches->names->missing = '\0';

	bool *near = mark_ports(matches->names, name, dashes - name);
	bool *far = mark_ports(matches->names, dashes + 2, strlen(dashes + 2));

	for (uint32_t port = 0; port < topology->port_count; port++) {
		uint32_t peer = topology->ports[port].peer;

		if (peer != LR_NONE && near[port] && far[peer] &&
		    !(peer < port && near[peer] && far[port]))
			add(matches, topology->ports[port].node, port);
	}
	matches->ambiguous = matches->count > 1;
	free(near);
	free(far);
}

static struct matches match(struct lr_names *names, const char *name)
{
	struct matches matches = { .names = names };

	*names->missing = '\0';
	match_nodes_or_ports(&matches, name, strlen(name));
	match_cables(&matches, name);
	return matches;
}

struct lr_target *lr_match_targets(const struct lr_topology *topology, const char *name,
				   uint32_t *count)
{
	struct lr_names names = { .topology = topology };
	struct matches matches = match(&names, name);

	free(names.keys);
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
	if (!matches->count && *matches->names->missing)
		return lr_fail(error, -ENOENT, "\"%s\", of the list \"%s\", fits nothing here",
			       matches->names->missing, shown);
	if (!matches->count)
		return lr_fail(error, -ENOENT,
			       "\"%s\" fits nothing here: give a description, glob, GUID or LID, "
			       "with :PORT for a port or its cable",
			       shown);
	size_t used = sprintf(error->text, "\"%s\" is ambiguous; it fits ", shown);

	for (; listed < LR_MIN(matches->count, MOST_CANDIDATES); listed++) {
		const struct lr_target *one = &matches->targets[listed];
		struct lr_label label =
			one->port == LR_NONE ? lr_node_label(matches->names->topology, one->node)
					     : lr_port_label(matches->names->topology, one->port);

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
	struct lr_names names = { .topology = topology };
	struct matches matches = match(&names, name);
	int result = pick_one(&matches, name, target, error);

	free(matches.targets);
	free(names.keys);
	return result;
}

struct lr_names *lr_names_new(const struct lr_topology *topology)
{
	struct lr_names *names = lr_alloc(1, sizeof(*names));

	names->topology = topology;
	sort_names(names);
	return names;
}

void lr_names_free(struct lr_names *names)
{
	free(names->keys);
	free(names);
}

struct lr_target *lr_names_exactly(struct lr_names *names, const char *name, uint32_t *count)
{
	struct matches matches = { .names = names };

	if (*name) {
		match_descriptions(&matches, name, EXACT);
		match_descriptions(&matches, name, ANY_CASE);
		match_guid(&matches, name);
		match_hosts(&matches, name);
	}
	*count = matches.count;
	return matches.targets;
}

static int hand_over(struct matches *matches, const char *name, struct lr_target **targets,
		     uint32_t *count, struct lr_error *error)
{
	struct lr_target only;
	int result =
		!matches->count || matches->ambiguous ? pick_one(matches, name, &only, error) : 0;

	if (result)
		free(matches->targets);
	*targets = result ? NULL : matches->targets;
	*count = result ? 0 : matches->count;
	return result;
}

int lr_names_match(struct lr_names *names, const char *name, struct lr_target **targets,
		   uint32_t *count, struct lr_error *error)
{
	struct matches matches = match(names, name);

	matches.ambiguous = false;
	return hand_over(&matches, name, targets, count, error);
}

int lr_names_pick(struct lr_names *names, const char *name, struct lr_target **targets,
		  uint32_t *count, struct lr_error *error)
{
	struct matches matches = match(names, name);

	return hand_over(&matches, name, targets, count, error);
}

int lr_name_end(const struct lr_topology *topology, const char *name, uint32_t *end,
		struct lr_error *error)
{
	struct lr_names names = { .topology = topology };
	struct matches ends = { .names = &names };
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
