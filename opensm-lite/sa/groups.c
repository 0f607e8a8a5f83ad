#include "sa/groups.h"

#include "libroute/topology/sets.h"
#include "sa/ports.h"
#include "sa/reports.h"

#include <utlist.h>

enum {
	JOIN_RECEIVES = JOIN_FULL | JOIN_NON_MEMBER,
	SOLICITED_PREFIX_SIZE = 13, /* the rest of such an MGID comes from the host's address */
};

static void forwarding_changed(struct sa *sa)
{
	sa->tree_changes++;
	if (sa->snapshot)
		sa->callbacks.groups_changed(sa->callbacks.context);
}

struct group *groups_find(const struct sa *sa, const uint8_t mgid[GID_SIZE])
{
	struct group *group;

	HASH_FIND(hh, sa->groups, mgid, GID_SIZE, group);
	return group;
}

/* IPv6's ff02::1:ffxx:xxxx, as IPoIB maps it (RFC 4391). */
static bool is_solicited_node(const uint8_t mgid[GID_SIZE])
{
	return get_be16(mgid + 2) == 0x601b && !get_be32(mgid + 6) && !mgid[10] &&
	       get_be16(mgid + 11) == 0x01ff;
}

static bool may_share_mlid(const struct group_record *a, const struct group *b)
{
	return b && is_solicited_node(a->mgid) &&
	       !memcmp(a->mgid, b->record.mgid, SOLICITED_PREFIX_SIZE);
}

/* Where there are tenants, the last quarter of the MLIDs is kept in equal shares for all. */
static bool has_had_its_share(const struct sa *sa, uint16_t pkey)
{
	uint32_t reserve = sa->mlid_limit / 4;
	uint32_t held = 0;

	if (!sa->hosts_apart || sa->mlids_used < sa->mlid_limit - reserve)
		return false;
	for (uint32_t slot = 0; slot < sa->mlid_limit; slot++)
		held += sa->mlid_groups[slot] &&
			!((sa->mlid_groups[slot]->record.pkey ^ pkey) & PKEY_BASE);
	return held && held >= reserve / sa->snapshot->policy->partition_count;
}

/* Returns the MLID's distance from the first, or LR_NONE. */
static uint32_t choose_mlid(const struct sa *sa, const struct group_record *record)
{
	uint32_t wanted = record->mlid - (uint32_t)LR_FIRST_MLID;
	/* Sharing costs hosts some packets to discard; running out costs them IPv6. */
	bool share = is_solicited_node(record->mgid) &&
		     (sa->snapshot->config->consolidate_ipv6_snm_req ||
		      sa->mlids_used >= sa->mlid_limit / 2);

	if (wanted < sa->mlid_limit &&
	    (!sa->mlid_groups[wanted] || may_share_mlid(record, sa->mlid_groups[wanted])))
		return wanted;
	for (uint32_t slot = 0; share && slot < sa->mlid_limit; slot++)
		if (may_share_mlid(record, sa->mlid_groups[slot]))
			return slot;
	if (!record->permanent && has_had_its_share(sa, record->pkey))
		return LR_NONE;
	for (uint32_t slot = 0; slot < sa->mlid_limit; slot++)
		if (!sa->mlid_groups[slot])
			return slot;
	return LR_NONE;
}

struct group *groups_add(struct sa *sa, const struct group_record *record)
{
	uint32_t slot = choose_mlid(sa, record);

	if (slot == LR_NONE)
		return NULL;

	struct group *group = lr_alloc(1, sizeof(*group));

	group->record = *record;
	group->record.mlid = LR_FIRST_MLID + slot;
	sa->mlids_used += !sa->mlid_groups[slot];
	DL_APPEND(sa->mlid_groups[slot], group);
	HASH_ADD(hh, sa->groups, record.mgid, GID_SIZE, group);
	sa->counters.groups++;
	reports_post_group(sa, TRAP_GROUP_CREATED, &group->record);
	sa_registry_changed(sa);
	return group;
}

bool groups_visible(const struct request *request, const struct group *group)
{
	const struct sa *sa = request->sa;
	uint16_t held = port_pkey(sa, request->end, group->record.pkey);

	if (request->trusted || (held & PKEY_FULL) || !held ||
	    !group_may_be_a_tenants(sa, &group->record))
		return request->trusted || held;
	for (const struct member *member = group->members; member; member = member->hh.next)
		if (request_sees(request, member->host->end))
			return true;
	return false;
}

