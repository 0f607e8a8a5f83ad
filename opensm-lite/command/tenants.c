/* From the names that an operator gives to an edit of a tenant. */
#include "command/answers.h"
#include "libroute/topology/names.h"
#include "model/absences.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

enum { PASSWD_ENTRY_SIZE = 4096 };

struct gathering {
	const struct lr_topology *topology;
	struct tenant_edit *edit;
	uint32_t capacity;
};

static void add_guid(struct gathering *gathering, uint64_t guid)
{
	struct tenant_edit *edit = gathering->edit;

	edit->guids = lr_grow(edit->guids, edit->guid_count, &gathering->capacity, sizeof(guid));
	edit->guids[edit->guid_count++] = guid;
}

static int add_target(struct gathering *gathering, struct lr_target target, struct lr_error *error)
{
	const struct lr_topology *topology = gathering->topology;
	const struct lr_node *node = &topology->nodes[target.node];
	uint32_t before = gathering->edit->guid_count;

	for (uint32_t port = node->first_port + 1; port <= node->first_port + node->port_count;
	     port++)
		if (topology->ports[port].end != LR_NONE &&
		    (target.port == LR_NONE || target.port == port))
			add_guid(gathering, topology->ends[topology->ports[port].end].guid);
	if (gathering->edit->guid_count > before)
		return 0;
	return lr_fail(error, -EINVAL, "%s is no host port with a link: name a host or a port GUID",
		       target.port == LR_NONE ? lr_node_label(topology, target.node).text
					      : lr_port_label(topology, target.port).text);
}

static int add_member(struct gathering *gathering, struct lr_names *names, const char *name,
		      struct lr_error *error)
{
	struct lr_target *targets = NULL;
	uint32_t count = 0;
	uint64_t guid;

	/* An adapter's GUID stands for its ports, unless one of them has the same. */
	if (!tenant_parse_guid(name, &guid, error) &&
	    (lr_find_end(gathering->topology, guid) != LR_NONE ||
	     lr_find_node(gathering->topology, guid) == LR_NONE)) {
		add_guid(gathering, guid);
		return 0;
	}

	int failure = lr_names_pick(names, name, &targets, &count, error);

	for (uint32_t i = 0; !failure && i < count; i++)
		failure = add_target(gathering, targets[i], error);
	free(targets);
	if (failure != -ENOENT)
		return failure;

	struct lr_error unknown = *error;

	return lr_fail(error, failure, "%.600s; a host that has yet to come goes by its port GUID",
		       unknown.text);
}

static void name_user(uid_t user, struct tenant_edit *edit)
{
	char room[PASSWD_ENTRY_SIZE];
	struct passwd entry, *found = NULL;

	getpwuid_r(user, &entry, room, sizeof(room), &found);
	snprintf(edit->who, sizeof(edit->who), "%.40s (uid %u)", found ? entry.pw_name : "a user",
		 user);
}

int target_of_tenant(const struct view *view, const struct request *request, struct change *change,
		     struct lr_error *error)
{
	struct tenant_edit *edit = &change->tenant;
	bool adds = request->command->optional & ARGUMENT_TENANT;

	*edit = (struct tenant_edit){ .verb = adds		      ? TENANT_ADD
					      : request->select.count ? TENANT_REMOVE_MEMBERS
								      : TENANT_REMOVE,
				      .ipoib = request->ipoib,
				      .limited = request->limited,
				      .index0 = request->index0 };
	if (!*request->name || strlen(request->name) >= sizeof(edit->name))
		return lr_fail(error, -EINVAL, "a tenant's name has 1 to %d characters",
			       TENANT_NAME_SIZE - 1);
	lr_clean_text(edit->name, sizeof(edit->name), request->name, sizeof(edit->name));
	name_user(request->user, edit);

	struct expected all = expected_open(view, false);
	struct gathering gathering = { all.topology, edit, 0 };
	int failure = request->pkey ? tenant_parse_pkey(request->pkey, &edit->pkey, error) : 0;

	for (uint32_t i = 0; !failure && i < request->select.count; i++)
		failure = add_member(&gathering, all.names, request->select.items[i], error);
	expected_close(&all);
	return failure;
}

json_t *json_tenant_edit(const struct tenant_edit *edit)
{
	json_t *guids = json_array();

	for (uint32_t i = 0; i < edit->guid_count; i++)
		json_array_append_new(guids, json_guid(edit->guids[i]));
	return json_pack("{s:o, s:o, s:o}", "name", json_text(edit->name), "pkey",
			 json_sprintf("0x%04x", edit->pkey), "port_guids", guids);
}
