/* What the files of ha/ share. */
#ifndef HA_ELECTION_H
#define HA_ELECTION_H

#include "ha/sm_info.h"
#include "ha/twins.h"

#include <inttypes.h>

#define HA_GUID "0x%016" PRIx64

/* What a manager's port last said. */
enum claim { CLAIM_IS_SM, CLAIM_UNREACHABLE, CLAIM_GONE };

enum debt { DEBT_NONE, DEBT_END_PORTS, DEBT_EVERYTHING };

struct pull {
	struct peer *peer; /* NULL unless one is under way */
	struct document document;
	uint32_t asked, received; /* pieces */
	uint32_t misses;	  /* in a row */
};

/* The bytes of both documents are as on the wire. */
struct kin {
	struct pull pull;
	struct document offer;
	uint32_t our_ticket, its_ticket;
	bool sends_beacons;
	bool nudge_due;
};

struct peer {
	struct peer *next;
	struct ha *ha;
	struct ha_peer place;
	struct sm_info info;	   /* its last answer */
	uint64_t found_us;	   /* when its port began to say IsSM, as far as we know */
	uint64_t heard_us;	   /* when the answer came, or we found the manager */
	uint64_t called_us;	   /* when it last named itself in a Get */
	uint64_t rival_since_us;   /* when we first found it master beside us, or 0 */
	uint64_t shunned_until_us; /* it did not take a handover */
	uint32_t misses;	   /* in a row */
	uint32_t polls_unasked;
	enum claim claim;
	bool listed; /* by the last survey */
	bool asking;
	bool awaited; /* the survey needs its answer */
	bool answers;
	bool trusted;
	bool has_keys;	 /* it has proven the SM_Key, since its port last stopped saying IsSM */
	bool denounced;	 /* for not being allowed */
	bool ours;	 /* an opensm-lite, which answers however busy it is */
	bool own_sm_lid; /* it is silent, and its port holds its own LID as the master's */
	bool contested;	 /* a rival that has had its time to yield */
	struct kin twin;
};

struct held_get {
	struct loop_timer *timer;
	struct mad_address from;
	uint8_t mad[MAD_SIZE];
	bool waiting;
};

enum { MOST_CALLERS_SOUGHT = 2 }; /* more that do not answer would hold up our polls */

/* A poll without a name, whose sender is being asked who it is. */
struct caller {
	struct ha *ha; /* NULL unless one is */
	struct mad_address from;
	uint8_t mad[MAD_SIZE];
	bool waiting; /* for our answer */
};

struct ha {
	struct loop *loop;
	struct log *log;
	struct mad_port *port;
	struct ha_settings settings;
	struct ha_callbacks callbacks;
	struct twin_hooks twin_hooks;
	uint64_t guid;
	uint64_t foreign_m_key;
	struct caller callers[MOST_CALLERS_SOUGHT];
	uint64_t foreign_until_us; /* a manager that is no twin has lately shown our SM_Key */
	uint32_t answers_given;
	enum sm_state state;
	struct peer *peers;
	void (*peer_changed)(struct ha *ha); /* after each answer, or silence */
	struct held_get held;

	struct loop_timer *poll_timer;
	uint32_t polls_without_master;
	uint64_t leaderless_since_us;	   /* when a survey first found no master, or 0 */
	uint64_t unlisted_master_until_us; /* a master that discovery cannot see polls us */
	uint64_t unlisted_master;	   /* its GUID, until a survey lists it */
	uint64_t unlisted_key_holder; /* the last that showed our keys before a survey listed it */
	uint64_t notice_due_us;	      /* when we next tell the master our priority, or 0 */
	uint64_t stranger_due_us; /* when polls from an unlisted manager next earn a sweep, or 0 */

	struct loop_timer *step_timer; /* takes the next step outside the caller's call */
	void (*done)(void *context);   /* of the survey, or of resigning */
	void *done_context;
	enum debt debt; /* what to read again, because of another manager */
	bool resigned;
	bool aside;		/* from a handover on request until we are master again */
	bool settled;		/* no sweep is under way */
	bool owes_handover;	/* the master has yet to hear that we were master too */
	struct peer *successor; /* a handover to it is in flight */
};

