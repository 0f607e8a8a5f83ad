/*
 * A connection carries one request and one reply, each a line of JSON:
 *
 *	{"version": 1, "command": "trace", "arguments": {"from": "a", "to": "b"}}
 *	{"version": 1, "result": {...}}
 *	{"version": 1, "error": "...", "fault": "request"}	or "fabric"
 */
#ifndef CONTROL_PROTOCOL_H
#define CONTROL_PROTOCOL_H

#include "libroute/base/base.h"

#include <jansson.h>
#include <sys/un.h>

#define CONTROL_SOCKET_NAME "control.sock"

enum { CONTROL_VERSION = 1, CONTROL_MAX_REQUEST = 4 << 20 };
/* Parsed, a value takes up to 80 times its length. There is room for a name for each LID. */
enum { CONTROL_MAX_VALUES = 65536, CONTROL_MAX_CONTAINERS = 64 };

enum control_fault { FAULT_REQUEST, FAULT_FABRIC };

/* On success `command` is a string and `arguments` an object. */
int control_parse_request(const char *text, size_t length, json_t **request,
			  struct lr_error *error);

/* Each gives a line without its newline, for the caller to free. They take the reference. */
char *control_format_request(const char *command, json_t *arguments);
char *control_format_result(json_t *result);
char *control_format_error(enum control_fault fault, const char *text);

/* Where the path is too long for a socket, the address holds only while `folder` stays open. */
struct control_address {
	struct sockaddr_un socket;
	int folder;
};
int control_address_open(struct control_address *address, const char *state_dir);

#endif
