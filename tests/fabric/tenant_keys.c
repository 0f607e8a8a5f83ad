/* With tenants, no M_Key that a host can see opens another port, or a manager. */
#include "ha/sm_info.h"
#include "tests/fabric/pair.h"

#include <stdlib.h>

enum { M_KEY = 0x5ec2e7, SM_KEY = 0x5ec2e8, DELAY_S = 60 };

#define API "api_listen", "8080", "api_users_file", "users"

static void assert_keys(const struct pair *pair, struct m_key key)
{
	const struct fake_fabric *fabric = pair->scene.fabric;

	for (struct fake_port *end = fabric->ports; end < fabric->ports + fabric->port_count; end++)
		if (fake_is_switch(end->node) == !end->number)
			assert_int_equal(end->m_key, m_key_for(key, end->guid));
}

static void assert_shared(const struct pair *pair)
{
	assert_keys(pair, (struct m_key){ .secret = M_KEY });
}

static void assert_separate(const struct pair *pair)
{
	assert_keys(pair, m_key_for_tenants(M_KEY, SM_KEY));
}

static void assert_has_own_key(const struct fake_port *port)
{
	assert_int_equal(port->m_key, m_key_for(m_key_for_tenants(M_KEY, SM_KEY), port->guid));
}

/* The master's, without the polls and the copy. */
static uint64_t smps_for_ports(const struct pair *pair)
{
	const struct fake_counts *counts = fake_transport_counts(pair->scene.sm->transport);

	return counts->all_gets + counts->all_sets - counts->gets[UMAD_SM_ATTR_SM_INFO];
}

static struct pair with_tenant(const char *const *first, const char *const *second)
{
	struct pair pair = pair_new(first, second);

	ADD(pair.scene.sm, BLUE, 3);
	scene_run(&pair.scene, DELAY_S + 2);
	return pair;
}

/* A host that has seen the shared key, and asks a manager with it again and again. */
struct thief {
	struct transport *transport;
	struct mad_port *port;
	struct smp_request request;
	uint32_t answers, keys_seen;
};

static void ask_again(void *context, const struct mad_reply *reply)
{
	struct thief *thief = context;

	thief->answers += reply && !reply->error;
	thief->keys_seen += reply && !reply->error && sm_info_decode(reply->data).key;
	mad_send_smp(thief->port, &thief->request, ask_again, thief);
}

static void thief_start(struct thief *thief, struct pair *pair, struct fake_port *manager)
{
	*thief = (struct thief){ .transport = fake_transport_open(host(pair, 3), false),
				 .request = { .route = fake_route(host(pair, 3), manager),
					      .m_key = M_KEY,
					      .attribute = UMAD_SM_ATTR_SM_INFO } };
	thief->port = mad_port_new(pair->scene.fabric->clock, thief->transport,
				   &(struct mad_limits){ 4, 2, 500, 0 }, NULL, NULL);
	ask_again(thief, NULL);
}

/* Lets it try for a moment. Returns how often it was shown the SM_Key. */
static uint32_t thief_stop(struct thief *thief, struct pair *pair)
{
	fake_clock_run(pair->scene.fabric->clock, US_PER_S);
	mad_port_free(thief->port);
	thief->transport->ops->close(thief->transport);
	assert_true(thief->answers);
	return thief->keys_seen;
}

static bool gives_sm_key(struct pair *pair, struct test_manager *manager)
{
	struct thief thief;

	thief_start(&thief, pair, manager->port);
	return thief_stop(&thief, pair);
}

/* openssl dgst -sha256 -mac HMAC -macopt hexkey:00000000005ec2e700000000005ec2e8, of 8 zeros */
static void the_derivation_is_the_documented_one(void **state)
{
	(void)state;
	assert_int_equal(m_key_for_tenants(M_KEY, SM_KEY).secret, 0xe7f8a35fc8429216);
}

