"""The bits of an instruction, from its declaration."""

from __future__ import annotations

from collections.abc import Callable

from backsaw.errors import Unsupported
from backsaw.mir.code import CONSTANT, LABEL, PHYSICAL, SYMBOL, Instr
from backsaw.mir.ops import Field
from backsaw.mir.syntax import show_operand


def place(field: Field, number: int) -> int:
    """The bits that `number` sets in an instruction."""
    if field.encode is not None:
        number = field.encode(number)
    bits = 0
    for lowest, width, position in field.place:
        bits |= (number >> lowest & ((1 << width) - 1)) << position
    return bits


def encode_plain(instr: Instr) -> tuple[int, bool]:
    """An instruction's encoding without its labels and symbols, and whether it has none."""
    op = instr.op
    bits = op.bits if op.encode is None else op.encode(instr)
    is_whole = True
    for index, field in enumerate(op.defs):
        if field.place:
            bits |= place(field, instr.defs[index].number)
    for index, field in enumerate(op.args):
        value = instr.args[index]
        if value.kind == SYMBOL or value.kind == LABEL:
            is_whole = False
        elif field.place:
            bits |= place(field, value.number)
    return bits, is_whole


def show_encoded(spell: Callable[[int, int], str]) -> Callable[[Instr], str]:
    """An `Op.show` for an instruction that the assembler does not know.

    `spell` gives the directive for an encoding and its size.
    """

    def show(instr: Instr) -> str:
        op = instr.op
        bits = op.bits if op.encode is None else op.encode(instr)
        syntax = op.syntax
        for fields, values in [(op.defs, instr.defs), (op.args, instr.args)]:
            for field, value in zip(fields, values, strict=False):
                if value.kind != CONSTANT and value.kind != PHYSICAL:
                    raise Unsupported(f"assembly cannot put an address in `{op.name}`; use -filetype=obj")
                bits |= place(field, value.number) if field.place else 0
                syntax = syntax.replace("{" + field.name + "}", (field.show or show_operand)(value))
        return f"{spell(bits, op.size)}\t/* {syntax} */"

    return show
