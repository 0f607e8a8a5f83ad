/* Assertions on a diagnosis. */
#ifndef TESTS_FINDINGS_H
#define TESTS_FINDINGS_H

#include "command/command.h"
#include "command/render.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* The result of `diag`. Clears the view. */
static inline json_t *diagnose_as(struct view view, enum control_rank rank)
{
	struct request request;
	struct change change;
	struct lr_error error;
	json_t *diagnosis;

	assert_int_equal(command_parse("diag", NULL, rank, &request, &error), 0);
	assert_int_equal(command_run(&request, &view, &diagnosis, &change, &error), 0);
	view_clear(&view);
	return diagnosis;
}

static inline json_t *diagnose(struct view view)
{
	return diagnose_as(view, RANK_GUEST);
}

/*
 * `expected` lists every finding in order, as "check:severity:count" with blanks between; `words`
 * must occur in the diagnosis. Takes the reference.
 */
static inline void assert_findings(json_t *diagnosis, const char *expected, const char *words)
{
	char *text = json_dumps(diagnosis, 0), found[1024] = "";
	const json_t *finding;
	size_t i;

	json_array_foreach (json_object_get(diagnosis, "findings"), i, finding) {
		snprintf(strchr(found, '\0'), sizeof(found) - strlen(found), "%s%s:%s:%.0f",
			 i ? " " : "", json_text_at(finding, "check"),
			 json_text_at(finding, "severity"), json_number_at(finding, "count"));
		assert_string_not_equal(json_text_at(finding, "remedy"), "");
	}
	if (strcmp(found, expected) != 0 || !strstr(text, words))
		fail_msg("expected \"%s\" with \"%s\", found \"%s\" in %.600s", expected, words,
			 found, strstr(text, "\"findings\""));
	assert_string_equal(json_text_at(diagnosis, "verdict"), strstr(found, ":error:")
									? "problems"
								: *found ? "warnings"
									 : "healthy");
	free(text);
	json_decref(diagnosis);
}

#endif
