/* Requests that come to a port, and the responses to them. */
#include "mad/header.h"
#include "mad/port_parts.h"

enum { RMPP_RETRIES = 3 };

void mad_port_take_request(struct mad_port *port, const struct mad_address *from,
			   const uint8_t *mad, size_t length)
{
	struct umad_hdr header = mad_header(mad);
	const struct mad_server *server = NULL;

	if (header.mgmt_class == UMAD_CLASS_SUBN_ADM)
		server = &port->servers[MAD_SERVE_SA];
	else if (mad_header_is_smp(&header))
		server = &port->servers[header.method == UMAD_METHOD_TRAP ? MAD_SERVE_TRAP
									  : MAD_SERVE_SM];
	if (server && server->serve)
		server->serve(server->context, from, mad, length);
}

void mad_port_serve(struct mad_port *port, enum mad_service service, struct mad_server server)
{
	port->servers[service] = server;
}

/* With a timeout, the kernel would not repeat a lost RMPP segment, and never end the transfer. */
int mad_send_response(struct mad_port *port, const struct mad_address *to, const uint8_t *mad,
		      size_t length)
{
	return port->transport->ops->send(port->transport, to, mad, length, 0,
					  mad_is_rmpp(mad, length) ? RMPP_RETRIES : 0);
}

int mad_respond_smp(struct mad_port *port, const struct mad_address *from,
		    const uint8_t request[MAD_SIZE], uint16_t status,
		    const uint8_t data[SMP_DATA_SIZE])
{
	struct mad_address to = *from;
	struct umad_smp smp;

	memcpy(&smp, request, sizeof(smp));
	memcpy(smp.data, data, SMP_DATA_SIZE);
	smp.method = UMAD_METHOD_GET_RESP;
	if (smp.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
		status |= UMAD_SMP_DIRECTION;
		/* Unless the last leg of the request was LID-routed. */
		if (smp.dr_dlid == htobe16(MAD_PERMISSIVE_LID))
			to.lid = MAD_PERMISSIVE_LID;
	}
	smp.status = htobe16(status);
	return mad_send_response(port, &to, (const uint8_t *)&smp, MAD_SIZE);
}
