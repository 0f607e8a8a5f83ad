/* An episode is steps that are sent as traps. No trap may harm the subnet. */
#include "tests/fuzz/stage.h"

#include <err.h>

struct world {
	struct stage stage;
	uint64_t sets_checked;
};

static void check(struct world *world)
{
	const struct stage *stage = &world->stage;
	bool up = test_manager_wait_up(stage->sm, 60);

	/* Only a Set can change what the nodes hold. */
	if (up && stage->fabric->counts.all_sets == world->sets_checked)
		return;
	world->sets_checked = stage->fabric->counts.all_sets;
	if (!up || fake_check_subnet(stage->home).text[0]) {
		warnx("%s\n%s", fake_check_subnet(stage->home).text, stage->sm->log_text);
		abort();
	}
}

static void *open_world(uint8_t variant)
{
	struct world *world = lr_alloc(1, sizeof(*world));

	world->stage = stage_new(variant);
	check(world);
	return world;
}

static void play(void *context, const uint8_t *episode, size_t size)
{
	struct world *world = context;
	struct stage_step step;

	while (stage_next_step(&episode, &size, &step))
		stage_request(world->stage.sm, &step, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE);
	check(world);
}

static void close_world(void *context)
{
	struct world *world = context;

	stage_end(&world->stage);
	free(world);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The variants with no standby, which a trap that is bent into SMInfo could make master. */
	static struct series series = {
		.variants = STAGE_WITH_STANDBY, open_world, play, close_world
	};

	series_play(&series, data, size);
	return 0;
}
