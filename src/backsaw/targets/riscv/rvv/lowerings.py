"""Rewrites the generic operations that V has no instruction for, by others on the same vectors."""

from __future__ import annotations

from collections.abc import Callable

from backsaw.errors import Unsupported
from backsaw.ir.types import FLOAT, I1, I8, I32, Type, integer, shaped_like, vector
from backsaw.legalize.reciprocal import find_reciprocal
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import UNDEFINED, Access, Instr, Value
from backsaw.mir.ops import LANEWISE, Op
from backsaw.targets.riscv.rvv.steps import lanes_of
from backsaw.vectors.scalable import operations as S

Made = Value | list[Value] | None

_LOGIC = {G.ADD: G.XOR, G.SUB: G.XOR, G.NE: G.XOR, G.MUL: G.AND, G.UMIN: G.AND, G.SMAX: G.AND}
_LOGIC |= {G.UMAX: G.OR, G.SMIN: G.OR}
_MOVES = (S.EXTRACT, S.INSERT, S.SLIDE_DOWN, S.SLIDE_UP, S.PERMUTE, S.COMPRESS, S.INTERLEAVE, S.DEINTERLEAVE)
_SIGNED = (G.SLT, G.SLE, G.SGT, G.SGE, G.SITOFP)


def lower(b: Builder, instr: Instr) -> Made:
    sources = [value for value in instr.args[instr.op in (G.SELECT, S.MERGE) :] if value.type.count]
    data = instr.args[0] if instr.op in _MOVES else instr.args[1] if instr.op is S.REDUCE else None
    if sources and (data or sources[0]).type.element is I1 and (made := _on_masks(b, instr)) is not None:
        return made
    rule = LOWERINGS.get(instr.op)
    return None if rule is None else rule(b, instr)


def _sized(type: Type, bits: int) -> Type:
    return shaped_like(type, integer(bits))


def _spread(b: Builder, condition: Value, type: Type) -> Value:
    return condition if condition.type.count else b.splat(shaped_like(type, I1), b.zext(condition, I1))


def _on_masks(b: Builder, instr: Instr) -> Made:
    op, args = instr.op, instr.args
    if op in _LOGIC:
        return b.binary(_LOGIC[op], *args)
    if op is G.SELECT or op is S.MERGE:
        mask, chosen, other = _spread(b, args[0], args[1].type), args[1], args[2]
        if op is S.MERGE:
            limit = S.below(b, mask.type, b.zext(args[3], I32))
            mask = limit if S.number_of(mask) == -1 else b.and_(mask, limit)
        if S.number_of(other) == 0 or S.number_of(chosen) == -1:
            return b.and_(mask, chosen) if S.number_of(other) == 0 else b.or_(mask, other)
        return b.or_(b.and_(mask, chosen), b.and_(other, b.xor(mask, -1)))
    if op is S.REDUCE:
        start, source, mask, length = args
        how = G.BY_NAME[str(instr.detail)]
        how = _LOGIC.get(how, how)
        source = b.xor(source, -1) if how is G.AND else source
        count = b.build(S.COUNT, b.word, [source if S.number_of(mask) == -1 else b.and_(source, mask), length])
        result = count if how is G.XOR else b.binary(G.EQ if how is G.AND else G.NE, count, 0)
        return b.binary(how, start, b.zext(result, I1))
    if op not in _MOVES and not (op.flags & LANEWISE and op not in (G.AND, G.OR, G.XOR, G.ZEXT, G.SEXT, G.ANYEXT)):
        return None
    if op not in _MOVES and op not in (*G.INTEGER_COMPARISONS, G.SITOFP, G.UITOFP):
        raise Unsupported(f"`{op.name}` is not supported on {args[0].type}")
    extension = G.SEXT if op in _SIGNED else G.ZEXT
    bytes = [
        b.convert(extension, arg, shaped_like(arg.type, I8))
        if arg.type.element is I1 and (op is not S.COMPRESS or at != 1)
        else arg
        for at, arg in enumerate(args)
    ]
    types = [shaped_like(value.type, I8) if op in _MOVES else value.type for value in instr.defs]
    made = b.build_many(op, types, bytes)
    return [b.convert(G.TRUNC, new, old.type) for new, old in zip(made, instr.defs, strict=True)]


