#!/usr/bin/env bats
# What users install: from the tarball, from a clone and from the packages.

load ../sim/common

setup_file() {
	unset MAKEFLAGS MAKELEVEL OPENSM_LITE_ENGINE_DIR
	export PREFIX=$BATS_FILE_TMPDIR/prefix
	export UNITS=$PREFIX/lib/systemd/system
	make -s -C "$BUILD_DIR" dist >/dev/null
	cd "$BATS_FILE_TMPDIR" || return
	mkdir source build
	tar -C source --strip-components=1 -xf "$BUILD_DIR/opensm-lite-$("$IBSMCTL" --version | cut -d' ' -f2).tar.gz"
	(cd source && find . -type f -printf '%P\n' | sort) >tarball.list
	(cd build && install_with ../source/configure "$PREFIX")
	make -s -B -C build -o Makefile etc/opensm-lite@.service SYSTEMD_VERSION=239
	mv build/etc/opensm-lite@.service old-systemd.service
	rm -rf source build
}

# install_with CONFIGURE PREFIX: unoptimized, which builds three times as fast.
install_with() {
	"$1" -q --prefix="$2" CFLAGS=-O0
	make -s -j"$(nproc)" install >/dev/null
}

# A build in the tree, unoptimized, then costs little for the second test that makes one.
share_objects() {
	export CC='ccache gcc' CCACHE_DIR=$BATS_FILE_TMPDIR/ccache
	# rpmbuild tracks no dependencies, and sets LANG.
	export CCACHE_IGNOREOPTIONS='-M*' CCACHE_SLOPPINESS=locale
}

# programs_work PREFIX
programs_work() {
	IBSMCTL=$1/bin/ibsmctl
	fabric fat-tree
	sim_spawn sm "$1/sbin/opensm-lite" --state-dir state
	wait_until 60 logged sm 'SUBNET UP'
	all_ports_active
	live_tables_hold
	"$IBSMCTL" status --state-dir "$SIM_DIR/state" --json | jq -e '.state == "master" and .engine == "ftree"'
	"$IBSMCTL" route "$TOPOLOGY" -R updn,renamed,minhop --score
}

# library_works FLAG...: the examples of libroute(3), built with those flags, agree with ibsmctl.
library_works() {
	local number
	for number in 1 2; do
		awk -v wanted=$number '/^\.Ed/ { inside = 0 } inside; /^\.Bd/ { inside = ++seen == wanted }' \
			"$SOURCE_DIR/man/libroute.3" | sed 's/\\e/\\/g' >example$number.c
		(($(wc -l <example$number.c) <= 20))
		cc -Wall -Werror -o example$number example$number.c "$@"
	done
	"$IBSMCTL" gen fat-tree >tree.topo
	[ "$(./example1 tree.topo updn 2>&1)" = "$(printf 'updn: verified, ebb %.3f' \
		"$("$IBSMCTL" route tree.topo -R updn --score --json | jq .score.ebb)")" ]
	[ "$(./example2 tree.topo leaf0:8 2>&1)" = \
		"$("$IBSMCTL" route tree.topo --fail leaf0:8 --json | jq .failure.blocks) writes" ]
}

# offers WORD...: what completion offers for the last word, between blanks.
offers() {
	# shellcheck disable=SC2016
	PATH=$PREFIX/bin:$PREFIX/sbin:$PATH bash -c 'source "$PREFIX/share/bash-completion/completions/$1"
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
		"$(complete -p "$1" | sed "s/.*-F \([^ ]*\).*/\1/")" "$1"
		echo " ${COMPREPLY[*]} "' - "$@"
}

@test "installed from the tarball, out of the tree, the programs bring a fabric up" {
	programs_work "$PREFIX"
}

@test "a program outside the tree builds with pkg-config's flags, and runs" {
	local flags
	cd "$BATS_TEST_TMPDIR"
	read -ra flags < <(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs libroute)
	library_works "${flags[@]}"
	readelf -d example1 | grep -qF '[libroute.so.1]'
	[[ $(readelf -d "$PREFIX/bin/ibsmctl" "$PREFIX/sbin/opensm-lite") != *libroute* ]]
}

@test "the library exports what its header declares, all of it versioned, and nothing else" {
	diff <(grep -oE '\blr_[a-z_]+\(' "$PREFIX/include/libroute/route.h" | tr -d '(' | sort) \
		<(nm -D --defined-only -j "$PREFIX/lib/libroute.so" | sed '/^LIBROUTE_/d; s/@@LIBROUTE_.*//; t; s/$/ unversioned/' | sort)
}