static void the_first_tenant_brings_a_key_for_each_port(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS, "sweep_interval", "0"), SECOND(KEYS));

	(void)state;
	scene_run(&pair.scene, 2 * DELAY_S);
	assert_shared(&pair);
	assert_false(gives_sm_key(&pair, pair.scene.sm));
	assert_false(gives_sm_key(&pair, pair.second));

	uint64_t before = smps_for_ports(&pair);

	ADD(pair.scene.sm, BLUE, 3);
	scene_run(&pair.scene, DELAY_S - 2);
	assert_in_range(smps_for_ports(&pair) - before, 1, 20);
	assert_has_own_key(host(&pair, 3));
	assert_has_own_key(pair.scene.home);
	assert_has_own_key(pair.second->port);
	assert_int_equal(host(&pair, 4)->m_key, M_KEY);
	scene_run(&pair.scene, 4);
	assert_separate(&pair);
	assert_false(gives_sm_key(&pair, pair.scene.sm));
	assert_false(gives_sm_key(&pair, pair.second));
	ADD(pair.scene.sm, RED, 4);
	scene_run(&pair.scene, 2);
	assert_in_step(pair.scene.sm, pair.second);
	assert_int_equal(scene_log_count(&pair.scene, "out of step"), 0);

	end_manager(&pair.scene.sm);
	assert_rules(pair.second);
	assert_separate(&pair);
	ADD(pair.second, RED, 5);
	pair_end(&pair);
}

static void the_next_change_does_not_pay_for_them(void **state)
{
	struct pair pair = { scene_new("fat-tree levels=2 radix=8"), NULL };
	struct fake_fabric *fabric = pair.scene.fabric;

	(void)state;
	for (uint32_t i = 0; i < fabric->port_count; i++)
		fabric->ports[i].node->drops_m_key = true;
	scene_boot(&pair.scene, SETTINGS(KEYS, "sweep_interval", "0"));
	ADD(pair.scene.sm, BLUE, 3);
	scene_run(&pair.scene, DELAY_S + 2);
	assert_int_equal(scene_log_count(&pair.scene, "an M_Key of its own"), 1);
	scene_recount(&pair.scene);
	ADD(pair.scene.sm, BLUE, 4);
	scene_run(&pair.scene, 1);
	assert_int_equal(fabric->counts.all_sets, 2);
	assert_in_range(fabric->counts.all_gets, 0, 4);
	pair_end(&pair);
}

static void the_api_has_them_from_the_start(void **state)
{
	(void)state;
	scratch_write("users",
		      "ann:$6$salt$wZU8LXJfJJqoagopbB7RuK6JEotEMZ0CQDy0phpPAuLMYQFcmf6L6BdAbs/"
		      "Q7w7o1qsZ9pFqFVY4yuUSWgaYt1\n");

	struct pair pair = pair_new(FIRST(KEYS, API), SECOND(KEYS));

	assert_separate(&pair);
	assert_in_step(pair.scene.sm, pair.second);
	pair_end(&pair);
}

static void they_outlast_the_last_tenant_a_blackout_and_new_keys(void **state)
{
	struct pair pair = with_tenant(FIRST(KEYS), NULL);
	struct fake_fabric *fabric = pair.scene.fabric;

	(void)state;
	assert_string_equal(edit(pair.scene.sm, TENANT_REMOVE, BLUE, host(&pair, 3)), "");
	assert_int_equal(intent_of(pair.scene.sm)->tenant_count, 0);
	assert_string_equal(scene_reload(&pair.scene), "");
	assert_separate(&pair);

	end_manager(&pair.scene.sm);
	for (struct fake_port *port = fabric->ports; port < fabric->ports + fabric->port_count;
	     port++)
		port->m_key = 0;
	scene_boot(&pair.scene, FIRST(KEYS));
	assert_separate(&pair);

	end_manager(&pair.scene.sm);
	scene_boot(&pair.scene, FIRST("m_key", "0x77", "sm_key", "0x78"));
	assert_keys(&pair, m_key_for_tenants(0x77, 0x78));
	pair_end(&pair);
}

static void a_manager_without_a_database_finds_them(void **state)
{
	struct pair pair = with_tenant(FIRST(KEYS), NULL);
	struct thief thief;

	(void)state;
	pair.second = test_manager_start(host(&pair, SECOND_HOST), SECOND(KEYS));
	thief_start(&thief, &pair, pair.second->port);
	assert_int_equal(thief_stop(&thief, &pair), 0);
	scene_run(&pair.scene, 2);
	assert_in_step(pair.scene.sm, pair.second);
	end_manager(&pair.second);

	/* Alone, and with an adapter that has forgotten its key. */
	pair.scene.sm->port->m_key = 0;
	end_manager(&pair.scene.sm);
	scene_boot(&pair.scene, SETTINGS(KEYS, "state_dir", "c"));
	assert_separate(&pair);

	end_manager(&pair.scene.sm);
	scene_boot(&pair.scene, SETTINGS(KEYS, "state_dir", "d", "m_key_per_port", "FALSE"));
	assert_shared(&pair);
	pair_end(&pair);
}

