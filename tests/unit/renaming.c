#include "libroute/plan/renaming.h"

#include "tests/unit/routed.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SWITCHES = 32, FAR = 1000 };

/* Up/down from any root, with each source's own choice among the shortest legal paths. */
struct author {
	const struct lr_topology *topology;
	uint32_t level[MOST_SWITCHES];
	uint32_t distance[2][MOST_SWITCHES]; /* [has gone down] */
	unsigned short seed[3];
};

static bool goes_down(const struct author *author, uint32_t sw, uint32_t next)
{
	return author->level[next] * MOST_SWITCHES + next > author->level[sw] * MOST_SWITCHES + sw;
}

static uint32_t distance_by(const struct author *author, uint32_t sw, bool down, uint32_t link)
{
	uint32_t next = author->topology->link_peer[link];
	bool descends = goes_down(author, sw, next);

	return down && !descends ? FAR : 1 + author->distance[descends][next];
}

static void measure(struct author *author, uint32_t root, uint32_t target)
{
	const struct lr_topology *topology = author->topology;
	uint32_t count = topology->switch_count;

	for (uint32_t sw = 0; sw < count; sw++) {
		author->level[sw] = sw == root ? 0 : FAR;
		author->distance[0][sw] = author->distance[1][sw] = sw == target ? 0 : FAR;
	}
	for (uint32_t round = 0; round < 2 * count; round++) {
		for (uint32_t link = 0; link < topology->link_count; link++) {
			uint32_t next = topology->link_peer[link];
			uint32_t sw = topology->link_peer[topology->link_reverse[link]];

			author->level[sw] = LR_MIN(author->level[sw], author->level[next] + 1);
			for (int down = 0; round >= count && down < 2; down++)
				author->distance[down][sw] =
					LR_MIN(author->distance[down][sw],
					       distance_by(author, sw, down, link));
		}
	}
}

static void add_path(struct author *author, struct lr_path_table *table, uint32_t sw, uint32_t end)
{
	const struct lr_topology *topology = author->topology;
	struct lr_given_path path = { table->count + 1, sw, end, table->count * MOST_SWITCHES, 0 };

	for (bool down = false; author->distance[down][sw];) {
		uint32_t first = topology->first_link[sw];
		uint32_t link =
			first + routed_random(author->seed, topology->first_link[sw + 1] - first);

		if (distance_by(author, sw, down, link) != author->distance[down][sw])
			continue;
		table->hops[path.first_hop + path.hop_count++] =
			topology->nodes[sw].first_port + topology->link_port[link];
		down = goes_down(author, sw, topology->link_peer[link]);
		sw = topology->link_peer[link];
	}
	table->paths[table->count++] = path;
}

static struct lr_path_table write_table(const struct lr_topology *topology, uint32_t seed,
					uint32_t percent)
{
	uint32_t most = topology->switch_count * topology->end_count;
	struct author author = { topology, .seed = { seed } };
	uint32_t root = routed_random(author.seed, topology->switch_count);
	struct lr_path_table table = { lr_alloc(most, sizeof(*table.paths)), 0,
				       lr_alloc(most, sizeof(uint32_t[MOST_SWITCHES])) };

	for (uint32_t end = 0; end < topology->end_count; end++) {
		if (topology->ends[end].kind != LR_DEST_HOST)
			continue;
		measure(&author, root, topology->ends[end].sw);
		for (uint32_t sw = 0; sw < topology->switch_count; sw++)
			if (routed_random(author.seed, 100) < percent)
				add_path(&author, &table, sw, end);
	}
	return table;
}

static void assert_followed(const struct lr_routes *routes, const struct lr_path_table *table)
{
	struct lr_verdict verdict;

	lr_verify(routes, NULL, &verdict);
	assert_true(verdict.verified && !verdict.violation_count);
	lr_verdict_clear(&verdict);
	for (const struct lr_given_path *path = table->paths; path < table->paths + table->count;
	     path++) {
		uint32_t from = routed_host(routes->topology, path->source, 0);
		uint32_t exits[LR_MAX_HOPS], count;

		if (!path->hop_count)
			continue;
		assert_true(routed_walk(routes, from, path->end,
					lr_path_dlid(routes, from, path->end), exits, &count));
		assert_int_equal(count, path->hop_count + 2);
		assert_memory_equal(exits + 1, table->hops + path->first_hop,
				    path->hop_count * sizeof(*exits));
	}
}

/* The engine's own turn rule is another, so its routes must give way. */
static void any_up_down_table_becomes_proven_lfts(void **state)
{
	static const char *const shapes[] = { "random switches=32", "torus sides=5x4", "ring",
					      "random switches=24 degree=3",
					      "dragonfly size=3 global=1" };
	static const uint32_t percents[] = { 100, 30, 2 };

	(void)state;
	for (uint32_t seed = 0; seed < 30; seed++) {
		struct lr_routes *usual =
			routed_by(routed_fabric(shapes[seed % LR_COUNT(shapes)], seed, 3), "updn");
		struct lr_path_table table = write_table(usual->topology, seed, percents[seed % 3]);
		struct lr_renaming renaming;
		struct lr_error error;

		if (lr_rename_paths(usual, &table, true, &renaming, &error))
			fail_msg("seed %u: %s", seed, error.text);
		assert_followed(renaming.routes, &table);
		lr_renaming_clear(&renaming);
		lr_path_table_clear(&table);
		lr_routes_unref(usual);
	}
}

static void a_table_of_the_usual_routes_changes_nothing(void **state)
{
	struct lr_routes *usual = routed_by(routed_fabric("random switches=20", 1, 1), "updn");
	const struct lr_topology *topology = usual->topology;
	uint32_t end = routed_host(topology, 0, 0), exits[LR_MAX_HOPS], count;
	struct lr_renaming renaming;
	struct lr_error error;

	(void)state;
	routed_walk(usual, routed_host(topology, 9, 0), end, topology->ends[end].lid, exits,
		    &count);

	struct lr_path_table table = { &(struct lr_given_path){ 1, 9, end, 1, count - 2 }, 1,
				       exits };

	assert_int_equal(lr_rename_paths(usual, &table, true, &renaming, &error), 0);
	assert_memory_equal(renaming.routes->lft, usual->lft, 20 * usual->lid_count);
	assert_int_equal(lr_path_dlid(renaming.routes, routed_host(topology, 9, 0), end),
			 topology->ends[end].lid);
	lr_renaming_clear(&renaming);
	lr_routes_unref(usual);
}

static void too_few_lids_are_blamed_on_paths_to_one_port(void **state)
{
	struct lr_routes *usual = routed_by(routed_fabric("torus sides=5x5", 1, 0), "updn");
	struct lr_path_table table = write_table(usual->topology, 1, 100);
	struct lr_renaming renaming;
	struct lr_error error;

	(void)state;
	assert_int_equal(lr_rename_paths(usual, &table, true, &renaming, &error), -ENOSPC);
	assert_null(renaming.routes);
	assert_int_equal(renaming.fault_count, 2);
	assert_int_equal(table.paths[renaming.at_fault[0]].end,
			 table.paths[renaming.at_fault[1]].end);
	lr_renaming_clear(&renaming);
	lr_path_table_clear(&table);
	lr_routes_unref(usual);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_up_down_table_becomes_proven_lfts),
		cmocka_unit_test(a_table_of_the_usual_routes_changes_nothing),
		cmocka_unit_test(too_few_lids_are_blamed_on_paths_to_one_port),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
