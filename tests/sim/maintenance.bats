#!/usr/bin/env bats
# Planned work as a script sees it: the words, and the exit statuses.

load ../cli/common
load common

ask() {
	"$IBSMCTL" "$@" --state-dir sm
}

@test "drain shows its cost, names the hosts that it takes, and fails once it has given way" {
	fabric fat-tree levels=2 radix=8
	bring_up
	run -2 ask drain --force
	run -0 ask drain 'spine[0-1]' spine2 --dry-run
	says "spine2 would be drained" "would carry 112 host pairs, against 28 now" "blocks would be written"
	run -1 ask drain leaf2 --dry-run
	says "takes --force" "node[00008-00011]"
	run -0 ask drain
	says "Nothing is drained"
	run -0 ask drain leaf2 --force --reason "ticket 7"
	says "leaf2 is drained" "cuts off 4 host ports: node[00008-00011]"
	run -0 ask drain 'spine[0-2]'
	sim_console "Unlink \"$(id_of leaf5)\"[8]"
	wait_until 20 logged sm 'is drained, but carries traffic'
	run -0 ask status
	says "leaf2: ticket 7" ", but it carries traffic"
	run -0 ask drain
	says "carries traffic" "in force" "ticket 7"
	run -1 ask drain 'spine[0-2]'
	says "still carrying traffic"
	run -1 ask diag
	says "[drain]"
	run -0 ask undrain 'spine[0-2]' leaf2
	says "spine1 is no longer drained" "leaf2 is no longer drained"
	live_tables_hold
}
