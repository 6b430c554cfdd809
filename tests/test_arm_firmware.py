"""ARM without an operating system: interrupt handlers, special registers and TrustZone, under qemu-system."""

import io
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

import backsaw
from tests.harness.boards import boot, cc
from tests.harness.build import ROOT

SAMPLES = ROOT / "tests/samples/arm"
V8_M = "thumbv8m.main-none-eabi"


def link(folder, flags, origin, *sources):
    script = ["-nostdlib", f"-Wl,--defsym=ORIGIN_OF_RAM={origin}", "-T", SAMPLES / "board.ld"]
    cc(folder, "--target=arm-none-eabi", "-w", *flags.split(), *script, *sources, "-lgcc", "-o", "program")
    return folder / "program"


@pytest.mark.parametrize("flags", ["-marm -O2", "-mthumb -Os", "-marm -O0 -g", "-mthumb -O2 -fno-omit-frame-pointer"])
def test_handlers_keep_every_register(tmp_path, flags):
    core = f"-mcpu=cortex-a15 -mfloat-abi=hard -mno-unaligned-access -fno-vectorize {flags}"
    program = link(tmp_path, core, 0x40000000, SAMPLES / "handlers.c", SAMPLES / "handlers.S")
    assert boot("cortex-a15", program) == "done\n"


@pytest.mark.parametrize(
    ("board", "flags"),
    [
        ("cortex-m0", "-mcpu=cortex-m0 -Os"),
        ("cortex-m0", "-mcpu=cortex-m0 -O2 -mexecute-only"),
        ("cortex-m3", "-mcpu=cortex-m3 -O0"),
        ("cortex-m4", "-mcpu=cortex-m4 -mfloat-abi=hard -O2"),
        ("cortex-m33", "-mcpu=cortex-m23 -O2"),
        ("cortex-m33", "-mcpu=cortex-m33 -mfloat-abi=hard -Oz -mexecute-only"),
    ],
)
def test_cortex_m(tmp_path, board, flags):
    origin, ram = (0x10000000, 0x38000000) if board == "cortex-m33" else (0, 0x20000000)
    assert boot(board, link(tmp_path, f"{flags} -DRAM={ram}", origin, SAMPLES / "cortex-m.c")) == "done\n"


@pytest.mark.parametrize(
    "flags",
    [
        "-mcpu=cortex-m33 -mfloat-abi=hard -O2",
        "-mcpu=cortex-m33 -mfloat-abi=softfp -O0",
        "-mcpu=cortex-m33+nodsp -mfloat-abi=soft -Oz",
        "-mcpu=cortex-m23 -O2",
        "-mcpu=cortex-m23 -Oz -mexecute-only -ffunction-sections",
    ],
)
def test_no_secret_crosses_to_the_nonsecure_side(tmp_path, flags):
    flags += " -mcmse -Wl,--section-start=.gnu.sgstubs=0x10008000,--cmse-implib,--out-implib=gateways.o"
    secure = link(tmp_path, flags, 0x10000000, SAMPLES / "secure.c")
    command = ["arm-none-eabi-gcc", "-mcpu=cortex-m33", "-nostdlib", "-Wl,-Ttext=0x200000,-e,look", "-o", "other"]
    subprocess.run([*command, SAMPLES / "nonsecure.S", "gateways.o"], cwd=tmp_path, check=True)
    assert boot("cortex-m33", secure, "-device", f"loader,file={tmp_path / 'other'}") == "done\n"


def test_an_entry_function_has_a_second_name():
    module = 'define weak void @f() "cmse_nonsecure_entry" {\n  ret void\n}'
    symbols = ELFFile(io.BytesIO(backsaw.compile(module, triple=V8_M, filetype="obj"))).get_section_by_name(".symtab")
    first, second = (dict(symbols.get_symbol_by_name(name)[0].entry, st_name=0) for name in ("f", "__acle_se_f"))
    assert first == second
    assert first["st_value"] == 1


def test_an_entry_function_leaks_nothing_above_a_narrow_result():
    module = """define i8 @f(i32 %x) "cmse_nonsecure_entry" {
      %r = trunc i32 %x to i8
      ret i8 %r
    }"""
    assert "uxtb" in backsaw.compile(module, triple=V8_M)


def test_a_leaf_handler_leaves_the_stack_alone():
    module = 'define void @f(ptr %p) "interrupt" alignstack(8) {\n  store i32 1, ptr %p\n  ret void\n}'
    assert "sp" not in backsaw.compile(module, triple="thumbv7m-none-eabi")


@pytest.mark.parametrize(
    ("triple", "attributes", "is_indexed"),
    [(V8_M, "nounwind", False), (V8_M, "nounwind uwtable", True), ("armv7-linux-gnueabi", "nounwind", True)],
)
def test_firmware_in_c_has_no_unwind_index(triple, attributes, is_indexed):
    module = f"define void @f() nounwind {{\n  ret void\n}}\ndefine void @g() {attributes} {{\n  ret void\n}}"
    assert backsaw.compile(module, triple=triple).count(".fnstart") == 2 * is_indexed


@pytest.mark.parametrize(
    ("triple", "head", "body", "message"),
    [
        ("thumbv6-none-eabi", 'void @f() "interrupt"="IRQ"', "", "Thumb-1 cannot return from an interrupt"),
        ("armv7a-none-eabi", 'void @f() "interrupt"="machine"', "", "no kind of interrupt"),
        ("thumbv7m-none-eabi", 'void @f() "cmse_nonsecure_entry"', "", "needs ARMv8-M"),
        (V8_M, 'void @f(i64, i64, i32) "cmse_nonsecure_entry"', "", "fit in registers"),
        (V8_M, 'void @f(ptr sret(i64)) "cmse_nonsecure_entry"', "", "through memory"),
        (V8_M, 'void @f(i32, ...) "cmse_nonsecure_entry"', "", "variadic"),
        (V8_M, "void @f(ptr %p)", 'call void %p(i32 0, i64 0, i32 0) "cmse_nonsecure_call"', "fit in registers"),
        (V8_M, "void @f(ptr %p)", 'musttail call void %p(ptr %p) "cmse_nonsecure_call"', "tail call"),
    ],
)
def test_refusals(triple, head, body, message):
    with pytest.raises(backsaw.CompileError, match=message):
        backsaw.compile(f"define {head} {{\n  {body}\n  ret void\n}}", triple=triple)
