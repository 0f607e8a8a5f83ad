#include "command/rest.h"

#include "base/json.h"

#include <errno.h>
#include <event2/http.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "/ufmRest/"

enum { MOST_WILDCARDS = 2 };

struct reading {
	const struct http_request *request;
	const struct tenants *tenants;
	struct rest_task *task;
	struct lr_error *error;
	char *query;
	char *words[MOST_WILDCARDS]; /* of the path, where its route has a '*' */
	json_t *body;
};

static int get_version(struct reading *reading)
{
	reading->task->result = json_pack("{s:s}", "ufm_release_version", PACKAGE_STRING);
	return 0;
}

static bool wants_members(const struct reading *reading)
{
	for (char *rest = reading->query, *pair; (pair = strsep(&rest, "&"));)
		if (!strcasecmp(pair, "guids_data=true"))
			return true;
	return false;
}

static json_t *describe(const struct tenants *tenants, const struct tenant_record *tenant,
			bool with_members)
{
	json_t *object = json_pack("{s:o, s:b}", "partition", json_text(tenant->name), "ip_over_ib",
				   tenant->ipoib);
	uint32_t count;
	const struct tenant_member *member = tenants_members(tenants, tenant->pkey, &count);

	if (with_members)
		json_object_set_new(object, "guids", json_array());
	for (; with_members && count--; member++)
		json_array_append_new(json_object_get(object, "guids"),
				      json_pack("{s:o, s:s, s:b}", "guid",
						json_sprintf("%016" PRIx64, member->port_guid),
						"membership", member->limited ? "limited" : "full",
						"index0", member->index0 != 0));
	return object;
}

static int get_all(struct reading *reading)
{
	const struct tenants *tenants = reading->tenants;
	bool with_members = wants_members(reading);

	reading->task->result = json_object();
	for (uint32_t i = 0; i < tenants->count; i++) {
		char key[sizeof("0x7ffe")];

		snprintf(key, sizeof(key), "0x%x", tenants->records[i].pkey);
		json_object_set_new(reading->task->result, key,
				    describe(tenants, &tenants->records[i], with_members));
	}
	return 0;
}

static int get_one(struct reading *reading)
{
	uint16_t pkey;
	int failure = tenant_parse_pkey(reading->words[0], &pkey, reading->error);

	if (failure)
		return failure;

	const struct tenant_record *tenant = tenants_find(reading->tenants, pkey);

	if (!tenant)
		return lr_fail(reading->error, -ENOENT, "no tenant has the P_Key 0x%04x", pkey);
	reading->task->result = describe(reading->tenants, tenant, wants_members(reading));
	return 0;
}

/* The P_Key and the GUIDs, which every body has. */
static int read_body(struct reading *reading)
{
	struct tenant_edit *edit = &reading->task->edit;
	json_error_t mistake;
	const json_t *guid;
	const char *pkey;
	json_t *guids;
	size_t i;

	reading->body = json_loadb(reading->request->body, reading->request->body_size,
				   JSON_REJECT_DUPLICATES, &mistake);
	if (!reading->body || json_unpack_ex(reading->body, &mistake, 0, "{s:s, s:o}", "pkey",
					     &pkey, "guids", &guids))
		return lr_fail(reading->error, -EINVAL,
			       "expected {\"pkey\": \"0x10\", \"guids\": [...]}: %s", mistake.text);

	int failure = json_is_array(guids)
			      ? tenant_parse_pkey(pkey, &edit->pkey, reading->error)
			      : lr_fail(reading->error, -EINVAL, "guids must be an array");

	edit->guids = lr_alloc(json_array_size(guids), sizeof(*edit->guids));
	json_array_foreach (guids, i, guid)
		if (!failure)
			failure = json_is_string(guid)
					  ? tenant_parse_guid(json_string_value(guid),
							      &edit->guids[edit->guid_count++],
							      reading->error)
					  : lr_fail(reading->error, -EINVAL,
						    "each of the guids must be a string");
	return failure;
}

static int set_members(struct reading *reading)
{
	struct tenant_edit *edit = &reading->task->edit;
	const char *membership = "full";
	int index0 = false, ipoib = true;
	json_error_t mistake;
	int failure = read_body(reading);

	if (failure)
		return failure;
	if (json_unpack_ex(reading->body, &mistake, 0, "{s?b, s?b, s?s}", "index0", &index0,
			   "ip_over_ib", &ipoib, "membership", &membership))
		return lr_fail(
			reading->error, -EINVAL,
			"index0 and ip_over_ib are true or false, and membership a string: %s",
			mistake.text);
	edit->index0 = index0;
	edit->ipoib = ipoib;
	edit->limited = !strcasecmp(membership, "limited");
	/* Other members are passed over, but this one would leave a limited port a full member. */
	if ((!edit->limited && strcasecmp(membership, "full") != 0) ||
	    json_object_get(reading->body, "memberships"))
		return lr_fail(reading->error, -EINVAL,
			       "membership is \"full\" or \"limited\", for all GUIDs of a request");
	return 0;
}

