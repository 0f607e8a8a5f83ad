/* engine-runner: runs one engine, as the child of a manager or to replay a saved input. */
#include "libroute/engine/call.h"
#include "libroute/engine/child.h"
#include "libroute/engine/engines.h"
#include "libroute/engine/replay.h"
#include "libroute/plan/plan.h"

#include <dirent.h>
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { EXIT_PROBLEM = 1, EXIT_USAGE = 2 };

static void send_note(const struct lr_child_note *note)
{
	if (write(LR_CHILD_NOTES_FD, note, sizeof(*note)) != sizeof(*note))
		err(EXIT_PROBLEM, "cannot reach the manager");
}

static void send_log(void *context, uint32_t level, const char *text)
{
	struct lr_child_note note = { .level = level };

	(void)context;
	snprintf(note.text, sizeof(note.text), "%s", text);
	send_note(&note);
}

static void send_progress(void *context, const char *stage, uint32_t done, uint32_t total)
{
	(void)context;
	(void)stage;
	send_note(&(struct lr_child_note){ .done = done, .total = total });
}

static void print_log(void *context, uint32_t level, const char *text)
{
	(void)context;
	(void)level;
	warnx("%s", text);
}

static void load(FILE *file, const char *name, struct lr_replay *replay)
{
	struct lr_error error;

	if (lr_replay_read(file, replay, &error))
		errx(EXIT_USAGE, "%s %s", name, error.text);
}

static void send_routes(FILE *file, const struct lr_job *job, struct lr_routes *routes,
			struct lr_child_answer *answer)
{
	const void *tables[LR_TABLE_COUNT];

	for (uint32_t which = 0; which < LR_TABLE_COUNT; which++) {
		tables[which] = lr_output_table(job, routes, which, false);
		answer->tables |= (tables[which] != NULL) << which;
	}
	answer->can_repair = routes->repairer;
	answer->host_order_count = routes->host_order_count;
	answer->figure_count = routes->figure_count;
	memcpy(answer->figures, routes->figures, sizeof(answer->figures));
	memcpy(answer->engine, routes->engine, sizeof(answer->engine));
	fwrite(answer, sizeof(*answer), 1, file);
	if (answer->status)
		return;
	fwrite(routes->lft, routes->lid_count, job->input.switch_count, file);
	for (uint32_t which = 0; which < LR_TABLE_COUNT; which++)
		if (tables[which])
			fwrite(tables[which], 1, lr_table_bytes(job, which), file);
}

static void route_for_parent(const char *path, FILE *file)
{
	struct lr_child_answer answer = { 0 };
	struct lr_replay replay;

	load(stdin, "the manager's request", &replay);
	replay.request.log = send_log;
	replay.request.progress = send_progress;

	struct lr_routes *routes = lr_routes_new(replay.request.topology, 0);

	answer.status = lr_plugin_call(path, &replay.job, routes, &answer.error);
	send_routes(file, &replay.job, routes, &answer);
}

static void inspect_for_parent(const char *path, FILE *file)
{
	struct lr_child_answer answer = { 0 };
	struct lr_engine_info info = { 0 };

	answer.status = lr_plugin_inspect(path, &info, &answer.error);
	fwrite(&answer, sizeof(answer), 1, file);
	fwrite(&info, sizeof(info), 1, file);
}

/* libibumad opens the manager's port without O_CLOEXEC, and glibc 2.28 has no closefrom. */
static void close_inherited(void)
{
	DIR *open_files = opendir("/proc/self/fd");

	if (!open_files)
		err(EXIT_PROBLEM, "/proc/self/fd");
	for (const struct dirent *entry; (entry = readdir(open_files));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > LR_CHILD_NOTES_FD && fd != dirfd(open_files))
			close(fd);
	}
	closedir(open_files);
}

static _Noreturn void serve(void (*task)(const char *path, FILE *file), const char *path)
{
	FILE *file = fdopen(LR_CHILD_ANSWER_FD, "w");

	if (!file)
		errx(EXIT_USAGE, "this option is for the manager's own use");
	/* An engine that hangs must not outlive a manager that is killed. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close_inherited();
	task(path, file);
	fflush(stdout);
	if (fflush(file) || ferror(file))
		err(EXIT_PROBLEM, "cannot write the answer");
	/* The answer is complete; the engine's exit handlers can only spoil it. */
	_exit(EXIT_SUCCESS);
}

static int judge(const char *engine, const struct lr_replay *replay)
{
	struct lr_verdict refused = { 0 };
	struct lr_plan_options options = { .flags = LR_PORTS_AS_FOUND | LR_WITHOUT_WRITES,
					   .replayed = &replay->job,
					   .refused = &refused };
	struct lr_plan *plan;
	struct lr_error error;
	int status =
		lr_plan_make(replay->request.topology, &(struct lr_policy){ .engines = engine },
			     NULL, &options, &plan, &error);
	const struct lr_verdict *verdict = status ? &refused : &plan->verdict;

	if (status)
		puts(error.text);
	else
		printf("%s: verified\n", engine);
	for (uint32_t i = 0; i < verdict->violation_count; i++)
		printf("%s: %s\n", verdict->violations[i].refusal ? "refusal" : "warning",
		       verdict->violations[i].text);
	lr_verdict_clear(&refused);
	lr_plan_unref(plan);
	return status ? EXIT_PROBLEM : EXIT_SUCCESS;
}

/* The engine runs in this process, where a debugger finds it. */
static int replay_file(const char *engine, const char *path)
{
	FILE *file = fopen(path, "re");
	struct lr_engine_list list;
	struct lr_replay replay;
	struct lr_error error;

	if (!file)
		err(EXIT_USAGE, "%s", path);
	load(file, path, &replay);
	fclose(file);
	replay.request.log = print_log;
	replay.request.in_process = true;
	if (lr_engine_list_parse(&list, engine, false, false, &error) ||
	    lr_candidate_check_file(&list.candidates[0], &error))
		errx(EXIT_USAGE, "%s", error.text);
	if (list.count > 1)
		errx(EXIT_USAGE, "name one engine, not \"%s\"", engine);

	int status = judge(list.candidates[0].name, &replay);

	lr_engine_list_clear(&list);
	lr_replay_clear(&replay);
	return status;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(EXIT_USAGE, "usage: engine-runner ENGINE FILE.replay; see libroute-engine(3)");
	if (!strcmp(argv[1], LR_CHILD_ROUTE))
		serve(route_for_parent, argv[2]);
	if (!strcmp(argv[1], LR_CHILD_INSPECT))
		serve(inspect_for_parent, argv[2]);
	return replay_file(argv[1], argv[2]);
}
