"""One fragment of an ELF object: its share of each section, with whatever it cannot resolve alone."""

from __future__ import annotations

import marshal
from typing import TYPE_CHECKING, Final, final

from backsaw.emit import dwarf
from backsaw.emit.output import HERE, TEXT, Output, Section
from backsaw.errors import CheckFailed, Unsupported
from backsaw.machine.target import Target
from backsaw.mir.code import Instr, Label, Symbol
from backsaw.mir.directives import Directive
from backsaw.mir.encoding import encode_plain, place
from backsaw.mir.ops import Field, Op

if TYPE_CHECKING:
    from backsaw.machine.hooks import ObjectFormat

Relocation = tuple[int, int, str, int]  # offset, kind, symbol, addend
Difference = tuple[int, int, str, str, int]  # offset, size, symbol, anchor, addend
Fact = tuple[str, str, int, str]  # a symbol, what is said of it, a number and a word

_LARGEST_SECTION: Final = 1 << 32


@final
class Piece:
    def __init__(self, section: Section) -> None:
        self.section = section
        self.once = ""  # if other fragments may bring an equal piece, the name that they share
        self.align = 1
        self.chunks: list[bytes] = []
        self.size = 0
        self.is_code = "x" in section.flags
        self.mark = ""  # the mapping symbol in force
        self.labels: list[tuple[str, int]] = []
        self.marks: list[tuple[str, int]] = []
        self.relocations: list[Relocation] = []
        self.differences: list[Difference] = []


@final
class Fixup:
    """An operand or a word that waits for the fragment's labels. `chunk` indexes the piece's chunks."""

    def __init__(self, piece: Piece, size: int, symbol: Symbol, op: Op | None, field: Field | None) -> None:
        self.piece = piece
        self.offset = piece.size
        self.chunk = len(piece.chunks)
        self.size = size
        self.symbol = symbol
        self.op = op
        self.field = field


def pack(number: int, size: int, big_endian: bool) -> bytes:
    number &= (1 << 8 * size) - 1
    return number.to_bytes(size, "big") if big_endian else number.to_bytes(size, "little")


