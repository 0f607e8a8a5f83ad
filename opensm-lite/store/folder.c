#include "store/folder.h"

#include "libroute/formats/dumps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SET_ASIDE = 9 };

static const char *const suffixes[] = { "", "-wal", "-shm", "-journal" };

/* A lock on the folder itself needs no disk space, and ends with the process. */
int folder_lock(struct folder *folder, struct lr_error *error)
{
	const char *directory = folder->directory;
	struct stat locked, named;
	int result = lr_make_folder(directory, error);

	if (result)
		return result;
	if (folder->lock >= 0 && (fstat(folder->lock, &locked) || stat(directory, &named) ||
				  locked.st_ino != named.st_ino)) {
		close(folder->lock);
		folder->lock = -1;
	}
	if (folder->lock < 0)
		folder->lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder->lock < 0 || (access(directory, W_OK) && errno == EACCES))
		return lr_fail(
			error, -EACCES,
			"cannot use the state folder %s (%s): choose another with --state-dir",
			directory, strerror(errno));
	if (flock(folder->lock, LOCK_EX | LOCK_NB))
		return errno == EWOULDBLOCK ? lr_fail(error, -EBUSY,
						      "another opensm-lite is using the state "
						      "folder %s: stop it, or give "
						      "each its own --state-dir",
						      directory)
					    : lr_fail(error, -ENOLCK,
						      "cannot lock the state folder %s (%s): use a "
						      "local file system",
						      directory, strerror(errno));
	if (access(folder->path, R_OK | W_OK) && errno == EACCES)
		return lr_fail(error, -EACCES,
			       "%s belongs to another user: run as its owner, or choose another "
			       "--state-dir",
			       folder->path);
	return 0;
}

void folder_close(struct folder *folder)
{
	if (folder->lock >= 0)
		close(folder->lock);
	free(folder->directory);
	free(folder->path);
	free(folder->aside);
}

void folder_keep_private(const struct folder *folder)
{
	for (size_t i = 0; i < LR_COUNT(suffixes); i++) {
		char *name = lr_format("%s%s", folder->path, suffixes[i]);

		chmod(name, 0600);
		free(name);
	}
}

ino_t folder_inode(const struct folder *folder, const char *suffix)
{
	char *name = lr_format("%s%s", folder->path, suffix);
	struct stat status;
	bool found = !stat(name, &status) && (status.st_size || *suffix);

	free(name);
	return found ? status.st_ino : 0;
}

int folder_install(struct folder *folder, const char *fresh)
{
	char *name = lr_format("%s.damaged", folder->path);
	bool kept = false;

	for (int number = 2; number <= MAX_SET_ASIDE && !access(name, F_OK); number++) {
		free(name);
		name = lr_format("%s.damaged%d", folder->path, number);
	}
	for (size_t i = 0; i < LR_COUNT(suffixes); i++) {
		char *from = lr_format("%s%s", folder->path, suffixes[i]);
		char *to = lr_format("%s%s", name, suffixes[i]);

		unlink(to);
		if (i)
			rename(from, to);
		else
			kept = !link(from, to);
		free(from);
		free(to);
	}
	free(folder->aside);
	folder->aside = kept ? lr_format("%s", name) : NULL;
	free(name);
	return rename(fresh, folder->path) || fsync(folder->lock) ? -errno : 0;
}
