"""RISC-V's vector extension, run at several vector lengths."""

import itertools
import random
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import backsaw
from backsaw.targets.riscv.rvv.instructions import CARRIES, FORMS, UNMASKED, access
from tests.generators.function import Function
from tests.generators.operations import OPERATIONS
from tests.generators.values import Type
from tests.generators.vectors import IDIOMS, WIDTHS
from tests.harness.build import Build
from tests.harness.machines import MACHINES
from tests.harness.table import Table
from tests.test_vectors import random_vector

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
        flags = "-ffreestanding -fno-unroll-loops -g -Xclang -fzero-call-used-regs=all"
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
        rng, table = random.Random(seed), Table()
        for number, (name, operation) in enumerate((OPERATIONS | IDIOMS).items()):
            type = random_vector(rng) if sweep else Type(rng.choice(WIDTHS), rng.choice([2, 3, 4, 4, 8]))
            function = Function(rng, build.machine, f"helper{number}")
            function.observe(operation(function, type))
            function.add_to(table, f"{name} from {type}")
        table.check(build)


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


# With 128 bits, W has eight lanes. %a counts from 0, %b from 100, and %odd is set in the odd lanes.
ALIASES = {"W": "4 x i32", "M": "4 x i1", "F": "4 x float", "HALF": "2 x i32", "TWICE": "8 x i32", "HUGE": "32 x i64"}
ALIASES |= {"BYTES": "32 x i8"}
ALL = "M splat (i1 true)"
PARTS = "%s = call {HALF, HALF} @llvm.vector.deinterleave2(W %b);%h = extractvalue {HALF, HALF} %s, 1"
FLOATS = "%f = uitofp W %a to F;%n = fdiv F %f, %f"  # a NaN, then ones
SPLAT = ";%i = insertelement W poison, i32 %x, i32 0;%r = shufflevector W %i, W poison, W zeroinitializer"
MOVES = [
    ("%r = call W @llvm.vector.reverse(W %a)", [7, 6, 5, 4, 3, 2, 1, 0]),
    (f"%r = call W @llvm.experimental.vp.reverse(W %a, {ALL}, i32 3)", [2, 1, 0]),
    (f"%r = call W @llvm.experimental.vp.splice(W %a, W %b, i32 -2, {ALL}, i32 5, i32 4)", [3, 4, 100, 101]),
    (f"%r = call W @llvm.experimental.vp.splice(W %a, W %b, i32 1, {ALL}, i32 3, i32 4)", [1, 2, 100, 101]),
    ("%m = call M @llvm.vector.reverse(M %odd);%r = zext M %m to W", [1, 0] * 4),
    ("%r = call W @llvm.experimental.vector.compress(W %a, M %odd, W %b)", [1, 3, 5, 7, 104, 105, 106, 107]),
    ("%r = call W @llvm.vp.merge(M %odd, W %a, W %b, i32 4)", [100, 1, 102, 3, 104, 105, 106, 107]),
    (f"%m = call M @llvm.vp.merge({ALL}, M %odd, M splat (i1 true), i32 3);%r = zext M %m to W", [0, 1, 0] + [1] * 5),
    (f"{PARTS};%r = call W @llvm.vector.insert(W %a, HALF %h, i64 2)", [0, 1, 2, 3, 101, 103, 105, 107]),
    (
        "%t = call TWICE @llvm.vector.interleave2(W %a, W %b);%r = call W @llvm.vector.extract(TWICE %t, i64 4)",
        [4, 104],
    ),
    ("%r = call W @llvm.vector.insert(W %a, <2 x i32> <i32 9, i32 8>, i64 2)", [0, 1, 9, 8, 4]),
    ("%m = call M @llvm.get.active.lane.mask(i64 10, i64 13);%r = zext M %m to W", [1] * 3 + [0] * 5),
    (f'%m = call M @llvm.vp.icmp(W %a, W splat (i32 2), metadata !"uge", {ALL}, i32 4);%r = zext M %m to W', [0, 0, 1]),
    (
        f"%s = call W @llvm.vp.sub(W %b, W %a, {ALL}, i32 2);%r = call W @llvm.vp.umin(W %s, W %b, {ALL}, i32 2)",
        [100] * 2,
    ),
    (f"{FLOATS};%m = call M @llvm.is.fpclass(F %n, i32 3);%r = zext M %m to W", [1, 0, 0]),
    (f"{FLOATS};%y = call float @llvm.vector.reduce.fmaximum(F %f);%x = fptoui float %y to i32{SPLAT}", [7]),
    (
        f"{FLOATS};%y = call float @llvm.vector.reduce.fminimum(F %n);%u = fcmp uno float %y, %y"
        f";%x = zext i1 %u to i32{SPLAT}",
        [1],
    ),
    (f"%x = call i32 @llvm.vp.reduce.add(i32 5, W %b, M %odd, i32 4){SPLAT}", [209]),
    (f"%z = load volatile i32, ptr %p;%x = call i32 @llvm.vp.reduce.smax(i32 5, W %b, M %odd, i32 %z){SPLAT}", [5]),
    (f"%x = call i32 @llvm.experimental.cttz.elts(M %odd, i1 false){SPLAT}", [1]),
    (f"%x = call i32 @llvm.experimental.vector.extract.last.active(W %b, M %odd, i32 0){SPLAT}", [107]),
    (
        "%r = add W %a, shufflevector (W insertelement (W poison, i32 5, i64 0), W poison, W zeroinitializer)",
        [5, 6, 7, 8, 9, 10, 11, 12],
    ),
    (f"%x = add i32 0, ptrtoint (ptr getelementptr (W, ptr null, i32 3) to i32){SPLAT}", [96]),
    (f"%x = add i32 1, extractelement (W insertelement (W splat (i32 2), i32 5, i64 7), i64 7){SPLAT}", [6]),
    (  # four groups of eight registers, round a loop
        "%s = call HUGE @llvm.stepvector();br label %loop;loop:;%n = phi i32 [0, %entry], [%more, %loop]"
        ";%h = phi HUGE [%s, %entry], [%g, %loop];%g = mul HUGE %h, %s;%more = add i32 %n, 1;%c = icmp eq i32 %n, 1"
        ";br i1 %c, label %end, label %loop;end:;%k = insertelement HUGE %g, i64 1, i32 40"
        f";%t = trunc HUGE %k to BYTES;%e = extractelement BYTES %t, i32 61;%l = zext i8 %e to i32"
        f";%w = call i64 @llvm.vector.reduce.add(HUGE %k);%v = trunc i64 %w to i32;%x = add i32 %v, %l{SPLAT}",
        [sum(n**3 for n in range(64)) - 40**3 + 1 + 61**3 % 256],
    ),
]


