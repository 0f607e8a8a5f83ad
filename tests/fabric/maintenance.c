/*
 * Planned work, by the commands that a script would give. With a topology file as its argument,
 * this upgrades every switch of that fabric instead.
 */
#include "base/json.h"
#include "daemon/facts.h"
#include "daemon/services.h"
#include "libroute/formats/topology_file.h"
#include "tests/fabric/scene.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define TREE "fat-tree levels=2 radix=8"

enum { MELLANOX = 0x2c9, QUANTUM_2 = 0xd2f2, CONNECTX_3 = 0x1003, GENERAL_INFO = 0xff17 };

static struct view view_of(const struct scene *scene)
{
	struct manager *manager = scene->sm->manager;
	struct perf *perf = perf_new(scene->fabric->clock, manager_port(manager),
				     &(struct perf_callbacks){ 0 });
	struct view view = { 0 };

	facts_gather(manager, perf, "fake:1", loop_wall_ms(scene->fabric->clock), &view);
	perf_free(perf);
	sa_export(manager_sa(manager), &view.registry);
	view.groups = sa_multicast_groups(manager_sa(manager), &view.group_count);
	return view;
}

/* As the daemon serves it; ' stands for ". The result, or {"error"}, lasts until the next call. */
LR_PRINTF(3, 4)
static const json_t *ask(struct scene *scene, const char *command, const char *format, ...)
{
	static json_t *result;
	struct test_request reply = { 0 };
	struct view view = view_of(scene);
	struct change change = { 0 };
	struct request request;
	char text[512];
	va_list list;

	va_start(list, format);
	vsnprintf(text, sizeof(text), format, list);
	va_end(list);
	for (char *at = text; (at = strchr(at, '\''));)
		*at = '"';

	json_t *arguments = json_loads(text, 0, NULL);

	json_decref(result);
	result = NULL;
	assert_non_null(arguments);

	bool failed = command_parse(command, arguments, RANK_OWNER, &request, &reply.error) ||
		      command_run(&request, &view, &result, &change, &reply.error);

	if (!failed && change.kind) {
		services_make_change(scene->sm->manager, &change, test_reply(&reply));
		failed = *test_manager_await(scene->sm, &reply);
		view_clear(&view);
		view = view_of(scene);
		if (!failed && request.command->conclude)
			command_conclude(&request, &view, &change, result);
	}
	if (failed) {
		json_decref(result);
		result = json_pack("{s:s}", "error", reply.error.text);
	}
	change_clear(&change);
	view_clear(&view);
	json_decref(arguments);
	return result;
}

static bool holds(const json_t *result, const char *part)
{
	char *text = json_dumps(result, JSON_COMPACT);

	for (char *at = text; (at = strchr(at, '"'));)
		*at = '\'';

	bool found = strstr(text, part);

	free(text);
	return found;
}

static const json_t *assert_holds(const json_t *result, const char *part)
{
	if (!holds(result, part))
		fail_msg("expected %s in %s", part, json_dumps(result, JSON_COMPACT));
	return result;
}

static const json_t *assert_done(const json_t *result)
{
	assert_string_equal(json_text_at(result, "error"), "");
	return result;
}

static const json_t *assert_in_force(const json_t *result, bool in_force)
{
	assert_int_equal(json_flag_at(assert_done(result), "in_force"), in_force);
	return result;
}

static uint64_t max_load(const json_t *result, const char *when)
{
	return (uint64_t)json_number_at(json_object_get(result, when), "max_load");
}

static void assert_metric(const struct scene *scene, const char *line)
{
	struct view view = view_of(scene);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	command_write_metrics(&view, out);
	fclose(out);
	assert_non_null(strstr(text, line));
	free(text);
	view_clear(&view);
}

static struct scene boot(const char *shape, const char *const *pairs)
{
	struct scene scene = scene_new(shape);

	scene_boot(&scene, pairs);
	return scene;
}

static struct fake_port *cable(struct scene *scene, const char *from, const char *to)
{
	return fake_port_to(fake_node(scene->fabric, from), fake_node(scene->fabric, to));
}

static void bounce(struct scene *scene, struct fake_port *port, uint32_t times)
{
	while (times--) {
		fake_unplug(port);
		scene_run(scene, 1);
		fake_plug(port);
		scene_run(scene, 3);
	}
}

