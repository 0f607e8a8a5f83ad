#!/usr/bin/env bats

load common

@test "diag calls a sound fabric healthy in every format, and says what it could not check" {
	for file in clean.topo grouped.topo unassigned-lids.topo iblinkinfo.txt port-list.txt opensm-subnet.lst; do
		run -0 ibsmctl diag --topology "$INPUTS/$file" --json
		holds '.verdict == "healthy" and .findings == [] and .source == "file"'
		holds '[.unjudged[].kind] == ["lids", "vls", "multicast"]'
	done
	run -0 ibsmctl diag - <"$INPUTS/clean.topo"
	says "Verdict   healthy; not judged: the routes to all LIDs, virtual lanes, multicast" "Unchecked routes"
}

@test "warnings leave the exit status 0, and --all lists more cases" {
	ibsmctl gen fat-tree radix=24 failed=12 >tree.topo
	run -0 ibsmctl diag tree.topo
	says "warning: Cables are missing" "and 2 more; see --all" "What to do:"
	run -0 ibsmctl diag tree.topo --all
	[[ $(grep -c 'has 0 cables to' <<<"$output") == 12 ]]
}

@test "a finding about several hosts gives them as a host list" {
	ibsmctl gen ring switches=3 hosts=2 | sed -E 's/node00003/node00000/; s/node00004/node00001/; s/node00005/node00002/' >twins.topo
	run -0 ibsmctl diag twins.topo
	says "Hosts: node[00000-00002]"
}

@test "--expect turns a missing cable into an error, and honours the name map" {
	ibsmctl gen fat-tree >plan.topo
	ibsmctl gen fat-tree failed=1 >tree.topo
	run -1 ibsmctl diag --topology tree.topo --expect plan.topo --json
	holds '[.findings[].check] == ["plan_missing"] and .errors == 1'
	echo "$(jq -r '.findings[0].cases[0].places[0].guid' <<<"$output") \"rack-7\"" >names
	run -1 ibsmctl diag tree.topo --expect plan.topo --node-name-map names
	says '"rack-7"' "problems: 1 error"
}

@test "--lfts judges the tables" {
	ibsmctl gen ring >ring.topo
	ibsmctl route ring.topo --out tables
	run -0 ibsmctl diag ring.topo --lfts tables --json
	holds '.verdict == "healthy" and (.checked | index("credit_loop"))'
	sed -i '0,/^0x0003 /{/^0x0003 /d}' tables/opensm-lfts.dump
	run ibsmctl diag ring.topo --lfts tables --json
	holds '.findings[0].check == "unreachable"'
}

@test "--lfts takes the lanes from the folder, as check does" {
	ibsmctl gen ring >ring.topo
	ibsmctl route ring.topo -R "$BUILD_DIR/tests/abi/dateline.so" --out tables
	run -0 ibsmctl diag ring.topo --lfts tables --json
	holds '.errors == 0 and .unjudged == []'
	rm tables/opensm-sl2vl.dump
	run -0 ibsmctl diag ring.topo --lfts tables --json
	holds '.findings[-1].check == "partial_check" and [.unjudged[].kind] == ["vls"]'
}

@test "diag refuses sources that exclude each other, and never prints a key" {
	run -2 ibsmctl diag "$INPUTS/clean.topo" --scan
	says "choose one"
	run -2 ibsmctl diag --lfts tables
	says "--lfts needs"
	run -2 ibsmctl diag - --expect - </dev/null
	says "only one file"
	run -2 ibsmctl diag "$INPUTS/clean.topo" --expect absent.topo
	says absent.topo
	for option in --m_key=0x5ec2e7 --mkey=0x5ec2e7; do
		run -2 ibsmctl diag "$INPUTS/clean.topo" "$option"
		[[ $output != *5ec2e7* ]]
	done
}

@test "report exits as diag does, and says when it cannot write" {
	run -1 ibsmctl report "$INPUTS/bad-two-subnets.topo" -o two.html
	grep -q '"check":"unreachable"' two.html
	run -2 ibsmctl report "$INPUTS/clean.topo" -o absent/page.html
	says "cannot write absent/page.html"
}
