/* Slurm's topology.conf for topology/block, where each node is in one block. */
#include "ibsmctl/export.h"
#include "libroute/topology/host_list.h"
#include "libroute/topology/sets.h"
#include "libroute/topology/shape.h"

#include <stdlib.h>
#include <string.h>

/* A host on a leaf, with however many adapters. */
struct tie {
	char host[LR_NAME_SIZE];
	uint32_t sw;
};

struct block {
	uint32_t family;
	uint32_t size;
	struct lr_host_list hosts;
	char *text;
};

static int compare_ties(const void *one, const void *other)
{
	const struct tie *a = one, *b = other;
	int order = strcmp(a->host, b->host);

	return order ? order : (a->sw > b->sw) - (a->sw < b->sw);
}

static struct tie *list_ties(const struct lr_topology *topology, uint32_t *count)
{
	struct tie *ties = lr_alloc(topology->end_count, sizeof(*ties));
	uint32_t found = 0;

	for (uint32_t end = 0; end < topology->first_end[topology->switch_count]; end++)
		if (slurm_host_name(topology, end, ties[found].host))
			ties[found++].sw = topology->ends[end].sw;
	qsort(ties, found, sizeof(*ties), compare_ties);
	*count = 0;
	for (uint32_t i = 0; i < found; i++)
		if (!*count || compare_ties(&ties[*count - 1], &ties[i]))
			ties[(*count)++] = ties[i];
	return ties;
}

static uint32_t next_host(const struct tie *ties, uint32_t count, uint32_t first)
{
	uint32_t next = first;

	while (next < count && !strcmp(ties[next].host, ties[first].host))
		next++;
	return next;
}

/* Two leaves join if they share most hosts of each, so one stray cable merges no blocks. */
static uint32_t *join_leaves(uint32_t switch_count, const struct tie *ties, uint32_t count)
{
	uint32_t *sets = lr_sets_new(switch_count), *sizes = lr_alloc(switch_count, sizeof(*sizes));
	uint32_t *shared = lr_alloc(switch_count, sizeof(*shared));
	struct lr_keyed *by_leaf = lr_alloc(count, sizeof(*by_leaf));

	for (uint32_t i = 0, first = 0; i < count; i++) {
		first = strcmp(ties[i].host, ties[first].host) ? i : first;
		by_leaf[i] = (struct lr_keyed){ ties[i].sw, first };
		sizes[ties[i].sw]++;
	}
	lr_sort_keyed(by_leaf, count);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = (uint32_t)by_leaf[i].key, first = by_leaf[i].index;

		if (i && by_leaf[i - 1].key != sw)
			memset(shared, 0, switch_count * sizeof(*shared));
		for (uint32_t j = next_host(ties, count, first); j-- > first;)
			if (2 * ++shared[ties[j].sw] > LR_MAX(sizes[sw], sizes[ties[j].sw]))
				lr_sets_join(sets, sw, ties[j].sw);
	}
	free(by_leaf);
	free(shared);
	free(sizes);
	return sets;
}

/* The block that has most of a host's leaves. */
static uint32_t choose_block(uint32_t *sets, const struct tie *ties, uint32_t count)
{
	uint32_t best = 0, most = 0;

	for (uint32_t i = 0; i < count && most <= count / 2; i++) {
		uint32_t block = lr_sets_find(sets, ties[i].sw), votes = 0;

		for (uint32_t j = i; j < count; j++)
			votes += lr_sets_find(sets, ties[j].sw) == block;
		best = votes > most ? block : best;
		most = LR_MAX(most, votes);
	}
	return best;
}

static int compare_names(const void *one, const void *other)
{
	return strverscmp(((const struct block *)one)->text, ((const struct block *)other)->text);
}

/* Slurm takes neighbours in the file for neighbours in the fabric, so a pod stays together. */
static void write_blocks(FILE *file, struct block *blocks, uint32_t count)
{
	uint32_t number = 0, smallest = UINT32_MAX, largest = 0;

	qsort(blocks, count, sizeof(*blocks), compare_names);
	for (uint32_t first = 0; first < count; first++) {
		for (uint32_t i = first, wanted = blocks[first].size; wanted && i < count; i++) {
			if (blocks[i].family != blocks[first].family)
				continue;
			fprintf(file, "BlockName=block%u Nodes=%s\n", ++number, blocks[i].text);
			smallest = LR_MIN(smallest, blocks[i].size);
			largest = LR_MAX(largest, blocks[i].size);
			blocks[i].size = 0;
		}
	}
	if (count && smallest < largest)
		fprintf(file, "# That of the smallest block. The largest has %u nodes.\n", largest);
	if (count)
		fprintf(file, "BlockSizes=%u\n", smallest);
}

void export_slurm_block(FILE *file, const struct lr_topology *topology)
{
	uint32_t count, used = 0;
	struct tie *ties = list_ties(topology, &count);
	uint32_t *sets = join_leaves(topology->switch_count, ties, count);
	struct block *blocks = lr_alloc(topology->switch_count, sizeof(*blocks));
	struct lr_shape shape = lr_shape_find(topology);

	for (uint32_t first = 0, next; first < count; first = next) {
		next = next_host(ties, count, first);

		struct block *block = &blocks[choose_block(sets, ties + first, next - first)];

		lr_host_list_add(&block->hosts, ties[first].host);
		block->size++;
	}
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		struct block block = blocks[sw];

		if (!block.size)
			continue;
		block.family = shape.layered ? shape.family[sw] : 0;
		block.text = lr_host_list_finish(&block.hosts);
		blocks[used++] = block;
	}
	fputs("# topology.conf for TopologyPlugin=topology/block, written by ibsmctl\n", file);
	write_blocks(file, blocks, used);
	while (used)
		free(blocks[--used].text);
	lr_shape_clear(&shape);
	free(blocks);
	free(sets);
	free(ties);
}
