#!/usr/bin/env bats
# The dry run.

load common

@test "the summary says what was asked for, what ran and why" {
	ibsmctl gen ring --out ring.topo
	run -0 ibsmctl route ring.topo
	says "7 switches, 14 end ports (14 hosts), 21 cables" "turns (asked for auto)" \
		"passed over: ftree" "compared: updn: bandwidth 0.4" "busiest link 36" verified \
		"switch, from a trunk"
	run -0 ibsmctl route ring.topo --json
	holds '[.compared[].engine] == ["updn", "turns"] and .compared[1].ebb > .compared[0].ebb'
	run -0 --separate-stderr ibsmctl route ring.topo -R minhop,updn --json
	holds '.engine == "updn" and .asked == "minhop,updn" and (.why | contains("credit loop"))'
}

@test "refused tables exit 1 and are not written" {
	ibsmctl gen ring --out ring.topo
	run -1 --separate-stderr ibsmctl route ring.topo -R minhop --json --out dumps
	holds '.verified == false and .credit_loop and .switches == 7 and (.faults[0].path | length) == 7'
	[ ! -e dumps ]
}

@test "LIDs in the file are kept, unless -r" {
	ibsmctl route "$INPUTS/clean.topo" --out deep/kept
	grep -qx '0x0002c903008b529d 0x0008 0x0008' deep/kept/guid2lid
	ibsmctl route "$INPUTS/clean.topo" -r --out fresh
	ibsmctl route "$INPUTS/unassigned-lids.topo" --out unassigned
	cmp fresh/guid2lid unassigned/guid2lid
}

@test "a fabric beyond the LID space exits 1" {
	run -1 ibsmctl route <(ibsmctl gen fat-tree radix=32) --lmc 7
	says LID
}

@test "--out writes the optional files only where they apply" {
	ibsmctl gen random switches=64 hosts=4 --out random.topo
	ibsmctl route random.topo -R renamed -Q --out dumps
	grep -qE '^0x[0-9a-f]{16} 0x[0-9a-f]{16} [0-9]+ 0$' dumps/paths.dump
	[ "$(grep -c '^Switch 0x' dumps/opensm-sl2vl.dump)" -eq 64 ]
	ibsmctl route "$INPUTS/clean.topo" --out dumps
	[ "$(cd dumps && LC_ALL=C && echo *)" = "guid2lid opensm-ftree-ca-order.dump opensm-lfts.dump opensm-subnet.lst opensm.fdbs opensm.mcfdbs" ]
	[ "$(wc -l <dumps/opensm-ftree-ca-order.dump)" -eq 4 ]
}

@test "routes on two VLs are safe by their maps alone, as ibdmchk confirms" {
	ibsmctl route <(ibsmctl gen torus sides=5x5) --out .
	awk '/^Switch/ { guid = $2; sub(/,/, "", guid) }
		$3 == ":" && $1 !~ /#/ {
			printf "%s %d %d", guid, $1, $2
			for (i = 4; i < 20; i += 2) printf " 0x%x%x", $i, $(i + 1)
			print ""
		}' opensm-sl2vl.dump >maps
	run ibdmchk -s opensm-subnet.lst -f opensm.fdbs -m opensm.mcfdbs -a -d maps
	says "no credit loops found"
	rm opensm-sl2vl.dump
	run -1 ibsmctl check .
	says "credit loop" "SL-to-VL tables of the engine turns"
}

@test "ibdmchk accepts the dump files" {
	ibsmctl route <(ibsmctl gen torus aggregation=1) -R updn --out .
	# It crashes after printing its verdict, whatever that is.
	run ibdmchk -s opensm-subnet.lst -f opensm.fdbs -m opensm.mcfdbs -a
	says "no credit loops found"
	[[ $output != *-E-* ]]
}

@test "--score runs every engine, side by side" {
	ibsmctl gen ring --out ring.topo
	run -0 ibsmctl route ring.topo -R minhop,updn,renamed --score
	grep -qE '^ +minhop +updn +renamed$' <<<"$output"
	grep -qE '^hops, most +- +5 +5$' <<<"$output"
	run -0 ibsmctl route ring.topo -R minhop,updn,renamed --score --json
	holds '.engine == "updn" and .score.stretch > 1 and [.engines[].verified] == [false, true, true]
		and [.engines[].lmc] == [0, 0, 2]'
}

