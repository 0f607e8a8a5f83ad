#include "ibsmctl/daemons.h"

#include "command/render.h"
#include "control/client.h"
#include "ibsmctl/source.h"
#include "mad/local_port.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *top_folder(const struct call *call)
{
	const char *given = option_value(call, "state-dir");

	return given ? given : CONFIG_DEFAULT_STATE_DIR;
}

/* Many adapters have a port that is never cabled. One that has lost its cable is not idle. */
static bool is_idle(const json_t *status, const struct local_port *ports, uint32_t count)
{
	for (const struct local_port *port = ports; port < ports + count; port++)
		if (port->guid == json_guid_at(status, "port_guid"))
			return !port->has_link && !json_number_at(status, "end_ports");
	return false;
}

json_t *daemons_survey(const struct call *call)
{
	json_t *folders = control_list_daemons(top_folder(call)), *daemons = json_array();
	struct local_port *ports;
	uint32_t count = local_port_list_manageable(&ports);
	const json_t *entry;
	size_t i;

	json_array_foreach (folders, i, entry) {
		const char *folder = json_string_value(entry);
		struct lr_error error;
		json_t *status;

		if (control_ask(folder, "status", NULL, QUERY_TIMEOUT_S, &status, &error))
			status = json_pack("{s:o}", "problem", json_text(error.text));
		json_merge(status, json_pack("{s:O, s:b}", "state_dir", entry, "idle",
					     is_idle(status, ports, count)));
		json_array_append_new(daemons, status);
	}
	free(ports);
	json_decref(folders);
	return daemons;
}

uint32_t daemons_count(const struct call *call)
{
	json_t *folders = control_list_daemons(top_folder(call));
	size_t count = json_array_size(folders);

	json_decref(folders);
	return count;
}

static int fail_to_choose(struct call *call, const json_t *daemons, const char *port)
{
	char names[sizeof(call->error.text)] = "";
	const json_t *status;
	size_t i;

	json_array_foreach (daemons, i, status) {
		bool answers = *json_text_at(status, "port");

		snprintf(strchr(names, '\0'), sizeof(names) - strlen(names), "%s%s%s",
			 i ? ", " : "", answers ? "--port " : "--state-dir ",
			 json_text_at(status, answers ? "port" : "state_dir"));
	}
	if (!port)
		return lr_fail(&call->error, EXIT_USAGE, "%zu daemons run here; choose one: %s", i,
			       names);
	return lr_fail(&call->error, EXIT_USAGE, "--port %s names no single daemon in %s; %s%s",
		       port, top_folder(call), i ? "choose one: " : "none runs there", names);
}

/* An instance that is stopped still has its history, under the port's GUID or another name. */
static char *folder_of_stopped(const struct call *call, const char *name)
{
	char *folder = lr_format("%s/%s", top_folder(call), name);
	struct local_port *ports;
	uint32_t count = local_port_list_manageable(&ports);

	for (uint32_t i = 0; i < count && access(folder, F_OK); i++) {
		if (!local_port_is_called(local_port_name(&ports[i]).text, ports[i].guid, name))
			continue;
		free(folder);
		folder = lr_format("%s/0x%016" PRIx64, top_folder(call), ports[i].guid);
	}
	free(ports);
	if (!access(folder, F_OK))
		return folder;
	free(folder);
	return NULL;
}

static int choose_by_status(struct call *call, const char *port)
{
	json_t *daemons = daemons_survey(call);
	const json_t *status, *chosen = NULL;
	size_t i, fitting = 0;

	json_array_foreach (daemons, i, status) {
		if (port ? !local_port_is_called(json_text_at(status, "port"),
						 json_guid_at(status, "port_guid"), port)
			 : json_flag_at(status, "idle"))
			continue;
		chosen = status;
		fitting++;
	}
	if (fitting == 1)
		call->state_folder = lr_format("%s", json_text_at(chosen, "state_dir"));
	else if (port && !fitting)
		call->state_folder = folder_of_stopped(call, port);

	int result = call->state_folder ? EXIT_FINE : fail_to_choose(call, daemons, port);

	json_decref(daemons);
	return result;
}

static int choose(struct call *call)
{
	const char *port = option_value(call, "port");
	bool named = port || option_value(call, "state-dir");
	json_t *folders = named ? json_array() : control_list_daemons(top_folder(call));
	const char *lone = json_string_value(json_array_get(folders, 0));
	int result = EXIT_FINE;

	if (port || json_array_size(folders) > 1)
		result = choose_by_status(call, port);
	else
		call->state_folder = lr_format("%s", lone ? lone : top_folder(call));
	json_decref(folders);
	return result;
}

int daemons_choose(struct call *call, const char **folder)
{
	int result = call->state_folder ? EXIT_FINE : choose(call);

	*folder = call->state_folder;
	return result;
}
