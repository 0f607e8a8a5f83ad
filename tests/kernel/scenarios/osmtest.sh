# shellcheck shell=dash
# OpenSM's own client: c takes an inventory, v checks the SA against it, and a runs everything.
# s covers services, q the QoS records, and m multicast.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

bring_up 0
sleep 1

passed=
for flow in c v a s q m; do
	timeout 600 osmtest -g "$(port_guid 3)" -f $flow -i inventory -l osmtest-$flow.log \
		>verdict 2>&1 || true
	if grep -q 'TEST .* PASS' verdict; then
		passed="$passed $flow"
		rm osmtest-$flow.log
	else
		short "flow $flow"
	fi
done
figure "passes${passed:- nothing}"
