/* The keys and engines of OpenSM, upstream's and NVIDIA's, that have no counterpart here. */
#include "config/options.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define OFF "false|0|off"
#define SHARP "SHARP is not set up: collectives run on the hosts"
#define VIRTUAL_PORTS "no virtual ports: SR-IOV functions of ConnectX-4 and later stay Down"
#define VENDOR_KEYS                                                                                \
	"the keys of vendor classes are not set: devices keep what they hold until they reboot"

/*
 * Keys that matter unless they hold one of their idle values; the first row that matches counts.
 * All are extended glob patterns. A family of keys goes here, never among the harmless ones, so
 * that a member which we have not met is not waved through.
 */
static const struct {
	const char *keys, *idle, *consequence;
} important[] = {
	{ "ar_*|hbf_*|pfrn_*|dfp_*|shield_mode|enable_ar_*|enable_*_by_device_cap|adv_routing_"
	  "engine*|"
	  "cache_ar_group_id|enable_empty_arlft_optimization",
	  OFF,
	  "no adaptive routing: each destination has one fixed route. Adaptive routing that "
	  "another manager left enabled can override the proven tables: reboot the switches, or "
	  "have that manager turn it off" },
	{ "sharp_enabled", OFF "|1", SHARP },
	{ "sharp_*", OFF, SHARP },
	{ "virt_enabled", OFF "|1", VIRTUAL_PORTS },
	{ "virt_!(dump_file)|enable_virt_rec_ext", OFF, VIRTUAL_PORTS },
	{ "mlnx_congestion_control|congestion_control_policy_file|ppcc_*", OFF,
	  "the vendor's congestion control is not set: devices keep theirs until they reboot" },
	{ "torus_config", "*/torus-2qos.conf",
	  "no torus-2QoS: turns routes a torus on two VLs, without this file" },
	{ "enhanced_qos_*", OFF, "the vendor's bandwidth limits are not programmed" },
	{ "qos_sw2sw_*|qos_config_vl_enabled|enable_vl_packing", OFF "|-1",
	  "trunks get the tables of all switch ports: see qos_swe_sl2vl" },
	{ "max_op_vls_*", "0", "max_op_vls holds for all kinds of port" },
	{ "override_create_mcg_sl", "255", "a group gets the SL that its creator asks for" },
	{ "@(cc|vs|n2n)_key_enable", OFF "|1", VENDOR_KEYS },
	{ "@(cc|vs|n2n)_key_*|key_mgr_seed|periodic_key_update", OFF, VENDOR_KEYS },
	{ "sa_enhanced_trust_model", OFF,
	  "untrusted hosts may make every standard SA query, within their partitions" },
	{ "sa_etm_allow_*|sa_pr_full_world_queries_allowed", "true",
	  "these requests are not refused: see TRUST in opensm-lite-sa(7)" },
	{ "sa_etm_*|sa_rate_threshold", "0",
	  "this limit on hosts does not apply: set sa_max_groups, sa_max_services, "
	  "sa_max_subscriptions or sa_rate_limit, which counts requests in a second" },
	{ "sa_check_*", "true", "the SA's checks of a request's source cannot be turned off" },
	{ "service_name2key_map_file", OFF, "no service name is reserved for the holder of a key" },
	{ "enable_sa", "true", "the SA always answers" },
	{ "tenants_policy_*", OFF,
	  "the tenants' policy is not read: only partitions keep hosts apart" },
	{ "topo_config_*", OFF,
	  "cables are used whether they are on the list or not: compare with ibsmctl diag "
	  "--expect" },
	{ "ca_port_*", OFF, "the number of adapters is not limited" },
	{ "hm_*|drop_unreachable_ports_enabled|fast_recovery_*|port_recovery_policy_enabled",
	  OFF "|ignore",
	  "no health policy: links that flap or report errors are held as flap_threshold says, "
	  "and others are taken out with drain" },
	{ "master_sm_priority", "0",
	  "a master keeps its sm_priority, so a manager with a higher one takes over when it "
	  "returns" },
	{ "master_sm_lid", "0", "the master keeps the LID of its own port" },
	{ "enable_sm_port_failover", OFF, "one process manages one port: run a manager on each" },
	{ "ignore_other_sm", OFF, "other managers are never ignored: sm_priority decides" },
	{ "sm_inactive", OFF,
	  "the manager starts active: give it a lower sm_priority to keep it standby" },
	{ "run_once", OFF, "the manager keeps running: use once" },
	{ "router_policy_*|rtr_*|lids_per_rtr|*_flid_*|flid_compression", OFF,
	  "routers get no policy: a path to another subnet leads to the first one" },
	{ "prefix_routes_file", OFF, PREFIX_ROUTES_REMARK },
	{ "@(cn|io|ids)_guid_file|guid_routing_order_file|hop_weights_file|port_search_ordering_"
	  "file|"
	  "dimn_ports_file|port_prof_ignore_file|lid_matrix_dump_file|@(pgrp|topo|rch)_policy_file|"
	  "held_back_sw_file",
	  OFF, "the file is not read, so routes will differ: try ibsmctl route --score first" },
	{ "port_shifting|scatter_ports|guid_routing_order_no_scatter|port_profile_switch_nodes|"
	  "avoid_throttled_links|quasi_ftree_indexing|max_reverse_hops|use_scatter_for_switch_lid|"
	  "updn_lid_*|offsweep_*|pqft_*|*max_cas_on_spine|*find_roots_color_algorithm|routing_"
	  "flags|"
	  "improved_lmc_path_distribution|dor_hyper_cube_mode|auto_join_hca_wo_topo|planarized_*",
	  OFF,
	  "our engines have no such setting, so routes will differ: try ibsmctl route --score "
	  "first" },
	{ "mc_*|const_multicast|consolidate_ipv4_mask", OFF "|4294967295",
	  "the roots of multicast trees and the MLIDs of groups are our own choice" },
	{ "sm_assigned_guid|sm_assign_guid_func|aguid_*|rereg_on_guid_migr", OFF,
	  "alias GUIDs are made and announced in one way: see opensm-lite-sa(7)" },
	{ "reports", "2|true", "subscribers get every report" },
	{ "drop_subscr_on_report_fail|drop_unreachable_event_subscriptions", OFF,
	  "subscriptions end only as opensm-lite-sa(7) says" },
	{ "client_rereg_mode", "2",
	  "hosts are asked to register again, unless no_clients_rereg is set" },
	{ "force_link_speed_ext2", "0|7", "XDR is left as the ports negotiate it" },
	{ "*mepi_!(cache_enabled)|*mlnx_enhanced_link*|adaptive_timeout_*|additional_*|"
	  "disable_default_gi_support|device_configuration_file|fabric_mode_*|issu_*|nvl*",
	  OFF, "the vendor's settings of devices are not programmed: devices keep what they hold" },
	{ "port_*_change_action|*allow_sm_port_reset", OFF "|ignore",
	  "a link that is Active is never reset for a new setting" },
	{ "suppress_mc_pkey_traps", OFF, "ports are not told to withhold P_Key traps" },
	{ "max_neighbor_mtu", "0|5", "each link gets the largest MTU that its ends support" },
	{ "enable_quirks", OFF,
	  "paths to the first InfiniHost adapters are not held to 1024 bytes" },
	{ "lmc_esp0", OFF, "switches keep one LID each" },
	{ "keep_pkey_indexes", "true",
	  "P_Keys keep their indexes, and tables are never compacted" },
	{ "console", "off", "there is no console: use ibsmctl" },
	{ "log_max_size", "0", "the log file is not limited: rotate it, and send SIGUSR1" },
	{ "?(event_)plugin_name", OFF,
	  "OpenSM's plugins do not load, and what they set up is missing: see ibsmctl events and "
	  "metrics_listen" },
	{ "sa_db_file|load_inform_info_from_sadb", OFF,
	  "the file is not read: hosts register their groups and services again" },
	{ "cache_files_dir", "/var/cache/opensm?(/)",
	  "name OpenSM's LIDs there with guid2lid_file" },
};

