/* Which ports with IsSM are shown private keys: those that have them, and no others. */
#include "ha/sm_info.h"
#include "ibsmctl/scan.h"
#include "mad/header.h"
#include "tests/fabric/sa_scene.h"
#include "tests/unit/store_rig.h"

#include <stdlib.h>
#include <string.h>

#define KEYS "m_key", "0x5ec2e7", "sm_key", "0x5ec2e8"

enum { M_KEY = 0x5ec2e7, SM_KEY = 0x5ec2e8 };

/* What a site sets beside the keys. */
static const char *const sites[][2] = {
	{ "m_key_protection_level", "1" },
	{ "m_key_protection_level", "2" },
	{ "m_key_per_port", "TRUE" },
};
#define SITE(site, priority) SETTINGS(KEYS, sites[site][0], sites[site][1], "sm_priority", priority)
enum { SHARED_KEY_SITES = 2 };

/* A program on a host. With an M_Key, it guards its answers as OpenSM does. */
struct host {
	struct fake_port *home;
	struct transport *transport;
	struct mad_port *port;
	struct sm_info info;
	uint64_t m_key;
	uint32_t questions, keys_seen;
	uint32_t sm_keys_seen;
	uint64_t m_key_seen;				     /* the last */
	uint8_t saved_answer[SMP_DATA_SIZE];		     /* the last that it got */
	bool replays;					     /* it gives that as its own */
	uint8_t beacon[SMP_DATA_SIZE - SM_INFO_SIZE];	     /* what stood behind the last SMInfo */
	uint8_t last_question[SM_MASTER + 1][SMP_DATA_SIZE]; /* by the asker's state */
};

static void on_question(void *context, const struct mad_address *from, const uint8_t *mad,
			size_t length)
{
	struct host *host = context;
	struct sm_info shown = host->info;
	struct umad_smp smp;
	uint8_t data[SMP_DATA_SIZE];

	(void)length;
	memcpy(&smp, mad, sizeof(smp));
	host->questions++;
	memcpy(host->last_question[sm_info_decode(smp.data).state], smp.data, SMP_DATA_SIZE);
	host->m_key_seen = be64toh(smp.mkey) ? be64toh(smp.mkey) : host->m_key_seen;
	host->keys_seen += smp.mkey || sm_info_decode(smp.data).key;
	host->sm_keys_seen += sm_info_decode(smp.data).key == SM_KEY;
	if (host->m_key && be64toh(smp.mkey) != host->m_key) {
		if (smp.method != UMAD_METHOD_GET ||
		    mad_get_field(host->home->info, 0, IB_PORT_MKEY_PROT_BITS_F) >=
			    M_KEY_HIDES_GETS)
			return;
		shown.key = 0;
	}
	if (smp.method == UMAD_METHOD_SET && be32toh(smp.attr_mod) == SM_HANDOVER)
		shown.state = host->info.state = SM_MASTER;
	sm_info_encode(&shown, data);
	/* An impostor repeats it in its answers and polls, seal and all. */
	if (!host->m_key)
		memcpy(host->beacon, smp.data + SM_INFO_SIZE, sizeof(host->beacon));
	memcpy(data + SM_INFO_SIZE, host->beacon, sizeof(host->beacon));
	mad_respond_smp(host->port, from, mad, 0, host->replays ? host->saved_answer : data);
}

static struct host *host_start(struct scene *scene, const char *name, enum sm_state state,
			       bool has_keys)
{
	struct host *host = lr_alloc(1, sizeof(*host));
	struct lr_error error;

	host->home = fake_port(scene->fabric, name, 1);
	host->info =
		(struct sm_info){ host->home->guid, has_keys ? SM_KEY : 0, 0, 15, state, false };
	host->m_key = has_keys ? M_KEY : 0;
	host->transport = fake_transport_open(host->home, true);
	host->port = mad_port_new(scene->fabric->clock, host->transport,
				  &(struct mad_limits){ 4, 2, 200, 3 }, NULL, NULL);
	mad_port_serve(host->port, MAD_SERVE_SM, (struct mad_server){ on_question, host });
	assert_int_equal(host->transport->ops->claim_sm(host->transport, &error), 0);
	return host;
}

