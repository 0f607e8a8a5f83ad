#!/usr/bin/env bats
# What an operator sees of a damaged database.
# shellcheck disable=SC2153 # SIM_PID is set by bring_up

load ../cli/common
load common

ask() {
	"$IBSMCTL" "$@" --state-dir "$SIM_DIR/sm"
}

@test "a damaged page leaves the drains, and an event and a finding say what it took" {
	fabric fat-tree radix=6
	bring_up
	ask drain spine2
	kill "$SIM_PID"
	wait "$SIM_PID"
	# The third page holds the leases.
	dd if=/dev/zero of="$SIM_DIR/sm/fabric.db" bs=4096 seek=2 count=1 conv=notrunc
	bring_up
	ask links spine2 --json | jq -e '[.links[] | .drained, .load + .load_back] | unique == [true, 0]'
	ask events --json | jq -e '.events | any(.kind == "drain") and any(.kind == "store_damaged" and (.text | test("part: leases;")))'
	run -0 ask diag
	says "database was damaged"
	says "part: leases;"
	rm "$SIM_DIR"/sm/fabric.db.damaged
	is_forgotten() { [[ $(ask diag) != *damaged* ]]; }
	wait_until 10 is_forgotten
}
