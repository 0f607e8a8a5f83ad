/* A host is all of its adapters: has it as many as its peers, and each on the same rail? */
#include "diag/checks.h"
#include "libroute/topology/names.h"
#include "libroute/topology/scan.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

static const struct check off_rail = {
	"rail", SEVERITY_WARNING, "Adapters are on another rail than their peers'",
	"Move each cable to the leaf of its rail. Until then its traffic crosses the spines."
};
static const struct check few_adapters = {
	"rail", SEVERITY_WARNING, "Hosts have fewer adapters than their peers",
	"Run ibstat on each, then reseat or replace the cable or adapter that is down or absent."
};

enum { MAX_RAILS = 32, CLEAR_MAJORITY = 3 };

/* A cabled port. Its rank is its place among its host's, by name: that is its rail. */
struct adapter {
	char host[LR_NAME_SIZE];
	uint32_t end, sw;
	uint32_t rank, host_size;
};

struct leaf {
	uint32_t usual_size;	   /* of the hosts on it */
	uint32_t votes[MAX_RAILS]; /* the adapters of such hosts, by rank */
	uint32_t top;
	bool has_nameless;
};

struct census {
	struct diagnosis *diagnosis;
	const struct lr_topology *topology;
	struct adapter *adapters; /* by host and rank */
	uint32_t count;
	uint32_t *by_end;
	struct leaf *leaves; /* [switch] */
};

#define FOR_EACH_ON_LEAF(census, sw, other)                                                        \
	for (uint32_t end = (census)->topology->first_end[sw];                                     \
	     next_on_leaf(census, sw, &end, &(other)); end++)

static bool next_on_leaf(const struct census *census, uint32_t sw, uint32_t *end,
			 const struct adapter **adapter)
{
	for (; *end < census->topology->first_end[sw + 1]; ++*end) {
		if (census->by_end[*end] != LR_NONE) {
			*adapter = &census->adapters[census->by_end[*end]];
			return true;
		}
	}
	return false;
}

static const struct lr_node *node_of(const struct lr_topology *topology, uint32_t end)
{
	return &topology->nodes[topology->ports[topology->ends[end].port].node];
}

static int compare_adapters(const void *one, const void *other, void *context)
{
	const struct lr_topology *topology = context;
	const struct adapter *a = one, *b = other;
	uint32_t a_port = topology->ends[a->end].port, b_port = topology->ends[b->end].port;
	int order = strcmp(a->host, b->host);

	if (!order)
		order = strverscmp(node_of(topology, a->end)->name,
				   node_of(topology, b->end)->name);
	return order ? order : (a_port > b_port) - (a_port < b_port);
}

static void list_adapters(struct census *census)
{
	const struct lr_topology *topology = census->topology;
	struct adapter *all = census->adapters;

	for (uint32_t end = 0; end < topology->first_end[topology->switch_count]; end++) {
		if (topology->ends[end].kind != LR_DEST_HOST || topology->ends[end].port == LR_NONE)
			continue;
		if (!lr_is_named(node_of(topology, end))) {
			census->leaves[topology->ends[end].sw].has_nameless = true;
			continue;
		}
		all[census->count] = (struct adapter){ .end = end, .sw = topology->ends[end].sw };
		lr_host_name(node_of(topology, end), all[census->count++].host);
	}
	qsort_r(all, census->count, sizeof(*all), compare_adapters, (void *)topology);
	for (uint32_t first = 0, next = 0; first < census->count; first = next) {
		while (next < census->count && !strcmp(all[next].host, all[first].host))
			next++;
		for (uint32_t i = first; i < next; i++) {
			all[i].rank = i - first;
			all[i].host_size = next - first;
			census->by_end[all[i].end] = i;
		}
	}
}

