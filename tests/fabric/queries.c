/* The daemon's queries, in states that ibsim cannot produce. */
#include "tests/fabric/asking.h"
#include "tests/fabric/sa_requests.h"

#include <stdlib.h>
#include <string.h>

#define TREE "fat-tree radix=4"

/* The result as compact JSON, or the error's text. In `arguments`, ' stands for ". */
static char *answer(struct view *view, const char *command, const char *arguments)
{
	char *text = lr_format("%s", arguments);
	struct lr_error error;
	struct request request;
	struct change change;
	json_t *result = NULL;

	for (char *at = text; (at = strchr(at, '\''));)
		*at = '"';

	json_t *parsed = json_loads(text, 0, NULL);

	free(text);
	assert_non_null(parsed);
	text = command_parse(command, parsed, RANK_OWNER, &request, &error) ||
			       command_run(&request, view, &result, &change, &error)
		       ? lr_format("%s", error.text)
		       : json_dumps(result, JSON_COMPACT);
	json_decref(result);
	json_decref(parsed);
	return text;
}

static void assert_has(char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("expected %s in %s", part, text);
	free(text);
}

static void assert_answer(const struct test_manager *sm, const char *command, const char *arguments,
			  const char *part)
{
	struct view view = view_of(sm);

	assert_has(answer(&view, command, arguments), part);
	view_clear(&view);
}

static void a_description_stays_text(void **state)
{
	struct scene scene = scene_new(TREE);
	char *metrics;
	size_t size;

	(void)state;
	fake_rename(scene.home->node, "=a\"} 1\n<b>\033[2J\\\t\xff");
	scene_boot(&scene, NULL);

	struct view view = view_of(scene.sm);
	const char *const commands[][2] = { { "status", "{}" },
					    { "nodes", "{}" },
					    { "links", "{}" },
					    { "partitions", "{'members':true}" },
					    { "trace", "{'from':'=a*','to':'leaf1'}" } };
	FILE *out = open_memstream(&metrics, &size);

	for (size_t i = 0; i < LR_COUNT(commands); i++)
		assert_has(answer(&view, commands[i][0], commands[i][1]),
			   "\"name\":\"=a\\\"} 1?<b>?[2J\\\\??\"");
	command_write_metrics(&view, out);
	fclose(out);
	assert_has(metrics, "{node=\"=a\\\"} 1?<b>?[2J\\\\??\",guid=");
	view_clear(&view);
	scene_end(&scene);
}

static void groups_show_who_has_joined(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *port = fake_port(scene.fabric, "node00003", 1);

	(void)state;
	scene_boot(&scene, NULL);
	assert_non_null(fake_host_ask(
		fake_host_new(port, 1),
		request_member(SET, MASK_JOIN, BROADCAST_MGID, port->guid, JOIN_SEND_ONLY_FULL)
			.mad));
	assert_answer(scene.sm, "groups", "{'members':true}",
		      "\"member_count\":1,\"members\":[{\"name\":\"node00003");
	assert_answer(scene.sm, "groups", "{'members':true,'select':['node00003']}",
		      "\"membership\":\"send-only\"");
	assert_answer(scene.sm, "groups", "{'select':['node00004']}", "\"groups\":[]");
	scene_end(&scene);
}

static void status_names_troubles_and_held_links(void **state)
{
	struct scene scene = scene_new(TREE);
	struct fake_port *trunk = fake_port(scene.fabric, "leaf2", 4);

	(void)state;
	scene_boot(&scene, NULL);
	assert_answer(scene.sm, "status", "{}", "\"troubles\":[],\"drains\":[],\"held_links\":[]");
	for (int flap = 0; flap < 3; flap++) {
		fake_unplug(trunk);
		scene_run(&scene, 2);
		fake_plug(trunk);
		scene_run(&scene, 3);
	}
	assert_answer(scene.sm, "status", "{}", "\"reason\":\"flapping\"}],\"held_link_count\":1");
	assert_answer(scene.sm, "links", "{'select':['leaf2:4']}",
		      "\"held\":true,\"load\":0,\"load_back\":0");
	fake_node(scene.fabric, "node00005")->mute = true;
	fake_reboot(fake_node(scene.fabric, "node00005"));
	scene_run(&scene, 20);
	assert_answer(scene.sm, "status", "{}",
		      "\"troubles\":[{\"kind\":\"mute\",\"at\":{\"name\":\"leaf2\"");
	assert_answer(scene.sm, "status", "{}", "\"subnet_up\":false");
	scene_end(&scene);
}

static void a_standby_tells_what_it_knows(void **state)
{
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, SETTINGS("sm_priority", "9"));

	struct test_manager *standby =
		test_manager_start(fake_port(scene.fabric, "node00006", 1), NULL);

	assert_answer(standby, "status", "{}", "\"state\":\"discovering\",\"engine\":\"\"");
	scene_run(&scene, 10);
	assert_answer(standby, "status", "{}", "\"config_in_force\":false");
	assert_answer(standby, "status", "{}",
		      "\"priority\":9,\"state\":\"master\",\"local\":false");
	assert_answer(scene.sm, "status", "{}",
		      "\"priority\":0,\"state\":\"standby\",\"local\":false");
	assert_answer(standby, "links", "{'select':['leaf0:1']}", "\"state\":\"active\"");
	assert_answer(standby, "partitions", "{}", "\"pkey\":\"0x7fff\"");
	assert_answer(standby, "trace", "{'from':'leaf0','to':'leaf1'}", "ask the master");
	test_manager_stop(standby);
	scene_end(&scene);
}

