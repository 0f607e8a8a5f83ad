/*
 * The routing engine ABI of opensm-lite, version 1. See libroute-engine(3).
 *
 * An engine is a shared object that exports one `struct lr_engine` named lr_engine_v1. Every
 * struct begins with its size and grows only at the end; LR_HAS tells whether the other side
 * knows a later member. Tables are parallel arrays, so that they can gain columns too.
 */
#ifndef LIBROUTE_ENGINE_H
#define LIBROUTE_ENGINE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LR_ENGINE_ABI 1
#define LR_ENGINE_SYMBOL "lr_engine_v1"
#define LR_HAS(pointer, type, member)                                                              \
	((pointer)->size >= offsetof(type, member) + sizeof((pointer)->member))

#define LR_NONE UINT32_MAX /* no index */
#define LR_NO_ROUTE 255	   /* an LFT entry that drops the packet */

/* What a destination is. */
#define LR_DEST_SWITCH 0      /* a switch's own port 0 */
#define LR_DEST_AGGREGATION 1 /* an adapter inside a switch; carries no host traffic */
#define LR_DEST_HOST 2	      /* any other adapter or router port */
#define LR_DEST_ABSENT 3      /* a port that is away; its LIDs stay routed to its last switch */

/* What an engine answers. */
#define LR_DONE 0
#define LR_UNSUITABLE 1 /* not for this fabric; the reason says what an operator can do */
#define LR_FAILED 2

#define LR_LOG_WARNING 4
#define LR_LOG_INFO 6
#define LR_LOG_DEBUG 7

/* The fabric: connected, with at least one switch. Read-only, valid during the call. */
struct lr_input {
	uint32_t size;
	uint32_t switch_count;
	uint32_t link_count;
	uint32_t dest_count;
	uint32_t lid_count; /* the length of an LFT row: a multiple of 64, above every LID */
	uint32_t root_count;

	/* Switches, in GUID order. */
	const uint64_t *switch_guid;
	const char *const *switch_name;
	const uint8_t *switch_ports; /* the highest port number */

	/*
	 * A link is one direction of a usable cable between two different switches. Those that
	 * leave switch s are first_link[s] .. first_link[s + 1] - 1, in port order.
	 */
	const uint32_t *first_link;
	const uint32_t *link_peer;    /* the switch it leads to */
	const uint32_t *link_reverse; /* the same cable, the other way */
	const uint32_t *link_mbps;    /* data rate, never 0 */
	const uint8_t *link_port;     /* the port it leaves by */
	const uint8_t *link_vls;      /* data VLs */

	/*
	 * Destinations. Those on switch s are first_dest[s] .. first_dest[s + 1] - 1, in port
	 * order, the switch itself first.
	 */
	const uint32_t *first_dest;
	const uint64_t *dest_guid;
	const uint32_t *dest_switch;
	const uint32_t *dest_mbps;
	const uint16_t *dest_lid; /* the first of 1 << dest_lmc LIDs */
	const uint8_t *dest_lmc;
	const uint8_t *dest_port; /* the LFT entry for it on dest_switch */
	const uint8_t *dest_kind; /* LR_DEST_* */

	const uint32_t *roots; /* the switches that the operator named as roots */

	/* What is in force, indexed like the output; NULL if nothing is. */
	const uint8_t *installed_lft;
	const uint32_t *installed_order; /* a permutation of the switches; may no longer be valid */

	const char *const *options; /* key, value, key, value, ..., NULL */

	/* What is in force, laid out as the LR_TABLE_* below; each NULL if there is no such table.
	 */
	const uint8_t *installed_path_lid;
	const uint8_t *installed_path_sl;
	const uint64_t *installed_sl2vl;

	uint32_t policy_sls; /* a bit for each SL above 0 that the site hands out */
};

struct lr_output {
	uint32_t size;
	uint32_t host_order_count; /* set by an engine that asked for LR_TABLE_HOST_ORDER */
	uint8_t *lft;		   /* [switch * lid_count + LID], preset to LR_NO_ROUTE */
	char reason[512];	   /* why the answer is not LR_DONE */
};

