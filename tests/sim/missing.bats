#!/usr/bin/env bats
# What is gone, forget and wait, on ibsim.
# shellcheck disable=SC2153 # SIM_PID is set by start_daemon

load ../cli/common
load common

ask() {
	"$IBSMCTL" "$@" --state-dir "$SIM_DIR/sm"
}

unlink_node() {
	sim_console "Unlink \"$(id_of "$1")\""
	sim_run ibnetdiscover >"$SIM_DIR/now.topo"
	! grep -q "\"$1\"" "$SIM_DIR/now.topo"
}

@test "a dead leaf is named with its hosts, waited for, and forgotten" {
	fabric fat-tree radix=6
	bring_up
	run -0 ask wait leaf2 --timeout 60
	echo "$(ask nodes leaf2 --json | jq -r '.nodes[0].guid') \"rack-c\"" >"$SIM_DIR/map"
	wait_until 20 unlink_node leaf2
	run -1 ask wait leaf2 --timeout 0
	says "Not ready in time"
	run -0 ask sweep
	run -1 ask diag
	says 'error: A switch is gone [missing]' '"leaf2"' 'node[00006-00008]' '1 error, 0 warnings'
	run -0 ask status
	says "subnet up, but parts are missing" 'Missing   switch "leaf2"'
	run -1 ask wait rack-c --node-name-map "$SIM_DIR/map" --timeout 0 --json
	holds '(.ready | not) and (.waiting_for[0] | contains("rack-c"))'
	run -2 ask wait leaf9
	sim_console "ReLink \"$(id_of leaf2)\""
	run -0 ask wait 'node[00006-00008]' leaf2 --timeout 60
	all_ports_active
	run -0 ask diag
	run -1 ask forget leaf2
	wait_until 20 unlink_node leaf2
	run -0 ask sweep
	run -0 ask forget leaf2
	says "switches 1, adapters 3, cables 6"
	run -0 ask diag
}

@test "wait may begin before the daemon does" {
	fabric fat-tree radix=4
	run -2 ask wait --timeout 0
	says "no daemon runs"
	start_daemon sm
	run -0 ask wait --timeout 60
	all_ports_active
	run -2 ask wait --timeout 600 --node-name-map /nonexistent
}

@test "members are given as a host list too" {
	fabric fat-tree radix=6
	bring_up
	run -0 ask partitions --members
	says "Hosts of 0x7fff, full: node[00000-00017]"
}
