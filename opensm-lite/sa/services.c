#include "sa/services.h"

#include "sa/client.h"
#include "sa/ports.h"
#include "sa/tables.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
	GID_AT = 8,
	PKEY_AT = 24,
	IDENTITY_SIZE = 26, /* ServiceID, GID and P_Key */
	LEASE_AT = 28,
	KEY_AT = 32,
	KEY_SIZE = 16,
	STRIDE = SERVICE_RECORD_SIZE,
};

enum { HAS_ID = 1, HAS_GID = 1 << 1, HAS_PKEY = 1 << 2, HAS_LEASE = 1 << 4, HAS_KEY = 1 << 5 };

#define FOR_EVER UINT32_MAX

static const uint16_t widths[] = { 64, 128, 16, 16, 32, 128, 512, 8,  8,  8,  8,  8,  8,
				   8,  8,   8,	8,  8,	8,   8,	  8,  8,  8,  16, 16, 16,
				   16, 16,  16, 16, 16, 32,  32,  32, 32, 64, 64, 0 };

struct service {
	struct host *host;
	uint64_t owner_guid;
	uint64_t expires_us; /* 0 for never */
	bool doubtful;	     /* not renewed since its port left, or the manager started */
	uint8_t wire[STRIDE];
	struct service *prev, *next;		   /* of the host */
	struct service *prev_leased, *next_leased; /* of all that expire */
};

static uint16_t pkey_of(const uint8_t *wire)
{
	return get_be16(wire + PKEY_AT) & PKEY_BASE;
}

static uint64_t guid_of(const uint8_t *wire)
{
	return get_be64(wire + GID_AT + GID_GUID_AT);
}

static void remove_service(struct sa *sa, struct service *service)
{
	if (service->expires_us)
		DL_DELETE2(sa->leased, service, prev_leased, next_leased);
	DL_DELETE(service->host->services, service);
	sa->counters.services--;
	free(service);
	sa_registry_changed(sa);
}

static void wake_by(struct sa *sa, uint64_t when_us, uint64_t now_us)
{
	if (loop_timer_pending(sa->lease_timer) && sa->next_expiry_us <= when_us)
		return;
	sa->next_expiry_us = when_us;
	/* Leases count in seconds, so one look a second is enough however many there are. */
	loop_timer_start(sa->lease_timer, LR_MAX(when_us - now_us, US_PER_S));
}

void services_expire(void *context)
{
	struct sa *sa = context;
	uint64_t now = loop_now_us(sa->loop);
	uint64_t earliest = UINT64_MAX;
	struct service *following;

	for (struct service *service = sa->leased; service; service = following) {
		following = service->next_leased;
		if (service->expires_us <= now)
			remove_service(sa, service);
		else
			earliest = LR_MIN(earliest, service->expires_us);
	}
	if (earliest != UINT64_MAX)
		wake_by(sa, earliest, now);
}

/* A `lease_us` of UINT64_MAX never ends. */
static struct service *add_service(struct sa *sa, struct host *host, const uint8_t *wire,
				   uint64_t owner_guid, uint64_t lease_us)
{
	struct service *service = lr_alloc(1, sizeof(*service));
	uint64_t now = loop_now_us(sa->loop);

	service->host = host;
	service->owner_guid = owner_guid;
	memcpy(service->wire, wire, STRIDE);
	DL_APPEND(host->services, service);
	sa->counters.services++;
	if (lease_us != UINT64_MAX) {
		service->expires_us = LR_MAX(now + lease_us, 1);
		DL_APPEND2(sa->leased, service, prev_leased, next_leased);
		wake_by(sa, service->expires_us, now);
	}
	sa_registry_changed(sa);
	return service;
}

static uint64_t remaining_us(const struct sa *sa, const struct service *service)
{
	uint64_t now = loop_now_us(sa->loop);

	return service->expires_us > now ? service->expires_us - now : 0;
}

static void encode(const struct request *request, const struct service *service, uint8_t *record)
{
	memcpy(record, service->wire, STRIDE);
	if (service->expires_us)
		put_be32(record + LEASE_AT,
			 (remaining_us(request->sa, service) + US_PER_S - 1) / US_PER_S);
	if (!request->trusted)
		memset(record + KEY_AT, 0, KEY_SIZE);
}

/* What one tenant registers for a shared server is not shown to the others. */
static bool may_see_owner(const struct request *request, const struct service *service)
{
	return !request_is_confined(request) || request->end == service->host->end ||
	       service->owner_guid == service->host->guid ||
	       request_sees(request, port_by_guid(request->sa, service->owner_guid));
}

