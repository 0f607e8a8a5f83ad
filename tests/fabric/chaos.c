/*
 * Breaks small fabrics at random under one to three managers. No write may add a loop or be one
 * that hardware refuses, and afterwards each subnet must come to rest whole, under its best
 * manager. No step of a rebalancing may cost a fabric that delivers any of its routes. No port may
 * get the P_Key of a tenant that it is not in.
 *
 * What no manager can prevent is counted apart: see chaos_judge.c. It too must be gone at rest.
 *
 * Usage: chaos.test [FIRST [LAST]] runs those seeds. With TEST_LOG set, it tells each story, and
 * with TEST_LOG_WRITES each Set. With TEST_SICKLY set, every seed is a mesh whose nodes fall sick.
 */
#include "tests/fabric/chaos.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	SAMPLE_SEEDS = 40,
	FIRST_MESH = 4, /* among the shapes */
};

static double now_s(const struct chaos *chaos)
{
	return (double)loop_now_us(chaos->fabric->clock) / US_PER_S;
}

void chaos_tell(const struct chaos *chaos, const char *format, ...)
{
	va_list arguments;

	if (!getenv("TEST_LOG"))
		return;
	va_start(arguments, format);
	fprintf(stderr, "%10.6f --- ", now_s(chaos));
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
}

void chaos_fail(struct chaos *chaos, const char *what, const char *detail)
{
	chaos_tell(chaos, "FAILED: %s: %s", what, detail);
	if (!chaos->failure.text[0])
		lr_error_set(&chaos->failure, "at %.6f, %s: %s", now_s(chaos), what, detail);
}

static void vary_hardware(struct chaos *chaos)
{
	struct fake_fabric *fabric = chaos->fabric;
	bool mixed = !roll(chaos, 4);

	fabric->training_us = roll(chaos, 2) ? US_PER_S : 1 + roll(chaos, 10000);
	fabric->boot_us = US_PER_S;
	fabric->faults.instant_bounce = !roll(chaos, 4);
	fake_clock_set_job_time(fabric->clock, WORKER_ROUTING, 1U << roll(chaos, 18));
	fake_clock_set_job_time(fabric->clock, WORKER_STORE, 1U << roll(chaos, 15));
	for (uint32_t sw = 0; sw < fabric->switch_count; sw++) {
		fabric->nodes[sw].facts.enhanced_port0 = roll(chaos, 2);
		fabric->nodes[sw].ports[0].state = LR_STATE_INIT;
	}
	for (struct fake_port *port = fabric->ports;
	     mixed && port < fabric->ports + fabric->port_count; port++) {
		port->mtu_capability = 3 + roll(chaos, 3);
		port->vls = port->vl_capability = 1 + roll(chaos, 4);
	}
}

static void place_seats(struct chaos *chaos, bool with_tenants)
{
	uint32_t wanted = 1 + with_tenants + roll(chaos, MAX_SEATS - with_tenants);
	bool durable = roll(chaos, 4) ? with_tenants : !with_tenants;

	while (chaos->seat_count < wanted) {
		struct seat *seat = &chaos->seats[chaos->seat_count];
		const struct seat *other = chaos->seats;

		seat->port = roll(chaos, 5) ? &any_host(chaos)->ports[1] : any_switch(chaos)->ports;
		while (other->port != seat->port)
			other++;
		if (other != seat)
			continue;
		seat->folder = durable ? test_folder_new() : NULL;
		snprintf(seat->priority, sizeof(seat->priority), "%u",
			 (uint8_t)++chaos->seat_count);
	}
	if (durable && wanted == 1)
		chaos->lids = lr_alloc(chaos->fabric->port_count, sizeof(*chaos->lids));
}

static void admit_tenants(struct chaos *chaos)
{
	for (uint32_t i = 0; i < chaos->seat_count; i++)
		chaos->running[i] = &chaos->seats[i].running;
	chaos->m_key = "0x5ec2e7";
	chaos->tenants = chaos_tenants_new(
		chaos->fabric,
		(struct chaos_seats){ chaos->running, chaos->seat_count, chaos->seats[0].folder });
}

