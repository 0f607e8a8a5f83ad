/* From a request's JSON to its typed arguments. Nothing that was sent is passed over. */
#include "command/answers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum argument_type { FLAG, INTEGER, TEXT, TEXTS, SOME_TEXTS, TEXTS_BY_GUID };

#define ARGUMENT(member, bit, type)                                                                \
	{                                                                                          \
#member, bit, type, offsetof(struct request, member)                               \
	}

static const struct argument {
	const char *name;
	uint32_t bit;
	enum argument_type type;
	size_t offset;
} declared[] = {
	ARGUMENT(names, ARGUMENT_NAMES, TEXTS_BY_GUID),
	ARGUMENT(select, ARGUMENT_SELECT, TEXTS),
	ARGUMENT(members, ARGUMENT_MEMBERS, FLAG),
	ARGUMENT(all, ARGUMENT_ALL, FLAG),
	ARGUMENT(name, ARGUMENT_NAME, TEXT),
	ARGUMENT(from, ARGUMENT_FROM, TEXT),
	ARGUMENT(to, ARGUMENT_TO, TEXT),
	ARGUMENT(after, ARGUMENT_AFTER, INTEGER),
	ARGUMENT(since_ms, ARGUMENT_SINCE, INTEGER),
	ARGUMENT(until_ms, ARGUMENT_UNTIL, INTEGER),
	ARGUMENT(at_ms, ARGUMENT_AT, INTEGER),
	ARGUMENT(top, ARGUMENT_TOP, INTEGER),
	ARGUMENT(picture, ARGUMENT_PICTURE, FLAG),
	ARGUMENT(fail, ARGUMENT_FAIL, TEXTS),
	ARGUMENT(dry_run, ARGUMENT_DRY_RUN, FLAG),
	{ "name", ARGUMENT_TARGETS, SOME_TEXTS, offsetof(struct request, targets) },
	ARGUMENT(force, ARGUMENT_DRAIN, FLAG),
	ARGUMENT(reason, ARGUMENT_DRAIN, TEXT),
	ARGUMENT(score, ARGUMENT_SCORE, FLAG),
	ARGUMENT(hosts, ARGUMENT_HOSTS, TEXTS),
	ARGUMENT(pattern, ARGUMENT_PATTERN, TEXT),
	ARGUMENT(look, ARGUMENT_LOOK, FLAG),
	ARGUMENT(pkey, ARGUMENT_TENANT, TEXT),
	ARGUMENT(ipoib, ARGUMENT_TENANT, FLAG),
	ARGUMENT(index0, ARGUMENT_TENANT, FLAG),
	ARGUMENT(limited, ARGUMENT_TENANT, FLAG),
};

static bool read_texts(const json_t *value, struct name_list *list)
{
	for (; list->count < json_array_size(value); list->count++) {
		list->items[list->count] = json_string_value(json_array_get(value, list->count));
		if (!list->items[list->count])
			return false;
	}
	return json_is_array(value);
}

static bool read_some_texts(const json_t *value, struct name_list *list)
{
	if (json_is_string(value))
		list->items[list->count++] = json_string_value(value);
	return json_is_string(value) || (read_texts(value, list) && list->count);
}

static bool holds_texts_by_guid(const json_t *value)
{
	const json_t *text;
	const char *key;

	json_object_foreach ((json_t *)value, key, text) {
		char *rest;

		errno = 0;
		if (!strtoull(key, &rest, 16) || *rest || errno || !json_is_string(text))
			return false;
	}
	return json_is_object(value);
}

/* Returns what was expected instead, or NULL. */
static const char *read_value(enum argument_type type, const json_t *value, void *member)
{
	switch (type) {
	case FLAG:
		*(bool *)member = json_is_true(value);
		return json_is_boolean(value) ? NULL : "true or false";
	case INTEGER:
		*(int64_t *)member = json_integer_value(value);
		return json_is_integer(value) ? NULL : "a whole number";
	case TEXT:
		*(const char **)member = json_string_value(value);
		return json_is_string(value) ? NULL : "a string";
	case TEXTS:
		return read_texts(value, member) ? NULL : "an array of strings";
	case SOME_TEXTS:
		return read_some_texts(value, member) ? NULL
						      : "a string, or an array of at least one";
	default:
		*(const json_t **)member = value;
		return holds_texts_by_guid(value) ? NULL : "an object of strings, by node GUID";
	}
}

static const struct argument *find_argument(const struct command_entry *command, const char *name)
{
	uint32_t taken = command->optional | command->required | ARGUMENT_NAMES;

	for (size_t i = 0; i < LR_COUNT(declared); i++)
		if (declared[i].bit & taken && !strcmp(declared[i].name, name))
			return &declared[i];
	return NULL;
}

int arguments_read(const json_t *arguments, struct request *request, struct lr_error *error)
{
	const struct command_entry *command = request->command;
	const json_t *value;
	const char *name;

	json_object_foreach ((json_t *)arguments, name, value) {
		const struct argument *argument = find_argument(command, name);

		if (!argument)
			return lr_fail(error, -EINVAL, "%s takes no argument \"%.64s\"",
				       command->name, name);
		if ((argument->type == TEXTS || argument->type == SOME_TEXTS) &&
		    json_array_size(value) > MOST_NAMES)
			return lr_fail(error, -E2BIG,
				       "more than %d names: use a glob or a host list", MOST_NAMES);

		const char *expected =
			read_value(argument->type, value, (char *)request + argument->offset);

		if (expected)
			return lr_fail(error, -EINVAL, "the argument \"%s\" must be %s", name,
				       expected);
	}
	for (size_t i = 0; i < LR_COUNT(declared); i++)
		if (declared[i].bit & command->required &&
		    !json_object_get(arguments, declared[i].name))
			return lr_fail(error, -EINVAL, "%s needs the argument \"%s\"",
				       command->name, declared[i].name);
	return 0;
}
