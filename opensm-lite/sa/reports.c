#include "sa/reports.h"

#include "sa/ports.h"
#include "sa/trust.h"

#include <errno.h>
#include <infiniband/umad_sm.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
	RING_SIZE = 1 << 16,
	MOST_IN_FLIGHT = 64,
	SLICE_WORK = 8192,
	ACTIVATION_MS = 500,
	MOST_LOSSES = 3, /* then the subscriber's backlog is given up */
};

/* In Notice. */
enum {
	NOTICE_GENERIC = 0x80,
	NOTICE_TYPE_MANAGEMENT = 3,
	NOTICE_BY_CLASS_MANAGER = 4,
	NOTICE_TRAP_AT = 4,
	NOTICE_ISSUER_LID_AT = 6,
	NOTICE_SUBJECT_GID_AT = 16,
	NOTICE_M_KEY_AT = 24,
	NOTICE_ISSUER_GID_AT = 64,
	NOTICE_SIZE = 80,
};

enum { ANY = 0xffff, ANY_PRODUCER = 0xffffff };

struct notice {
	uint64_t due_us;
	uint8_t wire[NOTICE_SIZE];
	uint8_t subject_gid[GID_SIZE];
	uint16_t subject_lid;
	uint8_t subject_lmc;
	uint8_t issuer_lmc;
	uint32_t pkey_count;
	uint16_t pkeys[]; /* the subject's: an untrusted subscriber must be able to talk to one */
};

static void enqueue(struct subscription *subscription)
{
	struct sa *sa = subscription->sa;

	subscription->queue =
		subscription->next_notice < sa->released_count ? &sa->behind : &sa->idle;
	DL_APPEND2(*subscription->queue, subscription, prev_queued, next_queued);
}

static void dequeue(struct subscription **queue, struct subscription *subscription)
{
	DL_DELETE2(*queue, subscription, prev_queued, next_queued);
	subscription->queue = NULL;
}

static void wake(struct sa *sa)
{
	if (!loop_timer_pending(sa->report_timer))
		loop_timer_start(sa->report_timer, 0);
}

struct subscription *reports_subscribe(struct sa *sa, struct host *host,
				       const struct subscription_record *record)
{
	struct subscription *subscription = lr_alloc(1, sizeof(*subscription));

	subscription->record = *record;
	subscription->sa = sa;
	subscription->host = host;
	subscription->next_notice = sa->released_count;
	enqueue(subscription);
	DL_APPEND(host->subscriptions, subscription);
	host->subscription_count++;
	sa->counters.subscriptions++;
	sa_registry_changed(sa);
	return subscription;
}

void reports_unsubscribe(struct subscription *subscription)
{
	struct sa *sa = subscription->sa;

	if (subscription->queue) {
		dequeue(subscription->queue, subscription);
	} else {
		mad_cancel(sa->port, subscription);
		sa->reports_in_flight--;
		wake(sa);
	}
	DL_DELETE(subscription->host->subscriptions, subscription);
	subscription->host->subscription_count--;
	sa->counters.subscriptions--;
	free(subscription);
	sa_registry_changed(sa);
}

static struct notice *post(struct sa *sa, const uint16_t *pkeys, uint32_t pkey_count)
{
	struct notice *notice = lr_alloc(1, sizeof(*notice) + pkey_count * sizeof(*pkeys));

	if (!sa->notices)
		sa->notices = lr_alloc(RING_SIZE, sizeof(*sa->notices));
	free(sa->notices[sa->posted_count % RING_SIZE]);
	sa->notices[sa->posted_count++ % RING_SIZE] = notice;
	for (; notice->pkey_count < pkey_count; notice->pkey_count++)
		notice->pkeys[notice->pkey_count] = pkeys[notice->pkey_count];
	wake(sa);
	return notice;
}

static struct notice *post_about(struct sa *sa, const struct snapshot *snapshot, uint32_t end,
				 uint64_t guid)
{
	uint32_t count;
	const uint16_t *pkeys = policy_pkeys(snapshot->policy, end, &count);
	struct notice *notice = post(sa, pkeys, count);

	notice->subject_lid = snapshot->topology->ends[end].lid;
	notice->subject_lmc = snapshot->topology->ends[end].lmc;
	port_put_gid(sa, notice->subject_gid, guid);
	return notice;
}

static bool anyone_listens(const struct sa *sa)
{
	return sa->snapshot && sa->counters.subscriptions;
}

