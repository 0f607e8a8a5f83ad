#include "tests/fabric/pair.h"

struct fake_port *host(const struct pair *pair, unsigned number)
{
	return host_port(&pair->scene, number);
}

void start_second(struct pair *pair, const char *const *settings)
{
	pair->second = test_manager_start(host(pair, SECOND_HOST), settings);
	scene_run(&pair->scene, 2);
}

struct pair pair_new(const char *const *first, const char *const *second)
{
	struct pair pair = { scene_new("fat-tree levels=2 radix=8"), NULL };

	scene_boot(&pair.scene, first);
	if (second)
		start_second(&pair, second);
	return pair;
}

void end_manager(struct test_manager **manager)
{
	if (*manager)
		test_manager_kill(*manager);
	*manager = NULL;
}

void pair_end(struct pair *pair)
{
	end_manager(&pair->second);
	scene_end(&pair->scene);
}

void set_uplinks(struct pair *pair, void (*set)(struct fake_port *port))
{
	struct fake_node *leaf = pair->second->port->peer->node;

	for (uint32_t number = 1; number <= leaf->facts.port_count; number++)
		if (leaf->ports[number].peer && fake_is_switch(leaf->ports[number].peer->node))
			set(&leaf->ports[number]);
	scene_run(&pair->scene, 15);
}

void assert_rules(struct test_manager *master)
{
	assert_true(test_manager_wait_up(master, 20));
	fake_clock_run(master->port->node->fabric->clock, 2 * US_PER_S);
	assert_string_equal(fake_check_subnet(master->port).text, "");
}

const struct intent *intent_of(const struct test_manager *manager)
{
	return store_intent(manager_store(manager->manager));
}

struct manager_record record_of(const struct test_manager *asked, const struct fake_port *port)
{
	struct manager_record *records, found = { 0 };

	for (uint32_t i = manager_peers(asked->manager, &records); i--;)
		if (records[i].guid == port->guid)
			found = records[i];
	free(records);
	return found;
}

void assert_in_step(const struct test_manager *master, const struct test_manager *standby)
{
	const struct copy_record views[] = { record_of(master, standby->port).copy,
					     record_of(standby, standby->port).copy };

	for (size_t i = 0; i < LR_COUNT(views); i++) {
		assert_int_equal(views[i].state, COPY_IN_STEP);
		assert_int_equal(views[i].changes_behind + views[i].lag_us, 0);
	}
}

const char *edit(struct test_manager *manager, enum tenant_verb verb, uint16_t pkey,
		 const struct fake_port *port)
{
	static struct test_request request;
	struct tenant_edit wanted = { verb, .pkey = pkey, .ipoib = true, .guid_count = 1,
				      .guids = (uint64_t[]){ port->guid } };

	manager_edit_tenant(manager->manager, &wanted, test_reply(&request));
	return test_manager_await(manager, &request);
}

const char *drain_spine(struct test_manager *manager, const char *name)
{
	static struct test_request request;

	manager_drain(manager->manager, fake_node(manager->port->node->fabric, name)->facts.guid, 0,
		      test_reply(&request));
	return test_manager_await(manager, &request);
}

void join(struct pair *pair, unsigned number)
{
	ask(kernel_of(host(pair, number)),
	    request_member(SET, MASK_CREATE, MGID, host(pair, number)->guid, 1));
}
