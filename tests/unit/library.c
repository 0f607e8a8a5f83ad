/* The shared library, through its installed header alone. */
#include <errno.h>
#include <libroute/route.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static struct lr_error error;

#define must(call)                                                                                 \
	do {                                                                                       \
		if (call)                                                                          \
			fail_msg("%s", error.text);                                                \
	} while (0)

/* `settings` are keys and values, then NULL. */
static int plan_for(const char *shape, const char *const *settings, struct lr_plan **plan)
{
	struct lr_policy *policy = lr_policy_new();
	struct lr_topology *topology;

	must(lr_generate(shape, 1, &topology, &error));
	for (; settings && *settings; settings += 2)
		must(lr_policy_set(policy, settings[0], settings[1], &error));

	int status = lr_plan_make(topology, policy, NULL, NULL, plan, &error);

	lr_policy_free(policy);
	lr_topology_unref(topology);
	return status;
}

static double figure(const struct lr_plan *plan, const char *name)
{
	struct lr_score *score = lr_plan_score(plan);
	double value = lr_score_get(score, name);

	lr_score_free(score);
	return value;
}

struct steps {
	uint32_t count;
	struct lr_step step[16];
};

static void keep_step(void *context, const struct lr_step *step)
{
	struct steps *steps = context;

	assert_in_range(steps->count, 0, 15);
	steps->step[steps->count++] = *step;
}

static struct steps walk(const struct lr_plan *plan, const char *from, const char *to)
{
	struct steps steps = { 0 };

	must(lr_plan_walk(plan, from, to, keep_step, &steps, &error));
	return steps;
}

static void a_tree_is_routed_scored_and_walked(void **state)
{
	struct lr_plan *plan;

	(void)state;
	must(plan_for("fat-tree radix=8 speed=EDR", NULL, &plan));
	assert_string_equal(lr_plan_engine(plan), "ftree");
	assert_true(lr_plan_verified(plan));
	assert_null(lr_plan_violation(plan, 0));
	assert_int_equal(lr_plan_write_count(plan), 12);
	assert_true(figure(plan, "pairs") == 32 * 31 && figure(plan, "max_load") == 28);
	assert_true(isnan(figure(plan, "beauty")));

	struct steps steps = walk(plan, "node00000", "node00031");

	assert_int_equal(steps.count, 4);
	assert_string_equal(steps.step[1].name, "leaf0");
	assert_string_equal(steps.step[3].name, "leaf7");
	assert_int_equal(steps.step[2].mbps, 100000);
	assert_int_equal(lr_plan_walk(plan, "node00000", "nobody", keep_step, &steps, &error),
			 -ENOENT);
	lr_plan_unref(plan);
}

static void each_key_of_a_policy_takes_effect(void **state)
{
	const char *const dateline = TEST_ENGINE_DIR "/dateline.so";
	struct lr_plan *plan;
	char guid[32];

	(void)state;
	must(plan_for("fat-tree", NULL, &plan));

	struct lr_step leaf = walk(plan, "node00000", "node00031").step[1];

	lr_plan_unref(plan);
	snprintf(guid, sizeof(guid), "%#llx:%u", (unsigned long long)leaf.node_guid, leaf.port);
	must(plan_for("fat-tree",
		      (const char *[]){ "drain", "1", "drain", "2", "drain", guid, NULL }, &plan));
	assert_int_not_equal(walk(plan, "node00000", "node00031").step[1].port, leaf.port);
	lr_plan_unref(plan);

	must(plan_for("ring", (const char *[]){ "lmc", "3", NULL }, &plan));
	assert_int_equal(lr_plan_write_count(plan), 7 * 2);
	lr_plan_unref(plan);

	must(plan_for("ring", (const char *[]){ "routing_engine", dateline, NULL }, &plan));
	lr_plan_unref(plan);
	assert_true(plan_for("ring",
			     (const char *[]){ "routing_engine", dateline, "max_vls", "1", NULL },
			     &plan));
	assert_true(plan_for(
		"ring", (const char *[]){ "routing_engine", dateline, "sl", "2", NULL }, &plan));
	assert_non_null(strstr(error.text, "credit loop"));
	assert_true(plan_for("ring",
			     (const char *[]){ "routing_engine", dateline, "engine_option",
					       "fault=hole", "engine_option", "a=b",
					       "engine_option", "c=", NULL },
			     &plan));
	assert_non_null(strstr(error.text, "black hole"));
	assert_null(plan);
}

/* Up/down routes on a ring never pass through the switch that is farthest from the root. */
static void a_root_takes_effect(void **state)
{
	struct lr_plan *plan;
	char guid[32];

	(void)state;
	must(plan_for("ring switches=6 hosts=1", NULL, &plan));
	for (int root = 0; root < 2; root++) {
		struct lr_plan *rooted;

		snprintf(guid, sizeof(guid), "%llx",
			 (unsigned long long)walk(plan, root ? "sw3" : "sw0", "sw1")
				 .step[0]
				 .node_guid);
		must(plan_for("ring switches=6 hosts=1", (const char *[]){ "root", guid, NULL },
			      &rooted));
		assert_int_equal(walk(rooted, "sw2", "sw4").count, root ? 2 : 4);
		lr_plan_unref(rooted);
	}
	lr_plan_unref(plan);
}

