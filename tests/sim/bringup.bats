#!/usr/bin/env bats
# The daemon on ibsim, judged by the stock tools.

load common

@test "-o brings up trees and irregular fabrics, with tables that hold" {
	local shape
	for shape in "fat-tree levels=3 radix=4 failed=2" "ring" "hyperx sides=3x3" "random switches=10"; do
		read -ra words <<<"$shape"
		fabric "${words[@]}"
		run sim_run "$DAEMON" -o --state-dir "state-${words[0]}"
		[ "$status" -eq 0 ]
		[[ $output == *"SUBNET UP"* ]]
		all_ports_active
		# The stock tools dump no SL-to-VL tables.
		sim_run "$IBSMCTL" diag --scan --json >"$SIM_DIR/scan.json" || true
		jq -e '(.checked | index("credit_loop")) and
			all(.findings[]; .check | test("loop|unreachable") | not)' "$SIM_DIR/scan.json"
		[[ $shape != fat-tree* ]] || live_tables_hold
		sim_stop
		rm "$SIM_DIR/console"
	done
}

@test "congestion control leaves ibsim's adapters alone, which have no table for it" {
	fabric fat-tree radix=4
	run sim_run "$DAEMON" -o --state-dir state --congestion_control=TRUE
	[ "$status" -eq 0 ]
	[[ $output == *"congestion control is set on 0 ports; 8 lack it"*"SUBNET UP"* ]]
	[[ $(sim_run smpquery -D pkeys 0) == *"0: 0xffff 0x0000 "* ]]
}

@test "the stock tools work on our fabric, and SIGTERM stops the daemon cleanly" {
	fabric fat-tree
	bring_up -p 7
	export SIM_HOST
	SIM_HOST=$(id_of node00009)
	[[ $(sim_run sminfo) == *"priority 7 state 3 SMINFO_MASTER"* ]]
	[ "$(sim_run ibnetdiscover | grep -c '^Ca')" -eq 32 ]
	local leaf far
	leaf=$(sim_run ibnetdiscover -p | awk '/^SW.*\( .leaf0. -/ { print $2; exit }')
	far=$(sim_run ibnetdiscover -p | awk '/^CA.*node00031/ { print $2; exit }')
	[[ $(sim_run ibroute "$leaf") == *"44 valid lids dumped"* ]]
	[[ $(sim_run ibtracert "$leaf" "$far") == *"To ca"*node00031* ]]
	kill -TERM "$SIM_PID"
	wait "$SIM_PID"
}

@test "a cable and a switch go and return, on traps alone" {
	fabric fat-tree
	bring_up -s 0
	sim_console "Unlink \"$(id_of leaf3)\"[6]"
	wait_until 20 logged sm 'link .* is down'
	live_tables_hold
	sim_console "Unlink \"$(id_of spine2)\""
	wait_until 20 logged sm 'switch "spine2".* is down'
	live_tables_hold
	sim_console "ReLink \"$(id_of spine2)\""
	sim_console "ReLink \"$(id_of leaf3)\"[6]"
	wait_until 20 logged sm 'switch "spine2".* is up'
	wait_until 20 all_ports_active
	wait_until 20 live_tables_hold
}

@test "every port comes up although every switch loses SMPs" {
	fabric fat-tree levels=3 radix=8
	local switches id
	mapfile -t switches < <(awk -F'"' '/^Switch/ { print $2 }' "$TOPOLOGY")
	for id in "${switches[@]}"; do sim_console "Error \"$id\" 5"; done
	bring_up
	for id in "${switches[@]}"; do sim_console "Error \"$id\" 0"; done
	wait_until 20 all_ports_active
	live_tables_hold
}

@test "a duplicate GUID is named, the rest comes up, and -o exits 1" {
	fabric fat-tree
	local twin
	twin=$(id_of node00020)
	sim_console "Guid \"$(id_of node00011)\" 0x${twin#H-}"
	run sim_run "$DAEMON" -o --state-dir state
	[ "$status" -eq 1 ]
	[[ $output == *"duplicate GUID"* && $output != *"SUBNET UP"* ]]
	[[ $output == *"2 are not"* || $output == *"1 are not"* ]]
}

@test "two daemons cannot share a state folder" {
	fabric fat-tree
	bring_up
	SIM_HOST=$(id_of node00005) run sim_run "$DAEMON" --state-dir sm
	[ "$status" -eq 1 ]
	[[ $output == *"another"* ]]
}

@test "SIGHUP reloads, and SIGUSR1 reopens the log file" {
	fabric fat-tree
	echo "routing_engine ftree" >"$SIM_DIR/opensm.conf"
	start_daemon stderr -F opensm.conf -f sm.log
	wait_until 60 logged sm 'SUBNET UP'
	mv "$SIM_DIR/sm.log" "$SIM_DIR/old.log"
	kill -USR1 "$SIM_PID"
	wait_until 10 test -e "$SIM_DIR/sm.log"
	echo "routing_engine updn" >"$SIM_DIR/opensm.conf"
	kill -HUP "$SIM_PID"
	wait_until 20 logged sm 'routes computed (updn)'
	wait_until 20 live_tables_hold
}
