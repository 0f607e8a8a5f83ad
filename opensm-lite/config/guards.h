/* The parts of a configuration that guards.c, api.c and congestion.c complete. Private to config/.
 */
#ifndef CONFIG_GUARDS_H
#define CONFIG_GUARDS_H

#include "config/options.h"

/* Also reads guid2mkey and neighbors. Nothing in those files is more than a warning. */
void guards_settle(struct config *config);
int guards_parse_managers(struct config *config, char *list, struct lr_error *error);

/* Once api_listen is parsed. */
void api_settle(struct config *config);
int api_read_users(struct config *config, struct lr_lines *lines);
void api_clear(struct config *config);

/* Sets config->congestion from the cc_* keys that are more than a number. */
void congestion_parse(struct config *config);

#endif
