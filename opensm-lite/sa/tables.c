#include "sa/tables.h"

#include "sa/client.h"
#include "sa/trust.h"

static const struct table *find_table(uint16_t attribute)
{
	static const struct table *const tables[] = {
		&sa_path_records,	 &sa_member_records,
		&sa_class_port_info,	 &sa_node_records,
		&sa_port_info_records,	 &sa_link_records,
		&sa_sm_info_records,	 &sa_switch_info_records,
		&sa_lft_records,	 &sa_random_ft_records,
		&sa_mft_records,	 &sa_pkey_records,
		&sa_sl2vl_records,	 &sa_vl_arbitration_records,
		&sa_service_records,	 &sa_inform_info,
		&sa_inform_info_records, &sa_guid_info_records,
		&sa_multipath_records,
	};

	for (size_t i = 0; i < LR_COUNT(tables); i++)
		if (tables[i]->attribute == attribute)
			return tables[i];
	return NULL;
}

static uint16_t start_query(const struct request *request, const struct table *table)
{
	bool multi = request->mad[SA_METHOD_AT] == UMAD_SA_METHOD_GET_MULTI;

	if (!table || !table->plan || multi != (table == &sa_multipath_records))
		return SA_BAD_ATTRIBUTE;
	if (multi || table == &sa_path_records)
		request->sa->counters.path_requests++;
	scan_start(request, table);
	return SA_ANSWER_LATER;
}

static void dispatch(const struct request *request)
{
	const uint8_t *mad = request->mad;
	const struct table *table = find_table(get_be16(mad + SA_ATTRIBUTE_AT));
	uint8_t method = mad[SA_METHOD_AT];
	uint8_t record[SA_DATA_SIZE] = { 0 };
	uint16_t status = SA_BAD_METHOD;

	if (mad[SA_BASE_VERSION_AT] != UMAD_BASE_VERSION ||
	    mad[SA_CLASS_VERSION_AT] != UMAD_SA_CLASS_VERSION)
		status = SA_BAD_VERSION;
	else if (method == UMAD_METHOD_GET || method == UMAD_SA_METHOD_GET_TABLE ||
		 method == UMAD_SA_METHOD_GET_MULTI)
		status = start_query(request, table);
	else if (method == UMAD_METHOD_SET)
		status = table && table->set ? table->set(request, record) : SA_BAD_ATTRIBUTE;
	else if (method == UMAD_SA_METHOD_DELETE)
		status = table && table->remove ? table->remove(request, record) : SA_BAD_ATTRIBUTE;

	if (status == SA_OK && table)
		client_answer(request, SA_OK, record, table->stride);
	else if (status != SA_ANSWER_LATER)
		client_answer(request, status, NULL, 0);
}

static bool expects_answer(uint8_t method)
{
	return !(method & UMAD_METHOD_RESP_MASK) && method != UMAD_METHOD_SEND &&
	       method != UMAD_METHOD_TRAP && method != UMAD_METHOD_TRAP_REPRESS;
}

void tables_serve(void *context, const struct mad_address *from, const uint8_t *mad, size_t length)
{
	struct sa *sa = context;

	if (!sa->snapshot)
		return;
	sa->counters.requests++;

	struct request request = {
		.sa = sa,
		.mad = mad,
		.data = mad + SA_HEADER_SIZE,
		.from = from,
		.length = length,
	};

	/* A port that we do not know yet asks again, whereas it would take an error as final. */
	if (length < MAD_SIZE || !expects_answer(mad[SA_METHOD_AT]) || !trust_identify(&request)) {
		sa->counters.dropped++;
		return;
	}
	if (!client_admit(&request))
		return;

	uint64_t key = get_be64(mad + SA_KEY_AT);

	if (key && key != sa->snapshot->config->sa_key) {
		sa->counters.dropped++;
		client_complain(sa, request.end, COMPLAINT_KEY,
				"sent the SA a key that is not sa_key; such requests are ignored");
		return;
	}
	if (key && !request.trusted)
		client_complain(
			sa, request.end, COMPLAINT_TRUST,
			"sent the SA the default key, which counts as none where partitions keep "
			"hosts apart: ask from the manager's port, or set sa_key");
	request.mask = get_be64(mad + SA_MASK_AT);
	dispatch(&request);
}
