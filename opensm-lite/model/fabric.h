/*
 * The live fabric: what each device has acknowledged, and what must be asked again. Only a sweep
 * changes it. While a sweep's worker reads it, the loop thread leaves it alone.
 */
#ifndef MODEL_FABRIC_H
#define MODEL_FABRIC_H

#include "config/config.h"
#include "mad/vendor.h"
#include "model/blocks.h"
#include "model/flaps.h"
#include "model/limitations.h"

#include <uthash.h>

struct device;
struct drained_place;
struct intent;
struct port_claim;

/*
 * How sure it is that a link which is not Active yet is still the cable that was probed. Nothing in
 * PortInfo shows that a link in Init has been down; only its switch's PortStateChange does.
 */
enum cable_proof {
	CABLE_UNPROVEN,
	CABLE_WATCHED,	 /* probed in Init, and neither switch has shown a change since */
	CABLE_CONFIRMED, /* still so after it was armed */
	CABLE_PROVEN,	 /* probed while Armed or Active, from which any change drops it to Init */
};

struct device_port {
	uint8_t raw[SMP_DATA_SIZE];
	struct blocks pkeys;
	uint64_t m_key; /* of an end port: the key that it is believed to want */
	/*
	 * Digests of the settings and of the QoS tables that it last accepted, or 0. Devices drop
	 * fields that they do not implement, so "set until it reads back" would never end.
	 */
	uint64_t settings_digest;
	uint64_t qos_digest;
	uint64_t mapped_inputs[4]; /* a bit for each input whose map that digest stands for */
	uint64_t checked_us;	   /* when its state was last asked for, and told */
	uint64_t pkey_digest;	   /* of the memberships that `pkeys` were last laid out for */
	uint64_t leaky_guid; /* the host behind it that was last taken down for keeping a key */
	/* Who was behind it, if it has lost that link without being seen Down; or 0. */
	uint64_t former_guid;
	uint8_t former_port;
	bool former_is_switch;
	struct pkeys_left_out pkeys_left_out;
	struct fdr10 fdr10;
	bool mapped_as_trunk;  /* as an input, in the maps of the other ports */
	bool has_our_tables;   /* of VLs, from whatever it was cabled to then */
	bool congestion_known; /* it has not been reset since congestion_follow met it */
	bool pkeys_lacking;    /* it does not hold all keys that it should */
	bool pkeys_in_excess;  /* it may hold one that it should not */
	bool pkeys_seen;       /* all of `pkeys` has been read since the link came up */
	bool behind_silence;   /* if it is unresponsive, a switch on the way to it is too */
	bool babbles;	       /* disable it, if routes can do without its cable */
	bool extended;	       /* ask with PORT_INFO_EXTENDED */
	bool retrain;	       /* its MTU or VLs changed, and take effect when the link restarts */
	bool registered;       /* it has been told to reregister */

	/* Every sweep reads the rest on every port, so it lies close together. */
	uint64_t guid; /* end ports only */
	struct port_info info;
	struct device *peer;
	struct trouble *trouble;
	/* Who a probe found behind it, while that cannot be taken as a cable. */
	uint64_t sighted_guid;
	uint8_t sighted_port;
	uint8_t doubts;	      /* how far discovery has gone to settle that */
	uint16_t limitations; /* LIMIT_*; those of a whole switch are on port 0 */
	uint16_t refused;     /* those of them that are left alone until the next retry */
	uint8_t proof;	      /* enum cable_proof; the same at both ends */
	uint8_t peer_number;
	uint8_t bounced;   /* we took it Down: how many more retries wait for its return */
	bool fdr10_read;   /* since the link came up */
	bool silent_cable; /* the last probe of its known cable got no answer */
	bool known;
	bool stale;    /* read it again */
	bool reprobe;  /* check who is at the other end */
	bool probed;   /* in this discovery */
	bool deferred; /* its probe waits for the discovery after the election */
	bool failed;   /* it refused something; left alone until the next retry */
};

/* How often in a row its LFT may fail before the fabric is routed without its help. */
enum { FAILURES_TO_READ_ONLY = 2 };

struct device {
	struct node_detail detail; /* the route is a switch's; an adapter's ports each have one */
	struct blocks lft;
	struct blocks mft; /* [block * positions + position] */
	uint64_t heard_us; /* its last answer since it was known to be the same, and running */
	struct device *next_gone;
	/* Or NULL: what a Set may have made of that LFT block. */
	uint8_t *unanswered;
	uint32_t unanswered_block;

