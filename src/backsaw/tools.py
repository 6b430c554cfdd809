"""Finds other people's programs, and has an assembler make the object for a module with inline assembly."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from backsaw.errors import CompileError, Unsupported
from backsaw.targets.platforms import platform_for

if TYPE_CHECKING:
    from backsaw.target.machine import Target

INSTALL_ALL = "pip install 'backsaw[all]'"
_LLVM_VERSIONS = range(22, 13, -1)


def find_versioned(name: str) -> str | None:
    """The newest of an LLVM tool whose IR Backsaw reads."""
    names = [*(f"{name}-{version}" for version in _LLVM_VERSIONS), name]
    return next(filter(None, map(shutil.which, names)), None)


def find_zig() -> str | None:
    package = find_spec("ziglang")
    return None if package is None or package.origin is None else str(Path(package.origin).with_name("zig"))


def _assembler(target: Target, file: str) -> list[str]:
    options = target.options
    prefix = options.triple
    with suppress(Unsupported):
        prefix = platform_for(options.triple).gnu or prefix
    if gnu := shutil.which(f"{options.triple}-as") or shutil.which(f"{prefix}-as"):
        return [gnu, *target.assembly.object_format().assembler_flags]
    program = find_versioned("clang") or find_zig()
    if program is None:
        raise CompileError(
            f"inline assembly in an object needs an assembler: install {prefix}-as, or {INSTALL_ALL}", file
        )
    command = [program, "-cc1as", "-triple", options.triple, "-filetype", "obj"]
    command += ["-mrelocation-model", "pic" if target.pic else "static"]
    command += ["-target-cpu", options.cpu] if options.cpu else []
    command += ["-target-abi", options.abi] if options.abi else []
    return command + [word for name in options.features.split(",") if name for word in ("-target-feature", name)]


def assemble(text: bytes, target: Target, file: str) -> bytes:
    options = target.options
    command = [*_assembler(target, file), *(f"-I{path}" for path in options.include_paths), *options.assembler_flags]
    with tempfile.TemporaryDirectory(prefix="backsaw-") as folder:
        source, obj = Path(folder, "module.s"), Path(folder, "module.o")
        source.write_bytes(text)
        done = subprocess.run([*command, source, "-o", obj], capture_output=True)
        if done.returncode:
            complaints = done.stderr.decode(errors="replace").strip().replace(str(source), source.name)
            raise CompileError(
                f"{Path(command[0]).name} refused the assembly (-filetype=asm shows it)\n{complaints}", file
            )
        return obj.read_bytes()
