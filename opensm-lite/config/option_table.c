/* One row drives parsing, the range check, the default, --help, printing and reloading. */
#include "config/options.h"

#define AT(name, field)                                                                            \
	.key = (name), .offset = offsetof(struct config, field),                                   \
	.size = sizeof(((struct config *)NULL)->field)
#define ROW(kind, field, value, ...)                                                               \
	{                                                                                          \
		AT(#field, field), .type = OPTION_##kind, .fallback = (value), .help = __VA_ARGS__ \
	}
#define NUMBER(field, value, low, high, ...)                                                       \
	ROW(NUMBER, field, #value, __VA_ARGS__, .least = (low), .most = (high))
#define QOS_ROW(prefix, kind, field, type_, value, help_)                                          \
	{                                                                                          \
		AT(#prefix #field, qos_keys[kind].field),                                          \
			.type = OPTION_##type_, .fallback = (value), .most = 15, .help = (help_)   \
	}
#define QOS_ROWS(prefix, kind)                                                                     \
	QOS_ROW(prefix, kind, max_vls, NUMBER, "0", "data VLs that the tables should need"),       \
		QOS_ROW(prefix, kind, high_limit, HIGH_LIMIT, "-1", "VLHighLimit"),                \
		QOS_ROW(prefix, kind, vlarb_high, VLARB, NULL, "high-priority VL:weight list"),    \
		QOS_ROW(prefix, kind, vlarb_low, VLARB, NULL, "low-priority VL:weight list"),      \
		QOS_ROW(prefix, kind, sl2vl, SL2VL, NULL, "the VL of each SL")

enum { DAY = 86400, HOUR_MS = 3600000, MILLION = 1000000 };

const struct option_row option_table[] = {
	ROW(TEXT, config_file, NULL, "read settings from this file", .letter = 'F',
	    .flag = "config"),
	ROW(GUID, guid, "0", "the local port, by GUID", .letter = 'g', .restart = true),
	ROW(TEXT, port, NULL, "the local port, as DEVICE:PORT or its GUID", .flag = "port",
	    .restart = true),
	ROW(TEXT, state_dir, CONFIG_DEFAULT_STATE_DIR, "holds fabric.db and control.sock",
	    .flag = "state-dir", .restart = true),
	ROW(BOOL, once, "FALSE", "configure the fabric once, and exit", .letter = 'o',
	    .restart = true),
	ROW(BOOL, daemon, "FALSE", "go into the background", .letter = 'B'),
	ROW(TEXT, pid_file, NULL, "where the daemon then writes its process ID", .flag = "pidfile"),
	ROW(TEXT, log_file, NULL, "log there, not to standard error", .letter = 'f',
	    .restart = true),
	ROW(CHOICE, log_level, "info", "the least that is logged", .least = 3,
	    .choices = "error|warning|notice|info|debug"),

	ROW(TEXT, routing_engine, "auto", "engines or plugin paths, tried in order", .letter = 'R'),
	NUMBER(lmc, 0, 0, 7, "each host gets 2^N LIDs", .letter = 'l', .restart = true),
	ROW(BOOL, reassign_lids, "FALSE", "hand out all LIDs afresh at start", .letter = 'r'),
	ROW(TEXT, root_guid_file, NULL, "the root switches, one GUID a line", .letter = 'a'),
	ROW(TEXT, lfts_file, NULL, "the tables for the file engine", .letter = 'U'),
	ROW(TEXT, guid2lid_file, NULL, "OpenSM's LIDs, imported on the first start"),
	ROW(BOOL, honor_guid2lid_file, "FALSE", "import guid2lid at each start and takeover",
	    .letter = 'x', .flag = "honor_guid2lid"),
	NUMBER(engine_timeout, 0, 0, HOUR_MS, "ms that a plugin may take"),
	NUMBER(engine_threads, 0, 0, 1024, "routing threads; 0 is one for each CPU",
	       .alias = "routing_threads_num"),
	ROW(LIST, engine_options, NULL, "KEY=VALUE pairs for the engine"),
	ROW(LIST, drain, NULL, "switches (GUID) and cables (GUID:PORT) to avoid"),

	NUMBER(sweep_interval, 10, 0, 365 * DAY, "seconds between sweeps; 0 stops periodic work",
	       .letter = 's', .flag = "sweep"),
	ROW(BOOL, sweep_on_trap, "TRUE", "react to traps at once"),
	NUMBER(audit_rate, 50, 0, MILLION, "SMPs a second for the background audit"),
	NUMBER(max_wire_smps, 16, 0, INT32_MAX, "SMPs in flight across the fabric", .letter = 'n',
	       .flag = "maxsmps"),
	NUMBER(max_smps_per_switch, 2, 1, 64, "SMPs in flight to one switch"),
	NUMBER(transaction_timeout, 200, 1, HOUR_MS, "ms to wait for a reply",
	       .zero_is_unset = true, .letter = 't', .flag = "timeout"),
	NUMBER(long_transaction_timeout, 500, 1, HOUR_MS,
	       "ms to wait for a switch-wide SL2VL write", .zero_is_unset = true),
	NUMBER(transaction_retries, 3, 0, 100, "further tries after a timeout", .flag = "retries"),
	NUMBER(flap_threshold, 3, 0, 1000, "flaps that put a link on hold"),
	NUMBER(flap_window, 60, 1, DAY, "seconds within which flaps count"),
	NUMBER(flap_hold, 60, 1, DAY, "seconds of the first hold"),
	NUMBER(flap_hold_max, 3600, 1, 30 * DAY, "seconds of the longest hold"),
	NUMBER(rebalance_delay, 8, 0, DAY,
	       "seconds of rest before routes are rebalanced; 0 leaves it to ibsmctl"),
	ROW(BOOL, babbling_port_policy, "FALSE", "disable a port that floods us with error traps"),

	NUMBER(sm_priority, 0, 0, 15, "the highest becomes master", .letter = 'p',
	       .flag = "priority"),
	ROW(SECRET, sm_key, "1", "the key that managers share", .letter = 'k', .flag = "smkey"),
	NUMBER(sminfo_polling_timeout, 500, 10, HOUR_MS, "ms between a standby's polls"),
	NUMBER(polling_retry_number, 3, 0, 1000, "missed polls before a takeover"),
	ROW(LIST, allowed_sm_guids, NULL, "the only ports whose managers have a say"),

	ROW(GUID, subnet_prefix, "0xfe80000000000000", "the GID prefix", .restart = true),
	ROW(SECRET, m_key, "0", "the key that guards the ports"),
	NUMBER(m_key_lease_period, 0, 0, 65535, "seconds until an unused M_Key lapses"),
	NUMBER(m_key_protection_level, 0, 0, 3,
	       "1, the default with an M_Key, hides it; 2 and 3 refuse reads"),
	ROW(BOOL, m_key_per_port, "auto", "each port gets its own key; auto is for tenants",
	    .choices = "FALSE|TRUE|auto"),
	ROW(BOOL, m_key_lookup, "TRUE", "try the keys that OpenSM gave to ports"),
	ROW(TEXT, guid2mkey_file, NULL, "those keys; neighbors is read from beside it"),
	NUMBER(sm_sl, 0, 0, 15, "the SL on which hosts reach the manager"),
	NUMBER(subnet_timeout, 18, 0, 31, "SubnetTimeout: 4.096 us x 2^N"),
	NUMBER(packet_life_time, 18, 0, 31, "a packet's life in a switch"),
	NUMBER(head_of_queue_lifetime, 18, 0, 31, "HOQLife between switches"),
	NUMBER(leaf_head_of_queue_lifetime, 16, 0, 31, "HOQLife toward hosts"),
	NUMBER(vl_stall_count, 7, 0, 7, "VLStallCount between switches"),
	NUMBER(leaf_vl_stall_count, 7, 0, 7, "VLStallCount toward hosts"),
	NUMBER(local_phy_errors_threshold, 8, 0, 15, "physical errors before a trap"),
	NUMBER(overrun_errors_threshold, 8, 0, 15, "buffer overruns before a trap"),
	NUMBER(max_op_vls, 5, 1, 255, "1 to 5 allow 1, 2, 4, 8 and 15 VLs", .zero_is_unset = true),
	ROW(BOOL, no_clients_rereg, "FALSE", "never ask hosts to register again"),
	NUMBER(fdr10, 1, 0, 2, "FDR10: 0 never asks, 1 enables, 2 disables"),
	ROW(BOOL, use_mfttop, "TRUE", "set MulticastFDBTop in switches that have it"),
	NUMBER(force_link_width, 255, 0, 255, "LinkWidthEnabled; 255 is all, 0 no change"),
	NUMBER(force_link_speed, 15, 0, 15, "LinkSpeedEnabled; 15 is all, 0 no change"),
	NUMBER(force_link_speed_ext, 31, 0, 31, "LinkSpeedExtEnabled; 31 is all, 0 no change"),

	ROW(TEXT, partition_config_file, NULL, "the partitions", .letter = 'P', .flag = "Pconfig"),
	ROW(CHOICE, part_enforce, "both", "where switches check P_Keys",
	    .choices = "off|in|out|both", .letter = 'Z'),
	ROW(BOOL, no_partition_enforcement, "FALSE", "the same as part_enforce off", .letter = 'N',
	    .flag = "no_part_enforce"),
	ROW(BOOL, allow_both_pkeys, "FALSE", "a port may be both full and limited member",
	    .letter = 'W'),
	ROW(MTU, default_mcg_mtu, "2048", "MTU of groups that name none", .zero_is_unset = true),
	ROW(RATE, default_mcg_rate, "10Gb/s", "rate of groups that name none",
	    .zero_is_unset = true),

	ROW(BOOL, qos, "FALSE", "program SL-to-VL and arbitration tables", .letter = 'Q'),
	ROW(TEXT, qos_policy_file, NULL, "the QoS policy", .letter = 'Y'),
	ROW(BOOL, suppress_sl2vl_mad_status_errors, "FALSE",
	    "log a refused SL-to-VL table at debug level"),
	ROW(BOOL, use_optimized_slvl, "TRUE", "write one SL-to-VL map for all inputs of a switch"),
	QOS_ROWS(qos_, QOS_ANY),
	QOS_ROWS(qos_ca_, QOS_CA),
	QOS_ROWS(qos_sw0_, QOS_SW0),
	QOS_ROWS(qos_swe_, QOS_SWE),
	QOS_ROWS(qos_rtr_, QOS_RTR),

	ROW(TEXT, api_listen, NULL, "serve the tenant API on [ADDRESS:]PORT", .restart = true),
	ROW(TEXT, api_users_file, NULL, "its users, as lines of USER:HASH"),
	ROW(TEXT, api_tls_cert, NULL, "its certificate, in PEM"),
	ROW(TEXT, api_tls_key, NULL, "the key of that certificate"),

	ROW(BOOL, congestion_control, "FALSE", "program the standard's congestion control"),
	ROW(SECRET, cc_key, "0", "the CC_Key that devices expect"),
	NUMBER(cc_max_outstanding_mads, 500, 0, INT32_MAX, "congestion control MADs in flight"),
	NUMBER(cc_sw_cong_setting_control_map, 0, 0, UINT32_MAX, "which switch settings count"),
	ROW(TEXT, cc_sw_cong_setting_victim_mask, NULL, "ports that mark as victims too"),
	ROW(TEXT, cc_sw_cong_setting_credit_mask, NULL, "ports with credit starvation"),
	NUMBER(cc_sw_cong_setting_threshold, 0, 0, 15, "how early switches mark; 0 is never"),
	NUMBER(cc_sw_cong_setting_packet_size, 0, 0, 255, "credits below which none is marked"),
	NUMBER(cc_sw_cong_setting_credit_starvation_threshold, 0, 0, 15,
	       "how early credits are withheld"),
	ROW(TEXT, cc_sw_cong_setting_credit_starvation_return_delay, NULL,
	    "for how long, as SHIFT:MULTIPLIER"),
	NUMBER(cc_sw_cong_setting_marking_rate, 0, 0, 65535, "packets between two marks"),
	NUMBER(cc_ca_cong_setting_port_control, 0, 0, 65535, "1 throttles by SL, 0 by QP"),
	NUMBER(cc_ca_cong_setting_control_map, 0, 0, 65535, "the SLs whose settings count"),
	ROW(LIST, cc_ca_cong_setting_ccti_timer, NULL, "an SL, and how fast its index falls"),
	ROW(LIST, cc_ca_cong_setting_ccti_increase, NULL, "an SL, and its index's rise at a BECN"),
	ROW(LIST, cc_ca_cong_setting_trigger_threshold, NULL,
	    "an SL, and the index that is logged"),
	ROW(LIST, cc_ca_cong_setting_ccti_min, NULL, "an SL, and its least index"),
	ROW(TEXT, cc_cct, NULL, "the delay at each index, as SHIFT:MULTIPLIER,..."),

	ROW(SECRET, sa_key, "1", "the key of trusted SA requests"),
	ROW(BOOL, disable_multicast, "FALSE", "forward no multicast"),
	ROW(BOOL, consolidate_ipv6_snm_req, "FALSE", "solicited-node groups share an MLID"),
	ROW(BOOL, mcgroup_join_validation, "TRUE", "a join must agree with its group"),
	ROW(BOOL, ipoib_mcgroup_creation_validation, "TRUE",
	    "a new IPoIB group must agree with its broadcast group"),
	ROW(BOOL, drop_event_subscriptions, "FALSE", "a port that leaves loses its subscriptions"),
	ROW(BOOL, use_original_extended_sa_rates_only, "FALSE", "the same as max_rate_enum 18"),
	NUMBER(max_rate_enum, 63, 2, 63, "the last rate code that hosts understand",
	       .zero_is_unset = true),
	ROW(BOOL, sa_proxy_requests, "TRUE", "a port may act for another in its partition",
	    .alias = "sa_etm_allow_untrusted_proxy_requests"),
	NUMBER(sa_max_groups, 0, 0, MILLION, "groups of one port; 0 grows with the fabric"),
	NUMBER(sa_max_services, 64, 1, MILLION, "services that one port may register"),
	NUMBER(sa_max_subscriptions, 32, 1, MILLION, "subscriptions of one port"),
	NUMBER(sa_rate_limit, 20000, 0, 100 * MILLION, "requests a second from one port"),

	NUMBER(counter_interval, 60, 0, DAY, "seconds between polls of the counters"),
	NUMBER(counter_rate, 700, 1, MILLION, "counter queries a second"),
	ROW(BOOL, perfmgr, "TRUE", "clear counters before they fill"),
	ROW(TEXT, metrics_listen, NULL, "serve metrics on [ADDRESS:]PORT", .restart = true),
	ROW(TEXT, node_name_map_name, NULL, "names for nodes, by GUID", .flag = "node-name-map"),
	NUMBER(history_days, 90, 1, 36500, "days of history to keep"),
	NUMBER(history_max_events, 100000, 1, 100 * MILLION, "events to keep"),
	NUMBER(history_max_changes, 500000, 1, 100 * MILLION,
	       "past states of nodes, ports and cables to keep"),
	NUMBER(history_max_samples, 1000000, 1, 100 * MILLION, "counter samples to keep"),
	NUMBER(history_max_mb, 900, 1, MILLION, "megabytes of past traffic and routes to keep"),
};

const size_t option_count = LR_COUNT(option_table);
