#include "sa/paths.h"

#include "sa/groups.h"
#include "sa/ports.h"
#include "sa/tables.h"

enum {
	REVERSIBLE = 0x80,
	MOST_CANDIDATES = 256, /* pairs of LIDs tried for two ports; every LID is in one */
	WALK_WORK = 4,
	ROUTED_HOP_LIMIT = 255,
};

struct path {
	uint32_t source; /* ends */
	uint32_t destination;
	uint16_t slid;
	uint16_t dlid;
	uint16_t pkey;
	uint8_t sl;
	uint8_t mtu; /* codes */
	uint8_t rate;
	uint8_t lifetime;
	uint8_t preference;
	bool reversible;
};

/* The LIDs that a path may use at one of its ends, from the best one on. */
struct lid_choice {
	uint16_t base;
	uint16_t count;
	uint16_t best;
};

static bool is_on_subnet(const struct sa *sa, const uint8_t *gid)
{
	uint64_t prefix = get_be64(gid);

	return prefix == sa->snapshot->config->subnet_prefix || prefix == GID_LINK_LOCAL_PREFIX;
}

static bool is_multicast(const struct request *request)
{
	if (request_has(request, HAS_DGID))
		return request->data[DGID_AT] == GID_MULTICAST;
	return request_has(request, HAS_DLID) && get_be16(request->data + DLID_AT) >= LR_FIRST_MLID;
}

static uint32_t find_router(const struct request *request)
{
	const struct lr_topology *topology = request->sa->snapshot->topology;

	for (uint32_t end = 0; end < topology->end_count; end++)
		if (port_is_addressable(request->sa->snapshot, end) &&
		    topology->nodes[topology->ports[topology->ends[end].port].node].type ==
			    LR_NODE_ROUTER &&
		    request_sees(request, end))
			return end;
	return LR_NONE;
}

uint32_t paths_port_by_gid(const struct request *request, const uint8_t *gid)
{
	const struct sa *sa = request->sa;
	uint64_t guid = get_be64(gid + GID_GUID_AT);

	if (!is_on_subnet(sa, gid))
		return LR_NONE;
	return guid == sa_end(sa, request->end)->guid ? request->end : port_by_guid(sa, guid);
}

/* The ends that one side of the request names: one, none or all. */
static uint16_t plan_side(struct query *query, bool destination, struct span *ends)
{
	const struct request *request = &query->request;
	const struct sa *sa = request->sa;
	const uint8_t *gid = request->data + (destination ? DGID_AT : SGID_AT);
	bool has_lid = request_has(request, destination ? HAS_DLID : HAS_SLID);
	uint32_t by_lid =
		port_by_lid(sa, get_be16(request->data + (destination ? DLID_AT : SLID_AT)));

	if (!request_has(request, destination ? HAS_DGID : HAS_SGID)) {
		*ends = has_lid ? (struct span){ by_lid, by_lid != LR_NONE }
				: (struct span){ 0, sa->snapshot->topology->end_count };
		return SA_OK;
	}

	uint32_t end = destination && !is_on_subnet(sa, gid) && get_be64(gid)
			       ? find_router(request)
			       : paths_port_by_gid(request, gid);

	if (end == LR_NONE)
		return SA_INVALID_GID;
	*ends = (struct span){ end, !has_lid || by_lid == end };
	return SA_OK;
}

static uint16_t plan(struct query *query)
{
	const struct request *request = &query->request;
	uint64_t service = request->mask & HAS_SERVICE_ID;

	query->compared = 0;
	if (service && service != HAS_SERVICE_ID)
		return SA_TOO_FEW_COMPONENTS;

	uint16_t status = plan_side(query, false, &query->units);

	if (status == SA_OK && is_multicast(request)) {
		if (query->units.count > 1)
			query->units = (struct span){ request->end, 1 };
		return SA_OK;
	}
	if (status == SA_OK)
		status = plan_side(query, true, &query->others);
	if (!query->others.count)
		query->units.count = 0;
	if ((uint64_t)query->units.count * query->others.count > SCAN_ANSWER_LIMIT / PATH_STRIDE)
		return SA_NO_RESOURCES;
	return status;
}

