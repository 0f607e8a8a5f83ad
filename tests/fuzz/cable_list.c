/* What diag --expect is given, held against one small fabric. */
#include "ibsmctl/cables/cable_list.h"

#include "diag/diag.h"
#include "ibsmctl/cables/cabling.h"
#include "libroute/formats/generate.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cabling cabling = { 0 };
	struct diagnosis diagnosis = { 0 };
	struct lr_topology *fabric;
	struct lr_lines lines;
	struct lr_error error;

	if (lr_lines_open_memory(&lines, "plan", data, size, &error))
		return 0;
	if (lr_generate("rail radix=4 rails=2", 1, &fabric, &error))
		abort();
	if (!cabling_read(&cabling, &lines) &&
	    (cabling.topology || !cable_list_topology(&cabling.list, fabric, &cabling.topology)))
		diag_expect(&diagnosis, cabling.topology, fabric);
	diagnosis_clear(&diagnosis);
	cabling_clear(&cabling);
	lr_topology_unref(fabric);
	lr_lines_close(&lines);
	return 0;
}
