"""What only PowerPC has: rotate-and-mask selection, the count register, and the corners of its two ABIs."""

import random
import subprocess

import pytest

from tests.harness.build import BACKSAW, PROGRAMS, ROOT, RUNTIME

SAMPLES = ROOT / "tests/samples/powerpc"
KINDS = "and and and shl lshr lshr ashr rotl insert insert resize resize add xor sdiv select test"
OTHER_CPUS = {"powerpc": ["e500mc", "7450"], "powerpc64le": ["pwr9", "970"]}
RELATIONS = {
    "eq": int.__eq__,
    "ne": int.__ne__,
    "lt": int.__lt__,
    "le": int.__le__,
    "gt": int.__gt__,
    "ge": int.__ge__,
}


def on(*names, cases=("",)):
    return pytest.mark.cases(choose=lambda machine, sweep: cases if machine.name in names else [])


def signed(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


class Expressions:
    """Straight-line code of shifts, masks, extensions and tests, with the value that each line has."""

    def __init__(self, rng, name):
        self.rng, self.name, self.lines = rng, name, []
        self.inputs = [rng.choice([rng.getrandbits(64), rng.getrandbits(17), 2**64 - rng.randint(1, 9)]) for _ in "ab"]

    def line(self, text, bits, value):
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}", value % (1 << bits)

    def mask(self, bits):
        low, high = sorted(self.rng.sample(range(bits + 1), 2))
        run = (1 << high) - (1 << low)
        return self.rng.choice([run, run, ~run, self.rng.getrandbits(16) << self.rng.choice([0, 16])]) % (1 << bits)

    def make(self, bits, depth):
        rng, type = self.rng, f"i{bits}"
        if depth == 0:
            index = rng.randrange(2)
            return self.line(
                f"{'trunc' if bits == 32 else 'bitcast'} i64 %{'ab'[index]} to {type}", bits, self.inputs[index]
            )
        kind = rng.choice(KINDS.split())
        if kind == "resize":
            x, value = self.make(96 - bits, depth - 1)
            op = "trunc" if bits == 32 else rng.choice(["zext", "sext"])
            return self.line(f"{op} i{96 - bits} {x} to {type}", bits, signed(value, 32) if op == "sext" else value)
        x, value = self.make(bits, depth - 1)
        amount, mask = rng.randrange(1, bits - 1), self.mask(bits)
        if kind == "rotl":
            call = f"call {type} @llvm.fshl.{type}({type} {x}, {type} {x}, {type} {amount})"
            return self.line(call, bits, value << amount | value >> bits - amount)
        if kind == "insert":
            y, other = self.make(bits, depth - 1)
            x, value = self.line(f"and {type} {x}, {signed(mask, bits)}", bits, value & mask)
            mask = ~mask & rng.choice([-1, -1, self.mask(bits)])
            y, other = self.line(f"and {type} {y}, {signed(mask, bits)}", bits, other & mask)
            return self.line(f"or {type} {x}, {y}", bits, value | other)
        if kind in ("select", "test"):
            test, holds = self.test(x, value, bits)
            if kind == "test":
                return self.line(f"zext i1 {test} to {type}", bits, holds)
            y, other = rng.choice([("0", 0), self.make(bits, depth - 1)])
            return self.line(f"select i1 {test}, {type} {x}, {type} {y}", bits, value if holds else other)
        whole = signed(value, bits)
        operand, result = {
            "and": (mask, value & mask),
            "add": (mask, value + mask),
            "xor": (mask, value ^ mask),
            "shl": (amount, value << amount),
            "lshr": (amount, value >> amount),
            "ashr": (amount, whole >> amount),
            "sdiv": (1 << amount, -(-whole >> amount) if whole < 0 else whole >> amount),
        }[kind]
        return self.line(f"{kind} {type} {x}, {signed(operand, bits)}", bits, result)

    def test(self, x, value, bits):
        relation, order = self.rng.choice(list(RELATIONS)), self.rng.choice("su")
        limit = self.rng.choice([0, 0, 0, 1, -1, 0x7FFF, 0x8000, 0xFFFF, 0x10000, -0x8000, value]) % (1 << bits)
        holds = RELATIONS[relation](*(signed(n, bits) if order == "s" else n for n in (value, limit)))
        predicate = relation if relation in ("eq", "ne") else order + relation
        return self.line(f"icmp {predicate} i{bits} {x}, {signed(limit, bits)}", 1, holds)

    def function(self):
        """Its definition, a call, and the answer."""
        result, value = self.make(64, self.rng.randint(2, 5))
        lines = [f"define i64 @{self.name}(i64 %a, i64 %b) {{", *self.lines, f"  ret i64 {result}", "}"]
        return "\n".join(lines), f"@{self.name}({', '.join(f'i64 {signed(n, 64)}' for n in self.inputs)})", value


