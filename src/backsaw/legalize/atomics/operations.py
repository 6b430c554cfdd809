"""Chooses how each atomic operation is done: one instruction, a loop, a lane of a word, or the runtime."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, cast

from backsaw.ir.types import INTEGER, Type, integer
from backsaw.legalize.atomics import loops, retry, runtime
from backsaw.legalize.atomics.lanes import Lane, register_type
from backsaw.legalize.rules import Rewrite
from backsaw.mir import facts
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer
    from backsaw.machine.hooks import Exclusives


def _fence(b: Legalizer, instr: Instr) -> None:
    b.target.atomics.fence(b, instr.memory.ordering)


def _load(b: Legalizer, instr: Instr) -> Value | list[Value] | None:
    address, access, type = instr.args[0], instr.memory, instr.result.type
    if type.kind != INTEGER:
        return b.bitcast(b.build(G.ATOMIC_LOAD, integer(type.bits), [address], access), type)
    if runtime.is_needed(b, access):
        return runtime.call(b, instr)
    if type.bits > b.word.bits:
        return b.build(G.CMPXCHG, type, [address, b.constant(type, 0), b.constant(type, 0)], access)
    word = b.target.atomics.ordered_load(b, address, access)
    if word is not None:
        facts.assume(word, access.size * 8, b.word.bits)
        return b.convert(G.TRUNC, word, type)
    b.target.atomics.before(b, G.ATOMIC_LOAD, access.ordering)
    value = b.load(type, address, access)
    b.target.atomics.after(b, G.ATOMIC_LOAD, access.ordering)
    return value


def _store(b: Legalizer, instr: Instr) -> None:
    (value, address), access = instr.args, instr.memory
    if value.type.kind != INTEGER:
        b.effect(G.ATOMIC_STORE, [b.as_integer(value), address], access)
    elif runtime.is_needed(b, access):
        runtime.call(b, instr)
    elif value.type.bits > b.word.bits:
        b.build(G.ATOMIC_RMW, value.type, [address, value], access, "xchg")
    elif not b.target.atomics.ordered_store(b, value, address, access):
        b.target.atomics.before(b, G.ATOMIC_STORE, access.ordering)
        b.store(value, address, access)
        b.target.atomics.after(b, G.ATOMIC_STORE, access.ordering)


def _modify(b: Legalizer, instr: Instr) -> Value | list[Value] | None:
    (address, operand), access = instr.args, instr.memory
    operation, type = str(instr.detail), operand.type
    sizes = b.target.atomics.exclusive_sizes
    if operation == "xchg" and type.kind != INTEGER:
        old = b.build(G.ATOMIC_RMW, integer(type.bits), [address, b.as_integer(operand)], access, operation)
        return b.bitcast(old, type)
    if runtime.is_needed(b, access):
        return runtime.call(b, instr)
    if b.target.atomics.has_sync_routines and access.size < 4:
        return retry.modify_lane(b, instr)
    has_loop = operation == "xchg" or operation in loops.ARITHMETIC or operation in loops.EXTREMES
    if not has_loop or type.bits > b.word.bits or type.kind != INTEGER:
        return retry.modify(b, instr)
    if sizes and access.size not in sizes:
        lane = Lane(b, address, access)
        return lane.extract(_modify_lane(b, operation, lane, operand), type)
    extension = G.SEXT if loops.is_signed(operation) else G.ZEXT if operation in loops.EXTREMES else G.ANYEXT
    operand = b.convert(extension, operand, register_type(b, access.size))
    if sizes:
        return b.convert(G.TRUNC, _modify_whole(b, operation, address, operand, access), type)
    own: Value | None = b.target.atomics.single_instruction(b, operation, address, operand, access)
    return retry.modify(b, instr) if own is None else b.convert(G.TRUNC, own, type)


def _modify_whole(b: Legalizer, operation: str, address: Value, operand: Value, access: Access) -> Value:
    primitives = b.target.atomics
    primitives.before(b, G.ATOMIC_RMW, access.ordering)
    old = primitives.single_instruction(b, operation, address, operand, access)
    old = old or _loop(b, operation, False, operand.type, [address, operand], access)
    primitives.after(b, G.ATOMIC_RMW, access.ordering)
    return old


def _modify_lane(b: Legalizer, operation: str, lane: Lane, operand: Value) -> Value:
    """Gives the whole old word. The bitwise operations can leave the neighbours alone without a mask."""
    if operation == "xchg" and (operand.equals(0) or operand.equals(-1)):
        operation = "and" if operand.equals(0) else "or"
    if operation == "or" or operation == "xor":
        return _modify_whole(b, operation, lane.address, lane.place(operand), lane.access)
    if operation == "and":
        return _modify_whole(b, operation, lane.address, b.xor(lane.place(b.xor(operand, -1)), -1), lane.access)
    if loops.is_signed(operation):
        args = [lane.address, lane.place(operand, G.SEXT), lane.mask, lane.headroom()]
    else:
        args = [lane.address, lane.place(operand, G.ZEXT if operation in loops.EXTREMES else G.ANYEXT), lane.mask]
    b.target.atomics.before(b, G.ATOMIC_RMW, lane.access.ordering)
    old = _loop(b, operation, True, lane.type, args, lane.access)
    b.target.atomics.after(b, G.ATOMIC_RMW, lane.access.ordering)
    return old


def _loop(b: Legalizer, operation: str, masked: bool, type: Type, args: list[Value], access: Access) -> Value:
    op = loops.pseudo_instructions(cast("Exclusives", b.target.atomics))[loops.name_of(operation, masked)]
    old = b.build_many(op, [type] + [b.word] * (len(op.defs) - 1), args, access)[0]
    if access.size < 4:
        facts.assume(old, access.size * 8, type.bits)
    return old


def _compare_exchange(b: Legalizer, instr: Instr) -> Value | list[Value] | None:
    (address, expected, new), access = instr.args, instr.memory
    primitives = b.target.atomics
    sizes = primitives.exclusive_sizes
    if primitives.has_sync_routines and access.size >= 4 and not runtime.is_needed(b, access):
        return b.libcall(f"__sync_val_compare_and_swap_{access.size}", expected.type, instr.args)
    if runtime.is_needed(b, access):
        return runtime.call(b, instr)
    own: Value | None = primitives.compare_and_swap(b, address, expected, new, access)
    if own is not None:
        return own
    if expected.type.bits > b.word.bits or (not sizes and access.size >= 4):
        return runtime.call(b, instr)
    if not sizes:
        return retry.compare_exchange_lane(b, instr)
    lane = None if access.size in sizes else Lane(b, address, access)
    type = register_type(b, access.size)
    if lane is None:
        args = [address, b.convert(G.ZEXT, expected, type), b.anyext(new, type)]
    else:
        args, access = [lane.address, lane.place(expected), lane.place(new, G.ANYEXT), lane.mask], lane.access
    primitives.before(b, G.CMPXCHG, access.ordering)
    old = _loop(b, "cmpxchg", lane is not None, type, args, access)
    primitives.after(b, G.CMPXCHG, access.ordering)
    return b.convert(G.TRUNC, old, expected.type) if lane is None else lane.extract(old, expected.type)


def _compare_exchange_with_flag(b: Legalizer, instr: Instr) -> Value | list[Value] | None:
    if runtime.is_needed(b, instr.memory):
        return runtime.call(b, instr)
    old = b.build(G.CMPXCHG, instr.result.type, instr.args, instr.memory)
    return [old, b.binary(G.EQ, old, instr.args[1])]


REWRITES: Final[dict[Op, Rewrite]] = {
    G.FENCE: _fence,
    G.ATOMIC_LOAD: _load,
    G.ATOMIC_STORE: _store,
    G.ATOMIC_RMW: _modify,
    G.CMPXCHG: _compare_exchange,
    G.CMPXCHG_FLAG: _compare_exchange_with_flag,
}
