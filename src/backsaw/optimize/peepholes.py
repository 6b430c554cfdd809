"""Rewrites of legal operations that pay only when an operand has no other use."""

from __future__ import annotations

from backsaw.ir.types import INTEGER
from backsaw.mir import facts
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.function import signed
from backsaw.mir.ops import Op


def improve(b: Builder, instr: Instr) -> Value | None:
    op = instr.op
    if op is G.ZEXT or op is G.SEXT:
        return _extend_load(b, instr, op, instr.args[0].type.bits)
    if op is G.SEXT_INREG:
        return _extend_load(b, instr, G.SEXT, instr.args[1].number) or _shorten(b, instr, instr.args[1].number)
    if op is G.AND and instr.args[1].kind == CONSTANT:
        mask = instr.args[1].number
        bits = mask.bit_length()
        if mask <= 0:
            return None
        return (_extend_load(b, instr, G.ZEXT, bits) if mask & (mask + 1) == 0 else None) or _shorten(b, instr, bits)
    if op is G.TRUNC:
        return _shorten(b, instr, instr.result.type.bits)
    if op is G.SELECT and instr.result.type.kind == INTEGER:
        return _select_by_sign(b, instr)
    return None


def _only(value: Value, op: Op) -> Instr | None:
    """Its definition, if that is `op` with a constant, and nothing else uses it."""
    inner = value.defined_by(op) if value.uses == 1 else None
    return inner if inner is not None and inner.args[1].kind == CONSTANT else None


def _extend_load(b: Builder, instr: Instr, extension: Op, bits: int) -> Value | None:
    loaded = instr.args[0]
    load = loaded.definition
    if load is None or loaded.uses != 1:
        return None
    if load.op is not G.LOAD and load.op is not G.ZEXTLOAD and load.op is not G.SEXTLOAD:
        return None
    if load.memory.size * 8 != bits:
        return None
    load.op = G.SEXTLOAD if extension is G.SEXT else G.ZEXTLOAD
    loaded.type = instr.result.type
    if b.function.bindings is not None:
        b.function.bindings.resolver.extended[loaded] = (instr.result, bits)
    facts.infer(load)
    return loaded


def _shorten(b: Builder, instr: Instr, bits: int) -> Value | None:
    """Where only the low `bits` of a sum matter, its constant may be the negative one with those bits."""
    added = _only(instr.args[0], G.ADD)
    if added is None or abs(signed(added.args[1].number, bits)) >= abs(added.args[1].number) // 2:
        return None
    shorter = b.add(added.args[0], signed(added.args[1].number, bits))
    return b.apply(instr.op, instr.result.type, [shorter] + instr.args[1:])


def _select_by_sign(b: Builder, instr: Instr) -> Value | None:
    condition, if_true, if_false = instr.args
    test = _only(condition, G.SLT) or _only(condition, G.SGE)
    if test is None or test.args[1].number or test.args[0].type is not if_true.type:
        return None
    if_negative, otherwise = (if_true, if_false) if test.op is G.SLT else (if_false, if_true)
    if otherwise.equals(0):
        return b.and_(b.sign_mask(test.args[0]), if_negative)
    return b.or_(b.sign_mask(test.args[0]), otherwise) if if_negative.equals(-1) else None


def improve_address(b: Builder, address: Value) -> Value | None:
    """Brings a constant to the outside of an address, and splits one that the access cannot hold."""
    added = address.defined_by(G.ADD)
    if added is None or added.block is not b.block:
        return None
    addressing = b.target.patterns.addressing
    low, high = addressing.lowest_offset, addressing.highest_offset
    base, other = added.args[0], added.args[1]
    if other.kind == CONSTANT:
        if low <= other.number <= high or base.definition is None or addressing.has_index(0):
            return None
        near = (other.number - low) % (high - low + 1) + low
        far = b.build(G.ADD, b.word, [base, b.constant(b.word, other.number - near)])
        return b.build(G.ADD, b.word, [far, b.constant(b.word, near)])
    if address.uses != 1:
        return None
    for side in range(2):
        first, second = added.args[side], added.args[1 - side]
        shift = _only(second, G.SHL)
        amount = 0 if shift is None else shift.args[1].number
        inner = _only(second if shift is None else shift.args[0], G.ADD)
        if inner is not None and 0 <= amount < 8 and low <= inner.args[1].number << amount <= high:
            return b.add(b.add(first, b.shl(inner.args[0], amount)), inner.args[1].number << amount)
    return None
