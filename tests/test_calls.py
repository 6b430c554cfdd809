"""Calls to and from code that GCC or LLVM compiled, over generated signatures."""

import random
import re

import pytest

import backsaw
from tests.generators import odd_signatures
from tests.generators.signatures import program
from tests.harness.machines import MACHINES
from tests.harness.peer import llc_build, on, varied

ONCE_WRONG = {"mips": ["_BitInt(37)", "_BitInt(100)", "2 x char"], "powerpc": ["4 x float", "3 x float"]}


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


def run_odd_types(build, seed, names, peer):
    source = build.write("odd.c", odd_signatures.program(seed, build.machine, names))
    ours = build.compile(source, "-fno-strict-aliasing -DSELF=ours -DPEER=peer")
    flags = "-fno-strict-aliasing -DSELF=peer -DPEER=ours -DMAIN"
    theirs = (
        build.compile_with_gcc(source, f"-O1 {flags}") if peer == "gcc" else llc_build(build).compile(source, flags)
    )
    build.run(build.link(ours, theirs))


def few_seeds(machine, sweep):
    return range(3) if sweep else [list(MACHINES).index(machine.name)] * machine.main


def has_vector(name):
    return re.search(r" x |vector_size", name)


@pytest.mark.cases(choose=few_seeds)
def test_odd_types_go_where_clang_puts_them(build, case, sweep):
    machine = build.machine
    names = [name for name in odd_signatures.odd_types(machine) if machine.isa != "arm" or not has_vector(name)]
    names = names if sweep else [*random.Random(case).sample(names, 10), *ONCE_WRONG.get(machine.isa, []) * 2]
    run_odd_types(build, case, names, "llc")


@pytest.mark.cases(choose=lambda machine, sweep: few_seeds(machine, sweep) if machine.isa == "arm" else [])
def test_arm_vectors_follow_the_aapcs(build, case):
    """LLVM departs from it without NEON, and for vectors that fill no NEON register."""
    names = [name for name in odd_signatures.odd_types(build.machine) if has_vector(name) and "3 x" not in name]
    run_odd_types(build, case, names, "gcc")


@pytest.mark.cases(choose=on("powerpc"))
def test_vectors_with_altivec(build):
    build = varied(build, clang="-msecure-plt -maltivec", llc="-mattr=+altivec", qemu="qemu-ppc -cpu g4")
    names = [name for name in odd_signatures.odd_types(build.machine) if " x " in name]
    run_odd_types(build, 0, names, "llc")


@pytest.mark.parametrize("triple", ["riscv64-linux-gnu", "mips-linux-gnu", "powerpc-linux-gnu", "armv7-linux-gnueabi"])
def test_signatures_that_differ_by_empty_types(triple):
    """Placements are cached by signature, for longer than a module lives."""
    for parameters in ["", "{} %a", "{} %a, {} %b", "[0 x i32] %a", "{ {} } %a", ""]:
        for result, value in [("void", ""), ("{}", " zeroinitializer")]:
            module = f"define {result} @f({parameters}) {{\n  ret {result}{value}\n}}\n"
            assert "f:" in backsaw.compile(module, triple=triple)
