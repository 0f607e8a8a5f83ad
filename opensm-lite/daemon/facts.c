#include "daemon/facts.h"

#include <unistd.h>

static void set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)count));
}

static json_t *describe_work(const struct manager_status *status)
{
	json_t *work = json_object();

	set_count(work, "sweeps", status->sweeps);
	set_count(work, "changes", status->plans);
	set_count(work, "traps", status->traps);
	set_count(work, "last_sweep_us", status->last_sweep_us);
	set_count(work, "last_routing_us", status->last_routing_us);
	set_count(work, "last_repair_us", status->last_repair_us);
	return work;
}

static json_t *describe_smps(const struct mad_counters *counters)
{
	json_t *smps = json_object();

	set_count(smps, "gets", counters->gets);
	set_count(smps, "sets", counters->sets);
	set_count(smps, "lft_blocks", counters->lft_sets);
	set_count(smps, "retries", counters->retries);
	set_count(smps, "timeouts", counters->timeouts);
	set_count(smps, "busy", counters->busy);
	set_count(smps, "malformed", counters->malformed);
	return smps;
}

static json_t *describe_sa(struct sa_counters counters)
{
	json_t *sa = json_object();

	set_count(sa, "requests", counters.requests);
	set_count(sa, "path_requests", counters.path_requests);
	set_count(sa, "joins", counters.joins);
	set_count(sa, "leaves", counters.leaves);
	set_count(sa, "errors", counters.errors);
	set_count(sa, "throttled", counters.throttled);
	set_count(sa, "dropped", counters.dropped);
	set_count(sa, "reports", counters.reports);
	set_count(sa, "reports_lost", counters.reports_lost);
	set_count(sa, "groups", counters.groups);
	set_count(sa, "members", counters.members);
	set_count(sa, "services", counters.services);
	set_count(sa, "subscriptions", counters.subscriptions);
	set_count(sa, "aliases", counters.aliases);
	return sa;
}

static json_t *describe_store(const struct store_health *health)
{
	json_t *store = json_pack("{s:b, s:o}", "failing", health->failing, "problem",
				  json_text(health->problem));

	set_count(store, "set_aside", health->set_aside);
	set_count(store, "dropped", health->dropped);
	return store;
}

static json_t *describe_polling(struct perf_status status)
{
	json_t *counters = json_pack("{s:b}", "polling", status.polling);

	set_count(counters, "rounds", status.rounds);
	set_count(counters, "queries", status.queries);
	set_count(counters, "failures", status.failures);
	set_count(counters, "resets", status.resets);
	set_count(counters, "last_round_us", status.last_round_us);
	return counters;
}

static json_t *describe_daemon(const struct manager *manager, const struct perf *perf,
			       const char *port_name)
{
	const struct manager_status *status = manager_status(manager);
	json_t *facts =
		json_pack("{s:s, s:b, s:b, s:b, s:o, s:o, s:s}", "state",
			  sm_state_name(status->state), "subnet_up", status->subnet == SUBNET_UP,
			  "sweeping", status->phase != PHASE_IDLE, "config_in_force",
			  status->state == SM_MASTER, "problem", json_text(status->problem.text),
			  "port", json_text(port_name), "version", PACKAGE_VERSION);

	set_count(facts, "pid", getpid());
	set_count(facts, "started_ms", status->started_ms);
	set_count(facts, "inactive_ports", status->inactive_ports);
	set_count(facts, "trouble_count", status->troubles);
	json_object_set_new(facts, "work", describe_work(status));
	json_object_set_new(facts, "smps", describe_smps(mad_port_counters(manager_port(manager))));
	json_object_set_new(facts, "sa", describe_sa(sa_counters(manager_sa(manager))));
	json_object_set_new(facts, "store", describe_store(store_health(manager_store(manager))));
	json_object_set_new(facts, "counters", describe_polling(perf_status(perf)));
	return facts;
}

void facts_gather(const struct manager *manager, const struct perf *perf, const char *port_name,
		  struct view *view)
{
	const struct drain_record *drains = manager_drains(manager, &view->drain_count);

	if (manager_snapshot(manager))
		view_set_snapshot(view, manager_snapshot(manager));
	if (perf_counters(perf))
		view->counters = counter_table_ref(perf_counters(perf));
	view->config = config_ref(manager_config(manager));
	view->daemon = describe_daemon(manager, perf, port_name);
	view->drains = lr_copy(drains, view->drain_count, sizeof(*drains));
	view->manager_count = manager_peers(manager, &view->managers);
}