static bool may_see(const struct request *request, const struct service *service)
{
	const struct sa *sa = request->sa;
	uint16_t pkey = pkey_of(service->wire);

	if ((service->expires_us && !remaining_us(sa, service)) ||
	    port_by_guid(sa, guid_of(service->wire)) != service->host->end ||
	    !may_see_owner(request, service))
		return false;
	if (request->trusted || !pkey)
		return request_sees(request, service->host->end);
	return policy_may_talk(sa->snapshot->policy, request->end, service->host->end, pkey);
}

static bool names_other_key(const struct request *request, const struct service *service)
{
	return request_has(request, HAS_KEY) &&
	       memcmp(service->wire + KEY_AT, request->data + KEY_AT, KEY_SIZE) != 0;
}

/* The key guards a service against other programs of its owner, never against its own port. */
static bool may_change(const struct request *request, const struct service *service)
{
	static const uint8_t no_key[KEY_SIZE];

	if (!request_may_change(request, service->host->end, pkey_of(service->wire),
				service->owner_guid))
		return false;
	if (request->trusted || service->owner_guid != sa_end(request->sa, request->end)->guid ||
	    !memcmp(service->wire + KEY_AT, no_key, KEY_SIZE))
		return true;
	/* Queries never return the key, and programs withdraw the record that a query gave them. */
	return request_has(request, HAS_KEY) ? !names_other_key(request, service)
					     : request->mad[SA_METHOD_AT] == UMAD_SA_METHOD_DELETE;
}

static uint16_t plan(struct query *query)
{
	query->compared &= ~(uint64_t)(HAS_PKEY | HAS_KEY);
	return query_plan_by_gid(query, HAS_GID, GID_AT);
}

static bool in_named_partition(const struct request *request, const struct service *service)
{
	return !request_has(request, HAS_PKEY) || pkey_of(request->data) == pkey_of(service->wire);
}

static void visit(struct query *query, uint32_t end, uint32_t other)
{
	const struct request *request = &query->request;
	const struct host *host = request->sa->hosts[end];
	uint8_t record[STRIDE];

	(void)other;
	for (const struct service *service = host ? host->services : NULL; service;
	     service = service->next) {
		query->work++;
		if (!may_see(request, service) || !in_named_partition(request, service) ||
		    names_other_key(request, service))
			continue;
		encode(request, service, record);
		query_offer(query, record);
	}
}

static struct service *find_same(const struct host *host, const uint8_t *wire)
{
	struct service *service = host->services;

	while (service && memcmp(service->wire, wire, IDENTITY_SIZE) != 0)
		service = service->next;
	return service;
}

static bool is_in_partition(const struct sa *sa, uint32_t end, const uint8_t *wire)
{
	return !pkey_of(wire) || port_pkey(sa, end, pkey_of(wire));
}

/* What proxies register counts apart, so that they cannot crowd out the port's own. */
static bool make_room(struct sa *sa, const struct host *host, bool own,
		      const struct service *replaced)
{
	struct service *doubtful = NULL;
	uint32_t count = 0;

	for (struct service *service = host->services; service; service = service->next) {
		if ((service->owner_guid == host->guid) != own)
			continue;
		if (service == replaced)
			return true;
		count++;
		if (service->doubtful && !doubtful)
			doubtful = service;
	}
	if (count < sa->snapshot->config->sa_max_services)
		return true;
	if (doubtful)
		remove_service(sa, doubtful);
	return doubtful != NULL;
}

