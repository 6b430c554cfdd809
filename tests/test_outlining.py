"""At -Oz, repeated sequences become routines, and nothing else about the program changes."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from elftools.elf.elffile import ELFFile

import backsaw
from backsaw.driver import cohorts
from backsaw.driver.compile import compile_module
from backsaw.ir.parser import parse_module
from tests.harness.build import ROOT, Build
from tests.harness.machines import MACHINES
from tests.harness.passes import options_for

REPEATS = ROOT / "tests/samples/repeats.cpp"
NAMES = ["riscv64", "riscv32", "arm", "thumb", "thumb1", "aarch64"]


def module(count=4, attributes="minsize optsize nounwind", linkage="", extra=lambda number: ""):
    """Functions that differ only in the last constant."""
    steps = "".join(f"  %v{n + 1} = {op} i32 %v{n}, {n + 3}\n" for n, op in enumerate(["xor", "shl", "add"] * 3))
    body = f"  %v0 = call i32 @g()\n{steps}  %r = call i32 @h(i32 %v9)\n"
    functions = [
        f"define {linkage} i32 @f{n}() {attributes} {extra(n)} {{\n{body}  %s = add i32 %r, {n + 1}\n  ret i32 %s\n}}\n"
        for n in range(count)
    ]
    return "declare i32 @g()\ndeclare i32 @h(i32)\n" + "".join(functions)


def compiled(ir, name, *flags, jobs=1):
    return compile_module(parse_module(ir, "t.ll"), options_for(MACHINES[name], "-verify-machineinstrs", *flags), jobs)


def routines(text):
    return re.findall(rb"^(outlined\.[\d.]+):", text, re.MULTILINE)


def code_of(data):
    sections = ELFFile(io.BytesIO(data)).iter_sections()
    return {section.name: section.data() for section in sections if section.name.startswith(".text")}


@pytest.mark.parametrize("name", NAMES)
def test_repeats_are_shared_only_where_that_is_asked_for(name):
    assert routines(compiled(module(), name))
    for attributes in ["optsize nounwind", "minsize nooutline", 'minsize "zero-call-used-regs"="used-gpr"']:
        assert not routines(compiled(module(attributes=attributes), name))
    assert not routines(compiled(module(), name, "-O0"))
    assert not routines(compiled(module(count=1), name))
    sizes = [code_of(compiled(module(attributes=each), name, "-filetype=obj")) for each in ("minsize", "optsize")]
    assert len(sizes[0][".text"]) < 0.85 * len(sizes[1][".text"])


@pytest.mark.parametrize("name", ["riscv32", "thumb"])
def test_a_routine_lies_where_its_callers_do(name):
    assert not routines(compiled(module(extra=lambda number: f'section ".ram{number}"'), name))
    assert set(code_of(compiled(module(extra=lambda _: 'section ".ram"'), name, "-filetype=obj")).values()) <= {b""}
    groups = "".join(f"$f{number} = comdat any\n" for number in range(4))
    assert not routines(compiled(groups + module(linkage="linkonce_odr", extra=lambda _: "comdat"), name))
    apart = compiled(module(), name, "-function-sections")
    assert routines(apart) and all(b".section\t.text." + routine in apart for routine in routines(apart))


def test_an_interrupt_handler_keeps_its_code():
    body = "".join(f"  store volatile i32 {n}, ptr inttoptr (i32 {64 + 4 * n} to ptr)\n" for n in range(8))
    for attribute, is_outlined in [("", True), ('"interrupt"="machine"', False)]:
        ir = "".join(f"define void @f{n}() minsize {attribute} {{\n{body}  ret void\n}}\n" for n in range(3))
        assert bool(routines(compiled(ir, "riscv32"))) == is_outlined


def test_the_output_is_the_same_whoever_does_the_work():
    ir = module(140) + "define void @plain() {\n  ret void\n}\n@v = global i32 1\n"
    assert compiled(ir, "thumb", jobs=3) == compiled(ir, "thumb")
    with ThreadPoolExecutor(2) as pool:
        assert backsaw.compile(ir, triple="riscv32", executor=pool) == backsaw.compile(ir, triple="riscv32")


def test_cohorts_are_even_and_bounded():
    formed = cohorts.form_cohorts(list(range(2 * cohorts.LARGEST + 1)))
    assert [number for cohort in formed for number in cohort] == list(range(2 * cohorts.LARGEST + 1))
    assert len(formed) == 3 and max(map(len, formed)) - min(map(len, formed)) <= 1


@pytest.mark.parametrize("name", ["riscv64", "thumb"])
@pytest.mark.parametrize("last", ["allocate", "shorten", "outline", "relax"])
def test_compilation_may_stop_on_either_side_of_the_pass(name, last):
    stopped = compiled(module(), name, f"-stop-after={last}").decode()
    assert ("function @outlined." in stopped) == (last in ("outline", "relax"))
    for filetype in ("-filetype=asm", "-filetype=obj"):
        assert compiled(stopped, name, filetype) == compiled(module(), name, filetype)


@pytest.mark.parametrize("name", NAMES)
def test_a_program_runs_and_debug_information_changes_no_code(name, tmp_path):
    machine = MACHINES[name]
    flags = "-Oz" if machine.supports("c++") else "-Oz -fno-exceptions"
    build = Build(machine, 2, tmp_path, "obj")
    plain = code_of(build.compile(REPEATS, flags).read_bytes())
    obj = build.compile(REPEATS, f"{flags} -g")
    assert code_of(obj.read_bytes()) == plain and b"outlined." in obj.read_bytes()
    build.run(build.link(obj, cxx=machine.supports("c++")))
    build = Build(machine, 2, tmp_path, "asm")
    obj = build.compile(REPEATS, flags, "-function-sections")
    build.run(build.link(obj, flags="-Wl,--gc-sections", cxx=machine.supports("c++")))


def test_unwinders_know_where_a_routine_keeps_its_return_address():
    steps = "".join(f"  %v{n + 1} = {op} i64 %v{n}, {n + 40}\n" for n, op in enumerate(["xor", "add"] * 4))
    leaves = "".join(
        f"define i64 @f{n}(i64 %v0) minsize uwtable {{\n{steps}  %r = shl i64 %v8, {n + 1}\n  ret i64 %r\n}}\n"
        for n in range(3)
    )
    assert b".cfi_return_column\t5" in compiled(leaves, "riscv64")
    entries = ELFFile(io.BytesIO(compiled(leaves, "riscv64", "-filetype=obj"))).get_section_by_name(".eh_frame").data()
    assert b"zR\0\x01\x7c\x05" in entries and b"zR\0\x01\x7c\x01" in entries


def test_a_shared_epilogue_describes_the_frame_that_it_finds():
    ir = re.sub(r"%s = add i32 %r, \d+", "%s = add i32 %r, %v0", module(attributes="minsize uwtable"))
    leaving = [text for text in compiled(ir, "riscv32").split(b"\noutlined.")[1:] if b"lw\tra" in text]
    before, _, after = leaving[0].partition(b"lw\tra")
    assert b".cfi_def_cfa_offset\t16" in before and b".cfi_offset\t1, -4" in before
    assert b".cfi_restore\t1" in after and b".cfi_def_cfa_offset\t0" in after
