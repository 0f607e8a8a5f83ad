/* From readings of counters to totals and recent rises, round after round. */
#ifndef PERF_TALLY_H
#define PERF_TALLY_H

#include "model/counters.h"
#include "perf/pma.h"

/* A rise counts as recent for between one and two of these. */
enum { PERF_RECENT_S = 900 };

struct round {
	struct counter_table *table;
	struct baseline *baselines; /* indexed like the table */
};

struct counter_tally {
	struct round last, next;
	struct lr_topology *present; /* the latest round's, without the nodes that are away */
	uint64_t period_started_us;
	int64_t period_started_ms;
	bool new_period;
};

/* Makes `next`. Each of its ports must be carried over before it is read, and before the end. */
void tally_begin(struct counter_tally *tally, struct lr_topology *present, uint64_t now_us,
		 int64_t now_ms);
void tally_carry_over(struct counter_tally *tally, uint32_t port);
/*
 * What the agent whose first cabled port that is can do; all 0 if it must be asked. That is
 * so in each new period, which finds new firmware. Valid until the round ends.
 */
struct pma_abilities *tally_abilities(struct counter_tally *tally, uint32_t port);
/* Returns whether the total rose. `cleared` says that we have just reset some of its counters. */
bool tally_take(struct counter_tally *tally, uint32_t port, enum counter counter, uint64_t reading,
		bool wide, bool cleared);
void tally_finish_port(struct counter_tally *tally, uint32_t port, uint64_t now_us, int64_t now_ms);
/* `next` becomes `last`. */
void tally_end(struct counter_tally *tally, int64_t now_ms);
void tally_clear(struct counter_tally *tally);

#endif
