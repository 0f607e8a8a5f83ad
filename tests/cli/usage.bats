#!/usr/bin/env bats
# What all commands of ibsmctl have in common.

load common

commands() {
	ibsmctl --help | awk '/^Commands:/ { on = 1; next } !NF { on = 0 } on { print $1 }'
}

@test "every command has help with an example, and takes --json" {
	[ "$(commands | wc -l)" -ge 6 ]
	for command in $(commands); do
		run -0 ibsmctl "$command" --help
		says "Usage: ibsmctl $command" --json
		[[ ${output#*Example:} == *"ibsmctl $command"* ]]
	done
}

@test "the manual has every command and option" {
	for command in $(commands); do
		grep -q "^\.It Cm $command\b" "$SOURCE_DIR/man/ibsmctl.1"
		for option in $(ibsmctl "$command" --help | sed -n 's/^  ... --\([^ ]*\).*/\1/p'); do
			echo "$command --$option"
			grep -qE "Fl -$option( |\$)" "$SOURCE_DIR/man/ibsmctl.1"
		done
	done
}

@test "bad usage exits 2 and names the mistake" {
	run -2 ibsmctl
	says Commands:
	run -2 ibsmctl rout
	says 'no command "rout"'
	run -2 ibsmctl --json route
	says "options follow the command"
	run -2 ibsmctl route "$INPUTS/clean.topo" --scroe
	says "unknown option --scroe"
	run -2 ibsmctl route "$INPUTS/clean.topo" -R
	says "a value must follow -R"
	run -2 ibsmctl route one two
	says "too many arguments"
	run -2 ibsmctl gen ring --seed -1
	says "expected a number"
}

@test "with --json an error is JSON too" {
	run -2 --separate-stderr ibsmctl route $'missing\xff.topo' --json
	holds '.error | startswith("missing?.topo: No such file")'
}

@test "output that cannot be written is an error" {
	run -2 bash -c 'ibsmctl gen ring >/dev/full'
	says "No space left"
	run -2 ibsmctl gen ring --out /dev/full
	says "cannot write /dev/full"
}

@test "colour appears only on a terminal" {
	export TERM=xterm NO_COLOR=
	run -0 script -qec "ibsmctl route '$INPUTS/clean.topo'" /dev/null </dev/null
	says $'\e[32mverified'
	NO_COLOR=1 run -0 script -qec "ibsmctl route '$INPUTS/clean.topo'" /dev/null </dev/null
	[[ $output != *$'\e[32m'* ]]
	run -0 ibsmctl route "$INPUTS/clean.topo"
	[[ $output != *$'\e'* ]]
}

@test "columns line up whatever the characters" {
	sed 's/node00000/nœud-é/; s/node00001/節点/' "$INPUTS/clean.topo" >accents.topo
	run -0 ibsmctl diff accents.topo "$INPUTS/clean.topo"
	for line in "${lines[@]:1}"; do
		[ "$(LC_ALL=C.UTF-8 wc -L <<<"${line%%0x*}")" -eq "$(wc -L <<<"${lines[0]%%GUID*}")" ]
	done
	[ "${#lines[@]}" -eq 3 ]
}
