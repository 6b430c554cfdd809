"""C++ exceptions by setjmp and longjmp, on a real runtime. test_programs.py runs the same programs with tables."""

from dataclasses import replace

import pytest

from tests.harness import sjlj
from tests.harness.build import PROGRAMS


def runs(machine, sweep):
    if not machine.supports("sjlj") or not (sweep or machine.main or machine.name == "armv6"):
        return []
    return ["exceptions.cpp:pic", "landing-pads.cpp:pic", "landing-pads.cpp:static", *["exceptions.cpp:static"] * sweep]


@pytest.mark.cases(choose=runs)
def test_sjlj_exceptions(build, case):
    name, model = case.split(":")
    build.machine = replace(build.machine, pic=model == "pic")
    obj = build.compile(PROGRAMS / name, "-fsjlj-exceptions", "-exception-model=sjlj")
    build.run(build.link(obj, *sjlj.runtime(build)))
