"""Plug-ins and the examples: what they can add, and how their mistakes are reported."""

import io
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from elftools.elf.elffile import ELFFile

import backsaw
from backsaw import targets
from backsaw.plugins.fields import field_fault
from backsaw.plugins.validate import pattern_fault
from tests.conftest import chosen_machines
from tests.harness.build import BACKSAW, PROGRAMS, ROOT, Build
from tests.harness.machines import MACHINES
from tests.harness.pages import explained
from tests.harness.passes import options_for
from tests.test_llc import HEADER, MULTIPLY, llc, many_functions, output_of

EXAMPLES = ROOT / "examples"
CONDOPS = EXAMPLES / "condops.py"
VENTANA = replace(MACHINES["riscv64"], qemu="qemu-riscv64 -cpu rv64,xventanacondops=true")
SELECTS = """
#include "check.h"
NOINLINE long keep(long c, long x) { return c ? x : 0; }
NOINLINE long drop(long c, long x) { return c ? 0 : x; }
NOINLINE int pick(int a, int b, int x, int y) { return a + 1 < b ? x : y; }
NOINLINE int wrapped(unsigned a, int x) { return a + a ? x : 0; }
int main(void) {
  CHECK(keep(OPAQUE(1l << 40), OPAQUE(7)) == 7 && keep(OPAQUE(0), OPAQUE(7)) == 0);
  CHECK(drop(OPAQUE(2), OPAQUE(-7)) == 0 && drop(OPAQUE(0), OPAQUE(-7)) == -7);
  CHECK(pick(OPAQUE(1), OPAQUE(3), OPAQUE(-4), OPAQUE(5)) == -4 && pick(OPAQUE(2), OPAQUE(3), 4, OPAQUE(5)) == 5);
  CHECK(wrapped(OPAQUE(1u << 31), OPAQUE(7)) == 0);
  return failures();
}
"""
IMPORTS = """from backsaw.ir.types import F64, I64
from backsaw.mir import generic as G
from backsaw.mir.ops import LOADS, STORES, Field, Op
from backsaw.select.patterns import at, constant, x, y, z
from backsaw.targets.riscv.instructions import ADD, ADDI, DOUBLE, SLLI, i_type, r_type, rd, rs1, simm12
def extend(target):
    select = target.patterns.select
"""
SHIFT = 'target.add_instructions(Op("mine {rd}, {rs1}, {n}", [rd], [rs1, '


@pytest.mark.parametrize("filetype", ["asm", "obj"])
def test_condops_changes_plain_c_and_runs(filetype, tmp_path):
    assert len(CONDOPS.read_text().splitlines()) <= 20
    build = Build(VENTANA, 2, tmp_path, filetype)
    program = build.link(build.compile(build.write("selects.c", SELECTS), llc_flags=f"--plugin={CONDOPS}"))
    build.run(program)
    listing = build.step("list", ["llvm-objdump-22", "-d", "--mattr=+xventanacondops", tmp_path / "selects.o"])
    assert [line.split("\t")[1] for line in listing.partition("<keep>:\n")[2].splitlines()[:2]] == ["vt.maskc", "ret"]


def test_a_plug_in_reaches_workers_and_other_commands(tmp_path):
    select = "define i64 @keep(i1 %c, i64 %x) {\n  %r = select i1 %c, i64 %x, i64 0\n  ret i64 %r\n}\n"
    assert b"vt.maskc" in output_of("-j2", "--plugin", CONDOPS, text=many_functions(50) + select)
    (source := tmp_path / "keep.c").write_text("long keep(long c, long x) { return c ? x : 0; }")
    for command in [["cc", "--target=riscv64", "-O2", "-S", "-o", "-", source], ["explain"]]:
        words = [*BACKSAW[:-1], *command, "--plugin", CONDOPS]
        output = subprocess.run(words, input=HEADER + select, capture_output=True, text=True).stdout
        assert "vt.maskc" in (str(explained(output)) if command == ["explain"] else output)


def test_an_installed_plug_in_is_found_by_name(tmp_path):
    (tmp_path / "ventana.py").write_bytes(CONDOPS.read_bytes())
    (record := tmp_path / "ventana-1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: ventana\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[backsaw.plugins]\ncondops = ventana\n")
    ir = HEADER + "define i64 @f(i1 %c, i64 %x) {\n  %r = select i1 %c, i64 %x, i64 0\n  ret i64 %r\n}\n"
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    assert b"vt.maskc" in llc("--plugin", "condops", text=ir, env={**os.environ, "PYTHONPATH": path}).stdout
    assert b"no file and no installed plug-in is named 'condops'" in llc("--plugin", "condops", text=ir).stderr


