/* Who gets a copy of the master's state, and whose is taken. */
#include "mad/header.h"
#include "tests/fabric/pair.h"

static void a_manager_with_other_keys_gets_nothing(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND("m_key", "0x5ec2e7", "sm_key", "0"));

	(void)state;
	ADD(pair.scene.sm, BLUE, 4);
	scene_run(&pair.scene, 5);
	assert_int_equal(intent_of(pair.second)->lease_count + intent_of(pair.second)->tenant_count,
			 0);
	assert_int_equal(record_of(pair.second, pair.second->port).copy.state, COPY_NONE);
	assert_string_equal(record_of(pair.scene.sm, pair.second->port).drift, "m_key or sm_key");
	pair_end(&pair);
}

/* The other shows it no key, and would never yield. */
static void a_master_that_checks_no_key_yields_to_one_whose_keys_are_private(void **state)
{
	struct pair pair = pair_new(FIRST("m_key", "0x5ec2e7", "sm_key", "0"), SECOND(KEYS));

	(void)state;
	set_uplinks(&pair, fake_unplug);
	set_uplinks(&pair, fake_plug);
	assert_int_equal(manager_status(pair.second->manager)->state, SM_MASTER);
	assert_int_equal(manager_status(pair.scene.sm->manager)->state, SM_STANDBY);
	pair_end(&pair);
}

static void twins_that_poll_seldom_know_each_other_at_once(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS, "sminfo_polling_timeout", "10000"), NULL);

	(void)state;
	pair.second = test_manager_start(host(&pair, SECOND_HOST),
					 SECOND(KEYS, "sminfo_polling_timeout", "10000"));
	scene_run(&pair.scene, 2);
	assert_in_step(pair.scene.sm, pair.second);
	pair_end(&pair);
}

static void a_manager_that_is_not_allowed_gets_nothing(void **state)
{
	struct pair pair = pair_new(FIRST("allowed_sm_guids", "0"), SECOND(PLAIN));

	(void)state;
	scene_run(&pair.scene, 10);
	assert_int_equal(intent_of(pair.second)->lease_count, 0);
	assert_in_range(fake_transport_counts(pair.second->transport)->gets[UMAD_SM_ATTR_SM_INFO],
			1, 30);
	pair_end(&pair);
}

/* Between a manager and its port. It changes one bit of a name in each document. */
struct spoiler {
	struct transport_listener listener;
	uint32_t spoiled;
};

static void spoil(void *context, const struct mad_address *from, const uint8_t *mad, size_t length,
		  bool timed_out)
{
	struct spoiler *spoiler = context;
	uint8_t *copy = lr_copy(mad, length, 1);
	struct umad_hdr header = mad_header(mad);

	if (!timed_out && be16toh(header.attr_id) == UMAD_SM_ATTR_SM_INFO) {
		uint8_t *name = memmem(copy + SMP_DATA_OFFSET, SMP_DATA_SIZE, "spine", 5);

		if (name) {
			*name ^= 1;
			spoiler->spoiled++;
		}
	}
	spoiler->listener.received(spoiler->listener.context, from, copy, length, timed_out);
	free(copy);
}

static void a_copy_that_was_changed_on_the_way_is_not_taken(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), NULL);

	(void)state;
	pair.second = test_manager_start(host(&pair, SECOND_HOST), SECOND(KEYS));

	struct spoiler spoiler = { pair.second->transport->listener, 0 };

	pair.second->transport->listener = (struct transport_listener){ spoil, NULL, &spoiler };
	scene_run(&pair.scene, 10);
	assert_true(spoiler.spoiled > 0);
	assert_int_equal(intent_of(pair.second)->lease_count, 0);
	assert_int_equal(record_of(pair.second, pair.second->port).copy.state, COPY_CATCHING_UP);
	pair.second->transport->listener = spoiler.listener;
	scene_run(&pair.scene, 10);
	assert_in_step(pair.scene.sm, pair.second);
	pair_end(&pair);
}

static int claim_nothing(struct transport *transport, struct lr_error *error)
{
	(void)transport;
	(void)error;
	return 0;
}

/* The default keys are no secret, so the manager on another port has them, and the standby's GUID.
 */
