"""Floating point on bit patterns, for the IR and for machine code alike.

Arithmetic is a set of unknown functions, each standing for what the target computes; which NaN that gives is not
told apart. Signs, classes and comparisons are exact.
"""

import math
from typing import NamedTuple

from backsaw.ir import types
from backsaw.ir.types import Type
from backsaw.prover import ieee
from backsaw.prover.habits import USUAL, Habits
from backsaw.prover.results import OutOfScope
from backsaw.prover.terms import FALSE, Term, any_of, binary, choose, concat, constant, intern

TYPES = {16: types.F16, 32: types.F32, 64: types.F64, 128: types.F128}
_ROUNDINGS = {name: name for name in ieee.INTEGRAL} | {"nearbyint": "rint", "roundeven": "rint"}
_PREDICATES = {"eq": "e", "gt": "g", "ge": "ge", "lt": "l", "le": "le", "ne": "lg", "rd": "leg", "no": ""}


class Relation(NamedTuple):
    """Exactly one holds."""

    less: Term
    equal: Term
    greater: Term
    unordered: Term


def apply(name: str, bits: int, *operands: Term) -> Term:
    is_known = all(each.is_constant for each in operands)
    if is_known and (number := ieee.folded(name, bits, operands)) is not None:
        return constant(number, bits)
    return intern("apply", bits, operands, name=name)


def number(value: int, bits: int) -> Term:
    return constant(ieee.pattern_of(value, bits), bits)


def _magnitude(a: Term) -> Term:
    return a.zext(a.bits - 1)


def negate(a: Term) -> Term:
    return concat(~a.bit(-1), _magnitude(a))


def absolute(a: Term) -> Term:
    return concat(FALSE, _magnitude(a))


def copy_sign(a: Term, b: Term) -> Term:
    return concat(b.bit(-1), _magnitude(a))


def add(a: Term, b: Term) -> Term:
    return apply("fadd", a.bits, a, b)


def subtract(a: Term, b: Term) -> Term:
    return add(a, negate(b))


def multiply(a: Term, b: Term) -> Term:
    two = number(2, a.bits)
    return add(a, a) if b is two else add(b, b) if a is two else apply("fmul", a.bits, a, b)


def divide(a: Term, b: Term) -> Term:
    divisor = ieee.value_of(b.number, b.bits) if b.is_constant else None
    if divisor and ieee.value_of(inverse := ieee.pattern_of(1 / divisor, b.bits), b.bits) == 1 / divisor:
        return multiply(a, constant(inverse, b.bits))
    return apply("fdiv", a.bits, a, b)


def remainder(a: Term, b: Term) -> Term:
    return apply("frem", a.bits, a, b)


def fused(a: Term, b: Term, addend: Term) -> Term:
    return apply("fma", a.bits, a, b, addend)


def square_root(a: Term) -> Term:
    return apply("sqrt", a.bits, a)


def minimum(a: Term, b: Term) -> Term:
    return apply("minnum", a.bits, a, b)


def maximum(a: Term, b: Term) -> Term:
    return apply("maxnum", a.bits, a, b)


def integral(rounding: str, a: Term) -> Term:
    """`rounding` is floor, ceil, trunc, rint or round."""
    return apply(rounding, a.bits, a)


def resize(a: Term, bits: int) -> Term:
    """The sign stays outside an extension, so a change of sign may come before it or after."""
    if bits > a.bits:
        return concat(a.bit(-1), apply("fpext", bits - 1, _magnitude(a)))
    return a if bits == a.bits else apply("fptrunc", bits, a)


def _single(name: str, a: Term) -> Term:
    size = _magnitude(a)
    return concat(
        a.bit(-1), size.operands[0] if size.name == "fpext" and size.operands[0].bits == 31 else apply(name, 31, size)
    )


def single_stored(a: Term) -> Term:
    """Undoes an extension to 64 bits. Of any other double it makes whatever the target's store does."""
    return _single("single stored", a)


