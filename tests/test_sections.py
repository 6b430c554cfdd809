"""Sections, groups and records that a program, its flags or its instrumentation ask for."""

import re
import shutil
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

import backsaw
from tests.harness.build import ROOT

SAMPLES = ROOT / "tests/samples/sections"
LINK_ORDER, EXCLUDE = 0x80, 1 << 31


def on(*names):
    """Both kinds of file, on these machines."""
    return pytest.mark.cases(choose=lambda machine, sweep: ["asm", "obj"] if machine.name in names else [])


one_of_each_isa = on("riscv64", "mips", "powerpc64le", "arm")


@pytest.fixture
def build(build, case):
    build.filetype = case
    return build


def sections(path, name):
    with open(path, "rb") as file:
        elf = ELFFile(file)
        return [
            (section.header, section.data(), elf.get_section(section["sh_link"]).name)
            for section in elf.iter_sections()
            if section.name == name
        ]


@one_of_each_isa
def test_associated_data_is_kept_and_dropped_with_its_leader(build):
    obj = build.compile(SAMPLES / "associated.ll")
    found = sections(obj, "notes")
    assert sorted(link for header, _, link in found if header.sh_flags & LINK_ORDER) == ["dead_data", "live_data"]
    program = build.folder / "program"
    build.step("link", ["ld.lld-22", "--gc-sections", "-e", "main", obj, "-o", program])
    assert [data for _, data, _ in sections(program, "notes")] == [b"live"]
    assert sections(obj, ".llvmbc")[0][0].sh_flags == EXCLUDE and not sections(program, ".llvmbc")
    assert sections(obj, ".GCC.command.line")[0][1] == b"clang -O2\0"


@one_of_each_isa
def test_libraries_named_in_the_source_reach_the_linker(build):
    obj = build.compile(build.write("x.c", '#pragma comment(lib, "absent")\nint main(void) { return 0; }'))
    done = subprocess.run(["ld.lld-22", obj, "-o", build.folder / "program"], capture_output=True, text=True)
    assert "dependent library specifier: absent" in done.stderr


@on("riscv64", "riscv32", "mips", "mips64el", "powerpc", "powerpc64le", "arm")
def test_profile_records_lead_to_their_counters(build):
    obj = build.compile(SAMPLES / "profiled.c", "-fprofile-instr-generate")
    reader = build.compile_with_gcc(SAMPLES / "profile-reader.c")
    groups = sections(obj, ".group")
    assert groups and all(data[:4] == bytes(4) for _, data, _ in groups)
    build.run(build.link(obj, reader))


@on("riscv64", "powerpc", "powerpc64le")
def test_patchable_entries_list_their_nops(build):
    build.run(build.link(build.compile(SAMPLES / "patchable.c")))


@one_of_each_isa
def test_frame_sizes_have_a_section(build):
    source = "void use(char *);\nvoid fixed(void) { char b[1000]; use(b); }\nvoid grows(int n) { char b[n]; use(b); }"
    obj = build.compile(build.write("x.c", source), llc_flags="-stack-size-section -function-sections")
    [(header, data, link)] = sections(obj, ".stack_sizes")
    low, high = data[build.machine.bits // 8 :]
    assert header.sh_flags == LINK_ORDER and link == ".text.fixed" and 1000 <= (high << 7 | low & 0x7F) < 1200


@pytest.mark.parametrize(
    ("ir", "message"),
    [
        ('define void @f() section ".bss.x" {\n  ret void\n}', "can hold only zeros"),
        ('@a = global i32 1, section "x"\n@b = thread_local global i32 1, section "x"', "cannot hold both"),
        ("@a = alias i32, ptr @b\n@b = alias i32, ptr @a", "aliases form a cycle"),
    ],
)
def test_what_no_section_can_hold(ir, message):
    with pytest.raises(backsaw.CompileError, match=message):
        backsaw.compile(ir, triple="riscv64-linux-gnu")


def test_a_chain_of_aliases_adds_its_offsets():
    links = [f"@a{n} = alias i8, getelementptr (i8, ptr @a{n + 1}, i64 1)" for n in range(3000)]
    text = backsaw.compile("\n".join([*links, "@a3000 = global [4000 x i8] zeroinitializer"]), triple="riscv64")
    assert re.findall(r"\.set\ta(\d+), a3000\+(\d+)", text) == [(str(n), str(3000 - n)) for n in range(3000)]


@pytest.mark.parametrize(
    ("cpu", "statement"),
    [
        ("cortex-m33", "lda r0, [r1]\\nsmlad r0, r1, r2, r3\\ntt r0, r1"),
        ("cortex-m23", "ldrex r0, [r1]\\nsdiv r0, r1, r2"),
        ("cortex-m7", "vrinta.f64 d0, d1"),
        ("cortex-m55", "vadd.i32 q0, q1, q2"),
        ("cortex-a7", "smc #0\\nhvc #0\\nvadd.f64 d31, d0, d0"),
        ("cortex-a53", "crc32b r0, r1, r2\\naese.8 q0, q1"),
    ],
)
@pytest.mark.parametrize("assembler", ["arm-linux-gnueabi-as", "clang-22"])
def test_inline_assembly_may_use_all_that_the_core_has(tmp_path, monkeypatch, cpu, statement, assembler):
    source = f'void f(void) {{ __asm volatile("{statement}"); }}'
    command = [
        "clang-22",
        "--target=arm-none-eabi",
        "-mfloat-abi=softfp",
        f"-mcpu={cpu}",
        "-w",
        "-S",
        "-emit-llvm",
        "-xc",
        "-",
        "-o",
        "-",
    ]
    ir = subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout
    (tmp_path / assembler).symlink_to(shutil.which(assembler))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert backsaw.compile(ir, filetype="obj").startswith(b"\x7fELF")
