"""Fixed vectors use the same instructions, with a constant length.

Vectors that flow into one another form a web. It goes into registers as a whole, if V can do all of it in fewer
instructions than scalar code. Any other web is left to the legalizer, as is one that crosses a call: the standard
convention passes fixed vectors in integer registers.
"""

from __future__ import annotations

from backsaw.ir.types import FLOAT, I1, I8, I16, Type, shaped_like, vector
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, UNDEFINED, VIRTUAL, Access, Instr, Value
from backsaw.mir.function import Datum, Function
from backsaw.mir.ops import LANEWISE
from backsaw.mir.shuffles import ANY_LANE, picks_of
from backsaw.targets.riscv.rvv.arithmetic import ROUNDINGS, RULES
from backsaw.targets.riscv.rvv.lowerings import LOWERINGS
from backsaw.targets.riscv.rvv.selection import REDUCTIONS
from backsaw.targets.riscv.rvv.steps import fits
from backsaw.vectors.scalable import operations as S

_ON_MASKS = (G.AND, G.OR, G.XOR, G.SELECT, G.ZEXT, G.SEXT, G.PHI, G.REDUCE, G.EXTRACT_LANE, G.GATHER, G.SCATTER)


def _is_fixed(value: Value) -> bool:
    return value.type.count > 0 and not value.type.is_scalable


def _vectors(instr: Instr) -> list[Value]:
    return [value for value in instr.defs + instr.args[: 2 if instr.op is G.SHUFFLE else None] if _is_fixed(value)]


def _splatted(shuffle: Instr) -> Value | None:
    made, picks = shuffle.args[0].defined_by(G.INSERT_LANE), set(picks_of(shuffle.args[2])) - {ANY_LANE}
    return made.args[1] if made is not None and len(picks) == 1 and made.args[2].equals(min(picks)) else None


def _cost(instr: Instr, word: Type) -> int | None:
    """In instructions, with a share of the vsetvli; None if V cannot do it."""
    op, args, types = instr.op, instr.args, [value.type for value in _vectors(instr)]
    type = types[0]
    if not all(fits(one) and 1 < one.count <= 64 for one in types):
        return None
    is_wide = any(one.element.kind != FLOAT and one.element.bits > word.bits for one in types)
    has_masks = any(arg.type.element is I1 for arg in args if _is_fixed(arg))
    if is_wide or (has_masks and op not in _ON_MASKS):
        return None
    if op is G.BUILD_VECTOR:
        is_splat = S.scalar_of(instr.result) is not None
        return 0 if is_splat else None if type.element is I1 else 3 if _are_constants(args) else type.count
    if op is G.LOAD or op is G.STORE:
        is_whole = type.element is not I1 and (
            type.count.bit_count() == 1 or instr.memory.align * 8 >= type.element.bits
        )
        return 2 if is_whole else None
    if op is G.GATHER or op is G.SCATTER:
        return 2 if instr.memory.align >= instr.memory.size else None
    if op is G.EXTRACT_LANE or op is G.INSERT_LANE:
        return (
            (1 if args[-1].equals(0) else 3) if args[-1].kind == CONSTANT and args[-1].unsigned < type.count else None
        )
    if op is G.SHUFFLE:
        is_held = all(fits(vector(max(one.count for one in types), lane)) for lane in (type.element, I16))
        return 0 if _splatted(instr) else (5 if args[1].kind == UNDEFINED else 14) if is_held else None
    if op is G.REDUCE:
        return 3 if has_masks or G.BY_NAME[str(instr.detail)] in REDUCTIONS else None
    if op is G.BITCAST:
        return 0 if len(types) == 2 and type.element is not I1 and type.bits.bit_count() == 1 else None
    if op is G.FMATH:
        return 7 if instr.detail in ROUNDINGS else None
    if op is G.PHI or op is G.FREEZE:
        return 0
    if not op.flags & LANEWISE or (op not in RULES and op not in LOWERINGS):
        return None
    return 1 + (len({one.element.bits for one in types} - {1}) > 1) if op in RULES else 4


def _scalar_cost(instr: Instr) -> int:
    count = _vectors(instr)[0].type.count
    if instr.op in (G.BUILD_VECTOR, G.EXTRACT_LANE, G.INSERT_LANE, G.SHUFFLE, G.PHI, G.FREEZE, G.TRUNC):
        return 0
    return count * (
        4 if instr.op in (G.GATHER, G.SCATTER) or instr.op not in (*RULES, G.LOAD, G.STORE, G.REDUCE) else 1
    )