static void put_gid(const struct request *request, uint64_t component, size_t at, uint32_t end,
		    uint8_t *record)
{
	if (request_has(request, component))
		memcpy(record + at, request->data + at, GID_SIZE);
	else
		port_put_gid(request->sa, record + at, sa_end(request->sa, end)->guid);
}

/* Fields that do not bear on a route within a subnet come back as they were asked for. */
static void put_echoes(const struct request *request, uint8_t *record)
{
	const uint8_t *data = request->data;
	uint32_t echoed = (request_has(request, HAS_RAW) ? 0x80000000 : 0) |
			  (request_has(request, HAS_FLOW_LABEL) ? 0x0fffff00 : 0) |
			  (request_has(request, HAS_HOP_LIMIT) ? 0xff : 0);

	put_be32(record + RAW_FLOW_HOP_AT, get_be32(data + RAW_FLOW_HOP_AT) & echoed);
	if (request_has(request, HAS_SERVICE_ID))
		put_be64(record + SERVICE_ID_AT, get_be64(data + SERVICE_ID_AT));
	if (request_has(request, HAS_TRAFFIC_CLASS))
		record[TRAFFIC_CLASS_AT] = data[TRAFFIC_CLASS_AT];
	if (request_has(request, HAS_QOS_CLASS))
		put_be16(record + QOS_SL_AT, get_be16(data + QOS_SL_AT) & 0xfff0);
}

/* All but the DGID. */
static void encode(const struct request *request, const struct path *path,
		   uint8_t record[PATH_STRIDE])
{
	memset(record, 0, PATH_STRIDE);
	put_echoes(request, record);
	put_gid(request, HAS_SGID, SGID_AT, path->source, record);
	put_be16(record + DLID_AT, path->dlid);
	put_be16(record + SLID_AT, path->slid);
	record[REVERSIBLE_COUNT_AT] = path->reversible ? REVERSIBLE : 0;
	put_be16(record + PKEY_AT, path->pkey);
	record[QOS_SL_AT + 1] |= path->sl;
	record[MTU_AT] = exactly(path->mtu);
	record[RATE_AT] =
		exactly(rate_code_capped(path->rate, request->sa->snapshot->config->max_rate_enum));
	record[LIFETIME_AT] = exactly(path->lifetime);
	record[PREFERENCE_AT] = path->preference;
}

/* Lowers what the request wants lower; returns whether the path then is what it asks for. */
static bool meet_wishes(const struct request *request, struct path *path)
{
	const uint8_t *data = request->data;
	uint64_t mask = request->mask;

	if (request_has(request, HAS_REVERSIBLE) && (data[REVERSIBLE_COUNT_AT] & REVERSIBLE) &&
	    !path->reversible)
		return false;
	if (request_has(request, HAS_SL) && (data[QOS_SL_AT + 1] & 0xf) != path->sl)
		return false;
	if (request_has(request, HAS_PREFERENCE) && data[PREFERENCE_AT] != path->preference)
		return false;
	return wish_lower(wish_of(QUANTITY_MTU, mask, HAS_MTU_SELECTOR, data[MTU_AT]),
			  &path->mtu) &&
	       wish_lower(wish_of(QUANTITY_RATE, mask, HAS_RATE_SELECTOR, data[RATE_AT]),
			  &path->rate) &&
	       wish_lower(
		       wish_of(QUANTITY_LIFETIME, mask, HAS_LIFETIME_SELECTOR, data[LIFETIME_AT]),
		       &path->lifetime);
}

static void apply_level(const struct qos_level *level, struct path *path)
{
	if (level->mtu_limit)
		path->mtu = LR_MIN(path->mtu, level->mtu_limit);
	if (level->rate_limit && rate_code_mbps(level->rate_limit) < rate_code_mbps(path->rate))
		path->rate = level->rate_limit;
	if (level->has_packet_life && path->source != path->destination)
		path->lifetime = level->packet_life;
}