@test "--fail of a trunk cuts no one off and costs bandwidth and blocks" {
	ibsmctl gen fat-tree --out tree.topo
	run -0 ibsmctl route tree.topo --fail leaf0--spine0 --fail spine1 --json
	holds '.failure.score.ebb < .score.ebb and (.failure | .verified and .cut_off == []
		and .switches == 11 and .cables == 55 and .blocks > 0 and .tables == "repaired")'
}

@test "--fail names who is cut off" {
	run -1 ibsmctl route "$INPUTS/clean.topo" --fail leaf-a:3 --fail leaf-a:4
	says "Cut off  2 hosts" node00000 node00001 "block writes"
	run -0 ibsmctl route "$INPUTS/clean.topo" --fail node00002 --json
	holds '.failure | .cut_off == [] and .hosts == 3 and .blocks == 0'
	run -1 ibsmctl route "$INPUTS/clean.topo" --fail leaf-a --fail leaf-b --fail 6
	says "nothing is left"
}

@test "--fail gives many hosts as a host list" {
	ibsmctl gen fat-tree radix=24 aggregation=1 >tree.topo
	run -1 ibsmctl route tree.topo --fail leaf1
	says "Cut off  12 hosts" $'\n         node[00012-00023]\n'
	[[ $output != *node00012* ]]
}

@test "--fail refuses an unknown or ambiguous name, and an empty port" {
	run -2 ibsmctl route "$INPUTS/clean.topo" --fail 'leaf-*'
	says ambiguous '"leaf-a" (0x0002c90300ea7b5c)' '"leaf-b"'
	run -2 ibsmctl route "$INPUTS/clean.topo" --fail leaf-c
	says "fits nothing"
	run -2 ibsmctl route "$INPUTS/clean.topo" --fail leaf-a:8
	says "has no cable"
}

@test "-a chooses the root" {
	ibsmctl gen ring --out ring.topo
	for name in sw0 sw3; do
		ibsmctl export json ring.topo | jq -r ".nodes[] | select(.name == \"$name\").guid" >roots
		ibsmctl route ring.topo -R updn -a roots --out "$name"
	done
	run -1 cmp sw0/opensm.fdbs sw3/opensm.fdbs
}

@test "-U loads tables, and they follow their ports to other LIDs" {
	ibsmctl route "$INPUTS/clean.topo" --out first
	for dump in opensm-lfts.dump opensm.fdbs; do
		ibsmctl route "$INPUTS/clean.topo" -U "first/$dump" --out second
		cmp first/opensm.fdbs second/opensm.fdbs
		run -0 ibsmctl route "$INPUTS/unassigned-lids.topo" -R file -U "first/$dump" --json
		holds '.engine == "file" and .verified and .faults == []'
	done
}

@test "-F, -P and -Q show the tables that the daemon would write" {
	echo 'Default=0x7fff: ALL=limited; blue=0x10, indx0: 0x0002c903003ceb41=full;' >partitions.conf
	printf '%s\n' 'routing_engine updn' 'lmc 1' 'qos_ca_sl2vl 1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1' \
		'qos_ca_vlarb_high 1:64' >opensm.conf
	run -0 --separate-stderr ibsmctl route "$INPUTS/clean.topo" -F opensm.conf -P partitions.conf -Q --json
	holds '.engine == "updn" and .lmc == 1'
	holds '.pkey_tables | any(.pkeys == ["0x8010", "0x7fff"] and .port_guids == ["0x0002c903003ceb41"])'
	holds '.sl2vl | any(.kind == "adapter" and .ports == 5 and (.map | unique) == [1])'
	holds '.vlarb | any(.kind == "adapter" and .high == ["1:64"])'
	run -0 ibsmctl route "$INPUTS/clean.topo" -F opensm.conf -P partitions.conf -Q
	says "0x8010 0x7fff" "1 1 1 1 1 1 1 1" 1:64
}

@test "a cable that the configuration drains carries no route" {
	echo 'drain 0x0002c90300795b94:3' >opensm.conf
	ibsmctl route "$INPUTS/clean.topo" --out free
	ibsmctl route "$INPUTS/clean.topo" -F opensm.conf --out drained
	grep -A9 -m1 0x0002c90300795b94 free/opensm.fdbs | grep -q ': 003'
	run -1 grep ': 003' <(grep -A9 -m1 0x0002c90300795b94 drained/opensm.fdbs)
}

