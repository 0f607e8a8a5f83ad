#!/usr/bin/env bats
# Verifying tables from a dump.

load common

# The sample fabric's tables, in dumps/.
route_sample() {
	ibsmctl route "$INPUTS/clean.topo" --out dumps "$@"
}

# From OpenSM's form to that of dump_fts and ibroute; $1 is the top LID.
as_ibroute() {
	sed -E -e "s/\[0-[0-9]+\](.*)\('(.*)'\):/[0x0-$1]\1(\2):\n  Lid  Out   Destination/" \
		-e 's/ # ((Switch|Channel).*)/ : (\1)/; s/ lids dumped/ valid&/' dumps/opensm-lfts.dump
}

@test "each form of dump is read, beside each form of topology" {
	route_sample
	as_ibroute 0x8 >fts
	mkdir ibroute
	csplit -sz -f ibroute/switch fts '/^Unicast/' '{*}'
	echo "saved on Monday" >ibroute/notes
	sed 's/.*/\U&\r/' fts >shouted
	for tables in dumps dumps/opensm-lfts.dump dumps/opensm.fdbs fts ibroute shouted; do
		for topology in clean.topo port-list.txt unassigned-lids.topo; do
			run -0 ibsmctl check "$INPUTS/$topology" --lfts "$tables" --json
			holds '.verified and .faults == [] and .end_ports == 5'
		done
	done
	ibsmctl check "$INPUTS/clean.topo" --lfts - <fts
}

@test "a folder from route --out is judged and scored as route did, renamed LIDs included" {
	ibsmctl gen random switches=64 hosts=4 --out random.topo
	ibsmctl route random.topo -R renamed --out dumps --score --json >routed
	run -0 ibsmctl check dumps --score --json
	holds ".verified and .score == $(jq .score routed)"
	sed -i '2s/ [0-9]* 0$/ 49000 0/' dumps/paths.dump
	run -2 ibsmctl check dumps
	says paths.dump:2: "LID 49000"
}

@test "routes on two VLs are safe only with their SLs and SL-to-VL tables" {
	ibsmctl gen ring --out ring.topo
	ibsmctl route ring.topo -R "$BUILD_DIR/tests/abi/dateline.so" --out dumps
	run -0 ibsmctl check ring.topo --lfts dumps/opensm-lfts.dump
	says "the SLs of paths.dump"
	cp -r dumps flat
	sed -i -E '/^[0-9]/s/:.*/: 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0/' flat/opensm-sl2vl.dump
	run -1 ibsmctl check flat
	says "credit loop"
	sed -i '4s/ 0$//' flat/opensm-sl2vl.dump
	run -2 ibsmctl check flat
	says opensm-sl2vl.dump:4:
	: >flat/opensm-sl2vl.dump
	run -1 ibsmctl check flat
	says "lacks switches"
	rm dumps/paths.dump
	run -1 ibsmctl check dumps
	says "SL 0" "credit loop"
}

@test "a credit loop is printed as a chain of named ports" {
	ibsmctl gen ring switches=4 hosts=1 --out ring.topo
	ibsmctl route ring.topo --out dumps
	# Every switch sends on to the next: sw0 by port 2, the others by port 3.
	awk '/^Unicast/ { out = /sw0/ ? "002" : "003" } /^0x/ && $2 > 1 { $2 = out } 1' \
		dumps/opensm-lfts.dump >clockwise
	run -1 ibsmctl check ring.topo --lfts clockwise
	says "credit loop" '"sw0"' '"sw1"' '"sw2"' '"sw3"' "port 3 ->"
}

@test "a host that no table mentions is unreachable, even if it has no LID" {
	route_sample
	for dump in opensm-lfts.dump opensm.fdbs; do
		grep -v '^0x0008' "dumps/$dump" >holed
		for topology in clean.topo unassigned-lids.topo; do
			run -1 ibsmctl check "$INPUTS/$topology" --lfts holed --json
			holds '.unreachable == 3'
		done
	done
}