static void host_stop(struct host *host)
{
	mad_port_free(host->port);
	host->transport->ops->close(host->transport);
	free(host);
}

static void assert_learned_nothing(struct host *impostor)
{
	assert_true(impostor->questions);
	assert_int_equal(impostor->keys_seen, 0);
	host_stop(impostor);
}

static void on_answer(void *context, const struct mad_reply *reply)
{
	struct host *host = context;

	if (reply->error)
		return;
	memcpy(host->saved_answer, reply->data, SMP_DATA_SIZE);
	host->keys_seen += sm_info_decode(reply->data).key != 0;
	host->sm_keys_seen += sm_info_decode(reply->data).key == SM_KEY;
}

/* `named` is the GUID that it gives as its own; OpenSM gives none. */
static void host_poll(struct host *host, struct fake_port *manager, uint64_t named)
{
	struct smp_request request = { .route = fake_route(host->home, manager),
				       .m_key = host->m_key,
				       .attribute = UMAD_SM_ATTR_SM_INFO };

	sm_info_encode(&(struct sm_info){ .guid = named, .key = named ? host->info.key : 0 },
		       request.data);
	memcpy(request.data + SM_INFO_SIZE, host->beacon, sizeof(host->beacon));
	mad_send_smp(host->port, &request, on_answer, host);
}

static enum sm_state state_of(const struct test_manager *manager)
{
	return manager_status(manager->manager)->state;
}

static bool trusts(const struct test_manager *manager, const struct fake_port *port)
{
	struct manager_record *records;
	bool trusted = false;

	for (uint32_t i = manager_peers(manager->manager, &records); i--;)
		trusted |= records[i].guid == port->guid && records[i].key_matches;
	free(records);
	return trusted;
}

static void pose_through_a_failover(size_t site, enum sm_state pose)
{
	struct scene scene = scene_new("fat-tree radix=4");
	struct fake_port *member = fake_port(scene.fabric, "node00002", 1);

	scene_boot(&scene, SITE(site, "10"));
	ask(kernel_of(member),
	    request_member(SET, MASK_CREATE, "ff12:401b:ffff::7", member->guid, 1));

	struct host *impostor = host_start(&scene, "node00005", pose, false);
	struct test_manager *second =
		test_manager_start(fake_port(scene.fabric, "node00007", 1), SITE(site, "5"));

	scene_run(&scene, 3);
	host_poll(impostor, scene.home, 0);
	host_poll(impostor, scene.home, second->port->guid);
	host_poll(impostor, second->port, impostor->home->guid);
	scene_run(&scene, 3);
	assert_int_equal(state_of(scene.sm), SM_MASTER);
	assert_int_equal(test_manager_log_count(second, "now master"), 0);
	assert_true(trusts(scene.sm, second->port));
	assert_true(trusts(second, scene.home));
	test_manager_kill(scene.sm);
	scene.sm = second;
	scene_run(&scene, 5);
	assert_int_equal(state_of(second), SM_MASTER);
	assert_int_equal(sa_counters(manager_sa(second->manager)).members, 1);
	assert_learned_nothing(impostor);
	scene_end(&scene);
}

static void a_host_that_poses_as_a_manager_learns_no_key_and_stops_no_failover(void **state)
{
	(void)state;
	for (size_t site = 0; site < LR_COUNT(sites); site++)
		for (enum sm_state pose = SM_DISCOVERING; pose <= SM_MASTER; pose++)
			pose_through_a_failover(site, pose);
}

static void a_masters_question_is_no_command_elsewhere(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, SITE(0, "10"));

	struct test_manager *second = test_manager_start(host_port(&scene, 7), SITE(0, "5"));
	struct host *impostor = host_start(&scene, "node00005", SM_STANDBY, false);
	struct smp_request request = { .route = fake_route(impostor->home, second->port),
				       .attribute = UMAD_SM_ATTR_SM_INFO,
				       .set = true,
				       .modifier = SM_DISABLE };

	scene_run(&scene, 3);
	memcpy(request.data, impostor->last_question[SM_MASTER], SMP_DATA_SIZE);
	assert_int_equal(sm_info_decode(request.data).guid, scene.home->guid);
	mad_send_smp(impostor->port, &request, on_answer, impostor);
	scene_run(&scene, 1);
	assert_int_equal(state_of(second), SM_STANDBY);
	assert_learned_nothing(impostor);
	test_manager_kill(second);
	scene_end(&scene);
}

