/* The last step of a scan: the error counters. */
#include "ibsmctl/scan_state.h"

static void surveyed(void *context, bool gave_up)
{
	struct scanner *scan = context;

	scan->result->view.counters = counter_table_ref(perf_counters(scan->perf));
	scan->result->counters_cut_short = gave_up;
	scan->result->finished = true;
}

void scanner_read_counters(struct scanner *scan)
{
	if (scan->fabric.local->ports[scan->fabric.local_port].info.state != LR_STATE_ACTIVE) {
		scan->result->finished = true;
		return;
	}
	scan->result->stage = "Reading the counters";
	scan->perf = perf_new(scan->loop, scan->port, &(struct perf_callbacks){ .context = scan });
	perf_survey(scan->perf, scan->result->view.snapshot, surveyed);
}
