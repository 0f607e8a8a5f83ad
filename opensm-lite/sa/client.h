/* Dealing with a requester: its share of our time, its answers, and what we log about it. */
#ifndef SA_CLIENT_H
#define SA_CLIENT_H

#include "sa/state.h"

/*
 * Charges for one request, unless the port is a second ahead of its rate. Such a request is to be
 * dropped: hosts ask again after silence, but take any status as final.
 */
bool client_admit(const struct request *request);
/* Charges for further work, counted in requests. */
void client_charge(const struct request *request, uint32_t requests);

/* `answer` begins with room for the header. */
void client_send(const struct request *request, uint16_t status, uint8_t *answer, size_t stride,
		 size_t length);
/* Answers with one record of `stride` bytes, or with none if `record` is NULL. */
void client_answer(const struct request *request, uint16_t status, const uint8_t *record,
		   size_t stride);

enum complaint {
	COMPLAINT_KEY,
	COMPLAINT_TRUST,
	COMPLAINT_FLOOD,
	COMPLAINT_SIZE,
	COMPLAINT_JOIN,
	COMPLAINT_CAP,
	COMPLAINT_ALIAS,
};

/* Logs each kind once for each port, until a reload, and only so many lines a minute in all. */
void client_complain(struct sa *sa, uint32_t end, enum complaint kind, const char *format, ...)
	LR_PRINTF(4, 5);

#endif
