#!/usr/bin/env bats
# route beside a daemon on ibsim.

load ../cli/common
load common

ask() {
	"$IBSMCTL" "$@" --state-dir "$SIM_DIR/sm"
}

blocks_written() {
	ask status --json | jq .smps.lft_blocks
}

has_written() {
	ask status --json | jq -e ".smps.lft_blocks >= $1 and (.sweeping | not)" >/dev/null
}

@test "--fail on fabric.db, and beside the daemon, says what the daemon then writes" {
	fabric fat-tree
	bring_up -s 0
	ask sweep
	wait_until 30 "$IBSMCTL" route "$SIM_DIR/sm/fabric.db"
	run -0 --separate-stderr "$IBSMCTL" route "$SIM_DIR/sm/fabric.db" --fail spine0 --json
	local predicted before
	predicted=$(jq -c .failure <<<"$output")
	[ "$(ask route --fail spine0 --json | jq -c .failure)" = "$predicted" ]
	before=$(blocks_written)
	sim_console "Unlink \"$(id_of spine0)\""
	wait_until 30 has_written $((before + 1))
	[ $(($(blocks_written) - before)) -eq "$(jq .blocks <<<"$predicted")" ]
}

@test "route knows the daemon's engine and drains, and says when it does without them" {
	fabric fat-tree
	bring_up -R renamed
	ask drain spine0
	run -0 ask route --fail spine0 --json
	holds '.engine == "renamed" and .lmc == 2 and .verified and .failure.score.ebb == .score.ebb'
	run -0 ask route --hosts 'node[00000-00007]' --pattern ring --json
	holds '.engine == "renamed" and (.score | .hosts == 8 and .pattern == "ring")'
	run -0 ask route --fail spine0 -R updn
	says "with --routing_engine" "without its settings, drains and tables" "Engine   updn"
}

@test "a what-if holds up no other query, and ends when its asker leaves" {
	fabric ring
	cp "$BUILD_DIR/tests/abi/dateline.so" "$SIM_DIR/engine.so"
	bring_up -R "$SIM_DIR/engine.so" --engine_timeout 600000
	cc -shared -fPIC -DMARK="\"$SIM_DIR/hanging\"" -x c - -o "$SIM_DIR/hang.so" <<-'EOF'
		#include <stdio.h>
		#include <unistd.h>
		__attribute__((constructor)) static void hang(void)
		{
			FILE *mark = fopen(MARK, "w");

			if (mark && fprintf(mark, "%d\n", getpid()) && !fclose(mark))
				sleep(600);
		}
	EOF
	mv "$SIM_DIR/hang.so" "$SIM_DIR/engine.so"
	"$IBSMCTL" route --fail sw3 --state-dir "$SIM_DIR/sm" 3>&- &
	local asker=$!
	wait_until 30 test -s "$SIM_DIR/hanging"
	for query in status nodes links diag; do
		ask "$query"
	done
	kill "$asker"
	wait_until 30 test ! -e "/proc/$(<"$SIM_DIR/hanging")"
}
