"""Zba, Zbb, Zbs, Zicond, Zabha and Zacas. QEMU 10 runs the last three, and 7.2 does not."""

import random
import re
import subprocess
from dataclasses import replace

import pytest

from tests import test_atomics, test_legalizer
from tests.harness.build import Build
from tests.harness.machines import MACHINES
from tests.harness.table import Table

BITS, RECENT = ["zba", "zbb", "zbs"], ["zicond", "zabha", "zacas"]
# Of a and b, whose type is U or, signed, S; W is the width.
IDIOMS = [
    *(f"(a << {shift}) + b" for shift in (1, 2, 3)),
    *(f"((U)(uint32_t)a << {shift}) + b" for shift in (0, 1, 2, 3)),
    *(f"((U)((uint32_t)a ^ 7u * (uint32_t)b) << {shift}) + b" for shift in (0, 2)),
    *(f"a * {factor}" for factor in (3, 9, 20, 576)),
    *(f"a {op} ~b" for op in "&|^"),
    *(f"a {op} (U)1 << b % W" for op in "|^"),
    *(f"a {op} (U)1 << ({bit})" for op in "|^" for bit in (11, 30, 31, "W - 1")),
    *(f"a & ~((U)1 << ({bit}))" for bit in ("b % W", 11, 31, "W - 1")),
    *(f"({sign})a >> ({bit}) & 1" for sign in "US" for bit in ("b % W", 5, "W - 2")),
    *(f"({sign})a {order} ({sign})b ? a : b" for sign in "US" for order in "<>"),
    *(f"({narrow})(a + b)" for narrow in ("int8_t", "int16_t", "uint16_t", "uint32_t")),
    *(f"a ? __builtin_{count}ll(a) : W" for count in ("clz", "ctz", "popcount")),
    *(f"(uint32_t)a ? __builtin_{count}(a) : 32" for count in ("clz", "ctz", "popcount")),
    "(U)(uint32_t)(a + b) << 9",
    "(U)1 << b % W",
    "a + ((U)1 << (W - 3))",
    "(S)a < 0 ? -a : a",
    "a << b % W | a >> -b % W",
    "a >> b % W | a << -b % W",
    "a << 5 | a >> (W - 5)",
    "W == 32 ? __builtin_bswap32(a) : __builtin_bswap64(a)",
    "a ? b : 0",
    "a ? 0 : b",
    "a & 4 ? b : a",
    "a + b == 0 ? 77 : a - 3",
]
CHECK_IDIOMS = """
static const uint64_t samples[] = {0, 1, -1, 31, 32, 63, 0x7fffffff, 0x80000000, 0xffffffff, 1ull << 32, 1ull << 63,
                                   -0x80000000ll, 0x123456789abcdef0, 0xfedcba9876543211};
int main(void) {
  for (int i = 0; i < 14 * 14; i++) {
    uint64_t a = samples[i / 14], b = samples[i % 14];
    CHECKS
  }
  return failures();
}
"""
ATOMICS = """
define i8 @byte(ptr %p, i8 %x) {
  %old = atomicrmw umax ptr %p, i8 %x acquire
  ret i8 %old
}
define i16 @half(ptr %p, i16 %x, i16 %y) {
  %pair = cmpxchg ptr %p, i16 %x, i16 %y seq_cst seq_cst
  %old = extractvalue { i16, i1 } %pair, 0
  ret i16 %old
}
"""


def extended(name, extensions):
    base = MACHINES[name]
    cpu = re.sub(r",zb.=false", "", base.qemu) + "".join(f",{extension}=true" for extension in extensions)
    return replace(base, llc=f"{base.llc} -mattr={','.join('+' + each for each in extensions)}", qemu=cpu)


def runnable(name, extensions, level, folder, filetype="asm"):
    machine = extended(name, extensions)
    if b"not found" in subprocess.run([*machine.qemu.split(), "/bin/true"], capture_output=True).stderr:
        probe = subprocess.run([machine.qemu.split()[0], "--version"], capture_output=True, text=True)
        pytest.skip(f"{probe.stdout.splitlines()[0]} lacks one of {extensions}")
    return Build(machine, level, folder, filetype)


