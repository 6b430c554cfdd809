"""The less common intrinsics: against their meaning in Python, by the code that they give, and by their refusals."""

import math
import random
import re

import pytest

import backsaw
from tests.generators.function import Function
from tests.generators.intrinsics import GROUPS
from tests.harness.machines import MACHINES
from tests.harness.table import Table
from tests.test_float_formats import BFLOAT, DOUBLE, FLOAT, HALF, Integer, add_case

TRIPLES = ["riscv64-linux-gnu", "mips-linux-gnu", "powerpc-linux-gnu", "armv7-linux-gnueabihf"]
USUAL = ["riscv64", "mips", "powerpc64le", "thumb1"]


def seeds(machine, sweep):
    return range(10) if sweep else [list(MACHINES).index(machine.name)] * (machine.name in USUAL)


@pytest.mark.cases(choose=seeds)
def test_meanings(build, case):
    rng, table = random.Random(f"{build.machine}{case}"), Table()
    for group in GROUPS:
        function = Function(rng, build.machine, group.__name__)
        for value in group(function):
            function.observe(value)
        function.add_to(table, group.__name__)
    table.check(build)


def with_libm(machine, sweep):
    """QEMU rejects a hint that glibc's `sin` gives on 32-bit PowerPC."""
    has_libm = machine.libc != "bare" and not machine.triple.startswith("powerpc-")
    return [""] * (has_libm and (sweep or machine.name in ("riscv32", "mips")))


@pytest.mark.cases(choose=with_libm)
def test_rare_float_intrinsics(build):
    rng, table, machine = random.Random(1), Table(), build.machine
    for format in [HALF, BFLOAT]:  # the product lies on a tie, or the sum cancels, more often than by chance
        triples = [[format.draw(rng) for _ in "xyz"] for _ in range(300)]
        one = format.encode(1)
        triples += [[format.encode(1.5), one + odd, z] for odd in (1, 3, 5) for z in (1, format.sign | 1)]
        triples = [xs for xs in triples if all(0 < x & ~format.sign < format.infinity for x in xs)]
        values = [[*map(format.decode, xs)] for xs in triples]
        rows = [(*xs, format.encode(x * y + z)) for xs, (x, y, z) in zip(triples, values, strict=True)]
        add_case(
            table,
            machine,
            f"call {format} @llvm.fma({format} %0, {format} %1, {format} %2)",
            [format] * 3,
            format,
            rows,
        )
    halves = [x for x in (HALF.draw(rng) for _ in range(40)) if x & ~HALF.sign <= HALF.infinity]
    pairs = [(x, FLOAT.encode(HALF.decode(x), x >= HALF.sign)) for x in halves]
    add_case(table, machine, "call float @llvm.convert.from.fp16.f32(i16 %0)", [Integer(16)], FLOAT, pairs)
    back = [pair[::-1] for pair in pairs]
    add_case(table, machine, "call i16 @llvm.convert.to.fp16.f32(float %0)", [FLOAT], Integer(16), back)
    rows = [(DOUBLE.encode(x), round(x) % (1 << 64)) for x in (2.0**40 + 0.25, -(2.0**50), 7.75)]
    for name in ["lrint", "lround"]:
        add_case(table, machine, f"call i64 @llvm.{name}.i64.f64(double %0)", [DOUBLE], Integer(64), rows)
    table.check(build)


SINCOSPI = """
define void @both(double %x, ptr %out) {
  %pair = call { double, double } @llvm.sincospi.f64(double %x)
  store { double, double } %pair, ptr %out
  ret void
}"""


@pytest.mark.cases(choose=with_libm)
def test_sincospi(build):
    exact = [
        (0.0, 0.0, 1),
        (-0.0, -0.0, 1),
        (0.5, 1, 0.0),
        (1, 0.0, -1),
        (-1, -0.0, -1),
        (1.5, -1, 0.0),
        (1e300, 0.0, 1),
    ]
    near = [(x + 2.0**40, math.sin(math.pi * x), math.cos(math.pi * x)) for x in (0.125, 0.375, 0.875, 1.25, -0.625)]
    checks = [f"both({x}, r); CHECK(!memcmp(r, (double[]){{{s}, {c}}}, sizeof r));" for x, s, c in exact]
    checks += [f"both({x}, r); CHECK(near(r[0], {s}) && near(r[1], {c}));" for x, s, c in near]
    main = '#include "check.h"\nvoid both(double, double *);\n'
    main += "static int near(double a, double b) { return a - b < 1e-15 && b - a < 1e-15; }\n"
    main += "int main(void) {\n  double r[2];\n" + "\n".join(checks) + "\n  return failures();\n}\n"
    objects = build.compile(build.write("both.ll", SINCOSPI)), build.compile_with_gcc(build.write("main.c", main))
    build.run(build.link(*objects))


