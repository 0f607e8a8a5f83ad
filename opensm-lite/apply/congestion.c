#include "apply/congestion.h"

#include "apply/cc_messages.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
	SHARE_OF_WINDOW = 8, /* counters and Reports use the same one */
	FIRST_RETRY_S = 5,
	MOST_DOUBLINGS = 7,
	SILENT_ROUNDS = 4, /* before a device that has never answered is taken to lack the class */
};

enum outcome { PENDING, PROGRAMMED, TABLE_CUT, UNSUPPORTED, SILENT, REFUSED, OUTCOME_COUNT };

/* An adapter's port, or a switch. */
struct agent {
	uint64_t port_guid;
	struct congestion *congestion;
	struct agent *prev, *next; /* while it waits for its turn */
	enum { IDLE, WAITING, AT_WORK } stage;
	enum outcome outcome;
	uint32_t answers; /* in this round */
	uint32_t failures;
	uint32_t blocks; /* of the table, that it gets */
	bool is_switch;
	bool advertises;
	bool present;
	UT_hash_handle hh;
};

struct congestion {
	struct log *log;
	struct mad_port *port;
	void (*limits_changed)(void *context);
	void *context;
	struct snapshot *snapshot;
	struct cc_messages messages;
	struct agent *agents, *waiting;
	struct loop_timer *retry_timer;
	struct loop_timer *done_timer;
	void (*done)(void *context);
	void *done_context;
	uint32_t at_work;
	uint32_t logged[OUTCOME_COUNT];
	bool limits_are_stale;
};

static void answered(void *context, const struct mad_reply *reply);

/* CongestionInfo; then an adapter's table, into which its setting points; then the setting. */
static void send_next(struct agent *agent)
{
	struct congestion *congestion = agent->congestion;
	const struct cc_messages *messages = &congestion->messages;
	const struct snapshot *snapshot = congestion->snapshot;
	struct mad_address to =
		snapshot_address_of(snapshot, lr_find_end(snapshot->topology, agent->port_guid));
	bool table = agent->answers && agent->answers <= agent->blocks;
	uint8_t mad[MAD_SIZE];

	memcpy(mad,
	       !agent->answers	  ? messages->get_info
	       : table		  ? messages->set_table[agent->answers - 1]
	       : agent->is_switch ? messages->set_switch
				  : messages->set_adapter,
	       MAD_SIZE);
	if (table && agent->blocks < messages->table_blocks)
		cc_cut_table(mad, agent->blocks);
	mad_send_request(congestion->port, &to, mad, answered, agent);
}

static bool deserves_retry(const struct agent *agent)
{
	return agent->outcome == REFUSED ||
	       (agent->outcome == SILENT && agent->failures < SILENT_ROUNDS);
}

static void end_wait(void *context)
{
	struct congestion *congestion = context;
	void (*done)(void *context) = congestion->done;

	if (!done || congestion->at_work)
		return;
	congestion->done = NULL;
	done(congestion->done_context);
}

static void end_round(struct congestion *congestion)
{
	uint32_t counts[OUTCOME_COUNT] = { 0 }, least_failures = UINT32_MAX;

	for (const struct agent *agent = congestion->agents; agent; agent = agent->hh.next) {
		counts[agent->outcome]++;
		if (deserves_retry(agent))
			least_failures = LR_MIN(least_failures, agent->failures);
	}
	if (memcmp(counts, congestion->logged, sizeof(counts)) != 0)
		log_say(congestion->log, LOG_INFO,
			"congestion control is set on %u ports; %u lack it, %u refuse it, and %u "
			"lack it or have another cc_key",
			counts[PROGRAMMED] + counts[TABLE_CUT], counts[UNSUPPORTED],
			counts[REFUSED], counts[SILENT]);
	memcpy(congestion->logged, counts, sizeof(counts));
	loop_timer_start(congestion->done_timer, 0);
	if (least_failures != UINT32_MAX)
		loop_timer_start(congestion->retry_timer,
				 FIRST_RETRY_S * US_PER_S
					 << LR_MIN(least_failures - 1, MOST_DOUBLINGS));
}

