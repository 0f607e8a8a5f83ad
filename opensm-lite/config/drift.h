/* The settings that managers of one subnet should share, in a form that one can send another. */
#ifndef CONFIG_DRIFT_H
#define CONFIG_DRIFT_H

#include "config/config.h"

/*
 * A line for each: its key, and a digest of its value or of what its file says. Of a secret it
 * tells only whether it is the default, unless the text is confidential. The caller frees it.
 */
char *drift_describe(const struct config *config, bool confidential);
/* The keys that both have and that differ, with ", " between them. The caller frees them. */
char *drift_compare(const char *ours, const char *theirs);
uint32_t drift_digest(const char *text);

#endif
