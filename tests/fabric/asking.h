/* Gives a scene's manager the commands that an operator would, and checks what it says. */
#ifndef TESTS_ASKING_H
#define TESTS_ASKING_H

#include "base/json.h"
#include "command/command.h"
#include "tests/fabric/scene.h"

/* Without counters. The caller clears it. */
struct view view_of(const struct test_manager *sm);

/* As the daemon serves it; ' stands for ". The result, or {"error"}, lasts until the next call. */
const json_t *ask(struct scene *scene, const char *command, const char *format, ...)
	LR_PRINTF(3, 4);

/* Whether its compact text, with ' for ", has that part. */
bool holds(const json_t *result, const char *part);
/* Each returns the result. */
const json_t *assert_holds(const json_t *result, const char *part);
const json_t *assert_done(const json_t *result);
const json_t *assert_in_force(const json_t *result, bool in_force);

void assert_metric(const struct scene *scene, const char *line);
void assert_no_fault_is_seen(struct scene *scene);

/* Fails the test at a line of that priority or a worse one. For one manager at a time. */
void forbid_lines(struct test_manager *sm, int priority);
void allow_lines(struct test_manager *sm);

#endif