@test "a mistake in a policy file exits 2 with its line" {
	echo 'blue=0xzz: ALL;' >partitions.conf
	run -2 ibsmctl route "$INPUTS/clean.topo" -P partitions.conf
	says partitions.conf:1:
	printf 'qos-ulps\ndefault : 99\nend-qos-ulps\n' >qos-policy.conf
	run -2 ibsmctl route "$INPUTS/clean.topo" -Q -Y qos-policy.conf
	says qos-policy.conf:2:
}

@test "a misspelt key does not leave the fabric without partitions" {
	for key in partiton_config_file partitions_file; do
		echo "$key partitions.conf" >opensm.conf
		run -2 ibsmctl route "$INPUTS/clean.topo" -F opensm.conf
		says opensm.conf:1: "write partition_config_file"
	done
}

@test "QoS tables that stop an SL in use do not pass in silence" {
	echo 'qos_swe_sl2vl 15,1,15' >opensm.conf
	run -2 ibsmctl route "$INPUTS/clean.topo" -Q -F opensm.conf
	says "SL 0 to VL 15" sm_sl
	printf '%s\n' 'qos_swe_sl2vl 0,1,15,15' 'qos_ca_vlarb_low 2:8' >opensm.conf
	printf '%s\n' qos-ulps 'default: 1' 'ipoib: 2' end-qos-ulps >qos-policy.conf
	run -0 ibsmctl route "$INPUTS/clean.topo" -Q -F opensm.conf -Y qos-policy.conf
	grep -q "SL 1 is in use.*no weight" <<<"$output"
	grep -q "SL 2 is in use.*drop it" <<<"$output"
	[[ $output != *"SL "[03]" is in use"* ]]
}

@test "--fail writes nothing for the empty ports that a failure leaves" {
	ibsmctl gen fat-tree --out tree.topo
	run -0 ibsmctl route tree.topo --fail spine0 --json
	holds '.failure | .blocks == 8 and .switches_written == 8 and .waves == 1'
}

@test "--fail stays within the list of engines, and says why it moved on in it" {
	dateline=$BUILD_DIR/tests/abi/dateline.so
	ibsmctl gen ring --out ring.topo
	run -1 ibsmctl route ring.topo -R "$dateline" --fail sw0 --fail sw3 --fail sw1 --fail sw5
	says "No routes" dateline.so
	run -1 ibsmctl route ring.topo -R "$dateline,updn" --fail sw0 --fail sw3 --fail sw1 --fail sw5
	says "routed afresh (updn)" "passed over"
}

@test "QoS settings that break one engine's tables leave the next its turn" {
	dateline=$BUILD_DIR/tests/abi/dateline.so
	ibsmctl gen ring --out ring.topo
	printf '%s\n' 'qos TRUE' 'qos_vlarb_low 0:4' >opensm.conf
	run -0 --separate-stderr ibsmctl route ring.topo -F opensm.conf -R "$dateline,updn" --json
	holds '.engine == "updn" and (.why | contains("no weight"))'
	run -1 ibsmctl route ring.topo -F opensm.conf -R "$dateline"
	says "no weight"
	run -1 ibsmctl status --topology ring.topo -F opensm.conf -R "$dateline"
	says "no weight"
}

@test "an engine gets no VL that max_op_vls takes away" {
	ibsmctl gen ring --out ring.topo
	echo 'max_op_vls 2' >opensm.conf
	run -0 ibsmctl route ring.topo -F opensm.conf -R "$BUILD_DIR/tests/abi/dateline.so"
	echo 'max_op_vls 1' >opensm.conf
	run -1 ibsmctl route ring.topo -F opensm.conf -R "$BUILD_DIR/tests/abi/dateline.so"
}

@test "queries on a file obey the drains and the names of -F" {
	ibsmctl gen fat-tree --out tree.topo
	guid=$(ibsmctl nodes spine0 --topology tree.topo --json | jq -r '.nodes[0].guid')
	echo "$guid \"attic\"" >names
	printf '%s\n' "drain $guid" "node_name_map_name $PWD/names" >opensm.conf
	run -0 ibsmctl links attic --topology tree.topo -F opensm.conf --json
	holds '.links | length == 8 and all(.drained and .load == 0)'
	run -0 ibsmctl status --topology tree.topo -F opensm.conf --json
	holds '.drains[0].name == "attic"'
}
