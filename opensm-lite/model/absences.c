#include "model/absences.h"

#include "config/config.h"
#include "libroute/topology/builder.h"
#include "libroute/topology/names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint32_t seen_since(const struct view *view, uint64_t guid, int64_t gone_ms)
{
	bool newer = view->snapshot && view->daemon->manager.state != SM_MASTER &&
		     view->snapshot->wall_ms > gone_ms;

	return newer ? lr_find_node(view->topology, guid) : LR_NONE;
}

static bool node_is_missing(const struct view *view, const struct roster_node *node)
{
	return node->gone_ms && seen_since(view, node->guid, node->gone_ms) == LR_NONE;
}

bool cable_is_missing(const struct view *view, const struct roster_cable *cable)
{
	if (!cable->gone_ms)
		return false;

	uint32_t node = seen_since(view, cable->node_guid, cable->gone_ms);

	return node == LR_NONE || cable->port > view->topology->nodes[node].port_count ||
	       lr_node_port(view->topology, node, cable->port)->peer == LR_NONE;
}

static bool covers(const struct drain_record *drain, uint64_t guid, uint8_t port)
{
	return drain->node_guid == guid && (!drain->port || drain->port == port);
}

static bool was_drained(const struct view *view, uint64_t guid, uint8_t port, int64_t gone_ms)
{
	const struct intent *intent = view->intent;

	for (uint32_t i = 0; i < intent->drain_count; i++)
		if (covers(&intent->drains[i], guid, port) && intent->drains[i].since_ms <= gone_ms)
			return true;
	for (uint32_t i = 0; i < view->config->drain_count; i++)
		if (covers(&view->config->drains[i], guid, port))
			return true;
	return false;
}

bool cable_is_planned(const struct view *view, const struct roster_cable *cable)
{
	return was_drained(view, cable->node_guid, cable->port, cable->gone_ms) ||
	       was_drained(view, cable->peer_guid, cable->peer_port, cable->gone_ms);
}

void port_set_add(struct port_set *ports, uint64_t guid, uint8_t number)
{
	ports->items = lr_grow(ports->items, ports->count, &ports->capacity, sizeof(*ports->items));
	ports->items[ports->count++] = (struct lr_keyed){ guid, number };
}

bool port_set_holds(const struct port_set *ports, uint64_t guid, uint8_t port)
{
	for (uint32_t i = lr_first_keyed(ports->items, ports->count, guid);
	     i < ports->count && ports->items[i].key == guid; i++)
		if (!ports->items[i].index || ports->items[i].index == port)
			return true;
	return false;
}

bool port_set_touches(const struct port_set *ports, const struct roster_cable *cable)
{
	return port_set_holds(ports, cable->node_guid, cable->port) ||
	       port_set_holds(ports, cable->peer_guid, cable->peer_port);
}

enum { DRAINED_WAY = 1, OTHER_WAY = 2 };

struct search {
	const struct view *view;
	const struct port_set *ports; /* or NULL for all */
	const struct roster *roster;
	struct absences found;
	uint32_t capacity;
	uint32_t *item_of; /* [node of the roster]: one more than the index of a switch's absence */
	uint32_t *groups;  /* [missing switch] */
	uint8_t *ways;	   /* [missing switch]: the kinds of trunk that led to it */
};

static void add(struct search *search, struct absence absence)
{
	struct absences *found = &search->found;

	found->items = lr_grow(found->items, found->count, &search->capacity, sizeof(absence));
	found->items[found->count++] = absence;
	found->counts[absence.kind]++;
}

static struct absence *missing_switch(const struct search *search, const struct roster_node *node)
{
	uint32_t item = search->item_of[node - search->roster->nodes];

	return item ? &search->found.items[item - 1] : NULL;
}

/*
 * Switches that went together are a group. Its absence is planned if drained trunks led to it, and
 * no others. A trunk that went earlier says nothing about why it is out of reach.
 */
static void note_trunk(struct search *search, const struct absence *sw, const struct absence *other,
		       const struct roster_cable *cable)
{
	const struct absence *items = search->found.items;

	if (!sw || cable->gone_ms < sw->since_ms)
		return;
	if (cable_is_planned(search->view, cable))
		search->ways[sw - items] |= DRAINED_WAY;
	else if (other && other->since_ms == sw->since_ms)
		lr_sets_join(search->groups, sw - items, other - items);
	else
		search->ways[sw - items] |= OTHER_WAY;
}

