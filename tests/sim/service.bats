#!/usr/bin/env bats
# The daemon as systemd runs it, against a notify socket of our own.

load common

setup() {
	fabric fat-tree
	export NOTIFY_SOCKET=$SIM_DIR/notify
	python3 "$SOURCE_DIR/tests/sim/notify_socket.py" "$NOTIFY_SOCKET" >"$SIM_DIR/systemd.log" 3>&- &
	SIM_PIDS+=($!)
	wait_until 20 test -S "$NOTIFY_SOCKET"
}

# heard COUNT MESSAGE: at least that often.
heard() {
	(($(grep -c "^$2" "$SIM_DIR/systemd.log") >= $1))
}

# shellcheck disable=SC2153
cpu_ticks() {
	awk '{ print $14 + $15 }' "/proc/$SIM_PID/stat"
}

@test "it says when it is ready, reloading and stopping, and what it manages" {
	bring_up
	wait_until 20 heard 1 'STATUS=master, subnet up: 12 switches, 32 end ports, routed by ftree'
	kill -HUP "$SIM_PID"
	wait_until 20 heard 2 READY=1
	kill -TERM "$SIM_PID"
	wait "$SIM_PID"
	wait_until 20 heard 1 STOPPING=1
	[ "$(grep -v ^STATUS= "$SIM_DIR/systemd.log" | xargs)" = "READY=1 RELOADING=1 READY=1 STOPPING=1" ]
}

@test "after a reload that fails, it is ready again and still the master" {
	echo "sweep_interval 5" >"$SIM_DIR/opensm.conf"
	bring_up -F opensm.conf
	echo "sweep_interval soon" >"$SIM_DIR/opensm.conf"
	kill -HUP "$SIM_PID"
	wait_until 20 heard 2 READY=1
	logged sm 'opensm.conf.*soon'
	[[ $(SIM_HOST=$(id_of node00009) sim_run sminfo) == *SMINFO_MASTER* ]]
}

@test "it keeps feeding the watchdog, even with -s 0" {
	WATCHDOG_USEC=300000 bring_up -s 0
	wait_until 20 heard $(($(grep -c WATCHDOG=1 "$SIM_DIR/systemd.log") + 5)) WATCHDOG=1
}

@test "lines for the journal carry a priority and no time" {
	: >"$SIM_DIR/sm.log"
	JOURNAL_STREAM=$(stat -c %d:%i "$SIM_DIR/sm.log") bring_up
	sim_console "Unlink \"$(id_of leaf3)\"[6]"
	wait_until 20 logged sm '^<4>link .*leaf3.* is down'
	logged sm '^<5>SUBNET UP'
}

@test "JOURNAL_STREAM of another stream is ignored" {
	JOURNAL_STREAM=1:1 bring_up
	logged sm '^[0-9-]* [0-9:.]* SUBNET UP'
}

@test "a service waits for its port and says so once; by hand, it exits" {
	WATCHDOG_USEC=1500000 start_daemon sm --port absent0:1
	wait_until 20 heard 6 WATCHDOG=1
	heard 1 READY=1
	heard 1 'STATUS=there is no port absent0:1'
	[ "$(grep -c 'absent0:1.*waiting' "$SIM_DIR/sm.log")" -eq 1 ]
	kill -TERM "$SIM_PID"
	wait "$SIM_PID"

	unset NOTIFY_SOCKET
	run sim_run "$DAEMON" --port absent0:1 --state-dir state
	[ "$status" -eq 1 ]
	[[ $output == *"there is no port absent0:1"* ]]
}

@test "with its input at end of file, it sleeps" {
	bring_up -s 0
	[ "$(readlink "/proc/$SIM_PID/fd/0")" = /dev/null ]
	sleep 1
	local before
	before=$(cpu_ticks)
	sleep 2
	# A loop that spins takes up to 200 ticks.
	(($(cpu_ticks) - before < 10))
}

subnet_is_up() {
	"$IBSMCTL" status --state-dir "$SIM_DIR/sm" --json | jq -e ".subnet_up and $1" >/dev/null
}

@test "a log that nobody reads stops neither repairs nor the exit" {
	mkfifo "$SIM_DIR/pipe"
	exec 5<>"$SIM_DIR/pipe"
	dd if=/dev/zero of="$SIM_DIR/pipe" bs=1 oflag=nonblock 2>/dev/null || true
	start_daemon sm -f pipe
	wait_until 60 heard 1 'STATUS=master, subnet up: 12 switches'
	sim_console "Unlink \"$(id_of spine1)\""
	wait_until 20 subnet_is_up '.switches == 11'
	live_tables_hold
	kill -TERM "$SIM_PID"
	wait "$SIM_PID"
}

@test "without a free descriptor it still routes, and takes names beyond ASCII" {
	local guid
	guid=$("$IBSMCTL" nodes spine1 --topology "$TOPOLOGY" --json | jq -r '.nodes[0].guid')
	echo "$guid \"Rückgrat\"" >"$SIM_DIR/names"
	sim_console "Unlink \"$(id_of spine2)\""
	bring_up --node-name-map names
	local free=0
	while [ -L "/proc/$SIM_PID/fd/$free" ]; do ((++free)); done
	prlimit --pid "$SIM_PID" --nofile="$free":
	sim_console "Unlink \"$(id_of spine1)\""
	wait_until 20 logged sm 'Rückgrat.* is down'
	sim_console "ReLink \"$(id_of spine2)\""
	wait_until 20 logged sm 'switch "spine2".* is up'
	prlimit --pid "$SIM_PID" --nofile=1000:
	wait_until 20 subnet_is_up '.switches == 11'
	"$IBSMCTL" rebalance --state-dir "$SIM_DIR/sm"
	"$IBSMCTL" links spine2 --state-dir "$SIM_DIR/sm" --json | jq -e 'all(.links[]; .load > 0)'
}
