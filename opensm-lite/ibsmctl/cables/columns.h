/* Which columns of a cable list say what about which end. */
#ifndef IBSMCTL_COLUMNS_H
#define IBSMCTL_COLUMNS_H

#include "ibsmctl/cables/directory.h"
#include "ibsmctl/cables/sheet.h"

enum column_kind { COLUMN_NAME, COLUMN_GUID, COLUMN_ADAPTER, COLUMN_PORT, COLUMN_KINDS };

/* A column that is lacking is LR_NONE. Each end has a name or a GUID. */
struct layout {
	uint32_t heading; /* its row; LR_NONE if there is none, as in topoconfig.conf */
	uint32_t ends[2][COLUMN_KINDS];
	uint32_t rate;
};

/* The fabric's names tell which columns hold devices, whatever those are called. */
int layout_find(const struct sheet *sheet, const struct directory *directory,
		struct layout *layout);

#endif
