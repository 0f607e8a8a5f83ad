/* What diag and report share: a diagnosis from the daemon, from a file or from a scan. */
#ifndef IBSMCTL_DIAGNOSIS_H
#define IBSMCTL_DIAGNOSIS_H

#include "ibsmctl/output.h"

/* clang-format off */
#define DIAGNOSIS_OPTIONS \
	{ "expect", 0, "PLAN", "hold the cabling against a saved topology or a cable list" }, \
	{ "lfts", 0, "FILE|DIR", "with a topology: also judge these forwarding tables" }, \
	{ "scan", 0, NULL, "discover the fabric through a local port; sets nothing" }, \
	{ "guid", 'g', "GUID", "scan through the port with this GUID" }, \
	{ "m_key", 'y', "KEY", "the fabric's M_Key, for a scan" }, \
	{ "config", 'F', "FILE", "take the port and the M_Key from this configuration" }
/* clang-format on */

/* The topology file that the command names, or NULL. */
const char *diagnosis_file(const struct call *call);
/* Returns EXIT_*, which is EXIT_FINE whatever the verdict. */
int diagnosis_make(struct call *call, bool with_picture, json_t **diagnosis);
int diagnosis_exit_status(const json_t *diagnosis);

#endif
