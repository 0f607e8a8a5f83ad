#include "libroute/formats/generate.h"

#include "libroute/formats/sketch.h"
#include "libroute/topology/scan.h"
#include "libroute/topology/sets.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LEVELS = 6, MAX_AXES = 8, MAX_HOSTS = 1 << 17, PAIRING_ROUNDS = 16 };
enum { MAX_SLIM_FLY = 89 }; /* the largest q within LR_MAX_SWITCHES */

#define refuse(sketch, ...)                                                                        \
	((sketch)->result = (sketch)->result ? (sketch)->result                                    \
					     : lr_fail((sketch)->error, -EINVAL, __VA_ARGS__))

/* SplitMix64, so that a seed means the same with any C library. */
static uint32_t random_below(uint64_t *state, uint32_t bound)
{
	uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return (bits ^ bits >> 31) % bound;
}

uint32_t *lr_permutation(uint64_t *state, uint32_t count)
{
	uint32_t *order = lr_alloc(count, sizeof(*order));

	for (uint32_t i = 0; i < count; i++) {
		uint32_t other = random_below(state, i + 1);

		order[i] = order[other];
		order[other] = i;
	}
	return order;
}

static const char *take_text(struct sketch *sketch, const char *key, const char *fallback)
{
	size_t used = strlen(sketch->known);

	snprintf(sketch->known + used, sizeof(sketch->known) - used, " %s=", key);
	for (uint32_t i = 0; i < sketch->word_count; i++) {
		const char *at = sketch->words[i];

		if (scan_word(&at, key) && scan_char(&at, '=')) {
			sketch->words[i] = sketch->words[--sketch->word_count];
			return at;
		}
	}
	return fallback;
}

static uint32_t take_number(struct sketch *sketch, const char *key, uint32_t fallback,
			    uint32_t least, uint32_t most)
{
	const char *text = take_text(sketch, key, NULL), *at = text;
	uint32_t value = fallback;

	if (!text || (scan_decimal(&at, &value) && !*at && value >= least && value <= most))
		return value;
	refuse(sketch, "%s=%s: expected a number from %u to %u", key, text, least, most);
	return fallback;
}

static uint32_t take_hosts(struct sketch *sketch)
{
	return take_number(sketch, "hosts", 2, 0, LR_MAX_PORTS);
}

static void add_switches(struct sketch *sketch, const char *prefix, uint64_t count, uint32_t hosts)
{
	if (sketch->switch_count + count > LR_MAX_SWITCHES)
		refuse(sketch, "that is more than the limit of %d switches", LR_MAX_SWITCHES);
	else if ((sketch->host_count += count * hosts) > MAX_HOSTS)
		refuse(sketch, "that is more than the limit of %d hosts", MAX_HOSTS);
	for (uint32_t i = 0; !sketch->result && i < count; i++) {
		sketch->switches = lr_grow(sketch->switches, sketch->switch_count,
					   &sketch->switch_capacity, sizeof(*sketch->switches));
		struct sketched_switch *added = &sketch->switches[sketch->switch_count++];

		snprintf(added->name, sizeof(added->name), "%s%u", prefix, i);
		added->hosts = added->ports = hosts;
	}
	sketch->radix = LR_MAX(sketch->radix, hosts);
}

static void join(struct sketch *sketch, uint32_t one, uint32_t other)
{
	struct trunk trunk = { .sw = { one, other } };

	for (int side = 0; !sketch->result && side < 2; side++) {
		uint32_t port = ++sketch->switches[trunk.sw[side]].ports;

		if (port > LR_MAX_PORTS)
			refuse(sketch, "a switch would need more than %d ports", LR_MAX_PORTS);
		trunk.port[side] = port;
		sketch->radix = LR_MAX(sketch->radix, port);
	}
	if (sketch->result)
		return;
	sketch->trunks = lr_grow(sketch->trunks, sketch->trunk_count, &sketch->trunk_capacity,
				 sizeof(*sketch->trunks));
	sketch->trunks[sketch->trunk_count++] = trunk;
}

