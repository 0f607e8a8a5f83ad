#!/usr/bin/env bats
# Two managers of ours on ibsim, and the standby's copy.

bats_require_minimum_version 1.5.0
load common

# ask DAEMON COMMAND...
ask() {
	"$IBSMCTL" "${@:2}" --state-dir "$SIM_DIR/$1"
}

# says DAEMON FILTER: of its status.
says() {
	ask "$1" status --json 2>/dev/null | jq -e "$2" >/dev/null
}

in_step() {
	local filter='.copy == {in_step: 1, changes_behind: 0, lag_us: 0}'
	says first "$filter" && says second "$filter"
}

# start_both [FLAG...]: the flags are the standby's alone. Sets MASTER_PID.
start_both() {
	# osmtest takes it for granted that no link is faster than 56 Gb/s.
	fabric fat-tree radix=6 speed=QDR
	printf '%s\n' 'm_key 0x5ec2e7' 'sm_key 0x5ec2e8' 'rebalance_delay 1' >"$SIM_DIR/keys.conf"
	SIM_HOST=$(id_of node00000) start_daemon first -F keys.conf -p 10
	MASTER_PID=$SIM_PID
	wait_until 30 logged first 'SUBNET UP'
	SIM_HOST=$(id_of node00017) start_daemon second -F keys.conf -p 5 "$@"
	wait_until 30 in_step
	SIM_HOST=$(id_of node00003)
	export SIM_HOST
}

port_lids() {
	sim_run ibnetdiscover -p | awk '{ print $4, $2 }' | sort -u
}

# Of the switches, and of some hosts.
tables() {
	local host
	port_lids
	sim_run dump_fts
	sim_run dump_fts -M
	for host in node00004 node00005 node00012 node00013; do
		sim_run smpquery pkeys "$(lid_of "$host")"
	done
}

lid_of() {
	sim_run ibnetdiscover -p | awk -v name="'$1 " '$1 == "CA" && index($0, "( " name) { print $2 }'
}

has_lid() {
	[[ $(lid_of "$1") == "$2" ]] && all_ports_active
}

@test "a killed master leaves its tenants, drains, groups and leases, and no table changes" {
	start_both
	local before lid members
	ask first tenant add blue --pkey 0x10 --ipoib node00004 node00009 node00012
	ask first tenant add red --pkey 0x11 node00005
	ask first drain spine1 --reason 'new firmware'
	sim_run osmtest -f m -M 2 -l osmtest.out >/dev/null
	SIM_HOST=$(id_of node00014) sim_run osmtest -f m -M 2 -l osmtest.out >/dev/null
	lid=$(lid_of node00009)
	sim_console "Clear \"$(id_of node00009)\""
	wait_until 30 says first '.hosts == 17 and .balance.state == "steady" and (.sweeping | not)'
	wait_until 30 in_step
	before=$(tables)
	members=$(ask first status --json | jq .sa.members)
	[[ $before == *0x8010* && $before == *0x8011* && $before == *0xc000* ]]

	kill -KILL "$MASTER_PID"
	wait_until 30 says second '.subnet_up and .balance.state == "steady"'
	[[ $(tables) == "$before" ]]
	says second ".smps.lft_blocks == 0 and .sa.members == $members and .missing_host_list == \"node00009\""
	says second '.drains | length == 1 and .[0].name == "spine1" and .[0].reason == "new firmware"'
	ask second drain --json | jq -e '.drains[0].in_force'

	sim_console "ReLink \"$(id_of node00009)\""
	wait_until 30 has_lid node00009 "$lid"
	[[ $(sim_run smpquery pkeys "$lid") == *0x8010* ]]
}

@test "both sides show the copy and the drift, and a handover lasts" {
	start_both --flap_hold 9
	local daemon
	for daemon in first second; do
		wait_until 30 says $daemon '[.managers[].config_drift] == ["", "flap_hold"]'
		run ask $daemon status
		[[ $output == *'is in step, '* && $output == *'differs in flap_hold'* ]]
		ask $daemon diag --json |
			jq -e '.findings[] | select(.check == "config_drift") | .cases[0].text | endswith("flap_hold")'
	done
	run -1 ask second handover
	run -1 ask second drain spine0
	[[ $output == *'ask the master'*node00000* ]]

	run -0 ask first handover
	[[ $output == node00017*'is master now'* ]]
	wait_until 30 says second .subnet_up
	ask second sweep
	wait_until 30 in_step
	says first '.state == "standby"'
	says second '.state == "master" and .smps.lft_blocks == 0'
}

@test "a backup of a running daemon restores it" {
	start_both
	local backup=$SIM_DIR/backup.db
	ask first tenant add blue --pkey 0x10 node00004
	ask first drain spine1
	run -2 ask first backup
	run -2 ask first backup -o "$SIM_DIR/first/fabric.db"
	run -2 ask first backup -o "$SIM_DIR/nowhere/backup.db"
	ask second backup -o "$backup"
	[[ $(stat -c %a "$backup") == 600 && $(echo "$backup"*) == "$backup" ]]
	kill -KILL "$SIM_PID" "$MASTER_PID"

	mkdir "$SIM_DIR/third"
	cp "$backup" "$SIM_DIR/third/fabric.db"
	SIM_HOST=$(id_of node00008) start_daemon third -F keys.conf
	wait_until 90 says third '.subnet_up and .drains[0].name == "spine1"'
	[[ $(ask third partitions) == *blue* ]]
}
