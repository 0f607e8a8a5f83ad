/*
 * The standbys' copy of what the master has stored. Whoever lacks something pulls it: a standby
 * from its master, and a master, before it writes anything, from whoever has newer state.
 */
#ifndef DAEMON_COPY_H
#define DAEMON_COPY_H

#include "daemon/legacy.h"
#include "ha/twins.h"
#include "store/image.h"

/* Each has one caller at a time. Unless we are master, only the last waits: for a new master. */
enum copy_wait {
	COPY_CAUGHT_UP, /* until no twin has newer state */
	COPY_PROMISED,	/* and each has stored our drains and tenants, or is declared out of step */
	COPY_WHOLE,	/* or all that we have */
	COPY_WAIT_COUNT
};

struct edition {
	struct image image;
	uint32_t number; /* of the document that it went in */
};

/* Another opensm-lite that sends beacons. */
struct twin {
	struct twin *next;
	uint64_t guid;
	enum kinship kinship;
	enum sm_state state;
	struct beacon beacon, told; /* its last, and ours */
	uint64_t heard_us;
	bool unsure; /* our process has stood still since */
	bool rival;  /* it was master beside us */

	/* What it has of ours. */
	struct lineage stored;
	uint64_t behind_since_us; /* or 0 */
	bool lapsed;		  /* declared out of step */
	bool announced;		  /* as in step */
	struct edition agreed, offered;

	/* What we have of its. */
	struct edition pulled;
	uint64_t pulled_us, rest_until_us;
	uint64_t wanted_since_us; /* by a master; or 0 */
	uint32_t failures;
	bool unread;	/* `pulled` is yet to be adopted */
	bool followed;	/* as a standby, we have adopted it, and nothing else since */
	char *settings; /* or NULL */
	uint32_t settings_digest;
	char *drift; /* the settings that differ, or NULL */
};

struct copy {
	struct subnet *subnet;
	void (*adopted)(void *context); /* a sweep is due; a master's must plan */
	void *context;

	struct legacy legacy;
	struct twin *twins;
	bool reigning;		 /* master, and the intent's epoch is ours */
	bool epoch_is_due;	 /* another manager has had a later one */
	bool without_twin;	 /* the last master that we heard gives no copy */
	uint32_t promises_taken; /* how often drains and tenants have come from another manager */
	char *settings;
	uint32_t settings_digest;
	struct loop_timer *timer;
	uint64_t reviewed_us;
	struct copy_waiter {
		void (*done)(void *context); /* NULL for none */
		void *context;
		uint64_t since_us;
	} waiters[COPY_WAIT_COUNT];
};

/* The answer to a change that newer state may have undone. */
extern const struct lr_error copy_deposed;

/* With the first three members and the legacy's registry filled in. */
void copy_open(struct copy *copy);
void copy_close(struct copy *copy);

/* After each change of the configuration, and of the role. */
void copy_configure(struct copy *copy);
void copy_follow_role(struct copy *copy);
/* After a sweep. */
void copy_record_fabric(struct copy *copy);
/* Anything else may have changed. */
void copy_poke(struct copy *copy);

/* `done` may be called from inside. */
void copy_await(struct copy *copy, enum copy_wait wait, void (*done)(void *context), void *context);

/* copy_state.c */

bool twin_is_present(const struct copy *copy, const struct twin *twin);
struct lr_label twin_label(const struct copy *copy, const struct twin *twin);
/* The twin that is master, if we are not; or NULL. */
struct twin *copy_master(const struct copy *copy);
/* Whether a twin that is master may still be taking state from us. */
bool copy_master_is_catching_up(const struct copy *copy);
/* -EPERM, and whom to ask, on a standby whose next copy would undo a change. */
int copy_check_changeable(const struct copy *copy, struct lr_error *error);
/* What a master would take from a twin with that lineage, as TAKE_ bits. */
uint32_t copy_worth_taking(const struct copy *copy, const struct twin *twin,
			   const struct lineage *theirs);
/* Whether it has stored what that wait is for. */
bool twin_holds(const struct copy *copy, const struct twin *twin, enum copy_wait wait);
/* Fills in what a record says of the copy. */
void copy_describe(const struct copy *copy, struct manager_record *record);

static inline const struct lineage *copy_lineage(const struct copy *copy)
{
	return &store_intent(copy->subnet->store)->lineage;
}

#endif
