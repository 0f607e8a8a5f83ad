#!/usr/bin/env bats
# What writing a file may and may not do to the files that are there.

load common

# Names, kinds, modes and contents under work/, which holds all that a test can lose.
fingerprint() {
	find "$BATS_TEST_TMPDIR/work" -printf '%p %y %m\n' -type f -exec sha256sum {} \; | sort
}

enter() {
	mkdir work
	cd work || return
	cp "$INPUTS/clean.topo" in.topo
	chmod 644 in.topo
}

# refuses TEXT COMMAND...: with exit 2, and nothing changes.
refuses() {
	local before
	before=$(fingerprint)
	run -2 "${@:2}"
	says "$1"
	diff <(echo "$before") <(fingerprint)
}

with_little_room() {
	prlimit --fsize=2000 ibsmctl "$@"
}

@test "no command replaces its topology, by any name" {
	enter
	ln in.topo hard
	ln -s in.topo soft
	ln -s . here
	for out in in.topo ./in.topo hard soft here/in.topo; do
		refuses "is an input" ibsmctl export csv in.topo -o "$out"
		refuses "is an input" ibsmctl save --topology soft -o "$out"
		refuses "is an input" ibsmctl report hard -o "$out"
		refuses "is an input" ibsmctl export dot - -o "$out" <in.topo
		refuses "is an input" ibsmctl export dot /dev/stdin -o "$out" <in.topo
	done
	refuses "is an input" bash -c 'ibsmctl export csv in.topo >>hard'
	refuses "is an input" bash -c 'ibsmctl export csv in.topo -o /dev/stdout >>hard'
}

@test "plans, name maps and tables are inputs too" {
	enter
	cp in.topo plan.topo
	echo '0x0002c90300795b94 "rack-7"' >names
	ibsmctl route in.topo -Q --out dumps
	mkdir each
	cp dumps/opensm.fdbs each/tables
	refuses "is an input" ibsmctl report in.topo --expect plan.topo -o plan.topo
	refuses "is an input" ibsmctl export slurm in.topo --node-name-map names -o names
	refuses "is an input" ibsmctl report in.topo --lfts dumps/opensm.fdbs -o dumps/opensm.fdbs
	refuses "is an input" ibsmctl report in.topo --lfts each -o each/tables
	for file in opensm-lfts.dump opensm-sl2vl.dump; do
		refuses "is an input" ibsmctl report in.topo --lfts dumps -o "dumps/$file"
	done
	ibsmctl report in.topo --lfts dumps -o dumps/page.html
	ibsmctl report in.topo --lfts dumps -o dumps/page.html
}

@test "route --out replaces and removes no input, even with --force" {
	enter
	ibsmctl route in.topo --out dumps
	echo 'lfts_file dumps/opensm.fdbs' >tables.conf
	echo 'guid2lid_file dumps/guid2lid' >leases.conf
	refuses "is an input" ibsmctl route dumps/opensm-subnet.lst --out dumps --force
	refuses "is an input" ibsmctl route in.topo -U dumps --out dumps --force
	refuses "is an input" ibsmctl route in.topo -R file -F tables.conf --out dumps --force
	refuses "is an input" ibsmctl route in.topo -F leases.conf --out dumps --force
	echo 0x0002c90300795b94 >dumps/paths.dump
	refuses "is an input" ibsmctl route in.topo -a dumps/paths.dump --out dumps --force
}

@test "a write that fails leaves what was there, and nothing else" {
	enter
	ibsmctl gen fat-tree -o tree.topo
	echo earlier >old
	for out in old new; do
		refuses "cannot write $out" with_little_room save --topology tree.topo -o "$out"
		refuses "cannot write $out" with_little_room gen fat-tree -o "$out"
		refuses "cannot write $out" with_little_room export json tree.topo -o "$out"
		refuses "cannot write $out" with_little_room report tree.topo -o "$out"
	done
	# Its guid2lid has room, and its tables have not.
	ibsmctl route in.topo -Q --out dumps
	refuses "cannot write dumps/opensm-lfts.dump" with_little_room route tree.topo --out dumps
	ibsmctl route tree.topo --out dumps
}

@test "links, pipes and descriptors are written through" {
	ibsmctl gen ring >expected
	mkdir deep
	ln -s deep/second first
	ln -s ../made deep/second
	for _ in new existing; do
		ibsmctl gen ring -o first
		[[ -L first && -L deep/second ]]
		cmp made expected
		echo earlier >made
	done
	mkfifo pipe
	ibsmctl gen ring -o pipe 3>&- &
	cmp pipe expected
	[ -p pipe ]
	ibsmctl gen ring -o /dev/stdout | cmp - expected
	{ echo before && ibsmctl gen ring -o /dev/stdout && echo after; } >framed
	cmp framed <(echo before && cat expected && echo after)
	ibsmctl gen ring -o /dev/fd/7 7>seventh
	cmp seventh expected
	ln -s circle circle
	run -2 ibsmctl gen ring -o circle
	run -2 ibsmctl gen ring -o deep
}

@test "a file keeps its mode and owner, and a new one follows the umask" {
	umask 027
	ibsmctl gen ring -o file
	[ "$(stat -c %a file)" = 640 ]
	((EUID)) || chown 4000:4001 file
	for mode in 600 666; do
		chmod "$mode" file
		before=$(stat -c '%a %u %g' file)
		ibsmctl gen torus -o file
		[ "$(stat -c '%a %u %g' file)" = "$before" ]
	done
}

@test "a file that is write-protected is not replaced" {
	local plain=()
	((EUID)) || plain=(setpriv --bounding-set=-dac_override)
	enter
	chmod 444 in.topo
	refuses "Permission denied" "${plain[@]}" ibsmctl gen ring -o in.topo
}

@test "dump files that we did not write stay, unless --force is given" {
	enter
	for file in guid2lid opensm-sl2vl.dump opensm.mcfdbs; do
		mkdir "$file.d"
		echo theirs >"$file.d/$file"
		refuses "give --force" ibsmctl route in.topo --out "$file.d"
		ibsmctl route in.topo --out "$file.d" --force
		run ! grep -r theirs "$file.d"
		ibsmctl route in.topo -r --out "$file.d"
		echo theirs >>"$file.d/$file"
		refuses "$file was not written" ibsmctl route in.topo --out "$file.d"
	done
}

@test "a folder stays ours when it is copied, thinned out or holds other files" {
	enter
	ibsmctl route in.topo -Q --out dumps
	cp -r dumps copy
	rm copy/opensm.fdbs
	echo mine >copy/notes
	ibsmctl route <(ibsmctl gen ring) -R updn --out copy
	[[ ! -e copy/opensm-sl2vl.dump && $(<copy/notes) == mine ]]
	ibsmctl check copy
	sed -i '1s/0x0/0x1/' dumps/guid2lid
	refuses "guid2lid was not written" ibsmctl route in.topo --out dumps
}

@test "without its checksums, a folder is ours if one run wrote all of it" {
	enter
	ibsmctl gen random switches=64 hosts=4 -o random.topo
	ibsmctl route random.topo -R renamed -Q --out dumps
	rm dumps/.ibsmctl-dumps
	ibsmctl route in.topo --out dumps
	rm dumps/.ibsmctl-dumps
	for moment in '1 second' '-1 day'; do
		cp -a dumps other
		touch -r dumps/opensm.fdbs -d "$moment" other/guid2lid
		refuses "guid2lid was not written" ibsmctl route in.topo --out other
		rm -r other
	done
	ibsmctl route random.topo --out dumps
}
