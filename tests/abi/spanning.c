/*
 * A test engine for what the ABI has gained since its release. It routes along one spanning tree,
 * which is its backbone, and ranks the links as up/down routing from the tree's root would.
 */
#include <libroute/engine.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct tree {
	const struct lr_input *input;
	const struct lr_services *services;
	uint32_t root;
	uint32_t *up;	 /* [switch]: the link to its parent */
	uint32_t *place; /* [switch]: in breadth-first order */
};

static int is_set(const struct lr_input *input, const char *key, const char *value)
{
	for (const char *const *option = input->options; *option; option += 2)
		if (!strcmp(option[0], key) && !strcmp(option[1], value))
			return 1;
	return 0;
}

static void *table(const struct tree *tree, uint32_t which)
{
	return tree->services->table(tree->services->host, which);
}

static struct tree span(const struct lr_input *input, const struct lr_services *services)
{
	uint64_t bytes = input->switch_count * sizeof(uint32_t);
	struct tree tree = { input, services,
			     is_set(input, "root", "last") ? input->switch_count - 1 : 0,
			     services->scratch(services->host, bytes),
			     services->scratch(services->host, bytes) };
	uint32_t *queue = services->scratch(services->host, bytes), count = 1;

	queue[0] = tree.root;
	for (uint32_t i = 0; i < count; i++)
		for (uint32_t l = input->first_link[queue[i]]; l < input->first_link[queue[i] + 1];
		     l++) {
			uint32_t peer = input->link_peer[l];

			if (peer != tree.root && !tree.place[peer]) {
				tree.up[peer] = input->link_reverse[l];
				tree.place[peer] = count;
				queue[count++] = peer;
			}
		}
	return tree;
}

static void fill_lfts(const struct tree *tree, struct lr_output *output)
{
	const struct lr_input *input = tree->input;

	for (uint32_t d = 0; d < input->dest_count; d++) {
		uint8_t *entries = output->lft + input->dest_lid[d];
		size_t row = input->lid_count, lids = 1U << input->dest_lmc[d];
		uint32_t sw;

		for (sw = 0; sw < input->switch_count; sw++)
			memset(entries + sw * row, input->link_port[tree->up[sw]], lids);
		sw = input->dest_switch[d];
		memset(entries + sw * row, input->dest_port[d], lids);
		for (; sw != tree->root; sw = input->link_peer[tree->up[sw]])
			memset(entries + input->link_peer[tree->up[sw]] * row,
			       input->link_port[input->link_reverse[tree->up[sw]]], lids);
	}
}

static void rank_links(const struct tree *tree)
{
	const struct lr_input *input = tree->input;
	uint32_t *rank = table(tree, LR_TABLE_LINK_RANK);

	for (uint32_t l = 0; l < input->link_count; l++) {
		uint32_t to = tree->place[input->link_peer[l]];
		uint32_t from = tree->place[input->link_peer[input->link_reverse[l]]];

		rank[l] = to < from ? input->switch_count - to : input->switch_count + to;
		if (is_set(input, "fault", "ranks-fall"))
			rank[l] = ~rank[l];
	}
}

static void mark_backbone(const struct tree *tree)
{
	const struct lr_input *input = tree->input;
	uint8_t *backbone = table(tree, LR_TABLE_BACKBONE);

	memset(backbone, is_set(input, "fault", "backbone-ring"), input->link_count);
	for (uint32_t sw = 0; sw < input->switch_count; sw++) {
		if (sw == tree->root)
			continue;
		backbone[tree->up[sw]] = 1;
		backbone[input->link_reverse[tree->up[sw]]] =
			!is_set(input, "fault", "backbone-one-way");
	}
}

/* Each is a function of the GUIDs, so that it can be recognised when the indexes have moved. */
static uint8_t sl_for(const struct lr_input *input, uint32_t sw, uint32_t d)
{
	return (input->switch_guid[sw] + input->switch_guid[input->dest_switch[d]]) % 3;
}

static uint8_t lid_for(const struct lr_input *input, uint32_t sw, uint32_t d)
{
	return (input->switch_guid[sw] + input->dest_guid[d]) % (1U << input->dest_lmc[d]);
}

static void choose_paths(const struct tree *tree)
{
	const struct lr_input *input = tree->input;
	uint8_t *sls = table(tree, LR_TABLE_PATH_SL), *lids = table(tree, LR_TABLE_PATH_LID);

	for (uint32_t sw = 0; sw < input->switch_count; sw++)
		for (uint32_t d = 0; d < input->dest_count; d++) {
			*sls++ = sl_for(input, sw, d);
			*lids++ = lid_for(input, sw, d);
		}
}

static void report_input(const struct lr_input *input, const struct lr_services *services)
{
	uint32_t strange_sls = 0, strange_lids = 0, on_vl1 = 0;
	const uint64_t *map = input->installed_sl2vl;

	services->figure(services->host, "process", getpid());
	services->figure(services->host, "policy SLs", input->policy_sls);
	for (uint32_t sw = 0; sw < input->switch_count; sw++) {
		uint32_t side = input->switch_ports[sw] + 1;

		for (uint32_t d = 0; input->installed_path_sl && d < input->dest_count; d++) {
			size_t at = sw * input->dest_count + d;

			strange_sls += input->installed_path_sl[at] != sl_for(input, sw, d);
			strange_lids += input->installed_path_lid[at] != lid_for(input, sw, d);
		}
		for (uint32_t pair = 0; map && pair < side * side; pair++)
			on_vl1 += (*map++ & 15) == 1;
	}
	if (input->installed_path_sl) {
		services->figure(services->host, "strange SLs", strange_sls);
		services->figure(services->host, "strange LIDs", strange_lids);
	}
	if (map)
		services->figure(services->host, "installed on VL1", on_vl1);
}

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	struct tree tree = span(input, services);

	report_input(input, services);
	fill_lfts(&tree, output);
	if (!is_set(input, "without", "ranks"))
		rank_links(&tree);
	if (!is_set(input, "without", "backbone"))
		mark_backbone(&tree);
	if (is_set(input, "with", "paths"))
		choose_paths(&tree);
	if (is_set(input, "with", "two-vls"))
		((uint64_t *)table(&tree, LR_TABLE_VL_BY_PORT_KIND))[3] =
			UINT64_C(0x1111111111111111);
	if (is_set(input, "fault", "both-maps"))
		table(&tree, LR_TABLE_SL2VL);
	return LR_DONE;
}

static uint32_t repair(const struct lr_input *input, struct lr_output *output,
		       const struct lr_services *services)
{
	size_t entries = (size_t)input->switch_count * input->lid_count;

	if (is_set(input, "repair", "exit"))
		_exit(3);
	services->figure(services->host, "began as installed",
			 !memcmp(output->lft, input->installed_lft, entries));
	if (is_set(input, "repair", "idle"))
		return LR_DONE;
	if (is_set(input, "repair", "own"))
		return route(input, output, services);
	snprintf(output->reason, sizeof(output->reason), "not today");
	return LR_UNSUITABLE;
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(struct lr_engine),
	.name = "spanning",
	.summary = "one spanning tree, with ranks",
	.route = route,
	.option_names = (const char *const[]){ "with", "without", "root", "repair", "fault", NULL },
	.option_help = (const char *const[]){ "paths or two-vls", "ranks or backbone",
					      "last, or else the first", "own, idle or exit",
					      "what to get\nwrong" },
	.min_vls = 2,
	.repair = repair,
};
