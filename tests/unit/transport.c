/* The parts of the real transport that need no device: the choice of a port, and the inbox. */
#include "mad/header.h"
#include "mad/inbox.h"
#include "mad/local_port.h"

#include <errno.h>
#include <infiniband/umad_sa.h>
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
		{ { .port = "mlx5_1" }, 4, -ENODEV, "no subnet management interface" },
		{ { .port = "mlx5_10:3" }, 4, -ENODEV, "mlx5_10:2 (0x00000000000000a3)" },
		{ { .port_guid = 0xa2, .port = "mlx5_10:2" }, 4, -ENODEV, "with GUID 0x" },
		{ { .port = "mlx5_10:x" }, 4, -EINVAL, "write DEVICE:PORT" },
		{ { .port = ":1" }, 4, -EINVAL, "write DEVICE:PORT" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct lr_error error = { "" };
		struct local_interfaces chosen;
		int result = local_port_choose(machine, cases[i].ports, &cases[i].choice, &chosen,
					       &error);

		assert_int_equal(result ? result : chosen.smi - machine, cases[i].result);
		assert_true(result || chosen.gsi == chosen.smi);
		assert_non_null(strstr(error.text, cases[i].words));
	}
}

#define PARENT .infiniband = true, .has_link = true
#define PLANE .infiniband = true, .has_smi = true

/* Two multi-plane adapters with an SMI device each, one without, and ports that pair with none. */
static const struct local_port split_machine[] = {
	{ "a_smi", 0xb1, 1, PLANE },
	{ "a_smi", 0xb1, 2, PLANE },
	{ "mlx5_0", 0xb0, 1, PARENT },
	{ "mlx5_1", 0xb1, 1, .infiniband = true },
	{ "mlx5_2", 0xb2, 1, PARENT },
	{ "mlx5_3", 0, 1, PARENT },
	{ "mlx5_4", 0, 1, PLANE },
	{ "mlx5_5", 0xb5, 1, .has_link = true },
	{ "mlx5_6", 0xb5, 1, PLANE },
	{ "smi0", 0xb2, 1, PLANE },
	{ "smi0", 0xb2, 2, PLANE, .has_link = true },
	{ "smi0", 0xb2, 3, PLANE, .has_link = true },
};

static void a_split_adapter_is_paired_whichever_half_is_named(void **state)
{
	static const struct {
		struct umad_choice choice;
		int smi, gsi;
	} cases[] = {
		{ { 0 }, 10, 4 },
		{ { .port_guid = 0xb2 }, 10, 4 },
		{ { .port = "0xb2" }, 10, 4 },
		{ { .port = "mlx5_2" }, 10, 4 },
		{ { .port = "mlx5_2:1" }, 10, 4 },
		{ { .port = "smi0" }, 10, 4 },
		{ { .port = "smi0:1" }, 9, 4 },
		{ { .port = "smi0:3" }, 11, 4 },
		{ { .port = "mlx5_1" }, 0, 3 },
		{ { .port = "a_smi:2" }, 1, 3 },
		{ { .port = "mlx5_4" }, 6, 6 },
		{ { .port = "mlx5_6" }, 8, 8 },
	};
	struct local_interfaces chosen;
	struct lr_error error;

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		assert_int_equal(local_port_choose(split_machine, LR_COUNT(split_machine),
						   &cases[i].choice, &chosen, &error),
				 0);
		assert_int_equal(chosen.smi - split_machine, cases[i].smi);
		assert_int_equal(chosen.gsi - split_machine, cases[i].gsi);
	}
}

static void assert_manageable(const struct local_port *all, uint32_t count, const char *expected)
{
	struct local_port *ports = lr_copy(all, count, sizeof(*all));
	char names[200] = "";

	count = local_port_keep_manageable(ports, count);
	for (uint32_t i = 0; i < count; i++)
		snprintf(strchr(names, '\0'), sizeof(names) - strlen(names), "%s%s%s", i ? " " : "",
			 local_port_name(&ports[i]).text,
			 local_port_lacks_manager(&ports[i]) ? "!" : "");
	assert_string_equal(names, expected);
	free(ports);
}

#define LINKED PLANE, .has_link = true

