#!/usr/bin/env bats
# Reading, generating, comparing and exporting topologies.

load common

counts() {
	ibsmctl export json "$1" | jq -r '"\(.switches) \(.end_ports) \(.hosts) \(.cables)"'
}

same_fabric() {
	run -0 ibsmctl diff "$1" "$2" --json
	holds '.changes | all(.change == "renamed" or .after.rate == "4xNDR")'
	[ "$(counts "$2")" = "3 5 4 9" ]
}

@test "every way to save the sample fabric gives the same one" {
	for file in "$INPUTS"/[!b]*; do
		echo "$file"
		same_fabric "$INPUTS/clean.topo" "$file"
		run -0 ibsmctl route - --json <"$file"
		holds '.verified and .switches == 3 and .end_ports == 5 and .cables == 9'
	done
}

@test "line ends, letter case, indentation, accents, colour and blank lines change nothing" {
	for file in clean.topo port-list.txt iblinkinfo.txt opensm-subnet.lst ibdiagnet2.db_csv; do
		for edit in 's/$/\r/' 's/.*/\U&/' 's/.*/\L&/' 's/^/ \t/' 's/node0/nœud é0/g' '/^$/d' \
			's/.*/\x1b[1;32m&\x1b[0m/' 's/ /\xc2\xa0/g' '1i [me@head ~]$ cat saved'; do
			echo "$file: $edit"
			sed "$edit" "$INPUTS/$file" >edited
			same_fabric "$INPUTS/clean.topo" edited
		done
		tr '\n' '\r' <"$INPUTS/$file" >edited
		same_fabric "$INPUTS/clean.topo" edited
	done
}

@test "bad files are refused with the line and the cause" {
	run -2 ibsmctl route "$INPUTS/bad-truncated.topo"
	says "bad-truncated.topo:35: the file is cut short"
	run -2 ibsmctl route "$INPUTS/bad-ends-disagree.topo"
	says "bad-ends-disagree.topo:13:" '"leaf-b"' "port 3" '"spine # rack 1"' "port 7"
	run -1 ibsmctl route "$INPUTS/bad-two-subnets.topo"
	says plane-1 plane-2
	gzip <"$INPUTS/clean.topo" >packed
	run -2 ibsmctl route packed
	says "packed:1:" compressed
	run -2 ibsmctl route .
	says "Is a directory"
}

@test "input beyond the limits is refused" {
	truncate -s 257M huge.topo
	run -2 ibsmctl route huge.topo
	says "limit of 256 MiB"
	run -2 ibsmctl route - < <(printf '#%065536d\n' 0)
	says "standard input:1:" "64 KiB"
	run -2 ibsmctl route - < <(seq -f 'Switch 1 "s%.0f"' 16385)
	says "standard input:16385:" "16384 switches"
}

@test "gen makes each shape, and the same seed the same file" {
	while read -r switches ends hosts cables shape; do
		read -ra words <<<"$shape"
		ibsmctl gen "${words[@]}" --out made.topo
		[ "$(counts made.topo)" = "$switches $ends $hosts $cables" ]
		ibsmctl route made.topo
	done <<-END
		12 32 32 64 fat-tree
		80 128 128 384 fat-tree levels=3
		56 32 32 128 fat-tree levels=4 radix=4
		6 30 24 46 fat-tree radix=10 hosts=6 parallel=2 pods=4 aggregation=1
		12 32 32 61 fat-tree failed=10%
		7 14 14 21 ring
		24 24 24 84 torus sides=4x3x2 hosts=1
		12 24 24 54 hyperx sides=4x3
		36 72 72 162 dragonfly
		40 80 80 200 dragonfly+
		15 18 18 48 dragonfly+ groups=3 leaves=3 spines=2 parallel=2
		50 100 100 275 slimfly
		98 98 98 637 slimfly q=7 hosts=1
		12 32 32 64 rail
		10 20 20 30 random switches=10 degree=2
	END
	cmp <(ibsmctl gen random --seed 7) <(ibsmctl gen random --seed 7)
	run -1 cmp <(ibsmctl gen random --seed 7) <(ibsmctl gen random --seed 8)
}

