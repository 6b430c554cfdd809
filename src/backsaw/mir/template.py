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
    def __init__(self, value: Value, text: str) -> None:
        self.register = value if value.kind == PHYSICAL else None
        self.number = value.number
        self.type = value.type
        self.text = text

    def serves(self, value: Value) -> bool:
        if value.kind == PHYSICAL:
            return self.register is value
        return self.register is None and self.number == value.number and self.type is value.type


@final
class Part:
    """One operand with the text around it. It remembers the whole for the registers and numbers that it met lately."""

    def __init__(self, before: str, index: int, field: Field | None) -> None:
        self.before = before
        self.after = ""
        self.index = index  # among the results and then the sources
        self.field = field
        self.recent: list[_Shown | None] = [None] * _SLOTS

    def write(self, value: Value, pieces: list[str]) -> None:
        if value.kind != PHYSICAL and value.kind != CONSTANT:
            pieces.append(self.before)
            pieces.append(self._show(value))
            pieces.append(self.after)
            return
        slot = value.number % _SLOTS
        known = self.recent[slot]
        if known is None or not known.serves(value):
            known = self.recent[slot] = _Shown(value, f"{self.before}{self._show(value)}{self.after}")
        pieces.append(known.text)

    def _show(self, value: Value) -> str:
        field = self.field
        return show_operand(value) if field is None or field.show is None else field.show(value)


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
