/*
 * A fabric that is as strict as hardware and the kernel are, on a fake clock. What they would
 * refuse, or silently punish, is recorded as a violation. Tests may read and change every field
 * here; nodes and ports keep the indexes of the topology that the fabric was built from.
 */
#ifndef TESTS_FAKE_FABRIC_H
#define TESTS_FAKE_FABRIC_H

#include "libroute/topology/topology.h"
#include "mad/port.h"
#include "tests/fabric/fake_clock.h"

#include <infiniband/mad.h>
#include <infiniband/umad_sm.h>

enum {
	FAKE_PKEYS = 128, /* of an end port */
	FAKE_SWITCH_PKEYS = 32,
	FAKE_GUIDS = 16,
	FAKE_ARBITRATION_ENTRIES = 8, /* in each of the two tables */
	FAKE_ATTRIBUTES = 0x40,	      /* those beyond are counted at index 0 */
	FAKE_COUNTERS = 21,
	FAKE_CC_SETTING_SIZE = 132,
	FAKE_CC_BLOCKS = 2,
};

/* CapabilityMask. */
#define FAKE_IS_SM (UINT32_C(1) << 1)
#define FAKE_SL_MAPPING (UINT32_C(1) << 6)
#define FAKE_EXTENDED_SPEEDS (UINT32_C(1) << 14)
#define FAKE_MASK2 (UINT32_C(1) << 15)
#define FAKE_REREGISTER (UINT32_C(1) << 25)
#define FAKE_MULTICAST_TOP (UINT32_C(1) << 30)

struct fake_congestion {
	uint8_t setting[FAKE_CC_SETTING_SIZE]; /* a switch's or an adapter's, in wire format */
	uint16_t table[FAKE_CC_BLOCKS * 64];
	uint16_t last_index;
};

struct fake_port {
	struct fake_node *node;
	struct fake_port *peer; /* by the cable, plugged in or not */
	uint64_t guid;
	uint8_t number;
	bool plugged, disabled;
	bool drops_all; /* its link stays up, and nothing enters by it */
	uint8_t state;	/* enum lr_port_state */

	/* What it can do. MTUs and VLs are PortInfo's codes. */
	uint32_t capabilities;
	uint8_t mtu_capability, vl_capability;
	uint8_t lanes, speed, best_lanes, best_speed;
	bool fdr10_disabled; /* it then trains at QDR */

	/* What it was told. fake_port_field() reads the rest of PortInfo. */
	uint64_t m_key, prefix;
	uint16_t lid, sm_lid;
	uint8_t lmc, mtu, vls;
	uint8_t info[SMP_DATA_SIZE];
	uint16_t pkeys[FAKE_PKEYS];
	uint64_t guids[FAKE_GUIDS];
	uint8_t arbitration[2][SMP_DATA_SIZE]; /* low and high, in wire format */
	uint8_t (*sl2vl)[8];		       /* wire format, by input port; an adapter uses [0] */
	uint32_t reregistrations;	       /* Sets with ClientReregister */
	uint32_t activations;
	uint32_t sightings; /* SMPs for it that had the fabric's watched_m_key */
	struct fake_congestion congestion;

	/* The fake's own. */
	uint64_t counters[FAKE_COUNTERS];
	uint64_t unprobed_by; /* a bit for each agent that cannot know that its cable has moved */
	uint64_t m_key_lapses_us;
	struct loop_timer *training;
	struct fake_traps *traps;
	struct fake_transport *transports;
	struct fake_host *hosts;
};

/* What a switch does with an LFT block above LinearFDBTop. No source says. */
enum fake_above_top { FAKE_KEEPS, FAKE_REFUSES, FAKE_DROPS, FAKE_ECHOES_AND_DROPS };

