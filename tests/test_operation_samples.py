"""The self-checking programs in samples/operations/, all model-written, with the directives of test_programs.py.

Without --sweep each runs on two of the main machines that suit it, which vary with the program.
"""

import random
import re

import pytest

from tests.harness.build import ROOT
from tests.harness.machines import MACHINES

SAMPLES = ROOT / "tests/samples/operations"


def directive(name, word):
    return " ".join(re.findall(rf"^\W+{word}: (.*?)(?: \*/)?$", (SAMPLES / name).read_text(), re.MULTILINE))


def suits(machine, name):
    """`machines: ...` lists the only machines that a program is for."""
    listed = directive(name, "machines").split() or [machine.name]
    return machine.name in listed and all(map(machine.supports, directive(name, "needs").split()))


def usual_machines(name):
    names = [machine.name for machine in MACHINES.values() if machine.main and suits(machine, name)]
    return random.Random(name).sample(names, min(2, len(names)))


def programs(machine, sweep):
    names = sorted(path.name for path in SAMPLES.iterdir() if path.suffix != ".h" and suits(machine, path.name))
    return [name for name in names if sweep or machine.name in usual_machines(name)]


@pytest.mark.cases(choose=programs)
def test_program(build, case):
    build.run(build.link(build.compile(SAMPLES / case, directive(case, "cflags"))))
