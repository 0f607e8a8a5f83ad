/* The fake must object to what hardware would, or the tests that run on it prove nothing. */
#include "mad/header.h"
#include "tests/fabric/probe.h"

#include <errno.h>
#include <infiniband/umad_sa.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define EXTENDED (UINT32_C(1) << 31)

static void assert_violation(struct fake_fabric *fabric, const char *words)
{
	if (!strstr(fabric->violations, words))
		fail_msg("expected \"%s\" in \"%s\"", words, fabric->violations);
	fabric->violations[0] = '\0';
}

/* A Set that the port would take. */
static struct smp_request good_set(struct probe *probe, struct fake_port *port, uint8_t state)
{
	struct smp_request set = probe_request(probe, fake_end_port(port), UMAD_SM_ATTR_PORT_INFO,
					       port->number | EXTENDED);

	assert_int_equal(probe_ask(probe, &set), 0);
	memcpy(set.data, probe->data, SMP_DATA_SIZE);
	set.set = true;
	mad_set_field(set.data, 0, IB_PORT_STATE_F, state);
	mad_set_field(set.data, 0, IB_PORT_PHYS_STATE_F, 0);
	mad_set_field(set.data, 0, IB_PORT_LID_F, port == probe->home ? 1 : 2);
	mad_set_field(set.data, 0, IB_PORT_SMLID_F, 1);
	mad_set_field(set.data, 0, IB_PORT_HOQ_LIFE_F, 18);
	mad_set_field(set.data, 0, IB_PORT_SUBN_TIMEOUT_F, 18);
	return set;
}

static int set_state(struct probe *probe, struct fake_port *port, uint8_t state)
{
	struct smp_request set = good_set(probe, port, state);

	return probe_ask(probe, &set);
}

/* The probe gets LID 1 and its leaf LID 2. */
static struct fake_node *bring_up_first_link(struct probe *probe)
{
	struct fake_port *edge = probe->home->peer;

	assert_int_equal(set_state(probe, edge->node->ports, 0), 0);
	for (int state = LR_STATE_ARMED; state <= LR_STATE_ACTIVE; state++) {
		assert_int_equal(set_state(probe, probe->home, state), 0);
		assert_int_equal(set_state(probe, edge, state), 0);
	}
	edge->node->lft_top = 2;
	*fake_lft(edge->node, 1) = edge->number;
	*fake_lft(edge->node, 2) = 0;
	assert_string_equal(probe->fabric->violations, "");
	return edge->node;
}

static void bad_port_info_is_refused(void **state)
{
	static const struct {
		enum MAD_FIELDS field;
		uint32_t value;
		const char *words;
	} cases[] = {
		{ IB_PORT_PHYS_STATE_F, 5, "PhysState 5" },
		{ IB_PORT_STATE_F, LR_STATE_INIT, "PortState 2" },
		{ IB_PORT_LID_F, 0, "LID 0" },
		{ IB_PORT_LID_F, 0xc001, "LID 49153" },
		{ IB_PORT_LMC_F, 2, "with LMC 2" },
		{ IB_PORT_SMLID_F, 0, "SM LID 0" },
		{ IB_PORT_NEIGHBOR_MTU_F, 0, "NeighborMTU 0" },
		{ IB_PORT_OPER_VLS_F, 5, "beyond VLCap" },
		{ IB_PORT_LINK_WIDTH_ENABLED_F, 8, "beyond what is supported" },
	};
	struct probe *probe = *state;

	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct smp_request set = good_set(probe, probe->home, 0);

		mad_set_field(set.data, 0, cases[i].field, cases[i].value);
		assert_int_equal(probe_ask(probe, &set), -EREMOTEIO);
		assert_violation(probe->fabric, cases[i].words);
	}
	assert_int_equal(probe->home->lid, 1); /* partly applied */

	struct smp_request set = good_set(probe, probe->home, 0);

	set.modifier &= ~EXTENDED;
	assert_int_equal(probe_ask(probe, &set), -EREMOTEIO);
	assert_violation(probe->fabric, "extended speeds");
	assert_int_equal(set_state(probe, probe->home->peer->node->ports, LR_STATE_ARMED),
			 -EREMOTEIO);
	assert_violation(probe->fabric, "base port 0");
}