struct fake_node {
	struct fake_fabric *fabric;
	struct fake_port *ports; /* [port_count + 1]; an adapter's port 0 is unused */
	struct lr_node facts;	 /* its GUID, type, name, capacities and so on */
	bool optimized_sl2vl;
	bool extended_counters;
	bool wide_error_counters; /* offered; it has them only with extended_counters */
	uint16_t switch_pkeys;	  /* on each external port; at first FAKE_SWITCH_PKEYS */
	bool adaptive_routing, private_lfts;
	bool lft_ends_adaptive_routing;
	uint32_t firmware[3]; /* all 0: it does not know the vendor's GeneralInfo */
	enum { FAKE_CC_OBEYS, FAKE_CC_REFUSES, FAKE_CC_UNSUPPORTED, FAKE_CC_SILENT } congestion;
	uint8_t congestion_blocks; /* at first, and at most, FAKE_CC_BLOCKS */
	bool drops_m_key;	   /* as on ibsim */
	uint64_t cc_key;	   /* unless 0, it ignores congestion control MADs with another */

	/* Faults. */
	bool off;
	bool mute;		    /* it forwards, and answers nothing */
	uint16_t failing_attribute; /* Sets of it are refused; UINT16_MAX for all, 0 for none */
	uint16_t frozen_attribute;  /* Sets of it succeed, and change nothing */
	uint16_t ignored_attribute; /* no SMP for it is answered */
	uint16_t echoed_attribute;  /* Sets of it are answered as sent, and change nothing */
	enum fake_above_top above_top;
	bool refuses_mft_top, refuses_optimized_sl2vl;
	uint8_t loss_percent;	    /* of the packets addressed to it */
	uint32_t delay_ms;	    /* of its answers */
	uint16_t delayed_attribute; /* or 0 for all */

	/* A switch's state. */
	uint16_t lft_top, mft_top;
	uint8_t life_time;
	bool port_state_change;
	uint8_t *lft;  /* through fake_lft() */
	uint16_t *mft; /* through fake_mft() */
	uint32_t lft_size, mft_size;
	uint64_t busy_until_us, booted_us;
};

/* SMPs as sent, retries included, by attribute. */
struct fake_counts {
	uint64_t gets[FAKE_ATTRIBUTES], sets[FAKE_ATTRIBUTES];
	uint64_t all_gets, all_sets;
	uint64_t pma, congestion, traps, represses;
	uint64_t refused;   /* answered with an error, whether or not it was a violation */
	uint64_t strays;    /* SMPs over a cable that had moved without their sender's knowledge */
	uint64_t overflows; /* lost to a full VL15 buffer */
	uint32_t most_in_flight;
};

struct fake_faults {
	uint8_t loss_percent; /* each way */
	uint8_t busy_percent;
	uint8_t late_percent; /* answers that take a second */
	uint8_t send_failure_percent;
	uint32_t jitter_us; /* extra delay each way, up to this: it reorders */
	bool lose_traps;
	bool instant_bounce; /* as ibsim: a lost request comes back at once */
};

/* A Set that a node has just carried out or refused. */
struct fake_write {
	struct fake_port *sender;
	struct fake_node *node;
	const uint8_t *data; /* as sent */
	uint32_t modifier;
	uint16_t attribute;
	uint16_t status;
};

struct fake_fabric {
	struct loop *clock;
	struct fake_node *nodes;
	struct fake_port *ports;
	uint32_t node_count, port_count;
	uint32_t switch_count; /* they come first */

	struct fake_faults faults;
	uint64_t training_us;  /* from plugging in to Init; at first 1 s */
	uint64_t boot_us;      /* from power on until links begin to train; at first 0 */
	uint32_t vl15_buffers; /* SMPs that may wait at one node; at first 64 */
	void (*after_set)(void *context, const struct fake_write *write);
	void *after_set_context;
	uint64_t watched_m_key; /* or 0 */

	struct fake_counts counts;
	uint32_t violation_count;
	char violations[2048]; /* the first few, one a line: assert that this is "" */

	/* The fake's own. */
	uint64_t random;
	uint32_t last_agent;
	bool serving_stray; /* it was meant for another device, so a refusal is no violation */
	struct fake_packet *packets;
};

/*
 * As just powered on: links in Init, garbage in the LFTs, and LIDs only where the topology's ports
 * have them. Where it does not say: 4x EDR, 4096 bytes, 8 VLs, 49152 LIDs and 1024 MLIDs. Every
 * other switch has optimized SL2VL and MulticastFDBTop. The fabric makes and owns its clock.
 */
