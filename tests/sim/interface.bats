#!/usr/bin/env bats
# Scripts rely on the JSON members, their types, the exit statuses and the metrics. More may be added.

load ../cli/common
load common

ask() {
	"$IBSMCTL" "$@" --state-dir sm --json
}

has_samples() {
	ask counters --since 1h | jq -e '.samples != []' >/dev/null && ask counters | jq -e '.ports[0].recent != {}' >/dev/null
}

# A line for each member and for the exit status.
describe() {
	local answer status=0
	answer=$(ask "$@") || status=$?
	echo "$* exits $status"
	jq -r --arg command "$*" 'paths(type | . != "object" and . != "array") as $path
		| "\($command) \($path | map(strings) | join(".")) \(getpath($path) | type)"' <<<"$answer"
}

describe_all() {
	describe drain spine0
	describe drain leaf1:4
	describe drain leaf1
	for query in status nodes 'nodes nothing' links 'trace node00001 node00006' groups 'partitions --members' \
		counters 'counters --since 1h' events drain diag 'diag --expect plan.topo' report \
		'traffic node00001 node00006' 'trace node00001 node00006 --at now' wait 'forget --all' sweep reload handover 'backup -o backup.db' 'undrain spine0'; do
		read -ra words <<<"$query"
		describe "${words[@]}"
	done
	describe tenant add blue --pkey 0x10 node00001
	describe tenant remove blue
	curl -fsS --noproxy '*' "http://127.0.0.1:$1/metrics" | sed -E '/^# HELP/d; s/="[^"]*"//g; /^#/!s/ [^ ]*$//'
}

@test "every member of the JSON, every exit status and every metric is as released" {
	local port
	port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	fabric fat-tree radix=6
	"$IBSMCTL" gen fat-tree radix=6 failed=1 >plan.topo
	bring_up --counter_interval 1 --metrics_listen "$port" --m_key 77 --sm_key 78
	polled() { ask counters | jq -e '.polled_ports > 0' >/dev/null; }
	wait_until 20 polled
	sim_console "PerformanceSet \"$(id_of leaf1)\"[2] PortCounters.SymbolErrorCounter=700"
	wait_until 20 has_samples
	describe_all "$port" | LC_ALL=C sort -u >now
	run -0 env LC_ALL=C comm -23 "$SOURCE_DIR/tests/sim/interface.txt" now
	[ -z "$output" ]
}
