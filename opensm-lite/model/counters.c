#include "model/counters.h"

#include "libroute/topology/builder.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>

enum { MOST_ABSENT_PORTS = 1 << 17, LONGEST_ABSENCE_MS = 7 * 24 * 3600 * 1000 };

struct counter_table *counter_table_new(struct lr_topology *topology)
{
	struct counter_table *table = lr_alloc(1, sizeof(*table));

	atomic_init(&table->references, 1);
	table->topology = lr_topology_ref(topology);
	table->ports = lr_alloc(topology->port_count, sizeof(*table->ports));
	return table;
}

struct counter_table *counter_table_ref(struct counter_table *table)
{
	atomic_fetch_add(&table->references, 1);
	return table;
}

void counter_table_unref(struct counter_table *table)
{
	if (!table || atomic_fetch_sub(&table->references, 1) > 1)
		return;
	lr_topology_unref(table->topology);
	free(table->ports);
	free(table);
}

static uint32_t match_port(const struct counter_table *table, const struct lr_topology *topology,
			   uint32_t port)
{
	const struct lr_port *wanted = &topology->ports[port];

	return lr_find_port(table->topology, topology->nodes[wanted->node].guid, wanted->number);
}

const struct port_counters *counters_find(const struct counter_table *table,
					  const struct lr_topology *topology, uint32_t port)
{
	if (!table)
		return NULL;

	uint32_t index = table->topology == topology ? port : match_port(table, topology, port);

	return index != LR_NONE && (table->ports[index].read_ms || table->ports[index].failing)
		       ? &table->ports[index]
		       : NULL;
}

/* Keyed by how long they have been away, the shortest first. */
static uint32_t list_absent(const struct counter_table *table, const struct lr_topology *present,
			    struct lr_keyed *absent)
{
	uint32_t count = 0;

	for (uint32_t index = 0; index < table->topology->node_count; index++) {
		const struct lr_node *node = &table->topology->nodes[index];
		int64_t read_ms = 0;

		if (lr_find_node(present, node->guid) != LR_NONE)
			continue;
		for (uint32_t number = 0; number <= node->port_count; number++)
			read_ms = LR_MAX(read_ms, table->ports[node->first_port + number].read_ms);
		if (read_ms && table->wall_ms - read_ms < LONGEST_ABSENCE_MS)
			absent[count++] =
				(struct lr_keyed){ LR_MAX(table->wall_ms - read_ms, 0), index };
	}
	lr_sort_keyed(absent, count);
	return count;
}

struct lr_topology *counters_topology(const struct counter_table *table,
				      struct lr_topology *present)
{
	if (!table || table->topology == present)
		return lr_topology_ref(present);

	const struct lr_topology *known = table->topology;
	struct lr_keyed *absent = lr_alloc(known->node_count, sizeof(*absent));
	uint32_t count = list_absent(table, present, absent);
	struct lr_builder *builder = count ? lr_builder_from(present) : NULL;
	struct lr_topology *all;
	struct lr_error error;

	for (uint32_t i = 0, ports = 0; i < count && ports < MOST_ABSENT_PORTS; i++) {
		const struct lr_node *node = &known->nodes[absent[i].index];
		uint32_t added = lr_builder_add_node(builder, node);

		for (uint32_t number = 0; number <= node->port_count; number++, ports++)
			lr_builder_port(builder, added, number)->guid =
				known->ports[node->first_port + number].guid;
	}
	free(absent);
	return builder && !lr_builder_finish(builder, &all, &error) ? all
								    : lr_topology_ref(present);
}

uint64_t counters_errors(const struct port_counters *counters)
{
	uint64_t sum = 0;

	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
		sum += counters->totals[counter];
	return sum;
}

double counters_busy_share(const struct lr_port *port, double bytes, double seconds)
{
	double capacity = lr_link_mbps(port->lanes, port->speed) * (1e6 / 8) * seconds;

	return bytes <= 0 ? 0 : bytes < capacity ? bytes / capacity : 1;
}

/* NVIDIA's devices tick for every 8 bytes since HDR, and before that for 32 on each lane. */
double counters_wait_share(const struct lr_port *port, double ticks, double seconds)
{
	int lanes = port->lanes ? port->lanes : 4;
	int bytes = LR_MAX(port->speed, port->best_speed) >= LR_HDR ? 8 : 32 * lanes;

	return counters_busy_share(port, ticks * bytes, seconds);
}

const char *counter_name(enum counter counter)
{
	static const char *const names[COUNTER_COUNT] = {
		"symbol_errors",
		"link_recoveries",
		"link_downs",
		"receive_errors",
		"remote_physical_errors",
		"switch_relay_errors",
		"transmit_discards",
		"transmit_constraint_errors",
		"receive_constraint_errors",
		"link_integrity_errors",
		"buffer_overruns",
		"vl15_drops",
		"transmit_bytes",
		"receive_bytes",
		"transmit_packets",
		"receive_packets",
		"transmit_wait",
	};

	return names[counter];
}
