/* A scan's steps, with the daemon's own discovery and its reader of counters. */
#include "ibsmctl/scan_state.h"
#include "libroute/plan/plan.h"

#include <stdlib.h>

/* A port that no manager has seen may hold anything. */
static void drop_impossible_lids(struct lr_topology *topology)
{
	for (struct lr_end *end = topology->ends; end < topology->ends + topology->end_count; end++)
		if (end->lid + (1U << end->lmc) > LR_LID_LIMIT)
			end->lid = topology->ports[end->port].lid = 0;
}

static void take_snapshot(struct scanner *scan)
{
	const struct device_map *device_map = &scan->device_map;
	struct snapshot parts = { .wall_ms = loop_wall_ms(scan->loop),
				  .topology = device_map->topology,
				  .routes = scan->routes,
				  .multicast = scan->multicast,
				  .details = device_map_details(device_map, &scan->fabric,
								scan->config),
				  .local_end = device_map->local_end };
	struct snapshot *snapshot = snapshot_new(&parts);

	scan->result->view.as_of_ms = parts.wall_ms;
	view_set_snapshot(&scan->result->view, snapshot);
	snapshot_unref(snapshot);
	details_unref(parts.details);
}

static void surveyed(void *context)
{
	struct scanner *scan = context;

	scan->result->view.counters = counter_table_ref(perf_counters(scan->perf));
	scan->result->finished = true;
}

static void read_counters(struct scanner *scan)
{
	if (scan->fabric.local->ports[scan->fabric.local_port].info.state != LR_STATE_ACTIVE) {
		scan->result->finished = true;
		return;
	}
	scan->result->stage = "Reading the counters";
	scan->perf = perf_new(scan->loop, scan->port, &(struct perf_callbacks){ .context = scan });
	perf_survey(scan->perf, scan->result->view.snapshot, surveyed);
}

static void maps_read(void *context)
{
	struct scanner *scan = context;

	take_snapshot(scan);
	scanner_ask_managers(scan, read_counters);
}

/* Routes without a loop on one VL have none under any map, and each pair of ports costs an SMP. */
static bool needs_maps(struct scanner *scan)
{
	struct lr_plan *plan = scan->routes ? lr_plan_judge(scan->routes, scan->multicast) : NULL;
	bool loops = plan && plan->verdict.credit_loop_switch;

	lr_plan_unref(plan);
	return loops;
}

static void tables_read(void *context)
{
	struct scanner *scan = context;

	fabric_prepare_map(&scan->fabric);
	if (fabric_map(&scan->fabric, scan->config, lr_builder_new(), &scan->device_map,
		       &scan->result->error)) {
		scan->result->finished = true;
		return;
	}
	device_map_adopt(&scan->device_map, &scan->fabric);
	drop_impossible_lids(scan->device_map.topology);
	scan->routes = device_map_routes(&scan->device_map);
	scan->multicast = device_map_multicast(&scan->device_map);
	if (needs_maps(scan)) {
		scan->routes->vl_map = lr_vl_map_new(scan->device_map.topology);
		discover_vl_maps(scan->tasks, scan->device_map.devices, scan->routes->vl_map,
				 maps_read, scan);
	} else {
		maps_read(scan);
	}
}

static void discovered(void *context)
{
	struct scanner *scan = context;

	if (scan->fabric.local && fabric_has_link(&scan->fabric)) {
		scan->result->stage = "Reading the tables";
		discover_tables(scan->tasks, tables_read, scan);
		return;
	}
	lr_error_set(&scan->result->error, "%s",
		     scan->fabric.local
			     ? "nothing answers beyond the local port: check its cable and "
			       "--m_key, or choose another with --port"
			     : "the local port does not answer: check its driver and --m_key");
	scan->result->finished = true;
}

/* A scan is short, and a link that it loses shows as devices that do not answer. */
static void ignore_port_change(void *context)
{
	(void)context;
}

struct scanner *scanner_start(struct loop *loop, struct transport *transport,
			      const struct config *config, struct scan_result *result)
{
	struct mad_limits limits = { config->max_wire_smps, config->max_smps_per_switch,
				     config->transaction_timeout, config->transaction_retries };
	struct intent_change former = {
		INTENT_FORMER_KEYS, .former = { config->former_keys, config->former_key_count }
	};
	struct task_settings settings = { .window = limits.window,
					  .retries = limits.retries,
					  .key_count = 1,
					  .keys = { config_m_key(config) },
					  .local_guid = transport->port_guid,
					  .intent = intent_apply(intent_new(), &former) };
	struct scanner *scan = lr_alloc(1, sizeof(*scan));

	*result = (struct scan_result){ .stage = "Discovering the fabric" };
	*scan = (struct scanner){ .loop = loop,
				  .config = config,
				  .result = result,
				  .fabric = { .loop = loop, .config = config } };
	scan->port = mad_port_new(loop, transport, &limits, ignore_port_change, NULL);
	scan->tasks = tasks_new(&scan->fabric, scan->port);
	tasks_configure(scan->tasks, &settings);
	intent_unref(settings.intent);
	discover_fabric(&scan->discovery, scan->tasks, DISCOVER_READ_ONLY, discovered, scan);
	return scan;
}

void scanner_free(struct scanner *scan)
{
	perf_free(scan->perf);
	lr_multicast_unref(scan->multicast);
	lr_routes_unref(scan->routes);
	device_map_clear(&scan->device_map);
	tasks_free(scan->tasks);
	mad_port_free(scan->port);
	fabric_forget(&scan->fabric);
	free(scan);
}
