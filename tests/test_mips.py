"""What only MIPS has: $gp across shared objects, sign-extended words, far jumps, and its own inline assembly."""

import re
from dataclasses import replace

import pytest

import backsaw
from tests import test_legalizer
from tests.harness.build import PROGRAMS, Build, StepFailed
from tests.harness.machines import MACHINES


def on(*names, cases=("",)):
    return pytest.mark.cases(choose=lambda machine, sweep: cases if machine.name in names else [])


# Each side has its own GOT, and every kind of call crosses between them, through lazily bound stubs.
LIBRARY = """
#define APART __attribute__((noinline))
int shared = 5;
static int own[4] = {1, 2, 3, 4};
thread_local int each = 7;
int back(int);
APART static int leaf(int i) { return own[i & 3]++; }
APART static int leaves(int i) { own[0]++; return back(i); }
APART static int relays(int (*f)(int), int i) { return f(i) + leaf(i); }
APART static int ends(int i) { return leaf(i + 1); }
APART static int taken(int i) { return own[i & 3] + shared; }
APART static int catches(void (*f)()) { try { f(); } catch (int i) { return i + own[3]; } return 0; }
int tail(int i) { return back(i + shared); }
int inward(int i) { return ends(i); }
int (*pointer())(int) { return taken; }
int all(int (*f)(int), void (*thrower)()) {
  int sum = leaves(1);
  sum += leaf(0);
  sum += relays(f, 2);
  sum += catches(thrower);
  return sum + each++ + own[1];
}
"""
CLIENT = """
extern int shared;
extern thread_local int each;
int tail(int), inward(int), (*pointer())(int), all(int (*)(int), void (*)());
static volatile int mine = 100;
int back(int i) { return i + mine; }
static int twice(int i) { return 2 * i + mine; }
static void thrower() { throw mine + 0; }
int main() {
  if (all(twice, thrower) + mine != 101 + 2 + 107 + 104 + 7 + 2 + 100) return 1;
  if (tail(1) + mine != 206 || inward(2) + mine != 104 || pointer()(3) + mine != 110) return 2;
  return each + shared != 13;
}
"""


@on("mips", "mips64el", "mips32r6", "mips-static", cases=["asm", "obj"])
def test_calls_between_shared_objects(build, case):
    machine, build.filetype, library = build.machine, case, build.folder / "library.so"
    client = build.compile(build.write("client.cpp", CLIENT))
    build.machine = replace(machine, pic=True)
    ir = build.front_end(build.write("library.cpp", LIBRARY), "-fPIC")
    build.step("link", [*build.gcc("g++"), "-shared", "-Wl,-z,text", build.compile(ir), "-o", library])
    build.machine, program = machine, build.folder / "program"
    build.step("link", [*build.gcc("g++"), "-pie" if machine.pic else "-no-pie", client, library, "-o", program])
    build.run(program)


WORD_SOURCES = {
    **dict.fromkeys(["addu", "subu", "mul", "muh", "muhu", "div", "divu", "mod", "modu", "lsa"], slice(1, 3)),
    **dict.fromkeys(["addiu", "srl", "sra", "rotr", "srlv", "srav", "rotrv", "clz", "ext"], slice(1, 2)),
    **dict.fromkeys(["seb", "seh", "wsbh"], slice(1, 2)),
    **dict.fromkeys(["mult", "multu", "ins"], slice(0, 2)),
}


def with_extension_checks(assembly):
    """Traps where QEMU would forgive a word that is not sign-extended. A slot's check goes before its branch."""
    lines, branch = [], None
    for line in assembly.splitlines():
        name, _, operands = line.strip().partition("\t")
        sources = operands.split(", ")[WORD_SOURCES[name]] if name in WORD_SOURCES else []
        at = len(lines) if branch is None else branch
        lines[at:at] = [f"\tsll $26, {source}, 0\n\ttne $26, {source}" for source in sources]
        if re.match(r"\t[a-z]", line):
            is_delayed = re.fullmatch(r"b|bal|b(eq|ne|[lg][te]z|c1\w+)|j|jr|jal|jalr", name)
            branch = len(lines) if is_delayed else None
        lines.append(line)
    return "\n".join(lines) + "\n"


@on("mips64el", "mips64r6", cases=["operations", "calls.c", "subword-signed-min-max-dirty-operand.ll"])
def test_words_are_sign_extended_where_they_must_be(build, case, sweep):
    step = build.step

    def checked_step(name, command, **limits):
        if name == "assemble":
            assembly = command[-3]
            assembly.write_text(with_extension_checks(assembly.read_text()))
            assert "tne" in assembly.read_text()
        return step(name, command, **limits)

    build.step, build.filetype, build.level = checked_step, "asm", 2
    if case == "operations":
        for seed in range(20 if sweep else 1):
            test_legalizer.module(seed, build.machine, False).check(build)
    else:
        build.run(build.link(build.compile(PROGRAMS / case)))


