"""Plays each scenario in a fresh guest, and prints a line for it. tests/kernel/run calls this."""
import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import image

SCENARIOS = sorted(path.stem for path in image.HERE.glob("scenarios/*.sh"))
LIMIT_S = 1800  # of wall time, against a guest that hangs
MACHINE = ("-nodefaults -display none -nic none -no-reboot -m 768 -accel tcg -cpu qemu64,+rdrand "
           # The guest's clock counts instructions, one a nanosecond, and skips idle time, so load
           # on the host moves no limit of a scenario.
           "-icount shift=0,sleep=off -rtc clock=vm").split()
KERNEL_OPTIONS = ("console=ttyS0 quiet mitigations=off cryptomgr.notests rdinit=/bed/init "
                  # Any complaint of the kernel ends the guest.
                  "panic=-1 oops=panic panic_on_warn=1 sysctl.kernel.hung_task_panic=1")


def boot(guest: image.Guest, scenario: str, log: Path) -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        image.run("qemu-system-x86_64", *MACHINE, "-serial", f"file:{log}",
                  "-kernel", guest.kernel, "-initrd", guest.initramfs,
                  "-append", f"{KERNEL_OPTIONS} SCENARIO={scenario}", timeout=LIMIT_S)


def play(guest: image.Guest, logs: Path, scenario: str) -> tuple[bool, str]:
    """Whether the scenario holds, and the line that says so."""
    log = logs / f"{scenario}.log"
    boot(guest, scenario, log)
    console = log.read_text(errors="replace")
    figures, short = (re.findall(rf"^{kind}: (.*)", console, re.M) for kind in ("figure", "short"))
    if not (figures or short) or not re.search(r"^finished$", console, re.M):
        short.append("the scenario did not finish")
    if short:
        figures.append(f"SHORT: {', '.join(short)} (see {log})")
    return not short, f"{scenario}: {'; '.join(figures)}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, meaning in (("folder", "for the logs, and what is built"),
                          ("installed", "the DESTDIR of opensm-lite's installation in /usr"),
                          ("kernel", "Debian's kernel package, unpacked"),
                          ("headers", "that kernel's headers")):
        parser.add_argument(f"--{name}", type=Path, required=True, help=meaning)
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS)
    arguments = parser.parse_args()
    if set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"the scenarios are: {' '.join(SCENARIOS)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    scenarios = list(dict.fromkeys(arguments.scenarios))
    logs = arguments.folder / "logs"
    logs.mkdir(exist_ok=True)
    passed = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        models = image.models(arguments.folder, arguments.headers)
        guest = image.guest(Path(scratch), arguments.installed, arguments.kernel, models)
        for holds, line in pool.map(partial(play, guest, logs), scenarios):
            print(line, flush=True)
            passed += holds
    print(f"{passed} passed, {len(scenarios) - passed} failed")
    return passed != len(scenarios)


if __name__ == "__main__":
    sys.exit(main())
