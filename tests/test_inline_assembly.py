"""Inline assembly beyond programs/inline-assembly.c: RISC-V's constraints, the outside assembler, and errors."""

import io
import os
import re

import pytest
from elftools.elf.elffile import ELFFile

import backsaw
from tests.test_objects import compile_object

RISCV_ASSEMBLY = r"""
#include "check.h"
register char *stack __asm__("sp");
int four = 4;
__attribute__((naked, noinline)) int add_three(int x) { __asm__("addi a0, a0, 3\n ret"); }
NOINLINE double floats(double a, float b) {
    __asm__("fadd.d %0, %0, %0" : "+f"(a));
    __asm__("fneg.s %0, %1" : "=f"(b) : "f"(b) : "fs0", "ra");
    return a + b;
}
NOINLINE int letters(int *p) {
    int r;
    __asm__ volatile("amoadd.w %0, %z2, %1" : "=r"(r), "+A"(*p) : "rJ"(0));
    __asm__("add%i2 %0, %1, %2" : "=r"(r) : "r"(r), "rI"(5));
    __asm__(".insn r 0x33, 0, 0, %0, %1, %1" : "=cr"(r) : "cr"(r));
    __asm__("lla %0, %1" : "=r"(p) : "S"(&four));
    __asm__("" : "=g"(*p) : "0"(*p));
    return r + *p;
}
NOINLINE int beyond_every_jump(int n) {
    int total = 0;
    for (int i = 0; i < n; i++) {
        if (OPAQUE(0)) __asm__ volatile(".space 1200000");
        total += i;
    }
    return total;
}
int main(void) {
    int seven = 7;
    CHECK(add_three(OPAQUE(1)) == 4 && floats(OPAQUE(2), OPAQUE(1)) == 3 && letters(&seven) == 28);
    CHECK((size_t)((char *)&seven - stack) < 256 && beyond_every_jump(OPAQUE(5)) == 10);
    return failures();
}
"""


@pytest.mark.cases(choose=lambda machine, sweep: [""] if machine.name in ("riscv64", "riscv32") else [])
def test_riscv_inline_assembly(build):
    build.run(build.link(build.compile(build.write("letters.c", RISCV_ASSEMBLY))))


@pytest.mark.parametrize("path", [os.environ["PATH"], "/absent"], ids=["GNU as", "zig"])
def test_inline_assembly_goes_through_an_assembler(path):
    module = 'define void @f() {\n  call void asm sideeffect ".insn r 0x33, 7, 7, a0, a1, a2", ""()\n  ret void\n}\n'
    done = compile_object(module, "-target-abi=lp64d", "-mattr=+m,+d", env={**os.environ, "PATH": path})
    file = ELFFile(io.BytesIO(done.stdout))
    assert file.get_section_by_name(".text").data().hex() == "33f5c50e" + "67800000" and file["e_flags"] == 4


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        (
            'asm "addi $0, $0, $1", "=r,I"(i32 5000)',
            "<stdin>:2:3: error: this i32 operand cannot meet the constraint 'I'",
        ),
        ('asm "$3", "=r"()', "has no operand $3"),
        ('asm "${0:y}", "=r"()', "unknown modifier"),
        ('asm "", "=r,r"()', "'r' has no operand"),
        ('asm "nonsense $0", "=r"()', "nonsense"),
    ],
)
def test_bad_inline_assembly(statement, complaint):
    done = compile_object(f"define i32 @f() {{\n  %x = call i32 {statement}\n  ret i32 %x\n}}\n")
    assert done.returncode == 1 and complaint in done.stderr.decode() and b"Traceback" not in done.stderr


def goto(outputs=False):
    call = 'callbr i32 asm "there ${1:l}", "=r,' if outputs else 'callbr void asm "there ${0:l}", "'
    return f"""define i32 @f() nounwind {{
      {call}!i"() to label %usual [label %rare]
    usual:
      ret i32 5
    rare:
      ret i32 6
    }}"""


@pytest.mark.parametrize("triple", ["riscv64", "aarch64", "x86_64", "powerpc64le", "armv7"])
def test_asm_goto_is_a_branch_unless_it_writes_a_register(triple):
    """Linux's static keys count on a patched-out jump costing one nop."""

    def after(module):
        return backsaw.compile(module, triple=f"{triple}-linux-gnu").partition("\tthere ")[2]

    label, *rest = [line for line in after(goto()).splitlines() if not line.endswith(":")]
    assert re.search(r"\b5\b", rest[0].replace("$", " ")) and label.startswith(".LBB")
    assert re.search(rf"{re.escape(label)}:\n.*6", after(goto()))
    assert after(goto(outputs=True)).startswith(".Lasm")


@pytest.mark.cases(choose=lambda machine, sweep: [""] if machine.name == "aarch64" else [])
def test_aarch64_flag_outputs_and_far_labels(build):
    source = r"""
    #include "check.h"
    NOINLINE int order(long a, long b) {
        int less;
        _Bool below;
        __asm__("cmp %2, %3" : "=@cclt"(less), "=@cclo"(below) : "r"(a), "r"(b));
        return 2 * less + below;
    }
    NOINLINE int far(long bits) {
        __asm__ goto("tbnz %0, #0, %l[odd]" : : "r"(bits) : : odd);
        __asm__ volatile(".rept 9000\nnop\n.endr");
        return 1;
    odd:
        return 2;
    }
    int main(void) {
        CHECK(order(OPAQUE(-1), OPAQUE(1)) == 2 && order(OPAQUE(1), OPAQUE(-1)) == 1 && order(OPAQUE(1), 2) == 3);
        CHECK(far(OPAQUE(2)) == 1 && far(OPAQUE(3)) == 2);
        return failures();
    }
    """
    build.run(build.link(build.compile(build.write("flags.c", source))))


def test_an_assembler_s_warning_is_passed_on():
    module = 'define void @f() {\n  call void asm sideeffect ".warning \\22careful\\22", ""()\n  ret void\n}\n'
    with pytest.warns(backsaw.CompileWarning, match="as: careful"):
        backsaw.compile(module, triple="riscv64-linux-gnu", filetype="obj")