/* A level holds `width` switches for each of its subtrees, subtree after subtree. */
static void sketch_tree(struct sketch *sketch, uint32_t rails)
{
	uint32_t levels = take_number(sketch, "levels", 2, 2, MAX_LEVELS);
	uint32_t radix = take_number(sketch, "radix", 8, 2, LR_MAX_PORTS);
	uint32_t hosts = take_number(sketch, "hosts", radix / 2, 0, radix - 1);
	uint32_t parallel = take_number(sketch, "parallel", 1, 1,
					LR_MIN(radix - hosts, levels > 2 ? radix / 2 : radix));
	uint32_t pods = take_number(sketch, "pods", radix / parallel, 1, radix / parallel);
	uint32_t half = radix / 2 / parallel, first = 0;
	uint64_t subtrees = pods, width = 1;

	for (uint32_t level = 2; level < levels; level++)
		subtrees *= half;
	sketch->radix = radix;
	add_switches(sketch, "leaf", subtrees, hosts);
	sketch->rails = take_number(sketch, "rails", rails, 1, LR_MAX_PORTS);
	sketch->leaves_per_rail = subtrees / sketch->rails;
	if (subtrees % sketch->rails)
		refuse(sketch, "rails=%u: that must divide the %u leaves", sketch->rails,
		       (uint32_t)subtrees);
	for (uint32_t level = 1; !sketch->result && level < levels; level++) {
		uint32_t children = level + 1 == levels ? pods : half;
		uint32_t parents = level == 1 ? (radix - hosts) / parallel : half;
		uint32_t above = sketch->switch_count;
		char prefix[20];

		snprintf(prefix, sizeof(prefix), "level%u-", level + 1);
		subtrees /= children;
		add_switches(sketch,
			     level == 1		   ? "spine"
			     : level + 1 == levels ? "core"
						   : prefix,
			     subtrees * width * parents, 0);
		for (uint32_t i = 0; first + i < above; i++) {
			uint32_t parent =
				above + (i / width / children * width + i % width) * parents;

			for (uint32_t cable = 0; cable < parents * parallel; cable++)
				join(sketch, first + i, parent + cable / parallel);
		}
		first = above;
		width *= parents;
	}
}

static void sketch_fat_tree(struct sketch *sketch)
{
	sketch_tree(sketch, 1);
}

static void sketch_rail_tree(struct sketch *sketch)
{
	sketch_tree(sketch, 4);
}

static void sketch_grid(struct sketch *sketch, const uint32_t *sides, uint32_t axes,
			bool all_to_all)
{
	uint64_t count = 1;

	for (uint32_t axis = 0; axis < axes && count <= LR_MAX_SWITCHES; axis++)
		count *= sides[axis];
	add_switches(sketch, "sw", count, take_hosts(sketch));
	for (uint32_t sw = 0; !sketch->result && sw < count; sw++) {
		for (uint32_t axis = 0, stride = 1; axis < axes; stride *= sides[axis++]) {
			uint32_t side = sides[axis], at = sw / stride % side;
			uint32_t last = all_to_all ? side - 1 : LR_MIN(at + 1, side - 1);

			for (uint32_t to = at + 1; to <= last; to++)
				join(sketch, sw, sw + (to - at) * stride);
			if (!all_to_all && side > 2 && at == side - 1)
				join(sketch, sw, sw - at * stride);
		}
	}
}

static void sketch_sides(struct sketch *sketch, bool all_to_all)
{
	const char *text = take_text(sketch, "sides", "4x4"), *at = text;
	uint32_t sides[MAX_AXES], axes = 0;
	bool valid;

	do
		valid = axes < MAX_AXES && scan_decimal(&at, &sides[axes]) && sides[axes++];
	while (valid && scan_word(&at, "x"));
	if (!valid || *at)
		refuse(sketch, "sides=%s: expected up to %d lengths, as in 6x6x6", text, MAX_AXES);
	else
		sketch_grid(sketch, sides, axes, all_to_all);
}

static void sketch_torus(struct sketch *sketch)
{
	sketch_sides(sketch, false);
}

static void sketch_hyperx(struct sketch *sketch)
{
	sketch_sides(sketch, true);
}

static void sketch_ring(struct sketch *sketch)
{
	uint32_t count = take_number(sketch, "switches", 7, 1, LR_MAX_SWITCHES);

	sketch_grid(sketch, &count, 1, false);
}

static void sketch_dragonfly(struct sketch *sketch)
{
	uint32_t size = take_number(sketch, "size", 4, 1, LR_MAX_PORTS);
	uint32_t global = take_number(sketch, "global", 2, 1, LR_MAX_PORTS);
	uint32_t groups = take_number(sketch, "groups", size * global + 1, 2, size * global + 1);

	add_switches(sketch, "sw", (uint64_t)groups * size, take_hosts(sketch));
	for (uint32_t sw = 0; !sketch->result && sw < sketch->switch_count; sw++)
		for (uint32_t other = sw + 1; other % size; other++)
			join(sketch, sw, other);
	/* Fewer groups than the most there can be get several cables between each two. */
	for (uint32_t slot = 0; slot + groups - 1 <= size * global; slot += groups - 1)
		for (uint32_t a = 0; !sketch->result && a < groups; a++)
			for (uint32_t b = a + 1; b < groups; b++)
				join(sketch, a * size + (slot + b - 1) / global,
				     b * size + (slot + a) / global);
}

