"""Bare-metal `backsaw cc` and `run`: programs boot under qemu-system, with the libraries of their own core."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from backsaw.cli import cc as driver
from tests.harness.boards import boot, cc
from tests.harness.build import ROOT
from tests.test_cc import backsaw, programs

EXAMPLE = ROOT / "examples/firmware"
TICKS = "tick 1\ntick 2\ntick 3\n"
M3 = "--target=thumbv7m-none-eabi"
# No C library, and a script that names few sections: a GOT, a note or a constructor table would be left behind.
SCRIPT = """
MEMORY { ROM : ORIGIN = 0, LENGTH = 64K  RAM : ORIGIN = 0x20000000, LENGTH = 16K }
ENTRY(reset)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > ROM
    .ARM.exidx : { *(.ARM.exidx*) } > ROM
    .data : ALIGN(8) { first = .; *(.data*) last = .; } > RAM AT > ROM
    image = LOADADDR(.data);
}
"""
ALONE = r"""
extern char first[], last[], image[];
volatile long long dividend = 1LL << 40, divisor = 1000003;
volatile float half = 0.5f;
static void host(int operation, const void *argument) {
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
static void finish(const char *text) { host(4, text); host(0x18, (void *)0x20026); }
static void fault(void) { finish("fault\n"); }
void never_called(void) { fault(); }
void reset(void) {
    for (volatile char *to = first, *from = image; to < last;) *to++ = *from++;
    finish(dividend / divisor == 1099508 && half + half == 1 ? "ok\n" : "wrong\n");
}
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void *)0x20004000, reset, fault, fault};
"""
HOSTED = r"""
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
volatile double two = 2;
int main(void) {
    strtol("99999999999999999999", 0, 10);
    printf("%d %d\n", errno == ERANGE, (int)(1000 * pow(two, 0.5)));
    return 7;
}
"""


def symbols(path):
    with open(path, "rb") as file:
        return {symbol.name for symbol in ELFFile(file).get_section_by_name(".symtab").iter_symbols()}


def only(folder, *names):
    """An environment with just these programs."""
    (folder / "bin").mkdir()
    for name in names:
        (folder / "bin" / name).symlink_to(shutil.which(name))
    return {**os.environ, "PATH": str(folder / "bin")}


@pytest.fixture
def alone(tmp_path):
    (tmp_path / "link.ld").write_text(SCRIPT)
    (tmp_path / "x.c").write_text(ALONE)
    return ["-Os", "-ffunction-sections", "-nostdlib", "-T", "link.ld", "x.c", "-lgcc", "-Wl,--gc-sections,-Map=x.map"]


@pytest.mark.parametrize("goal", ["cortex-m", "riscv"])
def test_the_examples_boot(tmp_path, goal):
    done = subprocess.run(
        ["make", "-s", goal], cwd=EXAMPLE, env=programs(tmp_path), input="", capture_output=True, text=True, timeout=120
    )
    assert (done.stdout, done.stderr) == (TICKS, "")


@pytest.mark.parametrize(
    "commands",
    [
        f"cmake -S '{EXAMPLE}' -B . --toolchain '{EXAMPLE}/toolchains/cortex-m3.cmake' && make && ctest -V",
        f"meson setup . '{EXAMPLE}' --cross-file '{EXAMPLE}/toolchains/riscv32.ini' && meson test",
    ],
    ids=["cmake", "meson"],
)
def test_the_toolchain_files(tmp_path, commands):
    done = subprocess.run(
        commands, shell=True, cwd=tmp_path, env=programs(tmp_path), capture_output=True, text=True, timeout=300
    )
    said = done.stdout + done.stderr
    assert done.returncode == 0 and not re.search(r"(ld|clang.*|backsaw): warning", said), said
    assert "clang" in done.stdout.lower() and "boots" in done.stdout


@pytest.mark.parametrize(("cpu", "target"), [("cortex-m0", "thumbv6m-none-eabi"), ("cortex-m3", "arm-none-eabi")])
def test_a_program_without_a_c_library_boots(tmp_path, alone, cpu, target):
    assert cc(tmp_path, f"--target={target}", f"-mcpu={cpu}", *alone) == ""
    assert boot(cpu, tmp_path / "a.out") == "ok\n"
    assert "never_called" not in symbols(tmp_path / "a.out")
    assert "libgcc.a" in (tmp_path / "x.map").read_text()


@pytest.mark.parametrize(("cpu", "target"), [("cortex-m0", "thumbv6m-none-eabi"), ("cortex-m3", "thumbv7m-none-eabi")])
def test_zig_alone_links_firmware(tmp_path, alone, sweep, cpu, target):
    if not sweep:
        pytest.skip("zig builds compiler-rt for each core")
    backsaw(tmp_path, "cc", f"--target={target}", *alone[:-1], "-Wl,-Map=x.map", env=only(tmp_path))
    assert boot(cpu, tmp_path / "a.out") == "ok\n"
    assert "compiler_rt" in (tmp_path / "x.map").read_text()
    assert {"never_called", "__aeabi_fadd", "tan"} & symbols(tmp_path / "a.out") == {"never_called", "__aeabi_fadd"}


def test_lld_links_when_gcc_is_missing(tmp_path, alone):
    (tmp_path / "x.c").write_text(ALONE.replace("dividend / divisor == 1099508 && half + half == 1", "dividend"))
    alone.remove("-lgcc")
    backsaw(tmp_path, "cc", M3, *alone, env=only(tmp_path))
    assert boot("cortex-m3", tmp_path / "a.out") == "ok\n"
    assert "never_called" not in symbols(tmp_path / "a.out") and "reset" in (tmp_path / "x.map").read_text()


@pytest.mark.parametrize(
    "flags",
    [
        "--target=thumbv7em-none-eabihf --specs nano.specs",
        "--target=arm-none-eabi -mcpu=cortex-m33",
        "--target=riscv64-unknown-elf -march=rv64gc_zba",
    ],
)
def test_run_starts_a_program_with_its_c_library(tmp_path, flags):
    (tmp_path / "x.c").write_text(HOSTED)
    done = backsaw(tmp_path, "run", *flags.split(), "-O2", "x.c", status=7, input="", timeout=120)
    assert (done.stdout, done.stderr) == ("1 1414\n", "")


def test_run_reports_a_fault(tmp_path):
    (tmp_path / "x.c").write_text("int main(void) { __builtin_trap(); }")
    assert "took a fault" in backsaw(tmp_path, "run", M3, "x.c", status=139, input="", timeout=120).stdout


@pytest.mark.parametrize(
    ("flags", "folder"),
    [
        ("arm-none-eabi -mcpu=cortex-m0plus", "thumb/v6-m/nofp"),
        ("arm-none-eabi -mcpu=cortex-m4", "thumb/v7e-m/nofp"),
        ("arm-none-eabi -mcpu=cortex-m4 -mfloat-abi=softfp", "thumb/v7e-m+fp/softfp"),
        ("thumbv7em-none-eabihf", "thumb/v7e-m+fp/hard"),
        ("thumbv7em-none-eabihf -mcpu=cortex-m7", "thumb/v7e-m+dp/hard"),
        ("thumbv7em-none-eabihf -mcpu=cortex-m7 -mfpu=fpv5-sp-d16", "thumb/v7e-m+fp/hard"),
        ("arm-none-eabi -march=armv8-m.base", "thumb/v8-m.base/nofp"),
        ("arm-none-eabi -mcpu=cortex-m33 -mfloat-abi=hard", "thumb/v8-m.main+fp/hard"),
        ("arm-none-eabi -mcpu=cortex-m85 -mfloat-abi=hard", "thumb/v8-m.main+dp/hard"),
        ("arm-none-eabi -mcpu=cortex-a9 -mfloat-abi=hard", "thumb/v7-a+fp/hard"),
        ("thumbv4t-none-eabi", "thumb/nofp"),
        ("armv7r-none-eabi", "thumb/v7/nofp"),
        ("arm-none-eabi -mcpu=arm1176jzf-s -mfloat-abi=hard", "arm/v5te/hard"),
        ("arm-none-eabi -mcpu=arm7tdmi -mthumb", "thumb/nofp"),
        ("riscv32-unknown-elf", "rv32imac/ilp32"),
        ("riscv64-unknown-elf -march=rv32imac_zicsr_zcb_zbb", "rv32imac/ilp32"),
        ("riscv32-none-elf -march=rv32imc", "rv32im/ilp32"),
        ("riscv32-unknown-elf -march=rv32imafc -mabi=ilp32", "rv32imac/ilp32"),
        ("riscv32-unknown-elf -mcpu=sifive-e34", "rv32imafc/ilp32f"),
        ("riscv32-unknown-elf -march=rv32ec", "rv32e/ilp32e"),
        ("riscv64-unknown-elf -march=rv64gc", "."),
    ],
)
def test_each_core_gets_its_own_libraries(capfd, flags, folder):
    assert driver.main([*f"--target={flags}".split(), "-print-multi-directory"]) == 0
    assert capfd.readouterr().out == f"{folder}\n"


@pytest.mark.parametrize("target", ["thumbv6m-none-eabi", "riscv32-unknown-elf"])
def test_libraries_are_named_as_the_linker_finds_them(capfd, target):
    for flag in ("-print-libgcc-file-name", "-print-file-name=libc.a"):
        assert driver.main([f"--target={target}", flag]) == 0
        path = capfd.readouterr().out.strip()
        assert Path(path).is_file() and ("/v6-m/" in path or "/rv32imac/" in path)


def test_specs_choose_the_headers_too(tmp_path):
    source = "#include <newlib.h>\n_WANT_REENT_SMALL\n"
    assert backsaw(tmp_path, "cc", M3, "-specs=nano.specs", "-E", "-P", "-", input=source).stdout.split() == ["1"]
    assert "_WANT_REENT_SMALL" in backsaw(tmp_path, "cc", M3, "-E", "-P", "-", input=source).stdout


@pytest.mark.parametrize("script", ["-Tlink.ld", "-Wl,-z,muldefs,--script=link.ld"])
def test_picolibc_leaves_a_script_in_charge(tmp_path, script):
    (tmp_path / "link.ld").write_text("ENTRY(go) SECTIONS { . = 0x1000; .text : { *(.table) *(.text*) } }")
    (tmp_path / "x.c").write_text('__attribute__((section(".table"))) const int table = 1;\nvoid go(void) {}')
    cc(tmp_path, "--target=riscv32-unknown-elf", "-nostartfiles", script, "x.c")
    names = symbols(tmp_path / "a.out")
    assert "table" in names and "__heap_start" not in names


def test_short_enums_in_the_users_own_objects_are_warned_of(tmp_path, alone):
    (tmp_path / "y.c").write_text("enum e { A } y;")
    subprocess.run(["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-c", "y.c"], cwd=tmp_path, check=True)
    assert "variable-size enums" in cc(tmp_path, M3, *alone, "y.o")
    assert cc(tmp_path, M3, "-fshort-enums", *alone, "y.o") == ""


@pytest.mark.parametrize(
    ("arguments", "installed", "complaint"),
    [
        (["cc", M3, "-c", "hosted.c"], ["clang-22"], "install gcc-arm-none-eabi and libnewlib-arm-none-eabi"),
        (["cc", "--target=riscv32-unknown-elf", "x.o", "-lc"], [], "gcc-riscv64-unknown-elf and picolibc-riscv64-"),
        (["run", M3, "hosted.c"], [], "needs qemu-system-arm, from the package qemu-system-arm"),
        (["run", "--target=armv7a-none-eabi", "hosted.c"], None, "--board=NAME"),
        (["cc", M3, "--specs=absent.specs", "-c", "hosted.c"], None, "absent.specs"),
        (["cc", M3, "-mcpu=absent", "x.o"], None, "absent"),
        (["cc", "--target=riscv32-unknown-elf", "-march=rv32ef", "-mabi=ilp32f", "x.o"], None, "error: "),
    ],
)
def test_what_is_missing_is_named(tmp_path, arguments, installed, complaint):
    (tmp_path / "hosted.c").write_text(HOSTED)
    environment = None if installed is None else only(tmp_path, *installed)
    errors = backsaw(tmp_path, *arguments, status=1, env=environment).stderr
    assert complaint in errors and "Traceback" not in errors
