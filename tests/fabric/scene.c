#include "tests/fabric/scene.h"

#include "libroute/formats/topology_file.h"

#include <stdlib.h>
#include <string.h>

struct scene scene_new(const char *shape)
{
	struct fake_fabric *fabric = fake_fabric_generate(shape, 1);

	return (struct scene){ .fabric = fabric, .home = fake_port(fabric, "node00000", 1) };
}

struct scene scene_from_text(const char *text)
{
	struct lr_topology *topology = NULL;
	struct lr_error error = { 0 };

	lr_parse_topology("text", text, strlen(text), &topology, &error);
	assert_string_equal(error.text, "");

	struct fake_fabric *fabric = fake_fabric_new(topology, 1);

	lr_topology_unref(topology);
	return (struct scene){ .fabric = fabric, .home = fake_port(fabric, "node00000", 1) };
}

void scene_end(struct scene *scene)
{
	if (scene->sm)
		test_manager_stop(scene->sm);
	assert_string_equal(scene->fabric->violations, "");
	fake_fabric_free(scene->fabric);
}

void scene_assert_works(struct scene *scene)
{
	if (!test_manager_wait_up(scene->sm, 300))
		fail_msg("the subnet does not come up:\n%s", scene->sm->log_text);
	assert_string_equal(fake_check_subnet(scene->home).text, "");
	assert_string_equal(scene->fabric->violations, "");
}

static uint32_t active_hosts(const struct scene *scene)
{
	uint32_t count = 0;

	for (uint32_t node = scene->fabric->switch_count; node < scene->fabric->node_count; node++)
		count += scene->fabric->nodes[node].ports[1].state == LR_STATE_ACTIVE;
	return count;
}

/* Follows the tables that the switches really hold. */
static bool arrives(struct fake_port *from, const struct fake_port *to)
{
	struct fake_port *at = from;

	for (uint32_t hops = 0; hops < 16 && at->plugged && at->state == LR_STATE_ACTIVE; hops++) {
		struct fake_node *next = at->peer->node;
		uint8_t out = fake_is_switch(next) && to->lid <= next->lft_top
				      ? *fake_lft(next, to->lid)
				      : 0;

		if (!out || out > next->facts.port_count)
			return at->peer == to;
		at = &next->ports[out];
	}
	return false;
}

void scene_assert_hosts_talk(const struct scene *scene, uint32_t count)
{
	struct fake_fabric *fabric = scene->fabric;

	assert_int_equal(active_hosts(scene), count);
	for (uint32_t a = fabric->switch_count; a < fabric->node_count; a++) {
		for (uint32_t b = fabric->switch_count; b < fabric->node_count; b++) {
			struct fake_port *from = &fabric->nodes[a].ports[1];
			struct fake_port *to = &fabric->nodes[b].ports[1];

			if (a != b && from->state == LR_STATE_ACTIVE &&
			    to->state == LR_STATE_ACTIVE)
				assert_true(arrives(from, to));
		}
	}
}

void scene_boot(struct scene *scene, const char *const *pairs)
{
	scene->sm = test_manager_start(scene->home, pairs);
	scene_assert_works(scene);
	/* Traps that had nowhere to go at first are still being repeated. */
	scene_run(scene, 3);
	scene_assert_works(scene);
}

void scene_run(struct scene *scene, uint32_t seconds)
{
	fake_clock_run(scene->fabric->clock, seconds * US_PER_S);
}

void scene_recount(struct scene *scene)
{
	memset(&scene->fabric->counts, 0, sizeof(scene->fabric->counts));
}

uint32_t scene_log_count(const struct scene *scene, const char *text)
{
	return test_manager_log_count(scene->sm, text);
}

void scene_assert_names_only(const struct scene *scene, const char *name, const char *text)
{
	const struct details *details = manager_snapshot(scene->sm->manager)->details;
	char *quoted = lr_format("\"%s", name);

	assert_int_equal(details->trouble_count, 1);
	assert_memory_equal(details->troubles[0].text, quoted, strlen(quoted));
	if (!strstr(details->troubles[0].text, text))
		fail_msg("expected \"%s\" in: %s", text, details->troubles[0].text);
	assert_int_equal(scene_log_count(scene, text), 1);
	free(quoted);
}

const char *scene_reload(struct scene *scene)
{
	static struct test_request request;

	manager_reload(scene->sm->manager, test_reply(&request));
	return test_manager_await(scene->sm, &request);
}

static uint32_t entries_to(struct fake_port *port)
{
	uint32_t count = 0;

	for (uint32_t lid = 1; lid <= port->node->lft_top; lid++)
		count += *fake_lft(port->node, lid) == port->number;
	return count;
}

uint32_t scene_routes_over(struct fake_port *port)
{
	return entries_to(port) + entries_to(port->peer);
}

uint64_t scene_lids(const struct scene *scene)
{
	uint64_t digest = 0;

	for (uint32_t i = 0; i < scene->fabric->port_count; i++)
		digest = digest * 65599 + scene->fabric->ports[i].lid;
	return digest;
}

uint64_t scene_tables(const struct scene *scene)
{
	uint64_t digest = 0;

	for (uint32_t sw = 0; sw < scene->fabric->switch_count; sw++)
		for (uint32_t lid = 1; lid <= scene->fabric->nodes[sw].lft_top; lid++)
			digest = digest * 65599 + *fake_lft(&scene->fabric->nodes[sw], lid);
	return digest;
}

uint32_t scene_findings(const struct scene *scene)
{
	return manager_snapshot(scene->sm->manager)->details->trouble_count;
}

void scene_start_and_run(struct scene *scene, const char *const *pairs)
{
	scene->sm = test_manager_start(scene->home, pairs);
	scene_run(scene, 100);
}

void scene_assert_at_rest(struct scene *scene)
{
	size_t logged = scene->sm->log_length;
	uint64_t tables = scene_tables(scene);

	scene_run(scene, 200);
	assert_string_equal(scene->sm->log_text + logged, "");
	assert_int_equal(scene_tables(scene), tables);
}