@test "in a Slim Fly, every switch is within two cables of every other" {
	for q in 3 5 7 11; do
		run -0 ibsmctl gen slimfly "q=$q" hosts=0 --json
		# shellcheck disable=SC2016
		holds '(reduce (.links[] | [.from.name, .to.name] | ., reverse) as [$a, $b] ({}; .[$a] += [$b])) as $near
			| all($near[]; [.[] | ., $near[.][]] | unique | length == ($near | length))'
	done
}

@test "each adapter of a host is on a leaf of its own rail" {
	ibsmctl gen rail --out rail.topo
	run -0 ibsmctl links --topology rail.topo 'node[00000,00007]' --json
	holds '[.links[] | [.from.name, .to.name] | sort | join(" ")] | sort == ["leaf0 node00000 mlx5_0",
		"leaf1 node00007 mlx5_0", "leaf2 node00000 mlx5_1", "leaf3 node00007 mlx5_1",
		"leaf4 node00000 mlx5_2", "leaf5 node00007 mlx5_2", "leaf6 node00000 mlx5_3",
		"leaf7 node00007 mlx5_3"]'
}

@test "gen refuses what cannot be built" {
	run -2 ibsmctl gen rail rails=3
	says "must divide the 8 leaves"
	run -2 ibsmctl gen slimfly q=9
	says "expected a prime"
	run -2 ibsmctl gen cube
	says 'no shape "cube"'
	run -2 ibsmctl gen ring radix=8
	says '"radix=8" is unknown' switches=
	run -2 ibsmctl gen ring failed=2
	says "before the fabric splits"
	run -2 ibsmctl gen fat-tree levels=6 radix=254
	says "16384 switches"
	run -2 ibsmctl gen hyperx sides=300
	says "254 ports"
}

@test "save turns any format into ibnetdiscover's, a host first" {
	for file in port-list.txt iblinkinfo.txt opensm-subnet.lst pasted.topo; do
		ibsmctl save --topology "$INPUTS/$file" >saved.topo
		run -0 ibsmctl diff "$INPUTS/clean.topo" saved.topo
		says "No differences"
		[[ $(grep -m1 -E '^(Ca|Switch)' saved.topo) == Ca*node00000* ]]
	done
}

@test "diff finds what was lost and added" {
	ibsmctl gen fat-tree --out whole.topo
	ibsmctl gen fat-tree failed=3 --out worn.topo
	run -1 ibsmctl diff whole.topo worn.topo --json
	holds '[.changes[] | .change + " " + .what] == ["lost cable", "lost cable", "lost cable"]'
	run -0 ibsmctl diff worn.topo whole.topo
	[ "$(grep -c '^added  *cable' <<<"$output")" -eq 3 ]
	sed 's/2c903003ceb4/2c903003cec4/g; s/2c90300795b94/2c90300795c94/g' "$INPUTS/clean.topo" >swapped.topo
	run -1 ibsmctl diff "$INPUTS/clean.topo" swapped.topo --json
	holds '[.changes[] | select(.change == "lost" or .change == "added") | .change + " " + .what]
		| sort == ["added end_port", "added switch", "lost end_port", "lost switch"]'
}

@test "diff knows an adapter by its node GUID too" {
	sed 's/(2c903003ceb41)/(2c903003ceb40)/' "$INPUTS/clean.topo" >hardware.topo
	run -0 ibsmctl diff hardware.topo "$INPUTS/clean.topo"
	says "No differences"
}

