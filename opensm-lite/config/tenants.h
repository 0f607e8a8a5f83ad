/* Partitions that are made at run time, beside those of the file. Immutable and counted. */
#ifndef CONFIG_TENANTS_H
#define CONFIG_TENANTS_H

#include "libroute/base/base.h"

#include <stdatomic.h>

struct config;

enum { TENANT_NAME_SIZE = 64, TENANTS_MOST = 4096, TENANTS_MOST_MEMBERS = 131072 };

/* Records have no padding, because they are compared as bytes. */
struct tenant_record {
	uint16_t pkey; /* without PKEY_FULL */
	bool ipoib;
	uint8_t unused;
	char name[TENANT_NAME_SIZE];
};

struct tenant_member {
	uint64_t port_guid;
	uint32_t index0; /* the rank of its claim to that slot, where the highest wins; or 0 */
	uint16_t pkey;
	bool limited;
	uint8_t unused;
};

struct tenants {
	atomic_uint references;
	uint32_t count, member_count;
	struct tenant_record *records; /* by P_Key */
	struct tenant_member *members; /* by P_Key, then by GUID */
};

/* Sorted copies of these rows, without those that no edit could have made. */
struct tenants *tenants_new(const struct tenant_record *records, uint32_t count,
			    const struct tenant_member *members, uint32_t member_count);
/* Both take NULL. */
struct tenants *tenants_ref(struct tenants *tenants);
void tenants_unref(struct tenants *tenants);

bool tenants_equal(const struct tenants *a, const struct tenants *b);

/* Each may give NULL. */
const struct tenant_record *tenants_find(const struct tenants *tenants, uint16_t pkey);
const struct tenant_member *tenants_members(const struct tenants *tenants, uint16_t pkey,
					    uint32_t *count);
const struct tenant_member *tenants_member(const struct tenants *tenants, uint16_t pkey,
					   uint64_t port_guid);

enum tenant_verb { TENANT_ADD, TENANT_REPLACE, TENANT_REMOVE_MEMBERS, TENANT_REMOVE };

/* One request. To make it again alters nothing. */
struct tenant_edit {
	enum tenant_verb verb;
	char name[TENANT_NAME_SIZE]; /* "" if the P_Key alone says which; filled in when made */
	uint16_t pkey;		     /* 0 if the name alone does; likewise */
	bool ipoib, limited, index0;
	char who[96];
	uint32_t guid_count;
	uint64_t *guids; /* of ports, in any order; sorted when made */
	int failure;	 /* a negative errno, if it is refused */
};

/* Fails with -EINVAL, -ENOENT, -EEXIST for a clash, or -ENOSPC. */
int tenants_edit(const struct tenants *tenants, const struct config *config,
		 struct tenant_edit *edit, struct tenants **next, struct lr_error *error);

/* Its place among the GUIDs of an edit that has been made and has some; or NULL. */
const uint64_t *tenant_edit_find(const struct tenant_edit *edit, uint64_t guid);

/* Both fail with -EINVAL. A P_Key is hexadecimal after 0x, or else decimal. */
int tenant_parse_pkey(const char *text, uint16_t *pkey, struct lr_error *error);
/* 16 hexadecimal digits, which may follow 0x and have colons among them. */
int tenant_parse_guid(const char *text, uint64_t *guid, struct lr_error *error);

/* Either of the two. */
bool tenants_keys_are_well_known(const struct config *config);
/* -EPERM, with the lines to add, under keys with which any host could undo a partition. */
int tenants_check_keys(const struct config *config, struct lr_error *error);
/* -EEXIST if the file has that P_Key or that name. */
int tenant_check_clash(const struct config *config, const struct tenant_record *tenant,
		       struct lr_error *error);
/* Both of those, for all of them. */
int tenants_check_config(const struct tenants *tenants, const struct config *config,
			 struct lr_error *error);

#endif
