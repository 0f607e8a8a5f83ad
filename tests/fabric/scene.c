#include "tests/fabric/scene.h"

#include "libroute/formats/topology_file.h"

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
