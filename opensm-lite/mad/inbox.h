/*
 * Received MADs on their way from the reader's thread to the loop's. Each kind has its own bounded
 * queue, so that a flood of SA queries or traps cannot push out or hold up the answers to a sweep.
 */
#ifndef MAD_INBOX_H
#define MAD_INBOX_H

#include "mad/transport.h"

enum {
	/*
	 * Bytes. The longest request is for a MultiPathRecord between 255 and 255 GIDs; the rest of
	 * a longer message is cut off.
	 */
	INBOX_LONGEST = 33 * MAD_SIZE,
	INBOX_LIMIT = 32768,   /* MADs of one kind; a long one counts for each MAD_SIZE of it */
	INBOX_FAIR_SHARE = 16, /* requests from one LID, once their queue is half full */
	INBOX_BATCH = 256,     /* of one kind, in one delivery */
};

struct inbox;

struct inbox *inbox_new(void);
void inbox_free(struct inbox *inbox);

/* From any thread. Copies the MAD, or drops it: its sender will ask again. */
void inbox_put(struct inbox *inbox, const struct mad_address *from, const uint8_t *mad,
	       size_t length, bool timed_out);

/* Hands a batch of each kind to the listener, answers first. Returns true if more are waiting. */
bool inbox_deliver(struct inbox *inbox, const struct transport_listener *listener);

#endif