static void each_physical_infiniband_port_is_to_have_one_manager(void **state)
{
	static const struct local_port mixed[] = {
		{ "hfi1_0", 0xc0, 1, LINKED },
		{ "ib_vf", 0xc1, 1, LINKED, .is_virtual = true },
		{ "own", 0xc2, 1, LINKED, .runs_manager = true },
		{ "own", 0xc3, 2, LINKED, .is_active = true, .was_master = true,
		  .runs_manager = true },
		{ "served", 0xc4, 1, LINKED, .is_active = true },
		{ "left", 0xc5, 1, LINKED, .is_active = true, .was_master = true },
		{ "parent", 0xc6, 1, PARENT },
		{ "smi", 0xc6, 1, LINKED, .runs_manager = true },
	};

	(void)state;
	assert_manageable(machine, LR_COUNT(machine), "mlx5_10:1 mlx5_10:2!");
	assert_manageable(split_machine, LR_COUNT(split_machine), "mlx5_1:1 mlx5_2:1! mlx5_6:1");
	assert_manageable(mixed, LR_COUNT(mixed), "own:1 own:2 served:1 left:1! parent:1");
}

static void a_port_is_called_by_its_name_its_device_or_its_guid(void **state)
{
	static const char *const fitting[] = { "mlx5_1:2", "mlx5_1", "0xA3", "00000000000000a3" };
	static const char *const others[] = {
		"mlx5_1:1", "mlx5_10", "mlx5", "0xa", "", "0x", ".."
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(fitting); i++)
		assert_true(local_port_is_called("mlx5_1:2", 0xa3, fitting[i]));
	for (size_t i = 0; i < LR_COUNT(others); i++)
		assert_false(local_port_is_called("mlx5_1:2", 0xa3, others[i]));
}

static void an_adapter_without_its_smi_device_is_told_how_to_add_one(void **state)
{
	static const char *const names[] = { "mlx5_0", "mlx5_3" };
	struct local_interfaces chosen;
	struct lr_error error;

	(void)state;
	for (size_t i = 0; i < LR_COUNT(names); i++) {
		assert_int_equal(local_port_choose(split_machine, LR_COUNT(split_machine),
						   &(struct umad_choice){ .port = names[i] },
						   &chosen, &error),
				 -ENODEV);
		assert_non_null(strstr(error.text, "rdma dev add"));
		assert_non_null(strstr(error.text, names[i]));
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

/* The SA's header, the record's own fields, and 255 source and 255 destination GIDs. */
enum { LONGEST_MULTIPATH = 56 + 24 + 2 * 255 * 16 };

static void add_up_long_requests(void *context, const struct mad_address *from, const uint8_t *mad,
				 size_t length, bool timed_out)
{
	size_t *bytes = context;

	assert_in_range(length, LONGEST_MULTIPATH, INBOX_LONGEST);
	assert_int_equal(mad[LONGEST_MULTIPATH - 1], 0x5a);
	assert_false(timed_out);
	bytes[from->lid == NEIGHBOUR] += length;
}

static void the_longest_request_arrives_whole_and_many_take_no_more_memory(void **state)
{
	uint8_t query[4 * LONGEST_MULTIPATH] = { 1, UMAD_CLASS_SUBN_ADM, 2,
						 UMAD_SA_METHOD_GET_MULTI };
	size_t bytes[2] = { 0 };
	const struct transport_listener listener = { .received = add_up_long_requests,
						     .context = bytes };
	struct inbox *inbox = inbox_new();

	(void)state;
	query[LONGEST_MULTIPATH - 1] = 0x5a;
	/* Twice, since what is delivered must make room again. */
	for (size_t round = 1; round <= 2; round++) {
		inbox_put(inbox, &(struct mad_address){ .lid = NEIGHBOUR }, query,
			  LONGEST_MULTIPATH, false);
		for (int lid = LIDS; lid < INBOX_LIMIT; lid++)
			inbox_put(inbox, &(struct mad_address){ .lid = lid }, query, sizeof(query),
				  false);
		while (inbox_deliver(inbox, &listener))
			continue;
		assert_int_equal(bytes[1], round * LONGEST_MULTIPATH);
		assert_in_range(bytes[0] / round, INBOX_LIMIT / 2 * MAD_SIZE,
				INBOX_LIMIT * MAD_SIZE);
	}
	inbox_free(inbox);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_best_port_is_chosen_or_the_cause_named),
		cmocka_unit_test(a_split_adapter_is_paired_whichever_half_is_named),
		cmocka_unit_test(each_physical_infiniband_port_is_to_have_one_manager),
		cmocka_unit_test(a_port_is_called_by_its_name_its_device_or_its_guid),
		cmocka_unit_test(an_adapter_without_its_smi_device_is_told_how_to_add_one),
		cmocka_unit_test(a_flood_displaces_neither_answers_nor_other_hosts),
		cmocka_unit_test(the_longest_request_arrives_whole_and_many_take_no_more_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
