"""Calls of the less common intrinsics, each with its meaning in LangRef. Each gives the values to observe."""

import functools
import operator

from tests.generators.function import ROWS, Value
from tests.generators.values import Type, limits, saturate, signed, wrap

I8, I32, I64 = Type(8), Type(32), Type(64)


def whole(f, name, result, meaning, *operands, constants=()):
    """`meaning` takes each operand's lanes and gives the result's."""
    arguments = ", ".join([*map(str, operands), *constants])
    rows = [meaning(*(operand.rows[row] for operand in operands)) for row in range(ROWS)]
    rows = [[wrap(int(x), result.bits) for x in row] for row in rows]
    return Value(f.emit(f"call {result} @llvm.{name}({arguments})"), result, rows)


def some_vector(f, lanes=None):
    return Type(f.rng.choice([1, 8, 16, 32, 64, f.rng.randint(2, 70)]), lanes or f.rng.randint(1, 6))


def mask_for(f, type):
    return f.operand(Type(1, type.lanes), lambda: int(f.rng.random() < 0.4))


def fixed_point(f):
    results = []
    for name in [f"{sign}{verb}.fix{end}" for sign in "su" for verb in ("mul", "div") for end in ("", ".sat")]:
        type = Type(f.rng.choice([8, 16, 32, 64, f.rng.randint(3, 40)]), f.rng.choice([0, 0, 0, 2]))
        is_signed = name[0] == "s"
        scale = f.rng.randint(0, type.bits - is_signed)

        def exact(x, y, name=name, bits=type.bits, scale=scale, is_signed=is_signed):
            x, y = (signed(x, bits), signed(y, bits)) if is_signed else (x, y)
            return x * y >> scale if "mul" in name else (x << scale) // y

        low, high = limits(type.bits, is_signed)
        pairs = []
        while len(pairs) < ROWS * type.count:
            x, y = f.draw(type), f.draw(type) or 1
            if name.endswith("sat") or low <= exact(x, y) <= high:
                pairs.append((x, y))
        x, y = (f.load(type, [[pair[side] for pair in pairs[row::ROWS]] for row in range(ROWS)]) for side in (0, 1))
        call = f"call {type} @llvm.{name}({x}, {y}, i32 {scale})"
        meaning = functools.partial(saturate, bits=type.bits, is_signed=is_signed)
        results.append(f.compute(call, type, lambda a, b, exact=exact, meaning=meaning: meaning(exact(a, b)), x, y))
    return results


def clmul(f):
    type = Type(f.rng.choice([1, 8, 32, 64, 77]), f.rng.choice([0, 0, 2]))
    x, y = f.operand(type), f.operand(type)

    def product(a, b):
        return functools.reduce(operator.xor, [a << bit for bit in range(type.bits) if b >> bit & 1], 0)

    return [f.compute(f"call {type} @llvm.clmul({x}, {y})", type, product, x, y)]


def parts(f):
    part = some_vector(f, f.rng.randint(1, 3))
    type, at = Type(part.bits, 3 * part.lanes), part.lanes * f.rng.randrange(3)
    x, y, index, end = f.operand(type), f.operand(part), [f"i64 {at}"], at + part.lanes
    prefix = f.rng.choice(["", "experimental."])
    return [
        whole(f, f"{prefix}vector.insert", type, lambda a, b: a[:at] + b + a[end:], x, y, constants=index),
        whole(f, f"{prefix}vector.extract", part, lambda a: a[at:end], x, constants=index),
        whole(f, f"{prefix}vector.reverse", type, lambda a: a[::-1], x),
    ]


def splices(f):
    type = some_vector(f)
    x, y, n = f.operand(type), f.operand(type), type.lanes
    by = f.rng.randrange(n)
    starts = {("splice.left", by): by, ("splice.right", by): n - by, ("splice", by): by, ("splice", by - n): by}
    return [
        whole(f, f"vector.{name}", type, lambda a, b, at=at: (a + b)[at : at + n], x, y, constants=[f"i32 {amount}"])
        for (name, amount), at in starts.items()
    ]


