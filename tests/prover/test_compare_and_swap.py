"""Zacas, Zabha and Zicond in assembly that no compiler here writes: register pairs, and faults."""

import pytest

from backsaw.prover.matrix import Cell
from tests.prover.tools import runs, verify_assembly


def cell(operation, width, ordering):
    chosen = Cell(operation, width, ordering, "dirty")
    return chosen.ir().replace(chosen.name, "f")


def exchange(bits="", before=""):
    return f"{before}; amocas.d{bits} a1,a2,(a0); mv a0,a1; ret"


def outcome(target, ir, body):
    result = verify_assembly(target, ir, body)
    return f"{result.status}: {result.reason}"


@pytest.mark.parametrize(
    ("ordering", "body", "expected"),
    [
        ("seq_cst seq_cst", exchange(".aqrl", "fence rw,rw"), "proved"),
        ("seq_cst seq_cst", exchange(".aqrl"), "refuted: the seq_cst failing compare-exchange lacks a full fence"),
        ("seq_cst acquire", exchange(".aqrl"), "proved"),
        ("seq_cst acquire", exchange(".aq"), "refuted: the seq_cst compare-exchange lacks a release barrier"),
        ("release acquire", exchange(".rl"), "refuted: the acquire failing compare-exchange lacks an acquire"),
        ("release monotonic", exchange(".rl"), "proved"),
        ("monotonic monotonic", "amocas.d a2,a1,(a0); mv a0,a2; ret", "refuted"),
        ("monotonic monotonic", "amocas.w a1,a2,(a0); mv a0,a1; ret", "refuted: an access misses"),
    ],
)
def test_one_that_fails_releases_nothing(ordering, body, expected):
    assert outcome("riscv64-zacas", cell("cmpxchg", 64, ordering), body).startswith(expected)


def test_a_sequentially_consistent_load_by_an_amo_needs_both_bits():
    ir = cell("load", 64, "seq_cst")
    assert outcome("riscv64-zacas", ir, "amoor.d.aqrl a0,zero,(a0); ret").startswith("proved")
    assert outcome("riscv64-zacas", ir, "amoor.d.aq a0,zero,(a0); ret").startswith("refuted: the seq_cst load lacks")


@pytest.mark.parametrize(("bits", "pair", "load"), [(32, "d", "lw"), (64, "q", "ld")])
def test_pairs(bits, pair, load):
    target, swap = f"riscv{bits}-zacas", f"amocas.{pair} a6,t3,(a0)"
    once = f"mv a6,a1; mv a7,a2; mv t3,a3; mv t4,a4; {swap}; mv a0,a6; mv a1,a7; ret"
    ir = cell("cmpxchg", 2 * bits, "monotonic monotonic")
    assert outcome(target, ir, once).startswith("proved")
    assert outcome(target, ir, once.replace("t4,a4", "t4,a3")).startswith("refuted: it stores the wrong value")
    assert outcome(target, ir, once.replace("mv a7,a2", "nop")).startswith("refuted")
    odd = ".word " + hex(0x2800002F | (3 + (bits == 64)) << 12 | 17 << 7 | 10 << 15 | 28 << 20)
    assert outcome(target, ir, once.replace(swap, odd)).endswith("is not valid")

    guess = f"{load} a6,0(a0); {load} a7,{bits // 8}(a0)"
    total = "add t3,a6,a1; sltu t0,t3,a1; add t4,a7,a2; add t4,t4,t0"
    loop = f"{guess}; 1: mv a4,a6; mv a5,a7; {total}; {swap}; bne a6,a4,1b; bne a7,a5,1b; mv a0,a6; mv a1,a7; ret"
    ir = cell("add", 2 * bits, "monotonic")
    assert outcome(target, ir, loop).startswith("proved")
    assert outcome(target, ir, loop.replace("bne a7,a5,1b", "nop")).startswith("refuted: it leaves without storing")
    assert outcome(target, ir, loop.replace("add t4,t4,t0", "nop")).startswith("refuted: it stores the wrong value")


NAND = "lb a2,0(a0); 1: mv a3,a2; and a4,a2,a1; not a4,a4; amocas.b a2,a4,(a0); bne a2,a3,1b; mv a0,a2; ret"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (NAND, "proved"),
        (NAND.replace("bne a2,a3,1b", "nop"), "refuted: it leaves without storing"),
        (NAND.replace("lb", "lbu"), "refuted: it stores more than once"),  # a negative byte succeeds unnoticed
        (NAND.replace("1: mv a3,a2", "mv a3,a2; 1: mv a2,a3"), "refuted: it can loop for ever"),
        (NAND.replace("and a4,a2,a1; not a4,a4", "").replace("1:", "and a4,a2,a1; not a4,a4; 1:"), "refuted"),
    ],
)
def test_loops(body, expected):
    assert outcome("riscv32-zacas", cell("nand", 8, "monotonic"), body).startswith(expected)


def test_zicond_may_not_stand_in_a_reservation():
    body = "1: lr.d a2,(a0); czero.eqz a3,a1,a1; sc.d a3,a3,(a0); bnez a3,1b; mv a0,a2; ret"
    assert "an instruction that the ISA forbids" in outcome("riscv64-zacas", cell("xchg", 64, "monotonic"), body)


def test_a_counterexample_is_replayed_only_by_a_qemu_that_can():
    ir = "define i64 @f(i64 %a, i64 %b) {\n %c = icmp eq i64 %b, 0\n %r = select i1 %c, i64 0, i64 %a\n ret i64 %r\n}"
    assert verify_assembly("riscv64-zacas", ir, "czero.eqz a0,a0,a1; ret").status == "proved"
    example = verify_assembly("riscv64-zacas", ir, "czero.nez a0,a0,a1; ret").counterexample
    assert example.confirmed if runs("riscv64-zacas") else "lacks one of its instructions" in example.replay
