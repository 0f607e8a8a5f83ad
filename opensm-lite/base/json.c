#include "base/json.h"

#include "libroute/base/base.h"

#include <stdlib.h>
#include <string.h>

json_t *json_text(const char *text)
{
	size_t size = strlen(text) + 1;
	char *clean = lr_alloc(size, 1);

	lr_clean_text(clean, size, text, size);

	json_t *value = json_string(clean);

	free(clean);
	return value;
}

json_t *json_texts(const char *const *texts, uint32_t count)
{
	json_t *array = json_array();

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(array, json_text(texts[i]));
	return array;
}

char *json_line(json_t *value)
{
	char *line = json_dumps(value, JSON_COMPACT);

	if (!line)
		abort(); /* out of memory */
	json_decref(value);
	return line;
}

void json_merge(json_t *object, json_t *more)
{
	json_object_update(object, more);
	json_decref(more);
}

const char *json_text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

double json_number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

uint64_t json_guid_at(const json_t *object, const char *key)
{
	return strtoull(json_text_at(object, key), NULL, 16);
}

bool json_flag_at(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

bool json_lists_at(const json_t *object, const char *key, const char *text)
{
	const json_t *item;
	size_t i;

	json_array_foreach (json_object_get(object, key), i, item)
		if (json_is_string(item) && !strcmp(json_string_value(item), text))
			return true;
	return false;
}
