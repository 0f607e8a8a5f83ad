"""Builds the guest: Debian's kernel, the adapter module, the fabric, and an initramfs."""
import hashlib
import lzma
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
CC = "cc -O2 -Wall -Wextra -Werror -fno-strict-aliasing".split()
# In the order of loading.
MODULES = "configfs ib_core ib_umad ib_uverbs ib_cm iw_cm rdma_cm rdma_ucm ib_ipoib".split()
ROCE_MODULES = "crc32_generic udp_tunnel ip6_udp_tunnel rdma_rxe".split()  # scenarios load these
PROGRAMS = ("busybox ip rdma ibstat opensm osmtest saquery sminfo smpquery systemctl "
            "journalctl udevadm").split()
# What those load at run time, which ldd does not show, and systemd.
EXTRAS = ["etc/libibverbs.d/rxe.driver", "usr/lib/*/libibverbs/librxe-*.so",
          "usr/lib/*/libgcc_s.so.1", "usr/lib/systemd/systemd", "usr/lib/systemd/systemd-journald",
          "usr/lib/systemd/system/systemd-journald.s*", "usr/lib/systemd/system/*.target",
          "usr/lib/os-release"]


class Guest(NamedTuple):
    kernel: Path
    initramfs: Path


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return str(done.stdout)


def matches(folder: Path, pattern: str) -> list[Path]:
    return list(folder.glob(pattern)) or sys.exit(f"{folder / pattern} is missing")


def program(name: str) -> Path:
    return Path(shutil.which(name) or sys.exit(f"{name} is missing"))


def libraries(files: Iterable[Path]) -> set[Path]:
    # ldd fails for each file that is no dynamic program, and goes on.
    listing = subprocess.run(["ldd", *files], capture_output=True, text=True).stdout
    return {Path(name) for name in re.findall(r"(/\S+) \(0x", listing)}


def compile_models(folder: Path, headers: Path) -> None:
    # Kbuild writes beside the sources, and takes no path with a blank.
    with tempfile.TemporaryDirectory() as scratch:
        for source in (*HERE.glob("adapter/*"), HERE / "wire.h"):
            shutil.copyfile(source, Path(scratch, source.name))
        run("make", "-C", headers, f"M={scratch}", "modules")
        shutil.copy(Path(scratch, "vib.ko"), folder)
    run(*CC, *HERE.glob("fabric/*.c"), "-o", folder / "fabric", "-libmad")
    run(*CC, HERE / "resolve.c", "-o", folder / "resolve", "-lrdmacm")


def models(cache: Path, headers: Path) -> Path:
    """The folder of what stands in for hardware. It is built again when a source changes."""
    sources = sorted([*HERE.rglob("*.[ch]"), HERE / "adapter/Kbuild", headers / ".config"])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder, stamp = cache / "models", cache / f"models/{digest}"
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        compile_models(folder, headers)
        stamp.touch()
    return folder


def fill_root(root: Path, installed: Path, kernel: Path, built: Path) -> None:
    shutil.copytree(installed, root)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(exist_ok=True)
        (root / name).symlink_to(f"usr/{name}")
    shutil.copytree(HERE / "guest", root / "bed")
    shutil.copytree(HERE / "scenarios", root / "bed/scenarios")
    shutil.copytree(built, root / "bed", dirs_exist_ok=True)
    for module in MODULES + ROCE_MODULES:
        shutil.copy(matches(kernel, f"lib/modules/**/{module}.ko")[0], root / "bed")
    (root / "bed/modules").write_text("".join(f"{module}\n" for module in MODULES))
    # In sbin, where busybox puts none of its own of the same name.
    for name in PROGRAMS:
        shutil.copy(program(name), root / "usr/sbin")
    extras = [path for pattern in EXTRAS for path in matches(Path("/"), pattern)]
    for path in {*extras, *libraries([*extras, *filter(Path.is_file, root.rglob("*"))])}:
        (root / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path.relative_to("/"))


def guest(folder: Path, installed: Path, kernel: Path, built: Path) -> Guest:
    result, root = Guest(folder / "vmlinux", folder / "initramfs"), folder / "root"
    # QEMU boots the bare ELF file, which saves seconds of emulated unpacking.
    packed = matches(kernel, "boot/vmlinuz-*")[0].read_bytes()
    start = packed.index(b"\xfd7zXZ\0")
    result.kernel.write_bytes(lzma.LZMADecompressor().decompress(packed[start:]))
    fill_root(root, installed, kernel, built)
    run("cpio", "-o", "-H", "newc", "-R", "0:0", "-O", result.initramfs, cwd=root,
        input=run("find", cwd=root))
    return result