/* Fills in what the route decides, and returns whether there is one. */
static bool measure(const struct sa *sa, const struct qos_level *level, struct path *path)
{
	const struct snapshot *snapshot = sa->snapshot;
	struct lr_walker walker = policy_walker(snapshot->policy, snapshot->routes);
	struct lr_hop hops[2][LR_MAX_HOPS];
	struct lr_path there = { path->source, path->destination, path->dlid,
				 path->sl,     LR_MAX_HOPS,	  .hops = hops[0] };
	struct lr_path back = { path->destination, path->source, path->slid,
				path->sl,	   LR_MAX_HOPS,	 .hops = hops[1] };

	walker.index = sa->walk_index;
	lr_walk_both(&walker, &there, &back);
	if (there.fate != LR_ARRIVES)
		return false;
	if (back.fate == LR_ARRIVES) {
		there.mtu = LR_MIN(there.mtu, back.mtu);
		there.mbps = LR_MIN(there.mbps, back.mbps);
	}
	path->reversible &= back.fate == LR_ARRIVES;
	path->mtu = mtu_code_within(there.mtu);
	path->rate = rate_code_within(there.mbps);
	path->lifetime = path->source == path->destination ? 0 : snapshot->config->subnet_timeout;
	if (level)
		apply_level(level, path);
	return true;
}

static const struct qos_level *match_level(const struct request *request, const struct path *path)
{
	const uint8_t *data = request->data;
	struct qos_query question = {
		.source = path->source,
		.destination = path->destination,
		.service_id = get_be64(data + SERVICE_ID_AT),
		.qos_class = get_be16(data + QOS_SL_AT) >> 4,
		.pkey = request_has(request, HAS_PKEY) ? get_be16(data + PKEY_AT) : 0,
		.has_service_id = request_has(request, HAS_SERVICE_ID),
		.has_qos_class = request_has(request, HAS_QOS_CLASS),
	};

	return policy_match(request->sa->snapshot->policy, &question);
}

static bool choose_pkey(const struct request *request, const struct qos_level *level,
			struct path *path)
{
	const struct sa *sa = request->sa;
	const struct policy *policy = sa->snapshot->policy;

	if (request_has(request, HAS_PKEY)) {
		path->pkey = get_be16(request->data + PKEY_AT);
		if (!policy_may_talk(policy, path->source, path->destination, path->pkey) ||
		    (level && !qos_level_allows_pkey(level, path->pkey)))
			return false;
	} else {
		path->pkey = port_pkey(
			sa, path->source,
			policy_shared_pkey(policy, path->source, path->destination, level));
	}
	return path->pkey && (request->trusted || request->end == path->source ||
			      port_pkey(sa, request->end, path->pkey));
}

static struct lid_choice choose_lids(const struct request *request, uint64_t component, size_t at,
				     uint32_t from, uint32_t to)
{
	const struct lr_routes *routes = request->sa->snapshot->routes;
	const struct lr_end *end = sa_end(request->sa, to);
	struct lid_choice choice = { end->lid, 1 << end->lmc, 0 };

	if (request_has(request, component))
		return (struct lid_choice){ get_be16(request->data + at), 1, 0 };
	if (routes && routes->path_lid)
		choice.best = lr_path_dlid(routes, from, to) - end->lid;
	return choice;
}

static uint32_t paths_wanted(const struct query *query)
{
	uint32_t count = query->request.data[REVERSIBLE_COUNT_AT] & MOST_PATHS;

	if (query->single)
		return 1;
	return request_has(&query->request, HAS_COUNT) && count ? count : MOST_PATHS;
}

static void offer_unicast(struct query *query, const struct request *request,
			  const struct path *path)
{
	uint8_t record[PATH_STRIDE];

	encode(request, path, record);
	put_gid(request, HAS_DGID, DGID_AT, path->destination, record);
	if (!is_on_subnet(request->sa, record + DGID_AT) && !request_has(request, HAS_HOP_LIMIT))
		record[RAW_FLOW_HOP_AT + 3] = ROUTED_HOP_LIMIT;
	query_offer(query, record);
}

