#include "daemon/secrets.h"

#include "config/policy.h"

#include <string.h>

static void hide_in_path(const struct policy *policy, json_t *path)
{
	json_t *hop;
	size_t i;

	json_object_del(path, "pkey");
	/* An SL that the policy hands out tells which ports it has put together. */
	if (!policy->sls)
		return;
	json_object_del(path, "sl");
	json_array_foreach (json_object_get(path, "hops"), i, hop)
		json_object_del(hop, "vl");
}

void secrets_hide_in_trace(const struct view *view, json_t *result)
{
	hide_in_path(view->snapshot->policy, json_object_get(result, "forward"));
	hide_in_path(view->snapshot->policy, json_object_get(result, "back"));
}

/* These quote the policy files, or name a group. */
static bool is_secret(const char *kind)
{
	static const char *const kinds[] = { "policy", "reload_refused", "multicast_split" };

	for (size_t i = 0; i < LR_COUNT(kinds); i++)
		if (!strcmp(kind, kinds[i]))
			return true;
	return false;
}

/* The event itself stays, since a reader pages by the last id that it has seen. */
void secrets_hide_in_events(const struct view *view, json_t *result)
{
	json_t *event;
	size_t i;

	(void)view;
	json_array_foreach (json_object_get(result, "events"), i, event) {
		if (!is_secret(json_text_at(event, "kind")))
			continue;
		json_object_del(event, "at");
		json_object_set_new(event, "text", json_string("(only for " SECRETS_READERS ")"));
	}
}