def single_operand(a: Term) -> Term:
    """Likewise for an operand of arithmetic on singles, which for any other double has no defined result."""
    return _single("single operand", a)


def from_integer(x: Term, is_signed: bool, bits: int) -> Term:
    if x.bits > 128:
        raise OutOfScope("a conversion from more than 128 bits is out of scope")
    width = 65 if x.bits <= 64 else 129
    return apply("itofp", bits, x.sext(width) if is_signed else x.zext(width))


def _less(op: str, a: Term, b: Term) -> Term:
    """An ordinary comparison. Its name asks that it stay in one piece, as no machine does it a word at a time."""
    return binary(op, a, b) if a is b or (a.is_constant and b.is_constant) else intern(op, 1, (a, b), name="whole")


def from_integer_towards(rounding: str, x: Term, is_signed: bool, bits: int) -> Term:
    """Rounding in the direction that `integral` has for this name."""
    if rounding == "rint":
        return from_integer(x, is_signed, bits)
    return apply(f"itofp {rounding}", bits, x.sext(65) if is_signed else x.zext(65))


def fits(a: Term, is_signed: bool, bits: int) -> Term:
    """Whether an integer of that kind holds it, once it is rounded towards zero."""
    beyond = ((1 << bits - 1) + 1, 1 << bits - 1) if is_signed else (1, 1 << bits)
    below, above = (constant(ieee.pattern_of(each, a.bits, rounding=math.ceil), a.bits) for each in beyond)
    return _less("ult", absolute(a), choose(a.bit(-1), below, above))


def to_integer(a: Term, is_signed: bool, bits: int) -> Term:
    """Towards zero. What does not fit gives whatever the target makes of it."""
    if bits > 128:
        raise OutOfScope("a conversion to more than 128 bits is out of scope")
    misfit = intern("apply", bits, (a,), name=f"misfit {'signed' if is_signed else 'unsigned'}")
    return choose(fits(a, is_signed, bits), apply("fptoi", 64 if bits <= 64 else 128, a).zext(bits), misfit)


def to_integer_towards(rounding: str, a: Term, is_signed: bool, bits: int) -> Term:
    return to_integer(a if rounding == "trunc" else integral(rounding, a), is_signed, bits)


def is_nan(a: Term) -> Term:
    return _less("ult", constant(ieee.infinity(a.bits), a.bits), absolute(a))


def compare(a: Term, b: Term) -> Relation:
    """The four exclude each other whatever the two comparisons of keys give, so no reasoning on order is needed."""
    x, y = (choose(each.bit(-1), -absolute(each), absolute(each)) for each in (a, b))
    below, above, unordered = _less("slt", x, y), _less("slt", y, x), is_nan(a) | is_nan(b)
    return Relation(below & ~above & ~unordered, ~(below ^ above) & ~unordered, above & ~below & ~unordered, unordered)


def holds(predicate: str, a: Term, b: Term) -> Term:
    """One of fcmp's."""
    if predicate in ("true", "false"):
        return constant(predicate == "true", 1)
    wanted = _PREDICATES[predicate[1:]] + "u" * (predicate[0] == "u")
    return any_of(case for letter, case in zip("legu", compare(a, b), strict=True) if letter in wanted)


def classes(a: Term) -> list[Term]:
    """In the order of llvm.is.fpclass's bits: the signalling and the quiet NaNs, then from minus infinity upwards."""
    size, width, top = absolute(a), ieee.FRACTION_BITS[a.bits], ieee.infinity(a.bits)
    is_small, is_quiet = size.ult(1 << width), a.bit(width - 1)
    kinds = [size.eq(0), is_small & ~size.eq(0), size.ult(top) & ~is_small, size.eq(top)]
    negative, positive = [a.bit(-1) & kind for kind in kinds], [~a.bit(-1) & kind for kind in kinds]
    return [is_nan(a) & ~is_quiet, is_nan(a) & is_quiet, *reversed(negative), *positive]