/* Only its own port holds a key for tenants, and no retry may pass over that key. */
static void a_manager_that_loses_smps_finds_them_too(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct pair pair = pair_new(FIRST(KEYS), NULL);
		struct fake_port *own = pair.scene.sm->port;

		end_manager(&pair.scene.sm);
		own->m_key = m_key_for(m_key_for_tenants(M_KEY, SM_KEY), own->guid);
		own->node->loss_percent = 40;
		pair.scene.fabric->random = seed;
		pair.scene.sm = test_manager_start(own, SETTINGS(KEYS, "state_dir", "c"));
		scene_run(&pair.scene, 10);
		own->node->loss_percent = 0;
		scene_run(&pair.scene, 3 * DELAY_S);
		assert_separate(&pair);
		pair_end(&pair);
	}
}

/* No trap has told of it. Each host would take the other's key, which nobody would try on it. */
static void hosts_that_have_changed_places_get_their_own_keys(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS, "sweep_interval", "0"), NULL);
	struct fake_port *one = host(&pair, 9), *other = host(&pair, 14), *first_place = one->peer;

	(void)state;
	ADD(pair.scene.sm, BLUE, 3);
	scene_run(&pair.scene, DELAY_S - 2);
	one->peer = other->peer;
	other->peer = first_place;
	one->peer->peer = one;
	other->peer->peer = other;
	scene_run(&pair.scene, 20);
	assert_separate(&pair);
	assert_rules(pair.scene.sm);
	pair_end(&pair);
}

static void a_stale_database_does_not_delay_a_fabric_that_has_the_shared_key_again(void **state)
{
	struct pair pair = with_tenant(FIRST(KEYS), NULL);

	(void)state;
	end_manager(&pair.scene.sm);
	scene_boot(&pair.scene, SECOND(KEYS, "m_key_protection_level", "2"));
	assert_shared(&pair);
	end_manager(&pair.scene.sm);
	pair.scene.home->m_key = 0;
	pair.scene.sm = test_manager_start(pair.scene.home, FIRST(KEYS));
	assert_true(test_manager_wait_up(pair.scene.sm, 20));
	assert_separate(&pair);
	pair_end(&pair);
}

static void settings_that_keep_the_shared_key_are_named(void **state)
{
	static const char *const settings[][3] = {
		{ "m_key_per_port", "no", "because m_key_per_port is FALSE" },
		{ "m_key_protection_level", "2", "because m_key_protection_level is above 1" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(settings); i++) {
		struct pair pair =
			with_tenant(SETTINGS(KEYS, settings[i][0], settings[i][1]), NULL);

		assert_shared(&pair);
		assert_int_equal(scene_log_count(&pair.scene, settings[i][2]), 1);
		pair_end(&pair);
	}
}

static void hand_over(struct test_manager *from, struct test_manager *to)
{
	static struct test_request request;

	manager_handover(from->manager, test_reply(&request));
	assert_string_equal(test_manager_await(from, &request), "");
	assert_rules(to);
	assert_in_step(to, from);
}

/* As between the reloads of two managers, when neither expects the key that the other shows. */
static void twins_may_differ_in_m_key_per_port(void **state)
{
	static const char *const values[] = { "FALSE", "TRUE" };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(values); i++) {
		struct pair pair = with_tenant(
			SETTINGS(KEYS, "sm_priority", "10"),
			SETTINGS(KEYS, "sm_priority", "5", "m_key_per_port", values[i]));

		ADD(pair.scene.sm, RED, 4);
		scene_run(&pair.scene, 2);
		assert_in_step(pair.scene.sm, pair.second);
		assert_int_equal(scene_log_count(&pair.scene, "from ours in m_key_per_port"), 1);
		hand_over(pair.scene.sm, pair.second);
		assert_keys(&pair, (struct m_key){ .secret = M_KEY, .per_port = i });
		hand_over(pair.second, pair.scene.sm);
		assert_separate(&pair);
		pair_end(&pair);
	}
}

