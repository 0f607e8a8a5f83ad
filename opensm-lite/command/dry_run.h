/* Plans for a fabric, and for its failures, and touches nothing: the command `route`. */
#ifndef COMMAND_DRY_RUN_H
#define COMMAND_DRY_RUN_H

#include "command/command.h"
#include "libroute/formats/path_table.h"
#include "plan/request.h"

enum fail_each { EACH_NONE, EACH_CABLE, EACH_SWITCH };

struct dry_run {
	struct lr_topology *topology; /* with the asker's names */
	struct lr_plan *installed;    /* what a daemon has written to it; NULL plans afresh */
	struct config *config;
	struct lr_policy policy; /* its `lmc` is reported, whoever chose it */
	struct lr_plan_options options;
	const struct name_list *fail;
	enum fail_each fail_each;
	uint32_t top; /* how many of those failures to list */
	bool score;
	const struct name_list *hosts;	   /* of the job to score; all if there are none */
	const char *pattern;		   /* or NULL */
	const struct lr_path_table *paths; /* or NULL */
	bool unproven; /* tables that fail the proof are reported like others, and marked */
	bool with_partitions;
};

/*
 * Fails only for a wrong name or if cancelled: a report without routes has `error`. `*last` is the
 * plan after the failures if there are any, or NULL if it could not be made.
 */
int dry_run_report(const struct dry_run *run, json_t **report, struct lr_plan **last,
		   struct lr_error *error);

#endif
