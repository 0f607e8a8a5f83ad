#include "config/options.h"
#include "config/rules.h"
#include "tests/unit/scratch.h"

#include <stdlib.h>
#include <string.h>

static int load(const char *command, struct config **config, struct lr_error *error)
{
	char *text = lr_format("opensm-lite %s", command), *rest = text, *argv[32];
	int argc = 0;

	while ((argv[argc] = text_next_item(&rest, " ")))
		argc++;
	int result = config_load(argc, argv, config, error);

	free(text);
	return result;
}

static int from_text(const char *text, struct config **config, struct lr_error *error)
{
	scratch_write("conf", text);
	return config_from_pairs((const char *const[]){ "config_file", "conf", NULL }, config,
				 error);
}

static struct config *accepted(const char *text)
{
	struct config *config;
	struct lr_error error;

	if (from_text(text, &config, &error))
		fail_msg("%s", error.text);
	return config;
}

static char *report_of(const struct config *config)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	config_print_report(config, out);
	fclose(out);
	return text;
}

static void defaults_parse_and_are_documented(void **state)
{
	struct config *config = accepted("");
	char *manual = NULL, *path = lr_format("%s/man/opensm-lite.conf.5", getenv("SOURCE_DIR"));
	FILE *file = fopen(path, "re");
	struct lr_error error;
	size_t size = 0;

	(void)state;
	assert_non_null(file);
	assert_true(getdelim(&manual, &size, '\0', file) > 0);
	fclose(file);
	assert_int_equal(config->warning_count, 0);
	assert_int_equal(config->sa_key, 1);
	assert_int_equal(config->part_enforce, ENFORCE_BOTH);
	assert_false(config->lmc_set);
	assert_true(config->sminfo_polling_timeout * (config->polling_retry_number + 1) < 5000);
	for (const struct option_row *row = option_table; row < option_table + option_count;
	     row++) {
		char *entry = lr_format(".It Ic %s ", row->key);
		bool of_one_kind = row->offset >= offsetof(struct config, qos_keys[QOS_CA]) &&
				   row->offset < offsetof(struct config, sa_key);

		assert_int_equal(option_set(config, row, row->fallback, &error), 0);
		if (!of_one_kind && !strstr(manual, entry))
			fail_msg("%s is not in the manual", row->key);
		free(entry);
	}
	free(manual);
	free(path);
	config_unref(config);
}

static void flags_win_over_the_file(void **state)
{
	struct config *config;
	struct lr_error error;

	(void)state;
	scratch_write("conf", "sm_priority 3\nsweep_interval 7\nmax_wire_smps 9\nguid 0x5\n");
	scratch_write("roots", "# spines\n0x10\n0x20 the second\n");
	assert_int_equal(load("-orl2 --priority=9 -F conf --sweep 0 -R ar_ftree,UPDN -a roots -A "
			      "-U lfts --port mlx5_0:1 --state-dir d -v --check-config",
			      &config, &error),
			 0);
	assert_true(config->once && config->reassign_lids && config->lmc_set);
	assert_int_equal(config->lmc, 2);
	assert_int_equal(config->sm_priority, 9);
	assert_int_equal(config->sweep_interval, 0);
	assert_int_equal(config->max_wire_smps, 9);
	assert_int_equal(config->guid, 0);
	assert_int_equal(config->action, CONFIG_CHECK);
	assert_int_equal(config->root_count, 2);
	assert_string_equal(config->routing_engine, "ftree,updn");
	assert_string_equal(config->engine_option_list[1], "lfts");
	assert_string_equal(config->state_dir, "d");
	assert_contains(config->warnings[0], "ar_ftree");
	config_unref(config);
	assert_int_equal(load("-F conf -g 1234", &config, &error), 0);
	assert_int_equal(config->guid, 0x1234);
	config_unref(config);
	assert_int_equal(load("--priorty 3", &config, &error), -EINVAL);
	assert_contains(error.text, "did you mean --sm_priority");
	assert_int_equal(load("-l", &config, &error), -EINVAL);
	assert_int_equal(load("-F conf -P missing", &config, &error), -ENOENT);
}