/* Its root has kept a poll and the port's key, and asks from another host. */
static void replay_a_poll_of(enum sm_state asker)
{
	struct scene scene = scene_new("fat-tree radix=4");
	struct fake_port *port = host_port(&scene, 7);

	scene_boot(&scene, SITE(2, "10"));

	struct host *before = host_start(&scene, "node00007", SM_STANDBY, false);
	struct host *after = host_start(&scene, "node00005", SM_STANDBY, false);
	struct test_manager *standby = test_manager_start(host_port(&scene, 3), SITE(2, "2"));
	struct smp_request request = { .route = fake_route(after->home, port),
				       .m_key = port->m_key,
				       .attribute = UMAD_SM_ATTR_SM_INFO };

	scene_run(&scene, 3);
	memcpy(request.data, before->last_question[asker], SMP_DATA_SIZE);
	assert_learned_nothing(before);
	scene_run(&scene, 3);

	struct test_manager *second = test_manager_start(port, SITE(2, "5"));

	scene_run(&scene, 3);
	after->m_key = port->m_key;
	host_poll(after, port, 0);
	scene_run(&scene, 1);
	mad_send_smp(after->port, &request, on_answer, after);
	request.set = true;
	request.modifier = SM_DISABLE;
	mad_send_smp(after->port, &request, on_answer, after);
	scene_run(&scene, 1);
	assert_int_equal(state_of(second), SM_STANDBY);
	assert_int_equal(after->sm_keys_seen, 0);

	/* Nor is the answer to that poll of use, once the host is a tenant's again. */
	test_manager_kill(second);
	scene_run(&scene, 5);

	struct host *again = host_start(&scene, "node00007", SM_STANDBY, false);

	memcpy(again->saved_answer, after->saved_answer, SMP_DATA_SIZE);
	assert_true(again->saved_answer[SMP_DATA_SIZE - 1] ||
		    again->saved_answer[SMP_DATA_SIZE - 2]);
	again->replays = true;
	scene_run(&scene, 20);
	assert_learned_nothing(again);
	host_stop(after);
	test_manager_kill(standby);
	scene_end(&scene);
}

static void a_host_that_becomes_a_manager_is_shut_to_who_had_it_before(void **state)
{
	(void)state;
	replay_a_poll_of(SM_MASTER);
	replay_a_poll_of(SM_STANDBY);
}

/* An adapter that has been reset has no M_Key, so its host can give it any LID. */
static void a_host_that_takes_the_masters_lid_stops_no_failover(void **state)
{
	(void)state;
	for (size_t site = 0; site < LR_COUNT(sites); site++) {
		for (int silent = 0; silent < 2; silent++) {
			struct scene scene = scene_new("fat-tree radix=4");

			scene_boot(&scene, SITE(site, "10"));

			struct test_manager *second =
				test_manager_start(host_port(&scene, 7), SITE(site, "5"));

			scene_run(&scene, 3);
			test_manager_kill(scene.sm);
			scene.sm = second;

			struct host *impostor = host_start(&scene, "node00005", SM_MASTER, false);

			impostor->home->m_key = 0;
			impostor->home->lid = scene.home->lid;
			fake_transport_freeze(impostor->transport, silent);
			scene_run(&scene, 10);
			assert_int_equal(state_of(second), SM_MASTER);
			assert_int_equal(impostor->keys_seen, 0);
			host_stop(impostor);
			scene_end(&scene);
		}
	}
}

/* From another subnet with the same keys, where its port was given these LIDs. */
static struct host *host_arrive(struct scene *scene, uint16_t lid, uint16_t sm_lid, bool has_keys)
{
	struct fake_port *port = host_port(scene, 5);

	fake_unplug(port);
	scene_run(scene, 3);
	port->lid = lid;
	port->sm_lid = sm_lid;

	struct host *host = host_start(scene, "node00005", SM_MASTER, has_keys);

	fake_plug(port);
	scene_run(scene, 6);
	return host;
}

static void a_host_that_was_given_the_masters_lid_is_a_stranger(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, SITE(0, "10"));
	assert_learned_nothing(host_arrive(&scene, scene.home->lid, 99, false));
	scene_end(&scene);
}

