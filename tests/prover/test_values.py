"""Functions without atomics: results, memory, the ABI, poison and undefined behaviour."""

import pytest

from backsaw import verify
from tests.prover.tools import VARIANTS, assemble, function, llc, verify_assembly


def spec(signature, *lines):
    return "define {} @f({}) {{\n{}\n}}".format(*signature.split(":"), "\n".join(lines))


IDENTITY = spec("i32:i32 %a", "ret i32 %a")
NOTHING = spec("void:", "ret void")
SHIFT = spec("i32:i32 %a, i32 %b", "%r = shl i32 %a, %b", "ret i32 %r")
FROZEN = spec("i32:i32 %a, i32 %b", "%s = shl i32 %a, %b", "%r = freeze i32 %s", "ret i32 %r")
BYTE_STORE = spec("void:ptr %p, i8 %v", "store i8 %v, ptr %p, align 4", "ret void")
ALIASED = spec(
    "i32:ptr %p, ptr %q", "store i32 1, ptr %p", "store i32 0, ptr %q", "%r = load i32, ptr %p", "ret i32 %r"
)
GROWS = spec("i1:i32 %a", "%s = add nsw i32 %a, 1", "%r = icmp sgt i32 %s, %a", "ret i1 %r")
DIVIDES = spec("i1:i32 %a, i32 %b", "%q = udiv i32 %a, %b", "%r = icmp ne i32 %b, 0", "ret i1 %r")
CASES = {
    "open bits are dirty": ("riscv64", spec("zeroext i8:i8 %a", "ret i8 %a"), "ret", "refuted", "result"),
    "extended bits are not": ("riscv64", spec("zeroext i8:i8 zeroext %a", "ret i8 %a"), "ret", "proved", ""),
    "open bits of the result": ("riscv64", IDENTITY, "sext.w a0,a0; ret", "proved", ""),
    "poison shift": ("riscv32", SHIFT, "sll a0,a0,a1; ret", "proved", ""),
    "frozen poison": ("riscv32", FROZEN, "sll a0,a0,a1; ret", "proved", ""),
    "odd frozen poison": (
        "riscv32",
        FROZEN,
        "srli a2,a1,5; sll a0,a0,a1; add a0,a0,a2; ret",
        "undecided",
        "frozen",
    ),
    "no signed wrap": ("riscv32", GROWS, "li a0,1; ret", "proved", ""),
    "signed wrap": ("riscv32", GROWS.replace("nsw ", ""), "li a0,1; ret", "refuted", "result"),
    "undefined division": ("riscv32", DIVIDES, "li a0,1; ret", "proved", ""),
    "saved register": ("arm", NOTHING, "mov r4,#0; bx lr", "refuted", "r4 is not preserved"),
    "saved condition": ("powerpc", NOTHING, "cmpw 2,3,4; blr", "refuted", "cr2 is not preserved"),
    "stack pointer": ("riscv64", NOTHING, "addi sp,sp,-16; ret", "refuted", "sp is not preserved"),
    "return address": ("riscv64", NOTHING, "addi ra,ra,4; ret", "refuted", "wrong place"),
    "conditional return": (
        "arm",
        NOTHING,
        "push {lr}; push {r0}; cmp r0,r1; addeq sp,#4; popeq {pc}; pop {r0,pc}",
        "proved",
        "",
    ),
    "no interworking": ("thumb", NOTHING, "mov pc,lr", "refuted", "wrong place"),
    "caller's frame": ("riscv64", NOTHING, "sd a0,0(sp); ret", "refuted", "caller's frame"),
    "no red zone": ("riscv64", NOTHING, "sd a0,-8(sp); ret", "refuted", "below the stack"),
    "red zone": ("powerpc64le", NOTHING, "std 3,-8(1); blr", "proved", ""),
    "forbidden slot": ("mips32r6", NOTHING, "beqzc $4,1f; 1: .word 0xd81f0000", "refuted", "forbidden slot"),
    "unpredictable word": ("mips64el", IDENTITY, "jr $31; addiu $2,$4,0", "refuted", "result"),
    "predictable word": ("mips64el", IDENTITY, "jr $31; sll $2,$4,0", "proved", ""),
    "missing store": ("riscv64", BYTE_STORE, "ret", "refuted", "memory is wrong"),
    "rewritten neighbour": ("riscv64", BYTE_STORE, "sb a1,0(a0); lb t0,1(a0); sb t0,1(a0); ret", "refuted", "rewrites"),
    "stray read": ("riscv64", BYTE_STORE, "sb a1,0(a0); lb t0,64(a0); ret", "undecided", "may read"),
    "aliasing": ("riscv64", ALIASED, "li t0,1; sw t0,0(a0); sw x0,0(a1); li a0,1; ret", "refuted", "result"),
    "unknown instruction": ("riscv64", NOTHING, "frflags a0; ret", "undecided", "not supported"),
    "unreached instruction": ("riscv64", NOTHING, "bne a0,a0,1f; ret; 1: ecall", "proved", ""),
    "loop": ("riscv64", NOTHING, "1: srli a0,a0,1; bnez a0,1b; ret", "undecided", "bounded only"),
    "call": ("riscv64", NOTHING, "tail elsewhere", "undecided", "no such call"),
    "float": ("riscv64", spec("float:float %a", "ret float %a"), "ret", "proved", ""),
    "inreg byte": ("mips", spec("i8:i8 inreg %a", "ret i8 %a"), "jr $ra; move $2,$4", "undecided", "inreg"),
    "inreg word": ("mips", spec("i32:i32 inreg %a", "ret i32 %a"), "jr $ra; move $2,$4", "proved", ""),
    "vector": ("riscv64", spec("<2 x i32>:<2 x i32> %a", "ret <2 x i32> %a"), "ret", "undecided", "out of scope"),
    "promise": ("riscv64", spec("zeroext i8:i8 signext range(i8 0, 9) %a", "ret i8 %a"), "ret", "proved", ""),
    "loose promise": ("riscv64", spec("zeroext i8:i8 signext range(i8 -1, 9) %a", "ret i8 %a"), "ret", "refuted", ""),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(name):
    target, ir, body, status, reason = CASES[name]
    result = verify_assembly(target, ir, body)
    assert (result.status, reason in result.reason) == (status, True), str(result)


@pytest.mark.parametrize("target", ["riscv32", "mips", "mips64r6", "powerpc64", "arm", "thumb1", "aarch64"])
def test_a_counterexample_is_replayed(target):
    ir = spec("i16:ptr %p, i16 %b", "%a = load i16, ptr %p", "%r = lshr i16 %a, %b", "ret i16 %r")
    (result,) = verify(ir, llc(target, ir.replace("lshr", "ashr")))
    example = result.counterexample
    loaded = next(value for name, value in example.inputs.items() if name.startswith("read"))
    assert example.expected == loaded >> (example.inputs["%b"] & 0xFFFF) != example.actual
    assert example.confirmed and any(line.at_fault for line in result.code)


@pytest.mark.parametrize(("target", "type"), [("mips", "i64"), ("riscv64", "i128"), ("aarch64", "i128")])
def test_long_multiplication(target, type):
    ir = spec(f"{type}:{type} %a, {type} %b", f"%r = mul {type} %a, %b", f"ret {type} %r")
    assert verify(ir, llc(target, ir))[0].status == "proved"
    assert verify(ir, llc(target, ir.replace("%a, %b", "%a, %a")))[0].status == "refuted"


def test_a_hard_question_times_out():
    ir = spec("i64:i64 %a, i64 %b", "%q = udiv i64 %a, %b", "ret i64 %q")
    code = assemble("riscv64", function("riscv64", "f", "remu a2,a0,a1; sub a0,a0,a2; divu a0,a0,a1; ret"))
    (result,) = verify(ir, code, timeout=0.05)
    assert (result.status, result.reason) == ("undecided", "the solver gave no answer in 0.05 s")


VARIOUS = """
@table = external global [8 x i16]
@own = internal global i32 0
define signext i16 @many(i8 %a, i64 %b, i16 zeroext %c, i64 %d, i8 %e, i8 %f, i8 %g, i8 %h, i16 %i, i64 %j) nounwind {
  %x = xor i64 %b, %d
  %y = sub i64 %x, %j
  %high = lshr i64 %y, 28
  %t = trunc i64 %high to i16
  %u = add i16 %t, %i
  %r = xor i16 %u, %c
  ret i16 %r
}
define i128 @wide(i8 %first, i8 %second, i128 %a, i96 %b) nounwind {
  %c = sext i96 %b to i128
  %r = xor i128 %a, %c
  ret i128 %r
}
define {i64, i64, i8} @fields(i64 %a, i8 %b) nounwind {
  %first = insertvalue {i64, i64, i8} zeroinitializer, i64 %a, 1
  %r = insertvalue {i64, i64, i8} %first, i8 %b, 2
  ret {i64, i64, i8} %r
}
define i16 @globals(i32 %i) nounwind {
  %index = and i32 %i, 7
  %p = getelementptr [8 x i16], ptr @table, i32 0, i32 %index
  %r = load i16, ptr %p
  store i32 %i, ptr @own
  ret i16 %r
}
define i32 @choice(i32 %x, i32 %y) nounwind {
entry:
  %slot = alloca i32
  store i32 %y, ptr %slot
  %k = and i32 %x, 7
  switch i32 %k, label %end [i32 0, label %a i32 1, label %b i32 2, label %c i32 3, label %d i32 5, label %e]
a:
  %ra = add i32 %y, 3
  br label %end
b:
  %rb = shl i32 %y, 3
  br label %end
c:
  %rc = xor i32 %y, 74565
  store i32 %rc, ptr %slot
  br label %end
d:
  %rd = call i32 @llvm.bswap.i32(i32 %y)
  br label %end
e:
  %re = call i32 @llvm.fshl.i32(i32 %y, i32 %x, i32 9)
  br label %end
end:
  %r = phi i32 [0, %entry], [%ra, %a], [%rb, %b], [%x, %c], [%rd, %d], [%re, %e]
  %kept = load i32, ptr %slot
  %sum = add i32 %r, %kept
  ret i32 %sum
}
"""


@pytest.mark.parametrize("target", VARIANTS)
def test_conventions_and_relocations_agree_with_llc(target, sweep):
    models = ["pic", "static"] if sweep else [["pic", "static"][len(target) % 2]]
    for model in models:
        results = verify(VARIOUS, llc(target, VARIOUS, f"-relocation-model={model}"))
        assert {result.status for result in results} == {"proved"}, "\n".join(map(str, results))
