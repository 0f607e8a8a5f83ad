/* The ports of this machine that can have a manager. */
#ifndef IBSMCTL_PORTS_H
#define IBSMCTL_PORTS_H

#include <jansson.h>

/* Those with a link and no manager, as `ibsmctl ports` lists them. */
json_t *ports_unmanaged(void);

#endif
