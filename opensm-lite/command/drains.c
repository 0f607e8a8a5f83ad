/* The list of drains, and orders to drain and undrain with what they cost. */
#include "command/answers.h"
#include "libroute/tables/score.h"
#include "libroute/topology/names.h"
#include "model/absences.h"
#include "plan/request.h"
#include "store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Returns whether all are in force under that plan, which may be NULL. */
static bool add_drains(const struct view *view, const struct lr_plan *plan,
		       const struct drain_record *drains, uint32_t count, bool configured,
		       json_t *list)
{
	bool all = true;

	for (const struct drain_record *drain = drains; count--; drain++) {
		json_t *entry = json_place(view, drain->node_guid, drain->port);
		bool in_force = drain_is_in_force(plan, drain->node_guid, drain->port);

		json_merge(entry, json_pack("{s:b, s:b, s:b, s:o}", "configured", configured,
					    "in_force", in_force, "gave_way",
					    drain_gave_way(plan, drain->node_guid, drain->port),
					    "reason", json_text(drain->reason)));
		if (!configured)
			json_object_set_new(entry, "since_ms", json_integer(drain->since_ms));
		json_array_append_new(list, entry);
		all &= in_force;
	}
	return all;
}

json_t *json_drains(const struct view *view)
{
	const struct lr_plan *plan = view->snapshot ? view->snapshot->plan : NULL;
	json_t *list = json_array();

	add_drains(view, plan, view->drains, view->drain_count, false, list);
	if (view->config)
		add_drains(view, plan, view->config->drains, view->config->drain_count, true, list);
	return list;
}

int query_drains(const struct view *view, const struct request *request, json_t **result,
		 struct lr_error *error)
{
	(void)request;
	(void)error;
	*result = json_pack("{s:o}", "drains", json_drains(view));
	return 0;
}

static struct drain_setting setting_of(const struct view *view)
{
	return (struct drain_setting){ view->topology,
				       view->snapshot ? view->snapshot->local_end : LR_NONE,
				       view->config, view->intent };
}

static int add_to_order(struct drain_order *order, const struct drain_record *drain,
			struct lr_error *error)
{
	if (order->count == MOST_DRAINS)
		return lr_fail(error, -E2BIG, "at most %d things can be named", MOST_DRAINS);
	if (!order->drains)
		order->drains = lr_alloc(MOST_DRAINS, sizeof(*drain));
	order->drains[order->count++] = *drain;
	return 0;
}

/* Adds what a name stands for, as copies of `drain`. A cable that is drained keeps its end. */
static int add_picked(struct drain_order *order, const struct view *view,
		      const struct expected *expected, const char *name, struct drain_record drain,
		      struct lr_error *error)
{
	const struct lr_topology *topology = expected->topology;
	struct lr_target *targets;
	uint32_t count;
	int failure = lr_names_pick(expected->names, name, &targets, &count, error);

	for (uint32_t i = 0; !failure && i < count; i++) {
		uint64_t guid = topology->nodes[targets[i].node].guid;
		const struct roster_node *known = roster_find(expected->roster, guid);

		drain.node_guid = known && known->successor ? known->successor : guid;
		drain.port =
			targets[i].port == LR_NONE ? 0 : topology->ports[targets[i].port].number;

		const struct drain_record *held =
			drain_find(topology, view->drains, view->drain_count, &drain, false);

		if (held) {
			drain.node_guid = held->node_guid;
			drain.port = held->port;
		}
		if (!drain_find(topology, order->drains, order->count, &drain, false))
			failure = add_to_order(order, &drain, error);
	}
	free(targets);
	return failure;
}

/* Force covers the hosts that are missing too, or their return would make the drain give way. */
static void settle_as_expected(struct drain_order *order, struct drain_setting setting,
			       const struct lr_topology *expected)
{
	setting.local_end = lr_find_end(expected, setting.topology->ends[setting.local_end].guid);
	setting.topology = expected;
	drain_order_settle(order, &setting);
}

int target_of_drain(const struct view *view, const struct request *request, struct change *change,
		    struct lr_error *error)
{
	const char *reason = request->reason ? request->reason : "";
	struct drain_record drain = { .since_ms = view->as_of_ms };
	struct drain_setting setting = setting_of(view);

	if (strlen(reason) >= sizeof(drain.reason))
		return lr_fail(error, -EINVAL, "a reason may have at most %zu bytes",
			       sizeof(drain.reason) - 1);
	if (setting.local_end == LR_NONE)
		return lr_fail(error, -EAGAIN, "the fabric has not been discovered yet");
	lr_clean_text(drain.reason, sizeof(drain.reason), reason, strlen(reason));

