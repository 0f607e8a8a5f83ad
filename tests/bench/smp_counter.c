/*
 * Preloaded into a manager, this tallies the SMPs that it sends in the file that SMP_TALLY names.
 * Others may read the file, or fill it with zeros, at any time.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

/* Times are microseconds since 1970. */
struct tally {
	_Atomic uint64_t smps, lft_writes;
	_Atomic uint64_t last_smp_us, last_lft_write_us, longest_silence_us;
};

static struct tally *tally;
static __typeof__(umad_send) *next_send;

__attribute__((constructor)) static void attach(void)
{
	const char *path = getenv("SMP_TALLY");
	int file = path ? open(path, O_RDWR) : -1;

	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	next_send = dlsym(RTLD_NEXT, "umad_send");
	if (tally == MAP_FAILED || !next_send)
		errx(EXIT_FAILURE, "SMP_TALLY must name a file, and the program use libibumad");
}

static void count(const struct umad_hdr *header)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);

	uint64_t now_us = now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000;
	uint64_t before_us = atomic_exchange(&tally->last_smp_us, now_us);

	tally->smps++;
	if (before_us && now_us > before_us + tally->longest_silence_us)
		tally->longest_silence_us = now_us - before_us;
	if (header->method == UMAD_METHOD_SET &&
	    be16toh(header->attr_id) == UMAD_SM_ATTR_LINEAR_FT) {
		tally->lft_writes++;
		tally->last_lft_write_us = now_us;
	}
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	const struct umad_hdr *header = umad_get_mad(umad);

	if ((header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
	     header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED) &&
	    (header->method == UMAD_METHOD_GET || header->method == UMAD_METHOD_SET))
		count(header);
	return next_send(portid, agentid, umad, length, timeout_ms, retries);
}