@test "diff finds what was moved and slowed" {
	sed -e '11s/^\[1\]/[6]/; s/"S-0002c90300795b94"\[1\]/"S-0002c90300795b94"[6]/' \
		-e '13s/^\[3\]/[7]/; s/"S-0002c90300795b94"\[3\]/"S-0002c90300795b94"[7]/' \
		-e '/2c9030097b755/s/4xEDR/1xFDR/' "$INPUTS/clean.topo" >changed.topo
	run -1 ibsmctl diff "$INPUTS/clean.topo" changed.topo
	[ "${#lines[@]}" -eq 4 ]
	[[ ${lines[1]} == "moved "*"spine # rack 1:3"*"to leaf-b:3"*"to leaf-b:7" ]]
	[[ ${lines[2]} == "moved "*"node00002 mlx5_0:1"*"to leaf-b:1"*"to leaf-b:6" ]]
	[[ ${lines[3]} == "slowed "*"node00001 mlx5_0:1"*4xEDR*1xFDR ]]
}

@test "export slurm lists hosts under leaves and leaves under spines" {
	run -0 ibsmctl export slurm --topology "$INPUTS/clean.topo"
	[ "${lines[1]}" = "SwitchName=leaf-a Nodes=node00000,node00001" ]
	[ "${lines[2]}" = "SwitchName=leaf-b Nodes=node00002,node00003" ]
	[ "${lines[3]}" = "SwitchName=spine___rack_1 Switches=leaf-a,leaf-b" ]
	[ "${#lines[@]}" -eq 4 ]
	run -0 ibsmctl export slurm <(ibsmctl gen ring switches=3 | sed 's/"sw[12]"/"twin"/')
	[[ ${lines[-1]} == "SwitchName=whole-subnet-1 Switches=sw0,twin_0002"*,twin_0002* ]]
}

@test "export slurm sees the levels that diag sees" {
	ibsmctl gen fat-tree levels=3 radix=4 >whole.topo
	# A leaf whose hosts have no names is still a leaf, and no parent of the spines.
	sed -E 's/"node0000[01] mlx5_0"/"MT4123 ConnectX6 Mellanox Technologies"/' whole.topo >nameless.topo
	run -0 --separate-stderr ibsmctl export slurm nameless.topo
	says "SwitchName=leaf1 Nodes="
	[[ $output != *leaf0* ]]
}

@test "export slurm leaves out adapters that name no host, and says so" {
	for name in 'localhost HCA-1' 'localhost.localdomain mlx5_0' ' HCA-1' HCA-2 mlx5_0 ' ibp59s0' '(none) qib0' \
		'QLogic Infiniband HCA' 'Intel Infiniband HCA' ''; do
		sed -E "s/\"node0000[1-3] mlx5_0\"/\"$name\"/" "$INPUTS/clean.topo" >default.topo
		ibsmctl export slurm default.topo >topology.conf 2>messages
		[ "$(grep -o 'Nodes=.*' topology.conf)" = Nodes=node00000 ]
		grep '3 of 4 ports.*--node-name-map' messages
	done
	sed -i 's/"node00000 mlx5_0"/"localhost HCA-1"/' default.topo
	run -1 ibsmctl export slurm default.topo -o topology.conf
	says --node-name-map
	grep Nodes=node00000 topology.conf
	echo '0x0002c903003ceb40 localhost7' >names
	run -0 ibsmctl export slurm default.topo --node-name-map names
	says Nodes=localhost7
}

@test "ibdiagnet's files give rates, LIDs and names, however a description is spelt" {
	for file in ibdiagnet2.db_csv ibdiagnet2.net_dump; do
		run -0 ibsmctl diff "$INPUTS/clean.topo" "$INPUTS/$file"
		says "No differences"
		for edit in 's/"leaf-a"/"MF0;a:MQM9700, "x",1 : 2"/' 's/$/\r/' 's/^/ /' 's/.*/\L&/' 's|1/[12]/1 *:|N/A :|g'; do
			sed "$edit" "$INPUTS/$file" >edited
			same_fabric "$INPUTS/clean.topo" edited
		done
	done
	sed 's/,516,/,2052,/; s/,512,/,2048,/' "$INPUTS/ibdiagnet2.db_csv" >db_csv
	sed 's/: 25 /: 100/' "$INPUTS/ibdiagnet2.net_dump" >net_dump
	for file in db_csv net_dump; do
		run -0 ibsmctl export json $file
		holds 'all(.links[]; .rate == "4xNDR")'
	done
}

