#include "command/selection.h"

#include "libroute/topology/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MEMBERS = 65536 }; /* of host lists; more than a subnet has LIDs */

static int compare_nodes(const void *one, const void *other, void *nodes)
{
	uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
	const struct lr_node *all = nodes;
	int order = strverscmp(all[a].name, all[b].name);

	return order ? order : (a > b) - (a < b);
}

static int select_name(struct selection *selection, const struct lr_topology *topology,
		       const char *name, struct lr_error *error)
{
	uint32_t count;
	struct lr_target *targets = lr_match_targets(topology, name, &count);
	struct lr_target none;

	for (const struct lr_target *target = targets; target && target < targets + count;
	     target++) {
		const struct lr_node *node = &topology->nodes[target->node];

		if (target->port != LR_NONE)
			selection->ports[target->port] = true;
		else
			memset(selection->ports + node->first_port, true, node->port_count + 1);
	}
	free(targets);
	return count ? 0 : lr_name_target(topology, name, &none, error);
}

int selection_make(struct selection *selection, const struct lr_topology *topology,
		   const struct name_list *names, struct lr_error *error)
{
	int result = 0;

	*selection =
		(struct selection){ !names->count, lr_alloc(topology->port_count, sizeof(bool)),
				    lr_alloc(topology->node_count, sizeof(uint32_t)) };
	memset(selection->ports, selection->everything, topology->port_count);
	for (uint32_t i = 0; i < names->count && !result; i++)
		result = select_name(selection, topology, names->items[i], error);
	if (result) {
		selection_clear(selection);
		return result;
	}
	for (uint32_t node = 0; node < topology->node_count; node++)
		selection->nodes[node] = node;
	qsort_r(selection->nodes, topology->node_count, sizeof(uint32_t), compare_nodes,
		topology->nodes);
	return 0;
}

void selection_clear(struct selection *selection)
{
	free(selection->ports);
	free(selection->nodes);
}

struct host_search {
	const struct lr_topology *topology;
	struct lr_names *names;
	bool *listed; /* by end */
	uint32_t *ends, count;
	struct lr_host_list *absent; /* or NULL, if all must be there */
	uint32_t tried;
	bool fits_host, fits_other; /* the name at hand */
};

static void add_hosts(struct host_search *search, struct lr_target target)
{
	const struct lr_topology *topology = search->topology;
	const struct lr_node *node = &topology->nodes[target.node];

	for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
	     port++) {
		uint32_t end = topology->ports[port].end;

		if (end == LR_NONE || topology->ends[end].kind != LR_DEST_HOST ||
		    (target.port != LR_NONE && target.port != port)) {
			search->fits_other = true;
			continue;
		}
		if (!search->listed[end])
			search->ends[search->count++] = end;
		search->fits_host = search->listed[end] = true;
	}
}

static int add_name(struct host_search *search, const char *name, struct lr_error *error)
{
	struct lr_target *targets;
	uint32_t count;
	int failure = lr_names_match(search->names, name, &targets, &count, error);
	char shown[LR_NAME_SIZE];

	for (uint32_t i = 0; i < count; i++)
		add_hosts(search, targets[i]);
	free(targets);
	if (failure != -ENOENT || !search->absent)
		return failure;
	lr_clean_text(shown, sizeof(shown), name, strlen(name));
	lr_host_list_add(search->absent, shown);
	return 0;
}

/* One by one, or "node[1-8]" would pass as a glob that fits the rest. */
static int add_members(struct host_search *search, const char *item, struct lr_error *error)
{
	uint32_t count = strpbrk(item, "*?") ? 0 : lr_host_list_count(item);

	if (LR_MAX(count, 1) > MOST_MEMBERS - search->tried)
		return lr_fail(error, -E2BIG, "at most %d hosts can be named", MOST_MEMBERS);
	search->tried += LR_MAX(count, 1);
	if (count < 2)
		return add_name(search, item, error);

	char *name = lr_alloc(strlen(item) + 1, 1);
	int failure = 0;

	for (uint32_t i = 0; !failure && i < count; i++) {
		lr_host_list_name(item, i, name);
		failure = add_name(search, name, error);
	}
	free(name);
	return failure;
}

static int add_list(struct host_search *search, const char *list, struct lr_error *error)
{
	uint32_t described;
	int failure = 0;

	/* A description may have commas and brackets. */
	free(lr_names_exactly(search->names, list, &described));
	if (described || !search->absent)
		return add_name(search, list, error);
	for (size_t length; !failure && *(list += strspn(list, ", ")); list += length) {
		length = lr_host_list_item(list);

		char *item = lr_format("%.*s", (int)length, list);

		failure = add_members(search, item, error);
		free(item);
	}
	return failure;
}

int select_present_hosts(const struct lr_topology *topology, const struct name_list *names,
			 uint32_t **ends, uint32_t *count, struct lr_host_list *absent,
			 struct lr_error *error)
{
	struct host_search search = { topology, lr_names_new(topology),
				      lr_alloc(topology->end_count, sizeof(bool)),
				      lr_alloc(topology->end_count, sizeof(uint32_t)),
				      .absent = absent };
	int failure = 0;

	for (uint32_t i = 0; i < names->count && !failure; i++) {
		search.fits_host = search.fits_other = false;
		failure = add_list(&search, names->items[i], error);
		if (!failure && search.fits_other && !search.fits_host)
			failure =
				lr_fail(error, -EINVAL, "\"%.128s\" fits no host", names->items[i]);
	}
	if (!failure && names->count && !search.count)
		failure = lr_fail(error, -ENOENT, "\"%.128s\" fits nothing that was in the fabric",
				  names->items[0]);
	*ends = search.ends;
	*count = search.count;
	free(search.listed);
	lr_names_free(search.names);
	return failure;
}

int select_hosts(const struct lr_topology *topology, const struct name_list *names, uint32_t **ends,
		 uint32_t *count, struct lr_error *error)
{
	return select_present_hosts(topology, names, ends, count, NULL, error);
}
