"""Conversions between floats, and between floats and integers: by a wider one, by the runtime, or in integer code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.ir.types import BF16, DOUBLE_DOUBLE, F16, F32, F64, I32, I64, Type, integer
from backsaw.legalize import libcalls, soft
from backsaw.legalize.formats import format_of, is_short
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def _extend(b: Legalizer, instr: Instr) -> Value | list[Value]:
    x, type = instr.args[0], instr.result.type
    if type is DOUBLE_DOUBLE:
        return b.from_lanes([b.convert(G.FPEXT, x, F64), b.constant(F64, 0)], type)
    if not is_short(x.type):
        return libcalls.usual(b, instr)
    if type is not F32:
        return b.convert(G.FPEXT, b.convert(G.FPEXT, x, F32), type)
    return b.bitcast(b.shl(b.anyext(b.as_integer(x), I32), 16), F32) if x.type is BF16 else soft.extend_half(b, x)


def _truncate(b: Legalizer, instr: Instr) -> Value | list[Value]:
    x, type = instr.args[0], instr.result.type
    if x.type is DOUBLE_DOUBLE:
        return b.convert(G.FPTRUNC, b.lanes(x)[0], type)
    return soft.truncate(b, x, type) if is_short(type) else libcalls.usual(b, instr)


def _runtime_width(b: Legalizer, bits: int) -> Type | None:
    """The narrowest integer of at least `bits` that the runtime converts."""
    for type in (I32, I64, integer(2 * b.word.bits)):
        if type.bits >= bits:
            return type
    return None


def _to_integer(b: Legalizer, instr: Instr) -> Value | list[Value]:
    op, x, type = instr.op, instr.args[0], instr.result.type
    if is_short(x.type):
        return b.convert(op, b.convert(G.FPEXT, x, F32), type)
    for wider in (I32, b.word):
        if wider.bits > type.bits and (b.has(op, wider, x.type) or b.has(G.FPTOSI, wider, x.type)):
            return b.convert(G.TRUNC, b.convert(op if b.has(op, wider, x.type) else G.FPTOSI, x, wider), type)
    if op is G.FPTOUI and b.has(G.FPTOSI, type, x.type):
        top = b.constant(x.type, format_of(x.type).power_of_two(type.bits - 1))
        is_great = b.binary(G.FOGE, x, top)
        reduced = b.convert(G.FPTOSI, b.select(is_great, b.binary(G.FSUB, x, top), x), type)
        return b.xor(reduced, b.shl(b.zext(is_great, type), type.bits - 1))
    whole = _runtime_width(b, type.bits)
    if whole is None:
        return soft.to_integer(b, x, type, op is G.FPTOSI)
    return libcalls.usual(b, instr) if whole is type else b.convert(G.TRUNC, b.convert(G.FPTOSI, x, whole), type)


def _to_float(b: Legalizer, instr: Instr) -> Value | list[Value]:
    op, x, type = instr.op, instr.args[0], instr.result.type
    is_signed = op is G.SITOFP
    extension = G.SEXT if is_signed else G.ZEXT
    needed = x.signed_bits if is_signed else x.unsigned_bits
    # A float holds every integer that does not overflow a half.
    if type is F16 or (type is BF16 and needed <= 24):
        return b.convert(G.FPTRUNC, b.convert(op, x, F32), type)
    if type is BF16:
        return soft.from_integer(b, x, type, is_signed)
    for other in (I32, b.word):
        if needed + int(not is_signed) <= other.bits and b.has(G.SITOFP, type, other):
            if other is not x.type or not is_signed:
                return b.convert(G.SITOFP, b.resize(extension, x, other), type)
        elif needed <= other.bits and other is not x.type and b.has(op, type, other):
            return b.convert(op, b.resize(extension, x, other), type)
    if not is_signed and b.has(G.SITOFP, type, x.type):
        return _unsigned_by_signed(b, x, type)
    whole = _runtime_width(b, needed)
    if whole is None:
        return soft.from_integer(b, x, type, is_signed)
    return libcalls.usual(b, instr) if whole is x.type else b.convert(op, b.resize(extension, x, whole), type)


def _unsigned_by_signed(b: Legalizer, x: Value, type: Type) -> Value:
    format = format_of(type)
    is_great = b.binary(G.SLT, x, 0)
    if format.fraction_bits >= x.type.bits:
        signed = b.convert(G.SITOFP, x, type)
        return b.select(is_great, b.binary(G.FADD, signed, format.power_of_two(x.type.bits)), signed)
    # The bit that halving drops must still take part in rounding.
    halved = b.convert(G.SITOFP, b.select(is_great, b.or_(b.lshr(x, 1), b.and_(x, 1)), x), type)
    return b.select(is_great, b.binary(G.FADD, halved, halved), halved)


def _saturate(b: Legalizer, instr: Instr) -> Value:
    x, type = instr.args[0], instr.result.type
    if is_short(x.type):
        x = b.convert(G.FPEXT, x, F32)
    format = format_of(F64 if x.type is DOUBLE_DOUBLE else x.type)
    is_signed = instr.op is G.FPTOSI_SAT
    magnitude_bits = type.bits - int(is_signed)
    limit = format.power_of_two(magnitude_bits)
    plain = b.convert(G.FPTOSI if is_signed else G.FPTOUI, x, type)
    result = b.select(b.binary(G.FOLT, x, limit), plain, (1 << magnitude_bits) - 1)
    if not is_signed:
        return b.select(b.binary(G.FOGT, x, 0), result, 0)
    result = b.select(b.binary(G.FOGT, x, format.sign | limit), result, 1 << magnitude_bits)
    return b.select(b.binary(G.FOEQ, x, x), result, 0)


REWRITES: Final[dict[Op, Rewrite]] = {
    G.FPEXT: _extend,
    G.FPTRUNC: _truncate,
    G.FPTOSI: _to_integer,
    G.FPTOUI: _to_integer,
    G.SITOFP: _to_float,
    G.UITOFP: _to_float,
    G.FPTOSI_SAT: _saturate,
    G.FPTOUI_SAT: _saturate,
}
