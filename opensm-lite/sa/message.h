/* The SA's MAD format: headers, component masks and selectors. IBA volume 1, chapter 15. */
#ifndef SA_MESSAGE_H
#define SA_MESSAGE_H

#include "mad/transport.h"
#include "sa/bytes.h"

#include <infiniband/umad_sa.h>

enum {
	SA_BASE_VERSION_AT = 0,
	SA_CLASS_AT = 1,
	SA_CLASS_VERSION_AT = 2,
	SA_METHOD_AT = 3,
	SA_STATUS_AT = 4,
	SA_TID_AT = 8,
	SA_ATTRIBUTE_AT = 16,
	SA_MODIFIER_AT = 20,
	SA_RMPP_VERSION_AT = 24,
	SA_RMPP_TYPE_AT = 25,
	SA_RMPP_FLAGS_AT = 26,
	SA_RMPP_SEGMENT_AT = 28,
	SA_RMPP_LENGTH_AT = 32,
	SA_KEY_AT = 36,
	SA_STRIDE_AT = 44,
	SA_MASK_AT = 48,
	SA_HEADER_SIZE = 56,
	SA_DATA_SIZE = MAD_SIZE - SA_HEADER_SIZE,
};

/* The status word of an answer. */
enum sa_status {
	SA_OK = 0,
	SA_BAD_VERSION = UMAD_STATUS_BAD_VERSION,
	SA_BAD_METHOD = UMAD_STATUS_METHOD_NOT_SUPPORTED,
	SA_BAD_ATTRIBUTE = UMAD_STATUS_ATTR_NOT_SUPPORTED,
	SA_NO_RESOURCES = UMAD_SA_STATUS_NO_RESOURCES << 8,
	SA_INVALID = UMAD_SA_STATUS_REQ_INVALID << 8,
	SA_NO_RECORDS = UMAD_SA_STATUS_NO_RECORDS << 8,
	SA_TOO_MANY_RECORDS = UMAD_SA_STATUS_TOO_MANY_RECORDS << 8,
	SA_INVALID_GID = UMAD_SA_STATUS_INVALID_GID << 8,
	SA_TOO_FEW_COMPONENTS = UMAD_SA_STATUS_INSUF_COMPS << 8,
	SA_DENIED = UMAD_SA_STATUS_REQ_DENIED << 8,
	SA_ANSWER_LATER = 0xffff, /* never on the wire: the handler has kept the request */
};

enum { GID_GUID_AT = 8, GID_MULTICAST = 0xff };
#define GID_LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

#define COMPONENT(number) (UINT64_C(1) << (number))

/* Sets the bits of a record that a component mask selects; `widths` are in bits, up to a 0. */
void message_select(const uint16_t *widths, uint64_t mask, uint8_t selected[SA_DATA_SIZE]);
/* `size` is a multiple of 8. */
bool message_matches(const uint8_t *record, const uint8_t *wanted, const uint8_t *selected,
		     size_t size);

/* Makes the header of an answer that holds records of `stride` bytes, `length` bytes in all. */
void message_answer(uint8_t *answer, const uint8_t *request, uint16_t status, size_t stride,
		    size_t length);

/* The three fields that come with a selector, each as a code. */
enum quantity { QUANTITY_MTU, QUANTITY_RATE, QUANTITY_LIFETIME };

/* A request's byte for a quantity; one that is not `given` accepts anything. */
struct wish {
	enum quantity quantity;
	bool given;
	uint8_t byte;
};

/* The value's component follows the selector's, and a wish needs both. */
static inline struct wish wish_of(enum quantity quantity, uint64_t mask, uint64_t selector,
				  uint8_t byte)
{
	uint64_t both = selector | selector << 1;

	return (struct wish){ quantity, (mask & both) == both, byte };
}

bool wish_accepts(struct wish wish, uint8_t code);
/* Lowers `*code` as little as will satisfy the wish; false if no lowering does. */
bool wish_lower(struct wish wish, uint8_t *code);

static inline uint8_t exactly(uint8_t code)
{
	return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, code);
}

/* The largest code that is no more than this, or else the smallest code. */
uint8_t mtu_code_within(uint32_t bytes);
uint8_t rate_code_within(uint32_t mbps);

#endif
