"""The self-checking programs in programs/, all model-written. Exit status 0 is right.

A program that does not use check.h exits with the number of the check that failed. A comment line may say
`needs: ...` (see `Machine.supports`) or `cflags: ...`.
"""

import re

import pytest

from tests.harness.build import PROGRAMS

# What a variant machine runs without --sweep.
SAMPLE = {"globals.c", "calls.c", "floats.c", "threads.c"}
# And what the machines that outline run at -Oz.
SMALL = {"switches.c", "register-pressure.c"}


def directive(name, word):
    return " ".join(re.findall(rf"^\W+{word}: (.*?)(?: \*/)?$", (PROGRAMS / name).read_text(), re.MULTILINE))


def programs(machine, sweep):
    names = sorted(path.name for path in PROGRAMS.iterdir()) if sweep or machine.main else sorted(SAMPLE)
    return [name for name in names if all(map(machine.supports, directive(name, "needs").split()))]


@pytest.mark.cases(choose=programs)
def test_program(build, case):
    obj = build.compile(PROGRAMS / case, directive(case, "cflags"))
    build.run(build.link(obj, cxx=case.endswith(".cpp")))


def small_programs(machine, sweep):
    names = programs(machine, sweep) if machine.isa in ("riscv", "arm", "aarch64") or sweep else []
    return names if sweep else [name for name in names if machine.main and name in SMALL]


@pytest.mark.cases(choose=small_programs)
def test_program_at_oz(build, case):
    build.level = 2
    source = PROGRAMS / case
    if source.suffix == ".ll":
        source = build.write(case, re.sub(r"(?m)^(define .*\))(?= (#\d+ )?\{$)", r"\1 minsize", source.read_text()))
    obj = build.compile(source, f"-Oz {directive(case, 'cflags')}")
    build.run(build.link(obj, cxx=case.endswith(".cpp")))
