"""usage: backsaw run [--target=TARGET] [FLAG...] FILE... [-- ARGUMENT...]

Builds a static program as `backsaw cc` does, runs it, and exits with its status. A target other than this machine
runs under QEMU. Threads, libatomic and libm need no flags.

  --simulate    run each instruction that a plug-in adds by its meaning, and report how often it ran;
                the program then runs again, built without the plug-ins, to count what they save
  --board=NAME  for a bare-metal target, the board that qemu-system boots; arguments after -- then go to QEMU
"""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from typing import TypeVar

from backsaw.cli.cc import Build
from backsaw.cli.cc_arguments import parse_command
from backsaw.cli.toolchain import find_emulator
from backsaw.errors import CompileError
from backsaw.requests.triple import is_bare_metal
from backsaw.targets.platforms import is_host

Kind = TypeVar("Kind", bound=Build)


def split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Those for the build, and those for the program."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return arguments[:end], arguments[end + 1 :]


def static_build(flags: list[str], folder: Path, kind: type[Kind]) -> Kind:
    command = parse_command(flags)
    if command.stop != "link":
        raise CompileError("this command builds a whole program; use `backsaw cc` to stop earlier")
    if not command.link:
        raise CompileError("no input files")
    command.link += ["-static"] if "-nostdlib" in command.link else ["-static", "-lm"]
    command.output = str(Path(command.output or folder / "program").absolute())
    return kind(command, False, folder)


def emulator_for(build: Build) -> str:
    if is_bare_metal(build.toolchain.platform.triple):
        raise CompileError(f"counting instructions needs a Linux target, such as {build.toolchain.platform.name}")
    emulator = find_emulator(build.toolchain.platform)
    if emulator is None:
        raise CompileError(f"running needs {build.toolchain.platform.qemu}, from the package qemu-user")
    return emulator


def main(arguments: list[str]) -> int:
    flags, passed = split_arguments(arguments)
    if {"-h", "--help"} & set(flags):
        print(__doc__, end="")
        return 0
    with tempfile.TemporaryDirectory(prefix="backsaw-") as folder:
        own = [flag for flag in flags if flag == "--simulate" or flag.startswith("--board=")]
        board = next((flag.partition("=")[2] for flag in reversed(own) if "=" in flag), "")
        build = static_build([flag for flag in flags if flag not in own], Path(folder), Build)
        is_bare = is_bare_metal(build.toolchain.platform.triple)
        if board and not is_bare:
            raise CompileError("--board is for a bare-metal target, such as thumbv7m-none-eabi")
        if "--simulate" in flags:
            from backsaw.cli.simulate import simulate

            status = simulate(build, emulator_for(build), passed)
        elif is_bare:
            from backsaw.cli.boards import boot

            status = boot(build, board, passed)
        else:
            emulator = [] if is_host(build.toolchain.platform) else [emulator_for(build)]
            status = build.run() or subprocess.run([*emulator, build.command.output, *passed]).returncode
    return status if status >= 0 else 128 - status
