#!/usr/bin/env bats

bats_require_minimum_version 1.5.0
load common

# findings COMMAND...: the checks that found something, with commas between.
findings() {
	"$@" --json 2>/dev/null | jq -r '[.findings[].check] | join(",")'
}

finds() {
	local expected=$1
	shift
	[[ $(findings "$@") == "$expected" ]]
}

@test "the daemon and a scan agree on a sound tree and on a pulled cable" {
	fabric fat-tree radix=8
	bring_up
	local daemon=("$IBSMCTL" diag --state-dir "$SIM_DIR/sm") scan=(sim_run "$IBSMCTL" diag --scan)
	run -0 "${daemon[@]}"
	[[ $output == *master*"Verdict   healthy" ]]
	SIM_HOST=$(id_of node00009) run -0 "${scan[@]}"
	[[ $output == *master*"Unchecked flapping"*"Verdict   healthy; not judged: virtual lanes" ]]

	sim_console "Unlink \"$(id_of leaf3)\"[6]"
	wait_until 20 finds missing "${daemon[@]}"
	SIM_HOST=$(id_of node00009) finds missing_cable "${scan[@]}"
	finds missing,plan_missing "${daemon[@]}" --expect "$TOPOLOGY"
	SIM_HOST=$(id_of node00009) finds plan_missing "${scan[@]}" --expect "$TOPOLOGY"
	"$IBSMCTL" report --state-dir "$SIM_DIR/sm" --json -o "$BATS_TEST_TMPDIR/page" | jq -e '.picture.engine == "ftree"'
}

@test "the daemon finds rising errors" {
	fabric fat-tree radix=4
	bring_up --counter_interval 1
	local daemon=("$IBSMCTL" diag --state-dir "$SIM_DIR/sm")
	polled() { "${daemon[@]}" --json | jq -e '.checked | index("error_counters")'; }
	wait_until 20 polled
	sim_console "PerformanceSet \"$(id_of leaf1)\"[3] PortCounters.SymbolErrorCounter=700"
	wait_until 20 finds error_counters "${daemon[@]}"
	run -1 "${daemon[@]}"
	[[ $output == *'"leaf1"'*'port 3'*'symbol_errors +700'* ]]
}

@test "full counters, and counters that cannot be read, are never healthy" {
	fabric fat-tree radix=4
	bring_up -s 0
	local daemon=("$IBSMCTL" diag --state-dir "$SIM_DIR/sm") scan=(sim_run "$IBSMCTL" diag --scan)
	says_of() { [[ $("${@:2}") == *$1* ]]; }
	sim_console "PerformanceSet \"$(id_of leaf1)\"[3] PortCounters.SymbolErrorCounter=65535"
	sim_console "Error \"$(id_of node00006)\"[1] 100 18"
	local findings='found full*"leaf1"*symbol_errors*could not be read*node00006'
	SIM_HOST=$(id_of node00001) wait_until 20 says_of "$findings" "${scan[@]}"
	kill "$SIM_PID"
	wait "$SIM_PID"
	bring_up --counter_interval 1
	wait_until 20 says_of "$findings" "${daemon[@]}"
}

@test "the history of a host's errors goes by its name while it is away, also after a restart" {
	fabric fat-tree radix=4
	sim_console "PerformanceSet \"$(id_of node00005)\"[1] PortCounters.SymbolErrorCounter=7"
	bring_up --counter_interval 1
	recorded() {
		"$IBSMCTL" counters "$@" --since 1h --json --state-dir "$SIM_DIR/sm" |
			jq -e '.samples | length == 1 and .[0].total == 7 and .[0].at.name == "node00005 mlx5_0"'
	}
	wait_until 20 recorded node00005
	sim_console "Unlink \"$(id_of node00005)\""
	wait_until 20 logged sm 'node00005'
	recorded node00005
	kill "$SIM_PID"
	wait "$SIM_PID"
	bring_up
	run -2 "$IBSMCTL" nodes node00005 --state-dir "$SIM_DIR/sm"
	recorded node00005:1
	recorded
}

@test "a scan finds the credit loop that OpenSM installs on a ring" {
	fabric ring switches=7
	start_opensm opensm
	wait_until 60 all_ports_active
	SIM_HOST=$(id_of node00005) run -1 sim_run "$IBSMCTL" diag --scan
	[[ $output == *master*"error: The routes have a credit loop"*"back to the start"* ]]
	[[ $output == *"1 error, 0 warnings; not judged: virtual lanes" ]]
}

@test "a loop is only a warning where the manager spreads paths over SLs" {
	fabric ring switches=7
	start_opensm opensm -R dfsssp -Q
	wait_until 60 all_ports_active
	SIM_HOST=$(id_of node00005) run -0 sim_run "$IBSMCTL" diag --scan
	[[ $output == *"warning: The routes have a credit loop on one virtual lane"* ]]
}

@test "a scan leaves a fabric without a manager as it is" {
	fabric fat-tree radix=4
	finds managers,port_not_active sim_run "$IBSMCTL" diag --scan
	run sim_run iblinkinfo
	[[ $output == *Initialize/* && $output != *Active/* && $output != *Armed/* ]]
}

@test "no output lands on a file that the daemon or a scan depends on" {
	fabric fat-tree radix=4
	bring_up
	cd "$SIM_DIR"
	echo '0x1 "one"' >names
	echo 'Default=0x7fff, ipoib: ALL=full;' >partitions.conf
	echo 'partition_config_file partitions.conf' >opensm.conf
	for file in sm/fabric.db sm/fabric.db-wal names; do
		for command in save report; do
			run -2 "$IBSMCTL" "$command" --state-dir sm --node-name-map names -o "$file"
			[[ $output == *"$file is an input"* ]]
		done
	done
	for file in opensm.conf partitions.conf names; do
		run -2 sim_run "$IBSMCTL" report --scan -F opensm.conf --node-name-map names -o "$file"
		[[ $output == *"$file is an input"* ]]
	done
	ln -s sm/fabric.db copy.db
	run -2 "$IBSMCTL" save --topology copy.db -o sm/fabric.db-wal
	run -2 "$IBSMCTL" save --state-dir sm --at 0s -o copy.db
	[[ $output == *"copy.db is an input"* ]]
}
