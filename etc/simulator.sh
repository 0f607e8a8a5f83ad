# shellcheck shell=bash
# Runs a private ibsim, and programs on its fabric. Sourced by the quickstart, the tests and the
# benchmark. A program under the shim sees the simulated port only, never a real one.

SIM_PIDS=()

# sim_start TOPOLOGY FOLDER: the folder, which must exist, takes the logs and the shim's files.
sim_start() {
	local topology=$1 limits
	SIM_DIR=$2
	SIM_PIDS=()
	SIM_SHIM=$(find /usr/lib /usr/lib64 -maxdepth 3 -name libumad2sim.so -print -quit 2>/dev/null) || true
	if [[ -z $SIM_SHIM ]]; then
		echo "libumad2sim.so is missing: install ibsim" >&2
		return 1
	fi
	export IBSIM_SOCKNAME=opensm-lite-$$-$RANDOM
	read -ra limits < <(awk '/^(Switch|Ca|Hca|Rt)[ \t]/ { nodes++; ports += $2 + 1; switches += /^Switch/ }
		END { print "-N", nodes + 8, "-S", switches + 8, "-P", ports + 512 }' "$topology")
	# The console stays open, since ibsim spins at its end; LFTs beyond -L corrupt its heap.
	mkfifo "$SIM_DIR/console"
	: >"$SIM_DIR/ibsim.log"
	stdbuf -oL ibsim -s "${limits[@]}" -L 49152 "$topology" 0<>"$SIM_DIR/console" >>"$SIM_DIR/ibsim.log" 2>&1 3>&- &
	SIM_PIDS+=($!)
	until grep -q 'simulator ready' "$SIM_DIR/ibsim.log"; do
		if ! kill -0 "${SIM_PIDS[0]}" 2>/dev/null; then
			echo "ibsim refuses $topology:" >&2
			tail -n 3 "$SIM_DIR/ibsim.log" >&2
			return 1
		fi
		sleep 0.02
	done
}

# Ends what sim_start and sim_spawn started.
sim_stop() {
	local i
	for ((i = ${#SIM_PIDS[@]} - 1; i >= 0; i--)); do
		kill -KILL "${SIM_PIDS[i]}" 2>/dev/null || true
		wait "${SIM_PIDS[i]}" 2>/dev/null || true
	done
	SIM_PIDS=()
}

sim_console() {
	echo "$1" >"$SIM_DIR/console"
}

# Replaces the shell. SIM_HOST names the node to run on; the default is the file's first. A client
# waits for ever if the simulator is gone, so sim_run puts a time limit in front.
sim_exec() {
	cd "$SIM_DIR" || exit
	exec "${SIM_LIMIT[@]}" env LD_PRELOAD="$SIM_SHIM${SIM_PRELOAD:+:$SIM_PRELOAD}" \
		OSM_CACHE_DIR="$SIM_DIR" OSM_TMP_DIR="$SIM_DIR" "$@"
}

# sim_run COMMAND...
sim_run() {
	local SIM_LIMIT=(timeout -s KILL "${SIM_TIMEOUT:-60}")
	(sim_exec "$@")
}

# sim_spawn NAME COMMAND...: runs it in the background, with its output in NAME.log; sets SIM_PID.
sim_spawn() {
	local name=$1 SIM_LIMIT=()
	shift
	: >"$SIM_DIR/$name.log"
	(sim_exec "$@") </dev/null >>"$SIM_DIR/$name.log" 2>&1 3>&- &
	SIM_PID=$!
	SIM_PIDS+=("$SIM_PID")
}

# wait_until SECONDS COMMAND...
wait_until() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		sleep 0.05
	done
}
