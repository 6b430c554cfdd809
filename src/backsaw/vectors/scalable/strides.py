"""Finds the accesses that need no vector of addresses, and no shuffle.

    gather(splat(p) + 12 * step)        is a load from p with the stride 12
    deinterleave3(load(p))              is a load of records with three fields

A vector is *linear* if lane `i` holds `start + i * stride`. Each gets those two scalars, and the unused ones die.
"""

from __future__ import annotations

from backsaw.ir.code import NUW
from backsaw.ir.types import INTEGER, integer, shaped_like
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.function import Function
from backsaw.vectors.scalable import operations as S


def find_strides(function: Function) -> None:
    finder = _Finder(function)
    S.rewrite_all(function, finder.rule)
    b = Builder(function, function.blocks[0])
    for phi, start in finder.counters:
        assert phi.block is not None
        for source, arg in zip(phi.block.predecessors, phi.args, strict=True):
            b.block, b.origin, last = source, phi.origin, source.instrs.pop()
            step = _step(phi, arg.resolved())
            b.feed(start, finder.linear[arg.resolved()][0] if step is None else b.add(start, step))
            source.instrs.append(last)
    S.tidy(function)


def _step(phi: Instr, source: Value) -> Value | None:
    made = source.defined_by(G.ADD)
    if made is None or phi.result not in made.args:
        return None
    return S.scalar_of(made.args[made.args[0] is phi.result].resolved())


class _Finder:
    def __init__(self, function: Function) -> None:
        self.linear: dict[Value, tuple[Value, Value]] = {}
        self.counters: list[tuple[Instr, Value]] = []
        instrs = [instr for block in function.blocks for instr in block.instrs]
        self.dealers = {instr.args[0]: instr for instr in instrs if instr.op is S.DEINTERLEAVE}
        self.dealt: dict[Instr, list[Value]] = {}

    def rule(self, b: Builder, instr: Instr) -> Value | list[Value] | None:
        op, args = instr.op, instr.args
        if op is S.GATHER or op is S.SCATTER:
            return self._scattered(b, instr)
        if op is S.EXTRACT and args[0] in self.linear:
            start, stride = self.linear[args[0]]
            return b.add(start, b.mul(b.zext(args[1], start.type), stride))
        if op is S.LOAD and instr.result in self.dealers and instr.result.uses == 1:
            return self._load_records(b, instr, self.dealers[instr.result])
        if op is S.DEINTERLEAVE:
            return self.dealt.get(instr)
        if op is S.STORE and (joined := args[0].defined_by(S.INTERLEAVE)) is not None:
            return [] if _records(b, instr, joined.args) is not None else None
        type = instr.result.type if len(instr.defs) == 1 else b.word
        if not type.is_scalable or type.element.kind != INTEGER or type.element.bits < 8:
            return None
        if (line := self._line(b, instr)) is not None:
            self.linear[instr.result] = line
        return None

    def _scattered(self, b: Builder, instr: Instr) -> list[Value] | None:
        *values, address, offsets, mask, length = instr.args
        op, line, types = instr.op, self.linear.get(offsets), [value.type for value in instr.defs]
        if offsets.type.element is not b.word:
            return None
        if line is not None:
            op, place = S.LOAD if types else S.STORE, [b.add(address, line[0]), line[1]]
        elif not (place := _simpler_place(b, address, offsets) or []):
            return None
        return b.build_many(op, types, [*values, *place, mask, length], instr.access)

    def _line(self, b: Builder, instr: Instr) -> tuple[Value, Value] | None:
        op, lane = instr.op, instr.result.type.element
        lines = [self.linear[arg] for arg in instr.args if arg in self.linear]
        if op is S.STEP:
            return b.constant(lane, 0), b.constant(lane, 1)
        if op is G.BUILD_VECTOR:
            return instr.args[0], b.constant(lane, 0)
        if op is G.PHI:
            others = [arg for arg in instr.args if _step(instr, arg) is None]
            if len(others) != 1 or others[0] not in self.linear:
                return None
            self.counters.append((instr, start := b.phi(lane)))
            return start, self.linear[others[0]][1]
        if len(lines) != len(instr.args):
            return None
        if op is G.TRUNC:
            return b.zext(lines[0][0], lane), b.zext(lines[0][1], lane)
        if op is G.ADD or op is G.SUB:
            return b.binary(op, lines[0][0], lines[1][0]), b.binary(op, lines[0][1], lines[1][1])
        if op is G.MUL and lines[0][1].equals(0):
            lines.reverse()
        if (op is G.MUL or op is G.SHL) and lines[1][1].equals(0):
            return b.binary(op, lines[0][0], lines[1][0]), b.binary(op, lines[0][1], lines[1][0])
        if op in (G.ZEXT, G.SEXT) and lines[0][1].equals(0):
            return b.convert(op, lines[0][0], lane), b.constant(lane, 0)
        return None

    def _load_records(self, b: Builder, load: Instr, dealer: Instr) -> Value | None:
        fields = _records(b, load, dealer.defs)
        if fields is None:
            return None
        self.dealt[dealer] = fields
        return b.function.undefined(load.result.type)


