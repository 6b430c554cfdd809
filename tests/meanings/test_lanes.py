"""Plug-ins' instructions on vectors: packed in integer registers, and added to a unit."""

import json
import random
import re
import subprocess
from dataclasses import replace

import pytest

import backsaw
from backsaw.plugins import simulation
from tests.generators.function import Function
from tests.generators.operations import OPERATIONS
from tests.generators.values import Type
from tests.generators.vectors import IDIOMS
from tests.harness.build import BACKSAW, ROOT, Build
from tests.harness.machines import MACHINES
from tests.harness.table import Table

EXAMPLE = ROOT / "examples/packed.py"
PACKED = """
#include "check.h"
#define VECTOR(name, type, size) typedef type name __attribute__((vector_size(size)))
VECTOR(B2, uint8_t, 2); VECTOR(B4, uint8_t, 4); VECTOR(B16, uint8_t, 16); VECTOR(H4, uint16_t, 8);
NOINLINE B4 add(B4 a, B4 b) { return a + b; }
NOINLINE void pair(B2 *p) { p[0] -= p[1]; }
NOINLINE void brighten(B16 *p) { *p = __builtin_elementwise_add_sat(*p, (B16){0} + 100); }
NOINLINE B4 average(B4 a, B4 b) {
  return __builtin_convertvector((__builtin_convertvector(a, H4) + __builtin_convertvector(b, H4)) >> 1, B4);
}
NOINLINE B4 total(B4 *p, int n) { B4 sum = {1, 2, 3, 4}; while (n--) sum = (sum ^ *p) + *p * 3, p++; return sum; }
int main(void) {
  B4 quads[] = {{1, 255, 128, 7}, {2, 1, 128, 250}, {9, 8, 7, 200}};
  B4 sum = add(quads[0], quads[1]), mean = average(quads[0], quads[1]), all = total(quads, OPAQUE(3));
  B2 pairs[] = {{1, 200}, {2, 100}};
  B16 many;
  for (int i = 0; i < 16; i++) many[i] = 17 * i;
  pair(pairs), brighten(&many);
  CHECK(pairs[0][0] == 255 && pairs[0][1] == 100 && pairs[1][0] == 2);
  for (int i = 0; i < 16; i++) CHECK(many[i] == (i < 10 ? 17 * i + 100 : 255));
  for (int i = 0; i < 4; i++) {
    uint8_t wanted = i + 1;
    for (int k = 0; k < 3; k++) wanted = (wanted ^ quads[k][i]) + quads[k][i] * 3;
    CHECK(sum[i] == (uint8_t)(quads[0][i] + quads[1][i]) && mean[i] == (quads[0][i] + quads[1][i]) / 2);
    CHECK(all[i] == wanted);
  }
  return failures();
}"""

# Halfwords shifted by an immediate and added, in AArch64's vector registers.
UNIT = """
from backsaw.ir.types import F128, I16, vector
from backsaw.mir import generic as G
from backsaw.mir.means import lanewise
from backsaw.mir.ops import Field, Op
from backsaw.select.patterns import x, y

vd, vn, vm = (Field(name, [(0, 5, at)], type=F128) for name, at in [("vd", 0), ("vn", 5), ("vm", 10)])
amount = Field("amount", [(0, 4, 15)], low=0, high=15)
means = lanewise(G.ADD(G.SHL(vn, amount), vm), I16)
SLA = Op("sla {vd}, {vn}, {vm}, {amount}", [vd], [vn, vm, amount], 0x02000000, means=means)

def extend(target):
    target.add_instructions(SLA)
    target.patterns.select(G.ADD(G.SHL(x, amount), y).of(vector(8, I16)), SLA(x, y, amount))
    target.intrinsics["sla"] = SLA
"""
SHIFTED = """
#include "check.h"
typedef uint16_t H4 __attribute__((vector_size(8))), H8 __attribute__((vector_size(16)));
H8 sla(H8, H8, int) __asm__("llvm.sla");
NOINLINE void many(uint16_t *restrict p, uint16_t *q) { for (int i = 0; i < 32; i++) p[i] += q[i] << 3; }
NOINLINE H4 few(H4 a, H4 b) { return b + (a << 9); }
NOINLINE H8 asked(H8 a, H8 b) { return sla(a, b, 2); }
int main(void) {
  uint16_t p[32], q[32];
  for (int i = 0; i < 32; i++) p[i] = OPAQUE(i * 2001), q[i] = i * 999;
  many(p, q);
  for (int i = 0; i < 32; i++) CHECK(p[i] == (uint16_t)(OPAQUE(i * 2001) + i * 999 * 8));
  CHECK(few((H4){1, 2, 3, 129}, (H4){5, 6, 7, 8})[3] == 520 && asked((H8){0} + 0x4001, (H8){0} + 3)[7] == 7);
  return failures();
}"""


def written(folder, text):
    (folder / "plugin.py").write_text(text)
    return folder / "plugin.py"


def simulated(machine, level, folder, plugin, source):
    """Runs it, and gives the added instructions of each function."""
    machine = MACHINES[machine]
    build = Build(replace(machine, llc=f"{machine.llc} --plugin={plugin}"), level, folder, "asm")
    program = build.write("program.c", source)
    build.run(build.link(build.compile(program, "", f"--plugin={simulation.__file__}")))
    build.compile(program)
    parts = re.split(r"(?m)^(\w+):", (folder / "program.s").read_text())
    return {name: re.findall(r"/\* (\w+) ", code) for name, code in zip(parts[1::2], parts[2::2], strict=True)}


