"""Finds and runs other people's programs."""

from __future__ import annotations

import shutil

_LLVM_VERSIONS = range(22, 13, -1)


def find_versioned(name: str) -> str | None:
    """The newest of an LLVM tool whose IR Backsaw reads."""
    names = [*(f"{name}-{version}" for version in _LLVM_VERSIONS), name]
    return next(filter(None, map(shutil.which, names)), None)