/* A group is a tree of two levels. Its spines are cabled to their likes in all other groups. */
static void sketch_dragonfly_plus(struct sketch *sketch)
{
	uint32_t groups = take_number(sketch, "groups", 5, 2, LR_MAX_PORTS);
	uint32_t leaves = take_number(sketch, "leaves", 4, 1, LR_MAX_PORTS);
	uint32_t spines = take_number(sketch, "spines", leaves, 1, LR_MAX_PORTS);
	uint32_t parallel = take_number(sketch, "parallel", 1, 1, LR_MAX_PORTS);
	uint32_t first = groups * leaves;

	add_switches(sketch, "leaf", first, take_number(sketch, "hosts", spines, 0, LR_MAX_PORTS));
	add_switches(sketch, "spine", groups * spines, 0);
	for (uint32_t leaf = 0; !sketch->result && leaf < first; leaf++)
		for (uint32_t spine = 0; spine < spines; spine++)
			join(sketch, leaf, first + leaf / leaves * spines + spine);
	for (uint32_t sw = first; !sketch->result && sw < sketch->switch_count; sw++)
		for (uint32_t other = sw + spines; other < sketch->switch_count; other += spines)
			for (uint32_t cable = 0; cable < parallel; cable++)
				join(sketch, sw, other);
}

/* The least number whose powers are all of 1 to q - 1, modulo q; 0 unless q is prime. */
static uint32_t primitive_root(uint32_t q)
{
	for (uint32_t root = 2; root < q; root++) {
		uint32_t order = 1;

		for (uint32_t power = root; power != 1 && order < q; power = power * root % q)
			order++;
		if (order == q - 1)
			return root;
	}
	return 0;
}

/* The graph of McKay, Miller and Siran: the points (x, y) and lines (m, c) of a plane modulo q. */
static void sketch_slim_fly(struct sketch *sketch)
{
	uint32_t q = take_number(sketch, "q", 5, 3, MAX_SLIM_FLY), root = primitive_root(q);
	bool steps[2][MAX_SLIM_FLY] = { 0 }; /* between cabled points of one x, or lines of one m */

	if (!root)
		refuse(sketch, "q=%u: expected a prime", q);
	add_switches(sketch, "sw", 2 * q * q, take_hosts(sketch));
	for (uint32_t exponent = 0, power = 1; root && exponent < (q + 1) / 4 * 2; exponent++) {
		steps[exponent % 2][power] = steps[exponent % 2][q - power] = true;
		power = power * root % q;
	}
	for (uint32_t sw = 0; !sketch->result && sw < sketch->switch_count; sw++) {
		uint32_t is_line = sw / (q * q), x = sw / q % q, y = sw % q;

		for (uint32_t step = 1; y + step < q; step++)
			if (steps[is_line][step])
				join(sketch, sw, sw + step);
		for (uint32_t m = 0; !is_line && m < q; m++)
			join(sketch, sw, q * q + m * q + (y + (q - m) * x) % q);
	}
}

/* `peers` holds `degree` entries for each switch. */
static void join_if_free(struct sketch *sketch, uint32_t *peers, uint32_t degree, uint32_t one,
			 uint32_t other)
{
	uint32_t used = sketch->switches[one].ports - sketch->switches[one].hosts;
	uint32_t other_used = sketch->switches[other].ports - sketch->switches[other].hosts;

	if (one == other || used == degree || other_used == degree)
		return;
	for (uint32_t i = 0; i < used; i++)
		if (peers[one * degree + i] == other)
			return;
	peers[one * degree + used] = other;
	peers[other * degree + other_used] = one;
	join(sketch, one, other);
}

/* A path through all switches keeps them connected; the other cables pair up at random. */
static void sketch_random(struct sketch *sketch)
{
	uint32_t count = take_number(sketch, "switches", 16, 1, LR_MAX_SWITCHES);
	uint32_t degree = take_number(sketch, "degree", 4, 2, LR_MAX_PORTS);

	add_switches(sketch, "sw", count, take_hosts(sketch));
	if (sketch->result)
		return;
	uint32_t *peers = lr_alloc(count * degree, sizeof(*peers));
	uint32_t *open = lr_alloc(count * degree, sizeof(*open));
	uint32_t *path = lr_permutation(&sketch->random, count);

	for (uint32_t i = 1; i < count; i++)
		join_if_free(sketch, peers, degree, path[i - 1], path[i]);
	for (uint32_t round = 0; !sketch->result && round < PAIRING_ROUNDS; round++) {
		uint32_t open_count = 0;

		for (uint32_t sw = 0; sw < count; sw++)
			for (uint32_t port = sketch->switches[sw].ports;
			     port < sketch->switches[sw].hosts + degree; port++)
				open[open_count++] = sw;
		uint32_t *order = lr_permutation(&sketch->random, open_count);

		for (uint32_t i = 1; i < open_count; i += 2)
			join_if_free(sketch, peers, degree, open[order[i - 1]], open[order[i]]);
		free(order);
	}
	free(path);
	free(open);
	free(peers);
}

