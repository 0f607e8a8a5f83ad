#include "mad/unanswered.h"

#include <infiniband/umad_sm.h>
#include <stdlib.h>
#include <string.h>

struct unanswered_set {
	struct smp_request smp;
	uint64_t until_us;
	uint32_t tid;
};

static bool sets_a_block(const struct smp_request *smp)
{
	return smp->set && smp->target &&
	       (smp->attribute == UMAD_SM_ATTR_LINEAR_FT ||
		smp->attribute == UMAD_SM_ATTR_MCAST_FT ||
		smp->attribute == UMAD_SM_ATTR_SLVL_TABLE ||
		smp->attribute == UMAD_SM_ATTR_PKEY_TABLE);
}

/* One SL-to-VL Set can stand for many ports, so those overlap whatever their modifiers. */
static bool would_undo(const struct smp_request *older, const struct smp_request *newer)
{
	return newer->set && older->target == newer->target &&
	       older->attribute == newer->attribute &&
	       (older->modifier == newer->modifier ||
		older->attribute == UMAD_SM_ATTR_SLVL_TABLE) &&
	       memcmp(older->data, newer->data, SMP_DATA_SIZE) != 0;
}

void unanswered_add(struct unanswered *list, const struct smp_request *smp, uint32_t tid,
		    uint64_t until_us)
{
	if (!sets_a_block(smp))
		return;
	list->sets = lr_grow(list->sets, list->count, &list->capacity, sizeof(*list->sets));
	list->sets[list->count++] = (struct unanswered_set){ *smp, until_us, tid };
}

bool unanswered_remove(struct unanswered *list, uint32_t tid)
{
	for (uint32_t i = 0; i < list->count; i++) {
		if (list->sets[i].tid == tid) {
			list->sets[i] = list->sets[--list->count];
			return true;
		}
	}
	return false;
}

uint64_t unanswered_wait_until(struct unanswered *list, const struct smp_request *smp,
			       uint64_t now_us)
{
	uint64_t until_us = now_us;

	for (uint32_t i = list->count; i--;) {
		if (list->sets[i].until_us <= now_us)
			list->sets[i] = list->sets[--list->count];
		else if (would_undo(&list->sets[i].smp, smp))
			until_us = LR_MAX(until_us, list->sets[i].until_us);
	}
	return until_us;
}

void unanswered_clear(struct unanswered *list)
{
	free(list->sets);
}
