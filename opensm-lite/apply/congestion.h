/*
 * Programs the standard's congestion control. Its MADs need routes and Active ports, and many
 * devices ignore them, so it works beside the sweeps and holds none of them up.
 */
#ifndef APPLY_CONGESTION_H
#define APPLY_CONGESTION_H

#include "base/log.h"
#include "model/fabric.h"

struct congestion;

/* `limits_changed` asks for a sweep. Free it before the port. */
struct congestion *congestion_new(struct loop *loop, struct log *log, struct mad_port *port,
				  void (*limits_changed)(void *context), void *context);
void congestion_free(struct congestion *congestion);

/*
 * At the end of a sweep that routed: starts on each port that is new or may have been reset, and on
 * all if the snapshot's settings are new.
 */
void congestion_follow(struct congestion *congestion, struct fabric *fabric,
		       struct snapshot *snapshot);
/* Calls `done` once each port has had its try, or after a stop; never from inside this call. */
void congestion_await(struct congestion *congestion, void (*done)(void *context), void *context);
/* At the start of a sweep: gives the ports their limitations. */
void congestion_mark(struct congestion *congestion, struct fabric *fabric);
/* Sends nothing more, and forgets what was sent. */
void congestion_stop(struct congestion *congestion);

#endif
