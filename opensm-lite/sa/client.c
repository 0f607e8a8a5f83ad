#include "sa/client.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_S UINT64_C(1000000000)

enum { COMPLAINTS_PER_MINUTE = 20 };

void client_charge(const struct request *request, uint32_t requests)
{
	uint64_t rate = request->sa->snapshot->config->sa_rate_limit;

	if (rate)
		sa_client(request)->paid_until_ns += requests * NS_PER_S / rate;
}

bool client_admit(const struct request *request)
{
	struct sa *sa = request->sa;
	struct client *client = sa_client(request);
	uint64_t now = loop_now_us(sa->loop) * NS_PER_US;

	client->paid_until_ns = LR_MAX(client->paid_until_ns, now);
	if (client->paid_until_ns - now < NS_PER_S) {
		client_charge(request, 1);
		return true;
	}
	sa->counters.throttled++;
	client_complain(
		sa, request->end, COMPLAINT_FLOOD,
		"asks the SA for more than sa_rate_limit allows; the excess gets no answer");
	return false;
}

void client_send(const struct request *request, uint16_t status, uint8_t *answer, size_t stride,
		 size_t length)
{
	struct sa *sa = request->sa;

	if (status != SA_OK && status != SA_NO_RECORDS)
		sa->counters.errors++;
	message_answer(answer, request->mad, status, stride, length);
	/* This fails while the answer to an earlier copy of the request is still under way. */
	if (mad_send_response(sa->port, request->from, answer, length) < 0)
		log_say(sa->log, LOG_DEBUG, "an SA answer to LID %u was not sent",
			request->from->lid);
}

void client_answer(const struct request *request, uint16_t status, const uint8_t *record,
		   size_t stride)
{
	uint8_t answer[MAD_SIZE] = { 0 };

	if (record)
		memcpy(answer + SA_HEADER_SIZE, record, stride);
	client_send(request, status, answer, record ? stride : 0, sizeof(answer));
}

void client_complain(struct sa *sa, uint32_t end, enum complaint kind, const char *format, ...)
{
	struct client *client = &sa->clients[sa_end(sa, end)->lid];
	char text[400];
	va_list arguments;

	if (client->complaints & 1 << kind)
		return;

	uint64_t now = loop_now_us(sa->loop);

	if (now - sa->complaints_since_us >= 60 * US_PER_S) {
		sa->complaints_since_us = now;
		sa->complaints = 0;
	}
	if (sa->complaints == COMPLAINTS_PER_MINUTE)
		return;
	sa->complaints++;
	client->complaints |= 1 << kind;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	log_say(sa->log, LOG_WARNING, "%s %s", lr_end_label(sa->snapshot->topology, end).text,
		text);
}
