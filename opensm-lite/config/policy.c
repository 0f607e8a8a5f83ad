/* Resolves the partitions for a topology, and answers questions about P_Keys. */
#include "config/rules.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct grant {
	uint32_t end;
	uint16_t pkey;
};

/* A tenant's, to index 0. */
struct claim {
	uint32_t rank;
	uint16_t pkey;
};

struct resolver {
	struct policy *policy;
	uint32_t self;
	uint8_t *kinds;	     /* [end]: WHO_* */
	uint8_t *membership; /* [end], in the partition at hand */
	uint32_t *members;   /* the ends for which that is not MEMBER_NONE */
	uint32_t member_count;
	uint32_t *index0_order; /* [end]: of the last member_rule that gave it indx0 */
	struct claim *claims;	/* [end] */
	struct grant *grants;
	uint32_t grant_count, grant_capacity;
};

static void admit(struct resolver *resolver, uint32_t end, uint16_t pkey,
		  const struct member_rule *member)
{
	struct policy *policy = resolver->policy;

	if (!resolver->membership[end])
		resolver->members[resolver->member_count++] = end;
	resolver->membership[end] = member->membership;
	/* As in OpenSM, the last mention holds, also one that leaves indx0 out. */
	if (!member->index0 && policy->index0[end] == pkey) {
		warn_of(policy,
			"%s is named again in partition 0x%04x without indx0, and so loses it",
			lr_end_label(policy->topology, end).text, pkey);
		policy->index0[end] = 0;
	}
	if (!member->index0)
		return;
	if (policy->index0[end] && policy->index0[end] != pkey)
		warn_of(policy,
			"%s has indx0 in partitions 0x%04x and 0x%04x: the later in the file gets "
			"it",
			lr_end_label(policy->topology, end).text, policy->index0[end], pkey);
	if (member->order > resolver->index0_order[end]) {
		resolver->index0_order[end] = member->order;
		policy->index0[end] = pkey;
	}
}

static void find_members(struct resolver *resolver, const struct partition_rule *rule)
{
	const struct lr_topology *topology = resolver->policy->topology;
	uint16_t pkey = rule->partition.pkey;
	uint32_t unknown = 0;
	uint64_t example = 0;

	for (uint32_t i = 0; i < rule->member_count; i++) {
		const struct member_rule *member = &rule->members[i];
		uint32_t one = member->who ? resolver->self : lr_find_end(topology, member->guid);

		if (member->who & WHO_ALL) {
			for (uint32_t end = 0; end < topology->end_count; end++)
				if (resolver->kinds[end] & member->who)
					admit(resolver, end, pkey, member);
		} else if (one != LR_NONE) {
			admit(resolver, one, pkey, member);
		} else if (!member->who && !unknown++) {
			example = member->guid;
		}
	}
	if (unknown)
		warn_of(resolver->policy,
			"partition \"%s\" (0x%04x) names %u GUID%s that no port in the fabric has, "
			"such as 0x%016" PRIx64 "%s",
			rule->partition.name, pkey, unknown, unknown > 1 ? "s" : "", example,
			lr_find_node(topology, example) != LR_NONE
				? ", which is a node's: use its port's"
				: "");
}

/* Members that have yet to come are usual. */
static void find_tenant_members(struct resolver *resolver, uint16_t pkey)
{
	struct policy *policy = resolver->policy;
	uint32_t count;

	for (const struct tenant_member *member = tenants_members(policy->tenants, pkey, &count);
	     count--; member++) {
		uint32_t end = lr_find_end(policy->topology, member->port_guid);

		if (end == LR_NONE)
			continue;
		resolver->members[resolver->member_count++] = end;
		resolver->membership[end] = member->limited ? MEMBER_LIMITED : MEMBER_FULL;
		if (member->index0 > resolver->claims[end].rank)
			resolver->claims[end] = (struct claim){ member->index0, pkey };
	}
}

/* Where no file says otherwise, so that two tenants do not meet in the default partition. */
static void limit_tenant_members(struct resolver *resolver)
{
	const struct policy *policy = resolver->policy;

	for (uint32_t i = 0; policy->tenants && i < policy->tenants->member_count; i++) {
		uint32_t end = lr_find_end(policy->topology, policy->tenants->members[i].port_guid);

		if (end != LR_NONE)
			resolver->membership[end] = MEMBER_LIMITED;
	}
}

