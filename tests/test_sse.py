"""SSE2 to AVX2: each level of features, encodings, immintrin.h against GCC, and the upper halves."""

import random
import re

import pytest

import backsaw
from backsaw.errors import CompileError
from backsaw.mir.code import ABSENT, Instr, immediate
from backsaw.mir.modrm import encode
from backsaw.mir.template import write_instruction
from backsaw.targets.x86.registers import XMM, R
from backsaw.targets.x86.sse.instructions import LETTERS, MEMORY_FORMS, ROWS, Encoding
from tests.harness.headers import differing, header
from tests.harness.peer import on, varied
from tests.test_vectors import random_table


def levels(machine, sweep):
    """Between the two that have machines of their own."""
    cpus = ["core2", "x86-64-v2", "sandybridge"] if sweep else ["x86-64-v2"]
    return [f"{cpu} {seed}" for cpu in cpus for seed in range(8 if sweep else 1) if machine.name == "x86_64-v3"]


@pytest.mark.cases(choose=levels)
def test_random_vectors_at_each_level(build, case):
    cpu, seed = case.split()
    random_table(100 + int(seed), build.machine).check(varied(build, llc=f"-mcpu={cpu}"))


def every_instruction():
    for i in (Encoding(128, False), Encoding(128, True), Encoding(256, True)):
        for name, row in ROWS.items():
            is_wide_only = name in ("permd", "permq", "perm2i128", "inserti128")
            suits_vex = name != "movss" if i.has_vex else not row.feature.startswith("avx")
            if suits_vex and (i.bits > 128 or not is_wide_only):
                yield i(name)
        yield from i.signs.values()
        for width in LETTERS:
            yield from [i.from_general(width), i.to_general(width), i.insert(width), i.extract(width)]
        if i.has_vex:
            yield from [i.blend, *(i.fused(name, width) for name in ("fmadd", "fmsub", "fnmadd") for width in (32, 64))]
            yield from (i.masked(width, loads) for width in (32, 64) for loads in (False, True))
    yield i.upper


@pytest.mark.cases(choose=on("x86_64"))
def test_encodings_are_the_assemblers(build):
    rng, lines, codes = random.Random(1), [], []

    def value(field):
        if field.name in ("index", "scale"):
            return ABSENT if field.is_register else immediate(0)
        return rng.choice(XMM if field.type.bits == 128 else R) if field.is_register else immediate(rng.randrange(8))

    for usual in every_instruction():
        for op in [usual, *MEMORY_FORMS.get(usual, [])[:1]]:
            instr = Instr(op, list(map(value, op.defs)), list(map(value, op.args)), None)
            write_instruction(instr, pieces := [])
            lines.append("".join(pieces) + "\t.balign 16, 0\n")
            codes.append(encode(op.form, instr).ljust(16, b"\0"))
    obj, raw = build.folder / "all.o", build.folder / "all.bin"
    build.step("assemble", [*build.gcc(), "-c", build.write("all.s", "".join(lines)), "-o", obj])
    build.step("extract", ["x86_64-linux-gnu-objcopy", "-O", "binary", "-j", ".text", obj, raw])
    theirs = raw.read_bytes()
    assert [line for at, line in enumerate(lines) if codes[at] != theirs[16 * at : 16 * at + 16]] == []


# immintrin.h

SSE = ["xmm", "emm", "pmm", "tmm", "smm"]
# MMX's, those that give undefined lanes or no value to compare, and those that are refused.
LEFT_OUT = r"__m64|\(void\)|undefined|128_\w+256|csr|prefetch|clflush|monitor|mwait|cmp[ie]str|crc32|maskmoveu"


def prototypes(build, names):
    found = []
    for name in names:
        known = header(build, ["clang-22"], f"{name}intrin.h")
        theirs = header(build, build.gcc(), f"{name}intrin.h")
        for one in re.findall(r"__inline ([\w ]+?)\s+__attribute__ *\(\(.*\)\)\s+(_mm\w+) *\(([^)]*)\)", theirs):
            if re.search(rf"\b{one[1]} ?\(", known) and not re.search(LEFT_OUT, "{} {} ({})".format(*one)):
                found.append(one)
    return list({one[1]: one for one in found}.values())


