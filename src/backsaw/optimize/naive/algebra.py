"""Identities that a front end leaves unused. Each gives simpler operations, or moves a constant outwards."""

from __future__ import annotations

from typing import Final

from backsaw.ir.types import INTEGER, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.fold import evaluate, is_power_of_two
from backsaw.mir.ops import COMPARES, Op

DEEPEST: Final = 4  # operations that one question looks through


def improve(b: Builder, instr: Instr) -> Value | None:
    op, args, type = instr.op, instr.args, instr.result.type
    x = args[0]
    if x.type.kind != INTEGER or type.kind != INTEGER:
        return None
    if op is G.ZEXT or op is G.SEXT:
        return _extension(b, op, x, type)
    if op is G.TRUNC:
        return _truncation(b, x, type)
    if op is G.SELECT:
        return _selection(b, x, args[1], args[2])
    if len(args) != 2:
        return None
    y = args[1]
    if op.flags & COMPARES:
        return _comparison(b, op, x, y) if y.kind == CONSTANT else None
    if op is G.ADD:
        return _sum(b, instr, x, y)
    if op is G.SUB:
        return _difference(b, x, y)
    if op is G.OR:
        return _rotation(b, x, y) or _rotation(b, y, x)
    if op is G.SDIV or op is G.SREM:
        is_natural = x.unsigned_bits < type.bits and y.unsigned_bits < type.bits
        return b.binary(G.UDIV if op is G.SDIV else G.UREM, x, y) if is_natural else None
    if y.kind != CONSTANT:
        return None
    if op is G.AND:
        return _masking(b, x, y)
    if op is G.LSHR and y.unsigned < type.bits:
        return _right_shift(b, x, y.unsigned)
    if op is G.MUL or (op is G.SHL and y.unsigned < type.bits - 1):
        return _scaling(b, x, y.number if op is G.MUL else 1 << y.unsigned)
    return None


def with_constant(value: Value, op: Op) -> Instr | None:
    """Its definition, if that is `op(something, constant)`."""
    made = value.definition
    return made if made is not None and made.op is op and made.args[1].kind == CONSTANT else None


def possible_bits(value: Value, depth: int = DEEPEST) -> int:
    """A mask of those that may be set."""
    if value.kind == CONSTANT:
        return value.unsigned
    mask, made = (1 << value.unsigned_bits) - 1, value.definition
    if made is None or not depth:
        return mask
    op = made.op
    if op is G.ZEXT or op is G.TRUNC:
        return mask & possible_bits(made.args[0], depth - 1)
    if op is G.AND or op is G.OR:
        left, right = possible_bits(made.args[0], depth - 1), possible_bits(made.args[1], depth - 1)
        return mask & (left & right if op is G.AND else left | right)
    if op is G.SHL and made.args[1].kind == CONSTANT and made.args[1].unsigned < value.type.bits:
        return mask & possible_bits(made.args[0], depth - 1) << made.args[1].unsigned
    return mask


def _for_bits(x: Value, wanted: int) -> Value:
    """A simpler value that has the same `wanted` bits, as when a field is read back after another was inserted."""
    for _ in range(DEEPEST):
        made = x.definition
        if made is None:
            break
        if made.op is G.OR and not possible_bits(made.args[0]) & wanted:
            x = made.args[1]
        elif (made.op is G.OR and not possible_bits(made.args[1]) & wanted) or (
            made.op is G.AND and made.args[1].kind == CONSTANT and not wanted & ~made.args[1].number
        ):
            x = made.args[0]
        else:
            break
    return x


def _masking(b: Builder, x: Value, mask: Value) -> Value | None:
    possible = possible_bits(x)
    if not possible & mask.unsigned:
        return b.constant(x.type, 0)
    if not possible & ~mask.unsigned:
        return x
    simpler = _for_bits(x, mask.unsigned)
    return None if simpler is x else b.and_(simpler, mask)


def _right_shift(b: Builder, x: Value, amount: int) -> Value | None:
    bits = x.type.bits
    left = with_constant(x, G.SHL)
    if left is not None and left.args[1].unsigned == amount and left.args[0].unsigned_bits <= bits - amount:
        return left.args[0]
    simpler = _for_bits(x, (1 << bits) - (1 << amount))
    return None if simpler is x else b.lshr(simpler, amount)


def _truncation(b: Builder, x: Value, type: Type) -> Value | None:
    made = x.definition
    if made is None:
        return None
    if made.op is G.TRUNC or made.op is G.ZEXT or made.op is G.SEXT:
        return b.resize(G.SEXT if made.op is G.SEXT else G.ZEXT, made.args[0], type)
    simpler = _for_bits(x, (1 << type.bits) - 1)
    return None if simpler is x else b.convert(G.TRUNC, simpler, type)


def _extension(b: Builder, op: Op, x: Value, type: Type) -> Value | None:
    made = x.definition
    if made is None:
        return None
    if made.op is G.ZEXT or made.op is op:
        return b.convert(made.op, made.args[0], type)
    if made.op is G.TRUNC and _is_extended(made.args[0], op, x.type.bits):
        return b.resize(op, made.args[0], type)
    if op is G.SEXT and made.detail == G.NO_SIGNED_WRAP and type is b.word and b.function.trusts_wrap_flags:
        is_displaced = made.op is G.ADD and made.args[1].kind == CONSTANT and x.uses <= 1
        if is_displaced or _follows_wide_counter(x, DEEPEST):
            return b.binary(made.op, b.sext(made.args[0], type), b.sext(made.args[1], type))
    return None


