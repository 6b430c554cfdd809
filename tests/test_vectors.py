"""Every operation and idiom on vectors of 1 to 70 lanes, against Python, on the machines that have a vector unit."""

import random

import pytest

from tests.generators.function import Function
from tests.generators.operations import OPERATIONS
from tests.generators.values import Type
from tests.generators.vectors import IDIOMS, WIDTHS
from tests.harness.table import Table

UNITS = ("aarch64", "x86_64", "powerpc64le")
# A seed for each, without --sweep.
USUAL = ["aarch64", "aarch64", "x86_64", "x86_64-v3", "arm-neon", "thumb-neon", "powerpc64le"]


def random_vector(rng):
    bits = rng.choice([*WIDTHS, *WIDTHS, *WIDTHS, 1, rng.randint(2, 70)])
    whole_registers = max(rng.choice([32, 64, 128, 128, 256, 512]) // max(bits, 8), 1)
    return Type(bits, rng.choice([whole_registers] * 4 + [rng.randint(1, 9), rng.randint(1, 20), rng.randint(1, 70)]))


def random_table(seed, machine):
    rng, table = random.Random(seed), Table()
    for number, (name, operation) in enumerate((OPERATIONS | IDIOMS).items()):
        function, type = Function(rng, machine, f"helper{number}"), random_vector(rng)
        function.observe(operation(function, type))
        function.add_to(table, f"{name} from {type}")
    return table


def seeds(machine, sweep):
    if sweep:
        return range(60 * (machine.triple.startswith(UNITS) or machine.name in USUAL))
    return [at for at, name in enumerate(USUAL) if name == machine.name]


@pytest.mark.cases(choose=seeds)
def test_random_vectors(build, case):
    random_table(case, build.machine).check(build)
