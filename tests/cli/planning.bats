#!/usr/bin/env bats
# Planning with the dry run: the worst failure, one job's score, and tables from elsewhere.

load common

# as_with_fail TOPOLOGY KIND [OPTION]...
as_with_fail() {
	local name figures

	ibsmctl route "$1" --fail-each "$2" "${@:3}" --json >each.json || (($? == 1))
	[ "$(jq '.tried > 0 and .tried == (.failures | length)' each.json)" = true ]
	while IFS=$'\t' read -r name figures; do
		[ "$(ibsmctl route "$1" --fail "$name" "${@:3}" --json |
			jq -c '.failure | [.hosts_cut_off, .score.max_load]')" = "$figures" ]
	done < <(jq -r '.failures[] | "\(.name)\t\([.hosts_cut_off, .max_load])"' each.json)
}

@test "--fail-each gives the figures of --fail, and names that it takes" {
	ibsmctl gen fat-tree radix=4 failed=2 --out tree.topo
	ibsmctl gen random switches=6 degree=3 | sed 's/"sw[12]"/"twin"/' >random.topo
	as_with_fail tree.topo cable
	as_with_fail tree.topo switch
	as_with_fail random.topo cable -R renamed
	as_with_fail random.topo switch -R updn
}

@test "--fail-each puts the worst first, and exits 1 if a host is cut off" {
	ibsmctl gen fat-tree --out tree.topo
	run -0 ibsmctl route tree.topo --fail-each cable --top 3 --json
	holds '.tried == 32 and (.failures | length) == 3 and .failures[0].max_load > .score.max_load'
	run -1 ibsmctl route tree.topo --fail leaf5:5,leaf5:6,leaf5:7 --fail-each cable
	says "Tried    29 single failures"
	grep -A1 ^FAILURE <<<"$output" | grep -qE '^leaf5:8--spine3:6 +4 +[0-9]+$'
	run -2 ibsmctl route tree.topo --fail-each host
	says "cable or switch"
	run -2 ibsmctl route tree.topo --top 3
	run -2 ibsmctl route tree.topo --fail-each cable --hosts node00000
}

@test "--fail takes a host list, and a host with all its adapters" {
	ibsmctl gen rail --out rail.topo
	run -0 ibsmctl route rail.topo --fail 'node[00000-00001]' --fail 'spine[0,2]' --json
	holds '.failure | (.failed | length) == 10 and .hosts == 24 and .switches == 10'
	run -2 ibsmctl route rail.topo --fail 'spine[0-11]'
	says '"spine4", of the list'
}

@test "--hosts and --pattern score one job" {
	ibsmctl gen fat-tree radix=5 hosts=4 pods=3 --out tree.topo
	run -0 ibsmctl route tree.topo --score --hosts 'node[00000-00003]' --json
	holds '.score | .hosts == 4 and .max_load == 0 and .ebb == 1'
	run -0 ibsmctl route tree.topo --hosts 'node[00000-00007]' --pattern ring --json
	holds '.score | .pattern == "ring" and .max_load == 1 and .ebb == 1 and .mean_hops == 0.5'
	run -0 ibsmctl route tree.topo --hosts 'node0000[0,4,1,5]' --hosts 'node0000[2,6,3,7,0]' --pattern ring --json
	holds '.score | .hosts == 8 and .max_load == 4 and .ebb == 0.25'
	run -0 ibsmctl route tree.topo --hosts 'node[00000-00007]' --pattern all-to-all --fail node00007 --json
	holds '.score.ebb == 7 / 16 and (.failure.score | .hosts == 7 and .max_load == 12 and .ebb == 0.5)'
	run -0 ibsmctl route tree.topo --pattern shift --json
	holds '.score | .hosts == 12 and .ebb == .shift_bw'
	run -2 ibsmctl route tree.topo --hosts leaf0
	says "fits no host"
	run -2 ibsmctl route tree.topo --pattern tornado
	says all-to-all
}

@test "--unproven scores and dumps refused tables, marked, with exit 1" {
	ibsmctl gen ring --out ring.topo
	run -1 ibsmctl route ring.topo -R minhop --unproven --score --out dumps --json
	holds '.unproven and .verified == false and .credit_loop and .score.stretch == 1'
	grep -q '^# UNPROVEN' dumps/opensm-lfts.dump
	run -1 ibsmctl check dumps --json
	holds '.credit_loop and .unreachable == 0'
	run -1 ibsmctl route ring.topo -R minhop,updn --unproven --score --out dumps
	says "for comparison only"
	grep -qE '^hops, most +3 +5$' <<<"$output"
	run -0 ibsmctl check dumps
	run -0 ibsmctl route ring.topo -R updn --unproven --json
	holds '.verified and .unproven == null'
	run -2 ibsmctl route ring.topo -R minhop --unproven --fail sw0
}

# exit_of FOLDER SWITCH LID
exit_of() {
	awk -v name="('$2'):" -v lid="$(printf 0x%04x "$3")" \
		'/^Unicast/ { here = $NF == name } here && $1 "" == lid "" { print $2 + 0 }' "$1/opensm-lfts.dump"
}

