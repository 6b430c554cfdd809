"""The intrinsics of arm_acle.h and CMSIS: their encodings, their results, and the Q and GE flags that they leave."""

import re
from dataclasses import replace
from itertools import product

import pytest

import backsaw
from backsaw.cli.llc import parse_arguments
from backsaw.driver.compilation import Compilation
from backsaw.ir.parser import parse_module
from backsaw.mir.ops import Op
from backsaw.targets.arm import execute_only, system, trustzone
from backsaw.targets.arm.intrinsics import dsp, forms, special_registers
from backsaw.targets.arm.intrinsics import system as system_intrinsics
from tests import test_encodings as encodings
from tests.harness.build import Build
from tests.harness.machines import MACHINES
from tests.test_arm import SAMPLES, on

FORMS = [*dsp.ALL, *system_intrinsics.ALL, *special_registers.ALL]
CORES = {
    "armv7a": "-mcpu=cortex-a15",
    "thumbv7a": "-mcpu=cortex-a15",
    "armv8a": "-mcpu=cortex-a53",
    "thumbv8a": "-mcpu=cortex-a53",
    "thumbv8.1m.main": "-mcpu=cortex-m55 -mattr=+mve.fp,+8msecext",
    "thumbv8m.base": "",
    "thumbv6m": "",
    "armv4t": "",
    "thumbv4t": "",
}


def further_instructions(target):
    """Those that are declared only when they are needed."""
    isa, core = target.abi.isa, target.abi.isa.core
    for form in FORMS:
        if form.need.is_met(core, target.features):
            forms.declared(isa, form)
    if core.architecture == "armv6-m":
        execute_only._taking_symbols(isa)
    if core.has_neon:
        return [system.stack_doubles(run, pops) for run in (range(1), range(7), range(16, 32)) for pops in (0, 1)]
    return [op for op in vars(trustzone).values() if isinstance(op, Op) and "mve" in target.features]


def test_encodings_match_the_assembler(tmp_path, monkeypatch, sweep):
    declared, compared = set(), set()
    for name, flags in CORES.items():
        machine = replace(MACHINES["arm"], name=name, triple=f"{name}-none-eabi", llc=flags, gcc="-mfloat-abi=soft")
        for filetype in ("asm", "obj"):
            options = parse_arguments([f"-mtriple={machine.triple}", *flags.split(), f"-filetype={filetype}"]).options
            target = Compilation(parse_module(encodings.MODULE, "samples.ll"), options).unit.target
            monkeypatch.setitem(encodings.ON_DEMAND, name, further_instructions(target))
        count = 20 if sweep else 2
        theirs, dropped = encodings.assemble(Build(machine, 0, tmp_path), count)
        ours, samples = encodings.write(machine, "obj", count, dropped)
        got, wanted = encodings.read_samples(ours, samples), encodings.read_samples(theirs, samples)
        assert [(name, samples[n][1], got[n], wanted[n]) for n in samples if got[n] != wanted[n]] == []
        compared |= {(op.syntax, name[0]) for op, _ in samples.values()}
        isa = target.abi.isa
        declared |= {(form.syntax, name[0]) for form in FORMS if form.need.is_met(isa.core, target.features)}
        declared |= {(op.syntax, name[0]) for op in encodings.ON_DEMAND[name]}
    assert sorted(declared - compared) == []


def calls():
    """Each builtin with its arguments, and the instruction that should do the same. x is the low word of w."""
    lanes = map("".join, product(["s", "q", "sh", "u", "uq", "uh"], ["add16", "asx", "sax", "sub16", "add8", "sub8"]))
    pairs = """sel usad8 sxtab16 uxtab16 qadd qsub smulbb smulbt smultb smultt smulwb smulwt smuad smuadx smusd smusdx
        crc32b crc32h crc32w crc32cb crc32ch crc32cw"""
    sums = "usada8 smlabb smlabt smlatb smlatt smlawb smlawt smlad smladx smlsd smlsdx"
    yield from ((f"{name}(a, b)", f"{name} %Q0, %1, %2") for name in [*lanes, *pairs.split()])
    yield from ((f"{name}(a, b, x)", f"{name} %Q0, %1, %2, %Q0") for name in sums.split())
    yield from ((f"{name}(a, b, w)", f"{name} %Q0, %R0, %1, %2") for name in ["smlald", "smlaldx", "smlsld", "smlsldx"])
    for name, bits in [("ssat", 1), ("ssat", 32), ("usat", 0), ("usat", 31), ("ssat16", 16), ("usat16", 7)]:
        yield f"{name}(a, {bits})", f"{name} %Q0, #{bits}, %1"
    for name in ("ssat", "usat"):
        yield f"{name}(a << 3, 16)", f"{name} %Q0, #16, %1, lsl #3"
        yield f"{name}((int)a >> 15, 8)", f"{name} %Q0, #8, %1, asr #15"
        yield f"{name}(a >> 15, 8)", f"lsr %Q0, %1, #15; {name} %Q0, #8, %Q0"
    for name, turn in product(["sxt", "uxt"], [0, 5, 8, 16, 24]):
        turned, rotation = f"__builtin_rotateright32(b, {turn})", f"ror %Q0, %2, #{turn}" if turn else "mov %Q0, %2"
        yield f"{name}b16({turned})", f"{rotation}; {name}b16 %Q0, %Q0"
        yield f"{name}ab16(a, {turned})", f"{rotation}; {name}ab16 %Q0, %1, %Q0"


