"""The targets. Only the package in use is imported.

Each has `build(options) -> Target`, its `CPUS`, and its `ROWS` of the table of requests.
"""

from __future__ import annotations

import re
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from backsaw.errors import Unsupported
from backsaw.requests.core import BUILT_IN_ROWS, CPU
from backsaw.requests.table import HONOURED, Row

if TYPE_CHECKING:
    from backsaw.target.machine import Target
    from backsaw.target.options import Options

# What the first part of a triple may be, for each package.
ARCHITECTURES = {
    "riscv": r"riscv(32|64)",
    "mips": r"mips(64|isa32r6|isa64r6|r6|64r6)?(el|eb)?",
    "powerpc": r"(powerpc|ppc)(32|64|64le)?",
    "arm": r"(arm|thumb)(eb)?(v[4-9][-.\w]*)?",
}


def package_for(triple: str) -> str:
    architecture = triple.partition("-")[0]
    for package, pattern in ARCHITECTURES.items():
        if re.fullmatch(pattern, architecture):
            return package
    raise Unsupported(f"unknown target {triple!a}; `backsaw targets` lists the known ones")


def with_architecture(triple: str, architecture: str) -> str:
    """The triple after llc's -march."""
    old, dash, rest = triple.partition("-")
    new = re.sub(r"^ppc(32)?", "powerpc", architecture)
    version = re.fullmatch(ARCHITECTURES["arm"], old)
    if version and re.fullmatch(r"(arm|thumb)(eb)?", new):
        new += version[3] or ""
    return new + dash + rest


@lru_cache(maxsize=32)
def build(options: Options) -> Target:
    """With the plug-ins applied. A target never changes, so compilations share it."""
    if not options.plugins:
        return build_own(options)
    from backsaw.plugins import loader

    return loader.build(options)


def load(triple: str) -> ModuleType:
    return import_module(f"backsaw.targets.{package_for(triple)}")


def build_own(options: Options) -> Target:
    package = load(options.triple)
    target: Target = package.build(options)
    for row in [Row(CPU, HONOURED, " ".join(package.CPUS)), *BUILT_IN_ROWS, *package.ROWS]:
        target.requests.add(row)
    return target
