#include "ibsmctl/ask.h"

#include <string.h>

static const struct command_option options[] = {
	{ "pkey", 0, "PKEY", "the P_Key of a new tenant, from 0x0001 to 0x7ffe" },
	{ "ipoib", 0, NULL, "give it a broadcast group, for IPoIB" },
	{ "index0", 0, NULL, "make it the first P_Key of these members" },
	{ "limited", 0, NULL, "these members reach only its full members" },
	{ 0 },
};

static void print_edit(const json_t *result, const char *members_now, const char *tenant_now)
{
	size_t count = json_array_size(json_object_get(result, "port_guids"));

	if (count)
		printf("%zu port%s %s tenant ", count, count == 1 ? " is" : "s are", members_now);
	else
		printf("Tenant ");
	printf("%s (%s)%s.\n", json_text_at(result, "name"), json_text_at(result, "pkey"),
	       count ? "" : tenant_now);
}

static void print_added(const json_t *result)
{
	print_edit(result, "in", " exists");
}

static void print_removed(const json_t *result)
{
	print_edit(result, "out of", " is removed");
}

static int run_tenant(struct call *call)
{
	bool adds = !strcmp(call->arguments[0], "add");

	if (!adds && strcmp(call->arguments[0], "remove") != 0)
		return lr_fail(&call->error, EXIT_USAGE, "expected add or remove, not \"%.80s\"",
			       call->arguments[0]);
	for (const struct command_option *option = options; !adds && option->name; option++)
		if (option_value(call, option->name))
			return lr_fail(&call->error, EXIT_USAGE, "--%s is for tenant add",
				       option->name);

	json_t *arguments = json_pack("{s:o, s:o}", "name", json_text(call->arguments[1]), "select",
				      json_texts(call->arguments + 2, call->argument_count - 2));

	for (const struct command_option *option = options; option->name; option++) {
		const char *value = option_value(call, option->name);

		if (value)
			json_object_set_new(arguments, option->name,
					    option->value ? json_text(value) : json_true());
	}
	return adds ? ask_and_print(call, "tenant_add", arguments, print_added)
		    : ask_and_print(call, "tenant_remove", arguments, print_removed);
}

const struct command tenant_command = {
	.name = "tenant",
	.usage = "add|remove NAME [MEMBER]...",
	.summary = "Make or remove a partition, or some of its members, at run time",
	.details = "A member is a host, a host list, or a port GUID, present or not yet.\n"
		   "Without members, remove takes the whole partition.\n",
	.example = "ibsmctl tenant add blue --pkey 0x10 --ipoib 'node[001-016]'",
	.options = options,
	.shared = TAKES_STATE_DIR | TAKES_NAME_MAP,
	.least_arguments = 2,
	.most_arguments = UINT32_MAX,
	.changes = true,
	.run = run_tenant,
};
