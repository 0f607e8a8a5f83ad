#include "base/registry.h"

#include "libroute/base/base.h"

#include <stdlib.h>

#define COPY(list, count) ((count) ? lr_copy(list, count, sizeof(*(list))) : NULL)

struct registry registry_copy(const struct registry *registry)
{
	struct registry copy = *registry;

	copy.groups = COPY(copy.groups, copy.group_count);
	copy.members = COPY(copy.members, copy.member_count);
	copy.services = COPY(copy.services, copy.service_count);
	copy.subscriptions = COPY(copy.subscriptions, copy.subscription_count);
	copy.aliases = COPY(copy.aliases, copy.alias_count);
	for (uint32_t g = 0, next = 0; g < copy.group_count; g++) {
		copy.groups[g].first_member = next;
		for (uint32_t m = 0; m < copy.groups[g].member_count; m++)
			copy.members[next++] =
				registry->members[registry->groups[g].first_member + m];
	}
	return copy;
}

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
