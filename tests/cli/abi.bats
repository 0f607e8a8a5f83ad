#!/usr/bin/env bats
# The engine ABI stays as it was released: it may grow, and nothing else.

# Compiles the record of the released ABI against the header as edited by a sed script.
check_header() {
	mkdir -p "$BATS_TEST_TMPDIR/libroute"
	sed "$1" "$SOURCE_DIR/libroute/include/libroute/engine.h" >"$BATS_TEST_TMPDIR/libroute/engine.h"
	cc -fsyntax-only -I"$BATS_TEST_TMPDIR" "$SOURCE_DIR/tests/abi/released.c"
}

refused() {
	run check_header "$1"
	[ "$status" -ne 0 ]
	[[ $output == *"$2"* ]]
}

@test "the header agrees with the released ABI" {
	check_header ''
}

@test "every struct may grow at its end" {
	check_header 's/^};/uint64_t later; };/'
	[ "$(grep -c 'uint64_t later' "$BATS_TEST_TMPDIR/libroute/engine.h")" -eq 4 ]
}

@test "a member that moves is caught" {
	refused 's/uint32_t link_count;/uint32_t early; &/' 'lr_input.link_count has moved'
}

@test "another type of a table or a service is caught" {
	refused 's/uint16_t \*dest_lid/uint32_t *dest_lid/' 'lr_input.dest_lid has another type'
	refused 's/int64_t value/double value/' 'lr_services.figure has another type'
}

@test "another value of a constant is caught" {
	refused 's/define LR_FAILED 2/define LR_FAILED 3/' 'LR_FAILED has another value'
}

@test "another symbol is caught" {
	refused 's/lr_engine_v1/lr_engine_v2/' 'lr_engine_v1'
}
