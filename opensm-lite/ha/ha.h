/*
 * Which of a subnet's managers is master: the SMInfo state machine. The higher priority wins, then
 * the lower GUID. A manager with another SM_Key is listed, but has no say, unless ours
 * is 0; nor has one on a port that is not allowed. Root on any host can set IsSM, so private keys
 * go only to a port that is allowed by name, or is known to have them. A host may have seen the
 * M_Key, so that alone never earns the SM_Key.
 */
#ifndef HA_HA_H
#define HA_HA_H

#include "base/log.h"
#include "base/m_keys.h"
#include "base/records.h"
#include "mad/port.h"

/* These give a takeover within 5 s, even from one of ours whose port still says IsSM. */
enum { HA_DEFAULT_INTERVAL_MS = 500, HA_DEFAULT_RETRIES = 3 };

struct ha_settings {
	uint64_t sm_key;
	struct m_key m_key;
	/* A master is lost after polling_retries + 1 intervals without an answer. */
	uint32_t polling_interval_ms;
	uint32_t polling_retries;
	uint8_t priority;
	uint8_t m_key_protection; /* 0 to 3, as in PortInfo */
	/* For a silent master whose port says IsSM, unless it is known to be one of ours. */
	uint64_t foreign_patience_ms;
	struct m_key former_m_key; /* or 0; a standby that still has it may ask, and set nothing */
	const uint64_t *allowed; /* port GUIDs, borrowed until the next settings; none allows all */
	uint32_t allowed_count;
	uint64_t configured_m_key; /* never a drawn one: with sm_key, it seals what twins say */
	bool keys_are_private;
	struct m_key coming_m_key; /* or 0: the one for tenants, which a twin may have adopted */
};

/* Another port with IsSM set. */
struct ha_peer {
	uint64_t port_guid;
	struct smp_route route; /* must enter an adapter by that port */
	uint16_t lid;
	uint64_t foreign_m_key; /* that the port holds in place of ours, or 0 */
	bool named_master;	/* by our own port or its switch, and that LID is no other's */
	bool named_under_m_key; /* by its own port, as only one with the M_Keys can have set it */
};

/* None is called from inside an ha_ function, except state_changed from ha_resign. */
struct ha_callbacks {
	/* Already logged. Whoever is no longer master stops writing at once. */
	void (*state_changed)(void *context, enum sm_state state, const char *reason);
	/*
	 * Asks for a discovery that reads every port's IsSM afresh, and then ha_survey. With
	 * `foreign_writes`, another manager may have written since: forget what was acknowledged.
	 */
	void (*sweep_wanted)(void *context, const char *reason, bool foreign_writes);
	/* ha_managers may have something new to say. */
	void (*managers_changed)(void *context);
	/* A twin has shown coming_m_key. Its SMP is judged by the settings after the call. */
	void (*m_key_shown)(void *context);
	void *context;
};

struct ha;

/* Starts in SM_DISCOVERING, and serves MAD_SERVE_SM. Free it before the port. */
struct ha *ha_new(struct loop *loop, struct log *log, struct mad_port *port, uint64_t port_guid,
		  const struct ha_settings *settings, const struct ha_callbacks *callbacks);
void ha_free(struct ha *ha);
/* A standby tells the master of a new priority. */
void ha_set_settings(struct ha *ha, const struct ha_settings *settings);
/* Another manager has given our own port this key, and so shows it to us; or 0. */
void ha_set_foreign_m_key(struct ha *ha, uint64_t m_key);
/* Whether a port has IsSM that is no twin's, and has shown our keys or is newer than `grace_us`. */
bool ha_has_foreign_peer(const struct ha *ha, uint64_t grace_us);

enum sm_state ha_state(const struct ha *ha);

/*
 * After each discovery. Reads the peers' SMInfo, decides, and calls `done`, unless another survey
 * or ha_resign comes first. A master waits only for peers that are new or were cut off, and
 * briefly for a rival to yield, so a dead standby does not delay each repair.
 */
void ha_survey(struct ha *ha, const struct ha_peer *peers, uint32_t count,
	       void (*done)(void *context), void *context);

/* A master's sweep has ended, well or not: until the next survey is the time to hand over. */
void ha_fabric_up(struct ha *ha);

/*
 * A master hands over to its best standby, between sweeps, and ranks lowest until it is master
 * again or gets another priority. Fails if no standby would keep the subnet.
 */
int ha_step_aside(struct ha *ha, struct lr_error *error);
/* A master that has not handed over yet no longer will. */
void ha_keep_rank(struct ha *ha);

/* For a clean stop: becomes SM_NOT_ACTIVE, and a master hands over to the best standby. */
void ha_resign(struct ha *ha, void (*done)(void *context), void *context);

/*
 * Ours first, with `local_lid`; then those that answer, or whose port still says IsSM. Returns the
 * count; the caller frees.
 */
uint32_t ha_managers(const struct ha *ha, uint16_t local_lid, struct manager_record **records);

#endif
