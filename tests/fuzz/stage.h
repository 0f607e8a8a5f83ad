/* A small fake fabric with a whole manager, for the targets that play the wire. */
#ifndef TESTS_FUZZ_STAGE_H
#define TESTS_FUZZ_STAGE_H

#include "mad/header.h"
#include "tests/fabric/harness.h"
#include "tests/fuzz/series.h"

struct stage {
	struct fake_fabric *fabric;
	struct fake_port *home;
	struct test_manager *sm;
	struct test_manager *standby; /* in some variants */
};

/* The bits of a variant. */
enum { STAGE_ON_A_RING = 1, STAGE_WITH_POLICY = 2, STAGE_WITH_STANDBY = 4, STAGE_VARIANTS = 8 };

struct stage stage_new(uint8_t variant);
void stage_end(struct stage *stage);

/* What every request that a target sends is made from. */
struct stage_step {
	uint8_t pause;	/* afterwards: a power of two of microseconds, up to 2 s */
	uint8_t sender; /* its LID */
	uint8_t modifier;
	uint8_t flaw_offset, flaw; /* XORed into the header */
	uint8_t data[SMP_DATA_SIZE];
};

/* Copies the next step of an episode, filling a short one with zeros. False at its end. */
bool stage_next_step(const uint8_t **episode, size_t *size, struct stage_step *step);

/* Hands `manager` the step as a LID-routed SMP, and runs the clock. */
void stage_request(struct test_manager *manager, const struct stage_step *step, uint8_t method,
		   uint16_t attribute);

#endif
