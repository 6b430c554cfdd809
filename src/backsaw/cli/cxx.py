"""`backsaw c++`."""

from __future__ import annotations

from backsaw.cli import cc


def main(arguments: list[str]) -> int:
    return cc.main(arguments, cxx=True)
