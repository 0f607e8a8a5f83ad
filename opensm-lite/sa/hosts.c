#include "sa/hosts.h"

#include "sa/aliases.h"
#include "sa/groups.h"
#include "sa/ports.h"
#include "sa/reports.h"
#include "sa/services.h"

#define LONGEST_AWAY_US (US_PER_S * 7 * 24 * 60 * 60)

enum { MOST_AWAY = LR_LID_LIMIT }; /* a whole subnet, as when our own link fails */

static struct host *find_away(const struct sa *sa, uint64_t guid)
{
	struct host *host;

	HASH_FIND(hh, sa->away, &guid, sizeof(guid), host);
	return host;
}

static void put_away(struct sa *sa, struct host *host)
{
	host->end = LR_NONE;
	host->left_us = loop_now_us(sa->loop);
	HASH_ADD(hh, sa->away, guid, sizeof(host->guid), host);
}

/* `snapshot` is the one that the host's end belongs to. */
static void depart(struct sa *sa, const struct snapshot *snapshot, struct host *host)
{
	aliases_drop_host(sa, snapshot, host);
	groups_drop_host(sa, host, 0);
	services_doubt_host(host);
	for (struct subscription *each = host->subscriptions; each; each = each->next)
		each->doubtful = true;
	put_away(sa, host);
}

static void drop_subscriptions(struct host *host)
{
	while (host->subscriptions)
		reports_unsubscribe(host->subscriptions);
}

static void forget(struct sa *sa, struct host *host)
{
	drop_subscriptions(host);
	services_drop_host(sa, host, 0);
	HASH_DEL(sa->away, host); // NOLINT(clang-analyzer-unix.Malloc)
	free(host);
}

/* The table is in the order of leaving. */
void hosts_expire(void *context)
{
	struct sa *sa = context;
	uint64_t now = loop_now_us(sa->loop);
	struct host *host;
	struct host *following;

	loop_timer_stop(sa->away_timer);
	HASH_ITER (hh, sa->away, host, following) {
		uint64_t away_us = now - host->left_us;

		if (sa->snapshot->config->drop_event_subscriptions)
			drop_subscriptions(host);
		if ((!host->services && !host->subscriptions) || away_us >= LONGEST_AWAY_US ||
		    HASH_COUNT(sa->away) > MOST_AWAY)
			forget(sa, host);
		else if (!loop_timer_pending(sa->away_timer))
			loop_timer_start(sa->away_timer, LONGEST_AWAY_US - away_us);
	}
}

void hosts_drop_all(struct sa *sa, const struct snapshot *snapshot)
{
	for (uint32_t end = 0; snapshot && end < snapshot->topology->end_count; end++)
		if (sa->hosts[end])
			depart(sa, snapshot, sa->hosts[end]);
	while (sa->away)
		forget(sa, sa->away);
	loop_timer_stop(sa->away_timer);
	free(sa->hosts);
	sa->hosts = NULL;
}

static bool is_present(const struct snapshot *snapshot, uint32_t end)
{
	return end != LR_NONE && snapshot->topology->ends[end].port != LR_NONE;
}

struct host *hosts_by_guid(struct sa *sa, uint64_t guid)
{
	uint32_t end = lr_find_end(sa->snapshot->topology, guid);

	if (is_present(sa->snapshot, end))
		return port_host(sa, end);

	struct host *host = find_away(sa, guid);

	if (!host) {
		host = lr_alloc(1, sizeof(*host));
		host->guid = guid;
		put_away(sa, host);
	}
	return host;
}

struct host *hosts_next(const struct sa *sa, const struct host *host)
{
	uint32_t count = sa->snapshot ? sa->snapshot->topology->end_count : 0;

	if (host && host->end == LR_NONE)
		return host->hh.next;
	for (uint32_t end = host ? host->end + 1 : 0; end < count; end++)
		if (sa->hosts[end])
			return sa->hosts[end];
	return sa->away;
}

static void welcome_back(struct sa *sa, uint32_t end)
{
	struct host *host = find_away(sa, sa_end(sa, end)->guid);

	if (!host)
		return;
	HASH_DEL(sa->away, host);
	host->end = end;
	sa->hosts[end] = host;
	services_review_host(sa, host);
}

/* `was` is the port's end in `before` and `end` its present one; either may be LR_NONE. */
static void follow_port(struct sa *sa, const struct snapshot *before, struct host **hosts_before,
			uint32_t was, uint32_t end)
{
	struct host *host = was == LR_NONE ? NULL : hosts_before[was];

	if (host && is_present(sa->snapshot, end)) {
		host->end = end;
		sa->hosts[end] = host;
	} else if (host) {
		depart(sa, before, host);
	} else if (is_present(sa->snapshot, end)) {
		welcome_back(sa, end);
	}
	if (!sa->counters.subscriptions)
		return;

	bool served = port_is_addressable(before, was);
	bool serves = port_is_addressable(sa->snapshot, end);

	if (served && !serves)
		reports_post_port(sa, TRAP_PORT_WENT, before, was,
				  before->topology->ends[was].guid);
	if (serves && !served)
		reports_post_port(sa, TRAP_PORT_CAME, sa->snapshot, end, sa_end(sa, end)->guid);
}

static uint32_t end_by_rank(const struct lr_topology *topology, uint32_t rank)
{
	return rank < topology->end_count ? topology->ends_by_guid[rank] : LR_NONE;
}

/* Merges the two lists of ends, which are both in GUID order. */
void hosts_follow(struct sa *sa, const struct snapshot *before)
{
	const struct lr_topology *old = before->topology;
	const struct lr_topology *now = sa->snapshot->topology;
	struct host **hosts_before = sa->hosts;

	sa->hosts = lr_alloc(now->end_count, sizeof(*sa->hosts));
	for (uint32_t i = 0, j = 0; i < old->end_count || j < now->end_count;) {
		uint32_t was = end_by_rank(old, i);
		uint32_t end = end_by_rank(now, j);

		if (was != LR_NONE && end != LR_NONE) {
			if (old->ends[was].guid < now->ends[end].guid)
				end = LR_NONE;
			else if (old->ends[was].guid > now->ends[end].guid)
				was = LR_NONE;
		}
		i += was != LR_NONE;
		j += end != LR_NONE;
		follow_port(sa, before, hosts_before, was, end);
	}
	free(hosts_before);
	for (uint32_t end = 0; sa->aliases && end < now->end_count; end++)
		aliases_yield(sa, now->ends[end].guid);
}
