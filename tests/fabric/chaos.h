/* One seed of the chaos test: its state, its events and its judge. */
#ifndef TESTS_CHAOS_H
#define TESTS_CHAOS_H

#include "tests/fabric/chaos_tenants.h"

enum { MAX_SEATS = 3 };

enum excuse { NO_EXCUSE, STRAY_WRITE, TWO_MASTERS, STRAY_GET, STRAY_KEY, EXCUSE_COUNT };

/* Where a manager runs, while it does. */
struct seat {
	struct fake_port *port;
	struct test_manager *running;
	struct test_request stop;
	bool stopping;
	char *folder;
	char priority[4];
	uint64_t strayed_in; /* the sweep in which a table of its went to the wrong switch, or 0 */
	uint64_t strays_at_rest; /* the fabric's count when it last was idle */
	uint32_t overwritten;	 /* switches, a bit each, that another master wrote beside it */
};

struct lids {
	uint16_t own;
	uint16_t stray; /* meant for another port */
};

struct chaos {
	struct fake_fabric *fabric;
	struct fake_waits *waits;
	const char *shape, *lmc, *m_key, *m_key_protection;
	char *folder, *config_file;
	struct seat seats[MAX_SEATS];
	uint32_t seat_count;
	struct test_manager **running[MAX_SEATS];
	struct chaos_tenants *tenants; /* or NULL */
	struct fake_port *drained;     /* last */
	struct lids *lids; /* by port, where one manager with a database must never move them */
	bool sickly;	   /* nodes also fall mute or refuse Sets */
	bool two_vls;	   /* an engine that needs them comes and goes */
	bool traps_only;   /* no periodic sweep, so no trap may be lost */
	bool restless;	   /* routes are rebalanced after one second */
	bool delivers;	   /* all of the subnet, when the step at hand began, and no event since */
	uint64_t writes, step_writes;
	uint32_t violations_seen;
	bool excused[EXCUSE_COUNT];
	struct lr_error failure; /* the first */
};

static inline uint32_t roll(struct chaos *chaos, uint32_t limit)
{
	return fake_random(chaos->fabric, limit);
}

static inline struct fake_node *any_switch(struct chaos *chaos)
{
	return &chaos->fabric->nodes[roll(chaos, chaos->fabric->switch_count)];
}

static inline struct fake_node *any_host(struct chaos *chaos)
{
	struct fake_fabric *fabric = chaos->fabric;

	return &fabric->nodes[fabric->switch_count +
			      roll(chaos, fabric->node_count - fabric->switch_count)];
}

static inline const struct manager_status *status_of(const struct seat *seat)
{
	return manager_status(seat->running->manager);
}

LR_PRINTF(2, 3) void chaos_tell(const struct chaos *chaos, const char *format, ...);
void chaos_fail(struct chaos *chaos, const char *what, const char *detail);

/* chaos_events.c */
void chaos_configure(struct chaos *chaos);
void chaos_fill_seats(struct chaos *chaos);
void chaos_clear_seat(struct seat *seat);
void chaos_rage(struct chaos *chaos);
void chaos_come_to_rest(struct chaos *chaos);

/* chaos_judge.c; a context is the struct chaos. */
void chaos_judge_write(void *context, const struct fake_write *write);
struct lr_error chaos_judge_rest(const struct chaos *chaos);
bool chaos_watch_for_steps(void *context);
void chaos_update_blindness(struct seat *seat);

#endif
