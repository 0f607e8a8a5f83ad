#include "perf/tally.h"

#include "base/loop.h"

#include <stdlib.h>
#include <string.h>

enum { BYTES_PER_DATA_UNIT = 4 };
enum {
	IN_HISTORY = ((1 << ERROR_COUNTER_COUNT) - 1) | 1 << COUNTER_TRANSMIT_BYTES |
		     1 << COUNTER_TRANSMIT_WAIT
};

/* What we need to tell a port's next rise. */
struct baseline {
	uint64_t readings[COUNTER_COUNT];
	uint32_t this_period[ERROR_COUNTER_COUNT];
	uint32_t full_this_period;
	uint32_t wide; /* the counters whose reading is a wide one */
	uint64_t read_us, sent, received, waited, link_downs;
	struct pma_abilities abilities;
	bool drained;
};

static void round_clear(struct round *round)
{
	counter_table_unref(round->table);
	free(round->baselines);
	*round = (struct round){ 0 };
}

void tally_begin(struct counter_tally *tally, struct lr_topology *present, uint64_t now_us,
		 int64_t now_ms)
{
	const struct counter_table *last = tally->last.table;
	struct lr_topology *topology = present == tally->present ? lr_topology_ref(last->topology)
								 : counters_topology(last, present);
	struct counter_table *table = counter_table_new(topology);

	tally->new_period = !last || now_us - tally->period_started_us >= PERF_RECENT_S * US_PER_S;
	table->recent_since_ms = !last		     ? now_ms
				 : tally->new_period ? tally->period_started_ms
						     : last->recent_since_ms;
	if (tally->new_period) {
		tally->period_started_us = now_us;
		tally->period_started_ms = last ? last->wall_ms : now_ms;
	}
	tally->next =
		(struct round){ table, lr_alloc(topology->port_count, sizeof(struct baseline)) };
	lr_topology_unref(topology);
	lr_topology_unref(tally->present);
	tally->present = lr_topology_ref(present);
}

void tally_carry_over(struct counter_tally *tally, uint32_t port)
{
	const struct round *last = &tally->last;
	const struct lr_topology *topology = tally->next.table->topology;
	struct port_counters *counters = &tally->next.table->ports[port];
	struct baseline *baseline = &tally->next.baselines[port];
	const struct port_counters *old = counters_find(last->table, topology, port);

	if (!old)
		return;
	*counters = *old;
	*baseline = last->baselines[old - last->table->ports];
	counters->transmit_rate = counters->receive_rate = counters->wait_rate = 0;
	counters->failing &= topology->ports[port].peer != LR_NONE;
	if (tally->new_period) {
		memcpy(counters->recent, baseline->this_period, sizeof(counters->recent));
		memset(baseline->this_period, 0, sizeof(baseline->this_period));
		counters->recently_full = baseline->full_this_period;
		baseline->full_this_period = 0;
		baseline->abilities = (struct pma_abilities){ 0 };
	}
}

struct pma_abilities *tally_abilities(struct counter_tally *tally, uint32_t port)
{
	return &tally->next.baselines[port].abilities;
}

static void add_rise(uint32_t *sum, uint64_t rise)
{
	*sum = *sum + LR_MIN(rise, UINT32_MAX - *sum);
}

/* Counters stop when full and never wrap, so one that fell was reset: by us, a tool or a reboot. */
bool tally_take(struct counter_tally *tally, uint32_t port, enum counter counter, uint64_t reading,
		bool wide, bool cleared)
{
	struct port_counters *counters = &tally->next.table->ports[port];
	struct baseline *baseline = &tally->next.baselines[port];
	uint32_t bit = 1U << counter;
	bool known = counters->known & bit, was_wide = baseline->wide & bit;
	uint64_t before = baseline->readings[counter];
	uint64_t rise = known && was_wide != wide ? 0
			: reading < before	  ? reading
						  : reading - before;
	bool is_data = counter == COUNTER_TRANSMIT_BYTES || counter == COUNTER_RECEIVE_BYTES;

	counters->totals[counter] += is_data ? rise * BYTES_PER_DATA_UNIT : rise;
	counters->times_reset +=
		bit & IN_HISTORY && known && (was_wide != wide || (reading < before && !cleared));
	baseline->readings[counter] = reading;
	counters->known |= bit;
	baseline->wide = wide ? baseline->wide | bit : baseline->wide & ~bit;
	if (reading == (wide ? UINT64_MAX : pma_ceiling(counter))) {
		counters->times_full += (bit & IN_HISTORY) != 0;
		counters->saturated |= bit;
		counters->recently_full |= bit;
		baseline->full_this_period |= bit;
	}
	if (known && counter < ERROR_COUNTER_COUNT) {
		add_rise(&counters->recent[counter], rise);
		add_rise(&baseline->this_period[counter], rise);
	}
	return rise;
}

static uint64_t per_second(uint64_t amount, uint64_t elapsed_us)
{
	double rate = (double)amount * US_PER_S / (double)LR_MAX(elapsed_us, 1);

	return rate < (double)INT64_MAX ? (uint64_t)rate : INT64_MAX;
}

/* A drained link that went down was rebooted or replaced: its errors so far say nothing of it now.
 */
static void excuse_maintenance(struct port_counters *counters, struct baseline *baseline,
			       bool drained)
{
	if ((drained || baseline->drained) &&
	    counters->totals[COUNTER_LINK_DOWNS] != baseline->link_downs) {
		memset(counters->recent, 0, sizeof(counters->recent));
		memset(baseline->this_period, 0, sizeof(baseline->this_period));
	}
	baseline->link_downs = counters->totals[COUNTER_LINK_DOWNS];
	baseline->drained = drained;
}

void tally_finish_port(struct counter_tally *tally, uint32_t port, uint64_t now_us, int64_t now_ms)
{
	struct port_counters *counters = &tally->next.table->ports[port];
	struct baseline *baseline = &tally->next.baselines[port];
	uint64_t sent = counters->totals[COUNTER_TRANSMIT_BYTES];
	uint64_t received = counters->totals[COUNTER_RECEIVE_BYTES];
	uint64_t waited = counters->totals[COUNTER_TRANSMIT_WAIT];

	if (counters->read_ms) {
		counters->wait_rate =
			per_second(waited - baseline->waited, now_us - baseline->read_us);
		counters->transmit_rate =
			per_second(sent - baseline->sent, now_us - baseline->read_us);
		counters->receive_rate =
			per_second(received - baseline->received, now_us - baseline->read_us);
	}
	excuse_maintenance(counters, baseline, lr_is_drained(tally->next.table->topology, port));
	counters->read_ms = now_ms;
	counters->failing = false;
	baseline->read_us = now_us;
	baseline->sent = sent;
	baseline->received = received;
	baseline->waited = waited;
}

void tally_end(struct counter_tally *tally, int64_t now_ms)
{
	round_clear(&tally->last);
	tally->last = tally->next;
	tally->next = (struct round){ 0 };
	tally->last.table->wall_ms = now_ms;
}

void tally_clear(struct counter_tally *tally)
{
	round_clear(&tally->last);
	round_clear(&tally->next);
	lr_topology_unref(tally->present);
	tally->present = NULL;
}
