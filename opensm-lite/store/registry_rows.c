/* What hosts have registered with the SA, as rows. */
#include "store/db.h"

#include <stdlib.h>
#include <string.h>

struct member_row {
	struct member_record member; /* first, so that its columns fit both */
	uint8_t mgid[GID_SIZE];
};

#define GROUP(field, type) COLUMN(group_record, field, type)
#define MEMBER(field, type) NAMED_COLUMN(#field, member_row, member.field, type)
#define SERVICE(field, type) COLUMN(service_record, field, type)
#define SUBSCRIPTION(field, type) COLUMN(subscription_record, field, type)

static const struct column group_columns[] = {
	GROUP(mgid, GID),
	GROUP(mlid, UNSIGNED),
	GROUP(pkey, UNSIGNED),
	GROUP(qkey, UNSIGNED),
	GROUP(mtu, UNSIGNED),
	GROUP(rate, UNSIGNED),
	GROUP(lifetime, UNSIGNED),
	GROUP(sl, UNSIGNED),
	GROUP(traffic_class, UNSIGNED),
	GROUP(flow_label, UNSIGNED),
	GROUP(hop_limit, UNSIGNED),
	GROUP(scope, UNSIGNED),
	GROUP(permanent, BOOL),
	GROUP(member_count, UNSIGNED), /* only in an image, whose members have no mgid */
};
static const struct column member_columns[] = {
	COLUMN(member_row, mgid, GID), MEMBER(port_guid, GUID), MEMBER(guid, GUID),
	MEMBER(join_state, UNSIGNED),  MEMBER(proxy, UNSIGNED),
};
static const struct column service_columns[] = {
	SERVICE(port_guid, GUID),
	SERVICE(owner_guid, GUID),
	SERVICE(expires_ms, SIGNED),
	SERVICE(wire, BLOB),
};
static const struct column subscription_columns[] = {
	SUBSCRIPTION(port_guid, GUID), SUBSCRIPTION(qp, UNSIGNED),
	SUBSCRIPTION(qkey, UNSIGNED),  SUBSCRIPTION(pkey_index, UNSIGNED),
	SUBSCRIPTION(sl, UNSIGNED),    SUBSCRIPTION(trusted, UNSIGNED),
	SUBSCRIPTION(wire, BLOB),
};
static const struct column alias_columns[] = {
	COLUMN(alias_record, port_guid, GUID),
	NAMED_COLUMN("position", alias_record, index, UNSIGNED),
	COLUMN(alias_record, guid, GUID),
};

static const struct table groups = { "groups", sizeof(struct group_record), group_columns,
				     LR_COUNT(group_columns) - 1 };
static const struct table members = TABLE("members", member_row, member_columns);
static const struct table services = TABLE("services", service_record, service_columns);
static const struct table subscriptions =
	TABLE("subscriptions", subscription_record, subscription_columns);
static const struct table aliases = TABLE("aliases", alias_record, alias_columns);

static const struct table counted_groups = TABLE("groups", group_record, group_columns);
static const struct table bare_members = { "members", sizeof(struct member_record),
					   member_columns + 1, LR_COUNT(member_columns) - 1 };

#define LIST(table, rows, count)                                                                   \
	{                                                                                          \
		&(table), offsetof(struct registry, rows), offsetof(struct registry, count),       \
			.traits = LIST_OF_REGISTRY                                                 \
	}

const struct intent_list registry_lists[] = {
	LIST(counted_groups, groups, group_count),
	LIST(bare_members, members, member_count),
	LIST(services, services, service_count),
	LIST(subscriptions, subscriptions, subscription_count),
	LIST(aliases, aliases, alias_count),
	{ 0 },
};

void registry_write(struct db *db, const struct registry *registry)
{
	db_replace_all(db, &groups, registry->groups, registry->group_count);
	db_replace_all(db, &services, registry->services, registry->service_count);
	db_replace_all(db, &subscriptions, registry->subscriptions, registry->subscription_count);
	db_replace_all(db, &aliases, registry->aliases, registry->alias_count);
	db_execute(db, "DELETE FROM members");
	sqlite3_stmt *insert = db_prepare_insert(db, &members, NULL);

	for (uint32_t g = 0; g < registry->group_count; g++) {
		const struct group_record *group = &registry->groups[g];
		struct member_row row;

		memcpy(row.mgid, group->mgid, GID_SIZE);
		for (uint32_t m = 0; m < group->member_count; m++) {
			row.member = registry->members[group->first_member + m];
			db_run(db, insert, &members, &row);
		}
	}
	sqlite3_finalize(insert);
}

void registry_load(struct db *db, struct registry *registry)
{
	uint32_t count;
	/* They were written group by group. */
	struct member_row *rows = db_select(
		db, &members, &count, "WHERE mgid IN (SELECT mgid FROM groups) ORDER BY rowid");

	registry->groups = db_select(db, &groups, &registry->group_count, "ORDER BY rowid");
	registry->services = db_select(db, &services, &registry->service_count, "ORDER BY rowid");
	registry->subscriptions =
		db_select(db, &subscriptions, &registry->subscription_count, "ORDER BY rowid");
	registry->aliases = db_select(db, &aliases, &registry->alias_count,
				      "WHERE position BETWEEN 1 AND 255 ORDER BY rowid");
	registry->members = count ? lr_alloc(count, sizeof(*registry->members)) : NULL;
	uint32_t next = 0;

	for (uint32_t g = 0; g < registry->group_count; g++) {
		struct group_record *group = &registry->groups[g];

		group->first_member = next;
		for (; next < count && !memcmp(rows[next].mgid, group->mgid, GID_SIZE); next++)
			registry->members[next] = rows[next].member;
		group->member_count = next - group->first_member;
	}
	registry->member_count = next;
	free(rows);
}