def interleaving(f):
    part, factor = some_vector(f, f.rng.randint(1, 3)), f.rng.randint(2, 8)
    type, sources = Type(part.bits, part.lanes * factor), [f.operand(part) for _ in range(factor)]
    mixed = whole(f, f"vector.interleave{factor}", type, lambda *rows: sum(zip(*rows, strict=True), ()), *sources)
    struct = f"{{{', '.join([str(part)] * factor)}}}"
    apart = f.emit(f"call {struct} @llvm.vector.deinterleave{factor}({mixed})")
    return [
        mixed,
        *(Value(f.emit(f"extractvalue {struct} {apart}, {n}"), part, sources[n].rows) for n in range(factor)),
    ]


def partial_sums(f):
    """Only the total is defined."""
    type = some_vector(f, 2)
    x, y = f.operand(type), f.operand(Type(type.bits, 6))
    sums = whole(f, "vector.partial.reduce.add", type, lambda a, b: [sum(a + b), 0], x, y)
    return [whole(f, "vector.reduce.add", type.lane, lambda a: [sum(a)], sums)]


def searches(f):
    type = some_vector(f)
    sparse = f.operand(type, lambda: f.draw(type) * (f.rng.random() < 0.3))
    mask, other, wanted = mask_for(f, type), f.operand(type.lane), f.operand(Type(type.bits, 3))

    def first(lanes):
        return [next((at for at, x in enumerate(lanes) if x), len(lanes))]

    def last(lanes, active, default):
        return [x for x, on in zip(lanes, active, strict=True) if on][-1:] or default

    def found(lanes, among, active):
        return [on and x in among for x, on in zip(lanes, active, strict=True)]

    def packed(lanes, active, rest):
        kept = [x for x, on in zip(lanes, active, strict=True) if on]
        return kept + rest[len(kept) :]

    return [
        whole(f, "experimental.cttz.elts", f.rng.choice([I8, I32, I64]), first, sparse, constants=["i1 false"]),
        whole(f, "experimental.cttz.elts", I32, first, mask, constants=["i1 false"]),
        whole(f, "experimental.vector.extract.last.active", type.lane, last, f.operand(type), mask, other),
        whole(f, "experimental.vector.match", mask.type, found, sparse, wanted, mask),
        whole(f, "experimental.vector.compress", type, packed, f.operand(type), mask, f.operand(type)),
    ]


def counting(f):
    type, lanes = Type(f.rng.choice([2, 8, 32, 64])), f.rng.randint(1, 9)
    near = f.draw(type)
    base, limit = (f.operand(type, lambda: wrap(near + f.rng.randrange(8), type.bits)) for _ in "bl")
    return [
        whole(
            f, "get.active.lane.mask", Type(1, lanes), lambda a, n: [a[0] + i < n[0] for i in range(lanes)], base, limit
        ),
        whole(f, "stepvector", Type(8, lanes), lambda: range(lanes)),
        whole(
            f, "experimental.get.vector.length", I32, lambda n: [min(n[0], 4)], limit, constants=["i32 4", "i1 false"]
        ),
    ]


def dependences(f):
    step, distance = f.rng.choice([1, 2, 4]), f.operand(I8, lambda: wrap(f.rng.randint(-12, 12), 8))
    other = f.emit(f"getelementptr i8, ptr %p, {distance}")
    meanings = {"war": lambda d, i: d <= 0 or step * i < d, "raw": lambda d, i: d == 0 or step * i < abs(d)}
    return [
        Value(
            f.emit(f"call <4 x i1> @llvm.loop.dependence.{name}.mask(ptr %p, ptr {other}, i64 {step})"),
            Type(1, 4),
            [[int(meaning(signed(row[0], 8), i)) for i in range(4)] for row in distance.rows],
        )
        for name, meaning in meanings.items()
    ]


def matrices(f):
    bits, (rows, inner, columns) = f.rng.choice([8, 32, 64]), (f.rng.randint(1, 3) for _ in "ric")
    x, y = f.operand(Type(bits, rows * inner)), f.operand(Type(bits, inner * columns))

    def product(a, b):
        cells = [(r, c) for c in range(columns) for r in range(rows)]
        return [sum(a[k * rows + r] * b[c * inner + k] for k in range(inner)) for r, c in cells]

    def transposed(a):
        return [x for r in range(rows) for x in a[r::rows]]

    shape = [f"i32 {rows}", f"i32 {inner}", f"i32 {columns}"]
    return [
        whole(f, "matrix.multiply", Type(bits, rows * columns), product, x, y, constants=shape),
        whole(f, "matrix.transpose", x.type, transposed, x, constants=shape[:2]),
    ]


