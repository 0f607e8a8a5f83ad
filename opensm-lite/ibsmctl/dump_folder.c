#include "ibsmctl/dump_folder.h"

#include "ibsmctl/drafts.h"
#include "ibsmctl/inputs.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A line for each file of the last run, with a checksum that also holds for a copy. */
#define RECEIPT_NAME ".ibsmctl-dumps"

enum { LONGEST_RUN_S = 600 };

struct excerpt {
	char text[1024];
};

struct folder {
	struct call *call;
	char *paths[LR_DUMP_FILES];
	char *receipt_path;
};

static bool is_regular(const char *path)
{
	struct stat file;

	return !stat(path, &file) && S_ISREG(file.st_mode);
}

static struct excerpt read_start(const char *path)
{
	FILE *file = is_regular(path) ? fopen(path, "re") : NULL;
	struct excerpt start = { "" };

	if (file) {
		start.text[fread(start.text, 1, sizeof(start.text) - 1, file)] = '\0';
		fclose(file);
	}
	return start;
}

/* By words, as a dump may have a gigabyte. It guards against accidents only. */
static void add_receipt_line(struct excerpt *receipt, const char *path, const char *name)
{
	FILE *file = fopen(path, "re");
	uint64_t words[8192], sum = 0, size = 0;
	size_t used = strlen(receipt->text);

	for (size_t length; file && (length = fread(words, 1, sizeof(words), file));
	     size += length) {
		memset((char *)words + length, 0, sizeof(words) - length);
		for (size_t i = 0; i * sizeof(*words) < length; i++) {
			sum = (sum ^ le64toh(words[i])) * UINT64_C(0x9e3779b97f4a7c15);
			sum ^= sum >> 32;
		}
	}
	if (file)
		fclose(file);
	snprintf(receipt->text + used, sizeof(receipt->text) - used,
		 "%016" PRIx64 " %" PRIu64 " %s\n", sum, size, name);
}

static double seconds_between(const char *earlier, const char *later)
{
	struct stat from, to;

	if (stat(earlier, &from) || stat(later, &to))
		return -1;
	return difftime(to.st_mtim.tv_sec, from.st_mtim.tv_sec) +
	       (double)(to.st_mtim.tv_nsec - from.st_mtim.tv_nsec) / 1e9;
}

static bool begins_as_ours(const struct folder *folder, enum lr_dump_file file)
{
	return !fnmatch(lr_dump_formats[file].start, read_start(folder->paths[file]).text, 0);
}

/* Only our opensm.fdbs differs from OpenSM's. The others were written with it, in their order. */
static bool is_ours_without_receipt(const struct folder *folder, enum lr_dump_file file)
{
	double apart = seconds_between(folder->paths[LR_MIN(file, LR_DUMP_FDBS)],
				       folder->paths[LR_MAX(file, LR_DUMP_FDBS)]);

	return begins_as_ours(folder, LR_DUMP_FDBS) && begins_as_ours(folder, file) && apart >= 0 &&
	       apart <= LONGEST_RUN_S;
}

static bool is_ours(const struct folder *folder, enum lr_dump_file file)
{
	struct excerpt line = { "" };

	if (!is_regular(folder->receipt_path))
		return is_ours_without_receipt(folder, file);
	add_receipt_line(&line, folder->paths[file], lr_dump_formats[file].name);
	return strstr(read_start(folder->receipt_path).text, line.text);
}

static int check_files(const struct folder *folder)
{
	struct call *call = folder->call;

	for (enum lr_dump_file file = 0; file < LR_DUMP_FILES; file++)
		if (inputs_spare(call, folder->paths[file]))
			return EXIT_USAGE;
	for (enum lr_dump_file file = 0; file < LR_DUMP_FILES; file++)
		if (!option_value(call, "force") && is_regular(folder->paths[file]) &&
		    !is_ours(folder, file))
			return lr_fail(&call->error, EXIT_USAGE,
				       "%s was not written by ibsmctl, or has been changed since: "
				       "choose another folder, or give --force",
				       folder->paths[file]);
	return EXIT_FINE;
}

struct dump_text {
	const struct lr_dump *dump;
	enum lr_dump_file file;
};

static void write_dump(FILE *file, const void *context)
{
	const struct dump_text *text = context;

	lr_dump_formats[text->file].write_text(file, text->dump);
}

static void write_receipt(FILE *file, const void *text)
{
	fputs(text, file);
}

static int write_files(const struct folder *folder, const struct lr_dump *dump)
{
	struct drafts *drafts = drafts_new(folder->call);
	struct excerpt receipt = {
		"# Checksums and sizes of the files that ibsmctl route --out may replace.\n"
	};
	int status = EXIT_FINE;

	for (enum lr_dump_file file = 0; !status && file < LR_DUMP_FILES; file++) {
		if (!lr_dump_applies(dump, file))
			continue;
		status = drafts_write(drafts, folder->paths[file], write_dump,
				      &(struct dump_text){ dump, file });
		if (!status && drafts_last(drafts))
			add_receipt_line(&receipt, drafts_last(drafts), lr_dump_formats[file].name);
	}
	if (!status)
		status = drafts_write(drafts, folder->receipt_path, write_receipt, receipt.text);
	for (enum lr_dump_file file = 0; !status && file < LR_DUMP_FILES; file++)
		if (!lr_dump_applies(dump, file) && is_regular(folder->paths[file]) &&
		    unlink(folder->paths[file]))
			status = lr_fail(&folder->call->error, EXIT_USAGE,
					 "cannot remove the outdated %s: %s", folder->paths[file],
					 strerror(errno));
	return drafts_finish(drafts, status);
}

int dump_folder_write(struct call *call, const char *path, const struct lr_dump *dump)
{
	if (lr_make_folder(path, &call->error))
		return EXIT_USAGE;

	struct folder folder = { .call = call,
				 .receipt_path = lr_format("%s/" RECEIPT_NAME, path) };

	for (enum lr_dump_file file = 0; file < LR_DUMP_FILES; file++)
		folder.paths[file] = lr_format("%s/%s", path, lr_dump_formats[file].name);

	int status = check_files(&folder);

	if (!status)
		status = write_files(&folder, dump);
	for (enum lr_dump_file file = 0; file < LR_DUMP_FILES; file++)
		free(folder.paths[file]);
	free(folder.receipt_path);
	return status;
}
