#include "tests/fabric/asking.h"

#include "daemon/facts.h"
#include "daemon/services.h"

#include <stdlib.h>
#include <string.h>

struct view view_of(const struct test_manager *sm)
{
	struct manager *manager = sm->manager;
	struct loop *clock = sm->port->node->fabric->clock;
	struct perf *perf = perf_new(clock, manager_port(manager), &(struct perf_callbacks){ 0 });
	struct view view = { 0 };

	facts_gather(manager, perf, "fake:1", loop_wall_ms(clock), &view);
	perf_free(perf);
	sa_export(manager_sa(manager), &view.registry);
	view.groups = sa_multicast_groups(manager_sa(manager), &view.group_count);
	return view;
}

const json_t *ask(struct scene *scene, const char *command, const char *format, ...)
{
	static json_t *result;
	struct test_request reply = { 0 };
	struct view view = view_of(scene->sm);
	struct change change = { 0 };
	struct request request;
	char text[512];
	va_list list;

	va_start(list, format);
	vsnprintf(text, sizeof(text), format, list);
	va_end(list);
	for (char *at = text; (at = strchr(at, '\''));)
		*at = '"';

	json_t *arguments = json_loads(text, 0, NULL);

	json_decref(result);
	result = NULL;
	assert_non_null(arguments);

	bool failed = command_parse(command, arguments, RANK_OWNER, &request, &reply.error) ||
		      command_run(&request, &view, &result, &change, &reply.error);

	if (!failed && change.kind) {
		services_make_change(scene->sm->manager, &change, test_reply(&reply));
		failed = *test_manager_await(scene->sm, &reply);
		view_clear(&view);
		view = view_of(scene->sm);
		if (!failed && request.command->conclude)
			command_conclude(&request, &view, &change, result);
	}
	if (failed) {
		json_decref(result);
		result = json_pack("{s:s}", "error", reply.error.text);
	}
	change_clear(&change);
	view_clear(&view);
	json_decref(arguments);
	return result;
}

bool holds(const json_t *result, const char *part)
{
	char *text = json_dumps(result, JSON_COMPACT);

	for (char *at = text; (at = strchr(at, '"'));)
		*at = '\'';

	bool found = strstr(text, part);

	free(text);
	return found;
}

const json_t *assert_holds(const json_t *result, const char *part)
{
	if (!holds(result, part))
		fail_msg("expected %s in %s", part, json_dumps(result, JSON_COMPACT));
	return result;
}

const json_t *assert_done(const json_t *result)
{
	assert_string_equal(json_text_at(result, "error"), "");
	return result;
}

const json_t *assert_in_force(const json_t *result, bool in_force)
{
	assert_int_equal(json_flag_at(assert_done(result), "in_force"), in_force);
	return result;
}

void assert_metric(const struct scene *scene, const char *line)
{
	struct view view = view_of(scene->sm);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	command_write_metrics(&view, out);
	fclose(out);
	assert_non_null(strstr(text, line));
	free(text);
	view_clear(&view);
}

void assert_no_fault_is_seen(struct scene *scene)
{
	assert_holds(ask(scene, "diag", "{}"), "'errors':0");
	assert_holds(assert_holds(ask(scene, "status", "{}"), "'held_link_count':0"),
		     "'subnet_up':true");
}

static void (*keep_line)(struct log *log, int priority, const char *line);
static int forbidden_priority;

static void refuse_line(struct log *log, int priority, const char *line)
{
	if (priority <= forbidden_priority)
		fail_msg("this was logged: %s", line);
	keep_line(log, priority, line);
}

void forbid_lines(struct test_manager *sm, int priority)
{
	keep_line = sm->log.write;
	forbidden_priority = priority;
	sm->log.write = refuse_line;
}

void allow_lines(struct test_manager *sm)
{
	sm->log.write = keep_line;
}
