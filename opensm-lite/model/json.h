/* How things of the fabric appear in JSON. */
#ifndef MODEL_JSON_H
#define MODEL_JSON_H

#include "libroute/topology/topology.h"

#include <jansson.h>

json_t *json_text(const char *text); /* from bytes of any origin */
json_t *json_guid(uint64_t guid);
json_t *json_node(const struct lr_topology *topology, uint32_t node); /* name, guid, type */
json_t *json_port(const struct lr_topology *topology, uint32_t port); /* those, and port */
/* Adds switches, end_ports, hosts and cables. */
void json_add_counts(json_t *object, const struct lr_topology *topology);
/* Members for rendering; a missing one is "" or 0. */
const char *json_text_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key);
bool json_flag_at(const json_t *object, const char *key);

const char *node_type_name(uint8_t type);
/* "4xEDR" for the cable in a port, or "" if that is not known. */
struct lr_label rate_label(const struct lr_port *port);

#endif