@pytest.mark.parametrize(("machine", "level"), [("riscv32", 2), ("riscv64", 0)])
def test_clangs_vectors_select_packed_instructions(machine, level, tmp_path):
    used = simulated(machine, level, tmp_path, EXAMPLE, PACKED)
    assert [used[name] for name in ("add", "pair", "average", "total")] == [["add8"], ["sub8"], ["average8"], ["add8"]]
    assert used["brighten"].count("addsat8") == (128 // MACHINES[machine].bits)


def test_a_unit_takes_an_added_instruction(tmp_path):
    used = simulated("aarch64", 2, tmp_path, written(tmp_path, UNIT), SHIFTED)
    assert [len(used[name]) for name in ("many", "few", "asked")] == [4, 1, 1]
    text = "define <8 x i16> @f(<8 x i16> %a) {\n%s = shl <8 x i16> %a, splat (i16 3)\n%r = add <8 x i16> %s, %a\n"
    text += "ret <8 x i16> %r\n}"
    assert "sla" in backsaw.compile(text, triple="aarch64-linux-gnu", plugins=[str(tmp_path / "plugin.py")])
    assert "sla" not in backsaw.compile(text, triple="aarch64-linux-gnu")


@pytest.mark.cases(choose=lambda machine, sweep: range((20 if sweep else 1) * (machine.name == "riscv32")))
def test_random_idioms_on_bytes_keep_their_results(build, case):
    rng, table = random.Random(case), Table()
    for number, (name, operation) in enumerate(rng.sample(sorted((OPERATIONS | IDIOMS).items()), 40)):
        function, type = Function(rng, build.machine, f"helper{number}"), Type(8, rng.choice([1, 2, 3, 4, 4, 8, 12]))
        function.observe(operation(function, type))
        function.add_to(table, f"{name} from {type}")
    flags = f"{build.machine.llc} --plugin={EXAMPLE} --plugin={simulation.__file__}"
    table.check(Build(replace(build.machine, llc=flags), build.level, build.folder, build.filetype))


def sums(type):
    body = f"""br label %loop
    loop:
    %at = phi ptr [%p, %0], [%next, %loop]
    %sum = phi {type} [zeroinitializer, %0], [%more, %loop]
    %v = load {type}, ptr %at, align 4
    %more = add {type} %sum, %v
    %next = getelementptr i32, ptr %at, i32 1
    %done = icmp eq ptr %next, %q
    br i1 %done, label %end, label %loop
    end:
    store {type} %more, ptr %q, align 4
    ret void"""
    text = f"define void @f(ptr %p, ptr %q) {{\n{body}\n}}"
    return re.findall(r"(?m)^\t(\.insn|[a-z]\w*)", backsaw.compile(text, triple="riscv32", plugins=[str(EXAMPLE)]))


def test_a_packed_vector_stays_in_its_word_round_a_loop():
    assert [name for name in sums("<4 x i8>") if name not in ("li", "mv", "addi")] == [
        "lw",
        ".insn",
        "bne",
        "sw",
        "ret",
    ]
    assert ".insn" not in sums("<2 x i16>") + sums("<3 x i8>")


def verdicts(target, plugin):
    command = [*BACKSAW[:-1], "check", f"--target={target}", f"--plugin={plugin}", "--only-plugins", "--json"]
    found = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)["patterns"]
    return [(each["status"], each["reason"]) for each in found]


def test_check_proves_each_lane(tmp_path):
    assert verdicts("riscv64", EXAMPLE) == [("proved", "")] * 4
    assert verdicts("aarch64", written(tmp_path, UNIT)) == [("proved", "")]


def test_check_finds_a_carry_between_lanes_and_a_lost_one(tmp_path):
    text = EXAMPLE.read_text().replace("lanewise(G.ADD(rs1, rs2), I8)", "G.ADD(rs1, rs2)")
    text = text.replace("G.LSHR(G.ADD(G.ZEXT(rs1), G.ZEXT(rs2)), 1).of(I16)", "G.LSHR(G.ADD(rs1, rs2), 1)")
    text = text.replace(", means=lanewise(G.SUB(rs1, rs2), I8)", "")
    assert verdicts("riscv32", written(tmp_path, text)) == [
        ("refuted", "lane 1 differs"),
        ("without a meaning", "`sub8` has no meaning"),
        ("proved", ""),
        ("refuted", "lane 0 differs"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("word.bits // 8", "word.bits // 4", "an integer register holds no <8 x i8>"),
        ("(G.ADD, ADD8)", "(G.ULT, ADD8)", "`ult` cannot stand in a pattern on packed integers"),
        ("G.SUB(rs1, rs2), I8", "G.SUB(rs1, rs2), vector(4, I8)", "needs lanes of an integer type that divides an i32"),
        ("lanewise(G.SUB(rs1, rs2), I8)", "G.SUB(rs1, rs2).of(vector(4, I8))", "write lanewise"),
        ("G.SUB(rs1, rs2), I8", "lanewise(rs1, I8), I16", "one `lanewise` within another"),
        ("AVERAGE8(x, y))", "G.ADD(x, y))", "may hold only instructions"),
    ],
)
def test_a_mistake_is_reported_at_its_line(old, new, message, tmp_path):
    plugin = written(tmp_path, EXAMPLE.read_text().replace(old, new))
    with pytest.raises(backsaw.CompileError, match=rf"plugin.py:\d+:1: .*{message}"):
        backsaw.compile("", triple="riscv32", plugins=[str(plugin)])