@pytest.mark.parametrize("level", [0, 2])
def test_lanes_move_and_combine(tmp_path, level):
    table = Table()
    start = "%a = call W @llvm.stepvector();%b = add W %a, splat (i32 100);%odd = trunc W %a to M"
    for text, lanes in MOVES:
        body = f"{start};{text};call void @llvm.vp.store(W %r, ptr %p, {ALL}, i32 {len(lanes)})"
        body = re.sub(r"\b[A-Z]+\b", lambda found: f"<vscale x {ALIASES[found[0]]}>", body)
        wanted = b"".join(lane.to_bytes(4, "little") for lane in lanes).ljust(36, b"\0")
        table.add(text, body.split(";"), [("", bytes(36), wanted)])
    table.check(Build(MACHINES["rvv128"], level, tmp_path))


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


def test_a_scalable_size_within_a_constant_is_no_fixed_number():
    size = f"i64 ptrtoint (ptr getelementptr ({T}, ptr null, i64 1) to i64)"
    assert "vlenb" in compiled(f"define i64 @f() {{\n  ret {size}\n}}")
    with pytest.raises(backsaw.CompileError, match=r":2:3: error: scalable vectors are supported only"):
        compiled(f"define i64 @f() {{\n  ret {size}\n}}", "+m")
    with pytest.raises(backsaw.CompileError, match=r":1:1: error: .*the size of a scalable vector"):
        compiled(f"@g = global {size}")


def test_the_checker_knows_that_a_setting_leaves_the_zero_register_alone(tmp_path):
    clobbers = ",".join(f"~{{f{number}}}" for number in range(32))
    (tmp_path / "x.ll").write_text(f"""define void @f(ptr %p) {{
      store {T} zeroinitializer, ptr %p
      call void @llvm.vp.store({T} zeroinitializer, ptr %p, <vscale x 4 x i1> splat (i1 true), i32 3)
      call void asm "", "f"(double 0.0)
      call void asm "", "{clobbers}"()
      call void asm "", "f"(double 0.0)
      ret void
    }}""")
    flags = "llc -mtriple=riscv64-linux-gnu -mattr=+d,+v -verify-machineinstrs -stop-after=allocate x.ll -o -"
    text = subprocess.check_output([sys.executable, "-m", "backsaw", *flags.split()], cwd=tmp_path, text=True)
    assert "$zero, $vl =" in text and "; remat" in text


def test_every_encoding_is_that_of_gnu_as(tmp_path):
    for loads, mode, width, fields in itertools.product((True, False), ("", "s", "ux", "ox", "ff"), WIDTHS, (1, 2, 8)):
        if loads or mode != "ff":
            access(loads, mode, width, fields)
    spelled, lines, words = {"v": "v{}", "x": "x{}", "f": "f{}", "i": "{}", "u": "{}"}, [], []
    numbers, shifts = {"vd": 8, "vs1": 3, "vs2": 20}, {"vd": 7, "vs1": 15, "vs2": 20}
    for name, form in FORMS.items():
        result = {"vmv.x.s": "x", "vcpop.m": "x", "vfirst.m": "x", "vfmv.f.s": "f"}.get(name, "v")
        fields = {"vd": result} | {field: kind for field, kind in form.sources if field in numbers}
        operands = [spelled[kind].format(numbers[field]) for field, kind in fields.items()]
        if form.flags:
            operands[1] = f"({operands[1]})"
        carries = CARRIES in form.traits
        lines.append(f"{name} {', '.join(operands + ['v0'] * carries)}\n")
        words.append(form.bits | UNMASKED * (not carries) | sum(numbers[field] << shifts[field] for field in fields))
    build, output = Build(MACHINES["rvv128"], 2, tmp_path), tmp_path / "all.o"
    build.step(
        "assemble", ["riscv64-linux-gnu-as", "-march=rv64gv", build.write("all.s", "".join(lines)), "-o", output]
    )
    build.step("extract", ["riscv64-linux-gnu-objcopy", "-Obinary", "-j.text", output])
    theirs = struct.unpack(f"<{len(words)}I", output.read_bytes())
    assert [line for line, own, other in zip(lines, words, theirs, strict=True) if own != other] == []
