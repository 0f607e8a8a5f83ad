#include "tests/fuzz/series.h"

#include "libroute/base/base.h"

#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { EPISODES_IN_A_SERIES = 500 };

static const char mark[] = "\n--- next episode ---\n";
enum { MARK_SIZE = sizeof(mark) - 1 };

static void play_episodes(const struct series *series, void *world, const uint8_t *data,
			  size_t size)
{
	const uint8_t *end = data + size;

	for (const uint8_t *next; (next = memmem(data, end - data, mark, MARK_SIZE));
	     data = next + MARK_SIZE)
		series->play(world, data, next - data);
	series->play(world, data, end - data);
}

static int open_history(const char *prefix, uint8_t variant)
{
	char *path = lr_format("%s-%u", prefix, variant);
	int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (file < 0)
		err(EXIT_FAILURE, "%s", path);
	free(path);
	return file;
}

/* Before it is played, since a failure leaves no time to write. */
static void remember(const struct series_world *kept, const uint8_t *data, size_t size)
{
	struct iovec parts[] = { { (void *)data, 1 }, { (void *)(data + 1), size - 1 } };

	if (kept->episodes)
		parts[0] = (struct iovec){ (void *)mark, MARK_SIZE };
	if (writev(kept->history, parts, LR_COUNT(parts)) < 0)
		err(EXIT_FAILURE, "cannot write the history");
}

void series_play(struct series *series, const uint8_t *data, size_t size)
{
	if (!size)
		return;

	const char *history = getenv("FUZZ_HISTORY");
	uint8_t variant = data[0] % series->variants;
	struct series_world *kept = &series->worlds[variant];

	if (history && !kept->episodes)
		kept->history = open_history(history, variant);
	if (history)
		remember(kept, data, size);
	if (!kept->episodes)
		kept->world = series->open(variant);
	play_episodes(series, kept->world, data + 1, size - 1);
	if (history && ++kept->episodes < EPISODES_IN_A_SERIES)
		return;
	series->close(kept->world);
	if (history)
		close(kept->history);
	*kept = (struct series_world){ 0 };
}
