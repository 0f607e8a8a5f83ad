#!/usr/bin/env bats
# The history of traffic and routes, from a daemon on ibsim and from its files.

load ../cli/common
load common

ctl() {
	"$IBSMCTL" "$@" --state-dir sm
}

# answers JQ-EXPRESSION ARGUMENT...
answers() {
	ctl "${@:2}" --json | jq -e "$1" >/dev/null
}

@test "traffic, trace and links show the past, with the daemon and without" {
	local spine port past
	fabric fat-tree radix=6
	bring_up --counter_interval 1
	wait_until 20 answers '.measured.duration_ms > 0' traffic
	read -r spine port < <(ctl trace node00003 node00009 --json | jq -r '.forward.hops[2].from | "\(.name) \(.port)"')
	sim_console "PerformanceSet \"$(id_of "$spine")\"[$port] PortCounters.PortXmitWait=900000000"
	sim_console "PerformanceSet \"$(id_of "$spine")\"[$port] PortCounters.SymbolErrorCounter=12"
	wait_until 20 answers '.links[0] | .transmit_wait == 900000000 and .errors == 12' traffic 'node[00003,00009]'
	past=@$(date +%s.%3N)
	ctl drain "$spine"
	wait_until 20 answers '.reroutes != [] and any(.events[]; .kind == "routes")' traffic 'node[00003,00009]' --since "$past"

	for _ in running stopped; do
		run -0 ctl traffic 'node[00003,00009]' --top 3
		says "Congestion starts at $spine:$port -> leaf3" "With errors" "rerouted" "These routes changed"
		run -0 ctl traffic 'node[00003,00004]' --json
		holds '(.links | length) == 4 and all(.links[]; .transmit_wait == 0) and .reroutes == []'
		run -0 ctl trace node00003 node00009 --at "$past" --json
		holds ".forward.hops[2].from.name == \"$spine\" and .gaps == []"
		run -0 ctl links "$spine" --at "$past" --json
		holds 'all(.links[]; .load > 0 and (.drained | not))'
		run -0 ctl links "$spine" --at now --json
		holds 'all(.links[]; .load == 0 and .drained)'
		kill "$SIM_PID" 2>/dev/null && wait "$SIM_PID"
	done
	holds '.gaps[0].reason == "not_master"'

	echo "$(ctl traffic --json | jq -r '.links[0].from.guid') \"middle\"" >names
	run -0 "$IBSMCTL" traffic --topology sm/fabric.db --node-name-map names
	says "Congestion starts at middle:$port"
	run -2 ctl traffic --since 1m --until 2m
	says "--since is"
	# The job has yet to end.
	set -- --since "$(date -d '-1 hour' +%R)" --until "$(date -d '+1 hour' +%R)"
	answers '.measured.duration_ms > 0 and .until_ms - .since_ms < 7200000' traffic "$@"
	run -0 ctl events "$@"
	says "SUBNET UP"
	run -2 ctl traffic --top 0
	run -2 ctl save -o sm/traffic.db
	run -0 ctl traffic 'node[00016-00019]' gpu7
	says "among 2 host ports" "Not in the fabric in that time: gpu7,node[00018-00019]"
	run -2 ctl traffic 'node[00018-00019]'
	says "fits nothing"
	run -2 ctl traffic 'node[0-4000000000]'
	run -2 ctl traffic leaf1
	says "fits no host"
	run -2 ctl trace node00003 node00009 --at 1h
	says "the history begins"
	run -2 ctl links --at now -R updn
	says "does not go with --at"
	run -2 "$IBSMCTL" links --topology "$TOPOLOGY" --at now

	echo "no database, and longer than its header would be" >sm/traffic.db
	run -2 ctl traffic
	says "remove it"
	bring_up --counter_interval 1
	wait_until 20 answers '.measured.duration_ms > 0 and any(.events[]; .kind == "history_damaged")' traffic
	answers '.drains != []' status
}
