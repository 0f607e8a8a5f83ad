#include "control/logins.h"

#include <crypt.h>
#include <netinet/in.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { MOST_ENCODED = 512, REMEMBERED = 256 };

/* Its digest covers the stored hash, so a new password ends what was remembered of the old. */
struct attempt {
	char credentials[MOST_ENCODED]; /* the name, a NUL, and the password */
	char hash[API_HASH_SIZE];
	/* So that nobody can test guesses against what was remembered of someone else. */
	char address[INET6_ADDRSTRLEN];
};

struct check {
	struct logins *logins;
	struct check *next;
	struct login *waiting;
	struct attempt attempt;
	uint8_t digest[SHA256_DIGEST_LENGTH];
	bool known_user, good;
};

struct logins {
	struct loop *loop;
	struct check *checks;
	uint8_t good[REMEMBERED][SHA256_DIGEST_LENGTH]; /* a ring */
	uint64_t good_count;
};

struct logins *logins_new(struct loop *loop)
{
	return lr_copy(&(struct logins){ .loop = loop }, 1, sizeof(struct logins));
}

void logins_free(struct logins *logins)
{
	free(logins);
}

static bool decode(const char *header, char credentials[MOST_ENCODED])
{
	if (!header || strncasecmp(header, "Basic ", strlen("Basic ")) != 0 ||
	    strlen(header) > MOST_ENCODED)
		return false;
	header += strlen("Basic ");

	int size = EVP_DecodeBlock((uint8_t *)credentials, (const uint8_t *)header,
				   (int)strlen(header));
	char *colon = strchr(credentials, ':');

	/* Padding decodes as NULs, and no other may be there. */
	for (const char *at = header; (at = strchr(at, '=')); at++)
		size--;
	if (!colon || size != (int)strlen(credentials))
		return false;
	*colon = '\0';
	return true;
}

/* A user that is unknown takes as long as one that is. */
static void hash_password(void *context)
{
	struct check *check = context;
	const struct attempt *attempt = &check->attempt;
	struct crypt_data *room = lr_alloc(1, sizeof(*room));
	const char *password = strchr(attempt->credentials, '\0') + 1;
	const char *hash = crypt_rn(password, attempt->hash, room, sizeof(*room));

	check->good = check->known_user && hash && strlen(hash) == strlen(attempt->hash) &&
		      !CRYPTO_memcmp(hash, attempt->hash, strlen(hash));
	explicit_bzero(room, sizeof(*room));
	free(room);
}

static void checked(void *context)
{
	struct check *check = context;
	struct logins *logins = check->logins;
	struct login *login, *following;

	LL_DELETE(logins->checks, check);
	if (check->good)
		memcpy(logins->good[logins->good_count++ % REMEMBERED], check->digest,
		       sizeof(check->digest));
	LL_FOREACH_SAFE (check->waiting, login, following)
		login->done(login->context, check->good ? LOGIN_GOOD : LOGIN_BAD);
	explicit_bzero(check, sizeof(*check));
	free(check);
}

static bool is_remembered(const struct logins *logins, const struct check *wanted)
{
	for (uint32_t i = 0; i < LR_MIN(logins->good_count, REMEMBERED); i++)
		if (!CRYPTO_memcmp(logins->good[i], wanted->digest, sizeof(wanted->digest)))
			return wanted->known_user;
	return false;
}

/* The check of the same attempt, or a new one; NULL if too many wait. */
static struct check *start_check(struct logins *logins, const struct check *wanted)
{
	uint32_t count = 0, neighbours = 0;
	struct check *check;

	LL_FOREACH (logins->checks, check) {
		if (!memcmp(check->digest, wanted->digest, sizeof(wanted->digest)) &&
		    check->known_user == wanted->known_user)
			return check;
		count++;
		neighbours += !strcmp(check->attempt.address, wanted->attempt.address);
	}
	if (count == LOGINS_MOST_CHECKS || neighbours == LOGINS_MOST_CHECKS_OF_ONE_ADDRESS)
		return NULL;
	check = lr_copy(wanted, 1, sizeof(*wanted));
	LL_PREPEND(logins->checks, check);
	loop_run(logins->loop, WORKER_PASSWORD, hash_password, checked, check);
	return check;
}

void logins_check(struct logins *logins, const struct config *config, const char *header,
		  const char *address, struct login *login)
{
	struct check wanted = { .logins = logins };
	struct attempt *attempt = &wanted.attempt;

	if (!decode(header, attempt->credentials)) {
		login->done(login->context, LOGIN_BAD);
		return;
	}

	const struct api_user *user = config_api_user(config, attempt->credentials);

	wanted.known_user = user;
	user = user ? user : config->api_users;
	memcpy(login->user, user->name, sizeof(login->user));
	memcpy(attempt->hash, user->hash, sizeof(attempt->hash));
	snprintf(attempt->address, sizeof(attempt->address), "%s", address);
	SHA256((const uint8_t *)attempt, sizeof(*attempt), wanted.digest);

	bool good = is_remembered(logins, &wanted);
	struct check *check = good ? NULL : start_check(logins, &wanted);

	explicit_bzero(attempt, sizeof(*attempt));
	if (check)
		LL_APPEND(check->waiting, login);
	else
		login->done(login->context, good ? LOGIN_GOOD : LOGIN_TOO_MANY);
}