def _is_extended(wide: Value, extension: Op, bits: int) -> bool:
    return (wide.signed_bits if extension is G.SEXT else wide.unsigned_bits) <= bits


def _follows_wide_counter(value: Value, depth: int) -> bool:
    made = value.definition
    if made is None:
        return False
    if made.op is G.TRUNC:
        return made.detail == G.COUNTER
    if made.detail != G.NO_SIGNED_WRAP or not depth:
        return False
    return _follows_wide_counter(made.args[0], depth - 1) or _follows_wide_counter(made.args[1], depth - 1)


def _sum(b: Builder, instr: Instr, x: Value, y: Value) -> Value | None:
    """An address brings its constants to the outside, where the access takes them and neighbours share the rest."""
    if instr.detail != G.DERIVED:
        subtracted = x.defined_by(G.SUB)
        return subtracted.args[0] if subtracted is not None and subtracted.args[1] is y else None
    inner = with_constant(y, G.ADD)
    if inner is not None and y.uses <= 1 and _is_near(inner.args[1].number):
        return b.add(_derived(b, x, inner.args[0]), inner.args[1])
    inner = with_constant(x, G.ADD)
    if inner is not None and y.kind != CONSTANT and _is_near(inner.args[1].number) and x.uses <= 1:
        return b.add(_derived(b, inner.args[0], y), inner.args[1])
    return None


def _is_near(offset: int) -> bool:
    return -256 <= offset < 2048


def _derived(b: Builder, base: Value, offset: Value) -> Value:
    return b.apply(G.ADD, b.word, [base, offset], G.DERIVED)


def _difference(b: Builder, x: Value, y: Value) -> Value | None:
    added = x.defined_by(G.ADD)
    if added is not None and (added.args[0] is y or added.args[1] is y):
        return added.args[1] if added.args[0] is y else added.args[0]
    added = with_constant(y, G.ADD)
    if added is not None and x.kind == CONSTANT:
        return b.sub(b.sub(x, added.args[1]), added.args[0])
    return None


def _scaling(b: Builder, x: Value, factor: int) -> Value | None:
    inner = with_constant(x, G.ADD)
    if inner is not None and x.uses <= 1 and x.type is b.word and _is_near(inner.args[1].number * factor):
        return b.add(b.mul(inner.args[0], factor), inner.args[1].number * factor)
    inner = with_constant(x, G.MUL)
    if inner is not None and x.uses <= 1:
        return b.mul(inner.args[0], inner.args[1].number * factor)
    return None


def _rotation(b: Builder, x: Value, y: Value) -> Value | None:
    left, right = with_constant(x, G.SHL), with_constant(y, G.LSHR)
    if left is None or right is None or left.args[0] is not right.args[0]:
        return None
    is_whole = left.args[1].unsigned + right.args[1].unsigned == x.type.bits and is_power_of_two(x.type.bits)
    return b.binary(G.ROTL, left.args[0], left.args[1]) if is_whole else None


def _comparison(b: Builder, op: Op, x: Value, constant: Value) -> Value | None:
    made = x.definition
    if made is None:
        return None
    first = made.args[0] if made.args else x
    if made.op is G.SELECT and made.args[1].kind == CONSTANT and made.args[2].kind == CONSTANT:
        if_true, if_false = evaluate(op, made.args[1], constant), evaluate(op, made.args[2], constant)
        return b.constant(b.word, if_true or 0) if if_true == if_false else first if if_true else b.xor(first, 1)
    if op is not G.EQ and op is not G.NE:
        return None
    if (made.op is G.TRUNC or made.op is G.ZEXT) and first.unsigned_bits == 1 and constant.unsigned <= 1:
        return b.binary(op, first, constant.unsigned)
    if x.uses > 1:
        return None
    if made.op is G.SUB and constant.number == 0:
        return b.binary(op, first, made.args[1])
    remainder = with_constant(x, G.SREM)
    if remainder is not None and constant.number == 0 and is_power_of_two(remainder.args[1].number):
        return b.binary(op, b.and_(first, remainder.args[1].number - 1), 0)
    return None


def _selection(b: Builder, condition: Value, x: Value, y: Value) -> Value | None:
    test = condition.definition
    if test is None or not test.op.flags & COMPARES or test.args[0].type is not x.type:
        return None
    op, (left, right) = test.op, test.args
    if y is left and x is not left:
        op, x, y = G.inverse(op), y, x
    if x is not left or op is G.EQ or op is G.NE:
        return None
    is_less = op is G.SLT or op is G.SLE or op is G.ULT or op is G.ULE
    if y is not right:
        negated = y.defined_by(G.SUB)
        is_negation = negated is not None and negated.args[0].equals(0) and negated.args[1] is x
        return b.unary(G.ABS, x) if is_negation and op is G.SGE and (right.equals(0) or right.equals(1)) else None
    if G.is_signed(op):
        return b.binary(G.SMIN if is_less else G.SMAX, x, y)
    return b.binary(G.UMIN if is_less else G.UMAX, x, y)
