/*
 * A few pollers each take one agent at a time and read its ports in turn, so no node has more
 * than one request to answer, and a silent one costs a single timeout.
 */
#include "perf/perf.h"

#include "config/policy.h"
#include "mad/header.h"
#include "perf/pma.h"

#include <errno.h>
#include <stdlib.h>

/* More at a time bring their answers in fewer wake-ups. A quarter of the usual window stays free.
 */
enum { POLLERS = 12, FIRST_ROUND_DELAY_MS = 1000, SURVEY_PAUSE_MS = 1000 };
/* Where the routes are broken, a survey that waited for every agent would take hours. */
enum { MOST_SILENCES = 32 };

/* Waking up costs more than a query, so those of one such time leave together. */
#define BURST_US (100 * US_PER_MS)

enum round_kind { ROUND_POLL, ROUND_SURVEY, ROUND_SURVEY_AGAIN };

struct poller {
	struct perf *perf;
	struct loop_timer *timer;
	struct mad_address to;
	struct pma_abilities abilities;
	struct pma_abilities *remembered; /* for the next round */
	enum pma_request request;
	uint32_t port, last_port;
	uint32_t to_clear;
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
	enum round_kind kind;
	void (*surveyed)(void *context);
	struct counter_tally tally;
	struct poller pollers[POLLERS];
	uint32_t at_work;
	uint32_t next_port;
	uint32_t silences;
	uint64_t round_started_us;
	uint64_t next_send_us;
};

static void answered(void *context, const struct mad_reply *reply);

static void transmit(void *context)
{
	struct poller *poller = context;
	struct perf *perf = poller->perf;
	uint8_t mad[MAD_SIZE];

	pma_encode(mad, poller->request,
		   perf->tally.next.table->topology->ports[poller->port].number, poller->to_clear);
	perf->status.queries++;
	perf->status.resets += poller->request == PMA_CLEAR;
	mad_send_request(perf->port, &poller->to, mad, answered, poller);
}

static void ask(struct poller *poller, enum pma_request request)
{
	struct perf *perf = poller->perf;
	uint64_t now_us = loop_now_us(perf->loop), due_us = LR_MAX(now_us, perf->next_send_us);

	poller->request = request;
	if (perf->kind == ROUND_POLL)
		perf->next_send_us =
			due_us + 1 + (US_PER_S - 1) / perf->snapshot->config->counter_rate;
	due_us -= due_us % BURST_US;
	if (due_us > now_us)
		loop_timer_start(poller->timer, due_us - now_us);
	else
		transmit(poller);
}

static bool is_wanted(const struct perf *perf, uint32_t index)
{
	const struct counter_table *table = perf->tally.next.table;
	const struct lr_port *port = &table->topology->ports[index];

	if (port->peer == LR_NONE || perf->kind == ROUND_POLL)
		return port->peer != LR_NONE;
	return port->state == LR_STATE_ACTIVE && !table->topology->nodes[port->node].aggregation &&
	       (perf->kind == ROUND_SURVEY || counters_errors(&table->ports[index]));
}

/* Moves on to the first port to be read from `port`; false if the agent has no more. */
static bool seek_port(struct poller *poller, uint32_t port)
{
	while (port <= poller->last_port && !is_wanted(poller->perf, port))
		port++;
	poller->port = port;
	poller->cleared = false;
	return port <= poller->last_port;
}

static void give_up_agent(struct poller *poller)
{
	do
		poller->perf->tally.next.table->ports[poller->port].failing = true;
	while (seek_port(poller, poller->port + 1));
}

static void read_port(struct poller *poller)
{
	ask(poller, poller->abilities.narrow ? PMA_COUNTERS : PMA_WIDE_COUNTERS);
}

/* A switch answers for all its ports, and an adapter's port for itself. */
static bool start_visit(struct poller *poller)
{
	struct perf *perf = poller->perf;
	const struct snapshot *snapshot = perf->snapshot;
	const struct lr_topology *topology = perf->tally.next.table->topology;
	uint32_t first = perf->next_port, node = topology->ports[first].node;
	uint32_t end = lr_find_end(snapshot->topology, topology->ports[first].guid);
	const struct lr_end *agent = end == LR_NONE ? NULL : &snapshot->topology->ends[end];

	poller->last_port =
		first + (node < topology->switch_count ? topology->nodes[node].port_count : 0);
	while (perf->next_port <= poller->last_port)
		tally_carry_over(&perf->tally, perf->next_port++);
	if (!agent || agent->port == LR_NONE || !agent->lid || !seek_port(poller, first))
		return false;
	if (perf->kind != ROUND_POLL && perf->silences >= MOST_SILENCES) {
		give_up_agent(poller);
		return false;
	}
	poller->to = snapshot_address_of(snapshot, end);
	poller->remembered = tally_abilities(&perf->tally, poller->port);
	poller->abilities = *poller->remembered;
	if (poller->abilities.narrow || poller->abilities.wide)
		read_port(poller);
	else
		ask(poller, PMA_CLASS_INFO);
	return true;
}

