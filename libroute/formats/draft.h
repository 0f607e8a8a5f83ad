/*
 * What a topology file says, in any format: nodes, and each cable once from either end. The
 * draft checks that the ends agree before it makes a topology of them.
 */
#ifndef LIBROUTE_DRAFT_H
#define LIBROUTE_DRAFT_H

#include "libroute/formats/topology_file.h"
#include "libroute/topology/builder.h"

/* Numbers are as wide as the scanner gives them: the draft checks their range. */
struct lr_draft_port {
	uint64_t guid;	   /* 0 if the file has none */
	uint64_t peer_key; /* whatever the format knows the node at the other end by */
	uint32_t node;
	uint32_t number; /* 0 for the address of a switch, which has no peer */
	uint32_t peer_number;
	uint32_t lid;
	uint32_t lmc;
	uint16_t mtu, mtu_capability;
	uint8_t lanes, speed, best_lanes, best_speed, state, vls, vl_capability;
};

struct lr_draft;

struct lr_draft *lr_draft_new(const struct lr_lines *lines, struct lr_saved_counters *counters);
void lr_draft_free(struct lr_draft *draft);

/* A node whose port_count is 0 gets as many ports as the file mentions. */
int lr_draft_add_node(struct lr_draft *draft, const struct lr_node *node, uint32_t *index);
/* The same, with its GUID as a key. */
int lr_draft_add_keyed_node(struct lr_draft *draft, const struct lr_node *node, uint32_t *index);
/* Valid until the next node is added. */
struct lr_node *lr_draft_node(struct lr_draft *draft, uint32_t index);

/* A node may have several keys. Fails if another node has this one. */
int lr_draft_add_key(struct lr_draft *draft, uint64_t key, uint32_t node);
uint32_t lr_draft_find(const struct lr_draft *draft, uint64_t key);
uint64_t lr_draft_hash(uint64_t hash, const void *bytes, size_t length);

/* Saying the same again is no error. */
int lr_draft_add_port(struct lr_draft *draft, const struct lr_draft_port *port);
/* Records that the node has this port, with no cable in it. */
int lr_draft_add_empty_port(struct lr_draft *draft, uint32_t node, uint32_t number);
int lr_draft_add_counts(struct lr_draft *draft, const struct lr_error_counts *counts);

/* Nothing but lr_draft_free may follow. */
int lr_draft_finish(struct lr_draft *draft, struct lr_topology **topology);

/* A format's reader starts on the line that it recognised, and reads to the end. */
bool lr_is_ibnetdiscover(const char *line);
int lr_parse_ibnetdiscover(struct lr_lines *lines, struct lr_draft *draft);
bool lr_is_port_list(const char *line);
int lr_parse_port_list(struct lr_lines *lines, struct lr_draft *draft);
bool lr_is_iblinkinfo(const char *line);
int lr_parse_iblinkinfo(struct lr_lines *lines, struct lr_draft *draft);
bool lr_is_subnet_list(const char *line);
int lr_parse_subnet_list(struct lr_lines *lines, struct lr_draft *draft);
bool lr_is_db_csv(const char *line);
int lr_parse_db_csv(struct lr_lines *lines, struct lr_draft *draft);
bool lr_is_net_dump(const char *line);
int lr_parse_net_dump(struct lr_lines *lines, struct lr_draft *draft);

#endif