static void (*keep_line)(struct log *log, int priority, const char *line);

static void refuse_errors(struct log *log, int priority, const char *line)
{
	if (priority <= LOG_ERR)
		fail_msg("an error was logged: %s", line);
	keep_line(log, priority, line);
}

static void forbid_errors(struct scene *scene)
{
	keep_line = scene->sm->log.write;
	scene->sm->log.write = refuse_errors;
}

static void assert_no_fault_is_seen(struct scene *scene)
{
	assert_holds(ask(scene, "diag", "{}"), "'errors':0");
	assert_holds(assert_holds(ask(scene, "status", "{}"), "'held_link_count':0"),
		     "'subnet_up':true");
}

static void a_drain_that_gives_way_says_so(void **state)
{
	struct scene scene = boot(TREE, NULL);
	struct fake_port *last = cable(&scene, "leaf5", "spine3");

	(void)state;
	assert_in_force(ask(&scene, "drain", "{'name':'spine[0-2]'}"), true);
	assert_metric(&scene, "\nopensm_lite_drains_given_way 0\n");
	fake_unplug(last);
	scene_run(&scene, 2);
	assert_int_not_equal(scene_routes_over(cable(&scene, "leaf5", "spine0")), 0);
	assert_holds(assert_holds(ask(&scene, "status", "{}"), "'in_force':false,'gave_way':true"),
		     "'in_force':true,'gave_way':false");
	assert_holds(ask(&scene, "diag", "{}"), "'check':'drain','severity':'error'");
	assert_metric(&scene, "\nopensm_lite_drains_given_way 1\n");
	assert_in_force(ask(&scene, "drain", "{'name':'spine0'}"), false);
	assert_in_force(ask(&scene, "drain", "{'name':'spine1'}"), true);
	assert_int_equal(scene_log_count(&scene, "is drained, but carries traffic"), 1);
	fake_plug(last);
	scene_run(&scene, 3);
	assert_false(holds(ask(&scene, "drains", "{}"), "'in_force':false"));
	assert_false(holds(ask(&scene, "diag", "{}"), "'check':'drain'"));
	assert_int_equal(scene_log_count(&scene, "carries no more traffic"), 1);
	scene_end(&scene);
}

static void a_cable_gives_way_too_unless_its_hosts_were_given_up(void **state)
{
	struct scene scene = boot("fat-tree levels=2 radix=4", NULL);

	(void)state;
	assert_in_force(ask(&scene, "drain", "{'name':'spine0--leaf2'}"), true);
	fake_unplug(cable(&scene, "leaf2", "spine1"));
	scene_run(&scene, 2);
	assert_holds(ask(&scene, "drains", "{}"), "'gave_way':true");
	assert_holds(assert_in_force(ask(&scene, "drain", "{'name':'leaf2--spine0','force':true}"),
				     true),
		     "'host_list':'node[00004-00005]'");
	assert_int_equal(json_array_size(json_object_get(ask(&scene, "drains", "{}"), "drains")),
			 1);
	scene_assert_works(&scene);
	scene_end(&scene);
}

