#!/usr/bin/env bats
# Engines built outside the tree, as libroute-engine(3) tells their authors to.

setup_file() {
	local root=$BATS_FILE_TMPDIR/root

	make -s -C "$BUILD_DIR" install-pkgconfigDATA install-routeincludeHEADERS DESTDIR="$root"
	PKG_CONFIG_LIBDIR=$(dirname "$(find "$root" -name libroute.pc)")
	export PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR=$root PATH=$BUILD_DIR/bin:$PATH
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

build() {
	local flags

	read -ra flags < <(pkg-config --cflags libroute)
	cc -shared -fPIC "${flags[@]}" "$@"
}

# Prints the manual's example with that number.
example() {
	awk -v wanted="$1" '/^\.Ed/ { inside = 0 } inside; /^\.Bd/ { inside = ++seen == wanted }' \
		"$SOURCE_DIR/man/libroute-engine.3"
}

@test "minhop built outside the tree gives the tables of the installed one" {
	build -o mine.so "$SOURCE_DIR"/plugins/minhop/*.c
	ibsmctl gen fat-tree >tree.topo
	ibsmctl route tree.topo -R ./mine.so --out outside
	ibsmctl route tree.topo -R minhop --out inside
	cmp outside/opensm-lfts.dump inside/opensm-lfts.dump
}

@test "the released minhop, built against the released header, gives the same tables" {
	local released=$SOURCE_DIR/tests/abi/1.0.0

	cc -shared -fPIC -I"$released" -o old.so "$released/minhop.c"
	ibsmctl gen fat-tree >tree.topo
	ibsmctl route tree.topo -R ./old.so --out old
	ibsmctl route tree.topo -R minhop --out new
	cmp old/opensm-lfts.dump new/opensm-lfts.dump
	ibsmctl route tree.topo -R ./old.so --fail leaf0:8 --json | jq -e .verified
	# It declares no options, so any may be its own.
	run "$BUILD_DIR/sbin/opensm-lite" --check-config -R ./old.so --engine_options any=1
	[[ $status == 0 && $output != *"takes the option"* ]]
}

@test "--help and --check-config know the options that an engine declares" {
	local engine=$BUILD_DIR/tests/abi/spanning.so daemon=$BUILD_DIR/sbin/opensm-lite

	"$daemon" --help -R "$engine" | grep -E '^ +fault +what to get\?wrong$'
	ibsmctl route --help -R "$engine,file" | grep -cE '^ +(with +paths or|lfts_file +the table)' | grep -x 2
	"$daemon" --check-config -R "$engine" --engine_options with=paths,whit=paths >report
	grep -E '^ +with +paths or two-vls$' report
	[ "$(grep 'takes the option' report | grep -o '"w[a-z]*"')" = '"whit"' ]
	ibsmctl gen ring >ring.topo
	ibsmctl route ring.topo -R "$engine" --engine_options with=paths,whit=1 --out dumps 2>warnings
	[ -s dumps/paths.dump ]
	grep -q 'warning: no engine .* "whit"' warnings
	echo 'lmc nine' >bad.conf
	"$daemon" --help -F bad.conf | grep -q Usage
}

@test "the manual's engine builds and routes, by the manual's commands" {
	example 1 >tree.c
	example 2 >commands
	bash -e commands
	ibsmctl route torus.topo -R ./tree.so --lmc 1 --json |
		jq -e '.engine == "tree" and .verified'
}

@test "a sanitizer finds an engine's overrun, by the manual's commands" {
	[[ $(ldd "$BUILD_DIR/bin/ibsmctl") != *san.so* ]] || skip "ibsmctl has a sanitizer of its own"
	ibsmctl gen torus >torus.topo
	example 5 | sed 's/\\e$/\\/' >commands
	example 1 >tree.c
	bash -e commands
	example 1 | sed 's/return LR_DONE;/up[in->switch_count] = 0; &/' >tree.c
	run bash -e commands
	[[ $status != 0 && $output == *heap-buffer-overflow*tree.c* ]]
}

@test "an engine in the engine folder is known by its name" {
	example 1 >tree.c
	build -o tree.so tree.c
	cp "$BUILD_DIR/lib/opensm-lite/engine-runner" .
	ibsmctl gen ring >ring.topo
	OPENSM_LITE_ENGINE_DIR=$PWD ibsmctl route ring.topo -R tree --json | jq -e '.engine == "tree"'
}

@test "an engine gets none of its host's open files" {
	example 1 | sed 's/return LR_DONE;/dprintf(7, "leak"); &/' >nosy.c
	build -include stdio.h -o nosy.so nosy.c
	ibsmctl gen ring >ring.topo
	ibsmctl route ring.topo -R ./nosy.so --json 7>private | jq -e .verified
	[ ! -s private ]
}

@test "what an engine prints stays out of the JSON" {
	example 1 | sed 's/return LR_DONE;/puts("chatter"); &/' >noisy.c
	build -include stdio.h -o noisy.so noisy.c
	ibsmctl gen ring >ring.topo
	ibsmctl route ring.topo -R ./noisy.so --json >out 2>err
	jq -e .verified out
	grep -q chatter err
}

@test "a ring on two VLs is written with its SLs and SL-to-VL tables" {
	ibsmctl gen ring >ring.topo
	ibsmctl route ring.topo -R "$BUILD_DIR/tests/abi/dateline.so" --out dump
	grep -q ' 4$' dump/paths.dump
	grep -Eq ': +0 +0 +0 +0 +1 +0' dump/opensm-sl2vl.dump
}
