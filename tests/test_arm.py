"""What only ARM has: shifted and conditional operations, indexed accesses, islands, and cores of many kinds."""

import random
import subprocess
from dataclasses import replace

import pytest

import backsaw
from tests.harness import sjlj
from tests.harness.build import BACKSAW, PROGRAMS, ROOT, RUNTIME

SAMPLES = ROOT / "tests/samples/arm"
MAIN = ("arm", "thumb", "thumb1")
# The machine that each is like, its triple, and the flags of clang and of llc.
CORES = {
    "v5te": ("armv6", "armv5te-linux-gnueabi", "-marm -mfloat-abi=soft", ""),
    "v5te-thumb": ("thumb1", "thumbv5te-linux-gnueabi", "-mthumb -mfloat-abi=soft", ""),
    "v6k-vfp2": ("arm", "armv6k-linux-gnueabihf", "-marm -mfpu=vfpv2", ""),
    "cortex-a15": ("arm", "armv7-linux-gnueabihf", "-marm -mcpu=cortex-a15", "-mcpu=cortex-a15"),
    "single-only": ("thumb", "thumbv7-linux-gnueabihf", "-mthumb -mcpu=cortex-a7 -mfpu=fpv4-sp-d16", ""),
    "softfp": ("armv6", "thumbv7-linux-gnueabi", "-mthumb -mfloat-abi=softfp -mfpu=vfpv3", "-float-abi=soft"),
    "long-calls": ("thumb", "thumbv7-linux-gnueabihf", "-mthumb -mlong-calls -ffixed-r9 -mno-movt", ""),
}
NUMBERS = [0, 1, 7, 8, 255, 256, 257, 4095, 4097, 0xFFFF, 0x10001, 0xFF00FF00, 0x3FC00, 0x80000000, 0xF000000F]


def on(*names, cases=("",)):
    return pytest.mark.cases(choose=lambda machine, sweep: cases if machine.name in names else [])


