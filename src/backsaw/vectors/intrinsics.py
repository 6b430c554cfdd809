"""For a unit's intrinsics, which come in families over many types: one call, and the families that units share.

They are translated with the rest of the function, into generic operations where those say the same, so that they
combine with their neighbours. Any other is one instruction, whose vectors travel in carriers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from backsaw.errors import Unsupported
from backsaw.ir import values as ir
from backsaw.ir.code import Instruction
from backsaw.ir.types import FLOAT, VOID, Type, integer, shaped_like, vector
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Value, immediate
from backsaw.mir.ops import Field, Op
from backsaw.mir.shuffles import ANY_LANE, shuffle_mask
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler


class Call:
    """`name` lacks the unit's prefix and the types. Nothing has checked those types."""

    def __init__(self, t: Translator, name: str, instruction: Instruction, carriers: Sequence[Type]) -> None:
        self.t, self.name, self.instruction = t, name, instruction
        self.carriers = {type.bits: type for type in carriers}
        self.results = t.leaf_types(instruction.type)
        self.type = self.results[0] if self.results else VOID
        self.require(not any(operand.type.is_aggregate or not operand.type.sized for operand in instruction.operands))
        self.args = [t.value(operand) for operand in instruction.operands[1:]]
        self.types = [arg.type for arg in self.args]
        self.positions = list(range(len(self.args)))  # of each, as the call is written

    def keep(self, indices: Sequence[int]) -> None:
        """Only these arguments, in this order."""
        self.require(all(0 <= index < len(self.args) for index in indices))
        self.args, self.positions = [self.args[at] for at in indices], [self.positions[at] for at in indices]
        self.types = [arg.type for arg in self.args]

    def require(self, holds: object) -> None:
        if not holds:
            given = ", ".join(operand.type.name for operand in self.instruction.operands[1:])
            callee, result = self.instruction.operands[0].name, self.instruction.type
            raise Unsupported(f"the intrinsic {callee} is not supported with the type {result} ({given})")

    def number(self, index: int, low: int, high: int) -> int:
        """An argument that is a constant, or the same one in every lane."""
        index = self.positions[index]
        operand = self.instruction.operands[1 + index]
        lanes = [lane for lane in operand.elements if lane.kind != ir.UNDEF] or [operand]
        numbers = {lane.number if lane.kind in (ir.NUMBER, ir.ZERO) else -1 for lane in lanes}
        if len(numbers) > 1 or not low <= min(numbers) <= high:
            callee = self.instruction.operands[0].name
            raise Unsupported(f"argument {index + 1} of {callee} must be a constant from {low} to {high}")
        return min(numbers)

    def machine(self, op: Op, type: Type, args: Sequence[Value]) -> Value:
        """An immediate field takes the call's argument at the same position."""

        def source(index: int, field: Field) -> Value:
            if not field.is_register:
                return immediate(self.number(index, field.low, field.high))
            return self.t.bitcast(args[index], self.carriers[args[index].type.bits])

        sources = [source(index, field) for index, field in enumerate(op.args)]
        return self.t.bitcast(self.t.build(op, self.carriers[type.bits], sources), type)

    def shuffle(self, first: Value, second: Value | None, picks: Sequence[int]) -> Value:
        args = [first, second or self.t.function.undefined(first.type), shuffle_mask(self.t.function, list(picks))]
        return self.t.build(G.SHUFFLE, vector(len(picks), first.type.element), args)

    def concatenate(self, parts: Sequence[Value]) -> Value:
        whole = parts[0]
        for part in parts[1:]:
            count, more = whole.type.count, part.type.count
            padded = self.shuffle(part, None, [*range(more), *[ANY_LANE] * (count - more)])
            whole = self.shuffle(whole, padded, range(count + more))
        return whole


Family = Callable[[Call], Value | list[Value] | None]


def table(prefix: str, carriers: Sequence[Type], families: dict[str, Family]) -> dict[str, Handler]:
    """For `INTRINSICS`, which translate.own_intrinsics reads. Each key lists the names of one family."""

    def handler(name: str, family: Family) -> Handler:
        return lambda t, use: family(Call(t, name, use.instruction, carriers))

    return {prefix + name: handler(name, family) for names, family in families.items() for name in names.split()}


