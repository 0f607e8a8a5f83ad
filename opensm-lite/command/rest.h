/* The part of UFM's REST interface through which orchestrators change partitions. Any thread. */
#ifndef COMMAND_REST_H
#define COMMAND_REST_H

#include "config/tenants.h"
#include "control/http.h"

#include <jansson.h>

/* A question has a result. Any other request has an edit for the manager to make. */
struct rest_task {
	json_t *result;
	struct tenant_edit edit; /* the caller frees its GUIDs, also after a failure */
	bool may_be_absent;	 /* -ENOENT of the edit is no failure */
};

/* Each failure, also of the edit, has its status from rest_status. */
int rest_read(const struct http_request *request, const struct tenants *tenants,
	      struct rest_task *task, struct lr_error *error);
int rest_status(int failure);

#endif
