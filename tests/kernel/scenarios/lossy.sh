# shellcheck shell=dash
# Bring-up while 5% of all packets are lost, with the kernel's own timeouts and retries.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

add_ipoib a 1
add_ipoib b 2
tell loss 5
start_manager 0
within 120 all_active || give_up "$(ask inactive) ports are not Active"
figure "up in $took_ms ms, $(ask dropped) packets lost"
tell loss 0
within 60 pings a "$(address 2)" || short "no ping"
