#include "control/protocol.h"

#include "base/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

/* jansson has no such limit. Each value follows a comma, or the bracket of its container. */
static bool has_too_many_values(const char *text, size_t length)
{
	size_t commas = 0, containers = 0;
	bool quoted = false;

	for (size_t i = 0; i < length; i++) {
		if (text[i] == '"') {
			quoted = !quoted;
		} else if (quoted) {
			i += text[i] == '\\';
		} else {
			commas += text[i] == ',';
			containers += text[i] == '{' || text[i] == '[';
		}
	}
	return containers > CONTROL_MAX_CONTAINERS || commas + containers > CONTROL_MAX_VALUES;
}

int control_parse_request(const char *text, size_t length, json_t **request, struct lr_error *error)
{
	if (has_too_many_values(text, length))
		return lr_fail(error, -E2BIG,
			       "the request has over %d values, or over %d objects and arrays",
			       CONTROL_MAX_VALUES, CONTROL_MAX_CONTAINERS);

	json_error_t problem;
	json_t *parsed = json_loadb(text, length, JSON_REJECT_DUPLICATES, &problem);
	json_int_t version = 0;
	json_t *arguments = NULL;
	const char *command;
	int result = 0;

	if (parsed && !json_unpack(parsed, "{s:I}", "version", &version) &&
	    version != CONTROL_VERSION)
		result = lr_fail(error, -EPROTO,
				 "this daemon speaks version %d of the control protocol, not %lld: "
				 "use the ibsmctl that came with it",
				 CONTROL_VERSION, version);
	else if (!parsed || json_unpack_ex(parsed, &problem, 0, "{s:I, s:s, s?o !}", "version",
					   &version, "command", &command, "arguments", &arguments))
		result = lr_fail(error, -EINVAL, "malformed request: %s", problem.text);
	else if (arguments && !json_is_object(arguments))
		result = lr_fail(error, -EINVAL, "malformed request: arguments must be an object");
	else if (!arguments)
		json_object_set_new(parsed, "arguments", json_object());
	if (result)
		json_decref(parsed);
	else
		*request = parsed;
	return result;
}

char *control_format_request(const char *command, json_t *arguments)
{
	return json_line(json_pack("{s:i, s:s, s:o*}", "version", CONTROL_VERSION, "command",
				   command, "arguments", arguments));
}

char *control_format_result(json_t *result)
{
	return json_line(json_pack("{s:i, s:o?}", "version", CONTROL_VERSION, "result", result));
}

char *control_format_error(enum control_fault fault, const char *text)
{
	return json_line(json_pack("{s:i, s:o, s:s}", "version", CONTROL_VERSION, "error",
				   json_text(text), "fault",
				   fault == FAULT_FABRIC ? "fabric" : "request"));
}

int control_address_open(struct control_address *address, const char *state_dir)
{
	char *path = address->socket.sun_path;
	const int room = sizeof(address->socket.sun_path);

	address->socket = (struct sockaddr_un){ .sun_family = AF_UNIX };
	address->folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (address->folder < 0)
		return -errno;
	if (snprintf(path, room, "%s/" CONTROL_SOCKET_NAME, state_dir) >= room)
		snprintf(path, room, "/proc/self/fd/%d/" CONTROL_SOCKET_NAME, address->folder);
	return 0;
}
