"""Gives instructions the shorter encodings that their operands allow."""

from __future__ import annotations

from typing import final

from backsaw.late.flags import Flags
from backsaw.mir.code import CONSTANT, PHYSICAL, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import Field, Op


@final
class Shortening:
    """A short form takes the same operands. It may set flags that the long one keeps, where nothing reads them."""

    def __init__(self, flags: Flags) -> None:
        self.flags = flags
        self.forms: dict[Op, list[Op]] = {}

    def apply(self, function: Function) -> None:
        """The pass."""
        flags = self.flags
        for block in function.blocks:
            are_live = False
            for instr in reversed(block.instrs):
                op = instr.op
                is_writer = op in flags.writers
                for form in self.forms.get(op) or []:
                    if (is_writer or not are_live or form in flags.keepers) and _takes(form, instr):
                        instr.op = form
                        break
                are_live = op in flags.readers or (are_live and not is_writer)


def _takes(form: Op, instr: Instr) -> bool:
    """It may exchange the sources, if that helps."""
    if not _all_fit(form.defs, instr.defs, instr.defs):
        return False
    if _all_fit(form.args, instr.args, instr.defs):
        return True
    if form.swapped is not form or not _all_fit(form.args, instr.args[::-1], instr.defs):
        return False
    instr.args.reverse()
    return True


def _all_fit(fields: list[Field], values: list[Value], results: list[Value]) -> bool:
    for index, field in enumerate(fields):
        value = values[index]
        if value.kind == PHYSICAL:
            if not field.registers >> value.number & 1 or (field.tied >= 0 and results[field.tied] is not value):
                return False
        elif value.kind != CONSTANT or not field.fits(value.number):
            return False
    return True
