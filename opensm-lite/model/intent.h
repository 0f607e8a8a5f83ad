/*
 * What the manager has decided or been told, and must remember: the fabric cannot tell it again.
 * Immutable and counted, so any thread may read it. Only intent_apply makes the next one.
 */
#ifndef MODEL_INTENT_H
#define MODEL_INTENT_H

#include "base/m_keys.h"
#include "base/records.h"
#include "config/tenants.h"
#include "model/roster.h"

#include <stdatomic.h>

enum { INTENT_MAX_M_KEYS = 8, INTENT_MAX_ERAS = 64, INTENT_ENGINES_SIZE = 256 };

/* An earlier epoch in which promises were made, and their count at its end. */
struct era {
	uint64_t epoch, promises;
};

struct intent {
	atomic_uint references;
	uint64_t sequence; /* the number of the change that made it */
	uint32_t lease_count;
	uint32_t drain_count;
	uint32_t order_count;
	uint32_t m_key_count;
	uint32_t former_key_count;
	uint32_t tenant_count;
	uint32_t tenant_member_count;
	struct tenant_record *tenants;
	struct tenant_member *tenant_members;
	struct lease_record *leases; /* longest unseen first */
	struct drain_record *drains;
	uint64_t *switch_order;			/* node GUIDs */
	char engines[INTENT_ENGINES_SIZE];	/* the list that gave that order, or "" */
	struct m_key m_keys[INTENT_MAX_M_KEYS]; /* newest first; the rest are 0 */
	struct former_key *former_keys;		/* sorted */
	struct lineage lineage;
	struct era *eras; /* newest first */
	uint32_t era_count;
	int64_t wary_until_ms; /* a lost trunk may return: small gains move no route */
	struct hold_record *holds;
	uint32_t hold_count;
	struct roster roster;
	struct intent
		*lender; /* or NULL: it holds the roster, which is too large to copy each time */
};

enum intent_change_kind {
	INTENT_LEASES,
	INTENT_DRAINS,
	INTENT_M_KEY,
	INTENT_FORMER_KEYS, /* adds to those that are held */
	INTENT_SWITCH_ORDER,
	INTENT_TENANTS,
	INTENT_ROSTER,
	INTENT_HOLDS,
	INTENT_WARINESS,
	INTENT_LINEAGE, /* with neither member, it only counts a change that was made elsewhere */
	INTENT_COPY,
};

/* The arrays are borrowed. To apply a change again right away alters nothing. */
struct intent_change {
	enum intent_change_kind kind;
	union {
		struct {
			const struct lease_record *saved; /* they become the last seen */
			const uint64_t *removed;	  /* port GUIDs */
			uint32_t saved_count;
			uint32_t removed_count;
		} leases;
		struct {
			const struct drain_record
				*saved; /* each replaces any of its node and port */
			const struct drain_record *removed; /* by node and port */
			uint32_t saved_count;
			uint32_t removed_count;
		} drains;
		struct m_key m_key; /* it becomes the newest */
		struct {
			const struct former_key *keys; /* sorted; they replace all others */
			uint32_t count;
		} former;
		struct {
			const uint64_t *guids;
			uint32_t count;
			const char *engines;
		} order;
		const struct tenants *tenants; /* they replace all others */
		struct {
			const struct hold_record *records; /* they replace all others */
			uint32_t count;
		} holds;
		struct {
			uint64_t epoch; /* or 0 to keep it */
			uint32_t reach; /* likewise */
		} lineage;
		int64_t wary_until_ms;
		struct intent *copy; /* it replaces all but the keys */
	};
	struct roster_change roster; /* with `drains`, for those that end with it */
	bool promised; /* by a master: no older copy of the drains and tenants prevails over it */
};

struct intent *intent_new(void);
/* Returns the next one, and gives up the caller's reference to `intent`. */
struct intent *intent_apply(struct intent *intent, const struct intent_change *change);
/* Whether its drains and tenants were made from those of that lineage. */
bool intent_descends_from(const struct intent *intent, const struct lineage *lineage);
/* For an intent that is being made: adds the other's leases whose ports and LIDs are free. */
void intent_add_spare_leases(struct intent *intent, const struct intent *other);
struct intent *intent_ref(struct intent *intent);
void intent_unref(struct intent *intent); /* takes NULL */

#endif
