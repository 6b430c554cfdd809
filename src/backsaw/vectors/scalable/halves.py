"""Splits a scalable vector that no register holds into halves, until they fit.

Such a value becomes an artefact: a JOIN that sits in no block and only names its halves.
"""

from __future__ import annotations

from backsaw.ir.types import Type, vector
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import UNDEFINED, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import LANEWISE
from backsaw.vectors.scalable import operations as S

_ACCESSES = (S.LOAD, S.STORE, S.GATHER, S.SCATTER)


def _half_type(type: Type) -> Type:
    return vector(type.count // 2, type.element, True)


class Halver:
    def __init__(self, most_bits: int) -> None:
        self.most_bits = most_bits  # for each vscale
        self.phis: list[tuple[Instr, Value]] = []

    def is_wide(self, type: Type) -> bool:
        return type.is_scalable and type.count % 2 == 0 and type.count * max(type.element.bits, 8) > self.most_bits

    def join(self, b: Builder, type: Type, halves: list[Value]) -> Value:
        if not self.is_wide(type):
            low, high = (b.build(S.RESIZE, type, [half]) for half in halves)
            return b.build(S.SLIDE_UP, type, [low, high, S.scaled(b, type.count // 2), S.all_lanes(b, type)])
        return b.make(S.JOIN, [b.function.new_value(type)], halves).result

    def halves(self, b: Builder, value: Value) -> list[Value]:
        if not value.type.is_scalable:
            return [value, value]
        type = _half_type(value.type)
        if (joined := value.defined_by(S.JOIN)) is not None:
            return [half.resolved() for half in joined.args]
        if (scalar := S.scalar_of(value)) is not None:
            return [b.splat(type, scalar)] * 2
        if value.kind == UNDEFINED:
            return [b.function.undefined(type)] * 2
        upper = b.build(S.SLIDE_DOWN, value.type, [value, S.scaled(b, type.count)])
        return [b.build(S.RESIZE, type, [half]) for half in (value, upper)]

    def rule(self, b: Builder, instr: Instr) -> Value | list[Value] | None:
        op, args = instr.op, instr.args
        wide = next((value.type for value in instr.defs + args if self.is_wide(value.type)), None)
        if wide is None or op is G.BUILD_VECTOR:
            return None
        if op is G.PHI:
            self.phis.append((instr, made := self._phi(b, wide)))
            return made
        if op is S.STEP:
            low = b.build(op, type := _half_type(wide), [])
            return self.join(b, wide, [low, b.add(low, b.splat(type, b.zext(S.lane_count(b, type), type.element)))])
        if op is S.EXTRACT or op is S.INSERT:
            return self._at_index(b, instr)
        has_length = op in _ACCESSES or op is S.MERGE or op is S.REDUCE
        is_cast = op is G.BITCAST and args[0].type.count % 2 == 0 and instr.result.type.count % 2 == 0
        if not (has_length or op.flags & LANEWISE or op is G.FREEZE or is_cast):
            return None
        low_args, high_args = (list(row) for row in zip(*(self.halves(b, arg) for arg in args), strict=True))
        count = S.scaled(b, wide.count // 2) if has_length else args[-1]
        if has_length and not args[-1].equals(-1):
            length = b.zext(args[-1], b.word)
            low_args[-1] = b.binary(G.UMIN, length, count)
            high_args[-1] = b.sub(length, low_args[-1])
        if op is S.LOAD or op is S.STORE:
            high_args[-4] = b.add(args[-4], b.mul(count, args[-3]))
        types = [_half_type(value.type) if value.type.is_scalable else value.type for value in instr.defs]
        lows = b.build_many(op, types, low_args, instr.access, instr.detail)
        if op is S.REDUCE:
            return b.build(op, types[0], [lows[0], *high_args[1:]], None, instr.detail)
        highs = b.build_many(op, types, high_args, instr.access, instr.detail)
        return [self.join(b, old.type, pair) for old, *pair in zip(instr.defs, lows, highs, strict=True)]

    def _at_index(self, b: Builder, instr: Instr) -> Value:
        whole, *scalar, index = instr.args
        low, high = self.halves(b, whole)
        count = S.lane_count(b, low.type)
        is_low, type = b.binary(G.ULT, index, count), low.type if scalar else low.type.element
        index = b.select(is_low, index, b.sub(index, count))
        first, second = (b.build(instr.op, type, [half, *scalar, index]) for half in (low, high))
        if not scalar:
            return b.select(is_low, first, second)
        return self.join(b, whole.type, [b.select(is_low, first, low), b.select(is_low, high, second)])

    def _phi(self, b: Builder, type: Type) -> Value:
        if not self.is_wide(type):
            return b.phi(type)
        return self.join(b, type, [self._phi(b, _half_type(type)) for _ in range(2)])

    def _parts(self, b: Builder, value: Value) -> list[Value]:
        if not self.is_wide(value.type):
            return [value]
        return [part for half in self.halves(b, value) for part in self._parts(b, half)]

    def feed_phis(self, function: Function) -> None:
        b = Builder(function, function.blocks[0])
        for phi, made in self.phis:
            assert phi.block is not None
            for source, arg in zip(phi.block.predecessors, phi.args, strict=True):
                b.block, b.origin, last = source, phi.origin, source.instrs.pop()
                for own, part in zip(self._parts(b, made), self._parts(b, arg.resolved()), strict=True):
                    b.feed(own, part)
                source.instrs.append(last)
