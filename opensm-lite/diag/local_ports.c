/* The other ports of the machine that looks: each may lead to a subnet of its own. */
#include "diag/checks.h"
#include "mad/local_port.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct check unmanaged = {
	"unmanaged_port", SEVERITY_ERROR, "A port of this machine has a link, and no manager",
	"Start one on that port's subnet. For one on each port: " LOCAL_PORT_ENABLE_ALL
};

void check_local_ports(struct diagnosis *diagnosis, const struct view *view)
{
	struct local_port *ports;
	uint32_t count = view->list_local_ports(&ports);

	findings_checked(diagnosis, unmanaged.name);
	/* The other checks speak for the subnet that is being examined. */
	for (const struct local_port *port = ports; port < ports + count; port++)
		if (local_port_lacks_manager(port) &&
		    lr_find_end(view->topology, port->guid) == LR_NONE)
			findings_add(diagnosis, &unmanaged, "%s:%u (0x%016" PRIx64 ") %s",
				     port->device, port->number, port->guid,
				     port->is_active ? "is still Active, but its manager has gone"
						     : "is not Active");
	free(ports);
}
