/* The parts of the real transport that need no device: the choice of a port, and the inbox. */
#include "mad/header.h"
#include "mad/inbox.h"
#include "mad/local_port.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const struct local_port machine[] = {
	{ "mlx5_0", 0xa0, 1, .has_smi = true, .has_link = true },
	{ "mlx5_1", 0xa1, 1, .infiniband = true, .has_link = true },
	{ "mlx5_10", 0xa2, 1, .infiniband = true, .has_smi = true },
	{ "mlx5_10", 0xa3, 2, .infiniband = true, .has_smi = true, .has_link = true },
};

static void the_best_port_is_chosen_or_the_cause_named(void **state)
{
	static const struct {
		struct umad_choice choice;
		uint32_t ports;
		int result;
		const char *words;
	} cases[] = {
		{ { 0 }, 4, 3, "" },
		{ { 0 }, 3, 2, "" },
		{ { .port = "mlx5_10" }, 4, 3, "" },
		{ { .port = "mlx5_10:1" }, 4, 2, "" },
		{ { .port_guid = 0xa2 }, 4, 2, "" },
		{ { .port = "0x00000000000000a2" }, 4, 2, "" },
		{ { .port = "0XA2" }, 4, 2, "" },
		{ { .port = "00000000000000A2" }, 4, 2, "" },
		{ { .port = "0xa2", .port_guid = 0xa2 }, 4, 2, "" },
		{ { .port = "0xa2", .port_guid = 0xa3 }, 4, -ENODEV, "there is no port 0xa2 with" },
		{ { .port = "0xb0" }, 4, -ENODEV, "there is no port 0xb0; this machine has" },
		{ { .port = "0xa0" }, 4, -EINVAL, "mlx5_0:1 is an Ethernet port" },
		{ { .port = "0x0" }, 4, -EINVAL, "or the port GUID" },
		{ { .port = "0xa2:1" }, 4, -EINVAL, "or the port GUID" },
		{ { .port = "0x100000000000000a2" }, 4, -EINVAL, "or the port GUID" },
		{ { 0 }, 0, -ENODEV, "load the adapter's driver" },
		{ { 0 }, 1, -ENODEV, "no InfiniBand port found" },
		{ { .port = "mlx5_0:1" }, 4, -EINVAL, "mlx5_0:1 is an Ethernet port" },
		{ { .port = "mlx5_1" }, 4, -EINVAL, "no subnet management interface" },
		{ { .port = "mlx5_10:3" }, 4, -ENODEV, "mlx5_10:2 (0x00000000000000a3)" },
		{ { .port_guid = 0xa2, .port = "mlx5_10:2" }, 4, -ENODEV, "with GUID 0x" },
		{ { .port = "mlx5_10:x" }, 4, -EINVAL, "write DEVICE:PORT" },
		{ { .port = ":1" }, 4, -EINVAL, "write DEVICE:PORT" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct lr_error error = { "" };

		assert_int_equal(
			local_port_choose(machine, cases[i].ports, &cases[i].choice, &error),
			cases[i].result);
		assert_non_null(strstr(error.text, cases[i].words));
	}
}

enum { FLOODER = 1, NEIGHBOUR, SWITCH, LIDS };

static void count_by_lid(void *context, const struct mad_address *from, const uint8_t *mad,
			 size_t length, bool timed_out)
{
	uint32_t *counts = context;

	assert_int_equal(length, MAD_SIZE);
	assert_int_equal(mad[MAD_SIZE - 1], 0);
	assert_false(timed_out);
	counts[from->lid]++;
}

static void a_flood_displaces_neither_answers_nor_other_hosts(void **state)
{
	const uint8_t query[100] = { 1, UMAD_CLASS_SUBN_ADM, 2, UMAD_METHOD_GET };
	const uint8_t answer[MAD_SIZE] = { 1, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1,
					   UMAD_METHOD_GET_RESP };
	uint32_t counts[LIDS] = { 0 };
	const struct transport_listener listener = { .received = count_by_lid, .context = counts };
	struct inbox *inbox = inbox_new();

	(void)state;
	for (int i = 0; i < 2 * INBOX_LIMIT; i++)
		inbox_put(inbox, &(struct mad_address){ .lid = FLOODER }, query, sizeof(query),
			  false);
	inbox_put(inbox, &(struct mad_address){ .lid = NEIGHBOUR }, query, sizeof(query), false);
	inbox_put(inbox, &(struct mad_address){ .lid = SWITCH }, answer, sizeof(answer), false);
	assert_true(inbox_deliver(inbox, &listener));
	assert_int_equal(counts[SWITCH], 1);
	assert_int_equal(counts[FLOODER], INBOX_BATCH);
	while (inbox_deliver(inbox, &listener))
		continue;
	assert_int_equal(counts[NEIGHBOUR], 1);
	assert_int_equal(counts[FLOODER], INBOX_LIMIT / 2);
	inbox_free(inbox);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_best_port_is_chosen_or_the_cause_named),
		cmocka_unit_test(a_flood_displaces_neither_answers_nor_other_hosts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