static void flags_are_parsed_as_opensm_parses_them(void **state)
{
	static const char *const cases[][2] = {
		{ "--prio 3", "sm_priority 3" },
		{ "-prio=3", "sm_priority 3" },
		{ "--swe 5", "sweep_interval 5" },
		{ "-ov", "once TRUE" },
		{ "-fosm_dump", "log_file osm_dump" },
		{ "-Qp7", "sm_priority 7" },
		{ "--sweep_on_trap FALSE -Q", "sweep_on_trap FALSE" },
		{ "--Sweep-On-Trap=no", "sweep_on_trap FALSE" },
		{ "--qos false --qos_high_limit -1", "qos FALSE" },
		{ "--m_key_per_port auto", "m_key_per_port auto" },
		{ "-port mlx5_0:1", "port mlx5_0:1" },
		{ "--pid p", "pid_file p" },
		{ "--pid_file p", "pid_file p" },
		{ "-d3", "disable_multicast TRUE" },
		{ "-d 0", "important:\n  ignore_other_sm" },
		{ "-t 0", "transaction_timeout 200" },
		{ "--lmc_esp0 -p 1", "important:\n  lmc_esp0" },
		{ "--lmc_esp0 FALSE", "ignored:\n  lmc_esp0" },
	};
	static const char *const refused[][2] = {
		{ "--co", "ambiguous" },
		{ "-Q 0x5ecre7", "argument 2 belongs to no option" },
		{ "-j", "unknown option -j" },
		{ "-Qj", "unknown option" },
		{ "--m_key", "needs a value" },
	};
	struct config *config;
	struct lr_error error;

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		if (load(cases[i][0], &config, &error))
			fail_msg("%s", error.text);
		char *report = report_of(config);

		assert_contains(report, cases[i][1]);
		free(report);
		config_unref(config);
	}
	for (size_t i = 0; i < LR_COUNT(refused); i++) {
		assert_int_equal(load(refused[i][0], &config, &error), -EINVAL);
		assert_contains(error.text, refused[i][1]);
	}
}

static void no_guard_is_called_harmless(void **state)
{
	static const char *const cases[][3] = {
		{ "master_sm_priority", "15", "0" },
		{ "topo_config_enabled", "TRUE", "FALSE" },
		{ "topo_config_file", "/etc/cables", "(null)" },
		{ "sa_etm_max_num_mcgs", "32", "0" },
		{ "sa_rate_threshold", "100", "0x0" },
		{ "sa_etm_allow_guidinfo_rec_by_vf", "FALSE", "TRUE" },
		{ "sa_pr_full_world_queries_allowed", "FALSE", "TRUE" },
		{ "ca_port_num_limit", "500", "0" },
		{ "hm_ports_health_policy_file", "/etc/health", "(null)" },
		{ "router_policy_file", "/r", "(null)" },
		{ "congestion_control_policy_file", "/c", "(null)" },
		{ "tenants_policy_enabled", "TRUE", "FALSE" },
		{ "service_name2key_map_file", "/s", "(null)" },
		{ "max_op_vls_ca", "1", "0" },
		{ "cc_key_protect_bit", "1", "0" },
		{ "keep_pkey_indexes", "FALSE", "TRUE" },
		{ "scatter_ports", "8", "0" },
		{ "hm_key_of_next_year", "1", "0" },
		{ "prefix_routes_file", "./prefix-routes.conf", "comments" },
	};

	(void)state;
	scratch_write("prefix-routes.conf", "* 0x0002c90300001234\n");
	scratch_write("comments", "# * 0x0002c90300001234\n");
	for (size_t i = 0; i < 2 * LR_COUNT(cases); i++) {
		char *text = lr_format("%s %s", cases[i / 2][0], cases[i / 2][1 + i % 2]);
		struct config *config = accepted(text);

		if (config->sources->file.items[0].class != (i % 2 ? KEY_HARMLESS : KEY_IMPORTANT))
			fail_msg("%s", text);
		free(text);
		config_unref(config);
	}
}

