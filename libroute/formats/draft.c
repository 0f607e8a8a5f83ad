#include "libroute/formats/draft.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Far beyond what one subnet can address; they bound the memory that a short file can claim. */
enum { MAX_NODES = 1 << 18, MAX_PORTS = 1 << 23, MAX_COUNTER_ROWS = 1 << 20 };

struct node {
	struct lr_node node;
	uint32_t line;
	bool open_ended; /* the file does not say how many ports it has */
};

struct row {
	uint64_t guid;
	uint64_t peer; /* its key, and once that is resolved, its node */
	uint32_t node, line;
	uint16_t lid, mtu, mtu_capability;
	uint8_t number, peer_number, lmc, state;
	uint8_t lanes, speed, best_lanes, best_speed, vls, vl_capability;
};

/* In a flat table: chasing the pointers of a hash map took a sixth of a large file's time. */
struct key {
	uint64_t key;
	uint32_t node;
	bool used;
};

struct lr_draft {
	const struct lr_lines *lines;
	struct lr_saved_counters *counters; /* or NULL */
	struct node *nodes;
	struct row *rows;
	struct key *keys;
	uint32_t *first_slot; /* [node_count + 1] */
	uint32_t *slots;      /* [first_slot + port number]: one more than its row, or 0 */
	uint32_t key_count, key_bits;
	uint32_t node_count, node_capacity, row_count, row_capacity, switch_count;
};

struct lr_draft *lr_draft_new(const struct lr_lines *lines, struct lr_saved_counters *counters)
{
	struct lr_draft *draft = lr_alloc(1, sizeof(*draft));

	draft->lines = lines;
	draft->counters = counters;
	draft->key_bits = 8;
	draft->keys = lr_alloc(1U << draft->key_bits, sizeof(*draft->keys));
	return draft;
}

void lr_draft_free(struct lr_draft *draft)
{
	free(draft->keys);
	free(draft->first_slot);
	free(draft->nodes);
	free(draft->rows);
	free(draft->slots);
	free(draft);
}

int lr_draft_add_node(struct lr_draft *draft, const struct lr_node *node, uint32_t *index)
{
	draft->switch_count += node->type == LR_NODE_SWITCH;
	if (draft->switch_count > LR_MAX_SWITCHES)
		return lr_lines_fail(draft->lines, "more than the limit of %d switches",
				     LR_MAX_SWITCHES);
	if (draft->node_count == MAX_NODES)
		return lr_lines_fail(draft->lines, "more than the limit of %d nodes", MAX_NODES);
	if (!node->guid)
		return lr_lines_fail(draft->lines, "0 is not a GUID");
	draft->nodes = lr_grow(draft->nodes, draft->node_count, &draft->node_capacity,
			       sizeof(*draft->nodes));
	*index = draft->node_count++;
	draft->nodes[*index] = (struct node){ .node = *node,
					      .line = draft->lines->number,
					      .open_ended = !node->port_count };
	return 0;
}

struct lr_node *lr_draft_node(struct lr_draft *draft, uint32_t index)
{
	return &draft->nodes[index].node;
}

/* The key's entry, or the free one where it belongs. */
static struct key *probe(const struct lr_draft *draft, uint64_t key)
{
	uint32_t at = (key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - draft->key_bits);

	while (draft->keys[at].used && draft->keys[at].key != key)
		at = (at + 1) & ((1U << draft->key_bits) - 1);
	return &draft->keys[at];
}

static void grow_keys(struct lr_draft *draft)
{
	struct key *old = draft->keys;
	uint32_t old_size = 1U << draft->key_bits++;

	draft->keys = lr_alloc(2 * old_size, sizeof(*draft->keys));
	for (uint32_t i = 0; i < old_size; i++)
		if (old[i].used)
			*probe(draft, old[i].key) = old[i];
	free(old);
}

uint32_t lr_draft_find(const struct lr_draft *draft, uint64_t key)
{
	const struct key *found = probe(draft, key);

	return found->used ? found->node : LR_NONE;
}

int lr_draft_add_key(struct lr_draft *draft, uint64_t key, uint32_t node)
{
	uint32_t known = lr_draft_find(draft, key);

	if (known == node)
		return 0;
	if (known != LR_NONE)
		return lr_lines_fail(draft->lines,
				     "\"%s\" has the same GUID or name as \"%s\" on line %u: a "
				     "duplicate GUID, or two listings in one file",
				     draft->nodes[node].node.name, draft->nodes[known].node.name,
				     draft->nodes[known].line);
	if (2 * ++draft->key_count > 1U << draft->key_bits)
		grow_keys(draft);
	*probe(draft, key) = (struct key){ key, node, true };
	return 0;
}