	struct expected all = expected_open(view, true), current = expected_open(view, false);
	int failure = 0;

	change->drains.force = request->force;
	for (uint32_t i = 0; !failure && i < request->targets.count; i++) {
		const char *name = request->targets.items[i];

		failure = add_picked(&change->drains, view, &current, name, drain, error);
		if (failure == -ENOENT)
			failure = add_picked(&change->drains, view, &all, name, drain, error);
	}
	if (!failure && request->force)
		settle_as_expected(&change->drains, setting, current.topology);
	expected_close(&all);
	expected_close(&current);
	if (!failure)
		drain_order_settle(&change->drains, &setting);
	return failure;
}

static void add_max_load(json_t *result, const char *key, const struct lr_plan *plan)
{
	if (plan)
		json_object_set_new(
			result, key,
			json_pack("{s:I}", "max_load",
				  (json_int_t)lr_max_load(plan->topology,
							  lr_routes_loads(plan->written), 0)));
}

/* Scripts that name one thing find it at the top. */
static json_t *start_result(const struct view *view, const struct drain_order *order)
{
	return order->count == 1 ? json_place(view, order->drains->node_guid, order->drains->port)
				 : json_object();
}

json_t *json_drain_cost(const struct view *view, const struct drain_order *order)
{
	const struct lr_topology *topology = view->topology;
	struct drain_setting setting = setting_of(view);
	struct lr_cut_off cut_off = drain_order_cost(order, &setting);
	json_t *result = start_result(view, order), *ports = json_array();
	char *hosts = cut_off_hosts(topology, &cut_off);
	bool manager = false;
	struct lr_error refusal;

	for (uint32_t i = 0; i < cut_off.count; i++) {
		json_array_append_new(ports,
				      json_port(topology, topology->ends[cut_off.ends[i]].port));
		manager |= cut_off.ends[i] == setting.local_end;
	}
	json_merge(result,
		   json_pack("{s:i, s:o, s:o, s:b}", "hosts_cut_off", cut_off.count, "cut_off",
			     ports, "host_list", json_text(hosts), "manager_cut_off", manager));
	if (drain_order_check(order, &setting, &refusal))
		json_object_set_new(result, "error", json_text(refusal.text));
	add_max_load(result, "before", view->snapshot->plan);
	free(hosts);
	free(cut_off.ends);
	return result;
}

static void add_outcome(json_t *result, const struct view *view, const struct drain_order *order,
			const struct lr_plan *plan)
{
	json_t *list = json_array();
	bool in_force = add_drains(view, plan, order->drains, order->count, false, list);

	json_merge(result, json_pack("{s:o, s:b}", "drains", list, "in_force", in_force));
	add_max_load(result, "after", plan);
}

void json_add_drained(json_t *result, const struct view *view, const struct change *change)
{
	add_outcome(result, view, &change->drains, view->snapshot->plan);
}

/* As the daemon's next sweep would. */
static int plan_order(const struct view *view, const struct request *request,
		      const struct drain_order *order, struct lr_plan **plan,
		      struct lr_error *error)
{
	const struct lr_plan *installed = view->snapshot->plan;
	struct intent_change change = drain_order_change(order);
	struct intent *intent = intent_apply(intent_ref(view->intent), &change);
	struct lr_policy policy = plan_request(view->config, intent->drains, intent->drain_count);
	struct lr_plan_options options = { .flags = LR_PORTS_AS_FOUND,
					   .threads = view->config->engine_threads,
					   .cancel = request->cancel };
	struct lr_error cause;

	policy.fall_back = true;
	policy.groups = view->groups;
	policy.group_count = view->group_count;
	policy.manager_guid = view->topology->ends[view->snapshot->local_end].guid;

	int failure = lr_plan_make(installed->topology, &policy, &installed->installed, &options,
				   plan, &cause);

	plan_request_clear(&policy);
	intent_unref(intent);
	return failure ? lr_fail(error, -EPERM, "what is left cannot be routed: %s", cause.text)
		       : 0;
}

int query_drain(const struct view *view, const struct request *request, json_t **result,
		struct lr_error *error)
{
	struct change change = { 0 };
	struct lr_plan *plan = NULL;

	if (!view->snapshot->plan)
		return lr_fail(error, -EAGAIN, "this daemon has no routes: ask the master");

	int failure = target_of_drain(view, request, &change, error);

	if (!failure)
		failure = plan_order(view, request, &change.drains, &plan, error);
	if (!failure) {
		*result = json_drain_cost(view, &change.drains);
		add_outcome(*result, view, &change.drains, plan);
		json_object_set_new(*result, "blocks", json_integer(lr_plan_write_count(plan)));
	}
	lr_plan_unref(plan);
	free(change.drains.drains);
	return failure;
}