FAR = """
define i32 @main(i32 %one) {
entry:
  %three = add i32 %one, 2
  br label %loop
loop:
  %count = phi i32 [0, %entry], [%next, %latch]
  %skips = icmp eq i32 %count, %one
  br i1 %skips, label %latch, label %long
long:
  call void asm sideeffect "NOPS", ""()
  br label %latch
latch:
  %next = add i32 %count, 1
  %again = icmp slt i32 %next, %three
  br i1 %again, label %loop, label %done
done:
  %wrong = sub i32 %next, 3
  ret i32 %wrong
}
"""


@on("mips", "mips64el", "mips32r6", "mips-static")
def test_branches_beyond_their_reach(build):
    build.run(build.link(build.compile(build.write("far.ll", FAR.replace("NOPS", r"nop\0A" * 33000)))))


LETTERS = """
int main(void) {
  int sum, word = 5, loaded;
  float half = 1.5f;
  __asm__("addiu %0, %1, %2\\n ori %0, %0, %x3\\n addu %0, %0, %z4"
          : "=&d"(sum) : "r"(word), "I"(-1), "K"(48), "Jr"(0));
  __asm__("ll %0, %1" : "=r"(loaded) : "ZC"(word));
  __asm__("add.s %0, %0, %0" : "+f"(half));
  double wide = 0.25;
  __asm__("add.d %0, %0, %0" : "+f"(wide));
  if (sum != 52 || loaded != 5 || half != 3 || wide != 0.5) return 1;
  __asm__("blt %0, 0x12345, 1f\\n li %0, 0\\n1:" : "+r"(sum));  /* a macro that uses $at, and has a delay slot */
  register int named __asm__("$9") = 4;
  __asm__("addu %0, %0, $9" : "+r"(sum) : "r"(named) : "$8", "$f21", "$31");
  if (sum != 56) return 2;
#ifndef __mips64
  long long pair = 0x100000002;
  __asm__("move %0, %M1\\n sll %0, %0, 4\\n or %0, %0, %L1" : "=&r"(sum) : "r"(pair));
  if (sum != 0x12) return 3;
#endif
  return 0;
}
"""


@on("mips", "mipsel", "mips64el", "mips32r6")
def test_inline_assembly(build):
    build.run(build.link(build.compile(build.write("letters.c", LETTERS))))


@on("mips64el", cases=["asm", "obj"])
def test_absolute_addresses_of_64_bits(build, case):
    build.machine, build.filetype = replace(MACHINES["mips64el"], pic=False), case
    source = "static int a[3] = {1, 2, 3}, *volatile p = a; int main(void) { return p[2] * 0.3 != 3 * 0.3; }"
    obj = build.compile(build.write("absolute.c", source), llc_flags="-mattr=+noabicalls")
    build.run(build.link(obj, flags="-Wl,-Ttext-segment=0x1ffff0000"))


@pytest.mark.parametrize(
    "flags", ["-target-abi=n32", "-mcpu=mips2", "-mcpu=r9", "-mattr=+micromips", "-mcpu=mips32 -mattr=+fp64"]
)
def test_other_variants_are_refused(flags, tmp_path):
    build = Build(MACHINES["mips"], 2, tmp_path)
    with pytest.raises(StepFailed, match=r"error: .*(not supported|unknown CPU|needs release 2)"):
        build.compile(build.write("empty.ll", ""), llc_flags=flags)


def reloads_of_gp(body, linkage=""):
    module = f"""define {linkage} void @f(i1 %c) nounwind {{\n{body}\n}}
    define internal void @private() noinline nounwind {{\n ret void\n}}
    declare void @g()"""
    text = backsaw.compile(module, triple="mips-linux-gnu", pic=True)
    return len(re.findall(r"lw\t\$gp,", text.partition(".Lfunc_end")[0]))


@pytest.mark.parametrize(
    ("body", "linkage", "count"),
    [
        ("call void @g()\nret void", "", 0),
        ("call void @g()\ncall void @g()\ncall void @g()\nret void", "", 2),
        ("call void @private()\ncall void @g()\nret void", "", 0),
        ("call void @g()\nret void", "internal", 1),
        ("br label %again\nagain:\ncall void @g()\nbr i1 %c, label %again, label %done\ndone:\nret void", "", 1),
        ('call void asm sideeffect "move $$28, $$0", "~{$28}"()\nret void', "internal", 1),
        ('call void asm sideeffect "move $$28, $$0", "~{$28}"()\nret void', "", 0),
    ],
)
def test_gp_is_reloaded_only_where_it_is_needed(body, linkage, count):
    assert reloads_of_gp(body, linkage) == count
