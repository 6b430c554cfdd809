"""Gives any vector in the form that a user needs: registers at some width, one lane, or a value for scalar code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from backsaw.ir.types import FLOAT, I1, INTEGER, Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, UNDEFINED, Instr, Value, immediate
from backsaw.vectors import memory
from backsaw.vectors import operations as V
from backsaw.vectors.held import Held, Lane, Place, Range, are_constants, fits, fits_signed, full_range, union
from backsaw.vectors.permutes import permute
from backsaw.vectors.registers import Lacking, Registers
from backsaw.vectors.unit import Pick

MOST_LANES = 256  # each insertion or shuffle takes a step for every lane
WIDEST_ARGUMENT = 128  # bits that an ABI passes in one piece


class Forms:
    def __init__(self, r: Registers, place: Place) -> None:
        self.r, self.b, self.unit = r, r.b, r.unit
        self.place = place  # of the instruction at hand
        self.held: dict[Value, Held] = {}
        self.stretches: dict[Instr, int] = {}  # of each plain load of a scalar; see `Place`
        self.extracted: dict[Value, tuple[Held, int]] = {}  # scalars that are lanes of a vector in registers

    # Types

    def holds(self, type: Type) -> bool:
        element = type.element
        fits_lane = element.bits <= self.unit.widths[-1] if element.kind == INTEGER else element in self.unit.lanes
        return 0 < type.count <= MOST_LANES and fits_lane

    def is_plain(self, type: Type) -> bool:
        """Whether its lanes lie in registers as they do in memory."""
        return 0 < type.count <= MOST_LANES and type.element in self.unit.lanes

    def native(self, type: Type) -> int:
        """The width of the lanes that can hold any value of the type. A mask's is a guess at its user's."""
        element = type.element
        least = min(self.unit.bits // type.count, self.unit.widths[-1]) if element is I1 else element.bits
        return least if element.kind == FLOAT else next(width for width in self.unit.widths if width >= least)

    def width_for(self, type: Type, range: Range, *operands: Held) -> int:
        """The least that holds the range, and that narrows no operand unless its type does."""
        if type.element is I1:
            return min(
                (one.width for one in operands if one.lanes is None or not one.is_light), default=self.native(type)
            )
        native, least = self.native(type), max((one.width for one in operands), default=0)
        widths = (width for width in self.unit.widths if least <= width < native and fits(range, width))
        return native if type.element.kind == FLOAT else next(widths, native)

    # Definitions

    def of(self, value: Value) -> Held:
        if value.kind == UNDEFINED and self.holds(value.type):
            return self.from_lanes(value.type, [None] * value.type.count)
        held = self.held.get(value)
        if held is None:
            raise Lacking
        return held

    def blank(self, type: Type) -> Held:
        return Held(type, self.place, self.native(type), full_range(type.element.bits))

    def from_registers(self, type: Type, registers: list[Value], range: Range | None = None) -> Held:
        held = Held(type, self.place, registers[0].type.element.bits, range or full_range(type.element.bits))
        self._publish(held, held.width, registers)
        return held

    def from_lanes(self, type: Type, lanes: list[Lane]) -> Held:
        roots = list(dict.fromkeys(lane[0] for lane in lanes if isinstance(lane, tuple)))
        scalars = [lane for lane in lanes if isinstance(lane, Value)]
        for root in roots:
            if root.lanes is not None:
                self.at(root)  # now, so that a long chain of shuffles needs no recursion later
        range = full_range(type.element.bits)
        if type.element.kind == INTEGER and all(scalar.kind == CONSTANT for scalar in scalars):
            numbers = [(scalar.number, scalar.number) for scalar in scalars]
            range = union(*numbers, *(root.range for root in roots)) if numbers or roots else (0, 0)
        held = Held(type, self.place, self.width_for(type, range, *roots), range)
        held.lanes, held.is_light = lanes, not roots and (are_constants(lanes) or len(set(scalars)) == 1)
        return held

    def as_lane(self, scalar: Value) -> Lane:
        return None if scalar.kind == UNDEFINED else self.extracted.get(scalar, scalar)

    def _publish(self, held: Held, width: int, registers: list[Value]) -> list[Value]:
        for index, register in enumerate(registers):
            self.r.settle(register, held.count * width - index * self.unit.bits)
        held.forms[width] = registers
        return registers

    # Registers

    def at(self, held: Held, width: int = 0) -> list[Value]:
        """Its lanes, extended or truncated to that width; by default, as they are."""
        width = width or held.width
        if width in held.forms:
            return held.forms[width]
        with held.place.visited(self.b):
            return self._publish(held, width, self._build(held, width))

    def native_form(self, held: Held) -> list[Value]:
        return self.at(held, self.native(held.type))

    def _build(self, held: Held, width: int) -> list[Value]:
        r, lanes = self.r, held.lanes
        if lanes is not None and (width == held.width or not any(isinstance(lane, tuple) for lane in lanes)):
            return memory.dealt_lanes(r, held, width) or self.assemble(held, lanes, width)
        if width > held.width:
            extension = G.SEXT if held.low < 0 else G.ZEXT
            return r.widen(extension, self.at(held, width // 2), integer(width), held.count)
        if width < held.width:
            fitting = [V.NARROW_SIGNED] * fits_signed(held.range, width)
            fitting += [V.NARROW_UNSIGNED] * (held.low >= 0 and fits(held.range, width))
            return r.narrow(self.at(held, 2 * width), integer(width), fitting)
        if held.load is not None:
            return memory.load(r, held.type, held.load.args[0], held.load.memory)
        assert held.scalars is not None
        if held.whole is not None and (carriers := self._carriers(held.type)):
            parts = self.b.bitcast(held.whole, carriers)
            return [
                r.view(self._scalar_lane(parts, at) if carriers.count else parts, r.type(held.element))
                for at in range(carriers.count or 1)
            ]
        return self.assemble(held, [self._scalar_lane(held.scalars, at) for at in range(held.count)], width)

    def assemble(self, held: Held, lanes: list[Lane], width: int) -> list[Value]:
        type = self.r.type(held.lane_type(width))
        place = self.place if self.b.block.instrs is self.place.instrs else held.place  # where the builder is

        def for_lane(scalar: Value) -> Value:
            scalar = self._loaded_here(scalar, place)
            return self.b.resize(
                G.SEXT if scalar.type.bits < width else G.ANYEXT, scalar, self.r.scalar_for(type.element)
            )

        groups = [tuple(lanes[start : start + type.count]) for start in range(0, len(lanes), type.count)]
        built = {group: self._assemble(type, group, for_lane) for group in dict.fromkeys(groups)}
        return [built[group] for group in groups]

    def _assemble(self, type: Type, lanes: tuple[Lane, ...], for_lane: Callable[[Value], Value]) -> Value:
        r, width = self.r, type.element.bits
        numbers = [
            for_lane(lane).number if isinstance(lane, Value) and lane.kind == CONSTANT else None for lane in lanes
        ]
        constants = r.constants(type, numbers) if any(number is not None for number in numbers) else None
        scalars = {at: lane for at, lane in enumerate(lanes) if isinstance(lane, Value) and lane.kind != CONSTANT}
        picks: list[Pick] = [None] * len(lanes)
        for at, lane in enumerate(lanes):
            if isinstance(lane, tuple):
                picks[at] = self.at(lane[0], width)[lane[1] // type.count], lane[1] % type.count
            elif constants is not None and numbers[at] is not None:
                picks[at] = constants, at
        counts = Counter(scalars.values())
        if len(counts) > 1 and self.unit.join_scalars is not None:
            ready = {scalar: for_lane(scalar) for scalar in counts}
            joined = self.unit.join_scalars(r, type, {at: ready[scalar] for at, scalar in scalars.items()})
            return permute(r, type, [(joined, at) if at in scalars else pick for at, pick in enumerate(picks)])
        if width == 8 and len(counts) > 2 and not any(picks) and not self.can_insert(8) and self.can_insert(16):
            return r.view(self._in_pairs(scalars, for_lane), type)
        if self.unit.is_view(type.element) or (len(counts) > 1 and not self.can_insert(width)):
            firsts = {scalar: r.in_first_lane(type, for_lane(scalar)) for scalar in counts}
            return permute(
                r, type, [(firsts[scalars[at]], 0) if at in scalars else pick for at, pick in enumerate(picks)]
            )
        result = permute(r, type, picks)
        if scalars and not any(picks):
            commonest, count = counts.most_common(1)[0]
            if count > 1 or 0 not in scalars:
                result = r.apply(V.SPLAT, type, [for_lane(commonest)])
                scalars = {at: scalar for at, scalar in scalars.items() if scalar is not commonest}
        for at, scalar in scalars.items():
            result = r.insert(result, for_lane(scalar), at)
        return result

    def _in_pairs(self, bytes: dict[int, Value], for_lane: Callable[[Value], Value]) -> Value:
        """Two neighbours are joined in a general register."""
        b, result = self.b, self.r.undefined(self.r.integers(16))
        for pair in dict.fromkeys(at // 2 for at in bytes):
            joined = b.constant(self.r.scalar, 0)
            for at in (at for at in (2 * pair, 2 * pair + 1) if at in bytes):
                joined = b.or_(joined, b.shl(b.and_(for_lane(bytes[at]), 0xFF), 8 * (at % 2 != b.target.big_endian)))
            result = self.r.insert(result, joined, pair)
        return result

    def can_insert(self, width: int) -> bool:
        """Whether one instruction puts an integer in any lane."""
        type = self.r.integers(width)
        args = [self.r.constant(type, 0), self.b.constant(self.r.scalar_for(type.element), 0), immediate(1)]
        return self.r.attempt(V.INSERT, type, args) is not None

    def _loaded_here(self, scalar: Value, place: Place) -> Value:
        """A lane that is loaded just before it is inserted holds no register meanwhile."""
        load = scalar.definition
        if load is None or scalar.uses != 1 or self.stretches.pop(load, None) != place.stretch:
            return scalar
        return self.b.load(scalar.type, load.args[0].resolved(), load.memory)

    # Scalars

    def _scalar_lane(self, value: Value, index: int) -> Value:
        return self.b.build(G.EXTRACT_LANE, value.type.element, [value, self.b.constant(self.b.word, index)])

    def lane(self, held: Held, index: int) -> Value:
        """Built where the builder is."""
        if held.lanes is not None:
            lane = held.lanes[index]
            if isinstance(lane, tuple):
                held, index = lane
            else:
                return lane or self.r.undefined(held.element)
        if held.scalars is not None and not held.forms:
            return self._scalar_lane(held.scalars, index)
        registers = self.at(held)
        count = registers[0].type.count
        return self.as_element(held, self.r.extract(registers[index // count], index % count), held.width)

    def as_element(self, held: Held, extracted: Value, width: int) -> Value:
        if held.low < 0 and width < held.element.bits:
            return self.b.sext(self.b.convert(G.TRUNC, extracted, integer(width)), held.element)
        return self.b.zext(extracted, held.element)

    def scalars(self, held: Held) -> Value:
        if held.scalars is None:
            with held.place.visited(self.b):
                if held.load is not None and not held.forms:
                    self.b.append(held.load)
                    held.scalars = held.load.result
                else:
                    lanes = [self.lane(held, at) for at in range(held.count)]
                    held.scalars = self.b.build(G.BUILD_VECTOR, held.type, lanes)
        return held.scalars

    def _carriers(self, type: Type) -> Type | None:
        """A carrier, or a vector of the widest, with just these bytes."""
        if not self.is_plain(type):
            return None
        if type.bits > self.unit.bits and type.bits % self.unit.bits == 0:
            return vector(type.bits // self.unit.bits, self.unit.carrier) if self.unit.bits <= WIDEST_ARGUMENT else None
        return self.unit.scalar_of(type.bits) if type.bits <= WIDEST_ARGUMENT else None

    def whole(self, held: Held) -> Value:
        if (carriers := self._carriers(held.type)) is None:
            return self.scalars(held)
        if held.whole is None:
            registers = self.native_form(held)
            with held.place.visited(self.b):
                parts = [self.r.view(register, carriers.element) for register in registers]
                joined = self.b.build(G.BUILD_VECTOR, carriers, parts) if carriers.count else parts[0]
                held.whole = self.b.bitcast(joined, held.type)
        return held.whole