	/* Likewise close together, up to `hh.next`. */
	struct node_info node;
	struct switch_info sw;
	uint32_t index;	  /* in the topology last mapped, or LR_NONE */
	uint32_t ordinal; /* among the usable ones, as of fabric_prepare_map; or LR_NONE */
	uint32_t slow_ms; /* it has taken up to this long to answer; 0 if within the timeout */
	uint32_t failed_block;
	uint32_t failed_entry; /* in it, one that a Set left as it was; LR_NONE after a refusal */
	uint32_t failed_mft_modifier;
	uint16_t ignored; /* dispensable attributes that are not asked again until the next retry */
	/* Of vendor_bit(). Many devices ignore what they lack, and each try holds up a sweep. */
	uint8_t vendor_answered, vendor_ignored;
	uint8_t lft_overrides; /* the attributes that last showed one */
	uint8_t write_failures;
	uint8_t entry_port;   /* where its route comes in */
	uint8_t shunned_port; /* SMPs that came in here got no answer, or 0 */
	bool described;
	bool description_stale;
	bool switch_known;
	bool switch_stale;
	bool mft_rest_empty;	/* beyond `mft`, the switch holds nothing */
	bool answered;		/* in this sweep */
	bool suspected;		/* in this sweep, the way to it has been checked */
	bool detoured;		/* in this sweep, another route has been tried */
	bool unresponsive;	/* left alone until the next retry */
	bool silent;		/* unresponsive to every SMP, so it may not pass them on either */
	bool checking;		/* a check of a route has a task for it */
	bool needs_top_first;	/* it takes no LFT block above LinearFDBTop */
	bool needs_single_maps; /* it refuses the optimized form of SLtoVLMappingTable */
	bool map_sampled;
	bool routing_mode_read; /* whether adaptive routing is on */
	bool firmware_read;
	bool lft_has_drifted; /* from what it acknowledged, so each Set is read back */
	bool lft_is_ours;     /* all of it has been written since that was found on */
	bool looking;	      /* discovery has a task for it */
	bool routed;
	bool settled;	  /* its ports are Active and as planned, and nothing about them has changed
			     since */
	bool unaddressed; /* a switch that did not take its LID; left out until the next retry */
	bool excluded;	  /* its tables cannot be made safe */
	bool gone;	  /* freed when the next discovery ends or starts */
	const struct device *ahead; /* a few places on, to prefetch; or NULL */
	UT_hash_handle hh;
	struct device_port ports[];
};

/* How much must be read again, because of writes that we know nothing of. */
enum distrust {
	DISTRUST_NONE,
	DISTRUST_END_PORTS,  /* another manager has been at a host */
	DISTRUST_EVERYTHING, /* at a switch */
	DISTRUST_OWN_SMPS,   /* a cable has moved under ours, which then reached other devices */
};

/* The SL-to-VL tables of the live trunks. */
enum installed_maps {
	MAPS_UNREAD, /* they may well be the wanted ones */
	MAPS_AS_PUBLISHED,
	MAPS_UNKNOWN, /* found to differ, or changed since the last publication */
};

/* How devices with some DeviceID have taken the question of their firmware. */
struct firmware_model {
	uint8_t silences; /* in a row */
	uint8_t trials;	  /* under way, while none has answered */
	bool answers;
};

struct fabric {
	struct loop *loop;
	const struct config *config; /* borrowed; for fdr10 and use_mfttop */
	struct device *devices;	     /* by node GUID, in order of discovery */
	struct port_claim *claims;
	struct device *gone;
	struct device *local;
	uint8_t local_port;
	struct flaps flaps;
	struct drained_place *drained; /* sorted */
	uint32_t drained_count;
	struct firmware_model models[61]; /* hashed */
	struct m_key m_key;		  /* the present one */
	uint32_t cuts;			  /* cables lost so far */
	uint32_t mlid_blocks; /* that any switch may have been sent; 0 if all have just booted */
	enum distrust distrust;
	enum installed_maps maps;
	bool maps_were_set; /* on any port, by us or by someone whose work was found */
	bool trunk_maps_were_set;
	bool has_rival; /* another master is known to be at work */
	bool routes_stale;
	bool changed; /* since it was last mapped */
	bool audited; /* some P_Key and QoS tables wait to be compared */
};

/* A walk over a large fabric would spend most of its time waiting for the next device. */
static inline struct device *device_next(const struct device *device)
{
	const struct device *ahead = device->ahead;

	if (ahead) {
		__builtin_prefetch(&ahead->node);
		__builtin_prefetch(&ahead->described);
		__builtin_prefetch(&ahead->hh.next);
		__builtin_prefetch(&ahead->ports[0].stale);
		__builtin_prefetch(&ahead->ports[1].info.state);
		__builtin_prefetch(&ahead->ports[1].stale);
	}
	return device->hh.next;
}

#define FOR_EACH_DEVICE(fabric, item)                                                              \
	for (struct device * (item) = (fabric)->devices; (item); (item) = device_next(item))

void fabric_forget(struct fabric *fabric);
void fabric_free_gone(struct fabric *fabric);

struct device *fabric_find(const struct fabric *fabric, uint64_t node_guid);
struct device *fabric_add(struct fabric *fabric, const struct node_info *node, const uint8_t *raw);
void fabric_remove(struct fabric *fabric, struct device *device);

