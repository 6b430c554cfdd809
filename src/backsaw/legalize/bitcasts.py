"""Bitcasts and copies. Between an illegal type and its parts they cost nothing; between banks they may need memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.ir.types import DOUBLE_DOUBLE, F64, INTEGER, VECTOR, Type, integer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import UNDEFINED, Access, Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def has_lanes(type: Type) -> bool:
    return type.kind == VECTOR or type is DOUBLE_DOUBLE


def lane_type(type: Type) -> Type:
    return F64 if type is DOUBLE_DOUBLE else type.element


def pack(b: Legalizer, lanes: list[Value]) -> Value:
    """One integer, with the first lane at the bottom."""
    width = lanes[0].type.bits
    step = b.word.bits
    type = integer(width * len(lanes))
    words = [b.constant(b.word, 0)] * b.word_count(type)
    for index, lane in enumerate(lanes):
        for number, part in enumerate(b.words(b.as_integer(lane), G.ZEXT)):
            at, shift = divmod(index * width + number * step, step)
            words[at] = b.or_(words[at], b.shl(part, shift))
            if shift + min(step, width - number * step) > step:
                words[at + 1] = b.lshr(part, step - shift)
    return b.from_words(words, type)


def unpack(b: Legalizer, whole: Value, lane: Type) -> list[Value]:
    step = b.word.bits
    words = b.words(whole)
    lanes: list[Value] = []
    for start in range(0, whole.type.bits, lane.bits):
        parts: list[Value] = []
        for position in range(start, start + lane.bits, step):
            at, shift = divmod(position, step)
            part = b.lshr(words[at], shift)
            if shift + min(step, start + lane.bits - position) > step:
                part = b.or_(part, b.shl(words[at + 1], step - shift))
            parts.append(part)
        lanes.append(b.bitcast(b.from_words(parts, integer(lane.bits)), lane))
    return lanes


def _in_memory_order(b: Legalizer, lanes: list[Value]) -> list[Value]:
    return lanes[::-1] if b.target.big_endian else lanes


def _bitcast(b: Legalizer, instr: Instr) -> Value:
    value, type = instr.args[0], instr.result.type
    source = value.type
    if has_lanes(source) and has_lanes(type) and lane_type(source).bits == lane_type(type).bits:
        return b.from_lanes([b.bitcast(lane, lane_type(type)) for lane in b.lanes(value)], type)
    if has_lanes(source):
        if (whole := b.wholes.get(value)) is not None:
            return b.bitcast(whole, type)
        return b.bitcast(pack(b, _in_memory_order(b, b.lanes(value))), type)
    if has_lanes(type):
        result = b.from_lanes(_in_memory_order(b, unpack(b, b.as_integer(value), lane_type(type))), type)
        if type.kind == VECTOR:
            b.wholes[result] = value
        return result
    if source.kind != INTEGER and type.kind != INTEGER:
        return b.bitcast(b.as_integer(value), type)
    if source.kind != INTEGER and not b.is_legal(source):
        assert value.definition is not None
        return value.definition.args[0]
    if type.kind != INTEGER and not b.is_legal(type):
        return b.artefact(G.BITCAST, type, [value])
    if type.bits <= b.word.bits:
        return _through_memory(b, value, type)
    return _split_float(b, value, type) if type.kind == INTEGER else _join_float(b, b.words(value), type)


def _split_float(b: Legalizer, value: Value, type: Type) -> Value:
    merge = value.defined_by(G.MERGE)
    if merge is not None:
        return b.from_words(merge.args, type)
    return b.from_words(b.build_many(G.UNMERGE, [b.word] * b.word_count(type), [value]), type)


def _join_float(b: Legalizer, words: list[Value], type: Type) -> Value:
    unmerge = words[0].defined_by(G.UNMERGE)
    if unmerge is not None and unmerge.defs == words and unmerge.args[0].type is type:
        return unmerge.args[0]
    return b.build(G.MERGE, type, words)


def _through_memory(b: Legalizer, value: Value, type: Type) -> Value:
    access = Access(type.bits // 8, min(type.bits // 8, 8))
    b.store(value, b.scratch(), access)
    return b.load(type, b.scratch(), access)


def _merge(b: Legalizer, instr: Instr) -> Value:
    type = instr.result.type
    whole = b.from_words(instr.args, integer(type.bits))
    return _through_memory(b, whole, type) if b.is_legal(type) else b.bitcast(whole, type)


def _unmerge(b: Legalizer, instr: Instr) -> list[Value]:
    value = instr.args[0]
    bits = integer(value.type.bits)
    return b.words(_through_memory(b, value, bits) if b.is_legal(value.type) else b.bitcast(value, bits))


def _copy(b: Legalizer, instr: Instr) -> Value:
    value = instr.args[0]
    return b.constant(value.type, 0) if value.kind == UNDEFINED else value


REWRITES: Final[dict[Op, Rewrite]] = {G.BITCAST: _bitcast, G.MERGE: _merge, G.UNMERGE: _unmerge, G.COPY: _copy}
