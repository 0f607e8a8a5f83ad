#include "daemon/subnet.h"

#include "libroute/plan/address.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct mad_limits limits_of(const struct config *config)
{
	return (struct mad_limits){ config->max_wire_smps, config->max_smps_per_switch,
				    config->transaction_timeout, config->transaction_retries };
}

struct store_limits history_of(const struct config *config)
{
	return (struct store_limits){ config->history_days, config->history_max_events,
				      config->history_max_changes, config->history_max_samples,
				      config->history_max_mb };
}

void subnet_configure(struct subnet *subnet, struct config *config, uint8_t lmc)
{
	struct mad_limits limits = limits_of(config);
	struct store_limits history = history_of(config);

	config_ref(config);
	config_unref(subnet->config);
	subnet->fabric.config = subnet->config = config;
	subnet->lmc = lmc;
	for (uint32_t i = 0; i < config->warning_count; i++)
		log_say(subnet->log, LOG_WARNING, "%s", config->warnings[i]);
	if (manager_is_left_out(config->allowed_sms, config->allowed_sm_count,
				subnet->transport->port_guid))
		log_say(subnet->log, LOG_WARNING,
			"allowed_sm_guids leaves out our own port: we will yield to any master on "
			"it");
	mad_port_set_limits(subnet->port, &limits);
	store_set_limits(subnet->store, &history);
	subnet->task_settings.window = limits.window;
	subnet->task_settings.retries = limits.retries;
	subnet->task_settings.local_guid = subnet->transport->port_guid;
}

void subnet_configure_tasks(struct subnet *subnet)
{
	enum { MOST_SHUT = 7 }; /* one more silence would end the sweep; a standby sets nothing */

	subnet->task_settings.may_stay_shut =
		subnet->status.state == SM_STANDBY ? UINT32_MAX : MOST_SHUT;
	subnet->task_settings.intent = store_intent(subnet->store);
	tasks_configure(subnet->tasks, &subnet->task_settings);
}

struct tenants *subnet_tenants(struct subnet *subnet)
{
	struct intent *intent = store_intent(subnet->store);

	if (intent == subnet->tenants_intent)
		return subnet->tenants;

	struct tenants *now = tenants_new(intent->tenants, intent->tenant_count,
					  intent->tenant_members, intent->tenant_member_count);
	bool same = subnet->tenants && tenants_equal(subnet->tenants, now);

	tenants_unref(same ? now : subnet->tenants);
	subnet->tenants = same ? subnet->tenants : now;
	intent_unref(subnet->tenants_intent);
	subnet->tenants_intent = intent_ref(intent);
	return subnet->tenants;
}

void subnet_keep_order(struct subnet *subnet, const struct lr_routes *routes)
{
	const struct intent *intent = store_intent(subnet->store);
	uint32_t count = routes->switch_order ? routes->topology->switch_count : 0;
	uint64_t *guids = lr_alloc(count, sizeof(*guids));

	for (uint32_t i = 0; i < count; i++)
		guids[i] = routes->topology->nodes[routes->switch_order[i]].guid;
	if (count != intent->order_count || strcmp(intent->engines, routes->asked) != 0 ||
	    (count && memcmp(guids, intent->switch_order, count * sizeof(*guids)) != 0))
		store_apply(subnet->store,
			    &(struct intent_change){ INTENT_SWITCH_ORDER,
						     .order = { guids, count, routes->asked } });
	free(guids);
}

int subnet_check_engines(const struct config *config, uint8_t *lmc, struct lr_error *error)
{
	struct lr_policy policy = { config->routing_engine, .lmc = config->lmc,
				    .lmc_set = config->lmc_set };
	int result = lr_settle_lmc(&policy, error);

	*lmc = policy.lmc;
	return result;
}

uint32_t subnet_managers(const struct subnet *subnet, struct manager_record **records)
{
	const struct snapshot *snapshot = subnet->snapshot;
	bool known = snapshot && snapshot->local_end != LR_NONE;

	return ha_managers(subnet->ha,
			   known ? snapshot->topology->ends[snapshot->local_end].lid : 0, records);
}
