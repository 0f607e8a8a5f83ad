/* MultiPathRecord: each pair of its GIDs is put as a path query. IBA 15.2.5.20. */
#include "sa/paths.h"
#include "sa/tables.h"

enum {
	COUNT_AT = 5,
	SERVICE_ID_HIGH_AT = 13,
	SOURCE_COUNT_AT = 15,
	DESTINATION_COUNT_AT = 16,
	SERVICE_ID_LOW_AT = 17,
	GIDS_AT = 24,
	/* From RawTraffic to PacketLifeTime, fields and components are as in a PathRecord. */
	COMMON_SIZE = 13,
	COMMON_COMPONENTS = 0xffff,
	COMMON_SHIFT = 6,
};

enum {
	HAS_NUMBER = 1 << 6,
	HAS_BOTH_HALVES = 1 << 16 | 1 << 21, /* of the ServiceID */
	HAS_GID_COUNTS = 1 << 19 | 1 << 20,
};

static const uint8_t *gid_at(const struct request *request, uint32_t index)
{
	return request->data + GIDS_AT + (size_t)index * GID_SIZE;
}

static uint16_t plan(struct query *query)
{
	const struct request *request = &query->request;
	uint32_t sources = request->data[SOURCE_COUNT_AT];
	uint32_t destinations = request->data[DESTINATION_COUNT_AT];
	size_t length = gid_at(request, sources + destinations) - request->mad;

	query->compared = 0;
	if (!request_has(request, HAS_GID_COUNTS) ||
	    ((request->mask & HAS_BOTH_HALVES) && !request_has(request, HAS_BOTH_HALVES)))
		return SA_TOO_FEW_COMPONENTS;
	if (!sources || !destinations || length > request->length)
		return SA_INVALID;
	for (uint32_t i = 0; i < sources + destinations; i++)
		if (paths_port_by_gid(request, gid_at(request, i)) == LR_NONE)
			return SA_INVALID_GID;
	query->units.count = destinations;
	query->others.count = sources;
	return SA_OK;
}

/* The pairs that are left share what is left of NumbPath. */
static uint32_t paths_wanted(const struct query *query, uint32_t pairs_done)
{
	uint32_t count = query->request.data[COUNT_AT] & MOST_PATHS;
	uint32_t pairs = query->units.count * query->others.count - pairs_done;

	if (!count || !request_has(&query->request, HAS_NUMBER))
		count = MOST_PATHS;
	return (count - query->record_count + pairs - 1) / pairs;
}

/* Each round pairs every source with another destination, so the first paths share no port. */
static void visit(struct query *query, uint32_t round, uint32_t source)
{
	const struct request *request = &query->request;
	uint32_t sources = query->others.count;
	const uint8_t *sgid = gid_at(request, source);
	const uint8_t *dgid = gid_at(request, sources + (source + round) % query->units.count);
	uint8_t data[PATH_STRIDE] = { request->data[SERVICE_ID_HIGH_AT] };
	struct request single = *request;

	memcpy(data + 1, request->data + SERVICE_ID_LOW_AT, GIDS_AT - SERVICE_ID_LOW_AT);
	memcpy(data + DGID_AT, dgid, GID_SIZE);
	memcpy(data + SGID_AT, sgid, GID_SIZE);
	memcpy(data + RAW_FLOW_HOP_AT, request->data, COMMON_SIZE);
	single.data = data;
	single.mask = (request->mask & COMMON_COMPONENTS) << COMMON_SHIFT | HAS_DGID | HAS_SGID |
		      (request_has(request, HAS_BOTH_HALVES) ? HAS_SERVICE_ID : 0);
	paths_offer(query, &single, paths_port_by_gid(request, sgid),
		    paths_port_by_gid(request, dgid),
		    paths_wanted(query, round * sources + source));
}

const struct table sa_multipath_records = {
	.attribute = UMAD_SA_ATTR_MULTI_PATH_REC,
	.stride = PATH_STRIDE,
	.plan = plan,
	.visit = visit,
};
