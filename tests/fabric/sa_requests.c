#include "tests/fabric/sa_requests.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdio.h>
#include <string.h>

enum { HEADER_SIZE = offsetof(struct umad_sa_packet, data) };

uint64_t number_at(const uint8_t *data, size_t at, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | data[at++];
	return value;
}

void number_put(uint8_t *data, size_t at, size_t size, uint64_t value)
{
	for (; size--; value >>= 8)
		data[at + size] = value;
}

void gid_put(uint8_t *gid, uint64_t guid)
{
	number_put(gid, 0, 8, DEFAULT_PREFIX);
	number_put(gid, 8, 8, guid);
}

void mgid_put(uint8_t *gid, const char *text)
{
	int parsed = inet_pton(AF_INET6, text, gid);

	assert(parsed == 1);
	(void)parsed;
}

struct sa_answer answer_read(const uint8_t *mad, size_t length)
{
	if (!mad)
		return (struct sa_answer){ .status = NO_ANSWER };

	struct sa_answer answer = {
		.status = number_at(mad, offsetof(struct umad_hdr, status), 2),
		.stride = 8 * number_at(mad, offsetof(struct umad_sa_packet, attr_offset), 2),
		.mad = mad,
		.data = mad + HEADER_SIZE,
	};
	uint8_t method = mad[offsetof(struct umad_hdr, method)];
	bool table =
		method == UMAD_SA_METHOD_GET_TABLE_RESP || method == UMAD_SA_METHOD_GET_MULTI_RESP;

	if (!answer.status && answer.stride)
		answer.count = table ? (length - HEADER_SIZE) / answer.stride : 1;
	return answer;
}

union sa_request request_new(uint8_t method, uint16_t attribute, uint64_t mask)
{
	union sa_request request = { 0 };

	request.packet.mad_hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = method,
		.tid = htobe64(0x0102030405060708),
		.attr_id = htobe16(attribute),
	};
	request.packet.comp_mask = htobe64(mask);
	return request;
}

union sa_request request_with_key(union sa_request request, uint64_t key)
{
	number_put(request.packet.sm_key, 0, 8, key);
	return request;
}

union sa_request request_trusted(union sa_request request)
{
	return request_with_key(request, 1);
}

union sa_request request_by_lid(uint8_t method, uint16_t attribute, uint16_t lid)
{
	union sa_request request = request_new(method, attribute, lid != 0);

	number_put(request.data, 0, 2, lid);
	return request;
}

union sa_request request_path(uint64_t mask, uint64_t source_guid, uint64_t destination_guid)
{
	union sa_request request = request_new(GET, UMAD_SA_ATTR_PATH_REC, mask);

	gid_put(request.path.sgid.raw, source_guid);
	gid_put(request.path.dgid.raw, destination_guid);
	request.path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1;
	request.path.pkey = 0xffff;
	return request;
}

union sa_request request_member(uint8_t method, uint64_t mask, const char *mgid, uint64_t guid,
				uint8_t join_state)
{
	union sa_request request = request_new(method, UMAD_SA_ATTR_MCMEMBER_REC, mask);

	mgid_put(request.member.mgid, mgid);
	gid_put(request.member.portgid, guid);
	request.member.qkey = htobe32(0x0b1b);
	request.member.pkey = 0xffff;
	request.member.mtu = 0x84;
	request.member.rate = 0x83;
	request.member.scope_state = 0x20 | join_state;
	return request;
}

union sa_request request_inform(uint16_t trap, bool subscribe)
{
	union sa_request request = request_new(SET, UMAD_ATTR_INFORM_INFO, 0);

	number_put(request.data, 16, 2, 0xffff);
	request.data[22] = 1;
	request.data[23] = subscribe;
	number_put(request.data, 24, 2, 0xffff);
	number_put(request.data, 26, 2, trap);
	number_put(request.data, 33, 3, 0xffffff);
	return request;
}

union sa_request request_service(uint8_t method, uint64_t id, uint64_t guid, const char *name,
				 uint32_t lease_s)
{
	union sa_request request = request_new(method, UMAD_SA_ATTR_SERVICE_REC, 0x57);

	number_put(request.data, 0, 8, id);
	gid_put(request.data + 8, guid);
	number_put(request.data, 24, 2, 0xffff);
	number_put(request.data, 28, 4, lease_s);
	snprintf((char *)request.data + 48, 64, "%s", name);
	return request;
}

union sa_request request_alias(uint8_t method, uint16_t lid, uint8_t index, uint64_t guid)
{
	union sa_request request =
		request_new(method, UMAD_SA_ATTR_GUID_INFO_REC, 3 | 0x10 << index % 8);

	number_put(request.data, 0, 2, lid);
	request.data[2] = index / 8;
	number_put(request.data, 8 + 8 * (index % 8), 8, guid);
	return request;
}
