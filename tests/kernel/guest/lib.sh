# shellcheck shell=dash
# What the scenarios are written in. Hosts are numbers from 0 to 7, and times are the guest's.

# The two kinds of line that bed.py reads.
figure() { echo "figure: $*"; }
short() { echo "short: $*"; }

# Ends the scenario, when the rest of it would mean nothing.
give_up() {
	short "$*"
	exit 0
}

# ask COMMAND prints the fabric's reply, and tell drops it. fabric/control.c lists the commands.
tell() {
	echo "$*" >/fabric.in
	read -r reply </fabric.out
	[ "$reply" -ge 0 ]
}
ask() { tell "$@" && echo "$reply"; }

# within SECONDS COMMAND...: repeats it until it succeeds, and leaves the time taken in $took_ms.
within() {
	local seconds="$1" started
	started=$(ask now)
	shift
	until "$@" >/dev/null 2>&1; do
		took_ms=$(($(ask now) - started))
		[ $took_ms -lt $((seconds * 1000)) ] || return 1
		usleep $((10000 + took_ms * 20))
	done
	took_ms=$(($(ask now) - started))
}

systemctl() { timeout 60 /usr/sbin/systemctl --no-ask-password "$@"; }

port_guid() { printf 0x02000000000100%x1 "$1"; }
lid() { echo $(($(cat "/sys/class/infiniband/vib$1/ports/1/lid"))); }

# start_manager HOST [OPTION...]: leaves its process id in $manager, and its folder in $state.
start_manager() {
	local host="$1"
	shift
	state=$(mktemp -d -p "$PWD")
	opensm-lite --state-dir "$state" -g "$(port_guid "$host")" -f "manager$host.log" "$@" &
	manager=$!
}
signal_manager() { kill -s "$1" "$manager"; }

all_active() { tell inactive && [ "$reply" = 0 ]; }

bring_up() {
	start_manager "$@"
	within 30 all_active || give_up "$(ask inactive) ports are not Active"
}

# records HOST ARGUMENT...: how many records saquery gets on that host.
records() {
	local host="$1"
	shift
	saquery -C "vib$host" -t 60000 "$@" 2>>saquery.log | grep -c 'Record dump' || true
}

# on NAMESPACE COMMAND...
on() {
	local namespace="$1"
	shift
	nsenter --net="/run/netns/$namespace" "$@"
}

# add_ipoib NAMESPACE HOST [P_KEY]: an IPoIB interface in a namespace of its own, so that its
# packets must cross the fabric. With a P_KEY it is a child interface.
add_ipoib() {
	local ip=/usr/sbin/ip name="ib$2"
	if [ "${3-}" ]; then
		name=$1
		$ip link add link "ib$2" name "$name" type ipoib pkey "$3"
	fi
	$ip netns add "$1"
	$ip link set "$name" netns "$1"
	on "$1" $ip -batch - <<-END
		address add $(address "$2")/24 dev $name
		address add $(address6 "$2")/64 dev $name nodad
		link set $name up
	END
}
address() { echo "10.0.0.1$1"; }
address6() { echo "fd00::1$1"; }

# pings NAMESPACE ADDRESS [OPTION...]
pings() {
	local namespace="$1" peer="$2"
	shift 2
	on "$namespace" ping -q -c 1 -W 1 "$@" "$peer" >/dev/null
}