struct member *groups_find_member(const struct group *group, uint64_t guid)
{
	struct member *member;

	HASH_FIND(hh, group->members, &guid, sizeof(guid), member);
	return member;
}

static void set_join_state(struct sa *sa, struct member *member, uint8_t state)
{
	uint8_t before = member->join_state;

	if (state == before)
		return;
	member->join_state = state;
	member->group->full_members -= (before & JOIN_KEEPS_GROUP) != 0;
	member->group->full_members += (state & JOIN_KEEPS_GROUP) != 0;
	if (!before || !state || !(before & JOIN_RECEIVES) != !(state & JOIN_RECEIVES))
		forwarding_changed(sa);
	sa_registry_changed(sa);
}

static uint32_t *count_of(const struct member *member)
{
	return member->proxy ? &member->host->proxied_count : &member->host->member_count;
}

struct member *groups_join(struct sa *sa, struct group *group, struct host *host, uint64_t guid,
			   uint64_t proxy, uint8_t join_state)
{
	struct member *member = groups_find_member(group, guid);

	if (!member) {
		member = lr_alloc(1, sizeof(*member));
		member->guid = guid;
		member->group = group;
		member->host = host;
		HASH_ADD(hh, group->members, guid, sizeof(member->guid), member);
		DL_APPEND(host->members, member);
		sa->counters.members++;
	} else {
		--*count_of(member);
	}
	if (member->proxy != proxy)
		sa_registry_changed(sa);
	member->proxy = proxy;
	++*count_of(member);
	set_join_state(sa, member, member->join_state | join_state);
	return member;
}

/* It is already out of its group's table. */
static void free_member(struct sa *sa, struct member *member)
{
	set_join_state(sa, member, 0);
	DL_DELETE(member->host->members, member);
	--*count_of(member);
	sa->counters.members--;
	free(member);
}

static void remove_group(struct sa *sa, struct group *group)
{
	uint32_t slot = group->record.mlid - LR_FIRST_MLID;
	struct member *member = group->members;

	HASH_CLEAR(hh, group->members);
	for (struct member *following; member; member = following) {
		following = member->hh.next;
		free_member(sa, member);
	}
	reports_post_group(sa, TRAP_GROUP_DELETED, &group->record);
	HASH_DEL(sa->groups, group);
	DL_DELETE(sa->mlid_groups[slot], group);
	sa->mlids_used -= !sa->mlid_groups[slot];
	sa->counters.groups--;
	free(group);
	sa_registry_changed(sa);
}

static void remove_if_deserted(struct sa *sa, struct group *group)
{
	if (!group->full_members && !group->record.permanent)
		remove_group(sa, group);
}

static bool same_parameters(const struct group_record *a, const struct group_record *b)
{
	return a->qkey == b->qkey && a->flow_label == b->flow_label && a->pkey == b->pkey &&
	       a->mtu == b->mtu && a->rate == b->rate && a->lifetime == b->lifetime &&
	       a->traffic_class == b->traffic_class && a->sl == b->sl &&
	       a->hop_limit == b->hop_limit && a->scope == b->scope;
}

static bool add_permanent(struct sa *sa, struct group_record record)
{
	struct group *group = groups_find(sa, record.mgid);

	record.permanent = true;
	record.lifetime = sa->snapshot->config->subnet_timeout;
	if (!group)
		return groups_add(sa, &record) != NULL;
	if (!same_parameters(&group->record, &record)) {
		group->former = group->members ? group->record : (struct group_record){ 0 };
		sa_registry_changed(sa);
	}
	record.mlid = group->record.mlid;
	group->record = record;
	return true;
}

/* A partition's group that found no MLID gets the next one that is free, before any host can. */
static void add_left_out(struct sa *sa)
{
	if (!sa->groups_left_out || !sa->snapshot)
		return;

	const struct policy *policy = sa->snapshot->policy;

	sa->groups_left_out = 0;
	for (uint32_t i = 0; i < policy->group_count; i++)
		if (!groups_find(sa, policy->groups[i].mgid))
			sa->groups_left_out += !add_permanent(sa, policy->groups[i]);
}

