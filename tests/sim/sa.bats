#!/usr/bin/env bats
# The SA, multicast, partitions and QoS on ibsim, judged by the stock tools and beside OpenSM.

load common

# ibsim passes only the first 168 bytes of an answer, so every query here has a short one.
ask() {
	SIM_HOST=$(id_of node00005) sim_run "$@"
}

# lid_of DESCRIPTION-PREFIX
lid_of() {
	sim_run ibnetdiscover -p | awk -v name="( '$1" 'index($0, name) { print $2; exit }'
}

# guid_of DESCRIPTION-PREFIX: the port GUID.
guid_of() {
	sim_run ibnetdiscover -p | awk -v name="( '$1" 'index($0, name) { print $4; exit }'
}

gid_of() {
	guid_of "$1" | sed -E 's/0x(....)(....)(....)(....)/fe80::\1:\2:\3:\4/'
}

# The differences that opensm-lite-sa(7) lists are left out.
transcript() {
	local sm host leaf query words
	sm=$(lid_of node00000) host=$(lid_of node00006) leaf=$(lid_of leaf1)
	for query in -c -s -g "NR $leaf" "NR $host" "LR $host" "LR $leaf" "PIR $leaf/1" "PIR $host" \
		"LFTR $leaf" "SWIR $leaf" "GIR $host/0" SMIR "--src-to-dst $sm:$host" \
		"--src-to-dst $host:$leaf" "--src-to-dst $host:$host" \
		"--sgid-to-dgid $(gid_of node00002)-$(gid_of node00006)" "--smkey 1 PKTR $sm" "PKTR $sm"; do
		read -ra words <<<"$query"
		echo "saquery $query"
		{ ask saquery "${words[@]}" 2>&1 || echo "status $?"; } |
			if [[ $query == "PIR $leaf/1" ]]; then grep -v LocalPort; else cat; fi
	done | grep -Ev 'Capability mask|ActCount|LinearFDBTop|Block\.+(1|256)$'
}

@test "saquery gets the same fields from us as from OpenSM" {
	fabric fat-tree radix=4
	bring_up
	transcript >"$SIM_DIR/ours"
	sim_run dump_fts >"$SIM_DIR/tables"
	kill -TERM "$SIM_PID"
	wait "$SIM_PID"

	start_opensm opensm -R file -U tables
	wait_until 60 logged opensm 'SUBNET UP'
	transcript >"$SIM_DIR/theirs"
	diff -u "$SIM_DIR/theirs" "$SIM_DIR/ours"
	[ "$(grep -c 'PathRecord dump' "$SIM_DIR/ours")" -eq 4 ]
	[ "$(grep -c '^status' "$SIM_DIR/ours")" -eq 1 ]
}

has_multicast_route() {
	[[ $(ask ibroute -M "$1") == *"0xc000 "*x* ]]
}

# osmtest takes it for granted that no link is faster than 56 Gb/s.
@test "osmtest's multicast flow passes, and its join reaches the switch" {
	fabric fat-tree radix=4 speed=QDR
	bring_up
	local leaf
	leaf=$(lid_of leaf2)
	run has_multicast_route "$leaf"
	[ "$status" -ne 0 ]
	run ask osmtest -f m -M 2 -l osmtest.out
	[[ $output == *'TEST "Multicast" PASS'* ]]
	SIM_HOST=$(id_of node00001) sim_run osmtest -f m -M 2 -l osmtest.out
	wait_until 10 has_multicast_route "$leaf"

	# Host 5 is on port 2; one of the uplinks, 3 and 4, leads to host 1.
	ask ibroute -M "$leaf" | grep -E '^0xc000 {10}x( x|   x) *$'
}

