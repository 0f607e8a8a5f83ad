/*
 * What managers of our own kind, with the same keys, tell each other. It all travels as SMInfo by
 * the election's directed routes: the one attribute that adapters hand up, and needs no LID.
 * Every question and answer carries a beacon in the bytes that SMInfo leaves free, which other
 * managers ignore. A document is pulled in pieces of one SMP. An HMAC seals both.
 */
#ifndef HA_TWINS_H
#define HA_TWINS_H

#include "ha/ha.h"

enum { DOCUMENT_MOST_BYTES = 64 << 20 };

enum {
	BEACON_REIGNS = 1 << 1,	 /* a master, with nothing left to take from others */
	BEACON_STORED = 1 << 2,	 /* not a master, and its lineage is durable */
	BEACON_IN_STEP = 1 << 3, /* a master whose promises wait for the receiver */
};

struct beacon {
	struct lineage lineage;
	uint32_t settings; /* a digest */
	uint32_t flags;
};

enum kinship { KIN_NONE, KIN_OTHER_KEYS, KIN_TWIN };
enum document_kind { DOCUMENT_STATE, DOCUMENT_SETTINGS };

struct document {
	enum document_kind kind;
	uint32_t number; /* the puller's, never 0 */
	uint32_t base;	 /* the number of one that the puller still has, or 0 */
	uint8_t *bytes;
	size_t size;
};

/* They may come from inside ha_ functions, and must call none. */
struct twin_hooks {
	void (*describe)(void *context, uint64_t guid, struct beacon *beacon);
	/* Only of managers that a sweep has found. The beacon is empty unless it is a twin's. */
	void (*heard)(void *context, uint64_t guid, enum sm_state state, enum kinship kinship,
		      const struct beacon *beacon);
	/* Sets the bytes, from malloc, or leaves them NULL to refuse. */
	void (*offer)(void *context, uint64_t guid, struct document *document);
	/* The bytes are borrowed, and NULL after a failure. */
	void (*pulled)(void *context, uint64_t guid, const struct document *document);
	void *context;
};

void ha_set_twin_hooks(struct ha *ha, const struct twin_hooks *hooks);

/* Whether a sweep has found that manager, it may have a say, and it is not known to be gone. */
bool ha_knows(const struct ha *ha, uint64_t guid);

/* These are for a manager that is known. */

/* Sends it our beacon now, and not at the next poll. */
void ha_nudge(struct ha *ha, uint64_t guid);
/* One at a time. It ends with `pulled`, unless the manager is forgotten first. */
void ha_pull(struct ha *ha, uint64_t guid, enum document_kind kind, uint32_t base);
bool ha_is_pulling(const struct ha *ha, uint64_t guid);

#endif
