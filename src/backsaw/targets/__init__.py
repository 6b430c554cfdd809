"""The targets. Only the package in use is imported.

Each has `build(options) -> Target`, its `CPUS`, and its `ROWS` of the table of requests.
"""

from __future__ import annotations

from importlib import import_module

from backsaw.errors import Unsupported
from backsaw.regexes import regex
from backsaw.requests.core import BUILT_IN_ROWS, CPU
from backsaw.requests.table import HONOURED, Row
from backsaw.stdlib import TYPE_CHECKING, ModuleType

if TYPE_CHECKING:
    from backsaw.machine.options import Options
    from backsaw.machine.target import Target

# What the first part of a triple may be, for each package.
ARCHITECTURES = {
    "riscv": regex(r"riscv(32|64)"),
    "mips": regex(r"mips(64|isa32r6|isa64r6|r6|64r6)?(el|eb)?"),
    "powerpc": regex(r"(powerpc|ppc)(32|64|64le)?"),
    "arm": regex(r"(arm|thumb)(eb)?(v[4-9][-.\w]*)?"),
    "x86": regex(r"x86_64|amd64"),
    "aarch64": regex(r"(aarch64|arm64)(_be|_32)?"),
}


def package_for(triple: str) -> str:
    architecture = triple.partition("-")[0]
    for package, pattern in ARCHITECTURES.items():
        if pattern.fullmatch(architecture):
            return package
    raise Unsupported(f"unknown target {triple!a}; `backsaw targets` lists the known ones")


def with_architecture(triple: str, architecture: str) -> str:
    """The triple after llc's -march."""
    old, dash, rest = triple.partition("-")
    new = regex(r"^ppc(32)?").sub("powerpc", architecture).replace("x86-64", "x86_64")
    version = ARCHITECTURES["arm"].fullmatch(old)
    if version and regex(r"(arm|thumb)(eb)?").fullmatch(new):
        new += version[3] or ""
    return new + dash + rest


def load(triple: str) -> ModuleType:
    return import_module(f"backsaw.targets.{package_for(triple)}")


def build(options: Options) -> Target:
    package = load(options.triple)
    target: Target = package.build(options)
    for row in [Row(CPU, HONOURED, " ".join(package.CPUS)), *BUILT_IN_ROWS, *package.ROWS]:
        target.requests.add(row)
    return target
