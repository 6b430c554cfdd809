"""The oldest and the smallest cores, and execute-only code."""

import io
import re
import subprocess
from dataclasses import replace

import pytest
from elftools.elf.elffile import ELFFile

import backsaw
from tests.harness.build import PROGRAMS, RUNTIME
from tests.test_arm import SAMPLES, compare_idioms
from tests.test_programs import directive

SHF_ARM_PURECODE = 0x20000000
QUICK = ["idioms", "switches.c"]
ATOMICS = ["threads.c", *[path.name for path in sorted(PROGRAMS.glob("subword-*"))], "word-cmpxchg-dirty-operand.ll"]
OTHERS = """calls.c floats.c globals.c varargs.c computed-goto.c long-branch-both-ways.c big-frame-register-pressure.c
    jump-table-between-constants.c allocas.c tail-calls.c bit-count-odd-width.ll must-tail.ll"""
OTHERS = OTHERS.split()


def skip_unless_supported(build, program):
    if not all(map(build.machine.supports, directive(program, "needs").split())):
        pytest.skip("the machine lacks what the program needs")


def run(build, program):
    if program == "idioms":
        compare_idioms(build, build.machine.triple, 20)
    else:
        skip_unless_supported(build, program)
        build.run(build.link(build.compile(PROGRAMS / program, directive(program, "cflags"))))


def programs(names, quick, more=()):
    return pytest.mark.cases(
        choose=lambda machine, sweep: [*quick, *[*OTHERS, *more] * sweep] if machine.name in names else []
    )


@programs(["thumbv6m"], [*QUICK, "threads.c", "subword-signed-min-max-dirty-operand.ll"], ATOMICS)
def test_baseline(build, case):
    build.machine = replace(build.machine, triple="thumbv8m.base-linux-gnueabi", qemu="qemu-arm -cpu max", pic=False)
    build.filetype = ["obj", "asm"][len(case) % 2]
    run(build, case)


def test_baseline_has_its_own_instructions():
    module = """declare void @g(i32)
    define void @f(i32 %a, i32 %b, ptr %p) {
      %zero = icmp eq i32 %a, 0
      br i1 %zero, label %done, label %work
    work:
      %q = sdiv i32 4660, %a
      %old = atomicrmw add ptr %p, i32 %q seq_cst
      br label %done
    done:
      tail call void @g(i32 %b)
      ret void
    }"""
    text = backsaw.compile(module, triple="thumbv8m.base-none-eabi")
    assert {"cbz", "movw", "sdiv", "ldaex", "stlex", "b.w"} <= set(text.split())


@pytest.mark.parametrize(
    ("triple", "features", "routine"),
    [
        ("thumbv6m-none-eabi", "", "__atomic_fetch_add_1"),
        ("armv4t-none-eabi", "", "__atomic_fetch_add_1"),
        ("thumbv6m-none-eabi", "+atomics-32", "__sync_val_compare_and_swap_4"),
        ("thumbv6-linux-gnueabi", "", "__sync_val_compare_and_swap_4"),
    ],
)
def test_without_exclusives_atomics_call_what_the_platform_has(triple, features, routine):
    module = """define i8 @f(ptr %p) {
      %a = load atomic i8, ptr %p monotonic, align 1
      %b = atomicrmw add ptr %p, i8 %a monotonic
      ret i8 %b
    }"""
    assert set(re.findall(r"\tbl\t(\w+)", backsaw.compile(module, triple=triple, features=features))) == {routine}


@programs(["arm", "thumb", "thumbv6m"], ["floats.c", "switches.c", "thread-locals.c"], ["idioms", "builtin-setjmp.c"])
def test_execute_only(build, case):
    machine = build.machine
    build.machine = replace(machine, llc=f"{machine.llc} -mattr=+execute-only", pic=False)
    build.filetype = ["obj", "asm"][len(case) % 2]
    run(build, case)
    file = ELFFile(io.BytesIO(next(build.folder.glob("*.o")).read_bytes()))
    code = {number for number, section in enumerate(file.iter_sections()) if section["sh_flags"] & 4}
    assert all(file.get_section(number)["sh_flags"] & SHF_ARM_PURECODE for number in code)
    symbols = file.get_section_by_name(".symtab").iter_symbols()
    assert [symbol for symbol in symbols if symbol.name.startswith("$d") and symbol["st_shndx"] in code] == []


@pytest.mark.parametrize(
    ("triple", "model", "message"),
    [
        ("thumbv7m-none-eabi", "pic", "position-independent"),
        ("armv6-none-eabi", "static", "Thumb-2 or the M profile"),
        ("thumbv7m-none-eabi", "static", "SjLj"),
    ],
)
def test_execute_only_refusals(triple, model, message):
    flags = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"exception-model", !"sjlj"}' if message == "SjLj" else ""
    with pytest.raises(backsaw.CompileError, match=message):
        backsaw.compile(flags, triple=triple, features="+execute-only", pic=model == "pic")


@pytest.mark.cases(
    choose=lambda machine, sweep: [
        f"{version}:{name}"
        for version in ["v4t", "v5t"][: 1 + sweep]
        for name in ["old-cores.c", *[*OTHERS, "switches.c"] * sweep]
        if machine.name in ("armv6", "thumb1")
    ]
)
def test_old_cores(build, case):
    """Debian's Linux libraries need ARMv5TE, so these programs take newlib's, which are in ARM state."""
    version, name = case.split(":")
    triple = re.sub("v6.*", f"{version}-none-eabi", build.machine.triple)
    cpu = "ti925t" if version == "v4t" else "arm926"
    changes = {"toolchain": "arm-none-eabi", "gcc": "", "qemu": f"qemu-arm -cpu {cpu}", "libc": "bare", "pic": False}
    build.machine = replace(build.machine, triple=triple, **changes)
    build.filetype = ["obj", "asm"][build.level // 2]
    source = SAMPLES / name if name == "old-cores.c" else PROGRAMS / name
    if source.parent == PROGRAMS:
        skip_unless_supported(build, name)
    objects, program = [build.compile(source), build.compile_with_gcc(RUNTIME / "check.c")], build.folder / "program"
    build.step("link", [*build.gcc(), "--specs=rdimon.specs", *objects, "-lm", "-o", program])
    build.run(program)


@pytest.mark.parametrize(
    ("architecture", "cpu", "features"),
    [
        ("thumbv4t", "", ""),
        ("thumbv7em", "cortex-m4", ""),
        ("thumbv8m.base", "", ""),
        ("thumbv8m.main", "cortex-m33", ""),
        ("thumbv8.1m.main", "cortex-m55", "+mve.fp"),
        ("armv7r", "cortex-r5", "+hwdiv-arm"),
        ("armv7a", "", "+neon,+vfp4"),
    ],
)
def test_attributes_are_those_that_the_assembler_derives(tmp_path, architecture, cpu, features):
    def attributes(name):
        lines = subprocess.check_output(["arm-none-eabi-readelf", "-A", tmp_path / name], text=True).splitlines()
        return [line for line in lines if "CPU_name" not in line]

    options = {"triple": f"{architecture}-none-eabi", "cpu": cpu, "features": features}
    (tmp_path / "ours.o").write_bytes(backsaw.compile("", filetype="obj", **options))
    text = backsaw.compile("", **options)
    subprocess.run(["arm-none-eabi-as", "-o", tmp_path / "theirs.o"], input=text, text=True, check=True)
    assert attributes("ours.o") == attributes("theirs.o")