/* These tune the other manager's own work or output, or ask for what we always do. */
static const char *const harmless[] = {
	"force_heavy_sweep",
	"connect_roots",
	"use_ucast_cache",
	"do_mesh_analysis",
	"lash_start_vl",
	"nue_max_num_vls",
	"nue_include_switches",
	"max_wire_smps2",
	"max_smps_timeout",
	"max_msg_fifo_@(timeout|len)",
	"single_thread",
	"fsync_high_avail_files",
	"perfmgr_*",
	"?(event_)plugin_options",
	"log_flags",
	"log_prefix",
	"log_@(rotation_*|num_backlogs)",
	"syslog_log_flags",
	"force_log_flush",
	"accum_log_file",
	"per_module_logging*",
	"*_dump?(_file)",
	"dump_@(files_dir|ar)",
	"exit_on_fatal",
	"console_port",
	"debug",
	/* NVIDIA's */
	"osm_@(stats|perflog)_*",
	"@(smp|gmp)_*threads*",
	"@(vs|n2n)_max_outstanding_mads",
	"max_sa_reports_@(queued|on_wire)",
	"rediscovery_*",
	"force_heavy_sweep_window",
	"light_sweep_spst",
	"max_wire_smps_per_device",
	"max_threads_per_core",
	"max_seq_redisc",
	"max_alt_dr_path_retries",
	"max_topologies_per_sw",
	"@(calc|enhanced)_missing_routes",
	"use_optimized_port_mask_slvl",
	"verbose_bypass_policy_file",
	"mepi_cache_enabled",
	"switch_name",
	"enable_crashd",
	"enable_inc_mc_routing",
	"enable_queries_during_routing",
	"enable_performance_logging",
	"enable_subnet_lst",
	"subnet_lst_file",
	"validate_smps",
	"sweep_every_hup_signal",
	"activity_report_subjects",
	"get_mft_tables",
};

