"""RISC-V's vector extension, run at several vector lengths."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

import backsaw
from tests.generators.function import Function
from tests.generators.operations import OPERATIONS
from tests.generators.values import Type
from tests.generators.vectors import IDIOMS, WIDTHS
from tests.harness.build import Build
from tests.harness.machines import MACHINES
from tests.harness.table import Table
from tests.test_vectors import random_table

SOURCES = Path(__file__).parent / "rvv"
EVERY = [(name, level, kind) for name in ("rvv128", "rvv512", "rvv32") for level in (0, 2) for kind in ("asm", "obj")]


@pytest.fixture
def builds(sweep, tmp_path):
    """Those given, or with --sweep every machine, level and file type."""

    def make(*usual):
        return [Build(MACHINES[name], level, tmp_path, kind) for name, level, kind in (EVERY if sweep else usual)]

    return make


def compiled(ir, features="+v"):
    return backsaw.compile(ir, triple="riscv64-linux-gnu", features=features)


def test_vectorised_loops(builds):
    for build in builds(("rvv128", 2, "asm")):
        ir = build.front_end(SOURCES / "loops.c", "-O2 -fno-math-errno")
        assert ir.read_text().count("get.vector.length") > 15
        program = build.link(build.compile(ir))
        build.run(program)
        build.run(program, qemu_flags=["-cpu", re.sub(r"vlen=\d+", "vlen=1024", build.machine.qemu.split()[-1])])


def test_intrinsics(builds):
    for build in builds(("rvv128", 2, "obj")):
        flags = "-ffreestanding -g -Xclang -fzero-call-used-regs=all"
        build.run(build.link(build.compile(SOURCES / "intrinsics.c", flags)))


@pytest.mark.parametrize("ours, theirs", [("-DCALLEE", ""), ("", "-DCALLEE")])
def test_calls_to_and_from_clang(builds, ours, theirs):
    for build in builds(("rvv512", 2, "asm") if ours else ("rvv128", 0, "obj")):
        machine = build.machine
        command = ["clang-22", f"--target={machine.triple}", *f"{machine.clang} {theirs} -O2 -fPIE -c".split()]
        other = build.cached("clang", [*command, "-mno-relax"], SOURCES / "calls.c", ".o")
        own = build.compile(SOURCES / "calls.c", ours)
        build.run(build.link(own, other))
        symbols = build.step("read", [f"{machine.toolchain}-readelf", "-sW", own])
        assert set(re.findall(r"VARIANT_CC\]\s+\w+ (\w+)", symbols)) == {"mixed", "crowded", "turned", "keeping"}


def test_random_fixed_vectors(builds, sweep):
    for seed, build in enumerate(builds(("rvv128", 2, "asm"))):
        random_table(seed, build.machine).check(build)


def made_scalable(function, vscale):
    """Respells its vectors for an emulator with this vscale. False if only fixed vectors can do what it does."""
    text = "\n".join(function.lines)
    types = re.findall(r"<(\d+) x (\w+)>", text)
    if any(int(count) < vscale or int(count).bit_count() > 1 or int(count) > 64 * vscale for count, _ in types):
        return False
    if any(lane[1:] not in ("1", "8", "16", "32", "64", "loat", "ouble") for _, lane in types) or function.helpers:
        return False
    if re.search(r"shufflevector|bitcast|reduce\.f?mul|shl\.sat|\.fix|masked|frem| phi ", text):
        return False
    lines = []
    for line in text.split("\n"):
        for literal in dict.fromkeys(re.findall(r"<(?:i\d+|float|double) [^>]*>", line)):
            lanes = literal[1:-1].split(", ")
            name, type = f"{function.name}_{len(lines)}", f"<{len(lanes)} x {lanes[0].split()[0]}>"
            if len(set(lanes)) == 1:
                line = line.replace(literal, f"splat ({lanes[0]})")
            elif " i1>" in type:
                return False
            else:
                function.helpers += f"@{name} = constant {type} {literal}\n"
                lines.append(f"%{name} = load {type}, ptr @{name}")
                line = line.replace(literal, f"%{name}")
        lines.append(line)
    text = re.sub(r"<(\d+) x", lambda found: f"<vscale x {int(found[1]) // vscale} x", "\n".join(lines))
    function.lines = re.sub(r"\.v(\d+)", lambda found: f".nxv{int(found[1]) // vscale}", text).split("\n")
    return True


def test_random_scalable_vectors(builds):
    for seed, build in enumerate(builds(("rvv128", 2, "obj"))):
        rng, table, vscale = random.Random(seed), Table(), int(re.search(r"vlen=(\d+)", build.machine.qemu)[1]) // 64
        for number, (name, operation) in enumerate((OPERATIONS | IDIOMS).items()):
            for _ in range(6):
                function = Function(rng, build.machine, f"helper{number}")
                type = Type(rng.choice(WIDTHS), vscale << rng.randrange(6 if vscale == 2 else 4))
                function.observe(operation(function, type))
                if made_scalable(function, vscale):
                    function.add_to(table, f"{name} from {type}")
                    break
        assert len(table.names) > 50
        table.check(build)


def test_cc_leaves_the_vectorisers_on_only_for_the_whole_extension(tmp_path):
    (tmp_path / "x.c").write_text("void f(int *p, int n) { for (int i = 0; i < n; i++) p[i] += 3; }")
    for extension, is_vectorised in [("v", True), ("_zve32x", False)]:
        flags = f"cc --target=riscv64-linux-gnu -march=rv64gc{extension} -O2 -S x.c"
        subprocess.run([sys.executable, "-m", "backsaw", *flags.split()], cwd=tmp_path, check=True)
        assert ("vsetvli" in (tmp_path / "x.s").read_text()) == is_vectorised


def mnemonics(ir):
    return re.findall(r"^\t(v[\w.]+)", compiled(ir), re.MULTILINE)


def test_a_run_of_instructions_shares_one_setting_but_not_across_a_call():
    ir = """declare void @g()
    define void @f(ptr %p, ptr %q) {
      %a = load <vscale x 4 x i8>, ptr %p
      %b = zext <vscale x 4 x i8> %a to <vscale x 4 x i32>
      CALL
      store <vscale x 4 x i32> %b, ptr %q
      ret void
    }"""
    assert mnemonics(ir.replace("CALL", "")) == ["vsetvli", "vle8.v", "vzext.vf4", "vse32.v"]
    assert mnemonics(ir.replace("CALL", "call void @g()"))[3:] == ["vs2r.v", "vsetvli", "vl2re8.v", "vse32.v"]


def test_a_fixed_vector_uses_the_unit_only_where_that_gains():
    ir = "define void @f(ptr %p) {\n %a = load T, ptr %p\n %b = mul T %a, %a\n store T %b, ptr %p\n ret void\n}"
    assert mnemonics(ir.replace("T", "<8 x i16>")) == ["vsetivli", "vle16.v", "vmul.vv", "vse16.v"]
    assert mnemonics(ir.replace("T", "<1 x i16>")) == []


T = "<vscale x 4 x i32>"
REFUSED = [
    (f"%r = call {T} @llvm.riscv.vaesz.vs({T} %a)", "llvm.riscv.vaesz.vs is not supported"),
    (f"%r = call {T} @llvm.riscv.vadd({T} %a, {T} %a)", "llvm.riscv.vadd is not supported with these arguments"),
    (f"%r = call {T} @llvm.sshl.sat({T} %a, {T} %a)", f"`sshl.sat` is not supported on {T}"),
    (f'%r = call {T} asm "", "=r"()', "cannot meet the constraint"),
    (f"%r = call {T} @llvm.vp.load({T} %a, i32 0, i32 0)", "its type must be"),
]


@pytest.mark.parametrize("line, complaint", REFUSED)
def test_what_is_missing_is_named_at_its_place(line, complaint):
    with pytest.raises(backsaw.CompileError, match=rf":2:\d+: error: .*{re.escape(complaint)}"):
        compiled(f"define {T} @f({T} %a) {{\n  {line}\n  ret {T} %r\n}}")


def test_handlers_and_cores_without_the_unit_refuse_scalable_vectors():
    ir = f"define void @f() ATTRIBUTE {{\n  store {T} zeroinitializer, ptr null\n  ret void\n}}"
    with pytest.raises(backsaw.CompileError, match="cannot save the vector registers"):
        compiled(ir.replace("ATTRIBUTE", '"interrupt"="machine"'))
    with pytest.raises(backsaw.CompileError, match=r":2:3: error: scalable vectors are supported only"):
        compiled(ir.replace("ATTRIBUTE", ""), "+m")
