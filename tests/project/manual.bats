#!/usr/bin/env bats
# The manual is well formed, and in step with the programs.

setup() {
	cd "$SOURCE_DIR/man" || return
}

# The options that head an item of a page, as they are typed.
documented_options() {
	sed -n '/^\.It Fl/ { s/ , -/ Fl -/g; p }' "$1" | grep -oE 'Fl [^ ]+' | sed 's/Fl /-/' | sort -u
}

@test "every page passes mandoc's lint" {
	# Which other pages this machine has installed is no property of ours.
	run bash -c 'mandoc -Tlint ./* 2>&1 | grep -vE "referenced manual not found|outdated mandoc.db"'
	[ "$output" = "" ]
}

@test "every page of ours that is referred to exists" {
	local page missing=
	while read -r page; do
		[ -f "$page" ] || missing+=" $page"
	done < <(awk '/^\.Xr (opensm-lite|ibsmctl|libroute)/ { print $2 "." $3 }' ./* | sort -u)
	echo "missing:$missing"
	[ -z "$missing" ]
}

@test "the README lists every page" {
	local page missing=
	for page in *; do
		grep -qF -e "${page%.*}(${page##*.})" -e "$page" ../README || missing+=" $page"
	done
	echo "missing:$missing"
	[ -z "$missing" ]
}

@test "opensm-lite(8) has every option of --help, and the daemon knows every option of the page" {
	local option offered
	offered=$("$BUILD_DIR/sbin/opensm-lite" --help | grep -oE '^ +(-[a-zA-Z], )?--[^ ]+' | tr -s ', ' '\n' | grep . | sort -u)
	[[ $offered == *--state-dir* ]]
	run comm -23 <(echo "$offered") <(documented_options opensm-lite.8)
	[ "$output" = "" ]
	for option in $(comm -13 <(echo "$offered") <(documented_options opensm-lite.8)); do
		run "$BUILD_DIR/sbin/opensm-lite" --check-config "$option"
		[[ $output != *"unknown option"* ]]
	done
	run "$BUILD_DIR/sbin/opensm-lite" --check-config --no-such-thing
	[[ $output == *"unknown option"* ]]
}

@test "the migration page gives each of RHEL's GUIDS its instance, its priority and its prefix" {
	local steps options
	steps=$(sed -n '/^\\&\. .*sysconfig/,/^done/ { s/^\\&//; s/\\e/\\/g; s|/etc/|etc/|g; p }' opensm-lite-migration.7)
	cd "$BATS_TEST_TMPDIR"
	mkdir -p etc/{sysconfig,default,rdma}
	echo 'subnet_prefix 0xfe80000000000007' >etc/rdma/opensm.conf
	printf 'GUIDS="0xa1 0xa2"\nPRIORITY=15\n' >etc/sysconfig/opensm
	run bash -ec "systemctl() { echo \"\$1 \$3\"; }; $steps"
	[ "${lines[*]}" = "disable opensm enable opensm-lite@0xa1 enable opensm-lite@0xa2" ]
	options='-F etc/rdma/opensm.conf -p 15 --subnet_prefix 0xfe80000000000001'
	[ "$(<etc/default/opensm-lite.0xa2)" = "OPTIONS=\"$options\"" ]
	# shellcheck disable=SC2086
	"$BUILD_DIR/sbin/opensm-lite" --check-config $options --guid 0 --port 0xa2
}
