# shellcheck shell=dash
# Tables of 463 RMPP segments, while segments and ACKs are lost. The kernel repeats what is lost,
# and gives up on a client that has gone, only if the manager's timeout and retries are right.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

bring_up 0

# ib_mad keeps each segment in an object of this cache.
held_kb() { awk '$1 == "kmalloc-256" { print int($2 / 4) }' /proc/slabinfo; }

before_kb=$(held_kb)
for percent in 1 5; do
	tell rmpp-loss $percent
	complete=0
	for _ in $(seq 10); do
		[ "$(records 3 PR)" != 1444 ] || complete=$((complete + 1))
	done
	figure "$complete/10 tables at $percent%"
	[ $complete = 10 ] || short "tables incomplete at $percent%"
	[ "$(ask dropped 0)" -gt 0 ] || short "nothing was lost"
done

# These clients give up after a second, which is saquery's default.
for _ in $(seq 10); do
	records 3 -t 1000 PR >/dev/null
done
sleep 120 # longer than any timer of RMPP
leaked_kb=$(($(held_kb) - before_kb))
figure "$leaked_kb kB still held by the kernel"
[ $leaked_kb -lt 200 ] || short "transfers never end"
