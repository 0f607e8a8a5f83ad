/* A small fake fabric with a whole manager, for the targets that play the wire. */
#ifndef TESTS_FUZZ_STAGE_H
#define TESTS_FUZZ_STAGE_H

#include "mad/header.h"
#include "tests/fabric/harness.h"
#include "tests/fuzz/target.h"

struct stage {
	struct fake_fabric *fabric;
	struct fake_port *home;
	struct test_manager *sm;
	struct test_manager *standby; /* in some variants */
};

/* The low three bits of `variant` choose the fabric, the settings and the standby. */
struct stage stage_new(uint8_t variant);
void stage_end(struct stage *stage);

/* What every request that a target sends is made from. */
struct stage_step {
	uint8_t pause;	/* afterwards, in steps of 10 ms */
	uint8_t sender; /* its LID */
	uint8_t modifier;
	uint8_t flaw_offset, flaw; /* XORed into the header */
	uint8_t data[SMP_DATA_SIZE];
};

enum { STAGE_MOST_STEPS = 16 };

/* Hands `manager` the step as a LID-routed SMP, and runs the clock. */
void stage_request(struct test_manager *manager, const struct stage_step *step, uint8_t method,
		   uint16_t attribute);

#endif