/* As the list of drains shows one whose node is gone. */
static bool is_spelled(const char *name, const struct drain_record *drain)
{
	char *rest;
	uint64_t guid = strtoull(name, &rest, 16);
	unsigned long port = *rest == ':' || *rest == '/' ? strtoul(rest + 1, &rest, 10) : 0;

	return !*rest && guid == drain->node_guid && port == drain->port;
}

/* Adds the drains that a name fits in that topology. Several need a name that is meant for several.
 */
static int add_held(struct drain_order *order, const struct view *view,
		    const struct lr_topology *topology, struct lr_names *names, const char *name,
		    struct lr_error *error)
{
	struct lr_target *targets;
	uint32_t count, first = order->count;
	int failure = 0;

	lr_names_match(names, name, &targets, &count, error);
	for (uint32_t i = 0; !failure && i < count; i++) {
		uint64_t guid = topology->nodes[targets[i].node].guid;
		const struct roster_node *known = roster_find(&view->intent->roster, guid);
		struct drain_record like = {
			.node_guid = guid,
			.port = targets[i].port == LR_NONE ? 0
							   : topology->ports[targets[i].port].number
		};
		const struct drain_record *held =
			drain_find(topology, view->drains, view->drain_count, &like, false);

		like.node_guid = known ? known->successor : 0;
		if (!held && like.node_guid)
			held = drain_find(topology, view->drains, view->drain_count, &like, false);
		if (held &&
		    !drain_find(NULL, order->drains + first, order->count - first, held, false))
			failure = add_to_order(order, held, error);
	}
	free(targets);
	if (failure || order->count - first < 2)
		return failure;
	failure = lr_names_pick(names, name, &targets, &count, error);
	free(targets);
	return failure;
}

/* What was unplugged before the daemon kept a roster has its name only in the history. */
static int add_former(struct drain_order *order, const struct view *view, const char *name,
		      struct lr_error *error)
{
	uint32_t first = order->count;
	int failure = 0;

	for (uint32_t i = 0; i < view->drain_count && !failure && order->count == first; i++) {
		struct lr_topology *then = NULL;
		struct lr_error unread;

		if ((i && view->drains[i].since_ms == view->drains[i - 1].since_ms) ||
		    store_read_topology(view->database, view->drains[i].since_ms, &then, &unread))
			continue;

		struct lr_names *names = lr_names_new(then);

		failure = add_held(order, view, then, names, name, error);
		lr_names_free(names);
		lr_topology_unref(then);
	}
	return failure;
}

/* A replacement often has the name of the node that it replaced, which only `all` has. */
static int add_undrained(struct drain_order *order, const struct view *view,
			 const struct expected *all, const struct expected *current,
			 const char *name, struct lr_error *error)
{
	uint32_t first = order->count;

	for (uint32_t i = 0; i < view->drain_count; i++)
		if (is_spelled(name, &view->drains[i]))
			return add_to_order(order, &view->drains[i], error);

	int failure =
		all->topology ? add_held(order, view, all->topology, all->names, name, error) : 0;

	if (!failure && order->count == first)
		failure = add_former(order, view, name, error);
	if (failure || order->count > first)
		return failure;
	/* It may be on hold; if not, the manager says why it cannot be undrained. */
	if (current->topology)
		return add_picked(order, view, current, name, (struct drain_record){ 0 }, error);
	return lr_fail(error, -ENOENT,
		       "\"%.128s\" fits none of the drains that ibsmctl drain lists", name);
}

int target_of_undrain(const struct view *view, const struct request *request, struct change *change,
		      struct lr_error *error)
{
	struct expected all = expected_open(view, true), current = expected_open(view, false);
	struct drain_setting setting = setting_of(view);
	int failure = 0;

	change->drains = (struct drain_order){ lr_alloc(MOST_DRAINS, sizeof(struct drain_record)),
					       .undo = true };
	for (uint32_t i = 0; !failure && i < request->targets.count; i++)
		failure = add_undrained(&change->drains, view, &all, &current,
					request->targets.items[i], error);
	expected_close(&all);
	expected_close(&current);
	drain_order_settle(&change->drains, &setting);
	return failure;
}

json_t *json_undrained(const struct view *view, const struct drain_order *order)
{
	json_t *result = start_result(view, order), *list = json_array();

	for (uint32_t i = 0; i < order->count; i++)
		json_array_append_new(
			list, json_place(view, order->drains[i].node_guid, order->drains[i].port));
	json_merge(result, json_pack("{s:o, s:o}", "undrained", list, "away",
				     json_away(view, order->drains, order->count)));
	return result;
}
