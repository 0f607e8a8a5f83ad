#!/usr/bin/env bats
# A site's files and flags mean to us what they mean to OpenSM, which is asked.
#
# The files of one name in tests/sites are one site. Where the outcome differs, NAME.diff
# holds the headings of the reasons in opensm-lite-migration(7), and then the difference.
# shellcheck disable=SC2153 # SIM_PID is set by sim_spawn

bats_require_minimum_version 1.5.0
load common

SITES=$SOURCE_DIR/tests/sites
export SIM_HOST=H-0002c903003ceb40

# Joins the values of a tool's output into one line.
line() {
	echo "$1: $(tr -s ' \t\n|' ' ')"
}

pkeys() {
	smpquery -D pkeys "$@" | awk '/:/ { $1 = ""; printf "%s", $0 }' | sed -E 's/( 0x0000)+$//; s/0x//g'
}

# Groups are asked for from the manager's port, which the sites put in each group's partition.
read_fabric() {
	local route mlid record query
	for route in 0 0,1 0,1,2 0,1,3,3,1 0,1,3,3,2; do
		pkeys "$route" | line "pkeys $route"
	done
	pkeys 0,1 2 | tr ' ' '\n' | sort | line "pkeys at the switch port of 0,1,2"
	for route in '0,1,2 1' '0,1 0' '0,1 2' '0,1 3'; do
		read -ra query <<<"$route"
		smpquery -D sl2vl "${query[@]}" | sed -n 's/^ports:[^:]*://p' | uniq | line "sl2vl $route"
		smpquery -D vlarb "${query[@]}" | sed '/^#/d; s/0x//g' | line "vlarb $route"
	done
	# ibsim cuts a table short, so each group is asked for by itself.
	for ((mlid = 0xc000; ; mlid++)); do
		record=$(saquery MCMR --mlid "$mlid" | sed -E '/:$|mlid|PortGid|JoinState|ProxyJoin/d; s/\.{2,}/=/')
		[ "$record" ] || break
		line group <<<"$record"
	done | sort
	for route in 0xffff 0x8010 0x8020 0x8046 '0xffff --service_id 0x180'; do
		read -ra query <<<"$route"
		SIM_HOST=H-0002c9030097b754 saquery -p --sgid fe80::2:c903:97:b755 --dgid fe80::2:c903:8b:529d --pkey "${query[@]}" |
			sed -nE '/pkey|sl\.|mtu|rate|pkt_life/ s/\.{2,}/=/p' | head -n 5 | line "path $route"
	done
}

# outcome START-FUNCTION FLAG...: what that manager makes of a new fabric.
outcome() {
	local start=$1 folder=$BATS_TEST_TMPDIR/$1.$((++runs))
	shift
	mkdir "$folder"
	sim_start "$SOURCE_DIR/tests/inputs/clean.topo" "$folder"
	"$start" sm "$@" -g 0x0002c903003ceb41 -f stdout
	wait_until 60 is_settled
	if logged sm 'SUBNET UP'; then
		sim_run bash -c "$(declare -f line pkeys read_fabric); read_fabric" 2>"$folder/tools.log"
	else
		echo refused
	fi >"$BATS_TEST_TMPDIR/$start"
	sim_stop 2>/dev/null
}

is_settled() {
	logged sm 'SUBNET UP' || ! kill -0 "$SIM_PID" 2>/dev/null
}

# compare NAME FLAG...
compare() {
	local name=$1 expected=$SITES/$1.diff reason
	shift
	outcome start_opensm "$@"
	outcome start_daemon "$@"
	[ "$(grep -cE '^(pkeys 0,1,2:.* [7f]fff|sl2vl 0,1 3:( +[0-9]+){16} |vlarb 0,1,2 1: .*WEIGHT)' "$BATS_TEST_TMPDIR/start_opensm")" = 3 ]
	[ -e "$expected" ] || expected=/dev/null
	echo "$name"
	# A refusal is one difference, and not one for each table.
	if [ "$(<"$BATS_TEST_TMPDIR/start_daemon")" = refused ]; then
		echo '> refused'
	else
		diff "$BATS_TEST_TMPDIR"/start_{opensm,daemon} | sed -n 's/ *$//; /^[<>]/p'
	fi | diff <(sed -n '/^[<>]/p' "$expected") - || differing+=" $name"
	[[ $expected = /dev/null || $(head -c 1 "$expected") = [A-Z] ]]
	while read -r reason; do
		grep -qxF ".It $reason" "$SOURCE_DIR/man/opensm-lite-migration.7"
	done < <(sed '/^[<>]/d' "$expected")
}

