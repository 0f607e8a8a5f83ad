/* The settings and every file that they name, read once. Immutable; any thread. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include "base/m_keys.h"
#include "base/records.h"
#include "libroute/formats/lines.h"

#include <stdatomic.h>
#include <stdio.h>

#define CONFIG_DEFAULT_STATE_DIR LOCALSTATE_DIR "/lib/opensm-lite"

enum config_action { CONFIG_RUN, CONFIG_CREATE, CONFIG_CHECK, CONFIG_HELP, CONFIG_VERSION };

/* Bits: the directions in which a switch port that faces an end port checks P_Keys. */
enum { ENFORCE_OFF, ENFORCE_IN, ENFORCE_OUT, ENFORCE_BOTH };

enum { FDR10_IGNORE, FDR10_ENABLE, FDR10_DISABLE };

enum qos_kind { QOS_ANY, QOS_CA, QOS_SW0, QOS_SWE, QOS_RTR, QOS_KIND_COUNT };
enum { VLARB_ENTRIES = 64 };

struct vlarb_table {
	bool set;
	uint8_t entries[VLARB_ENTRIES][2]; /* VL, weight */
};

struct sl2vl_table {
	bool set;
	uint64_t map; /* bits 4 * SL and up hold that SL's VL */
};

/* The qos_* keys as given; policy.h applies their defaults. */
struct qos_keys {
	uint8_t max_vls;    /* 0 if unset */
	int16_t high_limit; /* -1 if unset */
	struct vlarb_table vlarb_high;
	struct vlarb_table vlarb_low;
	struct sl2vl_table sl2vl;
};

enum { LEASE_RENEWALS = 3 }; /* in each m_key_lease_period */
enum { CC_MASK_SIZE = 32, CC_SLS = 16, CC_TABLE_SIZE = 128 };

/* What the cc_* keys that are text come to. A delay has 2 bits of shift above 14 of multiplier. */
struct congestion_keys {
	uint8_t victim_mask[CC_MASK_SIZE], credit_mask[CC_MASK_SIZE]; /* port 0 is the last bit */
	uint16_t return_delay;
	uint16_t timers[CC_SLS], increases[CC_SLS], thresholds[CC_SLS], minimums[CC_SLS];
	struct congestion_table {
		uint16_t entries[CC_TABLE_SIZE]; /* delays */
		uint16_t count;
		bool cut;
	} table;
};

enum { API_NAME_SIZE = 40, API_HASH_SIZE = 160 };

struct api_user {
	char name[API_NAME_SIZE];
	char hash[API_HASH_SIZE]; /* as crypt(3) takes it */
};

struct config_sources;
struct lr_name_map;
struct partition_rules;
struct qos_rules;
struct ssl_ctx_st;

enum per_port { PER_PORT_NEVER, PER_PORT_ALWAYS, PER_PORT_FOR_TENANTS };

/* Fields are named as their keys: see opensm-lite.conf(5). Text that is unset is NULL. */
struct config {
	atomic_uint references;
	enum config_action action; /* with help and version, no file has been read */

	char *config_file;
	uint64_t guid; /* of the local port, or 0 */
	char *port;    /* DEVICE or DEVICE:PORT */
	char *state_dir;
	bool once;
	bool daemon;
	char *pid_file;
	char *log_file;
	uint8_t log_level; /* syslog's */

	char *routing_engine; /* never NULL; OpenSM's names are already mapped to ours */
	uint8_t lmc;
	bool lmc_set; /* otherwise the engine chooses */
	bool reassign_lids;
	char *root_guid_file;
	char *lfts_file;
	char *guid2lid_file;
	bool honor_guid2lid_file;
	uint32_t engine_timeout; /* ms; 0 is the library's default */
	uint32_t engine_threads; /* 0: one for each CPU */
	char *engine_options;
	char *drain;

