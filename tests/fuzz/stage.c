#include "tests/fuzz/stage.h"

enum { PAUSES = 22 };

struct stage stage_new(uint8_t variant)
{
	const char *shape =
		variant & STAGE_ON_A_RING ? "ring switches=3 hosts=1" : "fat-tree radix=4 pods=2";
	const char *const *plain = SETTINGS("engine_threads", "1", "sm_priority", "5");
	const char *const *policy = SETTINGS("engine_threads", "1", "sm_priority", "5", "lmc", "1",
					     "qos", "TRUE", "m_key", "7");
	struct stage stage = { .fabric = fake_fabric_generate(shape, 1) };
	const char *const *settings = variant & STAGE_WITH_POLICY ? policy : plain;

	stage.home = fake_port(stage.fabric, "node00000", 1);
	stage.sm = test_manager_start(stage.home, settings);
	if (variant & STAGE_WITH_STANDBY)
		stage.standby =
			test_manager_start(fake_port(stage.fabric, "node00002", 1), settings);
	return stage;
}

void stage_end(struct stage *stage)
{
	test_manager_stop(stage->sm);
	if (stage->standby)
		test_manager_stop(stage->standby);
	fake_fabric_free(stage->fabric);
}

bool stage_next_step(const uint8_t **episode, size_t *size, struct stage_step *step)
{
	size_t taken = LR_MIN(*size, sizeof(*step));

	*step = (struct stage_step){ 0 };
	memcpy(step, *episode, taken);
	*episode += taken;
	*size -= taken;
	return taken;
}

void stage_request(struct test_manager *manager, const struct stage_step *step, uint8_t method,
		   uint16_t attribute)
{
	const struct transport_listener *listener = &manager->transport->listener;
	struct umad_smp smp = { .base_version = UMAD_BASE_VERSION,
				.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
				.class_version = 1,
				.method = method,
				.attr_id = htobe16(attribute),
				.attr_mod = htobe32(step->modifier),
				.mkey = htobe64(manager_config(manager->manager)->m_key) };
	uint8_t *mad = (uint8_t *)&smp;

	memcpy(smp.data, step->data, SMP_DATA_SIZE);
	mad[step->flaw_offset % SMP_DATA_OFFSET] ^= step->flaw;
	listener->received(listener->context, &(struct mad_address){ .lid = step->sender }, mad,
			   sizeof(smp), false);
	fake_clock_run(manager->port->node->fabric->clock, UINT64_C(1) << step->pause % PAUSES);
}