void groups_leave(struct sa *sa, struct member *member, uint8_t join_state)
{
	struct group *group = member->group;

	if (member->join_state & ~join_state) {
		set_join_state(sa, member, member->join_state & ~join_state);
	} else {
		HASH_DEL(group->members, member);
		free_member(sa, member);
	}
	remove_if_deserted(sa, group);
	add_left_out(sa);
}

/*
 * Ends the memberships under `guid`, or under any if that is 0; with `outsiders`, only those in
 * partitions that the host is not in. A group that ends may take other members of the host with it,
 * so those to go are first moved to the head of the list.
 */
static void expel(struct sa *sa, struct host *host, uint64_t guid, bool outsiders)
{
	struct member *member;
	struct member *following;

	DL_FOREACH_SAFE (host->members, member, following) {
		member->leaving =
			(!guid || member->guid == guid) &&
			!(outsiders && port_pkey(sa, host->end, member->group->record.pkey));
		if (member->leaving) {
			DL_DELETE(host->members, member);
			DL_PREPEND(host->members, member);
		}
	}
	while (host->members && host->members->leaving)
		groups_leave(sa, host->members, host->members->join_state);
}

void groups_drop_host(struct sa *sa, struct host *host, uint64_t guid)
{
	expel(sa, host, guid, false);
}

void groups_review_host(struct sa *sa, struct host *host)
{
	expel(sa, host, 0, true);
}

void groups_measure_fabric(struct sa *sa)
{
	const struct lr_topology *topology = sa->snapshot->topology;
	uint32_t mtu = UINT32_MAX;
	uint32_t mbps = UINT32_MAX;

	sa->mlid_limit = MLID_COUNT;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (topology->nodes[sw].mft_capacity)
			sa->mlid_limit = LR_MIN(sa->mlid_limit, topology->nodes[sw].mft_capacity);
	for (uint32_t end = 0; end < topology->end_count; end++) {
		if (topology->ends[end].kind != LR_DEST_HOST)
			continue;

		const struct lr_port *port = &topology->ports[topology->ends[end].port];

		mtu = LR_MIN(mtu, lr_port_mtu(topology, port));
		mbps = LR_MIN(mbps, lr_port_mbps(port));
	}
	sa->common_mtu = mtu_code_within(mtu);
	sa->common_rate = rate_code_within(mbps);
}

static void import_member(struct sa *sa, struct group *group, const struct member_record *saved)
{
	uint32_t end = port_by_guid(sa, saved->guid);
	uint8_t state = saved->join_state & (JOIN_RECEIVES | JOIN_SEND_ONLY | JOIN_SEND_ONLY_FULL);

	if (end != LR_NONE && state && port_pkey(sa, end, group->record.pkey))
		groups_join(sa, group, port_host(sa, end), saved->guid, saved->proxy, state);
}

void groups_import(struct sa *sa, const struct registry *registry)
{
	for (uint32_t i = 0; i < registry->group_count; i++) {
		const struct group_record *saved = &registry->groups[i];
		struct group *group = groups_find(sa, saved->mgid) ? NULL : groups_add(sa, saved);

		for (uint32_t m = 0; group && m < saved->member_count; m++)
			import_member(sa, group, &registry->members[saved->first_member + m]);
	}
}

void groups_follow_policy(struct sa *sa)
{
	const struct policy *policy = sa->snapshot->policy;
	uint32_t left_out = 0;
	struct group *group;
	struct group *following;

	HASH_ITER (hh, sa->groups, group, following)
		group->record.permanent = false;
	for (uint32_t i = 0; i < policy->group_count; i++)
		left_out += !add_permanent(sa, policy->groups[i]);
	if (left_out && left_out != sa->groups_left_out)
		log_say(sa->log, LOG_WARNING,
			"%u multicast groups of the partitions got no MLID: the switches hold only "
			"%u",
			left_out, sa->mlid_limit);
	sa->groups_left_out = left_out;
	HASH_ITER (hh, sa->groups, group, following)
		remove_if_deserted(sa, group);
	add_left_out(sa);
}

void groups_drop_all(struct sa *sa)
{
	while (sa->groups)
		remove_group(sa, sa->groups);
}

static int compare_groups(const void *left, const void *right)
{
	const struct group_record *a = left;
	const struct group_record *b = right;

	return a->mlid != b->mlid ? a->mlid - b->mlid : memcmp(a->mgid, b->mgid, GID_SIZE);
}