@on("arm", "thumb")
def test_results_and_flags_are_those_of_the_instructions(build):
    ours, theirs = [], []
    for number, (call, text) in enumerate(calls()):
        head, type = "(unsigned a, unsigned b, long long w)", "" if call.endswith("w)") else "(unsigned)"
        ours += [f"static long long f{number}{head} {{ unsigned x = w; return {type}__builtin_arm_{call}; }}"]
        assembly = f'__asm__ volatile("{text}" : "+&r"(w) : "r"(a), "r"(b));'
        theirs += [f"static long long f{number}{head} {{ {assembly} return {type}w; }}"]
    table = "[])(unsigned, unsigned, long long) = {" + "".join(f"f{number}, " for number in range(len(ours))) + "0};"
    state = build.machine.clang.split()[0]
    flags = {"clang": f"{state} -mcpu=cortex-a53 -mfpu=vfpv3-d16", "gcc": "-march=armv8-a+crc+simd"}
    build.machine = replace(build.machine, triple=build.machine.triple.replace("v7", "v8a"), llc="", **flags)
    build.filetype = "obj"
    objects = [
        build.compile(build.write("ours.c", "\n".join([*ours, "long long (*ours" + table])), "-O2"),
        build.compile_with_gcc(build.write("theirs.c", "\n".join([*theirs, "long long (*theirs" + table]))),
        build.compile_with_gcc(SAMPLES / "compare-flags.c"),
    ]
    build.run(build.link(*objects))


@on("arm", "thumb")
@pytest.mark.both_levels
def test_flags_and_exclusives_in_a_program(build):
    build.run(build.link(build.compile(SAMPLES / "acle.c")))


def test_a_product_is_added_by_smlabb_unless_q_matters():
    def mnemonics(further):
        module = f"""declare i32 @llvm.arm.qadd(i32, i32)
        define i32 @f(i16 %a, i16 %b, i32 %c) {{
          %x = sext i16 %a to i32
          %y = sext i16 %b to i32
          %p = mul i32 %x, %y
          %s = add i32 %p, %c
          {further}
          ret i32 %s
        }}"""
        return re.findall(r"^\t(\w+)", backsaw.compile(module, triple="thumbv7em-none-eabi"), re.MULTILINE)

    assert "smlabb" in mnemonics("")
    watched = mnemonics("call i32 @llvm.arm.qadd(i32 %c, i32 %c)")
    assert "qadd" in watched
    assert "smlabb" not in watched


def register(name, type="i32"):
    return f'{type} @llvm.read_volatile_register.{type}(metadata !{{!"{name}"}})'


def compile_call(triple, call):
    declaration = re.sub(r"(metadata|i32|i64|ptr) [^,]*(?=,|\)$)", r"\1", call.partition("(")[2])
    module = f"declare {call.partition('(')[0]}({declaration}\n"
    module += f"define void @f(i32 %x, ptr %p) {{\n  call {call}\n  ret void\n}}"
    return backsaw.compile(module, triple=f"{triple}-none-eabi").replace("\t", " ")


@pytest.mark.parametrize(
    ("triple", "call", "text"),
    [
        ("armv7a", register("cp15:0:c1:c0:2"), "mrc p15, #0, r0, c1, c0, #2"),
        ("armv7a", register("cp15:1:c14", "i64"), "mrrc p15, #1, r0, r1, c14"),
        ("armv7a", 'void @llvm.write_register.i32(metadata !{!"CPSR_c"}, i32 %x)', "msr cpsr_c, r0"),
        ("armv7a", "void @llvm.arm.mcr(i32 15, i32 1, i32 %x, i32 2, i32 3, i32 4)", "mcr p15, #1, r0, c2, c3, #4"),
        ("armv7a", "void @llvm.arm.cdp2(i32 1, i32 2, i32 3, i32 4, i32 5, i32 6)", "cdp2 p1, #2, c3, c4, c5, #6"),
        ("armv7a", "void @llvm.arm.stc2l(i32 1, i32 2, ptr %p)", "stc2l p1, c2, [r1]"),
        ("armv7a", "void @llvm.prefetch.p0(ptr %p, i32 0, i32 3, i32 1)", "pld [r1]"),
        ("armv4t", "void @llvm.arm.hint(i32 0)", "nop"),
        ("thumbv6m", "void @llvm.arm.dmb(i32 15)", "dmb sy"),
    ],
)
def test_operands_take_their_places(triple, call, text):
    assert text in compile_call(triple, call)


@pytest.mark.parametrize(
    ("triple", "call", "message"),
    [
        (
            "thumbv7m",
            "i32 @llvm.arm.sadd16(i32 %x, i32 %x)",
            "DSP extension, but the code is for armv7-m",
        ),
        ("thumbv7m", "i32 @llvm.arm.ssat(i32 %x, i32 33)", "does not fit"),
        ("thumbv7m", "i32 @llvm.arm.ssat(i32 %x, i32 %x)", "must be a constant"),
        ("thumbv7m", "i32 @llvm.arm.get.fpscr()", "floating-point unit"),
        ("thumbv7m", "{i32, i32} @llvm.arm.ldrexd(ptr %p)", "exclusive accesses of 64 bits"),
        ("thumbv6m", "void @llvm.arm.clrex()", "exclusive accesses"),
        ("thumbv6m", register("basepri"), "needs ARMv7-M"),
        ("thumbv8m.main", register("msp_ns"), "-mcmse"),
        ("armv7a", register("primask"), "needs the M profile"),
        ("armv7a", register("cp15:9:c1:c0:0"), "too large"),
        ("armv7a", register("cp15:0:c1"), "not of the form"),
        ("armv7a", "i32 @llvm.arm.crc32b(i32 %x, i32 %x)", r"needs \+crc"),
        ("armv7a", "i32 @llvm.arm.smlald(i32 %x)", "its type must be"),
    ],
)
def test_refusals(triple, call, message):
    with pytest.raises(backsaw.CompileError, match=message):
        compile_call(triple, call)