/* As "gpu07" and "gpu112", but not "login1". */
static bool is_named_alike(const char *a, const char *b)
{
	for (;; a++, b++) {
		while (is_digit(*a))
			a++;
		while (is_digit(*b))
			b++;
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/*
 * An adapter on the leaf whose host has as many as most there; NULL without such a majority. With
 * `like`, only hosts count that are named as that one is.
 */
static const struct adapter *find_usual(const struct census *census, uint32_t sw, const char *like)
{
	uint32_t votes[MAX_RAILS + 1] = { 0 }, total = 0;
	const struct adapter *other, *best = NULL;

	FOR_EACH_ON_LEAF(census, sw, other)
	{
		bool repeated = false;

		for (uint32_t before = 1; before <= LR_MIN(other->rank, MAX_RAILS); before++)
			repeated |= (other - before)->sw == sw;
		if (repeated || other->host_size > MAX_RAILS ||
		    (like && !is_named_alike(like, other->host)))
			continue;
		total++;
		if (++votes[other->host_size] > (best ? votes[best->host_size] : 0))
			best = other;
	}
	return best && 2 * votes[best->host_size] > total ? best : NULL;
}

static void check_size(const struct census *census, const struct adapter *host)
{
	const struct adapter *peer = find_usual(census, host->sw, host->host);
	uint32_t lacking = host->sw;

	if (!peer || peer->host_size <= host->host_size)
		return;
	peer -= peer->rank;
	for (uint32_t i = peer->host_size; i--;) {
		bool shared = false;

		for (uint32_t j = 0; j < host->host_size; j++)
			shared |= host[j].sw == peer[i].sw;
		lacking = shared ? lacking : peer[i].sw;
	}
	/* That may be its own, which only lacks a description. */
	if (census->leaves[lacking].has_nameless)
		return;

	const struct lr_topology *topology = census->topology;
	struct finding_case *found = findings_add(
		census->diagnosis, &few_adapters,
		"\"%s\" has %u cabled port%s, where its peers have %u; they have more on %s",
		host->host, host->host_size, host->host_size == 1 ? "" : "s", peer->host_size,
		lr_node_label(topology, lacking).text);

	places_add(found, topology, topology->ends[host->end].port);
	places_add(found, topology, topology->nodes[lacking].first_port);
}

static bool carries(const struct leaf *leaf, uint32_t rank)
{
	return CLEAR_MAJORITY * leaf->votes[rank] > leaf->top;
}

/* Returns whether most adapters are on leaves that have only some of the rails. */
static bool take_votes(struct census *census)
{
	uint32_t railed = 0, all = 0;
	const struct adapter *adapter;

	for (uint32_t sw = 0; sw < census->topology->switch_count; sw++) {
		struct leaf *leaf = &census->leaves[sw];
		const struct adapter *usual = find_usual(census, sw, NULL);
		uint32_t rails = 0, voters = 0;

		leaf->usual_size = usual && usual->host_size > 1 ? usual->host_size : 0;
		FOR_EACH_ON_LEAF(census, sw, adapter)
		if (adapter->host_size == leaf->usual_size)
			leaf->votes[adapter->rank]++;
		for (uint32_t rank = 0; rank < leaf->usual_size; rank++) {
			leaf->top = LR_MAX(leaf->top, leaf->votes[rank]);
			voters += leaf->votes[rank];
		}
		for (uint32_t rank = 0; rank < leaf->usual_size; rank++)
			rails += carries(leaf, rank);
		if (2 * rails > leaf->usual_size)
			leaf->usual_size = 0;
		all += voters;
		railed += leaf->usual_size ? voters : 0;
	}
	return 4 * railed >= 3 * all;
}

/* What follows the host's name in the description. */
static const char *label_of(const struct census *census, const struct adapter *adapter)
{
	const char *name = skip_blanks(node_of(census->topology, adapter->end)->name);

	return skip_blanks(name + strcspn(name, " "));
}

/* A host whose adapters are named in another way may rank them in another order. */
static bool is_labelled_alike(const struct census *census, const struct adapter *a,
			      const struct adapter *b)
{
	bool alike = a->host_size == b->host_size;

	for (uint32_t i = 0; alike && i < a->host_size; i++)
		alike = !strcmp(label_of(census, a - a->rank + i),
				label_of(census, b - b->rank + i));
	return alike;
}

static bool is_on_its_rail(const struct census *census, const struct adapter *adapter)
{
	const struct leaf *leaf = &census->leaves[adapter->sw];

	return adapter->host_size != leaf->usual_size || carries(leaf, adapter->rank);
}

static void check_rail(const struct census *census, const struct adapter *adapter)
{
	const struct lr_topology *topology = census->topology;
	const struct adapter *peer;

	FOR_EACH_ON_LEAF(census, adapter->sw, peer)
	{
		if (!is_on_its_rail(census, peer) || !is_labelled_alike(census, adapter, peer))
			continue;

		const struct adapter *twin = peer - peer->rank + adapter->rank;
		uint32_t port = topology->ends[adapter->end].port;

		if (!is_on_its_rail(census, twin))
			continue;
		places_add_cable(findings_add(census->diagnosis, &off_rail,
					      "%s: the other hosts of that leaf have this adapter "
					      "on %s",
					      cable_phrase(topology, port).text,
					      lr_node_label(topology, twin->sw).text),
				 topology, port);
		return;
	}
}

void check_rails(struct diagnosis *diagnosis, const struct lr_topology *topology)
{
	struct census census = { .diagnosis = diagnosis,
				 .topology = topology,
				 .adapters = lr_alloc(topology->end_count, sizeof(struct adapter)),
				 .by_end = lr_none_array(topology->end_count),
				 .leaves = lr_alloc(topology->switch_count, sizeof(struct leaf)) };
	uint32_t largest = 0;

	findings_checked(diagnosis, off_rail.name);
	list_adapters(&census);

	bool has_rails = take_votes(&census);

	for (uint32_t i = 0; i < census.count; i++)
		largest = LR_MAX(largest, census.adapters[i].host_size);
	for (const struct adapter *adapter = census.adapters;
	     adapter < census.adapters + census.count; adapter++) {
		if (!adapter->rank && adapter->host_size < largest)
			check_size(&census, adapter);
		if (has_rails && !is_on_its_rail(&census, adapter))
			check_rail(&census, adapter);
	}
	free(census.leaves);
	free(census.by_end);
	free(census.adapters);
}