def counted_loop(rng, name):
    """A loop that sums its counter, which may start anywhere and wrap."""
    while True:
        bits, step = rng.choice([32, 64]), rng.choice([1, 1, -1, -1, 2, -4, 8, 3])
        first = rng.choice([0, 5, 200, -3, 2 ** (bits - 1) - 4, 2**32 - 2])
        bound = first + step * rng.randint(0, 12) + rng.choice([0, 0, 0, 1])
        relation, order = rng.choice(["ne", "ne", "ne", "lt", "ge", "gt"]), rng.choice("su")
        tests_next, counter, total = rng.random() < 0.7, first, 0
        for _ in range(40):
            total += counter % 2**bits + 1
            pair = [n % 2**bits if order == "u" else signed(n, bits) for n in (counter + step * tests_next, bound)]
            if not RELATIONS[relation](*pair):
                break
            counter += step
        else:
            continue
        type, known = f"i{bits}", rng.random() < 0.4
        start, end = (signed(first, bits), signed(bound, bits)) if known else ("%first", "%bound")
        definition = f"""define i64 @{name}({type} %first, {type} %bound) {{
entry:
  br label %loop
loop:
  %i = phi {type} [{start}, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%total, %loop]
  %wide = {"zext" if bits == 32 else "bitcast"} {type} %i to i64
  %more = add i64 %sum, %wide
  %total = add i64 %more, 1
  %next = add {type} %i, {step}
  %again = icmp {"ne" if relation == "ne" else order + relation} {type} {"%next" if tests_next else "%i"}, {end}
  br i1 %again, label %loop, label %done
done:
  ret i64 %total
}}"""
        return definition, f"@{name}({type} {signed(first, bits)}, {type} {signed(bound, bits)})", total


def module(functions):
    lines = [definition for definition, _, _ in functions]
    lines += [f"declare i{bits} @llvm.fshl.i{bits}(i{bits}, i{bits}, i{bits})" for bits in (32, 64)]
    lines += ["declare void @expect(i32, i64, i64)", "declare i32 @failures()", "define i32 @main() {"]
    for number, (_, call, answer) in enumerate(functions):
        lines += [f"  %r{number} = call i64 {call}"]
        lines += [f"  call void @expect(i32 {number}, i64 %r{number}, i64 {signed(answer, 64)})"]
    return "\n".join([*lines, "  %status = call i32 @failures()", "  ret i32 %status", "}\n"])


def cpus(machine, sweep):
    if machine.isa != "powerpc" or not (sweep or machine.main):
        return []
    return [f"{cpu}:{seed}" for cpu in ["", *OTHER_CPUS.get(machine.name, [])] for seed in range(4 if sweep else 1)]


@pytest.mark.cases(choose=cpus)
def test_masks_tests_and_counted_loops(build, case, sweep):
    rng, cpu = random.Random(f"{build.machine}{case}"), case.partition(":")[0]
    build.level = build.level if sweep else 2
    functions = [Expressions(rng, f"e{number}").function() for number in range(300 if sweep else 60)]
    functions += [counted_loop(rng, f"l{number}") for number in range(60 if sweep else 20)]
    obj = build.compile(build.write("masks.ll", module(functions)), llc_flags=f"-mcpu={cpu}" if cpu else "")
    build.run(build.link(obj), qemu_flags=["-cpu", "e500mc"] if cpu == "e500mc" else [])


@on("powerpc", "powerpc64le")
def test_long_double(build):
    build.run(build.link(build.compile(SAMPLES / "long-double.c", "-fno-math-errno")))


@on("powerpc", "powerpc64le", "powerpc64-pwr7")
def test_vectors_and_packed_floats_pass_as_with_gcc(build):
    source, altivec = SAMPLES / "arguments.c", "-maltivec -mabi=altivec"
    ours = build.compile(source, "-maltivec -DSELF=ours -DPEER=gcc")
    theirs = build.compile_with_gcc(source, f"-Og {altivec} -Wno-psabi -DSELF=gcc -DPEER=ours -DMAIN")
    build.run(build.link(ours, theirs), qemu_flags=["-cpu", "7450"] if build.machine.bits == 32 else [])


@on("powerpc", "powerpc64le", "powerpc64-pwr7")
def test_what_clang_does_not_write(build):
    build.run(build.link(build.compile(SAMPLES / "by-hand.ll")))


@pytest.mark.both_levels
@on("powerpc64le")
def test_a_choice_of_floats_ignores_the_rest_of_their_registers(build):
    source = """volatile double one = 1, two = 2, got;
    int main(void) {
      double a, b = two;
      union { double f; long bits; } status;
      asm volatile("xxleqv %x0, %x0, %x0; xxmrghd %x0, %x1, %x0" : "=&d"(a) : "d"(one));
      got = a < b ? b + b : a;
      asm volatile("mffs %0" : "=d"(status.f) :: "memory");
      return got != 4 || status.bits >> 29 & 1;
    }"""
    build.filetype = "asm"
    obj = build.compile(build.write("choice.c", source))
    assert build.level == 0 or "xxsel" in build.step("disassemble", ["llvm-objdump-22", "-d", obj])
    build.run(build.link(obj))


@on("powerpc", "powerpc64le")
def test_builtin_setjmp(build):
    build.run(build.link(build.compile(PROGRAMS / "builtin-setjmp.c")))


@on("powerpc", "powerpc64le", cases=["asm", "obj"])
def test_thread_locals_in_a_library_and_after_relaxation(build, case):
    build.filetype = case
    obj, library = build.compile(PROGRAMS / "thread-locals.c", "-fPIC"), build.folder / "libmain.so"
    build.run(build.link(obj))
    checks = build.compile_with_gcc(RUNTIME / "check.c", "-fPIC")
    build.step("link the library", [*build.gcc(), "-shared", obj, checks, "-o", library])
    build.step("link", [*build.gcc(), library, "-o", build.folder / "loader"])
    build.run(build.folder / "loader")


@pytest.mark.parametrize(
    ("flags", "body", "message"),
    [
        ("-mtriple=powerpc64-linux-gnu", "ret void", "use -target-abi=elfv2"),
        ("-mtriple=powerpc64le-linux-gnu", "musttail call void %p(ptr %p)\nret void", "local to this module"),
    ],
)
def test_refusals(flags, body, message):
    text = f"define void @f(ptr %p) {{\n{body}\n}}\n"
    done = subprocess.run([*BACKSAW, *flags.split(), "-o", "-"], input=text, capture_output=True, text=True)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
