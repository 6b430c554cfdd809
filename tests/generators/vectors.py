"""What vectorisers write, beyond single operations: idioms, orderly shuffles and long chains."""

import math
import operator
from fractions import Fraction
from functools import partial, reduce

from tests.generators.function import ROWS, Value
from tests.generators.operations import ARITHMETIC, BITWISE, OPERATIONS, condition, float_type, intrinsic, reader
from tests.generators.values import Type, from_float, join, limits, signed, to_float, wrap

IDIOMS = {}
WIDTHS = [8, 16, 32, 64]


def idiom(*names):
    def register(build):
        IDIOMS.update({name: partial(build, name) for name in names})
        return build

    return register


def splat(type, number):
    lanes = [wrap(number, type.bits)] * type.count
    return Value(type.literal(lanes), type, [lanes] * ROWS)


def apply(f, name, a, b):
    """An operation of two sources, of which the second may be a number."""
    b, read = splat(a.type, b) if isinstance(b, int) else b, reader("s" if name == "ashr" else name, a.type.bits)
    if name[1:] in ("min", "max"):
        return f.compute(intrinsic(name, a.type, a, b), a.type, partial(min if "min" in name else max, key=read), a, b)
    shifts = {"shl": operator.lshift, "lshr": operator.rshift, "ashr": lambda x, n: read(x) >> n}
    return f.compute(f"{name} {a}, {b.name}", a.type, (ARITHMETIC | BITWISE | shifts)[name], a, b)


def absolute(f, a):
    return f.compute(intrinsic("abs", a.type, a, "i1 0"), a.type, lambda x: abs(signed(x, a.type.bits)), a)


def resized(f, a, bits, is_signed=False):
    if bits >= a.type.bits:
        return a if bits == a.type.bits else f.extend(a, bits, is_signed)
    return f.compute(f"trunc {a} to {a.type.of_integers(bits)}", a.type.of_integers(bits), lambda x: x, a)


def picked(f, a, b, picks):
    """A pick of None gives poison, which nothing may observe."""
    mask = ", ".join(f"i32 {'poison' if pick is None else pick}" for pick in picks)
    rows = [[(x + y)[pick or 0] for pick in picks] for x, y in zip(a.rows, (b or a).rows, strict=True)]
    name = f.emit(f"shufflevector {a}, {b or f'{a.type} poison'}, <{len(picks)} x i32> <{mask}>")
    return Value(name, Type(a.type.bits, len(picks), a.type.is_float), rows)


def plain(f, type):
    type = type.of_integers(f.rng.choice(WIDTHS))
    return float_type(f, type) if f.rng.random() < 0.25 else type


@idiom(*(f"chain {number}" for number in range(12)))
def chain(_, f, type):
    """Narrow sources, extended and then combined at random, so that every range and width meets every other."""
    rng, bits = f.rng, f.rng.choice([16, 32, 32, 64, type.bits])
    wide = type.of_integers(bits)

    def leaf():
        source = condition(f, type.of_integers(rng.choice(WIDTHS))) if rng.random() < 0.15 else None
        return resized(
            f, source or f.operand(type.of_integers(rng.choice([8, 8, 16, 32])), constant=0), bits, rng.random() < 0.5
        )

    values = [leaf() for _ in range(3)]
    for _ in range(rng.randint(2, 6)):
        a, b = (
            rng.choice(values[-3:]),
            rng.choice([*values, rng.choice([0, 1, 3, 7, 17, -1, 127, 128, 255, 256, -128, 65535])]),
        )
        name = rng.choice(
            [*ARITHMETIC, *ARITHMETIC, *BITWISE, "smin", "smax", "umin", "umax", "shift", "shift", "abs", "select"]
        )
        if name == "shift":
            values.append(
                apply(f, rng.choice(["shl", "lshr", "ashr"]), a, rng.choice([1, 7, 8, rng.randrange(bits)]) % bits)
            )
        elif name == "abs":
            values.append(absolute(f, a))
        elif name == "select":
            other, sign = splat(wide, b) if isinstance(b, int) else b, rng.choice("su")
            less = lambda x, y, read=reader(sign, bits): read(x) < read(y)  # noqa: B008, E731
            test = f.compute(f"icmp {sign}lt {a}, {other.name}", wide.of_integers(1), less, a, other)
            x, y = rng.choice(values), rng.choice(values)
            values.append(f.compute(f"select {test}, {x}, {y}", wide, lambda on, x, y: x if on else y, test, x, y))
        else:
            values.append(apply(f, name, a, b))
    kind = rng.choice(["add", "xor", "smax", "umax", "umin", "smin"])
    step = (ARITHMETIC | BITWISE).get(kind) or partial(min if "min" in kind else max, key=reader(kind, bits))
    rows = [[wrap(reduce(step, row), bits)] for row in values[-2].rows]
    if rng.random() < 0.4:
        f.observe(Value(f.emit(intrinsic(f"vector.reduce.{kind}", wide.lane, values[-2])), wide.lane, rows))
    return resized(f, values[-1], rng.choice([bits, bits, *WIDTHS]), rng.random() < 0.5)


