/*
 * The planner of opensm-lite as a library: read a fabric, route it, prove the routes and score
 * them. See libroute(3).
 *
 * A function that returns int gives 0, or a negative errno with the reason in `error`.
 */
#ifndef LIBROUTE_PUBLIC_ROUTE_H
#define LIBROUTE_PUBLIC_ROUTE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Says what is wrong, where, and what to do. */
struct lr_error {
	char text[1024];
};

/* Topologies and plans are immutable and counted. Every unref and free takes NULL. */
struct lr_topology;
struct lr_plan;
struct lr_installed;
struct lr_policy;
struct lr_plan_options;
struct lr_score;

int lr_topology_read(const char *path, struct lr_topology **topology, struct lr_error *error);
int lr_generate(const char *description, uint64_t seed, struct lr_topology **topology,
		struct lr_error *error);
/* What is left when the node or cable of that name fails. */
int lr_topology_without(const struct lr_topology *whole, const char *name,
			struct lr_topology **rest, struct lr_error *error);
/* As ibnetdiscover prints it, from a host on, where ibsim attaches its clients. */
void lr_topology_write(FILE *file, const struct lr_topology *topology);
struct lr_topology *lr_topology_ref(struct lr_topology *topology);
void lr_topology_unref(struct lr_topology *topology);

struct lr_policy *lr_policy_new(void);
int lr_policy_set(struct lr_policy *policy, const char *key, const char *value,
		  struct lr_error *error);
void lr_policy_free(struct lr_policy *policy);

#define LR_PLAN_AFRESH 1 /* call the engine even where the installed tables could be repaired */

struct lr_plan_options *lr_plan_options_new(uint32_t flags, uint32_t threads);
void lr_plan_options_free(struct lr_plan_options *options);

/* `policy`, `installed` and `options` may each be NULL. After a failure, `*plan` is NULL. */
int lr_plan_make(struct lr_topology *topology, const struct lr_policy *policy,
		 const struct lr_installed *installed, const struct lr_plan_options *options,
		 struct lr_plan **plan, struct lr_error *error);
/* Judges table dumps. That they fail the proof is no failure: see lr_plan_verified. */
int lr_plan_read(const struct lr_topology *topology, const char *path, struct lr_plan **plan,
		 struct lr_error *error);
struct lr_plan *lr_plan_ref(struct lr_plan *plan);
void lr_plan_unref(struct lr_plan *plan);

/* The pointers that these return are valid as long as the plan is. */
struct lr_topology *lr_plan_topology(const struct lr_plan *plan);
const struct lr_installed *lr_plan_installed(const struct lr_plan *plan);
const char *lr_plan_engine(const struct lr_plan *plan);
bool lr_plan_verified(const struct lr_plan *plan);
const char *lr_plan_violation(const struct lr_plan *plan, uint32_t index); /* NULL past the last */
uint32_t lr_plan_write_count(const struct lr_plan *plan);
uint32_t lr_plan_wave_count(const struct lr_plan *plan);
int lr_plan_dump(const struct lr_plan *plan, const char *name, FILE *file, struct lr_error *error);

struct lr_score *lr_plan_score(const struct lr_plan *plan);
double lr_score_get(const struct lr_score *score, const char *name); /* NaN if there is no such */
void lr_score_free(struct lr_score *score);

/* Where a packet leaves a node. It may gain members at its end. */
struct lr_step {
	const char *name;
	uint64_t node_guid;
	uint32_t port;
	uint32_t vl;
	uint32_t mtu; /* bytes */
	uint32_t mbps;
};

/* Visits each step of the path between two named ports. -EHOSTUNREACH if it does not arrive. */
int lr_plan_walk(const struct lr_plan *plan, const char *from, const char *to,
		 void (*visit)(void *context, const struct lr_step *step), void *context,
		 struct lr_error *error);

#ifdef __cplusplus
}
#endif

#endif
