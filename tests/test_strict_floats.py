"""Constrained floating point in every rounding mode: results and exceptions, against exact fractions."""

import math
import operator
import random
from fractions import Fraction

import pytest

from tests.generators.values import limits, random_integer, signed, wrap
from tests.harness.table import Table
from tests.test_float_formats import BFLOAT, DOUBLE, FLOAT, FP128, HALF, Format, Integer, formats_of, is_nan

ROWS = 40
SLOT = 32
ZERO, NEAREST, UP, DOWN, AWAY = range(5)
MODES = ["towardzero", "tonearest", "upward", "downward", "tonearestaway"]
# The bits of invalid, divide by zero, overflow, underflow and inexact, from each ISA's manual.
FLAG_BITS = {"riscv": (4, 3, 2, 1, 0), "arm": (0, 1, 2, 3, 4), "mips": (6, 5, 4, 3, 2), "powerpc": (29, 26, 28, 27, 25)}
FLAG_BITS["x86"] = (0, 2, 3, 4, 5)
FLAG_BITS["aarch64"] = FLAG_BITS["arm"]
DYNAMIC, STRICT = 'metadata !"round.dynamic"', 'metadata !"fpexcept.strict"'


def has_unit(machine):
    return not ("soft" in machine.name + machine.llc or machine.name in ("riscv64-no-m", "riscv32-no-a"))


def modes_of(machine):
    return [ZERO, NEAREST, UP, DOWN] if has_unit(machine) else [NEAREST]


def rounded(format, value, mode, negative=False):
    """The bits, and the exceptions as letters of "vzoux"; None where ISAs differ on whether the value is tiny."""
    if is_nan(value) or value in (0, math.inf, -math.inf):
        return format.encode(value, negative), ""
    size = abs(Fraction(value))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), 1 - format.bias)
    kept, rest = divmod(size / Fraction(2) ** (exponent - format.fraction), 1)
    outward = mode == (DOWN if value < 0 else UP)
    up = {NEAREST: 2 * rest > 1 or (2 * rest == 1 and kept % 2), AWAY: 2 * rest >= 1}.get(mode, outward and rest > 0)
    below, sign = kept + (exponent + format.bias - 1 << format.fraction), format.sign * (value < 0)
    if below + up >= format.infinity:
        return sign | format.infinity - (mode not in (NEAREST, AWAY) and not outward), "ox"
    is_tiny = below < 1 << format.fraction
    return sign | below + up, None if is_tiny and below + up == 1 << format.fraction else ("x" + "u" * is_tiny) * (
        rest > 0
    )


def nans(machine, format):
    """A quiet and a signalling one. Before release 6, MIPS has them the other way round."""
    pair = [format.infinity | 3 << format.fraction - 2, format.infinity | 1 << format.fraction - 2]
    return pair[::-1] if machine.isa == "mips" and "r6" not in machine.name else pair


def finite(rng, format, near=None):
    while True:
        x = format.draw(rng, near)
        if x & ~format.sign < format.infinity:
            return x


def call(result, name, sources, *metadata):
    operands = [f"{type} %x{index}" for index, type in enumerate(sources)]
    return f"call {result} @llvm.experimental.constrained.{name}({', '.join([*operands, *metadata, STRICT])})"


