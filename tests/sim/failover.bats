#!/usr/bin/env bats
# Two managers on ibsim: ours on both sides, and OpenSM on either.

bats_require_minimum_version 1.5.0
load common

setup() {
	fabric fat-tree radix=4
	FIRST=$(id_of node00000)
	SECOND=$(id_of node00007)
	OBSERVER=$(id_of node00003)
}

port_lids() {
	SIM_HOST=$OBSERVER sim_run ibnetdiscover -p | awk '{ print $4, $2 }' | sort -u
}

# master_has PRIORITY: asks the manager that a third host's port points to.
master_has() {
	[[ $(SIM_HOST=$OBSERVER SIM_TIMEOUT=5 sim_run sminfo 2>&1) == *"priority $1 state 3 SMINFO_MASTER"* ]]
}

# in_state NAME STATE
in_state() {
	[[ $(grep -o 'now [a-z ]*:' "$SIM_DIR/$1.log" | tail -n 1) == "now $2:" ]]
}

# ours NAME HOST PRIORITY STATE
ours() {
	SIM_HOST=$2 start_daemon "$1" -p "$3"
	wait_until 30 in_state "$1" "$4"
	# A master hands over only once the subnet is up. An OpenSM that has to wait for that sends a
	# trap, and then hangs, because ibsim drops the TrapRepress and has no timeouts.
	[[ $4 != master ]] || wait_until 30 logged "$1" 'SUBNET UP'
}

# theirs HOST PRIORITY LOG-TEXT
theirs() {
	printf '%s\n' 'sminfo_polling_timeout 500' 'polling_retry_number 2' >"$SIM_DIR/opensm.conf"
	SIM_HOST=$1 start_opensm opensm -F opensm.conf -p "$2"
	wait_until 30 logged opensm "$3"
}

# note_fabric PRIORITY: once that master has brought it up.
note_fabric() {
	wait_until 30 master_has "$1"
	SIM_HOST=$OBSERVER wait_until 30 all_ports_active
	LIDS=$(port_lids)
	[[ $(wc -l <<<"$LIDS") -eq 14 ]]
}

# passed_to PRIORITY
passed_to() {
	wait_until 30 master_has "$1"
	SIM_HOST=$OBSERVER all_ports_active
	[[ $(port_lids) == "$LIDS" ]]
}

@test "a standby takes over from a killed master, which takes the fabric back" {
	ours first "$FIRST" 10 master
	local master=$SIM_PID
	note_fabric 10
	ours second "$SECOND" 5 standby
	kill -KILL "$master"
	passed_to 5

	SIM_HOST=$(id_of node00001) start_daemon first -p 10
	passed_to 10
	in_state second standby
}

# standby_misses_the_leaf: diag finds it gone, where the plan has it.
standby_misses_the_leaf() {
	"$IBSMCTL" diag --state-dir "$SIM_DIR/second" --expect "$TOPOLOGY" >"$SIM_DIR/diag"
	(($? == 1)) && grep -q leaf2 "$SIM_DIR/diag"
}

@test "a standby looks at the fabric before it answers" {
	ours first "$FIRST" 10 master
	note_fabric 10
	ours second "$SECOND" 5 standby
	wait_until 30 "$IBSMCTL" diag --state-dir "$SIM_DIR/second" --expect "$TOPOLOGY"
	sim_console "Unlink \"$(id_of leaf2)\""
	wait_until 30 standby_misses_the_leaf
	in_state second standby
	sim_console "Unlink \"$SECOND\""
	wait_until 30 logged second 'has no link'
	for _ in 1 2 3; do
		run -1 "$IBSMCTL" links --state-dir "$SIM_DIR/second"
	done
}

@test "a clean stop hands over" {
	ours first "$FIRST" 10 master
	local master=$SIM_PID
	note_fabric 10
	ours second "$SECOND" 5 standby
	sleep 1
	kill -TERM "$master"
	wait "$master"
	logged second 'handed over'
	passed_to 5
}

