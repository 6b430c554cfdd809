"""What the prover takes for equal in floating point is equal under IEEE 754."""

import random

import pytest

from backsaw.ir import types
from backsaw.prover import floats, ieee, terms
from backsaw.prover.habits import Habits
from backsaw.prover.normal.samples import Sample
from backsaw.prover.terms import choose, concat, constant, variable
from tests.prover.test_conventions import assert_proved
from tests.prover.test_normal_forms import new_forms
from tests.prover.test_semantics import Unspecified, evaluate, interesting_float
from tests.prover.tools import backsaw_object, interesting, llc

X, A, B = variable("x", 32), variable("a", 32), variable("b", 32)
C = X.bit(0)
ONE, ZERO = floats.number(1, 32), floats.number(0, 32)


def wide(a):
    return floats.resize(a, 64)


def unbiased(x, bias):
    return floats.subtract(concat(constant(0x43300000, 32), x), floats.number(bias, 64))


# The IR's value, the machine's, and whether they are equal.
PAIRS = [
    (floats.from_integer(X, False, 64), unbiased(X, 1 << 52), True),
    (floats.from_integer(X, True, 64), unbiased(X ^ 1 << 31, (1 << 52) + (1 << 31)), True),
    (floats.from_integer(X, True, 64), unbiased(X, (1 << 52) + (1 << 31)), False),
    (floats.from_integer(X, True, 32), floats.resize(floats.from_integer(X, True, 64), 32), True),
    (
        floats.from_integer(concat(X, A), True, 32),
        floats.resize(floats.from_integer(concat(X, A), True, 64), 32),
        False,
    ),
    (wide(floats.integral("floor", A)), floats.integral("floor", wide(A)), True),
    (wide(choose(C, floats.negate(A), B)), choose(C, floats.negate(wide(A)), wide(B)), True),
    (choose(C, A, ONE), floats.single_stored(choose(C, wide(A), wide(ONE))), True),
    (choose(C, ZERO, ONE), floats.single_operand(choose(C, wide(ZERO), wide(ONE))), True),
    (floats.resize(concat(A, B), 32), floats.single_stored(concat(A, B)), False),
    (floats.divide(A, floats.number(4, 32)), floats.multiply(constant(0x3E800000, 32), A), True),
    (floats.divide(A, floats.number(3, 32)), floats.multiply(constant(0x3EAAAAAB, 32), A), False),
]


class Exact(Sample):
    def _compute(self, node):
        if node.op != "apply":
            return super()._compute(node)
        value = ieee.folded(node.name, node.bits, tuple(constant(self.value(x), x.bits) for x in node.operands))
        if value is None:
            raise Unspecified
        return value


@pytest.mark.parametrize(("ir", "machine", "are_equal"), PAIRS)
def test_identities(ir, machine, are_equal):
    rng, forms, compared = random.Random(0), new_forms(32), 0
    assert (forms.of(ir) is forms.of(machine)) == are_equal
    for _ in range(40 * are_equal):
        known = {X: interesting(rng, 32), A: interesting_float(rng, 32), B: interesting_float(rng, 32)}
        sample = Exact(0, True)
        for term, value in known.items():
            sample.fix(forms.of(term), value)
        try:
            assert evaluate(ir, known) == evaluate(machine, known) == sample.value(forms.of(ir))
        except Unspecified:
            continue
        compared += 1
    assert compared >= 20 * are_equal


@pytest.mark.parametrize("habit", ["biased", "long", "unsigned long"])
@pytest.mark.parametrize("widens", [False, True])
def test_habits_change_no_conversion(habit, widens):
    rng, habits = random.Random(habit), Habits(True, widens, habit)
    for source in (types.F32, types.F64):
        for result in (types.I8, types.I32):
            for _ in range(100):
                a = [terms.constant(interesting_float(rng, source.bits), source.bits)]
                value, poison = floats.operate("fptoui", "", a, source, result)
                if poison is terms.FALSE:
                    assert floats.operate("fptoui", "", a, source, result, habits) == (value, poison)


@pytest.mark.parametrize("name", ["floor", "ceil", "trunc", "rint", "round"])
def test_rounding_through_integers(name):
    rng, habits = random.Random(name), Habits(rounds_through_integers=True)
    for type in (types.F32, types.F64) * 50:
        a = [terms.constant(interesting_float(rng, type.bits), type.bits)]
        direct = floats.intrinsic(name, a, type)
        assert floats.intrinsic(name, a, type, habits) is (direct if direct.is_constant else a[0])
    ir = f"define double @f(double %a) {{\n %r = call double @llvm.{name}.f64(double %a)\n ret double %r\n}}"
    assert_proved(ir, llc("riscv64", ir, "-target-abi=lp64d"))
    assert_proved(ir, backsaw_object("riscv64", ir, 2))
