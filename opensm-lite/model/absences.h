/* What the roster misses, as an operator counts it: a switch stands for its cables and hosts. */
#ifndef MODEL_ABSENCES_H
#define MODEL_ABSENCES_H

#include "libroute/topology/host_list.h"
#include "libroute/topology/sets.h"
#include "model/view.h"

enum absence_kind { ABSENT_SWITCH, ABSENT_TRUNK, ABSENT_HOST, ABSENCE_KINDS };

/* It borrows from the roster. */
struct absence {
	enum absence_kind kind;
	bool planned; /* it was drained before it went, or all that led to it was */
	bool selected;
	int64_t since_ms;
	const struct roster_node *node, *peer; /* a switch has no peer */
	const struct roster_cable *cable;      /* and no cable */
	const struct roster_node **hosts;      /* of a switch: the adapter of each host port */
	uint32_t host_count;
};

struct absences {
	struct absence *items; /* by kind, the unplanned first, and then by name */
	uint32_t count;
	uint32_t counts[ABSENCE_KINDS]; /* the hosts with those of missing switches */
	uint32_t unplanned;		/* switches and trunks */
};

/* Node GUIDs with a port each, where port 0 stands for all. Sorted by lr_sort_keyed. */
struct port_set {
	struct lr_keyed *items;
	uint32_t count, capacity;
};

void port_set_add(struct port_set *ports, uint64_t guid, uint8_t number);
bool port_set_holds(const struct port_set *ports, uint64_t guid, uint8_t port);
bool port_set_touches(const struct port_set *ports, const struct roster_cable *cable);

/* None unless the view is a daemon's. */
struct absences absences_find(const struct view *view);
/* Those that take a cable from any of these ports. The counts are still of all. */
struct absences absences_at(const struct view *view, const struct port_set *ports);
void absences_clear(struct absences *absences);

/* A standby may have seen it again since its roster was last a master's. */
bool cable_is_missing(const struct view *view, const struct roster_cable *cable);
bool cable_is_planned(const struct view *view, const struct roster_cable *cable);

void absence_list_hosts(const struct absence *absence, struct lr_host_list *list);
/* These are for the caller to free. */
char *absence_hosts(const struct absence *absence); /* a Slurm host list */
/* `switch "leaf3" (0x...) is gone since 2025-03-01 03:00:00, with 2 host ports: n[1-2]` */
char *absence_text(const struct absence *absence);

/*
 * The view's topology with what is missing put back, and hosts that are booting under their names.
 * A cable whose port has another by now is left out. With `replaced`, those nodes are there too.
 */
struct lr_topology *expected_topology(const struct view *view, bool replaced);

/* That topology, to be searched by name. It and the names are NULL before the first sweep. */
struct expected {
	const struct roster *roster;
	struct lr_topology *topology;
	struct lr_names *names;
};

struct expected expected_open(const struct view *view, bool replaced);
void expected_close(struct expected *expected);

#endif
