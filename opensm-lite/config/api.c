/* The settings of the tenant API, its users and its certificate. */
#include "config/guards.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_USERS = 256 };

#define HASH_DIGITS "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

/* Of a sound method, and not cut short. Anything else may be a password, so is never quoted. */
static bool is_hash(const char *text)
{
	static const struct {
		const char *prefix;
		size_t digits; /* after the last '$' */
	} methods[] = { { "$6$", 86 },	{ "$5$", 43 },	{ "$y$", 43 },
			{ "$2y$", 53 }, { "$2b$", 53 }, { "$2a$", 53 } };
	const char *last = strrchr(text, '$');

	for (size_t i = 0; i < LR_COUNT(methods) && strlen(text) < API_HASH_SIZE; i++)
		if (!strncmp(text, methods[i].prefix, strlen(methods[i].prefix)))
			return strspn(last + 1, HASH_DIGITS) == methods[i].digits &&
			       !last[1 + methods[i].digits];
	return false;
}

const struct api_user *config_api_user(const struct config *config, const char *name)
{
	for (uint32_t i = 0; i < config->api_user_count; i++)
		if (!strcmp(config->api_users[i].name, name))
			return &config->api_users[i];
	return NULL;
}

static int take_user(void *context, struct lr_lines *lines, char *text)
{
	struct config *config = context;
	const char *hash = text_cut(text, ":"), *name = text_trim(text);
	struct api_user user = { 0 };

	if (!hash || !*name || strlen(name) >= sizeof(user.name) || !is_hash(hash))
		return lr_lines_fail(lines,
				     "expected USER:HASH, with a name of at most %zu bytes and a "
				     "hash from \"openssl passwd -6\" or \"htpasswd -B\"",
				     sizeof(user.name) - 1);
	if (config_api_user(config, name))
		return lr_lines_fail(lines, "this user is on an earlier line too");
	if (config->api_user_count == MOST_USERS)
		return lr_lines_give_up(lines, "more than the limit of %d users", MOST_USERS);
	memcpy(user.name, name, strlen(name));
	memcpy(user.hash, hash, strlen(hash));
	config->api_users = lr_resize(config->api_users, config->api_user_count + 1, sizeof(user));
	config->api_users[config->api_user_count++] = user;
	return 0;
}

int api_read_users(struct config *config, struct lr_lines *lines)
{
	int result = text_each_line(lines, take_user, config);

	if (result || lines->skipped || config->api_user_count)
		return result;
	return lr_fail(lines->error, -EINVAL, "%s names no user, and the API needs one",
		       lines->name);
}

static int load_certificate(struct config *config, struct lr_error *error)
{
	SSL_CTX *tls = config->api_tls = SSL_CTX_new(TLS_server_method());
	const char *key = "api_tls_cert", *path = config->api_tls_cert;

	if (!tls)
		return lr_fail(error, -EINVAL, "OpenSSL cannot start: check its configuration");
	if (SSL_CTX_get_min_proto_version(tls) < TLS1_2_VERSION)
		SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
	SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);
	/* Or OpenSSL would ask the terminal for a passphrase. */
	SSL_CTX_set_default_passwd_cb_userdata(tls, (char[]){ "" });
	if (SSL_CTX_use_certificate_chain_file(tls, path) == 1) {
		key = "api_tls_key";
		path = config->api_tls_key;
		if (SSL_CTX_use_PrivateKey_file(tls, path, SSL_FILETYPE_PEM) == 1 &&
		    SSL_CTX_check_private_key(tls) == 1)
			path = NULL;
	}
	SSL_CTX_set_default_passwd_cb_userdata(tls, NULL);

	const char *reason = ERR_reason_error_string(ERR_peek_error());

	ERR_clear_error();
	if (!path)
		return 0;
	return lr_fail(error, -EINVAL,
		       "%s %s: %s; it takes a certificate and its key, in PEM without a passphrase",
		       key, path, reason ? reason : "it cannot be read");
}

static bool is_loopback(const char *address)
{
	struct in6_addr six;

	return inet_pton(AF_INET6, address, &six) == 1 ? IN6_IS_ADDR_LOOPBACK(&six)
						       : !strncmp(address, "127.", strlen("127."));
}

static int settle_tls(struct config *config, struct lr_error *error)
{
	if (!config->api_tls_cert != !config->api_tls_key)
		return lr_fail(error, -EINVAL, "api_tls_cert and api_tls_key go together");
	if (!config->api_tls_cert && !is_loopback(config->api_address))
		return lr_fail(error, -EINVAL,
			       "api_listen %s is beyond loopback, where passwords need TLS: set "
			       "api_tls_cert and api_tls_key",
			       config->api_address);
	return config->api_tls_cert && config->sources->usual_files
		       ? load_certificate(config, error)
		       : 0;
}

/* Only the daemon reads the files, which whoever makes a dry run may not be allowed to. */
void api_settle(struct config *config)
{
	struct lr_error error;

	if (!config->api_address)
		return;
	config_note_mistake(config, tenants_check_keys(config, &error), &error);
	if (!config->api_users_file)
		config_note_mistake(config,
				    lr_fail(&error, -EINVAL,
					    "api_listen needs api_users_file, with a line "
					    "USER:HASH for each user"),
				    &error);
	else if (config->sources->usual_files)
		config_read_file(config, config->api_users_file, api_read_users);
	config_note_mistake(config, settle_tls(config, &error), &error);
}

void api_clear(struct config *config)
{
	free(config->api_address);
	free(config->api_users);
	SSL_CTX_free(config->api_tls);
}
