/* What the files of the fake fabric share. */
#ifndef TESTS_FAKE_PARTS_H
#define TESTS_FAKE_PARTS_H

#include "mad/header.h"
#include "tests/fabric/fake_fabric.h"

enum { FAKE_INVALID = UMAD_STATUS_INVALID_ATTR_VALUE, FAKE_DEFAULT_PKEY = 0xffff };

struct fake_packet {
	struct fake_packet *prev, *next;
	struct loop_timer *timer;
	struct fake_port *source; /* an end port */
	struct mad_address to;
	uint32_t source_qp;
	uint32_t timeout_ms;
	uint16_t pkey;
	size_t length;
	bool strayed; /* over a cable that its sender did not know had moved */
	_Alignas(uint64_t) uint8_t mad[];
};

/* An SMP at the agent of a node. The answer is built in `data`, which starts as zeros. */
struct fake_smp {
	struct fake_node *node;
	struct fake_port *entry;
	const uint8_t *asked; /* NULL for a Get */
	uint8_t *data;
	uint32_t modifier;
	uint32_t timeout_ms;
	bool has_m_key;
};

static inline bool fake_chance(struct fake_fabric *fabric, uint8_t percent)
{
	return percent && fake_random(fabric, 100) < percent;
}

/* fake_fabric.c. A violation returns FAKE_INVALID, for use as a status. */
uint16_t fake_violation(const struct fake_port *where, const char *format, ...) LR_PRINTF(2, 3);
void fake_retrain(struct fake_port *port);

/* fake_wire.c */
struct fake_packet *fake_packet_new(struct fake_port *source, const struct mad_address *to,
				    const uint8_t *mad, size_t length);
void fake_packet_send(struct fake_packet *packet, uint64_t extra_delay_us);
void fake_packet_free(struct fake_packet *packet);
/* The port that a switch forwards a LID to, itself included, or NULL if it drops it. */
struct fake_port *fake_next_port(struct fake_node *node, uint16_t lid);
bool fake_carries_data(const struct fake_port *out);
/* The port by which a LID-routed packet enters the node that has that LID, or NULL. */
struct fake_port *fake_follow_lid(struct fake_port *source, uint16_t lid);

/* fake_agent.c. The answer replaces the request in the packet. */
bool fake_agent_accepts_key(struct fake_port *entry, const struct umad_smp *smp);
void fake_agent_answer(struct fake_packet *packet, struct fake_port *entry);

/* fake_port_info.c */
uint16_t fake_port_info(const struct fake_smp *smp);
void fake_port_reset(struct fake_port *port);

/* fake_counters.c */
uint16_t fake_counters_answer(struct fake_port *entry, uint8_t mad[MAD_SIZE]);

/* fake_congestion.c */
bool fake_congestion_listens(const struct fake_node *node, const uint8_t mad[MAD_SIZE]);
uint16_t fake_congestion_answer(struct fake_port *end, uint8_t mad[MAD_SIZE]);

/* fake_traps.c */
void fake_raise_description_trap(struct fake_port *port);
void fake_trap_repressed(struct fake_port *end, uint64_t tid);
bool fake_trap_pending(const struct fake_port *end);
void fake_traps_free(struct fake_port *end);

/* fake_kernel.c */
void fake_kernel_receive(struct fake_port *end, const struct mad_address *from,
			 const struct fake_packet *packet);
void fake_kernel_note_loss(const struct fake_packet *packet, bool at_dead_end);
void fake_kernel_port_changed(struct fake_port *port);
void fake_kernel_kill_all(struct fake_port *port);

/* fake_host.c */
bool fake_host_receive(struct fake_port *end, const struct fake_packet *packet);
void fake_hosts_free(struct fake_port *port);

#endif
