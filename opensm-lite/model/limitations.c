#include "model/limitations.h"

#include <stdio.h>
#include <string.h>

static const char *text_of(enum limitation limitation)
{
	switch (limitation) {
	case LIMIT_PKEYS_REFUSED:
		return "does not take its P_KeyTable: a host there lacks partitions, or is kept "
		       "out of service if it could reach others, and a switch enforces none there";
	case LIMIT_MFT_REFUSED:
		return "does not take its MulticastForwardingTable: trees avoid the switch, and "
		       "its own hosts get no multicast";
	case LIMIT_MFT_UNREAD:
		return "does not show its MulticastForwardingTable, so that is written unchecked";
	case LIMIT_PKEYS_UNREAD:
		return "no longer shows its P_KeyTable, which was right when it last did";
	case LIMIT_MFT_TOP:
		return "advertises MulticastFDBTop but does not take it, so it is left as it is";
	case LIMIT_PKEYS_LEFT_OUT:
		return "partitions are left out";
	case LIMIT_UNENFORCED:
		return "host's keys do not fit, and partition enforcement is off there";
	case LIMIT_SL2VL:
		return "does not take its SLtoVLMappingTable, so the QoS settings do not hold "
		       "there";
	case LIMIT_ARBITRATION:
		return "does not take its VLArbitrationTable, so the QoS settings do not hold "
		       "there";
	case LIMIT_VL_PAIRS:
		return "may give a second VL no weight, so routes use one VL on its cable";
	case LIMIT_FDR10:
		return "does not take the setting of fdr10";
	case LIMIT_CONGESTION:
		return "advertises, but does not take its congestion control settings: check the "
		       "cc_ keys";
	case LIMIT_CONGESTION_TABLE:
		return "has no room for all of cc_cct, and holds only its first entries";
	case LIMIT_NAMELESS:
		return "does not tell its NodeDescription";
	case LIMIT_SLOW:
		return "is slow: an answer came after the timeout, so it is given a longer one";
	default:
		return "has adaptive routing or private LFTs on, so the routes in force are not "
		       "those of its LFT, and are not proven";
	}
}

struct trouble limitation_describe(enum limitation limitation, uint32_t pkey_capacity,
				   const struct pkeys_left_out *left_out)
{
	struct trouble trouble = {
		.kind = limitation & LIMITS_WITH_LOSS	       ? TROUBLE_SET_FAILED
			: limitation == LIMIT_SLOW	       ? TROUBLE_SLOW
			: limitation == LIMIT_ADAPTIVE_ROUTING ? TROUBLE_ADAPTIVE_ROUTING
							       : TROUBLE_LIMITED,
		.limitation = limitation,
	};

	char keys[sizeof(" 0x8001") * LR_COUNT(left_out->lowest)] = "";

	for (size_t i = 0; i < LR_COUNT(left_out->lowest) && left_out->lowest[i]; i++)
		sprintf(strchr(keys, '\0'), " 0x%04x", left_out->lowest[i]);
	if (limitation & (LIMIT_PKEYS_LEFT_OUT | LIMIT_UNENFORCED))
		snprintf(trouble.text, sizeof(trouble.text),
			 "has room for %u P_Keys, so %u of its %s:%s%s", pkey_capacity,
			 left_out->count, text_of(limitation), keys,
			 left_out->count > LR_COUNT(left_out->lowest) ? " and more" : "");
	else
		snprintf(trouble.text, sizeof(trouble.text), "%s", text_of(limitation));
	return trouble;
}