class Idioms:
    """C functions made of what ARM does in one instruction, and of what it nearly does."""

    def __init__(self, rng):
        self.rng = rng

    def number(self):
        rng = self.rng
        low, high = sorted(rng.sample(range(33), 2))
        number = rng.choice([*NUMBERS, *[(1 << high) - (1 << low)] * 6, *[(1 << high) - 1] * 4, rng.getrandbits(32)])
        return f"{rng.choice([number, number, ~number, -number]) % 2**32}u"

    def test(self, depth):
        rng, x = self.rng, self.value(depth)
        relation, y = (
            rng.choice(["==", "!=", "<", "<=", ">", ">="]),
            rng.choice(["0", self.number(), self.value(depth)]),
        )
        wide = rng.choice(["long long", "unsigned long long"])
        pairs = f"({wide})(PAIR({x}, b) {rng.choice('+-')} PAIR(c, {y})) {relation} ({wide})PAIR({y}, {self.value(0)})"
        forms = [f"{x} {relation} {y}", f"(int){x} {relation} (int){y}", f"{x} & {self.number()}", f"!({x} & {y})"]
        return f"({rng.choice([*forms, *forms, pairs, f'(float)(short){x} {relation} (float)(signed char){y}'])})"

    def value(self, depth):
        rng = self.rng
        if depth == 0:
            return rng.choice("abc")
        x, y, amount = self.value(depth - 1), self.value(rng.randrange(depth)), rng.randrange(1, 32)
        operator = rng.choice("++--&|^*")
        forms = [
            lambda: f"{x} {operator} {rng.choice(['', '', '~'])}{y}",
            lambda: f"{x} {operator} {self.number()}",
            lambda: f"{self.number()} - {x}",
            lambda: f"{rng.choice(['', '(int)'])}{x} >> {rng.choice([amount, amount, f'({y} & 31)'])}",
            lambda: f"{x} << {rng.choice([amount, amount, f'({y} & 31)'])}",
            lambda: f"__builtin_rotateright32({x}, {rng.choice([amount, y])})",
            lambda: f"({rng.choice(['signed char', 'unsigned char', 'short', 'unsigned short'])}){x}",
            lambda: f"{x} * {rng.choice([1, -1]) * (2**amount + rng.choice([1, -1])) % 2**32}u",
            lambda: f"{x} >> {amount} & {2 ** rng.randrange(1, 32) - 1}",
            lambda: f"({x} & ~(0xFFFu << {amount})) | ({y} & 0xFFF) << {amount}",
            lambda: (
                f"({rng.choice(['', '(long long)'])}PAIR({x}, c) {rng.choice(['<<', '>>'])} ({y} & 63)) >> {amount}"
            ),
            lambda: f"{x} + (short){y} * (short)c",
            lambda: f"CLAMP((int){x}, {rng.choice([0, 0, 1, -(2**amount), -(2**amount)])}, {2**amount - 1})",
            lambda: f"(int){x} {rng.choice(['< 0', '> -1', '> 0'])} ? {2**amount - 1} : ~{2**amount - 1}",
            lambda: f"{y} + (unsigned)((long long)(int){x} * (int)c >> 32)",
            lambda: f"(PAIR(a, b) {rng.choice('+-')} (int){x}) >> {amount}",
            lambda: f"__builtin_bswap{rng.choice([16, 32])}({x})",
            lambda: f"{self.test(depth - 1)} ? {x} : {rng.choice([y, '0', self.number()])}",
            lambda: f"{x} {operator} !{self.test(depth - 1)}",
            lambda: f"(PAIR(a, b) + (long long)(int){x} * (int){y} + (unsigned long long){y} * c) >> {amount}",
        ]
        return f"(unsigned)({rng.choice(forms)()})"

    def statement(self, depth):
        rng, variable = self.rng, self.rng.choice("abc")
        word, type = rng.randrange(-6, 6), rng.choice(["unsigned", "unsigned", "short", "signed char", "unsigned char"])
        walk = rng.choice(["*q++", "*++q", "*q--", "*--q", "(q += 2)[-2]"])
        loop = f"{{ {type} *q = ({type} *)p; for (unsigned n = (a & 7) + 1; n; n--) "
        forms = [
            lambda: f"{variable} = {self.value(rng.randint(1, 3))};",
            lambda: f"{variable} += p[{word}] ^ p[{word + 1}] * p[{word + rng.choice([2, -1])}];",
            lambda: f"p[{word}] = {self.value(1)}, p[{word + rng.choice([1, -1])}] = {variable};",
            lambda: f"{variable} ^= (({type} *)p)[{self.value(1)} & 15];",
            lambda: f"__builtin_memcpy(p - 20, p + {word + 6}, {rng.randrange(8, 68)});",
            lambda: loop + f"b = b * 3 + {walk}; c += q - ({type} *)p; }}",
            lambda: loop + f"{{ c += q[1]; {walk} = c; }} }}",
            lambda: f"if {self.test(1)} return {self.value(1)};",
        ]
        if depth:
            forms += [lambda: f"if {self.test(1)} {self.statement(depth - 1)}"] * 2
            forms += [lambda: f"if {self.test(0)} {{ {self.statement(0)} }} else {{ {self.statement(0)} }}"] * 2
        return rng.choice(forms)()

    def module(self, count):
        lines = ["#define PAIR(low, high) ((unsigned long long)(high) << 32 | (low))"]
        lines += ["static int CLAMP(int x, int low, int high) { x = x < low ? low : x; return x > high ? high : x; }"]
        lines += ["#ifndef __clang__\nstatic unsigned __builtin_rotateright32(unsigned x, unsigned n)"]
        lines += ["{ return x >> (n & 31) | x << (-n & 31); }\n#endif"]
        for number in range(count):
            body = "\n  ".join([self.statement(1) for _ in range(self.rng.randint(1, 4))])
            head = f"static unsigned f{number}(unsigned a, unsigned b, unsigned c, unsigned *p)"
            lines += [f"{head} {{\n  {body}\n  return a + b * 3 + c * 7;\n}}"]
        names = ", ".join([f"f{number}" for number in range(count)])
        return "\n".join([*lines, f"unsigned (*TABLE[])(unsigned, unsigned, unsigned, unsigned *) = {{{names}, 0}};\n"])


def compare_idioms(build, seed, count):
    source = build.write("idioms.c", Idioms(random.Random(seed)).module(count))
    flags = "-fwrapv -fno-strict-aliasing"
    ours = build.compile(source, f"{flags} -DTABLE=ours -O2 -fno-unroll-loops -fno-vectorize -fno-slp-vectorize")
    theirs = build.compile_with_gcc(source, f"{flags} -DTABLE=theirs -O0")
    build.run(build.link(ours, theirs, build.compile_with_gcc(SAMPLES / "compare.c")))


def seeds(machine, sweep):
    return [str(seed) for seed in range(6 if sweep else machine.main)] if machine.isa == "arm" else []


@pytest.mark.cases(choose=seeds)
def test_idioms_agree_with_gcc(build, case, sweep):
    build.level = build.level if sweep else 2
    compare_idioms(build, f"{build.machine}{case}", 150 if sweep else 60)


def cores(machine, sweep):
    programs = ["idioms", "floats.c", *["calls.c", "varargs.c", "threads.c", "thread-locals.c", "switches.c"] * sweep]
    return [f"{name}:{program}" for name, core in CORES.items() if core[0] == machine.name for program in programs]


@pytest.mark.cases(choose=cores)
def test_other_cores(build, case):
    name, program = case.split(":")
    _, triple, clang, llc = CORES[name]
    qemu = "qemu-arm -cpu arm926" if name.startswith("v5") else "qemu-arm -cpu max"
    gcc = "" if name.startswith("v5") else build.machine.gcc
    build.machine = replace(build.machine, triple=triple, clang=clang, llc=llc, qemu=qemu, gcc=gcc)
    if program == "idioms":
        compare_idioms(build, name, 25)
    else:
        build.run(build.link(build.compile(PROGRAMS / program)))


