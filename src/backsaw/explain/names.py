"""Demangles the names of C++ and Rust functions."""

from __future__ import annotations

import re
import shutil
import subprocess

from backsaw.ir.module import Module
from backsaw.tools import find_versioned

_MANGLED = re.compile(r"_[ZR][\w.$]+", re.ASCII)


def demangle(module: Module, names: list[str]) -> dict[str, str]:
    titles = {name: name for name in names}
    mangled = [name for name in names if _MANGLED.fullmatch(name)]
    if not mangled:
        return titles
    tool = find_versioned("llvm-cxxfilt") or shutil.which("c++filt")
    if tool is None:
        module.report.warn(-1, "names stay mangled: install llvm-cxxfilt or c++filt")
        return titles
    done = subprocess.run([tool], input="\n".join(mangled) + "\n", capture_output=True, encoding="utf-8")
    return titles | dict(zip(mangled, done.stdout.splitlines(), strict=False))