@test "a missing route to a switch is a warning" {
	route_sample
	grep -v '^0x0007 00[1-9]' dumps/opensm-lfts.dump >holed
	run -0 ibsmctl check "$INPUTS/clean.topo" --lfts holed
	says "warning: black hole"
}

@test "every LID of a port is checked, though the topology gives no LMC" {
	route_sample --lmc 2 -r
	last=$(awk '/0x0002c903008b529d/ { print $3 }' dumps/guid2lid)
	for dump in opensm-lfts.dump opensm.fdbs; do
		ibsmctl check "$INPUTS/unassigned-lids.topo" --lfts "dumps/$dump"
		grep -viE "^$last (: )?00[34]" "dumps/$dump" >holed
		run -1 ibsmctl check "$INPUTS/unassigned-lids.topo" --lfts holed
		says "black hole" node00002
	done
}

@test "where the dump names other LIDs than the topology, its own apply" {
	route_sample --lmc 1 -r
	run -0 ibsmctl check "$INPUTS/clean.topo" --lfts dumps
	says "disagree on the LIDs"
}

@test "the top LID that dump_fts leaves out is not taken for a fault" {
	sed 's/lid 8 /lid 64 /' "$INPUTS/clean.topo" >top.topo
	ibsmctl route top.topo --out dumps
	as_ibroute 0x40 | grep -v ^0x0040 >fts
	run -0 ibsmctl check top.topo --lfts fts
	says "were not checked" 'Proof    partial: no fault in what was judged; not judged: LID 64 of "node00002'
	[[ $output != *"every LID"* ]]
	run -0 ibsmctl check top.topo --lfts fts --json
	holds '[.unjudged[].kind] == ["lids", "vls", "multicast"] and (.unjudged[0].text | test("LID 64"))'
	for command in diag report; do
		run -0 ibsmctl "$command" top.topo --lfts fts --json
		holds '.verdict == "warnings" and .unjudged[0].kind == "lids" and .findings[0].check == "partial_check"'
		holds '.findings[0].cases[0].text | test("LID 64 of .node00002")'
	done
	run -0 ibsmctl diag top.topo --lfts fts
	says "Verdict   working, with 1 warning; not judged: LID 64 of"
	ibsmctl report top.topo --lfts fts | grep '<noscript>Verdict: warnings; not wholly judged: lids, vls, multicast'
	grep -v ^0x0040 dumps/opensm-lfts.dump >holed
	run -1 ibsmctl check top.topo --lfts holed
}

# unjudged KINDS VERDICT TOPOLOGY TABLES: of check and diag alike.
unjudged() {
	run -0 ibsmctl check "$3" --lfts "$4" --json
	holds ".verified and ([.unjudged[].kind] | join(\",\")) == \"$1\""
	run -0 --separate-stderr ibsmctl diag "$3" --lfts "$4" --json
	holds ".verdict == \"$2\" and ([.unjudged[].kind] | join(\",\")) == \"$1\""
}

@test "the verdict names the lanes and the multicast that a dump lacks" {
	route_sample
	unjudged vls healthy "$INPUTS/clean.topo" dumps
	as_ibroute 0x8 >fts
	unjudged vls,multicast warnings "$INPUTS/clean.topo" fts
	run -0 ibsmctl check "$INPUTS/clean.topo" --lfts fts
	says "verified in part: every LID is reachable, no credit loop; not judged: virtual lanes, multicast"
	route_sample -Q
	unjudged vls warnings "$INPUTS/clean.topo" dumps
	printf '\nSwitch 0x0002c90300795b94\nLID    : Out Port(s)\n0xC000 : 0x001 \n' >dumps/opensm.mcfdbs
	unjudged vls warnings "$INPUTS/clean.topo" dumps
}