static void set_up(struct chaos *chaos, uint64_t seed)
{
	static const char *const shapes[] = {
		"fat-tree radix=4",
		"fat-tree radix=6 pods=3 hosts=2 parallel=2",
		"fat-tree levels=3 radix=4 pods=2",
		"ring switches=5 hosts=1",
		"torus sides=3x3 hosts=1",
		"random switches=8 degree=3 hosts=1 aggregation=1",
		"dragonfly size=3 global=1 hosts=1",
		"random switches=14 degree=3 hosts=1",
	};
	/* With several LIDs a port, a table has several blocks, which land one by one. */
	static const char *const lmcs[] = { "0", "0", "1", "3" };

	/* Meshes need their maps, so they have most to lose from a switch that refuses Sets. */
	bool sickly_mesh = seed % 5 == 2 || getenv("TEST_SICKLY"), with_tenants = seed % 7 < 3;

	chaos->shape = shapes[sickly_mesh ? FIRST_MESH + seed / 5 % (LR_COUNT(shapes) - FIRST_MESH)
					  : seed % LR_COUNT(shapes)];
	chaos->fabric = fake_fabric_generate(chaos->shape, seed);
	chaos->fabric->after_set = chaos_judge_write;
	chaos->fabric->after_set_context = chaos;
	chaos->waits = fake_waits_new(chaos->fabric);
	chaos->folder = test_folder_new();
	chaos->two_vls = seed % 3 == 0 && !sickly_mesh;
	chaos_configure(chaos);
	chaos->lmc = lmcs[roll(chaos, LR_COUNT(lmcs))];
	chaos->m_key = roll(chaos, 4) ? "0" : "0x5ec2e7";
	/* At level 1, the ports get keys of their own in the midst of it. */
	chaos->m_key_protection = seed % 7 < 2 ? "1" : "2";
	chaos->restless = seed % 2;
	chaos->sickly = seed % 10 == 9 || sickly_mesh;
	/* No trap tells that a node has recovered. */
	chaos->traps_only = seed % 10 == 8 && !chaos->sickly;
	vary_hardware(chaos);
	place_seats(chaos, with_tenants);
	if (with_tenants)
		admit_tenants(chaos);
	chaos_tell(chaos, "%s, LMC %s, M_Key %s, training %" PRIu64 " us", chaos->shape, chaos->lmc,
		   chaos->m_key, chaos->fabric->training_us);
}

/* Returns how many edits of tenants no failover could lose. */
static uint32_t tear_down(struct chaos *chaos)
{
	for (uint32_t i = 0; i < chaos->seat_count; i++) {
		chaos_clear_seat(&chaos->seats[i]);
		if (chaos->seats[i].folder)
			test_folder_free(chaos->seats[i].folder);
	}
	fake_waits_free(chaos->waits);
	fake_fabric_free(chaos->fabric);
	test_folder_free(chaos->folder);
	free(chaos->config_file);
	free(chaos->lids);
	return chaos->tenants ? chaos_tenants_free(chaos->tenants) : 0;
}

int main(int argc, char **argv)
{
	uint64_t first = argc > 1 ? strtoull(argv[1], NULL, 0) : 1;
	uint64_t last = argc > 2 ? strtoull(argv[2], NULL, 0) : argc > 1 ? first : SAMPLE_SEEDS;
	uint64_t failures = 0, writes = 0, step_writes = 0, edits = 0,
		 excused[EXCUSE_COUNT] = { 0 };

	for (uint64_t seed = first; seed <= last; seed++) {
		struct chaos chaos = { 0 };

		set_up(&chaos, seed);
		chaos_fill_seats(&chaos);
		chaos_rage(&chaos);
		chaos_come_to_rest(&chaos);
		if (chaos.fabric->violation_count)
			chaos_fail(&chaos, "hardware would object",
				   strtok(chaos.fabric->violations, "\n"));
		if (chaos.failure.text[0]) {
			printf("seed %" PRIu64 " (%u managers): %s\n", seed, chaos.seat_count,
			       chaos.failure.text);
			fflush(stdout);
			failures++;
		}
		writes += chaos.writes;
		step_writes += chaos.step_writes;
		for (int kind = 0; kind < EXCUSE_COUNT; kind++)
			excused[kind] += chaos.excused[kind];
		edits += tear_down(&chaos);
	}
	printf("seeds %" PRIu64 " to %" PRIu64 ": %" PRIu64 " writes checked, %" PRIu64
	       " of them for black holes, %" PRIu64 " seeds failed, %" PRIu64
	       " had a loop from a stray write, %" PRIu64 " from two masters, %" PRIu64
	       " a wrong Set after a stray Get, %" PRIu64 " a P_Key from a stray write; %" PRIu64
	       " edits of tenants were acknowledged in step\n",
	       first, last, writes, step_writes, failures, excused[STRAY_WRITE],
	       excused[TWO_MASTERS], excused[STRAY_GET], excused[STRAY_KEY], edits);
	return failures || !writes || (argc == 1 && (!step_writes || !edits)) ? EXIT_FAILURE
									      : EXIT_SUCCESS;
}
