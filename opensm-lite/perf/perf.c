/*
 * A few visitors each take one agent at a time and read its ports in turn, so no node has more
 * than one request to answer, and a silent one costs a single timeout.
 */
#include "perf/perf.h"

#include "config/policy.h"
#include "mad/header.h"
#include "perf/pma.h"

#include <errno.h>
#include <stdlib.h>

enum { VISITORS = 8, FIRST_ROUND_DELAY_MS = 1000, BYTES_PER_DATA_UNIT = 4 };

/* What we need to tell a port's next rise. */
struct baseline {
	uint64_t readings[COUNTER_COUNT];
	uint32_t this_period[ERROR_COUNTER_COUNT];
	uint32_t known; /* the counters that have a reading */
	uint32_t wide;	/* those whose reading is a wide one */
	uint64_t read_us;
};

struct round {
	struct counter_table *table;
	struct baseline *baselines; /* indexed like the table */
};

struct visitor {
	struct perf *perf;
	struct loop_timer *timer;
	struct mad_address to;
	struct pma_abilities abilities;
	enum pma_request request;
	uint32_t port, last_port;
	uint32_t to_clear;
	uint64_t sent_before, received_before;
	bool cleared;	 /* this port, on this visit */
	bool redirected; /* this request */
};

struct perf {
	struct loop *loop;
	struct mad_port *port;
	struct perf_callbacks callbacks;
	struct perf_status status;
	struct snapshot *snapshot; /* the latest; a round keeps the topology that it began with */
	struct loop_timer *round_timer;
	struct round last, next;
	struct visitor visitors[VISITORS];
	uint32_t visiting;
	uint32_t next_end;
	uint64_t round_started_us;
	uint64_t next_send_us;
	uint64_t period_started_us;
	int64_t period_started_ms;
	bool new_period;
};

static void answered(void *context, const struct mad_reply *reply);

static void round_clear(struct round *round)
{
	counter_table_unref(round->table);
	free(round->baselines);
	*round = (struct round){ 0 };
}

static void transmit(void *context)
{
	struct visitor *visitor = context;
	struct perf *perf = visitor->perf;
	uint8_t mad[MAD_SIZE];

	pma_encode(mad, visitor->request, perf->next.table->topology->ports[visitor->port].number,
		   visitor->to_clear);
	perf->status.queries++;
	perf->status.resets += visitor->request == PMA_CLEAR;
	mad_send_request(perf->port, &visitor->to, mad, answered, visitor);
}

static void ask(struct visitor *visitor, enum pma_request request)
{
	struct perf *perf = visitor->perf;
	uint64_t now_us = loop_now_us(perf->loop), due_us = LR_MAX(now_us, perf->next_send_us);
	uint32_t rate = perf->snapshot->config->counter_rate;

	visitor->request = request;
	perf->next_send_us = due_us + (US_PER_S + rate - 1) / rate;
	loop_timer_start(visitor->timer, due_us - now_us);
}

/* In the table of our own port, where a full membership is better than a limited one. */
static uint16_t pkey_index(const struct snapshot *snapshot, uint16_t pkey)
{
	const struct details *details = snapshot->details;
	const struct port_detail *port =
		&details->ports[snapshot->topology->ends[snapshot->local_end].port];
	uint16_t found = 0;

	for (uint16_t i = 0; i < port->pkey_count; i++) {
		uint16_t held = details->pkeys[port->first_pkey + i];

		if (held == (pkey | PKEY_FULL))
			return i;
		if (held == (pkey & PKEY_BASE))
			found = i;
	}
	return found;
}

static void carry_over(struct perf *perf, uint32_t port)
{
	const struct round *last = &perf->last;
	struct port_counters *counters = &perf->next.table->ports[port];
	struct baseline *baseline = &perf->next.baselines[port];
	uint32_t old = last->table
			       ? counters_match_port(last->table, perf->next.table->topology, port)
			       : LR_NONE;

	if (old == LR_NONE || !last->baselines[old].known)
		return;
	*counters = last->table->ports[old];
	*baseline = last->baselines[old];
	counters->transmit_rate = counters->receive_rate = 0;
	counters->failing = false;
	if (perf->new_period) {
		memcpy(counters->recent, baseline->this_period, sizeof(counters->recent));
		memset(baseline->this_period, 0, sizeof(baseline->this_period));
	}
}

