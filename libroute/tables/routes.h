/* The forwarding state of a fabric. Immutable once shared. */
#ifndef LIBROUTE_ROUTES_H
#define LIBROUTE_ROUTES_H

#include "libroute/base/parallel.h"
#include "libroute/tables/vl_map.h"

enum { LR_MAX_FIGURES = 16, LR_MAX_HOPS = 256, LR_MAX_COMPARED = 3 };

struct lr_figure {
	char name[48];
	int64_t value;
};

/* What `auto` measured of one engine's tables. */
struct lr_comparison {
	char engine[64];
	uint64_t max_load;
	double ebb;
	bool refined;
};

struct lr_routes {
	atomic_uint references;
	struct lr_topology *topology;
	uint32_t lid_count; /* a multiple of LR_LFT_BLOCK */
	uint8_t *lft;	    /* [switch * lid_count + LID] */

	/* Optional, laid out as the LR_TABLE_* of engine.h, with ends as destinations. */
	uint8_t *path_lid;
	uint8_t *path_sl;
	uint64_t *sl2vl; /* only until the engine's tables are accepted: then vl_map has them */
	uint32_t *host_order;
	uint32_t host_order_count;
	uint32_t *switch_order;
	uint64_t *vl_by_port_kind; /* what vl_map was made from */
	uint32_t *link_rank;
	uint8_t *backbone;
	struct lr_vl_map *vl_map; /* or NULL */
	uint16_t policy_sls;	  /* with SL-to-VL tables: the SLs proven besides the engine's */

	_Atomic uint64_t *_Atomic dependencies; /* kept by lr_cdg_of_routes */
	uint64_t *_Atomic loads;		/* kept by lr_routes_loads */

	uint32_t figure_count;
	struct lr_figure figures[LR_MAX_FIGURES];
	char asked[256];  /* the engine list */
	char engine[64];  /* the one that made the tables */
	uint8_t repairer; /* its place in the list, from 1, if it has a repair function; or 0 */
	char why[1024];	  /* why each engine before it was passed over, or "" */
	uint32_t compared_count;
	struct lr_comparison compared[LR_MAX_COMPARED];
};

/* Memory for tables that are yet to be made, or zeros. Whoever uses `lft` sets it to NULL. */
struct lr_room {
	uint8_t *lft;
	size_t bytes;
};

/* Faults it in, which can take as long as a repair. The caller frees `lft` in the end. */
void lr_make_room(struct lr_room *room, size_t bytes);

/* Empty tables with room for the top LID, or for `least_lids` if that is more. */
struct lr_routes *lr_routes_new(struct lr_topology *topology, uint32_t least_lids);
/* The same for a caller that sets every entry. Takes `room`, unless it is NULL or does not fit. */
struct lr_routes *lr_routes_unfilled(struct lr_topology *topology, uint32_t least_lids,
				     struct lr_room *room);
struct lr_routes *lr_routes_ref(struct lr_routes *routes);
void lr_routes_unref(struct lr_routes *routes);
/* For routes that are not shared yet, after a change: drops what was kept of the old tables. */
void lr_routes_forget(struct lr_routes *routes);

static inline uint8_t *lr_lft(const struct lr_routes *routes, uint32_t sw)
{
	return routes->lft + (size_t)sw * routes->lid_count;
}

/* For a pass over all blocks in turn: by itself, the CPU does not fetch far enough ahead. */
static inline void lr_prefetch_lft(const uint8_t *block)
{
	__builtin_prefetch(block + 32 * LR_LFT_BLOCK);
}

/* Empties the entries of all LIDs that no port has. */
void lr_empty_unowned(struct lr_routes *routes);

/* If so, the proof holds only for the SLs that it was made for. */
static inline bool lr_uses_vls(const struct lr_routes *routes)
{
	return routes->vl_map || routes->path_sl;
}

/* A bit for SL 0, and for each that the engine or the policy hands out. */
uint16_t lr_routes_sls(const struct lr_routes *routes);

/* Each switch's table; the caller frees the list. */
const uint8_t **lr_list_lfts(const struct lr_routes *routes);

/* The DLID and SL that the engine chose between two ends. */
uint16_t lr_path_dlid(const struct lr_routes *routes, uint32_t from, uint32_t to);
uint8_t lr_path_sl(const struct lr_routes *routes, uint32_t from, uint32_t to);

/*
 * Copies `table`, the path LIDs or SLs of `from`, into `paths[switch of to * count + i]`, for the
 * ends `ends[i]` of `to`, or all its ends if that is NULL. What `from` does not know stays.
 */
void lr_carry_paths(const struct lr_routes *from, const uint8_t *table,
		    const struct lr_topology *to, const uint32_t *ends, uint32_t count,
		    uint8_t *paths);

#endif