struct fake_fabric *fake_fabric_new(const struct lr_topology *topology, uint64_t seed);
/* The same for a shape of lr_generate(). */
struct fake_fabric *fake_fabric_generate(const char *shape, uint64_t seed);
/* Close the transports first. */
void fake_fabric_free(struct fake_fabric *fabric);

uint32_t fake_random(struct fake_fabric *fabric, uint32_t limit); /* below it */

/* By the first word of the description, such as "leaf0" or "node00003". Aborts if there is none. */
struct fake_node *fake_node(struct fake_fabric *fabric, const char *name);
struct fake_port *fake_port(struct fake_fabric *fabric, const char *name, uint8_t number);
/* The first port of `node` that is cabled to `other`, or NULL. */
struct fake_port *fake_port_to(struct fake_node *node, const struct fake_node *other);

static inline bool fake_is_switch(const struct fake_node *node)
{
	return node->facts.type == LR_NODE_SWITCH;
}

/* The port whose LID, M_Key and capabilities apply: port 0 on a switch. */
static inline struct fake_port *fake_end_port(struct fake_port *port)
{
	return fake_is_switch(port->node) ? port->node->ports : port;
}

/* Events. Each raises the traps that hardware would. */
void fake_unplug(struct fake_port *port);
void fake_plug(struct fake_port *port); /* the same cable again */
void fake_connect(struct fake_port *port,
		  struct fake_port *other);  /* takes both from their peers */
void fake_power_off(struct fake_node *node); /* kills its transports */
void fake_power_on(struct fake_node *node);  /* with everything forgotten */
void fake_reboot(struct fake_node *node);
void fake_rename(struct fake_node *node, const char *description);
void fake_copy_guids(struct fake_node *node, const struct fake_node *original);
/* 128 to 131, 144, 145 or 256 to 259, about that port. */
void fake_raise_trap(struct fake_port *port, uint16_t number);
uint64_t fake_trap_tid(const struct fake_port *end); /* of the one that it is repeating */

/* Tables and counters, to read or to tamper with. The pointers last until the next SMP or call. */
uint8_t *fake_lft(struct fake_node *node, uint16_t lid);
uint16_t *fake_mft(struct fake_node *node, uint16_t mlid, uint8_t position);
uint32_t fake_port_field(struct fake_port *port, enum MAD_FIELDS field);
uint8_t fake_vl(const struct fake_port *out, uint8_t in, uint8_t sl);
/* An IB_PC_ field of PortCounters, or an IB_PC_EXT_ one for unicast and multicast packets. */
uint64_t *fake_counter(struct fake_port *port, enum MAD_FIELDS field);

/* A process that opens that port (port 0 of a switch); with `manager`, it gets requests. */
struct transport *fake_transport_open(struct fake_port *port, bool manager);
/* As kill -9, once it has sent that many more MADs. It must still be closed. */
void fake_transport_kill(struct transport *transport, uint32_t after_mads);
bool fake_transport_killed(const struct transport *transport);
/* A stopped process: IsSM stays, and nothing comes or goes. */
void fake_transport_freeze(struct transport *transport, bool frozen);
const struct fake_counts *fake_transport_counts(const struct transport *transport);

struct fake_message {
	struct fake_message *next;
	size_t length; /* beyond MAD_SIZE, or short of it, only through RMPP */
	uint8_t mad[];
};

/* An SA client on an end port, one for each QP. The fabric frees it. */
struct fake_host {
	struct fake_host *next;
	struct fake_port *port;
	uint32_t qp;
	uint8_t sl;
	bool uses_grh;
	bool ignores_reports;			/* otherwise it sends ReportResp */
	struct fake_message *answers, *reports; /* newest first */
	uint32_t answer_count, report_count;
	uint32_t agent;
};

struct fake_host *fake_host_new(struct fake_port *port, uint32_t qp);
/* To its port's SM LID, through the installed tables. The upper half of the TID is replaced. */
void fake_host_send(struct fake_host *host, const uint8_t mad[MAD_SIZE]);
/* Sends, and runs the clock until an answer comes; NULL if none does within a second. */
const struct fake_message *fake_host_ask(struct fake_host *host, const uint8_t mad[MAD_SIZE]);

#endif