# mfts FORM ENTRY: each switch of ring.topo has that entry, as dump_fts -M (marks), dump_fts -M -n
# (masks) or an .mcfdbs file (list) would have it.
mfts() {
	local guid
	for guid in $(ibsmctl export json ring.topo | jq -r '.nodes[] | select(.type == "switch").guid'); do
		case $1 in
		list) printf '\nSwitch %s\nLID    : Out Port(s)\n0xC000 : %s\n' "$guid" "$2" ;;
		*)
			echo "Multicast mlids [0xc000-0xc3ff] of switch Lid 1 guid $guid (a):"
			if [ "$1" = marks ]; then printf '     Ports: 0 1 2 3 \n MLid\n'; else echo ' MLid       Port Mask'; fi
			printf '0xc000      %s\n1 valid mlids dumped \n' "$2"
			;;
		esac
	done
}

@test "multicast tables are read in each form, and a tree that goes round a ring is a credit loop" {
	ibsmctl gen ring switches=5 hosts=1 >ring.topo
	ibsmctl route ring.topo -R updn --out dumps
	cp dumps/opensm-lfts.dump lfts
	for entry in 'marks:  x     :  x x x ' masks:0002:000e 'list:0x001:0x001  0x002  0x003'; do
		IFS=: read -r form harmless round <<<"$entry"
		cat lfts <(mfts "$form" "$harmless") >both
		unjudged vls healthy ring.topo both
		run -1 ibsmctl check ring.topo --json --lfts <(mfts "$form" "$round" | cat - lfts)
		holds '.credit_loop'
	done
	mfts list '0x002  0x003' >dumps/opensm.mcfdbs
	run -1 ibsmctl diag ring.topo --lfts dumps --json
	holds '.findings[0].check == "credit_loop"'
	cat lfts <(mfts masks 0002 | head -n 8) >both
	unjudged vls,multicast warnings ring.topo both
	for entry in 'marks:        x:expected an x' 'list:0x009:expected ports' masks:000:'expected ports'; do
		IFS=: read -r form ports cause <<<"$entry"
		run -2 ibsmctl check ring.topo --lfts <(mfts "$form" "$ports" | cat lfts -)
		says "$cause"
	done
	run -2 ibsmctl check ring.topo --lfts <(mfts marks '  x' | tr -s ' ' | cat lfts -)
	says "blanks were lost"
	run -2 ibsmctl check ring.topo --lfts <(mfts masks 0002 | head -n 7 | cat lfts -)
	says "cut short"
}

@test "the verdict names the ports and switches of a dump that the topology lacks" {
	route_sample
	sed -i "2i 0x0020 001 # Channel Adapter portguid 0x00000000000000a1: 'new'" dumps/opensm-lfts.dump
	unjudged lids,vls warnings "$INPUTS/clean.topo" dumps
	says "LID 32"
	route_sample --force
	printf "Unicast lids [0-8] of switch Lid 9 guid 0x00000000000000b0 ('new'):\n0 lids dumped\n" >>dumps/opensm-lfts.dump
	unjudged lids,vls warnings "$INPUTS/clean.topo" dumps
	says 0x00000000000000b0
}

@test "a dump that is cut short, garbled or of another fabric exits 2" {
	route_sample
	head -n -3 dumps/opensm-lfts.dump >short
	run -2 ibsmctl check "$INPUTS/clean.topo" --lfts short
	says "short:27: the file is cut short"
	sed '3s/ 00. / 300 /' dumps/opensm-lfts.dump >garbled
	run -2 ibsmctl check "$INPUTS/clean.topo" --lfts garbled
	says garbled:3:
	run -2 ibsmctl check <(ibsmctl gen ring) --lfts dumps
	says "no table for 7 of the 7 switches"
	run -2 ibsmctl check "$INPUTS/clean.topo" --lfts "$INPUTS/clean.topo"
	says "no forwarding table"
	run -2 ibsmctl check "$INPUTS/clean.topo"
	says --lfts
}