# Integers


def _funnel(b: Builder, instr: Instr) -> Value:
    high, low, amount = instr.args[0], instr.args[-2], instr.args[-1]
    bits, is_left, number = high.type.element.bits, instr.op in (G.ROTL, G.FSHL), S.number_of(amount)
    if number is not None:
        left = (number if is_left else -number) % bits
        return b.or_(b.shl(high, left), b.lshr(low, bits - left)) if left else high if is_left else low
    amount = b.and_(amount, bits - 1)
    rest = b.xor(amount, bits - 1)
    if is_left:
        return b.or_(b.shl(high, amount), b.lshr(b.lshr(low, 1), rest))
    return b.or_(b.shl(b.shl(high, 1), rest), b.lshr(low, amount))


def _pattern(bits: int, step: int) -> int:
    """`step` ones, then as many zeros, and so on."""
    return ((1 << bits) - 1) // ((1 << step) + 1)


def _population(b: Builder, x: Value) -> Value:
    bits = x.type.element.bits
    x = b.sub(x, b.and_(b.lshr(x, 1), _pattern(bits, 1)))
    x = b.add(b.and_(x, _pattern(bits, 2)), b.and_(b.lshr(x, 2), _pattern(bits, 2)))
    x = b.and_(b.add(x, b.lshr(x, 4)), _pattern(bits, 4))
    return x if bits == 8 else b.lshr(b.mul(x, ((1 << bits) - 1) // 255), bits - 8)


def _leading_zeros(b: Builder, instr: Instr) -> Value:
    x = instr.args[0]
    for power in range(x.type.element.bits.bit_length() - 1):
        x = b.or_(x, b.lshr(x, 1 << power))
    return _population(b, b.xor(x, -1))


def _reversed(b: Builder, instr: Instr) -> Value:
    x, bits = instr.args[0], instr.args[0].type.element.bits
    for power in range(3 if instr.op is G.BSWAP else 0, bits.bit_length() - 2):
        step = 1 << power
        x = b.or_(b.shl(b.and_(x, _pattern(bits, step)), step), b.and_(b.lshr(x, step), _pattern(bits, step)))
    return b.or_(b.shl(x, bits // 2), b.lshr(x, bits // 2))


def _three_way(b: Builder, instr: Instr) -> Value:
    (x, y), type, less = instr.args, instr.result.type, G.SLT if instr.op is G.SCMP else G.ULT
    return b.sub(b.zext(b.binary(less, y, x), type), b.zext(b.binary(less, x, y), type))


def _overflow(b: Builder, instr: Instr) -> list[Value]:
    op, (x, y) = instr.op, instr.args
    if op is G.UMULO or op is G.SMULO:
        low, high = b.mul(x, y), b.binary(G.UMULH if op is G.UMULO else G.SMULH, x, y)
        return [low, b.binary(G.NE, high, 0 if op is G.UMULO else b.ashr(low, x.type.element.bits - 1))]
    result = b.binary(G.ADD if op in (G.UADDO, G.SADDO) else G.SUB, x, y)
    return [result, b.binary(G.NE, result, b.binary(G.BY_NAME[op.name.replace("with.overflow", "sat")], x, y))]


def _truncate(b: Builder, instr: Instr) -> Value | None:
    x, type = instr.args[0], instr.result.type
    bits = x.type.element.bits
    if type.element is I1:
        return b.binary(G.NE, b.and_(x, 1), 0)
    return b.zext(b.zext(x, _sized(type, bits // 2)), type) if bits > 2 * type.element.bits else None


def _divide(b: Builder, instr: Instr) -> Value | None:
    """By a positive constant, as a product with its reciprocal."""
    op, (x, y) = instr.op, instr.args
    bits, number = x.type.element.bits, S.number_of(y)
    if number is None or number < 2 or b.function.minimizes_size or bits > b.word.bits:
        return None
    if number.bit_count() == 1 and op in (G.UDIV, G.UREM):
        return b.lshr(x, number.bit_length() - 1) if op is G.UDIV else b.and_(x, number - 1)
    if op in (G.UREM, G.SREM):
        return b.sub(x, b.mul(b.binary(G.UDIV if op is G.UREM else G.SDIV, x, y), y))
    if number.bit_count() == 1:
        power = number.bit_length() - 1
        return b.ashr(b.add(x, b.lshr(b.ashr(x, bits - 1), bits - power)), power)
    factor, shift = find_reciprocal(number, bits - (op is G.SDIV), bits)
    high = b.binary(G.UMULH if op is G.UDIV else G.SMULH, x, factor)
    if op is G.SDIV:
        return b.add(b.ashr(b.add(high, x) if factor >> bits - 1 else high, shift - bits), b.lshr(x, bits - 1))
    if factor >> bits:  # its top bit adds the dividend, halved so that the sum fits
        high, shift = b.add(b.lshr(b.sub(x, high), 1), high), shift - 1
    return b.lshr(high, shift - bits)


# Floats


def _convert(b: Builder, instr: Instr) -> Value | None:
    """An instruction at most doubles or halves the width."""
    op, x, type = instr.op, instr.args[0], instr.result.type
    to, own = type.element.bits, x.type.element.bits
    if type.element.kind != FLOAT:
        return b.zext(b.convert(op, x, _sized(type, own // 2)), type) if own > 2 * to else None
    extension = G.SEXT if op is G.SITOFP else G.ZEXT
    return b.convert(op, b.convert(extension, x, _sized(type, to // 2)), type) if to > 2 * own else None


def _saturate(b: Builder, instr: Instr) -> Value:
    """The instructions saturate, but take a NaN for infinity."""
    x, type, is_signed = instr.args[0], instr.result.type, instr.op is G.FPTOSI_SAT
    bits = type.element.bits
    made = b.convert(G.FPTOSI if is_signed else G.FPTOUI, x, _sized(type, max(bits, x.type.element.bits // 2)))
    if made.type is not type and is_signed:
        made = b.binary(G.SMIN, b.binary(G.SMAX, made, -1 << bits - 1), (1 << bits - 1) - 1)
    elif made.type is not type:
        made = b.binary(G.UMIN, made, (1 << bits) - 1)
    return b.select(b.binary(G.FOEQ, x, x), b.zext(made, type), 0)


def _compare(b: Builder, instr: Instr) -> Value:
    op, (x, y) = instr.op, instr.args
    if op is G.FONE:
        return b.or_(b.binary(G.FOLT, x, y), b.binary(G.FOGT, x, y))
    if op is G.FORD:
        return b.and_(b.binary(G.FOEQ, x, x), b.binary(G.FOEQ, y, y))
    return b.xor(b.binary(G.inverse(op), x, y), -1)


def _extreme(b: Builder, instr: Instr) -> Value:
    """A NaN takes the place of the other operand too."""
    x, y = instr.args
    first, second = b.select(b.binary(G.FOEQ, y, y), x, y), b.select(b.binary(G.FOEQ, x, x), y, x)
    return b.binary(G.FMINNUM if instr.op is G.FMINIMUM else G.FMAXNUM, first, second)


def _round_to_integer(b: Builder, instr: Instr) -> Value | None:
    name, x = str(instr.detail), instr.args[0]
    if name not in ("lrint", "llrint", "lround", "llround"):
        return None
    return b.convert(G.FPTOSI, b.build(G.FMATH, x.type, [x], None, name.lstrip("l")), instr.result.type)


def _reduce_extreme(b: Builder, instr: Instr) -> Value | None:
    """The instructions pass over a NaN."""
    if instr.detail not in (G.FMINIMUM.name, G.FMAXIMUM.name):
        return None
    (start, x, mask, length), lane = instr.args, instr.result.type
    op = G.FMINNUM if instr.detail == G.FMINIMUM.name else G.FMAXNUM
    count = b.build(S.COUNT, b.word, [b.and_(mask, b.binary(G.FUNE, x, x)), length])
    has_nan = b.binary(G.NE, count, 0)
    if start.kind != UNDEFINED:
        has_nan = b.or_(has_nan, b.binary(G.FUNO, start, start))
    return b.select(has_nan, b.constant(lane, -1), b.build(S.REDUCE, lane, instr.args, None, op.name))


def _select(b: Builder, instr: Instr) -> Value | None:
    condition, chosen, other = instr.args
    return None if condition.type.count else b.select(_spread(b, condition, chosen.type), chosen, other)


# Memory


def _transfer(b: Builder, instr: Instr) -> Made:
    *values, address, stride, mask, length = instr.args
    fields, access = instr.defs or values, instr.memory
    type, size = fields[0].type, access.size
    is_plain = len(fields) == 1 and stride.equals(size) and S.number_of(mask) == -1
    if type.element is I1 and not (is_plain and length.equals(-1)):
        raise Unsupported("a mask can be loaded or stored only as a whole")
    if access.align < size and "unaligned-vector-mem" not in b.target.features:
        if not is_plain:
            raise Unsupported("a masked, strided or gathered access must be aligned to its lanes")
        bytes = vector(type.count * size, I8, type.is_scalable)
        length = length if length.equals(-1) else b.mul(b.zext(length, b.word), size)
        args = [*(b.bitcast(value, bytes) for value in values), address, b.constant(b.word, 1), S.all_set(b, bytes)]
        made = b.build_many(instr.op, [bytes] * len(instr.defs), [*args, length], access.part(0, 1))
        return [b.bitcast(value, type) for value in made]
    if len(fields) == 1 or len(fields) * max(lanes_of(type) * size, 8) <= 64:
        return None
    loaded: list[Value] = []
    for at in range(len(fields)):
        args = [*values[at : at + 1], b.add(address, at * size), stride, mask, length]
        loaded += b.build_many(instr.op, [type] * (not values), args, access)
    return loaded


def _through_memory(b: Builder, instr: Instr) -> list[Value]:
    saved, size = b.build(G.STACK_SAVE, b.word, []), instr.result.type.element.bits // 8
    address = S.allocate(b, max((instr.args[0].type, instr.result.type), key=lambda type: type.count))

    def place(fields: list[Value]) -> list[Value]:
        type = fields[0].type
        return [address, b.constant(b.word, size * len(fields)), S.all_set(b, type), S.all_lanes(b, type)]

    b.effect(S.STORE, [*instr.args, *place(instr.args)], Access(size, size))
    made = b.build_many(S.LOAD, [value.type for value in instr.defs], place(instr.defs), Access(size, size))
    b.effect(G.STACK_RESTORE, [saved])
    return made


_GROUPS: list[tuple[Callable[[Builder, Instr], Made], list[Op]]] = [
    (lambda b, instr: b.binary(G.SMAX, instr.args[0], b.negate(instr.args[0])), [G.ABS]),
    (lambda b, instr: _population(b, instr.args[0]), [G.CTPOP]),
    (lambda b, instr: _population(b, b.and_(b.xor(instr.args[0], -1), b.add(instr.args[0], -1))), [G.CTTZ]),
    (_leading_zeros, [G.CTLZ]),
    (_funnel, [G.ROTL, G.ROTR, G.FSHL, G.FSHR]),
    (_reversed, [G.BSWAP, G.BITREVERSE]),
    (_three_way, [G.SCMP, G.UCMP]),
    (_overflow, [G.UADDO, G.SADDO, G.USUBO, G.SSUBO, G.UMULO, G.SMULO]),
    (_truncate, [G.TRUNC]),
    (_divide, [G.UDIV, G.UREM, G.SDIV, G.SREM]),
    (_convert, [G.FPTOSI, G.FPTOUI, G.SITOFP, G.UITOFP]),
    (_saturate, [G.FPTOSI_SAT, G.FPTOUI_SAT]),
    (_compare, [G.FONE, G.FORD, G.FUEQ, G.FULT, G.FULE, G.FUGT, G.FUGE, G.FUNO]),
    (_extreme, [G.FMINIMUM, G.FMAXIMUM]),
    (_round_to_integer, [G.FMATH]),
    (_reduce_extreme, [S.REDUCE]),
    (_select, [G.SELECT]),
    (_transfer, [S.LOAD, S.STORE, S.GATHER, S.SCATTER]),
    (_through_memory, [S.INTERLEAVE, S.DEINTERLEAVE]),
]
LOWERINGS = {op: rule for rule, ops in _GROUPS for op in ops}
