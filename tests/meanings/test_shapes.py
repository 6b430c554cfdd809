"""Added instructions of every shape: compiled, spilled, simulated, proved, and refused if declared wrongly."""

import io
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import backsaw
from backsaw.plugins import simulation
from tests.harness.build import BACKSAW, Build
from tests.harness.machines import MACHINES

PLUGINS = Path(__file__).with_name("plugins")
SIMULATION = f"--plugin={simulation.__file__}"
EMPTY = "define void @f() {\n  ret void\n}\n"


def pressure(step, reference, count=14):
    """Many values that each go round a loop and live across a call."""

    def function(name, operation):
        rounds = " ".join(f"v{n} = {operation}(v{n}, v{(n + 1) % count}, i + {n});" for n in range(count))
        return f"""NOINLINE uint64_t {name}(uint64_t seed, int n) {{
          uint64_t {", ".join(f"v{n} = seed * {2 * n + 1}u << {n}" for n in range(count))};
          for (int i = 0; i < n; i++) {{ {rounds} if (i & 2) disturb(seed); }}
          return {" ^ ".join(f"v{n} >> {n % 3}" for n in range(count))};
        }}"""

    return f"""
    #include "check.h"
    #define STEP(a, b, c) ({step})
    #define REFERENCE(a, b, c) ({reference})
    volatile uint64_t sink;
    NOINLINE void disturb(uint64_t a) {{ sink = STEP(a, a + 1, 3) + STEP(~a, a, 4); }}
    {function("ours", "STEP")}
    {function("theirs", "REFERENCE")}
    #define PRESSURE CHECK(ours(OPAQUE(0x9E3779B97F4A7C15), OPAQUE(9)) == theirs(0x9E3779B97F4A7C15, OPAQUE(9)))
    """


STIR = 'unsigned long long stir(unsigned long long, unsigned, unsigned) __asm__("llvm.stir") __attribute__((const));\n'
STIRRED = STIR + pressure("stir(a, b, c)", "(a << 7 | a >> 57) + ((uint32_t)(b) ^ (uint64_t)(c) << 32)")
SHAPES = (
    STIRRED
    + """
NOINLINE unsigned mix(unsigned a, unsigned b) { return (a & 255) ^ b; }
NOINLINE unsigned mac(unsigned a, unsigned b, unsigned c) { return (a + b * c) ^ a; }
NOINLINE uint64_t wide(unsigned a, unsigned b) { return (uint64_t)a * b ^ a; }
NOINLINE uint64_t sum(uint64_t *p, int n) { uint64_t s = 1; while (n--) s += *p++; return s; }
int main(void) {
  uint64_t terms[] = {0xffffffff, 0x1ffffffff, -5};
  PRESSURE;
  CHECK(mix(OPAQUE(0x1234), OPAQUE(0x101)) == 0x135 && mac(OPAQUE(7), OPAQUE(3), OPAQUE(5)) == (22 ^ 7));
  CHECK(wide(OPAQUE(0x80000001), OPAQUE(6)) == (0x300000006 ^ 0x80000001) && sum(terms, OPAQUE(3)) == 0x2fffffffa);
  return failures();
}"""
)
REACHING = (
    STIRRED
    + """
int global[40];
NOINLINE int walk(int *p) { p[-16] = 3; p[15] = p[-1] + p[16]; return p[-17]; }
NOINLINE float copy(float *p) { p[1] = p[0] * 2; return p[2] + 1; }
NOINLINE int common(int *p, int n, int mask) { int k = 0; while (n--) if (*p++ & mask) sink = ++k; return k; }
NOINLINE int far(int n) { volatile int big[2000]; big[1999] = n; big[0] = 2; return big[1999] - big[0]; }
int main(void) {
  float floats[] = {1.5, 0, 4};
  PRESSURE;
  for (int i = 0; i < 40; i++) global[i] = OPAQUE(i);
  CHECK(walk(global + 20) == 3 && global[4] == 3 && global[35] == 55 && far(OPAQUE(9)) == 7);
  CHECK(copy(OPAQUE(&floats[0])) == 5 && floats[1] == 3 && common(global, OPAQUE(8), OPAQUE(4)) == 3);
  return failures();
}"""
)
BORROWED = (
    'unsigned long flip(unsigned long, unsigned long) __asm__("llvm.flip") __attribute__((const));\n'
    + pressure("flip(a, b)", "(a) ^ (b) & 1ul << 63")
    + "int main(void) { PRESSURE; return failures(); }"
)


