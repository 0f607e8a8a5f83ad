#include "mad/local_port.h"

#include "libroute/topology/scan.h"

#include <errno.h>
#include <infiniband/umad.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CAPABILITY_SM = 1 << 1, CAPABILITY_SM_DISABLED = 1 << 10 };
enum { PHYSICAL_LINK_UP = 5, ANY_PORT = -1, GUID_DIGITS = 16 };

struct wanted {
	uint64_t guid, named_guid;
	const char *device;
	size_t device_length;
	long number;
};

static bool is_virtual_function(const char *device)
{
	char *parent = lr_format(SYS_INFINIBAND "/%s/device/physfn", device);
	bool has_parent = !access(parent, F_OK);

	free(parent);
	return has_parent;
}

static struct local_port describe(const char *device, const umad_port_t *found)
{
	struct local_port port = {
		.guid = be64toh(found->port_guid),
		.number = (uint8_t)found->portnum,
		/* libibumad says "IB" where the kernel names no link layer. */
		.infiniband = !strcmp(found->link_layer, "InfiniBand") ||
			      !strcmp(found->link_layer, "IB"),
		.has_smi = !(be32toh(found->capmask) & CAPABILITY_SM_DISABLED),
		.has_link = found->phys_state == PHYSICAL_LINK_UP,
		.is_virtual = is_virtual_function(device),
		.is_active = found->state >= LR_STATE_ACTIVE,
		.runs_manager = be32toh(found->capmask) & CAPABILITY_SM,
		.was_master = found->base_lid == found->sm_lid,
	};

	snprintf(port.device, sizeof(port.device), "%s", device);
	return port;
}

static int compare_names(const void *one, const void *other)
{
	const struct local_port *a = one, *b = other;
	int order = strcmp(a->device, b->device);

	return order ? order : a->number - b->number;
}

uint32_t local_port_list(struct local_port **ports)
{
	struct umad_device_node *devices = umad_get_ca_device_list();
	uint32_t count = 0, capacity = 0;

	*ports = NULL;
	for (const struct umad_device_node *device = devices; device; device = device->next) {
		umad_ca_t adapter;

		if (umad_get_ca(device->ca_name, &adapter) < 0)
			continue;
		for (int number = 0; number < UMAD_CA_MAX_PORTS; number++) {
			if (!adapter.ports[number])
				continue;
			*ports = lr_grow(*ports, count, &capacity, sizeof(**ports));
			(*ports)[count++] = describe(device->ca_name, adapter.ports[number]);
		}
		umad_release_ca(&adapter);
	}
	umad_free_ca_device_list(devices);
	if (count)
		qsort(*ports, count, sizeof(**ports), compare_names);
	return count;
}

static int fail_malformed(const char *name, struct lr_error *error)
{
	return lr_fail(
		error, -EINVAL,
		"\"%s\" is no port: write DEVICE:PORT or the port GUID, as ibstat shows them",
		name);
}

static bool is_written_as_guid(const char *name)
{
	return !strncasecmp(name, "0x", 2) ||
	       (strlen(name) == GUID_DIGITS &&
		strspn(name, "0123456789abcdefABCDEF") == GUID_DIGITS);
}

static int parse_choice(const struct umad_choice *choice, struct wanted *wanted,
			struct lr_error *error)
{
	*wanted = (struct wanted){ .guid = choice->port_guid, .number = ANY_PORT };
	if (!choice->port || !*choice->port)
		return 0;
	if (is_written_as_guid(choice->port)) {
		const char *rest = choice->port;
		bool valid = scan_hex(&rest, &wanted->named_guid) && !*rest && wanted->named_guid;

		return valid ? 0 : fail_malformed(choice->port, error);
	}

	const char *colon = strrchr(choice->port, ':');

	wanted->device = choice->port;
	wanted->device_length = colon ? (size_t)(colon - choice->port) : strlen(choice->port);
	if (!colon)
		return 0;

	size_t digits = strspn(colon + 1, "0123456789");

	if (!wanted->device_length || !digits || digits > 3 || colon[1 + digits])
		return fail_malformed(choice->port, error);
	wanted->number = strtol(colon + 1, NULL, 10);
	return 0;
}

static bool matches(const struct local_port *port, const struct wanted *wanted)
{
	if ((wanted->guid && port->guid != wanted->guid) ||
	    (wanted->named_guid && port->guid != wanted->named_guid))
		return false;
	if (wanted->device && (strlen(port->device) != wanted->device_length ||
			       memcmp(port->device, wanted->device, wanted->device_length) != 0))
		return false;
	return wanted->number == ANY_PORT || wanted->number == port->number;
}

static bool are_halves(const struct local_port *one, const struct local_port *other)
{
	/* Virtual functions that have not been given a GUID all show 0. */
	return one->guid && one->guid == other->guid && one->infiniband && other->infiniband &&
	       one->has_smi != other->has_smi;
}

/* An SMI device has a port for each plane: of those, the first that has a link. */
static struct local_interfaces interfaces_of(const struct local_port *port,
					     const struct local_port *ports, uint32_t count)
{
	const struct local_port *half = NULL;

	for (const struct local_port *other = ports; other < ports + count; other++)
		if (are_halves(port, other) && (!half || other->has_link > half->has_link))
			half = other;
	if (!half)
		return (struct local_interfaces){ port, port };
	return port->has_smi ? (struct local_interfaces){ port, half }
			     : (struct local_interfaces){ half, port };
}

