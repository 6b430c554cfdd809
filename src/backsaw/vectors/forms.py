"""Gives any vector in the form that a user needs: registers at some width, one lane, or a value for scalar code."""

from __future__ import annotations

from collections import Counter

from backsaw.ir.types import FLOAT, I1, INTEGER, Type, integer
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, UNDEFINED, Value
from backsaw.vectors import memory
from backsaw.vectors import operations as V
from backsaw.vectors.held import Held, Lane, Place, Range, are_constants, fits, full_range, union
from backsaw.vectors.permutes import Pick, permute
from backsaw.vectors.registers import Lacking, Registers


class Forms:
    def __init__(self, r: Registers, place: Place) -> None:
        self.r, self.b, self.unit = r, r.b, r.unit
        self.place = place  # of the instruction at hand
        self.held: dict[Value, Held] = {}
        self.extracted: dict[Value, tuple[Held, int]] = {}  # scalars that are lanes of a vector in registers

    # Types

    def holds(self, type: Type) -> bool:
        element = type.element
        fits_lane = element.bits <= self.unit.widths[-1] if element.kind == INTEGER else element in self.unit.lanes
        return type.count > 0 and fits_lane

    def is_plain(self, type: Type) -> bool:
        """Whether its lanes lie in registers as they do in memory."""
        return type.count > 0 and type.element in self.unit.lanes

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
            return r.narrow(self.at(held, 2 * width), integer(width))
        if held.load is not None:
            return memory.load(r, held.type, held.load.args[0], held.load.memory)
        assert held.scalars is not None
        if held.whole is not None and self.travels_whole(held.type):
            return [r.view(self.b.bitcast(held.whole, self.unit.carriers[held.type.bits]), r.type(held.element))]
        return self.assemble(held, [self._scalar_lane(held.scalars, at) for at in range(held.count)], width)

    def assemble(self, held: Held, lanes: list[Lane], width: int) -> list[Value]:
        type = self.r.type(held.lane_type(width))
        groups = [tuple(lanes[start : start + type.count]) for start in range(0, len(lanes), type.count)]
        built = {group: self._assemble(type, group) for group in dict.fromkeys(groups)}
        return [built[group] for group in groups]

    def _assemble(self, type: Type, lanes: tuple[Lane, ...]) -> Value:
        r, width = self.r, type.element.bits
        numbers = [lane.number if isinstance(lane, Value) and lane.kind == CONSTANT else None for lane in lanes]
        constants = r.constants(type, numbers) if any(number is not None for number in numbers) else None
        scalars = {at: lane for at, lane in enumerate(lanes) if isinstance(lane, Value) and lane.kind != CONSTANT}
        picks: list[Pick] = [None] * len(lanes)
        for at, lane in enumerate(lanes):
            if isinstance(lane, tuple):
                picks[at] = self.at(lane[0], width)[lane[1] // type.count], lane[1] % type.count
            elif constants is not None and numbers[at] is not None:
                picks[at] = constants, at
        if type.element in self.unit.carriers.values() and type.element.kind == FLOAT:  # they are in registers already
            views = {scalar: r.view(scalar, type) for scalar in dict.fromkeys(scalars.values())}
            return permute(
                r, type, [(views[scalars[at]], 0) if at in scalars else pick for at, pick in enumerate(picks)]
            )
        if scalars and not any(picks):
            commonest = Counter(scalars.values()).most_common(1)[0][0]
            result = r.apply(V.SPLAT, type, [self._for_lane(commonest, type.element)])
            scalars = {at: scalar for at, scalar in scalars.items() if scalar is not commonest}
        else:
            result = permute(r, type, picks)
        for at, scalar in scalars.items():
            result = r.insert(result, self._for_lane(scalar, type.element), at)
        return result

    def _for_lane(self, scalar: Value, lane: Type) -> Value:
        extension = G.SEXT if scalar.type.bits < lane.bits else G.ANYEXT
        return self.b.resize(extension, scalar, self.r.scalar_for(lane))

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

    def travels_whole(self, type: Type) -> bool:
        return self.is_plain(type) and type.bits in self.unit.carriers

    def whole(self, held: Held) -> Value:
        if not self.travels_whole(held.type):
            return self.scalars(held)
        if held.whole is None:
            register = self.native_form(held)[0]
            with held.place.visited(self.b):
                held.whole = self.b.bitcast(self.r.view(register, self.unit.carriers[held.type.bits]), held.type)
        return held.whole