static void add_grant(struct resolver *resolver, uint32_t end, uint16_t pkey)
{
	resolver->grants = lr_grow(resolver->grants, resolver->grant_count,
				   &resolver->grant_capacity, sizeof(*resolver->grants));
	resolver->grants[resolver->grant_count++] = (struct grant){ end, pkey };
	resolver->policy->first_pkey[end + 1]++;
}

static void grant_partition(struct resolver *resolver, struct partition *partition)
{
	for (uint32_t i = 0; i < resolver->member_count; i++) {
		uint32_t end = resolver->members[i];
		uint8_t membership = resolver->membership[end];

		/* Every host must be able to reach the SA. */
		if (end == resolver->self && partition->pkey == PKEY_DEFAULT &&
		    membership == MEMBER_LIMITED)
			membership = MEMBER_FULL;
		if (membership & MEMBER_FULL)
			add_grant(resolver, end, partition->pkey | PKEY_FULL);
		if (membership & MEMBER_LIMITED)
			add_grant(resolver, end, partition->pkey);
		if (resolver->policy->topology->ends[end].kind != LR_DEST_ABSENT)
			++*(membership & MEMBER_FULL ? &partition->full_count
						     : &partition->limited_count);
		resolver->membership[end] = MEMBER_NONE;
	}
	resolver->member_count = 0;
}

static void resolve_partitions(struct policy *policy, uint64_t manager_guid)
{
	const struct partition_rules *rules = policy->config->partition_rules;
	uint32_t ends = policy->topology->end_count;
	struct resolver resolver = {
		.policy = policy,
		.self = lr_find_end(policy->topology, manager_guid),
		.kinds = lr_alloc(ends, 1),
		.membership = lr_alloc(ends, 1),
		.members = lr_alloc(ends, sizeof(uint32_t)),
		.index0_order = lr_alloc(ends, sizeof(uint32_t)),
		.claims = lr_alloc(ends, sizeof(struct claim)),
	};

	for (uint32_t end = 0; end < ends; end++)
		resolver.kinds[end] = policy_end_kind(policy->topology, end, manager_guid);
	for (uint32_t i = policy->partition_count, rule = rules->count; i--;) {
		struct partition *partition = &policy->partitions[i];

		if (partition->tenant)
			find_tenant_members(&resolver, partition->pkey);
		else
			find_members(&resolver, &rules->partitions[--rule]);
		if (partition->pkey == PKEY_DEFAULT && !rules->defined)
			limit_tenant_members(&resolver);
		grant_partition(&resolver, partition);
	}
	for (uint32_t end = 0; end < ends; end++) {
		policy->first_pkey[end + 1] += policy->first_pkey[end];
		if (resolver.claims[end].rank)
			policy->index0[end] = resolver.claims[end].pkey;
	}
	uint32_t *next = lr_copy(policy->first_pkey, ends + 1, sizeof(*next));

	policy->pkeys = lr_alloc(resolver.grant_count, sizeof(*policy->pkeys));
	for (uint32_t i = 0; i < resolver.grant_count; i++)
		policy->pkeys[next[resolver.grants[i].end]++] = resolver.grants[i].pkey;
	free(next);
	free(resolver.kinds);
	free(resolver.membership);
	free(resolver.members);
	free(resolver.index0_order);
	free(resolver.claims);
	free(resolver.grants);
}

static uint16_t sls_handed_out(const struct config *config)
{
	const struct partition_rules *rules = config->partition_rules;
	const struct qos_rules *qos = config->qos_rules;
	uint32_t sls = qos ? 1U << qos->levels[qos->default_level].sl : 0;

	for (uint32_t i = 0; qos && i < qos->rule_count; i++)
		sls |= 1U << qos->levels[qos->rules[i].level].sl;
	for (uint32_t i = 0; i < rules->count; i++)
		sls |= 1U << rules->partitions[i].partition.sl;
	for (uint32_t i = 0; i < rules->group_count; i++)
		sls |= 1U << rules->groups[i].sl;
	return sls & ~1U;
}

uint16_t policy_sls(const struct config *config)
{
	return (sls_handed_out(config) | 1U << config->sm_sl) & ~1U;
}

