/* SA requests as hosts make them, on rdma-core's structures rather than the SA's own offsets. */
#ifndef TESTS_SA_REQUESTS_H
#define TESTS_SA_REQUESTS_H

#include "mad/transport.h"

#include <infiniband/sa.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>

#define DEFAULT_PREFIX UINT64_C(0xfe80000000000000)
#define BROADCAST_MGID "ff12:401b:ffff::ffff:ffff"

enum {
	GET = UMAD_METHOD_GET,
	SET = UMAD_METHOD_SET,
	GET_TABLE = UMAD_SA_METHOD_GET_TABLE,
	DELETE = UMAD_SA_METHOD_DELETE,
};

enum {
	NO_RESOURCES = 0x100,
	REQUEST_INVALID = 0x200,
	NO_RECORDS = 0x300,
	TOO_MANY_RECORDS = 0x400,
	INVALID_GID = 0x500,
	INSUFFICIENT_COMPONENTS = 0x600,
	REQUEST_DENIED = 0x700,
	NO_ANSWER = -1,
};

enum { MASK_JOIN = 0x10083, MASK_CREATE = 0x130c7, MASK_IPOIB_PATH = 0x340c };

union sa_request {
	uint8_t mad[MAD_SIZE];
	struct umad_sa_packet packet;
	struct {
		uint8_t header[offsetof(struct umad_sa_packet, data)];
		union {
			uint8_t data[UMAD_LEN_SA_DATA];
			struct ibv_path_record path;
			struct umad_sa_mcmember_record member;
		};
	};
};

/* Points into the answer's bytes. */
struct sa_answer {
	int status; /* or NO_ANSWER */
	uint32_t count;
	size_t stride;
	const uint8_t *mad;
	union {
		const uint8_t *data;
		const struct ibv_path_record *path;
		const struct umad_sa_mcmember_record *member;
	};
};

/* `mad` may be NULL. */
struct sa_answer answer_read(const uint8_t *mad, size_t length);

/* Big-endian numbers of any size up to 8 bytes. */
uint64_t number_at(const uint8_t *data, size_t at, size_t size);
void number_put(uint8_t *data, size_t at, size_t size, uint64_t value);
void gid_put(uint8_t *gid, uint64_t guid);
void mgid_put(uint8_t *gid, const char *text);

union sa_request request_new(uint8_t method, uint16_t attribute, uint64_t mask);
union sa_request request_with_key(union sa_request request, uint64_t key);
/* With the default sa_key. */
union sa_request request_trusted(union sa_request request);
/* For the records that begin with a LID; 0 asks for all. */
union sa_request request_by_lid(uint8_t method, uint16_t attribute, uint16_t lid);

/* One reversible path in the default partition. */
union sa_request request_path(uint64_t mask, uint64_t source_guid, uint64_t destination_guid);
/* With the parameters of the default broadcast group. */
union sa_request request_member(uint8_t method, uint64_t mask, const char *mgid, uint64_t guid,
				uint8_t join_state);
/* For a generic trap, from any LID and of any type. */
union sa_request request_inform(uint16_t trap, bool subscribe);
/* Names the ID, the GID, the default partition, the lease and the name. */
union sa_request request_service(uint8_t method, uint64_t id, uint64_t guid, const char *name,
				 uint32_t lease_s);
union sa_request request_alias(uint8_t method, uint16_t lid, uint8_t index, uint64_t guid);

#endif
