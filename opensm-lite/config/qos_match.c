/* Finds the QoS level of a path query. */
#include "config/rules.h"

#include <stdlib.h>

/* A set of port groups takes this many words. */
static size_t set_words(const struct policy *policy)
{
	return (policy->config->qos_rules->group_count + 63) / 64;
}

static uint64_t *set_at(const struct policy *policy, uint64_t *sets, size_t index)
{
	return sets + index * set_words(policy);
}

static void add_group(uint64_t *set, uint32_t group)
{
	set[group / 64] |= UINT64_C(1) << group % 64;
}

static bool has_group(const uint64_t *set, uint64_t group)
{
	return set[group / 64] >> group % 64 & 1;
}

static void add_set(const struct policy *policy, uint64_t *set, const uint64_t *more)
{
	for (size_t word = set_words(policy); word--;)
		set[word] |= more[word];
}

uint8_t policy_end_kind(const struct lr_topology *topology, uint32_t end, uint64_t manager_guid)
{
	const struct lr_end *found = &topology->ends[end];
	uint8_t self = found->guid == manager_guid ? WHO_SELF : 0;

	if (found->kind == LR_DEST_SWITCH)
		return self | WHO_SWITCH;
	bool router = found->port != LR_NONE &&
		      topology->nodes[topology->ports[found->port].node].type == LR_NODE_ROUTER;

	return self | (router ? WHO_ROUTER : WHO_CA);
}

static void admit_by_guid(struct policy *policy, uint32_t group, struct value_range guids)
{
	const struct lr_topology *topology = policy->topology;
	const uint32_t *by_guid = topology->ends_by_guid;
	uint32_t low = 0;

	for (uint32_t high = topology->end_count; low < high;) {
		uint32_t middle = (low + high) / 2;

		if (topology->ends[by_guid[middle]].guid < guids.first)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < topology->end_count && topology->ends[by_guid[low]].guid <= guids.last; low++)
		add_group(set_at(policy, policy->in_port_groups, by_guid[low]), group);
}

static void admit_by_name(struct policy *policy, const struct qos_rules *rules)
{
	const struct lr_topology *topology = policy->topology;
	struct mention {
		struct port_name name;
		uint32_t group;
	} *mentions = NULL;
	uint32_t count = 0, capacity = 0;

	for (uint32_t group = 0; group < rules->group_count; group++)
		for (uint32_t i = 0; i < rules->groups[group].name_count; i++) {
			mentions = lr_grow(mentions, count, &capacity, sizeof(*mentions));
			mentions[count++] =
				(struct mention){ rules->groups[group].names[i], group };
		}
	if (!count)
		return;
	qsort(mentions, count, sizeof(*mentions), port_name_compare);
	for (const struct lr_port *port = topology->ports;
	     port < topology->ports + topology->port_count; port++) {
		struct port_name name = { topology->nodes[port->node].name, port->number };
		const struct mention *at =
			port->end == LR_NONE
				? NULL
				: bsearch(&name, mentions, count, sizeof(*at), port_name_compare);

		while (at && at > mentions && !port_name_compare(&name, at - 1))
			at--;
		for (; at && at < mentions + count && !port_name_compare(&name, at); at++)
			add_group(set_at(policy, policy->in_port_groups, port->end), at->group);
	}
	free(mentions);
}

/* No step tries every group on every end, since a site may have thousands of both. */
void policy_resolve_qos(struct policy *policy, uint64_t manager_guid)
{
	const struct qos_rules *rules = policy->config->qos_rules;

	if (!rules)
		return;

	size_t bytes = set_words(policy) * sizeof(uint64_t);
	uint64_t *by_pkey = lr_alloc(PKEY_BASE + 1, bytes);
	uint64_t *by_kind = lr_alloc((WHO_ALL | WHO_SELF) + 1, bytes),
		 *peopled = lr_alloc(1, bytes);

	policy->in_port_groups = lr_alloc(policy->topology->end_count, bytes);
	for (uint32_t group = 0; group < rules->group_count; group++) {
		const struct port_group *rule = &rules->groups[group];

		for (uint32_t i = 0; i < rule->pkeys.count; i++)
			for (uint64_t pkey = rule->pkeys.ranges[i].first;
			     pkey <= rule->pkeys.ranges[i].last; pkey++)
				add_group(set_at(policy, by_pkey, pkey), group);
		for (uint32_t kind = 0; kind <= (WHO_ALL | WHO_SELF); kind++)
			if (kind & rule->who)
				add_group(set_at(policy, by_kind, kind), group);
		for (uint32_t i = 0; i < rule->guids.count; i++)
			admit_by_guid(policy, group, rule->guids.ranges[i]);
	}
	admit_by_name(policy, rules);
	for (uint32_t end = 0, count; end < policy->topology->end_count; end++) {
		uint64_t *set = set_at(policy, policy->in_port_groups, end);
		const uint16_t *pkeys = policy_pkeys(policy, end, &count);
		uint8_t kind = policy_end_kind(policy->topology, end, manager_guid);

		add_set(policy, set, set_at(policy, by_kind, kind));
		while (count--)
			add_set(policy, set, set_at(policy, by_pkey, pkeys[count] & PKEY_BASE));
		add_set(policy, peopled, set);
	}
	for (uint32_t group = 0; group < rules->group_count; group++)
		if (!has_group(peopled, group) && *rules->groups[group].name)
			warn_of(policy, "the QoS port group \"%s\" has no port in the fabric",
				rules->groups[group].name);
	free(peopled);
	free(by_kind);
	free(by_pkey);
}

/* Each range is a single group. */
static bool in_groups(const struct policy *policy, const struct range_set *groups, uint32_t end)
{
	for (uint32_t i = 0; i < groups->count; i++)
		if (has_group(set_at(policy, policy->in_port_groups, end), groups->ranges[i].first))
			return true;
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
