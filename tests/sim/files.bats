#!/usr/bin/env bats
# ibsim loads what ibsmctl writes, and ibsmctl reads what the stock tools and OpenSM print there.

load ../cli/common

simulate() {
	export IBSIM_SOCKNAME=files$$ OSM_CACHE_DIR=$PWD OSM_TMP_DIR=$PWD
	ibsim -s -n "$1" >ibsim.log 2>&1 3>&- &
	simulator=$!
}

teardown() {
	kill "$simulator"
	wait "$simulator" || true
}

client() {
	timeout 30 ibsim-run "$@" 2>>clients.log
}

route_with_opensm() {
	client opensm -o -R "$1" -D 0x43 -f opensm.log --dump_files_dir . >/dev/null
}

@test "every tool's listing of a generated fabric is that fabric" {
	ibsmctl gen fat-tree radix=6 parallel=2 hosts=2 aggregation=1 --out plan.topo
	simulate plan.topo
	for routed in no yes; do
		[ $routed = no ] || route_with_opensm minhop
		for tool in ibnetdiscover "ibnetdiscover "{-g,-f,-p} iblinkinfo "iblinkinfo -l"; do
			read -ra words <<<"$tool"
			client "${words[@]}" >listing
			run -0 ibsmctl diff plan.topo listing
			says "No differences"
		done
	done
	run -0 ibsmctl diff plan.topo opensm-subnet.lst
	says "No differences"
}

@test "ibsim loads a saved fabric with its LIDs and rates, whatever the descriptions" {
	ibsmctl gen fat-tree radix=4 --out plain.topo
	ibsmctl route plain.topo --out routed
	local names=('gpu1 class=gpu' 'w=1 s=1 e=1' 'a lid 9 lmc 3' 'x 1xSDR' '@[2] #' "$(printf 'long%.0s' {1..32})") i=0
	ibsmctl export json plain.topo | jq -r '.nodes[].guid' | while read -r guid; do
		echo "$guid \"${names[i++ % 6]}\""
	done >names
	ibsmctl save --topology routed/opensm-subnet.lst --node-name-map names -o saved.topo
	simulate saved.topo
	client ibnetdiscover >listing
	run -0 ibsmctl diff saved.topo listing --json
	holds 'all(.changes[]; .change == "renamed")'
	grep -q '# "gpu1 class=gpu"' listing
}

@test "the short form gets the GUIDs that ibsim gives it" {
	cp "$SOURCE_DIR/tests/fuzz/seeds/topology/short.net" .
	simulate short.net
	client ibnetdiscover >listing
	run -0 ibsmctl diff short.net listing
	says "No differences"
}

@test "OpenSM's minhop has a credit loop on a ring" {
	ibsmctl gen ring --out ring.topo
	simulate ring.topo
	route_with_opensm minhop
	client dump_fts >fts
	for tables in fts opensm-lfts.dump opensm.fdbs; do
		run -1 ibsmctl check ring.topo --lfts "$tables" --json
		holds '.credit_loop and .unreachable == 0'
	done
}

@test "OpenSM's ftree passes, with a warning about routes between spines" {
	ibsmctl gen fat-tree --out tree.topo
	simulate tree.topo
	route_with_opensm ftree
	run -0 ibsmctl check tree.topo --lfts . --json
	holds '.verified and .unreachable_switch == 12 and .faults[0].severity == "warning"'
}

@test "route --out leaves OpenSM's cache and dumps alone, also in a folder that was ours" {
	ibsmctl gen fat-tree --out tree.topo
	ibsmctl route tree.topo --out .
	simulate tree.topo
	route_with_opensm ftree
	sha256sum guid2lid opensm[-.]* >sums
	run -2 ibsmctl route tree.topo --out .
	rm .ibsmctl-dumps
	run -2 ibsmctl route tree.topo --out .
	says "not written by ibsmctl"
	sha256sum --quiet -c sums
}
