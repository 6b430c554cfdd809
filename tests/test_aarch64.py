"""What only AArch64 has: its immediates, tests and selects, branch protection, and the assembler's view of it."""

import operator
import random
import re
import subprocess
import zlib

import pytest

import backsaw
from backsaw.targets.aarch64.fields import logical_code
from backsaw.targets.aarch64.pseudos import CONSTANTS
from tests.harness.build import ROOT, StepFailed
from tests.harness.peer import on, varied
from tests.test_optimisations import code, guarded, loop

TRIPLE = "aarch64-linux-gnu"
SAMPLES = ROOT / "tests/samples/aarch64"
PREDICATES = ["eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize("bits", [32, 64])
def test_logical_immediates_are_the_manuals(bits):
    decoded = {}
    for size in (2, 4, 8, 16, 32, 64)[: bits.bit_length() - 1]:
        for ones in range(1, size):
            for rotation in range(size):
                element = ((1 << ones) - 1) * ((1 << size) + 1) >> rotation & (1 << size) - 1
                number = sum(element << at for at in range(0, bits, size))
                decoded[number] = (size == 64) << 12 | rotation << 6 | ~(2 * size - 1) & 63 | ones - 1
    assert len(decoded) == {32: 1302, 64: 5334}[bits]
    near = [number ^ 1 << number % 61 % bits for number in decoded] + [0, (1 << bits) - 1]
    assert all(logical_code(number, bits) == decoded.get(number, -1) for number in [*decoded, *near])


def test_constants_take_few_steps():
    for number, count in [(-2, 1), (0xFFFF1234, 1), (0x00FF00FF00FF1234, 2), (-0x12345678, 2), (0x123456789ABCDEF, 4)]:
        assert len(CONSTANTS.steps(number)) == count


def random_checks(rng):
    """Selects on chains of comparisons, bit fields and constants: functions, their inputs and their answers."""
    edges = [0, 1, 2, 31, 32, 4095, 4096, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 1 << 63, -1, -2, -31, -32]
    for _ in range(60):
        bits = rng.choice([32, 64])
        mask, type = (1 << bits) - 1, f"i{bits}"
        values = {name: rng.choice([*edges, rng.getrandbits(64)]) & mask for name in ("%a", "%b", "%c")}
        lines = []

        def emit(text, value, lines=lines, values=values):
            lines.append(f"%v{len(lines)} = {text}")
            values[f"%v{len(lines) - 1}"] = value
            return f"%v{len(lines) - 1}"

        def signed(number, bits=bits):
            return number - (number >> bits - 1 << bits)

        joined = None
        for _ in range(rng.randint(2, 6)):
            number = rng.choice(edges) & mask
            left, right = rng.choice("abc"), rng.choice(["%a", "%b", "%c", str(signed(number)), str(signed(number))])
            name, sign = rng.choice(PREDICATES), rng.choice("su")
            a, b = (signed(n) if sign == "s" else n for n in (values[f"%{left}"], values.get(right, number)))
            holds = getattr(operator, name)(a, b)
            test = emit(f"icmp {sign * (name not in ('eq', 'ne'))}{name} {type} %{left}, {right}", holds)
            if joined is not None:
                word = rng.choice(["and", "or"])
                test = emit(f"{word} i1 {joined}, {test}", getattr(operator, f"{word}_")(values[joined], holds))
            joined = test
        shift, field = rng.randrange(1, bits), ((1 << rng.randrange(1, bits)) - 1) << rng.choice([0, 0, 3, 17]) & mask
        word = rng.choice(["shl", "lshr", "ashr"])
        moved = {"shl": values["%a"] << shift, "lshr": values["%a"] >> shift, "ashr": signed(values["%a"]) >> shift}
        part = emit(f"{word} {type} %a, {shift}", moved[word] & mask)
        part = emit(f"and {type} {part}, {signed(field)}", values[part] & field)
        rest = emit(f"and {type} %b, {signed(field ^ mask)}", values["%b"] & ~field)
        part = rng.choice([part, emit(f"or {type} {part}, {rest}", values[part] | values[rest])])
        number = sum(rng.choice([0, 0xFFFF, 0x5555, rng.getrandbits(16)]) << at for at in range(0, bits, 16))
        chosen = emit(
            f"select i1 {joined}, {type} {part}, {type} {signed(number)}", [number, values[part]][values[joined]]
        )
        result = chosen if bits == 64 else emit(f"zext i32 {chosen} to i64", values[chosen])
        yield type, [*lines, f"ret i64 {result}"], [values[name] for name in ("%a", "%b", "%c")], values[result]


@pytest.mark.both_levels
@pytest.mark.cases(choose=lambda machine, sweep: range(20 if sweep else 1) if machine.name == "aarch64" else [])
def test_selects_bit_fields_and_constants(build, case):
    """Words arrive with ones above them."""
    module, calls = "declare void @expect(i32, i64, i64)\ndeclare i32 @failures()\n", []
    for index, (type, lines, inputs, wanted) in enumerate(random_checks(random.Random(case))):
        module += f"define i64 @f{index}({type} %a, {type} %b, {type} %c) noinline {{\n" + "\n".join(lines) + "\n}\n"
        dirty = ", ".join(f"i64 {number - (type == 'i32') * 2**32}" for number in inputs)
        calls += [
            f"%r{index} = call i64 @f{index}({dirty})",
            f"call void @expect(i32 {index}, i64 %r{index}, i64 {wanted})",
        ]
    module += "define i32 @main() {\n" + "\n".join(calls) + "\n%status = call i32 @failures()\nret i32 %status\n}\n"
    build.run(build.link(build.compile(build.write("checks.ll", module))))


def two_loads(type):
    return f"%q = getelementptr i8, ptr %p, i64 HOLE\n%a = load {type}, ptr %p\n%b = load {type}, ptr %q\n"


# As in test_optimisations.py: a signature, a body, what makes it happen, what must not, and a pattern.
CASES = {
    "pair": ("i64 @f(ptr %p)", two_loads("i64") + "%r = add i64 %a, %b\nret i64 %r", "8", "16", "ldp"),
    "pair-floats": ("float @f(ptr %p)", two_loads("float") + "%r = fadd float %a, %b\nret float %r", "4", "5", "ldp"),
    "cluster": (
        "i64 @f(ptr %p, ptr %o)",
        "%a = load i64, ptr %p\n%m = mul i64 %a, %a\nHOLE\n%q = getelementptr i8, ptr %p, i64 8\n"
        "%b = load i64, ptr %q\n%r = add i64 %m, %b\nret i64 %r",
        "",
        "store i64 %m, ptr %o",
        "ldp",
    ),
    "step": (
        "void @f(ptr %p, i64 %n)",
        loop("%at = mul i64 %i, HOLE\n%q = getelementptr i8, ptr %p, i64 %at\nstore i64 %n, ptr %q"),
        "248",
        "264",
        r"\], #|\]!",
    ),
    "extended-index": (
        "i32 @f(ptr %p, i32 %i)",
        "%w = sext i32 %i to i64\n%q = getelementptr HOLE, ptr %p, i64 %w\n%r = load i32, ptr %q\nret i32 %r",
        "i32",
        "i64",
        r"ldr w0, \[x0, w1, sxtw #2\]",
    ),
    "test-bit": (
        "i32 @f(i64 %a)",
        guarded("%m = and i64 %a, HOLE\n%c = icmp ne i64 %m, 0", "ret i32 7"),
        "64",
        "96",
        "tbn?z",
    ),
    "zero-branch": ("i32 @f(i32 %a)", guarded("%c = icmp eq i32 %a, HOLE", "ret i32 7"), "0", "1", "cbn?z"),
    "conditional-compare": (
        "i64 @f(i64 %a, i64 %b)",
        "%c = icmp slt i64 %a, 5\n%d = icmp ugt i64 %b, 9\n"
        "%e = HOLE i1 %c, %d\n%r = select i1 %e, i64 %a, i64 %b\nret i64 %r",
        "and",
        "xor",
        "ccmp",
    ),
    "increment": (
        "i32 @f(i32 %a, i32 %b)",
        "%c = icmp ult i32 %a, %b\n%s = add i32 %b, HOLE\n%r = select i1 %c, i32 %a, i32 %s\nret i32 %r",
        "1",
        "2",
        "csinc",
    ),
    "bit-field": ("i64 @f(i64 %a)", "%s = lshr i64 %a, 9\n%r = and i64 %s, HOLE\nret i64 %r", "31", "29", "ubfx"),
    "free-extension": (
        "i64 @f(i32 %a)",
        "%s = add i32 %a, 1\n%r = HOLE i32 %s to i64\nret i64 %r",
        "zext",
        "sext",
        "#1; ret",
    ),
    "flags-of-a-word": (
        "i64 @f(i64 %a, i64 %b)",
        "%s = sub i64 %a, %b\n%t = trunc i64 %s to i32\n%z = icmp eq i32 %t, 0\n"
        "%y = icmp eq i64 %s, 0\n%w = icmp eq i64 HOLE, -1\n%c = select i1 %w, i1 %y, i1 %z\n"
        "%r = select i1 %c, i64 %s, i64 %a\nret i64 %r",
        "-1",
        "0",
        "subs",
    ),
    "copy-by-vectors": (
        "void @f(ptr %p, ptr %q)",
        "call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 32, i1 HOLE)\nret void",
        "false",
        "true",
        "ldp q",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_happens_and_stops_at_its_edge(name):
    signature, body, within, beyond, pattern = CASES[name]
    for filling, applies in [(within, True), (beyond, False)]:
        text = code(TRIPLE, signature, body.replace("HOLE", filling))
        assert bool(re.search(pattern, text)) == applies, text


@pytest.mark.both_levels
@pytest.mark.cases(choose=on("aarch64"))
def test_constraints_and_modifiers(build):
    build.run(build.link(build.compile(SAMPLES / "constraints.c")))


@pytest.mark.cases(choose=on("aarch64", "aarch64-static", "aarch64-lse"))
def test_aggregates_on_the_stack_huge_frames_and_atomic_pairs(build):
    source = SAMPLES / "edges.c"
    build.run(build.link(build.compile(source), build.compile_with_gcc(source, "-O1 -DMAIN")))


@pytest.mark.cases(choose=on("aarch64-lse"))
def test_checksums_and_barriers(build):
    source = f"""#include <arm_acle.h>
int main(void) {{
  volatile unsigned long long text = {int.from_bytes(b"12345678", "little")};
  __yield(), __dmb(11), __dsb(15), __isb(15);
  unsigned plain = ~__crc32b(__crc32d(-1, text), '9');
  unsigned other = ~__crc32cb(__crc32ch(__crc32ch(__crc32cw(-1, text), text >> 32), text >> 48), '9');
  return plain != {zlib.crc32(b"123456789")}u || other != 0xE3069283;
}}"""
    build.run(build.link(build.compile(build.write("crc.c", source))))


@pytest.mark.cases(choose=on("aarch64"))
def test_the_va_arg_instruction(build):
    """Clang never writes it. Both kinds of register run out, one before a pair and one before an fp128."""
    values = [("i32", 1), ("i128", 2**70), ("double", 2.0), ("i64", 3), ("i128", -4), ("i128", 5), ("i64", 6)]
    values += [("double", float(n)) for n in range(8)] + [("fp128", "0xL00000000000000014000000000000000")]
    lines = ["%list = alloca [4 x i64]", "call void @llvm.va_start(ptr %list)"]
    for n, (type, value) in enumerate(values):
        lines += [f"%v{n} = va_arg ptr %list, {type}"]
        lines += [f"%c{n} = {'icmp eq' if type[0] == 'i' else 'fcmp oeq'} {type} %v{n}, {value}"]
        lines += [f"%z{n} = zext i1 %c{n} to i32", f"call void @check(i32 %z{n}, i32 {n})"]
    module = "declare void @check(i32, i32)\ndeclare i32 @failures()\ndeclare void @llvm.va_start(ptr)\n"
    module += "define void @f(i32 %a, ...) {\n" + "\n".join(lines) + "\nret void\n}\n"
    passed = ", ".join(f"{type} {value}" for type, value in values)
    module += f"define i32 @main() {{\ncall void (i32, ...) @f(i32 0, {passed})\n"
    module += "%status = call i32 @failures()\nret i32 %status\n}\n"
    build.run(build.link(build.compile(build.write("list.ll", module))))


@pytest.mark.cases(choose=lambda machine, sweep: ["asm", "obj"] * (machine.name == "aarch64"))
def test_branch_protection(build, case):
    """A library of its own is guarded whatever the start files say. Without its marks, the same program dies."""
    build = varied(build, qemu="qemu-aarch64 -cpu max,pauth-impdef=on")
    build.filetype, library = case, build.folder / "guarded.so"
    ir = build.front_end(SAMPLES / "guarded.cpp", "-fPIC -mbranch-protection=standard")
    main = build.compile_with_gcc(build.write("main.c", "int guarded(void);\nint main(void) { return guarded(); }"))

    def run(ir):
        obj = build.compile(ir)
        build.step("link", [*build.gcc("g++"), "-shared", "-nostartfiles", obj, "-o", library])
        build.run(build.link(main, library, cxx=True))

    run(ir)
    notes = subprocess.run(["aarch64-linux-gnu-readelf", "-n", library], capture_output=True, text=True).stdout
    assert "BTI, PAC" in notes
    with pytest.raises(StepFailed, match="SIGILL"):
        run(build.write("unmarked.ll", ir.read_text().replace(' "branch-target-enforcement" ', " ")))


@pytest.mark.cases(choose=on("aarch64"))
def test_unwinding_signed_frames_from_any_instruction(build):
    build = varied(build, qemu="qemu-aarch64 -cpu max,pauth-impdef=on")
    obj = build.compile(ROOT / "tests/samples/frames/unwinding.c", "-mbranch-protection=pac-ret+leaf")
    build.run(build.link(obj, flags="-static"), qemu_flags=["-singlestep"])


def test_older_ir_leaves_protection_to_module_flags():
    flags = '!llvm.module.flags = !{!0, !1}\n!0 = !{i32 1, !"branch-target-enforcement", i32 1}\n'
    flags += '!1 = !{i32 1, !"sign-return-address", i32 1}\n'
    module = "declare void @g()\ndefine void @f() OWN {\ncall void @g()\nret void\n}\n" + flags
    hints = r"// (bti c|paciasp|autiasp)"
    assert re.findall(hints, backsaw.compile(module.replace("OWN", ""), triple=TRIPLE)) == [
        "bti c",
        "paciasp",
        "autiasp",
    ]
    own = '"branch-target-enforcement"="false" "sign-return-address"="none"'
    assert not re.search(hints, backsaw.compile(module.replace("OWN", own), triple=TRIPLE))


@pytest.mark.cases(choose=on("aarch64"))
def test_general_registers_only(build):
    text = "struct s { long a[8]; }; int f(struct s *p) { p[0] = p[1]; return __builtin_popcountl(*p->a); }"
    obj = build.compile(build.write("copy.c", text), "-mgeneral-regs-only")
    listing = build.step("disassemble", ["aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", obj])
    assert "ret" in listing and not re.search(r"\t[qvdsh]\d+[.,]", listing)


@pytest.mark.parametrize(
    ("triple", "attributes", "cause"),
    [
        ("aarch64_be-linux-gnu", "", "only little-endian"),
        (TRIPLE, '"sign-return-address"="all" "sign-return-address-key"="b_key"', "b-key"),
        (TRIPLE, '"aarch64_pstate_sm_enabled"', "__arm_streaming"),
    ],
)
def test_refusals(triple, attributes, cause):
    with pytest.raises(backsaw.CompileError, match=cause):
        backsaw.compile(f"define void @f() {attributes} {{\nret void\n}}\n", triple=triple)
