/* How things of the fabric appear in JSON. */
#ifndef COMMAND_RENDER_H
#define COMMAND_RENDER_H

#include "base/json.h"
#include "libroute/proof/verify.h"
#include "libroute/tables/score.h"
#include "model/view.h"

json_t *json_guid(uint64_t guid);
/* What `write_text` prints of the topology, as a string. */
json_t *json_written(const struct lr_topology *topology,
		     void (*write_text)(FILE *file, const struct lr_topology *topology));
json_t *json_named(const struct lr_node *node);			      /* name, guid, type */
json_t *json_node(const struct lr_topology *topology, uint32_t node); /* the same */
json_t *json_port(const struct lr_topology *topology, uint32_t port); /* those, and port */
/* Those, port_guid and lid. The end must be present. */
json_t *json_end(const struct lr_topology *topology, uint32_t end);
/* As json_port, or json_node for port 0; of a node that is forgotten, with "" for name and type. */
json_t *json_place(const struct view *view, uint64_t node_guid, uint8_t port);
/* Adds switches, end_ports, hosts and cables. */
void json_add_counts(json_t *object, const struct lr_topology *topology);
/* Adds `verified`, the counts of unreachable pairs, the kinds of loop, and `faults`. */
void json_add_verdict(json_t *object, const struct lr_topology *topology,
		      const struct lr_verdict *verdict);
/* Scores the routes, which takes a moment. */
json_t *json_score(const struct lr_routes *routes, const struct lr_score_options *options);
/* What `auto` measured before it chose; `routes` may be NULL. */
json_t *json_compared(const struct lr_routes *routes);
/* Adds `partitions` and `pkey_tables` if a file defines them; `sl2vl` and `vlarb` if in use. */
void json_add_policy_tables(json_t *object, const struct policy *policy,
			    const struct lr_routes *routes, bool with_partitions);
/* The member `unjudged` of a verdict. */
json_t *json_gaps(const struct lr_gaps *gaps);

/* What a drawing needs: switches, levels, end ports, cables and, with `routes`, their loads. */
json_t *json_picture(const struct lr_topology *topology, const struct lr_routes *routes);
/*
 * Adds a daemon's `missing`. Its `nodes` are numbered on from the picture's, and have since_ms and
 * planned. Its `cables` are [node, port, node, port, since_ms, planned]. Levels and families become
 * those of the whole fabric, so that nothing changes its place.
 */
void json_add_missing_picture(json_t *picture, const struct view *view);
/* The picture's `measured`: traffic, waits and errors, in the order of its cables. */
json_t *json_measured(const struct lr_topology *topology, const struct counter_table *table);
/* Adds to the result of `diag` how the cabling differs from what is expected. */
void json_add_expected(json_t *result, const struct lr_topology *expected,
		       const struct lr_topology *topology);

#endif
