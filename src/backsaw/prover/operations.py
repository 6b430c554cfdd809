"""The meaning of LLVM's integer operations, after the Language Reference. Each gives a value, and when it is poison."""

from collections.abc import Callable

from backsaw.ir import code
from backsaw.prover import terms
from backsaw.prover.terms import FALSE, Term, binary, choose, constant

Binary = Callable[[Term, Term], Term]

PREDICATES: dict[str, Binary] = {
    "eq": Term.eq,
    "ne": lambda a, b: ~a.eq(b),
    "ult": Term.ult,
    "slt": Term.slt,
    "ugt": lambda a, b: b.ult(a),
    "sgt": lambda a, b: b.slt(a),
    "ule": lambda a, b: ~b.ult(a),
    "sle": lambda a, b: ~b.slt(a),
    "uge": lambda a, b: ~a.ult(b),
    "sge": lambda a, b: ~a.slt(b),
}

# The new value of an atomicrmw, from the old and the operand.
UPDATES: dict[str, Binary] = {
    "xchg": lambda _, b: b,
    "add": Term.__add__,
    "sub": Term.__sub__,
    "and": Term.__and__,
    "nand": lambda a, b: ~(a & b),
    "or": Term.__or__,
    "xor": Term.__xor__,
    "min": lambda a, b: choose(a.slt(b), a, b),
    "max": lambda a, b: choose(a.slt(b), b, a),
    "umin": lambda a, b: choose(a.ult(b), a, b),
    "umax": lambda a, b: choose(a.ult(b), b, a),
    "uinc_wrap": lambda a, b: choose(a.ult(b), a + 1, constant(0, a.bits)),
    "udec_wrap": lambda a, b: choose(a.eq(0) | b.ult(a), b, a - 1),
    "usub_cond": lambda a, b: choose(a.ult(b), a, a - b),
    "usub_sat": lambda a, b: choose(a.ult(b), constant(0, a.bits), a - b),
}


def _overflows(op: str, is_signed: bool, a: Term, b: Term) -> Term:
    extend = Term.sext if is_signed else Term.zext
    if op == "shl":
        return ~binary("ashr" if is_signed else "lshr", a << b, b).eq(a)
    bits = 2 * a.bits if op == "mul" else a.bits + 1
    exact = binary(op, extend(a, bits), extend(b, bits))
    return ~exact.eq(extend(exact.zext(a.bits), bits))


def _shifts_too_far(count: Term) -> Term:
    return ~count.ult(count.bits)


def arithmetic(op: str, flags: int, a: Term, b: Term) -> tuple[Term, Term]:
    result = binary(op, a, b)
    poison = _shifts_too_far(b) if op in ("shl", "lshr", "ashr") else FALSE
    if flags & code.NSW:
        poison |= _overflows(op, True, a, b)
    if flags & code.NUW:
        poison |= _overflows(op, False, a, b)
    if flags & code.EXACT:
        poison |= ~binary(op[0] + "rem", a, b).eq(0) if op.endswith("div") else ~(result << b).eq(a)
    if flags & code.DISJOINT:
        poison |= ~(a & b).eq(0)
    return result, poison


def cast(op: str, flags: int, a: Term, bits: int) -> tuple[Term, Term]:
    result, poison = a.sext(bits) if op == "sext" else a.zext(bits), FALSE
    if flags & code.NNEG:
        poison |= a.bit(-1)
    if flags & code.NSW:
        poison |= ~result.sext(a.bits).eq(a)
    if flags & code.NUW:
        poison |= ~result.zext(a.bits).eq(a)
    return result, poison


def _saturated(op: str, is_signed: bool, a: Term, b: Term) -> Term:
    limit = constant(0 if op == "sub" else -1, a.bits)
    if is_signed:
        limit = a.bit(-1).sext(a.bits) ^ (1 << a.bits - 1) - 1
    return choose(_overflows(op, is_signed, a, b), limit, binary(op, a, b))


def _funnel(name: str, a: Term, b: Term, count: Term) -> Term:
    bits = a.bits
    count = (binary("urem", count, bits) if bits & bits - 1 else count & bits - 1).zext(2 * bits)
    both = terms.concat(a, b)
    return (both << count).extract(bits, bits) if name == "fshl" else (both >> count).zext(bits)


_TOTAL: dict[str, Callable[..., Term]] = {
    "bswap": lambda a: terms.reverse(a, 8),
    "bitreverse": lambda a: terms.reverse(a, 1),
    "ctpop": terms.count_ones,
    "smin": UPDATES["min"],
    "smax": UPDATES["max"],
    "umin": UPDATES["umin"],
    "umax": UPDATES["umax"],
    "expect": lambda a, _: a,
    "ptrmask": Term.__and__,
}


def intrinsic(name: str, operands: list[Term], bits: int) -> tuple[list[Term], Term] | None:
    """The fields of the result, which is `bits` wide if it has but one."""
    a, b = operands[0], operands[-1]
    is_signed, (op, _, form) = name[0] == "s", name[1:].partition(".")
    if name in _TOTAL:
        return [_TOTAL[name](*operands)], FALSE
    if name in ("ctlz", "cttz"):
        return [terms.leading_zeros(a) if name == "ctlz" else terms.trailing_zeros(a)], b & a.eq(0)
    if name == "abs":
        return [choose(a.bit(-1), -a, a)], b & a.eq(1 << a.bits - 1)
    if name in ("fshl", "fshr"):
        return [_funnel(name, *operands)], FALSE
    if name in ("scmp", "ucmp"):
        less = PREDICATES[name[0] + "lt"]
        return [less(b, a).zext(bits) - less(a, b).zext(bits)], FALSE
    if form == "with.overflow":
        return [binary(op, a, b), _overflows(op, is_signed, a, b)], FALSE
    if form == "sat" and op in ("add", "sub", "shl"):
        return [_saturated(op, is_signed, a, b)], _shifts_too_far(b) if op == "shl" else FALSE
    return None
