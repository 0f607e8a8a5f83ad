/* Text into JSON, and members out of it. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

json_t *json_text(const char *text);			      /* from bytes of any origin */
json_t *json_texts(const char *const *texts, uint32_t count); /* an array of such */
/* On one line, for the caller to free. Takes the reference. */
char *json_line(json_t *value);
/* Sets the members of `more` in `object`, and takes the reference to `more`. */
void json_merge(json_t *object, json_t *more);

/* For showing a reply; a missing member is "", 0 or false. */
const char *json_text_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key);
uint64_t json_guid_at(const json_t *object, const char *key);
bool json_flag_at(const json_t *object, const char *key);
/* Whether that member is an array with this string. */
bool json_lists_at(const json_t *object, const char *key, const char *text);

#endif