static void several_drain_as_one_change_at_the_cost_foretold(void **state)
{
	char *folder = test_folder_new();
	const char *const *settings = SETTINGS("state_dir", folder);
	struct scene scene = boot(TREE, settings);
	const struct intent *intent = store_intent(manager_store(scene.sm->manager));
	uint64_t tables = scene_tables(&scene), plans = manager_status(scene.sm->manager)->plans;

	(void)state;
	assert_holds(ask(&scene, "drain", "{'name':['spine0','spine9']}"), "fits nothing");
	assert_holds(ask(&scene, "drain", "{'name':'spine*'}"), "ambiguous");
	assert_holds(ask(&scene, "drain", "{'name':[]}"), "'error'");
	assert_holds(ask(&scene, "drain", "{'name':'spine0','reason':'%0200d'}", 0), "at most");
	assert_holds(ask(&scene, "drain", "{'name':'spine[0-3]'}"), "would cut off 28 host ports");

	const json_t *result =
		ask(&scene, "drain", "{'name':['spine[0-1]','spine2'],'dry_run':true}");
	uint64_t blocks = (uint64_t)json_number_at(assert_in_force(result, true), "blocks");

	assert_int_equal(max_load(result, "before"), 28);
	assert_int_equal(max_load(result, "after"), 4 * 28);
	assert_ptr_equal(store_intent(manager_store(scene.sm->manager)), intent);
	assert_int_equal(scene_tables(&scene), tables);
	scene_recount(&scene);
	result = ask(&scene, "drain", "{'name':['spine[0-2]','spine1'],'reason':'new\\noptics'}");
	assert_int_equal(max_load(assert_in_force(result, true), "after"), 4 * 28);
	assert_int_equal(json_array_size(json_object_get(result, "drains")), 3);
	assert_int_equal(scene.fabric->counts.sets[UMAD_SM_ATTR_LINEAR_FT], blocks);
	assert_int_equal(manager_status(scene.sm->manager)->plans, plans + 1);
	test_manager_stop(scene.sm);
	scene_boot(&scene, settings);
	assert_holds(ask(&scene, "drain", "{'name':'spine2'}"), "'reason':'new?optics'");
	assert_holds(ask(&scene, "undrain", "{'name':['spine0','spine3']}"), "is not drained");
	assert_int_equal(store_intent(manager_store(scene.sm->manager))->drain_count, 3);
	fake_power_off(fake_node(scene.fabric, "spine1"));
	scene_run(&scene, 2);
	assert_holds(ask(&scene, "undrain", "{'name':'spine[0-2]'}"), "'away':[{'kind':'switch'");
	assert_holds(ask(&scene, "drains", "{}"), "'drains':[]");
	scene_end(&scene);
	test_folder_free(folder);
}

static void a_leaf_takes_force_and_keeps_its_routes(void **state)
{
	struct scene scene = boot(TREE, NULL);
	uint64_t tables = scene_tables(&scene);

	(void)state;
	assert_holds(ask(&scene, "drain", "{'name':'leaf2'}"), "--force: node[00008-00011]'");
	assert_holds(ask(&scene, "drain", "{'name':'leaf2','dry_run':true}"), "takes --force");
	assert_holds(ask(&scene, "drain", "{'name':'leaf0','dry_run':true,'force':true}"),
		     "'host_list':'node[00000-00003]','manager_cut_off':true");
	assert_holds(ask(&scene, "drains", "{}"), "'drains':[]");

	const json_t *result = ask(&scene, "drain", "{'name':['leaf2','node00020'],'force':true}");

	assert_holds(assert_in_force(result, true), "'hosts_cut_off':5");
	assert_holds(result, "'host_list':'node[00008-00011,00020]','manager_cut_off':false");
	scene_run(&scene, 20);
	assert_int_equal(scene_tables(&scene), tables);
	assert_false(holds(ask(&scene, "links", "{'select':['leaf2']}"), "'drained':false"));
	scene_end(&scene);
}

static void a_switch_with_hosts_is_taken_out_of_the_way_of_others(void **state)
{
	struct scene scene = boot("torus sides=4x4", NULL);
	struct fake_node *node = &scene.fabric->nodes[5];

	(void)state;
	assert_ptr_not_equal(node, scene.home->peer->node);
	assert_in_force(ask(&scene, "drain", "{'name':'%s','force':true}", node->facts.name), true);
	scene_assert_works(&scene);
	forbid_errors(&scene);
	fake_power_off(node);
	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++)
		for (uint32_t n = 1; n <= node->facts.port_count; n++) {
			struct fake_port *far = node->ports[n].peer;
			const struct fake_port *own = scene.fabric->nodes[sw].ports;

			if (far && fake_is_switch(far->node) && own->node != node)
				assert_int_not_equal(*fake_lft(far->node, own->lid), far->number);
		}
	scene_run(&scene, 2);
	scene_end(&scene);
}