@on(*MAIN, "armv6", cases=["asm", "obj"])
def test_islands_stay_in_reach(build, case):
    build.filetype = case
    build.run(build.link(build.compile(SAMPLES / "islands.c")))


@on("arm", "thumb", cases=["asm", "obj"])
def test_one_file_mixes_instruction_sets(build, case):
    build.filetype = case
    build.run(build.link(build.compile(SAMPLES / "interworking.c")))


@on("thumb", "thumb1", cases=["asm:pic", "obj:pic", "asm:static", "obj:static"])
def test_private_functions_keep_the_thumb_bit(build, case):
    build.filetype, model = case.split(":")
    build.machine = replace(build.machine, pic=model == "pic")
    build.run(build.link(build.compile(SAMPLES / "private.ll")))


@on("arm-neon", "thumb", "thumb1")
def test_aggregates_and_vectors_pass_as_with_gcc(build):
    ours = build.compile(SAMPLES / "arguments.c", "-DSELF=ours -DPEER=gcc")
    theirs = build.compile_with_gcc(SAMPLES / "arguments.c", "-Og -DSELF=gcc -DPEER=ours -DMAIN")
    build.run(build.link(ours, theirs))


@on(*MAIN, cases=["asm", "obj", "sjlj"])
def test_filters_and_unusual_frames_unwind(build, case):
    if case == "sjlj":
        obj = build.compile(SAMPLES / "unwinding.cpp", "-std=c++14 -fsjlj-exceptions", "-exception-model=sjlj")
        build.run(build.link(obj, *sjlj.runtime(build)))
    else:
        build.filetype = case
        build.run(build.link(build.compile(SAMPLES / "unwinding.cpp", "-std=c++14"), cxx=True))


@on(*MAIN, cases=["asm", "obj"])
def test_thread_locals_in_a_library(build, case):
    build.filetype = case
    obj, library = build.compile(SAMPLES / "library.c", "-fPIC"), build.folder / "libmain.so"
    checks = build.compile_with_gcc(RUNTIME / "check.c", "-fPIC")
    build.step("link the library", [*build.gcc(), "-shared", "-Wl,-z,text", obj, checks, "-o", library])
    build.step("link", [*build.gcc(), library, "-o", build.folder / "loader"])
    build.run(build.folder / "loader")


@pytest.mark.parametrize(("triple", "has_pairs"), [("armv5t-linux-gnueabi", False), ("armv5te-linux-gnueabi", True)])
def test_only_v5te_moves_doublewords(triple, has_pairs):
    module = """define void @f(ptr %p, i64 %x) {
      %q = getelementptr i8, ptr %p, i32 64
      store i64 %x, ptr %q, align 8
      ret void
    }"""
    assert ("strd" in backsaw.compile(module, triple=triple)) == has_pairs


def clamp(inner, a, outer, b):
    return f"%m = call i32 @llvm.{inner}.i32(i32 %x, i32 {a})\n%r = call i32 @llvm.{outer}.i32(i32 %m, i32 {b})"


WIDE = "%a = sext i32 %x to i64\n%p = mul i64 %a, %a\n%h = lshr i64 %p, 32\n%t = trunc i64 %h to i32\n"


@pytest.mark.parametrize(
    ("body", "text", "happens"),
    [
        (clamp("smax", -128, "smin", 127), "ssat r0, #8, r0", True),
        (clamp("smin", 255, "smax", 0), "usat r0, #8, r0", True),
        (clamp("smax", 0, "umin", 255), "usat r0, #8, r0", True),
        (clamp("smax", -127, "smin", 127), "sat", False),
        (clamp("smax", -128, "umin", 127), "sat", False),
        (clamp("umin", 255, "smax", 0), "sat", False),
        ("%n = icmp slt i32 %x, 0\n%r = select i1 %n, i32 -32768, i32 32767", "asr #31", True),
        ("%n = icmp slt i32 %x, 0\n%r = select i1 %n, i32 -32767, i32 32767", "asr #31", False),
        (WIDE + "%r = add i32 %t, %y", "smmla", True),
        (WIDE + "%l = trunc i64 %p to i32\n%r = add i32 %t, %l", "smmla", False),
    ],
)
def test_fixed_point_idioms(body, text, happens):
    module = "".join(f"declare i32 @llvm.{name}.i32(i32, i32)\n" for name in ("smin", "smax", "umin"))
    module += f"define i32 @f(i32 %x, i32 %y) {{\n{body}\nret i32 %r\n}}"
    assert (text in backsaw.compile(module, triple="thumbv7em-none-eabi").replace("\t", " ")) == happens


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-mtriple=armeb-linux-gnueabi", "big-endian"),
        ("-mtriple=armv4-linux-gnueabi", "before ARMv4T"),
        ("-mtriple=thumbv6-linux-gnueabihf", "-float-abi=soft"),
    ],
)
def test_refusals(flags, message):
    module = "define void @f() {\n  ret void\n}\n"
    done = subprocess.run([*BACKSAW, *flags.split(), "-", "-o", "-"], input=module, capture_output=True, text=True)
    assert done.returncode == 1
    assert message in done.stderr
