"""examples/thead.py. QEMU has T-Head's instructions from version 8 on; an older one runs only their meanings."""

import random
import re
import subprocess
from dataclasses import replace

import pytest

from backsaw.driver.configure import build_target
from backsaw.mir.code import Instr, immediate
from tests.harness.build import ROOT, Build
from tests.harness.machines import MACHINES
from tests.harness.passes import options_for
from tests.meanings.test_shapes import SIMULATION, check, mnemonics

THEAD = ROOT / "examples/thead.py"
EXTENSIONS = ["xtheadba", "xtheadbb", "xtheadcondmov", "xtheadmac", "xtheadmemidx"]
TYPES = ["int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "long"]
# Of the words a, b and c.
IDIOMS = [
    "a + (b << 2)",
    "a * 9",
    "a >> 5 | a << (8 * sizeof a - 5)",
    "(int)((uint32_t)a << 7 | (uint32_t)a >> 25)",
    "(uint32_t)a << b % 32 | (uint32_t)a >> -b % 32",
    "(int8_t)a ^ (long)(b << 3) >> 9",
    "a >> 4 & 0x3fff",
    "(a ? __builtin_clzl(a) : 8 * sizeof a) + (~b ? __builtin_clzl(~b) : 8 * sizeof a)",
    "sizeof a == 4 ? __builtin_bswap32(a) : __builtin_bswap64(a) ^ (int)__builtin_bswap32(b)",
    "a ? b : c",
    "a == c ? b : c + 1",
    "a < b ? c : a",
    "a + b * c",
    "a - b * c",
    *(f"(int)(OPAQUE((uint32_t)a) {sign} OPAQUE((uint32_t)b) * OPAQUE((uint32_t)c))" for sign in "+-"),
    *(f"(int)(OPAQUE((uint32_t)a) {sign} (int16_t)OPAQUE((int)b) * (int16_t)OPAQUE((int)c))" for sign in "+-"),
]
ACCESSES = """
  volatile T *p = (T *)memory + 20, *end = p + 9 + (a & 3);
  p[b & 7] = c, p[(uint32_t)OPAQUE(c & 7)] = a;
  sum = p[a & 7] + p[(uint32_t)OPAQUE(b & 7)];
  _Pragma("nounroll") do sum = sum * 3 + *p++; while (p != end);
  _Pragma("nounroll") do sum ^= *--p; while (p != end - 4 - (b & 3));
  _Pragma("nounroll") do *p++ = sum++; while (p != end);
  _Pragma("nounroll") do *--p = sum--; while (p != end - 2 - (c & 3));
"""
MAIN = """
int main(void) {
  static const uint64_t samples[] = {0, 1, -1, 0x8000, 0x7fffffff, 0x80000000, 0x123456789abcdef0, 0xfedcba9876543211};
  for (int i = 0; i < 512; i++) {
    U a = samples[i & 7], b = samples[i >> 3 & 7], c = samples[i >> 6];
    CHECKS
  }
  return failures();
}
"""


def function(name, body):
    return f"NOINLINE U {name}(U a, U b, U c, long *memory) {{ U sum; {body} return sum; }}\n"


BODIES = [f"sum = {idiom};" for idiom in IDIOMS] + [re.sub(r"\bT\b", type, ACCESSES) for type in TYPES]
HEAD = '#include "check.h"\ntypedef unsigned long U;\n'
OURS = HEAD + "".join(function(f"ours{n}", body) for n, body in enumerate(BODIES))
THEIRS = (
    HEAD
    + "long one[40], other[40];\n"
    + "".join(function(f"theirs{n}", body) + f"U ours{n}(U, U, U, long *);\n" for n, body in enumerate(BODIES))
    + MAIN.replace(
        "CHECKS", "\n".join(f"CHECK(ours{n}(a, b, c, one) == theirs{n}(a, b, c, other));" for n in range(len(BODIES)))
    )
)


def run(build, flags):
    ours = build.compile(build.write("program.c", OURS), llc_flags=f"--plugin={THEAD} {flags}")
    build.run(build.link(ours, build.compile_with_gcc(build.write("theirs.c", THEIRS))))


@pytest.mark.parametrize(("name", "level"), [("riscv64", 2), ("riscv32", 2), ("riscv64", 0)])
def test_simulated_code_agrees_with_gccs(name, level, tmp_path):
    build = Build(MACHINES[name], level, tmp_path)
    run(build, SIMULATION)
    build.compile(tmp_path / "program.c", llc_flags=f"--plugin={THEAD}")
    expected = "addsl srri ext extu ff0 ff1 rev mveqz mvnez mula muls mulah mulsh lrb lrhu lrw srb srw lbia lwia shia"
    expected += " srriw revw mulaw mulsw lurw lurbu surh ldia sdia lrd" * (name == "riscv64")
    assert not level or {f"th.{each}" for each in expected.split()} - mnemonics(build) == set()


@pytest.mark.parametrize("filetype", ["asm", "obj"])
@pytest.mark.parametrize("bits", [32, 64])
def test_it_runs_where_qemu_has_the_instructions(bits, filetype, tmp_path):
    qemu = f"qemu-riscv{bits} -cpu rv{bits}," + ",".join(f"{name}=true" for name in EXTENSIONS)
    version = subprocess.run([qemu.split()[0], "--version"], capture_output=True, text=True).stdout
    if int(re.search(r"version (\d+)", version)[1]) < 8:
        pytest.skip("needs QEMU 8")
    run(Build(replace(MACHINES[f"riscv{bits}"], qemu=qemu), 2, tmp_path, filetype), "")


@pytest.mark.parametrize(("bits", "count"), [(64, 62), (32, 38)])
def test_every_encoding_is_llvms(bits, count):
    target = build_target(options_for(MACHINES[f"riscv{bits}"])._replace(plugins=(str(THEAD),)))
    source, lines = random.Random(bits), []
    ops = [op for op in target.assembly.instructions if op.is_added]
    for op in ops * 20:
        defs = source.sample(target.banks[0].registers, len(op.defs))
        args = [
            defs[field.tied]
            if field.tied >= 0
            else source.choice(target.banks[0].registers)
            if field.is_register
            else immediate(source.choice([n for n in range(field.low, field.high + 1) if field.fits(n)]))
            for field in op.args
        ]
        lines.append(re.fullmatch(r"\.insn\t4, (\w+)\t/\* (.*) \*/", op.show(Instr(op, defs, args, None))).groups())
    command = ["llvm-mc-22", f"-triple=riscv{bits}", "-mattr=+" + ",+".join(EXTENSIONS), "-show-encoding"]
    listing = subprocess.run(command, input="\n".join(text for _, text in lines), capture_output=True, text=True)
    theirs = [bytes(int(byte, 16) for byte in each.split(",")) for each in re.findall(r"\[(.*)\]", listing.stdout)]
    assert theirs == [int(word, 16).to_bytes(4, "little") for word, _ in lines], listing.stderr
    assert len(ops) == count


def test_every_pattern_is_proved(sweep):
    for name in ["riscv64", "riscv32"][: 1 + bool(sweep)]:
        done = check(f"--target={name}", "--plugin", THEAD)
        assert done.returncode == 0 and int(done.stdout.split()[0]) > 60, done.stdout + done.stderr
