"""Encodes call frame information and line programs, which an assembler would do for assembly text."""

from __future__ import annotations

from typing import Final, final

from backsaw.emit.output import HERE, Output, Section, sleb128, uleb128
from backsaw.errors import CheckFailed
from backsaw.mir.directives import Directive

EH_FRAME: Final = Section(".eh_frame", "a")
DEBUG_FRAME: Final = Section(".debug_frame", "")
DEBUG_LINE: Final = Section(".debug_line", "")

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
        return bytes([0xC0 | numbers[0]])
    if name != "offset" and all(number >= 0 for number in numbers):
        return bytes([_OPCODES[name]]) + b"".join([uleb128(number) for number in numbers])
    steps, remainder = divmod(numbers[-1], _DATA_STEP)
    if remainder:
        raise CheckFailed(f"the frame offset {numbers[-1]} is not a multiple of {-_DATA_STEP}")
    if name == "def_cfa_offset":
        return b"\x13" + sleb128(steps)
    if name == "offset" and numbers[0] < 64 and steps >= 0:
        return bytes([0x80 | numbers[0]]) + uleb128(steps)
    return (b"\x11" if name == "offset" else b"\x12") + uleb128(numbers[0]) + sleb128(steps)


@final
class Frame:
    """One function's description (FDE), and the part that it has in common with others (CIE)."""

    def __init__(self, start: str, offset: int, personality: str, table: str, big_endian: bool) -> None:
        self.start = start
        self.start_offset = self.offset = offset
        self.personality = personality
        self.table = table
        self.big_endian = big_endian
        self.common_name = f".Lframe.{personality}"
        self.program: list[bytes] = []

    def add(self, offset: int, rule: Directive) -> None:
        step = offset - self.offset
        self.offset = offset
        if step >= 64:
            opcode, size = (2, 1) if step < 1 << 8 else (3, 2) if step < 1 << 16 else (4, 4)
            self.program.append(bytes([opcode]) + step.to_bytes(size, "big" if self.big_endian else "little"))
        elif step:
            self.program.append(bytes([0x40 | step]))
        self.program.append(_encode_rule(rule))

    def write_common(self, out: Output, return_column: int, for_unwinding: bool) -> None:
        augmentation = b"" if not for_unwinding else b"zPLR" if self.personality else b"zR"
        head = b"\x01" + augmentation + b"\0" + uleb128(1) + sleb128(_DATA_STEP) + bytes([return_column])
        tail = b"\x0c" + uleb128(out.target.stack_pointer.dwarf) + b"\0"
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

    def write(self, out: Output, end: int, for_unwinding: bool) -> None:
        program = b"".join(self.program)
        size = 4 if for_unwinding else out.target.word.bits // 8
        gap = _begin_entry(out, 4 + 2 * size + (5 if self.table else int(for_unwinding)) + len(program))
        if for_unwinding:
            out.label(self.start + ".frame")
            out.reference(self.start + ".frame", 4, self.common_name)
        else:
            out.reference(self.common_name, 4)
        out.reference(self.start, size, HERE if for_unwinding else "")
        out.integer(end - self.start_offset, size)
        if for_unwinding:
            out.raw(b"\x04" if self.table else b"\0")
        if self.table:
            out.reference(self.table, 4, HERE)
        out.raw(program + gap)


def _begin_entry(out: Output, size: int) -> bytes:
    """Writes the length of an entry, and gives the padding that must end it."""
    word = out.target.word.bits // 8
    gap = -(4 + size) % word
    out.align(word)
    out.integer(size + gap, 4)
    return bytes(gap)


_LINE_BASE: Final = -5
_LINE_RANGE: Final = 14
_OPCODE_BASE: Final = 13


def write_line_header(out: Output, paths: list[str], end: str) -> None:
    """Of version 4. `end` labels the end of the last function's rows."""
    header = bytes([1, 1, 1, _LINE_BASE & 0xFF, _LINE_RANGE, _OPCODE_BASE, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0])
    header += b"".join([path.encode("latin-1") + b"\0\0\0\0" for path in paths]) + b"\0"
    out.reference(end, 4, ".Lline_version")
    out.label(".Lline_version")
    out.integer(4, 2)
    out.integer(len(header), 4)
    out.raw(header)


@final
class Lines:
    """The rows of one function."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int, int, int, bool]] = []

    def add(self, offset: int, file: int, line: int, column: int, ends_prologue: bool) -> None:
        self.rows.append((offset, file, line, column, ends_prologue))

    def write(self, out: Output, start: str, start_offset: int, end: int) -> None:
        word = out.target.word.bits // 8
        out.raw(bytes([0, 1 + word, 2]))
        out.reference(start, word)
        program: list[bytes] = []
        last_offset, last_file, last_line, last_column = start_offset, 1, 1, 0
        for offset, file, line, column, ends_prologue in self.rows:
            if file != last_file:
                program.append(b"\x04" + uleb128(file))
            if column != last_column:
                program.append(b"\x05" + uleb128(column))
            if ends_prologue:
                program.append(b"\x0a")
            lines, step = line - last_line, offset - last_offset
            if not _LINE_BASE <= lines < _LINE_BASE + _LINE_RANGE:
                program.append(b"\x03" + sleb128(lines))
                lines = 0
            special = lines - _LINE_BASE + _OPCODE_BASE
            if special + _LINE_RANGE * step > 255:
                program.append(b"\x02" + uleb128(step))
                step = 0
            program.append(bytes([special + _LINE_RANGE * step]))
            last_offset, last_file, last_line, last_column = offset, file, line, column
        out.raw(b"".join(program) + b"\x02" + uleb128(end - last_offset) + b"\0\x01\x01")