static void join_another_tenant_late(struct pair *pair)
{
	static struct test_request request;
	static struct tenant_edit edit;
	struct fake_port *member = host(pair, 9);

	edit = (struct tenant_edit){ TENANT_ADD, .pkey = RED, .guids = &member->guid,
				     .guid_count = 1 };
	member->node->mute = true;
	manager_edit_tenant(pair->scene.sm->manager, &edit, test_reply(&request));
	scene_run(&pair->scene, 1);
	member->node->mute = false;
	assert_string_equal(test_manager_await(pair->scene.sm, &request), "");
}

static void lose_the_link(struct pair *pair)
{
	fake_unplug(host(pair, 9));
	fake_plug(host(pair, 9));
}

static void restart_the_master(struct pair *pair)
{
	end_manager(&pair->second);
	pair->scene.sm->port->m_key = 0;
	end_manager(&pair->scene.sm);
	scene_boot(&pair->scene, FIRST(KEYS));
}

static void restart_the_standby(struct pair *pair)
{
	static struct test_request request;

	manager_reload(pair->second->manager, test_reply(&request));
	assert_string_equal(test_manager_await(pair->second, &request), "");
	scene_run(&pair->scene, 2);
	end_manager(&pair->second);
	host(pair, 9)->node->ignored_attribute = UMAD_SM_ATTR_PORT_INFO;
	pair->second = test_manager_start(host(pair, SECOND_HOST), SECOND(KEYS));
	scene_run(&pair->scene, 1);
	host(pair, 9)->node->ignored_attribute = 0;
}

static void restart_with_new_keys(struct pair *pair, uint16_t ignored)
{
	end_manager(&pair->second);
	end_manager(&pair->scene.sm);
	host(pair, 9)->node->ignored_attribute = ignored;
	pair->scene.sm =
		test_manager_start(pair->scene.home, FIRST("m_key", "0x77", "sm_key", "0x78"));
	fake_clock_run(pair->scene.fabric->clock, 700 * US_PER_MS);
	host(pair, 9)->node->ignored_attribute = 0;
	scene_run(&pair->scene, 10);
	end_manager(&pair->scene.sm);
	scene_boot(&pair->scene, FIRST(KEYS));
}

static void be_deaf_to_a_probe_with_new_keys(struct pair *pair)
{
	restart_with_new_keys(pair, UMAD_SM_ATTR_NODE_INFO);
}

static void be_deaf_to_a_get_with_new_keys(struct pair *pair)
{
	restart_with_new_keys(pair, UMAD_SM_ATTR_PORT_INFO);
}

static void change_the_master(struct pair *pair)
{
	hand_over(pair->scene.sm, pair->second);
}

static void stop_watching_when_none_holds_it(void *context, const struct fake_write *write)
{
	struct fake_fabric *fabric = ((struct pair *)context)->scene.fabric;

	(void)write;
	for (uint32_t i = 0; i < fabric->port_count; i++)
		if (fabric->ports[i].m_key == M_KEY)
			return;
	fabric->watched_m_key = 0;
}

/* The member's port was written when its host was not the tenant's yet. */
static void a_member_is_not_shown_the_key_that_other_ports_still_hold(void **state)
{
	void (*const events[])(struct pair *) = { join_another_tenant_late,
						  lose_the_link,
						  restart_the_master,
						  restart_the_standby,
						  be_deaf_to_a_probe_with_new_keys,
						  be_deaf_to_a_get_with_new_keys,
						  change_the_master };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(events); i++) {
		struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));

		ADD(pair.scene.sm, BLUE, 9);
		pair.scene.fabric->watched_m_key = M_KEY;
		pair.scene.fabric->after_set = stop_watching_when_none_holds_it;
		pair.scene.fabric->after_set_context = &pair;
		events[i](&pair);
		scene_run(&pair.scene, DELAY_S + 2);
		assert_separate(&pair);
		if (host(&pair, 9)->sightings)
			fail_msg("event %zu shows the shared key", i);
		assert_true(host(&pair, 14)->sightings);
		pair_end(&pair);
		assert_int_equal(system("rm -r a b"), 0);
	}
}

static void a_restart_with_new_keys_finds_those_of_the_first_minute(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), NULL);

	(void)state;
	ADD(pair.scene.sm, BLUE, 9);
	scene_run(&pair.scene, 1);
	end_manager(&pair.scene.sm);
	scene_boot(&pair.scene, FIRST("m_key", "0x77", "sm_key", "0x78"));
	assert_keys(&pair, m_key_for_tenants(0x77, 0x78));
	pair_end(&pair);
}

