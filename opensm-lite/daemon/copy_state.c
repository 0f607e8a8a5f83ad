/* Who is ahead of whom. Nothing here changes anything. */
#include "daemon/copy.h"
#include "daemon/journal.h"
#include "model/view.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

bool twin_is_present(const struct copy *copy, const struct twin *twin)
{
	const struct config *config = copy->subnet->config;
	uint64_t patience_us = (config->polling_retry_number + UINT64_C(1)) *
			       config->sminfo_polling_timeout * US_PER_MS;

	return twin->kinship == KIN_TWIN &&
	       loop_now_us(copy->subnet->loop) - twin->heard_us <= patience_us + US_PER_S;
}

struct twin *copy_master(const struct copy *copy)
{
	struct twin *best = NULL;

	for (struct twin *twin = copy->twins; twin && !is_master(copy->subnet); twin = twin->next)
		if (twin->state == SM_MASTER && twin_is_present(copy, twin) &&
		    (!best || twin->beacon.lineage.epoch > best->beacon.lineage.epoch))
			best = twin;
	return best;
}

/* The election knows of a successor before its beacon says that it is master. */
bool copy_master_is_catching_up(const struct copy *copy)
{
	struct manager_record *records;
	bool found = false;

	for (uint32_t i = ha_managers(copy->subnet->ha, 0, &records); i--;)
		for (const struct twin *twin = copy->twins; twin; twin = twin->next)
			found |= twin->guid == records[i].guid && records[i].state == SM_MASTER &&
				 twin_is_present(copy, twin) &&
				 !(twin->beacon.flags & BEACON_REIGNS);
	free(records);
	return found;
}

int copy_check_changeable(const struct copy *copy, struct lr_error *error)
{
	const struct twin *master = copy_master(copy);

	/* One with other keys gives its copy as soon as we have them too. */
	for (const struct twin *twin = copy->twins; twin && !master; twin = twin->next)
		if (twin->state == SM_MASTER && twin->kinship == KIN_OTHER_KEYS &&
		    copy->subnet->status.state == SM_STANDBY)
			master = twin;
	return master ? lr_fail(error, -EPERM,
				"this is a standby, which copies its master: ask the master, %s",
				twin_label(copy, master).text)
		      : 0;
}

struct lr_label twin_label(const struct copy *copy, const struct twin *twin)
{
	const struct snapshot *snapshot = copy->subnet->snapshot;

	return manager_label(snapshot ? snapshot->topology : &(struct lr_topology){ 0 },
			     &(struct manager_record){ .guid = twin->guid });
}

/*
 * Promises go by their own order, so that a standby which was cut off, and master of its leaf for a
 * while, undoes none. For the same reason the rest is not taken from a reign over a small part.
 */
uint32_t copy_worth_taking(const struct copy *copy, const struct twin *twin,
			   const struct lineage *theirs)
{
	const struct lineage *ours = copy_lineage(copy);
	int promises = lineage_compare_promises(theirs, ours);
	bool rest = lineage_compare(theirs, ours) > 0;

	if (copy->reigning)
		rest = theirs->epoch > ours->epoch ? 2 * theirs->reach > ours->reach
						   : twin->rival && theirs->epoch < ours->epoch &&
							     theirs->reach > 2 * ours->reach;
	return (rest ? TAKE_THE_REST : 0) |
	       (promises > 0 || (rest && !promises) ? TAKE_PROMISES : 0);
}

bool twin_holds(const struct copy *copy, const struct twin *twin, enum copy_wait wait)
{
	const struct lineage *ours = copy_lineage(copy);

	return twin->stored.epoch == ours->epoch &&
	       !lineage_compare_promises(&twin->stored, ours) &&
	       (wait != COPY_WHOLE || twin->stored.revision == ours->revision);
}

static void measure(const struct copy *copy, const struct twin *twin, const struct lineage *masters,
		    const struct lineage *standbys, struct copy_record *record)
{
	if (!lineage_compare(masters, standbys))
		return;
	record->changes_behind =
		masters->revision > standbys->revision ? masters->revision - standbys->revision : 1;
	if (twin->behind_since_us)
		record->lag_us = loop_now_us(copy->subnet->loop) - twin->behind_since_us;
}

static void describe_own(const struct copy *copy, struct copy_record *record)
{
	const struct twin *master = copy_master(copy);
	const struct lineage *ours = copy_lineage(copy);

	if (!master)
		return;
	measure(copy, master, &master->beacon.lineage, ours, record);
	if (!master->followed || master->beacon.lineage.epoch != ours->epoch)
		record->state = COPY_CATCHING_UP;
	else if (!(master->beacon.flags & BEACON_IN_STEP) ||
		 store_health(copy->subnet->store)->failing)
		record->state = COPY_OUT_OF_STEP;
	else
		record->state = COPY_IN_STEP;
}

void copy_describe(const struct copy *copy, struct manager_record *record)
{
	const struct twin *twin = copy->twins;

	if (record->local)
		describe_own(copy, &record->copy);
	while (twin && twin->guid != record->guid)
		twin = twin->next;
	if (!twin)
		return;
	snprintf(record->drift, sizeof(record->drift), "%s", twin->drift ? twin->drift : "");
	if (!is_master(copy->subnet) || twin->kinship != KIN_TWIN)
		return;
	measure(copy, twin, copy_lineage(copy), &twin->stored, &record->copy);
	record->copy.state = twin->lapsed			     ? COPY_OUT_OF_STEP
			     : twin_holds(copy, twin, COPY_PROMISED) ? COPY_IN_STEP
								     : COPY_CATCHING_UP;
}
