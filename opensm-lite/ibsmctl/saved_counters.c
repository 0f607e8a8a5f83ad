#include "ibsmctl/saved_counters.h"

#include "perf/pma.h"

_Static_assert((int)LR_ERROR_COUNTERS == ERROR_COUNTER_COUNT, "both are those of PortCounters");

/* A wide counter may stay 0 on a port whose narrow one counts. */
static void take_counts(struct port_counters *counters, const struct lr_error_counts *counts)
{
	counters->read_ms = 1; /* the file does not say when */
	for (enum counter counter = 0; counter < ERROR_COUNTER_COUNT; counter++) {
		uint64_t value = LR_MAX(counts->narrow[counter], counts->wide[counter]);

		if (counts->rises) {
			counters->recent[counter] = LR_MIN(value, UINT32_MAX);
			continue;
		}
		counters->totals[counter] = value;
		if (counts->narrow[counter] == pma_ceiling(counter))
			counters->recently_full |= 1U << counter;
	}
}

struct counter_table *saved_counters_table(const struct lr_saved_counters *saved,
					   struct lr_topology *topology)
{
	struct counter_table *table = saved->count ? counter_table_new(topology) : NULL;

	for (uint32_t i = 0; i < saved->count; i++) {
		const struct lr_error_counts *counts = &saved->rows[i];
		const struct lr_node *node =
			&topology->nodes[lr_find_node(topology, counts->node_guid)];

		take_counts(&table->ports[node->first_port + counts->port], counts);
	}
	return table;
}