@test "we stand by for OpenSM, and take over when it is killed" {
	theirs "$FIRST" 10 'SUBNET UP'
	local master=$SIM_PID
	note_fabric 10
	ours sm "$SECOND" 5 standby
	logged sm 'our configuration is not in force'
	kill -KILL "$master"
	passed_to 5
	wait_until 30 logged sm 'SUBNET UP'
	SIM_HOST=$OBSERVER live_tables_hold
}

@test "we bear with a stopped OpenSM, also when we start beside it" {
	theirs "$FIRST" 10 'SUBNET UP'
	local master=$SIM_PID
	note_fabric 10
	ours sm "$SECOND" 5 standby
	kill -STOP "$master"
	wait_until 30 logged sm 'still says IsSM'
	ours late "$(id_of node00005)" 7 standby
	sleep 6
	kill -CONT "$master"
	passed_to 10
	run ! logged sm 'now master'
	run ! logged late 'now master'
}

@test "a reload to a higher priority has an idle OpenSM hand over" {
	SIM_HOST=$FIRST start_opensm opensm -p 5 -s 0
	note_fabric 5
	echo 'sm_priority 1' >"$SIM_DIR/sm.conf"
	SIM_HOST=$SECOND start_daemon sm -F sm.conf
	wait_until 30 in_state sm standby
	sleep 1
	echo 'sm_priority 10' >"$SIM_DIR/sm.conf"
	kill -HUP "$SIM_PID"
	passed_to 10
	logged sm 'handed over'
}

@test "with sm_key 0 we stand by for OpenSM, whatever our rank" {
	theirs "$FIRST" 5 'SUBNET UP'
	note_fabric 5
	SIM_HOST=$SECOND start_daemon sm -p 10 --sm_key 0
	wait_until 30 in_state sm standby
	run ! logged sm 'now master'
}

@test "OpenSM hands over to us, and we hand back when we stop" {
	theirs "$FIRST" 5 'SUBNET UP'
	note_fabric 5
	ours sm "$SECOND" 10 master
	passed_to 10
	wait_until 30 logged opensm 'Entering STANDBY'
	wait_until 30 logged sm 'SUBNET UP'
	kill -TERM "$SIM_PID"
	wait "$SIM_PID"
	passed_to 5
	run ! logged sm 'the handover'
	run ! logged opensm 'ERR 2F'
}

@test "we hand over to a better OpenSM" {
	ours sm "$FIRST" 5 master
	note_fabric 5
	theirs "$SECOND" 10 'SUBNET UP'
	passed_to 10
	in_state sm standby
	logged sm 'handing over'
}

@test "OpenSM stands by for us, and takes over when we are killed" {
	ours sm "$FIRST" 10 master
	local master=$SIM_PID
	note_fabric 10
	theirs "$SECOND" 5 'Entering STANDBY'
	sleep 2
	run ! logged opensm 'Entering MASTER'
	kill -KILL "$master"
	passed_to 5
}

# The second manager's leaf leaves the fabric, and returns once both sides have a master.
split_and_merge() {
	local leaf port
	leaf=$(id_of leaf3)
	# Managers that have just met ask each other at once, and then every half second. On ibsim,
	# OpenSM waits for ever for an answer that the split cuts off, so split between two polls.
	sleep 0.25
	for port in 3 4; do sim_console "Unlink \"$leaf\"[$port]"; done
	wait_until 30 "$@"
	for port in 3 4; do sim_console "ReLink \"$leaf\"[$port]"; done
	SIM_HOST=$OBSERVER wait_until 30 whole_again
}

whole_again() {
	[[ $(port_lids) == "$LIDS" ]] && all_ports_active
}

@test "after a split, a lesser OpenSM yields to us" {
	ours sm "$FIRST" 10 master
	note_fabric 10
	theirs "$SECOND" 5 'Entering STANDBY'
	split_and_merge logged opensm 'SUBNET UP'
	OBSERVER=$(id_of node00006) wait_until 30 master_has 10
	passed_to 10
	in_state sm master
}

@test "after a split, we yield to a better OpenSM" {
	theirs "$FIRST" 10 'SUBNET UP'
	note_fabric 10
	ours sm "$SECOND" 5 standby
	split_and_merge logged sm 'SUBNET UP'
	OBSERVER=$(id_of node00006) wait_until 30 master_has 10
	passed_to 10
	in_state sm standby
}
