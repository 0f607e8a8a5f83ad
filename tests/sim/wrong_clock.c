/* Preloaded: the wall clock is a year ahead while the working directory holds a file "ahead". */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (!result && clock == CLOCK_REALTIME && !access("ahead", F_OK))
		now->tv_sec += (time_t)365 * 86400;
	return result;
}
