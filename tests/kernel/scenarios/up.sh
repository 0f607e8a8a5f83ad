# shellcheck shell=dash
# Bring-up, whole SA tables through the kernel's RMPP, and IPoIB and rdma_cm between two leaves.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

add_ipoib a 1
add_ipoib b 2
bring_up 0
figure "up in $took_ms ms, $(ask smps) SMPs"

within 10 pings a "$(address 2)" || short "no IPv4 ping"
within 10 pings a "$(address6 2)" || short "no IPv6 ping"
pings a "$(address 2)" -s 8000 || short "no ping of several packets"
for peer in "$(address 2)" "$(address6 2)"; do
	[ "$(on a /bed/resolve "$peer")" = "$(lid 2)" ] || short "rdma_cm finds no route to $peer"
done

# 38 nodes; 40 cables, seen from each end; 32 host ports and 6 switches with ports 0 to 12.
for table in NR=38 LR=80 PIR=110 PR=1444; do
	count=$(records 3 ${table%=*})
	figure "${table%=*} $count"
	[ "$count" = ${table#*=} ] || short "${table%=*} should have ${table#*=} records"
done