static void a_bad_setting_is_refused(void **state)
{
	static const char *const bad[][2] = {
		{ "lmc", "8" },
		{ "lmc", "1x" },
		{ "max_vls", "3" },
		{ "sl", "" },
		{ "root", "leaf" },
		{ "drain", "1:0" },
		{ "engine_option", "=1" },
		{ "colour", "a=b" },
	};
	struct lr_policy *policy = lr_policy_new();

	(void)state;
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		assert_int_equal(lr_policy_set(policy, bad[i][0], bad[i][1], &error), -EINVAL);
		assert_non_null(strstr(error.text, bad[i][0]));
	}
	lr_policy_free(policy);
}

static void a_failure_is_repaired_or_routed_afresh(void **state)
{
	struct lr_plan_options *afresh = lr_plan_options_new(LR_PLAN_AFRESH, 1);
	struct lr_plan *before, *repaired, *fresh;
	struct lr_topology *rest;

	(void)state;
	must(plan_for("random switches=64", NULL, &before));
	assert_int_equal(lr_topology_without(lr_plan_topology(before), "sw99", &rest, &error),
			 -ENOENT);
	must(lr_topology_without(lr_plan_topology(before), "sw0:3", &rest, &error));
	must(lr_plan_make(rest, NULL, lr_plan_installed(before), NULL, &repaired, &error));
	must(lr_plan_make(rest, NULL, lr_plan_installed(before), afresh, &fresh, &error));
	assert_in_range(lr_plan_write_count(repaired), 1, lr_plan_write_count(fresh) - 1);
	assert_in_range(lr_plan_wave_count(repaired), 1, lr_plan_write_count(repaired));
	lr_plan_unref(fresh);
	lr_plan_unref(repaired);
	lr_plan_unref(before);
	lr_topology_unref(rest);
	lr_plan_options_free(afresh);
}

static void the_loss_of_everything_is_an_error(void **state)
{
	struct lr_topology *one, *none;
	struct lr_plan *before;

	(void)state;
	must(plan_for("fat-tree pods=1 radix=2", NULL, &before));
	must(lr_topology_without(lr_plan_topology(before), "spine0", &one, &error));
	assert_int_equal(lr_topology_without(one, "leaf0", &none, &error), -EINVAL);
	assert_null(none);
	lr_topology_unref(one);
	lr_plan_unref(before);
}

static void dumps_are_read_back_and_judged(void **state)
{
	char path[] = "/tmp/library.XXXXXX";
	FILE *file = fdopen(mkstemp(path), "w");
	struct lr_plan *plan, *same, *stale, *mended;
	struct lr_topology *rest;
	struct steps steps = { 0 };

	(void)state;
	must(plan_for("fat-tree", NULL, &plan));
	assert_int_equal(lr_plan_dump(plan, "diary", file, &error), -ENOENT);
	assert_int_equal(lr_plan_dump(plan, "paths.dump", file, &error), -ENODATA);
	must(lr_plan_dump(plan, "opensm-lfts.dump", file, &error));
	fclose(file);
	must(lr_plan_read(lr_plan_topology(plan), path, &same, &error));
	assert_true(lr_plan_verified(same) && figure(same, "ebb") == figure(plan, "ebb"));

	char cable[32];

	snprintf(cable, sizeof(cable), "leaf0:%u",
		 walk(plan, "node00000", "node00031").step[1].port);
	must(lr_topology_without(lr_plan_topology(plan), cable, &rest, &error));
	must(lr_plan_read(rest, path, &stale, &error));
	assert_false(lr_plan_verified(stale));
	assert_non_null(strstr(lr_plan_violation(stale, 0), "black hole"));
	assert_int_equal(lr_plan_walk(stale, "node00000", "node00031", keep_step, &steps, &error),
			 -EHOSTUNREACH);
	assert_int_equal(steps.count, 2);
	must(lr_plan_make(lr_plan_topology(stale), NULL, lr_plan_installed(stale), NULL, &mended,
			  &error));
	assert_true(lr_plan_verified(mended));
	unlink(path);
	lr_plan_unref(mended);
	lr_plan_unref(stale);
	lr_plan_unref(same);
	lr_plan_unref(plan);
	lr_topology_unref(rest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tree_is_routed_scored_and_walked),
		cmocka_unit_test(each_key_of_a_policy_takes_effect),
		cmocka_unit_test(a_root_takes_effect),
		cmocka_unit_test(a_bad_setting_is_refused),
		cmocka_unit_test(a_failure_is_repaired_or_routed_afresh),
		cmocka_unit_test(the_loss_of_everything_is_an_error),
		cmocka_unit_test(dumps_are_read_back_and_judged),
	};

	/* The library is to find the engines from its own path. */
	unsetenv("OPENSM_LITE_ENGINE_DIR");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