static void smps_leave_a_switch_when_it_is_drained(void **state)
{
	struct scene scene = boot(TREE, SETTINGS("sweep_on_trap", "FALSE"));

	(void)state;
	assert_in_force(ask(&scene, "drain", "{'name':['spine0','leaf0--spine1']}"), true);

	const struct snapshot *snapshot = manager_snapshot(scene.sm->manager);

	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++) {
		const struct smp_route *route = &snapshot->details->nodes[sw].route;
		struct fake_node *at = scene.home->node;

		for (uint32_t hop = 0; hop < route->hops; hop++) {
			assert_ptr_not_equal(at, fake_node(scene.fabric, "spine0"));
			assert_ptr_not_equal(&at->ports[route->port[hop]],
					     cable(&scene, "leaf0", "spine1"));
			at = at->ports[route->port[hop]].peer->node;
		}
		assert_ptr_equal(at, &scene.fabric->nodes[sw]);
	}
	scene_end(&scene);
}

static void what_is_drained_may_come_and_go_even_across_a_restart(void **state)
{
	char *folder = test_folder_new();
	const char *const *settings = SETTINGS("state_dir", folder);
	struct scene scene = boot(TREE, settings);
	struct fake_node *spine = fake_node(scene.fabric, "spine1");

	(void)state;
	assert_done(ask(&scene, "drain",
			"{'name':['spine1','leaf3--spine2','node00009'],'force':true}"));
	forbid_errors(&scene);
	bounce(&scene, cable(&scene, "spine2", "leaf3"), 4);
	bounce(&scene, fake_port(scene.fabric, "node00009", 1), 7);
	fake_power_off(spine);
	scene_run(&scene, 2);
	test_manager_stop(scene.sm);
	scene_boot(&scene, settings);
	forbid_errors(&scene);
	spine->mute = true;
	fake_power_on(spine);
	scene_run(&scene, 60);
	assert_no_fault_is_seen(&scene);
	assert_holds(ask(&scene, "wait", "{'select':['spine1']}"), "'ready':false");
	/* From here on, its silence is a fault. */
	scene.sm->log.write = keep_line;
	assert_done(ask(&scene, "undrain", "{'name':'spine1'}"));
	assert_holds(ask(&scene, "diag", "{}"), "'check':'mute','severity':'error'");
	scene_end(&scene);
	test_folder_free(folder);
}

static void a_standby_polls_round_what_is_drained(void **state)
{
	struct scene scene = boot(TREE, SETTINGS("sm_priority", "9"));
	struct test_manager *standby =
		test_manager_start(fake_port(scene.fabric, "node00030", 1), NULL);
	const struct mad_counters *counters = mad_port_counters(manager_port(standby->manager));

	(void)state;
	scene_run(&scene, 10);

	uint64_t timeouts = counters->timeouts;

	assert_done(ask(&scene, "drain", "{'name':'spine[0-2]'}"));
	scene_run(&scene, 2);
	forbid_errors(&scene);
	fake_power_off(fake_node(scene.fabric, "spine0"));
	fake_power_off(fake_node(scene.fabric, "spine1"));
	fake_power_off(fake_node(scene.fabric, "spine2"));
	scene_run(&scene, 20);
	assert_int_equal(counters->timeouts, timeouts);
	assert_int_equal(manager_status(standby->manager)->state, SM_STANDBY);
	test_manager_stop(standby);
	scene_end(&scene);
}

static void refuse_warnings(struct log *log, int priority, const char *line)
{
	if (priority <= LOG_WARNING)
		fail_msg("a warning was logged: %s", line);
	keep_line(log, priority, line);
}

static void a_standby_expects_what_goes_as_soon_as_it_is_drained(void **state)
{
	struct scene scene = boot(TREE, SETTINGS("sm_priority", "9"));
	struct test_manager *standby =
		test_manager_start(fake_port(scene.fabric, "node00030", 1), NULL);

	(void)state;
	scene_run(&scene, 10);
	assert_done(ask(&scene, "drain", "{'name':'leaf3','force':true}"));
	fake_power_off(fake_node(scene.fabric, "leaf3"));
	keep_line = standby->log.write;
	standby->log.write = refuse_warnings;
	scene_run(&scene, 20);
	assert_non_null(strstr(standby->log_text, "is down"));
	test_manager_stop(standby);
	scene_end(&scene);
}

static void undrain_ends_a_hold(void **state)
{
	struct scene scene = boot(TREE, NULL);
	struct fake_port *trunk = cable(&scene, "leaf3", "spine2");

	(void)state;
	for (int drained = 0; drained < 2; drained++) {
		bounce(&scene, trunk, 3);
		assert_int_equal(scene_routes_over(trunk), 0);
		if (drained)
			assert_done(ask(&scene, "drain", "{'name':'spine2'}"));
		assert_done(ask(&scene, "undrain", "{'name':'%s'}",
				drained ? "spine2" : "spine2--leaf3"));
		assert_int_not_equal(scene_routes_over(trunk), 0);
		assert_no_fault_is_seen(&scene);
	}
	scene_end(&scene);
}

