/*
 * An episode is steps that are sent as SMInfo requests. The high bits of a step's modifier choose
 * the method, the receiver and whether it claims to be the other manager. In half of the variants
 * no step has the SM_Key, and then none may change who is master.
 */
#include "ha/sm_info.h"

#include "tests/fuzz/stage.h"

enum { KEYLESS = STAGE_VARIANTS }; /* in a variant */
enum { AS_SET = 0x80, TO_STANDBY = 0x40, AS_PEER = 0x20, CONTROL = 0x1f, SETTLE_S = 4 };

struct world {
	struct stage stage;
	bool keyless;
	enum sm_state state; /* once it had settled */
};

static void send_step(const struct world *world, struct stage_step step)
{
	const struct stage *stage = &world->stage;
	bool to_standby = stage->standby && (step.modifier & TO_STANDBY);
	const struct test_manager *peer = to_standby ? stage->sm : stage->standby;
	uint8_t method = step.modifier & AS_SET ? UMAD_METHOD_SET : UMAD_METHOD_GET;
	struct sm_info sender = sm_info_decode(step.data);
	uint64_t key = manager_config(stage->sm->manager)->sm_key;

	if (peer && (step.modifier & AS_PEER))
		mad_set_field64(step.data, 0, IB_SMINFO_GUID_F, peer->port->guid);
	if (world->keyless && sender.key == key)
		mad_set_field64(step.data, 0, IB_SMINFO_KEY_F, key + 1);
	step.modifier &= CONTROL;
	stage_request(to_standby ? stage->standby : stage->sm, &step, method, UMAD_SM_ATTR_SM_INFO);
}

static void check(const struct world *world)
{
	if (world->keyless && manager_status(world->stage.sm->manager)->state != world->state)
		abort();
}

static void *open_world(uint8_t variant)
{
	struct world *world = lr_alloc(1, sizeof(*world));

	world->stage = stage_new(variant);
	fake_clock_run(world->stage.fabric->clock, SETTLE_S * US_PER_S);
	world->keyless = variant & KEYLESS;
	world->state = manager_status(world->stage.sm->manager)->state;
	return world;
}

static void play(void *context, const uint8_t *episode, size_t size)
{
	struct stage_step step;

	while (stage_next_step(&episode, &size, &step)) {
		send_step(context, step);
		check(context);
	}
}

static void close_world(void *context)
{
	struct world *world = context;

	fake_clock_run(world->stage.fabric->clock, SETTLE_S * US_PER_S);
	check(world);
	stage_end(&world->stage);
	free(world);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct series series = { .variants = 2 * KEYLESS, open_world, play, close_world };

	series_play(&series, data, size);
	return 0;
}
