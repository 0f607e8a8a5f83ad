/* Which cables are put on hold when many go down together. */
#include "tests/fabric/room.h"

static const char two_levels[] = "fat-tree radix=12";

static void power_cycles_put_no_cable_on_hold(void **state)
{
	struct room *room = room_new(two_levels);

	(void)state;
	scene_boot(&room->scene, SETTINGS("flap_window", "600", "flap_hold", "600"));
	for (int round = 0; round < 3; round++) {
		struct nodes leaves = room_pick(room, "leaf", 1),
			     spines = room_pick(room, "spine", 2);

		room_power_off(&spines);
		room_settle(room);
		room_power_off(&leaves);
		room_settle(room);
		room_power_on(room, &spines, 2);
		room_power_on(room, &leaves, 4);
	}
	assert_int_equal(scene_log_count(&room->scene, "keeps going down"), 0);
	room_assert_heals(room);
	room_end(room);
}

static uint32_t count_unused(struct fake_port *const *ports, uint32_t count)
{
	uint32_t unused = 0;

	for (uint32_t i = 0; i < count; i++)
		unused += !scene_routes_over(ports[i]);
	return unused;
}

static void only_so_many_cables_are_held(void **state)
{
	struct room *room = room_new(two_levels);
	struct nodes leaves = room_pick(room, "leaf", 1);
	struct fake_port *ports[5 * 11];

	(void)state;
	for (uint32_t i = 0; i < LR_COUNT(ports); i++)
		ports[i] = &leaves.at[i / 5]->ports[12 - i % 5];
	scene_boot(&room->scene, NULL);
	for (int round = 0; round < 3; round++)
		room_flap(room, ports, LR_COUNT(ports));
	room_settle(room);
	/* A tenth of the 72 trunks, and no more than half of any leaf's. */
	assert_int_equal(count_unused(ports, LR_COUNT(ports)), 7);
	for (uint32_t i = 0; i < LR_COUNT(ports); i += 5)
		assert_in_range(count_unused(ports + i, 5), 0, 3);
	room_end(room);
}

static void a_spine_that_keeps_rebooting_is_held_in_the_end(void **state)
{
	struct room *room = room_new("fat-tree radix=24 hosts=1");
	struct nodes spine = room_pick(room, "spine", 12);

	(void)state;
	scene_boot(&room->scene, NULL);
	for (int round = 0; round < 6; round++) {
		room_power_off(&spine);
		room_settle(room);
		room_power_on(room, &spine, 1);
	}

	struct fake_port *ports[24];

	for (uint32_t i = 0; i < LR_COUNT(ports); i++)
		ports[i] = &spine.at[0]->ports[i + 1];
	assert_int_equal(count_unused(ports, LR_COUNT(ports)), 23);
	room_end(room);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(power_cycles_put_no_cable_on_hold),
		cmocka_unit_test(only_so_many_cables_are_held),
		cmocka_unit_test(a_spine_that_keeps_rebooting_is_held_in_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
