"""Scalars into lanes and out of them: many at once, and through the frame where no instruction moves them."""

from __future__ import annotations

from backsaw.ir.types import F32, F64, F128, Type
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value, immediate
from backsaw.mir.ops import Op
from backsaw.targets.powerpc.vsx import instructions as X
from backsaw.targets.powerpc.vsx.instructions import LETTERS, vsx
from backsaw.vectors import operations as V
from backsaw.vectors.lowerings import LOWERINGS
from backsaw.vectors.registers import Registers


class _Slot:
    address: Value | None = None
    register: Value | None = None  # which it holds at the end of `instrs`
    instrs: list[Instr] | None = None


def extract(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    b, register, lane = r.b, args[0], args[0].type.element
    if lane.bits < 32 and "direct-move" in b.target.features:
        return LOWERINGS[op](r, op, type, args)
    slot = r.function.record(_Slot)
    address = slot.address = slot.address or b.temporary(16, 16)
    if slot.register is not register or slot.instrs is not b.block.instrs:
        slot.register, slot.instrs = register, b.block.instrs
        b.store_aligned(r.view(register, F128), address)
    return b.zext(b.load_aligned(lane, b.add(address, args[1].number * lane.bits // 8)), type)


def _through_frame(r: Registers, type: Type, scalars: dict[int, Value]) -> Value:
    """In a slot of its own, so that the stores go if nothing needs the register after all."""
    b, address = r.b, r.b.temporary(16, 16)
    for at, scalar in scalars.items():
        b.store_aligned(b.convert(G.TRUNC, scalar, type.element), b.add(address, at * type.element.bits // 8))
    return r.view(b.load_aligned(F128, address), type)


def splat(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    return r.apply(V.SPLAT_LANE, type, [_through_frame(r, type, {0: args[0]}), immediate(0)])


def join(r: Registers, type: Type, scalars: dict[int, Value]) -> Value:
    """Merges them in pairs, from where a move leaves each."""
    lane, width = type.element, type.element.bits
    if r.attempt(V.SPLAT, type, [*scalars.values()][:1]) is None:
        return _through_frame(r, type, scalars)
    parts = [scalars.get(at) for at in range(type.count)][:: 1 if r.function.target.big_endian else -1]
    if lane is not F64:
        move = X.FROM_SINGLE if lane is F32 else X.FROM_GENERAL[max(width, 32)]
        moved = {scalar: r.emit(move, type, [scalar]) for scalar in dict.fromkeys(scalars.values())}
        parts = [part and moved[part] for part in parts]
    side = "h"
    while len(parts) > 1:
        op = X.FROM_DOUBLES if lane is F64 else vsx("xxpermdi" if width == 64 else f"vmrg{side}{LETTERS[width]}")
        rest = [immediate(0 if side == "h" or lane is F32 else 3)] * (width == 64)
        pairs = [[part for part in parts[at : at + 2] if part] for at in range(0, len(parts), 2)]
        parts = [r.emit(op, type, [pair[0], pair[-1], *rest]) if pair else None for pair in pairs]
        width, side = 2 * width, "l"
    assert parts[0] is not None
    return parts[0]
