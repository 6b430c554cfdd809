"""Flags and attributes that change how calls are made, or add some."""

import re

import pytest

import backsaw
from tests.harness.build import PROGRAMS
from tests.harness.peer import on, relocations_against, varied

DIRECT_CALLS = {"riscv": {18, 19}, "mips": {4, 11, 61}, "powerpc": {10, 18}, "arm": {10, 28, 29, 30}}
DIRECT_CALLS |= {"x86": {2, 4}, "aarch64": {282, 283}}
CALLER = """#include "check.h"
%s int outside(int);
static NOINLINE int inside(int x) { return outside(x) + outside_variable; }
NOINLINE int last(int x) { return outside(x + 1); }
int main(void) {
  CHECK(inside(OPAQUE(3)) == 106 && last(4) == 10);
  return failures();
}
"""


def call_outside(build, attribute="", cflags="", llc_flags=""):
    """Runs the program, and gives its object."""
    obj = build.compile(build.write("caller.c", CALLER % attribute), cflags, llc_flags)
    build.run(build.link(obj, build.compile_with_gcc(build.write("outside.c", "int outside(int x) { return 2 * x; }"))))
    return obj


def calls_directly(build, obj):
    return bool(relocations_against(obj, "outside") & DIRECT_CALLS[build.machine.isa])


LONG = ["arm", "arm-static", "thumb", "thumb1", "mips-static", "powerpc", "powerpc-static", "powerpc64le"]


@pytest.mark.cases(choose=on(*LONG))
def test_long_calls(build):
    feature = "longcall" if build.machine.isa == "powerpc" else "long-calls"
    assert calls_directly(build, call_outside(build))
    assert not calls_directly(build, call_outside(build, cflags=f"-Xclang -target-feature -Xclang +{feature}"))


@pytest.mark.cases(choose=on("mips-static"))
def test_a_callees_own_reach_wins(build):
    assert not calls_directly(build, call_outside(build, "__attribute__((long_call))"))
    assert calls_directly(build, call_outside(build, "__attribute__((short_call))", llc_flags="-mattr=+long-calls"))


@pytest.mark.cases(choose=lambda machine, sweep: [""] * machine.main)
def test_no_plt(build):
    assert not calls_directly(build, call_outside(build, cflags="-Xclang -fno-plt"))


def test_no_plt_holds_for_the_runtime():
    module = "define float @f(float %x) {\n  %y = frem float %x, %x\n  ret float %y\n}\n"
    flag = '!llvm.module.flags = !{!0}\n!0 = !{i32 7, !"RtLibUseGOT", i32 1}\n'
    lazy, eager = (backsaw.compile(module + more, triple="riscv64-linux-gnu", pic=True) for more in ("", flag))
    assert re.search(r"(call|tail)\tfmodf", lazy) and "%got_pcrel_hi(fmodf)" in eager


@pytest.mark.cases(choose=on("mips", "mips64el", "mips32r6"))
def test_large_got(build):
    obj = call_outside(build, cflags="-mxgot")
    assert relocations_against(obj, "outside_variable") == {22, 23}
    assert relocations_against(obj, "outside") <= {22, 23, 30, 31}
    for name in ("globals.c", "thread-locals.c"):
        build.run(build.link(build.compile(PROGRAMS / name, "-mxgot -fPIC")))


PROFILED = """#include "check.h"
NOINLINE double leaf(int a, double b, long long c, int d, int e, int f, int g, int h, int i, int j) {
  return OPAQUE(a) + b + c + d + e + f + g + h + i + j;
}
NOINLINE int middle(int n) {
  for (int i = 0; i < n; i++) CHECK(leaf(i, OPAQUE(0.5), OPAQUE(1), 2, 3, 4, 5, 6, OPAQUE(7), OPAQUE(8)) == i + 36.5);
  return n;
}
int main(void) {
  CHECK(middle(OPAQUE(7)) + middle(OPAQUE(4)) == 11);
  return failures();
}
"""


@pytest.mark.cases(choose=lambda machine, sweep: [""] * (machine.libc == "glibc" and (machine.main or sweep)))
def test_gprof_counts_each_arc(build, monkeypatch):
    monkeypatch.chdir(build.folder)
    flags = "-pg -meabi gnu" if build.machine.isa == "arm" else "-pg"
    program = build.link(build.compile(build.write("profiled.c", PROFILED), flags), flags="-pg")
    build.run(program)
    graph = build.step("gprof", [f"{build.machine.toolchain}-gprof", "-b", "-q", program, "gmon.out"])
    assert re.search(r"11/11 +middle .*\n\[\d+\].* 11 +leaf", graph), graph
    assert re.search(r"2/2 +main .*\n\[\d+\].* 2 +middle", graph), graph


TRACED = """#include "check.h"
extern void *seen[], *callers[];
extern int events;
NOINLINE int leaf(int x) { return x + OPAQUE(1); }
NOINLINE int last(int x) { return leaf(x * 2); }
__attribute__((no_instrument_function)) int main(void) {
  CHECK(last(OPAQUE(4)) == 9 && OPAQUE(&events)[0] == 4);
  void *volatile *order = seen, *volatile *from = callers;
  CHECK(order[0] == last && order[1] == leaf && order[2] == leaf && order[3] == last);
  CHECK(from[0] == from[3] && from[1] == from[2]);
  CHECK((uintptr_t)from[0] - (uintptr_t)main < 200 && (uintptr_t)from[1] - (uintptr_t)last < 200);
  return failures();
}
"""
TRACER = """void *seen[8], *callers[8];
int events;
void __cyg_profile_func_enter(void *function, void *caller) { seen[events] = function, callers[events++] = caller; }
void __cyg_profile_func_exit(void *function, void *caller) { __cyg_profile_func_enter(function, caller); }
"""