static void events_outlast_a_database_that_cannot_be_read(void **state)
{
	struct view view = { .event_count = VIEW_KEPT_EVENTS,
			     .database = lr_format("/dev/null/fabric.db") };

	(void)state;
	view.events = lr_alloc(view.event_count, sizeof(*view.events));
	for (uint32_t i = 0; i < view.event_count; i++)
		view.events[i] = (struct event_record){ .id = 1000 + i, .wall_ms = i };
	assert_has(answer(&view, "events", "{}"), "{\"events\":[{\"id\":1000,");
	assert_has(answer(&view, "events", "{'since_ms':7}"), "{\"events\":[{\"id\":1007,");
	assert_has(answer(&view, "events", "{'after':-2}"), "{\"events\":[{\"id\":1254,");
	assert_has(answer(&view, "events", "{'after':1255}"), "{\"events\":[]");
	view_clear(&view);
}

static void a_wrong_argument_is_named(void **state)
{
	static const char *const cases[][3] = {
		{ "nodes", "{'select':'leaf1'}", "\"select\" must be an array of strings" },
		{ "links", "{'select':['leaf1',7]}", "\"select\" must be an array of strings" },
		{ "nodes", "{'select':null}", "\"select\" must be" },
		{ "nodes", "{'selct':['leaf1']}", "nodes takes no argument \"selct\"" },
		{ "status", "{'select':['leaf1']}", "status takes no argument \"select\"" },
		{ "events", "{'since_ms':'x'}", "\"since_ms\" must be a whole number" },
		{ "events", "{'after':1.5}", "\"after\" must be a whole number" },
		{ "samples", "{'name':['leaf1']}", "\"name\" must be a string" },
		{ "groups", "{'members':1}", "\"members\" must be true or false" },
		{ "counters", "{'all':'true'}", "\"all\" must be true or false" },
		{ "diag", "{'picture':{}}", "\"picture\" must be true or false" },
		{ "trace", "{'from':'leaf0'}", "trace needs the argument \"to\"" },
		{ "trace", "{'from':1,'to':2}", "\"from\" must be a string" },
		{ "drain", "{}", "drain needs the argument \"name\"" },
		{ "sweep", "{'all':true}", "sweep takes no argument" },
		{ "nodes", "{'names':['a']}", "\"names\" must be an object" },
		{ "nodes", "{'names':{'leaf0':'a'}}", "\"names\" must be an object" },
		{ "nodes", "{'names':{'0x1':2}}", "\"names\" must be an object" },
	};
	struct scene scene = scene_new(TREE);

	(void)state;
	scene_boot(&scene, NULL);
	for (size_t i = 0; i < LR_COUNT(cases); i++)
		assert_answer(scene.sm, cases[i][0], cases[i][1], cases[i][2]);
	scene_end(&scene);
}

static void status_lists_limitations_with_the_subnet_up(void **state)
{
	static const char *const parts[] = {
		"\"subnet_up\":true",
		"\"troubles\":[]",
		"{\"kind\":\"limited\",\"at\":{\"name\":\"leaf1\"",
		"{\"kind\":\"slow\",\"at\":{\"name\":\"node00005",
		"{\"kind\":\"adaptive_routing\",\"at\":{\"name\":\"spine1\"",
		"\"reason\":\"reporting errors\"",
	};
	struct scene scene = scene_new(TREE);

	(void)state;
	fake_node(scene.fabric, "leaf1")->failing_attribute = IB_ATTR_VL_ARBITRATION;
	fake_node(scene.fabric, "node00005")->delay_ms = 300;
	fake_node(scene.fabric, "spine1")->adaptive_routing = true;
	scene_boot(&scene, SETTINGS("qos", "TRUE"));
	for (int trap = 0; trap < 10; trap++) {
		fake_raise_trap(fake_port(scene.fabric, "leaf3", 3), 130);
		scene_run(&scene, 2);
	}
	scene_run(&scene, 20);
	for (size_t i = 0; i < LR_COUNT(parts); i++)
		assert_answer(scene.sm, "status", "{}", parts[i]);
	scene_end(&scene);
}

static void only_the_first_bring_up_is_configuring(void **state)
{
	struct scene scene = scene_new(TREE);
	uint32_t sweeping = 0;

	(void)state;
	fake_node(scene.fabric, "node00005")->mute = true;
	scene.sm = test_manager_start(scene.home, NULL);
	while (manager_status(scene.sm->manager)->state != SM_MASTER)
		fake_clock_run(scene.fabric->clock, 10);
	assert_answer(scene.sm, "status", "{}", "\"subnet_state\":\"configuring\"");
	scene_run(&scene, 300);
	for (int tick = 0; tick < 600; tick++) {
		fake_clock_run(scene.fabric->clock, 100 * US_PER_MS);
		sweeping += manager_status(scene.sm->manager)->phase != PHASE_IDLE;
		assert_answer(scene.sm, "status", "{}", "\"subnet_state\":\"incomplete\"");
	}
	assert_int_not_equal(sweeping, 0);
	scene_end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_description_stays_text),
		cmocka_unit_test(groups_show_who_has_joined),
		cmocka_unit_test(status_names_troubles_and_held_links),
		cmocka_unit_test(a_standby_tells_what_it_knows),
		cmocka_unit_test(events_outlast_a_database_that_cannot_be_read),
		cmocka_unit_test(a_wrong_argument_is_named),
		cmocka_unit_test(status_lists_limitations_with_the_subnet_up),
		cmocka_unit_test(only_the_first_bring_up_is_configuring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
