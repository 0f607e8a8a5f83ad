#!/usr/bin/env bats
# What an operator sees of a damaged database, and of a wrong clock.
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
	# The subnet does not wait for the new file.
	is_told() { ask events --json | jq -e '.events | any(.kind == "drain") and any(.kind == "store_damaged" and (.text | test("part: leases;")))'; }
	wait_until 10 is_told
	run -0 ask diag
	says "database was damaged"
	says "part: leases;"
	rm "$SIM_DIR"/sm/fabric.db.damaged
	is_forgotten() { [[ $(ask diag) != *damaged* ]]; }
	wait_until 10 is_forgotten
}

# hosts_are COUNT: by the history, as of the last whole second.
hosts_are() {
	[ "$(ask save --at "@$(date +%s)" | grep -c '^Ca')" -eq "$1" ]
}

has_lost_hosts() {
	[ "$(ask events --json | jq '[.events[] | select(.kind == "host_down")] | length')" -eq "$1" ]
}

@test "a clock that was a year ahead leaves the past and the present as they were" {
	local before
	fabric fat-tree radix=4
	SIM_PRELOAD=$BUILD_DIR/tests/sim/wrong_clock.so bring_up
	wait_until 10 hosts_are 8
	before=$(date +%s)
	touch "$SIM_DIR/ahead"
	sim_console "Unlink \"$(id_of node00005)\""
	wait_until 10 has_lost_hosts 1
	ask events --json | jq -e '.events[-1].time_ms > (now + 86400) * 1000'
	ask drain spine1
	rm "$SIM_DIR/ahead"
	sim_console "Unlink \"$(id_of node00006)\""
	wait_until 10 hosts_are 6
	[ "$(ask save --at "@$before" | grep -c '^Ca')" -eq 8 ]
	ask events --json | jq -e '.events | all(.time_ms <= now * 1000)'
	"$IBSMCTL" events --json --topology "$SIM_DIR/sm/fabric.db" | jq -e '.events | any(.kind == "subnet_up") and all(.time_ms <= now * 1000)'
}
