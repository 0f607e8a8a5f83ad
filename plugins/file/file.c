/* file: takes the tables from a dump. They are verified like those of any other engine. */
#include <libroute/engine.h>
#include <stdio.h>
#include <string.h>

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	for (const char *const *option = input->options; option[0]; option += 2)
		if (!strcmp(option[0], "lfts_file") && *option[1])
			return services->read_lft_dump(services->host, option[1]);
	snprintf(output->reason, sizeof(output->reason),
		 "no table dump is named: give one with -U or lfts_file");
	return LR_UNSUITABLE;
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(struct lr_engine),
	.name = "file",
	.summary = "tables from a dump",
	.route = route,
	.option_names = (const char *const[]){ "lfts_file", NULL },
	.option_help = (const char *const[]){ "the table dump to load; -U sets it too" },
};