def _simpler_place(b: Builder, address: Value, offsets: Value) -> list[Value] | None:
    """Moves a splat into the address, or narrows the offsets."""
    made = offsets.definition
    if made is None or made.op not in (G.ADD, G.MUL, G.ZEXT):
        return None
    if made.op is G.ADD:
        for splat, rest in (made.args, made.args[::-1]):
            if (scalar := S.scalar_of(splat)) is not None:
                return [b.add(address, scalar), rest]
        return None
    factor, extended = (S.number_of(made.args[1]), made.args[0].defined_by(G.ZEXT)) if made.op is G.MUL else (1, made)
    if factor == 1 and made.op is G.MUL:
        return [address, made.args[0]]
    if factor is None or factor < 1 or extended is None:
        return None
    needed = extended.args[0].type.element.bits + (factor - 1).bit_length()
    bits = max(1 << (needed - 1).bit_length(), 8)
    if bits >= b.word.bits:
        return None
    narrow = b.zext(extended.args[0], shaped_like(offsets.type, integer(bits)))
    return [address, b.mul(narrow, factor) if factor > 1 else narrow]


def _divided(b: Builder, length: Value, factor: int) -> Value | None:
    made = length.definition
    if length.equals(-1):
        return length
    if length.kind == CONSTANT:
        return None if length.number % factor else b.constant(length.type, length.number // factor)
    if made is None or made.op not in (G.MUL, G.SHL) or made.args[1].kind != CONSTANT:
        return None
    number = made.args[1].number
    is_multiple = number == factor if made.op is G.MUL else 0 < number < 4 and 1 << number == factor
    return made.args[0] if is_multiple and (made.args[0].unsigned_bits < 29 or _cannot_wrap(made)) else None


def _cannot_wrap(instr: Instr) -> bool:
    return instr.origin is not None and instr.origin.flags & NUW != 0


def _records(b: Builder, instr: Instr, fields: list[Value]) -> list[Value] | None:
    """Builds the load or store field by field, or as one if all fields have the same mask."""
    address, stride, mask, length = instr.args[-4:]
    type, factor, size = fields[0].type, len(fields), instr.memory.size
    joined, shorter = mask.defined_by(S.INTERLEAVE), _divided(b, length, factor)
    is_full = S.number_of(mask) == -1
    if shorter is None or not stride.equals(size) or not (is_full or (joined and len(joined.args) == factor)):
        return None
    masks = [S.all_set(b, type)] * factor if joined is None else joined.args
    groups = [range(factor)] if len(set(masks)) == 1 else [range(at, at + 1) for at in range(factor)]
    results: list[Value] = []
    for group in groups:
        place = [b.add(address, group[0] * size), b.constant(b.word, factor * size), masks[group[0]], shorter]
        types, values = ([type] * len(group), []) if instr.defs else ([], [fields[at] for at in group])
        results += b.build_many(instr.op, types, values + place, instr.memory.part(size, size))
    return results
