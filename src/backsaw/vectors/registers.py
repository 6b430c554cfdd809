"""Builds operations on whole registers. What the unit has no pattern for is lowered at once, or else is `Lacking`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from backsaw.ir.types import FLOAT, I32, Type, integer
from backsaw.mir import facts
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, UNDEFINED, VIRTUAL, Access, Instr, Value, immediate
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.function import Function, signed
from backsaw.mir.ops import COMPARES, Op
from backsaw.select.matcher import Match
from backsaw.select.tables import table_for
from backsaw.vectors import operations as V
from backsaw.vectors.unit import Unit

Lowering = Callable[["Registers", Op, Type, list[Value]], Value]


class Lacking(Exception):
    """The operation at hand is left to scalar code. What was built for it is dead."""


class Registers:
    """Where a method takes `Value | int`, a number stands for a constant of the first source's type."""

    def __init__(self, function: Function, unit: Unit, lowerings: dict[Op, Lowering]) -> None:
        self.function = function
        self.unit = unit
        self.lowerings = lowerings
        self.b = Builder(function, function.blocks[0])
        self.b.rule = "vectors"
        self.match = Match(function)
        self.pending: set[Instr] = set()  # for vectors.selection
        self.carriers: dict[Value, Type | None] = {}  # of each value of a register type; None if it may need the widest
        self.scalar = I32 if I32 in function.target.bank_of else function.word  # holds a narrow lane

    def type(self, lane: Type) -> Type:
        return self.unit.type(lane)

    def integers(self, width: int) -> Type:
        return self.unit.type(integer(width))

    def scalar_for(self, lane: Type) -> Type:
        """In which a lane goes to and from a register."""
        return lane if lane.kind == FLOAT or lane.bits > self.scalar.bits else self.scalar

    # Values

    def constant(self, type: Type, number: int) -> Value:
        return self.function.constant(type, signed(number, type.element.bits))

    def constants(self, type: Type, numbers: Sequence[int | None]) -> Value:
        """Lanes that are None, or not listed, repeat others if they can."""
        width = type.element.bits
        known = {at: number & (1 << width) - 1 for at, number in enumerate(numbers) if number is not None}
        period = 1
        while len({(at % period, number) for at, number in known.items()}) > len({at % period for at in known}):
            period *= 2
        cycle = {at % period: number for at, number in known.items()}
        if period == 1:
            return self.constant(type, cycle.get(0, 0))
        whole = self.image([cycle.get(at % period, 0) for at in range(type.count)], width)
        return self.view(self.function.constant(self.unit.carrier, whole), type)

    def image(self, lanes: list[int], width: int) -> int:
        """The integer that has these lanes' bytes."""
        ordered = lanes[::-1] if self.function.target.big_endian else lanes
        return sum((lane & (1 << width) - 1) << at * width for at, lane in enumerate(ordered))

    def undefined(self, type: Type) -> Value:
        return self.function.undefined(type)

    def fresh(self, type: Type) -> Value:
        value = self.function.new_value(type)
        if type.count:
            self.carriers[value] = None
        return value

    def settle(self, value: Value, bits: int) -> None:
        """Says how many of its first bits anything will read. The first word on this holds."""
        if self.carriers.get(value, value.type) is None:
            self.carriers[value] = self.unit.carrier_for(bits)

    # Instructions

    def emit(self, op: Op, type: Type, args: list[Value], access: Access | None = None) -> Value:
        """One of the unit's instructions, or an operation that is known to be legal."""
        instr = self._make(op, type, args)
        instr.access = access
        return self._add(instr)

    def effect(self, op: Op, args: list[Value], access: Access) -> None:
        instr = self.b.make(op, [], args)
        instr.access = access
        self.b.append(instr)
        self.pending.add(instr)

    def _make(self, op: Op, type: Type, args: list[Value]) -> Instr:
        instr = self.b.make(op, [self.fresh(type)], args)
        instr.block = self.b.block
        return instr

    def _add(self, instr: Instr) -> Value:
        self.b.append(instr)
        self.pending.add(instr)
        return instr.result

    def attempt(self, op: Op, type: Type, args: list[Value]) -> Value | None:
        """Builds it only if it is legal."""
        if op.swapped is not None and args[0].kind == CONSTANT and args[1].kind != CONSTANT:
            op, args = op.swapped, [args[1], args[0]]
        instr = self._make(op, type, args)
        return self._add(instr) if self.match.first(table_for(self.unit.patterns, op), instr, instr) else None

    def has(self, op: Op) -> bool:
        """For any type."""
        return op in self.unit.patterns.by_op

    def apply(self, op: Op, type: Type, args: list[Value]) -> Value:
        result = self.attempt(op, type, args)
        if result is not None:
            return result
        if op not in self.lowerings:
            raise Lacking
        return self.lowerings[op](self, op, type, args)

    def do(self, op: Op, first: Value, *others: Value | int) -> Value:
        """A lanewise operation whose result has the type of its last source, or is a mask."""
        args = [first, *(self.constant(first.type, one) if isinstance(one, int) else one for one in others)]
        if op in (G.SHL, G.LSHR, G.ASHR) and args[1].equals(0):
            return first
        if op is G.MUL and args[1].kind == CONSTANT and is_power_of_two(args[1].number):
            return self.do(G.SHL, first, args[1].number.bit_length() - 1)
        return self.apply(op, self.integers(first.type.element.bits) if op.flags & COMPARES else args[-1].type, args)

    def invert(self, value: Value) -> Value:
        inner = value.defined_by(G.XOR)
        return inner.args[0] if inner is not None and inner.args[1].equals(-1) else self.do(G.XOR, value, -1)

    def negate(self, value: Value) -> Value:
        return self.do(G.SUB, self.constant(value.type, 0), value)

    def select(self, mask: Value, if_true: Value, if_false: Value) -> Value:
        inner = mask.defined_by(G.XOR)
        if inner is not None and inner.args[1].equals(-1):
            mask, if_true, if_false = inner.args[0], if_false, if_true
        if if_false.equals(0) or if_true.equals(-1):
            op, other = (G.AND, if_true) if if_false.equals(0) else (G.OR, if_false)
        elif if_true.equals(0):
            op, mask, other = G.AND, self.invert(mask), if_false
        else:
            return self.do(G.SELECT, mask, if_true, if_false)
        return self.view(self.do(op, mask, self.view(other, mask.type)), if_true.type)

    def view(self, value: Value, type: Type) -> Value:
        inner = value.defined_by(V.VIEW)
        if inner is not None and inner.args[0].type is type:
            return inner.args[0]
        if value.type is type:
            return value
        if value.kind == UNDEFINED:
            return self.undefined(type)
        is_uniform = value.kind == CONSTANT and value.type.count and type.count
        if is_uniform and (value.number in (0, -1) or value.type.count == type.count):
            return self.constant(type, value.number)
        if value.type in self.unit.guests:
            return self.emit(self.unit.guests[value.type][0], type, [value])
        return self.emit(self.unit.guests[type][1] if type in self.unit.guests else V.VIEW, type, [value])

    def extract(self, value: Value, index: int) -> Value:
        lane = value.type.element
        result = self.apply(V.EXTRACT, self.scalar_for(lane), [value, immediate(index)])
        if lane.kind != FLOAT and result.kind == VIRTUAL:
            facts.assume(result, lane.bits, result.type.bits)
        return result

    def insert(self, value: Value, scalar: Value, index: int) -> Value:
        return self.apply(V.INSERT, value.type, [value, scalar, immediate(index)])

    def in_first_lane(self, type: Type, scalar: Value) -> Value:
        return (
            self.view(scalar, type) if self.unit.is_view(type.element) else self.insert(self.undefined(type), scalar, 0)
        )

    # Widening and narrowing trees, one level at a time

    def widen(self, extension: Op, registers: list[Value], lane: Type, count: int) -> list[Value]:
        """`count` lanes, at twice their width."""
        type, (low, high) = self.type(lane), V.HALVES[extension]
        wider: list[Value] = []
        for index in range(-(-count // type.count)):
            op, source = high if index % 2 else low, registers[index // 2]
            if op is low and (upper := _through_views(source).defined_by(V.UPPER)) is not None:
                op, source = high, self.view(upper.args[0], source.type)
            wider.append(self.apply(op, type, [source]))
        return wider

    def narrow(self, registers: list[Value], lane: Type, preferred: Sequence[Op] = ()) -> list[Value]:
        """By one of the `preferred` operations, if that is legal."""
        type, usual = self.type(lane), V.FPNARROW if lane.kind == FLOAT else V.NARROW
        return [
            next(filter(None, (self.attempt(op, type, pair) for op in preferred)), None)
            or self.apply(usual, type, pair)
            for pair in self.pairs(registers)
        ]

    def pairs(self, registers: list[Value]) -> list[list[Value]]:
        padded = [*registers, self.undefined(registers[0].type)]
        return [padded[at : at + 2] for at in range(0, len(registers), 2)]


def _through_views(value: Value) -> Value:
    while (inner := value.defined_by(V.VIEW)) is not None:
        value = inner.args[0]
    return value
