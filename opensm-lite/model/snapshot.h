/* The fabric as last published, for the SA, queries and metrics. Immutable; any thread. */
#ifndef MODEL_SNAPSHOT_H
#define MODEL_SNAPSHOT_H

#include "libroute/tables/multicast.h"
#include "mad/port.h"
#include "mad/vendor.h"

struct config;
struct lr_plan;
struct policy;

enum { NODE_INFO_SIZE = 40, VL_ARBITRATION_BLOCKS = 4 };

/* Attributes as the node last reported them, in wire format, with M_Key zeroed. */
struct node_detail {
	uint8_t node_info[NODE_INFO_SIZE]; /* PortGUID and LocalPortNum are those of one port */
	uint8_t description[SMP_DATA_SIZE];
	uint8_t switch_info[SMP_DATA_SIZE];
	struct smp_route route;
	struct firmware firmware;
};

struct port_detail {
	uint8_t port_info[SMP_DATA_SIZE];
	uint32_t first_pkey; /* into details.pkeys */
	uint16_t pkey_count; /* the table without its trailing empty slots */
	uint16_t flaps;	     /* recent ones */
	bool known;
	bool held_for_errors; /* and not for flaps */
};

enum trouble_kind {
	TROUBLE_UNRESPONSIVE,	/* the link is up, and what is behind it does not answer */
	TROUBLE_DUPLICATE_GUID, /* what is behind it claims a GUID that is in use */
	TROUBLE_SET_FAILED,
	TROUBLE_UNUSABLE,     /* too far away, malformed answers, or no linear forwarding table */
	TROUBLE_SILENT_CABLE, /* both ends answer, but not through it */
	/* From here on, the subnet is up all the same. */
	TROUBLE_LIMITED,
	TROUBLE_SLOW,
	TROUBLE_ADAPTIVE_ROUTING,
	TROUBLE_DRAINED, /* any of the first group, where something is drained */
};

static inline bool trouble_keeps_subnet_up(enum trouble_kind kind)
{
	return kind >= TROUBLE_LIMITED;
}

/* For JSON and events. */
const char *trouble_kind_name(enum trouble_kind kind);

/* Something that discovery or programming had to leave out. */
struct trouble {
	enum trouble_kind kind;
	uint64_t node_guid; /* with `port`: the last good place on the way to it */
	uint8_t port;
	uint16_t limitation; /* its LIMIT_ bit, or 0 */
	char text[512];
};

/* What only a live fabric tells. */
struct details {
	atomic_uint references;
	struct node_detail *nodes; /* indexed like the topology's */
	struct port_detail *ports;
	uint16_t *pkeys;
	uint32_t trouble_count;
	struct trouble *troubles;
};

/* What the end ports' P_Key tables were found to hold beyond the policy. */
struct stray_keys {
	bool read;
	uint32_t count;
	struct stray_key {
		uint64_t port_guid;
		uint16_t pkey; /* 0 if its table could not be read */
	} * items;
};

struct fabric;

struct snapshot {
	atomic_uint references;
	uint64_t generation;
	int64_t wall_ms;
	struct lr_topology *topology;	/* an end has a LID only once its port acknowledged it */
	struct lr_routes *routes;	/* as written to that topology; NULL if there are none */
	struct lr_multicast *multicast; /* or NULL */
	struct lr_plan *plan;		/* that those two come from; or NULL */
	struct details *details;	/* NULL for a saved file */
	struct config *config;
	struct policy *policy; /* partitions and QoS, resolved for that topology */
	uint32_t *end_by_lid;  /* LR_LID_LIMIT entries */
	uint32_t local_end;    /* the manager's port, or LR_NONE */
};

/* Takes its own reference on each part of `parts`, and fills in end_by_lid. */
struct snapshot *snapshot_new(const struct snapshot *parts);
struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);

/* The route for an SMP that must enter by that port, as an adapter's must. Needs details. */
struct smp_route snapshot_route_to(const struct snapshot *snapshot, uint32_t port);
/* A Get on that route, with the M_Key that the port holds in `fabric` now. */
struct smp_request snapshot_smp(const struct snapshot *snapshot, const struct fabric *fabric,
				uint32_t port, uint16_t attribute, uint32_t modifier);
/* In the table of our own port, where a full membership is better than a limited one. */
uint16_t snapshot_pkey_index(const struct snapshot *snapshot, uint16_t pkey);
/* That index of our table if its key still reaches the end, or else the default partition's. */
uint16_t snapshot_pkey_index_to(const struct snapshot *snapshot, uint32_t end, uint16_t index);
/* Where a general MAD for that end's agents goes. These need details. */
struct mad_address snapshot_address_of(const struct snapshot *snapshot, uint32_t end);

struct details *details_new(const struct lr_topology *topology);
void details_unref(struct details *details);

#endif
