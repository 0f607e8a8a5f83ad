#include "ibsmctl/drafts.h"

#include "ibsmctl/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

enum { MOST_LINKS = 40 };

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

struct draft {
	char *place;	 /* past any symbolic links */
	char *temporary; /* NULL if it is written directly */
	bool replaces;
};

struct drafts {
	struct call *call;
	struct draft *items;
	uint32_t count, capacity;
	sigset_t held; /* so that an interruption leaves nothing behind */
};

struct drafts *drafts_new(struct call *call)
{
	struct drafts *drafts = lr_alloc(1, sizeof(*drafts));
	struct sigaction action;
	sigset_t blocked;

	drafts->call = call;
	sigemptyset(&drafts->held);
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (size_t i = 0; i < LR_COUNT(ending_signals); i++)
		if (!sigaction(ending_signals[i], NULL, &action) && action.sa_handler == SIG_DFL &&
		    !sigismember(&blocked, ending_signals[i]))
			sigaddset(&drafts->held, ending_signals[i]);
	return drafts;
}

static bool is_interrupted(const struct drafts *drafts)
{
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; i < LR_COUNT(ending_signals); i++)
		if (sigismember(&drafts->held, ending_signals[i]) &&
		    sigismember(&pending, ending_signals[i]))
			return true;
	return false;
}

static bool is_in_proc(const char *path)
{
	char *folder = lr_path_beside(path, ".");
	struct statfs system;
	bool found = !statfs(folder, &system) && system.f_type == PROC_SUPER_MAGIC;

	free(folder);
	return found;
}

/* Also to a file that does not exist yet. NULL if they lead to a descriptor, as /dev/stdout does.
 */
static char *follow_links(const char *path)
{
	char *place = lr_format("%s", path), target[PATH_MAX];

	for (int hops = 0; hops < MOST_LINKS; hops++) {
		ssize_t length = readlink(place, target, sizeof(target) - 1);

		if (length < 0)
			break;
		target[length] = '\0';

		char *next = is_in_proc(place)
				     ? NULL
				     : lr_path_beside(*target == '/' ? "" : place, target);

		free(place);
		if (!next)
			return NULL;
		place = next;
	}
	return place;
}

/* As far as we may. Another group than the old one gets no more than everybody. */
static int inherit_access(int descriptor, const char *place, const struct stat *old)
{
	mode_t mode = old->st_mode & ALLPERMS;

	if (fchown(descriptor, old->st_uid, old->st_gid) && fchown(descriptor, -1, old->st_gid))
		mode = (mode & ~S_IRWXG) | (mode & mode << 3 & S_IRWXG);

	void *acl = lr_alloc(XATTR_SIZE_MAX, 1);
	ssize_t size = getxattr(place, ACL_ATTRIBUTE, acl, XATTR_SIZE_MAX);
	int failed = size > 0 ? fsetxattr(descriptor, ACL_ATTRIBUTE, acl, size, 0) : 0;

	if (size <= 0)
		fremovexattr(descriptor, ACL_ATTRIBUTE); /* the folder's default */
	free(acl);
	return failed ? failed : fchmod(descriptor, mode);
}

/* These return a descriptor, or -1 with errno. */
static int open_temporary(struct draft *draft, const struct stat *old)
{
	if (draft->replaces && faccessat(AT_FDCWD, draft->place, W_OK, AT_EACCESS))
		return -1;
	for (uint32_t attempt = 0;; attempt++) {
		char name[48];

		snprintf(name, sizeof(name), ".ibsmctl-%d-%u", getpid(), attempt);

		char *path = lr_path_beside(draft->place, name);
		int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				      draft->replaces ? 0600 : 0666);

		if (descriptor >= 0) {
			draft->temporary = path;
			if (!draft->replaces || !inherit_access(descriptor, draft->place, old))
				return descriptor;
			close(descriptor);
			return -1;
		}
		free(path);
		if (errno != EEXIST)
			return -1;
	}
}

/* A file behind a descriptor is as its opener wanted it, so it is not cut short. */
static int open_directly(const char *path, const struct stat *file)
{
	struct stat out;

	if (!fstat(STDOUT_FILENO, &out) && out.st_dev == file->st_dev && out.st_ino == file->st_ino)
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
}

static int open_draft(struct drafts *drafts, struct draft *draft, const char *path)
{
	struct stat old;

	draft->replaces = !stat(path, &old);
	if (!draft->replaces && errno != ENOENT)
		return -1;
	draft->place = follow_links(path);

	bool direct = draft->replaces && (!draft->place || !S_ISREG(old.st_mode));

	/* A pipe may keep us waiting for ever. */
	sigprocmask(direct ? SIG_UNBLOCK : SIG_BLOCK, &drafts->held, NULL);
	if (direct)
		return open_directly(path, &old);
	errno = ENOENT;
	return draft->place ? open_temporary(draft, &old) : -1;
}

static int cannot_write(struct drafts *drafts, const char *path, int cause)
{
	bool blames_folder = cause == EACCES && !access(path, W_OK);

	return lr_fail(
		&drafts->call->error, EXIT_USAGE, "cannot write %s: %s%s", path, strerror(cause),
		blames_folder ? "; to replace a file safely, its folder must be writable" : "");
}

int drafts_write(struct drafts *drafts, const char *path,
		 void (*write_text)(FILE *file, const void *context), const void *context)
{
	if (inputs_spare(drafts->call, path))
		return EXIT_USAGE;
	drafts->items =
		lr_grow(drafts->items, drafts->count, &drafts->capacity, sizeof(*drafts->items));

	struct draft *draft = memset(&drafts->items[drafts->count++], 0, sizeof(*draft));
	int descriptor = open_draft(drafts, draft, path), cause = 0;
	FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");

	if (!file)
		return cannot_write(drafts, path, errno);
	write_text(file, context);
	/* Without the sync, a crash could leave the name with neither the old text nor the new. */
	if (fflush(file) || ferror(file) ||
	    (draft->temporary && draft->replaces && fsync(descriptor)))
		cause = errno ? errno : EIO;
	if (fclose(file) && !cause)
		cause = errno;
	if (is_interrupted(drafts))
		cause = EINTR;
	return cause ? cannot_write(drafts, path, cause) : EXIT_FINE;
}

const char *drafts_last(const struct drafts *drafts)
{
	return drafts->items[drafts->count - 1].temporary;
}

int drafts_finish(struct drafts *drafts, int status)
{
	for (uint32_t i = 0; i < drafts->count; i++) {
		struct draft *draft = &drafts->items[i];

		if (draft->temporary && !status && rename(draft->temporary, draft->place))
			status = cannot_write(drafts, draft->place, errno);
		if (draft->temporary && status)
			unlink(draft->temporary);
		free(draft->temporary);
		free(draft->place);
	}
	sigprocmask(SIG_UNBLOCK, &drafts->held, NULL);
	free(drafts->items);
	free(drafts);
	return status;
}
