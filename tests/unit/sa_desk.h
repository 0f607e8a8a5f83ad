/* An SA on its own: a snapshot made by hand, a fake clock, and a transport that only records. */
#ifndef TESTS_SA_DESK_H
#define TESTS_SA_DESK_H

#include "config/policy.h"
#include "libroute/topology/builder.h"
#include "sa/sa.h"
#include "tests/fabric/fake_clock.h"
#include "tests/fabric/sa_requests.h"

enum { DESK_GUID_CAPACITY = 16, DESK_MLIDS = 64 };

/* A Report or an SMP that the SA sent. */
struct desk_sent {
	struct mad_address to;
	uint8_t mad[MAD_SIZE];
};

struct desk {
	struct transport transport;
	struct log log;
	struct loop *clock;
	struct mad_port *port;
	struct sa *sa;
	struct config *config;
	struct snapshot *snapshot;

	uint32_t qp;	      /* that requests come from; at first 1 */
	uint64_t source_guid; /* in the GRH of requests; 0 for no GRH */
	bool mute;	      /* Reports and SMPs get no answer */
	uint16_t smp_status;
	uint8_t smp_fill; /* every byte of the answer to a Get */

	uint8_t *answer; /* the latest */
	size_t answer_length;
	uint32_t answer_count;
	uint32_t sent_count, sent_capacity, sent_answered;
	struct desk_sent *sent;
	uint32_t group_changes, registry_changes;
	uint32_t warning_count;
	char warning[1024]; /* the latest */

	struct loop_timer *answer_timer;
};

/* These abort on failure. `pairs` are as for config_from_pairs. */
struct desk *desk_new(const char *const *pairs);
void desk_free(struct desk *desk);
/* Reloads, with a partitions file and a QoS policy of that text; either may be NULL. */
void desk_configure(struct desk *desk, const char *const *pairs, const char *partitions,
		    const char *qos_policy);

/* A shape of lr_generate, all Active at 4096 bytes, with LIDs and DESK_MLIDS on each switch. */
struct lr_topology *desk_fabric(const char *shape, uint8_t lmc);
/* The same fabric with one host, by its number, unplugged. */
struct lr_topology *desk_without(const struct lr_topology *topology, uint32_t host);
/* Takes over the topology, and routes it with the configured engine. */
void desk_publish(struct desk *desk, struct lr_topology *topology);
/* A desk with the default settings that serves eight hosts on four leaves. */
struct desk *desk_small(void);

/* The end of "node00003" and so on. The manager runs on host 0. */
const struct lr_end *desk_host(const struct desk *desk, uint32_t host);

void desk_send(struct desk *desk, uint16_t lid, const uint8_t *mad);
/* For a request of any length, as RMPP brings it. */
struct sa_answer desk_ask_long(struct desk *desk, uint32_t host, const uint8_t *mad, size_t length);
/* Sends from that host, and runs the clock until the answer comes, for up to a second. */
struct sa_answer desk_ask(struct desk *desk, uint32_t host, union sa_request request);

#endif
