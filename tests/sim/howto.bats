#!/usr/bin/env bats
# The commands of opensm-lite-howto(7), as they stand there, on ibsim. For 1,024 adapters:
#   HOWTO_FABRIC='rail radix=64 pods=32 rails=4'
# shellcheck disable=SC2317 # the page calls these functions

load ../cli/common
load common

# The manager at hand is $HERE, "first" or "second"; its files are named so.
HERE=first
declare -gA PIDS HOSTS

ibsmctl() {
	"$IBSMCTL" "$@" --state-dir "$HERE"
}

opensm-lite() {
	"$DAEMON" -F "$HERE.conf" "$@"
}

systemctl() {
	if [[ $1 == @(stop|restart) ]]; then
		kill "${PIDS[$HERE]}"
		wait "${PIDS[$HERE]}"
	fi
	if [[ $1 == @(enable|start|restart) ]]; then
		touch "$HERE.conf"
		SIM_HOST=${HOSTS[$HERE]} start_daemon "$HERE" -F "$HERE.conf" --counter_interval "${POLL_S:-60}"
		PIDS[$HERE]=$SIM_PID
	fi
}

# The page's loops must not hang the tests.
pause() {
	((SECONDS < DEADLINE))
	if [[ -n ${TOLD:-} ]]; then
		reboot_upgraded "${TOLD[@]}"
		TOLD=()
	fi
	sleep 0.05
}

# console LINE...: returns when ibsim has done them.
console() {
	local mark=mark$RANDOM$RANDOM
	printf '%s\n' "$@" "Dump \"$mark\"" >"$SIM_DIR/console"
	wait_until 20 logged ibsim "$mark"
}

# reboot NODE [CONSOLE-LINE...]: those are done while it is down.
reboot() {
	console "Clear \"$1\"" "${@:2}"
	ibsmctl sweep >/dev/null
	console "ReLink \"$1\""
}

reboot_upgraded() {
	is status "any(.drains[]; .guid == \"$1\")" && reboot "S-${1#0x}" && echo "$1 $2" >>upgraded
}

# A real switch stays up for a while after it is told: every other one, until the page pauses.
upgrade() {
	if ((UPGRADES++ % 2)); then
		TOLD=("$@")
	else
		reboot_upgraded "$@"
	fi
}

# Does what a comment of the page asks for.
by_hand() {
	local id
	case $1 in
	'On the other host:') [ $HERE = first ] && HERE=second || HERE=first ;;
	'Copy /etc/'*) cp first.conf second.conf ;;
	'Replace the cable.')
		id="\"$(id_of leaf1)\"[$(ibsmctl links leaf1--spine1 --json | jq '.links[0] | .from, .to | select(.name == "leaf1").port')]"
		console "Unlink $id" "ReLink $id"
		;;
	'Shut the host down'*)
		id=$(id_of 'node00005 mlx5_0')
		reboot "$id" "Guid \"$id\" 0xabc000" "Guid \"$id\"[1] 0xabc001"
		;;
	'Replace the switch'*) reboot "$(id_of spine2)" "Guid \"$(id_of spine2)\" 0xdef000" ;;
	'Cable the racks'*) console "ReLink \"$(id_of leaf3)\"" ;;
	'To restore it'*) ibsmctl undrain spine0 ;;
	'Install the new package.') ;;
	*) return 1 ;;
	esac
}

# follow SECTION: what its commands print is left in $output.
follow() {
	DEADLINE=$((SECONDS + 300))
	# shellcheck disable=SC2016
	awk -v title=".Sh $1" '/^\.Sh/ { here = $0 == title } /^\.Ed/ { code = 0 } here && code; /^\.Bd/ { code = 1 }' \
		"$SOURCE_DIR/man/opensm-lite-howto.7" |
		sed -e "s/^# \(.*\)/by_hand '\1'/; t" -e 's|/etc/opensm-lite.conf|$HERE.conf|g' \
			-e 's|sleep 1|pause|' -e 's|/var/lib/opensm-lite/$PORT_GUID|$HERE|' >task.sh
	[ -s task.sh ]
	# shellcheck disable=SC1091
	source task.sh >task.log
	output=$(<task.log)
}

