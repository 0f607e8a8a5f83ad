/* Says what has changed, by name, and each thing once. */
#ifndef DAEMON_JOURNAL_H
#define DAEMON_JOURNAL_H

#include "daemon/subnet.h"
#include "libroute/topology/compare.h"
#include "plan/plan.h"

/* For one sweep or order. What is not logged is still an event; beyond that, the history has it. */
enum { MOST_LOGGED = 32, MOST_EVENTS = 4096 };

/* Logs it, stores it and tells the hook. */
void journal_event(struct subnet *subnet, int priority, const char *kind, uint64_t node_guid,
		   uint8_t port, const char *format, ...) LR_PRINTF(6, 7);
struct lr_label journal_label(const struct subnet *subnet, uint64_t node_guid, uint8_t port);
/* "routed by ftree", or what stands in its place without a switch. */
struct lr_label journal_engine(const struct snapshot *snapshot);

void journal_snapshot(struct subnet *subnet, const struct snapshot *before,
		      const struct snapshot *after, const struct lr_difference *differences,
		      uint32_t count);
void journal_routing(struct subnet *subnet, const struct plan *plan);
void journal_problem(struct subnet *subnet, const struct lr_error *problem);

#endif
