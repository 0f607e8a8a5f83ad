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

@test "the manual's engine builds and routes, by the manual's commands" {
	example 1 >tree.c
	example 2 >commands
	bash -e commands
	ibsmctl route torus.topo -R ./tree.so --lmc 1 --json |
		jq -e '.engine == "tree" and .verified'
}

@test "an engine in the engine folder is known by its name" {
	example 1 >tree.c
	build -o tree.so tree.c
	cp "$BUILD_DIR/lib/opensm-lite/engine-runner" .
	ibsmctl gen ring >ring.topo
	OPENSM_LITE_ENGINE_DIR=$PWD ibsmctl route ring.topo -R tree --json | jq -e '.engine == "tree"'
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