def _require_ieee(*given: Type) -> None:
    for type in given:
        if type.kind != types.INTEGER and type not in TYPES.values():
            raise OutOfScope(f"the type {type.name} is out of scope")


_ARITHMETIC = {"fadd": add, "fsub": subtract, "fmul": multiply, "fdiv": divide, "frem": remainder}
OPCODES = frozenset({*_ARITHMETIC, "fneg", "fcmp", "fptosi", "fptoui", "sitofp", "uitofp", "fpext", "fptrunc"})


def _held(a: Term, habits: Habits) -> Term:
    return resize(a, 64) if habits.widens_singles and a.bits == 32 else a


def _converted(a: Term, is_signed: bool, bits: int, habits: Habits) -> Term:
    """Its low bits are right wherever the number fits."""
    if is_signed or bits > 32 or habits.unsigned_words == "direct":
        return to_integer(_held(a, habits), is_signed, max(bits, 32))
    if bits < 32:
        return to_integer(_held(a, habits), True, 32)
    if habits.unsigned_words != "biased":
        return to_integer(_held(a, habits), habits.unsigned_words == "long", 64)
    bias = number(1 << 31, a.bits)
    is_large = holds("oge", _held(a, habits), _held(bias, habits))
    reduced = choose(is_large, _held(subtract(a, bias), habits), _held(a, habits))
    return to_integer(reduced, True, 32) ^ is_large.zext(32) << 31


def _rounded(rounding: str, a: Term, habits: Habits) -> Term:
    if not habits.rounds_through_integers or a.bits not in (32, 64):
        return integral(rounding, a)
    whole = from_integer_towards(rounding, to_integer_towards(rounding, a, True, a.bits), True, a.bits)
    has_fraction = holds("olt", absolute(a), number(1 << ieee.FRACTION_BITS[a.bits], a.bits))
    return choose(has_fraction, copy_sign(whole, a), a)


def operate(
    opcode: str, variant: str, operands: list[Term], source: Type, result: Type, habits: Habits = USUAL
) -> tuple[Term, Term]:
    """The value of one of `OPCODES`, and when it is poison. `source` is the type of its first operand."""
    _require_ieee(source, result)
    a = operands[0]
    if opcode in ("fptosi", "fptoui"):
        is_signed = opcode == "fptosi"
        return _converted(a, is_signed, result.bits, habits).zext(result.bits), ~fits(
            _held(a, habits), is_signed, result.bits
        )
    if opcode in ("sitofp", "uitofp"):
        return from_integer(a, opcode == "sitofp", result.bits), FALSE
    if opcode == "fcmp":
        return holds(variant, *(_held(each, habits) for each in operands)), FALSE
    if opcode in _ARITHMETIC:
        return _ARITHMETIC[opcode](*operands), FALSE
    return negate(a) if opcode == "fneg" else resize(a, result.bits), FALSE


def intrinsic(name: str, operands: list[Term], result: Type, habits: Habits = USUAL) -> Term | None:
    """For is.fpclass the caller must see to it that the operand's type is IEEE's."""
    if name == "is.fpclass" and operands[0].bits in TYPES and operands[1].is_constant:
        return any_of(each for bit, each in enumerate(classes(operands[0])) if operands[1].number >> bit & 1)
    if result not in TYPES.values():
        return None
    if name in _ROUNDINGS:
        return _rounded(_ROUNDINGS[name], operands[0], habits)
    if name == "fmuladd" and not habits.fuses:
        return add(multiply(*operands[:2]), operands[2])
    if name in ("fma", "fmuladd"):
        return fused(*operands)
    if unary := {"fabs": absolute, "sqrt": square_root}.get(name):
        return unary(*operands)
    binary = {"copysign": copy_sign, "minnum": minimum, "maxnum": maximum}.get(name)
    return binary(*operands) if binary else None