static void undrain_takes_a_name_for_the_replacement_that_has_it(void **state)
{
	struct scene scene = boot(TREE, NULL);
	struct fake_port *trunk = cable(&scene, "leaf3", "spine2");
	struct fake_node *spine = fake_node(scene.fabric, "spine2");

	(void)state;
	fake_power_off(spine);
	scene_run(&scene, 20);
	spine->facts.guid = spine->facts.system_guid = 0xdef000;
	for (uint32_t number = 0; number <= spine->facts.port_count; number++)
		spine->ports[number].guid = spine->facts.guid;
	fake_power_on(spine);
	scene_run(&scene, 20);
	assert_int_equal(scene_log_count(&scene, " replaces "), 1);
	assert_holds(ask(&scene, "undrain", "{'name':'spine2'}"), "is not drained");
	bounce(&scene, trunk, 3);
	assert_int_equal(scene_routes_over(trunk), 0);
	assert_done(ask(&scene, "undrain", "{'name':'spine2'}"));
	assert_int_not_equal(scene_routes_over(trunk), 0);
	scene_end(&scene);
}

static void a_host_that_reboots_has_no_bad_cable(void **state)
{
	struct scene scene = boot(TREE, NULL);
	struct fake_port *host = fake_port(scene.fabric, "node00009", 1);

	(void)state;
	bounce(&scene, host, 3);
	assert_holds(ask(&scene, "diag", "{}"), "'findings':[]");
	assert_int_equal(scene_log_count(&scene, "keeps going down"), 0);
	bounce(&scene, host, 1);
	assert_holds(ask(&scene, "diag", "{}"), "'check':'flapping','severity':'warning'");
	bounce(&scene, host, 2);
	assert_holds(ask(&scene, "diag", "{}"), "'check':'flapping','severity':'error'");
	assert_int_equal(scene_log_count(&scene, "keeps going down"), 1);
	scene_end(&scene);
}

static void give_firmware(struct fake_node *node, uint16_t device_id, uint32_t minor)
{
	node->facts.vendor_id = MELLANOX;
	node->facts.device_id = device_id;
	memcpy(node->firmware, (uint32_t[]){ 31, minor, 68 }, sizeof(node->firmware));
}

static void a_model_that_ignores_the_question_of_firmware_is_left_alone(void **state)
{
	struct scene scene = scene_new("fat-tree levels=2 radix=16");

	(void)state;
	for (uint32_t i = scene.fabric->switch_count; i < scene.fabric->node_count; i++) {
		give_firmware(&scene.fabric->nodes[i], CONNECTX_3, 42);
		scene.fabric->nodes[i].ignored_attribute = GENERAL_INFO;
	}
	give_firmware(fake_node(scene.fabric, "node00007"), CONNECTX_3 + 1, 42);
	fake_node(scene.fabric, "node00007")->ignored_attribute = 0;
	/* The fake objects if these are asked. */
	for (uint32_t sw = 0; sw < scene.fabric->switch_count; sw++)
		scene.fabric->nodes[sw].facts.vendor_id = scene.fabric->nodes[sw].facts.device_id =
			0;
	scene_boot(&scene, NULL);
	test_manager_stop(scene.sm);
	scene_recount(&scene);
	scene.sm = test_manager_start(scene.home, NULL);
	fake_clock_run(scene.fabric->clock, US_PER_S / 4);
	assert_int_equal(scene_log_count(&scene, "SUBNET UP"), 1);
	scene_run(&scene, 3);
	assert_int_equal(mad_port_counters(manager_port(scene.sm->manager))->timeouts, 0);
	assert_in_range(scene.fabric->counts.gets[0], 1, 2 * 4 + 1);
	assert_holds(ask(&scene, "nodes", "{'select':['node00007']}"), "'firmware':'31.42.0068'");
	assert_false(holds(ask(&scene, "nodes", "{'select':['node00008','leaf1']}"), "firmware"));
	assert_holds(ask(&scene, "diag", "{}"), "'findings':[]");
	scene_end(&scene);
}