/* Moves on to the first cabled port from `port`; false if the agent has no more. */
static bool seek_port(struct visitor *visitor, uint32_t port)
{
	const struct counter_table *table = visitor->perf->next.table;

	while (port <= visitor->last_port && table->topology->ports[port].peer == LR_NONE)
		port++;
	if (port > visitor->last_port)
		return false;
	visitor->port = port;
	visitor->cleared = false;
	visitor->sent_before = table->ports[port].totals[COUNTER_TRANSMIT_BYTES];
	visitor->received_before = table->ports[port].totals[COUNTER_RECEIVE_BYTES];
	return true;
}

/* A switch answers for all its ports, and an adapter's port for itself. */
static bool start_visit(struct visitor *visitor, const struct lr_end *end)
{
	struct perf *perf = visitor->perf;
	const struct snapshot *snapshot = perf->snapshot;
	const struct lr_topology *topology = perf->next.table->topology;
	uint32_t now = lr_find_end(snapshot->topology, end->guid);

	if (end->port == LR_NONE)
		return false;
	visitor->last_port =
		end->port + (end->kind == LR_DEST_SWITCH ? topology->nodes[end->sw].port_count : 0);
	for (uint32_t port = end->port; port <= visitor->last_port; port++)
		carry_over(perf, port);
	if (now == LR_NONE || snapshot->topology->ends[now].port == LR_NONE ||
	    !snapshot->topology->ends[now].lid || !seek_port(visitor, end->port))
		return false;
	visitor->to = (struct mad_address){
		.qp = 1,
		.qkey = UMAD_QKEY,
		.lid = lr_path_dlid(snapshot->routes, snapshot->local_end, now),
		.sl = lr_path_sl(snapshot->routes, snapshot->local_end, now),
		.pkey_index = pkey_index(snapshot, PKEY_DEFAULT),
	};
	ask(visitor, PMA_CLASS_INFO);
	return true;
}

static void await_round(struct perf *perf)
{
	uint64_t due_us =
		perf->round_started_us + perf->snapshot->config->counter_interval * US_PER_S;
	uint64_t now_us = loop_now_us(perf->loop);

	loop_timer_start(perf->round_timer, due_us > now_us ? due_us - now_us : 0);
}

static void end_round(struct perf *perf)
{
	round_clear(&perf->last);
	perf->last = perf->next;
	perf->next = (struct round){ 0 };
	perf->last.table->wall_ms = loop_wall_ms(perf->loop);
	perf->status.rounds++;
	perf->status.last_round_us = loop_now_us(perf->loop) - perf->round_started_us;
	await_round(perf);
}

static void visit_next(struct visitor *visitor)
{
	struct perf *perf = visitor->perf;
	const struct lr_topology *topology = perf->next.table->topology;

	while (perf->next_end < topology->end_count)
		if (start_visit(visitor, &topology->ends[perf->next_end++]))
			return;
	if (!--perf->visiting)
		end_round(perf);
}

static void start_round(void *context)
{
	struct perf *perf = context;
	struct counter_table *table = counter_table_new(perf->snapshot->topology);
	const struct counter_table *last = perf->last.table;
	int64_t now_ms = loop_wall_ms(perf->loop);

	perf->round_started_us = loop_now_us(perf->loop);
	perf->new_period = !last || perf->round_started_us - perf->period_started_us >=
					    PERF_RECENT_S * US_PER_S;
	table->recent_since_ms = !last		    ? now_ms
				 : perf->new_period ? perf->period_started_ms
						    : last->recent_since_ms;
	if (perf->new_period) {
		perf->period_started_us = perf->round_started_us;
		perf->period_started_ms = last ? last->wall_ms : now_ms;
	}
	perf->next = (struct round){ table, lr_alloc(table->topology->port_count,
						     sizeof(struct baseline)) };
	perf->next_end = 0;
	perf->visiting = VISITORS;
	for (int i = 0; i < VISITORS; i++)
		visit_next(&perf->visitors[i]);
}

static void add_rise(uint32_t *sum, uint64_t rise)
{
	*sum = *sum + LR_MIN(rise, UINT32_MAX - *sum);
}

