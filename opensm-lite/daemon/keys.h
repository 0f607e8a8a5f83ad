/*
 * Which M_Key is in force. A host's kernel sees the SMPs for its port, so tenants need a key for
 * each port. The subnet gets those once, and keeps them: a tenant's root may outlast its tenant.
 */
#ifndef DAEMON_KEYS_H
#define DAEMON_KEYS_H

#include "daemon/subnet.h"

struct keys {
	struct subnet *subnet;
	void (*changed)(void *context); /* subnet_m_key has, and not by the configuration */
	void *context;

	struct loop_timer *timer; /* until the last ports get their own keys */
	const char *obstacle;	  /* to that, as last reported */
};

/* With the first three members filled in. */
void keys_open(struct keys *keys);
void keys_close(struct keys *keys);
/* After subnet_configure. Also configures the election, whose settings hold the keys. */
void keys_configure(struct keys *keys);
/*
 * For a master that knows its peers and its tenants. With `first_tenant`, the sweep at hand brings
 * that, and only the ports that it writes need get their keys in it.
 */
void keys_review(struct keys *keys, bool first_tenant);
/* After a sweep that has offered the present key to every port. */
void keys_note_all_set(struct keys *keys);
/* Another manager has given the ports their keys for tenants. */
void keys_follow(struct keys *keys);

struct ha_settings election_of(const struct config *config);
/* No port may be given it before. */
bool subnet_m_key_is_stored(const struct subnet *subnet);

#endif
