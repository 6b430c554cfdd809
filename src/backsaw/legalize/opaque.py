"""FREEZE and PIN apply to each legal part of a value."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.ir.types import FLOAT, INTEGER
from backsaw.legalize.bitcasts import has_lanes
from backsaw.mir import generic as G
from backsaw.mir.code import UNDEFINED, VIRTUAL, Instr, Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def by_part(b: Legalizer, instr: Instr) -> Value | list[Value]:
    op, value = instr.op, instr.args[0]
    type = value.type
    if has_lanes(type):
        return b.from_lanes([b.build(op, lane.type, [lane]) for lane in b.lanes(value)], type)
    if op is G.FREEZE and value.kind != VIRTUAL:
        return b.constant(type, 0) if value.kind == UNDEFINED else value
    if b.is_legal(type) and (op is G.PIN or _fills_register(b, value)):
        return b.keep(instr)
    if type.kind == FLOAT:
        bits = b.as_integer(value)
        return b.bitcast(b.build(op, bits.type, [bits]), type)
    return b.from_words([b.build(op, b.word, [word]) for word in b.words(value)], type)


def _fills_register(b: Legalizer, value: Value) -> bool:
    """If not, some contents of the register are no value of the type, and instructions disagree about them."""
    type = value.type
    return type is b.word if type.kind == INTEGER else b.bank_of[type].size * 8 == type.bits
