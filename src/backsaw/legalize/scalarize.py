"""Vectors, lane by lane: all of them, or what the pass "vectors" has left."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.ir.types import I1, VECTOR
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, UNDEFINED, Access, Instr, Value
from backsaw.mir.ops import COMPARES, Op
from backsaw.mir.shuffles import picks_of

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

MOST_LANES_TO_SELECT: Final = 4  # a variable index into more goes through the stack


def by_lane(b: Legalizer, instr: Instr) -> list[Value]:
    count = instr.result.type.count
    sources = [b.lanes(arg) if arg.type.kind == VECTOR else [arg] * count for arg in instr.args]
    types = [result.type.element for result in instr.defs]
    if instr.op is G.SELECT and instr.args[0].type.kind == VECTOR:
        sources[0] = _booleans(b, instr.args[0])
    if _gives_mask(instr):
        types[-1] = b.word
    rows: list[list[Value]] = []
    for index in range(count):
        args = [source[index] for source in sources]
        if len(types) == 1:
            rows.append([b.apply(instr.op, types[0], args, instr.detail)])
        elif instr.op is G.FMATH:
            rows.append(b.build_many(instr.op, types, args, None, instr.detail))
        else:
            rows.append(list(b.with_flag(instr.op, args)))
    if _gives_mask(instr):
        for row in rows:
            row[-1] = b.narrowed(b.known_boolean(row[-1]), I1)
    return [b.from_lanes([row[index] for row in rows], result.type) for index, result in enumerate(instr.defs)]


def _gives_mask(instr: Instr) -> bool:
    """Whether its last result is a boolean when it works on scalars."""
    op = instr.op
    if op is G.STRICT:
        return G.BY_NAME.get(str(instr.detail).partition(" ")[0]) in G.FLOAT_COMPARISONS
    return op.flags & COMPARES != 0 or op is G.FCLASS or (len(instr.defs) > 1 and op is not G.FMATH)


def _booleans(b: Legalizer, mask: Value) -> list[Value]:
    return [b.widened(lane, G.ZEXT) for lane in b.lanes(mask)]


def _build(b: Legalizer, instr: Instr) -> Value:
    return b.from_lanes(instr.args, instr.result.type)


def _extract(b: Legalizer, instr: Instr) -> Value:
    lanes, index = b.lanes(instr.args[0]), instr.args[1]
    type = instr.result.type
    if index.kind == CONSTANT or index.kind == UNDEFINED:
        return lanes[index.unsigned] if index.unsigned < len(lanes) else b.function.undefined(type)
    if len(lanes) <= MOST_LANES_TO_SELECT:
        result = lanes[0]
        for number in range(1, len(lanes)):
            result = b.select(b.binary(G.EQ, index, number), lanes[number], result)
        return result
    size = (type.bits + 7) // 8
    stride = 1 << (size - 1).bit_length()
    rounded = 1 << (len(lanes) - 1).bit_length()  # so that a mask keeps any index inside
    access = Access(size, min(stride, b.word.bits // 8))
    start = b.temporary(rounded * stride, access.align)
    for number, lane in enumerate(lanes):
        b.store(lane, b.add(start, number * stride), access)
    return b.load(type, b.add(start, b.mul(b.and_(index, rounded - 1), stride)), access)


def _insert(b: Legalizer, instr: Instr) -> Value:
    vector, value, index = instr.args
    lanes = b.lanes(vector).copy()
    if index.kind != CONSTANT:
        lanes = [b.select(b.binary(G.EQ, index, number), value, lane) for number, lane in enumerate(lanes)]
    elif index.unsigned < len(lanes):
        lanes[index.unsigned] = value
    return b.from_lanes(lanes, vector.type)


def _shuffle(b: Legalizer, instr: Instr) -> Value:
    lanes = b.lanes(instr.args[0]) + b.lanes(instr.args[1])
    lanes.append(b.function.undefined(instr.result.type.element))  # which ANY_LANE picks
    return b.from_lanes([lanes[pick] for pick in picks_of(instr.args[2])], instr.result.type)


def _reduce(b: Legalizer, instr: Instr) -> Value:
    """In order, as float sums and products demand."""
    op = G.BY_NAME[str(instr.detail)]
    values = instr.args[:-1] + b.lanes(instr.args[-1])
    result = values[0]
    for value in values[1:]:
        result = b.binary(op, result, value)
    return result


def _enabled_addresses(b: Legalizer, addresses: Value, mask: list[Value], access: Access) -> list[Value | None]:
    """A lane that is switched off goes to a spare place in the frame, or nowhere if that is known now."""
    spare: Value | None = None
    chosen: list[Value | None] = []
    for index, enabled in enumerate(mask):
        address = b.lanes(addresses)[index] if addresses.type.kind == VECTOR else b.add(addresses, index * access.size)
        if enabled.kind == CONSTANT:
            chosen.append(address if enabled.number else None)
        else:
            spare = spare or b.temporary(access.size, access.align)
            chosen.append(b.select(enabled, address, spare))
    return chosen


def _lane_access(b: Legalizer, instr: Instr) -> Access:
    return Access(instr.memory.size, min(instr.memory.align, b.target.stack_align))


def _gather(b: Legalizer, instr: Instr) -> Value:
    addresses, mask, fallback = instr.args
    access = _lane_access(b, instr)
    lanes, enabled = b.lanes(fallback).copy(), _booleans(b, mask)
    for index, address in enumerate(_enabled_addresses(b, addresses, enabled, access)):
        if address is not None:
            lanes[index] = b.select(enabled[index], b.load(lanes[index].type, address, access), lanes[index])
    return b.from_lanes(lanes, fallback.type)


def _scatter(b: Legalizer, instr: Instr) -> None:
    values, addresses, mask = instr.args
    access = _lane_access(b, instr)
    for value, address in zip(
        b.lanes(values), _enabled_addresses(b, addresses, _booleans(b, mask), access), strict=True
    ):
        if address is not None:
            b.store(value, address, access)


REWRITES: Final[dict[Op, Rewrite]] = {
    G.BUILD_VECTOR: _build,
    G.EXTRACT_LANE: _extract,
    G.INSERT_LANE: _insert,
    G.SHUFFLE: _shuffle,
    G.REDUCE: _reduce,
    G.GATHER: _gather,
    G.SCATTER: _scatter,
}
