"""The operations that only move lanes. Most just note where each lane comes from, until a user needs registers."""

from __future__ import annotations

from itertools import pairwise

from backsaw.ir.types import FLOAT, INTEGER, integer
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, UNDEFINED, VIRTUAL, Access, Instr, Value
from backsaw.mir.ops import Op
from backsaw.mir.shuffles import ANY_LANE, picks_of
from backsaw.vectors import memory, reductions
from backsaw.vectors.forms import WIDEST_ARGUMENT, Forms
from backsaw.vectors.held import Held, Lane, are_constants
from backsaw.vectors.lanewise import Rewrite
from backsaw.vectors.registers import Lacking


def _build(f: Forms, instr: Instr) -> Held:
    return f.from_lanes(instr.result.type, [f.as_lane(arg) for arg in instr.args])


def _lanes(f: Forms, value: Value, looks_through: bool) -> list[Lane]:
    held = f.of(value)
    if held.lanes is not None and (looks_through or held.is_light):
        return held.lanes
    return [(held, at) for at in range(held.count)]


def _shuffle(f: Forms, instr: Instr) -> Held:
    picks = picks_of(instr.args[2])
    given = [pick for pick in picks if pick != ANY_LANE]
    is_splat, is_run = len(set(given)) == 1, all(second == first + 1 for first, second in pairwise(given))
    lanes: list[Lane] = []
    for source in instr.args[:2]:
        is_built = source.uses == 1 and source.defined_by(G.INSERT_LANE) is not None
        lanes += _lanes(f, source, is_splat or is_built)
    held = f.from_lanes(instr.result.type, [None if pick == ANY_LANE else lanes[pick] for pick in picks])
    held.is_light |= is_run
    return held


