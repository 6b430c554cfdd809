"""Atomics on ARMv8, whose accesses order themselves, and on RISC-V cores that only pretend to have them."""

import re

import pytest

import backsaw
from tests.harness.build import PROGRAMS
from tests.harness.peer import on, varied

V8 = ["armv8a-linux-gnueabihf", "thumbv8a-linux-gnueabihf", "thumbv8m.main-none-eabi", "thumbv8m.base-none-eabi"]


def mnemonics(triple, operation, features=""):
    module = f"define void @f(ptr %p) {{\n  {operation}\n  ret void\n}}"
    text = backsaw.compile(module, triple=triple, features=features)
    return re.findall(r"\t(lda\w*|stl\w*|ldrex\w*|strex\w*|dmb|fence|lw|sw)\t", text) + re.findall(r"__\w*_\d", text)


@pytest.mark.parametrize("triple", V8)
@pytest.mark.parametrize(("type", "suffix"), [("i8", "b"), ("i16", "h"), ("i32", "")])
def test_armv8_loads_acquire_and_stores_release(triple, type, suffix):
    for ordering in ("acquire", "seq_cst", "monotonic"):
        wanted = [f"lda{suffix}"] * (ordering != "monotonic")
        assert mnemonics(triple, f"load atomic {type}, ptr %p {ordering}, align 4") == wanted
    for ordering in ("release", "seq_cst", "monotonic"):
        wanted = [f"stl{suffix}"] * (ordering != "monotonic")
        assert mnemonics(triple, f"store atomic {type} 1, ptr %p {ordering}, align 4") == wanted


@pytest.mark.parametrize("triple", V8[:2])
@pytest.mark.parametrize(("type", "suffix"), [("i8", "b"), ("i32", ""), ("i64", "d")])
def test_armv8_loops(triple, type, suffix):
    pairs = {"monotonic": "ldrex strex", "acquire": "ldaex strex", "release": "ldrex stlex", "seq_cst": "ldaex stlex"}
    for ordering, pair in pairs.items():
        wanted = [name + suffix for name in pair.split()]
        assert mnemonics(triple, f"atomicrmw add ptr %p, {type} 1 {ordering}") == wanted
    assert mnemonics(triple, f"cmpxchg ptr %p, {type} 1, {type} 2 release acquire") == [
        f"ldaex{suffix}",
        f"stlex{suffix}",
    ]
    assert mnemonics(triple, "load atomic i64, ptr %p seq_cst, align 8") == ["ldaexd"]


def test_armv7_keeps_its_barriers():
    assert mnemonics("armv7-linux-gnueabihf", "load atomic i32, ptr %p seq_cst, align 4") == ["dmb"]


@pytest.mark.cases(choose=on("arm", "thumb"))
def test_armv8_threads(build):
    build = varied(build, triple=build.machine.triple.replace("v7", "v8a"), qemu="qemu-arm -cpu max")
    for name in ("threads.c", "doubleword-atomic-halves.ll", "subword-rmw-neighbours.ll"):
        build.run(build.link(build.compile(PROGRAMS / name)))


def test_forced_atomics_load_and_store_inline():
    def forced(operation):
        return mnemonics("riscv32-none-elf", operation, "+m,+forced-atomics")

    assert forced("load atomic i32, ptr %p acquire, align 4") == ["lw", "fence"]
    assert forced("store atomic i32 1, ptr %p release, align 4") == ["fence", "sw"]
    assert "__sync_val_compare_and_swap_4" in forced("atomicrmw add ptr %p, i8 1 seq_cst")
    assert "__atomic_load_8" in forced("load atomic i64, ptr %p acquire, align 8")
    assert "__atomic_load_4" in mnemonics("riscv32-none-elf", "load atomic i32, ptr %p acquire, align 4", "+m")


SWAP = """unsigned swap(unsigned *p, unsigned expected, unsigned new) __asm__("__sync_val_compare_and_swap_4");
unsigned swap(unsigned *p, unsigned expected, unsigned new) {
  unsigned old = *p;
  if (old == expected) *p = new;
  return old;
}
"""


@pytest.mark.cases(choose=on("riscv32-no-a"))
def test_forced_atomics_run(build):
    swap = build.compile_with_gcc(build.write("swap.c", SWAP))
    for name in ("subword-rmw-neighbours.ll", "subword-cmpxchg-extension.ll"):
        build.run(build.link(build.compile(PROGRAMS / name, llc_flags="-mattr=+forced-atomics"), swap))