def text_of(path):
    return ELFFile(io.BytesIO(path.read_bytes())).get_section_by_name(".text").data()


def mnemonics(build):
    return set(re.findall(r"/\* (\S+)", (build.folder / "program.s").read_text()))


def compile_and_simulate(build, plugin, source):
    """Gives the added instructions that it used."""
    source, flag = build.write("program.c", source), f"--plugin={PLUGINS / plugin}"
    for build.filetype in ("obj", "asm"):
        build.compile(source, llc_flags=flag)
    used = mnemonics(build)
    build.filetype = "obj" if build.level else "asm"
    build.run(build.link(build.compile(source, llc_flags=f"{flag} {SIMULATION}")))
    return used


def check(*arguments):
    return subprocess.run(
        [*BACKSAW[:-1], "check", "--only-plugins", *map(str, arguments)], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("name", "level"), [("riscv32", 0), ("riscv32", 2), ("mips", 2), ("powerpc", 2), ("arm", 2), ("thumb", 2)]
)
def test_ties_two_results_and_pairs(name, level, tmp_path):
    used = compile_and_simulate(Build(MACHINES[name], level, tmp_path), "shapes.py", SHAPES)
    assert used >= ({"mac", "mulwide", "add64", "stir"} if level else {"add64", "stir"})


def test_pairs_are_spilled_beyond_the_reach_of_an_offset(tmp_path):
    large = "struct S { char c[6000]; } s;\nNOINLINE void take(struct S s) { sink = s.c[7]; }\n"
    source = SHAPES.replace("NOINLINE uint64_t ours", f"{large}NOINLINE uint64_t ours").replace(
        "disturb(seed)", "take(s)"
    )
    build, flags = Build(MACHINES["thumb"], 2, tmp_path), f"--plugin={PLUGINS / 'shapes.py'} {SIMULATION}"
    build.run(build.link(build.compile(build.write("program.c", source), llc_flags=flags)))


@pytest.mark.parametrize("level", [0, 2])
def test_addressing_a_branch_and_a_file_of_wide_registers(level, tmp_path):
    used = compile_and_simulate(Build(MACHINES["riscv32"], level, tmp_path), "reaching.py", REACHING)
    assert used >= {"lws", "sws", "stir", "acc.set", "acc.get"} and used & {"bany", "bnone"}
    assert not level or used >= {"acc.load", "acc.store"}


@pytest.mark.parametrize(("level", "filetype"), [(0, "obj"), (2, "asm"), (2, "obj")])
def test_a_new_file_runs_for_real(level, filetype, tmp_path):
    build = Build(replace(MACHINES["riscv64-soft"], qemu="qemu-riscv64"), level, tmp_path, filetype)
    flag = f"--plugin={PLUGINS / 'borrowed.py'}"
    for flags in (f"{flag} {SIMULATION}", flag):
        build.run(build.link(build.compile(build.write("program.c", BORROWED), llc_flags=flags)))
    assert filetype == "obj" or mnemonics(build) >= {"fsgnjx.d", "fld", "fsd"}


LOOP = """
define i64 @f(i64 %seed, i32 %n) {
entry:
  br label %loop
loop:
  %a = phi i64 [%seed, %entry], [%b, %loop]
  %i = phi i32 [%n, %entry], [%j, %loop]
  %b = call i64 @llvm.stir(i64 %a, i32 %i, i32 %n)
  %j = add i32 %i, -1
  %more = icmp ne i32 %j, 0
  br i1 %more, label %loop, label %done
done:
  ret i64 %b
}"""


