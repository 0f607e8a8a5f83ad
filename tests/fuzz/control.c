/* A line from the control socket, taken through its query and its action. */
#include "base/json.h"
#include "command/command.h"
#include "control/protocol.h"
#include "daemon/facts.h"
#include "daemon/services.h"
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

static void carry_out(const struct request *asked)
{
	struct stage stage = stage_new(0);
	struct manager *manager = stage.sm->manager;
	struct perf *perf =
		perf_new(stage.fabric->clock, manager_port(manager), &(struct perf_callbacks){ 0 });
	struct view view = { 0 };
	struct test_request request;
	struct change change;
	struct lr_error error;
	json_t *result = NULL;

	if (!test_manager_wait_up(stage.sm, 60))
		abort();
	facts_gather(manager, perf, "fake:1", loop_wall_ms(stage.fabric->clock), &view);
	sa_export(manager_sa(manager), &view.registry);
	/* No database can lie there, so that of a real daemon is never opened. */
	free(view.database);
	view.database = lr_format("/dev/null/" STORE_FILE_NAME);
	if (command_run(asked, &view, &result, &change, &error)) {
		check_reply(control_format_error(FAULT_REQUEST, error.text));
	} else {
		if (change.kind) {
			services_make_change(manager, &change, test_reply(&request));
			test_manager_await(stage.sm, &request);
		}
		if (!result)
			abort();
		check_reply(control_format_result(result));
	}
	change_clear(&change);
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

	struct request asked;

	if (command_parse(json_text_at(request, "command"), json_object_get(request, "arguments"),
			  RANK_OWNER, &asked, &error))
		check_reply(control_format_error(FAULT_REQUEST, error.text));
	else
		carry_out(&asked);
	json_decref(request);
	return 0;
}