def padding(nop: bytes, count: int) -> bytes:
    return bytes(count % len(nop)) + nop * (count // len(nop))


@final
class ElfOutput(Output):
    def __init__(self, target: Target, format: ObjectFormat) -> None:
        super().__init__(target, False)
        self.format = format
        self.big_endian = target.big_endian
        self.parcel: int = format.parcel
        self.code_mark: str = format.code_mark
        self.data_mark: str = format.data_mark
        self.pieces: dict[tuple[str, str, str], Piece] = {}
        self.piece = Piece(TEXT)
        self.places: dict[str, tuple[Piece, int]] = {}
        self.fixups: list[Fixup] = []
        self.facts: list[Fact] = []
        self.tagged: set[str] = set()  # symbols whose value is more than their place, so the linker must supply it
        self.frame: dwarf.Frame | None = None
        self.lines: dwarf.Lines | None = None
        self.switch(TEXT)

    def switch(self, section: Section) -> None:
        self.section = section
        key = (section.name, section.group, section.apart)
        if key not in self.pieces:
            self.pieces[key] = Piece(section)
        self.piece = self.pieces[key]

    def _append(self, data: bytes) -> None:
        self.piece.chunks.append(data)
        self.piece.size += len(data)

    def _mark(self, mark: str) -> None:
        piece = self.piece
        if piece.is_code and piece.mark != mark:
            piece.mark = mark
            piece.marks.append((mark, piece.size))

    def align(self, size: int) -> None:
        piece = self.piece
        piece.align = max(piece.align, size)
        gap = -piece.size % size
        if gap and piece.is_code and piece.mark == self.code_mark:
            self._append(padding(self.format.nop, gap))
        elif gap:
            self.zeros(gap)

    def label(self, name: str) -> None:
        self.places[name] = (self.piece, self.piece.size)
        self.piece.labels.append((name, self.piece.size))

    def declare(self, name: str, attribute: str) -> None:
        self.facts.append((name, "attribute", 0, attribute))

    def set_type(self, name: str, type: str) -> None:
        self.facts.append((name, "type", 0, type))

    def set_size(self, name: str, size: int = -1) -> None:
        self.facts.append((name, "size", self.piece.size - self.places[name][1] if size < 0 else size, ""))

    def alias(self, name: str, symbol: Symbol) -> None:
        self.facts.append((name, "alias", symbol.number, symbol.name))

    def common(self, name: str, size: int, align: int) -> None:
        self.facts += [(name, "common", align, ""), (name, "size", size, "")]

    def set_bits(self, name: str, value: int = 0, other: int = 0) -> None:
        self.facts += [(name, "value", value, ""), (name, "other", other, "")]
        if value:
            self.tagged.add(name)

    def integers(self, numbers: list[int], size: int) -> None:
        self.raw(b"".join([pack(number, size, self.big_endian) for number in numbers]))

    def raw(self, data: bytes) -> None:
        if data:
            self._mark(self.data_mark)
            self._append(data)

    def zeros(self, count: int) -> None:
        if self.section.type == "nobits":
            self.piece.size += count
        elif count >= _LARGEST_SECTION:
            raise Unsupported(f"{count} bytes of initialised data are too many for an object file")
        else:
            self.raw(bytes(count))

    def address(self, symbol: Symbol, size: int) -> None:
        self.fixups.append(Fixup(self.piece, size, symbol, None, None))
        self.raw(bytes(size))

    def relocate(self, kind: int, symbol: Symbol) -> None:
        self.piece.relocations.append((self.piece.size, kind, symbol.name, symbol.number))

    def text(self, line: str) -> None:
        pass

    def instruction(self, instr: Instr) -> None:
        op = instr.op
        if op.generic or op.expand is not None:
            raise CheckFailed(f"'{op.name}' reached the output")
        if op.size == 0:
            return
        bits, is_whole = encode_plain(instr)
        if not is_whole:
            for index, field in enumerate(op.args):
                value = instr.args[index]
                if isinstance(value, Label):
                    value = Symbol(value.block.name, value.type, True)
                if isinstance(value, Symbol) and (field.place or field.relocations):
                    self.fixups.append(Fixup(self.piece, op.size, value, op, field))
        self._mark(self.code_mark)
        self._append(self._pack_instruction(bits, op.size))

    def nops(self, count: int) -> None:
        self._mark(self.code_mark)
        self._append(self.format.nop * count)

    def _pack_instruction(self, bits: int, size: int) -> bytes:
        parcel = self.parcel
        if size <= parcel or parcel == 0 or self.big_endian:
            return pack(bits, size, self.big_endian)
        return b"".join([pack(bits >> 8 * start, parcel, False) for start in range(size - parcel, -1, -parcel)])

    def begin_frame(self, start: str, personality: str, table: str) -> None:
        self.frame = dwarf.Frame(start, self.piece.size, personality, table, self.big_endian)

    def frame_rule(self, rule: Directive) -> None:
        if self.frame is not None:
            self.frame.add(self.piece.size, rule)

    def end_frame(self) -> None:
        frame, section, end = self.frame, self.section, self.piece.size
        assert frame is not None
        self.frame = None
        for_unwinding: bool = self.target.assembly.uses_cfi
        self.section = dwarf.EH_FRAME if for_unwinding else dwarf.DEBUG_FRAME
        self.piece = self.pieces[frame.common_name, "", ""] = Piece(self.section)
        self.piece.once = frame.common_name
        frame.write_common(self, self.format.return_column, for_unwinding)
        self.switch(self.section)
        frame.write(self, end, for_unwinding)
        self.switch(section)

    def locate(self, file: int, line: int, column: int, ends_prologue: bool) -> None:
        if self.lines is None:
            self.lines = dwarf.Lines()
        self.lines.add(self.piece.size, file, line, column, ends_prologue)

    def end_lines(self, start: str) -> None:
        lines, section, end = self.lines, self.section, self.piece.size
        if lines is not None:
            self.lines = None
            self.switch(dwarf.DEBUG_LINE)
            lines.write(self, start, self.places[start][1], end)
            self.switch(section)

    def _resolve(self, fixup: Fixup) -> None:
        symbol, field, op, piece = fixup.symbol, fixup.field, fixup.op, fixup.piece
        here = (piece, fixup.offset)
        target = self.places.get(symbol.name)
        anchor = here if symbol.anchor == HERE else self.places.get(symbol.anchor)
        key = symbol.modifier + "-" if symbol.anchor else symbol.modifier
        kind = self.format.data_relocations.get((key, fixup.size)) if field is None else field.relocations.get(key)
        # The linker will not choose another definition.
        is_settled = (symbol.name.startswith(".L") and symbol.name not in self.tagged) or kind is None
        if target is not None and is_settled and anchor is not None and anchor[0] is target[0]:
            number = target[1] + symbol.number - anchor[1]
            self._patch(fixup, self.format.apply(symbol.modifier, number) if symbol.modifier else number, True)
        elif target is not None and is_settled and not key and op is not None and target[0] is piece:
            self._patch(fixup, self.format.distance(op, fixup.offset, target[1] + symbol.number), True)
        elif key == "-" and field is None and (anchor is None or anchor[0] is not piece or kind is None):
            if symbol.anchor == HERE:
                raise Unsupported(f"no relocation can put the distance to {symbol.name} in {fixup.size} bytes")
            piece.differences.append((fixup.offset, fixup.size, symbol.name, symbol.anchor, symbol.number))
        elif key == "-" and field is not None and list(field.place) == [(0, 16, 0)] and anchor is None:
            halfword = fixup.offset + (fixup.size - 2 if self.big_endian else 0)
            piece.differences.append((halfword, 2, symbol.name, symbol.anchor, symbol.number))
        elif kind is None or (symbol.anchor and (anchor is None or anchor[0] is not piece)):
            where = f"{fixup.size}-byte data" if op is None else f"'{op.name}'"
            raise Unsupported(
                f"no relocation can put {(symbol.modifier or '{}').replace('{}', symbol.name)} in {where}"
            )
        else:
            offset: int = fixup.offset + self.format.relocation_offsets.get(kind, 0)
            addend = symbol.number if anchor is None else symbol.number + offset - anchor[1]
            piece.relocations.append((offset, kind, symbol.name, addend))
            if not self.format.has_addends:
                self._patch(fixup, self.format.stored_addend(kind, addend), False)

    def _patch(self, fixup: Fixup, number: int, checked: bool) -> None:
        chunks, field = fixup.piece.chunks, fixup.field
        if field is None:
            if checked and not -(1 << 8 * fixup.size - 1) <= number < 1 << 8 * fixup.size:
                raise Unsupported(f"the distance to {fixup.symbol.name} does not fit in {fixup.size} bytes")
            chunks[fixup.chunk] = pack(number, fixup.size, self.big_endian)
            return
        if checked and not fixup.symbol.modifier and not field.fits(number):
            raise CheckFailed(f"'{fixup.op}' does not reach {fixup.symbol.name}, {number} bytes away")
        bits = int.from_bytes(self._pack_instruction(place(field, number), fixup.size), "big")
        chunks[fixup.chunk] = pack(int.from_bytes(chunks[fixup.chunk], "big") | bits, fixup.size, True)

    def finish(self) -> bytes:
        for fixup in self.fixups:
            self._resolve(fixup)
        pieces: list[object] = []
        for piece in self.pieces.values():
            section = piece.section
            if section is TEXT and not piece.size and not piece.labels:
                continue
            piece.relocations.sort(key=lambda relocation: relocation[0])
            header = (
                section.name,
                section.flags,
                section.type,
                section.entry_size,
                section.group,
                section.link,
                section.apart,
            )
            contents = (piece.once, piece.align, piece.size, b"".join(piece.chunks), piece.labels, piece.marks)
            pieces.append((header, contents, self.format.order(piece.relocations), piece.differences))
        return marshal.dumps((pieces, self.facts))
