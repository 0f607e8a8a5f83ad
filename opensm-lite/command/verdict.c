/* What the verifier and the scorer found. */
#include "command/render.h"

static json_t *json_violation(const struct lr_topology *topology,
			      const struct lr_violation *violation)
{
	static const char *const kinds[] = { [LR_BLACK_HOLE] = "black_hole",
					     [LR_FORWARDING_LOOP] = "forwarding_loop",
					     [LR_CREDIT_LOOP] = "credit_loop" };
	json_t *path = json_array();

	for (uint32_t i = 0; i < violation->channel_count; i++) {
		json_t *hop = json_port(topology, violation->channels[i].port);

		json_object_set_new(hop, "vl", json_integer(violation->channels[i].vl));
		json_array_append_new(path, hop);
	}
	return json_pack("{s:s, s:s, s:o, s:o}", "kind", kinds[violation->kind], "severity",
			 violation->refusal ? "error" : "warning", "text",
			 json_text(violation->text), "path", path);
}

void json_add_verdict(json_t *object, const struct lr_topology *topology,
		      const struct lr_verdict *verdict)
{
	json_t *violations = json_array();

	for (uint32_t i = 0; i < verdict->violation_count; i++)
		json_array_append_new(violations,
				      json_violation(topology, &verdict->violations[i]));
	json_merge(object,
		   json_pack("{s:b, s:I, s:I, s:b, s:b, s:b, s:o}", "verified", verdict->verified,
			     "unreachable", (json_int_t)verdict->unreachable, "unreachable_switch",
			     (json_int_t)verdict->unreachable_switch, "forwarding_loop",
			     verdict->forwarding_loop, "credit_loop", verdict->credit_loop,
			     "credit_loop_switch", verdict->credit_loop_switch, "faults",
			     violations));
}

json_t *json_score(const struct lr_routes *routes, const struct lr_score_options *options)
{
	struct lr_score score;

	lr_score_with(routes, options, &score);

	json_t *object = json_pack("{s:f, s:i, s:f, s:f, s:I, s:f}", "mean_hops", score.mean_hops,
				   "max_hops", score.max_hops, "stretch", score.stretch,
				   "mean_load", score.mean_load, "max_load",
				   (json_int_t)score.max_load, "ebb", score.ebb);

	if (routes->host_order_count || score.shift_bw > 0)
		json_object_set_new(object, "shift_bw", json_real(score.shift_bw));
	lr_score_clear(&score);
	return object;
}