/* `patterns` are alternatives, separated by '|'. */
static bool matches(const char *patterns, const char *text)
{
	char *pattern = lr_format("@(%s)", patterns);
	bool result = !fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD);

	free(pattern);
	return result;
}

static bool is_idle(const char *idle, const char *value)
{
	uint64_t number;
	char *plain = value_number(value, UINT32_MAX, &number) ? lr_format("%u", (uint32_t)number)
							       : lr_format("%s", value);
	bool result = option_means_default(value) || matches(idle, plain);

	free(plain);
	return result;
}

/* Edits between two words; swapping two neighbours counts as one. Gives up beyond `most`. */
static bool within_edits(const char *a, const char *b, int most)
{
	for (; *a && (*a | 0x20) == (*b | 0x20) && *b; a++)
		b++;
	if (!*a && !*b)
		return true;
	if (!most--)
		return false;
	if (*a && *b && a[1] == b[0] && b[1] == a[0] && within_edits(a + 2, b + 2, most))
		return true;
	return (*a && within_edits(a + 1, b, most)) || (*b && within_edits(a, b + 1, most)) ||
	       (*a && *b && within_edits(a + 1, b + 1, most));
}

static const char *nearest_key(const char *key)
{
	for (int edits = 1; edits <= (strlen(key) < 6 ? 1 : 2); edits++) {
		for (size_t i = 0; i < option_count; i++) {
			const struct option_row *row = &option_table[i];

			if (within_edits(key, row->key, edits) ||
			    (row->flag && within_edits(key, row->flag, edits)))
				return row->key;
		}
		for (size_t i = 0; i < LR_COUNT(harmless); i++)
			if (!strpbrk(harmless[i], "*(") && within_edits(key, harmless[i], edits))
				return harmless[i];
	}
	return NULL;
}

void foreign_classify(struct setting *setting)
{
	setting->class = KEY_HARMLESS;
	for (size_t i = 0; i < LR_COUNT(important); i++) {
		if (!matches(important[i].keys, setting->key))
			continue;
		if (!is_idle(important[i].idle, setting->value)) {
			setting->class = KEY_IMPORTANT;
			setting->remark = important[i].consequence;
		}
		return;
	}
	for (size_t i = 0; i < LR_COUNT(harmless); i++)
		if (matches(harmless[i], setting->key))
			return;
	setting->class = KEY_UNKNOWN;
	setting->remark = nearest_key(setting->key);
}

static const char *map_engine(struct config *config, const char *name)
{
	static const char *const own[] = { "auto",    "updn", "ftree",	"turns",
					   "renamed", "file", "minhop", "no_fallback" };
	static const struct {
		const char *names, *nearest, *loss;
	} engines[] = {
		{ "ar_ftree", "ftree", "without adaptive routing" },
		/* Sites run these on trees, which ftree balances better than updn. */
		{ "ar_updn|ar_minhop", "auto", "without adaptive routing" },
		{ "ar_dor|ar_torus|dfp|dfp2|kdor[-_]hc", "auto", "without adaptive routing" },
		{ "pqft", "ftree", "which also routes irregular trees" },
		{ "dnup", "updn", "which finds its own roots" },
		{ "torus[-_]2qos|lash|dor|sssp|dfsssp|nue", "auto", "which is safe on any one SL" },
		{ "chain", "auto", "for the whole fabric" },
	};

	for (size_t i = 0; i < LR_COUNT(own); i++)
		if (text_same_word(name, own[i]))
			return own[i];
	for (size_t i = 0; i < LR_COUNT(engines); i++) {
		if (matches(engines[i].names, name)) {
			warn_of(config, "there is no routing engine %s: using %s, %s", name,
				engines[i].nearest, engines[i].loss);
			return engines[i].nearest;
		}
	}
	return name;
}

void foreign_map_engines(struct config *config)
{
	char *list = config->routing_engine, *mapped = NULL;
	const char *last = "";
	uint32_t count = 0;

	/* OpenSM also takes blanks between names, but a plugin's path may hold some. */
	const char *delimiters = strchr(list, '/') ? "," : "," BLANKS;

	for (const char *name; (name = text_next_item(&list, delimiters)); last = name) {
		name = map_engine(config, name);
		if (!strcmp(name, last))
			continue;
		char *longer = count++ ? lr_format("%s,%s", mapped, name) : lr_format("%s", name);

		free(mapped);
		mapped = longer;
	}
	free(config->routing_engine);
	config->routing_engine = mapped ? mapped : lr_format("auto");
}
