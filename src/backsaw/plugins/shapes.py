"""Checks that the operands of an instruction suit each other, the target, and the part that it plays."""

from __future__ import annotations

from collections.abc import Iterator

from backsaw.ir.types import OPAQUE
from backsaw.machine.target import Target
from backsaw.mir.ops import BRANCHES, CALLS, LOADS, RETURNS, STORES, Field, Op


def shape_fault(op: Op, target: Target) -> str:
    for field in op.defs + op.args:
        if field.type.kind == OPAQUE and field.type not in target.bank_of:
            return f"the field {field.name} of `{op.name}` is for registers that the target lacks; call their add_to"
        if field.low > field.high:
            return f"the field {field.name} of `{op.name}` takes no number, as `low` is above `high`"
    for field in op.defs:
        if not field.is_register:
            return f"the result {field.name} of `{op.name}` must be a register, with a `type`"
        if field.tied >= 0:
            return f"the result {field.name} of `{op.name}` has `tied`, which belongs on the source"
    return _tie_fault(op, target) or _branch_fault(op) or _room_fault(op, target)


def _tie_fault(op: Op, target: Target) -> str:
    tied = [field for field in op.args if field.tied >= 0]
    for field in tied:
        name = f"the field {field.name} of `{op.name}` is tied to result {field.tied}"
        if field.tied >= len(op.defs):
            return f"{name}, but results count from 0 and there are {len(op.defs)}"
        if not field.is_register or target.bank_of.get(field.type) is not target.bank_of.get(op.defs[field.tied].type):
            return f"{name}, which is another kind of register"
        if sum(other.tied == field.tied for other in tied) > 1:
            return f"{name}, and so is another"
    return ""


def _branch_fault(op: Op) -> str:
    if not op.flags & BRANCHES or op.flags & (CALLS | RETURNS) or op.expand is not None:
        return ""
    if op.defs:
        return f"the branch `{op.name}` cannot have a result"
    other = op.inverse
    if other is not None and [field.type for field in other.args] != [field.type for field in op.args]:
        return f"`{op.name}` and its opposite, `{other.name}`, must have the same operands"
    return ""


def _room_fault(op: Op, target: Target) -> str:
    """Thumb-1 has a few long instructions, but none in the space of coprocessors."""
    is_narrow = target.banks[0].load.size < 4 and target.options.triple.startswith(("arm", "thumb"))
    if is_narrow and op.size == 4 and op.bits >> 26 & 0x3B == 0x3B:
        return f"Thumb-1 has no room for `{op.name}`; a custom instruction needs A32 or Thumb-2"
    return ""


def sibling_faults(target: Target) -> Iterator[tuple[Op, str]]:
    """Of the addressing modes that plug-ins gave to loads and stores."""
    addressing = target.patterns.addressing
    indexed = [(op, forms.indexed, "r") for op, forms in addressing.forms.items()]
    scaled = [(op, forms.scaled, "rn") for op, forms in addressing.forms.items()]
    stepping = [(op, form, "n") for forms in (addressing.before, addressing.after) for op, form in forms.items()]
    for op, form, ending in indexed + scaled + stepping:
        if form is not None and form in target.plugin_ops and (fault := _sibling_fault(target, op, form, ending)):
            yield form, f"`{form.name}`, a form of `{op.name}`, {fault}"


def _sibling_fault(target: Target, op: Op, form: Op, ending: str) -> str:
    """`ending` has what follows the base: r for a register, n for a number."""

    def banks(fields: list[Field]) -> list[object]:
        return [target.bank_of.get(field.type) for field in fields]

    words, is_stepping = target.banks[0], ending == "n"
    if form.expand is None and form not in target.assembly.instructions:
        return "is not among the target's instructions; call target.add_instructions"
    if (form.flags ^ op.flags) & (LOADS | STORES):
        return f"needs the flag {'LOADS' if op.flags & LOADS else 'STORES'}, and not the other"
    if banks(form.args) != banks(op.args[:-1]) + [words if letter == "r" else None for letter in ending]:
        last = {"r": "an index", "rn": "an index and a shift", "n": "the step"}[ending]
        return f"needs the same sources, with {last} in place of the offset"
    if banks(form.defs) != banks(op.defs) + [words] * is_stepping:
        return "needs the same results" + ", then the new base" * is_stepping
    if is_stepping and form.args[-2].tied != len(op.defs):
        return f"needs its base tied to its last result, as in rs1.but(tied={len(op.defs)})"
    return ""
