/* A policy that owns its memory and is set by key, for users of <libroute/route.h>. */
#include "libroute/engine/call.h"
#include "libroute/plan/plan.h"
#include "libroute/topology/scan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct owned_policy {
	struct lr_policy policy;
	struct lr_pool pool;
	uint32_t option_count; /* keys and values */
};

struct lr_policy *lr_policy_new(void)
{
	return lr_alloc(1, sizeof(struct owned_policy));
}

void lr_policy_free(struct lr_policy *policy)
{
	if (policy)
		lr_pool_clear(&((struct owned_policy *)policy)->pool);
	free(policy);
}

/* Returns the array with one more item, and a zeroed one after that. */
static const void *append(struct owned_policy *owner, const void *items, uint32_t *count,
			  const void *item, size_t size)
{
	uint8_t *longer = (uint8_t *)items;

	/* Its room doubles whenever the count is a power of two. */
	if (!(*count & (*count - 1))) {
		longer = lr_pool_alloc(&owner->pool, 2 * (size_t)*count + 2, size);
		if (*count)
			memcpy(longer, items, *count * size);
	}
	memcpy(longer + (*count)++ * size, item, size);
	return longer;
}

static bool add_option(struct owned_policy *owner, char *pair)
{
	char *value = strchr(pair, '=');

	if (!value || value == pair)
		return false;
	*value++ = '\0';
	for (int i = 0; i < 2; i++)
		owner->policy.engine_options =
			append(owner, owner->policy.engine_options, &owner->option_count,
			       i ? &value : &pair, sizeof(pair));
	return true;
}

static bool is_number(const char *text, uint32_t least, uint32_t most, uint32_t *number)
{
	return scan_decimal(&text, number) && !*skip_blanks(text) && *number >= least &&
	       *number <= most;
}

int lr_policy_set(struct lr_policy *policy, const char *key, const char *value,
		  struct lr_error *error)
{
	struct owned_policy *owner = (struct owned_policy *)policy;
	char *copy = lr_pool_keep(&owner->pool, lr_format("%s", value));
	const char *rest = value;
	uint64_t guid;
	uint32_t number = 0;
	bool has_guid = scan_hex(&rest, &guid), only_guid = has_guid && !*skip_blanks(rest);

	if (!strcmp(key, "routing_engine")) {
		policy->engines = copy;
	} else if (!strcmp(key, "lmc") && is_number(value, 0, LR_MAX_LMC, &number)) {
		policy->lmc = number;
		policy->lmc_set = true;
	} else if (!strcmp(key, "max_vls") && is_number(value, 1, 15, &number) &&
		   (number == 15 || !(number & (number - 1)))) {
		policy->max_vls = number;
	} else if (!strcmp(key, "sl") && is_number(value, 1, LR_SL_COUNT - 1, &number)) {
		policy->sls |= 1U << number;
	} else if (!strcmp(key, "root") && only_guid) {
		policy->root_guids =
			append(owner, policy->root_guids, &policy->root_count, &guid, sizeof(guid));
	} else if (!strcmp(key, "drain") &&
		   (only_guid || (has_guid && scan_char(&rest, ':') &&
				  is_number(rest, 1, LR_MAX_PORTS, &number)))) {
		policy->drains = append(owner, policy->drains, &policy->drain_count,
					&(struct lr_drain){ .node_guid = guid, .port = number },
					sizeof(struct lr_drain));
	} else if (strcmp(key, "engine_option") != 0 || !add_option(owner, copy)) {
		return lr_fail(
			error, -EINVAL,
			"\"%.80s %.80s\" is none of: routing_engine LIST, engine_option KEY=VALUE, "
			"lmc 0-7, max_vls 1|2|4|8|15, sl 1-15, root GUID, drain GUID[:PORT]",
			key, value);
	}
	return 0;
}
