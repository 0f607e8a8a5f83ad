#!/usr/bin/env bats
# The daemon's --check-config and --create-config.

load common

SITES=$SOURCE_DIR/tests/sites

daemon() {
	OSM_CACHE_DIR=$PWD "$BUILD_DIR/sbin/opensm-lite" "$@"
}

@test "one check names every mistake of every file, and still sorts the keys" {
	printf 'a=1 : nobody, ALL, nothing ;\nb=zero : ALL ;\nc=3 : ALL ;\nd=4 ;\n' >parts
	printf '%s\n' qos-levels qos-level 'name: DEFAULT' 'sl: 16' end-qos-levels \
		qos-ulps 'ftp : 1' 'sdp : 1' end-qos-ulps >qos
	printf '0x10\nspine\n' >roots
	cp "$SITES/cut.guid2lid" guid2lid
	run -2 daemon --check-config -F "$SITES/three-mistakes.conf" -P parts -QY qos -a roots -p 16 --drain x
	says conf:1: conf:3: conf:5: '"nobody"' '"nothing"' parts:2: parts:4: qos:4: qos:5: qos:7: roots:2: \
		guid2lid:3: 'sm_priority must' 'drain: item 1' 'subnet_timeout 18'
	[ "$(grep -c '^opensm-lite:' <<<"$output")" = 12 ]
	[[ $output != *usable* && $output != *'  lmc '* ]]
	run -2 daemon -F "$SITES/three-mistakes.conf"
	says conf:1: 'lists the other mistakes'
}

@test "the check tells where OpenSM reads the same text otherwise" {
	printf 'reassign_lids true\nlmc = 1\n' >conf
	run -0 daemon --check-config -F conf -P "$SITES/windows.partitions"
	says 'conf:1: reassign_lids is on here, but off in OpenSM' 'conf:2: lmc counts here' \
		'knows only "full"' 'knows only its code, 3' 'end in CR'
	run -0 daemon --check-config -P "$SITES/manager.partitions"
	says 'OpenSM needs SELF=full' 'only the link-local one'
	printf 'm_key c0de567890abcdef\nsa_key 0000000000000010\nsm_key 0x10\nguid 16\n' >conf
	echo 'a=1 : 0002:c903:0097:b755, 0x0002c9030097b756 ;' >parts
	run -0 daemon --check-config -F conf -P parts
	says 'conf:1: a GUID or key without 0x' 'conf:2: a GUID' 'parts:1: a GUID'
	[[ $(grep -c 'without 0x' <<<"$output") == 3 && $output != *c0de* ]]
	tr -d '"' <"$SITES/policy.qos" >qos
	run -0 daemon --check-config -QY qos
	says 'qos:4: this name counts here'
	run -0 daemon --check-config -P "$SITES/lane.partitions"
	says 'while QoS is off'
}

@test "a preview goes on without the files that only the manager's host has" {
	run -0 ibsmctl route "$INPUTS/clean.topo" -F "$SITES/absent-files.conf"
	says node-names root-guids
	run -0 ibsmctl export csv "$INPUTS/clean.topo" --node-name-map "$SITES/nameless.map"
	says rack1-leaf rack2-leaf 'spine # rack 1'
}

@test "--create-config writes a private file that gives the same settings, and replaces none" {
	run -0 daemon -c new -F "$SITES/hardened.conf" -p 3 --m_key 7 -f 'a#b'
	[ "$(stat -c %a new)" = 600 ]
	diff <(daemon --check-config -F new | sed -n '3,/^$/p') \
		<(daemon --check-config -F "$SITES/hardened.conf" -p 3 --m_key 7 -f 'a#b' | sed -n '3,/^$/p')
	run -2 daemon -c new
	grep -qx 'm_key 7' new
}

@test "of several ports in guid, as NVIDIA's manager takes them, the first is managed" {
	echo 'guid 0x0002c903003ceb41, 0x0002c903003ceb42' >conf
	run -0 daemon --check-config -F conf
	says '  guid 0x0002c903003ceb41' 'conf:1: guid names several ports'
	run -0 daemon --check-config -g 0x11,0x12
	says '  guid 0x0000000000000011' 'guid names several ports'
	run -2 daemon --check-config -g 0x11,nonsense
}
