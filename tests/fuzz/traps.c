/* A byte for stage_new(), then steps that are sent as traps. No trap may harm the subnet. */
#include "tests/fuzz/stage.h"

#include <err.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;

	/* With no standby, which a trap that is bent into SMInfo could hand the subnet to. */
	struct stage stage = stage_new(data[0] & 3);
	const struct stage_step *steps = (const struct stage_step *)(data + 1);

	if (!test_manager_wait_up(stage.sm, 60))
		abort();
	for (size_t i = 0; i < LR_MIN((size - 1) / sizeof(*steps), STAGE_MOST_STEPS); i++)
		stage_request(stage.sm, &steps[i], UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE);
	if (!test_manager_wait_up(stage.sm, 60) || fake_check_subnet(stage.home).text[0]) {
		warnx("%s\n%s", fake_check_subnet(stage.home).text, stage.sm->log_text);
		abort();
	}
	stage_end(&stage);
	return 0;
}