def _are_constants(lanes: list[Value]) -> bool:
    return all(lane.kind in (CONSTANT, UNDEFINED) for lane in lanes)


def choose(function: Function) -> tuple[set[Instr], bool]:
    """The instructions that are left to scalar code, and whether there are others."""
    instrs = [instr for block in function.blocks for instr in block.instrs if _vectors(instr)]
    if not {"noimplicitfloat", "interrupt", "naked"}.isdisjoint(function.source.attributes):
        return set(instrs), False
    users: dict[Value, list[Instr]] = {}
    for instr in instrs:
        for value in _vectors(instr):
            users.setdefault(value, []).append(instr)
    scalar: set[Instr] = set()
    seen: set[Instr] = set()
    for first in instrs:
        web = [] if first in seen else [first]
        seen.add(first)
        for instr in web:  # it grows
            for value in _vectors(instr):
                more = [one for one in dict.fromkeys(users.pop(value, [])) if one not in seen and value.kind == VIRTUAL]
                seen.update(more)
                web += more
        costs = [_cost(instr, function.word) for instr in web]
        if None in costs or sum(cost or 0 for cost in costs) >= sum(map(_scalar_cost, web)):
            scalar.update(web)
    return scalar, len(scalar) < len(instrs)


def _place(b: Builder, type: Type, address: Value, mask: Value | None = None) -> list[Value]:
    start = (
        [b.constant(b.word, 0), address]
        if address.type.count
        else [address, b.constant(b.word, type.element.bits // 8)]
    )
    return [*start, mask or S.all_set(b, type), S.all_lanes(b, type)]


def _constants(b: Builder, type: Type, lanes: list[Value]) -> Value:
    size, label = type.element.bits // 8, b.function.new_label("CPI")
    items = [b.constant(type.element, lane.number) for lane in lanes]
    b.function.data.append(Datum(label.name, ".rodata", size, items))
    access = Access(size, size)
    access.invariant = True
    return b.build(S.LOAD, type, _place(b, type, label), access)


def _shuffle(b: Builder, instr: Instr) -> Value:
    type, picks, count = instr.result.type, picks_of(instr.args[2]), instr.args[0].type.count
    if (scalar := _splatted(instr)) is not None:
        return b.splat(type, scalar)
    whole = vector(max(type.count, count), type.element)

    def numbers(lane: Type, values: list[int]) -> Value:
        lanes = [b.constant(lane, value) for value in values + [0] * (whole.count - len(values))]
        return b.build(G.BUILD_VECTOR, shaped_like(whole, lane), lanes)

    indices = numbers(I8 if type.element is I8 else I16, [max(pick, 0) % count for pick in picks])
    first, second = (b.build(S.PERMUTE, whole, [b.build(S.RESIZE, whole, [arg]), indices]) for arg in instr.args[:2])
    if max(picks) >= count:
        first = b.select(b.binary(G.NE, numbers(I8, [int(pick >= count) for pick in picks]), 0), second, first)
    return b.build(S.RESIZE, type, [first])


def convert(b: Builder, instr: Instr) -> Value | list[Value] | None:
    """To the operations of scalable vectors."""
    op, args = instr.op, instr.args
    if op is G.LOAD or op is G.STORE:
        type = (instr.defs or args)[0].type
        access, place = instr.memory.part(0, type.element.bits // 8), _place(b, type, args[-1])
        return b.build_many(S.LOAD if instr.defs else S.STORE, [type] * len(instr.defs), args[:-1] + place, access)
    if op is G.GATHER:
        place = _place(b, type := instr.result.type, args[0], args[1])
        loaded = b.build(S.GATHER if args[0].type.count else S.LOAD, type, place, instr.access)
        return loaded if args[2].kind == UNDEFINED else b.select(args[1], loaded, args[2])
    if op is G.SCATTER:
        place = _place(b, args[0].type, args[1], args[2])
        return b.build_many(S.SCATTER if args[1].type.count else S.STORE, [], [args[0], *place], instr.access)
    if op is G.EXTRACT_LANE or op is G.INSERT_LANE:
        return b.build(S.EXTRACT if op is G.EXTRACT_LANE else S.INSERT, instr.result.type, args)
    if op is G.REDUCE:
        return S.reduce_all(b, G.BY_NAME[str(instr.detail)], args)
    if op is G.BUILD_VECTOR and S.scalar_of(instr.result) is None and _are_constants(args):
        return _constants(b, instr.result.type, args)
    return _shuffle(b, instr) if op is G.SHUFFLE else None
