#!/usr/bin/env bats
# The layers of opensm-lite-design(7), and the top of the tree.

# Prints each include under the current folder that points the wrong way.
wrong_includes() {
	grep -rE --include='*.[ch]' '^\s*#\s*include' libroute opensm-lite plugins | awk -F'[:"<>]' '
	function give(names, number,    list, i) {
		split(names, list, " ")
		for (i in list) rank[list[i]] = number
	}
	function part(path,    folders) {
		sub(/^opensm-lite\//, "", path)
		split(path, folders, "/")
		return folders[1]
	}
	function allowed(from, header, quoted,    to) {
		to = part(header)
		if (header ~ /^sqlite/) return from == "store"
		if (from == "plugins")
			return quoted ? header ~ /^(\.\.\/[a-z]+\/)?[a-z_]+\.h$/ : header == "libroute/engine.h" || !(to in rank)
		if (from == "libroute" && header ~ /^(infiniband\/|event|systemd\/|sys\/(socket|un)\.h|netinet\/)/) return 0
		if (!(from in rank) || header ~ /\.\./) return 0
		if (!(to in rank)) return !quoted || header !~ /\//
		return to == from || rank[to] < rank[from] || (rank[to] == CORE && rank[from] == CORE)
	}
	BEGIN {
		give("libroute", 1)
		give("base", 2)
		give("model mad config", CORE = 3)
		give("discover plan apply sa ha perf store control query diag", 4)
		give("daemon ibsmctl", 5)
		give("tests plugins", 6)
	}
	!allowed(part($1), $3, $0 ~ /include *"/) { print $1 ": " $3 }'
}

@test "includes point one way" {
	cd "$SOURCE_DIR"
	run wrong_includes
	[ "$status" -eq 0 ]
	[ "$output" = "" ]
}

@test "each kind of wrong include is caught" {
	local file header
	cd "$BATS_TEST_TMPDIR"
	mkdir libroute opensm-lite plugins
	while read -r file header; do
		mkdir -p "${file%/*}"
		echo "#include $header" >"$file"
		[ "$(wrong_includes)" = "$file: ${header:1:-1}" ]
		rm "$file"
	done <<-'CASES'
		opensm-lite/sa/a.c "store/store.h"
		opensm-lite/sa/a.c "../ha/ha.h"
		opensm-lite/sa/a.c <sqlite3.h>
		opensm-lite/model/a.h "daemon/manager.h"
		opensm-lite/daemon/a.c "ibsmctl/output.h"
		opensm-lite/daemon/a.c "tests/fabric/harness.h"
		opensm-lite/novel/a.c "base/log.h"
		libroute/route/a.c "base/log.h"
		libroute/route/a.c <infiniband/mad.h>
		libroute/route/a.c <event2/event.h>
		plugins/updn/a.c <libroute/base/base.h>
		plugins/updn/a.c "../../libroute/base/base.h"
	CASES
}

@test "only store/ calls SQLite, and libroute calls no library of the daemon's" {
	cd "$BUILD_DIR"
	nm -u opensm-lite/store/*.o | grep -q sqlite3_
	run bash -c "nm -Au opensm-lite/*/*.o | grep -v ^opensm-lite/store/ | grep ' sqlite3_'"
	[ "$output" = "" ]
	run bash -c "nm -Au libroute/libroute.a | grep -E ' (sqlite3_|u?mad_|ibv_|event_|sd_|socket$)'"
	[ "$output" = "" ]
}

@test "an engine exports one symbol, and needs none of ours" {
	local engine
	for engine in "$BUILD_DIR"/lib/opensm-lite/*.so; do
		[ "$(nm -D --defined-only -j "$engine")" = lr_engine_v1 ]
		[[ $(nm -Du "$engine") != *" lr_"* ]]
	done
}

@test "the top level holds what it should and nothing else" {
	[ -e "$SOURCE_DIR/.git" ] || skip "not a git checkout"
	run bash -c "git -C '$SOURCE_DIR' ls-files | cut -d/ -f1 | grep -v '^\.' | LC_ALL=C sort -u | xargs"
	[ "$output" = "Makefile.am README configure.ac etc libroute man opensm-lite plugins tests" ]
}
