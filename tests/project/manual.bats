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
