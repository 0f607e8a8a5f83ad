# shellcheck shell=dash
# The units as they are installed, with no configuration, under systemd as init. Each must bring the
# fabric up, carry IPoIB, notice that its own cable is back, reload, and outlive its watchdog.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

ping_each_other() { pings a "$(address 2)" && pings b "$(address 1)"; }

# try UNIT: prints what it fails to do.
try() {
	if ! systemctl start "$1" || ! within 10 all_active; then
		echo "does not bring the fabric up"
		return
	fi
	within 10 ping_each_other || echo "carries no ping"
	tell pull host0 1
	sleep 2
	tell plug host0 1
	within 30 all_active || echo "misses its cable's return"
	systemctl reload "$1" || echo "does not reload"
	sleep 70
	[ "$(records 3 NR)" = 38 ] || echo "does not answer a host"
	[ "$(systemctl show -P NRestarts "$1")" = 0 ] || echo "was restarted"
}

add_ipoib a 1
add_ipoib b 2
for unit in opensm-lite opensm-lite@vib0:1 "opensm-lite@$(port_guid 0)"; do
	! all_active || give_up "the fabric is up before $unit starts"
	failures=$(try "$unit" | xargs)
	if [ "$failures" ]; then
		short "$unit $failures"
	else
		figure "$unit serves"
	fi
	systemctl stop "$unit"
	sleep 15
	tell reset
done
journalctl -u 'opensm-lite*' >journal.log