/* The file may have changed while no manager ran. The two are never made one partition. */
static void list_tenant(struct policy *policy, const struct tenant_record *tenant)
{
	struct partition partition = { .pkey = tenant->pkey,
				       .ipoib = tenant->ipoib,
				       .tenant = true };
	struct lr_error clash;

	if (tenant_check_clash(policy->config, tenant, &clash)) {
		warn_of(policy, "the tenant \"%s\" (0x%04x) is not in force: %s", tenant->name,
			tenant->pkey, clash.text);
		return;
	}
	memcpy(partition.name, tenant->name, sizeof(partition.name));
	policy->partitions[policy->partition_count++] = partition;
	if (tenant->ipoib)
		policy->groups[policy->group_count++] =
			partition_broadcast(policy->config, tenant->pkey);
}

static void list_partitions(struct policy *policy)
{
	const struct partition_rules *rules = policy->config->partition_rules;
	uint32_t tenant_count = policy->tenants ? policy->tenants->count : 0;
	struct lr_error open_keys;

	policy->partitions = lr_alloc(rules->count + tenant_count, sizeof(*policy->partitions));
	policy->groups = lr_alloc(rules->group_count + tenant_count, sizeof(*policy->groups));
	for (; policy->group_count < rules->group_count; policy->group_count++)
		policy->groups[policy->group_count] = rules->groups[policy->group_count];
	/* The default partition comes after every tenant. */
	for (uint32_t i = 0, next = 0; i < rules->count; i++) {
		while (next < tenant_count &&
		       policy->tenants->records[next].pkey < rules->partitions[i].partition.pkey)
			list_tenant(policy, &policy->tenants->records[next++]);
		policy->partitions[policy->partition_count++] = rules->partitions[i].partition;
	}
	if (tenant_count && tenants_check_keys(policy->config, &open_keys))
		warn_of(policy, "%s", open_keys.text);
}

struct policy *policy_new(struct config *config, struct lr_topology *topology,
			  uint64_t manager_guid)
{
	return policy_with_tenants(config, NULL, topology, manager_guid);
}

struct policy *policy_with_tenants(struct config *config, struct tenants *tenants,
				   struct lr_topology *topology, uint64_t manager_guid)
{
	struct policy *policy = lr_alloc(1, sizeof(*policy));

	atomic_init(&policy->references, 1);
	policy->config = config_ref(config);
	policy->topology = lr_topology_ref(topology);
	policy->tenants = tenants_ref(tenants);
	list_partitions(policy);
	policy->first_pkey = lr_alloc(topology->end_count + 1, sizeof(*policy->first_pkey));
	policy->index0 = lr_alloc(topology->end_count, sizeof(*policy->index0));
	resolve_partitions(policy, manager_guid);
	policy_resolve_qos(policy, manager_guid);
	policy->sls = sls_handed_out(config);
	policy_warn_of_dead_sls(policy);
	return policy;
}

struct policy *policy_copy(const struct policy *policy)
{
	const struct qos_rules *qos = policy->config->qos_rules;
	struct policy *copy = lr_alloc(1, sizeof(*copy));
	uint32_t ends = policy->topology->end_count;

	*copy = (struct policy){
		.references = 1,
		.config = config_ref(policy->config),
		.tenants = tenants_ref(policy->tenants),
		.topology = lr_topology_ref(policy->topology),
		.partition_count = policy->partition_count,
		.partitions = lr_copy(policy->partitions, policy->partition_count,
				      sizeof(*policy->partitions)),
		.group_count = policy->group_count,
		.groups = lr_copy(policy->groups, policy->group_count, sizeof(*policy->groups)),
		.sls = policy->sls,
		.first_pkey = lr_copy(policy->first_pkey, ends + 1, sizeof(*policy->first_pkey)),
		.pkeys = lr_copy(policy->pkeys, policy->first_pkey[ends], sizeof(*policy->pkeys)),
		.index0 = lr_copy(policy->index0, ends, sizeof(*policy->index0)),
		.in_port_groups = qos ? lr_copy(policy->in_port_groups, ends,
						(qos->group_count + 63) / 64 * sizeof(uint64_t))
				      : NULL,
	};
	for (uint32_t i = 0; i < policy->warning_count; i++)
		warn_of(copy, "%s", policy->warnings[i]);
	return copy;
}

