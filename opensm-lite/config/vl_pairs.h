/*
 * QoS beside routes on two VLs. On a trunk, each of the site's VLs becomes a pair: 2k for the first
 * trunk of a route, and 2k + 1 for the later ones. A cycle among the pairs would be one among VL0
 * and VL1 too, so the proof holds however the SLs are spread over them.
 */
#ifndef CONFIG_VL_PAIRS_H
#define CONFIG_VL_PAIRS_H

#include "config/config.h"

/* What holds for one port; a table that is not set is the default one. */
struct port_qos {
	uint8_t high_limit;
	const struct vlarb_table *high, *low;
	uint64_t map;
	bool map_set;
};

struct vl_pairs {
	uint32_t needed; /* if that is more than there are, some of the site's VLs share a pair */
	uint32_t count;
	uint8_t pair_of_vl[16];
	uint8_t weights[2][8]; /* [high][pair] */
};

/* An entry of the site's arbitration table for a link with so many VLs: its VL and weight. */
void qos_arbitration_entry(const struct port_qos *qos, bool high, uint32_t index, uint8_t vls,
			   uint8_t entry[2]);

/* `map` is the site's, folded onto `vls`, which is 2 or more. `sls` are those that it hands out. */
struct vl_pairs vl_pairs_of(const struct port_qos *qos, uint64_t map, uint8_t vls, uint16_t sls);
uint64_t vl_pairs_map(const struct vl_pairs *pairs, uint64_t map, bool later);
void vl_pairs_arbitration_entry(const struct vl_pairs *pairs, bool high, uint32_t index,
				uint8_t entry[2]);

#endif
