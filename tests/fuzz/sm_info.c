/*
 * A byte for stage_new(), then steps that are sent as SMInfo requests. The high bits of a step's
 * modifier choose the method, the receiver and whether it claims to be the other manager.
 * Without the SM_Key, no request may change who is master.
 */
#include "ha/sm_info.h"

#include "tests/fuzz/stage.h"

enum { AS_SET = 0x80, TO_STANDBY = 0x40, AS_PEER = 0x20, CONTROL = 0x1f, SETTLE_S = 4 };

/* Returns whether it showed the key. */
static bool send_step(struct stage *stage, struct stage_step step)
{
	bool to_standby = stage->standby && (step.modifier & TO_STANDBY);
	const struct test_manager *peer = to_standby ? stage->sm : stage->standby;
	uint8_t method = step.modifier & AS_SET ? UMAD_METHOD_SET : UMAD_METHOD_GET;
	struct sm_info sender = sm_info_decode(step.data);

	if (peer && (step.modifier & AS_PEER)) {
		sender.guid = peer->port->guid;
		sm_info_encode(&sender, step.data);
	}
	step.modifier &= CONTROL;
	stage_request(to_standby ? stage->standby : stage->sm, &step, method, UMAD_SM_ATTR_SM_INFO);
	return sender.key == manager_config(stage->sm->manager)->sm_key;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;

	struct stage stage = stage_new(data[0]);
	const struct stage_step *steps = (const struct stage_step *)(data + 1);
	bool showed_key = false;

	fake_clock_run(stage.fabric->clock, SETTLE_S * US_PER_S);

	enum sm_state before = manager_status(stage.sm->manager)->state;

	for (size_t i = 0; i < LR_MIN((size - 1) / sizeof(*steps), STAGE_MOST_STEPS); i++)
		showed_key |= send_step(&stage, steps[i]);
	fake_clock_run(stage.fabric->clock, SETTLE_S * US_PER_S);
	if (!showed_key && manager_status(stage.sm->manager)->state != before)
		abort();
	stage_end(&stage);
	return 0;
}