@test "--paths gives paths that part at a switch different LIDs" {
	ibsmctl gen torus sides=3x3 hosts=1 --out torus.topo
	printf '%s\n' sw0,sw1,sw4,sw5,node00005 sw1,sw2,sw5,node00005 >paths.csv
	run -0 ibsmctl route torus.topo -R renamed --lmc 1 --paths paths.csv --out dumps --json
	holds '.verified and .faults == [] and (.figures | .paths_given == 2 and .lmc_needed >= 1
		and .lids_used < .lft_entries_needed and .lft_entries_needed < .lft_entries)'
	read -r first second < <(awk '/node00005/ { printf "%s ", $1 } /lids dumped/ { print ""; exit }' dumps/opensm-lfts.dump)
	run -0 ibsmctl links --topology torus.topo "sw1:$(exit_of dumps sw1 "$first"),sw1:$(exit_of dumps sw1 "$second")"
	says sw2 sw4
	run -1 --separate-stderr ibsmctl route torus.topo --lmc 0 --paths paths.csv --json
	holds '.verified == false and (.error | contains("need 2 LIDs")) and ([.paths_at_fault[].line] | sort) == [1, 2]'
}

@test "--paths refuses a table that can deadlock, with the paths at fault" {
	ibsmctl gen ring switches=4 hosts=1 --out ring.topo
	printf '%s\n' '# clockwise' sw0,sw1,sw2,node00002 sw1,sw0,node00000 sw1,sw2,sw3,node00003 \
		sw2,sw3,sw0,node00000 >paths.csv
	run -0 ibsmctl route ring.topo --paths paths.csv
	echo sw3,sw0,sw1,node00001 >>paths.csv
	run -1 --separate-stderr ibsmctl route ring.topo --paths paths.csv --out dumps --json
	holds '.credit_loop and ([.paths_at_fault[].line] | sort) == [2, 4, 5, 6]'
	[ ! -e dumps ]
	run -1 ibsmctl route ring.topo --paths paths.csv
	says "can deadlock" "line 6: sw3,sw0,sw1,node00001"
	run -1 ibsmctl route ring.topo --paths paths.csv --unproven --score --json
	holds '.unproven and .credit_loop and .score.max_hops >= 2'
}

@test "a path table may come from a spreadsheet, and picks among parallel cables" {
	ibsmctl gen fat-tree parallel=2 --out tree.topo
	for port in 7 8; do
		printf '\xef\xbb\xbf"LEAF0:%s" , spine1,leaf1,"node00004 mlx5_0",,\r\n,,,\r\n' "$port" >paths.csv
		ibsmctl route tree.topo --lmc 0 --paths paths.csv --out dumps
		lid=$(awk '/node00004/ { print $1; exit }' dumps/opensm-lfts.dump)
		[ "$(exit_of dumps leaf0 "$lid")" = "$port" ]
	done
	for separator in ';' '\t'; do
		tr , "$separator" <paths.csv | ibsmctl route tree.topo --lmc 0 --paths - --out again
		cmp dumps/opensm.fdbs again/opensm.fdbs
	done
}

@test "a bad line of a path table is named" {
	ibsmctl gen ring switches=4 hosts=1 --out ring.topo
	while IFS='|' read -r line message; do
		printf '%s\n' sw0,sw1,sw2,node00002 "$line" >paths.csv
		run -2 ibsmctl route ring.topo --paths paths.csv
		says paths.csv:2: "$message"
	done <<-END
		sw0,sw2,node00002|no cable leads
		sw0:1,sw1,node00001|no cable leads
		sw0,sw1,node00002|is not cabled to
		sw0,sw9,node00002|fits nothing
		node00000,sw0,sw1,node00001|must be one switch
		sw0,sw1,sw0,node00000|twice
		sw0 sw1 node00001|with commas between
		sw0,sw3,sw2,node00002|line 1 has another path
	END
	run -2 ibsmctl route ring.topo --paths /dev/null
	says "holds no path"
	run -2 ibsmctl route ring.topo -R updn --paths paths.csv
	says "needs -R renamed"
}

@test "the file engine takes the SLs and SL-to-VL tables that lie beside its tables" {
	ibsmctl gen ring --out ring.topo
	ibsmctl route ring.topo -R "$BUILD_DIR/tests/abi/dateline.so" --out dumps
	ibsmctl route ring.topo -U dumps --lmc 1 --out again
	cmp dumps/paths.dump again/paths.dump
	cmp dumps/opensm-sl2vl.dump again/opensm-sl2vl.dump
	rm dumps/opensm-sl2vl.dump dumps/paths.dump
	run -1 ibsmctl route ring.topo -U dumps
	says "credit loop"
}

@test "the file engine gives the routes that were dumped, on two VLs or renamed" {
	ibsmctl gen random switches=24 --out random.topo
	for engine in turns renamed; do
		score=$(ibsmctl route random.topo -R "$engine" --lmc 2 --score --out dumps --json | jq -c .score)
		run -0 ibsmctl route random.topo -U dumps/opensm-lfts.dump --lmc 2 --score --json
		holds ".verified and .score == $score"
	done
	run -0 ibsmctl route random.topo -U dumps
	says "paths.dump needs LMC"
	echo nonsense >>dumps/paths.dump
	run -1 ibsmctl route random.topo -U dumps --lmc 2
	says "paths.dump:" "expected a switch's GUID"
}