def idioms(prefix):
    """The result is widened, so that a user reads all of its bits."""
    functions = [
        f"uint64_t {prefix}{number}_{bits}(uint{bits}_t a, uint{bits}_t b) {{ typedef uint{bits}_t U; "
        f"typedef int{bits}_t S; enum {{ W = {bits} }}; return (S)({idiom}); }}"
        for number, idiom in enumerate(IDIOMS)
        for bits in (32, 64)
    ]
    return '#include "check.h"\n' + "\n".join(functions)


@pytest.mark.parametrize("name", ["riscv64", "riscv32"])
@pytest.mark.parametrize("extensions", [BITS, ["zicond"]], ids=["bits", "zicond"])
def test_idioms_agree_with_gcc(name, extensions, tmp_path):
    build = runnable(name, extensions, 2, tmp_path)
    cases = [(number, bits) for number in range(len(IDIOMS)) for bits in (32, 64)]
    declarations = "".join(f"uint64_t ours{n}_{bits}(uint{bits}_t, uint{bits}_t);\n" for n, bits in cases)
    checks = "\n".join(f"expect({n}, ours{n}_{bits}(a, b), gcc{n}_{bits}(a, b));" for n, bits in cases)
    reference = build.write("reference.c", idioms("gcc") + declarations + CHECK_IDIOMS.replace("CHECKS", checks))
    ours = build.compile(build.write("ours.c", idioms("ours")))
    build.run(build.link(ours, build.compile_with_gcc(reference, "-O0")))


@pytest.mark.parametrize("name", ["riscv64", "riscv32"])
def test_instructions_are_chosen_and_encoded_as_llvm_mc_does(name, tmp_path):
    build = Build(extended(name, BITS + RECENT), 2, tmp_path)
    ir = build.write("all.ll", build.front_end(build.write("ours.c", idioms("ours"))).read_text() + ATOMICS)
    text = build.step("compile", build.compile_command(ir, "-", "-mattr=-c"))
    build.filetype = "obj"
    build.step("compile", build.compile_command(ir, tmp_path / "ours.o", "-mattr=-c"))
    spelled = re.sub(r"\.insn.*/\* (.*) \*/", r"\1", re.sub(r"\t\.(attribute|option)\t.*", "", text))
    wanted = """sh1add sh2add sh3add andn orn xnor clz ctz cpop min minu max maxu sext.b sext.h zext.h rol ror rori
        rev8 bset bclr binv bext bseti bclri binvi bexti czero.eqz czero.nez amomaxu.b.aq amocas.h.aqrl"""
    wanted += " add.uw sh1add.uw sh2add.uw sh3add.uw slli.uw clzw ctzw cpopw rolw rorw roriw" * (name == "riscv64")
    assert set(wanted.split()) - set(spelled.split()) == set()
    features = ",".join("+" + each for each in ["m", "a", "d", *BITS, *RECENT])
    assembler = ["llvm-mc-22", f"-triple={name}", f"-mattr={features}", "-filetype=obj"]
    build.step("assemble", [*assembler, build.write("spelled.s", spelled), "-o", tmp_path / "theirs.o"])
    ours, theirs = (
        build.step("read", ["llvm-objdump-22", "-s", "-j", ".text", tmp_path / file]).partition("Contents")[2]
        for file in ("ours.o", "theirs.o")
    )
    assert ours == theirs != ""


@pytest.mark.parametrize("name", ["riscv64", "riscv32"])
@pytest.mark.parametrize("extensions", [BITS, BITS + RECENT], ids=["bits", "all"])
def test_random_operations(name, extensions, tmp_path, sweep):
    for seed in range(100, 120 if sweep else 101):
        build = runnable(name, extensions, (2, 0)[seed % 4 == 3], tmp_path)
        test_legalizer.module(seed, build.machine, False).check(build)


@pytest.mark.parametrize("name", ["riscv64", "riscv32"])
@pytest.mark.parametrize("extensions", [["zabha", "zacas"], ["zacas"]], ids="+".join)
def test_atomic_operations(name, extensions, tmp_path):
    build, table, rng = runnable(name, extensions, 2, tmp_path), Table(), random.Random(name)
    for operation in test_atomics.GROUPS["basic"] + ["uinc_wrap"]:
        for bits in (8, 16, 32, 64):
            ordering = rng.choice(test_atomics.orderings(operation))
            test_atomics.add_cell(table, rng, operation, bits, ordering, rng.choice(test_atomics.ATTRIBUTES), "little")
    table.check(build)
