#include "libroute/topology/host_name.h"

#include "libroute/topology/scan.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void lr_trim_name(char *to, const char *from, size_t length)
{
	for (; length && *from == ' '; length--)
		from++;
	while (length && from[length - 1] == ' ')
		length--;
	memcpy(to, from, length);
	to[length] = '\0';
}

void lr_host_name(const struct lr_node *node, char name[LR_NAME_SIZE])
{
	const char *at = skip_blanks(node->name);
	bool managed = scan_word(&at, "mf0;");

	lr_trim_name(name, at, strcspn(at, managed ? ":" : " "));
}

/* "10.0.0.7", "leaf3.p21" and "gpu07.mlx5_0" have none; nor is "--", of a cable, part of one. */
bool lr_drop_domain(char *name)
{
	char *host = name + (strncasecmp(name, "MF0;", 4) ? 0 : 4);
	char *dot = host + strcspn(host, ". :/"), *end = dot + strcspn(dot, " :/[(#,");
	bool has_letter = false;

	if (dot == host || *dot != '.')
		return false;
	for (const char *at = dot; at < end; at++) {
		if (!isalnum((unsigned char)*at) && *at != '.' && (*at != '-' || at[1] == '-'))
			return false;
		has_letter |= isalpha((unsigned char)*at) != 0;
	}
	if (!has_letter || !fnmatch(".@(p|port|swp)?(-)+([0-9])", dot, FNM_EXTMATCH | FNM_CASEFOLD))
		return false;
	memmove(dot, end, strlen(end) + 1);
	return true;
}

/*
 * An adapter whose host has set no description still has its maker's. One that was described before
 * its host had a name has the kernel's stand-in, or just the device.
 */
static bool is_placeholder(const char *description, const char *first_word)
{
	static const char *const makers[] = { "Mellanox Technologies", "InfiniBand HCA",
					      "InfiniHost", "InfiniPath" };
	static const char no_hosts[] = "@(localhost?(.*)|QLogic|NVIDIA|HCA-+([0-9])|"
				       "@(mlx4_|mlx5_|mlx5_bond_|mthca|qib|ipath|hfi1_)+([0-9]))";

	for (size_t i = 0; i < LR_COUNT(makers); i++)
		if (strcasestr(description, makers[i]))
			return true;
	return !*first_word || !strcmp(first_word, "(none)") ||
	       !fnmatch(no_hosts, first_word, FNM_EXTMATCH | FNM_CASEFOLD) ||
	       (*description == ' ' && !strcmp(description + 1, first_word));
}

bool lr_is_named(const struct lr_node *node)
{
	char host[LR_NAME_SIZE];

	lr_host_name(node, host);
	return node->type == LR_NODE_SWITCH ? *host : !is_placeholder(node->name, host);
}

void lr_list_host(struct lr_host_list *list, const char *description, uint64_t guid)
{
	struct lr_node node = { .type = LR_NODE_CA };
	char host[LR_NAME_SIZE];

	snprintf(node.name, sizeof(node.name), "%s", description);
	lr_host_name(&node, host);
	if (!lr_is_named(&node) || strpbrk(host, ",[]"))
		snprintf(host, sizeof(host), "0x%016" PRIx64, guid);
	lr_host_list_add(list, host);
}
