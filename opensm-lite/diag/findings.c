#include "diag/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_TEXT = 4096, MAX_PLACES = 32 };

static const char *const severities[] = { "warning", "error" };

static bool member_is(const json_t *object, const char *key, const char *text)
{
	return !strcmp(json_text_at(object, key), text);
}

json_t *findings_new(const struct lr_topology *topology)
{
	json_t *diagnosis = json_pack("{s:n, s:i, s:i}", "verdict", "errors", 0, "warnings", 0);

	json_add_counts(diagnosis, topology);
	json_object_set_new(diagnosis, "checked", json_array());
	json_object_set_new(diagnosis, "findings", json_array());
	return diagnosis;
}

void findings_checked(json_t *diagnosis, const char *check)
{
	json_array_append_new(json_object_get(diagnosis, "checked"), json_string(check));
}

void findings_drop(json_t *diagnosis, const char *check)
{
	json_t *findings = json_object_get(diagnosis, "findings");
	json_t *checked = json_object_get(diagnosis, "checked"), *name = json_string(check);

	for (size_t i = json_array_size(findings); i--;)
		if (member_is(json_array_get(findings, i), "check", check))
			json_array_remove(findings, i);
	for (size_t i = json_array_size(checked); i--;)
		if (json_equal(json_array_get(checked, i), name))
			json_array_remove(checked, i);
	json_decref(name);
}

static bool is_error(const json_t *finding)
{
	return member_is(finding, "severity", severities[SEVERITY_ERROR]);
}

static bool goes_before(const json_t *one, const json_t *other)
{
	if (is_error(one) != is_error(other))
		return is_error(one);
	return strcmp(json_text_at(one, "check"), json_text_at(other, "check")) < 0;
}

void findings_conclude(json_t *diagnosis)
{
	json_t *sorted = json_array(), *finding;
	size_t errors = 0, i;

	json_array_foreach (json_object_get(diagnosis, "findings"), i, finding) {
		size_t at = i;

		while (at && goes_before(finding, json_array_get(sorted, at - 1)))
			at--;
		json_array_insert(sorted, at, finding);
		errors += is_error(finding);
	}

	size_t warnings = json_array_size(sorted) - errors;
	const char *verdict = errors ? "problems" : warnings ? "warnings" : "healthy";

	json_object_update_new(diagnosis, json_pack("{s:s, s:i, s:i, s:o}", "verdict", verdict,
						    "errors", (int)errors, "warnings",
						    (int)warnings, "findings", sorted));
}

static json_t *finding_of(json_t *diagnosis, const struct fault *fault)
{
	json_t *findings = json_object_get(diagnosis, "findings"), *finding;
	size_t i;

	json_array_foreach (findings, i, finding)
		if (member_is(finding, "summary", fault->summary))
			return finding;
	json_array_append_new(
		findings, json_pack("{s:s, s:s, s:s, s:s, s:i, s:[]}", "check", fault->check,
				    "severity", severities[fault->severity], "summary",
				    fault->summary, "remedy", fault->remedy, "count", 0, "cases"));
	return json_array_get(findings, i);
}

json_t *findings_add(json_t *diagnosis, const struct fault *fault, const char *format, ...)
{
	json_t *finding = finding_of(diagnosis, fault);
	json_t *count = json_object_get(finding, "count");
	char text[MAX_TEXT];
	va_list arguments;

	json_integer_set(count, json_integer_value(count) + 1);
	if (json_integer_value(count) > MAX_CASES)
		return NULL;
	va_start(arguments, format);
	if (vsnprintf(text, sizeof(text), format, arguments) >= MAX_TEXT)
		memcpy(text + MAX_TEXT - sizeof("..."), "...", sizeof("..."));
	va_end(arguments);

	json_t *one = json_pack("{s:o, s:[]}", "text", json_text(text), "places");

	json_array_append_new(json_object_get(finding, "cases"), one);
	return json_object_get(one, "places");
}

void places_add(json_t *places, const struct lr_topology *topology, uint32_t port)
{
	if (places && json_array_size(places) < MAX_PLACES)
		json_array_append_new(places, json_port(topology, port));
}

void places_add_cable(json_t *places, const struct lr_topology *topology, uint32_t port)
{
	places_add(places, topology, port);
	if (topology->ports[port].peer != LR_NONE)
		places_add(places, topology, topology->ports[port].peer);
}

struct phrase cable_phrase(const struct lr_topology *topology, uint32_t port)
{
	uint32_t peer = topology->ports[port].peer;
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%s%s%s", lr_port_label(topology, port).text,
		 peer == LR_NONE ? "" : " -- ",
		 peer == LR_NONE ? "" : lr_port_label(topology, peer).text);
	return phrase;
}
