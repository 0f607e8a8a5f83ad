/* What port.c, which asks, shares with serve.c, which is asked. */
#ifndef MAD_PORT_PARTS_H
#define MAD_PORT_PARTS_H

#include "mad/unanswered.h"

/* The first three are sent in this order. */
enum queue { URGENT, ADMITTED, FRESH, ROUTED, RESTING, IN_FLIGHT, QUEUE_COUNT };

struct mad_port {
	struct loop *loop;
	struct transport *transport;
	struct mad_limits limits;
	struct mad_counters counters;
	struct mad_server servers[MAD_SERVICE_COUNT];
	void (*port_changed)(void *context);
	void *context;

	struct request *queues[QUEUE_COUNT];
	struct unanswered unanswered;
	uint32_t in_flight, routed_in_flight;
	uint32_t last_number;
	struct target *targets;
	uint32_t target_count, target_capacity;
	struct request *spares;
	uint32_t spare_count;
	struct loop_timer *timer;
	uint64_t alarm_us; /* UINT64_MAX while the timer is stopped */
};

/* Hands it to its server, if there is one. */
void mad_port_take_request(struct mad_port *port, const struct mad_address *from,
			   const uint8_t *mad, size_t length);

#endif
