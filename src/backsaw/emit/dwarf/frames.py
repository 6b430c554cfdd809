"""Encodes call frame information, which an assembler would do for assembly text."""

from __future__ import annotations

from typing import Final, final

from backsaw.emit.buffer import pack
from backsaw.emit.dwarf.programs import Point, Program
from backsaw.emit.output import HERE, Output, Section, byte, sleb128, uleb128
from backsaw.errors import CheckFailed
from backsaw.mir.directives import FRAME_RULE, Directive

EH_FRAME: Final = Section(".eh_frame", "a")
DEBUG_FRAME: Final = Section(".debug_frame", "")

_RELATIVE_SDATA4: Final = b"\x1b"
_INDIRECT_RELATIVE_SDATA4: Final = b"\x9b"
_DATA_STEP: Final = -4
# The rules whose operands are all unsigned.
_OPCODES: Final = {
    "restore": 0x06,
    "register": 0x09,
    "remember_state": 0x0A,
    "restore_state": 0x0B,
    "def_cfa": 0x0C,
    "def_cfa_register": 0x0D,
    "def_cfa_offset": 0x0E,
}


def _encode_rule(rule: Directive) -> bytes:
    name, numbers = rule.name, rule.numbers
    if name == "escape":
        return bytes(numbers)
    if name == "restore" and numbers[0] < 64:
        return byte(0xC0 | numbers[0])
    if name != "offset" and all(number >= 0 for number in numbers):
        return byte(_OPCODES[name]) + b"".join([uleb128(number) for number in numbers])
    steps, remainder = divmod(numbers[-1], _DATA_STEP)
    if remainder:
        raise CheckFailed(f"the frame offset {numbers[-1]} is not a multiple of {-_DATA_STEP}")
    if name == "def_cfa_offset":
        return b"\x13" + sleb128(steps)
    if name == "offset" and numbers[0] < 64 and steps >= 0:
        return byte(0x80 | numbers[0]) + uleb128(steps)
    return (b"\x11" if name == "offset" else b"\x12") + uleb128(numbers[0]) + sleb128(steps)


@final
class Frame:
    """One function's description (FDE), and the part that it has in common with others (CIE)."""

    def __init__(self, start: str, point: Point, personality: str, table: str, big_endian: bool) -> None:
        self.start = start
        self.first = self.last = point
        self.personality = personality
        self.table = table
        self.big_endian = big_endian
        self.common_name = f".Lframe.{personality}"
        self.return_column = -1  # if not the target's usual one
        self.program = Program()

    def add(self, point: Point, rule: Directive) -> None:
        if rule.name == "return_column":
            self.return_column = rule.numbers[0]
            self.common_name += f".{self.return_column}"
            return
        step = point.offset - self.last.offset
        opcode, size = (b"\x02", 1) if step < 1 << 8 else (b"\x03", 2) if step < 1 << 16 else (b"\x04", 4)
        if point.shrinks != self.last.shrinks:
            self.program.add(opcode)
            self.program.add_reference(point.label, size, self.last.label)
        elif step >= 64:
            self.program.add(opcode + pack(step, size, self.big_endian))
        elif step:
            self.program.add(byte(0x40 | step))
        self.last = point
        self.program.add(_encode_rule(rule))

    def write_common(self, out: Output, return_column: int, for_unwinding: bool) -> None:
        if self.return_column >= 0:
            return_column = self.return_column
        augmentation = b"" if not for_unwinding else b"zPLR" if self.personality else b"zR"
        head = b"\x01" + augmentation + b"\0" + uleb128(1) + sleb128(_DATA_STEP) + byte(return_column)
        pushed: int = out.target.frames.entry_size
        tail = b"\x0c" + uleb128(out.target.stack_pointer.dwarf) + uleb128(pushed)
        if pushed:
            tail += _encode_rule(Directive(FRAME_RULE, "offset", [return_column, -pushed]))
        if self.personality:
            head += b"\x07" + _INDIRECT_RELATIVE_SDATA4
            tail = _RELATIVE_SDATA4 + _RELATIVE_SDATA4 + tail
        elif for_unwinding:
            head += b"\x01" + _RELATIVE_SDATA4
        out.label(self.common_name)
        gap = _begin_entry(out, 4 + len(head) + (4 if self.personality else 0) + len(tail))
        out.integer(0 if for_unwinding else 0xFFFFFFFF, 4)
        out.raw(head)
        if self.personality:
            out.reference(self.personality, 4, HERE)
        out.raw(tail + gap)

    def write(self, out: Output, end: Point, for_unwinding: bool) -> None:
        size = 4 if for_unwinding else out.target.word.bits // 8
        gap = _begin_entry(out, 4 + 2 * size + (5 if self.table else int(for_unwinding)) + self.program.size)
        if for_unwinding:
            out.label(self.start + ".frame")
            out.reference(self.start + ".frame", 4, self.common_name)
        else:
            out.reference(self.common_name, 4)
        out.reference(self.start, size, HERE if for_unwinding else "")
        if end.shrinks != self.first.shrinks:
            out.reference(end.label, size, self.first.label)
        else:
            out.integer(end.offset - self.first.offset, size)
        if for_unwinding:
            out.raw(b"\x04" if self.table else b"\0")
        if self.table:
            out.reference(self.table, 4, HERE)
        self.program.add(gap)
        self.program.write(out)


def _begin_entry(out: Output, size: int) -> bytes:
    """Writes the length of an entry, and gives the padding that must end it."""
    word = out.target.word.bits // 8
    gap = -(4 + size) % word
    out.align(word)
    out.integer(size + gap, 4)
    return bytes(gap)