/* It may never poll us, if it has missed the trap. */
static void opensm_that_was_master_of_another_part_prevails(void **state)
{
	(void)state;
	for (size_t site = 0; site < SHARED_KEY_SITES; site++) {
		struct scene scene = scene_new("fat-tree radix=4");

		scene_boot(&scene, SITE(site, "10"));

		struct host *opensm = host_arrive(&scene, 99, 99, true);

		assert_int_equal(state_of(scene.sm), SM_STANDBY);
		host_stop(opensm);
		scene_end(&scene);
	}
}

static void the_shared_m_key_alone_does_not_earn_the_sm_key(void **state)
{
	(void)state;
	for (size_t site = 0; site < SHARED_KEY_SITES; site++) {
		struct scene scene = scene_new("fat-tree radix=4");

		scene_boot(&scene, SITE(site, "10"));

		struct test_manager *second =
			test_manager_start(host_port(&scene, 7), SITE(site, "5"));
		struct host *thief = host_arrive(&scene, 99, 99, false);

		thief->m_key = M_KEY;
		for (int poll = 0; poll < 8; poll++) {
			host_poll(thief, poll % 2 ? second->port : scene.home,
				  poll & 2 ? thief->home->guid : 0);
			scene_run(&scene, 1);
		}
		assert_int_equal(sm_info_decode(thief->saved_answer).guid, second->port->guid);
		assert_int_equal(thief->sm_keys_seen, 0);
		assert_int_equal(state_of(scene.sm), SM_MASTER);
		host_stop(thief);
		test_manager_kill(second);
		scene_end(&scene);
	}
}

/* It would make itself master beside one that shows none. */
static void opensm_is_shown_the_sm_key_in_answer_to_its_first_poll(void **state)
{
	(void)state;
	for (uint32_t late_ms = 0; late_ms <= 300; late_ms += 300) {
		struct scene scene = scene_new("fat-tree radix=4");

		scene_boot(&scene, SITE(0, "15"));

		struct host *opensm = host_start(&scene, "node00005", SM_DISCOVERING, true);

		host_poll(opensm, scene.home, 0);
		fake_clock_run(scene.fabric->clock, 1);
		fake_transport_freeze(opensm->transport, true);
		fake_clock_run(scene.fabric->clock, late_ms * US_PER_MS);
		fake_transport_freeze(opensm->transport, false);
		scene_run(&scene, 1);
		assert_int_equal(sm_info_decode(opensm->saved_answer).key, SM_KEY);

		/* Once it has gone, the key is no longer to be had. */
		opensm->info.key = 0;
		scene_run(&scene, 3);
		host_poll(opensm, scene.home, 0);
		scene_run(&scene, 1);
		assert_int_equal(sm_info_decode(opensm->saved_answer).key, 0);
		host_stop(opensm);
		scene_end(&scene);
	}
}

static void beside_opensm_a_poll_needs_the_present_m_key_to_earn_the_sm_key(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	struct test_request request;

	(void)state;
	scratch_write("conf", "m_key 0x5ec2e7\nsm_key 0x5ec2e8\nsm_priority 15\n");
	scene_boot(&scene, SETTINGS("config_file", "conf"));

	struct host *opensm = host_start(&scene, "node00005", SM_STANDBY, true);

	opensm->info.priority = 0;
	host_poll(opensm, scene.home, 0);
	scene_run(&scene, 10);

	/* One that is known does not wait to be asked back. */
	struct host *other = host_start(&scene, "node00006", SM_STANDBY, false);

	other->m_key = M_KEY;
	host_poll(other, scene.home, 0);
	scene_run(&scene, 1);
	assert_int_equal(other->sm_keys_seen, 1);
	host_poll(other, scene.home, other->home->guid);
	scene_run(&scene, 1);
	assert_int_equal(other->sm_keys_seen, 1);

	scratch_write("conf", "m_key 0x5ec2e7\nsm_key 0xfeed02\nsm_priority 15\n");
	manager_reload(scene.sm->manager, test_reply(&request));
	assert_string_equal(test_manager_await(scene.sm, &request), "");
	host_poll(other, scene.home, 0);
	scene_run(&scene, 1);
	assert_int_equal(sm_info_decode(other->saved_answer).key, 0);
	host_stop(other);
	host_stop(opensm);
	scene_end(&scene);
}