def compiled(body, triple=TRIPLES[0], parameters="ptr %p, ptr %q", attributes="", **options):
    return backsaw.compile(
        f"define void @f({parameters}) {attributes} {{\n{body}\nret void\n}}", triple=triple, **options
    )


@pytest.mark.parametrize(
    ("triple", "wanted"),
    [
        ("riscv64-linux-gnu", "__riscv_flush_icache"),
        ("riscv32-none-elf", "__clear_cache"),
        ("mips-linux-gnu", "_flush_cache"),
        ("armv7-linux-gnueabihf", "__clear_cache"),
        ("powerpc-linux-gnu", r"(?s)dcbst.*\ssync.*icbi.*\ssync.*isync"),
    ],
)
def test_clearing_the_cache_reaches_code_that_does_it(triple, wanted):
    assert re.search(wanted, compiled("call void @llvm.clear_cache(ptr %p, ptr %q)", triple))


def test_a_symbol_can_be_brought_into_the_link():
    assert "wanted" in compiled('call void @llvm.reloc.none(metadata !"wanted")')


def test_objective_c_intrinsics_call_the_runtime():
    assert "objc_retain" in compiled("call ptr @llvm.objc.retain(ptr %p)")


@pytest.mark.parametrize("triple", [*TRIPLES, "powerpc64le-linux-gnu", "mips64el-linux-gnuabi64"])
def test_integer_code_never_uses_a_float_register(triple):
    """Which is what noimplicitfloat asks."""
    body = """call void @llvm.memcpy(ptr align 16 %p, ptr align 16 %q, i32 32, i1 false)
    call void @llvm.memset(ptr align 16 %q, i8 0, i32 32, i1 false)
    %a = load atomic i64, ptr %p monotonic, align 8
    %b = call i64 @llvm.ctpop.i64(i64 %a)
    store atomic i64 %b, ptr %q monotonic, align 8
    %v = load volatile <4 x i32>, ptr %p
    store volatile <4 x i32> %v, ptr %q
    call void @g(ptr byval([8 x i64]) align 8 %p)"""
    ir = f"declare void @g(ptr)\ndefine void @f(ptr %p, ptr %q) noimplicitfloat {{\n{body}\nret void\n}}"
    floats = {"r": r"\bf[tsa]\d", "m": r"\$f\d", "p": r"%(f|v|vs)\d", "a": r"\s[sdq]\d+\b"}[triple[0]]
    assert not re.search(floats, backsaw.compile(ir, triple=triple))


@pytest.mark.parametrize(
    ("triple", "strict", "relaxed", "bytewise"),
    [
        ("riscv64-linux-gnu", "", "+unaligned-scalar-mem", "lbu"),
        ("armv7-linux-gnueabihf", "+strict-align", "", "ldrb"),
        ("mipsisa32r6el-linux-gnu", "+strict-align", "", "lbu"),
        ("powerpc-linux-gnu", "+strict-align", "", "lbz"),
    ],
)
def test_features_decide_on_misaligned_accesses(triple, strict, relaxed, bytewise):
    body = "%x = load i32, ptr %p, align 1\nstore i32 %x, ptr %q"
    assert bytewise in compiled(body, triple, features=strict)
    assert bytewise not in compiled(body, triple, features=relaxed)