def test_a_plug_in_as_windows_saves_it_and_as_it_is_edited(tmp_path):
    plugin = tmp_path / "my plug-in é.py"
    for operation in ("xor", "sub"):
        text = IMPORTS + "    from backsaw.targets.riscv import instructions as R  # é\n"
        text += f"    select(G.MUL(x, y), R.{operation.upper()}(x, y))\n"
        plugin.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
        assert f"\t{operation}\t" in backsaw.compile(MULTIPLY, plugins=[plugin, plugin])


def test_a_builtin_and_a_legality_rule(tmp_path):
    build = Build(replace(VENTANA, qemu="qemu-riscv64"), 2, tmp_path)
    plugin = (
        IMPORTS
        + """
    clmul = r_type("clmul", funct7=5, funct3=1)
    target.add_instructions(clmul)
    target.intrinsics["example.clmul"] = clmul
    target.rules.of(G.UDIV).libcall_for(I64, "counted_divide")
"""
    )
    source = """
    #include "check.h"
    long clmul(long, long) __asm__("llvm.example.clmul");
    volatile int divisions;
    unsigned long counted_divide(long a, long b) { divisions++; return OPAQUE(a) / b; }
    int main(void) {
      CHECK(clmul(OPAQUE(3), 7) == 9);
      CHECK(OPAQUE(91ul) / OPAQUE(7ul) == 13);
      CHECK(divisions == 1);
      return failures();
    }"""
    flags = f"--plugin={build.write('plugin.py', plugin)}"
    build.run(build.link(build.compile(build.write("builtin.c", source), llc_flags=flags)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('target.add_instructions(r_type("mine", 0x20, 0))', "the encoding of `mine` clashes with that of `sub`"),
        ('target.add_instructions(i_type("mine", 0, 0x33))', "clashes with that of `add`"),
        ('target.add_instructions(r_type("mine", 0, 0, 0x8B))', "has bits in its fields"),
        ('target.add_instructions(Op("mine {rd}, {rs3}", [rd], [rs1], 0xB))', "no field named rs3"),
        (f'{SHIFT}Field("n", low=0, high=63)], 0xB))', "the field n of `mine` has no place"),
        (f'{SHIFT}Field("n", type=I64)], 0xB))', "the field n of `mine` has no place"),
        (f'{SHIFT}Field("n", place=20, low=0, high=31)], 0xB))', "must be a list of (lowest bit"),
        (f'{SHIFT}Field("n", (0, 5, 20), low=0, high=31)], 0xB))', "must be a list of (lowest bit"),
        (f'{SHIFT}Field("n", [(0, 5, 20)], low=0, high=63)], 0xB))', "takes both 0 and 32"),
        (f'{SHIFT}Field("n", [(1, 5, 20)], low=0, high=63)], 0xB))', "takes both 0 and 1"),
        (f'{SHIFT}Field("n", [(0, 5, 20)])], 0xB))', "cannot tell them apart"),
        (f'{SHIFT}Field("n", [(0, 4, 20)], type=I64)], 0xB))', "cannot tell them apart"),
        ('target.intrinsics["mine"] = Op("mine {n}", [], [Field("n", low=0, high=1)], 0xB)', "has no place"),
        ("select(G.ADD(G.LOAD(at(x, simm12)), y), ADD(x, y))", "needs the flag LOADS"),
        ("select(G.FADD(x, y), ADD(x, y))", "`x` is a float, but the field rs1 of `add` is i32"),
        ("select(G.MUL(x, y), DOUBLE.mul(x, y))", "`x` is an integer"),
        ("select(G.BITCAST(x.of(I64)).of(F64), ADDI(x, 0))", "the result is double"),
        ("select(G.ADD(G.FNEG(x), y), ADD(x, y))", "would be both an integer and a float"),
        ("select(G.MUL(x, y, z), ADD(x, y))", "`mul` takes 2 operands, not 3"),
        ("select(G.MUL(x, y), ADD(x))", "`add` takes 2 operands, not 1"),
        ("select(G.MUL(x, y), ADD(x, z))", "`z` is not on the left"),
        ("select(G.MUL(x, y), ADDI(x, y))", "takes no register"),
        ("select(G.MUL(x, constant), ADDI(x, constant))", "may not fit"),
        ("select(G.MUL(x, simm12), SLLI(x, simm12))", "may not fit"),
        ("select(G.MUL(x, 2), SLLI(x, 64))", "64 does not fit"),
        ("select(G.LOAD(at(x, simm12)), ADDI(x, simm12))", "needs the flag LOADS"),
        ("select(ADD(x, y), ADD(x, y))", "cannot stand on the left"),
        ("select(G.MUL(x, y), ADD)", "an instruction with its operands"),
        ('select(G.MUL(x, y), r_type("mine", 0, 0, 0xB)(x, y))', "call target.add_instructions"),
        ('target.add_pass("selekt", print)', "no pass is named 'selekt'"),
        ('target.add_pass("select", lambda function: 1 / 0)', "ZeroDivisionError"),
        ("select(G.MULTIPLY(x, y), ADD(x, y))", "AttributeError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("select(G.MUL(x, y) ADD(x, y))", "invalid syntax"),
    ],
)
def test_a_mistake_is_reported_at_the_plug_ins_line(line, message, tmp_path):
    (plugin := tmp_path / "plugin.py").write_text(f"{IMPORTS}    {line}\n    pass\n")
    with pytest.raises(backsaw.CompileError) as caught:
        backsaw.compile(MULTIPLY, plugins=[plugin])
    assert (caught.value.file, caught.value.line) == (str(plugin), IMPORTS.count("\n") + 1)
    assert message in caught.value.message


def test_the_built_in_patterns_pass_the_same_checks(pytestconfig):
    options = [options_for(machine) for machine in chosen_machines(pytestconfig) if machine.main]
    for target in map(targets.build, [*options, options_for(VENTANA, "-mattr=+zba,+zbb,+zbs,+zicond")]):
        patterns = target.patterns.all()
        assert {pattern_fault(target, pattern) for pattern in patterns} == {""}, target.options.triple
        spelled = [op for op in target.assembly.instructions if "{second}" not in op.syntax]  # A32 implies it
        assert {field_fault(op, target) for op in spelled} <= {""}, target.options.triple


ADD_TO_MEMORY = """
    from backsaw.targets.riscv.instructions import rs2, store_offset as off
    ADDM = Op("addm {rs2}, {imm}({rs1})", [], [rs2, rs1, off], 0x0B, LOADS | STORES)
    target.add_instructions(ADDM, known_to_assembler=True)
    select(G.STORE(G.ADD(G.LOAD(at(BASE, off)), y), at(x, off)).sized(4), ADDM(y, x, off), WHEN)
    target.add_pass("select", lambda f: print([i.access.volatile for i in f.blocks[0].instrs if i.op.flags & STORES]))
"""


def add_to_memory(folder, source, destination, volatile="", base="x", when="None"):
    (plugin := folder / "addm.py").write_text(IMPORTS + ADD_TO_MEMORY.replace("WHEN", when).replace("BASE", base))
    ir = f"""define void @f(ptr %p, ptr %q, i32 %v) {{
  %p4 = getelementptr i8, ptr %p, i32 4
  %p8 = getelementptr i8, ptr %p, i32 8
  %a = load i32, ptr {source}
  %s = add i32 %a, %v
  store {volatile} i32 %s, ptr {destination}
  ret void
}}"""
    return "addm" in backsaw.compile(ir, triple="riscv32-linux-gnu", plugins=[plugin])


@pytest.mark.parametrize("source", ["%p", "%q", "%p4"])
@pytest.mark.parametrize("destination", ["%p", "%p4", "%p8"])
def test_a_repeated_address_is_one_address(source, destination, tmp_path):
    assert add_to_memory(tmp_path, source, destination) == (source == destination)


def test_the_base_of_an_address_keeps_its_condition(tmp_path):
    assert not add_to_memory(tmp_path, "%p4", "%p4", base="x.where(lambda value: False)")
    assert add_to_memory(tmp_path, "%p4", "%p4", base="x.where(lambda value: True)")


@pytest.mark.parametrize("matches", [False, True])
def test_a_store_stays_volatile_beside_a_folded_load(matches, tmp_path, capsys):
    assert add_to_memory(tmp_path, "%p", "%p", "volatile", when=f"lambda match: {matches}") == matches
    assert capsys.readouterr().out == "[True]\n"


@pytest.mark.parametrize("triple", ["armv7-linux-gnueabihf", "mips-linux-gnu", "powerpc64le-linux-gnu"])
def test_a_plug_in_for_another_isa_is_refused(triple, tmp_path):
    ir, plugin = "define void @f() {\n  ret void\n}\n", tmp_path / "plugin.py"
    with pytest.raises(backsaw.CompileError, match=r"condops.py:8:1: .*the plug-in is for riscv, not"):
        backsaw.compile(ir, triple=triple, plugins=[CONDOPS])
    for line in ["select(G.MUL(x, y), ADD(x, y))", 'target.intrinsics["m"] = Op("m", bits=0xB)']:
        plugin.write_text(f"{IMPORTS}    {line}\n")
        with pytest.raises(backsaw.CompileError, match="is an instruction for riscv, not"):
            backsaw.compile(ir, triple=triple, plugins=[plugin])
        plugin.write_text(f"{IMPORTS}    if 'riscv' in target.options.triple: {line}\n")
        assert backsaw.compile(ir, triple=triple, plugins=[plugin]) == backsaw.compile(ir, triple=triple)


TRACED = """
#include "check.h"
void *volatile seen[8];
volatile int count;
void trace_entry(void *function) { seen[count++] = function; }
NOINLINE double leaf(int a, double b) { return a * b; }
NOINLINE double middle(int a) { return leaf(a, OPAQUE(1.5)) + leaf(a + 1, 2); }
int main(void) {
  CHECK(middle(OPAQUE(4)) == 16);
  CHECK(count == 4 && seen[0] == main && seen[1] == middle && seen[2] == leaf && seen[3] == leaf);
  return failures();
}
"""


@pytest.mark.cases(choose=lambda machine, sweep: [""] * machine.main)
def test_the_tracing_pass(build, case):
    build.run(build.link(build.compile(build.write("traced.c", TRACED), llc_flags=f"--plugin={EXAMPLES}/trace.py")))


def test_the_small_language(tmp_path):
    build = Build(MACHINES["riscv64"], 2, tmp_path)
    program = """
    (define (fib n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))
    (define (gcd a b) (if (= b 0) a (gcd b (% a b))))
    (define (main) (print (fib 20)) (print (gcd 1071 462)))"""
    files = [build.write("program.lisp", program), tmp_path / "program.o"]
    build.step("compile", [sys.executable, EXAMPLES / "lisp.py", "riscv64-linux-gnu", *files])
    assert build.run(build.link(files[1])) == "6765\n21\n"


@pytest.mark.parametrize(
    "name",
    ["subword-signed-min-max-dirty-operand", "subword-cmpxchg-extension", "wide-carry-chain", "vector-sub-byte-lanes"],
)
def test_the_plug_in_target_gets_the_cores_lowerings(name, tmp_path):
    ir, assembly, program = PROGRAMS / f"{name}.ll", tmp_path / "program.s", tmp_path / "program"
    triple = "loongarch64-linux-gnusf"
    output_of("-verify-machineinstrs", f"-mtriple={triple}", "--plugin", EXAMPLES / "loongarch.py", ir, "-o", assembly)
    link = ["clang-22", f"--target={triple}", "-nostdlib", "-static", "-fuse-ld=lld", EXAMPLES / "loongarch-start.s"]
    subprocess.run([*link, assembly, "-o", program], check=True)
    assert subprocess.run(["qemu-loongarch64", program]).returncode == 0


# Encodings that no ISA's table has, with their sizes.
UNUSED = {"riscv": (0x1234500B, 4), "mips": (0x70123410, 4), "powerpc": (0x14123456, 4), "arm": (0xE7F123F4, 4)}
UNUSED |= {"thumb": (0xF7F1A234, 4), "thumb1": (0xDE12, 2), "x86": (0x34120A0F, 4), "aarch64": (0x02123456, 4)}


@pytest.mark.cases(choose=lambda machine, sweep: [""] * machine.main)
def test_an_unknown_instruction_assembles_to_what_an_object_holds(build, case):
    bits, size = UNUSED[max(filter(build.machine.name.startswith, UNUSED), key=len)]
    plugin = f"""from backsaw.mir.ops import EFFECTS, Op
def extend(target):
    target.intrinsics["mark"] = Op("mark", bits={bits}, flags=EFFECTS, size={size})
    target.add_instructions(target.intrinsics["mark"])
"""
    ir = build.write("mark.ll", "define void @f() {\n  call void @llvm.mark()\n  ret void\n}\n")
    flags, code = f"--plugin={build.write('mark.py', plugin)}", []
    for build.filetype in ("asm", "obj"):
        file = ELFFile(io.BytesIO(build.compile(ir, llc_flags=flags).read_bytes()))
        code.append(file.get_section_by_name(".text").data()[:size])
    assert code[0] == code[1] and sorted(code[0]) == sorted(bits.to_bytes(size))
