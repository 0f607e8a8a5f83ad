/*
 * What an operator can ask or have done. The control socket, and ibsmctl on a file, both go through
 * here: command_parse, then a view with what the command needs, then command_run.
 * A new command is a row in table.c. ibsmctl(1) describes the results.
 */
#ifndef COMMAND_COMMAND_H
#define COMMAND_COMMAND_H

#include "base/loop.h"
#include "config/tenants.h"
#include "control/server.h"
#include "model/drains.h"
#include "model/view.h"

/* Each is a row in arguments.c, and a member of struct request. */
enum {
	ARGUMENT_NAMES = 1 << 0, /* every command takes it */
	ARGUMENT_SELECT = 1 << 1,
	ARGUMENT_MEMBERS = 1 << 2,
	ARGUMENT_ALL = 1 << 3,
	ARGUMENT_NAME = 1 << 4,
	ARGUMENT_FROM = 1 << 5,
	ARGUMENT_TO = 1 << 6,
	ARGUMENT_AFTER = 1 << 7,
	ARGUMENT_SINCE = 1 << 8,
	ARGUMENT_PICTURE = 1 << 9,
	ARGUMENT_FAIL = 1 << 10,
	ARGUMENT_SCORE = 1 << 11,
	ARGUMENT_HOSTS = 1 << 12,
	ARGUMENT_PATTERN = 1 << 13,
	ARGUMENT_DRY_RUN = 1 << 14,
	ARGUMENT_TENANT = 1 << 15, /* its P_Key and flags */
	ARGUMENT_LOOK = 1 << 16,   /* the daemon sweeps before it answers */
	ARGUMENT_UNTIL = 1 << 17,
	ARGUMENT_AT = 1 << 18,
	ARGUMENT_TOP = 1 << 19,
	ARGUMENT_TARGETS = 1 << 20, /* "name", with one or several */
	ARGUMENT_DRAIN = 1 << 21,   /* its force and reason */
};

enum { MOST_NAMES = 256 };

struct name_list {
	uint32_t count;
	const char *items[MOST_NAMES];
};

/* What was not given is 0 or NULL. Texts are borrowed from the JSON that was parsed. */
struct request {
	const struct command_entry *command;
	enum control_rank rank;
	uid_t user;

	const json_t *names; /* the asker's own: texts by node GUID */
	struct name_list select, fail, hosts, targets;
	const char *name, *from, *to, *pattern, *reason, *pkey;
	int64_t after; /* an event's id; or negative, so many before the latest */
	int64_t top;
	int64_t since_ms, until_ms, at_ms;
	bool members, all, picture, score, dry_run, force, look;
	bool ipoib, index0, limited;

	const atomic_bool *cancel; /* set when nobody waits for the answer any more; or NULL */
};

/* What the view must hold. */
enum {
	NEEDS_FABRIC = 1 << 0, /* a daemon refuses until it has a snapshot */
	NEEDS_REGISTRY = 1 << 1,
	NEEDS_EVENTS = 1 << 2,
	NEEDS_ROUTES = 1 << 3, /* a file that cannot be routed is refused */
	WANTS_ROUTES = 1 << 4, /* or is answered without */
	NEEDS_GROUPS = 1 << 5,
	NEEDS_PAST = 1 << 6,  /* in place of the present */
	WANTS_PKEYS = 1 << 7, /* read back from the ports, unless a guest asks */
};

enum change_kind {
	CHANGE_NONE,
	CHANGE_SWEEP,
	CHANGE_RELOAD,
	CHANGE_HANDOVER,
	CHANGE_DRAIN,
	CHANGE_UNDRAIN,
	CHANGE_TENANT,
	CHANGE_FORGET,
	CHANGE_REBALANCE
};

struct change {
	enum change_kind kind;
	struct drain_order drains;
	struct tenant_edit tenant;
	struct roster forgotten;
};

void change_clear(struct change *change); /* also after a failure */

/* These run on any thread. A failure that command_blames_fabric does not name is the asker's. */
typedef int query_function(const struct view *view, const struct request *request, json_t **result,
			   struct lr_error *error);
typedef int target_function(const struct view *view, const struct request *request,
			    struct change *change, struct lr_error *error);

struct command_entry {
	const char *name;
	uint32_t needs;		     /* NEEDS_* */
	enum loop_worker worker;     /* WORKER_REPORT for one that is slow on a large fabric */
	query_function *query;	     /* NULL for a change */
	uint32_t optional, required; /* ARGUMENT_* */
	enum control_rank least_rank;
	enum change_kind change;
	target_function *target;	     /* what the change is made to; or NULL */
	const struct command_entry *dry_run; /* what it becomes with that argument; or NULL */
	/* Adds to the result what the fabric is like after the change; or NULL. */
	void (*conclude)(json_t *result, const struct view *view, const struct change *change);
};

const struct command_entry *command_find(const char *name); /* or NULL */
/* Refuses an unknown command, too low a rank, and a wrong argument. `arguments` may be NULL. */
int command_parse(const char *name, const json_t *arguments, enum control_rank rank,
		  struct request *request, struct lr_error *error);
/* Gives the view the asker's names. The daemon makes `change` before it sends the result. */
int command_run(const struct request *request, struct view *view, json_t **result,
		struct change *change, struct lr_error *error);
/* With a view from after the change, if the command has a `conclude`. */
void command_conclude(const struct request *request, struct view *view, const struct change *change,
		      json_t *result);
bool command_blames_fabric(int failure);

/* The result of CHANGE_REBALANCE, once that is made. */
json_t *json_rebalancing(const struct balance_status *balance);
/* That of CHANGE_TENANT, likewise. */
json_t *json_tenant_edit(const struct tenant_edit *edit);

/* Prometheus text, of a daemon's view. */
void command_write_metrics(const struct view *view, FILE *out);

#endif
