"""Half, bfloat and fp128, and the float operations that are lowered to integer code, against exact fractions."""

import math
import operator
import random
from dataclasses import dataclass
from fractions import Fraction

import pytest

from tests.generators.values import limits, random_integer, signed, wrap
from tests.harness.table import Table

ROWS = 60
SLOT = 48  # bytes for each operand and the result


@dataclass(frozen=True)
class Integer:
    bits: int

    def __str__(self):
        return f"i{self.bits}"


@dataclass(frozen=True)
class Format:
    name: str
    suffix: str
    bits: int
    fraction: int

    def __str__(self):
        return self.name

    @property
    def sign(self):
        return 1 << (self.bits - 1)

    @property
    def infinity(self):
        return self.sign - (1 << self.fraction)

    @property
    def bias(self):
        return self.infinity >> (self.fraction + 1)

    def decode(self, x):
        magnitude, sign = x & ~self.sign, -1 if x & self.sign else 1
        if magnitude >= self.infinity:
            return math.nan if magnitude > self.infinity else sign * math.inf
        below = max((magnitude >> self.fraction) - 1, 0)
        return sign * (magnitude - (below << self.fraction)) * Fraction(2) ** (below + 1 - self.bias - self.fraction)

    def encode(self, value, negative=False):
        """The nearest, ties to even; all ones for a NaN. `negative` gives zero its sign."""
        if is_nan(value):
            return wrap(-1, self.bits)
        sign, value = self.sign * (value < 0 or (value == 0 and negative)), abs(value)
        if value in (0, math.inf):
            return sign | (self.infinity if value else 0)
        value = Fraction(value)
        exponent = value.numerator.bit_length() - value.denominator.bit_length()
        exponent = max(exponent - (value < Fraction(2) ** exponent), 1 - self.bias)
        significand = round(value / Fraction(2) ** (exponent - self.fraction))
        return sign | min(significand + (exponent + self.bias - 1 << self.fraction), self.infinity)

    def draw(self, rng, near=None):
        """Leans towards the edges of the format `near`, and to ties when rounding to it."""
        near = near or self
        edges = [0, 1, 1 << near.fraction, near.bias << near.fraction, near.infinity]
        x = rng.choice([rng.choice(edges) + rng.choice([-1, 0, 0, 1]), rng.getrandbits(near.bits - 1)])
        x = min(max(x, 0), near.infinity)
        if near.bits < self.bits and x < near.infinity:
            step = near.decode(x) - near.decode(x - 1) if x else near.decode(1)
            x = max(self.encode(near.decode(x) + rng.choice([0, step / 2])) + rng.choice([-1, 0, 0, 1]), 0)
        elif near is not self or rng.random() < 0.1:
            x = rng.choice([self.infinity, self.infinity + 1, self.sign - 1, rng.getrandbits(self.bits - 1)])
        return x | rng.choice([0, self.sign])


HALF, BFLOAT = Format("half", "f16", 16, 10), Format("bfloat", "bf16", 16, 7)
FLOAT, DOUBLE, FP128 = (
    Format("float", "f32", 32, 23),
    Format("double", "f64", 64, 52),
    Format("fp128", "f128", 128, 112),
)


def is_nan(value):
    return isinstance(value, float) and math.isnan(value)


