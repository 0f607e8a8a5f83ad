/* Dealing with a requester: its share of our time, its answers, and what we log about it. */
#ifndef SA_CLIENT_H
#define SA_CLIENT_H

#include "sa/state.h"

enum admission { ADMIT_SERVE, ADMIT_REFUSE, ADMIT_DROP };

/* Charges for one request. A port may be a second ahead of its rate; at two we fall silent. */
enum admission client_admit(const struct request *request);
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
