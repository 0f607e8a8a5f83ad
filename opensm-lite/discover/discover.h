/* Reads whatever the fabric marks as stale, and whatever that turns out to lead to. */
#ifndef DISCOVER_DISCOVER_H
#define DISCOVER_DISCOVER_H

#include "model/tasks.h"

enum discovery_mode {
	DISCOVER_READ_ONLY, /* sends no Set */
	/*
	 * The same, but a trunk in Init is probed from one end only. The discovery that must follow
	 * probes from the other, which as master it would have to do anyway.
	 */
	DISCOVER_FOR_ELECTION,
	DISCOVER_AS_MASTER, /* clears PortStateChange before it reads a switch's ports */
	/* The same, right after an election: ports in Init are about to be set anyway. */
	DISCOVER_AS_NEW_MASTER,
};

struct discovery {
	struct tasks *tasks;
	struct fabric *fabric;
	enum discovery_mode mode;
	bool follows_init_links;
	uint32_t init_links_waiting; /* for that */
	enum distrust distrusted;    /* the most that it has already read again */
	uint32_t sightings;	     /* made by it, or by the discovery that it continues */
	uint32_t passes;
	void (*done)(void *context);
	void *context;
};

/* `discovery` is zeroed, or the last one. fabric->local stays NULL if even that does not answer. */
void discover_fabric(struct discovery *discovery, struct tasks *tasks, enum discovery_mode mode,
		     void (*done)(void *context), void *context);

/* Reads the unknown LFT and MFT blocks of the switches that carry traffic. Sends no Set. */
void discover_tables(struct tasks *tasks, void (*done)(void *context), void *context);

/* Fills in the maps onto each trunk. `switches` are those of the map's topology, and have its
 * indexes. */
void discover_vl_maps(struct tasks *tasks, struct device *const *switches, struct lr_vl_map *map,
		      void (*done)(void *context), void *context);

/*
 * Marks about `budget` SMPs' worth of devices as stale, going on from the one with the GUID in
 * `*cursor`. Returns what it spent.
 */
uint32_t discover_audit(struct fabric *fabric, uint64_t *cursor, uint32_t budget);
/* Has a device asked again for what it has been found to do without. */
void audit_limitations(struct fabric *fabric, struct device *device);

#endif
