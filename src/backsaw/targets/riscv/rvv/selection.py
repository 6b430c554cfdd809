"""Walks a function from its end, and selects the instructions that load, store, move and combine lanes."""

from __future__ import annotations

from collections.abc import Callable

from backsaw.errors import Unsupported
from backsaw.ir.code import REASSOCIATE
from backsaw.ir.types import FLOAT, I1, Type, vector
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, UNDEFINED, VIRTUAL, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.targets.riscv.rvv import arithmetic, intrinsics, segments
from backsaw.targets.riscv.rvv.instructions import access
from backsaw.targets.riscv.rvv.registers import SIZES
from backsaw.targets.riscv.rvv.steps import Step, Steps, first_lane, held_type, lanes_of
from backsaw.vectors.scalable import operations as S

Made = Step | Value | list[Value]

REDUCTIONS = {G.ADD: "vredsum", G.AND: "vredand", G.OR: "vredor", G.XOR: "vredxor", G.SMIN: "vredmin"}
REDUCTIONS |= {G.SMAX: "vredmax", G.UMIN: "vredminu", G.UMAX: "vredmaxu", G.FADD: "vfredosum"}
REDUCTIONS |= {G.FMINNUM: "vfredmin", G.FMAXNUM: "vfredmax"}


def select(function: Function, scalar: set[Instr]) -> None:
    """The legalizer takes the vectors of the `scalar` instructions apart."""
    s = Steps(function)
    instrs = [instr for block in function.blocks for instr in block.instrs]
    positions = {instr: at for at, instr in enumerate(instrs)}
    try:
        for phi in instrs:
            if phi.op is G.PHI and phi.result.type.count and phi not in scalar:
                _feed(s, phi)
        for block in reversed(function.blocks):
            made: list[Instr] = []
            s.b.block = block
            for instr in reversed(block.instrs):
                block.instrs, s.b.origin = [], instr.origin
                if instr.op is S.VSCALE:
                    instr.result.replacement = intrinsics.vscale(s.b)
                elif instr.op in (G.ARGUMENTS, G.CALL, G.RETURN):
                    _cross(s, instr)
                elif instr in scalar or not any(value.type.count for value in instr.defs + instr.args):
                    block.instrs.append(instr)
                else:
                    _select(s, instr, positions)
                made += reversed(block.instrs)
            block.instrs = made[::-1]
    except Unsupported as error:
        raise function.unit.module.error_at((s.b.origin or function.source).position, str(error)) from None


def _feed(s: Steps, phi: Instr) -> None:
    assert phi.block is not None
    for at, source in enumerate(phi.block.predecessors):
        s.b.block, s.b.origin, last = source, phi.origin, source.instrs.pop()
        phi.args[at] = s.use(phi.args[at])
        source.instrs.append(last)


def _define(s: Steps, instr: Instr, at: int) -> None:
    """It stays, and gives a register."""
    value = instr.defs[at]
    instr.defs[at] = s.registers.get(value) or s.function.new_value(held_type(value.type))
    instr.defs[at].definition = instr


def _cross(s: Steps, instr: Instr) -> None:
    instr.args = [s.use(arg) if arg.type.is_scalable else arg for arg in instr.args]
    for at, value in enumerate(instr.defs):
        if value.type.is_scalable:
            _define(s, instr, at)
    s.b.append(instr)


def _select(s: Steps, instr: Instr, positions: dict[Instr, int]) -> None:
    vectors = [value for value in instr.defs if value.type.count]
    if len(vectors) == len(instr.defs) and instr.is_removable and not any(value in s.registers for value in vectors):
        return
    if instr.op is G.PHI:
        _define(s, instr, 0)
        s.b.append(instr)
        return
    length = s.demands.get(vectors[0]) if vectors else None
    if length is None or (length.definition is not None and positions.get(length.definition, 0) >= positions[instr]):
        length = s.everything(next(value.type for value in instr.defs + instr.args if value.type.count))
    rule = _RULES.get(instr.op)
    if rule is None or (instr.op is G.FMATH and instr.detail not in arithmetic.ROUNDINGS):
        name, type = instr.detail or instr.op.name, next(one.type for one in instr.defs + instr.args if one.type.count)
        raise Unsupported(f"`{name}` is not supported on {type}")
    made = rule(s, instr, length)
    results = s.emit_many(made) if isinstance(made, Step) else [made] if isinstance(made, Value) else made
    for old, new in zip(instr.defs, results, strict=False):
        (s.registers.get(old) or old).replacement = new