/* Omni-Path calls its link layer InfiniBand. These are the kernel's name for it, and udev's. */
static bool is_omni_path(const struct local_port *port)
{
	return !strncmp(port->device, "hfi1", 4) || !strncmp(port->device, "opa", 3);
}

uint32_t local_port_keep_manageable(struct local_port *ports, uint32_t count)
{
	struct local_port *all = lr_copy(ports, count, sizeof(*ports));
	uint32_t kept = 0;

	for (const struct local_port *port = all; port < all + count; port++) {
		struct local_interfaces halves = interfaces_of(port, all, count);

		if (halves.gsi != port || !halves.smi->has_smi || !port->infiniband ||
		    !port->guid || port->is_virtual || is_omni_path(port))
			continue;
		ports[kept] = *port;
		ports[kept].has_link |= halves.smi->has_link;
		ports[kept++].runs_manager |= halves.smi->runs_manager;
	}
	free(all);
	return kept;
}

uint32_t local_port_list_manageable(struct local_port **ports)
{
	uint32_t count = local_port_list(ports);

	return local_port_keep_manageable(*ports, count);
}

bool local_port_lacks_manager(const struct local_port *port)
{
	return port->has_link && !port->runs_manager && (!port->is_active || port->was_master);
}

struct lr_label local_port_name(const struct local_port *port)
{
	struct lr_label name;

	snprintf(name.text, sizeof(name.text), "%s:%u", port->device, port->number);
	return name;
}

bool local_port_is_called(const char *name, uint64_t guid, const char *text)
{
	const char *colon = strrchr(name, ':');
	struct local_port port = { .guid = guid };
	struct wanted wanted;
	struct lr_error error;

	if (!colon || !*text ||
	    parse_choice(&(struct umad_choice){ .port = text }, &wanted, &error))
		return false;
	snprintf(port.device, sizeof(port.device), "%.*s", (int)(colon - name), name);
	port.number = (uint8_t)strtoul(colon + 1, NULL, 10);
	return matches(&port, &wanted);
}

static int fitness(const struct local_port *port)
{
	return 4 * port->infiniband + 2 * port->has_smi + port->has_link;
}

static int fail_no_match(const struct local_port *ports, uint32_t count,
			 const struct umad_choice *choice, struct lr_error *error)
{
	char guid[32] = "";
	char present[700] = "";
	size_t used = 0;

	if (choice->port_guid)
		snprintf(guid, sizeof(guid), " with GUID 0x%016" PRIx64, choice->port_guid);
	for (uint32_t i = 0; i < count && used < sizeof(present); i++)
		used += (size_t)snprintf(present + used, sizeof(present) - used,
					 "%s%s:%u (0x%016" PRIx64 "%s)", i ? ", " : "",
					 ports[i].device, ports[i].number, ports[i].guid,
					 ports[i].infiniband ? "" : ", Ethernet");
	return lr_fail(error, -ENODEV, "there is no port%s%s%s; this machine has %s",
		       choice->port ? " " : "", choice->port ? choice->port : "", guid, present);
}

int local_port_fail_no_smi(const struct local_port *port, struct lr_error *error)
{
	return lr_fail(error, -ENODEV,
		       "port %s:%u has no subnet management interface (SMI): on a "
		       "multi-plane adapter, add its SMI device (rdma dev add smi0 type SMI "
		       "parent %s); on a virtual function, use the physical one, or enable "
		       "the SMI on its host",
		       port->device, port->number, port->device);
}

int local_port_choose(const struct local_port *ports, uint32_t count,
		      const struct umad_choice *choice, struct local_interfaces *chosen,
		      struct lr_error *error)
{
	const struct local_port *best = NULL;
	struct wanted wanted;
	int result = parse_choice(choice, &wanted, error);

	if (result)
		return result;
	if (!ports || !count)
		return lr_fail(error, -ENODEV,
			       "no InfiniBand device found in " SYS_INFINIBAND
			       ": load the adapter's driver (such as mlx5_ib) and ib_umad, or run "
			       "under ibsim-run to use a simulated fabric");
	for (uint32_t i = 0; i < count; i++) {
		struct local_interfaces found = interfaces_of(&ports[i], ports, count);

		if (matches(&ports[i], &wanted) && (!best || fitness(found.smi) > fitness(best))) {
			*chosen = found;
			best = found.smi;
		}
	}
	if (!best)
		return fail_no_match(ports, count, choice, error);

	/* Where any port would do, a better one may yet appear. */
	bool named = wanted.guid || wanted.named_guid || wanted.device;

	if (!best->infiniband)
		return lr_fail(error, named ? -EINVAL : -ENODEV,
			       "%s%s:%u is an Ethernet port, which has no subnet to manage: use an "
			       "InfiniBand port, or change this one's link type",
			       named ? "" : "no InfiniBand port found; ", best->device,
			       best->number);
	return best->has_smi ? 0 : local_port_fail_no_smi(best, error);
}
