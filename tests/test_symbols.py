"""How code reaches symbols under each relocation model, as GNU ld and lld see it."""

import pytest

from tests.harness.build import RUNTIME
from tests.harness.peer import on, varied

LIBRARY = """@counter = dso_local global i32 5
@guarded = protected global i32 6
@absent = extern_weak hidden global i32
@own = dso_local thread_local global i32 7
declare dso_local i32 @provided()
define dso_local i32 @get() noinline {
  %value = load i32, ptr @counter
  ret i32 %value
}
define i32 @replaced() noinline {
  ret i32 1
}
define dso_local i32 @bound() noinline {
  ret i32 10
}
define i32 @ask_bound() {
  %value = tail call i32 @bound()
  ret i32 %value
}
define ptr @address_of_get() {
  ret ptr @get
}
define i32 @sum() {
  %a = call i32 @get()
  %b = call i32 @replaced()
  %c = call i32 @provided()
  %d = load i32, ptr @guarded
  %e = load i32, ptr @own
  %f = ptrtoint ptr @absent to i32
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %ef = add i32 %e, %f
  %abcd = add i32 %ab, %cd
  %all = add i32 %abcd, %ef
  ret i32 %all
}
"""
USER = """#include "check.h"
extern int counter, absent __attribute__((weak));
extern _Thread_local int own;
int get(void), sum(void), ask_bound(void), (*address_of_get(void))(void);
void missing(void) __attribute__((weak));
int replaced(void) { return 200; }
int provided(void) { return 3000; }
int bound(void) { return 20; }
int main(void) {
  counter += 40000, own++;
  CHECK(sum() == 40005 + 200 + 3000 + 6 + 8);
  CHECK(address_of_get() == get && !&absent && !missing);
#ifdef __riscv /* where clang marks functions dso_local for -fno-semantic-interposition */
  CHECK(ask_bound() == 10);
#endif
  return failures();
}
"""


def linkers(machine, sweep):
    return ["bfd", "lld"] * (machine.supports("shared-libc") and (machine.main or sweep))


def linker_flags(build, name):
    if name == "bfd":
        return []
    script = build.write("ld", '#!/bin/sh\nexec ld.lld-22 "$@"\n')
    script.chmod(0o755)
    flags = [f"-B{build.folder}"]
    if build.machine.isa == "mips":  # Debian's start files ask for the first, and GNU as's .eh_frame for the second
        flags += ["-Wl,-z,execstack", *["-Wl,-z,notext"] * (build.filetype == "asm")]
    return flags


@pytest.mark.cases(choose=linkers)
def test_a_shared_library_and_its_users(build, case):
    """The program replaces a function of the library, and without PIC it copies a variable too."""
    linker, library = linker_flags(build, case), build.folder / "libours.so"
    obj = build.compile(build.write("library.ll", LIBRARY))
    build.step("link", [*build.gcc(), *linker, "-fno-use-linker-plugin", "-shared", obj, "-o", library])
    for pic in (True, False):
        user = varied(build, pic=pic)
        objects = [user.compile(user.write("user.c", USER)), user.compile_runtime(RUNTIME / "check.c"), library]
        flags = [*linker, "-fno-use-linker-plugin", "-pie" if pic else "-no-pie"]
        flags += ["-Wl,-z,notext"] * (build.machine.isa == "mips")  # for the .eh_frame of Debian's libgcc
        user.step("link", [*user.gcc(), *flags, *objects, "-o", build.folder / "program"])
        user.run(build.folder / "program")


HIGH = """extern int absent __attribute__((weak));
extern int hidden __attribute__((weak, visibility("hidden")));
void missing(void) __attribute__((weak));
int present = 3;
void _start(void) {
  if (missing) missing();
  register long code __asm__("a0") = (&absent ? absent + 1 : 0) | (&hidden ? hidden + 2 : 0) | (present - 3);
  __asm__ volatile("li a7, 93\\n\\tecall" : : "r"(code) : "a7");
}
"""


@pytest.mark.both_levels
@pytest.mark.cases(choose=on("riscv64"))
def test_undefined_weak_symbols_are_null_at_a_high_address(build):
    build = varied(build, pic=False)
    obj, program = build.compile(build.write("high.c", HIGH), "-mcmodel=medany"), build.folder / "program"
    build.step("link", ["ld.lld-22", "--image-base=0x200000000", obj, "-o", program])
    build.run(program)
