#include "sa/port_reads.h"

#include "sa/ports.h"
#include "sa/trust.h"

#include <utlist.h>

enum { MOST_READS = 4 }; /* they share the window with the sweep; and one for each requester */

struct port_read {
	struct request request;
	const struct table *table;
	const struct client *client;
	struct mad_address from;
	uint8_t mad[MAD_SIZE];
	struct port_read *prev, *next;
};

static void on_read(void *context, const struct mad_reply *reply)
{
	static const uint8_t nothing[SMP_DATA_SIZE];
	struct port_read *read = context;

	DL_DELETE(read->request.sa->port_reads, read);
	read->request.read = reply->error ? nothing : reply->data;
	if (reply->mad && trust_identify(&read->request))
		scan_start(&read->request, read->table);
	free(read);
}

static bool has_room(const struct request *request)
{
	uint32_t count = 0;

	for (const struct port_read *read = request->sa->port_reads; read; read = read->next)
		if (read->client == sa_client(request) || ++count == MOST_READS)
			return false;
	return true;
}

void port_reads_start(const struct query *query, uint32_t port, uint16_t attribute,
		      uint32_t modifier)
{
	const struct request *request = &query->request;
	struct sa *sa = request->sa;

	if (!has_room(request)) {
		sa->counters.throttled++;
		return;
	}

	struct port_read *read = lr_alloc(1, sizeof(*read));
	struct smp_request smp = snapshot_smp(sa->snapshot, sa->fabric, port, attribute, modifier);

	read->request = request_copy(request, &read->from, read->mad, MAD_SIZE);
	read->table = query->table;
	read->client = sa_client(request);
	DL_APPEND(sa->port_reads, read);
	mad_send_smp(sa->port, &smp, on_read, read);
}

void port_reads_drop_all(struct sa *sa)
{
	while (sa->port_reads) {
		struct port_read *read = sa->port_reads;

		sa->port_reads = read->next;
		mad_cancel(sa->port, read);
		free(read);
	}
}