static void what_opensm_runs_with_means_the_same_and_is_named(void **state)
{
	static const char *const cases[][3] = {
		{ "sweep_interval 010", "sweep_interval 8\n", "leading zero is octal" },
		{ "routing_engine 'updn'\n0x5ecre7", "routing_engine updn\n",
		  "conf:2: expected a key" },
		{ "default_mcg_mtu 0\ndefault_mcg_rate 0", "default_mcg_mtu 2048\n",
		  "default_mcg_rate 10Gb/s\n" },
		{ "qos_vlarb_low 15:7", "qos_vlarb_low 0:7\n", "VL 15 counts as VL 0" },
		{ "qos TRUE\nqos_ca_max_vls 2\nqos_sl2vl 0,1,2", "qos_sl2vl 0,1,2,",
		  "more than the 2 VLs" },
		{ "qos TRUE\nqos_policy_file gone", "gone: there is no such file", "" },
		{ "root_guid_file gone\nnode_name_map_name lost", "gone: No such",
		  "lost: No such" },
		{ "m_key 0xFFFFFFFFFFFFFFFF", "important:\n  m_key (line 1): all ones", "" },
		{ "sa_enhanced_trust_model FALSE\nsa_etm_allow_untrusted_proxy_requests FALSE",
		  "sa_proxy_requests TRUE", "" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct config *config = accepted(cases[i][0]);
		char *report = report_of(config);

		assert_contains(report, cases[i][1]);
		assert_contains(report, cases[i][2]);
		assert_null(strstr(report, "5ecre7"));
		free(report);
		config_unref(config);
	}
}

static void a_reload_keeps_old_doubts_and_takes_no_new_one(void **state)
{
	static const struct {
		const char *file, *text, *refusal;
	} cases[] = {
		{ "parts", "\n\na=1, ipob : ALL ;", NULL },
		{ "parts", "a=1 : ALL\n", NULL },
		{ "roots", "spine\n0x20", NULL },
		{ "parts", "a=1 : ALL=fuII ;", "parts:1: membership" },
		{ "parts", "a=1 : 0x0002c903", "cut short" },
		{ "parts", "a=1 : 0x12,\n", "cut short" },
		{ "roots", NULL, "roots: No such file" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct config *next;
		struct lr_error error;

		scratch_write("parts", "a=1, ipob : ALL ;");
		scratch_write("roots", "0x10");
		struct config *config = accepted("partition_config_file parts\nroot_guid_file "
						 "roots\nnode_name_map_name gone");

		if (cases[i].text)
			scratch_write(cases[i].file, cases[i].text);
		else
			remove(cases[i].file);
		assert_int_equal(config_reload(config, &next, &error),
				 cases[i].refusal ? -EINVAL : 0);
		if (cases[i].refusal)
			assert_contains(error.text, cases[i].refusal);
		else
			assert_int_equal(next->root_count, 1);
		config_unref(next);
		config_unref(config);
	}
}

static void files_are_read_as_people_write_them(void **state)
{
	(void)state;
	scratch_write("names", "0x10 \"leaf #1\" # rack 4\n");
	struct config *config =
		accepted("\xef\xbb\xbf[root@head ~]# cat opensm.conf\r\n  SM_Priority = 0xf # "
			 "top\r\nqos\ttrue\r\nrouting_engine (null)\r\ndefault_mcg_mtu "
			 "4096\r\ndefault_mcg_rate 100 Gb/s\r\ndrain 0x10\r\ndrain "
			 "0x20:7\r\nmetrics_listen [::1]:9315\r\nnode_name_map_name \"names\"");

	assert_int_equal(config->sm_priority, 15);
	assert_true(config->qos);
	assert_string_equal(config->routing_engine, "auto");
	assert_int_equal(config->default_mcg_mtu, 5);
	assert_int_equal(config->default_mcg_rate, 16);
	assert_int_equal(config->drain_count, 2);
	assert_int_equal(config->drains[1].port, 7);
	assert_string_equal(config->metrics_address, "::1");
	assert_string_equal(config_node_name(config, 0x10), "leaf #1");
	assert_null(config_node_name(config, 0x11));
	config_unref(config);
}

static void mistakes_name_their_line(void **state)
{
	static const char *const cases[][2] = {
		{ "\nlmc 8", "conf:2: lmc must be a number from 0 to 7" },
		{ "sweep_interval 09", "leading zero" },
		{ "qos maybe", "TRUE or FALSE" },
		{ "qos_sl2vl 0,16", "conf:1: qos_sl2vl" },
		{ "qos_ca_vlarb_low 0:256", "VL:WEIGHT" },
		{ "part_enforce bot", "off|in|out|both" },
		{ "m_key 0x5ecre7", "m_key must be a 64-bit number" },
		{ "drain leaf3", "GUID:PORT" },
		{ "allowed_sm_guids 0x1;0x2", "allowed_sm_guids must be port GUIDs" },
		{ "congestion_control TRUE\ncc_cct 0:1,4:1", "cc_cct must be" },
		{ "congestion_control TRUE\ncc_ca_cong_setting_ccti_min 16 1",
		  "an SL from 0 to 15" },
		{ "congestion_control TRUE\ncc_sw_cong_setting_victim_mask 0xfg", "hexadecimal" },
		{ "metrics_listen nowhere", "metrics_listen must be" },
		{ "partition_config_file partitions.conf", "No such file" },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct config *config;
		struct lr_error error;

		assert_int_not_equal(from_text(cases[i][0], &config, &error), 0);
		assert_null(config);
		assert_contains(error.text, cases[i][1]);
		assert_null(strstr(error.text, "5ecre7"));
	}
}

static void the_report_sorts_keys_and_hides_secrets(void **state)
{
	struct config *config =
		accepted("m_key 0x5ec4e7\ncc_key 0x5ec4e7\nsm_kye 0x5ec4e7\nlmc 1\nvirt_enabled "
			 "2\nsharp_enabled 0\nuse_ucast_cache TRUE\n");
	char *report = report_of(config);

	(void)state;
	assert_contains(report, "  lmc 1\n  m_key (hidden)\n");
	assert_contains(report, "Harmless, and ignored:\n  sharp_enabled\n  use_ucast_cache\n");
	assert_contains(report, "important:\n  virt_enabled (line 5): no virtual ports");
	assert_contains(report, "sm_kye (line 3): did you mean sm_key?");
	assert_null(strstr(report, "5ec4e7"));
	assert_int_equal(config->warning_count, 2);
	free(report);
	config_unref(config);
}

static void keys_of_opensm_that_change_behaviour_are_honoured(void **state)
{
	struct config *config = accepted("");

	(void)state;
	assert_true(config->use_mfttop && config->ipoib_mcgroup_creation_validation);
	assert_false(config->babbling_port_policy || config->drop_event_subscriptions ||
		     config->suppress_sl2vl_mad_status_errors);
	assert_int_equal(config->fdr10, FDR10_ENABLE);
	config_unref(config);
	config = accepted("use_mfttop FALSE\nipoib_mcgroup_creation_validation FALSE\nfdr10 2\n"
			  "babbling_port_policy TRUE\ndrop_event_subscriptions TRUE\n"
			  "suppress_sl2vl_mad_status_errors TRUE\ndrop_event_subscription TRUE\n");
	char *report = report_of(config);

	assert_false(config->use_mfttop || config->ipoib_mcgroup_creation_validation);
	assert_true(config->babbling_port_policy && config->drop_event_subscriptions &&
		    config->suppress_sl2vl_mad_status_errors);
	assert_int_equal(config->fdr10, FDR10_DISABLE);
	assert_null(strstr(report, "Harmless"));
	assert_contains(report, "did you mean drop_event_subscriptions?");
	free(report);
	config_unref(config);
}

static void a_reload_is_whole_or_nothing(void **state)
{
	struct config *next;
	struct lr_error error;

	(void)state;
	scratch_write("parts", "Default=0x7fff, ipoib : ALL ;");
	struct config *config = accepted("partition_config_file parts\nsm_priority 1");

	scratch_write("conf", "partition_config_file parts\nsm_priority 2");
	assert_int_equal(config_reload(config, &next, &error), 0);
	assert_int_equal(next->sm_priority, 2);
	assert_int_equal(config->sm_priority, 1);
	config_unref(next);
	scratch_write("conf", "partition_config_file parts\nlmc 2");
	assert_int_equal(config_reload(config, &next, &error), -EINVAL);
	assert_contains(error.text, "lmc cannot change");
	scratch_write("conf", "");
	assert_int_equal(config_reload(config, &next, &error), -ENOENT);
	assert_contains(error.text, "full membership");
	config_unref(config);
}

static const char *const files_that_define_nothing[] = {
	"",
	"\n \t\n",
	"# Default=0x7fff : ALL=full ;",
	"\xef\xbb\xbf",
	"\xef\xbb\xbf# none yet\r\n\r\n\xc2\xa0\r\n",
	"#Default=0x7fff :\n#  ALL=full\n;\n",
	"[root@head ~]# cat partitions.conf\n",
};

static void a_partition_file_that_defines_nothing_is_no_file(void **state)
{
	(void)state;
	for (size_t i = 0; i < LR_COUNT(files_that_define_nothing); i++) {
		scratch_write("parts", files_that_define_nothing[i]);
		struct config *config = accepted("partition_config_file parts"), *next;
		const struct partition_rules *rules = config->partition_rules;
		struct lr_error error;

		assert_int_equal(rules->count, 1);
		assert_int_equal(rules->partitions[0].members[0].membership, MEMBER_FULL);
		assert_int_equal(rules->group_count, 1);
		assert_int_equal(config->warning_count, 1);
		assert_contains(config->warnings[0], "parts defines no partition");
		assert_int_equal(config_reload(config, &next, &error), 0);
		config_unref(next);
		scratch_write("conf", "");
		assert_int_equal(config_reload(config, &next, &error), 0);
		config_unref(next);
		config_unref(config);
		assert_int_equal(from_text("partition_config_file parts\npartitions_file real",
					   &config, &error),
				 -EINVAL);
	}
}

static void a_reload_does_not_trade_partitions_for_nothing(void **state)
{
	struct config *next;
	struct lr_error error;

	(void)state;
	scratch_write("parts", "lab=1 : ALL=full ;");
	struct config *config = accepted("partition_config_file parts");

	for (size_t i = 0; i < LR_COUNT(files_that_define_nothing); i++) {
		scratch_write("parts", files_that_define_nothing[i]);
		assert_int_equal(config_reload(config, &next, &error), -EINVAL);
		assert_contains(error.text, "parts defines no partition");
	}
	config_unref(config);
}

static void an_m_key_is_hidden_unless_a_level_says_otherwise(void **state)
{
	static const struct {
		const char *text, *flags;
		uint8_t level;
		bool important;
	} cases[] = {
		{ "", "", 0, false },
		{ "m_key 0\nm_key_protection_level 0", "", 0, false },
		{ "m_key 7", "", 1, false },
		{ "", "--m_key 7", 1, false },
		{ "m_key 7", "--m_key 0", 0, false },
		{ "m_key_protection_level 0\nm_key_protection_level (null)\nm_key 7", "", 1,
		  false },
		{ "m_key 7\nm_key_protection_level 0", "--m_key_protection_level 2", 2, false },
		{ "m_key_protection_level 0x0\nm_key 7", "", 0, true },
		{ "m_key 7\nm_key_protection_level 3", "--m_key_protection_level 0", 0, true },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		char *command = lr_format("-F conf -P parts %s", cases[i].flags);
		struct config *config;
		struct lr_error error;

		scratch_write("conf", cases[i].text);
		scratch_write("parts", "Default=0x7fff, ipoib : ALL ;");
		assert_int_equal(load(command, &config, &error), 0);
		char *report = report_of(config);

		assert_int_equal(config->m_key_protection_level, cases[i].level);
		assert_int_equal(strstr(report, "important:\n  m_key_protection_level") != NULL,
				 cases[i].important);
		assert_int_equal(config->warning_count, cases[i].important);
		free(report);
		free(command);
		config_unref(config);
	}
}

static void guid2lid_becomes_leases(void **state)
{
	struct config *config = accepted("guid2lid_file lids");
	struct lr_skipper skipper = { config_skip_with_warning, config };
	struct lease_record *leases;
	struct lr_error error;
	uint32_t count;

	(void)state;
	scratch_write("lids",
		      "0x0002c90300000001 0x0005 0x0005\n\n0x0002c90300000002 0x0010 0x0013\n\n");
	assert_int_equal(config_import_leases(config, skipper, &leases, &count, &error), 0);
	assert_int_equal(count, 2);
	assert_true(leases[0].lid == 5 && leases[0].lmc == 0);
	assert_true(leases[1].lid == 16 && leases[1].lmc == 2);
	free(leases);
	scratch_write("lids", "0x1 0x0005 0xc000\n0x2 6 6\n0x3 0x00");
	assert_int_equal(config_import_leases(config, skipper, &leases, &count, &error), 0);
	assert_true(count == 1 && leases[0].lid == 6);
	assert_contains(config->warnings[0], "lids:1: ");
	assert_contains(config->warnings[1], "lids:3: ");
	free(leases);
	config_unref(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(defaults_parse_and_are_documented),
		scratch_test(flags_win_over_the_file),
		scratch_test(flags_are_parsed_as_opensm_parses_them),
		scratch_test(no_guard_is_called_harmless),
		scratch_test(what_opensm_runs_with_means_the_same_and_is_named),
		scratch_test(a_reload_keeps_old_doubts_and_takes_no_new_one),
		scratch_test(files_are_read_as_people_write_them),
		scratch_test(mistakes_name_their_line),
		scratch_test(the_report_sorts_keys_and_hides_secrets),
		scratch_test(keys_of_opensm_that_change_behaviour_are_honoured),
		scratch_test(a_reload_is_whole_or_nothing),
		scratch_test(a_partition_file_that_defines_nothing_is_no_file),
		scratch_test(a_reload_does_not_trade_partitions_for_nothing),
		scratch_test(an_m_key_is_hidden_unless_a_level_says_otherwise),
		scratch_test(guid2lid_becomes_leases),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
