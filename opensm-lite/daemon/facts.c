#include "daemon/facts.h"

#include "store/traffic.h"

#include <stdio.h>
#include <unistd.h>

void facts_gather(const struct manager *manager, const struct perf *perf, const char *port_name,
		  int64_t now_ms, struct view *view)
{
	const struct intent *intent = store_intent(manager_store(manager));
	struct daemon_facts facts = { .manager = *manager_status(manager),
				      .smps = *mad_port_counters(manager_port(manager)),
				      .sa = sa_counters(manager_sa(manager)),
				      .store = *store_health(manager_store(manager)),
				      .polling = perf_status(perf),
				      .history_gap = recorder_open_gap(
					      store_recorder(manager_store(manager))),
				      .pid = getpid() };

	snprintf(facts.port.text, sizeof(facts.port.text), "%s", port_name);
	if (manager_snapshot(manager))
		view_set_snapshot(view, manager_snapshot(manager));
	if (perf_counters(perf))
		view->counters = counter_table_ref(perf_counters(perf));
	view->as_of_ms = now_ms;
	view->config = config_ref(manager_config(manager));
	view->database = lr_format("%s/" STORE_FILE_NAME, view->config->state_dir);
	view->daemon = lr_copy(&facts, 1, sizeof(facts));
	view->intent = intent_ref(store_intent(manager_store(manager)));
	view->drains = lr_copy(intent->drains, intent->drain_count, sizeof(*intent->drains));
	view->drain_count = intent->drain_count;
	view->manager_count = manager_peers(manager, &view->managers);
}
