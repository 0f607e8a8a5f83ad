#include "libroute/engine/engines.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char *const our_engines[] = { "updn", "ftree", "turns", "renamed", "file", "minhop" };

static char *join(struct lr_pool *pool, const char *head, const char *middle, const char *tail)
{
	size_t size = strlen(head) + strlen(middle) + strlen(tail) + 1;
	char *text = lr_pool_alloc(pool, size, 1);

	snprintf(text, size, "%s%s%s", head, middle, tail);
	return text;
}

/* Ends in a slash. It is found from the file that holds this code: a program, or the library. */
static const char *find_directory(struct lr_pool *pool)
{
	const char *chosen = secure_getenv("OPENSM_LITE_ENGINE_DIR");
	struct link_map *object = NULL;
	char path[PATH_MAX];

	if (chosen && *chosen)
		return join(pool, chosen, "/", "");

	bool shared = dladdr1(our_engines, &(Dl_info){ 0 }, (void **)&object, RTLD_DL_LINKMAP) &&
		      *object->l_name;

	if (realpath(shared ? object->l_name : "/proc/self/exe", path)) {
		*strrchr(path, '/') = '\0';

		const char *beside = join(pool, path, shared ? "" : "/../lib", "/opensm-lite/");

		if (!access(beside, X_OK))
			return beside;
	}
	return ENGINE_DIR "/";
}

static void add(struct lr_engine_list *list, const char *name, bool automatic)
{
	struct lr_candidate candidate = { .name = name, .path = name, .automatic = automatic };
	const char *suffix = strrchr(name, '.');

	for (size_t i = 0; i < LR_COUNT(our_engines); i++) {
		if (!strcasecmp(name, our_engines[i])) {
			candidate.name = our_engines[i];
			candidate.ours = true;
		}
	}
	candidate.searches = !strcmp(candidate.name, "turns") || !strcmp(candidate.name, "renamed");
	/* Without a slash, dlopen would search the system's libraries. */
	if (!strchr(name, '/'))
		candidate.path =
			suffix && !strcmp(suffix, ".so")
				? join(&list->pool, "./", name, "")
				: join(&list->pool, list->directory, candidate.name, ".so");
	for (uint32_t i = 0; i < list->count; i++)
		if (!strcmp(list->candidates[i].path, candidate.path))
			return;
	if (list->count < LR_COUNT(list->candidates))
		list->candidates[list->count++] = candidate;
}

static char *trim(char *word)
{
	word += strspn(word, " \t");
	for (size_t length = strlen(word); length && strchr(" \t", word[length - 1]);)
		word[--length] = '\0';
	return word;
}

int lr_engine_list_parse(struct lr_engine_list *list, const char *text, bool several_lids,
			 bool fall_back, struct lr_error *error)
{
	*list = (struct lr_engine_list){ 0 };
	list->directory = find_directory(&list->pool);

	for (char *rest = join(&list->pool, text, "", ""); rest;) {
		const char *name = trim(strsep(&rest, ","));

		if (!strcasecmp(name, "no_fallback")) {
			fall_back = false;
		} else if (!strcasecmp(name, "auto")) {
			add(list, "ftree", true);
			add(list, "updn", true);
			add(list, "turns", true);
			if (several_lids)
				add(list, "renamed", true);
		} else if (*name) {
			add(list, name, false);
		}
	}
	if (!list->count || list->count > LR_MAX_ENGINES)
		return lr_fail(error, -EINVAL, "the engine list \"%s\" must name 1 to %d engines",
			       text, LR_MAX_ENGINES);
	if (fall_back)
		add(list, "updn", false);
	return 0;
}

void lr_engine_list_clear(struct lr_engine_list *list)
{
	lr_pool_clear(&list->pool);
}

int lr_candidate_check_file(const struct lr_candidate *candidate, struct lr_error *error)
{
	if (!access(candidate->path, R_OK))
		return 0;
	if (candidate->ours)
		return lr_fail(error, -ENOENT,
			       "cannot read %s: %s; reinstall, or set OPENSM_LITE_ENGINE_DIR",
			       candidate->path, strerror(errno));
	return lr_fail(
		error, -ENOENT,
		"cannot read %s: %s; choose auto, updn, ftree, turns, renamed, file, minhop or "
		"the path of a plugin",
		candidate->path, strerror(errno));
}
