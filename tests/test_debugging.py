"""With -g, gdb can break on a line, step, show a backtrace and print variables."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.harness.build import ROOT
from tests.harness.gdb import GDB, debug

SAMPLES = ROOT / "tests/samples/debugging"
SOURCE = """\
volatile int seen;
__attribute__((noinline)) static int inner(int x) {
    seen = x;
    seen = x + 1;
    return seen;
}
__attribute__((noinline)) int outer(int x) {
    volatile char room[5000];
    room[x] = 1;
    return inner(x) + room[x];
}
int main(void) {
    return outer(seen) - 2;
}
"""


def on(*names):
    """By default on these machines, in turns as assembly and as an object."""

    def choose(machine, sweep):
        if sweep and machine.main:
            return ["asm", "obj"]
        return [["asm", "obj"][names.index(machine.name) % 2]] if machine.name in names else []

    return pytest.mark.cases(choose=choose)


def verified(build, case, source, cflags="-g"):
    build.filetype = case
    obj = build.compile(source, cflags)
    assert build.step("verify", ["llvm-dwarfdump-22", "--verify", obj]).endswith("No errors.\n")
    return obj


def expect(build, program, script):
    """Each line is a command, or an expression and after " -> " a pattern for what `print` shows."""
    lines = [line.strip().partition(" -> ") for line in script.strip().splitlines()]
    commands = [each for text, arrow, _ in lines for each in ([f"print {text}"] if arrow else [text])]
    transcript = debug(build, program, *commands)
    printed = re.findall(r"^\$\d+ = (.*)", transcript, re.MULTILINE)
    wanted = [(text, re.escape(pattern).replace(r"\.\.\.", ".*")) for text, arrow, pattern in lines if arrow]
    assert len(printed) == len(wanted), transcript
    pairs = zip(printed, wanted, strict=True)
    wrong = [f"{text} is {line}" for line, (text, pattern) in pairs if not re.fullmatch(pattern, line)]
    assert not wrong, wrong
    return transcript


@on("mipsel", "thumb", "riscv32", "mips32r6")
def test_break_step_and_backtrace(build, case):
    program = build.link(verified(build, case, build.write("my file.c", SOURCE)), flags="-static")
    transcript = debug(build, program, "break 'my file.c':3", "continue", "backtrace", "next", "continue")
    frames = re.findall(r"^#\d .*?(\w+) \(.*\) at .*my file.c:(\d+)$", transcript, re.MULTILINE)
    assert frames == [("inner", "3"), ("outer", "10"), ("main", "13")], transcript
    assert "\n4\t" in transcript and "exited normally" in transcript, transcript


@on("riscv64", "mips", "powerpc", "arm", "aarch64", "x86_64")
def test_arguments_locals_a_struct_and_an_inlined_frame(build, case):
    version = 4 + (build.level == 2 or case == "asm")
    program = build.link(verified(build, case, SAMPLES / "shapes.c", f"-gdwarf-{version}"), flags="-static")
    square = 'filled = 1, layer = 17, colour = BLUE, area = 6.25, id = {whole = 16843009, ...}, name = ... "square"}'
    script = f"""
        break stop
        continue
        backtrace
        up
        amount -> 3
        factor -> -2
        up
        span -> {{low = 3, high = 9}}
        small -> -2 ...
        large -> 8589934594
        ratio -> 0.5
        exact -> {"..." if build.machine.isa == "mips" and build.level else 2.125}
        square -> {{sides = 4, {square}
        grid -> {{{{1, 2, 3}}, {{4, 5, 6}}}}
        continue
        up
        total -> -5
        aligned -> 9
        calls -> 1
        continue 3
        up
        round -> 1
        total -> 3
        row[1] -> 3
        continue
        up
        copy -> {{sides = 10, {square}
        total -> -5
        break measure:done
        continue
        continue
    """
    transcript = expect(build, program, script)
    assert re.search(r"#1 .*scaled \(amount=.*, factor=.*\) at .*:22\n#2 +measure \(span=.*:31\n#3 .*main", transcript)
    assert "seen = ratio * exact" in transcript and "exited normally" in transcript, transcript


@on("aarch64", "thumb")
def test_classes_and_templates(build, case):
    if not build.machine.supports("c++"):
        pytest.skip("it has no C++ library")
    program = build.link(verified(build, case, SAMPLES / "classes.cpp"), flags="-static", cxx=True)
    bases = "<geometry::Base> = {..., tag = 7, ...static limit = 12...}, <geometry::Shared> = {common = 99}"
    script = f"""
        set print object on
        break stop
        continue
        up
        triangle -> ...{{{bases}, kind = geometry::Kind::Angular, sides = {{3, 4, 5}}, ...static made = 41}}
        base -> (geometry::Polygon<short, 3> *) ...
        member -> &geometry::Base::tag
        continue
        up
        this->sides -> {{3, 4, 5}}
        scale -> (const short &) @...: 2
        N -> 3
        sizeof(T) -> 2
    """
    assert "in geometry::Polygon<short, 3>::perimeter (this=" in expect(build, program, script)


@pytest.mark.skipif(not shutil.which("rustc"), reason="it needs rustc")
@pytest.mark.cases(choose=lambda machine, sweep: ["obj"] if machine.native and machine.main else [])
@pytest.mark.both_levels
def test_the_enums_of_rust(build, case):
    flags = f"--crate-type=lib --emit=llvm-ir -g -Cpanic=abort -Coverflow-checks=no -Copt-level={build.level}"
    ir = build.cached("rustc", ["rustc", *flags.split()], SAMPLES / "enums.rs", ".ll")
    stop = build.compile_with_gcc(build.write("stop.c", "void stop(void) {}"))
    script = """
        break stop
        continue
        up
        whole -> ...Shape::Rectangle{width: 3, height: -4}
        count -> core::option::Option<u8>::Some(200)
        name -> core::option::Option<&u32>::None
        text -> "text"
        pair -> (4, -3)
        other -> ...Shape::Circle(9)
    """
    expect(build, build.link(verified(build, case, ir), stop, flags="-static"), script)


@on("powerpc64le")
def test_the_intrinsics_of_older_ir(build, case):
    flags = f"--target={build.machine.triple} {build.machine.clang} -O{build.level} -g -fPIE -w -S -emit-llvm"
    ir = build.cached("front end", ["clang-14", *flags.split()], SAMPLES / "shapes.c", ".ll")
    assert "call void @llvm.dbg." in ir.read_text()
    script = "break stop\ncontinue\nup\nfactor -> -2\nup\nlarge -> 8589934594\nratio -> 0.5\ncopy.area -> 6.25"
    expect(build, build.link(verified(build, case, ir), flags="-static"), script)


@on("mips", "mips64el", "powerpc", "powerpc64le", "arm", "thumb", "x86_64", "riscv64")
def test_a_thread_local_has_its_offset(build, case):
    """gdb cannot find a thread's storage through QEMU, so this reads what the linker wrote."""
    if build.machine.isa == "aarch64" or (build.machine.isa, case) == ("riscv", "asm"):
        pytest.skip("GNU's tools have no relocation for it")
    source = "_Thread_local int first = 1, second = 2; int main(void) { return 0; }"
    program = build.link(verified(build, case, build.write("local.c", source)), flags="-static")
    listing = build.step("dump", ["llvm-dwarfdump-22", "--name=second", program])
    offset = re.search(r"DW_OP_const[48]u (\w+), DW_OP_form_tls_address", listing)[1]
    symbol = re.search(r"^(\w+) . second$", build.step("list", ["llvm-nm-22", program]), re.MULTILINE)[1]
    assert int(offset, 16) == int(symbol, 16) > 0


JIT = """
import backsaw, gc, sys
described, bare = (backsaw.jit(open(name).read()) for name in sys.argv[1:])
described["main"]()
del described
gc.collect()
bare["outer"](1)
"""


def test_gdb_sees_code_that_is_compiled_in_the_process(tmp_path):
    (tmp_path / "bare.c").write_text(SOURCE)
    for source, flags in [(SAMPLES / "shapes.c", "-g"), ("bare.c", "-g0")]:
        subprocess.run(["clang-22", "-O2", flags, "-S", "-emit-llvm", source], cwd=tmp_path, check=True)
    commands = ["set breakpoint pending on", "tbreak shapes.c:33", "break inner", "run", "print large"]
    commands += ["print square.area", "continue", "backtrace 2", "info line measure", "continue"]
    words = [word for command in commands for word in ("-ex", command)]
    command = [*GDB, *words, "--args", sys.executable, "-c", JIT, "shapes.ll", "bare.ll"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert re.search(r"(?s)1 = 8589934594.*2 = 6.25.*#0 .* inner .*#1 .* outer .*exited normally", done.stdout), done
    assert 'Function "measure" not defined' in done.stderr
