"""Strict floating point: operations that read the rounding mode and raise exceptions, exactly where they stand.

Each becomes ordinary operations between a PIN of every source and a PIN of the result. So no pass can fold, merge,
fuse, move or delete them, and none needs to know. Where the usual expansion would round to nearest or raise the wrong
exceptions, another takes its place.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.errors import Unsupported
from backsaw.ir.types import DOUBLE_DOUBLE, F16, F32, F64, I32, I64, INTEGER, Type
from backsaw.legalize import floats, machine_state, rounding, soft
from backsaw.legalize.formats import format_of, is_short
from backsaw.legalize.rounding import pin
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import COMPARES, Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

_ALWAYS_QUIET: Final = frozenset([G.FOEQ, G.FUNE, G.FORD, G.FUNO])
_EXTREMES: Final = frozenset([G.FMINNUM, G.FMAXNUM, G.FMINIMUM, G.FMAXIMUM])


def perform(b: Legalizer, instr: Instr) -> Value:
    """`detail` names a generic operation or a routine of libm; a comparison may be followed by " signals"."""
    name, _, signals = str(instr.detail).partition(" ")
    op, type = G.BY_NAME.get(name, G.FMATH), instr.result.type
    args = [pin(b, arg) for arg in instr.args]
    args = [_widened(b, arg) if is_short(arg.type) else arg for arg in args]
    if op.flags & COMPARES:
        compare = _compare_signalling if signals else _compare_quietly
        return b.known_boolean(pin(b, compare(b, op, args[0], args[1])))
    if not is_short(type):
        return pin(b, _compute(b, op, name, type, args, instr.args[0].type))
    if op is G.FPTRUNC:
        wide = args[0]
    elif op is G.FMA or op is G.FMULADD:
        wide = floats.short_multiply_add(b, args[0], args[1], args[2])
    elif op is G.SITOFP or op is G.UITOFP:
        wide = _from_integer(b, op, args[0], F32) if type is F16 else _double_rounded_to_odd(b, op, args[0])
    else:
        wide = _compute(b, op, name, F32, args, type)
    return pin(b, rounding.truncate(b, pin(b, wide), type, machine_state.rounding_mode(b), True))


def truncate_in_mode(b: Legalizer, instr: Instr) -> Value:
    return rounding.truncate(b, instr.args[0], instr.result.type, instr.args[1], False)


def _widened(b: Legalizer, x: Value) -> Value:
    """Raises nothing, and leaves a signalling NaN to the operation."""
    return soft.extend_half(b, x, False) if x.type is F16 else b.convert(G.FPEXT, x, F32)


def _compute(b: Legalizer, op: Op, name: str, type: Type, args: list[Value], source: Type) -> Value:
    x = args[0]
    if op is G.FPEXT:
        return _extend(b, x, type, source)
    if op is G.FPTRUNC and x.type is DOUBLE_DOUBLE and type is F64:
        greater, lesser = b.lanes(x)
        return b.select(b.binary(G.FOEQ, lesser, 0), greater, b.binary(G.FADD, greater, lesser))
    if op is G.FPTOSI or op is G.FPTOUI:
        return _to_integer(b, op, x, type)
    if op is G.SITOFP or op is G.UITOFP:
        return _from_integer(b, op, x, type)
    if op in _EXTREMES:
        return _extreme(b, op, x, args[1])
    if name == "roundeven":  # the runtime is asked for nearbyint
        mode = machine_state.rounding_mode(b)
        machine_state.set_rounding_mode(b, b.constant(I32, machine_state.NEAREST))
        result = pin(b, b.build(op, type, [pin(b, x)], None, name))
        machine_state.set_rounding_mode(b, mode)
        return result
    return b.build(op, type, args, None, name if op is G.FMATH else None)


def _extend(b: Legalizer, x: Value, type: Type, source: Type) -> Value:
    """Where only bits move, a product with one quiets a signalling NaN."""
    moves_bits = is_short(source) or type is DOUBLE_DOUBLE or b.rules.holds_floats_as_doubles
    if moves_bits and b.has(G.FMUL, x.type):
        x = b.binary(G.FMUL, x, format_of(x.type).power_of_two(0))
    return b.convert(G.FPEXT, x, type)


def _compare_signalling(b: Legalizer, op: Op, x: Value, y: Value) -> Value:
    first, second = (b.lanes(x)[0], b.lanes(y)[0]) if x.type is DOUBLE_DOUBLE else (x, y)
    if b.has(G.FSIGNAL, first.type):
        b.effect(G.FSIGNAL, [first, second])
    elif op in _ALWAYS_QUIET:
        pin(b, b.binary(G.FOLE, first, second))
    return b.binary(op, x, y)


def _compare_quietly(b: Legalizer, op: Op, x: Value, y: Value) -> Value:
    if op in _ALWAYS_QUIET or b.has(G.FSIGNAL, F64 if x.type is DOUBLE_DOUBLE else x.type):
        return b.binary(op, x, y)
    is_unordered = b.binary(G.FUNO, x, y)
    ordered = b.binary(op, _zero_if(b, is_unordered, x), _zero_if(b, is_unordered, y))
    return b.or_(ordered, is_unordered) if op.name.startswith("fu") else b.and_(ordered, b.xor(is_unordered, 1))


def _zero_if(b: Legalizer, condition: Value, x: Value) -> Value:
    return b.select(condition, b.constant(x.type, 0), x)


def _extreme(b: Legalizer, op: Op, x: Value, y: Value) -> Value:
    """No quiet NaN meets a comparison that would signal."""
    is_unordered = b.binary(G.FUNO, x, y)
    ordered = b.binary(op, _zero_if(b, is_unordered, x), _zero_if(b, is_unordered, y))
    if op is G.FMINNUM or op is G.FMAXNUM:
        return b.select(is_unordered, b.select(b.binary(G.FUNO, x, x), y, x), ordered)
    return b.select(is_unordered, b.binary(G.FADD, b.select(is_unordered, x, 0), b.select(is_unordered, y, 0)), ordered)


def _to_integer(b: Legalizer, op: Op, x: Value, type: Type) -> Value:
    is_left_to_runtime = not b.has(G.FADD, x.type) and type.bits <= 2 * b.word.bits
    if b.has(op, type, x.type) or is_left_to_runtime:
        return b.convert(op, x, type)
    return rounding.to_integer(b, x, type, op is G.FPTOSI)


def _from_integer(b: Legalizer, op: Op, x: Value, type: Type) -> Value:
    assert x.type.kind == INTEGER
    if x.type.bits > 2 * b.word.bits:
        raise Unsupported(f"strict floating point cannot convert {x.type} to {type} on this target")
    if b.rules.is_legal(op, type, x.type) and b.has(op, type, x.type):
        return b.convert(op, x, type)
    if not 32 < x.type.bits <= 64 or b.has(G.SITOFP, type, I64) or not b.has(G.FADD, type):
        result = b.convert(op, x, type)
    elif type is F64:
        result = _double_by_halves(b, op, x)
    elif b.has(G.FADD, F64):
        result = b.convert(G.FPTRUNC, _double_rounded_to_odd(b, op, x), type)
    else:
        result = rounding.truncate(b, _double_rounded_to_odd(b, op, x), type, machine_state.rounding_mode(b), True)
    return _zero_if(b, b.binary(G.EQ, x, 0), result)  # rounding downward, a difference of zero is negative


def _double_by_halves(b: Legalizer, op: Op, x: Value) -> Value:
    """Only the sum rounds."""
    whole = b.resize(G.SEXT if op is G.SITOFP else G.ZEXT, x, I64)
    high = b.convert(op, b.zext(b.lshr(whole, 32), I32), F64)
    low = b.convert(G.UITOFP, b.zext(whole, I32), F64)
    return b.binary(G.FADD, b.binary(G.FMUL, high, format_of(F64).power_of_two(32)), low)


def _double_rounded_to_odd(b: Legalizer, op: Op, x: Value) -> Value:
    """Bits that a double would lose are gathered in the last that it keeps, so it converts exactly."""
    if x.type.bits > 64:
        raise Unsupported(f"strict floating point cannot convert {x.type} to bfloat")
    if x.type.bits > 53:
        x = b.resize(G.SEXT if op is G.SITOFP else G.ZEXT, x, I64)
        is_great = b.binary(G.UGE, b.unary(G.ABS, x) if op is G.SITOFP else x, 1 << 53)
        x = b.select(is_great, b.and_(b.or_(x, b.add(b.and_(x, 0x7FF), 0x7FF)), ~0x7FF), x)
    return _from_integer(b, op, x, F64)
