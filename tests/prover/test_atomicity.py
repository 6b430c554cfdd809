"""Hand-written atomic sequences: what must be proved, what refuted, and what may only be left undecided."""

import pytest

from backsaw import verify
from backsaw.prover.matrix import Cell
from tests.prover.tools import llc, verify_assembly


def spec(operation, ordering="monotonic", width=32, operand="signext"):
    cell = Cell(operation, width, ordering, operand)
    return cell.ir().replace(cell.name, "f")


def riscv_add(load="lr.w", inside="", store="sc.w", retry="bnez t1,1b", before="", after=""):
    return f"{before}; 1: {load} t0,(a0); add t1,t0,a1; {inside}; {store} t1,t1,(a0); {retry}; {after}; mv a0,t0; ret"


def powerpc_add(before="", inside="", after=""):
    return f"{before}; 1: lwarx 5,0,3; add 6,5,4; {inside}; stwcx. 6,0,3; bne 1b; {after}; mr 3,5; blr"


def arm_add(before="", inside="", after=""):
    loop = f"1: ldrex r2,[r0]; add r3,r2,r1; {inside}; strex r12,r3,[r0]; cmp r12,#0; bne 1b"
    return f"{before}; {loop}; {after}; mov r0,r2; bx lr"


ADD, SEQUENTIAL, WEAK = spec("add"), spec("add", "seq_cst"), spec("cmpxchg-weak-flag", "monotonic monotonic")
ACQUIRE, RELEASE, LOAD = spec("add", "acquire"), spec("add", "release"), spec("load", "acquire")
ONE_TRY = "lr.w t0,(a0); li t1,1; bne t0,a1,1f; sc.w t1,a2,(a0); 1: seqz a0,t1; ret"
COMPARE_AND_SWAP_LOOP = (
    "lw t0,0(a0); 1: add t2,t0,a1; 2: lr.w t1,(a0); bne t1,t0,3f; sc.w t3,t2,(a0); bnez t3,2b; mv a0,t0; ret;"
    "3: {}; j 1b"
)
# The target, the IR, the code, the verdict, and words of the reason.
CASES = {
    "loop": ("riscv64", ADD, riscv_add(), "proved", ""),
    "no retry": ("riscv64", ADD, riscv_add(retry=""), "refuted", "without storing"),
    "retry on success": ("riscv64", ADD, riscv_add(retry="beqz t1,1b"), "refuted", ""),
    "plain store": ("riscv64", ADD, "lw t0,0(a0); add t1,t0,a1; sw t1,0(a0); mv a0,t0; ret", "refuted", "conditional"),
    "plain load": ("riscv64", ADD, riscv_add(load="lw"), "refuted", "no load-linked"),
    "other width": ("riscv64", ADD, riscv_add(store="sc.d"), "refuted", "width"),
    "two updates": ("riscv64", ADD, "amoadd.w t0,a1,(a0); amoadd.w x0,x0,(a0); mv a0,t0; ret", "refuted", "once"),
    "operand spoilt by a retry": ("riscv64", ADD, riscv_add(inside="addi a1,a1,1"), "refuted", "wrong value"),
    "wrong after 256 retries": (
        *("riscv64", ADD, riscv_add(before="li t2,0", inside="srli t3,t2,8; add t1,t1,t3; addi t2,t2,1")),
        *("undecided", "bounded only"),
    ),
    "harmless counter": ("riscv64", ADD, riscv_add(inside="addi t2,t2,1"), "proved", ""),
    "operand extended in the loop": (
        "riscv64",
        spec("add", operand="dirty"),
        riscv_add(inside="sext.w a1,a1"),
        "proved",
        "",
    ),
    "compare-and-swap loop": ("riscv64", ADD, COMPARE_AND_SWAP_LOOP.format("mv t0,t1"), "proved", ""),
    "expectation kept extended": (
        "riscv64",
        ADD,
        "lw t1,0(a0); 1: mv t0,t1; add t2,t0,a1; 2: lr.w t1,(a0); bne t1,t0,3f; sc.w t3,t2,(a0); bnez t3,2b;"
        "3: subw t3,t1,t0; bnez t3,1b; mv a0,t0; ret",
        "proved",
        "",
    ),
    "stale expectation": ("riscv64", ADD, COMPARE_AND_SWAP_LOOP.format(""), "refuted", "for ever"),
    "exchange that waits": (
        *("riscv64", spec("cmpxchg", "monotonic monotonic")),
        *("1: lr.w t0,(a0); bne t0,a1,1b; sc.w t1,a2,(a0); bnez t1,1b; mv a0,t0; ret", "refuted", "for ever"),
    ),
    "weak exchange": ("riscv64", WEAK, ONE_TRY, "proved", ""),
    "weak for strong": ("riscv64", spec("cmpxchg-flag", "monotonic monotonic"), ONE_TRY, "refuted", "without storing"),
    "weak that never tries": ("riscv64", WEAK, "lr.w t0,(a0); li a0,0; ret", "refuted", "without storing"),
    "torn load": ("arm", spec("load", width=64, operand="dirty"), "ldrd r0,r1,[r0]; bx lr", "refuted", "misses"),
    "wide store": ("arm", spec("store", width=8), "str r1,[r0]; bx lr", "refuted", ""),
    "spill": (
        *("riscv64", ADD, riscv_add(before="addi sp,sp,-16", inside="sd t0,0(sp)", after="addi sp,sp,16")),
        *("refuted", "another memory access"),
    ),
    "reload on the way back": (
        *("riscv64", ADD, riscv_add(retry="ld t2,0(sp); bnez t1,1b")),
        *("refuted", "in the retry loop"),
    ),
    "reload before the load-linked": ("riscv64", ADD, riscv_add(load="ld t2,0(sp); lr.w"), "refuted", "retry loop"),
    "multiply": ("riscv64", ADD, riscv_add(inside="mul t2,t2,t2"), "refuted", "forbids"),
    "16 instructions": ("riscv64", ADD, riscv_add(inside="nop;" * 12), "proved", ""),
    "17 instructions": ("riscv64", ADD, riscv_add(inside="nop;" * 13), "refuted", "more than 16"),
    "fence in every round": ("powerpc", RELEASE, powerpc_add(inside="lwsync"), "refuted", "every round"),
    "far apart": ("arm", ADD, arm_add(inside="nop;" * 40), "refuted", "too much code"),
    "annotated": ("riscv64", SEQUENTIAL, riscv_add("lr.w.aqrl", store="sc.w.rl"), "proved", ""),
    "fenced": ("riscv64", SEQUENTIAL, riscv_add(before="fence rw,rw", after="fence r,rw"), "proved", ""),
    "only acq_rel": ("riscv64", SEQUENTIAL, riscv_add("lr.w.aq", store="sc.w.rl"), "refuted", "full fence"),
    "bits on the wrong halves": ("riscv64", ACQUIRE, riscv_add("lr.w.rl", store="sc.w.aq"), "refuted", "acquire"),
    "fence on one path": ("riscv64", RELEASE, riscv_add(before="beqz a1,1f; fence rw,w"), "refuted", "release"),
    "isync": ("powerpc", SEQUENTIAL, powerpc_add("sync", after="isync"), "proved", ""),
    "lwsync": ("powerpc", SEQUENTIAL, powerpc_add("sync", after="lwsync"), "proved", ""),
    "trailing sync": ("powerpc", SEQUENTIAL, powerpc_add("lwsync", after="sync"), "proved", ""),
    "no sync": ("powerpc", SEQUENTIAL, powerpc_add("lwsync", after="lwsync"), "refuted", "full fence"),
    "dependency": ("powerpc", LOAD, "lwz 3,0(3); cmpw 7,3,3; bne- 7,1f; 1: isync; blr", "proved", ""),
    "no dependency": ("powerpc", LOAD, "lwz 3,0(3); cmpw 7,4,4; bne- 7,1f; 1: isync; blr", "refuted", "acquire"),
    "isb": ("arm", ACQUIRE, arm_add(after="isb"), "proved", ""),
    "store barrier": ("arm", RELEASE, arm_add("dmb ishst"), "refuted", "release"),
    "unshared barrier": ("arm", ACQUIRE, arm_add(after="dmb nsh"), "refuted", "acquire"),
    "fence in a delay slot": ("mips", LOAD, "lw $2,0($4); jr $31; sync", "proved", ""),
    "fence on the wrong side": ("mips", LOAD, "sync; jr $31; lw $2,0($4)", "refuted", "acquire"),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(name):
    target, ir, body, status, reason = CASES[name]
    result = verify_assembly(target, ir, body)
    assert (result.status, reason in result.reason) == (status, True), str(result)


def test_a_fault_that_needs_a_retry_shows_it():
    result = verify_assembly("riscv64", ADD, riscv_add(inside="addi a1,a1,1"))
    assert result.counterexample.inputs["failed store-conditionals"] == 1
    assert result.counterexample.replay.startswith("not replayed")
    assert [line.text for line in result.code if line.at_fault] == ["sc.w t1,t1,(a0)"]


def test_a_fence_on_the_first_try_is_a_note():
    ir = spec("cmpxchg", "release monotonic")
    (result,) = verify(ir, llc("arm", ir))
    assert result.status == "proved"
    assert "not on a retry" in result.notes[0]


SEVERAL = """
@counter = global i32 0, align 4
define zeroext i1 @exchange_as_in_c(ptr %p, ptr %expected, i32 %v) nounwind {
  %e = load i32, ptr %expected
  %x = cmpxchg ptr %p, i32 %e, i32 %v acq_rel acquire
  %ok = extractvalue {i32, i1} %x, 1
  br i1 %ok, label %done, label %failed
failed:
  %old = extractvalue {i32, i1} %x, 0
  store i32 %old, ptr %expected
  br label %done
done:
  ret i1 %ok
}
define i32 @publish(ptr %data, ptr %flag, i32 %v) nounwind {
  store i32 %v, ptr %data
  fence release
  store atomic i8 1, ptr %flag monotonic, align 1
  %a = atomicrmw add ptr %flag, i8 2 acquire
  %b = atomicrmw xor ptr @counter, i32 %v seq_cst
  ret i32 %b
}
define i32 @consume(ptr %data, ptr %flag) nounwind {
  %f = load atomic i32, ptr %flag acquire, align 4
  %set = icmp ne i32 %f, 0
  br i1 %set, label %read, label %none
read:
  %v = load i32, ptr %data
  ret i32 %v
none:
  ret i32 -1
}
"""


@pytest.mark.parametrize("target", ["riscv64", "mips", "powerpc64le", "thumb", "aarch64", "aarch64-lse"])
def test_atomics_among_other_accesses(target):
    results = verify(SEVERAL, llc(target, SEVERAL, "-relocation-model=pic"))
    assert [result.status for result in results] == ["proved"] * 3, "\n".join(map(str, results))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("  fence release\n", ""),
        ("i8 2 acquire", "i8 3 acquire"),
        ("i32 %v seq_cst", "i32 %v acquire"),
        ("store i32 %old", "store i32 %e"),
        ("%flag acquire, align 4", "%flag monotonic, align 4"),
        ("  store i32 %v, ptr %data\n  fence release\n", "  fence release\n  store i32 %v, ptr %data\n"),
    ],
)
def test_code_for_other_ir_is_not_proved(right, wrong):
    results = verify(SEVERAL, llc("riscv64", SEVERAL.replace(right, wrong)))
    assert sum(result.status == "proved" for result in results) == 2
