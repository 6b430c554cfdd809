"""The intrinsics that move, count and combine the lanes of vectors and matrices."""

from __future__ import annotations

from typing import Final

from backsaw.ir.code import CONTRACT
from backsaw.ir.types import FLOAT, I1, Type, vector
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Value
from backsaw.mir.function import signed
from backsaw.mir.shuffles import shuffle_mask
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use

MOST_PAIRS: Final = 1 << 16  # of lanes that one intrinsic multiplies or compares

_UPDATES: Final = {"add": G.ADD, "uadd.sat": G.UADDSAT, "umax": G.UMAX, "umin": G.UMIN}


def _lanes(t: Translator, whole: Value) -> list[Value]:
    type = whole.type
    return [t.build(G.EXTRACT_LANE, type.element, [whole, t.constant(t.word, at)]) for at in range(type.count)]


def _booleans(t: Translator, use: Use, index: int) -> list[Value]:
    return [t.zext(lane, t.word) for lane in _lanes(t, use.value(index))]


def _vector(t: Translator, lanes: list[Value]) -> Value:
    return t.build(G.BUILD_VECTOR, vector(len(lanes), lanes[0].type), lanes)


def _mask(t: Translator, booleans: list[Value]) -> Value:
    return _vector(t, [t.bit(boolean) for boolean in booleans])


def _shuffled(t: Translator, first: Value, second: Value | None, picks: list[int]) -> Value:
    args = [first, second or t.function.undefined(first.type), shuffle_mask(t.function, picks)]
    return t.build(G.SHUFFLE, vector(len(picks), first.type.element), args)


def _insert(t: Translator, use: Use) -> Value:
    lanes, part, start = _lanes(t, use.value(0)), _lanes(t, use.value(1)), use.number(2)
    use.require(start + len(part) <= len(lanes), "the part must lie within the vector")
    return _vector(t, lanes[:start] + part + lanes[start + len(part) :])


def _extract(t: Translator, use: Use) -> Value:
    lanes, start = _lanes(t, use.value(0)), use.number(1)
    use.require(start + use.type.count <= len(lanes), "the part must lie within the vector")
    return _vector(t, lanes[start : start + use.type.count])


def _splice(t: Translator, use: Use) -> Value:
    count, amount = use.type.count, signed(use.number(2), 32)
    use.require(abs(amount) <= count, "the amount must not exceed the number of lanes")
    start = count - amount if use.name.endswith("right") else amount if amount >= 0 else count + amount
    return _shuffled(t, use.value(0), use.value(1), list(range(start, start + count)))


def _interleave(t: Translator, use: Use) -> Value:
    parts = [_lanes(t, t.value(operand)) for operand in use.operands]
    use.require(len(parts) * len(parts[0]) == use.type.count, "the result must have the lanes of all the parts")
    return _vector(t, [part[at] for at in range(len(parts[0])) for part in parts])


