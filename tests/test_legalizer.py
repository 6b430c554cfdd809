"""Every operation, at random widths and vector shapes, against Python's integers."""

import random

import pytest

from tests.generators.function import Function
from tests.generators.operations import OPERATIONS
from tests.generators.values import Type
from tests.harness.machines import MACHINES
from tests.harness.table import Table


def random_type(rng):
    if rng.random() < 0.3:
        bits = rng.choice([1, 8, 16, 32, 64, rng.randint(2, 7), rng.randint(2, 70)])
        return Type(bits, rng.choice([1, 2, 2, 3, 4, 4, 5, 7, 8, 16 if bits <= 8 else 3]))
    edge = rng.choice([8, 16, 32, 64, 96, 128]) + rng.choice([-1, 0, 0, 0, 1])
    return Type(rng.choice([edge, edge, rng.randint(1, 32), rng.randint(33, 128), rng.randint(1, 300)]))


def module(seed, machine, sweep):
    """Each operation once. In a sweep, one of them gets a width of up to 1,024 bits, and one up to 4,096."""
    rng, table = random.Random(seed), Table()
    types = {name: random_type(rng) for name in OPERATIONS}
    if sweep:
        wide, widest = rng.sample(list(OPERATIONS), 2)
        types[wide], types[widest] = Type(rng.randint(300, 1024)), Type(rng.choice([4096, rng.randint(1025, 4095)]))
    for number, (name, type) in enumerate(types.items()):
        function = Function(rng, machine, f"helper{number}")
        function.observe(OPERATIONS[name](function, type))
        function.add_to(table, f"{name} from {type}")
    return table


def seeds(machine, sweep):
    first = 2 * list(MACHINES).index(machine.name)
    return range(200) if sweep else range(first, first + (2 if machine.main else 1))


@pytest.mark.cases(choose=seeds)
def test_random_operations(build, case, sweep):
    module(case, build.machine, sweep).check(build)