static void only_the_port_that_was_found_gets_a_copy(void **state)
{
	struct pair pair = pair_new(FIRST(PLAIN), SECOND(PLAIN));
	struct transport *transport = fake_transport_open(host(&pair, 12), true);
	struct transport_ops ops = *transport->ops;
	struct log quiet = { 0 };
	struct manager_options options = { pair.scene.fabric->clock, &quiet, transport,
					   .store_mode = STORE_IN_MEMORY };
	struct manager *other;
	struct lr_error error;

	(void)state;
	ops.claim_sm = claim_nothing;
	transport->ops = &ops;
	transport->port_guid = pair.second->port->guid;
	assert_int_equal(config_from_pairs(SETTINGS("state_dir", "."), &options.config, &error), 0);
	assert_int_equal(manager_new(&options, &other, &error), 0);
	scene_run(&pair.scene, 10);
	assert_int_equal(manager_status(other)->state, SM_STANDBY);
	assert_int_equal(store_intent(manager_store(other))->lease_count, 0);
	manager_free(other);
	config_unref(options.config);
	ops.close(transport);
	pair_end(&pair);
}

static void claim(void *context, uint64_t guid, struct beacon *beacon)
{
	(void)guid;
	beacon->lineage = ((struct image *)context)->intent->lineage;
}

static void give(void *context, uint64_t guid, struct document *document)
{
	(void)guid;
	document->bytes = image_encode(context, &(struct image){ 0 }, &document->size);
}

/* For a while, a further manager has the default keys and offers that. */
static void offer_from_a_host(struct pair *pair, struct image image)
{
	struct test_manager *other = test_manager_start(host(pair, 12), SETTINGS(PLAIN));

	ha_set_twin_hooks(other->manager->subnet.ha,
			  &(struct twin_hooks){ claim, .offer = give, .context = &image });
	scene_run(&pair->scene, 5);
	end_manager(&other);
	image_clear(&image);
	scene_run(&pair->scene, 15);
}

static void under_the_default_keys_no_tenant_is_taken(void **state)
{
	struct pair pair = pair_new(FIRST(PLAIN), SECOND(PLAIN));
	struct intent *intent = intent_new();

	(void)state;
	intent->lineage = intent_of(pair.scene.sm)->lineage;
	intent->lineage.promises++;
	intent->tenant_count = 1;
	intent->tenants = lr_copy(&(struct tenant_record){ .pkey = BLUE, .name = "blue" }, 1,
				  sizeof(*intent->tenants));
	offer_from_a_host(&pair, (struct image){ intent, .confidential = true });
	assert_int_equal(intent_of(pair.scene.sm)->tenant_count, 0);
	assert_in_step(pair.scene.sm, pair.second);
	pair_end(&pair);
}

static void an_epoch_that_none_could_follow_is_not_taken(void **state)
{
	struct pair pair = pair_new(FIRST(PLAIN), SECOND(PLAIN));
	struct intent *intent = intent_new();

	(void)state;
	intent->lineage = (struct lineage){ UINT64_MAX, UINT64_MAX, .promises = UINT32_MAX };
	offer_from_a_host(&pair, (struct image){ .intent = intent });
	assert_string_equal(drain_spine(pair.scene.sm, "spine0"), "");
	scene_run(&pair.scene, 5);
	assert_in_step(pair.scene.sm, pair.second);
	assert_int_equal(intent_of(pair.second)->drain_count, 1);
	pair_end(&pair);
}

static void a_standby_with_another_m_key_takes_no_drain(void **state)
{
	free(test_file_write(".", "conf", "m_key 0x5ec2e7\n"));

	struct pair pair =
		pair_new(FIRST("config_file", "conf", "sm_key", "0x5ec2e8"), SECOND(KEYS));
	struct test_request request;

	(void)state;
	free(test_file_write(".", "conf", "m_key 0x5ec2e9\n"));
	manager_reload(pair.scene.sm->manager, test_reply(&request));
	assert_string_equal(test_manager_await(pair.scene.sm, &request), "");
	scene_run(&pair.scene, 5);
	assert_int_equal(manager_status(pair.second->manager)->state, SM_STANDBY);
	assert_contains(drain_spine(pair.second, "spine0"), "ask the master");
	pair_end(&pair);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_manager_with_other_keys_gets_nothing),
		scratch_test(a_master_that_checks_no_key_yields_to_one_whose_keys_are_private),
		scratch_test(twins_that_poll_seldom_know_each_other_at_once),
		scratch_test(a_manager_that_is_not_allowed_gets_nothing),
		scratch_test(a_copy_that_was_changed_on_the_way_is_not_taken),
		scratch_test(only_the_port_that_was_found_gets_a_copy),
		scratch_test(under_the_default_keys_no_tenant_is_taken),
		scratch_test(an_epoch_that_none_could_follow_is_not_taken),
		scratch_test(a_standby_with_another_m_key_takes_no_drain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
