/* Reads the error counters of every port, and a little later again where they were not zero. */
#include "ibsmctl/scan_state.h"
#include "perf/pma.h"

#include <stdlib.h>

enum { READINGS_AT_ONCE = 8, MAX_SILENCES = 32, PAUSE_MS = 1000 };

struct reading {
	struct scanner *scan;
	struct port_counters *counters;
};

static void read_more(struct scanner *scan);

static void counters_answered(void *context, const struct mad_reply *reply)
{
	struct scanner *scan = ((struct reading *)context)->scan;
	struct port_counters *counters = ((struct reading *)context)->counters;

	free(context);
	scan->silences += !reply->mad;
	for (uint32_t i = 0; !reply->error && i < ERROR_COUNTER_COUNT; i++) {
		uint64_t value = pma_read(reply->data, i, false);

		/* A fall means that someone has reset it. */
		if (scan->second_reading && value > counters->totals[i])
			counters->recent[i] = value - counters->totals[i];
		counters->totals[i] = value;
		counters->read_ms = loop_wall_ms(scan->loop);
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

static void read_port(struct scanner *scan, uint32_t index)
{
	const struct counter_table *table = scan->result->view.counters;
	const struct lr_topology *topology = table->topology;
	const struct lr_port *port = &topology->ports[index];
	bool on_switch = port->node < topology->switch_count;
	uint16_t lid = on_switch ? lr_node_port(topology, port->node, 0)->lid : port->lid;
	struct reading reading = { scan, &table->ports[index] };
	uint8_t mad[MAD_SIZE] = { 0 };

	if (port->peer == LR_NONE || port->state != LR_STATE_ACTIVE || !lid ||
	    topology->nodes[port->node].aggregation ||
	    (scan->second_reading && !has_errors(reading.counters)))
		return;
	pma_encode(mad, PMA_COUNTERS, port->number, 0);
	scanner_send(scan, (struct mad_address){ .lid = lid }, mad, counters_answered,
		     lr_copy(&reading, 1, sizeof(reading)));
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
	scan->second_reading = true;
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
	read_all(scan, wait_if_needed);
}
