"""What Linux asks of AArch64 beyond user programs. `make linux` builds and boots the kernel itself."""

import pytest

from backsaw.targets.aarch64.system_registers import _NUMBERS, system_move
from tests.harness.build import StepFailed
from tests.test_objects import compile_object

both_kinds = pytest.mark.cases(choose=lambda machine, sweep: ["asm", "obj"] * (machine.name == "aarch64"))


@pytest.fixture
def build(build, case):
    build.filetype = case
    return build


def listing(build, obj):
    return build.step("disassemble", ["aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", obj])


TINY = r"""
#include "check.h"
extern int absent __attribute__((weak));
extern int elsewhere[];
static long table[2000] = {[1] = 5, [1999] = 7};
NOINLINE static double scaled(int n) {
    switch (n) {
    case 0: return table[1] * 1.2345678901;
    case 1: return table[1999]++;
    case 2: return elsewhere[2];
    case 3: return &absent != 0;
    case 4: return table[n - 3] + OPAQUE((char *)table + 3000000) - (char *)table;
    default: return -1;
    }
}
int main(void) {
    double (*f)(int) = OPAQUE(&scaled);
    CHECK(f(0) == 5 * 1.2345678901 && f(1) == 7 && f(1) == 8 && f(2) == 3 && f(3) == 0 && f(4) == 3000005);
    return failures();
}
"""


@both_kinds
def test_the_tiny_code_model_counts_no_pages(build):
    obj = build.compile(build.write("tiny.c", TINY), "-mcmodel=tiny")
    other = build.compile_with_gcc(build.write("other.c", "int elsewhere[] = {1, 2, 3};"))
    build.run(build.link(obj, other))
    assert "adr\t" in listing(build, obj) and "adrp" not in listing(build, obj)


def test_other_targets_refuse_the_tiny_code_model():
    done = compile_object("", "-code-model=tiny")
    assert done.returncode == 1 and b"mcmodel" in done.stderr


GUARDED = r"""
#include "check.h"
void _exit(int);
void __stack_chk_fail(void) { _exit(failures()); }
NOINLINE static void work(long *guard, long change) {
    volatile char local[32];
    local[OPAQUE(1)] = 1;
    *guard += change;
}
__attribute__((no_stack_protector)) int main(void) {
    long *guard = (long *)__builtin_arm_rsr64("tpidr_el0") + 1;
    CHECK(guard - 1 == __builtin_thread_pointer());
    __builtin_arm_wsr64("3:3:4:4:0", 3 << 22);
    CHECK(__builtin_arm_rsr("fpcr") == 3 << 22);
    work(guard, CHANGE);
    return 1;
}
"""


@both_kinds
def test_a_stack_guard_behind_a_system_register(build):
    """The program ends well only if the changed guard is noticed."""
    flags = "-fstack-protector-strong -mstack-protector-guard=sysreg -mstack-protector-guard-reg=sp_el0"
    flags += " -mstack-protector-guard-offset=8"
    for change in (1, 0):
        ir = build.front_end(build.write("guard.c", GUARDED), f"{flags} -DCHANGE={change}").read_text()
        program = build.link(build.compile(build.write("guard.ll", ir.replace("sp_el0", "tpidr_el0"))))
        if change:
            build.run(program)
        else:
            with pytest.raises(StepFailed, match="exit status 1"):
                build.run(program)


@pytest.mark.cases(choose=lambda machine, sweep: ["asm"] * (machine.name == "aarch64"))
def test_system_registers_have_the_assemblers_numbers(build):
    moves = [system_move(name, False) for name in [*_NUMBERS, "s2_7_c15_c10_6"]] + [system_move("sp_el0", True)]
    source = build.write("moves.s", "".join(f"{op.syntax.format(rd='x0')}\n.inst {op.bits}\n" for op in moves))
    lines = listing(build, build.compile_with_gcc(source)).splitlines()[-2 * len(moves) :]
    texts = [line.partition(":")[2] for line in lines]
    assert texts[::2] == texts[1::2] and len(set(texts)) == len(moves)


SHADOWED = r"""
#include "check.h"
register void **shadow __asm__("x18");
static void *stack[16];
NOINLINE static int depth(void) { return shadow - stack; }
NOINLINE static int smashed(int n) {
    int below = n ? smashed(n - 1) : depth();
    ((void *volatile *)__builtin_frame_address(0))[1] = 0;
    return below + 10;
}
__attribute__((no_sanitize("shadow-call-stack"))) int main(void) {
    shadow = stack;
    int total = smashed(OPAQUE(2)), left = depth();
    CHECK(total == 33 && left == 0);
    return failures();
}
"""


@both_kinds
def test_the_shadow_call_stack_restores_the_return_address(build):
    build.run(build.link(build.compile(build.write("shadow.c", SHADOWED), "-fsanitize=shadow-call-stack -ffixed-x18")))
