/* Finds the QoS level of a path query. */
#include "config/rules.h"

#include <stdlib.h>

static size_t group_bit(const struct policy *policy, uint64_t group, uint32_t end)
{
	return group * policy->topology->end_count + end;
}

static bool has_name(const struct lr_topology *topology, const struct port_group *group,
		     uint32_t port)
{
	if (!group->name_count || port == LR_NONE)
		return false;
	struct port_name name = { topology->nodes[topology->ports[port].node].name,
				  topology->ports[port].number };

	return bsearch(&name, group->names, group->name_count, sizeof(name), port_name_compare);
}

static bool belongs(const struct policy *policy, const struct port_group *group, uint32_t end,
		    uint64_t manager_guid)
{
	const struct lr_topology *topology = policy->topology;
	uint32_t count;
	const uint16_t *pkeys = policy_pkeys(policy, end, &count);

	for (uint32_t i = 0; group->pkeys.count && i < count; i++)
		if (range_set_has(&group->pkeys, pkeys[i] & PKEY_BASE))
			return true;
	return group->who & policy_end_kind(topology, end, manager_guid) ||
	       range_set_has(&group->guids, topology->ends[end].guid) ||
	       has_name(topology, group, topology->ends[end].port);
}

void policy_resolve_qos(struct policy *policy, uint64_t manager_guid)
{
	const struct qos_rules *rules = policy->config->qos_rules;

	if (!rules)
		return;
	policy->in_port_groups = lr_alloc(group_bit(policy, rules->group_count, 0) / 8 + 1, 1);
	for (uint32_t group = 0; group < rules->group_count; group++) {
		bool empty = true;

		for (uint32_t end = 0; end < policy->topology->end_count; end++) {
			size_t bit = group_bit(policy, group, end);

			if (!belongs(policy, &rules->groups[group], end, manager_guid))
				continue;
			policy->in_port_groups[bit / 8] |= 1U << bit % 8;
			empty = false;
		}
		if (empty && *rules->groups[group].name)
			warn_of(policy, "the QoS port group \"%s\" has no port in the fabric",
				rules->groups[group].name);
	}
	policy->sls |= 1U << rules->levels[rules->default_level].sl;
	for (uint32_t i = 0; i < rules->rule_count; i++)
		policy->sls |= 1U << rules->levels[rules->rules[i].level].sl;
}

/* Each range is a single group. */
static bool in_groups(const struct policy *policy, const struct range_set *groups, uint32_t end)
{
	for (uint32_t i = 0; i < groups->count; i++) {
		size_t bit = group_bit(policy, groups->ranges[i].first, end);

		if (policy->in_port_groups[bit / 8] >> bit % 8 & 1)
			return true;
	}
	return !groups->count;
}

static bool in_values(const struct range_set *set, bool given, uint64_t value)
{
	return !set->count || (given && range_set_has(set, value));
}

const struct qos_level *policy_match(const struct policy *policy, const struct qos_query *query)
{
	const struct qos_rules *rules = policy->config->qos_rules;

	if (!rules)
		return NULL;
	for (uint32_t i = 0; i < rules->rule_count; i++) {
		const struct range_set *sets = rules->rules[i].sets;

		if (in_values(&sets[BY_SERVICE], query->has_service_id, query->service_id) &&
		    in_values(&sets[BY_CLASS], query->has_qos_class, query->qos_class) &&
		    in_values(&sets[BY_PKEY], query->pkey, query->pkey & PKEY_BASE) &&
		    in_groups(policy, &sets[BY_SOURCE], query->source) &&
		    in_groups(policy, &sets[BY_DESTINATION], query->destination) &&
		    (in_groups(policy, &sets[BY_EITHER], query->source) ||
		     in_groups(policy, &sets[BY_EITHER], query->destination)))
			return &rules->levels[rules->rules[i].level];
	}
	return &rules->levels[rules->default_level];
}

bool qos_level_allows_pkey(const struct qos_level *level, uint16_t pkey)
{
	return !level || in_values(&level->pkeys, true, pkey & PKEY_BASE);
}