/* Each of these files calls only those above it, and ha.c calls all. */

/* role.c */
struct sm_info ha_own_info(const struct ha *ha);
void ha_enter(struct ha *ha, enum sm_state state, const char *format, ...) LR_PRINTF(3, 4);
void ha_want_sweep(struct ha *ha, const char *reason, bool foreign_writes);
void ha_yield(struct ha *ha, uint64_t winner);
void ha_keep_polling(struct ha *ha);
/* From now on: what came before has been read, or cannot be timed. */
void ha_start_watching(struct ha *ha);

/* How long a standby bears with a silent master. */
static inline uint64_t ha_patience_us(const struct ha *ha)
{
	return (ha->settings.polling_retries + UINT64_C(1)) * ha->settings.polling_interval_ms *
	       US_PER_MS;
}

static inline void ha_note_foreign_manager(struct ha *ha)
{
	ha->foreign_until_us = loop_now_us(ha->loop) + ha_patience_us(ha);
}

/* An SM_Key of 0 checks none. */
static inline bool ha_accepts_key(const struct ha *ha, uint64_t key)
{
	return !ha->settings.sm_key || key == ha->settings.sm_key;
}

static inline bool ha_allows(const struct ha *ha, uint64_t port_guid)
{
	return manager_is_allowed(ha->settings.allowed, ha->settings.allowed_count, port_guid);
}

/* We accept it, but it does not accept us: it will neither yield nor take a handover. */
static inline bool ha_is_ignored_by(const struct ha *ha, const struct sm_info *other)
{
	return (!ha->settings.sm_key && other->key) || !ha_allows(ha, ha->guid);
}

/* notice.c */
void notice_send_priority(struct ha *ha);

/* rivals.c: what other managers may have written behind a master's back. */
void rivals_note_answer(const struct peer *peer);
void rivals_note_departure(const struct peer *peer);
/* Returns true while a lesser master deserves time to yield before we write over its work. */
bool rivals_watch(struct ha *ha);

/* beacon.c */
/* Whether a twin made this request for us, which proves that it has our keys. */
bool beacon_is_sealed(const struct ha *ha, const uint8_t question[SMP_DATA_SIZE]);
void beacon_add_to_question(struct peer *peer, uint8_t data[SMP_DATA_SIZE]);
void beacon_add_to_answer(struct ha *ha, const uint8_t question[SMP_DATA_SIZE], bool heeded,
			  uint8_t data[SMP_DATA_SIZE]);
/* Whether a twin has made that answer for our own question. */
bool beacon_answers(const struct peer *peer, const uint8_t data[SMP_DATA_SIZE]);
void beacon_hear(struct peer *peer, const uint8_t data[SMP_DATA_SIZE], bool answer);

/* peers.c */
void peers_relist(struct ha *ha, const struct ha_peer *places, uint32_t count);
void peers_free(struct ha *ha);
/* After new settings: those that are no longer allowed lose their say at once. */
void peers_judge_again(struct ha *ha, const struct ha_settings *before);
void peers_note_key_holder(struct ha *ha, uint64_t guid);
struct peer *peers_find_listed(const struct ha *ha, uint64_t guid);
/* The best of those in that state that have a say. Only a master counts while it is shunned. */
struct peer *peers_best(const struct ha *ha, enum sm_state state);
/* One that is silent, but may be a master of another make that is only busy. */
struct peer *peers_busy_master(const struct ha *ha);
/* Without the keys, unless the peer may see them. */
struct smp_request peer_request(const struct peer *peer, const struct sm_info *info);
void peer_poll(struct peer *peer);
void peer_ask(struct peer *peer);
/* Whatever answer is on its way no longer counts. */
void peer_ask_afresh(struct peer *peer);
void peer_command(struct peer *peer, enum sm_control control,
		  void (*done)(void *ha, const struct mad_reply *reply));

/* twins.c */
/* Returns false if that Get is no pull. */
bool twins_serve_pull(struct ha *ha, const struct mad_address *from, const uint8_t *mad);

/* serve.c */
void ha_answer_held(void *context);
void ha_serve(void *context, const struct mad_address *from, const uint8_t *mad, size_t length);

#endif