void groups_export(const struct sa *sa, struct registry *registry)
{
	registry->groups = lr_alloc(sa->counters.groups, sizeof(*registry->groups));
	registry->members = lr_alloc(sa->counters.members, sizeof(*registry->members));
	for (const struct group *group = sa->groups; group; group = group->hh.next) {
		struct group_record *record = &registry->groups[registry->group_count++];

		*record = group->record;
		record->first_member = registry->member_count;
		record->member_count = HASH_COUNT(group->members);
		for (const struct member *m = group->members; m; m = m->hh.next)
			registry->members[registry->member_count++] = (struct member_record){
				.port_guid = m->host->guid,
				.guid = m->guid,
				.join_state = m->join_state,
				.proxy = m->proxy,
			};
	}
	qsort(registry->groups, registry->group_count, sizeof(*registry->groups), compare_groups);
}

/* A host's members arrive together, so that those of one MLID fold into one entry. */
static void add_to_tree(struct lr_group *tree, uint64_t guid, uint8_t join_state)
{
	if (!tree->member_count || tree->members[tree->member_count - 1].guid != guid)
		tree->members[tree->member_count++].guid = guid;
	if (join_state & JOIN_RECEIVES)
		tree->members[tree->member_count - 1].receives = true;
}

/* The first plan comes before the first snapshot, and must not prune the trees that are there. */
static struct lr_group *imported_trees(const struct registry *saved, uint32_t *count)
{
	struct lr_keyed *by_guid = lr_alloc(saved->member_count, sizeof(*by_guid));
	uint16_t *slots = lr_alloc(saved->member_count, sizeof(*slots));
	uint32_t *sizes = lr_alloc(MLID_COUNT, sizeof(*sizes)), total = 0;
	struct lr_group *trees = lr_alloc(MLID_COUNT, sizeof(*trees));

	for (uint32_t g = 0; g < saved->group_count; g++) {
		const struct group_record *group = &saved->groups[g];
		uint32_t slot = group->mlid - (uint32_t)LR_FIRST_MLID;

		for (uint32_t i = 0; slot < MLID_COUNT && i < group->member_count; i++) {
			uint32_t m = group->first_member + i;

			by_guid[total++] = (struct lr_keyed){ saved->members[m].port_guid, m };
			slots[m] = slot;
			sizes[slot]++;
		}
	}
	lr_sort_keyed(by_guid, total);
	for (const struct lr_keyed *each = by_guid; each < by_guid + total; each++) {
		struct lr_group *tree = &trees[slots[each->index]];

		if (!tree->members)
			tree->members = lr_alloc(sizes[slots[each->index]], sizeof(*tree->members));
		tree->mlid = LR_FIRST_MLID + slots[each->index];
		add_to_tree(tree, each->key, saved->members[each->index].join_state);
	}
	*count = 0;
	for (uint32_t slot = 0; slot < MLID_COUNT; slot++)
		if (trees[slot].members)
			trees[(*count)++] = trees[slot];
	free(by_guid);
	free(slots);
	free(sizes);
	return trees;
}

struct lr_group *sa_multicast_groups(const struct sa *sa, uint32_t *count)
{
	if (!sa->snapshot && sa->imported.member_count)
		return imported_trees(&sa->imported, count);

	struct lr_group *trees = lr_alloc(sa->mlids_used, sizeof(*trees));
	uint16_t *tree_of = lr_alloc(MLID_COUNT, sizeof(*tree_of));

	*count = 0;
	for (uint32_t slot = 0; slot < MLID_COUNT; slot++) {
		uint32_t members = 0;

		for (const struct group *group = sa->mlid_groups[slot]; group; group = group->next)
			members += HASH_COUNT(group->members);
		if (!members)
			continue;
		tree_of[slot] = *count;
		trees[*count].mlid = LR_FIRST_MLID + slot;
		trees[(*count)++].members = lr_alloc(members, sizeof(struct lr_member));
	}
	for (uint32_t i = 0; *count && i < sa->snapshot->topology->end_count; i++) {
		const struct host *host = sa->hosts[sa->snapshot->topology->ends_by_guid[i]];

		for (const struct member *m = host ? host->members : NULL; m; m = m->next)
			add_to_tree(&trees[tree_of[m->group->record.mlid - LR_FIRST_MLID]],
				    host->guid, m->join_state);
	}
	free(tree_of);
	return trees;
}

void sa_multicast_groups_free(struct lr_group *groups, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		free(groups[i].members);
	free(groups);
}