static void links_step_up_with_both_ends_agreed(void **state)
{
	struct probe *probe = *state;

	assert_int_equal(set_state(probe, probe->home, LR_STATE_ACTIVE), -EREMOTEIO);
	assert_int_equal(set_state(probe, probe->home, LR_STATE_ARMED), 0);
	assert_int_equal(set_state(probe, probe->home, LR_STATE_ARMED), -EREMOTEIO);
	assert_int_equal(set_state(probe, probe->home, LR_STATE_ACTIVE), -EREMOTEIO);
	assert_int_equal(set_state(probe, probe->home->peer, LR_STATE_ARMED), 0);
	assert_string_equal(probe->fabric->violations, "");
	probe->home->peer->mtu = 4;
	assert_int_equal(set_state(probe, probe->home, LR_STATE_ACTIVE), 0);
	assert_violation(probe->fabric, "but the peer has 4");
}

static void tables_have_their_limits(void **state)
{
	static const struct {
		uint16_t attribute;
		uint32_t modifier;
		const char *words;
	} cases[] = {
		{ UMAD_SM_ATTR_LINEAR_FT, 768, "LinearForwardingTable has no" },
		{ UMAD_SM_ATTR_MCAST_FT, 32, "MulticastForwardingTable has no" },
		{ UMAD_SM_ATTR_MCAST_FT, 1 << 28, "MulticastForwardingTable has no" },
		{ UMAD_SM_ATTR_PKEY_TABLE, 1 << 16 | 1, "P_KeyTable has no" },
		{ UMAD_SM_ATTR_VL_ARB_TABLE, 2 << 16 | 1, "VLArbitrationTable has no" },
		{ UMAD_SM_ATTR_SLVL_TABLE, 1 << 16 | 1, "not advertised" },
		{ UMAD_SM_ATTR_NODE_INFO, 0, "cannot be set" },
	};
	struct probe *probe = *state;
	struct fake_node *leaf = probe->home->peer->node;

	leaf->optimized_sl2vl = false;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct smp_request set =
			probe_request(probe, leaf->ports, cases[i].attribute, cases[i].modifier);

		set.set = true;
		assert_int_equal(probe_ask(probe, &set), -EREMOTEIO);
		assert_violation(probe->fabric, cases[i].words);
	}
}

static void an_m_key_guards_sets_until_its_lease_ends(void **state)
{
	struct probe *probe = *state;
	struct smp_request set = good_set(probe, probe->home, 0);
	struct smp_request get = set;

	get.set = false;
	mad_set_field64(set.data, 0, IB_PORT_MKEY_F, 7);
	mad_set_field(set.data, 0, IB_PORT_MKEY_PROT_BITS_F, 2);
	mad_set_field(set.data, 0, IB_PORT_MKEY_LEASE_F, 10);
	assert_int_equal(probe_ask(probe, &set), 0);
	assert_int_equal(probe_ask(probe, &set), -ETIMEDOUT);
	assert_int_equal(probe_ask(probe, &get), -ETIMEDOUT);
	assert_false(fake_traps_repressed(probe->home));
	fake_clock_run(probe->fabric->clock, 10 * US_PER_S);
	assert_int_equal(probe_ask(probe, &get), 0);
	assert_int_equal(mad_get_field64(probe->data, 0, IB_PORT_MKEY_F), 7);
}

static void the_kernel_refuses_bad_sends(void **state)
{
	struct probe *probe = *state;
	struct transport *transport = probe->transport;
	const struct mad_address host = { .qp = 1, .qkey = UMAD_QKEY, .lid = 5 };
	uint8_t mad[2 * MAD_SIZE] = { 1, UMAD_CLASS_SUBN_ADM, 2, UMAD_METHOD_REPORT };
	struct smp_request astray = { .route = { 1, { 2 } }, .attribute = UMAD_SM_ATTR_NODE_INFO };

	assert_int_equal(transport->ops->send(transport, &host, mad, MAD_SIZE, 0, 0), -EINVAL);
	assert_violation(probe->fabric, "with timeout 0");
	assert_int_equal(transport->ops->send(transport, &host, mad, MAD_SIZE, 10, 0), 0);
	assert_int_equal(transport->ops->send(transport, &host, mad, MAD_SIZE, 10, 0), -EINVAL);
	mad[3] = UMAD_SA_METHOD_GET_TABLE_RESP;
	assert_int_equal(mad_send_response(probe->port, &host, mad, sizeof(mad)), -EINVAL);
	assert_violation(probe->fabric, "only RMPP");
	assert_int_equal(mad_send_response(probe->port, &host, mad, MAD_SIZE), -EINVAL);
	assert_violation(probe->fabric, "needs the RMPP Active flag");
	assert_int_equal(probe_ask(probe, &astray), -ETIMEDOUT);
	assert_violation(probe->fabric, "first hop");
}

