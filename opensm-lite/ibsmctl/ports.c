#include "ibsmctl/ports.h"

#include "ibsmctl/ask.h"
#include "mad/local_port.h"

#include <stdlib.h>
#include <string.h>

static json_t *describe_port(const struct local_port *port)
{
	const char *link = port->is_active ? "active" : port->has_link ? "init" : "down";
	const char *manager = port->runs_manager		     ? "here"
			      : port->is_active && !port->was_master ? "elsewhere"
								     : "none";

	return json_pack("{s:o, s:o, s:s, s:s}", "port", json_text(local_port_name(port).text),
			 "port_guid", json_guid(port->guid), "link", link, "manager", manager);
}

static json_t *list_ports(bool only_unmanaged)
{
	struct local_port *ports;
	uint32_t count = local_port_list_manageable(&ports);
	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++)
		if (!only_unmanaged || local_port_lacks_manager(&ports[i]))
			json_array_append_new(list, describe_port(&ports[i]));
	free(ports);
	return list;
}

json_t *ports_unmanaged(void)
{
	return list_ports(true);
}

/* etc/start-managers reads the first two columns. */
static void print_ports(const json_t *result)
{
	struct table *table = table_new("PORT\tPORT GUID\tLINK\tMANAGER");
	const json_t *port;
	size_t i;

	json_array_foreach (json_object_get(result, "ports"), i, port)
		table_row(table, PLAIN, "%s\t%s\t%s\t%s", json_text_at(port, "port"),
			  json_text_at(port, "port_guid"), json_text_at(port, "link"),
			  json_text_at(port, "manager"));
	table_print(table);
	if (!i)
		print_message("this machine has no InfiniBand port that can have a manager");
}

static int run_ports(struct call *call)
{
	print_answer(call, json_pack("{s:o}", "ports", list_ports(false)), print_ports);
	return EXIT_FINE;
}

const struct command ports_command = {
	.name = "ports",
	.usage = "",
	.summary = "List this machine's ports that can have a manager",
	.details = "Ethernet ports and virtual functions cannot. It needs no daemon and no root.\n",
	.example = "ibsmctl ports",
	.run = run_ports,
};