/* The master dies long before its next poll is due. */
static void a_standby_that_restarts_with_new_keys_finds_them_too(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));
	struct tenant_edit edit = { TENANT_ADD, .pkey = BLUE, .guids = &host(&pair, 9)->guid,
				    .guid_count = 1 };
	struct test_request request;

	(void)state;
	manager_edit_tenant(pair.scene.sm->manager, &edit, test_reply(&request));
	while (pair.scene.home->m_key == M_KEY && !request.answered)
		fake_clock_run(pair.scene.fabric->clock, 5);
	end_manager(&pair.scene.sm);
	end_manager(&pair.second);
	start_second(&pair, SECOND("m_key", "0x77", "sm_key", "0x78"));
	scene_run(&pair.scene, 20);
	assert_keys(&pair, m_key_for_tenants(0x77, 0x78));
	pair_end(&pair);
}

static void a_master_that_hands_over_meanwhile_stores_them(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));

	(void)state;
	ADD(pair.scene.sm, BLUE, 9);
	hand_over(pair.scene.sm, pair.second);
	scene_run(&pair.scene, DELAY_S);
	assert_true(intent_of(pair.scene.sm)->m_keys[0].per_port);
	pair_end(&pair);
}

static void members_that_a_dead_master_did_not_reach_do_not_stall_its_successor(void **state)
{
	struct pair pair = { scene_new("fat-tree levels=2 radix=16"), NULL };
	uint64_t guids[80];
	struct tenant_edit edit = { TENANT_ADD, .pkey = BLUE, .guids = guids,
				    .guid_count = LR_COUNT(guids) };
	struct test_request request;

	(void)state;
	scene_boot(&pair.scene, FIRST(KEYS));
	start_second(&pair, SECOND(KEYS));
	for (unsigned i = 0; i < LR_COUNT(guids); i++)
		guids[i] = host(&pair, SECOND_HOST + 1 + i)->guid;
	manager_edit_tenant(pair.scene.sm->manager, &edit, test_reply(&request));
	while (pair.scene.home->m_key == M_KEY && !request.answered)
		fake_clock_run(pair.scene.fabric->clock, 5);
	end_manager(&pair.scene.sm);
	scene_run(&pair.scene, 15);
	assert_separate(&pair);
	assert_rules(pair.second);
	pair_end(&pair);
}

/* Their root has given their ports other keys. The standby reads them, and then takes over. */
static void members_that_play_deaf_are_not_shown_the_shared_key(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS, "sweep_interval", "0"), SECOND(KEYS));
	struct test_request request;

	(void)state;
	for (unsigned number = 4; number < 16; number++)
		ADD(pair.scene.sm, BLUE, number);
	scene_run(&pair.scene, 1);
	for (unsigned number = 4; number < 16; number++)
		host(&pair, number)->m_key = 0xdeaf;
	pair.scene.fabric->watched_m_key = M_KEY;
	manager_reload(pair.second->manager, test_reply(&request));
	scene_run(&pair.scene, 2);
	assert_true(host(&pair, 24)->sightings);
	for (unsigned number = 5; number < 16; number++)
		host(&pair, number)->m_key =
			m_key_for(m_key_for_tenants(M_KEY, SM_KEY), host(&pair, number)->guid);
	end_manager(&pair.scene.sm);
	for (int i = 0; i < 2000 && host(&pair, 24)->m_key == M_KEY; i++)
		fake_clock_run(pair.scene.fabric->clock, 10 * US_PER_MS);
	assert_has_own_key(host(&pair, 24));
	for (unsigned number = 4; number < 16; number++)
		assert_int_equal(host(&pair, number)->sightings, 0);
	pair_end(&pair);
}

static void ports_with_either_key_are_written_meanwhile(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), NULL);
	struct fake_port *away = host(&pair, 20);

	(void)state;
	fake_unplug(away);
	scene_run(&pair.scene, 2);
	ADD(pair.scene.sm, BLUE, 3);
	for (unsigned number = 3; number <= 4; number++) {
		struct fake_port *port = host(&pair, number);

		ask(kernel_of(port), request_alias(SET, port->lid, 1, 0xa11a0 + number));
		assert_int_equal(port->guids[1], 0xa11a0 + number);
	}
	assert_int_equal(host(&pair, 4)->m_key, M_KEY);
	fake_plug(away);
	scene_run(&pair.scene, 5);
	assert_int_equal(away->state, LR_STATE_ACTIVE);
	assert_true(intent_of(pair.scene.sm)->m_keys[0].per_port);
	assert_separate(&pair);
	pair_end(&pair);
}

