"""AltiVec and VSX: big-endian lanes, encodings against the assembler, and altivec.h against GCC."""

import random
import re
from itertools import product

import pytest

import backsaw
from backsaw.mir.code import Instr, immediate
from backsaw.mir.encoding import place
from backsaw.mir.template import write_instruction
from backsaw.targets.powerpc.instructions import LXV, STXV
from backsaw.targets.powerpc.registers import F, R, V
from backsaw.targets.powerpc.vsx import instructions as X
from backsaw.targets.powerpc.vsx import transfers
from tests.harness.build import ROOT
from tests.harness.gdb import debug
from tests.harness.headers import differing
from tests.harness.peer import on, varied
from tests.test_vectors import random_table

SAMPLES = ROOT / "tests/samples/powerpc"
# By the machine that each varies: flags for Backsaw, and the emulator's core. test_vectors.py has plain POWER8.
CORES = {
    "powerpc": {"7450": ("-mcpu=7450", "7450")},
    "powerpc64le": {
        "pwr9": ("-mcpu=pwr9", "power9"),
        "no-vsx": ("-mcpu=pwr8 -mattr=-vsx", "power8"),
        "strict-align": ("-mcpu=pwr8 -mattr=+strict-align", "power8"),
    },
    "powerpc64le-pwr7": {"pwr7": ("", "power7")},
    "powerpc64-pwr7": {"pwr8": ("-mcpu=pwr8", "power8"), "pwr7": ("", "power7"), "pwr9": ("-mcpu=pwr9", "power9")},
}
USUAL = [("powerpc", "7450"), ("powerpc64-pwr7", "pwr8")]


def cores(machine, sweep):
    names = [name for name in CORES.get(machine.name, []) if sweep or (machine.name, name) in USUAL]
    return [f"{name}:{seed}" for name in names for seed in range(10 if sweep else 1)]


def with_core(build, name):
    machine, (flags, core) = build.machine, CORES[build.machine.name][name]
    return varied(build, llc=f"{machine.llc} {flags}", qemu=f"{machine.qemu.split()[0]} -cpu {core}")


@pytest.mark.cases(choose=cores)
def test_random_vectors_on_other_cores(build, case):
    other = with_core(build, case.partition(":")[0])
    random_table(f"{build.machine}{case}{build.level}", other.machine).check(other)


@pytest.mark.cases(choose=on("powerpc64le"))
def test_encodings_are_the_assemblers(build):
    rng, lines, words = random.Random(1), [], []
    ops = [*map(X.vsx, X.ROWS), *X.FROM_GENERAL.values(), *X.TO_GENERAL.values(), *X.CLEAR_BYTES.values()]
    ops += [transfers.access(name, registers) for name in transfers.CODES for registers in (1, 2)]
    ops += [X.FROM_SINGLE, X.TO_SINGLE, X.FROM_DOUBLES, X.TO_DOUBLE, X.SPLAT_GENERAL, LXV, STXV]
    for op in [*ops, transfers.SWAP, transfers.SPLAT_WORD]:
        fields, banks = op.defs + op.args, {128: V, 64: F, 32: R[1:]}
        values = [
            rng.choice(banks[one.type.bits])
            if one.is_register
            else immediate(rng.randrange(one.low, one.high + 1, one.step))
            for one in fields
        ]
        if op.name.startswith("vsplt") and len(values) == 3:
            values[2] = immediate(3)
        write_instruction(Instr(op, values[: len(op.defs)], values[len(op.defs) :], None), pieces := [])
        lines.append("".join(pieces))
        words.append(op.bits | sum(place(field, value.number) for field, value in zip(fields, values, strict=True)))
    obj, raw = build.folder / "all.o", build.folder / "all.bin"
    build.step("assemble", [*build.gcc(), "-c", build.write("all.s", '.machine "any"\n' + "".join(lines)), "-o", obj])
    build.step("extract", [f"{build.machine.toolchain}-objcopy", "-O", "binary", "-j", ".text", obj, raw])
    theirs = memoryview(raw.read_bytes()).cast("I")
    assert [line for line, own, other in zip(lines, words, theirs, strict=True) if own != other] == []