# Memory


def _transfer(s: Steps, instr: Instr, length: Value) -> Step:
    *values, address, place, mask, length = instr.args
    fields, length = instr.defs or values, s.length(length)
    type, size, width = fields[0].type, instr.memory.size, 0
    sources = [*(s.use(value, length) for value in values), address]
    if type.element is I1:
        name = "vsm.v" if values else "vlm.v"
    elif place.type.count:
        name, width = access(not values, "ox" if values else "ux", place.type.element.bits), 8 * size
        sources.append(s.use(place, length))
    else:
        is_packed = place.equals(size * len(fields))
        name = access(not values, "" if is_packed else "s", 8 * size, len(fields))
        sources += [] if is_packed else [place]
    step = Step(name, type, sources, width, length, s.use_mask(mask, length), access=instr.access)
    step.results = [held_type(type)] * len(instr.defs)
    if len(fields) > 1:
        step.first = s.place_records(not values)
    return step


# Lanes


def _slide(s: Steps, stem: str, type: Type, register: Value, count: Value, length: Value) -> Step:
    name, operand = s.operand(stem, count, length)
    return Step(name, type, [register, operand], type.element.bits, length)


def _extract(s: Steps, instr: Instr, length: Value) -> Value:
    source, index = instr.args
    register = s.use(source)
    if not index.equals(0):
        register = s.emit(_slide(s, "vslidedown", source.type, register, index, length))
    return first_lane(s, register, source.type.element)


def _with_first(s: Steps, type: Type, scalar: Value, length: Value) -> Step:
    """Its first lane is the scalar."""
    if scalar.type.kind != FLOAT and scalar.type.bits > s.b.word.bits:
        return Step("vmv.v.v", type, [s.splat(type, scalar, length)], scalar.type.bits, s.b.constant(s.b.word, 1))
    name = "vfmv.s.f" if scalar.type.kind == FLOAT else "vmv.s.x"
    return Step(name, type, [s.scalar(scalar)], scalar.type.bits, length)


def _insert(s: Steps, instr: Instr, length: Value) -> Step:
    (source, scalar, index), type = instr.args, instr.result.type
    step = _with_first(s, type, scalar, s.everything(type))
    if not index.equals(0):
        step = _slide(s, "vslideup", type, s.emit(step), index, s.b.add(index, 1))
    if source.kind != UNDEFINED:
        step.old, step.keeps_tail = s.use(source), True
    return step


def _slide_down(s: Steps, instr: Instr, length: Value) -> Step:
    return _slide(s, "vslidedown", instr.result.type, s.use(instr.args[0]), instr.args[1], length)


def _slide_up(s: Steps, instr: Instr, length: Value) -> Step:
    (first, second, count, end), type = instr.args, instr.result.type
    is_whole = end is s.everything(type)
    step = _slide(s, "vslideup", type, s.use(second, length), count, length if is_whole else s.length(end))
    step.old, step.keeps_tail = s.use(first, length), not is_whole
    return step


def _permute(s: Steps, instr: Instr, length: Value) -> Step:
    (source, indices), type = instr.args, instr.result.type
    name = "vrgather.vv" if indices.type.element.bits == type.element.bits else "vrgatherei16.vv"
    return Step(name, type, [s.use(source), s.use(indices, length)], type.element.bits, length)


def _compress(s: Steps, instr: Instr, length: Value) -> Step:
    type, (source, mask, rest) = instr.result.type, map(s.use, instr.args)
    return Step("vcompress.vm", type, [source, mask], type.element.bits, s.everything(type), None, rest, True)


