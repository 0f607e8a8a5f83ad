#!/usr/bin/env bats
# The layers of opensm-lite-design(7), and the top of the tree.

# Prints each include under the current folder that points the wrong way.
wrong_includes() {
	grep -rE --include='*.[ch]' '^\s*#\s*include' libroute opensm-lite plugins | awk -F'[:"<>]' '
	function give(names,    list, i) {
		layers++
		split(names, list, " ")
		for (i in list) rank[list[i]] = layers
	}
	function part(path,    folders) {
		sub(/^opensm-lite\//, "", path)
		if (split(path, folders, "/") > 2 && folders[1] == "libroute" && folders[2] != "include")
			return "libroute/" folders[2]
		return folders[1]
	}
	function allowed(from, header, quoted,    to) {
		to = part(header)
		if (header ~ /^sqlite/) return from == "store"
		if (from == "plugins")
			return quoted ? header ~ /^(\.\.\/[a-z]+\/)?[a-z_]+\.h$/ : header == "libroute/engine.h" || to == "libroute/search" || !(to in rank)
		if (from ~ /^libroute/ && header ~ /^(infiniband\/|event|systemd\/|sys\/(socket|un)\.h|netinet\/)/) return 0
		if (!(from in rank) || header ~ /\.\./) return 0
		if (!(to in rank)) return !quoted || header !~ /\//
		return to == from || rank[to] < rank[from]
	}
	BEGIN {
		give("libroute") # the installed headers
		give("libroute/base")
		give("libroute/topology")
		give("libroute/tables")
		give("libroute/formats")
		give("libroute/proof libroute/search")
		give("libroute/engine libroute/repair libroute/multicast libroute/transition")
		give("libroute/plan")
		give("base")
		give("mad config")
		give("model")
		give("discover plan apply sa ha perf store control diag")
		give("command")
		give("daemon ibsmctl")
		give("tests plugins")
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
		opensm-lite/config/a.c "model/fabric.h"
		opensm-lite/diag/a.c "command/render.h"
		libroute/plan/a.c "base/log.h"
		libroute/plan/a.c <infiniband/mad.h>
		libroute/plan/a.c <event2/event.h>
		libroute/proof/a.c "libroute/plan/plan.h"
		libroute/repair/a.c "libroute/engine/route.h"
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

# Fails, and names the files, if some of these objects call each other in a circle.
order_calls() {
	nm -Ag "$@" | awk -F'[: ]+' '
	$(NF - 1) == "U" { caller[NR] = $1; callee[NR] = $NF; next }
	{ home[$NF] = $1 }
	END { for (call in caller) if (callee[call] in home) print caller[call], home[callee[call]] }' |
		tsort >/dev/null
}

@test "no files of the programs, the election or the applier call each other in a circle" {
	local folder sources
	for folder in daemon ha apply command ibsmctl; do
		cd "$SOURCE_DIR/opensm-lite/$folder"
		sources=(*.c)
		cd "$BUILD_DIR/opensm-lite/$folder"
		order_calls "${sources[@]/%.c/.o}"
	done
}

@test "a circle of calls is caught" {
	cd "$BATS_TEST_TMPDIR"
	echo 'void b(void); void a(void) { b(); }' >a.c
	echo 'void c(void); void b(void) { c(); }' >b.c
	echo 'void a(void); void c(void) { a(); }' >c.c
	cc -c a.c b.c c.c
	order_calls a.o b.o
	run order_calls a.o b.o c.o
	[ "$status" -ne 0 ]
}

@test "the programs route, repair, prove and order writes only through the planner" {
	local stages='lr_(route|update_routes|assign_lids|verify|route_multicast|order_writes)'
	cd "$SOURCE_DIR"
	[ "$(grep -rhowE "$stages" libroute | sort -u | wc -l)" -eq 6 ]
	run grep -rwE "$stages" opensm-lite plugins
	[ "$status" -eq 1 ]
}

@test "results become JSON only at the edge" {
	cd "$SOURCE_DIR/opensm-lite"
	run grep -rlE 'json_|jansson' model diag plan store sa
	[ "$status" -eq 1 ]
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
