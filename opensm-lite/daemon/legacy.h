/* What a master keeps outside the intent and leaves to the next: registrations, and held links. */
#ifndef DAEMON_LEGACY_H
#define DAEMON_LEGACY_H

#include "daemon/subnet.h"

struct legacy {
	struct subnet *subnet;
	struct registry registry; /* as loaded, copied, or last exported */
	bool outdated;		  /* the SA has changed since */
	bool holds_due;		  /* those of the intent are not in force yet */
	struct loop_timer *save_timer;
};

/* With the first two members filled in. */
void legacy_open(struct legacy *legacy);
void legacy_close(struct legacy *legacy);

/* For struct sa_callbacks. */
void legacy_note_registration(struct legacy *legacy);
/* Borrowed until the loop's next turn. */
const struct registry *legacy_registry(struct legacy *legacy);
/* Now, if that is due. */
void legacy_save_registry(struct legacy *legacy);
/* Stores a copy in place of ours. */
void legacy_replace_registry(struct legacy *legacy, const struct registry *registry);

/* A master's SA begins anew with the registry, and its holds with those of the intent. */
void legacy_inherit(struct legacy *legacy);
/* While no worker has the fabric. */
void legacy_restore_holds(struct legacy *legacy);
/* Before the drains and tenants of `winner` replace ours, of which it never heard. */
void legacy_set_aside(struct legacy *legacy, const char *winner);
/* After a master's sweep. */
void legacy_record_holds(struct legacy *legacy);

#endif
