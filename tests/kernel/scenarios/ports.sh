# shellcheck shell=dash
# One machine with many ports, under systemd and udev, moves from the single unit to a manager on
# each. Ports 0, which is split, and 1 are on the tree; 2 and 3 are back to back; 4 has no cable;
# 5 to 7 each lead to one other host, and 7 appears late. One more port is RoCE.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

# ctl STATUS ARGUMENT...: ibsmctl exits with that status. Its output is left in the file "said".
ctl() {
	local expected="$1" status=0
	shift
	ibsmctl "$@" >said 2>&1 || status=$?
	{ echo "\$ ibsmctl $*" && cat said; } >>ibsmctl.txt
	[ $status = "$expected" ]
}
lines() { grep -c "$1" said || true; }
# says COUNT PATTERN STATUS ARGUMENT...: on so many lines.
says() {
	local count="$1" pattern="$2"
	shift 2
	ctl "$@" && [ "$(lines "$pattern")" = "$count" ]
}
instances() { systemctl list-units --plain --no-legend --state=active 'opensm-lite@*' | wc -l; }
# manages MASTERS STANDBYS: and every subnet is up.
manages() { ctl 0 status && [ "$(lines 'master, subnet up') $(lines standby)" = "$*" ]; }
serves() { manages "$@" && pings a "$(address 3)" && pings b "$(address 2)"; }
trap 'journalctl -u "opensm-lite*" -o cat >journal.txt; cat journal.txt ibsmctl.txt' EXIT

ln -s udevadm /usr/sbin/systemd-udevd
systemd-udevd --daemon
for module in crc32_generic udp_tunnel ip6_udp_tunnel rdma_rxe; do
	insmod /bed/$module.ko
done
rdma link add roce0 type rxe netdev lo
tell pair 2 3
tell pull host4 1
for host in 5 6 7; do
	tell pair $host $((host + 8))
done
add_ipoib a 2
add_ipoib b 3

mkdir -p /etc/default
echo "OPTIONS='-g $(port_guid 0) -p 3'" >/etc/default/opensm-lite
systemctl enable --now opensm-lite
# An idle daemon needs no --port to be passed over.
systemctl start opensm-lite@vib4:1
within 10 ctl 0 drain spine0 || give_up "the single unit does not drain"
says 4 Unmanaged 1 status || short "status misses the ports without a manager"
says 4 'vib[2356]:1 .* is not Active' 1 diag || short "diag misses them"

systemctl enable opensm-lite@vib6:1
systemctl enable --now opensm-lite-all
! systemctl is-active opensm-lite || short "the single unit runs on"
within 20 manages 4 2 || give_up "one command does not bring all subnets up"
[ "$(instances) $(lines 'waiting for a link')" = "7 1" ] || short "not one instance for each port"
figure "7 ports have a manager"
says 1 'Drained *spine0' 0 status --port vib0:1 || short "the drain is lost"
[ "$(lines ' 3  master')" = 1 ] || short "the options are lost"
says 1 '[-]-port vib5:1' 2 nodes || short "a query chooses for itself"

within 10 serves 4 2 || short "no ping back to back"
for port in vib2:1 "$(port_guid 3)"; do
	for query in status nodes links groups events counters 'report -o page'; do
		# shellcheck disable=SC2086
		ctl 0 $query --port "$port" || short "$query fails back to back, on $port"
	done
	says 1 healthy 0 diag --port "$port" || short "$port is not healthy"
done
tell pull host2 1
within 15 ctl 1 status || short "a lost cable passes for an idle port"
tell plug host2 1
within 20 serves 4 2 || short "back to back, no return of the cable"
systemctl stop "opensm-lite@$(port_guid 2)"
within 20 serves 4 1 || short "back to back, no takeover"
ctl 0 events --port vib2:1 || short "a stopped instance has no history"
figure "two hosts back to back"

echo 0 >/sys/module/vib/parameters/absent
within 20 manages 5 1 || short "a new port gets no manager"
[ "$(instances)" = 7 ] || short "a new port starts a manager that was stopped"
tell plug host4 1
within 20 manages 5 2 || short "a new cable is not noticed"
figure "a late port, a late cable"

systemctl stop "opensm-lite@$(port_guid 5)"
says 1 'vib5:1 .* has gone' 1 diag --port vib0 || short "diag misses a stop"
systemctl reload opensm-lite-all || short "no reload"
systemctl stop opensm-lite-all
[ "$(instances)" = 0 ] || short "instances outlive the unit"
udevadm trigger --action=add --subsystem-match=infiniband_mad --settle
sleep 2
[ "$(instances)" = 0 ] || short "udev starts managers while the unit is stopped"

# As at boot: both units are enabled by now. One port is left out.
systemctl mask "opensm-lite@$(port_guid 1)"
systemctl start multi-user.target
within 20 serves 5 2 || short "not all managers return at boot"
all_active || short "$(ask inactive) ports are not Active"
figure "all but a masked one at boot"
