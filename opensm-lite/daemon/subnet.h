/* A subnet as one manager has it: the fabric, the settings, and the features that act on them. */
#ifndef DAEMON_SUBNET_H
#define DAEMON_SUBNET_H

#include "apply/congestion.h"
#include "daemon/manager.h"
#include "model/tasks.h"

struct subnet {
	struct loop *loop;
	struct log *log;
	struct transport *transport;
	struct manager_hooks hooks;
	enum lifecycle life;
	struct manager_status status;
	enum subnet_state announced; /* by the last event, if that still stands */

	struct config *config;
	uint8_t lmc;
	struct task_settings task_settings;

	struct mad_port *port;
	struct store *store; /* holds the intent */
	struct ha *ha;
	struct sa *sa;
	struct congestion *congestion;
	struct tasks *tasks;
	struct fabric fabric;
	struct snapshot *snapshot; /* NULL before the first */

	struct tenants *tenants;       /* through subnet_tenants */
	struct intent *tenants_intent; /* that those are of */
};

static inline bool is_master(const struct subnet *subnet)
{
	return subnet->status.state == SM_MASTER;
}

static inline bool is_sweeping(const struct subnet *subnet)
{
	return subnet->status.phase != PHASE_IDLE;
}

/* What the features make of a configuration. */
struct mad_limits limits_of(const struct config *config);
struct store_limits history_of(const struct config *config);

/* Also gives the LMC that the configuration comes to. */
int subnet_check_engines(const struct config *config, uint8_t *lmc, struct lr_error *error);
/* Hands the configuration to each feature; keys_configure does the rest. */
void subnet_configure(struct subnet *subnet, struct config *config, uint8_t lmc);
/* Has the task runner follow task_settings and the intent. */
void subnet_configure_tasks(struct subnet *subnet);

/* The M_Key that the ports are to hold. */
static inline struct m_key subnet_m_key(const struct subnet *subnet)
{
	return subnet->task_settings.keys[0];
}

/* Those of the intent, borrowed. It is the same pointer for as long as they stay the same. */
struct tenants *subnet_tenants(struct subnet *subnet);
/* Records the order of switches that those routes obey. */
void subnet_keep_order(struct subnet *subnet, const struct lr_routes *routes);

/* Every manager seen, this one first. The caller frees them. */
uint32_t subnet_managers(const struct subnet *subnet, struct manager_record **records);

#endif
