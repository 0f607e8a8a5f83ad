#include "sa/ports.h"

bool port_is_addressable(const struct snapshot *snapshot, uint32_t end)
{
	return end != LR_NONE && snapshot->topology->ends[end].port != LR_NONE &&
	       snapshot->topology->ends[end].lid;
}

uint32_t port_by_lid(const struct sa *sa, uint16_t lid)
{
	uint32_t end = lid < LR_LID_LIMIT ? sa->snapshot->end_by_lid[lid] : LR_NONE;

	return port_is_addressable(sa->snapshot, end) ? end : LR_NONE;
}

struct alias *port_alias(const struct sa *sa, uint64_t guid)
{
	struct alias *alias;

	HASH_FIND(hh, sa->aliases, &guid, sizeof(guid), alias);
	return alias;
}

uint32_t port_by_guid(const struct sa *sa, uint64_t guid)
{
	uint32_t end = lr_find_end(sa->snapshot->topology, guid);
	const struct alias *alias = end == LR_NONE ? port_alias(sa, guid) : NULL;

	if (alias)
		end = alias->host->end;
	return port_is_addressable(sa->snapshot, end) ? end : LR_NONE;
}

void port_put_gid(const struct sa *sa, uint8_t *gid, uint64_t guid)
{
	put_be64(gid, sa->snapshot->config->subnet_prefix);
	put_be64(gid + GID_GUID_AT, guid);
}

const uint8_t *port_info_of(const struct snapshot *snapshot, uint32_t end)
{
	return snapshot->details->ports[snapshot->topology->ends[end].port].port_info;
}

struct host *port_host(struct sa *sa, uint32_t end)
{
	if (!sa->hosts[end]) {
		sa->hosts[end] = lr_alloc(1, sizeof(struct host));
		sa->hosts[end]->guid = sa_end(sa, end)->guid;
		sa->hosts[end]->end = end;
	}
	return sa->hosts[end];
}

uint16_t port_pkey(const struct sa *sa, uint32_t end, uint16_t pkey)
{
	enum membership membership = policy_membership(sa->snapshot->policy, end, pkey);

	if (membership == MEMBER_NONE)
		return 0;
	return membership & MEMBER_FULL ? pkey | PKEY_FULL : pkey & PKEY_BASE;
}

bool request_sees(const struct request *request, uint32_t end)
{
	const struct snapshot *snapshot = request->sa->snapshot;

	return port_is_addressable(snapshot, end) &&
	       (request->trusted || end == request->end ||
		policy_shared_pkey(snapshot->policy, request->end, end, NULL));
}

struct span request_ports(const struct request *request, uint32_t end)
{
	const struct lr_end *found = sa_end(request->sa, end);
	const struct lr_node *nodes = request->sa->snapshot->topology->nodes;

	if (!request_sees(request, end))
		return (struct span){ 0, 0 };
	return (struct span){ found->port,
			      found->kind == LR_DEST_SWITCH ? nodes[found->sw].port_count + 1 : 1 };
}

bool request_may_act_for(const struct request *request, uint32_t end, uint16_t pkey)
{
	const struct snapshot *snapshot = request->sa->snapshot;

	if (request->trusted || end == request->end)
		return true;
	if (!snapshot->config->sa_proxy_requests)
		return false;
	return pkey ? policy_may_talk(snapshot->policy, request->end, end, pkey)
		    : request_sees(request, end);
}

bool request_may_change(const struct request *request, uint32_t end, uint16_t pkey, uint64_t maker)
{
	return request->trusted || end == request->end ||
	       (maker == sa_end(request->sa, request->end)->guid &&
		request_may_act_for(request, end, pkey));
}
