# shellcheck shell=dash
# Hosts 0 and 1 have split adapters: vibN has QP1 alone, and smiN has QP0 alone. The manager and a
# scan must use both halves, whichever is named.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

! smpquery -C vib0 -D nodeinfo 0 >/dev/null 2>&1 || give_up "the adapter is not split"
has_ended() { ! kill -0 "$manager" || grep -q '^State:.Z' "/proc/$manager/status"; }

add_ipoib a 0
add_ipoib b 2
for port in '' vib0:1 smi0:1 "$(port_guid 0)"; do
	opensm-lite --state-dir state -f manager.log ${port:+--port "$port"} &
	manager=$!
	port=${port:-the default port}
	within 30 all_active || give_up "$(ask inactive) ports are not Active through $port"
	within 10 pings a "$(address 2)" || short "no ping through $port"
	[ "$(records 3 PR)" = 1444 ] || short "no whole table through $port"
	sminfo -C vib3 "$(lid 0)" | grep -q MASTER || short "no SMInfo through $port"
	tell pull leaf1 9
	tell plug leaf1 9
	within 1 all_active || short "no trap through $port"
	signal_manager TERM
	within 1 has_ended || give_up "no prompt stop through $port"
	tell reset
done
figure "manages under 4 names"

bring_up 2 --counter_interval 0
sleep 1
for port in vib1 smi1:1; do
	tell counter-queries 0
	ibsmctl diag --scan --port $port >>scan.log 2>&1 || short "the scan through $port has findings"
	[ "$(ask counter-queries)" -ge 80 ] || short "the scan through $port reads no counters"
done
figure "scans under 2"
