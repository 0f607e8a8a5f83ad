/* partitions.conf and qos-policy.conf as read, before they meet a topology. Private to config/. */
#ifndef CONFIG_RULES_H
#define CONFIG_RULES_H

#include "config/values.h"

/* Bits: kinds of end. */
enum { WHO_CA = 1, WHO_SWITCH = 2, WHO_ROUTER = 4, WHO_ALL = 7, WHO_SELF = 8 };

struct member_rule {
	uint64_t guid;
	uint32_t order;	    /* in the file */
	uint8_t who;	    /* WHO_*; 0 for the port with that GUID */
	uint8_t membership; /* enum membership */
	bool index0;
};

struct partition_rule {
	struct partition partition;
	uint32_t member_count, member_capacity;
	struct member_rule *members; /* a later one overrides an earlier one */
};

struct partition_rules {
	bool defined; /* by a file; otherwise the subnet is open to all */
	uint32_t count, capacity;
	struct partition_rule *partitions; /* by P_Key */
	uint32_t group_count, group_capacity;
	struct group_record *groups;
};

/* Each replaces config->partition_rules; the second with what holds where none is defined. */
int partitions_read(struct config *config, struct lr_lines *lines);
void partitions_open_to_all(struct config *config);
void partitions_free(struct partition_rules *rules);
/* The group that the ipoib flag alone makes. */
struct group_record partition_broadcast(const struct config *config, uint16_t pkey);

enum { QOS_MAX_ITEMS = 1024 }; /* of port groups, of levels and of rules */

struct port_name {
	char *description;
	uint8_t port;
};

struct port_group {
	char name[POLICY_NAME_SIZE];
	uint8_t who;
	struct range_set guids;
	struct range_set pkeys;
	uint32_t name_count, name_capacity;
	struct port_name *names;
};

/* An empty set matches anything. The first three hold numbers of port groups. */
enum criterion { BY_SOURCE, BY_DESTINATION, BY_EITHER, BY_SERVICE, BY_CLASS, BY_PKEY, BY_COUNT };

struct match_rule {
	struct range_set sets[BY_COUNT];
	uint32_t level;
	bool short_form;
};

struct qos_rules {
	uint32_t group_count, level_count, rule_count;
	uint32_t default_level;
	struct port_group groups[QOS_MAX_ITEMS];
	struct qos_level levels[QOS_MAX_ITEMS];
	struct match_rule rules[QOS_MAX_ITEMS]; /* in order of precedence */
};

/* Sets config->qos_rules, or leaves it NULL if the file holds no policy. Partitions come first. */
int qos_read(struct config *config, struct lr_lines *lines);
void qos_free(struct qos_rules *rules);
int port_name_compare(const void *left, const void *right);

/* The WHO_* bits that an end has. */
uint8_t policy_end_kind(const struct lr_topology *topology, uint32_t end, uint64_t manager_guid);
/* With its own arrays, for the caller to change. */
struct policy *policy_copy(const struct policy *policy);
/* Fills in_port_groups, once the P_Keys are resolved. */
void policy_resolve_qos(struct policy *policy, uint64_t manager_guid);
int config_check_sm_sl(const struct config *config, struct lr_error *error);
void policy_warn_of_dead_sls(struct policy *policy);

#endif
