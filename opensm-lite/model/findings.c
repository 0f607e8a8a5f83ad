#include "model/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TEXT = 4096, MAX_PLACES = 32 };

static void finding_clear(struct finding *finding)
{
	for (uint32_t i = 0; i < LR_MIN(finding->count, MAX_CASES); i++) {
		free(finding->cases[i].text);
		free(finding->cases[i].places);
	}
	free(finding->cases);
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
	for (uint32_t i = 0; i < diagnosis->finding_count; i++)
		finding_clear(&diagnosis->findings[i]);
	free(diagnosis->findings);
	free(diagnosis->checked);
	*diagnosis = (struct diagnosis){ 0 };
}

void findings_checked(struct diagnosis *diagnosis, const char *name)
{
	for (uint32_t i = 0; i < diagnosis->checked_count; i++)
		if (!strcmp(diagnosis->checked[i], name))
			return;
	diagnosis->checked =
		lr_resize(diagnosis->checked, diagnosis->checked_count + 1, sizeof(name));
	diagnosis->checked[diagnosis->checked_count++] = name;
}

void findings_drop(struct diagnosis *diagnosis, const char *name)
{
	uint32_t findings = 0, checked = 0;

	for (uint32_t i = 0; i < diagnosis->finding_count; i++)
		if (!strcmp(diagnosis->findings[i].check.name, name))
			finding_clear(&diagnosis->findings[i]);
		else
			diagnosis->findings[findings++] = diagnosis->findings[i];
	for (uint32_t i = 0; i < diagnosis->checked_count; i++)
		if (strcmp(diagnosis->checked[i], name) != 0)
			diagnosis->checked[checked++] = diagnosis->checked[i];
	diagnosis->finding_count = findings;
	diagnosis->checked_count = checked;
}

static bool goes_before(const struct check *one, const struct check *other)
{
	if (one->severity != other->severity)
		return one->severity > other->severity;
	return strcmp(one->name, other->name) < 0;
}

static struct finding *finding_of(struct diagnosis *diagnosis, const struct check *check)
{
	uint32_t at = 0;

	for (; at < diagnosis->finding_count; at++)
		if (diagnosis->findings[at].check.summary == check->summary)
			return &diagnosis->findings[at];
	diagnosis->findings =
		lr_resize(diagnosis->findings, ++diagnosis->finding_count, sizeof(struct finding));
	for (; at && goes_before(check, &diagnosis->findings[at - 1].check); at--)
		diagnosis->findings[at] = diagnosis->findings[at - 1];
	diagnosis->findings[at] =
		(struct finding){ *check, 0, lr_alloc(MAX_CASES, sizeof(struct finding_case)) };
	return &diagnosis->findings[at];
}

struct finding_case *findings_add(struct diagnosis *diagnosis, const struct check *check,
				  const char *format, ...)
{
	struct finding *finding = finding_of(diagnosis, check);
	char text[MAX_TEXT];
	va_list arguments;

	if (++finding->count > MAX_CASES)
		return NULL;
	va_start(arguments, format);
	if (vsnprintf(text, sizeof(text), format, arguments) >= MAX_TEXT)
		memcpy(text + MAX_TEXT - sizeof("..."), "...", sizeof("..."));
	va_end(arguments);
	finding->cases[finding->count - 1].text = lr_format("%s", text);
	return &finding->cases[finding->count - 1];
}

void places_put(struct finding_case *found, struct place place)
{
	if (!found || found->place_count == MAX_PLACES)
		return;
	found->places = lr_resize(found->places, found->place_count + 1, sizeof(place));
	found->places[found->place_count++] = place;
}

void places_add(struct finding_case *found, const struct lr_topology *topology, uint32_t port)
{
	struct place place = { topology->nodes[topology->ports[port].node],
			       topology->ports[port].number };

	if (place.node.guid >= LR_NO_GUID)
		place.node.guid = 0;
	places_put(found, place);
}

void places_add_cable(struct finding_case *found, const struct lr_topology *topology, uint32_t port)
{
	places_add(found, topology, port);
	if (topology->ports[port].peer != LR_NONE)
		places_add(found, topology, topology->ports[port].peer);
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