/* Counters stop when full and never wrap, so one that fell was reset: by us, a tool or a reboot. */
static void take_reading(struct visitor *visitor, enum counter counter, uint64_t reading, bool wide)
{
	struct perf *perf = visitor->perf;
	const struct lr_topology *topology = perf->next.table->topology;
	const struct lr_port *port = &topology->ports[visitor->port];
	struct port_counters *counters = &perf->next.table->ports[visitor->port];
	struct baseline *baseline = &perf->next.baselines[visitor->port];
	uint32_t bit = 1U << counter;
	bool known = baseline->known & bit, was_wide = baseline->wide & bit;
	uint64_t before = baseline->readings[counter];
	uint64_t rise = known && was_wide != wide ? 0
			: reading < before	  ? reading
						  : reading - before;
	bool is_data = counter == COUNTER_TRANSMIT_BYTES || counter == COUNTER_RECEIVE_BYTES;

	counters->totals[counter] += is_data ? rise * BYTES_PER_DATA_UNIT : rise;
	baseline->readings[counter] = reading;
	baseline->known |= bit;
	baseline->wide = wide ? baseline->wide | bit : baseline->wide & ~bit;
	if (!wide && reading == pma_ceiling(counter))
		counters->saturated |= bit;
	if (!wide && reading > pma_ceiling(counter) / 2)
		visitor->to_clear |= bit;
	if (!rise || counter >= ERROR_COUNTER_COUNT)
		return;
	if (known) {
		add_rise(&counters->recent[counter], rise);
		add_rise(&baseline->this_period[counter], rise);
	}
	perf->callbacks.changed(perf->callbacks.context, topology->nodes[port->node].guid,
				port->number, counter, counters->totals[counter]);
}

static void take_readings(struct visitor *visitor, const uint8_t *data, bool wide)
{
	uint32_t wanted = wide ? visitor->abilities.wide : visitor->abilities.narrow;

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		if (wanted >> counter & 1)
			take_reading(visitor, counter, pma_read(data, counter, wide), wide);
}

static uint64_t per_second(uint64_t amount, uint64_t elapsed_us)
{
	double rate = (double)amount * US_PER_S / (double)LR_MAX(elapsed_us, 1);

	return rate < (double)INT64_MAX ? (uint64_t)rate : INT64_MAX;
}

static void note_rates(struct visitor *visitor)
{
	struct perf *perf = visitor->perf;
	struct port_counters *counters = &perf->next.table->ports[visitor->port];
	struct baseline *baseline = &perf->next.baselines[visitor->port];
	uint64_t now_us = loop_now_us(perf->loop), elapsed_us = now_us - baseline->read_us;

	if (counters->read_ms) {
		counters->transmit_rate =
			per_second(counters->totals[COUNTER_TRANSMIT_BYTES] - visitor->sent_before,
				   elapsed_us);
		counters->receive_rate = per_second(counters->totals[COUNTER_RECEIVE_BYTES] -
							    visitor->received_before,
						    elapsed_us);
	}
	counters->read_ms = loop_wall_ms(perf->loop);
	baseline->read_us = now_us;
}

static void read_port(struct visitor *visitor)
{
	ask(visitor, visitor->abilities.narrow ? PMA_COUNTERS : PMA_WIDE_COUNTERS);
}

static void next_port(struct visitor *visitor)
{
	if (seek_port(visitor, visitor->port + 1))
		read_port(visitor);
	else
		visit_next(visitor);
}

static void finish_port(struct visitor *visitor)
{
	note_rates(visitor);
	next_port(visitor);
}

static void fail_port(struct visitor *visitor)
{
	visitor->perf->next.table->ports[visitor->port].failing = true;
	next_port(visitor);
}

static void counters_read(struct visitor *visitor)
{
	if (visitor->to_clear && !visitor->cleared)
		ask(visitor, PMA_CLEAR);
	else if (visitor->abilities.wide)
		ask(visitor, PMA_WIDE_COUNTERS);
	else
		finish_port(visitor);
}