static void issue(const struct sa *sa, enum trap_number trap, struct notice *notice)
{
	uint32_t local = sa->snapshot->local_end;

	notice->wire[0] = NOTICE_GENERIC | NOTICE_TYPE_MANAGEMENT;
	notice->wire[3] = NOTICE_BY_CLASS_MANAGER;
	put_be16(notice->wire + NOTICE_TRAP_AT, trap);
	memcpy(notice->wire + NOTICE_SUBJECT_GID_AT, notice->subject_gid, GID_SIZE);
	if (local == LR_NONE)
		return;
	put_be16(notice->wire + NOTICE_ISSUER_LID_AT, sa_end(sa, local)->lid);
	notice->issuer_lmc = sa_end(sa, local)->lmc;
	port_put_gid(sa, notice->wire + NOTICE_ISSUER_GID_AT, sa_end(sa, local)->guid);
}

void reports_post_port(struct sa *sa, enum trap_number trap, const struct snapshot *snapshot,
		       uint32_t end, uint64_t guid)
{
	if (!anyone_listens(sa))
		return;

	const struct lr_topology *topology = snapshot->topology;
	struct notice *notice = post_about(sa, snapshot, end, guid);

	issue(sa, trap, notice);
	/* A port is published just before it is made Active, and subscribers turn to it at once. */
	if (trap == TRAP_PORT_CAME && guid == topology->ends[end].guid &&
	    topology->ports[topology->ends[end].port].state != LR_STATE_ACTIVE)
		notice->due_us = loop_now_us(sa->loop) + ACTIVATION_MS * US_PER_MS;
}

void reports_post_group(struct sa *sa, enum trap_number trap, const struct group_record *group)
{
	if (!anyone_listens(sa))
		return;

	uint16_t pkey = group_may_be_a_tenants(sa, group) ? PKEY_DEFAULT : group->pkey | PKEY_FULL;
	struct notice *notice = post(sa, &pkey, 1);

	notice->subject_lid = group->mlid;
	memcpy(notice->subject_gid, group->mgid, GID_SIZE);
	issue(sa, trap, notice);
}

void sa_forward_trap(struct sa *sa, const uint8_t trap_data[SMP_DATA_SIZE])
{
	if (!anyone_listens(sa))
		return;

	uint32_t issuer = port_by_lid(sa, get_be16(trap_data + NOTICE_ISSUER_LID_AT));

	if (issuer == LR_NONE)
		return;

	struct notice *notice = post_about(sa, sa->snapshot, issuer, sa_end(sa, issuer)->guid);

	memcpy(notice->wire, trap_data, SMP_DATA_SIZE);
	/* The key that the port refused may be ours, and any host has the default sa_key. */
	if (get_be16(trap_data + NOTICE_TRAP_AT) == UMAD_SM_BAD_MKEY_TRAP)
		put_be64(notice->wire + NOTICE_M_KEY_AT, 0);
	memcpy(notice->wire + NOTICE_ISSUER_GID_AT, notice->subject_gid, GID_SIZE);
}

static bool is_about(const uint8_t *inform, const uint8_t *gid, uint16_t lid, uint8_t lmc)
{
	uint16_t begin = get_be16(inform + INFORM_LID_BEGIN_AT);
	uint16_t end = get_be16(inform + INFORM_LID_END_AT);

	if (get_be64(inform) || get_be64(inform + GID_GUID_AT))
		return !memcmp(inform, gid, GID_SIZE);
	return begin == ANY || (begin < lid + (1 << lmc) && lid <= LR_MAX(begin, end));
}

/* For a vendor's notice, the same fields hold its vendor and device. */
static bool is_of_kind(const uint8_t *inform, const uint8_t *wire)
{
	uint16_t type = get_be16(inform + INFORM_TYPE_AT);
	uint16_t trap = get_be16(inform + INFORM_TRAP_AT);
	uint32_t producer = get_be32(inform + INFORM_PRODUCER_AT) & ANY_PRODUCER;

	return (trap == ANY || trap == get_be16(wire + NOTICE_TRAP_AT)) &&
	       !inform[INFORM_GENERIC_AT] == !(wire[0] & NOTICE_GENERIC) &&
	       (type == ANY || type == (wire[0] & ~NOTICE_GENERIC)) &&
	       (producer == ANY_PRODUCER || producer == (get_be32(wire) & ANY_PRODUCER));
}

static bool may_hear(const struct subscription *subscription, const struct notice *notice)
{
	uint16_t trap = get_be16(notice->wire + NOTICE_TRAP_AT);

	if (trust_holds(subscription->sa, subscription->record.trusted, subscription->host->end))
		return true;
	if ((notice->wire[0] & NOTICE_GENERIC) && trap >= TRAP_FIRST_WITH_KEY &&
	    trap <= TRAP_LAST_WITH_KEY)
		return false;
	for (uint32_t i = 0; i < notice->pkey_count; i++) {
		uint16_t own =
			port_pkey(subscription->sa, subscription->host->end, notice->pkeys[i]);

		if (own && ((own | notice->pkeys[i]) & PKEY_FULL))
			return true;
	}
	return notice->subject_lid == sa_end(subscription->sa, subscription->host->end)->lid;
}

