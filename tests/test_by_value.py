"""A byval argument arrives whole, at any size, alignment and starting register, and nothing around it is touched."""

import itertools
import random

import pytest

from tests.harness.build import RUNTIME

ALIGNMENTS = [1, 2, 4, 8, 16]
SMALL = range(1, 73)
# Around the reach of immediates and of 8- and 16-bit loop counts.
LARGE = [127, 128, 129, 255, 256, 257, 260, 1021, 1024, 1027, 4095, 4096, 4111, 65535, 65536, 65537, 65552, 70003]
SAMPLE = "{ ptr, i32, i32, i32 }"


def functions(number, size, alignment, leading):
    copy = f"ptr byval([{size} x i8]) align {alignment}"
    digits = "".join(
        f"  %shifted{i} = shl i32 {f'%digits{i - 1}' if i else 0}, 4\n  %digits{i} = or i32 %shifted{i}, %a{i}\n"
        for i in range(leading)
    )
    return f"""
; {size} bytes, aligned to {alignment}, after {leading} words
define void @take{number}({"".join(f"i32 %a{i}, " for i in range(leading))}{copy} %copy, i32 %trailing) noinline {{
{digits}  call void @inspect(ptr %copy, i32 signext {f"%digits{leading - 1}" if leading else 0}, i32 signext %trailing)
  ret void
}}

define void @give{number}(ptr %source) {{
  %guard = alloca [32 x i8]
  call void @set_guard(ptr %guard)
  call void @take{number}({"".join(f"i32 {i + 1}, " for i in range(leading))}{copy} %source, i32 {0x5A6B7C8D})
  call void @check_guard(ptr %guard)
  ret void
}}
"""


def module(samples):
    rows = [f"{SAMPLE} {{ ptr @give{n}, i32 {a}, i32 {b}, i32 {c} }}" for n, (a, b, c) in enumerate(samples)]
    return f"""
declare void @inspect(ptr, i32 signext, i32 signext)
declare void @set_guard(ptr)
declare void @check_guard(ptr)
@sample_count = constant i32 {len(samples)}
@samples = constant [{len(samples)} x {SAMPLE}] [{", ".join(rows)}]
{"".join(functions(number, *sample) for number, sample in enumerate(samples))}"""


def groups(machine, sweep):
    if sweep:
        return [f"align{alignment}" for alignment in ALIGNMENTS]
    return ["sample"] if machine.main or machine.isa == "arm" else []


@pytest.mark.both_levels
@pytest.mark.cases(choose=groups)
def test_by_value(build, case, sweep):
    rng = random.Random(f"{build.machine}{build.level}")
    starts = range(5) if build.machine.isa == "arm" else [0, 1, 3, 7, 8]
    if sweep:
        samples = list(itertools.product([*SMALL, *LARGE], [int(case.removeprefix("align"))], starts))
    else:
        places = itertools.product([SMALL, SMALL, LARGE], ALIGNMENTS, starts)
        samples = [(rng.choice(sizes), alignment, start) for sizes, alignment, start in places]
        samples = [*rng.sample(samples, 60 if build.machine.isa == "arm" else 15), (65537, 4, 1)]
    obj = build.compile(build.write("copies.ll", module(samples)))
    driver = build.compile_with_gcc(RUNTIME / "by-value.c")
    build.run(build.link(obj, driver, flags="-u mprotect" * (build.machine.libc == "glibc")))
