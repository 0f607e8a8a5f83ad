#include "daemon/api.h"

#include "base/json.h"
#include "command/rest.h"
#include "control/logins.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#define COMPLAINT_INTERVAL_US (60 * US_PER_S)

struct api {
	struct loop *loop;
	struct log *log;
	struct manager *manager; /* NULL once stopped, as the next is */
	struct http_server *http;
	struct logins *logins;
	struct call *calls;
	uint64_t second, second_count; /* of requests */
	uint64_t next_complaint_us;
};

/* One request: its password is checked on a worker, it is read on another, and then made. */
struct call {
	struct api *api;
	struct call *prev, *next;
	struct http_request *request;
	struct login login;
	struct tenants *tenants;
	struct rest_task task;
	struct lr_error error;
	int failure;
	char *answer;
};

static void end_call(struct call *call, int failure, const char *reason)
{
	if (!call->answer)
		call->answer = json_line(failure ? json_pack("{s:o}", "error", json_text(reason))
						 : json_object());
	http_answer(call->request, rest_status(failure), call->answer);
	DL_DELETE(call->api->calls, call);
	tenants_unref(call->tenants);
	free(call->task.edit.guids);
	free(call->answer);
	free(call);
}

static void edited(void *context, const struct lr_error *error)
{
	struct call *call = context;
	int failure = call->task.edit.failure;

	end_call(call, failure == -ENOENT && call->task.may_be_absent ? 0 : failure,
		 error ? error->text : NULL);
}

static void read_request(void *context)
{
	struct call *call = context;

	call->failure = rest_read(call->request, call->tenants, &call->task, &call->error);
	if (call->task.result)
		call->answer = json_line(call->task.result);
}

static void request_read(void *context)
{
	struct call *call = context;
	struct tenant_edit *edit = &call->task.edit;

	if (call->failure || call->answer || !call->api->manager) {
		end_call(call, call->failure, call->error.text);
		return;
	}
	snprintf(edit->who, sizeof(edit->who), "%s at %s", call->login.user,
		 call->request->address);
	manager_edit_tenant(call->api->manager, edit, (struct manager_reply){ edited, call });
}

static bool is_within_rate(struct api *api)
{
	uint64_t second = loop_now_us(api->loop) / US_PER_S;

	api->second_count = second == api->second ? api->second_count + 1 : 1;
	api->second = second;
	return api->second_count <= API_REQUESTS_A_SECOND;
}

static void refuse_stranger(struct call *call)
{
	struct api *api = call->api;

	/* Many clients send their password only once they are asked for it. */
	if (call->request->authorization && loop_now_us(api->loop) >= api->next_complaint_us) {
		log_say(api->log, LOG_WARNING,
			"the tenant API got a wrong user or password from %s",
			call->request->address);
		api->next_complaint_us = loop_now_us(api->loop) + COMPLAINT_INTERVAL_US;
	}
	end_call(call, -EACCES, "a user and a password from api_users_file are needed");
}

static void logged_in(void *context, enum login_verdict verdict)
{
	struct call *call = context;
	struct api *api = call->api;

	if (!api->manager) {
		end_call(call, -ECANCELED, "");
	} else if (verdict == LOGIN_BAD) {
		refuse_stranger(call);
	} else if (verdict == LOGIN_TOO_MANY) {
		end_call(call, -EBUSY, "too many passwords wait to be checked: try again");
	} else if (!is_within_rate(api)) {
		lr_error_set(&call->error, "more than %d requests in a second: try again",
			     API_REQUESTS_A_SECOND);
		end_call(call, -EBUSY, call->error.text);
	} else {
		call->tenants = tenants_ref(manager_tenants(api->manager));
		loop_run(api->loop, WORKER_API, read_request, request_read, call);
	}
}

static void serve(void *context, struct http_request *request)
{
	struct api *api = context;
	struct call *call = lr_alloc(1, sizeof(*call));

	call->api = api;
	call->request = request;
	call->login = (struct login){ .done = logged_in, .context = call };
	DL_PREPEND(api->calls, call);
	logins_check(api->logins, manager_config(api->manager), request->authorization,
		     request->address, &call->login);
}

static struct ssl_ctx_st *current_tls(void *context)
{
	return manager_config(((struct api *)context)->manager)->api_tls;
}

int api_new(struct event_base *base, struct loop *loop, struct log *log, struct manager *manager,
	    struct api **made, struct lr_error *error)
{
	struct api *api = lr_alloc(1, sizeof(*api));
	struct http_options options = { .address = manager_config(manager)->api_address,
					.port = manager_config(manager)->api_port,
					.serve = serve,
					.tls = current_tls,
					.context = api,
					.log = log };

	*api = (struct api){ loop, log, manager, .logins = logins_new(loop) };

	int result = http_server_new(base, &options, &api->http, error);

	if (result)
		api_free(api);
	*made = result ? NULL : api;
	return result;
}

void api_stop(struct api *api)
{
	if (!api)
		return;
	http_server_free(api->http);
	api->http = NULL;
	api->manager = NULL;
}

void api_free(struct api *api)
{
	struct call *call, *next;

	if (!api)
		return;
	/* Those that the manager never answered. */
	DL_FOREACH_SAFE (api->calls, call, next)
		end_call(call, -ECANCELED, "");
	logins_free(api->logins);
	free(api);
}