@pytest.mark.cases(choose=lambda machine, sweep: [""] * machine.main)
def test_instrumented_functions(build):
    obj = build.compile(build.write("traced.c", TRACED), "-finstrument-functions-after-inlining")
    build.run(build.link(obj, build.compile_with_gcc(build.write("tracer.c", TRACER))))


def test_an_unknown_hook_is_refused():
    module = 'define void @f() "instrument-function-entry-inlined"="spy" {\n  ret void\n}'
    with pytest.raises(backsaw.CompileError, match="unknown instrumentation routine 'spy'"):
        backsaw.compile(module, triple="riscv64-linux-gnu")


@pytest.mark.parametrize(
    ("features", "wanted"),
    [
        ("", "bl\t__aeabi_read_tp"),
        ("+read-tp-tpidrurw", "c13, c0, 2"),
        ("+read-tp-tpidruro", "c13, c0, 3"),
        ("+read-tp-tpidrprw", "c13, c0, 4"),
    ],
)
def test_arm_thread_register(features, wanted):
    module = "@x = thread_local global i32 0\ndefine i32 @f() {\n  %v = load i32, ptr @x\n  ret i32 %v\n}"
    assert wanted in backsaw.compile(module, triple="armv7-linux-gnueabihf", features=features)


@pytest.mark.cases(choose=on("arm", "thumb", "arm-static"))
def test_arm_soft_thread_pointer(build):
    build.run(build.link(build.compile(PROGRAMS / "thread-locals.c", "-mtp=soft")))


@pytest.mark.parametrize(
    "triple", ["riscv64-linux-gnu", "mips-linux-gnu", "powerpc-linux-gnu", "thumbv7-linux-gnueabi"]
)
def test_jumps_that_are_forbidden(triple):
    def has(pattern, marker="tail", attributes=""):
        cases = " ".join(f"i32 {n}, label %b{n}" for n in range(8))
        blocks = "".join(f"b{n}:\n  {marker} call void @g(i32 {n * n})\n  ret void\n" for n in range(8))
        module = f"declare void @g(i32)\ndefine void @f(i32 %x) {attributes} {{\n"
        module += f"  switch i32 %x, label %b0 [{cases}]\n{blocks}}}"
        return bool(re.search(pattern, backsaw.compile(module, triple=triple, pic=False)))

    table, jump = r"\.LJTI", r"\t(tail|j|b|b\.w)\tg\n"
    assert has(table) and not has(table, attributes='"no-jump-tables"="true"')
    assert has(jump) and not has(jump, "notail") and not has(jump, attributes='"disable-tail-calls"="true"')


@pytest.mark.cases(choose=on("arm-static", "arm", "thumb", "powerpc-static"))
def test_no_tail_call_to_an_undefined_weak_function(build):
    """These linkers turn the branch into a no-op, after which a jump would run into the next function."""
    source = """#include "check.h"
extern void hook(void) __attribute__((weak));
NOINLINE void run_hook(void) { hook(); }
NOINLINE void neighbour(void) { _exit(1); }
int main(void) { run_hook(); return 0; }
"""
    build = varied(build, pic=False)
    build.level = 2
    obj = build.compile(build.write("weak.c", source))
    assert not relocations_against(obj, "hook") & {29, 30}
    if build.machine.isa == "arm":
        build.run(build.link(obj))


@pytest.mark.parametrize("triple", ["armv6-linux-musleabi", "thumbv6m-none-eabi", "armv5te-linux-gnueabi"])
def test_soft_float_calls_only_the_run_time_abi(triple):
    """Other runtimes than libgcc have no other names."""
    lines = []
    for type in ("float", "double"):
        lines += [
            f"fcmp {test} {type} %{type}, 1.0" for test in ("oeq", "one", "olt", "ule", "ogt", "uge", "uno", "ord")
        ]
        lines += [f"{name} {type} %{type}, 3.0" for name in ("fadd", "fsub", "fmul", "fdiv")]
        for integer in ("i32", "i64"):
            lines += [f"{name} {type} %{type} to {integer}" for name in ("fptosi", "fptoui")]
            lines += [f"{name} {integer} %{integer} to {type}" for name in ("sitofp", "uitofp")]
    lines += [f"{name} {t} %{t}, %other{t}" for name in ("mul", "sdiv", "urem", "shl", "ashr") for t in ("i32", "i64")]
    lines += ["fpext float %float to double", "fptrunc double %double to float"]
    module = ""
    for number, line in enumerate(lines):
        type = "i1" if "cmp" in line else line.split()[-1 if " to " in line else 1]
        parameters = "float %float, double %double, i32 %i32, i64 %i64, i32 %otheri32, i64 %otheri64"
        module += f"define {type} @f{number}({parameters}) {{\n  %r = {line}\n  ret {type} %r\n}}\n"
    called = set(re.findall(r"\tbl?\t(\w+)\n", backsaw.compile(module, triple=triple)))
    assert "__aeabi_dcmplt" in called and all(name.startswith("__aeabi_") for name in called), called