struct upgrade {
	struct scene scene;
	struct fake_node *out; /* drained */
	struct fake_port **host_by_lid;
	uint64_t writes, black_holes;
};

static bool arrives(struct fake_node *at, const struct fake_port *host)
{
	for (uint32_t hops = 0; hops < 16; hops++) {
		uint8_t number = *fake_lft(at, host->lid);

		if (!number || number > at->facts.port_count ||
		    at->ports[number].state != LR_STATE_ACTIVE)
			return false;
		if (!fake_is_switch(at->ports[number].peer->node))
			return at->ports[number].peer == host;
		at = at->ports[number].peer->node;
	}
	return false;
}

static bool is_host(const struct fake_port *port)
{
	return port && !fake_is_switch(port->node) && port->lid &&
	       !strstr(port->node->facts.name, "Aggregation");
}

static bool has_host(const struct fake_node *node)
{
	for (uint32_t number = 1; number <= node->facts.port_count; number++)
		if (is_host(node->ports[number].peer))
			return true;
	return false;
}

/* After each block, all hosts in service must reach those whose LIDs it holds. */
static void look_for_black_holes(void *context, const struct fake_write *write)
{
	struct upgrade *upgrade = context;
	struct fake_fabric *fabric = upgrade->scene.fabric;
	bool found = false;

	if (write->attribute != UMAD_SM_ATTR_LINEAR_FT)
		return;
	for (struct fake_node *sw = fabric->nodes; sw < fabric->nodes + fabric->switch_count;
	     sw++) {
		for (uint32_t i = sw != upgrade->out && has_host(sw) ? LR_LFT_BLOCK : 0; i--;) {
			struct fake_port *host =
				upgrade->host_by_lid[write->modifier * LR_LFT_BLOCK + i];

			found |= host && host->peer->node != upgrade->out && !arrives(sw, host);
		}
	}
	upgrade->writes++;
	upgrade->black_holes += found;
}

/* It boots twice. Its links come before its agent, some bounce, and it may die while it is set. */
static void reboot_roughly(struct scene *scene, struct fake_node *node)
{
	struct fake_fabric *fabric = scene->fabric;

	fake_reboot(node);
	fake_clock_run(fabric->clock, fabric->training_us + fake_random(fabric, 20000));
	fake_power_off(node);
	scene_run(scene, 1 + fake_random(fabric, 20));
	assert_no_fault_is_seen(scene);
	node->firmware[1]++;
	node->mute = true;
	fake_power_on(node);
	scene_run(scene, 2 + fake_random(fabric, 12));
	node->mute = false;
	for (uint32_t i = 0; i < 8; i++) {
		struct fake_port *port = &node->ports[node->facts.port_count - i % 2];

		if (port->peer) {
			fake_unplug(port);
			fake_plug(port);
		}
		fake_clock_run(fabric->clock, fake_random(fabric, 2 * fabric->training_us));
	}
}

/* As `ibsmctl wait`, it looks before it believes: a trap may still be on its way. */
static bool is_back(struct scene *scene, uint64_t guid)
{
	for (int looked = 0; looked < 2; looked++)
		if ((looked && holds(ask(scene, "sweep", "{}"), "'error'")) ||
		    !holds(ask(scene, "wait", "{'select':['%#" PRIx64 "']}", guid), "'ready':true"))
			return false;
	return true;
}

static void upgrade_switch(struct upgrade *upgrade, struct fake_node *node)
{
	struct scene *scene = &upgrade->scene;
	uint64_t guid = node->facts.guid;

	assert_in_force(ask(scene, "drain", "{'name':'%#" PRIx64 "','force':%s}", guid,
			    has_host(node) ? "true" : "false"),
			true);
	upgrade->out = node;
	reboot_roughly(scene, node);
	for (uint32_t seconds = 0; !is_back(scene, guid); seconds++) {
		assert_in_range(seconds, 0, 60);
		scene_run(scene, 1);
	}
	assert_holds(ask(scene, "nodes", "{'select':['%#" PRIx64 "']}", guid),
		     "'firmware':'31.2013.0068'");
	upgrade->out = NULL;
	assert_holds(assert_done(ask(scene, "undrain", "{'name':'%#" PRIx64 "'}", guid)),
		     "'away':[]");
	scene_run(scene, fake_random(scene->fabric, 15));
}