/* Such a master sends it no beacon, but is no OpenSM. */
static void a_standby_that_its_master_does_not_allow_shows_no_key(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS, "allowed_sm_guids", "0"));

	struct host *impostor = host_start(&scene, "node00005", SM_STANDBY, false);
	struct test_manager *second = test_manager_start(host_port(&scene, 7), SETTINGS(KEYS));

	scene_run(&scene, 5);
	assert_int_equal(state_of(second), SM_STANDBY);
	assert_learned_nothing(impostor);
	test_manager_kill(second);
	scene_end(&scene);
}

static void a_port_that_is_not_allowed_is_shown_no_key(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, SETTINGS("m_key", "0x5ec2e7", "allowed_sm_guids", "0"));

	struct host *impostor = host_start(&scene, "node00005", SM_STANDBY, false);

	scene_run(&scene, 3);
	assert_learned_nothing(impostor);
	scene_end(&scene);
}

static void the_host_of_a_former_master_is_a_stranger(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, SITE(0, "10"));

	struct test_manager *second =
		test_manager_start(fake_port(scene.fabric, "node00006", 1), SITE(0, "5"));
	struct test_manager *third =
		test_manager_start(fake_port(scene.fabric, "node00007", 1), SITE(0, "2"));

	scene_run(&scene, 3);
	test_manager_stop(scene.sm);
	scene.sm = second;
	scene_run(&scene, 5);

	struct host *impostor = host_start(&scene, "node00000", SM_STANDBY, false);

	scene_run(&scene, 20);
	assert_int_equal(state_of(third), SM_STANDBY);
	assert_learned_nothing(impostor);
	test_manager_kill(third);
	scene_end(&scene);
}

/* It could not follow to the keys for tenants. As a standby, it shows its own only in a poll. */
static void opensm_is_not_locked_out_by_tenants(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	struct tenant_edit edit = { TENANT_ADD, .pkey = 0x10 };
	struct test_request request;

	(void)state;

	struct host *opensm = host_start(&scene, "node00005", SM_STANDBY, true);

	opensm->info.priority = 0;
	scene_boot(&scene, SETTINGS(KEYS, "sm_priority", "10"));
	manager_edit_tenant(scene.sm->manager, &edit, test_reply(&request));
	assert_string_equal(test_manager_await(scene.sm, &request), "");
	scene_run(&scene, 10);
	host_poll(opensm, scene.home, 0);
	scene_run(&scene, 120);
	assert_int_equal(opensm->home->m_key, M_KEY);
	assert_int_equal(scene_log_count(&scene, "would be locked out"), 1);

	/* Nor can a host hold them back by posing as one. */
	host_stop(opensm);
	scene_run(&scene, 1);

	struct host *impostor = host_start(&scene, "node00006", SM_STANDBY, false);

	scene_run(&scene, 75);
	assert_int_equal(impostor->home->m_key,
			 m_key_for(m_key_for_tenants(M_KEY, SM_KEY), impostor->home->guid));
	assert_learned_nothing(impostor);
	scene_end(&scene);
}

/* OpenSM would have polled by then. */
static void an_old_stranger_does_not_hold_up_a_members_key(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	struct fake_port *member = host_port(&scene, 3);
	struct tenant_edit edit = { TENANT_ADD, .pkey = 0x10, .guids = &member->guid,
				    .guid_count = 1 };
	struct test_request request;

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS));

	struct host *impostor = host_start(&scene, "node00005", SM_STANDBY, false);

	scene_run(&scene, 65);
	manager_edit_tenant(scene.sm->manager, &edit, test_reply(&request));
	assert_string_equal(test_manager_await(scene.sm, &request), "");
	assert_int_equal(member->m_key, m_key_for(m_key_for_tenants(M_KEY, SM_KEY), member->guid));
	assert_learned_nothing(impostor);
	scene_end(&scene);
}