	uint32_t sweep_interval; /* s; 0 stops sweeps, audits and counter polling */
	bool sweep_on_trap;
	uint32_t audit_rate; /* SMPs a second; 0 is no audit */
	uint32_t max_wire_smps;
	uint32_t max_smps_per_switch;
	uint32_t transaction_timeout;	   /* ms */
	uint32_t long_transaction_timeout; /* ms; for optimized SL2VL programming */
	uint32_t transaction_retries;
	uint32_t flap_threshold; /* flaps within the window that put a link on hold; 0 is never */
	uint32_t flap_window;	 /* s */
	uint32_t flap_hold;	 /* s; doubles each time, up to flap_hold_max */
	uint32_t flap_hold_max;
	uint32_t rebalance_delay; /* s; 0 is only on request */
	bool babbling_port_policy;

	uint8_t sm_priority;
	uint64_t sm_key;
	uint32_t sminfo_polling_timeout; /* ms */
	uint32_t polling_retry_number;
	char *allowed_sm_guids;

	uint64_t subnet_prefix;
	uint64_t m_key;
	uint16_t m_key_lease_period;
	uint8_t m_key_protection_level;
	uint8_t m_key_per_port; /* enum per_port */
	bool m_key_lookup;
	char *guid2mkey_file;
	uint8_t sm_sl;
	uint8_t subnet_timeout;
	uint8_t packet_life_time;
	uint8_t head_of_queue_lifetime;
	uint8_t leaf_head_of_queue_lifetime;
	uint8_t vl_stall_count;
	uint8_t leaf_vl_stall_count;
	uint8_t local_phy_errors_threshold;
	uint8_t overrun_errors_threshold;
	uint8_t max_op_vls; /* PortInfo's code, 1 to 5 */
	bool no_clients_rereg;
	uint8_t fdr10; /* FDR10_* */
	bool use_mfttop;
	uint8_t force_link_width; /* PortInfo's codes for what is enabled; 0 is no change */
	uint8_t force_link_speed;
	uint8_t force_link_speed_ext;

	char *partition_config_file; /* NULL if none was read */
	uint8_t part_enforce;	     /* ENFORCE_*; no_partition_enforcement is folded in */
	bool no_partition_enforcement;
	bool allow_both_pkeys;
	uint8_t default_mcg_mtu; /* the SA's codes */
	uint8_t default_mcg_rate;

	char *api_listen; /* NULL is off */
	char *api_users_file;
	char *api_tls_cert;
	char *api_tls_key;

	bool congestion_control;
	uint64_t cc_key;
	uint32_t cc_max_outstanding_mads;
	uint32_t cc_sw_cong_setting_control_map;
	char *cc_sw_cong_setting_victim_mask;
	char *cc_sw_cong_setting_credit_mask;
	uint8_t cc_sw_cong_setting_threshold;
	uint8_t cc_sw_cong_setting_packet_size;
	uint8_t cc_sw_cong_setting_credit_starvation_threshold;
	char *cc_sw_cong_setting_credit_starvation_return_delay;
	uint16_t cc_sw_cong_setting_marking_rate;
	uint16_t cc_ca_cong_setting_port_control;
	uint16_t cc_ca_cong_setting_control_map;
	char *cc_ca_cong_setting_ccti_timer;
	char *cc_ca_cong_setting_ccti_increase;
	char *cc_ca_cong_setting_trigger_threshold;
	char *cc_ca_cong_setting_ccti_min;
	char *cc_cct;

	bool qos;
	char *qos_policy_file; /* NULL if none was read */
	bool suppress_sl2vl_mad_status_errors;
	bool use_optimized_slvl;
	struct qos_keys qos_keys[QOS_KIND_COUNT];

