#include "base/registry.h"

#include "libroute/base/base.h"

#include <stdlib.h>

void registry_free(struct registry *registry)
{
	free(registry->groups);
	free(registry->members);
	free(registry->services);
	free(registry->subscriptions);
	free(registry->aliases);
	*registry = (struct registry){ 0 };
}

uint32_t rate_code_mbps(uint8_t code)
{
	static const uint32_t mbps[] = { 0,	 0,	 2500,	 10000,	 30000,	 5000,	20000,
					 40000,	 60000,	 80000,	 120000, 14000,	 56000, 112000,
					 168000, 25000,	 100000, 200000, 300000, 28000, 50000,
					 400000, 600000, 800000, 1200000 };

	return code < LR_COUNT(mbps) ? mbps[code] : 0;
}

uint8_t rate_code_capped(uint8_t code, uint8_t last)
{
	uint8_t best = 2;

	if (code <= last)
		return code;
	for (uint8_t other = best; other <= last; other++)
		if (rate_code_mbps(other) > rate_code_mbps(best) &&
		    rate_code_mbps(other) < rate_code_mbps(code))
			best = other;
	return best;
}