static void judge_switches(struct search *search, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		search->ways[lr_sets_find(search->groups, i)] |= search->ways[i];
	for (uint32_t i = 0; i < count; i++) {
		struct absence *sw = &search->found.items[i];

		sw->planned = search->ways[lr_sets_find(search->groups, i)] == DRAINED_WAY ||
			      was_drained(search->view, sw->node->guid, 0, sw->since_ms);
	}
}

static void add_cable(struct search *search, const struct roster_cable *cable)
{
	const struct roster_node *node = roster_find(search->roster, cable->node_guid);
	const struct roster_node *peer = roster_find(search->roster, cable->peer_guid);

	if (!node || !peer)
		return;

	struct absence *near = missing_switch(search, node), *far = missing_switch(search, peer);
	bool trunk = node->type == LR_NODE_SWITCH;
	bool selected = !search->ports || port_set_touches(search->ports, cable);

	if (near)
		near->selected |= selected;
	if (far)
		far->selected |= selected;
	if (!near && !far) {
		add(search, (struct absence){ trunk ? ABSENT_TRUNK : ABSENT_HOST,
					      cable_is_planned(search->view, cable), selected,
					      cable->gone_ms, node, peer, .cable = cable });
	} else if (trunk) {
		note_trunk(search, near, far, cable);
		note_trunk(search, far, near, cable);
	} else if (far) {
		far->hosts = lr_resize(far->hosts, far->host_count + 1, sizeof(node));
		far->hosts[far->host_count++] = node;
		search->found.counts[ABSENT_HOST]++;
	}
}

static int compare_absences(const void *one, const void *other)
{
	const struct absence *a = one, *b = other;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->planned != b->planned)
		return a->planned - b->planned;
	if (a->node == b->node)
		return (a->cable > b->cable) - (a->cable < b->cable);

	int order = strverscmp(a->node->name, b->node->name);

	return order ? order : roster_compare_nodes(a->node, b->node);
}

struct absences absences_at(const struct view *view, const struct port_set *ports)
{
	if (!view->intent)
		return (struct absences){ 0 };

	const struct roster *roster = &view->intent->roster;
	struct search search = { view, ports, roster,
				 .item_of = lr_alloc(roster->node_count, sizeof(uint32_t)) };
	struct absences *found = &search.found;

	for (uint32_t i = 0; i < roster->node_count; i++) {
		const struct roster_node *node = &roster->nodes[i];

		if (node->type != LR_NODE_SWITCH || !node_is_missing(view, node))
			continue;
		add(&search,
		    (struct absence){ ABSENT_SWITCH, false, !ports, node->gone_ms, .node = node });
		search.item_of[i] = found->count;
	}
	search.groups = lr_sets_new(found->count);
	search.ways = lr_alloc(found->count, sizeof(*search.ways));
	for (uint32_t i = 0; i < roster->cable_count; i++)
		if (cable_is_missing(view, &roster->cables[i]))
			add_cable(&search, &roster->cables[i]);
	judge_switches(&search, found->counts[ABSENT_SWITCH]);

	uint32_t all = found->count;

	found->count = 0;
	for (uint32_t i = 0; i < all; i++) {
		struct absence item = found->items[i];

		found->unplanned += item.kind != ABSENT_HOST && !item.planned;
		if (item.selected)
			found->items[found->count++] = item;
		else
			free(item.hosts);
	}
	if (found->count)
		qsort(found->items, found->count, sizeof(*found->items), compare_absences);
	free(search.ways);
	free(search.groups);
	free(search.item_of);
	return *found;
}

struct absences absences_find(const struct view *view)
{
	return absences_at(view, NULL);
}

void absences_clear(struct absences *absences)
{
	for (uint32_t i = 0; i < absences->count; i++)
		free(absences->items[i].hosts);
	free(absences->items);
	*absences = (struct absences){ 0 };
}

void absence_list_hosts(const struct absence *absence, struct lr_host_list *list)
{
	for (uint32_t i = 0; i < absence->host_count; i++)
		lr_list_host(list, absence->hosts[i]->name, absence->hosts[i]->guid);
	if (absence->kind == ABSENT_HOST)
		lr_list_host(list, absence->node->name, absence->node->guid);
}