def in_memory(f, type, change, emit):
    """A call that `emit` writes turns the elements of each row into `change(row, elements)`."""
    before = [[f.draw(type) for _ in range(8)] for _ in range(ROWS)]
    after = [[wrap(x, type.bits) for x in change(row, elements.copy())] for row, elements in enumerate(before)]
    padding = bytes(-len(f.before[0]) % 8)
    start = len(f.before[0]) + len(padding)
    for buffers, rows in [(f.before, before), (f.after, after)]:
        for buffer, data in zip(buffers, f.encode(type, rows), strict=True):
            buffer.extend(padding + data)
    f.lines.append(emit(f.emit(f"getelementptr i8, ptr %p, i32 {start}")))


def columns_in_memory(f):
    type, stride = Type(f.rng.choice([8, 32, 64])), f.operand(I64, lambda: f.rng.randint(2, 5))
    matrix, shape, pointers = f.operand(Type(type.bits, 4)), f"{stride}, i1 false, i32 2, i32 2", []

    def change(row, elements):
        at = stride.rows[row][0]
        elements[:2], elements[at : at + 2] = matrix.rows[row][:2], matrix.rows[row][2:]
        return elements

    def emit(pointer):
        pointers.append(pointer)
        return f"call void @llvm.matrix.column.major.store({matrix}, ptr {pointer}, {shape})"

    in_memory(f, type, change, emit)
    loaded = f.emit(f"call {matrix.type} @llvm.matrix.column.major.load(ptr {pointers[0]}, {shape})")
    return [Value(loaded, matrix.type, matrix.rows)]


def histograms(f):
    type = Type(f.rng.choice([8, 32, 64]))
    updates = {
        "add": operator.add,
        "uadd.sat": lambda a, b: saturate(a + b, type.bits, False),
        "umax": max,
        "umin": min,
    }
    for name, update in updates.items():
        indices, amount = f.operand(Type(32, 5), lambda: f.rng.randrange(3)), f.operand(type)
        mask = mask_for(f, indices.type)

        def change(row, elements, indices=indices, mask=mask, amount=amount, update=update):
            for at, on in zip(indices.rows[row], mask.rows[row], strict=True):
                elements[at] = update(elements[at], amount.rows[row][0]) if on else elements[at]
            return elements

        def emit(pointer, indices=indices, rest=f"{amount}, {mask}", name=name):
            pointers = f.emit(f"getelementptr {type}, ptr {pointer}, {indices}")
            return f"call void @llvm.experimental.vector.histogram.{name}(<5 x ptr> {pointers}, {rest})"

        in_memory(f, type, change, emit)
    return []


def patterns(f):
    type, count = Type(f.rng.choice([8, 16, 64, 128])), f.operand(I64, lambda: f.rng.randrange(8))
    value = f.operand(type)
    in_memory(
        f,
        type,
        lambda row, elements: value.rows[row] * count.rows[row][0] + elements[count.rows[row][0] :],
        lambda pointer: f"call void @llvm.experimental.memset.pattern(ptr {pointer}, {value}, {count}, i1 false)",
    )
    return []


def atomic_elements(f):
    unit = f.rng.choice([1, 2, 4])
    for verb in ["cpy", "move", "set"]:
        size, byte = f.operand(I32, lambda: unit * f.rng.randrange(5)), f.operand(I8)
        to, source = (4, 0) if verb == "cpy" else f.rng.sample(range(4), 2)

        def change(row, elements, size=size, byte=byte, to=to, source=source, verb=verb):
            count, filler = size.rows[row][0] // unit, int.from_bytes(bytes(byte.rows[row] * unit), "little")
            elements[to : to + count] = [filler] * count if verb == "set" else elements[source : source + count]
            return elements

        def emit(pointer, size=size, byte=byte, to=to, source=source, verb=verb):
            a, b = (
                f"ptr align {unit} {f.emit(f'getelementptr i8, ptr {pointer}, i32 {unit * n}')}" for n in (to, source)
            )
            arguments = f"{a}, {byte if verb == 'set' else b}, {size}, i32 {unit}"
            return f"call void @llvm.mem{verb}.element.unordered.atomic({arguments})"

        in_memory(f, Type(8 * unit), change, emit)
    return []


GROUPS = [fixed_point, clmul, parts, splices, interleaving, partial_sums, searches, counting, dependences, matrices]
GROUPS += [columns_in_memory, histograms, patterns, atomic_elements]