rails() {
	# shellcheck disable=SC2086
	fabric ${HOWTO_FABRIC:-rail radix=8 pods=4 rails=2}
	HOSTS=([first]=$(id_of 'node00000 mlx5_0') [second]=$(id_of 'node00007 mlx5_1'))
}

installed() {
	rails
	follow 'FIRST INSTALLATION'
}

is() {
	ibsmctl "$1" --json | jq -e "$2" >/dev/null
}

no_error_was_logged() {
	run -0 ibsmctl events --since 1h --json
	holds '[.events[] | select(.severity == "error")] == [] and (.events | length) > 1'
}

@test "howto: first installation, a standby pair, handing over, and upgrading the manager" {
	installed
	says "Verdict   healthy"
	follow 'A STANDBY PAIR'
	says "Verdict   healthy"
	HERE=first
	follow 'HANDING OVER'
	is status '.state == "master" and .smps.lft_blocks == 0'
	HERE=first
	follow 'UPGRADING THE MANAGER'
	is status '.state == "master" and .smps.lft_blocks == 0'
}

@test "howto: two hosts back to back" {
	printf 'Hca 1 "A"\n[1] "B"[1]\n\nHca 1 "B"\n[1] "A"[1]\n' >two.net
	sim_start two.net "$BATS_TEST_TMPDIR"
	HOSTS=([first]=A [second]=B)
	follow 'TWO HOSTS BACK TO BACK'
	all_ports_active
}

@test "howto: replacing a cable, an adapter and a switch" {
	installed
	follow 'REPLACING A CABLE'
	follow 'REPLACING AN ADAPTER'
	says "Verdict   healthy"
	follow 'REPLACING A SWITCH'
	says "Verdict   healthy"
	is nodes '[.nodes[].guid | select(test("abc000|def000"))] | length == 2'
	is status '.drains == []'
	no_error_was_logged
	live_tables_hold
}

@test "howto: a rolling firmware upgrade" {
	installed
	follow 'A ROLLING FIRMWARE UPGRADE'
	is status ".drains == [] and .subnet_up and .switches == $(wc -l <upgraded) + 1"
	run -1 grep -i "$(id_of leaf0 | cut -c 3-)" upgraded
	grep -i "$(id_of leaf1 | cut -c 3-) node\\[" upgraded
	grep -i "$(id_of spine1 | cut -c 3-) $" upgraded
	no_error_was_logged
	live_tables_hold
}

@test "howto: a slow job" {
	POLL_S=1 installed
	wait_until 60 is traffic '.measured.duration_ms > 0'
	console "PerformanceSet \"$(id_of leaf0)\"[2] PortCounters.PortXmitWait=900000000"
	wait_until 60 is traffic '.links[0].transmit_wait > 0'
	follow 'A SLOW JOB'
	says "Congestion starts at leaf0:2 -> node00001"
}

@test "howto: accepting new racks" {
	rails
	console "Unlink \"$(id_of leaf3)\""
	follow 'FIRST INSTALLATION'
	"$IBSMCTL" export csv "$TOPOLOGY" -o cables.csv
	run -1 ibsmctl diag --expect cables.csv
	follow 'ACCEPTING NEW RACKS'
	says "Verdict   healthy"
	grep -q '^BlockName=block1 Nodes=node\[00000-' topology.conf
	grep -q 'Verdict: healthy' accepted.html
}

@test "howto: adding a tenant, backup and restore" {
	installed
	follow 'ADDING A TENANT'
	says 'node[00002-00004]' "Ports that are in no tenant can reach one"
	ibsmctl drain spine0
	follow 'BACKUP AND RESTORE'
	is status '.drains | length == 1'
	is partitions '.partitions[0].name == "blue"'
}