/* Kubernetes repeats this one until it succeeds. */
static int post_removal(struct reading *reading)
{
	reading->task->may_be_absent = true;
	return read_body(reading);
}

static int delete_named(struct reading *reading)
{
	struct tenant_edit *edit = &reading->task->edit;
	int failure = tenant_parse_pkey(reading->words[0], &edit->pkey, reading->error);
	uint32_t capacity = 0;

	for (char *guid; !failure && (guid = strsep(&reading->words[1], ","));) {
		edit->guids = lr_grow(edit->guids, edit->guid_count, &capacity, sizeof(uint64_t));
		failure = tenant_parse_guid(guid, &edit->guids[edit->guid_count++], reading->error);
	}
	return failure;
}

static const struct route {
	const char *method, *path;
	int (*read)(struct reading *reading);
	enum tenant_verb verb;
} routes[] = {
	{ "GET", "app/ufm_version", .read = get_version },
	{ "GET", "resources/pkeys", .read = get_all },
	{ "GET", "resources/pkeys/*", .read = get_one },
	{ "POST", "resources/pkeys", set_members, TENANT_ADD },
	{ "PUT", "resources/pkeys", set_members, TENANT_REPLACE },
	{ "POST", "actions/remove_guids_from_pkey", post_removal, TENANT_REMOVE_MEMBERS },
	{ "DELETE", "resources/pkeys/*", delete_named, TENANT_REMOVE },
	{ "DELETE", "resources/pkeys/*/guids/*", delete_named, TENANT_REMOVE_MEMBERS },
};

/* A '*' stands for one word that is not empty. */
static bool matches(const char *pattern, char *path, char *words[MOST_WILDCARDS])
{
	memset(words, 0, MOST_WILDCARDS * sizeof(*words));
	for (; *pattern; pattern++) {
		size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;

		if (!length)
			return false;
		if (*pattern == '*')
			*words++ = path;
		path += length;
	}
	return !path[*path == '/'];
}

static int follow_route(struct reading *reading, char *path)
{
	bool known = false;

	for (const struct route *route = routes; route < routes + LR_COUNT(routes); route++) {
		if (strncmp(path, PREFIX, strlen(PREFIX)) != 0 ||
		    !matches(route->path, path + strlen(PREFIX), reading->words))
			continue;
		known = true;
		if (strcmp(route->method, reading->request->method) != 0)
			continue;
		for (uint32_t i = 0; i < MOST_WILDCARDS && reading->words[i]; i++)
			*strchrnul(reading->words[i], '/') = '\0';
		reading->task->edit.verb = route->verb;
		return route->read(reading);
	}
	return known ? lr_fail(reading->error, -EOPNOTSUPP, "this path takes no %.16s",
			       reading->request->method)
		     : lr_fail(reading->error, -ENOENT,
			       "no such path: see opensm-lite-tenants(7) for those there are");
}

int rest_read(const struct http_request *request, const struct tenants *tenants,
	      struct rest_task *task, struct lr_error *error)
{
	struct reading reading = { request, tenants, task, .error = error };
	char *target = reading.query = lr_format("%s", request->target);
	size_t size;
	char *path = evhttp_uridecode(strsep(&reading.query, "?"), false, &size);

	if (!path)
		abort(); /* out of memory */
	*task = (struct rest_task){ 0 };

	/* What follows a NUL would be lost, and the rest may remove a whole tenant. */
	int failure = size == strlen(path) ? follow_route(&reading, path)
					   : lr_fail(error, -EINVAL, "the path holds a NUL");

	json_decref(reading.body);
	free(path);
	free(target);
	return failure;
}

int rest_status(int failure)
{
	switch (-failure) {
	case 0:
		return 200;
	case EINVAL:
		return 400;
	case EACCES:
		return 401;
	case EPERM:
		return 403;
	case ENOENT:
		return 404;
	case EOPNOTSUPP:
		return 405;
	case EEXIST:
	case ENOSPC:
		return 409;
	case EBUSY:
		return 429;
	default:
		return 503;
	}
}