/* The device with that port GUID and the port's number, or NULL. */
struct device *fabric_find_port(const struct fabric *fabric, uint64_t port_guid, uint8_t *number);
/* The key that an end port is believed to hold; of one that is not there, the present one. */
uint64_t fabric_m_key(const struct fabric *fabric, uint64_t port_guid);
void fabric_claim_port(struct fabric *fabric, struct device *device, uint8_t number, uint64_t guid);
/* A port that has just been found has answered to this key, which is thus the best guess. */
void port_note_key(struct device_port *end, uint64_t m_key);

void fabric_connect(struct fabric *fabric, struct device *device, uint8_t number,
		    struct device *peer, uint8_t peer_number);
/* Has the far end looked at. An adapter goes with its last cable. */
void fabric_cut(struct fabric *fabric, struct device *device, uint8_t number);

/* Those of the intent and of the configuration. */
void fabric_list_drained(struct fabric *fabric, const struct intent *intent);
/* Whether the node, that port's cable or the node behind it is. */
bool fabric_is_drained(const struct fabric *fabric, const struct device *device, uint8_t number);

/* Whether the manager reaches anything but its own adapter. */
bool fabric_has_link(const struct fabric *fabric);

/* Finds a directed route to each switch, and removes the devices that have none. */
void fabric_update_routes(struct fabric *fabric);
/* The route that ends at that port, or one hop beyond. False if there is none. */
bool fabric_route(const struct fabric *fabric, const struct device *device, uint8_t number,
		  bool beyond, struct smp_route *route);

/* Notes what is wrong at or behind a port; the text follows the port's name. */
void fabric_trouble(struct fabric *fabric, struct device *device, uint8_t number,
		    enum trouble_kind kind, const char *format, ...) LR_PRINTF(5, 6);
void fabric_untrouble(struct fabric *fabric, struct device_port *port);
/* Its trouble, unless that is only the consequence of another; or NULL. */
const struct trouble *port_own_trouble(const struct device_port *port);
void fabric_limit(struct fabric *fabric, struct device_port *port, enum limitation limitation,
		  bool holds);

/* After a sweep that carried its plan out: closes the troubles that it did not meet again. */
void fabric_conclude(struct fabric *fabric);
/* Has every port compared with the next plan. */
void fabric_unsettle(struct fabric *fabric);

/* After a reboot, or someone else's work: all its tables are read or written again. */
void device_doubt_tables(struct device *device);
/* Gives an unresponsive device, and its failed ports, another try. */
void device_revive(struct device *device);
/* Whether the port has a trouble that its last try did not repeat. */
bool device_trouble_is_over(const struct device *device, uint8_t number);
/* Whether any of its links carries traffic. */
bool device_is_live(const struct device *device);
bool device_has_live_trunk(const struct device *device);
/* The LFT blocks that a switch forwards by. */
uint32_t device_lft_blocks(const struct device *device);
/* Those of them that count when writes are ordered: a switch with no live link forwards nothing. */
uint32_t device_held_blocks(const struct device *device);
/* Its MFT is not empty and cannot be written. Its hosts send into trees that no proof covers. */
bool device_keeps_old_trees(const struct device *device);
/* The MFT blocks that it forwards by, each counted once for every position. */
uint32_t device_mft_blocks(const struct device *device);
uint32_t device_mft_positions(const struct device *device);
uint32_t device_pkey_capacity(const struct device *device, uint8_t number);

static inline bool device_is_switch(const struct device *device)
{
	return device->node.type == LR_NODE_SWITCH;
}

/* Whether we move its MulticastFDBTop. One that is set already would cut off later groups. */
static inline bool fabric_uses_mft_top(const struct fabric *fabric, const struct device *device)
{
	return (device->ports[0].info.capabilities & PORT_HAS_MULTICAST_TOP) &&
	       !(device->ports[0].limitations & LIMIT_MFT_TOP) &&
	       (fabric->config->use_mfttop || device->sw.mft_top);
}

/* Whether its LFT may hold what we know, and yet not be what it has been forwarding by. */
static inline bool device_needs_whole_lft(const struct device *device)
{
	return (device->ports[0].limitations & LIMIT_ADAPTIVE_ROUTING) && !device->lft_is_ours;
}

static inline bool device_is_read_only(const struct device *device)
{
	return device->write_failures >= FAILURES_TO_READ_ONLY;
}

/* The port that holds the LID and the M_Key for port `number`. */
static inline struct device_port *device_end_port(struct device *device, uint8_t number)
{
	return &device->ports[device_is_switch(device) ? 0 : number];
}

static inline struct device_port *port_far_end(const struct device_port *port)
{
	return &port->peer->ports[port->peer_number];
}

static inline void port_set_proof(struct device_port *port, enum cable_proof proof)
{
	port->proof = port_far_end(port)->proof = proof;
}

/* Whether the cable in it drops what crosses it, although the switch behind it answers. */
static inline bool port_has_silent_cable(const struct device_port *port)
{
	return port->silent_cable && port->peer && !port->peer->unresponsive;
}

static inline bool port_is_live(const struct device_port *port)
{
	return port->info.state >= LR_STATE_ARMED;
}

#endif
