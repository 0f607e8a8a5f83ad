/* Clients of the SA. */
#include "tests/fabric/fake_parts.h"

#include <stdlib.h>
#include <utlist.h>

struct fake_host *fake_host_new(struct fake_port *port, uint32_t qp)
{
	struct fake_host *host = lr_alloc(1, sizeof(*host));

	host->port = port;
	host->qp = qp;
	host->agent = ++port->node->fabric->last_agent;
	LL_PREPEND(port->hosts, host);
	return host;
}

static void free_messages(struct fake_message *messages)
{
	struct fake_message *message, *next;

	LL_FOREACH_SAFE (messages, message, next)
		free(message);
}

void fake_hosts_free(struct fake_port *port)
{
	struct fake_host *host, *next;

	LL_FOREACH_SAFE (port->hosts, host, next) {
		free_messages(host->answers);
		free_messages(host->reports);
		free(host);
	}
}

static struct fake_packet *packet_to_sa(struct fake_host *host, const uint8_t mad[MAD_SIZE])
{
	struct mad_address to = {
		.qp = 1,
		.qkey = UMAD_QKEY,
		.lid = host->port->sm_lid,
		.sl = host->sl,
		.has_grh = host->uses_grh,
	};

	while (to.pkey_index < FAKE_PKEYS &&
	       (host->port->pkeys[to.pkey_index] | 0x8000) != FAKE_DEFAULT_PKEY)
		to.pkey_index++;

	struct fake_packet *packet = fake_packet_new(host->port, &to, mad, MAD_SIZE);

	packet->source_qp = host->qp;
	return packet;
}

void fake_host_send(struct fake_host *host, const uint8_t mad[MAD_SIZE])
{
	struct fake_packet *packet = packet_to_sa(host, mad);
	struct umad_hdr *header = (struct umad_hdr *)packet->mad;

	header->tid = htobe64((uint64_t)host->agent << 32 | mad_header_tid(header));
	fake_packet_send(packet, 0);
}

struct question {
	const struct fake_host *host;
	uint32_t answers_before;
};

static bool is_answered(void *context)
{
	const struct question *question = context;

	return question->host->answer_count > question->answers_before;
}

const struct fake_message *fake_host_ask(struct fake_host *host, const uint8_t mad[MAD_SIZE])
{
	struct question question = { host, host->answer_count };

	fake_host_send(host, mad);
	return fake_clock_run_until(host->port->node->fabric->clock, is_answered, &question,
				    US_PER_S)
		       ? host->answers
		       : NULL;
}

static void keep(struct fake_message **messages, const struct fake_packet *packet)
{
	struct fake_message *message = lr_alloc(1, sizeof(*message) + packet->length);

	message->length = packet->length;
	memcpy(message->mad, packet->mad, packet->length);
	LL_PREPEND(*messages, message);
}

/* A manager without a database may give out the LID of a port that a mute switch hides. */
static bool is_for_namesake(const struct fake_port *end, uint32_t agent)
{
	const struct fake_fabric *fabric = end->node->fabric;

	for (const struct fake_port *port = fabric->ports;
	     port < fabric->ports + fabric->port_count; port++)
		if (port != end && port->lid == end->lid && port->hosts &&
		    port->hosts->agent == agent)
			return true;
	return false;
}

static void take_answer(struct fake_host *host, const struct fake_packet *packet)
{
	const struct mad_address *to = &packet->to;
	uint64_t guid = htobe64(host->port->guid);
	uint32_t agent = be64toh(mad_header(packet->mad).tid) >> 32;

	if (agent != host->agent && is_for_namesake(host->port, agent))
		return;
	if (agent != host->agent)
		fake_violation(host->port, "an answer does not echo the whole TID");
	else if (to->sl != host->sl)
		fake_violation(host->port, "an answer is not on the SL of its request");
	else if (to->has_grh != host->uses_grh ||
		 (to->has_grh && memcmp(to->gid + sizeof(guid), &guid, sizeof(guid)) != 0))
		fake_violation(host->port, "an answer does not have the GRH of its request");
	else if ((packet->pkey | 0x8000) != FAKE_DEFAULT_PKEY)
		fake_violation(host->port, "an answer is not in the partition of its request");
	keep(&host->answers, packet);
	host->answer_count++;
}

static void take_report(struct fake_host *host, const struct fake_packet *packet)
{
	keep(&host->reports, packet);
	host->report_count++;
	if (host->ignores_reports)
		return;

	struct fake_packet *answer = packet_to_sa(host, packet->mad);

	((struct umad_hdr *)answer->mad)->method = UMAD_METHOD_REPORT_RESP;
	fake_packet_send(answer, 0);
}

bool fake_host_receive(struct fake_port *end, const struct fake_packet *packet)
{
	struct umad_hdr header = mad_header(packet->mad);
	bool report = header.method == UMAD_METHOD_REPORT;
	bool answer = mad_header_is_response(&header) && header.method != UMAD_METHOD_REPORT_RESP;
	struct fake_host *host;

	if (header.mgmt_class != UMAD_CLASS_SUBN_ADM || !end->hosts || (!report && !answer))
		return false;
	LL_SEARCH_SCALAR(end->hosts, host, qp, packet->to.qp);
	if (!host)
		fake_violation(end, "the SA sent to QP %u, where nobody listens", packet->to.qp);
	else if (report)
		take_report(host, packet);
	else
		take_answer(host, packet);
	return true;
}
