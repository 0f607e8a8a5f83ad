/* The parts of a configuration that guards.c and congestion.c complete. Private to config/. */
#ifndef CONFIG_GUARDS_H
#define CONFIG_GUARDS_H

#include "config/options.h"

/* Also reads guid2mkey and neighbors. Nothing in those files is more than a warning. */
void guards_settle(struct config *config);
int guards_parse_managers(struct config *config, char *list, struct lr_error *error);

/* Sets config->congestion from the cc_* keys that are more than a number. */
void congestion_parse(struct config *config);

#endif