char *absence_hosts(const struct absence *absence)
{
	struct lr_host_list list = { 0 };

	absence_list_hosts(absence, &list);
	return lr_host_list_finish(&list);
}

#define NODE "\"%s\" (0x%016" PRIx64 ")"

char *absence_text(const struct absence *absence)
{
	const struct roster_node *node = absence->node, *peer = absence->peer;
	time_t seconds = (time_t)(absence->since_ms / 1000);
	char since[48] = "";
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(since, sizeof(since), "%F %T %z", &local);
	if (absence->cable)
		return lr_format("%s " NODE " port %u -- " NODE " port %u is gone since %s",
				 absence->kind == ABSENT_TRUNK ? "trunk" : "host", node->name,
				 node->guid, absence->cable->port, peer->name, peer->guid,
				 absence->cable->peer_port, since);
	if (!absence->host_count)
		return lr_format("switch " NODE " is gone since %s", node->name, node->guid, since);

	char *hosts = absence_hosts(absence);
	char *text = lr_format("switch " NODE " is gone since %s, with %u host port%s: %s",
			       node->name, node->guid, since, absence->host_count,
			       absence->host_count == 1 ? "" : "s", hosts);

	free(hosts);
	return text;
}

/* Returns the builder's number of each node of the roster, or LR_NONE. */
static uint32_t *restore_nodes(const struct view *view, struct lr_builder *builder, bool replaced)
{
	const struct roster *roster = &view->intent->roster;
	uint32_t *numbers = lr_alloc(roster->node_count, sizeof(*numbers));

	for (uint32_t i = 0; i < roster->node_count; i++) {
		const struct roster_node *known = &roster->nodes[i];

		numbers[i] = lr_find_node(view->topology, known->guid);
		if (numbers[i] != LR_NONE) {
			struct lr_node *node = lr_builder_node(builder, numbers[i]);

			if (strcmp(node->name, known->name) != 0 && !lr_is_named(node))
				memcpy(node->name, roster_describe(known).name, LR_NAME_SIZE);
		} else if (replaced || !known->successor) {
			struct lr_node node = roster_describe(known);

			numbers[i] = lr_builder_add_node(builder, &node);
		}
	}
	return numbers;
}

static bool is_free(struct lr_builder *builder, uint32_t node, uint8_t number)
{
	return node != LR_NONE && number && number <= lr_builder_node(builder, node)->port_count &&
	       lr_builder_port(builder, node, number)->peer == LR_NONE;
}

struct lr_topology *expected_topology(const struct view *view, bool replaced)
{
	const struct roster *roster = &view->intent->roster;
	struct lr_builder *builder = lr_builder_from(view->topology);
	uint32_t *numbers = restore_nodes(view, builder, replaced);
	struct lr_topology *expected;
	struct lr_error duplicate;

	for (uint32_t i = 0; i < roster->cable_count; i++) {
		const struct roster_cable *cable = &roster->cables[i];
		const struct roster_node *near =
			cable->gone_ms ? roster_find(roster, cable->node_guid) : NULL;
		const struct roster_node *far = near ? roster_find(roster, cable->peer_guid) : NULL;

		if (!far)
			continue;

		uint32_t node = numbers[near - roster->nodes], peer = numbers[far - roster->nodes];

		if (!is_free(builder, node, cable->port) ||
		    !is_free(builder, peer, cable->peer_port) ||
		    lr_find_present_end(view->topology, cable->port_guid) != LR_NONE)
			continue;
		lr_builder_connect(builder, node, cable->port, peer, cable->peer_port);
		lr_builder_port(builder, node, cable->port)->guid = cable->port_guid;
	}
	free(numbers);
	return lr_builder_finish(builder, &expected, &duplicate) ? lr_topology_ref(view->topology)
								 : expected;
}

struct expected expected_open(const struct view *view, bool replaced)
{
	struct lr_topology *topology = view->topology ? expected_topology(view, replaced) : NULL;

	return (struct expected){ &view->intent->roster, topology,
				  topology ? lr_names_new(topology) : NULL };
}

void expected_close(struct expected *expected)
{
	if (expected->names)
		lr_names_free(expected->names);
	lr_topology_unref(expected->topology);
}
