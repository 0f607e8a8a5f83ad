/* A bare mad_port on a host of the fake fabric, for tests below the manager. */
#ifndef TESTS_PROBE_H
#define TESTS_PROBE_H

#include "tests/fabric/fake_check.h"

struct probe {
	struct fake_fabric *fabric;
	struct fake_port *home; /* port 1 of node00000, whose leaf has a base port 0 */
	struct transport *transport;
	struct mad_port *port;
	struct mad_limits limits;

	/* Kept by probe_note. */
	uint32_t replies, failures;
	struct mad_reply last; /* its pointers are not valid */
	uint8_t data[SMP_DATA_SIZE];
};

/* cmocka's setup and teardown, on a small fat tree. */
int probe_setup(void **state);
int probe_teardown(void **state);
#define PROBE_TEST(name) cmocka_unit_test_setup_teardown(name, probe_setup, probe_teardown)

/* A `done` whose context is the probe. */
void probe_note(void *context, const struct mad_reply *reply);

/* A Get of that attribute from an end port. */
struct smp_request probe_request(struct probe *probe, struct fake_port *end, uint16_t attribute,
				 uint32_t modifier);
/* Runs the clock until there are that many replies in all, for at most a minute. */
bool probe_await(struct probe *probe, uint32_t replies);
/* Sends, waits, and returns the reply's error. */
int probe_ask(struct probe *probe, const struct smp_request *request);

#endif