static void take_turn(struct congestion *congestion)
{
	const struct config *config = congestion->snapshot->config;
	uint32_t window = LR_MAX(1, LR_MIN(config->cc_max_outstanding_mads,
					   config->max_wire_smps / SHARE_OF_WINDOW));

	while (congestion->waiting && congestion->at_work < window) {
		struct agent *agent = congestion->waiting;

		DL_DELETE(congestion->waiting, agent);
		agent->stage = AT_WORK;
		agent->answers = 0;
		congestion->at_work++;
		send_next(agent);
	}
}

static void rest(struct agent *agent)
{
	struct congestion *congestion = agent->congestion;

	if (agent->stage == WAITING)
		DL_DELETE(congestion->waiting, agent);
	if (agent->stage == AT_WORK) {
		mad_cancel(congestion->port, agent);
		congestion->at_work--;
	}
	agent->stage = IDLE;
}

static uint16_t limitation_of(enum outcome outcome)
{
	return outcome == REFUSED     ? LIMIT_CONGESTION
	       : outcome == TABLE_CUT ? LIMIT_CONGESTION_TABLE
				      : 0;
}

static void set_outcome(struct agent *agent, enum outcome outcome)
{
	struct congestion *congestion = agent->congestion;

	if (limitation_of(outcome) != limitation_of(agent->outcome)) {
		congestion->limits_are_stale = true;
		congestion->limits_changed(congestion->context);
	}
	agent->outcome = outcome;
}

/* PENDING if there is more to send. */
static enum outcome judge(struct agent *agent, const struct mad_reply *reply)
{
	const struct congestion *congestion = agent->congestion;

	if (reply->error)
		return agent->advertises ? REFUSED : reply->mad ? UNSUPPORTED : SILENT;
	/* It cannot throttle without a table. ibsim's answer so, and take our Sets for P_Keys. */
	if (!agent->answers && !agent->is_switch && !cc_table_capacity(reply->data))
		return UNSUPPORTED;
	if (!agent->answers++) {
		agent->advertises = true;
		agent->blocks = agent->is_switch ? 0
						 : LR_MIN(cc_table_capacity(reply->data),
							  congestion->messages.table_blocks);
	}
	if (agent->answers < agent->blocks + 2)
		return PENDING;
	return !agent->is_switch && congestion->snapshot->config->congestion.table.count >
					    agent->blocks * CC_BLOCK_ENTRIES
		       ? TABLE_CUT
		       : PROGRAMMED;
}

static void answered(void *context, const struct mad_reply *reply)
{
	struct agent *agent = context;
	struct congestion *congestion = agent->congestion;
	enum outcome outcome = judge(agent, reply);

	if (outcome == PENDING) {
		send_next(agent);
		return;
	}
	agent->failures += reply->error != 0;
	agent->stage = IDLE;
	congestion->at_work--;
	set_outcome(agent, outcome);
	take_turn(congestion);
	if (!congestion->at_work)
		end_round(congestion);
}

static void retry(void *context)
{
	struct congestion *congestion = context;

	for (struct agent *agent = congestion->agents; agent; agent = agent->hh.next) {
		if (agent->stage == IDLE && deserves_retry(agent)) {
			agent->stage = WAITING;
			DL_APPEND(congestion->waiting, agent);
		}
	}
	take_turn(congestion);
}

static struct agent *find(const struct congestion *congestion, uint64_t port_guid)
{
	struct agent *agent;

	HASH_FIND(hh, congestion->agents, &port_guid, sizeof(port_guid), agent);
	return agent;
}

static void drop_absent(struct congestion *congestion)
{
	struct agent *agent, *next;

	HASH_ITER (hh, congestion->agents, agent, next) {
		if (agent->present) {
			agent->present = false;
			continue;
		}
		rest(agent);
		set_outcome(agent, PENDING);
		// NOLINTNEXTLINE(clang-analyzer-unix.Malloc,clang-analyzer-core.NullDereference)
		HASH_DEL(congestion->agents, agent);
		free(agent);
	}
}

