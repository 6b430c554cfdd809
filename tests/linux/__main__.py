"""Builds Debian's Linux 6.1 from clean, boots it on two CPUs, and prints the build's time and size."""

import argparse
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ARCHIVE = Path("/usr/src/linux-source-6.1.tar.xz")
BACKSAW = shlex.join([sys.executable, "-m", "backsaw", "cc"])
TROUBLE = r"Oops|BUG:|WARNING:|Kernel panic|init: line"


class Board(NamedTuple):
    arch: str  # as Kbuild calls it
    triple: str
    qemu: str
    console: str
    options: str  # beyond small.config


BOARDS = {
    "riscv64": Board(
        "riscv",
        "riscv64-linux-gnu",
        "qemu-system-riscv64",
        "ttyS0",
        "64BIT ARCH_RV64I FPU RISCV_ISA_C SIFIVE_PLIC SERIAL_8250 SERIAL_8250_CONSOLE SERIAL_OF_PLATFORM",
    ),
    "aarch64": Board(
        "arm64",
        "aarch64-linux-gnu",
        "qemu-system-aarch64 -cpu cortex-a76",
        "ttyAMA0",
        "SERIAL_AMBA_PL011 SERIAL_AMBA_PL011_CONSOLE",
    ),
}


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], **options)
    if done.returncode:
        sys.exit(f"exit status {done.returncode}: {shlex.join(done.args)}")
    return done.stdout


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def unpack(folder):
    source = folder / "linux-source-6.1"
    if not source.exists():
        run("tar", "xf", ARCHIVE, "-C", folder, "--one-top-level=unpacking")
        (folder / "unpacking" / source.name).rename(source)
    return source


def build(board, compiler, source, folder, options):
    """Gives the CPU time of all but configuring."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    wanted = [f"CONFIG_{name}=y" for name in [*board.options.split(), *options.enable]]
    (folder / "wanted").write_text((HERE / "small.config").read_text() + "\n".join(wanted) + "\n")
    make = ["make", "-s", "-C", source, f"O={folder}", f"ARCH={board.arch}", f"CROSS_COMPILE={board.triple}-"]
    run(*make, f"CC={compiler}", f"KCONFIG_ALLCONFIG={folder / 'wanted'}", "allnoconfig")
    if missing := set(wanted) - set((folder / ".config").read_text().splitlines()):
        sys.exit(f"Kconfig left out {' '.join(sorted(missing))}")
    start = cpu_seconds()
    run(*make, f"CC={compiler}", f"-j{options.jobs}", "Image")
    return cpu_seconds() - start


def boot(board, folder):
    flags = [f"--target={board.triple}", "-O2", "-static"]
    run(*shlex.split(BACKSAW), *flags, HERE / "init.c", "-o", folder / "init.elf")
    (folder / "root.list").write_text(f"file /init {folder / 'init.elf'} 755 0 0\n")
    (folder / "root.cpio").write_bytes(run(folder / "usr/gen_init_cpio", folder / "root.list", capture_output=True))
    machine = ["-M", "virt", "-smp", "2", "-m", "256", "-nographic", "-nic", "none", "-no-reboot"]
    files = ["-kernel", folder / f"arch/{board.arch}/boot/Image", "-initrd", folder / "root.cpio"]
    command = ["timeout", "300", *board.qemu.split(), *machine, *files, "-append", f"console={board.console} panic=-1"]
    with open(folder / "boot.log", "wb") as log:
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    text = (folder / "boot.log").read_text(errors="replace")
    if "init: 0 failures" not in text or re.search(TROUBLE, text):
        sys.exit("\n".join([*text.splitlines()[-30:], f"the boot failed; see {folder / 'boot.log'}"]))


def code_size(board, folder):
    """Without the padding that the linker script puts between the sections."""
    listing = run(f"{board.triple}-nm", "--size-sort", "-td", folder / "vmlinux", capture_output=True, text=True)
    return sum(int(line.split()[0]) for line in listing.splitlines() if line.split()[1] in "tTW")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.linux", description=__doc__)
    parser.add_argument("boards", nargs="*", metavar="BOARD", help=f"{', '.join(BOARDS)}; all by default")
    parser.add_argument("--cc", action="append", help="a compiler in place of `backsaw cc`; may be repeated")
    parser.add_argument("--enable", action="append", default=[], metavar="OPTION", help="such as JUMP_LABEL")
    parser.add_argument("--folder", type=Path, default=HERE.parents[1] / "build/linux", help="for source and builds")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if unknown := set(options.boards) - set(BOARDS):
        parser.error(f"unknown board {min(unknown)}; choose from {', '.join(BOARDS)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    source = unpack(options.folder.resolve())
    for name in options.boards or BOARDS:
        for compiler in options.cc or [BACKSAW]:
            label = "backsaw" if compiler == BACKSAW else Path(compiler.split()[0]).name
            board, folder = BOARDS[name], source.parent / f"{name}-{label}"
            seconds = build(board, compiler, source, folder, options)
            boot(board, folder)
            image = (folder / f"arch/{board.arch}/boot/Image").stat().st_size
            sizes = f"{code_size(board, folder):,} bytes of functions, an image of {image:,}"
            print(f"{name}, {label}: boots; {seconds:.0f} s of CPU, {sizes}", flush=True)


if __name__ == "__main__":
    main()