def argument_for(result, name, parameters, type, position):
    if "gather" in name and position == (2 if "mask" in name else 1):  # indices, of 32 or 64 bits
        return f"(*({type} *)in & {'0x300000003' if 'i32gather' in name else '3'})"
    if "gather" in name and type == "const int":
        return "8"
    is_last = position == parameters.count(",")
    is_count = re.search(r"_s[lr][la]i_epi", name)
    return "1" if is_last and type in ("const int", "int const") and not is_count else None


def shares(machine, sweep):
    return range((8 if sweep else 1) * (machine.name == "x86_64-v3"))


@pytest.mark.cases(choose=shares)
def test_intrinsics_give_what_they_give_with_gcc(build, case):
    chosen = prototypes(build, [*SSE, "avx", "avx2", "fma"])[case::8]
    assert len(chosen) > 80 and differing(build, "immintrin.h", chosen, argument_for, "-march=x86-64-v3") == []


@pytest.mark.cases(choose=lambda machine, sweep: shares(machine, sweep) if sweep else [])
def test_intrinsics_without_vex(build, case):
    old = varied(build, clang="", llc="")
    assert differing(old, "smmintrin.h", prototypes(build, SSE)[case::8], argument_for, "-march=x86-64-v2") == []


def compiled(body, cpu="x86-64-v3", attributes="", parameters="ptr %p"):
    text = f"define void @f({parameters}) {attributes} {{\n{body}\nret void\n}}\ndeclare void @g()\n"
    return backsaw.compile(text, triple="x86_64-linux-gnu", cpu=cpu)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("<2 x i64> @llvm.x86.aesni.aesimc(<2 x i64> %a)", "llvm.x86.aesni.aesimc is not supported"),
        ("<2 x i64> @llvm.x86.ssse3.pshuf.b.128(<2 x i64> %a, <2 x i64> %a)", r"needs the feature \+ssse3"),
        ("<2 x i64> @llvm.x86.sse2.psad.bw(<2 x i64> %a)", "is not supported with the type"),
    ],
)
def test_an_intrinsic_that_is_missing_is_a_located_error(call, message):
    with pytest.raises(CompileError, match=rf":2:\d+: .*{message}"):
        compiled(f"%r = call {call}", "x86-64", parameters="<2 x i64> %a")


def doubled(count, align=4):
    type = f"<{count} x i32>"
    return f"%v = load {type}, ptr %p, align {align}\n%s = add {type} %v, %a\nstore {type} %s, ptr %p".replace(
        "%a", "splat (i32 7)"
    )


def test_upper_halves_are_cleared_only_where_they_may_be_in_use():
    text = compiled(f"call void @g()\n{doubled(8)}\ncall void @g()\ncall void @g()")
    assert re.findall("call|vzeroupper|vpaddd", text) == ["call", "vpaddd", "vzeroupper", "call", "call"]
    assert "vzeroupper" not in compiled(doubled(4)) and "ymm" not in compiled(doubled(4))


def test_scalar_floats_among_wide_vectors_have_vex():
    floats = "%f = load volatile float, ptr %p\n%g = fadd float %f, %f\nstore volatile float %g, ptr %p\n"
    assert "\tvaddss" in compiled(floats + doubled(8)) and "\taddss" in compiled(floats + doubled(4))


def test_without_vex_only_an_aligned_load_is_folded():
    difference = "%v = load <4 x i32>, ptr %p, align {}\n%s = sub <4 x i32> %a, %v\nstore <4 x i32> %s, ptr %p"
    for cpu, align, folds in [("x86-64", 16, True), ("x86-64", 8, False), ("x86-64-v3", 1, True)]:
        assert ("psubd\t(" in compiled(difference.format(align), cpu, parameters="ptr %p, <4 x i32> %a")) == folds


def test_no_implicit_use_still_allows_intrinsics():
    average = "%v = load <16 x i8>, ptr %p\n%r = call <16 x i8> @llvm.x86.sse2.pavg.b(<16 x i8> %v, <16 x i8> %v)\n"
    assert "xmm" not in compiled(doubled(4), attributes="noimplicitfloat")
    assert "pavgb" in compiled(f"{average}store <16 x i8> %r, ptr %p", attributes="noimplicitfloat")


@pytest.mark.parametrize(("factor", "shifts"), [(3, True), (15, True), (11, False)])
def test_a_factor_next_to_a_power_of_two_needs_no_product(factor, shifts):
    body = f"%s = mul <4 x i32> %a, splat (i32 {factor})\nstore <4 x i32> %s, ptr %p"
    assert ("pmuludq" not in compiled(body, "x86-64", parameters="ptr %p, <4 x i32> %a")) == shifts