static void await_round(struct perf *perf)
{
	uint64_t due_us =
		perf->round_started_us + perf->snapshot->config->counter_interval * US_PER_S;
	uint64_t now_us = loop_now_us(perf->loop);

	loop_timer_start(perf->round_timer, due_us > now_us ? due_us - now_us : 0);
}

static bool has_errors(const struct counter_table *table)
{
	for (uint32_t port = 0; port < table->topology->port_count; port++)
		if (counters_errors(&table->ports[port]))
			return true;
	return false;
}

static void tell_of_round(const struct perf *perf, struct counter_table *table)
{
	if (perf->callbacks.round_ended)
		perf->callbacks.round_ended(perf->callbacks.context, table);
}

static void end_round(struct perf *perf)
{
	tally_end(&perf->tally, loop_wall_ms(perf->loop));
	perf->status.rounds++;
	perf->status.last_round_us = loop_now_us(perf->loop) - perf->round_started_us;
	if (perf->kind == ROUND_POLL) {
		tell_of_round(perf, perf->tally.last.table);
		await_round(perf);
	} else if (perf->kind == ROUND_SURVEY && has_errors(perf->tally.last.table)) {
		perf->kind = ROUND_SURVEY_AGAIN;
		loop_timer_start(perf->round_timer, SURVEY_PAUSE_MS * US_PER_MS);
	} else {
		perf->surveyed(perf->callbacks.context);
	}
}

static void visit_next(struct poller *poller)
{
	struct perf *perf = poller->perf;

	while (perf->next_port < perf->tally.next.table->topology->port_count)
		if (start_visit(poller))
			return;
	if (!--perf->at_work)
		end_round(perf);
}

static void start_round(void *context)
{
	struct perf *perf = context;

	perf->round_started_us = loop_now_us(perf->loop);
	tally_begin(&perf->tally, perf->snapshot->topology, perf->round_started_us,
		    loop_wall_ms(perf->loop));
	perf->next_port = perf->silences = 0;
	perf->at_work = POLLERS;
	for (int i = 0; i < POLLERS; i++)
		visit_next(&perf->pollers[i]);
}

static void take_readings(struct poller *poller, const uint8_t *data, bool wide)
{
	struct perf *perf = poller->perf;
	const struct counter_table *table = perf->tally.next.table;
	const struct lr_port *port = &table->topology->ports[poller->port];
	uint32_t wanted = wide ? poller->abilities.wide : poller->abilities.narrow;
	uint32_t times_reset = table->ports[poller->port].times_reset;

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
		if (!(wanted >> counter & 1))
			continue;

		uint64_t reading = pma_read(data, counter, wide);

		if (!wide && reading > pma_ceiling(counter) / 2 && perf->kind == ROUND_POLL &&
		    perf->snapshot->config->perfmgr)
			poller->to_clear |= 1U << counter;
		if (tally_take(&perf->tally, poller->port, counter, reading, wide,
			       poller->cleared && !wide) &&
		    counter < ERROR_COUNTER_COUNT && perf->callbacks.changed)
			perf->callbacks.changed(
				perf->callbacks.context, table->topology->nodes[port->node].guid,
				port->number, counter, table->ports[poller->port].totals[counter]);
	}
	/* It may have rebooted, with other firmware. */
	if (table->ports[poller->port].times_reset != times_reset)
		*poller->remembered = (struct pma_abilities){ 0 };
}

static void next_port(struct poller *poller)
{
	if (seek_port(poller, poller->port + 1))
		read_port(poller);
	else
		visit_next(poller);
}

static void finish_port(struct poller *poller)
{
	struct perf *perf = poller->perf;

	tally_finish_port(&perf->tally, poller->port, loop_now_us(perf->loop),
			  loop_wall_ms(perf->loop));
	next_port(poller);
}

static void fail_port(struct poller *poller)
{
	poller->perf->tally.next.table->ports[poller->port].failing = true;
	next_port(poller);
}

static void counters_read(struct poller *poller)
{
	if (poller->to_clear && !poller->cleared)
		ask(poller, PMA_CLEAR);
	else if (poller->abilities.wide)
		ask(poller, PMA_WIDE_COUNTERS);
	else
		finish_port(poller);
}

