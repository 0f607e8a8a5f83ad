# shellcheck shell=bash
# The packages that the project needs, and how to get those that Debian or Ubuntu is missing.

export BUILD_PACKAGES="build-essential autoconf automake pkg-config libibumad-dev libibmad-dev
	libibverbs-dev libevent-dev libsqlite3-dev libjansson-dev libssl-dev uthash-dev libsystemd-dev
	libcsv-dev libcrypt-dev zlib1g-dev"
# The same for dnf. uthash-devel is in the repository powertools on Rocky 8, and crb on 9;
# libcsv-devel is in EPEL.
export DNF_PACKAGES="gcc make autoconf automake pkgconf-pkg-config rdma-core-devel libevent-devel
	sqlite-devel jansson-devel uthash-devel systemd-devel openssl-devel libxcrypt-devel zlib-devel libcsv-devel
	rpm-build"
export SIMULATOR_PACKAGES="ibsim-utils"
# The stock tools, and what OpenSM's programs link to.
export PEER_PACKAGES="infiniband-diags jq libopensm9 libosmcomp5 libosmvendor5 libwrap0"
export TEST_PACKAGES="libcmocka-dev bats ibutils sqlite3 mandoc curl git procps python3 systemd chromium
	chromium-driver poppler-utils rpm cpio ccache openssl"
export FUZZ_PACKAGES="clang libclang-rt-dev llvm libcmocka-dev"
# None of these is a kernel, loads a module or starts a service.
export KERNEL_PACKAGES="qemu-system-x86 linux-headers-amd64 cpio python3 iproute2 systemd
	ibverbs-providers librdmacm-dev"
export LINT_PACKAGES="clang-format clang-tidy shellcheck flake8 mypy eslint node-typescript"

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_missing LIST...
install_missing() {
	local package missing=()
	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian; make sure that you have the equivalents of: $*" >&2
		echo "To build on RHEL or Rocky: dnf install $DNF_PACKAGES" | xargs >&2
		return
	fi
	while read -r package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done < <(xargs -n 1 <<<"$*")
	((${#missing[@]})) || return 0
	echo "Installing ${missing[*]}"
	as_root apt-get -qq update
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack_package NAME FOLDER: gets a package's programs onto PATH without installing it. Installing
# opensm would start a second manager on a real fabric, prometheus a server, and a kernel, udev
# or busybox would change how this machine boots.
unpack_package() {
	local folder=$2/$1
	if [[ ! -d $folder ]]; then
		rm -rf "$folder.part"
		mkdir -p "$folder.part"
		(
			cd "$folder.part" || exit
			apt-get -qq download "$1" 2>/dev/null || { as_root apt-get -qq update && apt-get -qq download "$1"; }
			dpkg-deb -x ./*.deb . && rm ./*.deb
		) || return
		mv "$folder.part" "$folder"
	fi
	PATH=$folder/usr/sbin:$folder/usr/bin:$folder/bin:$PATH
}

# The release of Debian's kernel whose headers are installed, such as 6.1.0-18-amd64.
kernel_release() {
	dpkg-query -W -f '${Depends}' linux-headers-amd64 | sed 's/^linux-headers-\([^ ,]*\).*/\1/'
}

# configure_in FOLDER [ARGUMENT...]: from the top of the source tree, which stays unconfigured.
configure_in() {
	local top=$PWD folder=$1
	shift
	[[ -x configure ]] || autoreconf -i 2>&1 | { grep -v installing || true; }
	mkdir -p "$folder"
	if [[ -f config.status ]]; then
		# Automake refuses to build beside a tree that was configured in place, so copy it.
		rm -rf "$folder/source"
		make -s distdir distdir="$folder/source" >/dev/null
		top=$(realpath "$folder/source")
	fi
	[[ -f $folder/Makefile && $top == "$PWD" ]] || (cd "$folder" && "$top/configure" -q "$@")
}

# build_in FOLDER [CONFIGURE-ARGUMENT...]
build_in() {
	configure_in "$@"
	make -s -C "$1" -j"$(nproc)" >/dev/null
}