@pytest.mark.parametrize("plugin", ["shapes.py", "reaching.py"])
def test_a_value_stays_in_its_register_round_a_loop(plugin):
    text = backsaw.compile(LOOP, triple="riscv32-linux-gnu", plugins=[PLUGINS / plugin])
    loop = re.search(r"(?s)(\.L\w+):\n((?:(?!\.L\w+:).)*?)\tbne[^\n]*\1\n", text)[2]
    assert len(loop.splitlines()) == 2 and "stir" in loop


@pytest.mark.parametrize("plugin", ["shapes.py", "reaching.py"])
def test_they_are_proved(plugin):
    done = check("--target=riscv32", "--plugin", PLUGINS / plugin)
    assert done.returncode == 0 and re.match(r"[4-9] patterns", done.stdout), done.stdout + done.stderr


BRANCHING = """
from backsaw.mir import generic as G
from backsaw.mir.ops import BRANCHES, Field, Op
from backsaw.select.patterns import x, y
from backsaw.targets.{isa}.custom import rs1, rs2
{label}
ANY = Op("bany {{rs1}}, {{rs2}}, {{label}}", [], [rs1, rs2, near], {bits}, BRANCHES, means=G.BRANCH(G.AND(rs1, rs2)))
def extend(target):
    target.add_instructions(ANY)
    target.patterns.branch(G.NE(G.AND(x, y), 0), ANY(x, y))
"""
OWN_LABEL = 'near = Field("label", [(2, 6, 0), (8, 2, 9)], low=-512, high=508, step=4)'
COUNTING = """
define i32 @count(i32 %n, i32 %mask) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%j, %loop]
  %j = add i32 %i, 1
  %k = add i32 %j, %n
  %common = and i32 %k, %mask
  %more = icmp ne i32 %common, 0
  br i1 %more, label %loop, label %done
done:
  ret i32 %j
}
define i32 @main() {
  %n = call i32 @count(i32 0, i32 7)
  %status = sub i32 %n, 8
  ret i32 %status
}"""


@pytest.mark.parametrize(
    ("name", "label", "bits"),
    [
        ("riscv32-no-c", "from backsaw.targets.riscv.instructions import near", 0x200B),
        ("mips", OWN_LABEL, 0x1D << 26),
        ("powerpc", OWN_LABEL, 22 << 26),
    ],
)
def test_a_branch_without_an_opposite(name, label, bits, tmp_path):
    build = Build(MACHINES[name], 2, tmp_path)
    plugin = build.write("branch.py", BRANCHING.format(isa=build.machine.isa, label=label, bits=bits))
    source, code = build.write("program.ll", COUNTING), []
    for build.filetype in ("asm", "obj"):
        code.append(text_of(build.compile(source, llc_flags=f"--plugin={plugin}"))[:24])
    assert code[0] == code[1] and "bany" in mnemonics(build)
    build.run(build.link(build.compile(source, llc_flags=f"--plugin={plugin} {SIMULATION}")))


IMPORTS = """from backsaw.ir.types import F32
from backsaw.mir import generic as G
from backsaw.mir.ops import BRANCHES, LOADS, STORES, Field, Op
from backsaw.plugins.registers import Pairs, RegisterFile
from backsaw.select.patterns import x, y
from backsaw.targets.riscv.instructions import ADD, LW, near, r_type, rd, rs1, rs2, simm12
def extend(target):
    def mine(results, sources, flags=0, means=None, bits=0xB):
        op = Op("mine", results, sources, bits, flags, means=means); target.add_instructions(op); return op
    modes, base, FILE = target.patterns.add_modes, rs1.but(tied=1), RegisterFile(["a", "b"], 32)
    a, b, short = FILE.field("a", rd.place), FILE.field("b", rs2.place), Field("n", [(0, 5, 20)], low=0, high=31)
    roles = dict(move=Op("m", [a], [b]), join=Op("j", [a], [rs1]), split=Op("s", [rd], [b]))
    roles |= dict(load=Op("l", [a], [rs1, simm12], 0, LOADS), store=Op("t", [], [b, rs1, simm12], 0, STORES))
"""