def add_case(table, machine, instruction, sources, result, rows):
    """`instruction` reads %0 and %1. Each row holds the operands' bits, then the result's."""
    body = []
    for index, type in enumerate(sources):
        body += [f"%at{index} = getelementptr i8, ptr %p, i32 {SLOT * (index + 1)}"]
        body += [f"%x{index} = load {type}, ptr %at{index}, align 8"]
    body.append(f"%r = {instruction.replace('%', '%x')}")
    whole = Integer(-(-result.bits // 8) * 8)
    if isinstance(result, Format):
        body += [f"%bits = bitcast {result} %r to {whole}", f"%size = and {whole} %bits, {result.sign - 1}"]
        body += [
            f"%nan = icmp ugt {whole} %size, {result.infinity}",
            f"%out = select i1 %nan, {whole} -1, {whole} %bits",
        ]
    else:
        body.append(f"%out = {'bitcast' if whole == result else 'zext'} {result} %r to {whole}")
    body.append(f"store {whole} %out, ptr %p, align 8")

    def slot(x, type):
        return x.to_bytes(type.bits // 8, machine.byteorder).ljust(SLOT, b"\0")

    buffers = []
    for *operands, wanted in rows:
        given = b"".join(map(slot, operands, sources))
        buffers.append((" ".join(map(hex, operands)), bytes(SLOT) + given, slot(wanted, whole) + given))
    table.add(instruction, body, buffers)


def between_formats(rng, format, others):
    for other in others:
        if other.bits > format.bits:
            for name, source, result in [("fpext", format, other), ("fptrunc", other, format)]:
                drawn = [source.draw(rng, format) for _ in range(ROWS)]
                rows = [(x, result.encode(source.decode(x), x >= source.sign)) for x in drawn]
                yield f"{name} {source} %0 to {result}", [source], result, rows


def with_integers(rng, format, _):
    for type in [
        Integer(8),
        Integer(32),
        Integer(64),
        Integer(rng.choice([24, 72, 128])),
        Integer(rng.choice([136, 264])),
    ]:
        for sign in "su":
            low, high = limits(type.bits, sign == "s")
            numbers = [random_integer(rng, type.bits) for _ in range(ROWS)]
            rows = [(x, format.encode(signed(x, type.bits) if sign == "s" else x)) for x in numbers]
            yield f"{sign}itofp {type} %0 to {format}", [type], format, rows
            drawn = [y for _, y in rows] + [format.draw(rng) for _ in range(ROWS)]
            values = [(x, 0 if is_nan(format.decode(x)) else format.decode(x)) for x in drawn]
            rows = [(x, wrap(int(max(low, min(high, value))), type.bits)) for x, value in values]
            yield f"call {type} @llvm.fpto{sign}i.sat.{type}.{format.suffix}({format} %0)", [format], type, rows


def arithmetic(rng, format, _):
    for name, meaning in [
        ("fadd", operator.add),
        ("fsub", operator.sub),
        ("fmul", operator.mul),
        ("fdiv", operator.truediv),
    ]:
        pairs = [(format.draw(rng), format.draw(rng)) for _ in range(ROWS)]
        pairs = [pair for pair in pairs if all(0 < x & ~format.sign < format.infinity for x in pair)]
        rows = [(x, y, format.encode(meaning(format.decode(x), format.decode(y)))) for x, y in pairs]
        yield f"{name} {format} %0, %1", [format] * 2, format, rows


def ordering(rng, format, _):
    pool = [0, format.sign, format.infinity, format.sign - 1, *(format.draw(rng) for _ in range(4))]
    pool = [x | 1 << (format.fraction - 1) if is_nan(format.decode(x)) else x for x in pool]
    pairs = [(x, y) for x in pool for y in pool]
    for name in ["minimum", "maximum", "minimumnum", "maximumnum"]:
        rows = []
        for pair in pairs:
            numbers = [x for x in pair if not is_nan(format.decode(x))]
            ordered = sorted(numbers, key=lambda x: (format.decode(x), x < format.sign), reverse=name[1] == "a")
            rows.append((*pair, ordered[0] if len(numbers) > (name[-3:] != "num") else format.encode(math.nan)))
        yield f"call {format} @llvm.{name}.{format.suffix}({format} %0, {format} %1)", [format] * 2, format, rows
    for name in ["eq", "ne", "lt", "le", "gt", "ge"]:
        for kind in "ou":
            rows = []
            for x, y in pairs:
                a, b = format.decode(x), format.decode(y)
                rows.append((x, y, int(kind == "u" if is_nan(a) or is_nan(b) else getattr(operator, name)(a, b))))
            yield f"fcmp {kind}{name} {format} %0, %1", [format] * 2, Integer(1), rows


def classes(rng, format, _):
    def class_of(x):
        magnitude = x & ~format.sign
        if magnitude > format.infinity:
            return magnitude >> (format.fraction - 1) & 1
        rank = (magnitude > 0) + (magnitude >> format.fraction > 0) + (magnitude == format.infinity)
        return 5 - rank if x & format.sign else 6 + rank

    for mask in [3, 0x204, 0x1F8, 0x60, *(rng.getrandbits(10) for _ in range(4))]:
        rows = [(x, mask >> class_of(x) & 1) for x in [format.draw(rng) for _ in range(ROWS)]]
        yield f"call i1 @llvm.is.fpclass.{format.suffix}({format} %0, i32 {mask})", [format], Integer(1), rows


def formats_of(machine):
    return [HALF, BFLOAT, FLOAT, DOUBLE, *[FP128] * machine.supports("fp128")]


def chosen_formats(machine, sweep):
    formats = formats_of(machine)
    return (
        formats if sweep else [HALF, formats[1 + sum(machine.name.encode()) % (len(formats) - 1)]][not machine.main :]
    )


@pytest.mark.cases(choose=chosen_formats)
def test_format(build, case):
    rng, table = random.Random(f"{build.machine}{case}"), Table()
    for group in [between_formats, with_integers, arithmetic, ordering, classes]:
        for instruction, sources, result, rows in group(rng, case, formats_of(build.machine)):
            add_case(table, build.machine, instruction, sources, result, rows)
    table.check(build)