@idiom("product", "accumulate", "distance", "average", "rounding average", "high half", "shift and round", "saturate")
def widening(name, f, type):
    rng, bits, is_signed = f.rng, f.rng.choice(WIDTHS[:3]), f.rng.random() < 0.5
    wide, shift = type.of_integers(2 * bits), rng.choice(["lshr", "ashr"])
    a, b = (f.extend(f.operand(type.of_integers(bits), constant=0), wide.bits, is_signed) for _ in "ab")
    c, amount = f.operand(wide, constant=0), rng.randint(1, bits)
    if name in ("product", "accumulate", "distance"):
        factor = rng.choice([b, b, *(edge + step for edge in limits(bits, is_signed) for step in (-1, 0, 1))])
        term = absolute(f, apply(f, "sub", a, b)) if name == "distance" else apply(f, "mul", a, factor)
        return term if name == "product" else apply(f, rng.choice(["add", "sub"]), c, term)
    if name == "saturate":
        low, high = limits(bits, is_signed)
        value = rng.choice([c, apply(f, shift, c, amount)])
        steps = rng.choice([["smax", "smin"], ["smin", "smax"], ["smax", "umin"], ["umin"]])
        for step in steps:
            value = apply(f, step, value, low if step == "smax" else high + (rng.random() < 0.1))
    elif name == "shift and round":
        value = apply(f, shift, apply(f, "add", c, (1 << amount - 1) + (rng.random() < 0.2)), amount)
    elif name == "high half":
        value = apply(f, shift, apply(f, rng.choice(["add", "sub"]), c, f.operand(wide, constant=0)), bits)
    else:
        value = apply(f, shift, apply(f, "add", a if name == "average" else apply(f, "add", a, 1), b), 1)
    return resized(f, value, bits)


