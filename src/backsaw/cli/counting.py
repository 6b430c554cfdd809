"""Runs a program under QEMU, and counts the instructions that it executes."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, NamedTuple

from backsaw.errors import CompileError
from backsaw.meanings.marks import tally
from backsaw.tools import INSTALL_ALL, find_versioned, find_zig


class Count(NamedTuple):
    status: int
    output: bytes
    instructions: int  # -1 if a signal ended the program, as QEMU then reports none
    counters: Counter[str]


class CountingEmulator:
    """Every run gets the standard input that the first one got."""

    def __init__(self, emulator: str, folder: Path) -> None:
        if find_spec("elftools") is None:
            raise CompileError(f"counting instructions needs pyelftools: {INSTALL_ALL}")
        self.report = folder / "counts"
        self.command = [emulator, "-plugin", f"{_quoted(_build_counter(emulator, folder))},out={_quoted(self.report)}"]
        self.input: bytearray | None = None

    def run(self, program: Path, arguments: list[str], shown: bool) -> Count:
        """Its name is fixed, since the C library's work at the start depends on that."""
        self.report.unlink(missing_ok=True)
        command, output = [*self.command, "-0", "program", str(program), *arguments], bytearray()
        errors = None if shown else subprocess.DEVNULL
        with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as child:
            assert child.stdout is not None
            threading.Thread(target=self._feed, args=[child.stdin], daemon=True).start()
            while chunk := child.stdout.read(1 << 16):
                output += chunk
                if shown:
                    sys.stdout.buffer.write(chunk)
                    sys.stdout.buffer.flush()
        if child.returncode < 0 or not self.report.exists():
            return Count(child.returncode, bytes(output), -1, Counter())
        runs: Counter[int] = Counter()
        for line in self.report.read_text().splitlines():
            address, count = line.split()
            runs[int(address)] += int(count)
        return Count(child.returncode, bytes(output), *tally(_symbols(program), runs))

    def _feed(self, pipe: IO[bytes]) -> None:
        with suppress(OSError, ValueError), pipe:  # the program may end before its input does
            if self.input is not None:
                pipe.write(bytes(self.input))
                return
            self.input = bytearray()
            while chunk := os.read(0, 1 << 16):
                self.input += chunk
                pipe.write(chunk)


def _quoted(path: Path) -> str:
    return str(path).replace(",", ",,")


def _build_counter(emulator: str, folder: Path) -> Path:
    about = subprocess.run([emulator, "--help"], capture_output=True, text=True).stdout
    if "-plugin" not in about:
        raise CompileError(f"{emulator} was built without plug-ins, so it cannot count; a static build has none")
    version = re.search(
        r"version (\d+)", subprocess.run([emulator, "--version"], capture_output=True, text=True).stdout
    )
    own, zig = shutil.which("cc") or find_versioned("clang"), find_zig()
    if not own and not zig:
        raise CompileError(f"counting instructions needs a C compiler for this machine: {INSTALL_ALL}")
    library, source = folder / "count.so", Path(__file__).with_name("count.c")
    flags = [f"-DVERSION={2 if version and int(version[1]) >= 9 else 1}", "-shared", "-fPIC", "-O2"]
    if subprocess.run([*([own] if own else [str(zig), "cc"]), *flags, str(source), "-o", str(library)]).returncode:
        raise CompileError("the plug-in that makes QEMU count did not build")
    return library


def _symbols(program: Path) -> list[tuple[str, int]]:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    with program.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        if not isinstance(table, SymbolTableSection):
            raise CompileError("counting instructions needs the program's symbols; link without -s")
        return [(symbol.name, symbol["st_value"]) for symbol in table.iter_symbols()]
