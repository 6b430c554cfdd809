"""An instruction as a line of assembly text, from the `syntax` of its operation.

The line is appended in pieces that mostly exist already, so that little is allocated before the one join.
"""

from __future__ import annotations

from sys import intern
from typing import Final, final

from backsaw.errors import CheckFailed
from backsaw.mir.code import CONSTANT, PHYSICAL, Instr, Register, Symbol, Value
from backsaw.mir.modrm import write_address, write_name
from backsaw.mir.ops import Field, Op
from backsaw.mir.syntax import show_operand, write_symbol

_ADDRESS: Final = -2  # as an index: "{memory}", which stands for all the fields of an address
_MOST_REMEMBERED: Final = 1024
_NUMERALS: Final = [""] * _MOST_REMEMBERED  # filled as they are needed


@final
class Part:
    """Some text, then the operand with this `index` among the results and the sources, unless that is -1."""

    def __init__(self, text: str, index: int, field: Field | None) -> None:
        self.text = text
        self.index = index
        self.field = field if field is not None and field.show is not None else None  # if it has its own spelling


def _make_template(op: Op) -> list[Part]:
    """Braces around anything but the name of a field are kept."""
    if op.generic or op.expand is not None:
        raise CheckFailed(f"'{op.name}' reached the output")
    fields = op.defs + op.args
    names = [field.name for field in fields]
    syntax = "".join(["\t" + line.replace(" ", "\t", 1) + "\n" for line in op.syntax.split("\n")])
    template: list[Part] = []
    start, opening = 0, syntax.find("{")
    while opening >= 0:
        closing = syntax.find("}", opening)
        name = syntax[opening + 1 : closing]
        if closing >= 0 and name in names:
            index = names.index(name)
            template.append(Part(intern(syntax[start:opening]), index, fields[index]))
            start = closing + 1
        elif name == "memory" and op.form is not None:
            template.append(Part(intern(syntax[start:opening]), _ADDRESS, None))
            start = closing + 1
        opening = syntax.find("{", opening + 1)
    template.append(Part(intern(syntax[start:]), -1, None))
    return template


def _show(field: Field, value: Value) -> str:
    """A negative constant is not remembered, as its spelling may depend on its type."""
    is_plain = value.kind == PHYSICAL if field.is_register else value.kind == CONSTANT and value.number >= 0
    text = field.shown.get(value.number) if is_plain else None
    if text is None:
        text = (field.show or show_operand)(value)
        if is_plain and len(field.shown) < _MOST_REMEMBERED:
            field.shown[value.number] = text
    return text


def _numeral(number: int) -> str:
    if not 0 <= number < _MOST_REMEMBERED:
        return str(number)
    text = _NUMERALS[number]
    if not text:
        text = _NUMERALS[number] = str(number)
    return text


def write_instruction(instr: Instr, pieces: list[str]) -> None:
    op = instr.op
    if op.show is not None:
        pieces.append(f"\t{op.show(instr)}\n")
        return
    if not op.template:
        op.template = _make_template(op)
    results = len(op.defs)
    for part in op.template:
        pieces.append(part.text)
        index = part.index
        if index < 0:
            if index == _ADDRESS and op.form is not None:
                write_address(op.form, instr, pieces)
            continue
        value = instr.defs[index] if index < results else instr.args[index - results]
        if part.field is not None:
            pieces.append(_show(part.field, value))
        elif isinstance(value, Register):
            pieces.append(value.name)
        elif value.kind == CONSTANT:
            pieces.append(_numeral(value.number))
        elif isinstance(value, Symbol) and op.form is not None:
            write_name(value, pieces)
        elif isinstance(value, Symbol):
            write_symbol(value, pieces)
        else:
            pieces.append(show_operand(value))
