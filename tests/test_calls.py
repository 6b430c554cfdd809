"""Calls to and from code that GCC compiled, over generated signatures."""

import pytest

from tests.generators.signatures import program
from tests.harness.machines import MACHINES


def seeds(machine, sweep):
    return range(20) if sweep else [list(MACHINES).index(machine.name)]


@pytest.mark.both_levels
@pytest.mark.cases(choose=seeds)
def test_calls_to_and_from_gcc(build, case, sweep):
    source = build.write("calls.c", program(case, build.machine, 30 if sweep or build.machine.main else 15))
    ours = build.compile(source, "-DSELF=ours -DPEER=gcc")
    # GCC's optimised code relies on the extension of narrow arguments, and on callee-saved registers.
    theirs = build.compile_with_gcc(source, "-Og -Wno-psabi -DSELF=gcc -DPEER=ours -DMAIN")
    build.run(build.link(ours, theirs))
