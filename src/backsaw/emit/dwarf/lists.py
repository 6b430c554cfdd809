"""Writes a function's addresses, range lists and location lists.

Backsaw encodes the code, and no linker moves it     numbers, counted from the function's start
an assembler does, for DWARF 5                       differences of labels, which it works out
otherwise                                            whole addresses, for the linker
"""

from __future__ import annotations

from typing import Final, final

from backsaw.emit.buffer import pack
from backsaw.emit.dwarf import codes
from backsaw.emit.dwarf.entries import Entry, literal, unsigned
from backsaw.emit.dwarf.formulas import linked
from backsaw.emit.output import Output, Section
from backsaw.mir.code import Symbol

RANGES: Final = {4: Section(".debug_ranges", ""), 5: Section(".debug_rnglists", "")}
LOCATIONS: Final = {4: Section(".debug_loc", ""), 5: Section(".debug_loclists", "")}
LONGEST_OLD_EXPRESSION: Final = 0xFFFF


@final
class Marks:
    """The places in a function's code that its description names, by the index of the instruction."""

    def __init__(self, out: Output, begin: str, count: int) -> None:
        self.out = out
        self.begin = begin
        self.is_wanted = [False] * (count + 1)
        self.offsets = [0] * (count + 1)
        self.first = out.offset_in_code()  # -1 if only labels can say

    def want(self, position: int) -> None:
        self.is_wanted[position >> 1] = True

    def place(self, index: int) -> None:
        if self.first >= 0:
            self.offsets[index] = self.out.offset_in_code() - self.first
        else:
            self.out.label(self.label(2 * index))

    def label(self, position: int) -> str:
        return self.begin if self.first >= 0 else f"{self.begin}_{position >> 1}"

    def addend(self, position: int) -> int:
        return self.offsets[position >> 1] + (position & 1)


@final
class Lists:
    """Of one kind, for one function."""

    def __init__(self, marks: Marks, version: int, has_locations: bool, is_rigid: bool) -> None:
        """`is_rigid`: no linker changes distances in this target's code."""
        self.marks = marks
        self.out = marks.out
        self.version = version
        self.has_locations = has_locations
        self.is_spelled = is_rigid and marks.out.is_text and version >= 5
        self.word = marks.out.target.word.bits // 8
        self.name = f"{marks.begin}_{'places' if has_locations else 'ranges'}"
        self.symbols: list[Symbol] = []  # those that the expressions name
        self.count = 0
        self.size = 0  # so far, unless they are spelled
        self.chunks: list[bytes] = []

    def add_code(self, entry: Entry, bounds: list[int]) -> None:
        marks = self.marks
        if len(bounds) > 2:
            self.add(entry, codes.RANGES, [(bounds[at], bounds[at + 1], b"") for at in range(0, len(bounds), 2)])
            return
        start, end = bounds
        self.add_address(entry, start)
        if marks.first >= 0:
            entry.link(codes.HIGH_PC, codes.UDATA, [literal(unsigned(marks.addend(end) - marks.addend(start)))])
        else:
            entry.link(codes.HIGH_PC, codes.DATA4, [(b"", marks.label(end), 0, 4, marks.label(start), "")])

    def add_address(self, entry: Entry, position: int) -> None:
        label, addend = self.marks.label(position), self.marks.addend(position)
        entry.link(codes.LOW_PC, codes.ADDRESS, [(b"", label, addend, self.word, "", "")])

    def add(self, entry: Entry, attribute: int, ranges: list[tuple[int, int, bytes]]) -> None:
        out, marks, is_new = self.out, self.marks, self.version >= 5
        name = f"{self.name}{self.count}" if self.is_spelled else self.name
        if not self.count:
            out.switch((LOCATIONS if self.has_locations else RANGES)[self.version])
        if self.is_spelled or not self.count:
            out.label(name)
        self.count += 1
        entry.link(attribute, codes.SEC_OFFSET, [(b"", name, 0 if self.is_spelled else self.size, 4, "", "")])
        if marks.first >= 0 or self.is_spelled:
            self._put(b"\xff" * self.word if not is_new else b"\x06" if self.has_locations else b"\x05")
            self._put_address(marks.begin, 0)
        for start, end, code in ranges:
            if is_new or len(code) <= LONGEST_OLD_EXPRESSION:
                self._put_range(start, end, code)
        self._put(b"\0" if is_new else bytes(2 * self.word))
        self._flush()

    def _put_range(self, start: int, end: int, code: bytes) -> None:
        marks, is_new, big_endian = self.marks, self.version >= 5, self.out.target.big_endian
        low, high = marks.addend(start), marks.addend(end)
        if self.is_spelled:
            self._put(b"\x04")
            self._flush()
            first, last = f"{marks.label(start)}{'+1' * low}", f"{marks.label(end)}{'+1' * high}"
            self.out.text(f".uleb128\t{first}-{marks.begin}, {last}-{marks.begin}")
        elif marks.first < 0:
            self._put(b"" if not is_new else b"\x07" if self.has_locations else b"\x06")
            self._put_address(marks.label(start), low)
            self._put_address(marks.label(end), high)
        elif low == high:
            return
        elif is_new:
            self._put(b"\x04" + unsigned(low) + unsigned(high))
        else:
            self._put(pack(low, self.word, big_endian) + pack(high, self.word, big_endian))
        if self.has_locations:
            self._put(unsigned(len(code)) if is_new else pack(len(code), 2, big_endian))
            for link in linked(code, self.symbols, self.word):
                self._put(link[0])
                if link[1]:
                    self._put_address(link[1], link[2])

    def _put(self, data: bytes) -> None:
        self.chunks.append(data)
        self.size += len(data)

    def _put_address(self, label: str, addend: int) -> None:
        self._flush()
        symbol = Symbol(label, self.out.target.word, True)
        symbol.number = addend
        self.out.address(symbol, self.word)
        self.size += self.word

    def _flush(self) -> None:
        if self.chunks:
            self.out.raw(b"".join(self.chunks))
            self.chunks = []
