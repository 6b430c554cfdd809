"""Interrupt handlers on RISC-V and MIPS, entered by real interrupts under qemu-system."""

import re
from dataclasses import replace

import pytest

import backsaw
from tests.harness.boards import boot
from tests.harness.build import ROOT, Build
from tests.harness.machines import MACHINES

SAMPLES = ROOT / "tests/samples/handlers"


def riscv(architecture, abi, kind="machine", cpu=""):
    triple, flags = f"riscv{architecture[2:4]}-unknown-elf", f"-march={architecture} -mabi={abi} -mcmodel=medany"
    gcc = re.sub(r"(=rv\d+[a-y]+)", r"\1_zicsr_zifencei", flags) + (" -DSUPERVISOR" if kind == "supervisor" else "")
    machine = replace(MACHINES["riscv32"], triple=triple, clang=flags, llc="", gcc=gcc, pic=False)
    board = [triple[:7], "-cpu", architecture[:4] + cpu]
    return machine, kind, board, "-Wl,--section-start=.init=0x80000000,-Ttext=0x80001000"


def mips(name, cpu, kind, flags="-mno-abicalls"):
    machine = MACHINES[name]
    # Inside the handler: interrupts are on, the exception level is left, and the two lowest are masked or not.
    status = {"eic": 0x301, "vector=sw0": 0x201}.get(kind, 0x001)
    gcc = f"{machine.gcc} {flags} -mno-abicalls -G0 -DSTATUS={status}" + (
        "" if "no-abicalls" in flags else " -DLOSES_GP"
    )
    machine = replace(machine, clang=f"{machine.clang} {flags} -G0", llc="", gcc=gcc, pic=False)
    start = "0xffffffff80100000" if machine.bits == 64 else "0x80100000"
    return machine, kind, [machine.qemu.split()[0][5:], "-cpu", cpu], f"-Wl,-Ttext-segment={start}"


CORES = {
    "rv32imac": riscv("rv32imac", "ilp32"),
    "rv64imafdc": riscv("rv64imafdc", "lp64d", "supervisor"),
    "mips-dsp": mips("mips-fp32", "74Kf", "vector=sw0", "-mdsp -mno-abicalls"),
    "mips64": mips("mips64el", "MIPS64R2-generic", "eic"),
    # Only with --sweep:
    "rv32imafc": riscv("rv32imafc", "ilp32f"),
    "rv32imfd-soft": riscv("rv32imfd", "ilp32", "supervisor"),
    "rv32e-zfinx": riscv("rv32emc_zfinx", "ilp32e", cpu=",i=false,e=true,h=false,f=false,d=false,zfinx=true"),
    "mips-soft": mips("mips-soft", "24Kc", "vector=hw5"),
    "mips-abicalls": mips("mipsel", "24Kf", "vector=sw1", "-mfp32"),
    "mips-fp64": mips("mips-fp64", "24Kf", "vector=hw0", "-mno-odd-spreg -mno-abicalls"),
    "mips32r6": mips("mips32r6", "mips32r6-generic", "eic"),
}


@pytest.mark.parametrize("name", CORES)
def test_the_interrupted_code_keeps_every_register(name, tmp_path, sweep):
    machine, kind, board, placing = CORES[name]
    turn = list(CORES).index(name)
    if turn >= 4 and not sweep:
        pytest.skip("only with --sweep")
    ways = [(2, "obj"), (0, "asm"), (2, "asm"), (0, "obj")]
    for level, filetype in ways if sweep else [ways[turn % 3]]:
        build = Build(machine, level, tmp_path, filetype)
        module = build.front_end(SAMPLES / "handlers.c", f'-DKIND="{kind}"').read_text()
        if name == "mips64":  # where clang ignores the attribute
            module = re.sub(r"(define internal void @\w+\(\) #\d+)", rf'\1 "interrupt"="{kind}"', module)
        handlers = build.compile(build.write("handlers.ll", module))
        rest = [build.compile_with_gcc(SAMPLES / source) for source in (f"{machine.isa}.S", "driver.c")]
        program = tmp_path / "program"
        build.step("link", [*build.gcc(), "-nostdlib", "-static", "-no-pie", placing, *rest, handlers, "-o", program])
        boot(board[0], program, *board[1:], timeout=10)


def assembly(triple, kind, body="", features="", signature="void @f()"):
    module = f"""@n = external dso_local global i32
    declare void @g()
    define {signature} "interrupt"="{kind}" "target-features"="{features}" {{
      {body}
      ret void
    }}"""
    return backsaw.compile(module, triple=triple)


COUNT = "store volatile i32 0, ptr @n"


def test_a_leaf_saves_only_what_it_touches():
    text = assembly("riscv32-unknown-elf", "machine", COUNT, "+f,+d")
    assert re.findall(r"\t(\w+)\t(\w+), \d+\(sp\)", text) == [("sw", "a0"), ("lw", "a0")]
    assert "fscsr" not in text
    text = assembly("mipsel-unknown-elf", "eic", COUNT)
    assert set(re.findall(r"sw\t(\S+), \d+\(\$sp\)", text)) == {"$27", "$2"}
    assert not re.search("mfhi|cfc1", text)


@pytest.mark.parametrize(("kind", "leaving"), [("machine", "mret"), ("supervisor", "sret"), ("rnmi", "0x70200073")])
def test_each_kind_returns_in_its_own_way_and_never_by_a_tail_call(kind, leaving):
    text = assembly("riscv64-unknown-elf", kind, "tail call void @g()")
    assert leaving in text
    assert "\tcall\tg" in text


@pytest.mark.parametrize(
    ("triple", "kind", "options", "complaint"),
    [
        ("riscv32-unknown-elf", "qci-nest", {}, "the kinds are machine, supervisor and rnmi"),
        ("riscv32-unknown-elf", "machine", {"signature": "void @f(i32 %a)"}, "takes no arguments"),
        ("riscv32-unknown-elf", "machine", {"body": "musttail call void @g()"}, "returns in its own way"),
        ("riscv64-unknown-elf", "machine", {"body": "call void @g()", "features": "+v"}, "vector registers"),
        ("mipsel-unknown-elf", "hw6", {}, "the kinds are eic"),
        ("mipsel-unknown-elf", "eic", {"features": "+mips32"}, "release 2"),
        ("mips64el-linux-gnuabi64", "eic", {}, "cannot find the GOT"),
        ("mipsel-unknown-elf", "eic", {"body": "call void @g()", "features": "+fp64,+msa"}, "MSA"),
    ],
)
def test_what_cannot_be_kept_is_refused(triple, kind, options, complaint):
    with pytest.raises(backsaw.CompileError, match=complaint):
        assembly(triple, kind, **options)
