"""Operations on registers that a unit may lack, in terms of others."""

from __future__ import annotations

from backsaw.ir.types import FLOAT, Type
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, UNDEFINED, Value
from backsaw.mir.ops import Op
from backsaw.vectors import operations as V
from backsaw.vectors.permutes import by_blending, permute
from backsaw.vectors.registers import Lacking, Lowering, Registers

SIGNED = {G.ULT: G.SLT, G.ULE: G.SLE, G.UGT: G.SGT, G.UGE: G.SGE}
_PREFERS_FIRST = {G.SMIN: G.SLT, G.SMAX: G.SGT, G.UMIN: G.ULT, G.UMAX: G.UGT}
_EITHER = {G.FONE: (G.FOLT, G.FOGT), G.FORD: (G.FOLT, G.FOGE)}


def _width(type: Type) -> int:
    return type.element.bits


def _compare(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    x, y = args
    if x.kind == CONSTANT and (swapped := op.swapped) is not None and y.kind != CONSTANT:
        op, x, y = swapped, y, x
    if opposite := r.attempt(G.inverse(op), type, [x, y]):
        return r.invert(opposite)
    if op in _EITHER:
        return r.do(G.OR, *(r.do(part, x, y) for part in _EITHER[op]))
    if G.inverse(op) in _EITHER:
        return r.invert(r.do(G.inverse(op), x, y))
    if op not in SIGNED:
        raise Lacking
    sign = 1 << _width(x.type) - 1
    biased = [
        r.constant(x.type, one.number ^ sign) if one.kind == CONSTANT else r.do(G.XOR, one, sign) for one in (x, y)
    ]
    return r.do(SIGNED[op], *biased)


def _select(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    mask, x, y = (r.view(arg, args[0].type) for arg in args)
    if type.element.kind == FLOAT:
        return r.view(r.do(G.SELECT, mask, x, y), type)
    return r.do(G.OR, r.do(G.AND, x, mask), r.do(G.AND, y, r.invert(mask)))


def _extreme(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    return r.select(r.do(_PREFERS_FIRST[op], *args), *args)


def _absolute(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    sign = r.do(G.SLT, args[0], 0)
    return r.do(G.SUB, r.do(G.XOR, args[0], sign), sign)


def _funnel(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    high, low, amount = args if len(args) == 3 else [args[0], *args]
    width, goes_left = _width(type), op in (G.ROTL, G.FSHL)
    if amount.kind == CONSTANT:
        left = (amount.number if goes_left else -amount.number) % width
        if not left:
            return high if goes_left else low
        return r.do(G.OR, r.do(G.SHL, high, left), r.do(G.LSHR, low, width - left))
    own, rest = r.do(G.AND, amount, width - 1), r.do(G.AND, r.invert(amount), width - 1)
    if goes_left:
        return r.do(G.OR, r.do(G.SHL, high, own), r.do(G.LSHR, r.do(G.LSHR, low, 1), rest))
    return r.do(G.OR, r.do(G.SHL, r.do(G.SHL, high, 1), rest), r.do(G.LSHR, low, own))


def _reverse(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    size, bytes = _width(type) // 8, r.view(args[0], r.integers(8))
    if size == 1:
        raise Lacking
    swapped = permute(r, bytes.type, [(bytes, at ^ size - 1) for at in range(bytes.type.count)])
    return r.view(swapped if op is G.BSWAP else r.do(op, swapped), type)


def _trailing_zeros(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    return r.do(G.CTPOP, r.do(G.AND, r.do(G.ADD, args[0], -1), r.invert(args[0])))


def _on_sign(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    bits = [r.view(arg, r.integers(_width(type))) for arg in args]
    magnitude = r.constant(bits[0].type, (1 << _width(type) - 1) - 1)
    if op is G.FCOPYSIGN:
        return r.view(r.do(G.OR, r.do(G.AND, bits[0], magnitude), r.do(G.AND, bits[1], ~magnitude.number)), type)
    return r.view(r.do(G.AND, bits[0], magnitude) if op is G.FABS else r.do(G.XOR, bits[0], ~magnitude.number), type)


def _unfused(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    return r.do(G.FADD, r.do(G.FMUL, args[0], args[1]), args[2])


def _product(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    """Either half of it, by way of lanes twice as wide."""
    width = _width(type)
    if 2 * width not in r.unit.widths:
        raise Lacking
    wide, extension = r.integers(2 * width), G.SEXT if op is G.SMULH else G.ZEXT

    def extended(value: Value) -> list[Value]:
        if value.kind == CONSTANT:
            return [r.constant(wide, value.number if op is G.SMULH else value.number % (1 << width))] * 2
        return r.widen(extension, [value], wide.element, type.count)

    products = [r.do(G.MUL, x, y) for x, y in zip(*map(extended, args), strict=True)]
    return r.narrow([r.do(G.LSHR, product, width * (op is not G.MUL)) for product in products], type.element)[0]


def _divide(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    """By a constant, as a product with its reciprocal. No lane traps, whatever it holds."""
    (x, y), width = args, _width(type)
    divisor = abs(y.number) if op in (G.SDIV, G.SREM) else y.number % (1 << width)
    if y.kind != CONSTANT or divisor < 2:
        raise Lacking
    if op in (G.UREM, G.SREM):
        return r.do(G.SUB, x, r.do(G.MUL, r.do(G.UDIV if op is G.UREM else G.SDIV, x, y), y))
    length = (divisor - 1).bit_length()
    if op is G.SDIV:
        if divisor == 1 << length:
            quotient = r.do(G.ASHR, r.do(G.ADD, x, r.do(G.LSHR, r.do(G.SLT, x, 0), width - length)), length)
        else:
            product = r.do(G.ADD, x, r.do(G.SMULH, x, (1 << width + length - 1) // divisor + 1))
            quotient = r.do(G.ADD, r.do(G.ASHR, product, length - 1), r.do(G.LSHR, x, width - 1))
        return r.negate(quotient) if y.number < 0 else quotient
    if divisor == 1 << length:
        return r.do(G.LSHR, x, length)
    factor = (1 << width + length - 1) // divisor + 1
    if factor * divisor - (1 << width + length - 1) <= 1 << length - 1:  # its error reaches no quotient
        return r.do(G.LSHR, r.do(G.UMULH, x, factor), length - 1)
    product = r.do(G.UMULH, x, (1 << width + length) // divisor + 1)
    return r.do(G.LSHR, r.do(G.ADD, r.do(G.LSHR, r.do(G.SUB, x, product), 1), product), length - 1)


def _needs_two_words(r: Registers, type: Type) -> bool:
    return type.element.kind != FLOAT and _width(type) > r.b.word.bits


def _words(r: Registers, scalar: Value) -> list[Value]:
    """As they lie in memory."""
    words = [r.b.convert(G.TRUNC, r.b.lshr(scalar, shift), r.b.word) for shift in (0, 32)]
    return words[:: -1 if r.function.target.big_endian else 1]


def _splat(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    if not _needs_two_words(r, type):
        raise Lacking
    return permute(r, type, [(r.insert(r.undefined(type), args[0], 0), 0)] * type.count)


def _insert(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    old, scalar, index = args
    if _needs_two_words(r, type):
        words = r.view(old, r.integers(32))
        for at, word in enumerate(_words(r, scalar)):
            words = r.insert(words, word, 2 * index.number + at)
        return r.view(words, type)
    is_view = r.unit.is_view(type.element)
    new, lane = (r.view(scalar, type), 0) if is_view else (r.apply(V.SPLAT, type, [scalar]), index.number)
    if old.kind == UNDEFINED:
        return permute(r, type, [None] * index.number + [(new, lane)])
    return by_blending(
        r, type, [(new, lane) if at == index.number else (old, at) for at in range(type.count)], [new, old]
    )


def _extract(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    """From the lane of twice the width that holds it, or from its two words."""
    if _needs_two_words(r, args[0].type):
        words = [r.extract(r.view(args[0], r.integers(32)), 2 * args[1].number + at) for at in (0, 1)]
        return r.b.build(G.MERGE, type, words[:: -1 if r.function.target.big_endian else 1])
    width, (pair, part) = _width(args[0].type), divmod(args[1].number, 2)
    wider = r.extract(r.view(args[0], r.integers(2 * width)), pair)
    return r.b.lshr(wider, width) if part != r.function.target.big_endian else r.b.and_(wider, (1 << width) - 1)


def _shift(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    """By a constant: in wider lanes, less what came from the neighbours."""
    (x, amount), width = args, _width(type)
    if amount.kind != CONSTANT or not 0 < amount.number < width or (op is not G.ASHR and width > 8):
        raise Lacking
    if op is G.ASHR:
        if amount.number == width - 1:
            return r.do(G.SLT, x, 0)
        sign = 1 << width - 1 - amount.number
        return r.do(G.SUB, r.do(G.XOR, r.do(G.LSHR, x, amount), sign), sign)
    shifted = r.view(r.do(op, r.view(x, r.integers(16)), amount.number), type)
    return r.do(G.AND, shifted, 0xFF << amount.number if op is G.SHL else 0xFF >> amount.number)


def _saturate(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    x, y = args
    if op is G.UADDSAT:
        return r.do(G.ADD, r.do(G.UMIN, x, r.invert(y)), y)
    return r.do(G.SUB, r.do(G.UMAX, x, y), y)


def _unsigned_to_float(r: Registers, op: Op, type: Type, args: list[Value]) -> Value:
    """Each half converts exactly, so only their sum rounds."""
    if _width(type) != 32:
        raise Lacking
    high, low = (r.apply(G.SITOFP, type, [half]) for half in (r.do(G.LSHR, args[0], 16), r.do(G.AND, args[0], 0xFFFF)))
    return r.do(G.FADD, r.do(G.FMUL, high, 0x47800000), low)


_GROUPS: list[tuple[Lowering, list[Op]]] = [
    (_compare, G.INTEGER_COMPARISONS + G.FLOAT_COMPARISONS),
    (_select, [G.SELECT]),
    (_extreme, list(_PREFERS_FIRST)),
    (_absolute, [G.ABS]),
    (_funnel, [G.ROTL, G.ROTR, G.FSHL, G.FSHR]),
    (_reverse, [G.BSWAP, G.BITREVERSE]),
    (_trailing_zeros, [G.CTTZ]),
    (_on_sign, [G.FNEG, G.FABS, G.FCOPYSIGN]),
    (_unfused, [G.FMULADD]),
    (_product, [G.MUL, G.UMULH, G.SMULH]),
    (_divide, [G.UDIV, G.SDIV, G.UREM, G.SREM]),
    (_insert, [V.INSERT]),
    (_splat, [V.SPLAT]),
    (_extract, [V.EXTRACT]),
    (_shift, [G.SHL, G.LSHR, G.ASHR]),
    (_saturate, [G.UADDSAT, G.USUBSAT]),
    (_unsigned_to_float, [G.UITOFP]),
]
LOWERINGS = {op: lowering for lowering, ops in _GROUPS for op in ops}
