"""Tests of integers, and the branches, selects and booleans that read the flags."""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.ops import Field, Tree
from backsaw.select import common
from backsaw.select.bundles import bundle
from backsaw.select.guards import derived, has_one_use, within
from backsaw.select.matcher import Match
from backsaw.select.patterns import Patterns, boolean, memory, on, tested, variable, w, x, y, z
from backsaw.select.sequences import sequence
from backsaw.stdlib import partial
from backsaw.targets.x86 import fields as F
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.instructions import Accesses, Integers, L, Q

UNSIGNED = {G.EQ: F.EQUAL, G.ULT: F.BELOW, G.UGT: F.ABOVE}
SIGNED = {G.EQ: F.EQUAL, G.SLT: F.LESS, G.SGT: F.GREATER}

_result = F.LONG.reg
BOOLEANS = [
    sequence(op.name + "l", [_result], [], op(_result), X.ZERO_EXTENSIONS[8][0](_result, _result)) for op in X.SET
]


def declare(p: Patterns) -> None:
    for i in (L, Q):
        _tests(p, i, X.ACCESSES[i.width.size])
        _bit_tests(p, i, X.ACCESSES[i.width.size])
        p.select(G.SELECT(x, y, z).of(i.type), on(x, partial(_choose, i)))
        _carries(p, i)
        common.select_by_each(p, i.type)
    _short_tests(p)
    for size in (1, 2):
        _narrow_tests(p, X.ACCESSES[size])
    _masks(p)
    for generic, condition in [(G.SLT_PAIR, F.LESS), (G.ULT_PAIR, F.BELOW)]:
        p.test(generic(x, y, z, w), condition, bundle(X.ACCESSES[8].cmp(x, z), Q.arithmetic["sbb"].register(y, w)))

    p.select(G.BRANCH(x), on(x, lambda condition: X.JUMPS[condition]()))
    p.select(boolean(x), on(x, lambda condition: BOOLEANS[condition]()))
    p.select(boolean(x).low_bits(8), on(x, lambda condition: X.SET[condition]()))
    p.select(G.XOR(tested.where(has_one_use), 1), on(tested, lambda condition: BOOLEANS[condition ^ 1]()))


def _carries(p: Patterns, i: Integers) -> None:
    """A sum takes the answer of a test from the carry, or else is made beforehand and chosen."""
    add, subtract, total = i.arithmetic["adc"].immediate, i.arithmetic["sbb"].immediate, variable(x)

    def reader(step: int, condition: int) -> Tree:
        if condition >> 1 != F.BELOW >> 1:
            return i.cmov[condition](i.sum_immediate(x, step), x)
        return (add if step > 0 else subtract)(x, 0) if condition == F.BELOW else (subtract if step > 0 else add)(x, -1)

    answer = tested if i is Q else G.TRUNC(tested).even_if_shared()
    for source, step in [(G.ADD(total, answer), 1), (G.SUB(total, answer), -1), (G.ADD(total, G.SUB(0, answer)), -1)]:
        p.select(source.of(i.type), on(tested, partial(reader, step)), _is_carry_or_unchained)


def _is_carry_or_unchained(match: Match) -> bool:
    """A choice takes longer than a sum, which shows where a loop accumulates."""
    test, before = match[tested].definition, match[x].definition
    assert test is not None
    return test.op in (G.ULT, G.UGE) or before is None or before.op not in (G.PHI, G.ADD, G.SUB)


def _short_tests(p: Patterns) -> None:
    """Doublewords that fit in words are compared without a prefix."""
    forms, fits = X.ACCESSES[4], within(signed=32)
    first = x.of(Q.type).where(fits)
    for generic, condition in (UNSIGNED | SIGNED).items():
        p.test(generic(first, variable(y).where(fits)), condition, forms.cmp(x, y))
        p.test(generic(first, F.simm32), condition, forms.cmp_immediate(x, F.simm32))
    _zero_tests(p, first, forms)


def _zero_tests(p: Patterns, value: object, forms: Accesses) -> None:
    for generic, number, condition in [(G.EQ, 0, F.EQUAL), (G.SLT, 0, F.SIGN), (G.SLT, 1, F.GREATER ^ 1)]:
        p.test(generic(value, number), condition, forms.test_zero(x, 0))


def _choose(i: Integers, condition: int) -> Tree:
    return i.cmov[condition](y, z)