@test "installed from a fresh clone, in the tree, they do too, and git sees no litter" {
	[ -e "$SOURCE_DIR/.git" ] || skip "not a git checkout"
	cd "$BATS_TEST_TMPDIR"
	git clone -q "file://$SOURCE_DIR" clone
	(cd clone && share_objects && autoreconf -i && install_with ./configure "$BATS_TEST_TMPDIR/prefix")
	run git -C clone status --short
	[ "$output" = "" ]
	rm -rf clone
	programs_work "$BATS_TEST_TMPDIR/prefix"
}

@test "the Debian package has no maintainer script, and its programs work" {
	rm -f "$BUILD_DIR"/*.deb
	make -s -C "$BUILD_DIR" deb
	cd "$BATS_TEST_TMPDIR"
	dpkg-deb --raw-extract "$BUILD_DIR"/*.deb root
	[ "$(ls root/DEBIAN)" = control ]
	grep -q '^Depends:.*libibumad' root/DEBIAN/control
	grep -q '^ExecStart=/usr/sbin/opensm-lite ' root/usr/lib/systemd/system/opensm-lite.service
	[ -z "$(find root -name '*.wants')" ]
	cmp root/usr/share/doc/opensm-lite/opensm-lite.conf "$SOURCE_DIR/etc/opensm-lite.conf"
	[[ $(<root/usr/lib/pkgconfig/libroute.pc) != *rpath* ]]
	LD_LIBRARY_PATH=$PWD/root/usr/lib library_works -Iroot/usr/include -Lroot/usr/lib -lroute
	programs_work "$PWD/root/usr"
}

@test "the RPM has all that is installed and no scriptlet, and its programs work" {
	rm -f "$BUILD_DIR"/*.rpm
	# Debian's rpm knows none of the installed packages.
	(share_objects && make -s -C "$BUILD_DIR" rpm CC="$CC" CFLAGS=-O0 \
		RPMBUILD_FLAGS="--nodeps --dbpath $BATS_TEST_TMPDIR/db --define '_libdir /usr/lib64'")
	cd "$BATS_TEST_TMPDIR"
	query() { rpm --dbpath "$PWD/db" -qp "$@" "$BUILD_DIR"/*.rpm; }
	[ "$(query --scripts --triggers)" = "" ]
	[[ $(query --requires) == *libibumad.so.3* && $(query --provides) != *ftree* ]]
	[ "$(query --qf 'ibsmctl %{VERSION}')" = "$("$IBSMCTL" --version)" ]
	rpm2cpio "$BUILD_DIR"/*.rpm | cpio -id --quiet
	diff <(find "$PREFIX" ! -type d ! -path '*/var/*' -printf '%f\n' | sort) \
		<(find usr ! -type d ! -path '*/.build-id/*' -printf '%f\n' | sed 's/\.gz$//' | sort)
	cmp usr/share/doc/opensm-lite/opensm-lite.conf "$SOURCE_DIR/etc/opensm-lite.conf"
	grep -qx 'ExecStart=-/usr/libexec/opensm-lite/start-managers' usr/lib/systemd/system/opensm-lite-all.service
	grep -qF /usr/lib64/opensm-lite/ usr/sbin/opensm-lite
	OPENSM_LITE_ENGINE_DIR=$PWD/usr/lib64/opensm-lite programs_work "$PWD/usr"
}

@test "the list for dnf has what the spec asks for, and a package for each library of Debian's list" {
	# shellcheck source=etc/packages.sh
	source "$SOURCE_DIR/etc/packages.sh"
	diff <(xargs -n 1 <<<"$DNF_PACKAGES" | sort) \
		<({ rpmspec -q --buildrequires "$SOURCE_DIR/etc/opensm-lite.spec" && echo autoconf automake rpm-build; } | xargs -n 1 | sort)
	# rdma-core-devel stands for three.
	(($(grep -o -e -devel <<<"$DNF_PACKAGES" | wc -l) + 2 == $(grep -o -e -dev <<<"$BUILD_PACKAGES" | wc -l)))
}

@test "the tarball has every file of the repository but the dot files" {
	[ -e "$SOURCE_DIR/.git" ] || skip "not a git checkout"
	run comm -23 <(git -C "$SOURCE_DIR" ls-files | grep -v '^\.' | sort) "$BATS_FILE_TMPDIR/tarball.list"
	[ "$output" = "" ]
}

@test "every page of the manual is installed" {
	diff <(ls "$SOURCE_DIR/man") <(find "$PREFIX/share/man" -type f -printf '%f\n' | sort)
}

@test "systemd finds nothing wrong with the units, and rates their sandbox tight" {
	local unit
	for unit in "$UNITS"/*; do
		run systemd-analyze verify --man=no "$unit"
		[ "$status" -eq 0 ]
		[ "$output" = "" ]
	done
	for unit in "$UNITS"/opensm-lite{,@}.service; do
		systemd-analyze security --offline=true --threshold=30 "$unit"
	done
}

@test "a unit starts and reloads the daemon in the folder that systemd lets it write" {
	[ "$(grep -cE '^Exec(Start|Reload)=.* --state-dir %S/opensm-lite( |$)' "$UNITS/opensm-lite.service")" = 2 ]
	[ "$(grep -cE '^Exec(Start|Reload)=.* --state-dir %S/opensm-lite/%i( |$)' "$UNITS/opensm-lite@.service")" = 2 ]
	grep -q '^ExecStart=.* --port %i$' "$UNITS/opensm-lite@.service"
}

@test "a unit gets only the directives that the build's systemd knows" {
	local later='^(PrivateIPC|Protect(Hostname|KernelLogs|Proc)|RestrictSUIDSGID)=|modprobe@'
	diff <(grep -vE "$later|^#" "$UNITS/opensm-lite@.service") <(grep -v '^#' "$BATS_FILE_TMPDIR/old-systemd.service")
	(($(grep -cE "$later" "$UNITS/opensm-lite@.service") == 7))
}

@test "ibsmctl finds the daemons in the default folder, and status lists them all" {
	local state=$PREFIX/var/lib/opensm-lite
	IBSMCTL=$PREFIX/bin/ibsmctl
	run "$IBSMCTL" status
	[[ $status == 2 && $output == *"no daemon runs in $state"*"enable --now opensm-lite-all"* ]]
	fabric fat-tree radix=4
	sim_spawn first "$PREFIX/sbin/opensm-lite" --state-dir "$state/first" -p 5
	wait_until 60 logged first 'SUBNET UP'
	sim_run "$IBSMCTL" status --json | jq -e '.state == "master" and .unmanaged_ports == []'
	SIM_HOST=$(id_of node00002) sim_spawn second "$PREFIX/sbin/opensm-lite" --state-dir "$state/second"
	wait_until 60 logged second standby
	sim_run "$IBSMCTL" status --json | jq -e '[.daemons[].state] == ["master", "standby"]'
	run sim_run "$IBSMCTL" nodes
	[[ $status == 2 && $output == *"2 daemons run here"* ]]
}

@test "no unit closes an ordering cycle with one that needs the network early, as cloud-init does" {
	local unit
	cd "$BATS_TEST_TMPDIR"
	cp "$UNITS"/* .
	cat >early.service <<-'UNIT'
		[Unit]
		DefaultDependencies=no
		After=systemd-networkd-wait-online.service
		Before=network-online.target sysinit.target
		[Service]
		ExecStart=/bin/true
	UNIT
	for unit in "$UNITS"/*; do
		unit=${unit##*/}
		printf '[Unit]\nWants=early.service systemd-networkd-wait-online.service %s %s\n' \
			"systemd-networkd.service network-pre.target remote-fs-pre.target remote-fs.target" \
			"${unit/@/@0x0002c90300001231}" >boot.target
		run systemd-analyze verify --man=no "$PWD/boot.target"
		[ "$status" -eq 0 ]
		[ "$output" = "" ]
	done
}

@test "no installed file keeps a placeholder" {
	run grep -rInE '@[A-Za-z_][A-Za-z0-9_]*@' "$PREFIX"
	[ "$output" = "" ]
	[ "$status" -eq 1 ]
}

@test "completion offers commands, options and engines" {
	[[ $(offers ibsmctl "") == *" status "*" gen "* ]]
	[ "$(offers ibsmctl rou)" = " route " ]
	[ "$(offers ibsmctl route --sco)" = " --score " ]
	[ "$(offers ibsmctl route -R ft)" = " ftree " ]
	[ "$(offers ibsmctl gen hy)" = " hyperx " ]
	[ "$(offers opensm-lite --state)" = " --state-dir " ]
	[ "$(offers opensm-lite -F "")" = "  " ]
}
