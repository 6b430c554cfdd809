"""Checks that an instruction's encoding holds all of every operand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from backsaw.machine.target import Target
from backsaw.mir.encoding import place
from backsaw.mir.modrm import Form
from backsaw.mir.ops import Field, Op

_PLACED_BY_FORM = ("reg", "rm", "both", "plus", "vex", "imm", "label", "base", "offset", "index", "scale")
_PLACE = "a list of (lowest bit of the value, width, lowest bit in the instruction)"


def field_fault(op: Op, target: Target) -> str:
    sources = [field for field in op.args if isinstance(field, Field)]
    for field in op.defs + op.args:
        if not isinstance(field, Field):
            return f"the operands of `{op.name}` must be Fields, not {field!r}"
        name = f"the field {field.name} of `{op.name}`"
        if not isinstance(field.place, Sequence) or not all(map(_is_part, field.place)):
            return f"the place of {name} must be {_PLACE}, not {field.place!r}"
        parts = [((1 << width) - 1) << position for _, width, position in field.place]
        if any(one & other for one, other in combinations(parts, 2)):
            return f"two parts of {name} overlap in the instruction"
        if field.step < 1:
            return f"the step of {name} must be positive"
        is_placed_as_source = any(
            0 <= one.tied < len(op.defs) and op.defs[one.tied] is field and one.place for one in sources
        )
        if op.expand or op.encode or field.tied >= 0 or is_placed_as_source or field.relocations:
            continue
        if op.form is not None:
            if fault := _form_fault(op.form, field, name):
                return fault
            continue
        for one, other in _pairs(field, target):
            if field.encode is not None and abs(one - other) == 1 << _operation_bits(op) and min(one, other) < 0:
                continue  # the same number to this instruction
            if not field.place:
                return f"{name} has no place in the encoding; give it {_PLACE}"
            if place(field, one) == place(field, other):
                return f"{name} takes both {one} and {other}, but its place cannot tell them apart"
    return ""


def _operation_bits(op: Op) -> int:
    return max((field.type.bits for field in op.defs + op.args if field.is_register), default=64)


def _form_fault(form: Form, field: Field, name: str) -> str:
    """A form places its operands by their names."""
    if field.name not in _PLACED_BY_FORM and field.only is None and field.low != field.high:
        return f"{name} has no place in the encoding; name it one of {', '.join(_PLACED_BY_FORM)}"
    bits = 8 * form.immediate_size
    if (
        field.name == "imm"
        and bits < 64
        and field.encode is None
        and (field.low < -(1 << bits) // 2 or field.high >> bits > 0)
    ):
        return f"{name} takes numbers that do not fit in the {bits} bits that its form gives it"
    return ""


def _is_part(part: object) -> bool:
    return isinstance(part, Sequence) and len(part) == 3 and all(isinstance(n, int) and n >= 0 for n in part)


def _pairs(field: Field, target: Target) -> Iterator[tuple[int, int]]:
    """Different operands that it takes, and that a place with too few bits would confuse."""
    if field.is_register:
        bank = target.bank_of.get(field.type)
        numbers = [one.number for one in bank.registers if field.registers >> one.number & 1] if bank else []
        yield from ((one, other) for one in numbers for other in numbers if one < other)
        return
    for one in filter(field.fits, (0, field.low, field.high)):
        for other in (one + sign * (1 << bit) for bit in range(64) for sign in (1, -1)):
            if field.fits(other) and not _is_signed_twin(field, min(one, other), max(one, other)):
                yield one, other


def _is_signed_twin(field: Field, low: int, high: int) -> bool:
    """A field may take the same bits as a signed and as an unsigned number."""
    top = max((lowest + width for lowest, width, _ in field.place), default=0)
    return top > 0 and high - low == 1 << top and -(1 << top - 1) <= low < 0
