# shellcheck shell=dash
# The master is killed under pings 10 ms apart, once the standby has its copy.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

is_in_state() { sminfo -C vib3 "$(lid "$1")" | grep -q "$2"; }
is_in_step() { ibsmctl status --json --state-dir "$1" | tr -d ' \t\n' | grep -q '"copy":{"in_step":1,'; }
all_lids() { cat /sys/class/infiniband/*/ports/1/lid; }

add_ipoib a 1
add_ipoib b 2
bring_up 0 -p 10
master=$manager
first=$state
start_manager 7 -p 5
within 30 is_in_state 7 STANDBY || give_up "no standby"
within 10 is_in_step "$first" || short "the master has no standby in step"
within 10 is_in_step "$state" || short "the standby is not in step"
within 10 pings a "$(address 2)" || give_up "no ping"
sleep 2
lids=$(all_lids)

on a ping -q -i 0.01 -c 800 -W 1 "$(address 2)" >pinged &
pinger=$!
kill -9 $master
within 90 is_in_state 7 MASTER || give_up "the standby does not take over"
wait $pinger || true
lost=$(awk '/transmitted/ { print $1 - $4 }' pinged)
figure "takeover in $took_ms ms, $lost of 800 pings lost"
[ $took_ms -le 5000 ] || short "slow takeover"
[ "$lost" -le 8 ] || short "pings lost"
[ "$(all_lids)" = "$lids" ] || short "LIDs moved"

# The new master must take a join, and must not forget the members that the group had.
add_ipoib c 3
within 10 pings c "$(address 1)" || short "a newcomer reaches nobody"
