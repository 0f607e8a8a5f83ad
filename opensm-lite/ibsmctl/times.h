#ifndef IBSMCTL_TIMES_H
#define IBSMCTL_TIMES_H

#include "ibsmctl/command.h"

int64_t wall_clock_ms(void);
double seconds_now(void); /* by the monotonic clock */

/*
 * Reads an option such as --at or --since as milliseconds since 1970, and leaves `*wall_ms` alone
 * if it is not given. It takes "2025-03-01 03:00:00" in local time, or with Z or an offset; a date
 * alone; "03:00", the last time it was that; "90s", "15m", "2h" or "3d" ago; "@SECONDS"; and
 * "now". Returns EXIT_*.
 */
int option_time(struct call *call, const char *name, int64_t *wall_ms);
/* --since and --until. From 02:00 until 03:00, asked at 02:30, ends today and not yesterday. */
int option_window(struct call *call, int64_t *since_ms, int64_t *until_ms);

#endif