static void upgrade_all(struct scene scene)
{
	struct fake_fabric *fabric = scene.fabric;
	struct upgrade upgrade = { scene, .host_by_lid = lr_alloc(LR_LID_LIMIT, sizeof(void *)) };

	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		give_firmware(&fabric->nodes[sw], QUANTUM_2, 2012);
	scene_boot(&upgrade.scene, NULL);
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		assert_int_equal(manager_snapshot(upgrade.scene.sm->manager)
					 ->details->nodes[sw]
					 .firmware.minor,
				 2012);
	for (struct fake_port *port = fabric->ports; port < fabric->ports + fabric->port_count;
	     port++)
		if (is_host(port) && port->state == LR_STATE_ACTIVE)
			upgrade.host_by_lid[port->lid] = port;
	forbid_errors(&upgrade.scene);
	fabric->after_set = look_for_black_holes;
	fabric->after_set_context = &upgrade;

	uint64_t lids = scene_lids(&scene);

	for (uint32_t sw = 0; sw < fabric->switch_count; sw++)
		if (&fabric->nodes[sw] != scene.home->peer->node)
			upgrade_switch(&upgrade, &fabric->nodes[sw]);
	print_message("%u switches upgraded with %" PRIu64 " LFT blocks\n",
		      fabric->switch_count - 1, upgrade.writes);
	scene_assert_works(&upgrade.scene);
	assert_no_fault_is_seen(&upgrade.scene);
	assert_int_equal(scene_log_count(&upgrade.scene, "keeps going down"), 0);
	assert_int_equal(scene_lids(&scene), lids);
	assert_int_equal(upgrade.black_holes, 0);
	fabric->after_set = NULL;
	free(upgrade.host_by_lid);
	scene_end(&upgrade.scene);
}

static void a_rolling_upgrade_raises_no_error_and_drops_no_packet(void **state)
{
	(void)state;
	upgrade_all(scene_new(TREE " aggregation=1"));
	upgrade_all(scene_new("fat-tree levels=3 radix=4"));
}

static void a_saved_fabric_is_upgraded(void **path)
{
	struct lr_topology *topology = NULL;
	struct lr_error error = { 0 };

	lr_topology_read(*path, &topology, &error);
	assert_string_equal(error.text, "");

	struct scene scene = { .fabric = fake_fabric_new(topology, 1) };
	const struct lr_end *end = topology->ends;

	while (end->kind != LR_DEST_HOST)
		end++;
	scene.home = &scene.fabric->ports[end->port];
	lr_topology_unref(topology);
	upgrade_all(scene);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest saved[] = {
		cmocka_unit_test_prestate(a_saved_fabric_is_upgraded, argv[argc - 1]),
	};
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_drain_that_gives_way_says_so),
		cmocka_unit_test(a_cable_gives_way_too_unless_its_hosts_were_given_up),
		cmocka_unit_test(several_drain_as_one_change_at_the_cost_foretold),
		cmocka_unit_test(a_leaf_takes_force_and_keeps_its_routes),
		cmocka_unit_test(a_switch_with_hosts_is_taken_out_of_the_way_of_others),
		cmocka_unit_test(smps_leave_a_switch_when_it_is_drained),
		cmocka_unit_test(what_is_drained_may_come_and_go_even_across_a_restart),
		cmocka_unit_test(a_standby_polls_round_what_is_drained),
		cmocka_unit_test(a_standby_expects_what_goes_as_soon_as_it_is_drained),
		cmocka_unit_test(undrain_ends_a_hold),
		cmocka_unit_test(undrain_takes_a_name_for_the_replacement_that_has_it),
		cmocka_unit_test(a_host_that_reboots_has_no_bad_cable),
		cmocka_unit_test(a_model_that_ignores_the_question_of_firmware_is_left_alone),
		cmocka_unit_test(a_rolling_upgrade_raises_no_error_and_drops_no_packet),
	};

	return argc > 1 ? cmocka_run_group_tests(saved, NULL, NULL)
			: cmocka_run_group_tests(tests, NULL, NULL);
}
