"""Compiles the atomic matrix with any compiler, and verifies each cell."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from backsaw.errors import CompileError
from backsaw.ir.parser import parse_module
from backsaw.prover import matrix
from backsaw.prover.check import Verifier
from backsaw.prover.matrix import TARGETS, Cell
from backsaw.prover.results import SECONDS, Result

_COMPILE_SECONDS = 600
_VERSION_SECONDS = 60
_CLANG_ONLY = ("min", "max", "umin", "umax")


@dataclass(frozen=True)
class Finding:
    cell: Cell
    result: Result | None  # None if the compiler rejects the cell
    error: str  # and then its message
    source: str  # a whole file with just this cell
    spec: str  # the IR that it was held to

    @property
    def status(self) -> str:
        """proved, refuted, undecided, runtime (it calls a library) or rejected."""
        return "rejected" if self.result is None else "runtime" if self.result.calls else self.result.status


def _located(words: Sequence[str]) -> list[str]:
    """A bare `backsaw` is this one, which need not be on the PATH."""
    return [sys.executable, "-P", "-m", *words] if words[0] == "backsaw" else list(words)


@dataclass(frozen=True)
class Compiler:
    words: tuple[str, ...]  # the command, with all but the files
    triple: str
    reads_c: bool
    features: str  # that the prover may assume

    @staticmethod
    def from_command(command: str | Sequence[str], target: str, language: str | None) -> Compiler:
        try:
            words = shlex.split(command) if isinstance(command, str) else list(command)
        except ValueError as error:
            raise CompileError(f"cannot read the compiler's command: {error}") from None
        if not words or not shutil.which(_located(words)[0]):
            raise CompileError(f"cannot find the compiler {words[0] if words else ''!r}")
        triple, flags = TARGETS.get(target, (target, ""))
        if not re.fullmatch(r"(riscv|mips|powerpc|ppc|aarch64|arm|thumb)[\w.]*(-[\w.]+)*", triple):
            raise CompileError(f"unknown target {target!r}; give a triple, or one of {', '.join(TARGETS)}")
        programs = [Path(word).name for word in words if not word.startswith("-")]
        reads_c = language == "c" if language else not any("llc" in name for name in programs)

        def lacks(*options: str) -> bool:
            return not any(word.lstrip("-").startswith(options) for word in words[1:] if word.startswith("-"))

        added = ["-O2"] * lacks("O")
        if reads_c:
            is_retargetable = any("clang" in name or "backsaw" in name for name in programs)
            added += [f"--target={triple}"] * (is_retargetable and lacks("target"))
            if target in matrix.C_ARCHITECTURES and lacks("march"):
                added.append(f"-march={matrix.C_ARCHITECTURES[target]}")
            added += ["-mno-outline-atomics"] * (target == "aarch64" and lacks("moutline-atomics"))
            added += ["-Werror=implicit-function-declaration", "-c"]
        else:
            added += [f"-mtriple={triple}"] * lacks("mtriple") + flags.split() * lacks(flags[1:5]) + ["-filetype=obj"]
        told = [flags] if reads_c else [*words, *added]
        features = ",".join(word.partition("=")[2] for word in told if word.lstrip("-").startswith("mattr="))
        return Compiler((*words, *added), triple, reads_c, features if triple.startswith(matrix.AARCH64) else "")

    @property
    def file(self) -> str:
        return "cell.c" if self.reads_c else "cell.ll"

    @property
    def command(self) -> list[str]:
        return [*self.words, self.file, "-o", "cell.o"]

    def version(self) -> str:
        """The line of `--version` that has the number."""
        with suppress(OSError, subprocess.TimeoutExpired):
            command = [*_located(self.words), "--version"]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_VERSION_SECONDS)
            for line in done.stdout.decode(errors="replace").splitlines():
                if done.returncode == 0 and re.search(r"\d\.\d", line):
                    return line.strip()
        return "The compiler does not tell its version"

    def spec(self, cells: list[Cell]) -> str:
        functions = (cell.ir_for_c(self.triple) if self.reads_c else cell.ir() for cell in cells)
        return "\n".join([f'target triple = "{self.triple}"\n', *functions])

    def source(self, cells: list[Cell]) -> str:
        return "".join(cell.c() for cell in cells) if self.reads_c else self.spec(cells)

    def compile(self, cells: list[Cell]) -> bytes | str:
        """The object, or why there is none."""
        with tempfile.TemporaryDirectory() as folder:
            source, output = Path(folder, self.file), Path(folder, "cell.o")
            source.write_text(self.source(cells))
            try:
                done = subprocess.run(
                    [*_located(self.words), source, "-o", output],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_COMPILE_SECONDS,
                )
            except subprocess.TimeoutExpired:
                return f"it did not finish in {_COMPILE_SECONDS} s"
            except OSError as error:
                return str(error)
            if done.returncode == 0:
                return output.read_bytes() if output.exists() else "it wrote no object"
            lines = done.stderr.decode(errors="replace").replace(f"{folder}/", "").splitlines()
            causes = [line for line in lines if re.search("error", line, re.IGNORECASE)]
            if done.returncode < 0 and not causes:
                return f"it died of signal {-done.returncode}"
            return (causes or lines or [f"it exited with status {done.returncode}"])[0][:200]


def audit(
    compiler: str | Sequence[str],
    target: str,
    *,
    language: str | None = None,
    operations: Iterable[str] = matrix.OPERATIONS,
    widths: Iterable[int] | None = None,
    timeout: float = SECONDS,
    executor: Executor | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> list[Finding]:
    """The findings are in the matrix's order, whatever the executor; without one, the work is done in this thread.

    `language` is "ir" or "c"; by default a command with llc in its name gets IR. `progress` is told how many cells are
    done, and of how many. Bad input raises `CompileError`.
    """
    tool = Compiler.from_command(compiler, target, language)
    every_width = matrix.WIDTHS if "64" in tool.triple.partition("-")[0] else matrix.WIDTHS[:-1]
    chosen_widths = _chosen("width", every_width if widths is None else widths, matrix.WIDTHS)
    chosen = _chosen("operation", operations, matrix.OPERATIONS)
    probe = _examine(tool, [Cell("load", 32, "monotonic", "dirty")], timeout)[0]
    if probe.error:
        raise CompileError(f"{shlex.join(tool.words)} fails: {probe.error}")
    if tool.reads_c and isinstance(tool.compile([Cell("min", 32, "monotonic", "dirty")]), str):
        chosen = tuple(each for each in chosen if each not in _CLANG_ONLY)
    batches = [
        batch
        for operation in chosen
        if (batch := [cell for cell in matrix.cells(operation, chosen_widths) if cell.is_in_c or not tool.reads_c])
    ]
    if not batches:
        raise CompileError("there is no cell to audit")
    report = progress or (lambda done, total: None)
    total, findings = sum(map(len, batches)), []
    futures = [executor.submit(_examine, tool, batch, timeout) for batch in batches] if executor else []
    try:
        serial = (_examine(tool, batch, timeout) for batch in batches)
        for part in (future.result() for future in as_completed(futures)) if executor else serial:
            findings += part
            report(len(findings), total)
    finally:
        for future in futures:
            future.cancel()
    by_cell = {finding.cell: finding for finding in findings}
    return [by_cell[cell] for batch in batches for cell in batch]


Choice = TypeVar("Choice", int, str)


def _chosen(what: str, wanted: Iterable[Choice], known: tuple[Choice, ...]) -> tuple[Choice, ...]:
    wanted = list(wanted)
    for each in wanted:
        if each not in known:
            raise CompileError(f"unknown {what} {each!r}; choose from {', '.join(map(str, known))}")
    return tuple(each for each in known if each in wanted)


def _examine(compiler: Compiler, cells: list[Cell], timeout: float) -> list[Finding]:
    """Cells are compiled together. If that fails, those that fail are narrowed down, by width and then singly."""
    compiled = compiler.compile(cells)
    if isinstance(compiled, bytes):
        try:
            module = parse_module(compiler.spec(cells), "cell.ll")
            results = list(Verifier(module, compiled, timeout, compiler.features).results())
        except CompileError as error:
            compiled = error.message.replace("<object>", "its output")
        else:
            pairs = zip(cells, results, strict=True)
            return [Finding(cell, result, "", compiler.source([cell]), compiler.spec([cell])) for cell, result in pairs]
    groups = [list(group) for _, group in groupby(cells, lambda cell: cell.width)]
    if (
        len(groups) == 1
        and len(cells) > 1
        and any(isinstance(compiler.compile([c]), bytes) for c in (cells[0], cells[-1]))
    ):
        groups = [[cell] for cell in cells]
    if len(groups) > 1:
        return [finding for group in groups for finding in _examine(compiler, group, timeout)]
    return [Finding(cell, None, compiled, compiler.source([cell]), compiler.spec([cell])) for cell in cells]