# The result, then the arguments; `=` is the type at hand, and `w` the one with lanes twice as wide.
LANES = [f"{sign} {size}" for size in ("char", "short", "int", "long long") for sign in ("signed", "unsigned")]
OTHERS = {"i": "int", "b": "__vector unsigned char", "u": "__vector unsigned", "s": "__vector int"}
FUNCTIONS = [
    (LANES[:6], {"===": "adds subs avg max min mergeh mergel", "w==": "mule mulo", "=ww": "pack packs"}),
    (LANES[:6], {"===b": "perm", "==b": "sro slo"}),
    (LANES, {"i==": "all_eq any_eq all_gt any_gt all_le any_ne", "===": "mul nand orc eqv", "==": "cntlz revb reve"}),
    (LANES[:6:2], {"w=": "unpackh unpackl", "==": "abs abss"}),
    (["signed short"], {"====": "madds mradds mladd", "s==s": "msum msums", "s=s": "sum4s"}),
    (["signed int"], {"===": "sum2s sums mergee mergeo"}),
    (["unsigned char"], {"u==u": "msum", "u=u": "sum4s", "===": "cipher_be ncipherlast_be", "==": "sbox_be gb"}),
    (["unsigned char"], {"====": "permxor"}),
    (["unsigned int"], {"===": "addc subc rl sl sr", "w==": "pmsum_be"}),
    (["float", "double"], {"===": "max min cpsgn", "==": "floor ceil trunc abs", "====": "madd nmsub"}),
    (["float", "double"], {"i==": "all_ge any_lt all_eq", "i=": "any_nan"}),
    (["float"], {"i==": "all_in any_out", "s==": "cmpb"}),
]
POWER9_FUNCTIONS = [
    (LANES[1:6:2], {"===": "absd", "==": "cnttz", "i==": "all_ne first_mismatch_index first_match_or_eos_index"}),
    (["unsigned char"], {"===": "slv srv", "i=": "cntlz_lsbb cnttz_lsbb"}),
    (["unsigned int"], {"====": "rlmi", "==": "parity_lsbb"}),
    (["float"], {"u=": "extract_exp extract_sig", "=uu": "insert_exp"}),
]


def functions(table):
    for lanes, shapes in table:
        for lane, (shape, names) in product(lanes, shapes.items()):
            wider = LANES[(LANES.index(lane) + 2) % 8] if lane in LANES else ""
            types = [(OTHERS | {"=": f"__vector {lane}", "w": f"__vector {wider}"})[letter] for letter in shape]
            for name in names.split():
                yield types[0], f"{name}_{lane.replace(' ', '_')}", name, types[1:]


def disagreeing(build, chosen, flags=""):
    header = "#include <altivec.h>\n" + "".join(f"#define {own} vec_{name}\n" for _, own, name, _ in chosen)
    prototypes = [(result, own, ", ".join(f"{type} a" for type in types)) for result, own, _, types in chosen]
    return differing(build, build.write("functions.h", header), prototypes, lambda *_: None, flags)


@pytest.mark.cases(choose=lambda machine, sweep: [""] * (machine.name in ["powerpc64le", *["powerpc64-pwr7"] * sweep]))
def test_intrinsics_give_what_they_give_with_gcc(build, sweep):
    build = build if build.machine.main else with_core(build, "pwr8")
    chosen = list(functions(FUNCTIONS))[:: 1 if sweep else 3]
    assert disagreeing(build, chosen, "-mcpu=power8 -maltivec -mvsx") == []


@pytest.mark.cases(choose=on("powerpc64le"))
def test_intrinsics_of_power9(build):
    assert disagreeing(with_core(build, "pwr9"), list(functions(POWER9_FUNCTIONS)), "-mcpu=power9") == []


def test_an_intrinsic_that_is_missing_or_too_new_is_named():
    for name, message in [("vabsduw", "needs the feature power9-vector"), ("vdivesw", "is not supported")]:
        call = f"call <4 x i32> @llvm.ppc.altivec.{name}(<4 x i32> %a, <4 x i32> %a)"
        text = f"define <4 x i32> @f(<4 x i32> %a) {{\n  %b = {call}\n  ret <4 x i32> %b\n}}\n"
        with pytest.raises(backsaw.CompileError, match=f":2:3: error: the intrinsic llvm.ppc.altivec.{name} {message}"):
            backsaw.compile(text, triple="powerpc64le-linux-gnu")


