"""The encoder: it appends bytes to a buffer, with a fixup for each operand that is not yet a number."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from backsaw.emit.output import Section
from backsaw.errors import CheckFailed, Unsupported
from backsaw.mir import modrm
from backsaw.mir.code import LABEL, SYMBOL, Block, Instr, Symbol, Value
from backsaw.mir.encoding import place
from backsaw.mir.ops import Field, Op
from backsaw.mir.relocations import ANCHORED, INTERNAL, RELATIVE, Relocation, key_of

if TYPE_CHECKING:
    from backsaw.machine.hooks import ObjectFormat

Entry = tuple[int, int, str, int]  # for the linker: offset, the relocation's number, symbol, addend
Difference = tuple[int, int, str, str, int]  # for the whole file: offset, size, symbol, anchor, addend

HINTED: Final = 1 << 28  # in an entry's number: the format's `relaxation_hint` follows it
_LARGEST_SECTION: Final = 1 << 32


def pack(number: int, size: int, big_endian: bool) -> bytes:
    number &= (1 << 8 * size) - 1
    return number.to_bytes(size, "big") if big_endian else number.to_bytes(size, "little")


def padding(nop: bytes, count: int) -> bytes:
    return bytes(count % len(nop)) + nop * (count // len(nop))


@final
class Encoding:
    """What an `ObjectFormat` declares, read once into a form that compiled code reaches quickly."""

    def __init__(self, format: ObjectFormat, big_endian: bool, branch_bias: int) -> None:
        self.format = format
        self.big_endian = big_endian
        self.parcel: int = 0 if big_endian else format.parcel
        self.nop: bytes = format.nop
        self.long_nops: list[bytes] = list(format.long_nops)
        self.code_mark: str = format.code_mark
        self.data_mark: str = format.data_mark
        self.has_addends: bool = format.has_addends
        self.moves_code: bool = format.moves_code
        self.relaxable: int = sum([1 << number for number in format.relaxable])  # a bit for each number
        self.branch = Relocation("branch", INTERNAL, "", RELATIVE, bias=branch_bias)  # for a field that lists none
        self.words: dict[tuple[str, int], Relocation] = {}
        for one in format.data_relocations:
            self.words[key_of(one.spelling, one.form == ANCHORED), one.size] = one

    def bytes_of(self, bits: int, size: int) -> bytes:
        """Of an instruction."""
        parcel = self.parcel
        if 0 < parcel < size and size % parcel == 0:
            turned, width = 0, 8 * parcel
            for _ in range(size // parcel):
                turned = turned << width | bits & ((1 << width) - 1)
                bits >>= width
            bits = turned
        return pack(bits, size, self.big_endian)


@final
class Fixup:
    """A label or a symbol that waits for the rest of the fragment: in a field of `op`, or else in a word of data."""

    def __init__(self, offset: int, size: int, value: Value, op: Op | None, field: Field | None) -> None:
        self.offset = offset
        self.size = size
        self.value = value
        self.op = op
        self.field = field


@final
class Buffer:
    """One fragment's share of a section."""

    def __init__(self, section: Section, encoding: Encoding) -> None:
        self.section = section
        self.encoding = encoding
        self.is_code = "x" in section.flags
        self.moves = self.is_code and encoding.moves_code  # the linker may shorten whatever names a symbol
        self.shrinks: list[int] = []  # the offsets at which it may delete bytes
        self.once = ""  # if other fragments may bring an equal buffer, the name that they share
        self.align = 1
        self.chunks: list[bytes] = []
        self.data = bytearray()  # the chunks, once `close` has joined them for patching
        self.size = 0
        self.mark = ""  # the mapping symbol in force
        self.marks: list[tuple[str, int]] = []
        self.labels: list[tuple[str, int]] = []
        self.blocks: list[Block] = []  # a block's `mark` is its index here, and its `start` is its offset
        self.fixups: list[Fixup] = []
        self.entries: list[Entry] = []
        self.differences: list[Difference] = []

    def _append(self, data: bytes, mark: str) -> None:
        if self.is_code and self.mark != mark:
            self.mark = mark
            self.marks.append((mark, self.size))
        self.chunks.append(data)
        self.size += len(data)

    def add_block(self, block: Block) -> None:
        block.mark, block.start = len(self.blocks), self.size
        self.blocks.append(block)

    def holds(self, block: Block) -> bool:
        return 0 <= block.mark < len(self.blocks) and self.blocks[block.mark] is block

    def is_fixed(self, one: int, other: int) -> bool:
        """Whether linking keeps the distance between two offsets."""
        shrinks = self.shrinks
        start, low, high = min(one, other), 0, len(shrinks)
        while low < high:  # compiled, this is much faster than `bisect`
            middle = (low + high) >> 1
            if shrinks[middle] < start:
                low = middle + 1
            else:
                high = middle
        return low == len(shrinks) or shrinks[low] >= max(one, other)

    def add_instruction(self, instr: Instr) -> None:
        op = instr.op
        if op.form is not None:
            self._add_formed(op.form, instr)
            return
        size = instr.size
        if op.generic or op.expand is not None:
            raise CheckFailed(f"'{op.name}' reached the output")
        if size == 0:
            return
        bits = op.bits if op.encode is None else op.encode(instr)
        for index in range(len(op.defs)):
            bits |= place(op.defs[index], instr.defs[index].number)
        for index in range(len(op.args)):
            field, value = op.args[index], instr.args[index]
            if value.kind != SYMBOL and value.kind != LABEL:
                bits |= place(field, value.number)
            elif field.place or field.relocations:
                self.fixups.append(Fixup(self.size, size, value, op, field))
                if self.moves and value.kind == SYMBOL:
                    self.shrinks.append(self.size)
        self._append(self.encoding.bytes_of(bits, size), self.encoding.code_mark)

    def _add_formed(self, form: modrm.Form, instr: Instr) -> None:
        """Its fixups are for the bytes of one field, and not for the whole instruction."""
        self._append(modrm.encode(form, instr), self.encoding.code_mark)
        op, offset, last = instr.op, modrm.operand(instr, form.offset), modrm.operand(instr, form.immediate)
        if isinstance(offset, Symbol):
            after, field = modrm.immediate_size(form, instr), modrm.field_at(op, form.offset)
            if modrm.is_relative(form, instr):
                offset, field = offset.but(offset.modifier, -after) if after else offset, form.relative
            self.fixups.append(Fixup(self.size - after - 4, 4, offset, op, field))
        if last.kind == SYMBOL or last.kind == LABEL:
            size = form.immediate_size
            self.fixups.append(Fixup(self.size - size, size, last, op, modrm.field_at(op, form.immediate)))

    def add_padding(self, count: int) -> None:
        """Bytes of instructions that do nothing."""
        self._append(padding(self.encoding.nop, count), self.encoding.code_mark)

    def add_data(self, data: bytes) -> None:
        if data:
            self._append(data, self.encoding.data_mark)

    def add_zeros(self, count: int) -> None:
        if self.section.type == "nobits":
            self.size += count
        elif count >= _LARGEST_SECTION:
            raise Unsupported(f"{count} bytes of initialised data are too many for an object file")
        elif count:
            self.add_data(bytes(count))

    def add_address(self, symbol: Value, size: int) -> None:
        self.fixups.append(Fixup(self.size, size, symbol, None, None))
        self.add_data(bytes(size))

    def pad_to(self, size: int) -> None:
        self.align = max(self.align, size)
        gap = -self.size % size
        if self.shrinks and size > len(self.encoding.nop):  # the most that can be needed; the linker deletes the rest
            gap = size - len(self.encoding.nop)
            self.entries.append((self.size, self.encoding.format.alignment_relocation.number, "", gap))
            self.shrinks.append(self.size)
            self.add_padding(gap)
        elif gap and self.is_code and self.encoding.long_nops:
            longest = self.encoding.long_nops
            filling = longest[-1] * (gap // (len(longest) - 1)) + longest[gap % (len(longest) - 1)]
            self._append(filling, self.encoding.code_mark)
        elif gap and self.is_code and self.mark == self.encoding.code_mark:
            self.add_padding(gap)
        else:
            self.add_zeros(gap)

    def close(self) -> None:
        self.data = bytearray(b"".join(self.chunks))
        self.chunks.clear()

    def patch(self, fixup: Fixup, number: int) -> None:
        if fixup.field is None:
            bits = pack(number, fixup.size, self.encoding.big_endian)
        else:
            bits = self.encoding.bytes_of(place(fixup.field, number), fixup.size)
        for index in range(len(bits)):
            if bits[index]:
                self.data[fixup.offset + index] |= bits[index]
