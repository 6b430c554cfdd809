"""An instruction as a line of assembly text, from the `syntax` of its operation."""

from __future__ import annotations

import re
from typing import Final, final

from backsaw.errors import CheckFailed
from backsaw.mir.code import CONSTANT, PHYSICAL, Instr, Value
from backsaw.mir.ops import Field, Op
from backsaw.mir.syntax import show_operand

_FIELD: Final = re.compile(r"\{(\w+)\}")
_SLOTS: Final = 61  # a prime, as offsets are often multiples of four


@final
class _Shown:
    def __init__(self, constant: Value, text: str) -> None:
        self.number = constant.number
        self.type = constant.type
        self.text = text


@final
class Part:
    """One operand with the text around it. It remembers the whole for each register, and for recent constants."""

    def __init__(self, before: str, index: int, field: Field | None) -> None:
        self.before = before
        self.after = ""
        self.index = index  # among the results and then the sources
        self.field = field
        self.is_register = field is not None and field.is_register
        self.registers = [""] * _SLOTS if self.is_register else []  # by encoding
        self.constants: list[_Shown | None] = [] if self.is_register else [None] * _SLOTS

    def write(self, value: Value, pieces: list[str]) -> None:
        if value.kind == PHYSICAL and 0 <= value.number < len(self.registers):
            text = self.registers[value.number]
            if not text:
                text = self.registers[value.number] = self._whole(value)
            pieces.append(text)
        elif value.kind == CONSTANT and not self.is_register:
            slot = value.number % _SLOTS
            known = self.constants[slot]
            if known is None or known.number != value.number or known.type is not value.type:
                known = self.constants[slot] = _Shown(value, self._whole(value))
            pieces.append(known.text)
        else:
            pieces.append(self._whole(value))

    def _whole(self, value: Value) -> str:
        field = self.field
        shown = show_operand(value) if field is None or field.show is None else field.show(value)
        return f"{self.before}{shown}{self.after}"


def _make_template(op: Op) -> list[Part]:
    """Braces around anything but the name of a field are kept."""
    if op.generic or op.expand is not None:
        raise CheckFailed(f"'{op.name}' reached the output")
    fields = op.defs + op.args
    names = [field.name for field in fields]
    syntax = "".join(["\t" + line.replace(" ", "\t", 1) + "\n" for line in op.syntax.split("\n")])
    template: list[Part] = []
    start = 0
    for found in _FIELD.finditer(syntax):
        if found[1] in names:
            index = names.index(found[1])
            template.append(Part(syntax[start : found.start()], index, fields[index]))
            start = found.end()
    if not template:
        return [Part(syntax, -1, None)]
    template[-1].after = syntax[start:]
    return template


def write_instruction(instr: Instr, pieces: list[str]) -> None:
    op = instr.op
    if op.show is not None:
        pieces.append(f"\t{op.show(instr)}\n")
        return
    if not op.template:
        op.template = _make_template(op)
    results = len(op.defs)
    for part in op.template:
        index = part.index
        if index >= results:
            part.write(instr.args[index - results], pieces)
        elif index >= 0:
            part.write(instr.defs[index], pieces)
        else:
            pieces.append(part.before)
