"""The bits of an instruction, from its declaration, and declarations that targets share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.errors import Unsupported
from backsaw.ir.types import Type
from backsaw.mir.code import CONSTANT, LABEL, PHYSICAL, Instr
from backsaw.mir.ops import Field, Op
from backsaw.mir.relocations import Relocation
from backsaw.mir.syntax import show_operand

_MOST_REMEMBERED: Final = 4096  # numbers, for each field


def place(field: Field, number: int) -> int:
    """The bits that `number` sets in an instruction."""
    if field.mask >= 0:
        return (number & field.mask) << field.shift
    known = field.encoded.get(number)
    if known is not None:
        return known
    if field.encode is None and len(field.place) == 1:
        lowest, width, position = field.place[0]
        if position >= lowest:
            field.shift = position - lowest
            field.mask = (1 << width) - 1 << lowest
    code = number if field.encode is None else field.encode(number)
    bits = 0
    for lowest, width, position in field.place:
        bits |= (code >> lowest & ((1 << width) - 1)) << position
    if len(field.encoded) < _MOST_REMEMBERED:
        field.encoded[number] = bits
    return bits


def branch_target(bits: list[tuple[int, int, int]], *relocations: Relocation) -> Field:
    """The field of a label. It reaches as far either way as its `bits`, listed as for `Field.place`, can say."""
    step = 1 << min([lowest for lowest, _, _ in bits])
    reach = 1 << max([lowest + width for lowest, width, _ in bits]) - 1
    return Field("label", bits, low=-reach, high=reach - step, step=step, relocations=relocations)


@final
class TableForm:
    """A `jump` through a table that follows it in the code.

    Each entry is of `type`, and holds a target's distance from the table plus `offset`, inside `modifier`. That serves
    for distances from `low` to `high`; other targets are reached by way of the plain jump `step`.
    """

    def __init__(
        self, jump: Op, step: Op, type: Type, low: int, high: int, offset: int = 0, modifier: str = ""
    ) -> None:
        self.jump = jump
        self.step = step
        self.type = type
        self.low = low
        self.high = high
        self.offset = offset
        self.modifier = modifier


def show_encoded(
    spell: Callable[[int, int], str], spell_branch: Callable[[Op, int, str], str]
) -> Callable[[Instr], str]:
    """An `Op.show` for an instruction that the assembler does not know.

    `spell` and `spell_branch` are the hooks of `Assembly`.
    """

    def show(instr: Instr) -> str:
        op = instr.op
        bits = op.bits if op.encode is None else op.encode(instr)
        syntax, label = op.syntax, ""
        for fields, values in [(op.defs, instr.defs), (op.args, instr.args)]:
            for field, value in zip(fields, values, strict=False):
                if value.kind == LABEL:
                    label = show_operand(value)
                elif value.kind != CONSTANT and value.kind != PHYSICAL:
                    raise Unsupported(f"assembly cannot put an address in `{op.name}`; use -filetype=obj")
                elif field.place:
                    bits |= place(field, value.number)
                syntax = syntax.replace("{" + field.name + "}", (field.show or show_operand)(value))
        return f"{spell_branch(op, bits, label) if label else spell(bits, instr.size)}\t/* {syntax} */"

    return show
