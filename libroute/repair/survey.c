/* Which entries of a LID arrive by legal turns, and may stay. */
#include "libroute/repair/grower.h"

static inline uint32_t read_entry(const struct lr_grower *grower, uint32_t sw)
{
	uint32_t port = grower->first_port[sw] + *entry_at(grower, sw);
	uint32_t link = port < grower->first_port[sw + 1] ? grower->link_of_port[port] : LR_NONE;

	grower->steps[sw] = (struct step){ .link = link, .hops = BROKEN };
	return link;
}

static uint32_t exit_port(const struct lr_grower *grower, uint32_t sw, uint32_t link)
{
	return grower->first_port[sw] + grower->topology->link_port[link];
}

bool lr_grower_admit_turn(const struct lr_grower *grower, uint32_t sw, uint32_t link, bool to_keep)
{
	uint32_t next = grower->links[link].peer, onward = grower->steps[next].link;

	if (!grower->cdg || onward == LR_NONE)
		return true;

	const struct lr_topology *topology = grower->topology;
	uint32_t third = grower->links[onward].peer, count = 1;
	struct lr_turn turns[2] = { { exit_port(grower, sw, link), exit_port(grower, next, onward),
				      LR_FROM_SOURCES } };

	if (grower->cdg->map && grower->steps[third].link != LR_NONE)
		turns[count++] =
			(struct lr_turn){ turns[0].to,
					  exit_port(grower, third, grower->steps[third].link),
					  topology->link_port[topology->link_reverse[link]] };
	if (!lr_cdg_admit(grower->cdg, turns, count))
		return false;
	if (!to_keep)
		lr_cdg_release(grower->cdg, turns, count);
	return true;
}

static inline uint32_t take_link(const void *context, uint32_t sw)
{
	const struct lr_grower *grower = context;
	uint32_t link = read_entry(grower, sw);

	return link == LR_NONE ? LR_TREE_LOST : grower->links[link].peer;
}

static bool may_keep(const struct lr_grower *grower, uint32_t sw)
{
	uint32_t link = grower->steps[sw].link;

	return may_take(grower, link) &&
	       (grower->in_cdg || lr_grower_admit_turn(grower, sw, link, true));
}

/* The way from a switch is sound from its end up to the first turn that is not legal. */
static void follow(struct lr_grower *grower, uint32_t sw)
{
	struct lr_lid_tree *tree = &grower->tree;
	uint32_t sound = tree->count;

	if (lr_lid_tree_reach(tree, sw, take_link, grower) < LR_TREE_LOST)
		for (; sound < tree->count && may_keep(grower, tree->order[sound]); sound++)
			take(grower, tree->order[sound], grower->steps[tree->order[sound]].link);
	for (uint32_t i = tree->count; i > sound; i--)
		grower->broken[grower->broken_count++] = tree->order[i - 1];
}

static void begin_survey(struct lr_grower *grower, uint32_t end, uint32_t lid)
{
	uint32_t target = grower->topology->ends[end].sw;

	grower->lid = lid;
	grower->end = end;
	grower->has_late_traffic = false;
	grower->steps[target] = (struct step){ .link = LR_NONE, .down = true };
	grower->routed[0] = target;
	grower->routed_count = 1;
	grower->broken_count = 0;
	lr_lid_tree_begin(&grower->tree);
	grower->tree.depth[target] = 0;
}

void lr_grower_survey(struct lr_grower *grower, uint32_t end, uint32_t lid)
{
	begin_survey(grower, end, lid);
	for (uint32_t sw = 0, count = grower->topology->switch_count; sw < count; sw++)
		follow(grower, sw);
}

bool lr_grower_survey_suspects(struct lr_grower *grower, uint32_t end, uint32_t lid,
			       const struct lr_suspects *suspects)
{
	const uint32_t *first_link = grower->topology->first_link;

	begin_survey(grower, end, lid);
	for (uint32_t i = 0; i < suspects->count; i++)
		follow(grower, suspects->switches[i]);

	uint32_t count = grower->broken_count;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = grower->broken[i];

		if (grower->steps[sw].link != LR_NONE)
			return false;
		for (uint32_t l = first_link[sw]; l < first_link[sw + 1]; l++)
			follow(grower, grower->links[l].peer);
	}
	return grower->broken_count == count;
}

bool lr_prune_lid(struct lr_grower *grower, uint32_t end, uint32_t lid, struct lr_cdg *cdg)
{
	grower->cdg = cdg;
	grower->in_cdg = !cdg;
	lr_grower_survey(grower, end, lid);
	grower->in_cdg = true;
	for (uint32_t i = 0; i < grower->broken_count; i++)
		*entry_at(grower, grower->broken[i]) = LR_NO_ROUTE;
	return grower->broken_count;
}

void lr_tidy_lid(struct lr_grower *grower, uint32_t lid)
{
	const struct lr_topology *topology = grower->topology;

	grower->lid = lid;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		read_entry(grower, sw);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint32_t link = grower->steps[sw].link, port = grower->first_port[sw];

		if (link == LR_NONE) {
			/* An entry that leads to no cable does no harm, and may be right again
			 * soon. */
			port += *entry_at(grower, sw);
			if (port == grower->first_port[sw] ||
			    (port < grower->first_port[sw + 1] &&
			     topology->ports[port].peer <
				     grower->first_port[topology->switch_count]))
				*entry_at(grower, sw) = LR_NO_ROUTE;
			continue;
		}

		uint32_t next = grower->links[link].peer, onward = grower->steps[next].link;

		if (grower->links[link].down && onward != LR_NONE && !grower->links[onward].down)
			*entry_at(grower, next) = LR_NO_ROUTE;
	}
}
