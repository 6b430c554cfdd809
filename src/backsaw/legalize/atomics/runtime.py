"""Calls libatomic, for the sizes and alignments that the hardware lacks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.ir.code import ACQ_REL, ACQUIRE, MONOTONIC, RELEASE, SEQ_CST
from backsaw.ir.types import I1, I32, VOID, Type, integer
from backsaw.legalize.atomics import retry
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

_C_ORDERS: Final = {MONOTONIC: 0, ACQUIRE: 2, RELEASE: 3, ACQ_REL: 4, SEQ_CST: 5}
_FAILURE_ORDERINGS: Final = {RELEASE: MONOTONIC, ACQ_REL: ACQUIRE}
_FETCHES: Final = frozenset(["add", "sub", "and", "or", "xor", "nand"])


def is_needed(b: Legalizer, access: Access) -> bool:
    return access.size > b.target.atomics.widest or not _is_natural(access)


def _is_natural(access: Access) -> bool:
    return access.align >= access.size and access.size & (access.size - 1) == 0


def call(b: Legalizer, instr: Instr) -> Value | list[Value] | None:
    op, access = instr.op, instr.memory
    order = b.constant(I32, _C_ORDERS[access.ordering])
    if op is G.ATOMIC_LOAD:
        return _transfer(b, "load", instr.args[0], [], instr.result.type, access, order)
    if op is G.ATOMIC_STORE:
        _transfer(b, "store", instr.args[1], instr.args[:1], VOID, access, order)
        return None
    if op is not G.ATOMIC_RMW:
        return _compare_exchange(b, instr, order)[: len(instr.defs)]
    if instr.detail == "xchg":
        return _transfer(b, "exchange", instr.args[0], instr.args[1:], instr.result.type, access, order)
    if instr.detail in _FETCHES and _has_sized_routine(b, access):
        return _transfer(b, f"fetch_{instr.detail}", instr.args[0], instr.args[1:], instr.result.type, access, order)
    return retry.modify(b, instr)


def _has_sized_routine(b: Legalizer, access: Access) -> bool:
    return _is_natural(access) and access.size * 8 <= 2 * b.word.bits


def _room(b: Legalizer, access: Access, value: Value | None) -> tuple[Value, Access]:
    """A place for an object like the atomic one, holding `value`."""
    plain = Access(access.size, min(access.size & -access.size, b.target.stack_align))
    address = b.temporary(plain.size, plain.align)
    if value is not None:
        b.store(value, address, plain)
    return address, plain


def _transfer(
    b: Legalizer, stem: str, address: Value, values: list[Value], result: Type, access: Access, order: Value
) -> Value:
    if _has_sized_routine(b, access):
        args = [address] + [b.as_integer(value) for value in values] + [order]
        name = f"__atomic_{stem}_{access.size}"
        if result is VOID:
            return b.libcall(name, VOID, args)
        return b.bitcast(b.libcall(name, integer(result.bits), args), result)
    args = [b.constant(b.word, access.size), address] + [_room(b, access, value)[0] for value in values]
    if result is VOID:
        return b.libcall(f"__atomic_{stem}", VOID, args + [order])
    room, plain = _room(b, access, None)
    b.libcall(f"__atomic_{stem}", VOID, args + [room, order])
    return b.load(result, room, plain)


def _compare_exchange(b: Legalizer, instr: Instr, order: Value) -> list[Value]:
    address, expected, new = instr.args
    access = instr.memory
    orders = [order, b.constant(I32, _C_ORDERS[_FAILURE_ORDERINGS.get(access.ordering, access.ordering)])]
    room, plain = _room(b, access, expected)
    if _has_sized_routine(b, access):
        matched = b.libcall(f"__atomic_compare_exchange_{access.size}", I1, [address, room, new] + orders)
    else:
        args = [b.constant(b.word, access.size), address, room, _room(b, access, new)[0]]
        matched = b.libcall("__atomic_compare_exchange", I1, args + orders)
    return [b.load(expected.type, room, plain), b.zext(matched, b.word)]