/* Its manager knows of no tenant, and still has the shared key. */
static void a_part_that_was_split_off_shows_no_key_when_it_returns(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS), SECOND(KEYS));
	struct fake_node *leaf = pair.second->port->peer->node;
	struct thief thief;

	(void)state;
	thief_start(&thief, &pair, pair.second->port);
	set_uplinks(&pair, fake_unplug);
	ADD(pair.scene.sm, BLUE, 9);
	scene_run(&pair.scene, DELAY_S + 2);
	assert_int_equal(manager_status(pair.second->manager)->state, SM_MASTER);
	assert_int_equal(pair.second->port->m_key, M_KEY);
	pair.scene.fabric->watched_m_key = M_KEY;
	thief.answers = 0;
	for (uint8_t number = 1; number <= leaf->facts.port_count; number++)
		if (fake_is_switch(leaf->ports[number].peer->node))
			fake_plug(&leaf->ports[number]);
	for (int i = 0; i < 500 && !thief.answers; i++)
		fake_clock_run(pair.scene.fabric->clock, 10 * US_PER_MS);
	assert_int_equal(thief_stop(&thief, &pair), 0);
	scene_run(&pair.scene, 15);
	assert_separate(&pair);
	assert_int_equal(host(&pair, 9)->sightings, 0);
	assert_in_step(pair.scene.sm, pair.second);
	pair_end(&pair);
}

static void reload(struct test_manager *manager, const char *text)
{
	static struct test_request request;

	scratch_write("conf", text);
	manager_reload(manager->manager, test_reply(&request));
	assert_string_equal(test_manager_await(manager, &request), "");
	fake_clock_run(manager->port->node->fabric->clock, 5 * US_PER_S);
}

static void either_twin_may_be_the_first_to_reload(void **state)
{
	static const char *const before = "m_key 0x5ec2e7\nsm_key 0x5ec2e8\n";
	const struct {
		const char *text;
		struct m_key key;
	} cases[] = {
		{ "m_key 0x77\nsm_key 0x5ec2e8\n", m_key_for_tenants(0x77, SM_KEY) },
		{ "m_key 0x5ec2e7\nsm_key 0x78\n", m_key_for_tenants(M_KEY, 0x78) },
		{ "m_key 0x5ec2e7\nsm_key 0x5ec2e8\nm_key_per_port FALSE\n", { .secret = M_KEY } },
	};

	(void)state;
	for (size_t i = 0; i < 2 * LR_COUNT(cases); i++) {
		scratch_write("conf", before);

		struct pair pair = with_tenant(SETTINGS("config_file", "conf", "sm_priority", "10"),
					       SETTINGS("config_file", "conf"));

		reload(i % 2 ? pair.second : pair.scene.sm, cases[i / 2].text);
		reload(i % 2 ? pair.scene.sm : pair.second, cases[i / 2].text);
		assert_int_equal(test_manager_log_count(pair.second, "now master"), 0);
		assert_keys(&pair, cases[i / 2].key);
		hand_over(pair.scene.sm, pair.second);
		assert_keys(&pair, cases[i / 2].key);
		pair_end(&pair);
	}
}

/* For a while after its start, the standby allows for ports that still hold the shared key. */
static void a_new_standby_with_new_keys_tries_the_members_own(void **state)
{
	(void)state;
	scratch_write("conf", "m_key 0x5ec2e7\nsm_key 0x5ec2e8\n");

	struct pair pair = with_tenant(FIRST(KEYS), SECOND("config_file", "conf"));
	struct test_request request;

	end_manager(&pair.second);
	start_second(&pair, SECOND("config_file", "conf"));
	end_manager(&pair.scene.sm);
	scene_recount(&pair.scene);
	scratch_write("conf", "m_key 0x77\nsm_key 0x78\n");
	manager_reload(pair.second->manager, test_reply(&request));
	assert_rules(pair.second);
	assert_keys(&pair, m_key_for_tenants(0x77, 0x78));
	assert_in_range(pair.scene.fabric->counts.traps, 0, 3);
	pair_end(&pair);
}

