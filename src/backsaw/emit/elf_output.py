"""One fragment of an ELF object: its share of each section, with whatever it cannot resolve alone."""

from __future__ import annotations

import marshal
from operator import itemgetter
from typing import final

from backsaw.emit.buffer import Buffer, Encoding, pack
from backsaw.emit.dwarf.frames import DEBUG_FRAME, EH_FRAME, Frame
from backsaw.emit.dwarf.lines import DEBUG_LINE, Lines
from backsaw.emit.dwarf.programs import Point
from backsaw.emit.fixups import Labels, Place
from backsaw.emit.output import TEXT, Output, Section
from backsaw.machine.target import Target
from backsaw.mir.code import Block, Instr, Symbol
from backsaw.mir.directives import Directive
from backsaw.mir.relocations import Relocation

Fact = tuple[str, str, int, str]  # a symbol, what is said of it, a number and a word


@final
class ElfOutput(Output):
    def __init__(self, target: Target, encoding: Encoding) -> None:
        super().__init__(target, False)
        self.encoding = encoding
        self.labels = Labels()
        self.buffer = Buffer(TEXT, encoding)
        self.buffers = {(TEXT.name, "", ""): self.buffer}
        self.labels.buffers.append(self.buffer)
        self.facts: list[Fact] = []
        self.frame: Frame | None = None
        self.lines: Lines | None = None
        self.point: Point | None = None  # the latest, which several rules and rows may share
        self.function = ""  # the label at which the latest function's code began

    def switch(self, section: Section) -> None:
        self._enter(section, (section.name, section.group, section.apart))

    def _enter(self, section: Section, key: tuple[str, str, str]) -> None:
        buffer = self.buffers.get(key)
        if buffer is None:
            buffer = self.buffers[key] = Buffer(section, self.encoding)
            self.labels.buffers.append(buffer)
        self.section, self.buffer, self.point = section, buffer, None

    def align(self, size: int) -> None:
        self.buffer.pad_to(size)

    def label(self, name: str) -> None:
        self.labels.define(name, Place(self.buffer, self.buffer.size))

    def block(self, block: Block) -> None:
        self.buffer.add_block(block)
        if block.pinned:
            self.label(block.name)

    def declare(self, name: str, attribute: str) -> None:
        self.facts.append((name, "attribute", 0, attribute))

    def set_type(self, name: str, type: str) -> None:
        self.facts.append((name, "type", 0, type))

    def set_size(self, name: str, size: int = -1) -> None:
        self.facts.append((name, "size", self.buffer.size - self.labels.places[name].offset if size < 0 else size, ""))

    def alias(self, name: str, symbol: Symbol) -> None:
        self.facts.append((name, "alias", symbol.number, symbol.name))

    def common(self, name: str, size: int, align: int) -> None:
        self.facts += [(name, "common", align, ""), (name, "size", size, "")]

    def set_bits(self, name: str, value: int = 0, other: int = 0) -> None:
        self.facts += [(name, "value", value, ""), (name, "other", other, "")]
        if value:
            self.labels.tagged.add(name)

    def integers(self, numbers: list[int], size: int) -> None:
        self.raw(b"".join([pack(number, size, self.encoding.big_endian) for number in numbers]))

    def raw(self, data: bytes) -> None:
        self.buffer.add_data(data)

    def zeros(self, count: int) -> None:
        self.buffer.add_zeros(count)

    def address(self, symbol: Symbol, size: int) -> None:
        self.buffer.add_address(symbol, size)

    def relocate(self, relocation: Relocation, symbol: Symbol) -> None:
        self.buffer.entries.append((self.buffer.size, relocation.number, symbol.name, symbol.number))

    def text(self, line: str) -> None:
        pass

    def instruction(self, instr: Instr) -> None:
        self.buffer.add_instruction(instr)

    def nops(self, count: int) -> None:
        self.buffer.add_padding(count * len(self.encoding.nop))

    def _point(self) -> Point:
        """This place in the code."""
        buffer = self.buffer
        point = self.point
        if point is None or point.offset != buffer.size:
            name = f"{self.function}.{buffer.size}" if buffer.moves else ""
            if name:
                self.labels.spare[name] = Place(buffer, buffer.size)
            point = self.point = Point(buffer.size, name, len(buffer.shrinks))
        return point

    def offset_in_code(self) -> int:
        return -1 if self.buffer.moves else self.buffer.size

    def begin_code(self, start: str) -> None:
        self.function, self.point = start, None
        self.label(start)

    def begin_frame(self, personality: str, table: str) -> None:
        self.frame = Frame(self.function, self._point(), personality, table, self.encoding.big_endian)

    def frame_rule(self, rule: Directive) -> None:
        if self.frame is not None:
            self.frame.add(self._point(), rule)

    def end_frame(self) -> None:
        frame, section, end = self.frame, self.section, self._point()
        assert frame is not None
        self.frame = None
        for_unwinding: bool = self.target.assembly.uses_cfi
        self._enter(EH_FRAME if for_unwinding else DEBUG_FRAME, (frame.common_name, "", ""))
        self.buffer.once = frame.common_name
        frame.write_common(self, self.encoding.format.return_column, for_unwinding)
        self.switch(self.section)
        frame.write(self, end, for_unwinding)
        self.switch(section)

    def locate(self, file: int, line: int, column: int, ends_prologue: bool) -> None:
        point = self._point()
        if self.lines is None:
            self.lines = Lines(self.function, point, self.target.word.bits // 8)
        self.lines.add(point, file, line, column, ends_prologue)

    def end_lines(self) -> None:
        lines, section = self.lines, self.section
        if lines is not None:
            end = self._point()
            self.lines = None
            self.switch(DEBUG_LINE)
            lines.write(self, end)
            self.switch(section)

    def finish(self) -> bytes:
        self.labels.settle()
        shares: list[object] = []
        for buffer in self.labels.buffers:
            section, entries = buffer.section, buffer.entries
            if section is TEXT and not buffer.size and not buffer.labels:
                continue
            if entries:
                entries.sort(key=itemgetter(0))
                entries = self.encoding.format.order(entries)
            kind = (section.flags, section.type, section.entry_size, section.link)
            contents = (buffer.once, buffer.align, buffer.size, bytes(buffer.data), buffer.labels, buffer.marks)
            key = (section.name, section.group, section.apart)
            shares.append((key, kind, contents, entries, buffer.differences, len(buffer.shrinks) > 0))
        return marshal.dumps((shares, self.facts))
