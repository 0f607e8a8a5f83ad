/* Asking the SA of a whole manager, from hosts on the fake fabric. */
#ifndef TESTS_SA_SCENE_H
#define TESTS_SA_SCENE_H

#include "tests/fabric/sa_requests.h"
#include "tests/fabric/scene.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline struct fake_port *host_port(const struct scene *scene, unsigned number)
{
	char name[16];

	snprintf(name, sizeof(name), "node%05u", number);
	return fake_port(scene->fabric, name, 1);
}

/* The port's client on QP 1. */
static inline struct fake_host *kernel_of(struct fake_port *port)
{
	for (struct fake_host *host = port->hosts; host; host = host->next)
		if (host->qp == 1)
			return host;
	return fake_host_new(port, 1);
}

/* Asserts that the answer is a good one, with the request's attribute and transaction. */
static inline struct sa_answer ask(struct fake_host *host, union sa_request request)
{
	request.packet.mad_hdr.tid = htobe64(host->answer_count + 1);

	const struct fake_message *message = fake_host_ask(host, request.mad);
	struct sa_answer answer =
		answer_read(message ? message->mad : NULL, message ? message->length : 0);
	uint8_t method = request.packet.mad_hdr.method;

	assert_int_equal(answer.status, 0);
	assert_int_equal(number_at(answer.mad, 3, 1), 0x80 | (method == SET ? GET : method));
	assert_memory_equal(answer.mad + 12, request.mad + 12, 6);
	return answer;
}

#endif
