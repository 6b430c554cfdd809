"""Rewrites of legal operations that pay only when an operand has no other use."""

from __future__ import annotations

from backsaw.mir import facts
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import Op


def improve(b: Builder, instr: Instr) -> Value | None:
    op = instr.op
    if op is G.ZEXT or op is G.SEXT:
        return _extend_load(instr, op, instr.args[0].type.bits)
    if op is G.SEXT_INREG:
        return _extend_load(instr, G.SEXT, instr.args[1].number)
    if op is G.AND and instr.args[1].kind == CONSTANT:
        mask = instr.args[1].number
        return _extend_load(instr, G.ZEXT, mask.bit_length()) if mask > 0 and mask & (mask + 1) == 0 else None
    return None


def _extend_load(instr: Instr, extension: Op, bits: int) -> Value | None:
    loaded = instr.args[0]
    load = loaded.definition
    if load is None or loaded.uses != 1:
        return None
    if (
        load.op is not G.LOAD and load.op is not G.ZEXTLOAD and load.op is not G.SEXTLOAD
    ) or load.memory.size * 8 != bits:
        return None
    load.op = G.SEXTLOAD if extension is G.SEXT else G.ZEXTLOAD
    loaded.type = instr.result.type
    loaded.uses = 0
    facts.infer(load)
    return loaded