static bool wants(const struct subscription *subscription, const struct notice *notice)
{
	const uint8_t *inform = subscription->record.wire;

	return is_of_kind(inform, notice->wire) &&
	       (is_about(inform, notice->subject_gid, notice->subject_lid, notice->subject_lmc) ||
		is_about(inform, notice->wire + NOTICE_ISSUER_GID_AT,
			 get_be16(notice->wire + NOTICE_ISSUER_LID_AT), notice->issuer_lmc)) &&
	       may_hear(subscription, notice);
}

static void on_acknowledged(void *context, const struct mad_reply *reply)
{
	struct subscription *subscription = context;
	struct sa *sa = subscription->sa;

	sa->reports_in_flight--;
	if (reply->error == -ETIMEDOUT) {
		sa->counters.reports_lost++;
		if (++subscription->losses >= MOST_LOSSES)
			subscription->next_notice = sa->released_count;
	} else {
		subscription->losses = 0;
		subscription->doubtful = false;
	}
	enqueue(subscription);
	wake(sa);
}

static void send_report(struct subscription *subscription, const struct notice *notice)
{
	struct sa *sa = subscription->sa;
	uint8_t mad[MAD_SIZE] = { UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
				  UMAD_METHOD_REPORT };
	struct mad_address to = {
		.qp = subscription->record.qp,
		.qkey = subscription->record.qkey,
		.lid = sa_end(sa, subscription->host->end)->lid,
		.pkey_index = snapshot_pkey_index_to(sa->snapshot, subscription->host->end,
						     subscription->record.pkey_index),
		.sl = subscription->record.sl,
	};

	put_be16(mad + SA_ATTRIBUTE_AT, UMAD_ATTR_NOTICE);
	put_be16(mad + SA_STRIDE_AT, NOTICE_SIZE / 8);
	memcpy(mad + SA_HEADER_SIZE, notice->wire, NOTICE_SIZE);
	sa->reports_in_flight++;
	sa->counters.reports++;
	mad_send_request(sa->port, &to, mad, on_acknowledged, subscription);
}

/* Sends the next Report that is due, or queues the subscription again. Returns the work done. */
static uint32_t serve(struct subscription *subscription)
{
	struct sa *sa = subscription->sa;
	uint32_t work = 1;

	if (sa->posted_count - subscription->next_notice > RING_SIZE) {
		subscription->next_notice = sa->posted_count - RING_SIZE;
		sa->counters.reports_lost++;
	}
	if (!port_is_addressable(sa->snapshot, subscription->host->end))
		subscription->next_notice = sa->released_count;
	for (; subscription->next_notice < sa->released_count && work < SLICE_WORK; work++) {
		const struct notice *notice = sa->notices[subscription->next_notice++ % RING_SIZE];

		if (wants(subscription, notice)) {
			send_report(subscription, notice);
			return work;
		}
	}
	enqueue(subscription);
	return work;
}

/* The idle queue is in the order of reading, so those that a new notice concerns come first. */
static struct subscription **queue_to_serve(struct sa *sa)
{
	if (sa->reports_in_flight == MOST_IN_FLIGHT)
		return NULL;
	if (sa->idle && sa->idle->next_notice < sa->released_count)
		return &sa->idle;
	return sa->behind ? &sa->behind : NULL;
}

static void release_due(struct sa *sa)
{
	uint64_t now = loop_now_us(sa->loop);

	if (sa->posted_count - sa->released_count > RING_SIZE)
		sa->released_count = sa->posted_count - RING_SIZE;
	for (; sa->released_count < sa->posted_count; sa->released_count++) {
		uint64_t due = sa->notices[sa->released_count % RING_SIZE]->due_us;

		if (due > now) {
			loop_timer_start(sa->release_timer, due - now);
			return;
		}
	}
}

void reports_send_some(void *context)
{
	struct sa *sa = context;
	uint32_t work = 0;

	release_due(sa);
	for (struct subscription **queue; (queue = queue_to_serve(sa));) {
		struct subscription *subscription = *queue;

		if (work >= SLICE_WORK) {
			wake(sa);
			return;
		}
		dequeue(queue, subscription);
		work += serve(subscription);
	}
}

void reports_drop_notices(struct sa *sa)
{
	for (uint32_t i = 0; i < LR_MIN(sa->posted_count, RING_SIZE); i++)
		free(sa->notices[i]);
	free(sa->notices);
	sa->notices = NULL;
	sa->posted_count = 0;
	sa->released_count = 0;
	loop_timer_stop(sa->release_timer);
	loop_timer_stop(sa->report_timer);
}
