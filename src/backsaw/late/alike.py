"""Which instructions on physical registers do the same, so that one can serve for both."""

from __future__ import annotations

from typing import Final

from backsaw.ir.values import GLOBAL
from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import CONSTANT, SYMBOL, Access, Instr, Symbol, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, EFFECTS, STOPS, UNIQUE

HASH_MASK: Final = (1 << 48) - 1


def mix(known: int, more: int) -> int:
    """A step of a hash, which stays a small integer."""
    return ((known << 10) - known + (more & HASH_MASK)) & HASH_MASK


def fingerprint(instr: Instr) -> int:
    """Equal for instructions that are alike."""
    detail = instr.detail
    made = mix(hash(instr.op), 0 if detail is None or isinstance(detail, Call) else hash(detail))
    for result in instr.defs:
        made = mix(made, result.number)
    for arg in instr.args:
        made = mix(made, arg.number)
        if arg.kind != CONSTANT:
            made = mix(made, hash(arg.name) if isinstance(arg, Symbol) else hash(arg))
    return made


def are_alike(function: Function, a: Instr, b: Instr) -> bool:
    if a.op is not b.op or not same_operands(a, b) or a.clobbers is not b.clobbers:
        return False
    if a.op.flags & UNIQUE or a.op is G.LABEL or not _same_access(a.access, b.access):
        return False
    return _same_detail(function, a, b) and not is_marked_nomerge(function, a) and not is_marked_nomerge(function, b)


def same_operands(a: Instr, b: Instr) -> bool:
    return _same_values(a.defs, b.defs) and _same_values(a.args, b.args)


def _same_values(these: list[Value], those: list[Value]) -> bool:
    if len(these) != len(those):
        return False
    for index in range(len(these)):
        a, b = these[index], those[index]
        if a is b:
            continue
        if a.kind != b.kind or a.number != b.number or (a.kind != CONSTANT and a.kind != SYMBOL):
            return False
        if isinstance(a, Symbol) and isinstance(b, Symbol):  # noqa: SIM102
            if a.name != b.name or a.modifier != b.modifier or a.anchor != b.anchor:
                return False
    return True


def _same_access(a: Access | None, b: Access | None) -> bool:
    if a is None or b is None:
        return a is b
    is_same_kind = a.ordering == b.ordering and a.volatile == b.volatile
    return is_same_kind and a.size == b.size and (a.align < a.size) == (b.align < b.size)


def _same_detail(function: Function, a: Instr, b: Instr) -> bool:
    first, second = a.detail, b.detail
    if not isinstance(first, Call) or not isinstance(second, Call):
        return first is second or first == second
    return (
        first.landing is second.landing
        and first.may_throw == second.may_throw
        and first.returns_twice == second.returns_twice
        and first.signature.convention_name == second.signature.convention_name
        and function.frame.popped_by(a) == function.frame.popped_by(b)
    )


def is_marked_nomerge(function: Function, instr: Instr) -> bool:
    origin = instr.origin
    if not instr.op.flags & (CALLS | EFFECTS | STOPS) or instr.op is G.JUMP or origin is None or origin.call is None:
        return False
    if "nomerge" in origin.call.attributes:
        return True
    callee = origin.operands[0]
    source = function.unit.module.globals.get(callee.name) if callee.kind == GLOBAL else None
    return source is not None and "nomerge" in source.attributes


def stand_in(function: Function, kept: list[Instr], dropped: list[Instr]) -> None:
    """Each kept access now serves another path too, so it may promise only what holds on both."""
    for index, instr in enumerate(kept):
        if function.bindings is not None:
            function.bindings.share(instr, dropped[index])
        if function.locations is not None:
            function.locations.shared(instr, dropped[index])
        own, other = instr.access, dropped[index].access
        if own is not None and other is not None and (other.align < own.align or own.invariant != other.invariant):
            weaker = own.part(0, own.size)
            weaker.align, weaker.invariant = min(own.align, other.align), own.invariant and other.invariant
            instr.access = weaker