def _tests(p: Patterns, i: Integers, forms: Accesses) -> None:
    first, imm, loaded = x.of(i.type), i.width.imm, G.LOAD(memory).of(i.type)
    for generic, condition in (UNSIGNED | SIGNED).items():
        p.test(generic(first, y), condition, forms.cmp(x, y))
        p.test(generic(first, imm), condition, forms.cmp_immediate(x, imm))
        p.test(generic(variable(first), loaded), condition, forms.cmp_memory(x, memory))
        p.test(generic(loaded, imm), condition, forms.memory_cmp_immediate(imm, memory))
    _zero_tests(p, first, forms)
    # The overflow of a sum shows when it is taken back. late.flags then lets the `add` itself set the flags.
    for second, op in [(y, forms.cmp), (imm, forms.cmp_immediate)]:
        for generic, condition in [(G.SADDO, F.OVERFLOW), (G.UADDO, F.BELOW)]:
            p.test(generic(first, second).second(z), condition, op(z, second))
        for generic, condition in [(G.SSUBO, F.OVERFLOW), (G.USUBO, F.BELOW)]:
            p.test(generic(first, second).second(z), condition, op(x, second))


def _bit_tests(p: Patterns, i: Integers, forms: Accesses) -> None:
    type, imm = i.type, i.width.imm
    p.test(G.EQ(G.AND(x, y).of(type), 0), F.EQUAL, forms.test(x, y))
    p.test(G.EQ(G.AND(variable(x), G.LOAD(memory)).of(type), 0), F.EQUAL, forms.test_memory(x, memory))
    p.test(G.EQ(G.AND(x, imm).of(type), 0), F.EQUAL, forms.test_immediate(x, imm))
    p.test(G.EQ(G.AND(G.LOAD(memory), imm).of(type), 0), F.EQUAL, forms.memory_test(imm, memory))
    p.test(G.NE(G.AND(G.LSHR(x, variable(y)), 1).of(type), 0), F.BELOW, i.bt(x, y))
    p.test(G.NE(G.AND(x, G.SHL(1, y)).of(type), 0), F.BELOW, i.bt(x, y))


def _masks(p: Patterns) -> None:
    """Only the bytes that a mask covers are tested."""
    for size in (4, 1):
        mask = Field("mask", low=0, high=(1 << 8 * size) - 1)
        p.test(G.EQ(G.AND(x, mask), 0), F.EQUAL, X.ACCESSES[size].test_immediate(x, mask))
    for load in (G.LOAD, G.ZEXTLOAD):
        p.test(G.EQ(G.AND(load(memory), mask), 0), F.EQUAL, X.ACCESSES[1].memory_test(mask, memory))
    bit = Field("bit", low=1 << 32, accepts=is_power_of_two)
    p.test(G.NE(G.AND(x, bit), 0), F.BELOW, X.BT_IMMEDIATE(x, derived(bit, lambda n: n.bit_length() - 1)))


def _narrow_tests(p: Patterns, forms: Accesses) -> None:
    """Bytes and halfwords are compared as they are, without their extensions."""
    size, bits = forms.width.size, forms.width.bits
    # An immediate of two bytes would stall the decoder.
    unsigned, signed = Field("unsigned", low=0, high=255 if size == 1 else 127), Field("signed", low=-128, high=127)
    for conditions, number, load, extend, operand, is_narrow in [
        (UNSIGNED, unsigned, G.ZEXTLOAD, G.AND, (1 << bits) - 1, within(unsigned=bits)),
        (SIGNED, signed, G.SEXTLOAD, G.SEXT_INREG, bits, within(signed=bits)),
    ]:
        loaded, extended = load(memory).sized(size), extend(x, operand).even_if_shared()
        narrow = variable(y).where(is_narrow)
        for generic, condition in conditions.items():
            p.test(generic(extended, narrow), condition, forms.cmp(x, y))
            p.test(generic(extended, loaded), condition, forms.cmp_memory(x, memory))
            p.test(generic(narrow, loaded), condition, forms.cmp_memory(y, memory))
            p.test(generic(extend(x, operand), number), condition, forms.cmp_immediate(x, number))
            p.test(generic(loaded, number), condition, forms.memory_cmp_immediate(number, memory))
    _zero_tests(p, G.SEXT_INREG(x, bits), forms)
    p.test(G.EQ(G.AND(x, (1 << bits) - 1), 0), F.EQUAL, forms.test_zero(x, 0))