/* The engine's own pair of LIDs comes first; each round then uses every LID of the wider range. */
static void offer_lid_pairs(struct query *query, const struct request *request,
			    const struct qos_level *level, const struct path *common,
			    uint32_t wanted)
{
	const struct snapshot *snapshot = request->sa->snapshot;
	bool renamed = snapshot->routes && snapshot->routes->path_lid;
	struct lid_choice to =
		choose_lids(request, HAS_DLID, DLID_AT, common->source, common->destination);
	struct lid_choice from =
		choose_lids(request, HAS_SLID, SLID_AT, common->destination, common->source);
	uint32_t wider = LR_MAX(to.count, from.count);
	uint32_t candidates = LR_MIN(to.count * from.count, MOST_CANDIDATES);

	for (uint32_t i = 0; i < candidates && wanted; i++) {
		uint32_t round = i / wider;
		struct path path = *common;

		path.dlid = to.base + (to.best + i + (to.count < wider ? round : 0)) % to.count;
		path.slid =
			from.base + (from.best + i + (to.count < wider ? 0 : round)) % from.count;
		path.preference = round + (renamed && i);
		query->work += WALK_WORK;
		if (!measure(request->sa, level, &path) || !meet_wishes(request, &path))
			continue;
		offer_unicast(query, request, &path);
		wanted--;
	}
}

static const struct group *find_group(const struct request *request)
{
	uint32_t slot = get_be16(request->data + DLID_AT) - (uint32_t)LR_FIRST_MLID;

	if (!request_has(request, HAS_DGID))
		return slot < MLID_COUNT ? request->sa->mlid_groups[slot] : NULL;

	const struct group *group = groups_find(request->sa, request->data + DGID_AT);

	if (group && request_has(request, HAS_DLID) && group->record.mlid != LR_FIRST_MLID + slot)
		return NULL;
	return group;
}

static void offer_multicast(struct query *query, uint32_t source)
{
	const struct request *request = &query->request;
	const struct group *found = find_group(request);

	if (!found || !groups_visible(request, found))
		return;

	const struct group_record *group = &found->record;
	uint8_t record[PATH_STRIDE];
	struct path path = {
		.source = source,
		.slid = choose_lids(request, HAS_SLID, SLID_AT, source, source).base,
		.dlid = group->mlid,
		.pkey = group->pkey,
		.sl = group->sl,
		.mtu = group->mtu,
		.rate = group->rate,
		.lifetime = group->lifetime,
		.reversible = true,
	};

	if (!port_pkey(request->sa, source, group->pkey) || !meet_wishes(request, &path) ||
	    (request_has(request, HAS_PKEY) &&
	     ((get_be16(request->data + PKEY_AT) ^ group->pkey) & PKEY_BASE)))
		return;
	encode(request, &path, record);
	memcpy(record + DGID_AT, group->mgid, GID_SIZE);
	put_be32(record + RAW_FLOW_HOP_AT, group->flow_label << 8 | group->hop_limit);
	record[TRAFFIC_CLASS_AT] = group->traffic_class;
	query_offer(query, record);
}

void paths_offer(struct query *query, const struct request *request, uint32_t source,
		 uint32_t destination, uint32_t wanted)
{
	struct path path = { .source = source, .destination = destination };

	if (!request_sees(request, source) || !request_sees(request, destination))
		return;

	const struct qos_level *level = match_level(request, &path);

	if (!choose_pkey(request, level, &path))
		return;

	const struct snapshot *snapshot = request->sa->snapshot;
	struct sl_choice choice = policy_choose_sl(snapshot->policy, snapshot->routes, level,
						   path.pkey, source, destination);

	path.reversible = choice.reversible;
	path.sl = choice.open && request_has(request, HAS_SL) ? request->data[QOS_SL_AT + 1] & 0xf
							      : choice.sl;
	offer_lid_pairs(query, request, level, &path, wanted);
}

static void visit(struct query *query, uint32_t source, uint32_t destination)
{
	const struct request *request = &query->request;

	if (!is_multicast(request))
		paths_offer(query, request, source, destination, paths_wanted(query));
	else if (request_sees(request, source))
		offer_multicast(query, source);
}

const struct table sa_path_records = {
	.attribute = UMAD_SA_ATTR_PATH_REC,
	.stride = PATH_STRIDE,
	.plan = plan,
	.visit = visit,
};