def _resize(s: Steps, instr: Instr, length: Value) -> Step | Value:
    source, type = instr.args[0], instr.result.type
    if held_type(type) is held_type(source.type):
        return s.use(source)
    least = min(type, source.type, key=lanes_of)
    return Step("vmv.v.v", type, [s.use(source)], type.element.bits, s.everything(least), lanes=lanes_of(least))


def _view(s: Steps, instr: Instr, length: Value) -> Value:
    source, type = instr.args[0], instr.result.type
    if (inner := source.defined_by(G.BITCAST)) is not None and inner.args[0].type is type:
        source = inner.args[0]
    register = s.use(source, length if source.type.count == type.count else None)
    if SIZES[register.type] != SIZES[held_type(type)]:
        raise Unsupported(f"a bitcast from {source.type} to {type} is not supported")
    return register if register.type is held_type(type) else s.b.build(G.COPY, held_type(type), [register])


def _build(s: Steps, instr: Instr, length: Value) -> Value:
    """Slides the lanes in, one by one."""
    type = instr.result.type
    length, register = s.everything(type), s.splat(type, instr.args[0], s.everything(type))
    for lane in instr.args[1:]:
        name = "vfslide1down.vf" if lane.type.kind == FLOAT else "vslide1down.vx"
        register = s.emit(Step(name, type, [register, s.scalar(lane)], lane.type.bits, length))
    return register


def _search(s: Steps, instr: Instr, length: Value) -> Step:
    mask, length = instr.args[0], s.length(instr.args[1])
    name = "vfirst.m" if instr.op is S.FIRST else "vcpop.m"
    return Step(name, mask.type, [s.use(mask, length)], 0, length, results=[s.b.word])


def _reduce(s: Steps, instr: Instr, length: Value) -> Value:
    (start, source, mask, own), op = instr.args, G.BY_NAME[str(instr.detail)]
    type, own = source.type, s.length(own)
    lane, register = type.element, s.use(source, own)
    if op not in REDUCTIONS:
        raise Unsupported(f"a reduction by `{op.name}` is not supported on {type}")
    is_free = op is G.FADD and instr.origin is not None and instr.origin.flags & REASSOCIATE
    single = vector(64 // lane.bits, lane, True)
    first = register
    if start.kind != UNDEFINED or own is not length:
        seed = _with_first(s, type, start, length)
        seed.results = [held_type(single if seed.name != "vmv.v.v" else type)]
        first = s.emit(seed)
    name = "vfredusum" if is_free else REDUCTIONS[op]
    step = Step(f"{name}.vs", type, [register, first], lane.bits, own, s.use_mask(mask, own))
    step.results = [held_type(single)]
    if own.kind == VIRTUAL or (own.kind == CONSTANT and not own.number):  # without a lane, it writes nothing
        step.old, step.results = first, [first.type]
    return first_lane(s, s.emit(step), lane)


_RULES: dict[Op, Callable[[Steps, Instr, Value], Made]] = {
    **arithmetic.RULES,
    **dict.fromkeys([S.LOAD, S.STORE, S.GATHER, S.SCATTER], _transfer),
    **dict.fromkeys([G.BITCAST, G.FREEZE], _view),
    **dict.fromkeys([S.FIRST, S.COUNT], _search),
    **dict.fromkeys(intrinsics.CALLS, intrinsics.select),
    **dict.fromkeys(segments.CALLS, segments.select),
    S.VIEW: lambda s, instr, length: s.use(instr.args[0]) if instr.args[0].type.count else instr.args[0],
    G.BUILD_VECTOR: _build,
    S.EXTRACT: _extract,
    S.INSERT: _insert,
    S.SLIDE_DOWN: _slide_down,
    S.SLIDE_UP: _slide_up,
    S.PERMUTE: _permute,
    S.COMPRESS: _compress,
    S.RESIZE: _resize,
    S.REDUCE: _reduce,
}