def _deinterleave(t: Translator, use: Use) -> list[Value]:
    lanes, factor = _lanes(t, use.value(0)), int(use.name[-1])
    part = vector(max(len(lanes) // factor, 1), lanes[0].type)
    fits = use.type.is_aggregate and len(lanes) % factor == 0 and t.leaf_types(use.type) == [part] * factor
    use.require(fits, f"the result must be {factor} equal parts of the vector")
    return [_vector(t, lanes[start::factor]) for start in range(factor)]


def _reduce_partly(t: Translator, use: Use) -> Value:
    sums = _lanes(t, use.value(0))
    for at, lane in enumerate(_lanes(t, use.value(1))):
        sums[at % len(sums)] = t.binary(G.FADD if lane.type.kind == FLOAT else G.ADD, sums[at % len(sums)], lane)
    return _vector(t, sums)


def _steps(t: Translator, use: Use) -> Value:
    return _vector(t, [t.constant(use.type.element, at) for at in range(use.type.count)])


def _leading_empty_lanes(t: Translator, use: Use) -> Value:
    are_bits = use.operands[0].type.element is I1
    count, is_empty = t.constant(t.word, 0), t.constant(t.word, 1)
    for lane in _booleans(t, use, 0) if are_bits else _lanes(t, use.value(0)):
        is_empty = t.and_(is_empty, t.binary(G.EQ, lane, 0))
        count = t.add(count, is_empty)
    return t.zext(count, use.type)


def _last_active(t: Translator, use: Use) -> Value:
    result = use.value(2)
    for lane, is_active in zip(_lanes(t, use.value(0)), _booleans(t, use, 1), strict=True):
        result = t.select(is_active, lane, result)
    return result


def _below(t: Translator, limit: Value, count: int, step: int) -> list[Value]:
    """For each lane, whether its number times `step` is less than `limit`."""
    never = t.constant(t.word, 0)
    return [never if at * step >> limit.type.bits else t.binary(G.UGT, limit, at * step) for at in range(count)]


def _active_lanes(t: Translator, use: Use) -> Value:
    return _mask(t, _below(t, t.binary(G.USUBSAT, use.value(1), use.value(0)), use.type.count, 1))


def _independent_lanes(t: Translator, use: Use) -> Value:
    distance = t.sub(use.value(1), use.value(0))
    if use.name.endswith("raw.mask"):
        distance = t.unary(G.ABS, distance)
    is_safe = t.binary(G.EQ if use.name.endswith("raw.mask") else G.SLE, distance, 0)
    return _mask(t, [t.or_(is_safe, lane) for lane in _below(t, distance, use.type.count, use.number(2))])


def _vector_length(t: Translator, use: Use) -> Value:
    use.require(use.number(2) == 0, "there are no scalable vectors")
    count = use.value(0)
    return t.zext(count if use.number(1) >> count.type.bits else t.binary(G.UMIN, count, use.number(1)), use.type)


def _match(t: Translator, use: Use) -> Value:
    lanes, wanted = _lanes(t, use.value(0)), _lanes(t, use.value(1))
    use.require(len(lanes) * len(wanted) <= MOST_PAIRS, f"at most {MOST_PAIRS} pairs of lanes can be compared")
    results: list[Value] = []
    for lane, is_active in zip(lanes, _booleans(t, use, 2), strict=True):
        found = t.constant(t.word, 0)
        for other in wanted:
            found = t.or_(found, t.binary(G.EQ, lane, other))
        results.append(t.and_(found, is_active))
    return _mask(t, results)


def _cell(t: Translator, type: Type) -> tuple[Access, int]:
    """How to keep a lane in the frame, and the distance to the next."""
    size = (type.bits + 7) // 8
    stride = 1 << (size - 1).bit_length()
    return Access(size, min(stride, t.word.bits // 8)), stride


def _compress(t: Translator, use: Use) -> Value:
    """Through the frame, where the lanes that are switched off go to one more cell."""
    count, type = use.type.count, use.type.element
    access, stride = _cell(t, type)
    start = t.temporary((count + 1) * stride, access.align)
    for at, lane in enumerate(_lanes(t, use.value(2))):
        t.store(lane, t.add(start, at * stride), access)
    following = start
    for lane, is_active in zip(_lanes(t, use.value(0)), _booleans(t, use, 1), strict=True):
        t.store(lane, t.select(is_active, following, t.add(start, count * stride)), access)
        following = t.add(following, t.mul(is_active, stride))
    return _vector(t, [t.load(type, t.add(start, at * stride), access) for at in range(count)])


def _histogram(t: Translator, use: Use) -> None:
    amount = use.value(1)
    type = amount.type
    access = Access(t.layout.store_size(type), min(t.layout.align_of(type), t.target.stack_align))
    spare = t.temporary(access.size, access.align)
    for pointer, is_active in zip(_lanes(t, use.value(0)), _booleans(t, use, 2), strict=True):
        address = t.select(is_active, pointer, spare)
        op = _UPDATES[use.name.removeprefix("vector.histogram.")]
        t.store(t.binary(op, t.load(type, address, access), amount), address, access)


def _strided(t: Translator, use: Use) -> Value | None:
    """Clang makes these of neighbouring statements, where it has RISC-V's vectors."""
    at = 1 if use.name.endswith("store") else 0
    data = use.value(0) if at else t.function.undefined(use.type)
    count, element = data.type.count, data.type.element
    use.require(element.bits % 8 == 0, "its lanes must be whole bytes")
    addresses, stride = [use.value(at)], t.sext(use.value(at + 1), t.word)
    while len(addresses) < count:
        addresses.append(t.add(addresses[-1], stride))
    pairs = zip(_booleans(t, use, at + 2), _below(t, use.value(at + 3), count, 1), strict=True)
    mask = _mask(t, [t.and_(is_active, is_below) for is_active, is_below in pairs])
    access = Access(element.bits // 8, use.align(at, t.layout.align_of(element)))
    if not at:
        return t.build(G.GATHER, data.type, [_vector(t, addresses), mask, data], access)
    t.effect(G.SCATTER, [data, _vector(t, addresses), mask], access)
    return None


def _require_shape(use: Use, type: Type, rows: int, columns: int) -> None:
    use.require(type.count == rows * columns, f"{type} is no matrix of {rows} by {columns}")


def _transpose(t: Translator, use: Use) -> Value:
    lanes, rows, columns = _lanes(t, use.value(0)), use.number(1), use.number(2)
    _require_shape(use, use.type, rows, columns)
    return _vector(t, [lanes[column * rows + row] for row in range(rows) for column in range(columns)])


def _multiply(t: Translator, use: Use) -> Value:
    rows, inner, columns = use.number(2), use.number(3), use.number(4)
    _require_shape(use, use.operands[0].type, rows, inner)
    _require_shape(use, use.operands[1].type, inner, columns)
    _require_shape(use, use.type, rows, columns)
    use.require(rows * inner * columns <= MOST_PAIRS, f"at most {MOST_PAIRS} pairs of lanes can be multiplied")
    left, right, type = _lanes(t, use.value(0)), _lanes(t, use.value(1)), use.type.element
    add, multiply = (G.FADD, G.FMUL) if type.kind == FLOAT else (G.ADD, G.MUL)
    may_fuse = type.kind == FLOAT and use.instruction.flags & CONTRACT != 0
    results: list[Value] = []
    for column in range(columns):
        for row in range(rows):
            total = t.binary(multiply, left[row], right[column * inner])
            for at in range(1, inner):
                x, y = left[at * rows + row], right[column * inner + at]
                fused = t.apply(G.FMULADD, type, [x, y, total]) if may_fuse else None
                total = fused or t.binary(add, total, t.binary(multiply, x, y))
            results.append(total)
    return _vector(t, results)


def _places(t: Translator, use: Use, first: int, type: Type) -> list[tuple[Value, Access]]:
    """Of each element of a matrix, whose pointer is operand `first`."""
    rows, columns, element = use.number(first + 3), use.number(first + 4), type.element
    _require_shape(use, type, rows, columns)
    size = t.layout.size_of(element)
    use.require(element.bits == 8 * size, "the elements must fill their bytes")
    align = use.align(first, t.layout.align_of(element))
    access = Access(size, align, use.number(first + 2) != 0).part(size, size)
    column, stride = use.value(first), t.mul(t.as_word(use.operands[first + 1]), size)
    places: list[tuple[Value, Access]] = []
    for _ in range(columns):
        places.extend([(t.add(column, row * size), access) for row in range(rows)])
        column = t.add(column, stride)
    return places


def _load_columns(t: Translator, use: Use) -> Value:
    return _vector(t, [t.load(use.type.element, address, access) for address, access in _places(t, use, 0, use.type)])


def _store_columns(t: Translator, use: Use) -> None:
    matrix = use.value(0)
    for lane, (address, access) in zip(_lanes(t, matrix), _places(t, use, 1, matrix.type), strict=True):
        t.store(lane, address, access)


HANDLERS: Final[dict[str, Handler]] = {
    "vector.reverse": lambda t, use: _shuffled(t, use.value(0), None, list(range(use.type.count))[::-1]),
    "vector.insert": _insert,
    "vector.extract": _extract,
    "vector.splice vector.splice.left vector.splice.right": _splice,
    " ".join([f"vector.interleave{factor}" for factor in range(2, 9)]): _interleave,
    " ".join([f"vector.deinterleave{factor}" for factor in range(2, 9)]): _deinterleave,
    "vector.partial.reduce.add vector.partial.reduce.fadd": _reduce_partly,
    "stepvector": _steps,
    "cttz.elts": _leading_empty_lanes,
    "vector.extract.last.active": _last_active,
    "get.active.lane.mask": _active_lanes,
    "loop.dependence.raw.mask loop.dependence.war.mask": _independent_lanes,
    "get.vector.length": _vector_length,
    "vector.match": _match,
    "vector.compress": _compress,
    " ".join([f"vector.histogram.{update}" for update in _UPDATES]): _histogram,
    "vp.strided.load vp.strided.store": _strided,
    "matrix.transpose": _transpose,
    "matrix.multiply": _multiply,
    "matrix.column.major.load": _load_columns,
    "matrix.column.major.store": _store_columns,
}