/* In a random order, the first cables that a spanning tree of the later ones can spare. */
static void fail_trunks(struct sketch *sketch, uint32_t wanted)
{
	uint32_t *order = lr_permutation(&sketch->random, sketch->trunk_count);
	uint32_t *sets = lr_sets_new(sketch->switch_count);
	uint32_t failed = 0;

	for (uint32_t i = sketch->trunk_count; i--;) {
		struct trunk *trunk = &sketch->trunks[order[i]];

		trunk->failed = !lr_sets_join(sets, trunk->sw[0], trunk->sw[1]);
	}
	for (uint32_t i = 0; i < sketch->trunk_count; i++) {
		struct trunk *trunk = &sketch->trunks[order[i]];

		trunk->failed = trunk->failed && failed < wanted;
		failed += trunk->failed;
	}
	if (failed < wanted)
		refuse(sketch, "failed=: only %u cables can fail before the fabric splits", failed);
	free(sets);
	free(order);
}

static void take_failures(struct sketch *sketch)
{
	const char *text = take_text(sketch, "failed", "0");
	char *rest;
	double count = strtod(text, &rest);

	if (!strcmp(rest, "%") && count > 0)
		count = LR_MAX(1, count * sketch->trunk_count / 100 + 0.5);
	if (!is_digit(*text) || (*rest && strcmp(rest, "%") != 0))
		refuse(sketch, "failed=%s: expected a number of cables, or a share as in 5%%",
		       text);
	if (!sketch->result && count > 0)
		fail_trunks(sketch, LR_MIN(count, UINT32_MAX));
}

static void sketch_shape(struct sketch *sketch, const char *name)
{
	static const struct {
		const char *name;
		void (*sketch)(struct sketch *sketch);
	} shapes[] = {
		{ "fat-tree", sketch_fat_tree },
		{ "fattree", sketch_fat_tree },
		{ "ring", sketch_ring },
		{ "torus", sketch_torus },
		{ "hyperx", sketch_hyperx },
		{ "dragonfly", sketch_dragonfly },
		{ "random", sketch_random },
		{ "rail", sketch_rail_tree },
		{ "dragonfly+", sketch_dragonfly_plus },
		{ "dragonfly-plus", sketch_dragonfly_plus },
		{ "slimfly", sketch_slim_fly },
		{ "slim-fly", sketch_slim_fly },
	};

	for (size_t i = 0; i < LR_COUNT(shapes); i++) {
		if (!strcasecmp(name, shapes[i].name)) {
			shapes[i].sketch(sketch);
			return;
		}
	}
	refuse(sketch,
	       "no shape \"%s\": choose fat-tree, rail, ring, torus, hyperx, dragonfly, "
	       "dragonfly+, slimfly or random",
	       name);
}

int lr_generate(const char *description, uint64_t seed, struct lr_topology **topology,
		struct lr_error *error)
{
	struct sketch sketch = { .random = ~seed, .error = error };
	char *copy = lr_format("%s", description), *rest;
	const char *shape = strtok_r(copy, " \t", &rest);

	for (char *word; sketch.word_count < MAX_WORDS && (word = strtok_r(NULL, " \t", &rest));)
		sketch.words[sketch.word_count++] = word;
	sketch_shape(&sketch, shape ? shape : "");
	take_failures(&sketch);

	bool aggregation = take_number(&sketch, "aggregation", 0, 0, sketch.radix < LR_MAX_PORTS);
	const char *speed_name = take_text(&sketch, "speed", "EDR"), *at = speed_name;
	uint8_t speed = is_digit(*at) ? 0 : lr_scan_speed(&at);

	if (!speed || *at)
		refuse(&sketch,
		       "speed=%s: expected SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR or XDR",
		       speed_name);
	if (sketch.word_count)
		refuse(&sketch, "\"%s\" is unknown or repeated: %s takes%s", sketch.words[0], shape,
		       sketch.known);
	if (!sketch.result)
		sketch.result = lr_assemble_sketch(&sketch, seed, aggregation, speed, topology);
	free(sketch.trunks);
	free(sketch.switches);
	free(copy);
	return sketch.result;
}
