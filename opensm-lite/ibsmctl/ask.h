/* Puts a question to the daemon, or to a saved file. */
#ifndef IBSMCTL_ASK_H
#define IBSMCTL_ASK_H

#include "ibsmctl/output.h"

#define NAME_HELP "Name a node by description, glob, GUID or LID, and a port as NODE:PORT.\n"

/* Each returns EXIT_*. `arguments` may be NULL; the reference is taken. */

/* A command of the table: to the daemon; with --topology, on that file as a dry run treats it. */
int ask(struct call *call, const char *command, json_t *arguments, json_t **result);
/* On a view that the caller has made. */
int ask_view(struct call *call, const char *command, json_t *arguments, struct view *view,
	     json_t **result);
/* Prints the answer as print_answer does. */
int ask_and_print(struct call *call, const char *command, json_t *arguments,
		  void (*print_text)(const json_t *result));

/* Fails if -R or the like is given, with its name and `why`. */
int refuse_routing_options(struct call *call, const char *why);

struct lr_name_map;

/* The argument `names`. */
json_t *names_that_differ(const struct lr_name_map *map, const struct lr_topology *topology);
/* Arguments from the names on the command line, and from --members. */
json_t *ask_selection(const struct call *call);

/* Prints the result as JSON or with `print_text`, and takes the reference. */
void print_answer(struct call *call, json_t *result, void (*print_text)(const json_t *result));

/* `leaf3:7` or `leaf3` from json_port or json_node; the GUID stands in for a missing name. */
struct lr_label place_label(const json_t *place);
/* "2025-03-01 03:00:00", in local time. */
struct lr_label time_label(double wall_ms);

#endif