def with_line(folder, line):
    (plugin := folder / "plugin.py").write_text(f"{IMPORTS}    {line}\n")
    return plugin


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mine([rd], [rs1], means=G.ADD(rs1, rs2))", "reads rs2, which is not among its sources"),
        ("mine([rd], [rs1], means=G.LOAD(rs1))", "needs the flag LOADS"),
        ("mine([rd], [rs1], means=G.FNEG(rs1))", "cannot use `fneg`"),
        ("mine([rd], [rs1], means=G.ADD(rs1))", "gives `add` 1 operands"),
        ("mine([rd], [rs1], means=G.ADD(rs1, x))", "not a Hole"),
        ("mine([rd, rs2], [rs1], means=rs1)", "a tree for each of its 2 results"),
        ("mine([rd], [rd.but(tied=1)])", "results count from 0 and there are 1"),
        ("mine([rd.but(tied=0)], [rs1])", "belongs on the source"),
        ("mine([rd], [Field('f', type=F32, tied=0)])", "another kind of register"),
        ("mine([rd], [rd.but('a', tied=0), rd.but('b', tied=0)])", "and so is another"),
        ("mine([short], [rs1])", "must be a register"),
        ("mine([rd], [Field('n', [(2, 4, 20)], low=-64, high=60, step=4)])", "cannot tell them apart"),
        ("mine([rd], [Field('n', [(0, 4, 20), (4, 2, 22)], low=0, high=63)])", "overlap"),
        ("mine([rd], [rs1.but(), Field('n', [(0, 4, 20)], low=3, high=1)])", "takes no number"),
        ("mine([rs2], [rs1, near], BRANCHES)", "cannot have a result"),
        ("mine([a], [rs1])", "call their add_to"),
        ("modes(LW, after=mine([rd], [rs1, short], LOADS))", "then the new base"),
        ("modes(LW, after=mine([rd, rs2], [rs1, Field('n', [(0, 5, 25)], low=0, high=31)], LOADS))", "rs1.but(tied=1)"),
        ("modes(LW, before=mine([rd, rs1], [base, short]))", "needs the flag LOADS"),
        ("modes(LW, indexed=mine([rd], [rs1, short], LOADS))", "`mine`"),
        ("modes(ADD, indexed=ADD)", "no load or store with an offset"),
        ("Pairs(128).add_to(target)", "has 64 bits, not 128"),
        ("RegisterFile(['a'], 32)", "two or more different names"),
        ("RegisterFile(['a', 'b'], 40).add_to(target, **roles)", "1, 2 or 4 words"),
        ("FILE.add_to(target, **roles | dict(join=roles['move']))", "the file's join, must take an integer register;"),
        ("FILE.add_to(target, **roles | dict(load=Op('l', [a], [rs1, short], 0, LOADS)))", "from -2048 to 2044"),
    ],
)
def test_a_mistake_is_reported_at_a_line_of_the_plug_in(line, message, tmp_path):
    plugin = with_line(tmp_path, line)
    with pytest.raises(backsaw.CompileError) as caught:
        backsaw.compile(EMPTY, triple="riscv32-linux-gnu", plugins=[plugin])
    assert message in caught.value.message
    assert (caught.value.file, caught.value.line) == (str(plugin), 9 if "mine(" in line else IMPORTS.count("\n") + 1)


