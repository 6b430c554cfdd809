"""usage: backsaw run --target=TARGET [FLAG...] FILE... [-- ARGUMENT...]

Builds a static program as `backsaw cc` does, runs it under QEMU, and exits with its status.
Threads, libatomic and libm need no flags.
"""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from backsaw.cli.cc import Build
from backsaw.cli.cc_arguments import parse_command
from backsaw.cli.toolchain import find_emulator
from backsaw.errors import CompileError


def main(arguments: list[str]) -> int:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    if {"-h", "--help"} & set(arguments[:end]):
        print(__doc__, end="")
        return 0
    command = parse_command(arguments[:end])
    if command.stop != "link":
        raise CompileError("`backsaw run` builds a whole program; use `backsaw cc` to stop earlier")
    if not command.link:
        raise CompileError("no input files")
    command.link += ["-static", "-lm"]
    with tempfile.TemporaryDirectory(prefix="backsaw-") as folder:
        command.output = str(Path(command.output or Path(folder, "program")).absolute())
        build = Build(command, False, Path(folder))
        emulator = find_emulator(build.toolchain.platform)
        if emulator is None:
            raise CompileError(f"running needs {build.toolchain.platform.qemu}, from the package qemu-user")
        status = build.run() or subprocess.run([emulator, command.output, *arguments[end + 1 :]]).returncode
    return status if status >= 0 else 128 - status