static void repress_third(void *context, const struct mad_address *from, const uint8_t *mad,
			  size_t length)
{
	struct probe *probe = context;
	struct umad_smp smp;

	memcpy(&smp, mad, length);
	assert_int_equal(mad_get_field(smp.data, 0, IB_NOTICE_TRAP_NUMBER_F), 128);
	assert_int_equal(mad_get_field(smp.data, 0, IB_NOTICE_DATA_LID_F), from->lid);
	smp.method = UMAD_METHOD_TRAP_REPRESS;
	if (probe->fabric->counts.traps == 3)
		assert_int_equal(mad_send_response(probe->port, from, (uint8_t *)&smp, length), 0);
}

static void a_trap_repeats_until_it_is_repressed(void **state)
{
	struct probe *probe = *state;
	struct fake_node *leaf = bring_up_first_link(probe);

	mad_port_serve(probe->port, MAD_SERVE_TRAP, (struct mad_server){ repress_third, probe });
	fake_unplug(fake_port_to(leaf, fake_node(probe->fabric, "spine0")));
	fake_clock_run(probe->fabric->clock, 60 * US_PER_S);
	assert_int_equal(probe->fabric->counts.traps, 3);
	assert_true(fake_traps_repressed(probe->home));
}

static void counters_saturate_in_the_narrow_attribute(void **state)
{
	struct probe *probe = *state;
	struct fake_node *leaf = bring_up_first_link(probe);
	const struct mad_address agent = { .qp = 1, .qkey = UMAD_QKEY, .lid = 2 };
	uint8_t query[MAD_SIZE] = { 1, UMAD_CLASS_PERF_MGMT, 1, UMAD_METHOD_GET };
	const uint64_t words = UINT64_C(5) << 32;

	*fake_counter(&leaf->ports[3], IB_PC_RCV_BYTES_F) = words;
	mad_set_field(query, IB_PC_DATA_OFFS, IB_PC_PORT_SELECT_F, 3);
	mad_set_field(query, 0, IB_MAD_ATTRID_F, IB_GSI_PORT_COUNTERS);
	mad_send_request(probe->port, &agent, query, probe_note, probe);
	assert_true(probe_await(probe, probe->replies + 1));
	assert_int_equal(mad_get_field(probe->data, 0, IB_PC_RCV_BYTES_F), UINT32_MAX);
	mad_set_field(query, 0, IB_MAD_ATTRID_F, IB_GSI_PORT_COUNTERS_EXT);
	mad_send_request(probe->port, &agent, query, probe_note, probe);
	assert_true(probe_await(probe, probe->replies + 1));
	assert_int_equal(mad_get_field64(probe->data, 0, IB_PC_EXT_RCV_BYTES_F), words);
}

static void a_loop_is_blamed_on_the_write_that_closes_it(void **state)
{
	struct fake_fabric *fabric = fake_fabric_generate("ring switches=3", 1);
	struct fake_waits *waits = fake_waits_new(fabric);

	(void)state;
	for (uint32_t i = 0; i < fabric->port_count; i++)
		fabric->ports[i].state = LR_STATE_ACTIVE;
	for (uint32_t sw = 0; sw < 3; sw++) {
		fabric->nodes[sw].lft_top = 3;
		memset(fake_lft(&fabric->nodes[sw], 0), LR_NO_ROUTE, LR_LFT_BLOCK);
	}
	/* Each LID goes two hops clockwise: no packet circles, but the buffers do. */
	for (uint32_t lid = 1; lid <= 3; lid++) {
		for (uint32_t hop = 0; hop < 2; hop++) {
			struct fake_node *node = &fabric->nodes[(lid + hop) % 3];

			*fake_lft(node, lid) =
				fake_port_to(node, &fabric->nodes[(lid + hop + 1) % 3])->number;
			assert_int_equal(fake_waits_update(waits).text[0] != '\0', lid == 3 && hop);
		}
	}
	assert_int_equal(fake_waits_update(waits).text[0], '\0');
	fake_waits_free(waits);
	fake_fabric_free(fabric);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PROBE_TEST(bad_port_info_is_refused),
		PROBE_TEST(links_step_up_with_both_ends_agreed),
		PROBE_TEST(tables_have_their_limits),
		PROBE_TEST(an_m_key_guards_sets_until_its_lease_ends),
		PROBE_TEST(the_kernel_refuses_bad_sends),
		PROBE_TEST(a_trap_repeats_until_it_is_repressed),
		PROBE_TEST(counters_saturate_in_the_narrow_attribute),
		cmocka_unit_test(a_loop_is_blamed_on_the_write_that_closes_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