@pytest.mark.parametrize(
    ("mode", "means", "reason"),
    [
        ("after", "[G.LOAD(rs1), G.ADD(short, rs1)]", "1 proved"),
        ("before", "[G.LOAD(rs1), G.ADD(short, rs1)]", "refuted: add then lw -> mine"),
        ("after", "[G.LOAD(rs1), G.SUB(rs1, short)]", "the new base differs"),
    ],
)
def test_a_stepping_form_is_proved(mode, means, reason, tmp_path):
    plugin = with_line(tmp_path, f"modes(LW, {mode}=mine([rd, rs1], [base, short], LOADS, {means}))")
    done = check("--target=riscv32", "--plugin", plugin)
    assert reason in done.stdout and done.returncode == ("proved" not in reason), done.stdout + done.stderr


MULTIPLY = """define i32 @main() {
  %p = alloca i32
  store volatile i32 6, ptr %p
  %a = load volatile i32, ptr %p
  %r = OPERATION
  %status = sub i32 %r, 36
  ret i32 %status
}"""
PSEUDO = "Op('pseudo', [rd], [rs1, rs2], expand=lambda e, i: e.emit(INNER, i.result, *i.args), means=MEANS)"
ROUTES = {
    "intrinsic": "target.intrinsics['times'] = r_type('times', 0, 0, 0xB, means=MEANS)",
    "rule": "target.rules.of(G.MUL).custom(lambda b, i: b.machine(r_type('times', 0, 0, 0xB, means=MEANS), *i.args))",
    "pseudo": f"INNER = mine([rd], [rs1, rs2]); target.patterns.select(G.MUL(x, y), {PSEUDO}(x, y))",
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_is_simulated_or_refused(route, tmp_path):
    build = Build(MACHINES["riscv32"], 2, tmp_path)
    operation = "call i32 @llvm.times(i32 %a, i32 %a)" if route == "intrinsic" else "mul i32 %a, %a"
    source = build.write("program.ll", MULTIPLY.replace("OPERATION", operation))
    plugin = with_line(tmp_path, ROUTES[route].replace("MEANS", "G.MUL(rs1, rs2)"))
    build.run(build.link(build.compile(source, llc_flags=f"--plugin={plugin} {SIMULATION}")))
    with_line(tmp_path, ROUTES[route].replace("MEANS", "None"))
    with pytest.raises(backsaw.CompileError, match="cannot be simulated"):
        backsaw.compile(source.read_text(), triple="riscv32-linux-gnu", plugins=[plugin, simulation.__file__])


@pytest.mark.parametrize(
    ("isas", "triple", "message"),
    [
        ('["riscv"]', "riscv32-linux-gnu", ""),
        ('["mips", "riscv32"]', "mips64el-linux-gnuabi64", ""),
        ('["riscv32"]', "riscv64-linux-gnu", "2:1: error: the plug-in is for riscv32, not riscv64"),
        ('["riscv", "mips"]', "armv7-linux-gnueabihf", "2:1: error: the plug-in is for riscv and mips, not armv7"),
        ('"riscv"', "riscv64-linux-gnu", "2:1: error: ISAS must be a list"),
    ],
)
def test_a_plug_in_names_its_isas(isas, triple, message, tmp_path):
    (plugin := tmp_path / "plugin.py").write_text(f"def extend(target): pass\nISAS = {isas}\n")
    if not message:
        assert backsaw.compile(EMPTY, triple=triple, plugins=[plugin]) == backsaw.compile(EMPTY, triple=triple)
        return
    with pytest.raises(backsaw.CompileError, match=message):
        backsaw.compile(EMPTY, triple=triple, plugins=[plugin])


def test_thumb_1_has_no_custom_instructions(tmp_path):
    text = (
        "from backsaw.targets.arm.custom import custom\ndef extend(target): target.add_instructions(custom('mine', 5))"
    )
    (plugin := tmp_path / "plugin.py").write_text(text)
    backsaw.compile(EMPTY, triple="thumbv7m-none-eabi", plugins=[plugin])
    with pytest.raises(backsaw.CompileError, match="2:1: error: Thumb-1 has no room for `mine`"):
        backsaw.compile(EMPTY, triple="thumbv6m-none-eabi", plugins=[plugin])