STRICT = 'metadata !"fpexcept.strict"'
REFUSALS = [
    ("call void @llvm.init.trampoline(ptr %p, ptr @f, ptr %q)", "llvm.init.trampoline is not supported"),
    ("call void @llvm.eh.return.i64(i64 0, ptr %p)", "llvm.eh.return is not supported"),
    ("call void @llvm.instrprof.increment(ptr %p, i64 0, i32 1, i32 0)", "must lower it first"),
    ("call i64 @llvm.vscale.i64()", "no scalable vectors"),
    ("call i32 @llvm.vector.reduce.nothing.v2i32(<2 x i32> poison)", "llvm.vector.reduce.nothing is not supported"),
    ("call void @llvm.masked.nothing()", "llvm.masked.nothing is not supported"),
    ('%t = call i1 @llvm.type.test(ptr %p, metadata !"T") store i1 %t, ptr %q', "-fsanitize=cfi"),
    ("call <2 x i8> @llvm.vector.extract(<4 x i8> poison, i64 4)", "must lie within"),
    ("call <2 x i8> @llvm.vector.extract(<4 x i16> poison, i64 0)", "cannot have type"),
    ("call i8 @llvm.vector.deinterleave2(<4 x i8> poison)", "2 equal parts"),
    ("call <4 x i8> @llvm.matrix.transpose(<4 x i8> poison, i32 3, i32 2)", "no matrix of 3 by 2"),
    ("call i8 @llvm.smul.fix.i8(i8 1, i8 1, i32 9)", "the scale"),
    ('call double @llvm.fptrunc.round(float 1.0, metadata !"round.upward")', "must narrow"),
    (f'call float @llvm.experimental.constrained.sqrt(float 1.0, metadata !"up", {STRICT})', "mode is unknown"),
    (f'call float @llvm.experimental.constrained.sitofp(i256 1, metadata !"round.dynamic", {STRICT})', "i256"),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS)
def test_refusals_name_the_place_and_the_cause(call, message):
    with pytest.raises(backsaw.CompileError, match=rf":2:\d+: .*{message}"):
        compiled(call)


@pytest.mark.parametrize(("triple", "mode"), [("mips-linux-gnu", 4), ("thumbv6m-none-eabi", 2)])
def test_a_rounding_mode_that_the_target_lacks_is_refused(triple, mode):
    with pytest.raises(backsaw.CompileError, match="rounding mode"):
        compiled(f"call void @llvm.set.rounding(i32 {mode})", triple)


PLUGIN = """
from backsaw.mir.ops import Field, Op
from backsaw.targets.riscv.instructions import rd, rs1

RORI = Op("rori {rd}, {rs1}, {n}", [rd], [rs1, Field("n", [(0, 6, 20)], low=0, high=63)], bits=0x60005013)

def extend(target):
    target.add_instructions(RORI, known_to_assembler=True)
    target.intrinsics["my.rori"] = RORI
"""


@pytest.fixture
def with_plugin(tmp_path):
    (plugin := tmp_path / "rori.py").write_text(PLUGIN)
    return lambda body: compiled(body, parameters="ptr %p, i64 %x, i16 %h", plugins=[plugin])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("i64 @llvm.my.rori(i64 %x, i64 %x)", "argument 2 of llvm.my.rori must be a constant"),
        ("i64 @llvm.my.rori(i64 %x, i64 64)", "64, which does not fit"),
        ("i64 @llvm.my.rori(i64 %x)", "takes 2 arguments, not 1"),
        ("{ i64, i64 } @llvm.my.rori(i64 %x, i64 1)", "gives 1 result, not 2"),
        ("i64 @llvm.my.rori(double 1.0, i64 1)", "has type double"),
        ("i128 @llvm.my.rori(i64 %x, i64 1)", "has type i128"),
        ("i16 @llvm.my.rori(i16 %h, i64 1)", "needs signext or zeroext"),
    ],
)
def test_a_call_must_agree_with_the_instruction(with_plugin, call, message):
    with pytest.raises(backsaw.CompileError, match=rf":2:\d+: .*{message}"):
        with_plugin(f"call {call}")


def test_a_narrow_argument_of_an_instruction_is_extended(with_plugin):
    text = with_plugin("%r = call i16 @llvm.my.rori(i16 signext %h, i64 4)\nstore i16 %r, ptr %p")
    assert re.search(r"(?s)srai\s+(\w+), \w+, 48.*rori\s+(\w+), \1, 4.*sh\s+\2,", text)