int lr_draft_add_keyed_node(struct lr_draft *draft, const struct lr_node *node, uint32_t *index)
{
	int result = lr_draft_add_node(draft, node, index);

	return result ? result : lr_draft_add_key(draft, node->guid, *index);
}

/* FNV-1a. */
uint64_t lr_draft_hash(uint64_t hash, const void *bytes, size_t length)
{
	hash ^= UINT64_C(0xcbf29ce484222325);
	for (size_t i = 0; i < length; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
	return hash;
}

int lr_draft_add_empty_port(struct lr_draft *draft, uint32_t node, uint32_t number)
{
	struct node *owner = &draft->nodes[node];

	if (owner->open_ended && number <= LR_MAX_PORTS)
		owner->node.port_count = LR_MAX(owner->node.port_count, number);
	if (number > owner->node.port_count || (!number && owner->node.type != LR_NODE_SWITCH))
		return lr_lines_fail(draft->lines, "\"%s\" has no port %u: its ports are 1 to %u",
				     owner->node.name, number,
				     owner->open_ended ? LR_MAX_PORTS : owner->node.port_count);
	return 0;
}

int lr_draft_add_port(struct lr_draft *draft, const struct lr_draft_port *port)
{
	int result = lr_draft_add_empty_port(draft, port->node, port->number);

	if (result)
		return result;
	if (!port->number != !port->peer_number || port->peer_number > LR_MAX_PORTS)
		return lr_lines_fail(draft->lines,
				     "a cable from port %u to port %u: ports are 1 to %d",
				     port->number, port->peer_number, LR_MAX_PORTS);
	if (port->lid > UINT16_MAX || port->lmc > 7)
		return lr_lines_fail(draft->lines,
				     "LID %u with LMC %u: a LID is at most 65535, an LMC at most 7",
				     port->lid, port->lmc);
	draft->rows =
		lr_grow(draft->rows, draft->row_count, &draft->row_capacity, sizeof(*draft->rows));
	draft->rows[draft->row_count++] = (struct row){
		.guid = port->guid,
		.peer = port->peer_key,
		.node = port->node,
		.line = draft->lines->number,
		/* A port that no manager has seen holds 0 or 65535. */
		.lid = port->lid < LR_LID_LIMIT ? port->lid : 0,
		.number = port->number,
		.peer_number = port->peer_number,
		.lmc = port->lmc,
		.lanes = port->lanes,
		.speed = port->speed,
		.state = port->state,
		.best_lanes = port->best_lanes,
		.best_speed = port->best_speed,
		.mtu = port->mtu,
		.mtu_capability = port->mtu_capability,
		.vls = port->vls,
		.vl_capability = port->vl_capability,
	};
	return 0;
}

int lr_draft_add_counts(struct lr_draft *draft, const struct lr_error_counts *counts)
{
	struct lr_saved_counters *saved = draft->counters;
	uint32_t node = lr_draft_find(draft, counts->node_guid);

	if (node == LR_NONE || counts->port > draft->nodes[node].node.port_count)
		return lr_lines_fail(draft->lines,
				     "counters of a port that no line above describes");
	if (!saved)
		return 0;
	if (saved->count == MAX_COUNTER_ROWS)
		return lr_lines_fail(draft->lines, "more than the limit of %d rows of counters",
				     MAX_COUNTER_ROWS);
	saved->rows = lr_grow(saved->rows, saved->count, &saved->capacity, sizeof(*counts));
	saved->rows[saved->count++] = *counts;
	return 0;
}

static struct lr_label label(const struct lr_draft *draft, uint64_t node, uint8_t number)
{
	struct lr_label label;

	snprintf(label.text, sizeof(label.text), "\"%s\" (0x%016" PRIx64 ") port %u",
		 draft->nodes[node].node.name, draft->nodes[node].node.guid, number);
	return label;
}

static int make_slots(struct lr_draft *draft)
{
	uint32_t count = 0;

	draft->first_slot = lr_alloc(draft->node_count + 1, sizeof(*draft->first_slot));
	for (uint32_t i = 0; i < draft->node_count; i++) {
		struct node *node = &draft->nodes[i];

		if (!node->node.port_count)
			return lr_lines_fail_at(draft->lines, node->line,
						"\"%s\" has no ports: is the file cut short?",
						node->node.name);
		count += node->node.port_count + 1;
		draft->first_slot[i + 1] = count;
	}
	if (count > MAX_PORTS)
		return lr_lines_fail_at(draft->lines, 0, "more than the limit of %d ports",
					MAX_PORTS);
	draft->slots = lr_alloc(count, sizeof(*draft->slots));
	return 0;
}

static int place_row(struct lr_draft *draft, struct row *row)
{
	uint32_t *slot = &draft->slots[draft->first_slot[row->node] + row->number];

	if (row->number && (row->peer = lr_draft_find(draft, row->peer)) == LR_NONE)
		return lr_lines_fail_at(draft->lines, row->line,
					"%s is cabled to a node that the file does not describe: "
					"is it cut short, or a listing of part of the fabric?",
					label(draft, row->node, row->number).text);
	if (!*slot)
		*slot = row - draft->rows + 1;
	const struct row *first = &draft->rows[*slot - 1];

	if (first->peer != row->peer || first->peer_number != row->peer_number)
		return lr_lines_fail_at(draft->lines, row->line,
					"%s already has another cable, on line %u",
					label(draft, row->node, row->number).text, first->line);
	return 0;
}

static int check_cable(const struct lr_draft *draft, const struct row *row)
{
	uint32_t at = draft->first_slot[row->peer] + row->peer_number;
	uint32_t slot = at < draft->first_slot[row->peer + 1] ? draft->slots[at] : 0;
	const struct row *back = slot ? &draft->rows[slot - 1] : NULL;
	struct lr_error other_end;

	if (row->peer == row->node && row->peer_number == row->number)
		return lr_lines_fail_at(draft->lines, row->line, "%s is cabled to itself",
					label(draft, row->node, row->number).text);
	if (back && back->peer == row->node && back->peer_number == row->number)
		return 0;
	if (back)
		lr_error_set(&other_end, "line %u cables that port to %s", back->line,
			     label(draft, back->peer, back->peer_number).text);
	else
		lr_error_set(&other_end, "that node's record on line %u has no cable there",
			     draft->nodes[row->peer].line);
	return lr_lines_fail_at(draft->lines, row->line,
				"the two ends of a cable disagree: %s leads to %s, but %s",
				label(draft, row->node, row->number).text,
				label(draft, row->peer, row->peer_number).text, other_end.text);
}

static void build_port(const struct lr_draft *draft, struct lr_builder *builder,
		       const struct row *row)
{
	struct lr_port *port = lr_builder_port(builder, row->node, row->number);
	const struct lr_node *node = &draft->nodes[row->node].node;

	if (node->type != LR_NODE_SWITCH || !row->number) {
		port->guid = row->guid ? row->guid : node->guid + row->number;
		port->lid = row->lid;
		port->lmc = row->lmc;
	}
	port->lanes = row->lanes;
	port->speed = row->speed;
	port->state = row->state;
	port->best_lanes = row->best_lanes;
	port->best_speed = row->best_speed;
	port->mtu = row->mtu;
	port->mtu_capability = row->mtu_capability;
	port->vls = row->vls;
	port->vl_capability = row->vl_capability;
	if (row->number && row->node <= row->peer)
		lr_builder_connect(builder, row->node, row->number, row->peer, row->peer_number);
}

int lr_draft_finish(struct lr_draft *draft, struct lr_topology **topology)
{
	struct lr_error cause;
	int result = make_slots(draft);

	if (!draft->node_count)
		return lr_lines_fail(draft->lines, "the file ends before its first node");
	for (uint32_t i = 0; !result && i < draft->row_count; i++)
		result = place_row(draft, &draft->rows[i]);
	for (uint32_t i = 0; !result && i < draft->row_count; i++)
		if (draft->rows[i].number)
			result = check_cable(draft, &draft->rows[i]);
	if (result)
		return result;

	struct lr_builder *builder =
		lr_builder_with_room(draft->node_count, draft->first_slot[draft->node_count]);

	for (uint32_t i = 0; i < draft->node_count; i++)
		lr_builder_add_node(builder, &draft->nodes[i].node);
	for (uint32_t i = 0; i < draft->row_count; i++)
		build_port(draft, builder, &draft->rows[i]);
	/* The frozen topology can have this memory. */
	free(draft->nodes);
	free(draft->rows);
	draft->nodes = NULL;
	draft->rows = NULL;
	if (lr_builder_finish(builder, topology, &cause))
		return lr_lines_fail_at(draft->lines, 0, "%s", cause.text);
	return 0;
}
