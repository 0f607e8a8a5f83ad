/* Judges the fake fabric by what its nodes hold, with none of the manager's own code. */
#ifndef TESTS_FAKE_CHECK_H
#define TESTS_FAKE_CHECK_H

#include "tests/fabric/fake_fabric.h"

/*
 * Lists the end ports that a manager on `start` could find, `start` first: not those on or behind
 * a mute node. Returns the count; `ends` has room for all ports of the fabric.
 */
uint32_t fake_subnet(struct fake_port *start, struct fake_port **ends);

/* A shortest directed route between two end ports of one subnet. */
struct smp_route fake_route(struct fake_port *from, struct fake_port *to);

/*
 * Says what keeps the subnet of that master from working, or "": every link Active, each LID
 * unique and reachable from every end port, the master's LID and prefix everywhere, timers set,
 * and no credit loop.
 */
struct lr_error fake_check_subnet(struct fake_port *master);

/* Only whether each LID is reachable, among the ports that are in service. */
struct lr_error fake_check_delivery(struct fake_port *master);

/* Whether no end port of that subnet is still repeating a trap. */
bool fake_traps_repressed(struct fake_port *master);

/* Adds to copies[port index] each copy that an end port gets. Returns false if it circles. */
bool fake_walk_multicast(struct fake_port *source, uint16_t mlid, uint32_t *copies);

/*
 * Which VL of a trunk waits for which, on SL 0: by the LFT and MFT entries below the tops, the
 * SL-to-VL tables and the links that carry data. A forwarding loop is a cycle of these too.
 */
struct fake_waits;

struct fake_waits *fake_waits_new(struct fake_fabric *fabric);
/* From now on only the switches count for which `scope[node]` is set. */
void fake_waits_confine(struct fake_waits *waits, const bool *scope);
void fake_waits_free(struct fake_waits *waits);

/* Reads the fabric again, and names a cycle through a wait that is new since last time, or "". */
struct lr_error fake_waits_update(struct fake_waits *waits);

#endif
