#!/usr/bin/env bats
# The queries on saved files.

load common

on_tree() {
	[ -f tree.topo ] || ibsmctl gen fat-tree radix=4 >tree.topo
	ibsmctl "$@" --topology tree.topo
}

@test "status, nodes and links count what route counts" {
	run -0 on_tree status -R updn --json
	holds '.state == "offline" and .engine == "updn" and .switches == 6 and .end_ports == 8'
	run -0 on_tree nodes --json
	holds '(.nodes | length) == 14 and ([.nodes[].addresses[].lid] | unique | length) == 14'
	run -0 on_tree links --json
	holds '(.links | length) == 16 and all(.links[]; .from.type == "switch")'
	holds '[.links[] | select(.to.type == "switch") | .load, .load_back] | unique == [6]'
}

@test "names select, and sort with leaf9 before leaf10" {
	ibsmctl gen fat-tree radix=12 >wide.topo
	run -0 ibsmctl nodes 'LEAF1?' leaf9 --topology wide.topo --json
	holds '[.nodes[].name] == ["leaf9", "leaf10", "leaf11"]'
	run -0 on_tree links spine1--leaf2 node00003 --json
	holds '[.links[] | .from.name, .to.name] == ["node00003 mlx5_0", "leaf1", "spine1", "leaf2"]'
	run -2 on_tree nodes leaf0 nothing
	says '"nothing" fits nothing'
	run -2 on_tree trace 'node0000[12]' leaf0
	says ambiguous node00001 node00002
}

@test "trace follows the tables that route writes, in both directions" {
	ibsmctl gen random switches=12 >random.topo
	ibsmctl route random.topo -R updn --out dumps
	run -0 ibsmctl trace node00000 node00017 -R updn --topology random.topo --json
	holds '.forward.hops[0].from.guid == .from.guid and .back.hops[-1].to.guid == .from.guid'
	local guid port lid checked=0
	while read -r guid port lid; do
		awk -v guid="$guid" -v lid="$(printf 0x%04x "$lid")" -v port="$port" \
			'/^Unicast/ { here = index($0, guid) } here && $1 == lid { found = $2 == port + 0 } END { exit !found }' dumps/opensm-lfts.dump
		checked=$((checked + 1))
	done < <(jq -r '(.forward, .back) | .dlid as $lid | .hops[1:][].from | "\(.guid) \(.port) \($lid)"' <<<"$output")
	((checked >= 4))
}

@test "trace says that a packet is lost where its SL is dropped" {
	echo 'Default=0x7fff, ipoib, sl=1 : ALL=full ;' >partitions.conf
	printf 'qos TRUE\nqos_sl2vl 0,15\n' >all.conf
	run -1 --separate-stderr on_tree trace node00001 node00007 -P partitions.conf -F all.conf --json
	holds '.forward | (.arrives | not) and [.hops[].vl] == [15]'
	printf 'qos TRUE\nqos_swe_sl2vl 0,15\n' >switches.conf
	run -1 --separate-stderr on_tree trace node00001 node00007 -P partitions.conf -F switches.conf --json
	holds '.back | (.arrives | not) and [.hops[].vl] == [1, 15]'
	run -0 on_tree trace node00001 node00007 -F all.conf
}

@test "partitions, groups and trace honour a partitions file" {
	run -0 on_tree nodes node00001 node00002 --json
	local guids
	mapfile -t guids < <(jq -r '.nodes[].addresses[].port_guid' <<<"$output")
	printf 'Default=0x7fff, ipoib : ALL=limited ;\nblue=0x12, ipoib : %s=full, %s ;\n' "${guids[@]}" >partitions.conf
	run -0 on_tree partitions node00002 -P partitions.conf --json
	holds '.partitions[0] | .name == "blue" and .full == 1 and .members[0].membership == "limited"'
	run -0 on_tree groups -P partitions.conf
	says ff12:401b:8012::ffff:ffff
	run -0 on_tree trace node00001 node00002 -P partitions.conf --json
	holds '.forward.pkey == "0x0012"'
	run -1 on_tree trace node00001 node00003 -P partitions.conf
	says "share no partition"
	run -1 --separate-stderr on_tree trace node00001 node00003 -P partitions.conf --json
	holds '(.forward.arrives or .back.arrives | not) and .forward.hops != []'
}

@test "links are listed even where the engine refuses the fabric" {
	ibsmctl gen ring >ring.topo
	run -0 --separate-stderr ibsmctl links -R ftree --topology ring.topo --json
	holds '(.links | length) == 21 and all(.links[]; has("load") | not)'
	run -1 ibsmctl trace node00000 node00005 -R ftree --topology ring.topo
}

@test "a description cannot drive the terminal" {
	ibsmctl gen fat-tree radix=4 | sed 's/"leaf0"/"=<b>\x1b[2J%n"/' >tree.topo
	for query in nodes links 'partitions --members' 'trace node00000 node00007'; do
		read -ra words <<<"$query"
		run -0 on_tree "${words[@]}"
		says '=<b>?[2J%n'
	done
}

@test "without a daemon, each command says so" {
	for command in status nodes counters events sweep reload drain; do
		run -2 ibsmctl "$command" --state-dir none
		says "no daemon runs in none"
	done
	run -2 ibsmctl links -R updn --state-dir none
	says "is for --topology"
}
