/* Tells the format of a topology from the first line that belongs to one. */
#include "libroute/formats/draft.h"

static const struct {
	bool (*recognises)(const char *line);
	int (*parse)(struct lr_lines *lines, struct lr_draft *draft);
} formats[] = {
	{ lr_is_ibnetdiscover, lr_parse_ibnetdiscover },
	{ lr_is_port_list, lr_parse_port_list },
	{ lr_is_iblinkinfo, lr_parse_iblinkinfo },
	{ lr_is_subnet_list, lr_parse_subnet_list },
	{ lr_is_db_csv, lr_parse_db_csv },
	{ lr_is_net_dump, lr_parse_net_dump },
};

bool lr_is_topology_line(const char *line)
{
	for (size_t i = 0; i < LR_COUNT(formats); i++)
		if (formats[i].recognises(line))
			return true;
	return false;
}

static int parse_any_format(struct lr_lines *lines, struct lr_draft *draft)
{
	int result;

	while ((result = lr_lines_next(lines)) > 0)
		for (size_t i = 0; i < LR_COUNT(formats); i++)
			if (formats[i].recognises(lines->text))
				return formats[i].parse(lines, draft);
	if (result)
		return result;
	return lr_lines_fail_at(
		lines, 1,
		"%s: expected the output of ibnetdiscover or iblinkinfo, ibdiagnet's "
		"db_csv or net_dump, a .lst file or an ibsim net file",
		lines->number ? "no line describes a node" : "the file is empty");
}

int lr_read_topology_lines(struct lr_lines *lines, struct lr_topology **topology,
			   struct lr_saved_counters *counters)
{
	struct lr_draft *draft = lr_draft_new(lines, counters);
	int result = lr_lines_limit(lines, LR_MAX_TOPOLOGY_BYTES);

	if (!result)
		result = parse_any_format(lines, draft);
	if (!result)
		result = lr_draft_finish(draft, topology);
	lr_draft_free(draft);
	return result;
}

static int read_and_close(struct lr_lines *lines, struct lr_topology **topology)
{
	int result = lr_read_topology_lines(lines, topology, NULL);

	lr_lines_close(lines);
	return result;
}

int lr_topology_read(const char *path, struct lr_topology **topology, struct lr_error *error)
{
	struct lr_lines lines;
	int result = lr_lines_open(&lines, path, LR_ANY_SIZE, error);

	return result ? result : read_and_close(&lines, topology);
}

int lr_parse_topology(const char *name, const void *text, size_t size,
		      struct lr_topology **topology, struct lr_error *error)
{
	struct lr_lines lines;
	int result = lr_lines_open_memory(&lines, name, text, size, error);

	return result ? result : read_and_close(&lines, topology);
}