SAMPLE_CORES = {"powerpc": ["7450"], "powerpc64le": ["", "pwr9"], "powerpc64-pwr7": ["pwr7"]}


@pytest.mark.cases(choose=lambda machine, sweep: SAMPLE_CORES.get(machine.name, []))
def test_accesses_kept_registers_and_operands(build, case):
    other = with_core(build, case) if case else build
    other.run(other.link(other.compile(SAMPLES / "altivec.c", f"-ffreestanding -mcpu={case or 'pwr8'}")))


@pytest.mark.cases(choose=lambda machine, sweep: ["throws", "catches"] * (machine.name == "powerpc64le"))
def test_exceptions_restore_kept_registers(build, case):
    source, flags = SAMPLES / "kept-vectors.cpp", ["-maltivec -DTHROWER", "-maltivec"][:: 1 if case == "throws" else -1]
    build.run(build.link(build.compile(source, flags[0]), build.compile_with_gcc(source, f"-O2 {flags[1]}"), cxx=True))


@pytest.mark.cases(choose=on("powerpc"))
def test_a_handler_needs_no_kept_register_where_the_unwinder_knows_none(build):
    build, source = with_core(build, "7450"), SAMPLES / "kept-vectors.cpp"
    theirs = build.compile_with_gcc(source, "-O2 -maltivec -DTHROWER")
    build.run(build.link(build.compile(source, "-O2 -maltivec"), theirs, cxx=True))


def mnemonics(body, parameters="ptr %p, ptr %q", attributes="", **options):
    text = f"define void @f({parameters}) {attributes} {{\n{body}\nret void\n}}\n"
    return re.findall(r"^\t([a-z]\S*)", backsaw.compile(text, **{"triple": "powerpc64le-linux-gnu"} | options), re.M)


@pytest.mark.parametrize(
    ("step", "swaps"),
    [
        ("add <4 x i32> %a, %b", 0),
        ("shufflevector <4 x i32> %a, <4 x i32> %b, <4 x i32> <i32 0, i32 4, i32 1, i32 5>", 1),
        ("shufflevector <4 x i32> %a, <4 x i32> %b, <4 x i32> <i32 1, i32 2, i32 3, i32 4>", 3),
    ],
)
def test_swaps_stay_only_where_the_order_of_lanes_matters(step, swaps):
    loads = "%a = load <4 x i32>, ptr %p, align 4\n%b = load <4 x i32>, ptr %q, align 4\n"
    body = f"{loads}%c = {step}\nstore <4 x i32> %c, ptr %p, align 4"
    assert mnemonics(body).count("xxswapd") == swaps
    assert "xxswapd" not in mnemonics(body, cpu="pwr9")


STEPS = """{0} += {1}; {0} ^= {1} - {2}; {0} = vec_max({1}, {2})
{0} = vec_mergeh({1}, {2}); {0} += vec_mergel({1}, {2})
{0} = (W)vec_packs({1}, {2}); {0} += vec_unpackh((H){1}); {0} -= vec_splat({1}, {lane}); {0} += {1}[{lane}]
{0} = vec_sld({1}, {2}, 4); {0} = passed({1}); {0} += *(U *)(in + {at}); {0} ^= *(U *)(in + 16 * i + {at})
{0} -= *(W *)(in + 16 * i); *(U *)(out + {at}) = {0}; *(W *)(out + 16 * i) += {0}; {0} += (W){{1, 2, {at}, 4}}
*(long *)(out + 8 * {lane}) = ((__vector long long){0})[0]; if (in[i + {at}] & 1) {0} = *(U *)(in + {at})"""


def random_webs(rng, name):
    def step():
        text = rng.choice(re.split("; |\n", STEPS))
        return text.format(*rng.choices("abc", k=3), lane=rng.randrange(4), at=rng.randrange(99)) + ";"

    start = "int i = 1; W a = *(U *)(in + 1), b = *(U *)(in + 35), c = *(U *)(in + 70);"
    loop = f"for (i = 0; i < (in[0] & 3) + 2; i++) {{ {''.join(step() for _ in range(rng.randint(2, 7)))} }}"
    end = "".join(f"*(U *)(out + {150 + 17 * at}) = {each};" for at, each in enumerate("abc"))
    return f"static void {name}(const char *in, char *out) {{ {start} {step()} {loop} {step()} {step()} {end} }}\n"


