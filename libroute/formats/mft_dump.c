#include "libroute/formats/mft_dump.h"

#include "libroute/formats/lft_dump.h"
#include "libroute/topology/scan.h"

#include <stdlib.h>
#include <string.h>

enum {
	LAST_MLID = 0xfffe,
	FIRST_MARK = 12, /* the column of port 0; each port has two */
	PORTS_PER_MASK = 16,
};

void lr_mft_dump_init(struct lr_mft_dump *dump, const struct lr_topology *topology)
{
	*dump = (struct lr_mft_dump){ .topology = topology,
				      .present = lr_alloc(topology->switch_count, sizeof(bool)) };
}

void lr_mft_dump_clear(struct lr_mft_dump *dump)
{
	free(dump->branches);
	free(dump->present);
}

static int open_table(struct lr_mft_dump *dump, const struct lr_lines *lines, uint64_t guid,
		      enum lr_mft_form form)
{
	int result = lr_mft_dump_end_file(dump, lines);

	dump->form = form;
	dump->omits_empty |= form == LR_MFT_PORT_LIST;
	dump->next_mlid = LR_FIRST_MLID;
	dump->sw = lr_dumped_switch(dump->topology, guid);
	if (result || dump->sw == LR_NONE)
		return result ? result : 1;
	if (dump->present[dump->sw])
		return lr_lines_fail(lines, "a second multicast table of %s: are these two dumps?",
				     lr_node_label(dump->topology, dump->sw).text);
	dump->present[dump->sw] = true;
	return 1;
}

static bool add_port(const struct lr_mft_dump *dump, struct lr_branch *branch, uint64_t number)
{
	if (number > dump->topology->nodes[dump->sw].port_count)
		return false;
	branch->ports[number / 64] |= UINT64_C(1) << number % 64;
	return true;
}

/* ": 0x001  0x00A" */
static bool scan_port_list(const struct lr_mft_dump *dump, const char *at, struct lr_branch *branch)
{
	bool valid = scan_char(&at, ':');

	for (uint64_t number; valid && *skip_blanks(at);)
		valid = scan_prefixed_hex(&at, &number) && add_port(dump, branch, number);
	return valid;
}

/* An x in the column of each port. */
static bool scan_marks(const struct lr_mft_dump *dump, const char *line, const char *at,
		       struct lr_branch *branch)
{
	bool valid = true;

	for (; valid && *at; at++)
		valid = *at == ' ' ||
			((*at | 0x20) == 'x' && at - line >= FIRST_MARK && (at - line) % 2 == 0 &&
			 add_port(dump, branch, (at - line - FIRST_MARK) / 2));
	return valid;
}

/* Four digits for each sixteen ports, the lowest ports first. */
static bool scan_masks(const struct lr_mft_dump *dump, const char *at, struct lr_branch *branch)
{
	bool valid = true;

	at = skip_blanks(at);
	for (uint32_t first = 0; valid && *at; first += PORTS_PER_MASK) {
		uint32_t mask = 0;

		for (int i = 0; valid && i < 4; i++) {
			valid = lr_hex_digits[(uint8_t)*at];
			mask = mask << 4 | ((lr_hex_digits[(uint8_t)*at++] - 1) & 15);
		}
		for (uint32_t bit = 0; valid && bit < PORTS_PER_MASK; bit++)
			valid = !(mask >> bit & 1) || add_port(dump, branch, first + bit);
	}
	return valid;
}

static int parse_entry(struct lr_mft_dump *dump, const struct lr_lines *lines, const char *at,
		       uint64_t mlid)
{
	struct lr_branch branch = { .sw = dump->sw, .mlid = (uint16_t)mlid };

	if (mlid < dump->next_mlid || mlid > LAST_MLID)
		return lr_lines_fail(lines, "expected MLIDs from 0xc000 on, in rising order");
	dump->next_mlid = branch.mlid + 1;
	if (dump->form == LR_MFT_MARKS && !scan_marks(dump, lines->text, at, &branch))
		return lr_lines_fail(lines,
				     "expected an x under each port of the switch: if blanks "
				     "were lost, dump the tables again, or with -n");
	if (dump->form != LR_MFT_MARKS &&
	    !(dump->form == LR_MFT_MASKS ? scan_masks : scan_port_list)(dump, at, &branch))
		return lr_lines_fail(lines, "expected ports that the switch has, in hexadecimal");
	dump->branches =
		lr_grow(dump->branches, dump->branch_count, &dump->branch_capacity, sizeof(branch));
	dump->branches[dump->branch_count++] = branch;
	return 1;
}

int lr_mft_dump_parse(struct lr_mft_dump *dump, const struct lr_lines *lines)
{
	const char *at = lines->text;
	uint64_t number;

	if (at[0] == '0' && (at[1] | 0x20) == 'x') {
		if (!dump->form || dump->sw == LR_NONE)
			return dump->form != LR_MFT_NONE;
		return scan_hex(&at, &number) ? parse_entry(dump, lines, at, number)
					      : lr_lines_fail(lines, "expected an MLID");
	}
	if (scan_word(&at, "multicast mlids"))
		return scan_past(&at, "guid") && scan_hex(&at, &number)
			       ? open_table(dump, lines, number, LR_MFT_MARKS)
			       : lr_lines_fail(lines,
					       "expected \"guid 0x...\" in a table's heading");
	if (scan_word(&at, "switch") && scan_prefixed_hex(&at, &number) && !*at)
		return open_table(dump, lines, number, LR_MFT_PORT_LIST);
	if (dump->form == LR_MFT_MARKS && strcasestr(lines->text, "port mask"))
		dump->form = LR_MFT_MASKS;
	if (dump->form && strcasestr(lines->text, "mlids dumped")) {
		dump->form = LR_MFT_NONE;
		return 1;
	}
	return strcasestr(lines->text, "unicast lids") || strcasestr(lines->text, "ucast_routes")
		       ? lr_mft_dump_end_file(dump, lines)
		       : 0;
}

int lr_mft_dump_end_file(struct lr_mft_dump *dump, const struct lr_lines *lines)
{
	bool cut = dump->form > LR_MFT_PORT_LIST;

	dump->form = LR_MFT_NONE;
	return cut ? lr_lines_fail(lines, "a multicast table is cut short: it lacks its closing "
					  "\"mlids dumped\" line")
		   : 0;
}

struct lr_multicast *lr_mft_dump_finish(struct lr_mft_dump *dump, struct lr_topology *topology,
					struct lr_gaps *gaps)
{
	const bool *lacking = memchr(dump->present, false, topology->switch_count);
	struct lr_multicast *multicast =
		lr_multicast_new(topology, dump->branches, dump->branch_count);

	dump->branches = NULL;
	if (dump->omits_empty || !lacking)
		return multicast;
	if (memchr(dump->present, true, topology->switch_count))
		lr_gaps_add(gaps, LR_GAP_MULTICAST, true, "the multicast of some switches",
			    "the dump lacks the tables of switches such as %s",
			    lr_node_label(topology, lacking - dump->present).text);
	else
		lr_gaps_add(gaps, LR_GAP_MULTICAST, true, "multicast",
			    "its trees can close a credit loop: add the output of dump_fts -M");
	return multicast;
}
