"""Gives each instruction the first of its short forms that takes its operands.

A short form has the operands of the long one in narrower fields. One with a label is chosen in hope, and "relax" grows
it again if it does not reach. A branch may also absorb the test against zero before it:

    add.w r0, r0, #1; cmp.w r1, #0; beq.w next      becomes      adds r0, #1; cbz r1, next

Needs: expanded code, in which flags are live into a block only from a compare that is marked READ_LATER.
Spoils: flags that nothing reads; what is known of each operation, as later passes see the short forms.
"""

from __future__ import annotations

from typing import final

from backsaw.late.flags import READ_LATER, Flags
from backsaw.late.relax import Absorbed
from backsaw.mir.code import CONSTANT, LABEL, PHYSICAL, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, Field, Op


@final
class Shortening:
    """With `flags`, a short form may set those that the long one keeps, where nothing reads them."""

    def __init__(self, flags: Flags | None = None) -> None:
        self.flags = flags
        self.forms: dict[Op, list[Op]] = {}
        self.zero_test: Op | None = None  # a short form that compares a register with an immediate
        self.absorbing: dict[Op, Op] = {}  # for a short branch, the one that takes that register before its label

    def add(self, op: Op, *forms: Op) -> None:
        """Those added first are preferred. A form whose last field is named "label" serves only this instruction."""
        self.forms.setdefault(op, []).extend(forms)
        for form in forms:
            if form.args and form.args[-1].name == "label":
                form.longer = op

    def add_absorbing(self, branch: Op, short: Op) -> None:
        self.absorbing[branch] = short
        short.longer = branch

    def apply(self, function: Function) -> None:
        """The pass."""
        if not self.forms:
            return
        flags = self.flags
        for block in function.blocks:
            if flags is not None:
                self._apply_with_flags(flags, block.instrs)
                continue
            for instr in block.instrs:
                forms = self.forms.get(instr.op)
                if forms is not None:
                    _choose(instr, forms, None)

    def _apply_with_flags(self, flags: Flags, instrs: list[Instr]) -> None:
        are_live = outlive_next = False
        index = len(instrs)
        while index:
            index -= 1
            instr = instrs[index]
            op = instr.op
            needs_flags = are_live and op not in flags.writers
            forms = self.forms.get(op)
            if forms is not None:
                _choose(instr, forms, flags if needs_flags else None)
            if instr.op is self.zero_test and are_live and not outlive_next and self._absorb(instr, instrs[index + 1]):
                del instrs[index]
            are_live, outlive_next = needs_flags or op in flags.readers, are_live

    def _absorb(self, test: Instr, branch: Instr) -> bool:
        short = self.absorbing.get(branch.op)
        if short is None or not test.args[1].equals(0) or test.detail == READ_LATER or branch.detail is not None:
            return False
        branch.op, branch.detail = short, Absorbed(test)
        branch.args.insert(0, test.args[0])
        return True


def _choose(instr: Instr, forms: list[Op], kept: Flags | None) -> None:
    for form in forms:
        if (kept is None or form in kept.keepers) and _takes(form, instr):
            instr.op = form
            return


def _takes(form: Op, instr: Instr) -> bool:
    """It may exchange the first two sources, if that helps."""
    args = instr.args
    if not _all_fit(form, form.defs, instr.defs, instr.defs):
        return False
    if _all_fit(form, form.args, args, instr.defs):
        return True
    if form.swapped is not form:
        return False
    args[0], args[1] = args[1], args[0]
    if _all_fit(form, form.args, args, instr.defs):
        return True
    args[0], args[1] = args[1], args[0]
    return False


def _all_fit(form: Op, fields: list[Field], values: list[Value], results: list[Value]) -> bool:
    for index in range(len(fields)):
        field, value = fields[index], values[index]
        if value.kind == PHYSICAL:
            if not field.registers >> value.number & 1 or (field.tied >= 0 and results[field.tied] is not value):
                return False
        elif value.kind == CONSTANT:
            if not field.fits(value.number):
                return False
        elif form.longer is None or (form.flags & BRANCHES and value.kind != LABEL):  # a load gets its label later
            return False
    return True
