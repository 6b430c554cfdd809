"""Naive IR: each optimisation happens, and does not just past its edge; and programs still run right."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import backsaw
from backsaw.driver.compile import compile_module
from backsaw.driver.distribute import compile_on
from backsaw.ir.parser import parse_module
from backsaw.mir.printer import print_function
from tests.generators import naive
from tests.generators.hazards.generator import generate
from tests.generators.hazards.runner import failures
from tests.harness.build import PROGRAMS, Build
from tests.harness.machines import MACHINES
from tests.harness.passes import functions_before, options_for
from tests.test_programs import directive, programs

NAIVE = "-O2 -Xclang -disable-llvm-passes"
DECLARATIONS = """
@x = global i32 0
@y = global i32 0
@weak = extern_weak global i32
@fixed = constant {i16, [2 x i32]} {i16 1, [2 x i32] [i32 2, i32 1234]}
@replaceable = weak constant {i16, [2 x i32]} {i16 1, [2 x i32] [i32 2, i32 1234]}
declare void @use(ptr)
declare void @g()
declare i32 @twice(ptr) returns_twice
declare i32 @personality(...)
declare i32 @other_personality(...)
"""
SIGNATURE = "i32 @f(ptr %p, ptr %q, i32 %a, i32 %b, i1 %c)"


def optimised(body, others="", level=2, machine="powerpc64le", attributes=""):
    """The generic machine IR of @f when the legalizer gets it. In `body`, a semicolon ends a line."""
    text = f"define {SIGNATURE} {attributes} {{\nentry:\n{body}\n}}\n{others}".replace(";", "\n") + DECLARATIONS
    return print_function(next(functions_before("legalize", text, options_for(MACHINES[machine], f"-O{level}"))))


def counted(body, test="slt i32 %i, %a", step="add nsw i32 %i, 1", result="0", start="0"):
    """A loop as a front end writes it."""
    return f"""%s = alloca i32; store i32 {start}, ptr %s; br label %test
    test:; %i = load i32, ptr %s; %more = icmp {test}; br i1 %more, label %body, label %end
    body:; {body}; %next = {step}; store i32 %next, ptr %s; br label %test
    end:; ret i32 {result}"""


def diamond(yes, no, join):
    return f"""%s = alloca i32; br i1 %c, label %yes, label %no
    yes:; {yes}; br label %join; no:; {no}; br label %join; join:; {join}"""


FILL = "%e = getelementptr i32, ptr %p, i32 %i; store i32 0, ptr %e"
CALL = "call void @g()"
READ = "%v = load i32, ptr %s; ret i32 %v"
SECOND = "%t = getelementptr i8, ptr %s, i32 4"
NO_MEMORY = r"!\b(load|store|memcpy|memset)\b"
TWO_LOADS = r"!(?s)\bload\b.*\bload\b"
LOAD_IN_LOOP = r"!(?s)\bphi\b.*\bload\b"
TWO_BRANCHES = r"(?s)\bbranch\b.*\bbranch\b"
# A body with HOLE, what fills it so that the optimisation applies, what fills it so that it must not, and a pattern
# that the code has only in the first case, or after "!" only in the second.
CASES = {
    "promote": (f"%s = alloca i32; store HOLE i32 %a, ptr %s; {CALL}; {READ}", "", "volatile", NO_MEMORY),
    "promote-atomic": (
        "%s = alloca i32; store i32 %a, ptr %s; %v = load HOLE, align 4; ret i32 %v",
        *("i32, ptr %s", "atomic i32, ptr %s monotonic", NO_MEMORY),
    ),
    "promote-escaping": (
        f"%s = alloca i32; store i32 %a, ptr %s; call void @use(ptr HOLE); {READ}",
        *("%p", "%s", NO_MEMORY),
    ),
    "promote-setjmp": (
        f"%s = alloca i32; store i32 %a, ptr %s; call HOLE(ptr %p); br label %on; on:; {READ}",
        *("void @use", "i32 @twice", NO_MEMORY),
    ),
    "promote-through-pointer": (
        f"""%s = alloca i32; %h = alloca ptr; store ptr %s, ptr HOLE; %r = load ptr, ptr HOLE
        store i32 %a, ptr %r; {CALL}; {READ}""",
        *("%h", "%p", NO_MEMORY),
    ),
    "promote-in-bounds": (
        f"%s = alloca HOLE; {SECOND}; store i32 %a, ptr %t; {CALL}; %v = load i32, ptr %t; ret i32 %v",
        *("[8 x i8]", "[7 x i8]", NO_MEMORY),
    ),
    "promote-index": (
        f"%s = alloca [4 x i32]; %t = getelementptr i32, ptr %s, i32 HOLE; store i32 %a, ptr %t; {CALL}; {READ}",
        *("0", "%b", NO_MEMORY),
    ),
    "promote-copy": (
        f"""%s = alloca [200 x i8]; %r = alloca [200 x i8]; call void @llvm.memset.p0.i64(ptr %r, i8 1, i64 8, i1 0)
        call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %r, i64 HOLE, i1 0); {READ}""",
        *("128", "129", r"return 16843009\b"),
    ),
    "promote-late-alloca": (
        f"br label %on; on:; %s = alloca i32; store i32 %a, ptr %s; call void @use(ptr HOLE); {READ}",
        *("%p", "%s", r"!\balloca\b"),
    ),
    "new-life": (
        counted("HOLE; %o = load i32, ptr %u; store volatile i32 %o, ptr %p; store i32 %b, ptr %u").replace(
            "%s = alloca i32", "%s = alloca i32; %u = alloca i32; store i32 9, ptr %u"
        ),
        *("call void @llvm.lifetime.start.p0(ptr %u)", "", r"!phi 9\b|phi .*, 9\b"),
    ),
    "constant-branch": (
        f"""%s = alloca i32; store i32 HOLE, ptr %s; %v = load i32, ptr %s; %d = sdiv i32 %v, -2
        %z = icmp eq i32 %d, -3; br i1 %z, label %out, label %more; more:; {CALL}; br label %out; out:; ret i32 0""",
        *("7", "8", r"!\bcall\b"),
    ),
    "constant-float": (
        """%s = alloca double; store double 3.0, ptr %s; %v = load double, ptr %s; %d = fdiv double %v, HOLE
        %r = fptosi double %d to i32; ret i32 %r""",
        *("0.5", "0.0", r"return 6\b"),
    ),
    "constant-variable": (
        "store i32 0, ptr %p; %v = load i32, ptr getelementptr (i8, ptr HOLE, i32 8); ret i32 %v",
        *("@fixed", "@replaceable", r"return 1234\b"),
    ),
    "reload": (
        "%u = load i32, ptr @x; store i32 0, ptr HOLE; %v = load i32, ptr @x; %r = mul i32 %u, %v; ret i32 %r",
        *("@y", "%p", TWO_LOADS),
    ),
    "reload-neighbour": (
        """%u = load i32, ptr %p; %e = getelementptr i8, ptr %p, i32 HOLE; store i8 0, ptr %e
        %v = load i32, ptr %p; %r = mul i32 %u, %v; ret i32 %r""",
        *("4", "3", TWO_LOADS),
    ),
    "reload-fence": (
        "%u = load i32, ptr %p; HOLE; %v = load i32, ptr %p; %r = mul i32 %u, %v; ret i32 %r",
        *("", "fence acquire", TWO_LOADS),
    ),
    "reload-join": (
        diamond("store i32 %a, ptr %p", "store i32 %b, ptr %p; HOLE", "%v = load i32, ptr %p; ret i32 %v"),
        *("", "store i32 0, ptr %q", r"!\bload\b"),
    ),
    "dead-store": (
        "store i32 77, ptr @x; %v = load i32, ptr HOLE; store i32 %a, ptr @x; ret i32 %v",
        *("@y", "%p", r"!\b77\b"),
    ),
    "dead-store-covered": ("store i32 77, ptr %p; store HOLE 0, ptr %p; ret i32 0", "i32", "i16", r"!\b77\b"),
    "implied-test": (
        f"""%s = alloca i32; store i32 %a, ptr %s; %l = icmp slt i32 %a, 10; br i1 %l, label %on, label %out
        on:; %m = icmp HOLE; br i1 %m, label %do, label %out; do:; {CALL}; br label %out; out:; {READ}""",
        *("slt i32 %a, 20", "ult i32 %a, 20", "!" + TWO_BRANCHES),
    ),
    "thread": (
        diamond(f"{CALL}; store i32 HOLE, ptr %s", "store i32 0, ptr %s", "%v = load i32, ptr %s")
        + f"; %z = icmp eq i32 %v, 0; br i1 %z, label %out, label %do; do:; {CALL}; br label %out; out:; ret i32 0",
        *("1", "%a", "!" + TWO_BRANCHES),
    ),
    "select": (
        diamond("%d = HOLE i32 %a, %b; store i32 %d, ptr %s", "store i32 %b, ptr %s", READ),
        *("add", "udiv", r"!\bbranch\b"),
    ),
    "rotate": (counted(FILL).replace("test:;", "test:; HOLE;"), "", 'call void asm "1:", ""()', TWO_BRANCHES),
    "widen": (counted(FILL, step="add HOLE i32 %i, 2"), "nsw", "", r"i64 = phi"),
    "widen-bounded": (counted(FILL, "HOLE i32 %i, %a", "add i32 %i, 1"), "ult", "ule", r"i64 = phi"),
    "widen-frozen": (counted(FILL + "; HOLE", step="add nsw i32 %i, 2"), "", "%z = freeze i32 %i", r"i64 = phi"),
    "exact-end": (counted(FILL, step="add nsw i32 %i, HOLE"), "1", "2", r"= ne "),
    "unroll": (counted(FILL, "slt i32 %i, HOLE"), "16", "17", r"!\bphi\b"),
    "hoist": (counted("%v = load i32, ptr @x; store i32 %v, ptr HOLE"), "@y", "%p", LOAD_IN_LOOP),
    "hoist-unsure": (
        counted("br i1 %c, label %end, label %on; on:; %v = load i32, ptr HOLE; store i32 %v, ptr @y"),
        *("@x", "@weak", LOAD_IN_LOOP),
    ),
    "idle-loop": (counted("", result="HOLE"), "0", "%i", r"!\bphi\b"),
}


def holds(pattern, code):
    return bool(re.search(pattern.removeprefix("!"), code)) != pattern.startswith("!")


@pytest.mark.parametrize("name", CASES)
def test_optimisation_and_its_edge(name):
    body, applies, must_not, pattern = CASES[name]
    for filling, expected in [(applies, True), (must_not, False)]:
        code = optimised(body.replace("HOLE", filling))
        assert holds(pattern, code) == expected, code


PROMOTABLE = f"%s = alloca i32; store i32 %a, ptr %s; {CALL}; {READ}"


def test_levels():
    assert [holds(NO_MEMORY, optimised(PROMOTABLE, level=level)) for level in range(4)] == [False, True, True, True]
    assert not holds(NO_MEMORY, optimised(PROMOTABLE, attributes="noinline optnone"))


def test_optimised_modules_are_left_alone_but_for_functions_with_plain_variables():
    reload = CASES["reload-fence"][0].replace("HOLE", "")
    assert not holds(TWO_LOADS, optimised(reload, attributes="local_unnamed_addr"))
    assert holds(NO_MEMORY, optimised(PROMOTABLE, attributes="local_unnamed_addr"))


def callee(body="ret i32 %n", linkage="", attributes="", parameters="i32 %n"):
    return f"define {linkage} i32 @callee({parameters}) {attributes} {{; {body}; }};"


def stores(count):
    return "store volatile i32 %n, ptr @x; " * count + "ret i32 %n"


CALLS = "%r = call i32 @callee(i32 %a); ret i32 %r"
CATCHES = "invoke void @g() to label %on unwind label %pad; pad:; %e = landingpad {ptr, i32} HOLE; on:; ret i32 %n"
FLAG = '!llvm.module.flags = !{!0}; !0 = !{i32 1, !"SemanticInterposition", i32 1};'
INLINED = {
    "small": callee(stores(40)),
    "hinted": callee(stores(60), attributes="inlinehint"),
    "forced": callee(stores(600), attributes="alwaysinline"),
    "called-once": callee(stores(600), "internal"),
    "one-definition": callee(linkage="linkonce_odr"),
    "bound": callee(linkage="dso_local") + FLAG,
    "catches": callee(CATCHES.replace("HOLE", "catch ptr null; ret i32 0"), attributes="personality ptr @personality"),
}
CALLED = {
    "large": callee(stores(60)),
    "address-taken": callee(stores(600), "internal") + "@pointer = global ptr @callee;",
    "noinline": callee(attributes="noinline"),
    "optnone": callee(attributes="optnone"),
    "weak": callee(linkage="weak"),
    "linkonce": callee(linkage="linkonce"),
    "interposable": callee() + FLAG,
    "features": callee(attributes='"target-features"="-altivec"'),
    "strictfp": callee(attributes="strictfp"),
    "protected": callee(attributes="sspreq"),
    "variadic": callee(parameters="i32 %n, ..."),
    "other-type": callee("ret i32 0", parameters="i64 %n"),
    "convention": callee(linkage="fastcc"),
    "setjmp": callee("%r = call i32 @twice(ptr @x); ret i32 %r"),
    "dynamic": callee("%s = alloca i8, i32 %n; call void @use(ptr %s); ret i32 0"),
    "large-frame": callee("%s = alloca [1025 x i8]; call void @use(ptr %s); ret i32 0"),
    "frame-address": callee("%s = call ptr @llvm.frameaddress.p0(i32 0); call void @use(ptr %s); ret i32 0"),
    "block-address": callee("br label %on; on:; ret i32 0") + "@place = global ptr blockaddress(@callee, %on);",
    "assembly": callee('call void asm "unique:", ""(); ret i32 0'),
    "musttail": callee("%r = musttail call i32 @far(i32 %n); ret i32 %r") + "declare i32 @far(i32);",
    "personality": INLINED["catches"].replace("@personality", "@other_personality"),
    "typed-catch": INLINED["catches"].replace("ptr null", "ptr @x"),
}


@pytest.mark.parametrize("name", INLINED | CALLED)
def test_what_is_inlined(name):
    code = optimised(CALLS, (INLINED | CALLED)[name], 3, attributes="personality ptr @personality")
    assert ("@callee" not in code) == (name in INLINED), code


def test_only_level_3_inlines_and_a_call_may_forbid_it():
    assert "@callee" in optimised(CALLS, callee(), 2)
    assert "@callee" in optimised(CALLS.replace("%a)", "%a) noinline"), callee(), 3)


def test_a_callee_passed_as_an_argument_is_inlined_too():
    through = "define i32 @apply(ptr %f, i32 %n) {; %r = call i32 %f(i32 %n); ret i32 %r; };"
    assert "call" not in optimised("%r = call i32 @apply(ptr @callee, i32 %a); ret i32 %r", through + callee(), 3)


@pytest.mark.parametrize(
    ("linkage", "more", "stays"),
    [
        ("internal", "", False),
        ("linkonce_odr", "", False),
        ("", "", True),
        ("weak_odr", "", True),
        ("internal", "@pointer = global ptr @callee", True),
        ("internal", 'module asm ".word callee"', True),
        ("internal", "define i32 @plain(i32 %a) noinline optnone {;" + CALLS + ";}", True),
    ],
)
def test_a_function_that_is_no_longer_called_is_dropped(linkage, more, stays):
    text = f"define i32 @f(i32 %a) {{; {CALLS}; }}; {callee(linkage=linkage)} {more}".replace(";", "\n")
    assert ("\ncallee:" in backsaw.compile(text, triple="riscv64-linux-gnu", opt=3)) == stays


@pytest.fixture
def riscv(tmp_path):
    return Build(MACHINES["riscv64"], 3, tmp_path)


def compiled(text, *flags):
    return compile_module(parse_module(text, "test.ll"), options_for(MACHINES["riscv64"], "-O3", *flags)).decode()


def instructions(assembly):
    return [re.sub(r"\.L\w+", "", line) for line in assembly.splitlines() if re.match(r"\t\w", line)]


def test_the_code_does_not_depend_on_order_stops_or_debug_information(riscv, monkeypatch):
    source = riscv.write("ours.c", naive.functions("f", [1]))
    text = riscv.front_end(source, NAIVE).read_text()
    whole = compiled(text)
    monkeypatch.setattr("backsaw.driver.distribute._batches", lambda all: [range(n, n + 1) for n in range(len(all))])
    with ThreadPoolExecutor(1) as pool:
        assert compile_on(pool, parse_module(text, "test.ll"), options_for(riscv.machine, "-O3")).decode() == whole
    for name in ["translate", "inline"]:
        assert instructions(compiled(compiled(text, f"-stop-after={name}"))) == instructions(whole)
    assert instructions(compiled(riscv.front_end(source, f"{NAIVE} -g").read_text())) == instructions(whole)


@pytest.mark.parametrize(("flag", "has_own_line"), [("", True), ("-gno-inline-line-tables", False)])
def test_inlined_code_has_its_own_lines(riscv, flag, has_own_line):
    source = riscv.write(
        "lines.c", "static int thrice(int x) {\nreturn x * x * x;\n}\nint f(int x) { return thrice(x); }"
    )
    assembly = compiled(riscv.front_end(source, f"{NAIVE} -g {flag}").read_text())
    assert "thrice:" not in assembly and bool(re.search(r"\.loc\s+0 2 ", assembly)) == has_own_line


USUAL = ["riscv64", "mips", "thumb", "aarch64", "x86_64"]


@pytest.mark.cases(choose=lambda machine, sweep: range(8) if sweep else [0] * (machine.name in USUAL))
def test_random_functions(build, case):
    build.level = 3 if build.level else 2
    first = 1000 * list(MACHINES).index(build.machine.name) + 100 * build.level + 8 * case
    seeds = range(first, first + 8)
    ours = build.compile(build.write("ours.c", naive.functions("ours", seeds)), NAIVE)
    build.run(build.link(ours, build.compile_with_gcc(build.write("theirs.c", naive.comparison(seeds)), "-O0")))


@pytest.mark.cases(choose=lambda machine, sweep: range(8) if sweep else [0] * (machine.name in USUAL[:2]))
def test_hazards(build, case):
    first, build.level = 50_000 + 100 * build.level + 8 * case, 3
    assert not list(failures(build, [generate(build.machine, seed) for seed in range(first, first + 8)]))


SAMPLE = ["allocas.c", "computed-goto.c", "exceptions.cpp", "inlined-exceptions.cpp", "setjmp.c", "stack-protector.c"]


def naive_programs(machine, sweep):
    names = programs(machine, sweep)
    return names if sweep else [name for name in names if name in SAMPLE and machine.name in USUAL[:2]]


@pytest.mark.cases(choose=naive_programs)
def test_programs(build, case, sweep):
    build.level = 2 if sweep and not build.level else 3
    obj = build.compile(PROGRAMS / case, f"{directive(case, 'cflags')} {NAIVE}")
    build.run(build.link(obj, cxx=case.endswith(".cpp")))
