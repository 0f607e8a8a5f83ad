/* One HTML page. Its script draws everything from the diagnosis, which it holds as JSON. */
#include "ibsmctl/diagnosis.h"
#include "ibsmctl/page/page.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <zlib.h>

/* Without a '<', no description can end the element that holds the data. */
static void write_data(FILE *file, const json_t *diagnosis)
{
	char *text = json_dumps(diagnosis, JSON_COMPACT | JSON_ENSURE_ASCII);

	for (const char *at = text; *at; at++)
		if (*at == '<')
			fputs("\\u003c", file);
		else
			putc(*at, file);
	free(text);
}

/* Compressed, it is a sixth of the size, which for a large fabric decides if it can be mailed. */
static void write_packed(FILE *file, const json_t *picture)
{
	char *text = json_dumps(picture, JSON_COMPACT);
	uLongf size = compressBound(strlen(text));
	unsigned char *packed = lr_alloc(size, 1);

	/* Only for lack of memory. */
	if (compress(packed, &size, (const Bytef *)text, strlen(text)) != Z_OK)
		abort();

	unsigned char *digits = lr_alloc(size / 3 + 2, 4);

	fwrite(digits, 1, (size_t)EVP_EncodeBlock(digits, packed, (int)size), file);
	free(digits);
	free(packed);
	free(text);
}

static void write_page(FILE *file, const void *diagnosis)
{
	json_t *rest = json_copy((json_t *)diagnosis);
	const json_t *gap;
	size_t i;

	fputs(page_html, file);
	fprintf(file, "<noscript>Verdict: %s", json_text_at(diagnosis, "verdict"));
	/* By kind, which unlike the text holds no description. */
	json_array_foreach (json_object_get(diagnosis, "unjudged"), i, gap)
		fprintf(file, "%s%s",
			i ? ", " : "; not wholly judged: ", json_text_at(gap, "kind"));
	fputs(". The rest needs JavaScript.</noscript>\n", file);
	fprintf(file, "<style>\n%s</style>\n<script type=\"application/json\" id=\"data\">",
		page_css);
	json_object_del(rest, "picture");
	write_data(file, rest);
	fputs("</script>\n<script type=\"text/plain\" id=\"packed-picture\">", file);
	write_packed(file, json_object_get(diagnosis, "picture"));
	fprintf(file, "</script>\n<script type=\"module\">\n%s</script>\n</body>\n</html>\n",
		page_script);
	json_decref(rest);
}

/* The file, or else the machine whose fabric this is. */
static json_t *name_subject(const struct call *call)
{
	const char *file = diagnosis_file(call);
	struct utsname machine = { 0 };

	if (file)
		return json_text(strcmp(file, "-") ? basename(file) : "on standard input");
	uname(&machine);
	return json_text(machine.nodename);
}

static int run_report(struct call *call)
{
	const char *path = option_value(call, "out");
	json_t *diagnosis;
	int status = diagnosis_make(call, true, &diagnosis);

	if (status)
		return status;
	json_object_set_new(diagnosis, "made_ms", json_integer((json_int_t)time(NULL) * 1000));
	json_object_set_new(diagnosis, "subject", name_subject(call));
	if ((path && strcmp(path, "-") != 0) || !call->json)
		status = write_output(call, write_page, diagnosis);
	if (!status && call->json)
		print_json(call, json_incref(diagnosis));
	if (!status)
		status = diagnosis_exit_status(diagnosis);
	json_decref(diagnosis);
	return status;
}

static const struct command_option options[] = {
	{ "out", 'o', "FILE", "write the page here instead of to standard output" },
	DIAGNOSIS_OPTIONS,
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.usage = "[TOPOLOGY]",
	.summary = "Write the findings and a picture of the fabric as one HTML page",
	.details = "The page opens offline. The sources and the exit status are those of diag.\n",
	.example = "ibsmctl report --topology fabric.topo -o fabric.html",
	.options = options,
	.shared = TAKES_SOURCE,
	.most_arguments = 1,
	.run = run_report,
};
