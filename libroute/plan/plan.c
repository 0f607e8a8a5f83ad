#include "libroute/plan/plan.h"

#include "libroute/plan/address.h"
#include "libroute/plan/writes.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

/* The arguments, none of them NULL. */
struct problem {
	const struct lr_policy *policy;
	const struct lr_installed *installed;
	const struct lr_plan_options *options;
};

static struct lr_proof_options proof_of(const struct problem *problem)
{
	return (struct lr_proof_options){ .manager_guid = problem->policy->manager_guid,
					  .policy_sls = problem->policy->sls,
					  .threads = problem->options->threads };
}

static struct lr_route_request route_request(const struct problem *problem,
					     struct lr_topology *topology)
{
	const struct lr_policy *policy = problem->policy;
	const struct lr_plan_options *options = problem->options;

	return (struct lr_route_request){ .topology = topology,
					  .engines = policy->engines,
					  .fall_back = policy->fall_back,
					  .root_guids = policy->root_guids,
					  .root_count = policy->root_count,
					  .options = policy->engine_options,
					  .proof = proof_of(problem),
					  .qos = policy->qos,
					  .timeout_ms = policy->engine_timeout_ms,
					  .in_process = policy->in_process,
					  .replay_dir = options->replay_dir,
					  .cancel = options->cancel,
					  .replayed = options->replayed,
					  .log = options->log,
					  .progress = options->progress,
					  .context = options->context };
}

static int route_unicast(struct lr_plan *plan, const struct problem *problem,
			 struct lr_error *error)
{
	const struct lr_installed *installed = problem->installed;
	const struct lr_plan_options *options = problem->options;
	struct lr_update_request request = { .route = route_request(problem, plan->topology),
					     .room = options->room };
	struct lr_update update;

	if (options->fresh && options->fresh->topology == plan->topology)
		request.fresh = options->fresh->routes;
	if (options->mode != LR_FRESH) {
		request.route.installed = installed->routes;
		request.baseline = installed->baseline;
		request.stopgap = installed->stopgap;
		request.inherited = installed->inherited;
	}
	if (options->mode == LR_CONVERGE) {
		request.step = lr_course_tables(options->course, options->steps_done,
						installed->routes, plan->topology);
		if (!request.step)
			return lr_fail(error, -EAGAIN, "the fabric is not as it was");
	}

	int status = lr_update_routes(&request, &update, error);

	lr_routes_unref(request.step);
	plan->stopgap = update.stopgap;
	plan->kind = update.kind;
	plan->routes = update.routes;
	plan->baseline = update.baseline;
	plan->verdict = update.verdict;
	/* For its warnings, which belong to the plan that it came in. */
	if (request.fresh && request.fresh == plan->routes &&
	    options->fresh->verdict.violation_count)
		lr_verify(plan->routes, &request.route.proof, &plan->verdict);
	return status;
}

/* Unicast must not wait for multicast, so the lack of trees is only a shortfall. */
static void route_multicast(struct lr_plan *plan, const struct problem *problem)
{
	const struct lr_installed *installed = problem->installed;
	struct lr_error cause;
	int status = !problem->policy->group_count
			     ? 0
			     : lr_route_multicast(plan->routes, problem->policy->groups,
						  problem->policy->group_count,
						  installed->multicast ? installed->multicast
								       : installed->mfts,
						  &plan->multicast, &cause);

	if (!plan->multicast)
		plan->multicast = lr_multicast_new(plan->topology, NULL, 0);
	if (status) {
		plan->shortfall = status;
		plan->shortfall_reason = cause;
	}
}

static int keep_routes(struct lr_plan *plan, struct lr_topology *topology,
		       const struct problem *problem, struct lr_error *error)
{
	const struct lr_installed *installed = problem->installed;
	struct lr_proof_options proof = proof_of(problem);

	if (!installed->routes || installed->routes->topology != topology)
		return lr_fail(error, -EINVAL, "no tables of this topology are installed");
	plan->topology = lr_topology_ref(topology);
	plan->kind = LR_UPDATE_KEPT;
	plan->routes = lr_routes_ref(installed->routes);
	plan->baseline = lr_routes_ref(installed->baseline ? installed->baseline : plan->routes);
	plan->stopgap = installed->stopgap ? lr_routes_ref(installed->stopgap) : NULL;
	plan->written = lr_routes_ref(installed->written ? installed->written : plan->routes);
	proof.multicast = installed->multicast;
	if (problem->options->mode == LR_VERIFY_ONLY) {
		lr_verify(plan->routes, &proof, &plan->verdict);
		return 0;
	}
	route_multicast(plan, problem);
	if (!lr_trees_need_no_writes(plan, installed))
		return lr_fail(error, -EAGAIN, "the trees would loop with a table that is stuck");
	return 0;
}

