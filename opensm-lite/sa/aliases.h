/* GUIDInfoRecord: the further GUIDs that a port's virtual functions go by. IBA 15.2.5.18. */
#ifndef SA_ALIASES_H
#define SA_ALIASES_H

#include "sa/state.h"

/* Leaves the aliases' services. `snapshot` is the one that the host's end belongs to. */
void aliases_drop_host(struct sa *sa, const struct snapshot *snapshot, struct host *host);
/* A port has appeared with this GUID, so no alias may keep it. */
void aliases_yield(struct sa *sa, uint64_t guid);
/* Writes the blocks of the host's GUID table that the port has not acknowledged. */
void aliases_write(struct sa *sa, struct host *host);

void aliases_export_host(const struct host *host, struct registry *registry);
void aliases_import(struct sa *sa, const struct alias_record *saved);

#endif