@idiom("zip", "unzip", "transpose", "slide", "reverse groups", "broadcast", "blend", "nearly in place", "with holes")
def orderly(name, f, type):
    rng, type = f.rng, plain(f, type)
    a, b, n, part = f.operand(type, constant=0.05), f.operand(type), type.count, rng.randrange(2)
    start, group = rng.randrange(n), rng.choice([2, 4, 8])
    rule = {
        "zip": lambda at: part * n // 2 + at // 2 + at % 2 * n,
        "unzip": lambda at: 2 * at + part,
        "transpose": lambda at: (at & ~1) + part + at % 2 * n,
        "slide": lambda at: start + at,
        "reverse groups": lambda at: at ^ group - 1,
        "broadcast": lambda at: start,
        "blend": lambda at: at + n * rng.randrange(2),
    }.get(name, lambda at: rng.randrange(2 * n) if rng.random() < 0.2 else at)
    step, turn, period = rng.choice([1, 1, 2]), rng.choice([0, 0, n]), rng.choice([n, 2 * n, 2 * n])
    picks = [(rule(at // step) * step + at % step + turn) % period for at in range(n)]
    if name != "with holes":
        return picked(f, a, b, picks)
    kept = [at for at in range(n) if at == start or rng.random() < 0.6]
    return picked(f, picked(f, a, b, [pick if at in kept else None for at, pick in enumerate(picks)]), None, kept)


def records(f, type):
    type, factor = plain(f, type), f.rng.randint(2, 5)
    count = f.rng.choice([64, 128, 256, 96]) // type.bits
    return Type(type.bits, count, type.is_float), Type(type.bits, count * factor, type.is_float), factor


@idiom("interleaved load", "interleaved load with a gap")
def deal(name, f, type):
    _, whole, factor = records(f, type)
    gap = name.endswith("gap")
    whole = Type(whole.bits, whole.lanes - gap, whole.is_float)
    rows = [[f.draw(whole) for _ in range(whole.count)] for _ in range(ROWS)]
    pointer, align = f.reserve(*[f.encode(whole, rows)] * 2)
    loaded = Value(f.emit(f"load {whole}, ptr {pointer}, {align}"), whole, rows)
    fields = [picked(f, loaded, None, range(at, whole.count, factor)) for at in range(factor - gap)]
    for each in fields[1:]:
        f.observe(each)
    return fields[0]


@idiom("interleaved store")
def gather_fields(_, f, type):
    field, _, factor = records(f, type)
    fields, n = [f.operand(field, constant=0.15) for _ in range(factor)], field.count
    whole = fields[0]
    for each in fields[1:]:
        padded = picked(f, each, None, [at if at < n else None for at in range(whole.type.count)])
        whole = picked(f, whole, padded, range(whole.type.count + n))
    return picked(f, whole, None, [part * n + at for at in range(n) for part in range(factor)])


@idiom("build")
def from_scalars(_, f, type):
    type = f.rng.choice([type, plain(f, type)])
    result, other = f.operand(type, constant=0.5), f.operand(type, constant=0)
    scalars = [f.operand(type.lane) for _ in range(3)]
    for at in f.rng.sample(range(type.count), f.rng.choice([type.count, f.rng.randint(1, type.count)])):
        index = f.rng.randrange(type.count)
        taken = Value(f.emit(f"extractelement {other}, i32 {index}"), type.lane, [[row[index]] for row in other.rows])
        lane = f.rng.choice([*scalars, taken])
        rows = [row[:at] + new + row[at + 1 :] for row, new in zip(result.rows, lane.rows, strict=True)]
        result = Value(f.emit(f"insertelement {result}, {lane}, i32 {at}"), type, rows)
    return result


@idiom("constant", "another constant")
def immediate(_, f, type):
    rng, type = f.rng, type.of_integers(f.rng.choice(WIDTHS))
    byte, shift = rng.getrandbits(8), rng.randrange(0, type.bits, 8)
    floats = from_float(rng.randint(-31, 31) / 2 ** rng.randrange(8), max(type.bits, 32))
    bytes = join([rng.choice([0, 255]) for _ in range(8)], 8, "little")
    number = rng.choice([byte << shift, (byte + 1 << shift) - 1, floats, bytes])
    return apply(f, "add", f.operand(type, constant=0), number ^ rng.choice([0, 0, -1]))


@idiom("udiv by one constant", "sdiv by one constant", "urem by one constant", "srem by one constant")
def divide(name, f, type):
    type = type.of_integers(f.rng.choice(WIDTHS))
    read, a = reader(name, type.bits), f.operand(type, constant=0)
    divisor = read(wrap(f.rng.choice([2, 3, 7, 10, 64, -3, -8, f.draw(type)]), type.bits))
    divisor = 5 if divisor in (0, -1) else divisor

    def meaning(x):
        quotient = int(Fraction(read(x), divisor))
        return quotient if "div" in name else read(x) - quotient * divisor

    return f.compute(f"{name[:4]} {a}, {splat(type, divisor).name}", type, meaning, a)


@idiom("mask to bits")
def mask_bits(_, f, type):
    mask, bits = condition(f, type), Type(type.count)
    return Value(f.emit(f"bitcast {mask} to {bits}"), bits, [[join(row, 1, f.machine.byteorder)] for row in mask.rows])


def small_floats(f, type):
    """Whose sums and products are exact."""
    return f.operand(
        type, lambda: from_float(f.rng.choice([-1, 1]) * f.rng.randint(1, 400) / 4, type.bits), constant=0.1
    )


def on_floats(f, instruction, meaning, *operands):
    type = operands[0].type
    exact = lambda *lanes: from_float(meaning(*(to_float(x, type.bits) for x in lanes)), type.bits)  # noqa: E731
    return f.compute(instruction, type, exact, *operands)


@idiom("floor", "ceil", "trunc", "roundeven", "minnum", "maxnum", "minimum", "maximum", "fma", "fmuladd", "scaled")
def floating(name, f, type):
    type = float_type(f, type)
    a, b, c = (small_floats(f, type) for _ in "abc")
    if name == "scaled":
        scale = splat(type, from_float(f.rng.choice([0.5, 1, 2, 6, 256]), type.bits))
        product, result = on_floats(f, f"fmul {a}, {scale.name}", operator.mul, a, scale), type.of_integers(type.bits)
        return f.compute(f"fptosi {product} to {result}", result, lambda x: int(to_float(x, type.bits)), product)
    if name.startswith("fm"):
        b = picked(f, b, None, [f.rng.randrange(type.count)] * type.count) if f.rng.random() < 0.5 else b
        a = on_floats(f, f"fneg {a}", operator.neg, a) if f.rng.random() < 0.5 else a
        return on_floats(f, intrinsic(name, type, a, b, c), lambda x, y, z: x * y + z, a, b, c)
    if name.startswith("m"):
        return on_floats(f, intrinsic(name, type, a, b), min if "min" in name else max, a, b)
    whole = round if name == "roundeven" else getattr(math, name)
    return on_floats(f, intrinsic(name, type, a), lambda x: math.copysign(whole(x), x), a)


@idiom("vector.reduce.fadd", "vector.reduce.fmax", "vector.reduce.fminimum")
def float_reduction(name, f, type):
    type = float_type(f, type)
    a, total = small_floats(f, type), sum if name.endswith("add") else max if name.endswith("max") else min
    rows = [[from_float(total(to_float(x, type.bits) for x in row), type.bits)] for row in a.rows]
    call = intrinsic(name, type.lane, *[f"{type.lane} -0.0"] * (total is sum), a, overloads=[type])
    return Value(f.emit(call.replace("call", f.rng.choice(["call", "call reassoc"]))), type.lane, rows)


@idiom("pressure")
def pressure(_, f, type):
    """More vectors than registers, alive across a call."""
    types = [Type(bits, max(f.rng.choice([32, 64, 128]) // bits, 1)) for bits in f.rng.choices(WIDTHS, k=36)]
    values = [apply(f, "add", f.operand(each, constant=0), 1) for each in types]
    OPERATIONS["call"](f, Type(32, 4))
    for value in values[1:]:
        f.observe(value)
    return values[0]
