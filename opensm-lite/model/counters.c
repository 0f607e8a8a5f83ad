#include "model/counters.h"

#include <stdlib.h>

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

const struct port_counters *counters_find(const struct counter_table *table,
					  const struct lr_topology *topology, uint32_t port)
{
	if (!table)
		return NULL;

	uint32_t index =
		table->topology == topology ? port : counters_match_port(table, topology, port);

	return index != LR_NONE && (table->ports[index].read_ms || table->ports[index].failing)
		       ? &table->ports[index]
		       : NULL;
}

uint32_t counters_match_port(const struct counter_table *table, const struct lr_topology *topology,
			     uint32_t port)
{
	const struct lr_port *wanted = &topology->ports[port];
	uint32_t node = lr_find_node(table->topology, topology->nodes[wanted->node].guid);

	if (node == LR_NONE || wanted->number > table->topology->nodes[node].port_count)
		return LR_NONE;
	return table->topology->nodes[node].first_port + wanted->number;
}

uint64_t counters_errors(const struct port_counters *counters)
{
	uint64_t sum = 0;

	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
		sum += counters->totals[counter];
	return sum;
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
