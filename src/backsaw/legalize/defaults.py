"""Chooses the action for an operation and its types: the target's, or else the core's for that class of type."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.errors import Unsupported
from backsaw.ir.types import BF16, F16, FLOAT, INTEGER, VECTOR, VOID, Type, integer
from backsaw.legalize import (
    bitcasts,
    calls,
    control,
    frame_records,
    libcalls,
    lower,
    memory,
    narrow,
    reciprocal,
    transfers,
    widen,
)
from backsaw.legalize.rules import ACCESSES, ATOMICS, BASIC, LEGAL, LIBCALL, LOWER, WIDEN, Action, Entry, Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value
from backsaw.mir.ops import LANEWISE, Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

DIVIDE_BY_CONSTANT: Final = Action("divide by constant", reciprocal.by_constant)

_VECTOR_OPERATIONS: Final = frozenset(
    [G.BUILD_VECTOR, G.EXTRACT_LANE, G.INSERT_LANE, G.SHUFFLE, G.REDUCE, G.GATHER, G.SCATTER]
)
_FLOAT_CONVERSIONS: Final = frozenset(
    [G.FPEXT, G.FPTRUNC, G.FPTOSI, G.FPTOUI, G.FPTOSI_SAT, G.FPTOUI_SAT, G.SITOFP, G.UITOFP]
)


def choose(b: Legalizer, entry: Entry, type: Type, source: Type | None) -> Action:
    """For an access, `source` is the integer type of its size, if that differs from `type`'s."""
    if entry.accesses and source is None:
        source = integer(type.bits)
    legal_source = source is None or not entry.converts or b.is_legal(source)
    declaration = entry.find(type, source, None, legal_source)
    if declaration is not None:
        action = declaration.action
        if action is not LEGAL:
            return _filled_in(b, action, entry.op, type)
        if legal_source and (type is VOID or b.is_legal(type)):
            return LEGAL
    return undeclared(b, entry.op, type, source if entry.converts else None, None)


def choose_for_irregular(b: Legalizer, entry: Entry, type: Type, access: Access) -> Action:
    """For an access that is misaligned, or whose size is no power of two."""
    declaration = entry.find(type, None, access) if access.size & (access.size - 1) == 0 else None
    if declaration is not None and (declaration.action is not LEGAL or b.is_legal(type)):
        return declaration.action
    return undeclared(b, entry.op, type, None, access)


def _filled_in(b: Legalizer, action: Action, op: Op, type: Type) -> Action:
    if action is WIDEN:
        return _from(widen.REWRITES, "widen", op)
    if action is LIBCALL and op not in ATOMICS:
        return Action("libcall", libcalls.usual)
    if action is LIBCALL:
        from backsaw.legalize.atomics import runtime

        return Action("libcall", runtime.call)
    if action is LOWER:
        return _from(lower.REWRITES, "lower", op) if op in lower.REWRITES else undeclared(b, op, type, None, None)
    return action


def undeclared(b: Legalizer, op: Op, type: Type, source: Type | None, access: Access | None) -> Action:
    if op in ATOMICS or op is G.FENCE:
        from backsaw.legalize.atomics import operations

        return _from(operations.REWRITES, "atomic", op)
    if op in ACCESSES:
        return _for_access(b, op, type, access)
    if (
        (op in BASIC or op is G.SELECT)
        and (type is VOID or b.is_legal(type))
        and (source is None or b.is_legal(source))
    ):
        return LEGAL
    if op is G.FREEZE or op is G.PIN:
        from backsaw.legalize import opaque

        return Action("narrow", opaque.by_part)
    if op in calls.REWRITES:
        return _from(calls.REWRITES, "calling convention", op)
    for rewrites in (control.REWRITES, transfers.REWRITES, bitcasts.REWRITES, frame_records.REWRITES):
        if op in rewrites:
            return _from(rewrites, "lower", op)
    if op in _VECTOR_OPERATIONS or (type.kind == VECTOR and op.flags & LANEWISE):
        from backsaw.legalize import scalarize

        return Action("scalarize", scalarize.REWRITES.get(op, scalarize.by_lane))
    if op is G.STRICT or op is G.FPTRUNC_ROUND:
        from backsaw.legalize import strict

        return Action("strict", strict.perform if op is G.STRICT else strict.truncate_in_mode)
    if op is G.READ_COUNTER or op is G.CLEAR_CACHE:
        from backsaw.legalize import machine_state

        return _from(machine_state.REWRITES, "lower", op)
    if op in _FLOAT_CONVERSIONS:
        from backsaw.legalize import conversions

        return _from(conversions.REWRITES, "convert", op)
    if type.kind == FLOAT:
        return _for_float(b, op, type)
    if type.kind == INTEGER:
        return _for_integer(b, op, type, source or type)
    return Action("refuse", _refuse)


def _for_access(b: Legalizer, op: Op, type: Type, access: Access | None) -> Action:
    is_regular = access is None or (access.align >= access.size and access.size & (access.size - 1) == 0)
    if is_regular and b.is_legal(type):
        return LEGAL
    name = "scalarize" if type.kind == VECTOR else "widen" if is_regular and type.bits < b.word.bits else "narrow"
    return Action(name, memory.store if op is G.STORE else memory.load)


def _for_float(b: Legalizer, op: Op, type: Type) -> Action:
    from backsaw.legalize import floats

    if op in floats.ON_BITS:
        return _from(floats.ON_BITS, "lower", op)
    if type is F16 or type is BF16:
        return Action("widen", floats.promote)
    if op in floats.REWRITES:
        return _from(floats.REWRITES, "lower", op)
    return Action("libcall", libcalls.usual)


def _for_integer(b: Legalizer, op: Op, type: Type, source: Type) -> Action:
    bits = max(type.bits, source.bits)
    if bits > b.word.bits:
        if op in narrow.REWRITES:
            return _from(narrow.REWRITES, "narrow", op)
    elif min(type.bits, source.bits) < b.word.bits and op in widen.REWRITES and widen.is_worthwhile(b, op, type):
        return _from(widen.REWRITES, "widen", op)
    return _from(lower.REWRITES, "lower", op)


def _from(rewrites: dict[Op, Rewrite], name: str, op: Op) -> Action:
    return Action(name, rewrites.get(op, _refuse))


def _refuse(b: Legalizer, instr: Instr) -> Value:
    type = b.entries[instr.op].type_of(instr)
    raise Unsupported(f"`{instr.op.name}`{'' if type is VOID else f' on {type}'} is not supported on this target")
