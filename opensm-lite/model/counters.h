/* The ports' counters, as of one round of polling. Immutable once shared; any thread. */
#ifndef MODEL_COUNTERS_H
#define MODEL_COUNTERS_H

#include "libroute/topology/topology.h"

/* In the order of PortCounters. */
enum counter {
	COUNTER_SYMBOL_ERRORS,
	COUNTER_LINK_RECOVERIES,
	COUNTER_LINK_DOWNS,
	COUNTER_RECEIVE_ERRORS,
	COUNTER_REMOTE_PHYSICAL_ERRORS,
	COUNTER_SWITCH_RELAY_ERRORS,
	COUNTER_TRANSMIT_DISCARDS,
	COUNTER_TRANSMIT_CONSTRAINT_ERRORS,
	COUNTER_RECEIVE_CONSTRAINT_ERRORS,
	COUNTER_LINK_INTEGRITY_ERRORS,
	COUNTER_BUFFER_OVERRUNS,
	COUNTER_VL15_DROPS,
	COUNTER_TRANSMIT_BYTES,
	COUNTER_RECEIVE_BYTES,
	COUNTER_TRANSMIT_PACKETS,
	COUNTER_RECEIVE_PACKETS,
	COUNTER_TRANSMIT_WAIT,
	COUNTER_COUNT,
	ERROR_COUNTER_COUNT = COUNTER_TRANSMIT_BYTES,
};

struct port_counters {
	int64_t read_ms; /* 0 if the port has never answered, and then all is 0 */
	/* What the port held at the first reading and every rise since: it never falls. */
	uint64_t totals[COUNTER_COUNT];
	/* Rises since the table's recent_since_ms. A first reading is no rise. */
	uint32_t recent[ERROR_COUNTER_COUNT];
	uint64_t transmit_rate; /* bytes a second, between the last two readings */
	uint64_t receive_rate;
	uint64_t wait_rate; /* ticks a second, likewise */
	uint32_t saturated; /* a bit for each counter that was found full: its total is too low */
	uint32_t recently_full; /* those found so since recent_since_ms */
	uint32_t known;		/* those that have a reading */
	/* How often a counter of errors, bytes sent or waits was found so. Both wrap. */
	uint8_t times_full, times_reset; /* reset by anyone else, which loses a part of the rise */
	bool failing;			 /* the last query got no good answer */
};

struct counter_table {
	atomic_uint references;
	struct lr_topology *topology; /* with the nodes that are away: use counters_find */
	int64_t wall_ms;	      /* when the round ended */
	int64_t recent_since_ms;
	struct port_counters *ports; /* indexed like the topology's */
};

struct counter_table *counter_table_new(struct lr_topology *topology);
struct counter_table *counter_table_ref(struct counter_table *table);
void counter_table_unref(struct counter_table *table);

/* For a port of any topology. NULL if `table` is, or if the port was never asked. */
const struct port_counters *counters_find(const struct counter_table *table,
					  const struct lr_topology *topology, uint32_t port);

/*
 * `present`, and without cables the nodes that have left it and whose counters the table keeps:
 * for a week, and within a bound, by the latest reading. Takes a NULL table. The caller unrefs it.
 */
struct lr_topology *counters_topology(const struct counter_table *table,
				      struct lr_topology *present);

/* The sum of its error counters. */
uint64_t counters_errors(const struct port_counters *counters);

/* The share of `seconds` that a port takes to send so many bytes, or to wait so many ticks. */
double counters_busy_share(const struct lr_port *port, double bytes, double seconds);
double counters_wait_share(const struct lr_port *port, double ticks, double seconds);

/* Such as "symbol_errors": in JSON, metrics and the database. */
const char *counter_name(enum counter counter);

#endif
