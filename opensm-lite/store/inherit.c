/* Copies a database: as a backup, and for a new instance from an earlier unit on its port. */
#include "mad/local_port.h"
#include "store/db.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* When it was last in use; or -1 if it holds no lease of that port, and so is of another subnet. */
static int64_t last_use_ms(const char *path, uint64_t port_guid)
{
	struct db db;

	db_open(&db, path, SQLITE_OPEN_READONLY, NULL);
	bool known = db_number(
		&db, "SELECT count(*) FROM leases WHERE port_guid = '0x%016" PRIx64 "'", port_guid);
	int64_t used_ms = db_number(&db, "SELECT wall_ms FROM events ORDER BY id DESC LIMIT 1");

	db_close(&db);
	return known ? used_ms : -1;
}

/* In `top` itself, or in a subfolder that has another name of the port. NULL if there is none. */
static char *find_latest(const char *top, const char *port_name, uint64_t port_guid)
{
	DIR *folder = opendir(top);
	int64_t latest_ms = -1;
	char *latest = NULL;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		bool is_top = !strcmp(entry->d_name, ".");

		if (!is_top && !local_port_is_called(port_name, port_guid, entry->d_name))
			continue;
		char *path = lr_format("%s%s%s/" STORE_FILE_NAME, top, is_top ? "" : "/",
				       is_top ? "" : entry->d_name);
		int64_t used_ms = last_use_ms(path, port_guid);

		if (used_ms > latest_ms) {
			free(latest);
			latest = lr_format("%s", path);
			latest_ms = used_ms;
		}
		free(path);
	}
	if (folder)
		closedir(folder);
	return latest;
}

/* Through SQLite, since some of it may be in the log of a daemon that runs or was killed. */
static void copy_database(const char *from, const char *path, struct db *copy)
{
	struct db source;

	db_open(copy, path, SQLITE_OPEN_READWRITE, NULL);
	db_open(&source, from, SQLITE_OPEN_READONLY, NULL);
	sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", source.handle, "main");
	int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_CANTOPEN;

	sqlite3_backup_finish(backup);
	if (code != SQLITE_DONE)
		db_fail(copy, code, sqlite3_errstr(code));
	db_close(&source);
	db_execute(copy, "PRAGMA journal_mode = DELETE");
	db_close(copy);
}

int store_backup(const char *path, const char *to, struct lr_error *error)
{
	char *draft = lr_format("%s.XXXXXX", to);
	int file = mkstemp(draft);
	struct db copy = { 0 };

	if (file < 0) {
		db_fail(&copy, SQLITE_CANTOPEN, strerror(errno));
	} else {
		close(file);
		copy_database(path, draft, &copy);
		if (!copy.code && rename(draft, to))
			db_fail(&copy, SQLITE_IOERR, strerror(errno));
		unlink(draft);
	}
	free(draft);
	return copy.code ? lr_fail(error, -EIO, "cannot copy %s to %s: %s", path, to, copy.message)
			 : 0;
}

/* The folder appears whole or not at all, so that a start that is cut short loses nothing. */
static int fill_folder(const char *directory, const char *from, struct lr_error *error)
{
	char *draft = lr_format("%s.new", directory);
	char *path = lr_format("%s/" STORE_FILE_NAME, draft);
	struct db copy;

	mkdir(draft, 0777);
	unlink(path);
	close(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
	copy_database(from, path, &copy);
	if (!copy.code && rename(draft, directory))
		db_fail(&copy, SQLITE_IOERR, strerror(errno));
	unlink(path);
	rmdir(draft);
	free(path);
	free(draft);
	if (!copy.code)
		return 0;
	return lr_fail(error, -EIO, "cannot take over the LID leases and drains of %s: %s", from,
		       copy.message);
}

int store_inherit(const char *directory, const char *port_name, uint64_t port_guid, char **from,
		  struct lr_error *error)
{
	const char *slash = strrchr(directory, '/');

	*from = NULL;
	if (!slash || !local_port_is_called(port_name, port_guid, slash + 1) ||
	    !access(directory, F_OK))
		return 0;

	char *top = lr_format("%.*s", (int)(slash - directory), directory);

	*from = find_latest(top, port_name, port_guid);
	free(top);
	return *from ? fill_folder(directory, *from, error) : 0;
}
