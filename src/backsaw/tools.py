"""Finds other people's programs."""

from __future__ import annotations

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass

INSTALL_ALL = "pip install 'backsaw[all]'"
_LLVM_VERSIONS = range(22, 13, -1)


def find_versioned(name: str) -> str | None:
    """The newest of an LLVM tool whose IR Backsaw reads."""
    names = [*(f"{name}-{version}" for version in _LLVM_VERSIONS), name]
    return next(filter(None, map(shutil.which, names)), None)


def find_zig() -> str | None:
    package = find_spec("ziglang")
    return None if package is None or package.origin is None else str(Path(package.origin).with_name("zig"))
