"""Cuts a value into the pieces that an ABI carries, and joins them again.

Lane i of a vector begins at i times the lane's width, in either byte order; the greater half of a double-double is
its lane 0. A piece reaches to the next one, or as far as its type does. A negative `shift` moves a value up within its
piece. Besides "signext" and "zeroext", the extension "nanbox" fills with ones, "shared" fills with
zeros that other pieces in the same register replace, and "memory" cuts a vector as the integer that it is in memory.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.ir.types import FLOAT, INTEGER, Type, integer
from backsaw.legalize.bitcasts import has_lanes, lane_type, pack, unpack
from backsaw.mir import facts
from backsaw.mir import generic as G
from backsaw.mir.calls import Parameter, Piece, Placement
from backsaw.mir.code import Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def whole_pieces(parameters: list[Parameter], placements: list[Placement]) -> list[Piece] | None:
    """The piece of each leaf, if every one travels as it is or as a wider integer. Most do."""
    pieces: list[Piece] = []
    for parameter, placement in zip(parameters, placements, strict=True):
        if len(placement.pieces) != len(parameter.leaves):
            return None
        for leaf, piece in enumerate(placement.pieces):
            if piece.leaf != leaf or not _is_whole(piece, parameter.leaves[leaf]):
                return None
        pieces += placement.pieces
    return pieces


def _is_whole(piece: Piece, type: Type) -> bool:
    if piece.shift or piece.type is type:
        return not piece.shift
    is_wider = type.kind == INTEGER and piece.type.kind == INTEGER and type.bits < piece.type.bits
    return is_wider and piece.extension in ("", "signext", "zeroext")


def fill(b: Legalizer, piece: Piece, value: Value) -> Value:
    """What a whole piece holds of `value`."""
    if value.type is piece.type:
        return value
    extension = G.ANYEXT if not piece.extension else G.SEXT if piece.extension == "signext" else G.ZEXT
    return b.convert(extension, value, piece.type)


def empty(b: Legalizer, piece: Piece, held: Value, type: Type) -> Value:
    """The value of `type` in a whole piece."""
    if piece.type is type:
        return held
    if not piece.is_trusted:
        pass
    elif piece.extension == "zeroext":
        facts.assume(held, type.bits, held.type.bits)
    elif piece.extension == "signext":
        facts.assume(held, held.type.bits, type.bits)
    return b.convert(G.TRUNC, held, type)


def _by_lane(type: Type, pieces: list[Piece]) -> list[list[Piece]] | None:
    """The pieces of each lane, unless lanes share them."""
    width = lane_type(type).bits
    groups: list[list[Piece]] = [[] for _ in range(type.bits // width)]
    for piece in pieces:
        if not 0 <= piece.shift < type.bits:
            return None
        groups[piece.shift // width].append(piece)
    return groups if all([bool(group) and min([p.shift for p in group]) % width == 0 for group in groups]) else None


def _is_in_order(b: Legalizer, type: Type) -> bool:
    """Whether its first lane is the lowest of the integer that it is in memory."""
    return type.count > 0 and not b.target.big_endian


def _is_image(b: Legalizer, pieces: list[Piece], type: Type) -> bool:
    """Whether one piece holds a vector just as memory would."""
    if type.count < 2 or len(pieces) != 1 or pieces[0].shift or pieces[0].type.bits != type.bits:
        return False
    return pieces[0].type.kind == FLOAT and (pieces[0].extension == "memory" or not b.target.big_endian)


def cut(b: Legalizer, value: Value, pieces: list[Piece], carried: dict[Piece, Value], start: int = 0) -> None:
    """Enters in `carried` what each piece holds of `value`, which begins at bit `start` of its leaf."""
    if len(pieces) == 1 and pieces[0].type is value.type and pieces[0].shift == start:
        carried[pieces[0]] = value
        return
    if _is_image(b, pieces, value.type):
        carried[pieces[0]] = b.bitcast(value, pieces[0].type)
        return
    if not has_lanes(value.type) or pieces[0].extension == "memory":
        whole = b.as_integer(value)
    elif (groups := _by_lane(value.type, pieces)) is None:
        whole = b.as_integer(value) if _is_in_order(b, value.type) else pack(b, b.lanes(value))
    else:
        for index, lane in enumerate(b.lanes(value)):
            cut(b, lane, groups[index], carried, index * lane.type.bits)
        return
    for piece in pieces:
        shift = piece.shift - start
        has_zeros = piece.extension == "zeroext" or piece.extension == "shared"
        extension = G.SEXT if piece.extension == "signext" else G.ZEXT if has_zeros else G.ANYEXT
        part = whole
        if shift > 0 and shift % b.word.bits == 0 and piece.type is b.word:
            part = b.words(whole, extension)[shift // b.word.bits]
        elif shift > 0:
            part = b.binary(G.ASHR if extension is G.SEXT else G.LSHR, whole, shift)
        part = b.resize(extension, part, integer(piece.type.bits))
        if piece.extension == "nanbox":
            part = b.or_(part, -1 << whole.type.bits)
        carried[piece] = b.bitcast(b.shl(part, -shift) if shift < 0 else part, piece.type)
        if piece.extension == "shared":
            for other in [other for other in carried if other.register is piece.register and other is not piece]:
                carried[piece] = b.or_(carried[piece], carried.pop(other))


def join(b: Legalizer, type: Type, pieces: list[Piece], carried: dict[Piece, Value], start: int = 0) -> Value:
    if len(pieces) == 1 and not start and _is_whole(pieces[0], type):
        return empty(b, pieces[0], carried[pieces[0]], type)
    if len(pieces) == 1 and pieces[0].type is type and pieces[0].shift == start:
        return carried[pieces[0]]
    if _is_image(b, pieces, type):
        return b.bitcast(carried[pieces[0]], type)
    if not has_lanes(type) or pieces[0].extension == "memory":
        return b.bitcast(_join_bits(b, integer(type.bits), pieces, carried, start), type)
    lane = lane_type(type)
    groups = _by_lane(type, pieces)
    if groups is None:
        whole = _join_bits(b, integer(type.bits), pieces, carried, 0)
        return b.bitcast(whole, type) if _is_in_order(b, type) else b.from_lanes(unpack(b, whole, lane), type)
    return b.from_lanes([join(b, lane, group, carried, index * lane.bits) for index, group in enumerate(groups)], type)


def _join_bits(b: Legalizer, type: Type, pieces: list[Piece], carried: dict[Piece, Value], start: int) -> Value:
    whole: Value | None = None
    for piece in pieces:
        value = carried[piece]
        shift = piece.shift - start
        end = min([other.shift - start for other in pieces if other.shift > piece.shift] + [type.bits])
        if end == type.bits and shift >= 0 and value.type.kind == INTEGER and piece.is_trusted:
            if piece.extension == "zeroext":
                facts.assume(value, end - shift, value.type.bits)
            elif piece.extension == "signext":
                facts.assume(value, value.type.bits, end - shift)
        part = b.as_integer(value)
        if shift < 0:
            part, shift = b.lshr(part, -shift), 0
        part = b.zext(b.extend_in_register(G.ZEXT, part, end - shift) if end < type.bits else part, type)
        whole = b.shl(part, shift) if whole is None else b.or_(whole, b.shl(part, shift))
    assert whole is not None
    return whole