def _in_frame(f: Forms, held: Held, index: Value) -> tuple[Value, Value, Access]:
    """Stores it, and gives its address and that of a lane. Any index stays inside."""
    if not f.is_plain(held.type):
        raise Lacking
    b, size, rounded = f.b, held.element.bits // 8, 1 << (held.count - 1).bit_length()
    access = Access(held.type.bits // 8, min(f.unit.bits // 8, b.target.stack_align))
    start = b.temporary(rounded * size, access.align)
    memory.store(f.r, f.native_form(held), start, access)
    return start, b.add(start, b.mul(b.and_(index, rounded - 1), size)), access


def _extract(f: Forms, instr: Instr) -> Value:
    source, index = instr.args
    held, type = f.of(source), instr.result.type
    if held.scalars is not None and not held.forms:
        raise Lacking
    if index.kind == VIRTUAL:
        _, address, access = _in_frame(f, held, index)
        return f.b.load(type, address, access.part(type.bits // 8, type.bits // 8))
    if index.kind != CONSTANT or index.unsigned >= held.count or (held.load is not None and source.uses == 1):
        raise Lacking
    result = f.lane(held, index.unsigned)
    lane = (held, index.unsigned) if held.lanes is None else held.lanes[index.unsigned]
    if isinstance(lane, tuple) and lane[0].forms:
        f.extracted[result] = lane
    return result


def _insert(f: Forms, instr: Instr) -> Held:
    source, scalar, index = instr.args
    type = source.type
    if index.kind == VIRTUAL:
        start, address, access = _in_frame(f, f.of(source), index)
        f.b.store(scalar, address, access.part(scalar.type.bits // 8, scalar.type.bits // 8))
        return f.from_registers(type, memory.load(f.r, type, start, access))
    if index.kind != CONSTANT or index.unsigned >= type.count:
        raise Lacking
    lanes = _lanes(f, source, source.uses <= 1).copy()
    lanes[index.unsigned] = f.as_lane(scalar)
    return f.from_lanes(type, lanes)


def _bitcast(f: Forms, instr: Instr) -> Held | Value:
    r, b, source, type = f.r, f.b, instr.args[0], instr.result.type
    carrier = f.unit.scalar_of(type.bits) if type.bits <= WIDEST_ARGUMENT else None
    if not source.type.count:
        if not f.is_plain(type) or source.kind != VIRTUAL:
            raise Lacking
        if carrier is not None:
            register = b.bitcast(source, carrier)
        elif type.bits in f.unit.widths:
            lane = b.anyext(b.as_integer(source), r.scalar_for(integer(type.bits)))
            register = r.insert(r.undefined(r.integers(type.bits)), lane, 0)
        else:
            raise Lacking
        return f.from_registers(type, [r.view(register, r.type(type.element))])
    held = f.of(source)
    if held.scalars is not None and held.whole is None and not held.forms:
        raise Lacking
    if held.is_mask and type.kind == INTEGER:
        return reductions.mask_bits(f, held, type)
    if not f.is_plain(held.type):
        raise Lacking
    if f.is_plain(type):
        return f.from_registers(type, [r.view(one, r.type(type.element)) for one in f.native_form(held)])
    if type.count or (carrier is None and type.bits not in f.unit.widths):
        raise Lacking
    register = f.native_form(held)[0]
    if carrier is not None and (type.kind == FLOAT or type.bits not in f.unit.widths):
        return b.bitcast(r.view(register, carrier), type)
    return b.bitcast(b.zext(r.extract(r.view(register, r.integers(type.bits)), 0), integer(type.bits)), type)


def _load(f: Forms, instr: Instr) -> Held:
    type = instr.result.type
    if not f.is_plain(type):
        raise Lacking
    if not instr.memory.is_plain:
        return f.from_registers(type, memory.load(f.r, type, instr.args[0], instr.memory))
    held = f.blank(type)
    held.load = instr
    return held


def _store(f: Forms, instr: Instr) -> None:
    r, held, address, access = f.r, f.of(instr.args[0]), instr.args[1], instr.memory
    type, lanes = held.type, held.lanes
    if not f.is_plain(type) or (held.scalars is not None and held.whole is None and not held.forms):
        raise Lacking
    width = type.element.bits
    if lanes is not None and are_constants(lanes) and type.bits <= f.b.word.bits:
        number = r.image([lane.number if isinstance(lane, Value) else 0 for lane in lanes], width)
        f.b.store(f.b.constant(integer(type.bits), number), address, access)
        return
    for factor in f.unit.interleavings if lanes is not None and not held.is_light else ():
        fields = [lanes[at::factor] for at in range(factor)] if lanes is not None else []
        if not memory.can_interleave(r, type, factor, access) or not any(isinstance(one[0], tuple) for one in fields):
            continue
        if all(memory.is_run(field, f.unit.bits // width) for field in fields) and type.bits > f.unit.bits:
            memory.store_interleaved(r, [f.assemble(held, field, width) for field in fields], address, access)
            return
    memory.store(r, f.native_form(held), address, access)


def _masked(f: Forms, instr: Instr) -> Held | None:
    """Of consecutive lanes. The mask is cleared in the padding."""
    r, loads = f.r, instr.op is G.GATHER
    address, mask, data = instr.args if loads else [*instr.args[1:], instr.args[0]]
    type, width = data.type, data.type.element.bits
    if address.type.count or not f.is_plain(type) or width not in f.unit.masked_widths:
        raise Lacking
    masks, step, results = f.at(f.of(mask), width).copy(), f.unit.bits // width, []
    if used := type.count % step:
        masks[-1] = r.do(G.AND, masks[-1], r.constants(masks[-1].type, [-(at < used) for at in range(step)]))
    for index, (enabled, part) in enumerate(zip(masks, f.native_form(f.of(data)), strict=True)):
        at, access = f.b.add(address, index * f.unit.bits // 8), Access(f.unit.bits // 8, instr.memory.align)
        if loaded := f.unit.access_masked(r, enabled, None if loads else part, at, access):
            loaded = r.view(loaded, part.type)
            results.append(loaded if part.kind == UNDEFINED or part.equals(0) else r.select(enabled, loaded, part))
    return f.from_registers(type, results) if loads else None


def _freeze(f: Forms, instr: Instr) -> Held:
    r, type = f.r, instr.result.type
    if not f.is_plain(type):
        raise Lacking
    carrier = f.unit.carrier_for(type.bits)
    frozen = [f.b.build(instr.op, carrier, [r.view(one, carrier)]) for one in f.native_form(f.of(instr.args[0]))]
    return f.from_registers(type, [r.view(one, r.type(type.element)) for one in frozen])


REWRITES: dict[Op, Rewrite] = {
    G.BUILD_VECTOR: _build,
    G.SHUFFLE: _shuffle,
    G.EXTRACT_LANE: _extract,
    G.INSERT_LANE: _insert,
    G.BITCAST: _bitcast,
    G.LOAD: _load,
    G.STORE: _store,
    G.GATHER: _masked,
    G.SCATTER: _masked,
    G.FREEZE: _freeze,
    G.REDUCE: reductions.reduce,
}
