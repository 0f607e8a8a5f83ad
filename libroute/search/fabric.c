#include "libroute/search/fabric.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>

uint32_t *lr_hosts_by_switch(const struct lr_input *input)
{
	uint32_t *hosts = lr_alloc(input->switch_count, sizeof(*hosts));

	for (uint32_t dest = 0; dest < input->dest_count; dest++)
		hosts[input->dest_switch[dest]] += lr_is_host(input, dest);
	return hosts;
}

struct lr_search_fabric lr_search_fabric_new(const struct lr_input *input)
{
	struct lr_search_fabric fabric = {
		.hosts = lr_hosts_by_switch(input),
		.first_port = lr_alloc(input->switch_count, sizeof(*fabric.first_port)),
	};
	uint32_t ports = 0;

	for (uint32_t sw = 0; sw < input->switch_count; sw++) {
		fabric.first_port[sw] = ports;
		ports += input->switch_ports[sw] + 1;
	}
	fabric.link_of_port = lr_none_array(ports);
	for (uint32_t sw = 0; sw < input->switch_count; sw++)
		for (uint32_t link = input->first_link[sw]; link < input->first_link[sw + 1];
		     link++)
			fabric.link_of_port[fabric.first_port[sw] + input->link_port[link]] = link;
	return fabric;
}

void lr_search_fabric_clear(struct lr_search_fabric *fabric)
{
	free(fabric->hosts);
	free(fabric->first_port);
	free(fabric->link_of_port);
}
