/* Reads the error counters of every port, and a little later again where they were not zero. */
#include "ibsmctl/scan_state.h"

#include <infiniband/umad_types.h>
#include <stdlib.h>

enum { READINGS_AT_ONCE = 8, MAX_SILENCES = 32, PAUSE_MS = 1000 };

static const enum MAD_FIELDS fields[ERROR_COUNTER_COUNT] = {
	IB_PC_ERR_SYM_F,	IB_PC_LINK_RECOVERS_F,	IB_PC_LINK_DOWNED_F,
	IB_PC_ERR_RCV_F,	IB_PC_ERR_PHYSRCV_F,	IB_PC_ERR_SWITCH_REL_F,
	IB_PC_XMT_DISCARDS_F,	IB_PC_ERR_XMTCONSTR_F,	IB_PC_ERR_RCVCONSTR_F,
	IB_PC_ERR_LOCALINTEG_F, IB_PC_ERR_EXCESS_OVR_F, IB_PC_VL15_DROPPED_F,
};

struct reading {
	struct scan *scan;
	struct port_counters *counters;
};

static void read_more(struct scan *scan);

static void counters_answered(void *context, const struct mad_reply *reply)
{
	struct scan *scan = ((struct reading *)context)->scan;
	struct port_counters *counters = ((struct reading *)context)->counters;

	free(context);
	scan->silences += !reply->mad;
	for (uint32_t i = 0; !reply->error && i < ERROR_COUNTER_COUNT; i++) {
		uint32_t value = attribute_get(reply->data, fields[i]);

		/* A fall means that someone has reset it. */
		if (scan->second_reading && value > counters->totals[i])
			counters->recent[i] = value - counters->totals[i];
		counters->totals[i] = value;
		counters->read_ms = loop_wall_ms(scan->loop);
	}
	read_more(scan);
	scan_answered(scan);
}

static bool has_errors(const struct port_counters *counters)
{
	for (uint32_t i = 0; i < ERROR_COUNTER_COUNT; i++)
		if (counters->totals[i])
			return true;
	return false;
}

static void read_port(struct scan *scan, uint32_t index)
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
	mad_set_field(mad, 0, IB_MAD_MGMTCLASS_F, UMAD_CLASS_PERF_MGMT);
	mad_set_field(mad, 0, IB_MAD_CLASSVER_F, 1);
	mad_set_field(mad, 0, IB_MAD_ATTRID_F, IB_GSI_PORT_COUNTERS);
	mad_set_field(mad + IB_PC_DATA_OFFS, 0, IB_PC_PORT_SELECT_F, port->number);
	scan_send(scan, (struct mad_address){ .lid = lid }, mad, counters_answered,
		  lr_copy(&reading, 1, sizeof(reading)));
}

/* Where the routes are broken, waiting for every port would take hours. */
static void read_more(struct scan *scan)
{
	scan->result->counters_cut_short |= scan->silences >= MAX_SILENCES;
	while (scan->pending <= READINGS_AT_ONCE && scan->silences < MAX_SILENCES &&
	       scan->cursor < scan->result->view.topology->port_count)
		read_port(scan, scan->cursor++);
}

static void read_all(struct scan *scan, void (*next)(struct scan *scan))
{
	scan->cursor = scan->silences = 0;
	scan_begin_step(scan, next);
	read_more(scan);
	scan_answered(scan);
}

static void finish(struct scan *scan)
{
	if (scan->result->view.counters)
		scan->result->view.counters->wall_ms = loop_wall_ms(scan->loop);
	scan->result->finished = true;
}

static void read_again(struct scan *scan)
{
	scan->second_reading = true;
	read_all(scan, finish);
}

static void wait_if_needed(struct scan *scan)
{
	const struct counter_table *table = scan->result->view.counters;

	for (uint32_t index = 0; index < table->topology->port_count; index++)
		if (has_errors(&table->ports[index])) {
			scan_begin_step(scan, read_again);
			loop_timer_start(scan->pause, PAUSE_MS * US_PER_MS);
			return;
		}
	finish(scan);
}

void scan_read_counters(struct scan *scan)
{
	struct view *view = &scan->result->view;

	if (scan->fabric.local->ports[scan->fabric.local_port].info.state != LR_STATE_ACTIVE) {
		finish(scan);
		return;
	}
	view->counters = counter_table_new(view->topology);
	view->counters->recent_since_ms = loop_wall_ms(scan->loop);
	read_all(scan, wait_if_needed);
}
