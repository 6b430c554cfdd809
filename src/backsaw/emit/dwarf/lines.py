"""Encodes the line table, which an assembler would do for assembly text."""

from __future__ import annotations

from typing import Final, final

from backsaw.emit.dwarf.programs import Point, Program
from backsaw.emit.output import Output, Section, byte, sleb128, uleb128

DEBUG_LINE: Final = Section(".debug_line", "")

_LINE_BASE: Final = -5
_LINE_RANGE: Final = 14
_OPCODE_BASE: Final = 13


def _string(text: str) -> bytes:
    return text.encode("latin-1") + b"\0"


def write_line_header(out: Output, version: int, directory: str, paths: list[str], end: str) -> None:
    """`end` labels the end of the last function's rows."""
    header = bytes([1, 1, 1, _LINE_BASE & 0xFF, _LINE_RANGE, _OPCODE_BASE, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
    if version >= 5:  # a directory is a string, and a file a string and the number of its directory
        header += b"\x01\x01\x08\x01" + _string(directory) + b"\x02\x01\x08\x02\x0f" + uleb128(len(paths))
        header += b"".join([_string(path) + b"\0" for path in paths])
    else:
        header += b"\0" + b"".join([_string(path) + b"\0\0\0" for path in paths]) + b"\0"
    out.reference(end, 4, ".Lline_version")
    out.label(".Lline_version")
    out.integer(version, 2)
    if version >= 5:
        out.integers([out.target.word.bits // 8, 0], 1)
    out.integer(len(header), 4)
    out.raw(header)


@final
class Lines:
    """The rows of one function, which starts at the label `start`."""

    def __init__(self, start: str, point: Point, word: int) -> None:
        self.word = word
        self.last = point
        self.file, self.line, self.column = 1, 1, 0
        self.program = Program()
        self._set_address(start)

    def _set_address(self, label: str) -> None:
        self.program.add(bytes([0, 1 + self.word, 2]))
        self.program.add_reference(label, self.word, "")

    def _advance(self, point: Point) -> int:
        """Gives the distance that is still to go."""
        last, self.last = self.last, point
        step = point.offset - last.offset
        if point.shrinks == last.shrinks:
            return step
        if step < 1 << 16:
            self.program.add(b"\x09")
            self.program.add_reference(point.label, 2, last.label)
        else:
            self._set_address(point.label)
        return 0

    def add(self, point: Point, file: int, line: int, column: int, ends_prologue: bool) -> None:
        program = self.program
        if file != self.file:
            program.add(b"\x04" + uleb128(file))
        if column != self.column:
            program.add(b"\x05" + uleb128(column))
        if ends_prologue:
            program.add(b"\x0a")
        lines, step = line - self.line, self._advance(point)
        if not _LINE_BASE <= lines < _LINE_BASE + _LINE_RANGE:
            program.add(b"\x03" + sleb128(lines))
            lines = 0
        special = lines - _LINE_BASE + _OPCODE_BASE
        if special + _LINE_RANGE * step > 255:
            program.add(b"\x02" + uleb128(step))
            step = 0
        program.add(byte(special + _LINE_RANGE * step))
        self.file, self.line, self.column = file, line, column

    def write(self, out: Output, end: Point) -> None:
        step = self._advance(end)
        self.program.add(b"\x02" + uleb128(step) + b"\0\x01\x01")
        self.program.write(out)
