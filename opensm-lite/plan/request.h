/* The one translation of settings and intent into what the planner is asked, for both programs. */
#ifndef PLAN_REQUEST_H
#define PLAN_REQUEST_H

#include "config/config.h"
#include "libroute/plan/address.h"

/* It borrows from `config`. `drains` are those given at run time; the settings' are added. */
struct lr_policy plan_request(struct config *config, const struct drain_record *drains,
			      uint32_t drain_count);
void plan_request_clear(struct lr_policy *policy);

#endif