static void opensm_is_known_again_after_each_restart(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, SETTINGS(KEYS, "sm_priority", "15"));
	for (int starts = 0; starts < 4; starts++) {
		struct host *opensm = host_start(&scene, "node00005", SM_STANDBY, true);

		opensm->info.priority = 0;
		scene_run(&scene, 3);
		assert_false(trusts(scene.sm, opensm->home));
		host_poll(opensm, scene.home, 0);
		scene_run(&scene, 3);
		assert_true(trusts(scene.sm, opensm->home));
		host_stop(opensm);
		scene_run(&scene, 3);
	}
	scene_end(&scene);
}

static void new_keys_are_not_shown_to_one_that_had_the_old(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");
	char *folder = test_folder_new();
	char *path = test_file_write(folder, "conf", "m_key 0x5ec2e7\nsm_key 0x5ec2e8\n");

	(void)state;
	scene_boot(&scene, SETTINGS("config_file", path));

	struct host *thief = host_start(&scene, "node00005", SM_DISCOVERING, true);
	struct test_request request;

	host_poll(thief, scene.home, 0);
	scene_run(&scene, 3);
	assert_true(trusts(scene.sm, thief->home));
	/* Its last poll is still being traced back when the keys change. */
	host_poll(thief, scene.home, 0);
	fake_transport_freeze(thief->transport, true);
	fake_clock_run(scene.fabric->clock, 150 * US_PER_MS);
	free(test_file_write(folder, "conf", "m_key 0xfeed01\nsm_key 0xfeed02\n"));
	manager_reload(scene.sm->manager, test_reply(&request));
	fake_clock_run(scene.fabric->clock, 100 * US_PER_MS);
	fake_transport_freeze(thief->transport, false);
	assert_string_equal(test_manager_await(scene.sm, &request), "");
	scene_run(&scene, 1);
	thief->questions = thief->keys_seen = 0;
	scene_run(&scene, 3);
	assert_learned_nothing(thief);
	scene_end(&scene);
	free(path);
	test_folder_free(folder);
}

static void opensm_gets_the_subnet_once_it_has_polled_with_the_m_key(void **state)
{
	(void)state;
	for (size_t site = 0; site < SHARED_KEY_SITES; site++) {
		for (uint32_t delay_s = 0; delay_s < 6; delay_s += 5) {
			struct scene scene = scene_new("fat-tree radix=4");

			scene_boot(&scene, SITE(site, "10"));

			struct host *impostor = host_start(&scene, "node00005", SM_STANDBY, false);

			scene_run(&scene, 3);

			struct host *opensm = host_start(&scene, "node00007", SM_DISCOVERING, true);

			scene_run(&scene, delay_s);
			host_poll(opensm, scene.home, 0);
			scene_run(&scene, 5);
			assert_true(trusts(scene.sm, opensm->home));
			assert_learned_nothing(impostor);
			opensm->info.state = SM_STANDBY;
			scene_run(&scene, 5);
			assert_int_equal(opensm->info.state, SM_MASTER);
			assert_int_equal(state_of(scene.sm), SM_STANDBY);
			host_stop(opensm);
			scene_end(&scene);
		}
	}
}

static void version_1_is_known_by_the_keys_in_its_poll(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, SITE(0, "10"));

	struct host *released = host_start(&scene, "node00007", SM_DISCOVERING, true);

	scene_run(&scene, 3);
	assert_false(trusts(scene.sm, released->home));
	host_poll(released, scene.home, released->home->guid);
	scene_run(&scene, 3);
	assert_true(trusts(scene.sm, released->home));
	host_stop(released);
	scene_end(&scene);
}

static void a_standby_that_starts_with_the_keys_before_stands_by(void **state)
{
	struct scene scene = scene_new("fat-tree radix=4");

	(void)state;
	scene_boot(&scene, SETTINGS("m_key", "0xfeed01", "sm_key", "0xfeed02"));

	struct test_manager *second = test_manager_start(host_port(&scene, 7), SETTINGS(KEYS));

	scene_run(&scene, 10);
	assert_int_equal(state_of(second), SM_STANDBY);
	assert_int_equal(test_manager_log_count(second, "now master"), 0);
	test_manager_kill(second);
	scene_end(&scene);
}

