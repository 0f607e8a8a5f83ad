#include "libroute/formats/topology_file.h"
#include "query/query.h"

#include <errno.h>
#include <stdlib.h>

int query_topology(const struct view *view, const json_t *arguments, json_t **result,
		   struct lr_error *error)
{
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	(void)arguments;
	if (!file)
		return lr_fail(error, -ENOMEM, "out of memory");
	lr_write_topology(file, view->topology);
	fclose(file);
	*result = json_pack("{s:s%}", "text", text, size);
	free(text);
	return 0;
}
