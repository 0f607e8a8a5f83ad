#include "libroute/topology/scan.h"

#include "libroute/topology/topology.h"

const uint8_t lr_hex_digits[256] = {
	['0'] = 1,  ['1'] = 2,	['2'] = 3,  ['3'] = 4,	['4'] = 5,  ['5'] = 6,
	['6'] = 7,  ['7'] = 8,	['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12,
	['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16, ['A'] = 11, ['B'] = 12,
	['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
};

static uint8_t scan_lane_rate(const char **at, uint32_t gbps)
{
	static const uint8_t least_gbps[] = {
		[LR_SDR] = 2,  [LR_DDR] = 5,  [LR_QDR] = 10,  [LR_FDR10] = 14, [LR_FDR] = 14,
		[LR_EDR] = 25, [LR_HDR] = 50, [LR_NDR] = 100, [LR_XDR] = 200,
	};
	uint8_t speed = LR_XDR;
	uint32_t fraction;

	if (scan_char(at, '.'))
		scan_decimal(at, &fraction);
	scan_word(at, "gbps");
	if (scan_word(at, "(fdr10)"))
		return LR_FDR10;
	while (gbps < least_gbps[speed])
		speed--;
	return speed;
}

uint8_t lr_scan_speed(const char **at)
{
	static const uint8_t by_initial[26] = {
		['s' - 'a'] = LR_SDR, ['d' - 'a'] = LR_DDR, ['q' - 'a'] = LR_QDR,
		['f' - 'a'] = LR_FDR, ['e' - 'a'] = LR_EDR, ['h' - 'a'] = LR_HDR,
		['n' - 'a'] = LR_NDR, ['x' - 'a'] = LR_XDR,
	};
	const char *next = skip_blanks(*at);
	uint8_t initial = (*next++ | 0x20) - 'a';
	uint32_t gbps;

	if (scan_decimal(at, &gbps))
		return scan_lane_rate(at, gbps);
	if (initial >= LR_COUNT(by_initial) || !by_initial[initial] || !scan_word(&next, "dr"))
		return LR_SPEED_UNKNOWN;
	*at = next;
	return by_initial[initial] == LR_FDR && scan_word(at, "10") ? LR_FDR10
								    : by_initial[initial];
}

bool lr_scan_rate(const char **at, uint8_t *lanes, uint8_t *speed)
{
	const char *next = *at;
	uint32_t width;

	if (!scan_decimal(&next, &width) || !scan_word(&next, "x"))
		return false;
	*lanes = width == 1 || width == 2 || width == 4 || width == 8 || width == 12 ? width : 0;
	*speed = lr_scan_speed(&next);
	*at = next;
	return true;
}

uint8_t lr_scan_node_type(const char **at)
{
	return scan_word(at, "sw")   ? LR_NODE_SWITCH
	       : scan_word(at, "ca") ? LR_NODE_CA
	       : scan_word(at, "rt") ? LR_NODE_ROUTER
				     : 0;
}

uint8_t lr_scan_port_state(const char **at)
{
	return scan_word(at, "act")   ? LR_STATE_ACTIVE
	       : scan_word(at, "arm") ? LR_STATE_ARMED
	       : scan_word(at, "ini") ? LR_STATE_INIT
				      : LR_STATE_UNKNOWN;
}