struct policy *policy_ref(struct policy *policy)
{
	atomic_fetch_add(&policy->references, 1);
	return policy;
}

void policy_unref(struct policy *policy)
{
	if (!policy || atomic_fetch_sub(&policy->references, 1) > 1)
		return;
	config_unref(policy->config);
	lr_topology_unref(policy->topology);
	warnings_free(policy->warnings, policy->warning_count);
	tenants_unref(policy->tenants);
	free(policy->partitions);
	free(policy->groups);
	free(policy->first_pkey);
	free(policy->pkeys);
	free(policy->index0);
	free(policy->in_port_groups);
	free(policy);
}

bool policy_has_file(const struct policy *policy)
{
	return policy->config->partition_rules->defined;
}

bool policy_same_pkeys(const struct policy *a, const struct policy *b, uint32_t end)
{
	uint32_t count, other_count;
	const uint16_t *pkeys = policy_pkeys(a, end, &count);
	const uint16_t *others = policy_pkeys(b, end, &other_count);

	return a->index0[end] == b->index0[end] && count == other_count &&
	       !memcmp(pkeys, others, count * sizeof(*pkeys));
}

static int compare_with_partition(const void *pkey, const void *partition)
{
	return (*(const uint16_t *)pkey & PKEY_BASE) - ((const struct partition *)partition)->pkey;
}

const struct partition *policy_partition(const struct policy *policy, uint16_t pkey)
{
	return bsearch(&pkey, policy->partitions, policy->partition_count,
		       sizeof(*policy->partitions), compare_with_partition);
}

enum membership policy_membership(const struct policy *policy, uint32_t end, uint16_t pkey)
{
	uint32_t count, low = 0, membership = MEMBER_NONE;
	const uint16_t *pkeys = policy_pkeys(policy, end, &count);

	pkey &= PKEY_BASE;
	for (uint32_t high = count; low < high;) {
		uint32_t middle = (low + high) / 2;

		if ((pkeys[middle] & PKEY_BASE) > pkey)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < count && (pkeys[low] & PKEY_BASE) == pkey; low++)
		membership |= pkeys[low] & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
	return membership;
}

bool policy_may_talk(const struct policy *policy, uint32_t a, uint32_t b, uint16_t pkey)
{
	enum membership of_a = policy_membership(policy, a, pkey);
	enum membership of_b = policy_membership(policy, b, pkey);

	return of_a && of_b && (a == b || (of_a | of_b) & MEMBER_FULL);
}

uint16_t policy_shared_pkey(const struct policy *policy, uint32_t a, uint32_t b,
			    const struct qos_level *level)
{
	uint32_t count;
	const uint16_t *pkeys = policy_pkeys(policy, a, &count);

	for (uint32_t i = 0; i < count; i++)
		if (policy_may_talk(policy, a, b, pkeys[i]) &&
		    qos_level_allows_pkey(level, pkeys[i]))
			return pkeys[i] & PKEY_BASE;
	return 0;
}

struct sl_choice policy_choose_sl(const struct policy *policy, const struct lr_routes *routes,
				  const struct qos_level *level, uint16_t pkey, uint32_t from,
				  uint32_t to)
{
	bool by_level = level && level->has_sl, by_engine = routes && lr_uses_vls(routes);
	uint8_t sl = by_level ? level->sl : pkey ? policy_partition(policy, pkey)->sl : 0;

	if (sl || !by_engine)
		return (struct sl_choice){ sl, true, !by_level && !by_engine };
	sl = lr_path_sl(routes, from, to);
	return (struct sl_choice){ sl, sl == lr_path_sl(routes, to, from), false };
}

static uint64_t programmed_map(const struct lr_walker *walker, uint32_t port, uint8_t in_number)
{
	const struct policy *policy = walker->context;

	return policy_sl2vl(policy, walker->routes, port, in_number, policy_link_vls(policy, port));
}

struct lr_walker policy_walker(const struct policy *policy, const struct lr_routes *routes)
{
	return (struct lr_walker){ .topology = policy->topology,
				   .routes = routes,
				   .sl2vl = policy_programs_vls(policy, routes) ? programmed_map
										: NULL,
				   .context = policy };
}