@test "check reads the trees that dump_fts -M prints, with and without -n" {
	fabric fat-tree radix=36 pods=2 speed=QDR
	bring_up
	for host in node00001 node00035; do
		SIM_HOST=$(id_of $host) sim_run osmtest -f m -M 2 -l osmtest.out
	done
	wait_until 10 has_multicast_route "$(lid_of leaf1)"
	live_tables_hold
	local check=("$IBSMCTL" check "$SIM_DIR/live.topo" --json --lfts "$SIM_DIR/both")
	for flag in '' -n; do
		sim_run dump_fts -M $flag >"$SIM_DIR/mfts"
		cat "$SIM_DIR"/{live.lfts,mfts} >"$SIM_DIR/both"
		"${check[@]}" | jq -e '.verified and ([.unjudged[].kind] | index("multicast") | not)'

		# In the same layout, a tree over ports 1, 2, 35 and 36 goes round two spines.
		local round='  x x '
		round+="$(printf '%64s' '')x x "
		[[ $flag ]] && round=000600000018
		sed "/^0xc0/d; /^ MLid/a 0xc000      $round" "$SIM_DIR/mfts" | cat "$SIM_DIR/live.lfts" - >"$SIM_DIR/both"
		run "${check[@]}"
		jq -e .credit_loop <<<"$output"
	done
}

@test "partitions and QoS reach the ports, the SA and the paths" {
	fabric fat-tree radix=4
	cat >"$SIM_DIR/partitions.conf" <<-EOF
		Default=0x7fff, ipoib : ALL=full;
		Storage=0x0123, ipoib, sl=2 : $(guid_of node00005)=full, $(guid_of node00006);
	EOF
	cat >"$SIM_DIR/sm.conf" <<-EOF
		qos_sl2vl 0,3,2,1,4,5,6,7,0,1,2,3,4,5,6,7
		qos_vlarb_low 0:16,1:32,2:64,3:8
		qos_vlarb_high 2:4
	EOF
	bring_up -F sm.conf -P partitions.conf -Q
	local full limited leaf
	full=$(lid_of node00005) limited=$(lid_of node00006) leaf=$(lid_of leaf2)
	[[ $(ask smpquery pkeys "$full") == *"0: 0xffff 0x8123 0x0000"* ]]
	[[ $(ask smpquery pkeys "$limited") == *"0: 0xffff 0x0123 0x0000"* ]]
	[[ $(ask smpquery pkeys "$leaf" 2) == *"0: 0xffff 0x8123 0x0000"* ]]
	[[ $(ask smpquery pkeys "$(lid_of node00004)") == *"0: 0xffff 0x0000"* ]]
	[[ $(ask smpquery sl2vl "$leaf" 3) == *"in  1, out  3: | 0| 3| 2| 1| 4|"* ]]
	[[ $(ask smpquery sl2vl "$full") == *"| 0| 3| 2| 1| 4|"* ]]
	[[ $(ask smpquery vlarb "$leaf" 3) == *"|0x10|0x20|0x40|0x8 |"*"|0x4 |0x0 |"* ]]
	[[ $(ask saquery SL2VL "$leaf/1/3") == *"VL: 0| 3| 2| 1| 4|"* ]]
	[[ $(ask saquery VLAR "$leaf/3/1") == *"Weight:16|32|64| 8|"* ]]
	[[ $(ask saquery -g) == *"ff12:401b:8123::ffff:ffff"* ]]
	ask saquery --src-to-dst "$full:$limited" --pkey 0x8123 | grep -E '\ssl\.+0x2$'
}

@test "the default key opens no other tenant, and a lane table is read from its port" {
	fabric fat-tree radix=4
	cat >"$SIM_DIR/partitions.conf" <<-EOF
		Default=0x7fff : ALL=limited;
		Red=0x11, ipoib : $(guid_of node00005)=full, $(guid_of node00006)=full;
		Blue=0x22, ipoib : $(guid_of node00001)=full, $(guid_of node00002)=full;
	EOF
	bring_up -P partitions.conf
	local red blue
	red=$(lid_of node00006) blue=$(lid_of node00001)
	[[ $(ask saquery --smkey 1 NR "$red") == *node00006* ]]
	[[ $(ask saquery --smkey 1 NR "$blue") != *node00001* ]]
	[[ $(SIM_HOST=$(id_of node00000) sim_run saquery --smkey 1 PKTR "$blue") == *0x8022* ]]
	[[ $(ask saquery --smkey 1 PKTR "$blue" 2>&1) != *0x8022* ]]
	[[ $(ask smpquery sl2vl "$red") == *"| 0| 1| 2| 3| 4|"* ]]
	[[ $(ask saquery SL2VL "$red") == *"VL: 0| 1| 2| 3| 4|"* ]]
}