def _is_float(op: Op) -> bool:
    return op.name.startswith(("f", "min", "max"))


def lanewise(op: Op, count: int = 2) -> Family:
    def build(call: Call) -> Value:
        call.require(call.results == [call.type] and call.types == [call.type] * count)
        call.require((call.type.element.kind == FLOAT) == _is_float(op))
        return call.t.apply(op, call.type, call.args)

    return build


def long_product(extension: Op) -> Family:
    def build(call: Call) -> Value:
        half = shaped_like(call.type, integer(max(call.type.element.bits // 2, 1)))
        call.require(call.results == [shaped_like(half, integer(2 * half.element.bits))] and call.types == [half] * 2)
        return call.t.mul(*(call.t.convert(extension, arg, call.type) for arg in call.args))

    return build


def reduction(op: Op, extension: Op = G.ZEXT, is_long: bool = False) -> Family:
    """The result is extended to its type. If it `is_long`, the lanes first get twice their width."""

    def build(call: Call) -> Value:
        call.require(len(call.args) == len(call.results) == 1 and call.types[0].count and not call.type.count)
        t, source = call.t, call.args[0]
        lane = source.type.element
        call.require(
            call.type is lane and lane.kind == FLOAT if _is_float(op) else FLOAT not in (lane.kind, call.type.kind)
        )
        if is_long:
            source = t.convert(extension, source, shaped_like(source.type, lane := integer(2 * lane.bits)))
        return t.resize(extension, t.build(G.REDUCE, lane, [source], None, op.name), call.type)

    return build


# Records in memory, of one lane from each of `factor` vectors. The address is the last argument.


def _fields(call: Call, fields: list[Type], others: int, factor: int) -> Type:
    call.require(
        len(fields) == factor and len(set(fields)) == 1 and fields[0].count and fields[0].element.bits % 8 == 0
    )
    call.require(len(call.args) == others + 1 and call.types[-1] is call.t.word)
    return fields[0]


def _access(type: Type) -> Access:
    size = type.element.bits // 8
    return Access(type.bits // 8, size & -size)


def _lanes_of(field: int, count: int, factor: int, is_interleaved: bool) -> range:
    return range(field, count * factor, factor) if is_interleaved else range(field * count, (field + 1) * count)


def load_fields(factor: int, is_interleaved: bool = True) -> Family:
    def build(call: Call) -> list[Value]:
        type = _fields(call, call.results, 0, factor)
        whole = vector(type.count * factor, type.element)
        loaded = call.t.load(whole, call.args[0], _access(whole))
        return [call.shuffle(loaded, None, _lanes_of(at, type.count, factor, is_interleaved)) for at in range(factor)]

    return build


def store_fields(factor: int, is_interleaved: bool = True) -> Family:
    def build(call: Call) -> None:
        count = _fields(call, call.types[:-1], factor, factor).count
        call.require(not call.results)
        whole = call.concatenate(call.args[:-1])
        if is_interleaved:
            whole = call.shuffle(whole, None, [field * count + at for at in range(count) for field in range(factor)])
        call.t.store(whole, call.args[-1], _access(whole.type))

    return build


def _record(call: Call, lane: Type, factor: int) -> list[tuple[Value, Access]]:
    return [(call.t.add(call.args[-1], at * lane.bits // 8), _access(lane)) for at in range(factor)]


def load_splats(factor: int) -> Family:
    def build(call: Call) -> list[Value]:
        t, type = call.t, _fields(call, call.results, 0, factor)
        return [t.splat(type, t.load(type.element, *place)) for place in _record(call, type.element, factor)]

    return build


def one_record(factor: int, loads: bool) -> Family:
    """The vectors, then the index of a lane."""

    def build(call: Call) -> list[Value] | None:
        t, type = call.t, _fields(call, call.types[:-2], factor + 1, factor)
        call.require(call.results == [type] * factor * loads)
        lane, index = type.element, t.constant(t.word, call.number(factor, 0, type.count - 1))
        fields = zip(call.args, _record(call, lane, factor), strict=False)
        if loads:
            return [t.build(G.INSERT_LANE, type, [field, t.load(lane, *place), index]) for field, place in fields]
        for field, place in fields:
            t.store(t.build(G.EXTRACT_LANE, lane, [field, index]), *place)
        return None

    return build
