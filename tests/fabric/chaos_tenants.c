/*
 * A port is given a key from the moment that this is asked for. It stays given, or taken away, for
 * sure only by an edit that was acknowledged while every other manager was in step.
 */
#include "tests/fabric/chaos_tenants.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { FIRST_PKEY = 0x10, TENANTS = 3, FAVOURED_HOSTS = 4 };

struct claim {
	enum { NOT_GIVEN, IN_DOUBT, GIVEN } right;
	uint32_t edits;	  /* asked for */
	uint32_t pending; /* not answered, and for good if their manager is killed */
	bool held;
};

struct wish {
	struct wish *next;
	struct chaos_tenants *tenants;
	const struct test_manager *manager;
	struct tenant_edit edit;
	uint64_t guid;
	struct claim *claim;
	uint32_t number; /* among the claim's edits */
};

struct chaos_tenants {
	struct fake_fabric *fabric;
	struct chaos_seats seats;
	struct claim (*claims)[TENANTS]; /* by node */
	struct wish *wishes;
	uint32_t sure_edits;
};

struct chaos_tenants *chaos_tenants_new(struct fake_fabric *fabric, struct chaos_seats seats)
{
	struct chaos_tenants *tenants = lr_alloc(1, sizeof(*tenants));

	tenants->fabric = fabric;
	tenants->seats = seats;
	tenants->claims = lr_alloc(fabric->node_count, sizeof(*tenants->claims));
	return tenants;
}

uint32_t chaos_tenants_free(struct chaos_tenants *tenants)
{
	uint32_t sure_edits = tenants->sure_edits;
	struct wish *wish, *next;

	LL_FOREACH_SAFE (tenants->wishes, wish, next)
		free(wish);
	free(tenants->claims);
	free(tenants);
	return sure_edits;
}

static bool all_are_in_step(const struct chaos_seats *seats, const struct test_manager *master)
{
	struct manager_record *records;
	uint32_t in_step = 0;

	for (uint32_t i = manager_peers(master->manager, &records); i--;)
		in_step += !records[i].local && records[i].copy.state == COPY_IN_STEP;
	free(records);
	return in_step == seats->count - 1;
}

static void answered(void *context, const struct lr_error *error)
{
	struct wish *wish = context;
	struct chaos_tenants *tenants = wish->tenants;

	if (--wish->claim->pending || error || wish->number != wish->claim->edits ||
	    !all_are_in_step(&tenants->seats, wish->manager))
		return;
	tenants->sure_edits++;
	if (wish->edit.verb != TENANT_ADD)
		wish->claim->right = NOT_GIVEN;
	else if (tenants->seats.durable)
		wish->claim->right = GIVEN;
}

struct lr_error chaos_tenants_edit(struct chaos_tenants *tenants, struct test_manager *manager)
{
	struct fake_fabric *fabric = tenants->fabric;
	uint32_t hosts = fabric->node_count - fabric->switch_count;
	/* A few hosts, far apart, so that edits meet. */
	uint32_t node =
		fabric->switch_count + fake_random(fabric, FAVOURED_HOSTS) * hosts / FAVOURED_HOSTS;
	uint32_t tenant = fake_random(fabric, TENANTS);
	struct claim *claim = &tenants->claims[node][tenant];
	bool adds = claim->held ? !fake_random(fabric, 8) : fake_random(fabric, 8);
	struct wish *wish = lr_alloc(1, sizeof(*wish));
	struct lr_error story;

	*wish = (struct wish){ tenants->wishes,
			       tenants,
			       manager,
			       { adds ? TENANT_ADD : TENANT_REMOVE_MEMBERS,
				 .pkey = FIRST_PKEY + tenant, .ipoib = true, .guid_count = 1,
				 .guids = &wish->guid },
			       fabric->nodes[node].ports[1].guid,
			       claim,
			       ++claim->edits };
	wish->edit.index0 = adds && !fake_random(fabric, 4);
	tenants->wishes = wish;
	claim->pending++;
	if (claim->right == (adds ? NOT_GIVEN : GIVEN))
		claim->right = IN_DOUBT;
	lr_error_set(&story, "%s %s %s %#x, at %s", adds ? "add" : "remove",
		     fabric->nodes[node].facts.name, adds ? "to" : "from", wish->edit.pkey,
		     manager->port->node->facts.name);
	manager_edit_tenant(manager->manager, &wish->edit,
			    (struct manager_reply){ answered, wish });
	return story;
}

static bool holds_key(const struct fake_port *port, uint32_t tenant)
{
	for (uint32_t slot = 0; slot < FAKE_PKEYS; slot++)
		if ((port->pkeys[slot] & 0x7fff) == FIRST_PKEY + tenant)
			return true;
	return false;
}

static bool node_holds_key(const struct fake_node *node, uint32_t tenant)
{
	return holds_key(&node->ports[fake_is_switch(node) ? 0 : 1], tenant);
}

/* A port that is out of reach keeps a key that was taken away, but none may gain one. */
struct lr_error chaos_tenants_check_write(struct chaos_tenants *tenants,
					  const struct fake_write *write)
{
	struct lr_error verdict = { "" };

	for (uint32_t tenant = 0; tenant < TENANTS; tenant++) {
		struct claim *claim =
			&tenants->claims[write->node - tenants->fabric->nodes][tenant];
		bool held = node_holds_key(write->node, tenant);

		if (held && !claim->held && claim->right == NOT_GIVEN)
			lr_error_set(&verdict, "%s got %#x from %s", write->node->facts.name,
				     FIRST_PKEY + tenant, write->sender->node->facts.name);
		claim->held = held;
	}
	return verdict;
}

static bool is_in_subnet(const struct fake_port *port, struct fake_port *const *ends,
			 uint32_t count)
{
	while (count && ends[count - 1] != port)
		count--;
	return count;
}

struct lr_error chaos_tenants_check_rest(const struct chaos_tenants *tenants,
					 const struct test_manager *master,
					 struct fake_port *const *ends, uint32_t count)
{
	const struct tenants *listed = manager_tenants(master->manager);
	struct lr_error verdict = { "" };

	for (uint32_t i = 0; i < count * TENANTS; i++) {
		const struct fake_port *end = ends[i / TENANTS];
		uint32_t tenant = i % TENANTS;
		const struct claim *claim =
			&tenants->claims[end->node - tenants->fabric->nodes][tenant];
		bool member = tenants_member(listed, FIRST_PKEY + tenant, end->guid);
		const char *fault = member != holds_key(end, tenant)	  ? "its table is wrong"
				    : member && claim->right == NOT_GIVEN ? "it was not given"
				    : !member && claim->right == GIVEN	  ? "it was lost"
									  : NULL;

		if (fault)
			lr_error_set(&verdict, "%s and P_Key %#x: %s", end->node->facts.name,
				     FIRST_PKEY + tenant, fault);
	}
	for (uint32_t i = 0; i < tenants->seats.count; i++) {
		const struct test_manager *other = *tenants->seats.running[i];

		if (other && is_in_subnet(other->port, ends, count) &&
		    !tenants_equal(listed, manager_tenants(other->manager)))
			lr_error_set(&verdict, "%s has other tenants than its master",
				     other->port->node->facts.name);
	}
	return verdict;
}
