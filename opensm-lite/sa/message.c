#include "sa/message.h"

#include "base/registry.h"

#include <string.h>

enum {
	RMPP_DATA = 1,
	RMPP_FIRST = 2,
	RMPP_LAST = 4,
	RMPP_PAYLOAD_AT = 36,
	SMALLEST_MTU = 1,
	LARGEST_MTU = 5,
};

void message_select(const uint16_t *widths, uint64_t mask, uint8_t selected[SA_DATA_SIZE])
{
	memset(selected, 0, SA_DATA_SIZE);
	for (unsigned at = 0; *widths && mask; at += *widths++, mask >>= 1)
		for (unsigned bit = at; (mask & 1) && bit < at + *widths; bit++)
			selected[bit / 8] |= 0x80 >> bit % 8;
}

bool message_matches(const uint8_t *record, const uint8_t *wanted, const uint8_t *selected,
		     size_t size)
{
	for (size_t at = 0; at < size; at += 8)
		if ((get_be64(record + at) ^ get_be64(wanted + at)) & get_be64(selected + at))
			return false;
	return true;
}

void message_answer(uint8_t *answer, const uint8_t *request, uint16_t status, size_t stride,
		    size_t length)
{
	uint8_t method = request[SA_METHOD_AT];
	bool multipath = method == UMAD_SA_METHOD_GET_MULTI &&
			 get_be16(request + SA_ATTRIBUTE_AT) == UMAD_SA_ATTR_MULTI_PATH_REC;

	memcpy(answer, request, MAD_HEADER_SIZE);
	memset(answer + MAD_HEADER_SIZE, 0, SA_HEADER_SIZE - MAD_HEADER_SIZE);
	answer[SA_METHOD_AT] =
		method == UMAD_METHOD_SET ? UMAD_METHOD_GET_RESP : method | UMAD_METHOD_RESP_MASK;
	put_be16(answer + SA_STATUS_AT, status);
	put_be16(answer + SA_STRIDE_AT, stride / 8);
	put_be64(answer + SA_MASK_AT, get_be64(request + SA_MASK_AT));
	if (multipath)
		put_be16(answer + SA_ATTRIBUTE_AT, UMAD_SA_ATTR_PATH_REC);
	if (status != SA_OK || (method != UMAD_SA_METHOD_GET_TABLE && !multipath))
		return;

	/* The kernel cuts the table into segments, and needs only the Active flag. */
	answer[SA_RMPP_VERSION_AT] = UMAD_RMPP_VERSION;
	answer[SA_RMPP_TYPE_AT] = RMPP_DATA;
	answer[SA_RMPP_FLAGS_AT] = UMAD_RMPP_FLAG_ACTIVE | RMPP_FIRST | RMPP_LAST;
	put_be32(answer + SA_RMPP_SEGMENT_AT, 1);
	put_be32(answer + SA_RMPP_LENGTH_AT, length - RMPP_PAYLOAD_AT);
}

uint8_t mtu_code_within(uint32_t bytes)
{
	uint8_t code = LARGEST_MTU;

	while (code > SMALLEST_MTU && 128U << code > bytes)
		code--;
	return code;
}

uint8_t rate_code_within(uint32_t mbps)
{
	static const uint8_t rising[] = { 2, 5,	 3,  11, 6,  15, 19, 4,	 7,  20, 12, 8,
					  9, 16, 13, 10, 14, 17, 18, 21, 22, 23, 24 };
	size_t low = 0;
	size_t high = LR_COUNT(rising);

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (rate_code_mbps(rising[middle]) <= mbps)
			low = middle;
		else
			high = middle;
	}
	return rising[low];
}

/* Rate codes are not in order, so codes are compared by this. 0 means that there is no such code.
 */
static uint32_t magnitude(enum quantity quantity, uint8_t code)
{
	if (quantity == QUANTITY_RATE)
		return rate_code_mbps(code);
	if (quantity == QUANTITY_MTU)
		return code >= SMALLEST_MTU && code <= LARGEST_MTU ? 128U << code : 0;
	return code + 1U;
}

static uint8_t selector_of(struct wish wish)
{
	return wish.given ? wish.byte >> UMAD_SA_SELECTOR_SHIFT : UMAD_SA_SELECTOR_LARGEST_AVAIL;
}

bool wish_accepts(struct wish wish, uint8_t code)
{
	if (selector_of(wish) == UMAD_SA_SELECTOR_LARGEST_AVAIL)
		return true;

	uint32_t wanted = magnitude(wish.quantity, umad_sa_get_rate_mtu_or_life(wish.byte));
	uint32_t offered = magnitude(wish.quantity, code);

	if (!wanted)
		return false;
	if (selector_of(wish) == UMAD_SA_SELECTOR_EXACTLY)
		return offered == wanted;
	return selector_of(wish) == UMAD_SA_SELECTOR_LESS_THAN ? offered < wanted
							       : offered > wanted;
}

bool wish_lower(struct wish wish, uint8_t *code)
{
	if (wish_accepts(wish, *code))
		return true;

	uint32_t limit = magnitude(wish.quantity, *code);
	uint32_t best = 0;

	for (uint8_t lower = 0; lower <= UMAD_SA_RATE_MTU_PKT_LIFE_MASK; lower++) {
		uint32_t size = magnitude(wish.quantity, lower);

		if (size > best && size < limit && wish_accepts(wish, lower)) {
			best = size;
			*code = lower;
		}
	}
	return best != 0;
}
