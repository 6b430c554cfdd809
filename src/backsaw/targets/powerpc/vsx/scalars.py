"""Scalars into lanes and out of them: through the frame where no instruction moves them, and many at once."""

from __future__ import annotations

from backsaw.ir.types import F32, F128, FLOAT, Type
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value, immediate
from backsaw.mir.ops import Op
from backsaw.targets.powerpc.vsx import instructions as X
from backsaw.targets.powerpc.vsx.instructions import LETTERS, vsx
from backsaw.vectors import operations as V
from backsaw.vectors.lowerings import LOWERINGS
from backsaw.vectors.registers import Registers
from backsaw.vectors.unit import Pick


class _Slot:
    address: Value | None = None
    register: Value | None = None  # which it holds at the end of `instrs`
    instrs: list[Instr] | None = None


def _slot(r: Registers) -> tuple[_Slot, Value]:
    slot = r.function.record(_Slot)
    slot.address = slot.address or r.b.temporary(16, 16)
    return slot, slot.address


def splat(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    slot, address = _slot(r)
    slot.register = None
    r.b.store_aligned(r.b.convert(G.TRUNC, args[0], type.element), address)
    return r.apply(V.SPLAT_LANE, type, [r.view(r.b.load_aligned(F128, address), type), immediate(0)])


def extract(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    b, register, lane = r.b, args[0], args[0].type.element
    if lane.bits < 32 and "direct-move" in b.target.features:
        return LOWERINGS[op](r, op, type, args)
    slot, address = _slot(r)
    if slot.register is not register or slot.instrs is not b.block.instrs:
        slot.register, slot.instrs = register, b.block.instrs
        b.store_aligned(r.view(register, F128), address)
    return b.zext(b.load_aligned(lane, b.add(address, args[1].number * lane.bits // 8)), type)


def joined(r: Registers, type: Type, lanes: list[Pick]) -> Value | None:
    """If each lane is that of a splat, merges the scalars from where a move leaves them, without their splats."""
    splats = {pick[0]: pick[0].defined_by(V.SPLAT) for pick in lanes if pick}
    if not all(splats.values()):
        return None
    move = X.FROM_SINGLE if type.element is F32 else X.FROM_GENERAL[32]
    moved = {source: r.emit(move, type, made.args.copy()) for source, made in splats.items() if made}
    parts = [moved[pick[0]] if pick else None for pick in lanes][:: 1 if r.function.target.big_endian else -1]
    width, side = type.element.bits, "h"
    while len(parts) > 1:
        op = vsx("xxpermdi" if width == 64 else f"vmrg{side}{LETTERS[width]}")
        rest = [immediate(0 if type.element.kind == FLOAT else 3)] * (width == 64)
        pairs = [[part for part in parts[at : at + 2] if part] for at in range(0, len(parts), 2)]
        parts = [r.emit(op, type, [pair[0], pair[-1], *rest]) if pair else None for pair in pairs]
        width, side = 2 * width, "l"
    return parts[0]
