/* What guards the fabric: the M_Key's settings, the keys that OpenSM left, and who may manage. */
#include "config/guards.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ALLOWED_MANAGERS = 256, DRAWN_KEY_LEASE_S = 60 };

struct key_reader {
	struct config *config;
	uint32_t capacity;
	uint32_t own_count; /* the keys from guid2mkey, which come first */
};

static void add_key(struct key_reader *reader, struct former_key key)
{
	struct config *config = reader->config;

	config->former_keys = lr_grow(config->former_keys, config->former_key_count,
				      &reader->capacity, sizeof(key));
	config->former_keys[config->former_key_count++] = key;
}

/* The line is not quoted, because it may hold a key. */
static int skip_line(struct config *config, const struct lr_lines *lines, const char *expected)
{
	warn_of(config, "%s:%" PRIu64 ": the line is skipped: expected %s", lines->name,
		lines->number, expected);
	return 0;
}

static int take_key(void *context, struct lr_lines *lines, char *text)
{
	struct key_reader *reader = context;
	const char *guid = text_next_item(&text, BLANKS ",");
	const char *value = text_next_item(&text, BLANKS ",");
	struct former_key key = { 0 };

	if (!value || text_next_item(&text, BLANKS ",") || !value_guid(guid, &key.port_guid) ||
	    !value_guid(value, &key.m_key))
		return skip_line(reader->config, lines, "a port's GUID and its M_Key");
	if (key.m_key)
		add_key(reader, key);
	return 0;
}

static bool take_end(char **text, uint64_t *guid, uint64_t *port)
{
	char *end = text_next_item(text, BLANKS ",");
	char *colon = end ? strrchr(end, ':') : NULL;

	if (!colon)
		return false;
	*colon = '\0';
	return value_guid(end, guid) && value_number(colon + 1, UINT8_MAX, port) && *port;
}

static int take_neighbor(void *context, struct lr_lines *lines, char *text)
{
	struct key_reader *reader = context;
	uint64_t guid, port, far_guid, far_port;

	if (!take_end(&text, &guid, &port) || !take_end(&text, &far_guid, &far_port) ||
	    text_next_item(&text, BLANKS ","))
		return skip_line(reader->config, lines, "GUID:PORT for each end of a cable");

	uint64_t key = former_key_find(reader->config->former_keys, reader->own_count, far_guid, 0);

	if (key)
		add_key(reader,
			(struct former_key){ .port_guid = guid, .m_key = key, .port = port });
	return 0;
}

static void read_key_file(struct key_reader *reader, const char *path, bool named,
			  int (*take)(void *context, struct lr_lines *lines, char *text))
{
	struct config *config = reader->config;
	struct lr_error error;
	int result = text_read_file(path, (struct lr_skipper){ 0 }, take, reader, &error);

	if (result && (named || result != -ENOENT))
		warn_of(config, "%s: ports that hold another M_Key than ours may not answer",
			error.text);
	former_keys_sort(config->former_keys, config->former_key_count);
}

static char *guid2mkey_path(const struct config *config)
{
	const char *cache = getenv("OSM_CACHE_DIR");

	if (config->guid2mkey_file)
		return lr_format("%s", config->guid2mkey_file);
	if (config->guid2lid_file)
		return lr_path_beside(config->guid2lid_file, "guid2mkey");
	if (!config->sources->usual_files)
		return NULL;
	return lr_format("%s/guid2mkey", cache && *cache ? cache : "/var/cache/opensm");
}

static void read_former_keys(struct config *config)
{
	struct key_reader reader = { .config = config };
	bool wanted = config->m_key_lookup || config->m_key_per_port == PER_PORT_ALWAYS;
	char *path = wanted ? guid2mkey_path(config) : NULL;

	if (!path)
		return;
	read_key_file(&reader, path, config->guid2mkey_file, take_key);
	reader.own_count = config->former_key_count;
	if (reader.own_count) {
		char *neighbors = lr_path_beside(path, "neighbors");

		read_key_file(&reader, neighbors, false, take_neighbor);
		free(neighbors);
	}
	free(path);
}

/*
 * A port's key follows from its GUID, which a port at level 2 tells only to those who have the key:
 * a standby could not take over, and a host that has moved could not be found.
 */
static void settle_keys_per_port(struct config *config)
{
	if (config->m_key_protection_level > 1)
		warn_of(config,
			"m_key_protection_level %u is held to 1 with m_key_per_port: ports refuse "
			"Sets and hide their keys, but answer Gets, so that a standby can find "
			"them",
			config->m_key_protection_level);
	config->m_key_protection_level = 1;
	if (config->m_key == UINT64_MAX)
		config->m_key = 0;
	if (config->m_key)
		return;
	/* Without a lease, one lost file would lock all managers out until devices reboot. */
	if (!config->m_key_lease_period)
		config->m_key_lease_period = DRAWN_KEY_LEASE_S;
	warn_of(config,
		"m_key_per_port has no m_key to derive from, so one is drawn at "
		"random and kept in fabric.db alone: a manager without that file has to wait "
		"for a lease of %u s to lapse, unless all are given one secret m_key",
		config->m_key_lease_period);
}

void guards_settle(struct config *config)
{
	if (config->m_key_per_port == PER_PORT_ALWAYS)
		settle_keys_per_port(config);

	uint32_t lease_s = config->m_key_lease_period;

	if (lease_s && config->m_key_protection_level &&
	    (!config->sweep_interval || lease_s <= config->sweep_interval))
		warn_of(config,
			"m_key_lease_period %u would lapse between sweeps: whatever sweep_interval "
			"says, every port is read every %g s to renew it",
			lease_s, lease_s / (double)LEASE_RENEWALS);
	read_former_keys(config);
}

int guards_parse_managers(struct config *config, char *list, struct lr_error *error)
{
	uint32_t capacity = 0;

	for (char *item; (item = text_next_item(&list, "," BLANKS));) {
		uint32_t count = config->allowed_sm_count;

		config->allowed_sms =
			lr_grow(config->allowed_sms, count, &capacity, sizeof(uint64_t));
		if (count == MAX_ALLOWED_MANAGERS)
			return lr_fail(error, -E2BIG,
				       "allowed_sm_guids has more than the limit of %d GUIDs",
				       MAX_ALLOWED_MANAGERS);
		if (!value_guid(item, &config->allowed_sms[count]))
			return lr_fail(error, -EINVAL,
				       "allowed_sm_guids must be port GUIDs, or 0 for no other "
				       "manager, not \"%.80s\"",
				       item);
		config->allowed_sm_count++;
	}
	return 0;
}
