/*
 * Requests to the tenant API, one a line: METHOD TARGET BODY, or "Basic ..." for a login. Each
 * edit is made on what the lines before it have left.
 */
#include "command/rest.h"
#include "control/logins.h"
#include "tests/fabric/fake_clock.h"
#include "tests/fuzz/target.h"

#include <string.h>

/* Whether loading them from the store would change nothing. */
static bool is_well_formed(const struct tenants *tenants)
{
	struct tenants *loaded = tenants_new(tenants->records, tenants->count, tenants->members,
					     tenants->member_count);
	bool same = tenants_equal(tenants, loaded);

	tenants_unref(loaded);
	return same;
}

static void make_edit(struct tenants **tenants, const struct config *config,
		      struct tenant_edit *edit)
{
	struct tenants *next, *again = NULL;
	struct lr_error error;

	if (tenants_edit(*tenants, config, edit, &next, &error))
		return;
	if (!is_well_formed(next) ||
	    (!tenants_edit(next, config, edit, &again, &error) && !tenants_equal(next, again)))
		abort();
	for (uint32_t i = 0; i < edit->guid_count; i++)
		if (!tenants_member(next, edit->pkey, edit->guids[i]) !=
		    (edit->verb > TENANT_REPLACE))
			abort();
	for (uint32_t i = 0; i < (*tenants)->member_count; i++) {
		const struct tenant_member *old = &(*tenants)->members[i];

		if (old->pkey != edit->pkey && !tenants_member(next, old->pkey, old->port_guid))
			abort();
	}
	tenants_unref(again);
	tenants_unref(*tenants);
	*tenants = next;
}

static void ask(struct tenants **tenants, const struct config *config, char *line)
{
	struct http_request request = { .method = strsep(&line, " ") };
	struct rest_task task;
	struct lr_error error;

	request.target = strsep(&line, " ");
	if (!request.target)
		return;
	request.body = line ? line : strchr(request.target, '\0');
	request.body_size = strlen(request.body);

	int failure = rest_read(&request, *tenants, &task, &error);

	if (rest_status(failure) >= 500 ||
	    (!failure && !task.result != !!strcmp(request.method, "GET")))
		abort();
	if (!failure && !task.result)
		make_edit(tenants, config, &task.edit);
	json_decref(task.result);
	free(task.edit.guids);
}

static void expect_refusal(void *context, enum login_verdict verdict)
{
	*(bool *)context = verdict == LOGIN_BAD;
}

static void log_in(const char *header)
{
	/* Only a setting, which no password hashes to. */
	struct api_user user = { "ann", "$5$rounds=1000$salt$" };
	struct config config = { .api_users = &user, .api_user_count = 1 };
	struct loop *clock = fake_clock_new();
	struct logins *logins = logins_new(clock);
	bool refused = false;
	struct login login = { .done = expect_refusal, .context = &refused };

	logins_check(logins, &config, header, "::1", &login);
	loop_finish_jobs(clock);
	if (!refused)
		abort();
	logins_free(logins);
	fake_clock_free(clock);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const keys[] = { "m_key", "77", "sm_key", "78", NULL };
	struct tenants *tenants = tenants_new(NULL, 0, NULL, 0);
	char *text = lr_alloc(size + 1, 1), *rest = text;
	struct config *config;
	struct lr_error error;

	if (config_from_pairs(keys, &config, &error))
		abort();
	if (size)
		memcpy(text, data, size);
	for (char *line; (line = strsep(&rest, "\n"));) {
		if (*line == 'B')
			log_in(line);
		else
			ask(&tenants, config, line);
	}
	config_unref(config);
	tenants_unref(tenants);
	free(text);
	return 0;
}