static void follow_port(struct congestion *congestion, struct device_port *port, bool is_switch,
			bool new_settings)
{
	struct agent *agent = find(congestion, port->guid);

	if (!agent) {
		agent = lr_alloc(1, sizeof(*agent));
		agent->port_guid = port->guid;
		agent->congestion = congestion;
		HASH_ADD(hh, congestion->agents, port_guid, sizeof(agent->port_guid), agent);
		port->congestion_known = false;
	}
	agent->present = true;
	if (port->congestion_known && !new_settings)
		return;
	port->congestion_known = true;
	rest(agent);
	set_outcome(agent, PENDING);
	agent->is_switch = is_switch;
	agent->advertises = false;
	agent->failures = 0;
	/* Ahead of the retries, which may each take a timeout. */
	agent->stage = WAITING;
	DL_PREPEND(congestion->waiting, agent);
}

void congestion_follow(struct congestion *congestion, struct fabric *fabric,
		       struct snapshot *snapshot)
{
	const struct lr_topology *topology = snapshot->topology;
	struct cc_messages before = congestion->messages;

	if (!snapshot->config->congestion_control) {
		congestion_stop(congestion);
		return;
	}
	snapshot_unref(congestion->snapshot);
	congestion->snapshot = snapshot_ref(snapshot);
	cc_messages_make(&congestion->messages, snapshot->config);

	bool new_settings = memcmp(&before, &congestion->messages, sizeof(before)) != 0;

	for (const struct lr_end *end = topology->ends; end < topology->ends + topology->end_count;
	     end++) {
		uint8_t number;
		struct device *device = fabric_find_port(fabric, end->guid, &number);

		if (device && end->port != LR_NONE && end->lid &&
		    device->node.type != LR_NODE_ROUTER &&
		    (number ? device->ports[number].info.state == LR_STATE_ACTIVE
			    : device_is_live(device)))
			follow_port(congestion, &device->ports[number], !number, new_settings);
	}
	drop_absent(congestion);
	take_turn(congestion);
}

void congestion_await(struct congestion *congestion, void (*done)(void *context), void *context)
{
	congestion->done = done;
	congestion->done_context = context;
	loop_timer_start(congestion->done_timer, 0);
}

void congestion_mark(struct congestion *congestion, struct fabric *fabric)
{
	if (!congestion->limits_are_stale)
		return;
	congestion->limits_are_stale = false;
	FOR_EACH_DEVICE (fabric, device) {
		for (uint32_t number = 0; number <= device->node.port_count; number++) {
			struct device_port *port = &device->ports[number];
			const struct agent *agent =
				port->guid ? find(congestion, port->guid) : NULL;
			uint16_t limitation = agent ? limitation_of(agent->outcome) : 0;

			fabric_limit(fabric, port, LIMIT_CONGESTION,
				     limitation == LIMIT_CONGESTION);
			fabric_limit(fabric, port, LIMIT_CONGESTION_TABLE,
				     limitation == LIMIT_CONGESTION_TABLE);
		}
	}
}

void congestion_stop(struct congestion *congestion)
{
	drop_absent(congestion);
	loop_timer_stop(congestion->retry_timer);
	if (congestion->done)
		loop_timer_start(congestion->done_timer, 0);
	snapshot_unref(congestion->snapshot);
	congestion->snapshot = NULL;
}

struct congestion *congestion_new(struct loop *loop, struct log *log, struct mad_port *port,
				  void (*limits_changed)(void *context), void *context)
{
	struct congestion *congestion = lr_alloc(1, sizeof(*congestion));

	congestion->log = log;
	congestion->port = port;
	congestion->limits_changed = limits_changed;
	congestion->context = context;
	congestion->retry_timer = loop_timer_new(loop, retry, congestion);
	congestion->done_timer = loop_timer_new(loop, end_wait, congestion);
	return congestion;
}

void congestion_free(struct congestion *congestion)
{
	congestion_stop(congestion);
	loop_timer_free(congestion->retry_timer);
	loop_timer_free(congestion->done_timer);
	free(congestion);
}
