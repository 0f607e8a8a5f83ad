/* Remembers which links keep going down or reporting errors, and for how long routes must stay off
 * them. */
#ifndef MODEL_FLAPS_H
#define MODEL_FLAPS_H

#include "base/records.h"

/* An ordinary reboot drops a host's link: at shutdown, in the firmware, and for the driver. */
enum { FLAPS_OF_A_HOST_REBOOT = 3 };

struct flap;

struct flap_key {
	uint64_t node_guid;
	uint64_t port;
};

struct flaps {
	struct flap *by_port;
	uint32_t threshold; /* flaps that start a hold, besides a host's reboot; 0 is never */
	uint64_t window_us; /* a port that is steady for this long starts again from none */
	uint64_t hold_us;   /* doubles with each further flap */
	uint64_t longest_hold_us;
};

void flaps_note(struct flaps *flaps, struct flap_key near_end, struct flap_key far_end, bool trunk,
		uint64_t now_us);
/* Takes back the recent flaps of a switch that is out, up to `threshold` times in a row. */
void flaps_forgive_outages(struct flaps *flaps, uint64_t now_us,
			   bool (*is_out)(void *context, uint64_t node_guid), void *context);
/* Holds a link that keeps reporting errors until it has been quiet for one hold. */
void flaps_note_errors(struct flaps *flaps, uint64_t node_guid, uint8_t port, bool near_end,
		       uint64_t last_error_us);
bool flaps_held_for_errors(const struct flaps *flaps, uint64_t node_guid, uint8_t port);
uint32_t flaps_count(const struct flaps *flaps, uint64_t node_guid, uint8_t port);
bool flaps_held(const struct flaps *flaps, uint64_t node_guid, uint8_t port);
/* A hold that is waived runs its time, but keeps no route off the link. */
bool flaps_hold_is_due(const struct flaps *flaps, uint64_t node_guid, uint8_t port);
void flaps_waive(struct flaps *flaps, uint64_t node_guid, uint8_t port, bool waived);

/*
 * Has the next flaps_expire forget the flaps of a port's cable, or with port 0 of all the node's,
 * and end their holds. Until then it changes nothing that a worker reads. A hold for errors stays.
 */
void flaps_pardon(struct flaps *flaps, uint64_t node_guid, uint8_t port);
/* Whether that would end a hold. */
bool flaps_can_pardon(const struct flaps *flaps, uint64_t node_guid, uint8_t port);

/* Tells of each link that has newly gone on hold, by its near end. */
void flaps_tell_news(struct flaps *flaps,
		     void (*tell)(void *context, uint64_t node_guid, uint8_t port), void *context);

/* Ends the holds that have run out, and returns whether there were any. */
bool flaps_expire(struct flaps *flaps, uint64_t now_us);
/* When the next hold runs out, or 0. */
uint64_t flaps_next_release_us(const struct flaps *flaps);
/* The holds in force, for the caller to free. The two times are the same moment. */
struct hold_record *flaps_export(const struct flaps *flaps, uint32_t *count, uint64_t now_us,
				 int64_t wall_ms);
/* In place of all that it remembers. */
void flaps_import(struct flaps *flaps, const struct hold_record *holds, uint32_t count,
		  uint64_t now_us, int64_t wall_ms);
void flaps_clear(struct flaps *flaps);

#endif
