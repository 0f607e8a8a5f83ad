/* A line from the control socket, taken through its query and its action. */
#include "control/protocol.h"
#include "daemon/commands.h"
#include "daemon/facts.h"
#include "tests/fuzz/stage.h"

#include <string.h>

static void check_reply(char *line)
{
	json_t *reply = json_loads(line, 0, NULL);

	if (!reply || strchr(line, '\n') || strchr(line, '\033'))
		abort();
	json_decref(reply);
	free(line);
}

static void carry_out(const struct daemon_command *command, const json_t *arguments)
{
	struct stage stage = stage_new(0);
	struct manager *manager = stage.sm->manager;
	struct perf *perf =
		perf_new(stage.fabric->clock, manager_port(manager), &(struct perf_callbacks){ 0 });
	struct view view = { 0 };
	struct test_request request;
	struct lr_error error;
	json_t *result = NULL;

	if (!test_manager_wait_up(stage.sm, 60))
		abort();
	facts_gather(manager, perf, "fake:1", &view);
	sa_export(manager_sa(manager), &view.registry);
	view_rename(&view, json_object_get(arguments, "names"));
	/* No database can lie there, so that of a real daemon is never opened. */
	config_unref(view.config);
	if (config_from_pairs(SETTINGS("state_dir", "/dev/null"), &view.config, &error))
		abort();
	if (command->query && command->query(&view, arguments, &result, &error)) {
		check_reply(control_format_error(FAULT_REQUEST, error.text));
	} else {
		if (command->act) {
			command->act(manager, result, test_reply(&request));
			test_manager_await(stage.sm, &request);
		}
		if (command->query && !result)
			abort();
		check_reply(control_format_result(result));
	}
	view_clear(&view);
	perf_free(perf);
	stage_end(&stage);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lr_error error;
	json_t *request;

	if (control_parse_request((const char *)data, size, &request, &error)) {
		check_reply(control_format_error(FAULT_REQUEST, error.text));
		return 0;
	}

	const struct daemon_command *command =
		daemon_command_find(json_text_at(request, "command"));

	if (command)
		carry_out(command, json_object_get(request, "arguments"));
	json_decref(request);
	return 0;
}
