/* Reads the error counters of every port, and a little later again where they were not zero. */
#include "ibsmctl/scan_state.h"
#include "perf/pma.h"

#include <stdlib.h>

enum { READINGS_AT_ONCE = 8, MAX_SILENCES = 32, PAUSE_MS = 1000 };

struct reading {
	struct scanner *scan;
	uint32_t port;
	uint32_t agent; /* an end */
	enum pma_request request;
};

static void read_more(struct scanner *scan);
static void answered(void *context, const struct mad_reply *reply);

static void send_request(struct reading reading)
{
	const struct lr_topology *topology = reading.scan->result->view.topology;
	uint8_t mad[MAD_SIZE];

	pma_encode(mad, reading.request, topology->ports[reading.port].number, 0);
	scanner_send(reading.scan, (struct mad_address){ .lid = topology->ends[reading.agent].lid },
		     mad, answered, lr_copy(&reading, 1, sizeof(reading)));
}

static void take_errors(const struct reading *reading, const uint8_t *data)
{
	struct scanner *scan = reading->scan;
	struct port_counters *counters = &scan->result->view.counters->ports[reading->port];

	for (uint32_t i = 0; i < ERROR_COUNTER_COUNT; i++) {
		uint64_t value = pma_read(data, i, reading->request == PMA_WIDE_COUNTERS);

		/* A fall means that someone has reset it. */
		if (scan->pass == SECOND_READING && value > counters->totals[i])
			counters->recent[i] = LR_MIN(value - counters->totals[i], UINT32_MAX);
		counters->totals[i] = value;
	}
	counters->read_ms = loop_wall_ms(scan->loop);
}

static void answered(void *context, const struct mad_reply *reply)
{
	struct reading reading = *(struct reading *)context;
	struct scanner *scan = reading.scan;

	free(context);
	scan->silences += !reply->mad;
	if (!reply->error && reading.request == PMA_CLASS_INFO) {
		scan->wide_errors[reading.agent] =
			pma_abilities(reply->data).wide & 1U << COUNTER_SYMBOL_ERRORS;
	} else if (!reply->error) {
		take_errors(&reading, reply->data);
	} else if (reply->mad && reading.request == PMA_WIDE_COUNTERS &&
		   pma_lacks_attribute(reply->status)) {
		scan->wide_errors[reading.agent] = false;
		reading.request = PMA_COUNTERS;
		send_request(reading);
	}
	read_more(scan);
	scanner_answered(scan);
}

static bool has_errors(const struct port_counters *counters)
{
	for (uint32_t i = 0; i < ERROR_COUNTER_COUNT; i++)
		if (counters->totals[i])
			return true;
	return false;
}

/* A switch answers for all its ports, and an adapter's port for itself. */
static void read_port(struct scanner *scan, uint32_t index)
{
	const struct counter_table *table = scan->result->view.counters;
	const struct lr_topology *topology = table->topology;
	const struct lr_port *port = &topology->ports[index];
	bool on_switch = port->node < topology->switch_count;
	uint32_t agent = on_switch ? topology->first_end[port->node] : port->end;
	bool active = port->peer != LR_NONE && port->state == LR_STATE_ACTIVE;

	if (agent == LR_NONE || !topology->ends[agent].lid ||
	    topology->nodes[port->node].aggregation)
		return;
	if (scan->pass == ASKING_AGENTS) {
		if (on_switch ? !port->number : active)
			send_request((struct reading){ scan, index, agent, PMA_CLASS_INFO });
	} else if (active && (scan->pass == FIRST_READING || has_errors(&table->ports[index]))) {
		send_request((struct reading){ scan, index, agent,
					       scan->wide_errors[agent] ? PMA_WIDE_COUNTERS
									: PMA_COUNTERS });
	}
}

/* Where the routes are broken, waiting for every port would take hours. */
static void read_more(struct scanner *scan)
{
	scan->result->counters_cut_short |= scan->silences >= MAX_SILENCES;
	while (scan->pending <= READINGS_AT_ONCE && scan->silences < MAX_SILENCES &&
	       scan->cursor < scan->result->view.topology->port_count)
		read_port(scan, scan->cursor++);
}

static void read_all(struct scanner *scan, void (*next)(struct scanner *scan))
{
	scan->cursor = scan->silences = 0;
	scanner_begin_step(scan, next);
	read_more(scan);
	scanner_answered(scan);
}

static void finish(struct scanner *scan)
{
	if (scan->result->view.counters)
		scan->result->view.counters->wall_ms = loop_wall_ms(scan->loop);
	scan->result->finished = true;
}

static void read_again(struct scanner *scan)
{
	scan->pass = SECOND_READING;
	read_all(scan, finish);
}

static void wait_if_needed(struct scanner *scan)
{
	const struct counter_table *table = scan->result->view.counters;

	for (uint32_t index = 0; index < table->topology->port_count; index++)
		if (has_errors(&table->ports[index])) {
			scanner_begin_step(scan, read_again);
			loop_timer_start(scan->pause, PAUSE_MS * US_PER_MS);
			return;
		}
	finish(scan);
}

static void read_first(struct scanner *scan)
{
	scan->pass = FIRST_READING;
	read_all(scan, wait_if_needed);
}

void scanner_read_counters(struct scanner *scan)
{
	struct view *view = &scan->result->view;

	if (scan->fabric.local->ports[scan->fabric.local_port].info.state != LR_STATE_ACTIVE) {
		finish(scan);
		return;
	}
	scan->result->stage = "Reading the counters";
	view->counters = counter_table_new(view->topology);
	view->counters->recent_since_ms = loop_wall_ms(scan->loop);
	scan->wide_errors = lr_alloc(view->topology->end_count, sizeof(*scan->wide_errors));
	read_all(scan, read_first);
}
