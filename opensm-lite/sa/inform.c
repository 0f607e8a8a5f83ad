/* InformInfo, which subscribes and unsubscribes, and InformInfoRecord. IBA 13.4.8.3, 15.2.5.12. */
#include "sa/client.h"
#include "sa/ports.h"
#include "sa/reports.h"
#include "sa/tables.h"
#include "sa/trust.h"

#include <string.h>

enum { INFORM_STRIDE = 40, RECORD_STRIDE = 64, RECORD_ENUM_AT = 16, RECORD_INFORM_AT = 24 };

static bool same_filter(const uint8_t *a, const uint8_t *b)
{
	return !memcmp(a, b, INFORM_LID_END_AT + 2) &&
	       a[INFORM_GENERIC_AT] == b[INFORM_GENERIC_AT] &&
	       get_be32(a + INFORM_TYPE_AT) == get_be32(b + INFORM_TYPE_AT) &&
	       !memcmp(a + INFORM_PRODUCER_AT + 1, b + INFORM_PRODUCER_AT + 1, 3);
}

static struct subscription *find(const struct host *host, const uint8_t *inform, uint32_t qp)
{
	struct subscription *subscription = host->subscriptions;

	while (subscription &&
	       (subscription->record.qp != qp || !same_filter(subscription->record.wire, inform)))
		subscription = subscription->next;
	return subscription;
}

/* A program that died never unsubscribed, and must not keep its successors out. */
static bool make_room(const struct sa *sa, const struct host *host)
{
	if (host->subscription_count < sa->snapshot->config->sa_max_subscriptions)
		return true;
	for (struct subscription *old = host->subscriptions; old; old = old->next) {
		if (old->losses || old->doubtful) {
			reports_unsubscribe(old);
			return true;
		}
	}
	return false;
}

static uint16_t subscribe(const struct request *request, struct host *host)
{
	const uint8_t *inform = request->data;
	uint16_t trap = get_be16(inform + INFORM_TRAP_AT);
	struct subscription_record record = {
		.port_guid = host->guid,
		.qp = request->from->qp,
		.qkey = request->from->qkey ? request->from->qkey : UMAD_QKEY,
		.pkey_index = request->from->pkey_index,
		.sl = request->from->sl,
		.trusted = trust_of(request),
	};

	if (!request->trusted && inform[INFORM_GENERIC_AT] && trap >= TRAP_FIRST_WITH_KEY &&
	    trap <= TRAP_LAST_WITH_KEY)
		return SA_DENIED;
	memcpy(record.wire, inform, INFORM_INFO_SIZE);
	put_be32(record.wire + INFORM_QP_AT, record.qp << 8 | inform[INFORM_QP_AT + 3]);

	struct subscription *earlier = find(host, inform, record.qp);

	/* It may be that of a program which had the same QP before a reboot. */
	if (earlier) {
		earlier->record = record;
		earlier->doubtful = false;
		sa_registry_changed(request->sa);
		return SA_OK;
	}
	if (!make_room(request->sa, host)) {
		client_complain(request->sa, request->end, COMPLAINT_CAP,
				"has reached sa_max_subscriptions");
		return SA_NO_RESOURCES;
	}
	reports_subscribe(request->sa, host, &record);
	return SA_OK;
}

/* Only the requester's own subscriptions are searched, whatever the request names. */
static uint16_t unsubscribe(const struct request *request, const struct host *host)
{
	struct subscription *subscription =
		find(host, request->data, get_be32(request->data + INFORM_QP_AT) >> 8);

	if (!subscription)
		subscription = find(host, request->data, request->from->qp);
	if (!subscription)
		return SA_INVALID;
	reports_unsubscribe(subscription);
	return SA_OK;
}

static uint16_t set(const struct request *request, uint8_t *record)
{
	const uint8_t *inform = request->data;

	if (inform[INFORM_SUBSCRIBE_AT] > 1 || inform[INFORM_GENERIC_AT] > 1 || !request->from->qp)
		return SA_INVALID;

	struct host *host = port_host(request->sa, request->end);

	memcpy(record, inform, INFORM_INFO_SIZE);
	return inform[INFORM_SUBSCRIBE_AT] ? subscribe(request, host) : unsubscribe(request, host);
}

const struct table sa_inform_info = {
	.attribute = UMAD_ATTR_INFORM_INFO,
	.stride = INFORM_STRIDE,
	.set = set,
};

static uint16_t plan(struct query *query)
{
	return query_plan_by_gid(query, COMPONENT(0), 0);
}

static void visit(struct query *query, uint32_t end, uint32_t other)
{
	const struct request *request = &query->request;
	const struct host *host = request->sa->hosts[end];
	uint16_t number = 0;

	(void)other;
	/* The filters of a shared server may name any of its tenants. */
	if (!host || !host->subscriptions || !request_sees(request, end) ||
	    (request_is_confined(request) && end != request->end))
		return;
	for (const struct subscription *each = host->subscriptions; each; each = each->next) {
		uint8_t record[RECORD_STRIDE] = { 0 };

		port_put_gid(request->sa, record, host->guid);
		put_be16(record + RECORD_ENUM_AT, number++);
		memcpy(record + RECORD_INFORM_AT, each->record.wire, INFORM_INFO_SIZE);
		if (!request->trusted)
			memset(record + RECORD_INFORM_AT + INFORM_QP_AT, 0, 3);
		query_offer(query, record);
	}
}

const struct table sa_inform_info_records = {
	.attribute = UMAD_SA_ATTR_INFORM_INFO_REC,
	.stride = RECORD_STRIDE,
	.widths = (const uint16_t[]){ 128, 16, 48, 128, 16, 16, 16, 8, 8, 16, 16, 24, 3, 5, 8, 24,
				      0 },
	.plan = plan,
	.visit = visit,
};
