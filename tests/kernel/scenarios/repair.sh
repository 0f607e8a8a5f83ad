# shellcheck shell=dash
# Each trunk is pulled in turn, under pings 5 ms apart. Some carry the manager's own directed routes.
# The bar is half an SMP timeout: traffic must return before the manager has waited for a lost SMP.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

hosts="0 1 2 3 4 5 6 7"
partner() { address $(($1 / 4 * 4 + ($1 + 1) % 4)); } # on the next leaf

all_ping() {
	for host in $hosts; do
		pings "host$host" "$(partner "$host")" || return 1
	done
}

# Leaves the longest gap of any host in $outage_ms.
pull_under_pings() {
	local pingers='' carried
	carried=$(ask data-sent "$@")
	for host in $hosts; do
		on "host$host" ping -q -i 0.005 -c 200 -W 1 "$(partner "$host")" >"ping$host" &
		pingers="$pingers $!"
	done
	usleep 100000
	[ "$(ask data-sent "$@")" = "$carried" ] || loaded=$((loaded + 1))
	tell pull "$@"
	for pinger in $pingers; do
		wait "$pinger" || true
	done
	outage_ms=$(awk '/transmitted/ { print 5 * ($1 - $4) }' ping? | sort -n | tail -n 1)
}

for host in $hosts; do
	add_ipoib "host$host" "$host"
done
bring_up 0
within 10 all_ping || give_up "no ping"

loaded=0 worst_ms=0 stalled=0
for leaf in leaf0 leaf1 leaf2 leaf3; do
	for port in 9 10; do
		sleep 31 # so that no manager takes this for flapping
		pull_under_pings $leaf $port
		[ "$outage_ms" -le "$worst_ms" ] || worst_ms=$outage_ms
		[ "$outage_ms" -lt 100 ] || stalled=$((stalled + 1))
		all_ping || short "hosts stay cut off without $leaf port $port"
		tell plug $leaf $port
		within 5 all_active || give_up "$leaf port $port does not return"
	done
done
figure "traffic back within $worst_ms ms, $stalled of 8 trunks over 100 ms"
figure "$(ask smps-on-dead-cable) SMPs sent into a dead cable"
[ $stalled = 0 ] || short "waits for SMP timeouts"
[ $loaded = 8 ] || short "only $loaded trunks carried pings"