/* Optional outputs, for lr_services.table. Each starts zeroed unless it says otherwise. */
#define LR_TABLE_PATH_LID 0 /* uint8_t [source switch * dest_count + dest]: DLID - dest_lid */
#define LR_TABLE_PATH_SL 1  /* uint8_t, indexed the same */
/*
 * uint64_t, switch after switch: (switch_ports + 1)^2 maps each, at
 * [in port * (switch_ports + 1) + out port]. Bits 4 * SL and up of a map hold that SL's VL.
 */
#define LR_TABLE_SL2VL 2
#define LR_TABLE_HOST_ORDER 3 /* uint32_t [dest_count]: hosts, in the order for shift traffic */
/*
 * uint32_t [switch_count]: all switches, the root first, each later one with an earlier
 * neighbour. It is the turn rule: no route goes to a later switch and then to an earlier one.
 * Multicast trees and repairs obey it.
 */
#define LR_TABLE_SWITCH_ORDER 4
/*
 * uint64_t [in port is a trunk][out port is a trunk]: the maps of all switches, in place of
 * LR_TABLE_SL2VL. A trunk is any port with a cable to a switch, be it a link or not. On a cable
 * with one VL, whatever is not dropped leaves on VL0.
 */
#define LR_TABLE_VL_BY_PORT_KIND 5
/* As the last of those maps, with the others 0, it lets the site keep its QoS classes. */
#define LR_ALL_ON_VL1 UINT64_C(0x1111111111111111)
/*
 * uint32_t [link]. A turn is legal if the rank rises, or else the VL. Multicast
 * trees and repairs obey it.
 */
#define LR_TABLE_LINK_RANK 6
/*
 * uint8_t [link]: non-zero for both directions of the cables of a spanning tree whose turns are
 * all safe. Multicast trees follow it, and repairs leave room for its turns.
 */
#define LR_TABLE_BACKBONE 7

struct lr_host;

/* Pass `host` to each. Inside a parallel_for task, only `cancelled` may be called. */
struct lr_services {
	uint32_t size;
	uint32_t workers; /* a task's `worker` is below this */
	struct lr_host *host;

	void (*log)(struct lr_host *host, uint32_t level, const char *text);
	/* Zeroed, aligned to 64 bytes, never NULL; freed when the engine returns. */
	void *(*scratch)(struct lr_host *host, uint64_t bytes);
	/* Runs task for each index below count, in any order, and waits for all. */
	void (*parallel_for)(struct lr_host *host, uint32_t count,
			     void (*task)(void *context, uint32_t index, uint32_t worker),
			     void *context);
	/* Non-zero once the result is no longer wanted: return LR_FAILED soon. */
	uint32_t (*cancelled)(struct lr_host *host);
	void (*progress)(struct lr_host *host, uint32_t done, uint32_t total);
	/* Makes an LR_TABLE_* part of the result and returns it; NULL if the host lacks it. */
	void *(*table)(struct lr_host *host, uint32_t which);
	/* Adds a named figure to the report. */
	void (*figure)(struct lr_host *host, const char *name, int64_t value);
	/* Fills output->lft from a table dump. Returns LR_DONE, or LR_FAILED with the reason set.
	 */
	uint32_t (*read_lft_dump)(struct lr_host *host, const char *path);
	/* The effective bisection bandwidth of output->lft as it is now, on base LIDs. */
	double (*ebb)(struct lr_host *host);
};

struct lr_engine {
	uint32_t size;
	uint32_t default_lmc; /* the LMC to use when the operator sets none */
	const char *name;
	const char *summary;
	/* May be called from any thread, and for several fabrics at once: keep no globals. */
	uint32_t (*route)(const struct lr_input *input, struct lr_output *output,
			  const struct lr_services *services);

	/* The keys of `options` that it takes, then NULL; and a line of help for each. Optional. */
	const char *const *option_names;
	const char *const *option_help;
	uint32_t min_vls; /* with fewer data VLs on any link, the host passes the engine over */
	/*
	 * Optional: fits its own tables to a changed fabric. The output starts as what is in force.
	 * LR_UNSUITABLE leaves the repair to the host.
	 */
	uint32_t (*repair)(const struct lr_input *input, struct lr_output *output,
			   const struct lr_services *services);
};

extern __attribute__((visibility("default"))) const struct lr_engine lr_engine_v1;

#ifdef __cplusplus
}
#endif

#endif
