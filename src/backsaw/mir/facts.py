"""How many bits each integer is known to need. Without such a fact, the upper bits of a value are unknown."""

from __future__ import annotations

from backsaw.ir.types import INTEGER
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import COMPARES


def assume(value: Value, unsigned: int, signed: int) -> None:
    bits = value.type.bits
    value.unsigned_bits = min(unsigned, bits)
    value.signed_bits = max(1, min(signed, min(unsigned + 1, bits)))  # with three, `min` is a slow call


def infer(instr: Instr) -> None:
    """Derives the facts of a generic instruction's first result from those of its sources."""
    result = instr.defs[0]
    op = instr.op
    if result.type.kind != INTEGER or not instr.args or not op.generic:
        return
    bits = result.type.bits
    a = instr.args[0]
    if op.flags & COMPARES or op is G.FCLASS:
        assume(result, 1, 2)
    elif op is G.ZEXTLOAD:
        assume(result, instr.memory.size * 8, bits)
    elif op is G.SEXTLOAD:
        assume(result, bits, instr.memory.size * 8)
    elif op is G.ZEXT:
        assume(result, a.unsigned_bits, bits)
    elif op is G.SEXT:
        assume(result, a.unsigned_bits if a.unsigned_bits < a.type.bits else bits, a.signed_bits)
    elif op is G.TRUNC:
        assume(result, a.unsigned_bits, a.signed_bits)
    elif op is G.SELECT:
        _either(result, instr.args[1], instr.args[2])
    elif op is G.ABS:
        assume(result, a.signed_bits, bits)
    elif op is G.CTLZ or op is G.CTTZ or op is G.CTPOP:
        assume(result, bits.bit_length(), bits)
    elif len(instr.args) == 2:
        _infer_binary(instr, result, a, instr.args[1], bits)


def _either(result: Value, a: Value, b: Value) -> None:
    assume(result, max(a.unsigned_bits, b.unsigned_bits), max(a.signed_bits, b.signed_bits))


def _infer_binary(instr: Instr, result: Value, a: Value, b: Value, bits: int) -> None:
    op = instr.op
    if op is G.ADD:
        assume(result, max(a.unsigned_bits, b.unsigned_bits) + 1, max(a.signed_bits, b.signed_bits) + 1)
    elif op is G.SUB:
        assume(result, bits, max(a.signed_bits, b.signed_bits) + 1)
    elif op is G.AND or op is G.UMIN:
        assume(result, min(a.unsigned_bits, b.unsigned_bits), max(a.signed_bits, b.signed_bits))
    elif op is G.OR or op is G.XOR or op is G.SMIN or op is G.SMAX or op is G.UMAX:
        _either(result, a, b)
    elif op is G.MUL:
        assume(result, a.unsigned_bits + b.unsigned_bits, a.signed_bits + b.signed_bits)
    elif op is G.SHL:
        if b.kind == CONSTANT and 0 <= b.number < bits:
            assume(result, a.unsigned_bits + b.number, a.signed_bits + b.number)
    elif op is G.LSHR or op is G.ASHR:
        least = b.number if b.kind == CONSTANT and 0 <= b.number < bits else 0
        if op is G.LSHR or a.unsigned_bits < bits:
            assume(result, max(a.unsigned_bits - least, 0), bits)
        else:
            assume(result, bits, a.signed_bits - least)
    elif op is G.SEXT_INREG:
        assume(result, bits, b.number)
    elif op is G.UDIV:
        assume(result, a.unsigned_bits, bits)
    elif op is G.UREM:
        assume(result, min(a.unsigned_bits, b.unsigned_bits), bits)
