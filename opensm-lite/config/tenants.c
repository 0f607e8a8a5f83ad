#include "config/tenants.h"

#include "config/rules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define NAME_CHARACTERS HEX_DIGITS "ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ._-"

static int compare_guids(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static int compare_records(const void *left, const void *right)
{
	const struct tenant_record *a = left, *b = right;

	return a->pkey - b->pkey;
}

static int compare_members(const void *left, const void *right)
{
	const struct tenant_member *a = left, *b = right;

	return a->pkey != b->pkey ? a->pkey - b->pkey : compare_guids(&a->port_guid, &b->port_guid);
}

static struct tenants *tenants_with_room(uint32_t count, uint32_t member_count)
{
	struct tenants *tenants = lr_alloc(1, sizeof(*tenants));

	atomic_init(&tenants->references, 1);
	tenants->records = lr_alloc(count, sizeof(*tenants->records));
	tenants->members = lr_resize(NULL, member_count, sizeof(*tenants->members));
	return tenants;
}

struct tenants *tenants_new(const struct tenant_record *records, uint32_t count,
			    const struct tenant_member *members, uint32_t member_count)
{
	struct tenants *tenants = tenants_with_room(count, member_count);
	struct tenant_record *record = tenants->records;
	struct tenant_member *member = tenants->members;

	if (count)
		qsort(memcpy(record, records, count * sizeof(*record)), count, sizeof(*record),
		      compare_records);
	if (member_count)
		qsort(memcpy(member, members, member_count * sizeof(*member)), member_count,
		      sizeof(*member), compare_members);
	for (; count--; record++) {
		record->name[TENANT_NAME_SIZE - 1] = '\0';
		if (record->pkey && record->pkey < PKEY_DEFAULT &&
		    !tenants_find(tenants, record->pkey))
			tenants->records[tenants->count++] = *record;
	}
	for (; member_count--; member++)
		if (member->port_guid && tenants_find(tenants, member->pkey) &&
		    (member == tenants->members || compare_members(member - 1, member)))
			tenants->members[tenants->member_count++] = *member;
	return tenants;
}

struct tenants *tenants_ref(struct tenants *tenants)
{
	if (tenants)
		atomic_fetch_add(&tenants->references, 1);
	return tenants;
}

void tenants_unref(struct tenants *tenants)
{
	if (!tenants || atomic_fetch_sub(&tenants->references, 1) > 1)
		return;
	free(tenants->records);
	free(tenants->members);
	free(tenants);
}

bool tenants_equal(const struct tenants *a, const struct tenants *b)
{
	if (a == b)
		return true;
	return a->count == b->count && a->member_count == b->member_count &&
	       !memcmp(a->records, b->records, a->count * sizeof(*a->records)) &&
	       !memcmp(a->members, b->members, a->member_count * sizeof(*a->members));
}

const struct tenant_record *tenants_find(const struct tenants *tenants, uint16_t pkey)
{
	return bsearch(&(struct tenant_record){ .pkey = pkey }, tenants->records, tenants->count,
		       sizeof(*tenants->records), compare_records);
}

static const struct tenant_record *tenants_named(const struct tenants *tenants, const char *name)
{
	for (uint32_t i = 0; i < tenants->count; i++)
		if (!strcasecmp(tenants->records[i].name, name))
			return &tenants->records[i];
	return NULL;
}

/* Where the members of that partition begin, or would. */
static uint32_t first_member(const struct tenants *tenants, uint32_t pkey)
{
	uint32_t low = 0;

	for (uint32_t high = tenants->member_count; low < high;) {
		uint32_t middle = (low + high) / 2;

		if (tenants->members[middle].pkey < pkey)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct tenant_member *tenants_members(const struct tenants *tenants, uint16_t pkey,
					    uint32_t *count)
{
	uint32_t first = first_member(tenants, pkey);

	*count = first_member(tenants, pkey + 1U) - first;
	return tenants->members + first;
}

const struct tenant_member *tenants_member(const struct tenants *tenants, uint16_t pkey,
					   uint64_t port_guid)
{
	return bsearch(&(struct tenant_member){ .port_guid = port_guid, .pkey = pkey },
		       tenants->members, tenants->member_count, sizeof(*tenants->members),
		       compare_members);
}

int tenant_parse_pkey(const char *text, uint16_t *pkey, struct lr_error *error)
{
	bool hexadecimal = !strncasecmp(text, "0x", 2);
	const char *digits = hexadecimal ? text + 2 : text;
	unsigned long value = strtoul(digits, NULL, hexadecimal ? 16 : 10);

	/* Both tools and people write 0010 for 0x10. */
	if (digits[strspn(digits, hexadecimal ? HEX_DIGITS : "0123456789")] || value > UINT16_MAX ||
	    !(value & PKEY_BASE) || (!hexadecimal && *digits == '0'))
		return lr_fail(error, -EINVAL, "\"%.40s\" is not a P_Key from 0x0001 to 0x7ffe",
			       text);
	*pkey = value & PKEY_BASE;
	return 0;
}

int tenant_parse_guid(const char *text, uint64_t *guid, struct lr_error *error)
{
	const char *at = strncasecmp(text, "0x", 2) ? text : text + 2;
	char digits[17] = "";

	for (size_t count = 0; *at && count < 16; at++)
		if (*at != ':')
			digits[count++] = *at;
	*guid = strtoull(digits, NULL, 16);
	if (*at || strspn(digits, HEX_DIGITS) != 16 || !*guid)
		return lr_fail(error, -EINVAL, "\"%.40s\" is not a GUID of 16 hexadecimal digits",
			       text);
	return 0;
}

/* The defaults, also in the byte order of old OpenSMs, and what NVIDIA's files spell. */
static bool is_well_known(uint64_t key)
{
	return key <= 1 || key == UINT64_C(1) << 56 || key == UINT64_MAX;
}

bool tenants_keys_are_well_known(const struct config *config)
{
	return is_well_known(config->m_key) || is_well_known(config->sm_key);
}

int tenants_check_keys(const struct config *config, struct lr_error *error)
{
	bool m_key = is_well_known(config->m_key), sm_key = is_well_known(config->sm_key);
	bool shown = !m_key && !config->m_key_protection_level;

	if (!m_key && !sm_key && !shown)
		return 0;
	return lr_fail(error, -EPERM,
		       "tenants need private keys, or root on any host could undo their isolation. "
		       "Put these lines in the configuration of every manager%s: %s%s%s",
		       m_key || sm_key ? ", each SECRET from \"openssl rand -hex 8\"" : "",
		       m_key   ? "\"m_key 0xSECRET\""
		       : shown ? "\"m_key_protection_level 1\""
			       : "",
		       sm_key && (m_key || shown) ? " and " : "",
		       sm_key ? "\"sm_key 0xSECRET\"" : "");
}

int tenant_check_clash(const struct config *config, const struct tenant_record *tenant,
		       struct lr_error *error)
{
	const struct partition_rules *rules = config->partition_rules;

	for (uint32_t i = 0; i < rules->count; i++) {
		const struct partition *other = &rules->partitions[i].partition;

		if (other->pkey != tenant->pkey &&
		    (!*tenant->name || strcasecmp(other->name, tenant->name) != 0))
			continue;
		if (other->pkey == PKEY_DEFAULT)
			return lr_fail(error, -EEXIST,
				       "\"%s\" (0x7fff) is the default partition, and no tenant",
				       other->name);
		return lr_fail(error, -EEXIST,
			       "%s defines the partition \"%s\" (0x%04x), and a tenant cannot have "
			       "the same %s",
			       config->partition_config_file, other->name, other->pkey,
			       other->pkey == tenant->pkey ? "P_Key" : "name");
	}
	return 0;
}

int tenants_check_config(const struct tenants *tenants, const struct config *config,
			 struct lr_error *error)
{
	int result = tenants->count ? tenants_check_keys(config, error) : 0;

	for (uint32_t i = 0; !result && i < tenants->count; i++)
		result = tenant_check_clash(config, &tenants->records[i], error);
	return result;
}

static int describe_new(const struct tenants *tenants, const struct tenant_edit *edit,
			struct tenant_record *tenant, struct lr_error *error)
{
	if (!edit->pkey)
		return lr_fail(error, -EINVAL, "there is no tenant \"%s\" yet: give it a P_Key",
			       edit->name);
	if (edit->name[strspn(edit->name, NAME_CHARACTERS)])
		return lr_fail(error, -EINVAL,
			       "a tenant's name has only letters, digits, '.', '_' and '-'");
	if (tenants->count >= TENANTS_MOST)
		return lr_fail(error, -ENOSPC, "there are %d tenants, which is the limit",
			       TENANTS_MOST);
	if (!*tenant->name)
		snprintf(tenant->name, sizeof(tenant->name), "api_pkey_0x%x", edit->pkey);
	if (tenants_named(tenants, tenant->name))
		return lr_fail(error, -EEXIST, "another tenant is called \"%s\"", tenant->name);
	return 0;
}

/* The tenant that the edit means, or the one that it would make. */
static int identify(const struct tenants *tenants, const struct config *config,
		    const struct tenant_edit *edit, struct tenant_record *tenant,
		    struct lr_error *error)
{
	const struct tenant_record *named = *edit->name ? tenants_named(tenants, edit->name) : NULL;
	const struct tenant_record *found = named ? named : tenants_find(tenants, edit->pkey);
	bool adds = edit->verb <= TENANT_REPLACE;

	if (found && (named ? edit->pkey && edit->pkey != named->pkey : *edit->name))
		return lr_fail(error, -EEXIST, "the tenant \"%s\" has the P_Key 0x%04x already",
			       found->name, found->pkey);
	*tenant = found ? *found : (struct tenant_record){ .pkey = edit->pkey };
	if (!found)
		snprintf(tenant->name, sizeof(tenant->name), "%s", edit->name);

	int result = found ? 0 : !adds ? -ENOENT : describe_new(tenants, edit, tenant, error);

	/* One that the file has come to hide can still be removed. */
	if ((adds || !found) && tenant_check_clash(config, tenant, error))
		return -EEXIST;
	if (result != -ENOENT)
		return result;
	return *edit->name ? lr_fail(error, -ENOENT, "there is no tenant \"%s\"", edit->name)
			   : lr_fail(error, -ENOENT, "no tenant has the P_Key 0x%04x", edit->pkey);
}

static void sort_guids(struct tenant_edit *edit)
{
	uint32_t count = 0;

	if (edit->guid_count)
		qsort(edit->guids, edit->guid_count, sizeof(*edit->guids), compare_guids);
	for (uint32_t i = 0; i < edit->guid_count; i++)
		if (!count || edit->guids[i] != edit->guids[count - 1])
			edit->guids[count++] = edit->guids[i];
	edit->guid_count = count;
}

const uint64_t *tenant_edit_find(const struct tenant_edit *edit, uint64_t guid)
{
	return bsearch(&guid, edit->guids, edit->guid_count, sizeof(guid), compare_guids);
}

static void append_members(struct tenants *next, const struct tenant_member *first, uint32_t count)
{
	memcpy(next->members + next->member_count, first, count * sizeof(*first));
	next->member_count += count;
}

/* A repeated request must not take index 0 back from a later one, so a claim keeps its rank. */
static void edit_members(const struct tenants *tenants, const struct tenant_edit *edit,
			 struct tenants *next)
{
	uint32_t count, rank = 1;
	const struct tenant_member *held = tenants_members(tenants, edit->pkey, &count);
	const struct tenant_member *end = held + count;
	bool keeps_others = edit->verb == TENANT_ADD || edit->verb == TENANT_REMOVE_MEMBERS;

	for (uint32_t i = 0; edit->index0 && i < tenants->member_count; i++)
		rank = LR_MAX(rank, tenants->members[i].index0 + 1);
	append_members(next, tenants->members, held - tenants->members);
	for (uint32_t i = 0; i < edit->guid_count; i++) {
		struct tenant_member member = { .port_guid = edit->guids[i],
						.index0 = edit->index0 ? rank : 0,
						.pkey = edit->pkey,
						.limited = edit->limited };

		for (; held < end && held->port_guid <= member.port_guid; held++) {
			if (held->port_guid < member.port_guid)
				append_members(next, held, keeps_others);
			else if (held->index0 && edit->index0)
				member.index0 = held->index0;
		}
		append_members(next, &member, edit->verb <= TENANT_REPLACE);
	}
	held = keeps_others ? held : end;
	append_members(next, held, tenants->members + tenants->member_count - held);
}

int tenants_edit(const struct tenants *tenants, const struct config *config,
		 struct tenant_edit *edit, struct tenants **next, struct lr_error *error)
{
	struct tenant_record tenant;
	int result = edit->verb <= TENANT_REPLACE ? tenants_check_keys(config, error) : 0;

	if (!result)
		result = identify(tenants, config, edit, &tenant, error);
	if (result)
		return result;
	memcpy(edit->name, tenant.name, sizeof(edit->name));
	edit->pkey = tenant.pkey;
	tenant.ipoib = edit->ipoib || (tenant.ipoib && edit->verb != TENANT_REPLACE);
	sort_guids(edit);

	struct tenants *made =
		tenants_with_room(tenants->count + 1, tenants->member_count + edit->guid_count);
	uint32_t i = 0;

	while (i < tenants->count && tenants->records[i].pkey < tenant.pkey)
		made->records[made->count++] = tenants->records[i++];
	if (edit->verb != TENANT_REMOVE)
		made->records[made->count++] = tenant;
	for (; i < tenants->count; i++)
		if (tenants->records[i].pkey != tenant.pkey)
			made->records[made->count++] = tenants->records[i];
	edit_members(tenants, edit, made);
	if (made->member_count > LR_MAX(tenants->member_count, TENANTS_MOST_MEMBERS)) {
		tenants_unref(made);
		return lr_fail(error, -ENOSPC, "tenants may have %d members in all",
			       TENANTS_MOST_MEMBERS);
	}
	*next = made;
	return 0;
}