static void a_full_disk_does_not_keep_the_shared_key(void **state)
{
	struct pair pair = pair_new(FIRST(KEYS, "sweep_interval", "0"), NULL);

	(void)state;
	ADD(pair.scene.sm, BLUE, 3);
	limit_files(0);
	scene_run(&pair.scene, DELAY_S + 2);
	assert_separate(&pair);
	end_manager(&pair.scene.sm);
	limit_files(RLIM_INFINITY);
	scene_boot(&pair.scene, FIRST(KEYS));
	assert_separate(&pair);
	pair_end(&pair);
}

/* The standby still lists the shared key first, and cannot store its new ones. */
static void a_full_disk_does_not_bring_the_shared_key_back(void **state)
{
	(void)state;
	scratch_write("conf", "m_key 0x5ec2e7\nsm_key 0x5ec2e8\n");

	struct pair pair = with_tenant(FIRST(KEYS), SECOND("config_file", "conf"));
	struct test_request request;

	end_manager(&pair.scene.sm);
	scratch_write("conf", "m_key 0x77\nsm_key 0x78\n");
	limit_files(0);
	manager_reload(pair.second->manager, test_reply(&request));
	scene_run(&pair.scene, 30);
	limit_files(RLIM_INFINITY);
	assert_int_equal(manager_status(pair.second->manager)->state, SM_MASTER);
	assert_separate(&pair);
	scene_run(&pair.scene, 20);
	assert_keys(&pair, m_key_for_tenants(0x77, 0x78));
	pair_end(&pair);
}

/* Its cable was out meanwhile, so its own port cannot tell it. */
static void a_standby_that_missed_them_shows_no_key(void **state)
{
	(void)state;
	for (int restarts = 0; restarts < 2; restarts++) {
		struct pair pair = pair_new(SETTINGS(KEYS, "sm_priority", "10"), SETTINGS(KEYS));
		struct fake_port *port = pair.second->port;
		struct thief thief;

		thief_start(&thief, &pair, port);
		fake_unplug(port);
		ADD(pair.scene.sm, BLUE, 3);
		scene_run(&pair.scene, DELAY_S + 2);
		if (restarts) {
			end_manager(&pair.second);
			start_second(&pair, SETTINGS(KEYS));
		}
		mad_port_set_limits(thief.port, &(struct mad_limits){ 4, 2, 1, 0 });
		scene_run(&pair.scene, 1);
		fake_plug(port);
		for (int i = 0; i < 500 && !thief.answers; i++)
			fake_clock_run(pair.scene.fabric->clock, 10 * US_PER_MS);
		assert_int_equal(thief_stop(&thief, &pair), 0);
		scene_run(&pair.scene, 15);
		assert_separate(&pair);
		assert_in_step(pair.scene.sm, pair.second);
		pair_end(&pair);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_derivation_is_the_documented_one),
		scratch_test(the_first_tenant_brings_a_key_for_each_port),
		scratch_test(the_next_change_does_not_pay_for_them),
		scratch_test(the_api_has_them_from_the_start),
		scratch_test(they_outlast_the_last_tenant_a_blackout_and_new_keys),
		scratch_test(a_manager_without_a_database_finds_them),
		scratch_test(a_manager_that_loses_smps_finds_them_too),
		scratch_test(hosts_that_have_changed_places_get_their_own_keys),
		scratch_test(
			a_stale_database_does_not_delay_a_fabric_that_has_the_shared_key_again),
		scratch_test(settings_that_keep_the_shared_key_are_named),
		scratch_test(twins_may_differ_in_m_key_per_port),
		scratch_test(a_member_is_not_shown_the_key_that_other_ports_still_hold),
		scratch_test(a_restart_with_new_keys_finds_those_of_the_first_minute),
		scratch_test(a_standby_that_restarts_with_new_keys_finds_them_too),
		scratch_test(a_master_that_hands_over_meanwhile_stores_them),
		scratch_test(members_that_a_dead_master_did_not_reach_do_not_stall_its_successor),
		scratch_test(members_that_play_deaf_are_not_shown_the_shared_key),
		scratch_test(ports_with_either_key_are_written_meanwhile),
		scratch_test(a_part_that_was_split_off_shows_no_key_when_it_returns),
		scratch_test(either_twin_may_be_the_first_to_reload),
		scratch_test(a_new_standby_with_new_keys_tries_the_members_own),
		store_test(a_full_disk_does_not_keep_the_shared_key),
		store_test(a_full_disk_does_not_bring_the_shared_key_back),
		scratch_test(a_standby_that_missed_them_shows_no_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
