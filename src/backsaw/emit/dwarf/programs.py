"""Call frame information and line programs advance by differences of points in the code.

Where the linker may move code, those are left to relocations.
"""

from __future__ import annotations

from typing import final

from backsaw.emit.output import Output


@final
class Point:
    """A place in the code. The linker may shorten `shrinks` instructions before it; it then has a label."""

    def __init__(self, offset: int, label: str, shrinks: int) -> None:
        self.offset = offset
        self.label = label
        self.shrinks = shrinks


@final
class Program:
    """Bytes, with room among them for what only the linker knows."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self.gaps: list[tuple[bytes, str, int, str]] = []  # the bytes before each, its label, size and anchor
        self.size = 0

    def add(self, data: bytes) -> None:
        self.parts.append(data)
        self.size += len(data)

    def add_reference(self, label: str, size: int, anchor: str) -> None:
        self.gaps.append((b"".join(self.parts), label, size, anchor))
        self.parts = []
        self.size += size

    def write(self, out: Output) -> None:
        for before, label, size, anchor in self.gaps:
            out.raw(before)
            out.reference(label, size, anchor)
        out.raw(b"".join(self.parts))
