/* What the parts of a scan share. */
#ifndef IBSMCTL_SCAN_STATE_H
#define IBSMCTL_SCAN_STATE_H

#include "discover/discover.h"
#include "ibsmctl/scan.h"

struct scanner {
	struct loop *loop;
	struct mad_port *port;
	const struct config *config;
	struct scan_result *result;
	struct fabric fabric;
	struct tasks *tasks;
	struct discovery discovery;
	struct loop_timer *pause;

	/* The present step: what it still waits for, and the step after it. */
	uint32_t pending;
	void (*next)(struct scanner *scan);

	struct mad_address sa;
	uint32_t sls_seen;
	uint32_t cursor; /* the next port whose counters are to be read */
	uint32_t silences;
	enum { ASKING_AGENTS, FIRST_READING, SECOND_READING } pass;
	bool *wide_errors; /* by end: its agent has the error counters in PortCountersExtended */
};

/* The steps after discovery, each of which leads to the next. */
void scanner_ask_managers(struct scanner *scan);
void scanner_read_counters(struct scanner *scan);

/* A step begins by waiting for itself, so that it also ends if it asks nothing. */
static inline void scanner_begin_step(struct scanner *scan, void (*next)(struct scanner *scan))
{
	scan->pending = 1;
	scan->next = next;
}

static inline void scanner_answered(struct scanner *scan)
{
	if (!--scan->pending)
		scan->next(scan);
}

/* To the SA or a performance agent; the step waits for the answer. */
void scanner_send(struct scanner *scan, struct mad_address to, const uint8_t mad[MAD_SIZE],
		  void (*done)(void *context, const struct mad_reply *reply), void *context);

#endif
