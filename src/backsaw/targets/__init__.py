"""The targets. Only the package in use is imported.

Each has `build(options) -> Target`, and the names that `backsaw targets` lists in `CPUS` and `FEATURES`.
"""

from __future__ import annotations

import re
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from backsaw.errors import Unsupported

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
_OTHER_SYSTEMS = r"darwin|macos|ios|watchos|windows|aix"


def package_for(triple: str) -> str:
    architecture, _, system = triple.partition("-")
    for package, pattern in ARCHITECTURES.items():
        if re.fullmatch(pattern, architecture):
            if re.search(_OTHER_SYSTEMS, system):
                raise Unsupported(f"target {triple!a} does not use ELF")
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
    target: Target = load(options.triple).build(options)
    return target
