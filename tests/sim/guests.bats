#!/usr/bin/env bats
# What other users of the daemon's machine may learn of its partitions.
# shellcheck disable=SC2153 # SIM_PID is set by bring_up

load ../cli/common
load common

# A partition of two hosts and an absent one, whose name and P_Key appear nowhere else.
bring_up_tenant() {
	local members
	((EUID == 0)) || skip "only root can act as another user"
	fabric fat-tree radix=4
	members=$("$IBSMCTL" nodes 'node0000[12]*' --topology "$TOPOLOGY" --json | jq -r '[.nodes[].addresses[].port_guid] | join(",")')
	echo "Default=0x7fff, ipoib: ALL=limited, SELF=full;
		acme=0x1a2b, ipoib, defmember=full$1: $members, 0xfeedface;" >partitions.conf
	bring_up -Q -P partitions.conf
	cp "$IBSMCTL" sm/ibsmctl
}

# as GROUP SUPPLEMENTARY-GROUPS COMMAND...
as() {
	(cd sm && setpriv --reuid=65534 --regid="$1" --groups="$2" ./ibsmctl "${@:3}" --state-dir .)
}

guest() {
	as 4001 4002 "$@"
}

keeps_the_secret() {
	[[ ! $output =~ acme|0x[19]a2b|feedface ]]
}

@test "partitions and groups go to root and to the socket's group alone" {
	bring_up_tenant
	chgrp 4000 sm/control.sock
	for query in partitions groups; do
		run -2 guest "$query" --members
		says "permission denied"
		keeps_the_secret
		run -0 as 4000 4002 "$query"
		says a2b
		run -0 as 4001 4002,4000,4003 "$query"
		says a2b
		run -0 "$IBSMCTL" "$query" --state-dir sm
		says a2b
	done
	run -2 as 4000 4000 sweep
	says "permission denied"
}

@test "no other query shows a guest a partition" {
	bring_up_tenant
	echo 'acme=0x1a2b: acme-host;' >partitions.conf
	run -1 "$IBSMCTL" reload --state-dir sm
	run -0 as 0 0 events --json
	holds '[.events[] | select(.text | test("acme")).kind] == ["policy", "reload_refused"]'
	run -0 as 0 0 trace node00001 node00002 --json
	says a2b
	for query in status nodes links events diag report save drain 'trace node00001 node00002'; do
		read -ra words <<<"$query"
		run -0 guest "${words[@]}" --json
		keeps_the_secret
	done
	holds '.forward.sl == 0 and (.forward, .back | has("pkey") | not)'
	run -0 guest trace node00001 node00003
	[[ $output != *partition* ]]
	run -1 as 0 0 trace node00001 node00003
	says "share no partition"
}

@test "a partition's SL does not give its members away" {
	bring_up_tenant ", sl=1"
	run -0 as 0 0 trace node00001 node00002 --json
	holds '.forward.sl == 1 and .forward.pkey != null'
	run -0 guest trace node00001 node00002 --json
	holds '.forward.arrives and ([.. | objects | has("sl"), has("vl")] | any | not)'
	run -0 guest trace node00001 node00002
	says "SL -"
}

@test "a database that was restored with open modes is closed again" {
	bring_up_tenant
	kill -KILL "$SIM_PID"
	wait "$SIM_PID" || true
	chmod 644 sm/fabric.db sm/fabric.db-wal sm/fabric.db-shm
	bring_up -P partitions.conf
	[ "$(stat -c %a sm/fabric.db* | sort -u)" = 600 ]
}
