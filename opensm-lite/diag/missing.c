/* What the daemon has seen, and sees no more. */
#include "diag/checks.h"
#include "model/absences.h"

#include <stdlib.h>

#define FORGET "If it is gone for good, say so with ibsmctl forget."

static const struct check checks[ABSENCE_KINDS][2] = {
	[ABSENT_SWITCH] = {
		{ "missing", SEVERITY_ERROR, "A switch is gone",
		  "Check its power and its cables, or replace it on the same ports. " FORGET },
		{ "missing", SEVERITY_WARNING, "A drained switch is away",
		  "When ibsmctl wait says that it is back, undrain it. " FORGET },
	},
	[ABSENT_TRUNK] = {
		{ "missing", SEVERITY_ERROR, "A cable between switches is gone",
		  "Reseat or replace it. " FORGET },
		{ "missing", SEVERITY_WARNING, "A drained cable is away",
		  "When ibsmctl wait says that it is back, undrain it. " FORGET },
	},
	[ABSENT_HOST] = {
		{ "missing", SEVERITY_WARNING, "A host port is gone",
		  "If the host is running, check its adapter and its cable. " FORGET },
		{ "missing", SEVERITY_WARNING, "A drained host port is away",
		  "When ibsmctl wait says that it is back, undrain it. " FORGET },
	},
};

void check_missing(struct diagnosis *diagnosis, const struct view *view)
{
	struct absences absences = absences_find(view);

	findings_checked(diagnosis, "missing");
	for (uint32_t i = 0; i < absences.count; i++) {
		const struct absence *item = &absences.items[i];
		char *text = absence_text(item);
		struct finding_case *found =
			findings_add(diagnosis, &checks[item->kind][item->planned], "%s", text);

		places_put(found, (struct place){ roster_describe(item->node),
						  item->cable ? item->cable->port : 0 });
		if (item->cable)
			places_put(found, (struct place){ roster_describe(item->peer),
							  item->cable->peer_port });
		free(text);
	}
	absences_clear(&absences);
}