@test "ibdiagnet's files are refused wherever a cut would lose a cable" {
	local whole
	whole=$(grep -n '^END_LINKS' "$INPUTS/ibdiagnet2.db_csv" | cut -d: -f1)
	for count in $(seq 22 6 "$whole") $((whole - 1)); do
		((count == whole)) || run -2 ibsmctl route - < <(head -n "$count" "$INPUTS/ibdiagnet2.db_csv")
	done
	for count in $(seq 12 43); do
		run -2 ibsmctl route - < <(head -n "$count" "$INPUTS/ibdiagnet2.net_dump")
	done
	run -2 ibsmctl route - < <(sed '/^0x0002c90300ea7b5c,0x0002c90300ea7b5c,0,/s/,0x0000000000000000,/,0x5ec2e7,,/' "$INPUTS/ibdiagnet2.db_csv")
	says "PORTS has 54 columns"
	[[ $output != *5ec2e7* ]]
}

@test "diag judges the counters and the widths of a db_csv" {
	local findings='[.findings[] | .check + ":" + .severity]'
	run -0 ibsmctl diag "$INPUTS/ibdiagnet2.db_csv"
	says "found full" '"leaf-a" (0x0002c90300ea7b5c) port 3' "symbol_errors, receive_errors"
	[[ $output != *rising* ]]
	sed -E '/^START_PM_DELTA/,/^END/ s/^(0x0002c90300795b94,[^,]*,4,0,0),0,/\1,500,/' "$INPUTS/ibdiagnet2.db_csv" >rising
	run -1 ibsmctl diag rising
	says '"leaf-b" (0x0002c90300795b94) port 4' "symbol_errors +500"
	sed '/^START_PM_/,/^END/d' "$INPUTS/ibdiagnet2.db_csv" >skipped
	run -0 ibsmctl diag skipped --json
	holds "$findings == [] and (.checked | index(\"error_counters\") | not)"
	sed -i -E '/^START_PORTS/,/^END/ s/,2,3,3,/,1,3,3,/' skipped
	run ibsmctl diag skipped
	says 1xEDR
}

@test "a hostile description stays text in every export" {
	sed 's/"node00000 mlx5_0"/"=1+1,\\"<b>\&lt;\x1b]0;x\x07 Nodes=y"/' "$INPUTS/clean.topo" >hostile.topo
	run -0 ibsmctl export json hostile.topo
	holds '.nodes | any(.name == "=1+1,\\\"<b>&lt;?]0;x? Nodes=y")'
	run -0 ibsmctl export csv hostile.topo
	says ",\"'=1+1,\\\"\"<b>&lt;?]0;x? Nodes=y\",0x"
	[ "${#lines[@]}" -eq 10 ]
	run -0 ibsmctl export dot hostile.topo
	says 'label="=1+1,\\\"<b>&amp;lt;?]0;x? Nodes=y"]'
	run -0 ibsmctl export slurm hostile.topo
	says "Nodes=_1_1____b__lt___0_x_,node00001"
}

@test "a node-name map renames nodes" {
	printf '# racks\r\n0x0002C90300795B94 "rack 2"\r\n0x2c90300795b94 late\n0x2c903003ceb41 head # port\n' >names
	run -0 ibsmctl export csv "$INPUTS/clean.topo" --node-name-map names
	says '"rack 2",0x0002c90300795b94' '"head",0x0002c903003ceb40'
	echo 'leaf-b 0x0002c90300795b94' >>names
	printf '0x0002c903009a9a84\t# no name yet\n%d decimal\n' 0x0002c90300ea7b5c >>names
	run -0 ibsmctl export csv "$INPUTS/clean.topo" --node-name-map names
	says names:5: "is not a GUID" '"rack 2"' '"decimal",0x0002c90300ea7b5c'
}