static int solve(struct lr_plan *plan, struct lr_topology *topology, const struct problem *problem,
		 struct lr_error *error)
{
	const struct lr_plan_options *options = problem->options;

	if (options->mode == LR_VERIFY_ONLY || options->mode == LR_MULTICAST_ONLY)
		return keep_routes(plan, topology, problem, error);

	int status = lr_plan_ports(plan, topology, problem->policy, problem->installed,
				   options->flags, error);

	if (status || options->mode == LR_LIDS_ONLY)
		return status;
	status = route_unicast(plan, problem, error);
	if (status)
		return status;
	route_multicast(plan, problem);
	if (options->flags & LR_WITHOUT_WRITES) {
		plan->written = lr_routes_ref(plan->routes);
		return 0;
	}
	status = lr_plan_writes(plan, problem->policy, problem->installed, error);
	if (!status && options->mode == LR_CONVERGE &&
	    (plan->shortfall || lr_plan_drops_packets(plan, problem->installed)))
		return lr_fail(error, -EAGAIN, "the next step would drop packets");
	return status;
}

int lr_plan_make(struct lr_topology *topology, const struct lr_policy *policy,
		 const struct lr_installed *installed, const struct lr_plan_options *options,
		 struct lr_plan **plan, struct lr_error *error)
{
	struct problem problem = { policy ? policy : &(struct lr_policy){ 0 },
				   installed ? installed : &(struct lr_installed){ 0 },
				   options ? options : &(struct lr_plan_options){ 0 } };
	struct lr_plan *made = lr_alloc(1, sizeof(*made));
	struct lr_error cause;

	atomic_init(&made->references, 1);

	int status = solve(made, topology, &problem, &cause);

	*plan = status ? NULL : made;
	if (!status && made->multicast)
		made->given_way =
			lr_find_given_way(made->written, made->multicast,
					  lr_policy_drains(problem.policy), &made->given_way_count);
	if (!status) {
		made->installed = (struct lr_installed){ .routes = made->routes,
							 .baseline = made->baseline,
							 .stopgap = made->stopgap,
							 .written = made->written,
							 .multicast = made->multicast };
		return 0;
	}
	*error = cause;
	if (problem.options->refused) {
		*problem.options->refused = made->verdict;
		problem.options->refused->verified = false;
		made->verdict = (struct lr_verdict){ 0 };
	}
	lr_plan_unref(made);
	return status;
}

int lr_plan_course(const struct lr_policy *policy, const struct lr_installed *installed,
		   const struct lr_plan_options *options, struct lr_course **course,
		   struct lr_error *error)
{
	struct problem problem = { policy, installed, options };
	struct lr_course_request request = {
		.route = route_request(&problem, installed->routes->topology),
		.fresh = options->fresh ? options->fresh->routes : NULL,
		.groups = policy->groups,
		.group_count = policy->group_count,
		.multicast = installed->multicast,
		.least_gain = options->least_gain,
		.max_writes = options->max_writes,
	};

	request.route.installed = installed->routes;
	return lr_course_plot(&request, course, error);
}

struct lr_plan *lr_plan_judge(struct lr_routes *routes, struct lr_multicast *multicast)
{
	struct lr_installed installed = { .routes = routes, .multicast = multicast };
	struct lr_plan *plan;
	struct lr_error error;

	lr_plan_make(routes->topology, NULL, &installed,
		     &(struct lr_plan_options){ .mode = LR_VERIFY_ONLY }, &plan, &error);
	assert(plan);
	return plan;
}

struct lr_plan *lr_plan_ref(struct lr_plan *plan)
{
	atomic_fetch_add(&plan->references, 1);
	return plan;
}

void lr_plan_unref(struct lr_plan *plan)
{
	if (!plan || atomic_fetch_sub(&plan->references, 1) != 1)
		return;
	lr_transition_clear(&plan->transition);
	lr_verdict_clear(&plan->verdict);
	lr_multicast_unref(plan->multicast);
	lr_routes_unref(plan->written);
	lr_routes_unref(plan->baseline);
	lr_routes_unref(plan->stopgap);
	lr_routes_unref(plan->routes);
	lr_topology_unref(plan->topology);
	free(plan->given_way);
	free(plan->left_out);
	free(plan);
}