	uint64_t sa_key;
	bool disable_multicast;
	bool consolidate_ipv6_snm_req;
	bool mcgroup_join_validation;
	bool ipoib_mcgroup_creation_validation;
	bool drop_event_subscriptions;
	bool use_original_extended_sa_rates_only;
	uint8_t max_rate_enum; /* the last rate code to hand out; the key above is folded in */
	bool sa_proxy_requests;
	uint32_t sa_max_groups; /* these four hold for each port; 0 grows with the fabric */
	uint32_t sa_max_services;
	uint32_t sa_max_subscriptions;
	uint32_t sa_rate_limit; /* requests a second; 0 is no limit */

	uint32_t counter_interval; /* s; 0 is no polling */
	uint32_t counter_rate;	   /* MADs a second */
	bool perfmgr;		   /* counters may be cleared */
	char *metrics_listen;	   /* NULL is off */
	char *node_name_map_name;
	uint32_t history_days;
	uint32_t history_max_events;
	uint32_t history_max_changes;
	uint32_t history_max_samples;
	uint32_t history_max_mb;

	/* Derived from the above, and from the files. */
	uint64_t foreign_patience_ms; /* with a silent master that is not one of ours */
	char *metrics_address;	      /* numeric; NULL is off */
	uint16_t metrics_port;
	char *api_address; /* likewise */
	uint16_t api_port;
	uint32_t api_user_count;
	struct api_user *api_users;
	struct ssl_ctx_st *api_tls; /* or NULL */
	char **engine_option_list;  /* key, value, ..., NULL; lfts_file is among them */
	uint32_t root_count;
	uint64_t *root_guids;
	uint32_t drain_count;
	struct drain_record *drains;
	uint32_t allowed_sm_count; /* 0 allows all */
	uint64_t *allowed_sms;
	uint32_t former_key_count;
	struct former_key *former_keys; /* from guid2mkey and neighbors; sorted */
	struct congestion_keys congestion;
	uint32_t warning_count;
	char **warnings; /* for the log, once after each load */

	struct lr_name_map *names;
	struct partition_rules *partition_rules;
	struct qos_rules *qos_rules;
	struct config_sources *sources;
};

/*
 * The daemon's command line; flags win over the file. It uses getopt, so for one thread only. With
 * --check-config, a mistake in a file is no failure: the result is then good only for printing.
 */
int config_load(int argc, char *const *argv, struct config **config, struct lr_error *error);

/*
 * From key, value, ..., NULL (or NULL for the defaults), which count as flags. It reads only the
 * files that they name; "config_file" is -F.
 */
int config_from_pairs(const char *const *pairs, struct config **config, struct lr_error *error);

/*
 * Reads the files of `current` again, with the same flags. Fails on any mistake, and if a setting
 * changed that needs a restart. It blocks on the files: run it on a worker.
 */
int config_reload(const struct config *current, struct config **next, struct lr_error *error);

struct config *config_ref(struct config *config);
void config_unref(struct config *config);

/* The key that ports get unless there are tenants. */
static inline struct m_key config_m_key(const struct config *config)
{
	return (struct m_key){ .secret = config->m_key,
			       .per_port = config->m_key_per_port == PER_PORT_ALWAYS };
}

const struct api_user *config_api_user(const struct config *config, const char *name); /* or NULL */
/* The node-name map's entry, as clean text, or NULL. */
const char *config_node_name(const struct config *config, uint64_t node_guid);

/*
 * Reads guid2lid_file. The caller frees `leases`. It is no error that the file is missing from
 * OpenSM's usual place.
 */
int config_import_leases(const struct config *config, struct lr_skipper skipper,
			 struct lease_record **leases, uint32_t *count, struct lr_error *error);

void config_print_help(FILE *out);
/* What --check-config prints. The values of keys such as m_key are hidden. */
void config_print_report(const struct config *config, FILE *out);
/* With them, the spellings that OpenSM reads otherwise. Returns the number of mistakes. */
uint32_t config_print_mistakes(const struct config *config, FILE *out);
/* What --create-config does. */
int config_create_file(const struct config *config, struct lr_error *error);

#endif
