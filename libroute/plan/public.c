/* What <libroute/route.h> offers beyond the planner's own functions: its structs are opaque. */
#include "libroute/formats/dumps.h"
#include "libroute/formats/lfts.h"
#include "libroute/plan/outage.h"
#include "libroute/plan/plan.h"
#include "libroute/tables/score.h"
#include "libroute/tables/walk.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

int lr_topology_without(const struct lr_topology *whole, const char *name,
			struct lr_topology **rest, struct lr_error *error)
{
	struct lr_victims victims;
	int status = lr_name_victims(whole, &name, 1, &victims, error);

	*rest = status ? NULL : lr_topology_after(whole, victims.items, victims.count, 0);
	free(victims.items);
	if (status || (*rest)->end_count)
		return status;
	lr_topology_unref(*rest);
	*rest = NULL;
	return lr_fail(error, -EINVAL, "without %.200s, nothing is left of the fabric", name);
}

struct lr_plan_options *lr_plan_options_new(uint32_t flags, uint32_t threads)
{
	struct lr_plan_options options = { .mode = flags & LR_PLAN_AFRESH ? LR_FRESH : LR_REPAIR,
					   .threads = threads };

	return lr_copy(&options, 1, sizeof(options));
}

void lr_plan_options_free(struct lr_plan_options *options)
{
	free(options);
}

int lr_plan_read(const struct lr_topology *topology, const char *path, struct lr_plan **plan,
		 struct lr_error *error)
{
	struct lr_routes *routes = NULL;
	struct lr_multicast *multicast = NULL;
	struct lr_remarks remarks;
	int status = lr_read_routes(path, topology, &routes, &multicast, &remarks, error);

	*plan = status ? NULL : lr_plan_judge(routes, multicast);
	lr_multicast_unref(multicast);
	lr_routes_unref(routes);
	return status;
}

struct lr_topology *lr_plan_topology(const struct lr_plan *plan)
{
	return plan->topology;
}

const struct lr_installed *lr_plan_installed(const struct lr_plan *plan)
{
	return &plan->installed;
}

const char *lr_plan_engine(const struct lr_plan *plan)
{
	return plan->routes->engine;
}

bool lr_plan_verified(const struct lr_plan *plan)
{
	return plan->verdict.verified;
}

const char *lr_plan_violation(const struct lr_plan *plan, uint32_t index)
{
	return index < plan->verdict.violation_count ? plan->verdict.violations[index].text : NULL;
}

uint32_t lr_plan_write_count(const struct lr_plan *plan)
{
	return plan->transition.wave_count
		       ? plan->transition.first_write[plan->transition.wave_count]
		       : 0;
}

uint32_t lr_plan_wave_count(const struct lr_plan *plan)
{
	return plan->transition.wave_count;
}

int lr_plan_dump(const struct lr_plan *plan, const char *name, FILE *file, struct lr_error *error)
{
	struct lr_dump dump = { .routes = plan->routes, .multicast = plan->multicast };
	enum lr_dump_file which = 0;

	while (which < LR_DUMP_FILES && strcmp(lr_dump_formats[which].name, name) != 0)
		which++;
	if (which == LR_DUMP_FILES)
		return lr_fail(error, -ENOENT, "no dump is called \"%.80s\": see libroute(3)",
			       name);
	if (!lr_dump_applies(&dump, which))
		return lr_fail(error, -ENODATA, "these routes have nothing for %s", name);
	lr_dump_formats[which].write_text(file, &dump);
	if (fflush(file) || ferror(file))
		return lr_fail(error, -EIO, "cannot write %s: %s", name, strerror(errno));
	return 0;
}

struct lr_score *lr_plan_score(const struct lr_plan *plan)
{
	struct lr_score *score = lr_alloc(1, sizeof(*score));

	lr_score(plan->routes, 0, score);
	return score;
}

double lr_score_get(const struct lr_score *score, const char *name)
{
	const struct {
		const char *name;
		double value;
	} figures[] = {
		{ "pairs", (double)score->pairs },
		{ "mean_hops", score->mean_hops },
		{ "max_hops", score->max_hops },
		{ "stretch", score->stretch },
		{ "max_load", (double)score->max_load },
		{ "mean_load", score->mean_load },
		{ "ebb", score->ebb },
		{ "shift_bw", score->shift_bw },
	};

	for (size_t i = 0; i < LR_COUNT(figures); i++)
		if (!strcmp(figures[i].name, name))
			return figures[i].value;
	return NAN;
}

void lr_score_free(struct lr_score *score)
{
	if (score)
		lr_score_clear(score);
	free(score);
}

int lr_plan_walk(const struct lr_plan *plan, const char *from, const char *to,
		 void (*visit)(void *context, const struct lr_step *step), void *context,
		 struct lr_error *error)
{
	const struct lr_topology *topology = plan->topology;
	struct lr_path path = { .room = topology->switch_count + 1 };
	int status = lr_name_end(topology, from, &path.from, error);

	if (!status)
		status = lr_name_end(topology, to, &path.to, error);
	if (status)
		return status;
	path.dlid = lr_path_dlid(plan->routes, path.from, path.to);
	path.sl = lr_path_sl(plan->routes, path.from, path.to);
	path.hops = lr_alloc(path.room, sizeof(*path.hops));
	lr_walk(&(struct lr_walker){ .topology = topology, .routes = plan->routes }, &path);
	for (const struct lr_hop *hop = path.hops; hop < path.hops + path.hop_count; hop++) {
		const struct lr_port *port = &topology->ports[hop->port];
		const struct lr_node *node = &topology->nodes[port->node];

		visit(context, &(struct lr_step){ node->name, node->guid, port->number, hop->vl,
						  hop->mtu, hop->mbps });
	}
	free(path.hops);
	if (path.fate == LR_ARRIVES)
		return 0;
	return lr_fail(error, -EHOSTUNREACH, "a packet from %s does not reach %s",
		       lr_end_label(topology, path.from).text,
		       lr_end_label(topology, path.to).text);
}