@test "every site's files give OpenSM's P_Keys, SL-to-VL and arbitration tables, groups and paths" {
	local name flags differing='' seeds=$SOURCE_DIR/tests/fuzz/seeds
	for name in $(find "$SITES" -name '*.conf' -o -name '*.partitions' -o -name '*.qos' | sed 's|.*/||; s/\..*//' | sort -u); do
		flags=()
		[ ! -e "$SITES/$name.conf" ] || flags+=(-F "$SITES/$name.conf")
		[ ! -e "$SITES/$name.partitions" ] || flags+=(-P "$SITES/$name.partitions")
		[ ! -e "$SITES/$name.qos" ] || flags+=(-Q -Y "$SITES/$name.qos")
		compare "$name" "${flags[@]}"
	done
	compare seeds -F "$seeds/config/site.conf" -R updn -P "$seeds/partitions/site.conf" -Y "$seeds/qos/site.conf"
	compare example -F "$SOURCE_DIR/etc/opensm-lite.conf"
	opensm -c "$BATS_TEST_TMPDIR/generated.conf" >/dev/null
	compare generated -F "$BATS_TEST_TMPDIR/generated.conf" -Q
	echo "differing:$differing"
	[ -z "$differing" ]
}

@test "every key that OpenSM writes passes the check, and none of its defaults is a loss" {
	cd "$BATS_TEST_TMPDIR"
	opensm -c opensm.conf >/dev/null
	run -0 "$DAEMON" --check-config -F opensm.conf
	[[ $output != *Unknown* && $output != *important* && $output != *note:* ]]
	local key value flags=()
	while read -r key value; do
		grep -qE "^  $key( |\$)" <<<"$output"
		[[ $value == *partitions.conf ]] || flags+=("--$key" "$value")
	done < <(grep '^[a-z]' opensm.conf)
	((${#flags[@]} > 300))
	run -0 "$DAEMON" --check-config "${flags[@]}"
	[[ $output != *Unknown* ]]
}

@test "every flag of OpenSM's help passes the check, and sets the key that it sets in OpenSM" {
	local names spellings name value count=0 key
	cd "$BATS_TEST_TMPDIR"
	opensm -c defaults >/dev/null
	echo 'Default=0x7fff, ipoib : ALL=full ;' >./3
	while read -r names; do
		value=()
		[[ $names != *[\<[]* ]] || value=(3)
		[[ $names != *part_enforce,\ -Z* ]] || value=(in)
		[[ $names != *--console,* ]] || value=(local)
		[[ $names != *--routing_engine* ]] || value=(updn)
		[[ $names != --config,* ]] || value=(defaults)
		read -ra spellings < <(sed -E 's/ *[<[(].*//; s/,//g' <<<"$names")
		for name in "${spellings[@]}"; do
			run -0 "$DAEMON" --check-config "$name" "${value[@]}"
			[[ $output != *Unknown* ]]
			count=$((count + 1))
			[[ $names != --@(help|version|create-config|config|verbose|V),* && $name != --version ]] || continue
			opensm "$name" "${value[@]}" -c changed >/dev/null
			for key in $(diff defaults changed | awk '/^> [a-z]/ { print $2 }'); do
				grep -qE "^  ($key|dimn_ports_file)( |:|\$)" <<<"$output" || { echo "$name: $key" && false; }
			done
		done
	done < <(opensm --help | grep -E '^--[a-zA-Z]')
	((count > 100))
}

@test "in the background, the manager is running when the command returns, and a failure is told" {
	local pid
	sim_start "$SOURCE_DIR/tests/inputs/clean.topo" "$BATS_TEST_TMPDIR"
	cp "$SITES/cut.guid2lid" "$SIM_DIR/guid2lid"
	run -0 sim_run "$DAEMON" --state-dir sm --daemon --pidfile pid 3>&-
	pid=$(<"$SIM_DIR/pid")
	SIM_PIDS+=("$pid")
	wait_until 60 logged sm/opensm-lite 'SUBNET UP'
	logged sm/opensm-lite 'guid2lid:3: .*skipped'
	logged sm/opensm-lite 'imported 1 LID'
	run -1 sim_run "$DAEMON" --state-dir sm -B --pid_file pid 3>&-
	[[ $output == *"another opensm-lite"* && $(<"$SIM_DIR/pid") == "$pid" ]]
	kill "$pid"
	wait_until 20 test ! -e "$SIM_DIR/pid"
}
