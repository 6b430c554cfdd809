"""Has an assembler make the object for a module with inline assembly."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from backsaw.errors import CompileError, Unsupported
from backsaw.requests.triple import is_bare_metal
from backsaw.targets.platforms import bare_metal_gnu, find_gnu, platform_for
from backsaw.tools import INSTALL_ALL, find_versioned, find_zig

if TYPE_CHECKING:
    from backsaw.ir.module import Module
    from backsaw.machine.target import Target


def _assemblers(target: Target) -> Iterator[list[str]]:
    """GNU as comes first. LLVM's knows newer instructions, and inline assembly may have been written for either."""
    options = target.options
    if gnu := shutil.which(f"{options.triple}-as") or _platform_assembler(options.triple):
        yield [gnu, *target.assembly.object_format().assembler_flags]
    if program := find_versioned("clang") or find_zig():
        command = [program, "-cc1as", "-triple", options.triple, "-filetype", "obj"]
        command += ["-mrelocation-model", "pic" if target.pic else "static"]
        command += ["-target-cpu", options.cpu] if options.cpu else []
        command += ["-target-abi", options.abi] if options.abi else []
        yield command + [word for name in options.features.split(",") if name for word in ("-target-feature", name)]


def _platform_assembler(triple: str) -> str | None:
    if is_bare_metal(triple) and (own := shutil.which(f"{bare_metal_gnu(triple)}-as")):
        return own
    with suppress(Unsupported):
        return find_gnu(platform_for(triple), "as")
    return None


def _gnu_prefix(triple: str) -> str:
    if is_bare_metal(triple):
        return bare_metal_gnu(triple)
    with suppress(Unsupported):
        return platform_for(triple).gnu or triple
    return triple


def assemble(text: bytes, target: Target, module: Module) -> bytes:
    options, file = target.options, module.file
    refusal = ""
    with tempfile.TemporaryDirectory(prefix="backsaw-") as folder:
        source, obj = Path(folder, "module.s"), Path(folder, "module.o")
        source.write_bytes(text)
        flags = [*(f"-I{path}" for path in options.include_paths), *options.assembler_flags]
        for command in _assemblers(target):
            done = subprocess.run([*command, *flags, source, "-o", obj], capture_output=True)
            complaints = done.stderr.decode(errors="replace").strip().replace(str(source), source.name)
            if done.returncode == 0:
                for warning in re.findall(r": [Ww]arning: (.*)", complaints):
                    module.report.warn(-1, f"{Path(command[0]).name}: {warning}", "assembler")
                return obj.read_bytes()
            refusal = refusal or f"{Path(command[0]).name} refused the assembly (-filetype=asm shows it)\n{complaints}"
    advice = f"install {_gnu_prefix(options.triple)}-as, or {INSTALL_ALL}"
    raise CompileError(refusal or f"inline assembly in an object needs an assembler: {advice}", file)
