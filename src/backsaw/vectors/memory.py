"""Loads and stores of registers. None touches a byte beyond its vector."""

from __future__ import annotations

from collections.abc import Iterator

from backsaw.ir.types import Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Value
from backsaw.mir.ops import Op
from backsaw.vectors.held import Held, Lane
from backsaw.vectors.permutes import permute
from backsaw.vectors.registers import Registers


def _pieces(r: Registers, size: int) -> Iterator[tuple[int, int]]:
    """The offsets and sizes that make up part of a register. The first may be a carrier, and the others are lanes."""
    at = 0
    while at < size:
        length = 1 << (size - at).bit_length() - 1
        if at or not r.unit.mover_of(length):
            length = min(length, r.unit.widths[-1] // 8, r.b.word.bits // 8)
        yield at, length
        at += length


def load(r: Registers, type: Type, address: Value, access: Access) -> list[Value]:
    b, register, step = r.b, r.type(type.element), r.unit.bits // 8

    def piece(type: Type, at: int) -> Value:
        return b.load(type, b.add(address, at), access.part(at, type.bits // 8))

    registers = [r.view(piece(r.unit.carrier, at), register) for at in range(0, access.size - step + 1, step)]
    start, rest = len(registers) * step, access.size % step
    if registers and rest.bit_count() > 1 and not access.volatile:  # one load that overlaps those before
        last, count = r.view(piece(r.unit.carrier, access.size - step), register), type.count % register.count
        return [*registers, permute(r, register, [(last, register.count - count + at) for at in range(count)])]
    partial = r.undefined(register)
    for at, length in _pieces(r, rest):
        if not at and (carrier := r.unit.mover_of(length)):
            partial = b.build(G.LOAD, carrier, [b.add(address, start)], access.part(start, length))
        else:
            lane = integer(8 * length)
            scalar = b.anyext(piece(lane, start + at), r.scalar_for(lane))
            partial = r.insert(r.view(partial, r.type(lane)), scalar, at // length)
    return [*registers, r.view(partial, register)] if rest else registers


def load_extended(r: Registers, held: Held, extension: Op, lane: Type) -> list[Value]:
    """Each register from its own part of memory."""
    assert held.load is not None
    step, size, registers = r.type(lane).count, held.element.bits // 8, []
    with held.place.visited(r.b):
        for start in range(0, held.count, step):
            count = min(step, held.count - start)
            address, access = (
                r.b.add(held.load.args[0], start * size),
                held.load.memory.part(start * size, count * size),
            )
            part = load(r, vector(count, held.element), address, access)
            while (width := part[0].type.element.bits) < lane.bits:
                part = r.widen(extension, part, integer(2 * width), count)
            registers += part
    return registers


def store(r: Registers, registers: list[Value], address: Value, access: Access) -> None:
    b, step = r.b, r.unit.bits // 8
    for index, register in enumerate(registers):
        start = index * step
        for at, length in _pieces(r, min(access.size - start, step)):
            if not at and (carrier := r.unit.mover_of(length)):
                value = r.view(register, carrier)
            else:
                lane = integer(8 * length)
                value = b.convert(G.TRUNC, r.extract(r.view(register, r.type(lane)), at // length), lane)
            b.store(value, b.add(address, start + at), access.part(start + at, length))


# Interleaved accesses: memory holds records of `factor` lanes, and each register one field of several records.


def can_interleave(r: Registers, type: Type, factor: int, access: Access) -> bool:
    if factor not in r.unit.interleavings or type.count % factor or type.count == factor or not access.is_plain:
        return False
    if type.element.bits > r.unit.widest_interleaved:
        return False
    field = type.bits // factor
    return (field % r.unit.bits == 0 or 2 * field == r.unit.bits) and 8 * access.align >= type.element.bits


def _groups(r: Registers, factor: int, address: Value, access: Access) -> Iterator[tuple[Value, Access]]:
    size = min(access.size, factor * r.unit.bits // 8)
    for at in range(0, access.size, size):
        yield r.b.add(address, at), access.part(at, size)


def dealt_lanes(r: Registers, held: Held, width: int) -> list[Value] | None:
    """If its lanes are one field of a vector that is loaded, their registers."""
    first = held.lanes[0] if held.lanes else None
    if not isinstance(first, tuple) or (load := first[0].load) is None or width != held.element.bits:
        return None
    root, field = first
    factor = root.count // held.count
    if root.count % held.count or field >= factor or not can_interleave(r, root.type, factor, load.memory):
        return None
    if held.lanes != [(root, at) for at in range(field, root.count, factor)]:
        return None
    if factor not in root.dealt:
        with root.place.visited(r.b):
            carriers = [r.unit.carrier_for(held.type.bits)] * factor
            groups = [
                r.unit.load_interleaved(r.b, carriers, width, *place)
                for place in _groups(r, factor, load.args[0], load.memory)
            ]
            root.dealt[factor] = [[group[at] for group in groups] for at in range(factor)]
    return [r.view(register, r.type(held.element)) for register in root.dealt[factor][field]]


def is_run(lanes: list[Lane], step: int) -> bool:
    """Whether they are whole registers or halves of one vector, or the same scalar throughout."""
    first = lanes[0]
    if not isinstance(first, tuple):
        return all(lane is first for lane in lanes)
    root, start = first
    return start % min(step, len(lanes)) == 0 and lanes == [(root, start + at) for at in range(len(lanes))]


def store_interleaved(r: Registers, fields: list[list[Value]], address: Value, access: Access) -> None:
    width, carrier = fields[0][0].type.element.bits, r.unit.carrier_for(8 * access.size // len(fields))
    for index, place in enumerate(_groups(r, len(fields), address, access)):
        r.unit.store_interleaved(r.b, [r.view(field[index], carrier) for field in fields], width, *place)