@pytest.mark.cases(choose=lambda machine, sweep: range((10 if sweep else 1) * (machine.name == "powerpc64le")))
def test_swapped_webs_give_what_gcc_gives(build, case):
    rng, names = random.Random(f"{case}{build.level}"), [f"web{number}" for number in range(30)]
    build.level = 2
    text = """#include <altivec.h>
        typedef __vector short H;
        typedef __vector int W;
        typedef int U __attribute__((vector_size(16), aligned(1)));
        static __attribute__((noinline)) W passed(W x) { return x + (W){1, 2, 3, 4}; }
    """
    header = build.write("webs.h", text + "".join(random_webs(rng, name) for name in names))
    prototypes = [("void", name, "const char *in, char *out") for name in names]
    assert differing(build, header, prototypes, lambda *_: None, "-fwrapv -fno-strict-aliasing") == []


@pytest.mark.cases(choose=on("powerpc64le"))
def test_gdb_finds_a_value_in_a_kept_register(build):
    source = """__attribute__((noinline)) void mark(void) { __asm__ volatile("vspltisb 31, 0" ::: "v31"); }
        __attribute__((noinline)) __float128 f(__float128 q) { mark(); return q; }
        volatile __float128 given = 2.5;
        int main(void) { given = f(given); }"""
    build.level = 2
    program = build.link(build.compile(build.write("kept.c", source), "-g -mfloat128"), flags="-static")
    assert "$1 = 2.5" in debug(build, program, "break mark", "continue", "stepi 3", "up", "print q")


@pytest.mark.parametrize(
    ("flags", "attributes", "sum"),
    [("", "", "fadds"), ("fast", "", "vaddfp"), ("", '"denormal-fp-math"="preserve-sign,preserve-sign"', "vaddfp")],
)
def test_altivec_adds_floats_only_where_it_may_flush(flags, attributes, sum):
    body = f"%a = load <4 x float>, ptr %p\n%b = fadd {flags} <4 x float> %a, %a\nstore <4 x float> %b, ptr %q"
    assert {"fadds", "vaddfp"} & set(
        mnemonics(body, attributes=attributes, triple="powerpc-linux-gnu", cpu="7450")
    ) == {sum}


@pytest.mark.parametrize(("triple", "cpu"), [("powerpc64le", "pwr8"), ("powerpc64", "pwr7"), ("powerpc", "7450")])
def test_arguments_stay_in_their_registers(triple, cpu):
    text = "define <4 x i32> @f(<4 x i32> %a, <4 x i32> %b) {\n%c = add <4 x i32> %a, %b\nret <4 x i32> %c\n}\n"
    assembly = backsaw.compile(text, triple=f"{triple}-linux-musl", cpu=cpu)
    assert re.findall(r"^\t([a-z]\S*)", assembly, re.M) == ["vadduwm", "blr"]


@pytest.mark.parametrize(("cpu", "steps"), [("pwr8", {"mtvsrwz": 4, "vspltw": 0}), ("pwr7", {"stw": 4, "lvx": 1})])
def test_scalars_are_joined_at_once(cpu, steps):
    lines = [f"%v{at + 1} = insertelement <4 x i32> %v{at}, i32 %s{at}, i32 {at}" for at in range(4)]
    body = "\n".join([*lines, "store <4 x i32> %v4, ptr %p"]).replace("%v0", "poison")
    found = mnemonics(body, "ptr %p, i32 %s0, i32 %s1, i32 %s2, i32 %s3", cpu=cpu)
    assert {name: found.count(name) for name in steps} == steps


def test_an_unrolled_loop_is_not_spilled():
    steps = [f"%{name}{{0}} = getelementptr <4 x i32>, ptr %{name}, i64 {{0}}" for name in "pq"]
    steps += ["%a{0} = load <4 x i32>, ptr %p{0}", "%b{0} = load <4 x i32>, ptr %q{0}"]
    steps += ["%c{0} = add <4 x i32> %a{0}, %b{0}", "store <4 x i32> %c{0}, ptr %p{0}"]
    found = mnemonics("\n".join(step.format(at) for step in steps for at in range(12)))
    assert (found.count("lvx"), found.count("stvx"), found.count("vadduwm")) == (24, 12, 12)