/* `data` is NULL if the agent refused. */
static void carry_on(struct poller *poller, const uint8_t *data)
{
	switch (poller->request) {
	case PMA_CLASS_INFO:
		poller->abilities =
			pma_abilities(data, poller->perf->kind == ROUND_POLL ? COUNTER_COUNT
									     : ERROR_COUNTER_COUNT);
		if (data)
			*poller->remembered = poller->abilities;
		read_port(poller);
		break;
	case PMA_CLEAR:
		/* Read again, since an agent may say yes and clear nothing. */
		poller->cleared = true;
		ask(poller, PMA_COUNTERS);
		break;
	case PMA_COUNTERS:
		if (!data) {
			fail_port(poller);
			break;
		}
		poller->to_clear = 0;
		take_readings(poller, data, false);
		counters_read(poller);
		break;
	case PMA_WIDE_COUNTERS:
		if (data)
			take_readings(poller, data, true);
		if (data || poller->abilities.narrow & 1U << COUNTER_SYMBOL_ERRORS)
			finish_port(poller);
		else
			fail_port(poller);
		break;
	}
}

static bool follow_redirection(struct poller *poller, const struct mad_reply *reply)
{
	uint16_t pkey;

	poller->redirected = !poller->redirected && reply->error == -EREMOTEIO &&
			     reply->status == UMAD_STATUS_REDIRECT &&
			     pma_redirect(reply->data, &poller->to, &pkey);
	if (!poller->redirected)
		return false;
	poller->to.pkey_index =
		snapshot_pkey_index(poller->perf->snapshot, pkey & PKEY_BASE ? pkey : PKEY_DEFAULT);
	ask(poller, poller->request);
	return true;
}

static void answered(void *context, const struct mad_reply *reply)
{
	struct poller *poller = context;
	struct counter_table *table = poller->perf->tally.next.table;

	if (follow_redirection(poller, reply))
		return;

	bool good = !reply->error &&
		    (poller->request == PMA_CLASS_INFO ||
		     pma_port(reply->data) == table->topology->ports[poller->port].number);

	poller->perf->status.failures += !good;
	if (!good)
		*poller->remembered = (struct pma_abilities){ 0 };
	if (poller->request == PMA_WIDE_COUNTERS && reply->error == -EREMOTEIO &&
	    pma_lacks_attribute(reply->status)) {
		poller->abilities = pma_narrowed(poller->abilities);
		read_port(poller);
		return;
	}
	if (reply->error != -ETIMEDOUT) {
		carry_on(poller, good ? reply->data : NULL);
		return;
	}
	poller->perf->silences++;
	give_up_agent(poller);
	visit_next(poller);
}

struct perf *perf_new(struct loop *loop, struct mad_port *port,
		      const struct perf_callbacks *callbacks)
{
	struct perf *perf = lr_alloc(1, sizeof(*perf));

	perf->loop = loop;
	perf->port = port;
	perf->callbacks = *callbacks;
	perf->round_timer = loop_timer_new(loop, start_round, perf);
	for (struct poller *poller = perf->pollers; poller < perf->pollers + POLLERS; poller++)
		*poller = (struct poller){ .perf = perf,
					   .timer = loop_timer_new(loop, transmit, poller) };
	return perf;
}

void perf_free(struct perf *perf)
{
	if (!perf)
		return;
	perf_follow(perf, NULL);
	tally_clear(&perf->tally);
	for (int i = 0; i < POLLERS; i++)
		loop_timer_free(perf->pollers[i].timer);
	loop_timer_free(perf->round_timer);
	free(perf);
}

static void stop_polling(struct perf *perf)
{
	for (struct poller *poller = perf->pollers; poller < perf->pollers + POLLERS; poller++) {
		loop_timer_stop(poller->timer);
		mad_cancel(perf->port, poller);
		poller->redirected = false;
	}
	loop_timer_stop(perf->round_timer);
	tell_of_round(perf, NULL);
	if (!perf->tally.next.table)
		return;
	/* What this round has read and cleared is nowhere else. */
	while (perf->next_port < perf->tally.next.table->topology->port_count)
		tally_carry_over(&perf->tally, perf->next_port++);
	tally_end(&perf->tally, loop_wall_ms(perf->loop));
}

/* The totals outlast a short time as standby. After a long one, no rise would be recent. */
static void start_polling(struct perf *perf)
{
	if (loop_now_us(perf->loop) - perf->round_started_us > 2 * US_PER_S * PERF_RECENT_S)
		tally_clear(&perf->tally);
	loop_timer_start(perf->round_timer, FIRST_ROUND_DELAY_MS * US_PER_MS);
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
		start_polling(perf);
	else if (perf->snapshot && perf->tally.last.table && !perf->tally.next.table)
		await_round(perf); /* the interval may have changed */
	snapshot_unref(before);
}

void perf_survey(struct perf *perf, struct snapshot *snapshot, void (*done)(void *context))
{
	perf->surveyed = done;
	perf->snapshot = snapshot_ref(snapshot);
	perf->kind = ROUND_SURVEY;
	start_round(perf);
}

struct counter_table *perf_counters(const struct perf *perf)
{
	return perf->snapshot ? perf->tally.last.table : NULL;
}

struct perf_status perf_status(const struct perf *perf)
{
	return perf->status;
}
