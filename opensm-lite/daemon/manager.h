/* One subnet manager on one port: the wiring between the features. All on the loop's thread. */
#ifndef DAEMON_MANAGER_H
#define DAEMON_MANAGER_H

#include "config/config.h"
#include "config/tenants.h"
#include "ha/ha.h"
#include "model/drains.h"
#include "model/states.h"
#include "sa/sa.h"
#include "store/store.h"

/* Each is optional. */
struct manager_hooks {
	/* A sweep has ended and no other follows at once: the status may have changed. */
	void (*rested)(void *context);
	void (*event)(void *context, const struct event_record *event);
	void *context;
};

struct manager_options {
	struct loop *loop;
	struct log *log;
	struct transport *transport; /* stays the caller's, to close after manager_free */
	struct config *config;
	enum store_mode store_mode;
	struct manager_hooks hooks;
};

/* Called once: with NULL when the request has taken effect, or with why it did not. */
struct manager_reply {
	void (*done)(void *context, const struct lr_error *error);
	void *context;
};

struct manager;

/* Opens the state folder, claims the port and starts the first sweep. */
int manager_new(const struct manager_options *options, struct manager **made,
		struct lr_error *error);
/* Ends the sweep at a safe point, saves what it must and hands over. */
void manager_stop(struct manager *manager, struct manager_reply reply);
/* At any time; it sends nothing more. Replies that are still owed are not given. */
void manager_free(struct manager *manager);

/* Looks at every switch and every port now. */
void manager_sweep(struct manager *manager, struct manager_reply reply);
/*
 * A standby gets no traps, so its snapshot is only as new as its last sweep. Returns false, and
 * does not reply, if this is the master or that sweep has only just ended.
 */
bool manager_look_afresh(struct manager *manager, struct manager_reply reply);
/* Asks each switch whether its ports have changed, in a sweep that has yet to begin. */
void manager_look(struct manager *manager, struct manager_reply reply);
/* False while a sweep runs, or is due for anything that it has not seen or done yet. */
bool manager_is_at_rest(const struct manager *manager);
/* Takes these out of the roster. They are sorted, and borrowed until the reply. */
void manager_forget(struct manager *manager, const struct roster *gone, struct manager_reply reply);
/* Returns false, and does not reply, unless this is a master with tenants. */
bool manager_read_back(struct manager *manager, struct stray_keys *found,
		       struct manager_reply reply);
/* Reads the configuration again, and applies it whole or not at all. */
void manager_reload(struct manager *manager, struct manager_reply reply);
/* Gives way to the best standby, and stays standby. The reply comes once that is master. */
void manager_handover(struct manager *manager, struct manager_reply reply);
/* Moves towards a fresh routing now, for any gain. At the reply, the status says what was done. */
void manager_rebalance(struct manager *manager, struct manager_reply reply);
/* All of it or nothing, and only once the store has it. The order is copied. */
void manager_change_drains(struct manager *manager, const struct drain_order *order,
			   struct manager_reply reply);
/* Whole or not at all, and only once the store has it. `edit` must last until the reply. */
void manager_edit_tenant(struct manager *manager, struct tenant_edit *edit,
			 struct manager_reply reply);

/* What these return is borrowed until the loop's next turn. */
const struct manager_status *manager_status(const struct manager *manager);
struct snapshot *manager_snapshot(const struct manager *manager); /* NULL before the first */
struct config *manager_config(const struct manager *manager);
struct tenants *manager_tenants(struct manager *manager);

struct mad_port *manager_port(const struct manager *manager);
struct store *manager_store(const struct manager *manager);
struct sa *manager_sa(const struct manager *manager);
/* Every manager seen, this one first. The caller frees them. */
uint32_t manager_peers(const struct manager *manager, struct manager_record **records);

#endif
