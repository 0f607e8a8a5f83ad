/* All that a query may look at: of a running daemon, of a saved file, or of a scan. */
#ifndef MODEL_VIEW_H
#define MODEL_VIEW_H

#include "base/registry.h"
#include "libroute/tables/gaps.h"
#include "model/counters.h"
#include "model/intent.h"
#include "model/snapshot.h"
#include "model/states.h"

/* Beside the database, since that lags by a moment and may be failing. */
enum { VIEW_KEPT_EVENTS = 256 };

struct daemon_facts {
	struct manager_status manager;
	struct mad_counters smps;
	struct sa_counters sa;
	struct store_health store;
	struct perf_status polling;
	uint8_t history_gap; /* enum gap_reason: why traffic and routes are not being recorded */
	struct lr_label port;
	int32_t pid;
};

enum broadcast { BROADCAST_NOT_ASKED, BROADCAST_PRESENT, BROADCAST_MISSING, BROADCAST_SA_SILENT };

/* What a scan has learned from the SA. */
struct sa_probe {
	enum broadcast broadcast;
	struct group_record default_group; /* its MGID, MTU and rate; all 0 if there is none */
	bool several_sls;		   /* paths use them, and the routes do not say which */
};

struct local_port;

/* It owns all of its parts, and each may be NULL or empty. */
struct view {
	int64_t as_of_ms; /* the time that it shows; 0 for a file, which does not say */
	struct snapshot *snapshot;
	struct lr_topology *topology; /* the snapshot's, or a copy with the asker's names */
	struct config *config;
	char *database;	       /* the path of the history */
	struct lr_gaps *gaps;  /* of tables that were read from a dump */
	bool hides_partitions; /* from a guest */

	/* From a daemon or a scan. */
	struct counter_table *counters;
	struct manager_record *managers; /* a daemon's own first */
	uint32_t manager_count;
	struct sa_probe probe;
	uint32_t (*list_local_ports)(struct local_port **ports); /* it may be slow */

	/* Only from a daemon. */
	struct daemon_facts *daemon;
	struct intent *intent;
	struct drain_record *drains; /* without those of the configuration */
	struct event_record *events; /* the latest, oldest first; only on request */
	uint32_t drain_count;
	uint32_t event_count;
	struct registry registry; /* only on request, as the groups are */
	struct lr_group *groups;
	uint32_t group_count;
	struct stray_keys strays; /* only on request, and where there are tenants */
};

void view_set_snapshot(struct view *view, struct snapshot *snapshot);
void view_clear(struct view *view);

/* The manager's port by name, or by GUID if it is not in the topology. */
struct lr_label manager_label(const struct lr_topology *topology,
			      const struct manager_record *manager);
const char *node_type_name(uint8_t type);
/* "4xEDR" for the cable in a port, or "" if that is not known. */
struct lr_label rate_label(const struct lr_port *port);

#endif
