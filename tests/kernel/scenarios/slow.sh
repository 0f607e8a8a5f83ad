# shellcheck shell=dash
# Every SMP answer is late. With a timeout of 200 ms and 3 retries, the kernel takes an answer for
# 800 ms, because its retries keep the transaction ID.

# shellcheck source=tests/kernel/guest/lib.sh
. /bed/lib.sh

for delay_ms in 300 700; do
	tell smp-delay $delay_ms
	start_manager 0
	if within 900 all_active; then
		figure "$delay_ms ms: up in $((took_ms / 1000)) s"
	else
		figure "$delay_ms ms: $(ask inactive) ports not Active"
		short "never up at $delay_ms ms"
	fi
	signal_manager KILL
	sleep 5
	tell reset
done
