#!/usr/bin/env bats
# ibsmctl and Prometheus against the daemon on ibsim.
# shellcheck disable=SC2153 # SIM_PID is set by bring_up

load ../cli/common
load common

ask() {
	"$IBSMCTL" "$@" --state-dir "$SIM_DIR/sm"
}

# answers JQ-EXPRESSION COMMAND...
answers() {
	ask "${@:2}" --json | jq -e "$1" >/dev/null
}

a_link_is_down() {
	[[ $(sim_run iblinkinfo) == *Down/* ]]
}

# Sets METRICS to the port.
bring_up_polling() {
	METRICS=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	printf 'counter_interval 1\nmetrics_listen %s\n' "$METRICS" >"$SIM_DIR/conf"
	bring_up -F conf "$@"
}

scrape() {
	curl -fsS --noproxy '*' --max-time 20 "http://127.0.0.1:$METRICS$1"
}

@test "the daemon answers as its saved fabric does, and as the switches do" {
	fabric fat-tree radix=4
	bring_up
	answers '.state == "master" and .subnet_up and .engine == "ftree" and .asked == "auto" and .end_ports == 8' status
	ask save >saved.topo
	run -0 "$IBSMCTL" diff "$TOPOLOGY" saved.topo
	for query in nodes 'trace node00001 node00006' 'partitions --members'; do
		read -ra words <<<"$query"
		diff <(ask "${words[@]}") <("$IBSMCTL" "${words[@]}" --topology saved.topo)
	done
	answers '[.links[].state] | length == 16 and unique == ["active"]' links
	run -0 ask trace node00001 node00006 --json
	local lids
	read -ra lids < <(jq -r '"\(.from.lid) \(.to.lid)"' <<<"$output")
	diff <(jq -r '.forward.hops[].from.port' <<<"$output") <(sim_run ibtracert "${lids[@]}" | sed -n 's/^\[\([0-9]*\)\] ->.*/\1/p')
}

@test "the asker's name map names things, for that asker alone" {
	fabric fat-tree radix=4
	bring_up
	echo "$(ask nodes spine1 --json | jq -r '.nodes[0].guid') \"core-b\"" >map
	answers '.links | length == 4 and .[0].from.name == "core-b"' links core-b --node-name-map map
	run -2 ask links core-b
	run -0 ask drain core-b --node-name-map map
	run -0 ask events --node-name-map map
	says 'core-b: drain'
}

@test "a drain moves the routes, survives kill -9, and is undone after unplugging" {
	fabric fat-tree radix=6
	bring_up -s 0
	run -1 ask drain leaf1
	says "cut off 3 host ports"
	ask drain spine2
	ask drain leaf3--spine0
	answers '[.links[] | .drained, .load + .load_back] | unique == [true, 0]' links spine2 leaf3--spine0
	live_tables_hold
	kill -KILL "$SIM_PID"
	wait "$SIM_PID" || true
	run -2 ask status
	says "no daemon runs"
	bring_up -s 0
	answers '.drains | length == 2' drain
	sim_console "Unlink \"$(id_of spine2)\""
	sim_console "Unlink \"$(id_of spine0)\"[4]"
	wait_until 20 answers '.switches == 8 and .cables == 29' status
	ask undrain spine2
	ask undrain spine0:4
	answers '.drains == []' status
	run -1 ask undrain spine1
	kill "$SIM_PID"
	wait "$SIM_PID"
	[ ! -e "$SIM_DIR/sm/control.sock" ]
}

@test "a reload whose engine hangs holds up no query, and not the exit" {
	fabric ring switches=7
	: >conf
	bring_up -s 0 -F conf --lmc 1
	printf 'routing_engine %s\nengine_options fault=hang\nengine_timeout 3600000\n' \
		"$BUILD_DIR/tests/abi/dateline.so" >conf
	kill -HUP "$SIM_PID"
	wait_until 20 logged sm 'dateline: going'
	engine=$(pgrep -P "$SIM_PID")
	answers '.nodes | length > 7' nodes
	answers '.links | length > 7' links
	answers '.engine != "dateline"' status
	kill "$SIM_PID"
	wait_until 20 test ! -e "/proc/$SIM_PID" -a ! -e "/proc/$engine"
	wait "$SIM_PID"
}

@test "reload is whole or nothing, and sweep finds what no trap told" {
	fabric fat-tree radix=4
	echo 'sweep_on_trap FALSE' >conf
	bring_up -s 0 -F conf
	printf 'routing_engine updn\nsm_priority high\n' >conf
	run -1 ask reload
	says conf:2
	answers '.engine == "ftree"' status
	printf 'routing_engine updn\nsweep_on_trap FALSE\n' >conf
	ask reload
	sim_console "Unlink \"$(id_of leaf2)\"[3]"
	wait_until 20 a_link_is_down
	ask sweep
	answers '.engine == "updn" and .cables == 15' status
}

# shellcheck disable=SC2030 # teardown runs within the test
@test "events are followed, and outlive the daemon" {
	fabric fat-tree radix=4
	bring_up
	timeout 60 "$IBSMCTL" events --follow --json --state-dir sm >followed 3>&- &
	SIM_PIDS+=($!)
	local follower=$!
	wait_until 20 grep -q subnet_up followed
	sim_console "Unlink \"$(id_of leaf2)\"[3]"
	wait_until 20 grep -q link_down followed
	kill "$follower"
	jq -se '[.[].id] == [range(1; length + 1)]' followed
	answers '.events == []' events --since 2999-01-01
	answers '.events == []' events --until 2001-01-01
	kill "$SIM_PID"
	wait "$SIM_PID"
	answers '.events[0].id == 1 and any(.events[]; .kind == "link_down")' events
	run -0 "$IBSMCTL" events --since 1h --topology sm/fabric.db
	says link_down
}

@test "another user may ask, and may change nothing" {
	((EUID == 0)) || skip "only root can act as another user"
	fabric fat-tree radix=4
	bring_up
	cp "$IBSMCTL" sm/ibsmctl
	cd sm
	local guest=(setpriv --reuid=65534 --regid=65534 --clear-groups ./ibsmctl)
	for query in status links events drain save; do
		run -0 "${guest[@]}" "$query" --state-dir .
	done
	cp -r "$BUILD_DIR/lib/opensm-lite" engines
	run -0 env OPENSM_LITE_ENGINE_DIR=./engines "${guest[@]}" route --fail spine0 --state-dir .
	says "cabling alone" "permission denied" "repaired"
	for change in sweep reload 'drain spine0' 'undrain spine0'; do
		read -ra words <<<"$change"
		run -2 "${guest[@]}" "${words[@]}" --state-dir .
		says "permission denied"
	done
	answers '.drains == []' status
}

exports() {
	scrape /metrics >page && grep -q "^# TYPE $1 " page
}

@test "counters reach ibsmctl, the history and Prometheus, whatever a node is called" {
	fabric fat-tree radix=4
	printf '%s "=<b>\\{x}\033[2J"\n' "$("$IBSMCTL" nodes leaf1 --topology "$TOPOLOGY" --json | jq -r '.nodes[0].guid')" >map
	bring_up_polling --node-name-map map
	wait_until 20 answers '.polled_ports == 32 and .ports == []' counters
	sim_console "PerformanceSet \"$(id_of leaf1)\"[2] PortCounters.SymbolErrorCounter=7"
	wait_until 20 answers '.ports | length == 1 and .[0].port == 2 and .[0].recent == {symbol_errors: 7}' counters
	run -0 ask counters
	says '=<b>\{x}?[2J:2' 'symbol_errors 7 (+7)'
	wait_until 20 answers '.samples | length == 1 and .[0].total == 7' counters '=*:2' --since 1h
	scrape /metrics >page
	promtool check metrics <page
	grep -F 'opensm_lite_port_symbol_errors_total{node="=<b>\\{x}?[2J",' page | grep -q 'port="2"} 7$'
	grep -qx 'opensm_lite_subnet_up 1' page
	grep -q '^opensm_lite_info{.*engine="ftree"' page
	run -22 scrape /other
	mapfile -t used < <(grep -oh 'opensm_lite_[a-z_]*' "$SOURCE_DIR"/etc/{prometheus-alerts.yml,grafana-dashboard.json} | sort -u)
	((${#used[@]} > 10))
	for metric in "${used[@]}"; do
		wait_until 30 exports "$metric"
	done
}

@test "a host's counters and its name outlast its absence" {
	fabric fat-tree radix=4
	bring_up_polling
	local host rounds
	host=$(id_of node00005)
	wait_until 20 answers '.polled_ports == 32' counters
	sim_console "PerformanceSet \"$host\"[1] PortCounters.SymbolErrorCounter=40000"
	wait_until 20 answers '.ports[0].recent.symbol_errors == 40000' counters node00005
	sim_console "Unlink \"$host\""
	wait_until 20 answers '.end_ports == 7' status
	rounds=$(ask status --json | jq .counters.rounds)
	wait_until 20 answers ".counters.rounds >= $rounds + 3" status
	answers '.ports[0] | .totals.symbol_errors == 40000 and .peer == null' counters node00005
	run -1 ask diag
	says node00005 'symbol_errors +40000'
	sim_console "ReLink \"$host\""
	wait_until 20 answers '.polled_ports == 32' counters
	answers '.ports[0] | .totals.symbol_errors == 40000 and .recent.symbol_errors == 40000' counters node00005
}

# replay STATUS-FILE: a stand-in for the daemon, since a sweep on ibsim is too short to be met.
# shellcheck disable=SC2031 # it runs within the test
replay() {
	mkdir -p stand-in
	rm -f stand-in/control.sock
	timeout 20 python3 -c '
import socket, sys
server = socket.create_server("stand-in/control.sock", family=socket.AF_UNIX)
client = server.accept()[0]
client.makefile().readline()
client.sendall(open(sys.argv[1], "rb").read())' "$1" 3>&- &
	SIM_PIDS+=($!)
	wait_until 20 test -S stand-in/control.sock
}

@test "status excuses an incomplete subnet in the first bring-up, and in no later sweep" {
	fabric fat-tree radix=4
	bring_up
	sim_console "Error \"$(id_of node00005)\"[1] 100"
	run ask sweep
	wait_until 30 answers '.subnet_up == false' status
	run -1 ask status --json
	jq -c '{version: 1, result: (.sweeping = true)}' <<<"$output" >later
	jq -c '.result.subnet_state = "configuring"' later >first
	replay later
	run -1 "$IBSMCTL" status --state-dir stand-in
	says "subnet incomplete"
	replay first
	run -0 "$IBSMCTL" status --state-dir stand-in
	says "bringing the subnet up"
}

@test "idle and garbled connections do not keep a scrape out, or the daemon from stopping" {
	fabric fat-tree radix=4
	bring_up_polling
	local i descriptor before
	before=$(find "/proc/$SIM_PID/fd" -type l | wc -l)
	for i in {1..40}; do
		exec {descriptor}<>"/dev/tcp/127.0.0.1/$METRICS"
		((i % 3)) || printf 'GET /metrics HTTP/1.1\r\n\r\n' >&"$descriptor"
		((i % 7)) || printf '\377\0\r\n\r\n' >&"$descriptor"
	done
	scrape /metrics | grep -qx 'opensm_lite_switches 6'
	(($(find "/proc/$SIM_PID/fd" -type l | wc -l) <= before + 10))
	kill "$SIM_PID"
	wait "$SIM_PID"
}

@test "a standby polls nothing and says what is not in force; a reload stops the master's polling" {
	fabric fat-tree radix=4
	bring_up_polling -p 9
	SIM_HOST=$(id_of node00006) start_daemon standby
	wait_until 20 answers '[.managers[].state] == ["master", "standby"]' status
	wait_until 20 logged standby 'now standby'
	run -0 "$IBSMCTL" status --state-dir standby
	says "not in force" "node00000 mlx5_0"
	wait_until 20 logged sm 'is in step'
	run -1 "$IBSMCTL" drain spine0 --state-dir standby
	says "ask the master"
	wait_until 20 answers '.counters.rounds >= 2' status
	run -0 "$IBSMCTL" status --state-dir standby --json
	holds '.counters | .polling == false and .queries == 0'
	sed -i 's/counter_interval 1/counter_interval 0/' conf
	ask reload
	wait_until 20 answers '.polling == false' counters
}

@test "rebalance does what its dry run says, and the status, the metrics and the events follow" {
	fabric fat-tree radix=8
	sim_console "Unlink \"$(id_of spine2)\""
	bring_up_polling --rebalance_delay 0
	sim_console "ReLink \"$(id_of spine2)\""
	wait_until 20 answers '.switches == 12 and .subnet_up and (.sweeping | not)' status
	run -0 ask rebalance --dry-run --json
	local forecast=$output
	jq -e '.before.max_load > 28 and .after.max_load == 28 and .blocks > 0' <<<"$forecast"
	run -0 ask rebalance --dry-run
	says 'would be written'
	diff <(ask rebalance --json) - <<<"$forecast"
	live_tables_hold
	answers '.balance | .state == "steady" and .distance == 1 and .installed == .fresh' status
	answers '[.events[].kind | select(startswith("rebalance"))] == ["rebalance", "rebalanced"]' events
	run -0 ask status
	says 'max_load 28 (1.00x'
	run -0 scrape /metrics
	says 'opensm_lite_routing_distance 1'
	says 'opensm_lite_rebalances_total 1'
	answers '.blocks == 0 and .before == .after' rebalance
}
