#!/usr/bin/env bats
# Daemons in folders that are named after their ports, as opensm-lite@.service runs them.

load ../cli/common
load common

guid_of() {
	ibsmctl nodes "$1" --topology "$TOPOLOGY" --json | jq -r '.nodes[0].addresses[0].port_guid'
}

# start HOST FOLDER [FLAG...]: it has become master or standby when this returns.
start() {
	SIM_HOST=$(id_of "$1") sim_spawn "$1" "$DAEMON" --state-dir "$2" "${@:3}"
	wait_until 60 logged "$1" 'SUBNET UP\|standby'
}

stop() {
	kill "-${1:-TERM}" "$SIM_PID"
	wait "$SIM_PID" || true
}

drained() {
	ibsmctl status --state-dir "$1" --json | jq -r '[.drains[].name] | join(" ")'
}

lid_of() {
	ibsmctl nodes "$1" --state-dir "$2" --json | jq '.nodes[0].addresses[0].lid'
}

@test "an instance takes over the leases and drains of the single unit, even of a killed one" {
	fabric fat-tree radix=4
	local guid
	guid=$(guid_of node00001)
	sim_console "Baselid \"$(id_of node00005)\"[1] 77"
	start node00001 top
	ibsmctl drain spine0 --state-dir top
	stop KILL
	sim_console "Clear \"$(id_of node00005)\""
	sim_console "ReLink \"$(id_of node00005)\""

	start node00001 top/ibsim0:1
	logged node00001 'took over .* top/fabric.db'
	[ "$(drained top/ibsim0:1) $(lid_of node00005 top/ibsim0:1)" = "spine0 77" ]
	[ "$(stat -c %a top/ibsim0:1/fabric.db)" = 600 ]
	ibsmctl undrain spine0 --state-dir top/ibsim0:1
	ibsmctl drain spine1 --state-dir top/ibsim0:1
	stop

	# Under another name of the port, the later database counts; a folder that is there stays.
	start node00001 "top/$guid"
	[ "$(drained "top/$guid")" = spine1 ]
	ibsmctl undrain spine1 --state-dir "top/$guid"
	stop
	start node00001 top/ibsim0:1
	[ "$(drained top/ibsim0:1)" = spine1 ]
}

@test "it takes nothing from another subnet, and no other folder takes anything" {
	fabric fat-tree radix=4
	start node00001 top
	ibsmctl drain spine0 --state-dir top
	stop
	start node00001 top/trial
	[ "$(drained top/trial)" = "" ]
	stop
	sqlite3 top/fabric.db "DELETE FROM leases WHERE port_guid = '$(guid_of node00001)'"
	start node00001 top/ibsim0:1
	[ "$(drained top/ibsim0:1)" = "" ]
}

@test "--port chooses among the daemons, and finds the history of one that is stopped" {
	fabric fat-tree radix=4
	local first second
	first=$(guid_of node00001) second=$(guid_of node00002)
	start node00001 top -p 5
	start node00002 "top/$second"
	run -0 ibsmctl status --state-dir top --port "$first" --json
	holds ".state == \"master\" and .port_guid == \"$first\""
	run -0 ibsmctl status --state-dir top --port "${second#0x}" --json
	holds '.state == "standby"'
	run -0 ibsmctl diag --state-dir top --port "$first" --json
	holds '.checked | index("unmanaged_port")'
	# Under ibsim, all ports have the same name.
	run -2 ibsmctl sweep --state-dir top --port ibsim0:1
	says 'names no single daemon'
	run -2 ibsmctl sweep --state-dir top --port absent0:1
	says 'names no single daemon'
	stop
	run -0 ibsmctl events --state-dir top --port "$second"
	says standby
}

@test "two hosts back to back hear of no engine and no routes, and the standby of no groups" {
	printf 'Hca 1 "A"\n[1] "B"[1]\n\nHca 1 "B"\n[1] "A"[1]\n' >two.net
	sim_start two.net "$BATS_TEST_TMPDIR"
	bring_up
	logged sm 'SUBNET UP: 0 switches, 2 end ports, back to back'
	SIM_HOST=B start_daemon other
	wait_until 60 logged other standby
	for folder in sm other; do
		run -0 ibsmctl diag --state-dir $folder
		[[ $output == *"Verdict   healthy" && $output != *routes* ]]
		run -0 ibsmctl status --state-dir $folder
		says 'Engine    none is needed without a switch'
	done
	run -1 grep none sm.log
	run -0 ibsmctl groups --state-dir other
	says "the master's"
}