def arithmetic(rng, machine, format):
    meanings = {"fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul, "fdiv": operator.truediv}
    if format.bits <= 16:  # the others may be the C library's
        meanings["fma"] = lambda x, y, z: x * y + z
    for name, meaning in meanings.items():
        sources, rows = [format] * (3 if name == "fma" else 2), []
        for _ in range(ROWS):
            xs, mode = [finite(rng, format) for _ in sources], rng.choice(modes_of(machine))
            if all(x & ~format.sign for x in xs):
                rows.append((mode, xs, *rounded(format, meaning(*map(format.decode, xs)), mode, mode == DOWN)))
        if name == "fdiv":
            rows += [(NEAREST, [0, 0], wrap(-1, format.bits), "v"), (NEAREST, [1, 0], format.infinity, "z")]
        yield call(format, name, sources, DYNAMIC), sources, format, rows


def comparisons(rng, machine, format):
    quiet, signalling = nans(machine, format)
    pool = [0, format.sign, finite(rng, format), quiet, signalling]
    for kind in ["fcmp", "fcmps"]:
        for predicate in "oeq one olt ole ogt oge ord ueq une ult ule ugt uge uno".split():  # noqa: SIM905
            rows = []
            for xs in [[x, y] for x in pool for y in pool]:
                a, b = map(format.decode, xs)
                unordered = is_nan(a) or is_nan(b)
                ordered = predicate == "ord" or (
                    predicate not in ("uno", "ord") and getattr(operator, predicate[1:])(a, b)
                )
                raises = unordered if kind == "fcmps" else signalling in xs
                rows.append((NEAREST, xs, int(predicate[0] == "u" if unordered else ordered), "v" * raises))
            yield call("i1", kind, [format] * 2, f'metadata !"{predicate}"'), [format] * 2, Integer(1), rows


def extremes(rng, machine, format):
    pool = [format.sign | 5, 3, format.infinity, nans(machine, format)[0]]
    for name in ["minnum", "maxnum", "minimum", "maximum"]:
        rows = []
        for xs in [[x, y] for x in pool for y in pool]:
            numbers = sorted([x for x in xs if x != pool[-1]], key=format.decode, reverse=name[1] == "a")
            wanted = numbers[0] if len(numbers) > (not name.endswith("num")) else wrap(-1, format.bits)
            rows.append((NEAREST, xs, wanted, ""))
        yield call(format, name, [format] * 2), [format] * 2, format, rows


def between_formats(rng, machine, format):
    for wider in [other for other in formats_of(machine) if other.bits > format.bits]:
        for name, source, result in [("fpext", format, wider), ("fptrunc", wider, format)]:
            rows = []
            for x in [0, source.sign, source.infinity, *(finite(rng, source, format) for _ in range(ROWS))]:
                mode = rng.choice(modes_of(machine))
                rows.append((mode, [x], *rounded(result, source.decode(x), mode, x >= source.sign)))
            for nan, flags in zip(nans(machine, source), ["", "v"], strict=True):
                rows.append((NEAREST, [nan], wrap(-1, result.bits), flags))
            yield call(result, name, [source], *[DYNAMIC] * (name == "fptrunc")), [source], result, rows
        for mode, spelling in enumerate(MODES):
            drawn = [wider.draw(rng, format) for _ in range(ROWS)]
            rows = [(NEAREST, [x], rounded(format, wider.decode(x), mode, x >= wider.sign)[0], "") for x in drawn]
            instruction = f'call {format} @llvm.fptrunc.round({wider} %x0, metadata !"round.{spelling}")'
            yield instruction, [wider], format, rows


def with_integers(rng, machine, format):
    for type in [Integer(16), Integer(32), Integer(64)]:
        for sign in "su":
            rows = []
            for x in [0, *(random_integer(rng, type.bits) for _ in range(ROWS))]:
                mode = rng.choice(modes_of(machine))
                rows.append((mode, [x], *rounded(format, signed(x, type.bits) if sign == "s" else x, mode)))
            yield call(format, f"{sign}itofp", [type], DYNAMIC), [type], format, rows
            low, high = limits(type.bits, sign == "s")
            drawn = [row[2] ^ rng.getrandbits(1) for row in rows] + [finite(rng, format) for _ in range(ROWS)]
            values = [(x, format.decode(x)) for x in drawn if x & ~format.sign < format.infinity]
            rows = [
                (rng.choice(modes_of(machine)), [x], wrap(int(value), type.bits), "x" * (value != int(value)))
                for x, value in values
                if low <= int(value) <= high
            ]
            yield call(type, f"fpto{sign}i", [format]), [format], type, rows


def static_modes(rng, machine, format):
    for mode in modes_of(machine):
        pairs = [[finite(rng, format) | 1 for _ in "xy"] for _ in range(8)]
        rows = [(NEAREST, xs, *rounded(format, format.decode(xs[0]) / format.decode(xs[1]), mode)) for xs in pairs]
        yield call(format, "fdiv", [format] * 2, f'metadata !"round.{MODES[mode]}"'), [format] * 2, format, rows


def add_case(table, machine, instruction, sources, result, rows):
    """The buffer holds the mode, then the exceptions, and in the later slots the result and the operands."""
    body = [f"%at{index} = getelementptr i8, ptr %p, i32 {SLOT * index}" for index in range(len(sources) + 2)]
    body += [f"%x{index} = load {type}, ptr %at{index + 2}, align 8" for index, type in enumerate(sources)]
    bits = dict(zip("vzoux", FLAG_BITS[machine.isa], strict=True))
    if has_unit(machine):
        body += ["%mode = load i32, ptr %p", "call void @llvm.reset.fpenv()", "call void @llvm.set.rounding(i32 %mode)"]
    body.append(f"%r = {instruction}")
    if has_unit(machine):
        body += [
            "%all = call i32 @llvm.get.fpenv.i32()",
            f"%flags = and i32 %all, {sum(1 << b for b in bits.values())}",
        ]
        body += ["%out.flags = getelementptr i8, ptr %p, i32 4", "store i32 %flags, ptr %out.flags"]
    body += ["%after = call i32 @llvm.get.rounding()", "store i32 %after, ptr %p", "call void @llvm.reset.fpmode()"]
    whole = Integer(max(result.bits, 8))
    if isinstance(result, Format):
        body += [f"%bits = bitcast {result} %r to {whole}", f"%size = and {whole} %bits, {result.sign - 1}"]
        body += [
            f"%nan = icmp ugt {whole} %size, {result.infinity}",
            f"%out = select i1 %nan, {whole} -1, {whole} %bits",
        ]
    else:
        body.append(f"%out = {'bitcast' if whole == result else 'zext'} {result} %r to {whole}")
    body.append(f"store {whole} %out, ptr %at1, align 8")

    def encoded(x, size):
        return x.to_bytes(size // 8, machine.byteorder)

    def buffer(mode, flags, wanted, operands):
        slots = [encoded(mode, 32) + encoded(flags, 32), encoded(wanted, whole.bits)]
        slots += [encoded(x, type.bits) for x, type in zip(operands, sources, strict=True)]
        return b"".join(slot.ljust(SLOT, b"\0") for slot in slots)

    buffers = []
    for mode, operands, wanted, raised in rows:
        if raised is not None:
            flags = sum(1 << bits[letter] for letter in raised) * has_unit(machine)
            note = f"{MODES[mode]} {' '.join(map(hex, operands))}"
            buffers.append((note, buffer(mode, 0, 0, operands), buffer(mode, flags, wanted, operands)))
    table.add(instruction, body, buffers)


def chosen_formats(machine, sweep):
    usual = {"riscv64": [FP128], "riscv32": [FLOAT], "mips": [DOUBLE], "powerpc": [HALF], "arm": [BFLOAT]}
    return formats_of(machine) if sweep else usual.get(machine.name, [])


@pytest.mark.cases(choose=chosen_formats)
def test_results_and_exceptions(build, case):
    rng, table = random.Random(f"{build.machine}{case}"), Table()
    for group in [arithmetic, comparisons, extremes, between_formats, with_integers, static_modes]:
        for instruction, sources, result, rows in group(rng, build.machine, case):
            add_case(table, build.machine, instruction, sources, result, rows)
    table.check(build)
