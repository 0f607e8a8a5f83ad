/* The keys and engines of OpenSM, upstream's and NVIDIA's, that have no counterpart here. */
#include "config/options.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define OFF "false|0|off"

/* Keys that matter unless they hold one of their idle values. All are extended glob patterns. */
static const struct {
	const char *keys, *idle, *consequence;
} important[] = {
	{ "@(ar_mode|enable_ar_by_device_cap|ar_sl_mask|shield_mode|pfrn_enabled|hbf_sl_mask)", OFF,
	  "no adaptive routing: each destination has one fixed route. Adaptive routing that "
	  "another manager left enabled can override the proven tables: reboot the switches, or "
	  "have that manager turn it off" },
	{ "sharp_enabled", OFF "|1", "SHARP is not set up: collectives run on the hosts" },
	{ "virt_enabled", OFF "|1",
	  "no virtual ports: SR-IOV functions of ConnectX-4 and later stay Down" },
	{ "mlnx_congestion_control", OFF,
	  "the vendor's congestion control is not set: devices keep theirs until they reboot" },
	{ "torus_config", "*/torus-2qos.conf",
	  "no torus-2QoS: updn routes a torus on one VL, with longer paths" },
	{ "enhanced_qos_policy_file", OFF, "the vendor's bandwidth limits are not programmed" },
	{ "@(cc|vs|n2n)_key_enable", OFF "|1",
	  "the keys of vendor classes are not set: devices keep what they hold until they reboot" },
	{ "sa_enhanced_trust_model", OFF,
	  "untrusted hosts may make every standard SA query, within their partitions" },
	{ "@(router_policy_enabled|rtr_aguid_enable)", OFF,
	  "no paths lead through routers to other subnets" },
	{ "prefix_routes_file", "*/prefix-routes.conf",
	  "no paths lead through routers to other subnets" },
	{ "@(cn_guid_file|io_guid_file|ids_guid_file|guid_routing_order_file|hop_weights_file|port_"
	  "search_ordering_file|dimn_ports_file|port_prof_ignore_file|lid_matrix_dump_file|@(pgrp|"
	  "topo|rch)_policy_file|held_back_sw_file)",
	  OFF, "the file is not read, so routes will differ: try ibsmctl route --score first" },
	{ "max_neighbor_mtu", "0|5", "each link gets the largest MTU that its ends support" },
	{ "lmc_esp0", OFF, "switches keep one LID each" },
	{ "ignore_other_sm", OFF, "other managers are never ignored: sm_priority decides" },
	{ "sm_inactive", OFF,
	  "the manager starts active: give it a lower sm_priority to keep it standby" },
	{ "daemon", OFF, "the manager stays in the foreground: start it from systemd" },
	{ "console", "off", "there is no console: use ibsmctl" },
	{ "event_plugin_name", OFF,
	  "OpenSM's plugins do not load, and what they set up is missing: see ibsmctl events and "
	  "metrics_listen" },
	{ "sa_db_file", OFF,
	  "the file is not read: hosts register their groups and services again" },
};

static const char *const harmless[] = {
	"keep_pkey_indexes",
	"sm_assigned_guid",
	"force_heavy_sweep*",
	"port_profile_switch_nodes",
	"avoid_throttled_links",
	"connect_roots",
	"use_ucast_cache",
	"quasi_ftree_indexing",
	"max_reverse_hops",
	"do_mesh_analysis",
	"lash_start_vl",
	"nue_*",
	"port_shifting",
	"scatter_ports",
	"guid_routing_order_no_scatter",
	"honor_guid2lid_file",
	"max_wire_smps2",
	"max_smps_timeout",
	"max_msg_fifo_*",
	"single_thread",
	"drop_!(event_*)",
	"fsync_high_avail_files",
	"perfmgr_*",
	"event_plugin_options",
	"log_flags",
	"log_max_size",
	"log_prefix",
	"log_rotation_*",
	"syslog_log_flags",
	"force_log_flush",
	"accum_log_file",
	"per_module_logging*",
	"*dump*",
	"enable_quirks",
	"exit_on_fatal",
	"console_port",
	"suppress_!(sl2vl_*)",
	"cc_key_*",
	"debug",
	"pid_file",
	/* NVIDIA's */
	"ar_*",
	"hbf_*",
	"pfrn_*",
	"dfp_*",
	"hm_*",
	"virt_*",
	"rtr_*",
	"sharp_*",
	"aguid_*",
	"sa_etm_*",
	"sa_rate_threshold",
	"sa_check_*",
	"sa_pr_*",
	"mc_*",
	"mlnx_*",
	"mepi_*",
	"support_*",
	"port_*_change_action",
	"osm_*",
	"updn_lid_*",
	"offsweep_*",
	"additional_*",
	"adaptive_timeout_*",
	"ftree_*",
	"pqft_*",
	"ca_port_*",
	"n2n_*",
	"vs_*",
	"gmp_*",
	"smp_*",
	"topo_config_*",
	"congestion_control_policy_file",
	"router_policy_file",
	"verbose_bypass_policy_file",
	"max_sa_reports_*",
	"max_threads_per_core",
	"max_seq_redisc",
	"max_alt_dr_path_retries",
	"max_topologies_per_sw",
	"max_cas_on_spine",
	"max_op_vls_*",
	"master_sm_priority",
	"override_create_mcg_sl",
	"calc_missing_routes",
	"use_scatter_for_switch_lid",
	"const_multicast",
	"reports",
	"consolidate_ipv4_mask",
	"rereg_on_guid_migr",
	"sm_assign_guid_func",
	"switch_name",
	"enable_crashd",
	"enable_inc_mc_routing",
	"enable_*_by_device_cap",
	"validate_smps",
	"auto_join_hca_wo_topo",
	"allow_sm_port_reset",
	"improved_lmc_path_distribution",
	"sweep_every_hup_signal",
	"load_inform_info_from_sadb",
	"subnet_lst_file",
	"dor_hyper_cube_mode",
	"disable_default_gi_support",
	"activity_report_subjects",
	"client_rereg_mode",
	"cache_ar_group_id",
	"fast_recovery_*",
	"get_mft_tables",
	"key_mgr_seed",
};

static bool matches(const char *pattern, const char *text)
{
	return !fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD);
}

static bool is_idle(const char *idle, const char *value)
{
	uint64_t number;
	char *pattern = lr_format("@(%s)", idle);
	char *plain = value_number(value, UINT32_MAX, &number) ? lr_format("%u", (uint32_t)number)
							       : lr_format("%s", value);
	bool result = option_means_default(value) || matches(pattern, plain);

	free(pattern);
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
			if (!strchr(harmless[i], '*') && within_edits(key, harmless[i], edits))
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
	static const char *const own[] = { "auto", "updn",   "ftree",	   "renamed",
					   "file", "minhop", "no_fallback" };
	static const struct {
		const char *names, *nearest, *loss;
	} engines[] = {
		{ "ar_ftree", "ftree", "without adaptive routing" },
		/* Sites run these on trees, which ftree balances better than updn. */
		{ "@(ar_updn|ar_minhop)", "auto", "without adaptive routing" },
		{ "@(ar_dor|ar_torus|dfp|dfp2|kdor[-_]hc)", "updn", "without adaptive routing" },
		{ "pqft", "ftree", "which also routes irregular trees" },
		{ "dnup", "updn", "which finds its own roots" },
		{ "@(torus[-_]2qos|lash|dor|sssp|dfsssp|nue)", "updn",
		  "on one VL; some paths will be longer" },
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