/* `data` is NULL if the agent refused. */
static void carry_on(struct visitor *visitor, const uint8_t *data)
{
	switch (visitor->request) {
	case PMA_CLASS_INFO:
		visitor->abilities = pma_abilities(data);
		read_port(visitor);
		break;
	case PMA_CLEAR:
		/* Read again, since an agent may say yes and clear nothing. */
		visitor->cleared = true;
		ask(visitor, PMA_COUNTERS);
		break;
	case PMA_COUNTERS:
		if (!data) {
			fail_port(visitor);
			break;
		}
		visitor->to_clear = 0;
		take_readings(visitor, data, false);
		counters_read(visitor);
		break;
	case PMA_WIDE_COUNTERS:
		if (data)
			take_readings(visitor, data, true);
		if (data || visitor->abilities.narrow & 1U << COUNTER_SYMBOL_ERRORS)
			finish_port(visitor);
		else
			fail_port(visitor);
		break;
	}
}

static bool follow_redirection(struct visitor *visitor, const struct mad_reply *reply)
{
	uint16_t pkey;

	visitor->redirected = !visitor->redirected && reply->error == -EREMOTEIO &&
			      reply->status == UMAD_STATUS_REDIRECT &&
			      pma_redirect(reply->data, &visitor->to, &pkey);
	if (!visitor->redirected)
		return false;
	visitor->to.pkey_index =
		pkey_index(visitor->perf->snapshot, pkey & PKEY_BASE ? pkey : PKEY_DEFAULT);
	ask(visitor, visitor->request);
	return true;
}

static void answered(void *context, const struct mad_reply *reply)
{
	struct visitor *visitor = context;
	struct counter_table *table = visitor->perf->next.table;

	if (follow_redirection(visitor, reply))
		return;

	bool good = !reply->error &&
		    (visitor->request == PMA_CLASS_INFO ||
		     pma_port(reply->data) == table->topology->ports[visitor->port].number);

	visitor->perf->status.failures += !good;
	if (visitor->request == PMA_WIDE_COUNTERS && reply->error == -EREMOTEIO &&
	    pma_lacks_attribute(reply->status)) {
		visitor->abilities = pma_narrowed(visitor->abilities);
		read_port(visitor);
		return;
	}
	if (reply->error != -ETIMEDOUT) {
		carry_on(visitor, good ? reply->data : NULL);
		return;
	}
	do
		table->ports[visitor->port].failing = true;
	while (seek_port(visitor, visitor->port + 1));
	visit_next(visitor);
}

struct perf *perf_new(struct loop *loop, struct mad_port *port,
		      const struct perf_callbacks *callbacks)
{
	struct perf *perf = lr_alloc(1, sizeof(*perf));

	perf->loop = loop;
	perf->port = port;
	perf->callbacks = *callbacks;
	perf->round_timer = loop_timer_new(loop, start_round, perf);
	for (struct visitor *visitor = perf->visitors; visitor < perf->visitors + VISITORS;
	     visitor++)
		*visitor = (struct visitor){ .perf = perf,
					     .timer = loop_timer_new(loop, transmit, visitor) };
	return perf;
}

void perf_free(struct perf *perf)
{
	if (!perf)
		return;
	perf_follow(perf, NULL);
	for (int i = 0; i < VISITORS; i++)
		loop_timer_free(perf->visitors[i].timer);
	loop_timer_free(perf->round_timer);
	free(perf);
}

static void stop_polling(struct perf *perf)
{
	for (struct visitor *visitor = perf->visitors; visitor < perf->visitors + VISITORS;
	     visitor++) {
		loop_timer_stop(visitor->timer);
		mad_cancel(perf->port, visitor);
		visitor->redirected = false;
	}
	loop_timer_stop(perf->round_timer);
	round_clear(&perf->next);
	round_clear(&perf->last);
}

void perf_follow(struct perf *perf, struct snapshot *snapshot)
{
	struct snapshot *before = perf->snapshot;

	perf->status.polling =
		snapshot && snapshot->config->counter_interval && snapshot->config->sweep_interval;
	perf->snapshot = perf->status.polling ? snapshot_ref(snapshot) : NULL;
	if (before && !perf->snapshot)
		stop_polling(perf);
	else if (!before && perf->snapshot)
		loop_timer_start(perf->round_timer, FIRST_ROUND_DELAY_MS * US_PER_MS);
	else if (perf->snapshot && perf->last.table && !perf->next.table)
		await_round(perf); /* the interval may have changed */
	snapshot_unref(before);
}

struct counter_table *perf_counters(const struct perf *perf)
{
	return perf->last.table;
}

struct perf_status perf_status(const struct perf *perf)
{
	return perf->status;
}
