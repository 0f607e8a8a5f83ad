#include "sa/trust.h"

#include "sa/ports.h"

#include <stdlib.h>
#include <string.h>

enum { WELL_KNOWN_KEY = 1 };

/* Ports that are away count, so that trust does not come and go with a link. */
static bool is_host(const struct snapshot *snapshot, uint32_t end)
{
	return snapshot->topology->ends[end].kind != LR_DEST_SWITCH && end != snapshot->local_end;
}

static size_t index_of(const struct policy *policy, uint16_t pkey)
{
	return policy_partition(policy, pkey) - policy->partitions;
}

/* Counts each partition's hosts. Returns how many hosts there are. */
static uint32_t count_hosts(const struct snapshot *snapshot, uint32_t *hosts_in)
{
	uint32_t hosts = 0;

	for (uint32_t end = 0; end < snapshot->topology->end_count; end++) {
		uint32_t count;
		const uint16_t *pkeys = policy_pkeys(snapshot->policy, end, &count);

		if (!is_host(snapshot, end))
			continue;
		hosts++;
		for (uint32_t i = 0; i < count; i++)
			if (!i || ((pkeys[i] ^ pkeys[i - 1]) & PKEY_BASE))
				hosts_in[index_of(snapshot->policy, pkeys[i])]++;
	}
	return hosts;
}

static bool reaches_all(const struct policy *policy, uint32_t end, const uint32_t *hosts_in,
			uint32_t hosts)
{
	uint32_t count;
	const uint16_t *pkeys = policy_pkeys(policy, end, &count);

	for (uint32_t i = 0; i < count; i++)
		if ((pkeys[i] & PKEY_FULL) && hosts_in[index_of(policy, pkeys[i])] == hosts)
			return true;
	return false;
}

static int compare_pkeys(const void *left, const void *right, void *policy)
{
	uint32_t left_count, right_count;
	const uint16_t *a = policy_pkeys(policy, *(const uint32_t *)left, &left_count);
	const uint16_t *b = policy_pkeys(policy, *(const uint32_t *)right, &right_count);

	if (left_count != right_count)
		return left_count < right_count ? -1 : 1;
	return memcmp(a, b, left_count * sizeof(*a));
}

/* Of hosts with the same keys, the first stands for all. Reorders `ends`. */
static bool any_two_apart(struct policy *policy, uint32_t *ends, uint32_t count)
{
	uint32_t kinds = 0;

	qsort_r(ends, count, sizeof(*ends), compare_pkeys, policy);
	for (uint32_t i = 0; i < count; i++) {
		bool alike = kinds && !compare_pkeys(&ends[kinds - 1], &ends[i], policy);

		for (uint32_t kind = alike ? kinds - 1 : 0; kind < kinds; kind++)
			if (!policy_shared_pkey(policy, ends[kind], ends[i], NULL))
				return true;
		if (!alike)
			ends[kinds++] = ends[i];
	}
	return false;
}

bool trust_hosts_apart(const struct snapshot *snapshot)
{
	struct policy *policy = snapshot->policy;

	if (policy->tenants && policy->tenants->count)
		return true;

	uint32_t *hosts_in = lr_alloc(policy->partition_count, sizeof(*hosts_in));
	uint32_t *others = lr_alloc(snapshot->topology->end_count, sizeof(*others));
	uint32_t hosts = count_hosts(snapshot, hosts_in);
	uint32_t other_count = 0;
	bool limited = false;
	bool vacant = false;

	for (uint32_t end = 0; end < snapshot->topology->end_count; end++) {
		if (!is_host(snapshot, end))
			continue;
		limited |= !(policy_membership(policy, end, PKEY_DEFAULT) & MEMBER_FULL);
		if (!reaches_all(policy, end, hosts_in, hosts))
			others[other_count++] = end;
	}
	/* Beside a limited default partition, one without hosts is a tenant that has yet to come.
	 */
	for (uint32_t i = 0; i < policy->partition_count; i++)
		vacant |= !hosts_in[i];

	bool apart = (limited && vacant) || any_two_apart(policy, others, other_count);

	free(hosts_in);
	free(others);
	return apart;
}

static enum trust trust_of_key(const struct sa *sa)
{
	return sa->snapshot->config->sa_key == WELL_KNOWN_KEY ? TRUST_WELL_KNOWN_KEY
							      : TRUST_PRIVATE_KEY;
}

/* Other managers get no exception: any port can set IsSM. */
bool trust_holds(const struct sa *sa, enum trust trust, uint32_t end)
{
	bool own_port = end != LR_NONE && end == sa->snapshot->local_end;

	return trust == trust_of_key(sa) &&
	       (trust == TRUST_PRIVATE_KEY || !sa->hosts_apart || own_port);
}

/* A virtual function has the LID of its port, and may belong to a tenant. */
static bool is_from_alias(const struct request *request)
{
	return request->from->has_grh && get_be64(request->from->gid + GID_GUID_AT) !=
						 sa_end(request->sa, request->end)->guid;
}

bool trust_identify(struct request *request)
{
	const struct sa *sa = request->sa;
	uint64_t key = get_be64(request->mad + SA_KEY_AT);

	request->end = port_by_lid(sa, request->from->lid);
	if (request->end == LR_NONE)
		return false;
	request->trusted =
		key && key == sa->snapshot->config->sa_key &&
		trust_holds(sa, trust_of_key(sa), is_from_alias(request) ? LR_NONE : request->end);
	return true;
}

enum trust trust_of(const struct request *request)
{
	return request->trusted ? trust_of_key(request->sa) : TRUST_NONE;
}
