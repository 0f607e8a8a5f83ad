#include "mad/inbox.h"

#include "mad/header.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

enum kind { ANSWERS, SM_REQUESTS, TRAPS, SA_REQUESTS, KIND_COUNT };

struct message {
	struct message *prev, *next;
	struct mad_address from;
	size_t length;
	bool timed_out;
	_Alignas(uint64_t) uint8_t mad[];
};

struct queue {
	struct message *messages;
	uint32_t count;
	uint16_t count_by_lid[UINT16_MAX + 1];
};

struct inbox {
	pthread_mutex_t lock;
	struct queue queues[KIND_COUNT];
};

struct inbox *inbox_new(void)
{
	struct inbox *inbox = lr_alloc(1, sizeof(*inbox));

	pthread_mutex_init(&inbox->lock, NULL);
	return inbox;
}

void inbox_free(struct inbox *inbox)
{
	struct message *message, *next;

	for (int kind = 0; kind < KIND_COUNT; kind++)
		DL_FOREACH_SAFE (inbox->queues[kind].messages, message, next)
			free(message);
	pthread_mutex_destroy(&inbox->lock);
	free(inbox);
}

static enum kind kind_of(const struct message *message)
{
	struct umad_hdr header = mad_header(message->mad);

	if (message->timed_out || mad_header_is_response(&header))
		return ANSWERS;
	if (!mad_header_is_smp(&header))
		return SA_REQUESTS;
	return header.method == UMAD_METHOD_TRAP ? TRAPS : SM_REQUESTS;
}

static uint16_t weight_of(const struct message *message)
{
	return (message->length + MAD_SIZE - 1) / MAD_SIZE;
}

static bool has_room(const struct queue *queue, uint16_t lid)
{
	return queue->count < INBOX_LIMIT / 2 ||
	       (queue->count < INBOX_LIMIT && queue->count_by_lid[lid] < INBOX_FAIR_SHARE);
}

void inbox_put(struct inbox *inbox, const struct mad_address *from, const uint8_t *mad,
	       size_t length, bool timed_out)
{
	if (length < MAD_HEADER_SIZE)
		return;
	length = LR_MIN(length, INBOX_LONGEST);

	/* The kernel strips the padding from a short RMPP message; the listener wants it back. */
	size_t padded = LR_MAX(length, MAD_SIZE);
	struct message *message = lr_resize(NULL, 1, sizeof(*message) + padded);

	*message = (struct message){ .from = *from, .length = padded, .timed_out = timed_out };
	memcpy(message->mad, mad, length);
	memset(message->mad + length, 0, padded - length);

	struct queue *queue = &inbox->queues[kind_of(message)];

	pthread_mutex_lock(&inbox->lock);
	if (has_room(queue, from->lid)) {
		DL_APPEND(queue->messages, message);
		queue->count += weight_of(message);
		queue->count_by_lid[from->lid] += weight_of(message);
		message = NULL;
	}
	pthread_mutex_unlock(&inbox->lock);
	free(message);
}

bool inbox_deliver(struct inbox *inbox, const struct transport_listener *listener)
{
	struct message *batch[KIND_COUNT * INBOX_BATCH];
	size_t count = 0;
	bool more = false;

	pthread_mutex_lock(&inbox->lock);
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		struct queue *queue = &inbox->queues[kind];

		for (int taken = 0; queue->messages && taken < INBOX_BATCH; taken++) {
			struct message *message = queue->messages;

			DL_DELETE(queue->messages, message);
			queue->count -= weight_of(message);
			queue->count_by_lid[message->from.lid] -= weight_of(message);
			batch[count++] = message;
		}
		more |= queue->count > 0;
	}
	pthread_mutex_unlock(&inbox->lock);

	for (size_t i = 0; i < count; i++) {
		if (listener->received)
			listener->received(listener->context, &batch[i]->from, batch[i]->mad,
					   batch[i]->length, batch[i]->timed_out);
		free(batch[i]);
	}
	return more;
}
