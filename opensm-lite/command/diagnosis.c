/* The result of `diag`. */
#include "command/answers.h"
#include "diag/diag.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const severities[] = { "warning", "error" };

static json_t *describe_case(const struct finding_case *found)
{
	json_t *places = json_array();

	for (uint32_t i = 0; i < found->place_count; i++) {
		json_t *place = json_named(&found->places[i].node);

		json_object_set_new(place, "port", json_integer(found->places[i].port));
		json_array_append_new(places, place);
	}
	return json_pack("{s:o, s:o}", "text", json_text(found->text), "places", places);
}

static json_t *describe_finding(const struct finding *finding)
{
	const struct check *check = &finding->check;
	json_t *cases = json_array();

	for (uint32_t i = 0; i < LR_MIN(finding->count, MAX_CASES); i++)
		json_array_append_new(cases, describe_case(&finding->cases[i]));
	return json_pack("{s:s, s:s, s:s, s:s, s:i, s:o}", "check", check->name, "severity",
			 severities[check->severity], "summary", check->summary, "remedy",
			 check->remedy, "count", finding->count, "cases", cases);
}

static json_t *describe_diagnosis(const struct diagnosis *diagnosis,
				  const struct lr_topology *topology)
{
	json_t *checked = json_array(), *findings = json_array();
	int errors = 0;

	for (uint32_t i = 0; i < diagnosis->checked_count; i++)
		json_array_append_new(checked, json_string(diagnosis->checked[i]));
	for (uint32_t i = 0; i < diagnosis->finding_count; i++) {
		json_array_append_new(findings, describe_finding(&diagnosis->findings[i]));
		errors += diagnosis->findings[i].check.severity == SEVERITY_ERROR;
	}

	int warnings = (int)diagnosis->finding_count - errors;
	const char *verdict = errors ? "problems" : warnings ? "warnings" : "healthy";
	json_t *result = json_pack("{s:s, s:i, s:i}", "verdict", verdict, "errors", errors,
				   "warnings", warnings);

	json_add_counts(result, topology);
	json_object_set_new(result, "checked", checked);
	json_object_set_new(result, "findings", findings);
	return result;
}

static json_t *list_managers(const struct view *view)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < view->manager_count; i++) {
		const struct manager_record *manager = &view->managers[i];
		const char *state = manager->answers ? sm_state_name(manager->state) : "silent";

		json_array_append_new(list, json_pack("{s:s, s:o, s:s, s:i}", "where",
						      manager_label(view->topology, manager).text,
						      "guid", json_guid(manager->guid), "state",
						      state, "priority", manager->priority));
	}
	return list;
}

int query_diag(const struct view *view, const struct request *request, json_t **result,
	       struct lr_error *error)
{
	struct view shown = *view;

	shown.hides_partitions = request->rank == RANK_GUEST;

	struct diagnosis diagnosis = diag_examine(&shown);

	(void)error;
	*result = describe_diagnosis(&diagnosis, view->topology);
	if (view->snapshot->details)
		json_object_set_new(*result, "managers", list_managers(view));
	json_object_set_new(*result, "unjudged", json_gaps(&diagnosis.unjudged));
	if (request->picture)
		json_object_set_new(*result, "picture",
				    json_picture(view->topology, view->snapshot->routes));
	if (request->picture && view->daemon)
		json_add_missing_picture(json_object_get(*result, "picture"), view);
	if (request->picture && view->daemon && view->counters)
		json_object_set_new(json_object_get(*result, "picture"), "measured",
				    json_measured(view->topology, view->counters));
	diagnosis_clear(&diagnosis);
	return 0;
}

static struct place read_place(const json_t *object)
{
	struct place place = { .node.guid = json_guid_at(object, "guid"),
			       .port = (uint8_t)json_number_at(object, "port") };

	snprintf(place.node.name, LR_NAME_SIZE, "%s", json_text_at(object, "name"));
	for (enum lr_node_type type = LR_NODE_CA; type <= LR_NODE_ROUTER; type++)
		if (!strcmp(json_text_at(object, "type"), node_type_name(type)))
			place.node.type = type;
	return place;
}

static void read_finding(const json_t *object, struct diagnosis *diagnosis)
{
	bool is_error = !strcmp(json_text_at(object, "severity"), severities[SEVERITY_ERROR]);
	struct check check = { json_text_at(object, "check"),
			       is_error ? SEVERITY_ERROR : SEVERITY_WARNING,
			       json_text_at(object, "summary"), json_text_at(object, "remedy") };
	const json_t *place;
	size_t j;

	for (size_t i = 0; i < (size_t)json_number_at(object, "count"); i++) {
		const json_t *one = json_array_get(json_object_get(object, "cases"), i);
		struct finding_case *found =
			findings_add(diagnosis, &check, "%s", json_text_at(one, "text"));

		json_array_foreach (json_object_get(one, "places"), j, place)
			places_put(found, read_place(place));
	}
}

/* The asker does this, since the daemon neither opens nor parses a file of anyone else's. */
void json_add_expected(json_t *result, const struct lr_topology *expected,
		       const struct lr_topology *topology)
{
	struct diagnosis diagnosis = { 0 };
	const json_t *entry;
	size_t i;

	json_array_foreach (json_object_get(result, "checked"), i, entry)
		findings_checked(&diagnosis, json_string_value(entry));
	json_array_foreach (json_object_get(result, "findings"), i, entry)
		read_finding(entry, &diagnosis);
	diag_expect(&diagnosis, expected, topology);
	json_merge(result, describe_diagnosis(&diagnosis, topology));
	diagnosis_clear(&diagnosis);
}