static uint16_t set(const struct request *request, uint8_t *record)
{
	struct sa *sa = request->sa;
	uint32_t end = port_by_guid(sa, guid_of(request->data));
	uint32_t lease =
		request_has(request, HAS_LEASE) ? get_be32(request->data + LEASE_AT) : FOR_EVER;
	uint8_t wire[STRIDE];

	if (!request_has(request, HAS_ID | HAS_GID))
		return SA_TOO_FEW_COMPONENTS;
	if (end == LR_NONE)
		return SA_INVALID_GID;
	/* Providers fill in the name and the data without their components. */
	memcpy(wire, request->data, STRIDE);
	put_be32(wire + LEASE_AT, lease);
	if (!request_has(request, HAS_PKEY))
		put_be16(wire + PKEY_AT, 0);
	if (!request_has(request, HAS_KEY))
		memset(wire + KEY_AT, 0, KEY_SIZE);
	if (!request_may_act_for(request, end, pkey_of(wire)))
		return SA_DENIED;
	if (!is_in_partition(sa, end, wire))
		return SA_INVALID;

	struct host *host = port_host(sa, end);
	struct service *earlier = find_same(host, wire);
	/* Among tenants, a trusted requester speaks for the port: all who see that see its
	 * services. */
	uint64_t owner =
		request->trusted && sa->hosts_apart ? host->guid : sa_end(sa, request->end)->guid;

	if (earlier && !may_change(request, earlier))
		return SA_DENIED;
	if (!make_room(sa, host, owner == host->guid, earlier)) {
		client_complain(sa, end, COMPLAINT_CAP, "has reached sa_max_services");
		return SA_NO_RESOURCES;
	}
	if (earlier)
		remove_service(sa, earlier);
	encode(request,
	       add_service(sa, host, wire, owner,
			   lease == FOR_EVER ? UINT64_MAX : lease * US_PER_S),
	       record);
	return SA_OK;
}

/* Without a GID, the requester means a service of its own. */
static uint16_t withdraw(const struct request *request, uint8_t *record)
{
	struct sa *sa = request->sa;
	uint32_t end = request_has(request, HAS_GID) ? port_by_guid(sa, guid_of(request->data))
						     : request->end;
	const struct host *host = end == LR_NONE ? NULL : sa->hosts[end];
	struct service *found = NULL;
	uint8_t selected[SA_DATA_SIZE];

	if (!request->mask)
		return SA_TOO_FEW_COMPONENTS;
	message_select(widths, request->mask & ~(uint64_t)(HAS_PKEY | HAS_LEASE | HAS_KEY),
		       selected);
	for (struct service *service = host ? host->services : NULL; service;
	     service = service->next) {
		if (!may_see(request, service) || !in_named_partition(request, service) ||
		    !message_matches(service->wire, request->data, selected, STRIDE))
			continue;
		if (found)
			return SA_TOO_MANY_RECORDS;
		found = service;
	}
	if (!found)
		return SA_NO_RECORDS;
	if (!may_change(request, found))
		return SA_DENIED;
	encode(request, found, record);
	remove_service(sa, found);
	return SA_OK;
}

const struct table sa_service_records = {
	.attribute = UMAD_SA_ATTR_SERVICE_REC,
	.stride = STRIDE,
	.widths = widths,
	.plan = plan,
	.visit = visit,
	.set = set,
	.remove = withdraw,
};

void services_drop_host(struct sa *sa, struct host *host, uint64_t guid)
{
	struct service *service;
	struct service *following;

	DL_FOREACH_SAFE (host->services, service, following)
		if (!guid || guid_of(service->wire) == guid)
			remove_service(sa, service);
}

void services_review_host(struct sa *sa, struct host *host)
{
	struct service *service;
	struct service *following;

	DL_FOREACH_SAFE (host->services, service, following)
		if (!is_in_partition(sa, host->end, service->wire))
			remove_service(sa, service);
}

void services_doubt_host(struct host *host)
{
	for (struct service *service = host->services; service; service = service->next)
		service->doubtful = true;
}

void services_export_host(const struct sa *sa, const struct host *host, struct registry *registry)
{
	for (const struct service *service = host->services; service; service = service->next) {
		struct service_record *record = &registry->services[registry->service_count++];

		record->port_guid = host->guid;
		record->owner_guid = service->owner_guid;
		if (service->expires_us)
			record->expires_ms = loop_wall_ms(sa->loop) +
					     (int64_t)(remaining_us(sa, service) / US_PER_MS);
		memcpy(record->wire, service->wire, STRIDE);
	}
}

void services_import(struct sa *sa, struct host *host, const struct service_record *saved)
{
	int64_t now = loop_wall_ms(sa->loop);
	uint64_t lease_us = UINT64_MAX;

	if ((host->end != LR_NONE && !is_in_partition(sa, host->end, saved->wire)) ||
	    (saved->expires_ms && saved->expires_ms <= now) || find_same(host, saved->wire))
		return;
	/* The wall clock may have been set back: no lease grows beyond what was granted. */
	if (saved->expires_ms)
		lease_us = US_PER_MS * LR_MIN((uint64_t)(saved->expires_ms - now),
					      get_be32(saved->wire + LEASE_AT) * UINT64_C(1000));
	add_service(sa, host, saved->wire, saved->owner_guid, lease_us)->doubtful = true;
}