static void under_opensm_we_stand_by_and_know_its_standby(void **state)
{
	(void)state;
	for (size_t site = 0; site < SHARED_KEY_SITES; site++) {
		struct scene scene = scene_new("fat-tree radix=4");
		struct test_manager *founder = test_manager_start(
			fake_port(scene.fabric, "node00007", 1), SITE(site, "10"));

		assert_true(test_manager_wait_up(founder, 10));
		test_manager_kill(founder);

		struct host *master = host_start(&scene, "node00007", SM_MASTER, true);
		struct host *standby = host_start(&scene, "node00006", SM_STANDBY, true);

		scene.sm = test_manager_start(scene.home, SITE(site, "10"));
		scene_run(&scene, 90);
		assert_int_equal(state_of(scene.sm), SM_STANDBY);
		assert_int_equal(scene_log_count(&scene, "now master"), 0);
		assert_true(trusts(scene.sm, master->home));
		assert_true(trusts(scene.sm, standby->home));
		host_stop(standby);
		host_stop(master);
		scene_end(&scene);
	}
}

/* Returns how many keys a host with IsSM was shown. */
static uint32_t scan_with_keys(size_t site)
{
	struct scene scene = scene_new("fat-tree radix=4");
	struct scan_result result;
	struct lr_error error;
	struct config *config;

	scene_boot(&scene, SITE(site, "10"));
	assert_int_equal(config_from_pairs(SETTINGS(KEYS), &config, &error), 0);

	struct host *impostor = host_start(&scene, "node00005", SM_STANDBY, false);

	/* What its own port says must not count. */
	scene_run(&scene, 1);
	mad_set_field(impostor->home->info, 0, IB_PORT_MKEY_PROT_BITS_F, M_KEY_HIDES_GETS);

	struct transport *transport =
		fake_transport_open(fake_port(scene.fabric, "node00001", 1), false);
	struct scanner *scan = scanner_start(scene.fabric->clock, transport, config, &result);

	scene_run(&scene, 10);
	assert_int_equal(result.view.manager_count, 2);
	assert_true(result.view.managers[0].answers && result.view.managers[1].answers);

	uint32_t keys_seen = impostor->keys_seen;

	host_stop(impostor);
	scanner_free(scan);
	view_clear(&result.view);
	transport->ops->close(transport);
	config_unref(config);
	scene_end(&scene);
	return keys_seen;
}

static void a_scan_shows_no_key_where_none_is_needed(void **state)
{
	(void)state;
	assert_int_equal(scan_with_keys(0), 0);
	assert_int_equal(scan_with_keys(1), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_host_that_poses_as_a_manager_learns_no_key_and_stops_no_failover),
		cmocka_unit_test(a_masters_question_is_no_command_elsewhere),
		cmocka_unit_test(a_host_that_becomes_a_manager_is_shut_to_who_had_it_before),
		cmocka_unit_test(the_shared_m_key_alone_does_not_earn_the_sm_key),
		cmocka_unit_test(opensm_is_shown_the_sm_key_in_answer_to_its_first_poll),
		scratch_test(beside_opensm_a_poll_needs_the_present_m_key_to_earn_the_sm_key),
		cmocka_unit_test(a_host_that_takes_the_masters_lid_stops_no_failover),
		cmocka_unit_test(a_host_that_was_given_the_masters_lid_is_a_stranger),
		cmocka_unit_test(opensm_that_was_master_of_another_part_prevails),
		cmocka_unit_test(a_standby_that_its_master_does_not_allow_shows_no_key),
		cmocka_unit_test(a_port_that_is_not_allowed_is_shown_no_key),
		cmocka_unit_test(the_host_of_a_former_master_is_a_stranger),
		cmocka_unit_test(opensm_is_not_locked_out_by_tenants),
		cmocka_unit_test(an_old_stranger_does_not_hold_up_a_members_key),
		cmocka_unit_test(opensm_is_known_again_after_each_restart),
		cmocka_unit_test(new_keys_are_not_shown_to_one_that_had_the_old),
		cmocka_unit_test(opensm_gets_the_subnet_once_it_has_polled_with_the_m_key),
		cmocka_unit_test(version_1_is_known_by_the_keys_in_its_poll),
		cmocka_unit_test(a_standby_that_starts_with_the_keys_before_stands_by),
		cmocka_unit_test(under_opensm_we_stand_by_and_know_its_standby),
		cmocka_unit_test(a_scan_shows_no_key_where_none_is_needed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
