"""Accesses trade places only if they are apart."""

import re

import pytest

from backsaw.ir.types import I32
from backsaw.machine.options import Options
from backsaw.mir import generic as G
from backsaw.mir.code import DYNAMIC_AREA, LOCAL_AREA, VIRTUAL, Access, Instr, Slot, Symbol, Value, immediate
from backsaw.mir.dependence import changes_memory, conflict_in_memory
from backsaw.targets import riscv
from tests.test_optimisations import MIPS, THUMB, code

P, Q = Value(VIRTUAL, I32, 0), Value(VIRTUAL, I32, 1)
A, B, DYNAMIC = (Slot(area, 16, 4, 0) for area in (LOCAL_AREA, LOCAL_AREA, DYNAMIC_AREA))
X, Y = Symbol("x", I32, True), Symbol("y", I32, True)


@pytest.fixture(scope="module")
def target():
    return riscv.build(Options(triple="riscv32-linux-gnu"))


def plus(base, offset):
    total = Value(VIRTUAL, I32, 2)
    total.definition = Instr(G.ADD, [total], [base, immediate(offset)], None)
    return total


def access(op, address, volatile=False):
    made = Instr(op, [], [Q, address], None) if op is G.STORE else Instr(op, [Q], [address], None)
    made.access = Access(4, 4, volatile)
    return made


@pytest.mark.parametrize(
    ("stored", "loaded", "conflicts"),
    [
        (P, plus(P, 4), False),
        (P, plus(P, 3), True),
        (P, plus(P, -3), True),
        (P, plus(Q, 4), True),
        (plus(P, 0x7FFFFFFF), plus(P, -0x80000000), True),
        (A.address(I32), B.address(I32), False),
        (A.address(I32, 4), plus(A.address(I32), 4), True),
        (A.address(I32, 4), A.address(I32, 8), False),
        (A.address(I32), X, False),
        (A.address(I32), P, True),
        (DYNAMIC.address(I32), DYNAMIC.address(I32, 4), True),
        (X, X.but(offset=4), False),
        (X, Y.but(offset=4), True),
    ],
)
def test_a_load_passes_a_store_only_to_another_place(target, stored, loaded, conflicts):
    assert conflict_in_memory(access(G.STORE, stored), access(G.LOAD, loaded), target) == conflicts
    assert not conflict_in_memory(access(G.LOAD, stored), access(G.LOAD, loaded), target)
    assert conflict_in_memory(access(G.LOAD, stored, volatile=True), access(G.LOAD, loaded), target)


def test_a_write_to_the_stack_pointer_orders_memory(target):
    assert changes_memory(Instr(G.COPY, [target.stack_pointer], [P], None), target)
    assert not changes_memory(Instr(G.COPY, [P], [target.stack_pointer], None), target)


@pytest.mark.parametrize(("offset", "is_apart"), [(8, True), (4, False)])
def test_loads_pair_across_a_store(offset, is_apart):
    body = f"""
        %second = getelementptr i8, ptr %p, i32 4
        %other = getelementptr i8, ptr %q, i32 {offset}
        %a = load i32, ptr %p
        store i32 %v, ptr %other
        %b = load i32, ptr %second
        %r = udiv i32 %b, %a
        ret i32 %r"""
    signature = "i32 @f(i32 %u, i32 %w, ptr %p, i32 %v, ptr %q)"
    assert bool(re.search("ldrd|ldm", code(THUMB, signature, body.replace("%q", "%p")))) == is_apart
    assert not re.search("ldrd|ldm", code(THUMB, signature, body))


@pytest.mark.parametrize(("offset", "is_apart"), [(4, True), (0, False)])
def test_a_store_passes_a_load_into_a_delay_slot(offset, is_apart):
    body = f"""
        %other = getelementptr i8, ptr %p, i32 {offset}
        store i32 0, ptr %other
        %to = load ptr, ptr %p
        tail call void %to(ptr %p)
        ret void"""
    assert bool(re.search(r"jr \$25; sw", code(MIPS, "void @f(ptr %p) local_unnamed_addr", body))) == is_apart
