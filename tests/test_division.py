"""Division by constants, at the dividends where a reciprocal that is slightly off would show."""

import random

import pytest

from tests.generators.values import limits, wrap
from tests.harness.table import Table


def add_case(table, rng, machine, bits, known_bits, sign, divisor):
    """The dividend is extended from `known_bits`, which may allow a shorter reciprocal."""
    low, high = limits(known_bits, sign == "s")
    size, type = -(-bits // 8), f"i{bits}"
    body = [f"%wide = load i{8 * size}, ptr %p", f"%narrow = {cast(8 * size, known_bits, sign)} %wide to i{known_bits}"]
    body.append(f"%x = {cast(known_bits, bits, sign)} %narrow to {type}")
    for index, name in enumerate(["div", "rem"]):
        body += [
            f"%{name} = {sign}{name} {type} %x, {divisor}",
            f"%at{index} = getelementptr i128, ptr %p, i32 {index}",
        ]
        body += [f"%out{index} = {cast(bits, 128, sign)} %{name} to i128", f"store i128 %out{index}, ptr %at{index}"]
    multiples = [x // divisor * divisor for x in (low, high, 0, rng.randint(low, high), high - abs(divisor))]
    rows = []
    for x in {low, high, *(multiple + step for multiple in multiples for step in (-1, 0, 1, -divisor))}:
        quotient = abs(x) // abs(divisor) * (1 if (x < 0) == (divisor < 0) else -1)
        if low <= x <= high and quotient <= limits(bits, sign == "s")[1]:
            after = b"".join(wrap(y, 128).to_bytes(16, machine.byteorder) for y in (quotient, x - quotient * divisor))
            rows.append((str(x), wrap(x, 8 * size).to_bytes(size, machine.byteorder).ljust(32, b"\0"), after))
    table.add(f"{sign}div {type} by {divisor}", body, rows)


def cast(source, result, sign):
    name = "bitcast" if source == result else "trunc" if source > result else "sext" if sign == "s" else "zext"
    return f"{name} i{source}"


def seeds(machine, sweep):
    return range(10 if sweep else int(machine.main))


@pytest.mark.both_levels
@pytest.mark.cases(choose=seeds)
def test_division_by_constants(build, case):
    rng, table = random.Random(case), Table()
    for bits in [8, 16, 32, 64, 128, rng.randint(3, 127)]:
        for sign in "su":
            low, high = limits(bits, sign == "s")
            divisors = [1, 3, 7, 10, 14, 16, 641, -1, -7, -8, low, high, high // 2 + 2, rng.randint(low, high)]
            for divisor in [d for d in divisors if d and low <= d <= high]:
                add_case(table, rng, build.machine, bits, rng.choice([bits, bits, rng.randint(1, bits)]), sign, divisor)
    table.check(build)
