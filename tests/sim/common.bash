# shellcheck shell=bash
# Shared by the tests that run on ibsim. OpenSM's programs, which tests/run unpacks, are on PATH.

# shellcheck source=etc/simulator.sh
source "$SOURCE_DIR/etc/simulator.sh"

DAEMON=$BUILD_DIR/sbin/opensm-lite
IBSMCTL=$BUILD_DIR/bin/ibsmctl
export DAEMON IBSMCTL
# The shim reads past the end of its own buffer, and is loaded ahead of a sanitizer's runtime.
export ASAN_OPTIONS=suppressions=$SOURCE_DIR/tests/sim/asan.supp:verify_asan_link_order=0

# fabric SHAPE [KEY=VALUE...]: generates $TOPOLOGY and starts ibsim on it.
fabric() {
	TOPOLOGY=$BATS_TEST_TMPDIR/fabric.topo
	"$IBSMCTL" gen "$@" >"$TOPOLOGY"
	sim_start "$TOPOLOGY" "$BATS_TEST_TMPDIR"
}

# id_of DESCRIPTION-PREFIX: ibsim's name for that node, for SIM_HOST and the console.
id_of() {
	awk -F'"' -v name="$1" '/^(Switch|Ca|Rt)/ && ($4 == name || index($4, name " ") == 1) { print $2; exit }' "$TOPOLOGY"
}

# logged NAME TEXT
logged() {
	grep -q -- "$2" "$SIM_DIR/$1.log"
}

# start_daemon NAME [FLAG...]: its log is NAME.log, and its state folder is NAME. Sets SIM_PID.
start_daemon() {
	local name=$1
	shift
	sim_spawn "$name" "$DAEMON" --state-dir "$name" "$@"
}

# bring_up [FLAG...]: starts the daemon "sm" and waits for the subnet.
bring_up() {
	start_daemon sm "$@"
	wait_until 60 logged sm 'SUBNET UP'
}

# start_opensm NAME [FLAG...]: its log is NAME.log. Sets SIM_PID.
start_opensm() {
	local name=$1
	shift
	sim_spawn "$name" opensm -f stdout -d2 --dump_files_dir . "$@"
}

all_ports_active() {
	local links
	links=$(sim_run iblinkinfo) && [[ $links == *Active/* && $links != *Initialize/* && $links != *Armed/* ]]
}

# Reads the topology and the tables back with the stock tools, and proves them.
live_tables_hold() {
	sim_run ibnetdiscover >"$SIM_DIR/live.topo" &&
		sim_run dump_fts >"$SIM_DIR/live.lfts" &&
		"$IBSMCTL" check "$SIM_DIR/live.topo" --lfts "$SIM_DIR/live.lfts"
}

teardown() {
	sim_stop
	if [[ -z ${BATS_TEST_COMPLETED:-} && -n ${SIM_DIR:-} ]]; then
		tail -n 30 "$SIM_DIR"/*.log
	fi
}
