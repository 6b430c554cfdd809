"""Arithmetic, comparisons and conversions, register by register.

Integers are computed in the narrowest lanes that hold their operands and their result:

    abs(sub(zext a, zext b))    on <16 x i8> extended to i32, is two registers of i16, since -255..255 fits those
"""

from __future__ import annotations

from collections.abc import Callable

from backsaw.ir.types import F32, F64, FLOAT, Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import TRAPS, Op
from backsaw.vectors import memory
from backsaw.vectors import operations as V
from backsaw.vectors.forms import Forms
from backsaw.vectors.held import Held, Range, fits_signed, full_range, union
from backsaw.vectors.lowerings import SIGNED
from backsaw.vectors.registers import Lacking

Rewrite = Callable[[Forms, Instr], Held | Value | list[Held] | None]

# What a signed operation is on numbers that are not negative, but fill their lanes.
UNSIGNED = {signed: unsigned for unsigned, signed in SIGNED.items()}
UNSIGNED |= {G.SMIN: G.UMIN, G.SMAX: G.UMAX, G.ASHR: G.LSHR}


def _each(f: Forms, op: Op, width: int, *operands: Held) -> list[Value]:
    return [f.r.do(op, *args) for args in zip(*(f.at(one, width) for one in operands), strict=True)]


def _wrapped(f: Forms, type: Type, registers: list[Value]) -> Held:
    """Of lanes whose bits above the element's are wrong."""
    spare = registers[0].type.element.bits - type.element.bits
    return f.from_registers(type, [f.r.do(G.ASHR, f.r.do(G.SHL, one, spare), spare) for one in registers])


def _plain(f: Forms, instr: Instr) -> Held:
    """At the element's own width."""
    type, op = instr.result.type, instr.op
    if op is G.FMATH:
        if len(instr.defs) > 1 or instr.detail not in V.ROUNDINGS:
            raise Lacking
        op = V.ROUNDINGS[str(instr.detail)]
    if not f.is_plain(type) or any(arg.type is not type for arg in instr.args):
        raise Lacking
    operands = [f.of(arg) for arg in instr.args]
    if op.flags & TRAPS and type.bits % f.unit.bits and f.native_form(operands[1])[-1].kind != CONSTANT:
        raise Lacking  # a padding lane might trap
    return f.from_registers(type, _each(f, op, type.element.bits, *operands))


def _logic_range(op: Op, x: Range, y: Range) -> Range:
    if op is G.AND and max(x[0], y[0]) >= 0:
        return 0, min(high for low, high in (x, y) if low >= 0)
    low, high = union(x, y)
    length = max(high, ~low, 0).bit_length()
    return -1 << length if low < 0 else 0, (1 << length) - 1


def _exact_range(op: Op, x: Range, y: Range) -> Range:
    if op is G.ADD:
        return x[0] + y[0], x[1] + y[1]
    if op is G.SUB:
        return x[0] - y[1], x[1] - y[0]
    if op is G.MUL:
        products = [a * b for a in x for b in y]
        return min(products), max(products)
    return _logic_range(op, x, y)


def _modular(f: Forms, instr: Instr) -> Held:
    """No bit of the result depends on a higher one."""
    type, (x, y) = instr.result.type, map(f.of, instr.args)
    range = _exact_range(instr.op, x.range, y.range)
    if not fits_signed(range, type.element.bits):
        return _wrapped(f, type, _each(f, instr.op, f.native(type), x, y))
    return f.from_registers(type, _each(f, instr.op, f.width_for(type, range, x, y), x, y), range)


def _shift(f: Forms, instr: Instr) -> Held:
    op, type, (x, y) = instr.op, instr.result.type, map(f.of, instr.args)
    bits, amount = type.element.bits, y.low
    if amount != y.high or not 0 <= amount < bits:
        return _plain(f, instr)
    if op is G.LSHR and x.low < 0:
        if not amount:
            return x
        x = zero_extended(f, x, vector(type.count, integer(2 * bits)))
    range = (x.low << amount, x.high << amount) if op is G.SHL else (x.low >> amount, x.high >> amount)
    if not fits_signed(range, bits):
        return _wrapped(f, type, [f.r.do(op, one, amount) for one in f.native_form(x)])
    width = f.width_for(type, union(range, x.range, (0, 1 << amount)), x)
    op = op if op is G.SHL else G.ASHR if x.low < 0 else G.LSHR
    return f.from_registers(type, [f.r.do(op, one, amount) for one in f.at(x, width)], range)


def _ordered(f: Forms, op: Op, x: Held, y: Held) -> list[Value]:
    """Extension by the sign keeps both orders."""
    both = union(x.range, y.range)
    width = f.width_for(x.type, both, x, y)
    return _each(f, op if fits_signed(both, width) else UNSIGNED.get(op, op), width, x, y)


def _extreme(f: Forms, instr: Instr) -> Held:
    op, (x, y) = instr.op, map(f.of, instr.args)
    pick = min if op in (G.SMIN, G.UMIN) else max
    range = union(x.range, y.range)
    if op in (G.SMIN, G.SMAX) or range[0] >= 0:
        range = pick(x.low, y.low), pick(x.high, y.high)
    elif op is G.UMIN and max(x.low, y.low) >= 0:
        range = _logic_range(G.AND, x.range, y.range)
    return f.from_registers(x.type, _ordered(f, op, x, y), range)


def _compare(f: Forms, instr: Instr) -> Held:
    x, y = map(f.of, instr.args)
    registers = _each(f, instr.op, x.width, x, y) if x.element.kind == FLOAT else _ordered(f, instr.op, x, y)
    return f.from_registers(instr.result.type, registers)


def _absolute(f: Forms, instr: Instr) -> Held:
    x = f.of(instr.args[0])
    if x.low >= 0:
        return x
    range = 0, max(-x.low, x.high)
    if not fits_signed(range, x.element.bits):
        return _wrapped(f, x.type, _each(f, G.ABS, f.native(x.type), x))
    return f.from_registers(x.type, _each(f, G.ABS, x.width, x), range)


def _select(f: Forms, instr: Instr) -> Held:
    condition, type = instr.args[0], instr.result.type
    x, y = f.of(instr.args[1]), f.of(instr.args[2])
    if condition.type.count:
        mask = f.of(condition)
    else:
        mask = f.from_lanes(f.b.boolean_for(type), [f.b.convert(G.TRUNC, condition, integer(1))] * type.count)
    range = union(x.range, y.range)
    width = f.width_for(type, range, x, y, *([mask] if x.is_mask else []))
    rows = zip(f.at(mask, width), f.at(x, width), f.at(y, width), strict=True)
    return f.from_registers(type, [f.r.select(*row) for row in rows], range)


def _overflow(f: Forms, instr: Instr) -> list[Held]:
    r, op, type = f.r, instr.op, instr.result.type
    if not f.is_plain(type):
        raise Lacking
    results, masks = [], []
    for x, y in zip(*(f.native_form(f.of(arg)) for arg in instr.args), strict=True):
        results.append(result := r.do(G.ADD if op in (G.UADDO, G.SADDO) else G.SUB, x, y))
        if op in (G.UADDO, G.USUBO):
            masks.append(r.do(G.ULT, result, x) if op is G.UADDO else r.do(G.ULT, x, y))
        else:
            masks.append(r.do(G.XOR, r.do(G.SLT, result, x), r.do(G.SLT if op is G.SADDO else G.SGT, y, 0)))
    return [f.from_registers(type, results), f.from_registers(instr.defs[1].type, masks)]


def _three_way(f: Forms, instr: Instr) -> Held:
    x, y = map(f.of, instr.args)
    less = G.SLT if instr.op is G.SCMP else G.ULT
    pairs = zip(_ordered(f, less, x, y), _ordered(f, less, y, x), strict=True)
    return f.from_registers(instr.result.type, [f.r.do(G.SUB, *pair) for pair in pairs], (-1, 1))


def _instruction(f: Forms, instr: Instr) -> Held:
    op, type = f.unit.instruction(str(instr.detail)), instr.result.type
    count = -(-type.bits // f.unit.bits)
    sources = [f.native_form(f.of(arg)) if arg.type.count else [arg] * count for arg in instr.args]
    return f.from_registers(
        type, [f.r.emit(op, f.r.type(type.element), list(args)) for args in zip(*sources, strict=True)]
    )


# Conversions


def _retyped(f: Forms, x: Held, type: Type) -> Held:
    """The same numbers."""
    made = f.from_registers(type, f.at(x), x.range)
    made.forms |= x.forms
    return made


def zero_extended(f: Forms, x: Held, type: Type) -> Held:
    if x.low >= 0:
        return _retyped(f, x, type)
    ones = (1 << x.element.bits) - 1
    if x.is_mask:
        registers = [f.r.negate(one) for one in f.at(x)]
    else:
        registers = [one if f.is_plain(x.type) else f.r.do(G.AND, one, ones) for one in f.native_form(x)]
    return f.from_registers(type, registers, (0, ones))


def truncated(f: Forms, x: Held, type: Type) -> Held:
    if fits_signed(x.range, type.element.bits):
        made = _retyped(f, x, type)
        if made.is_mask or made.width <= f.native(type):
            return made
        return f.from_registers(type, f.at(x, f.native(type)), x.range)
    if x.width >= 4 * f.native(type) and type.element.bits > 1 and f.r.has(V.NARROW_UNSIGNED):
        ones = (1 << f.native(type)) - 1  # one mask serves every level
        x = f.from_registers(x.type, [f.r.do(G.AND, one, ones) for one in f.at(x)], (0, ones))
    return _wrapped(f, type, f.at(x, x.width if type.element.bits == 1 else f.native(type)))


def _resize(f: Forms, instr: Instr) -> Held:
    op, x, type = instr.op, f.of(instr.args[0]), instr.result.type
    if op is G.TRUNC:
        return truncated(f, x, type)
    extension, range = (op, (0, (1 << x.element.bits) - 1)) if op is G.ZEXT else (G.SEXT, x.range)
    if x.load is not None and instr.args[0].uses == 1 and f.unit.extends_loads and f.is_plain(type):
        return f.from_registers(type, memory.load_extended(f.r, x, extension, type.element), range)
    return zero_extended(f, x, type) if op is G.ZEXT else _retyped(f, x, type)


def _resize_float(f: Forms, instr: Instr) -> Held:
    x, type = f.of(instr.args[0]), instr.result.type
    if {x.element, type.element} != {F32, F64}:
        raise Lacking
    registers = f.r.widen(G.FPEXT, f.at(x), F64, x.count) if instr.op is G.FPEXT else f.r.narrow(f.at(x), F32)
    return f.from_registers(type, registers)


def _to_float(f: Forms, instr: Instr) -> Held:
    x, type = f.of(instr.args[0]), instr.result.type
    width = type.element.bits
    if instr.op is G.UITOFP:
        x = zero_extended(f, x, vector(x.count, integer(2 * x.element.bits)))
    is_signed = fits_signed(x.range, width)
    if not is_signed and (x.low < 0 or x.high >> width):
        raise Lacking  # by way of a wider float, it would round twice
    op, floats = G.SITOFP if is_signed else G.UITOFP, f.r.type(type.element)
    return f.from_registers(type, [f.r.apply(op, floats, [one]) for one in f.at(x, width)])


def _to_integer(f: Forms, instr: Instr) -> Held:
    r, op, x, type = f.r, instr.op, f.of(instr.args[0]), instr.result.type
    registers, width, bits = f.at(x), x.width, type.element.bits
    if bits > width:
        registers, width = r.widen(G.FPEXT, registers, F64, x.count), 64
    op = G.FPTOSI if op is G.FPTOUI and bits < width else op
    if op is G.FPTOSI and width == 64 and bits + (instr.op is G.FPTOUI) <= 32 and r.has(V.FPTOSI_NARROW):
        registers, width = [r.apply(V.FPTOSI_NARROW, r.integers(32), pair) for pair in r.pairs(registers)], 32
    else:
        registers = [r.apply(op, r.integers(width), [one]) for one in registers]
    if bits < width and op is G.FPTOSI_SAT:
        low, high = full_range(bits)
        registers = [r.do(G.SMIN, r.do(G.SMAX, one, low), high) for one in registers]
    elif bits < width and op is G.FPTOUI_SAT:
        registers = [r.do(G.UMIN, one, (1 << bits) - 1) for one in registers]
    whole = f.from_registers(vector(x.count, integer(width)), registers)
    return whole if bits == width else truncated(f, whole, type)


_PLAIN = [G.UDIV, G.SDIV, G.UREM, G.SREM, G.UMULH, G.SMULH, G.ROTL, G.ROTR, G.FSHL, G.FSHR]
_PLAIN += [G.CTLZ, G.CTTZ, G.CTPOP, G.BSWAP, G.BITREVERSE, G.UADDSAT, G.SADDSAT, G.USUBSAT, G.SSUBSAT]
_PLAIN += [G.USHLSAT, G.SSHLSAT, G.FADD, G.FSUB, G.FMUL, G.FDIV, G.FNEG, G.FABS, G.FCOPYSIGN, G.FSQRT, G.FMA]
_PLAIN += [G.FMULADD, G.FMINNUM, G.FMAXNUM, G.FMINIMUM, G.FMAXIMUM, G.FMINIMUMNUM, G.FMAXIMUMNUM, G.FMATH]
_GROUPS: list[tuple[Rewrite, list[Op]]] = [
    (_plain, _PLAIN),
    (_instruction, [V.EACH]),
    (_modular, [G.ADD, G.SUB, G.MUL, G.AND, G.OR, G.XOR]),
    (_shift, [G.SHL, G.LSHR, G.ASHR]),
    (_extreme, [G.SMIN, G.SMAX, G.UMIN, G.UMAX]),
    (_compare, G.INTEGER_COMPARISONS + G.FLOAT_COMPARISONS),
    (_absolute, [G.ABS]),
    (_select, [G.SELECT]),
    (_overflow, [G.UADDO, G.USUBO, G.SADDO, G.SSUBO]),
    (_three_way, [G.SCMP, G.UCMP]),
    (_resize, [G.ZEXT, G.SEXT, G.ANYEXT, G.TRUNC]),
    (_resize_float, [G.FPEXT, G.FPTRUNC]),
    (_to_float, [G.SITOFP, G.UITOFP]),
    (_to_integer, [G.FPTOSI, G.FPTOUI, G.FPTOSI_SAT, G.FPTOUI_SAT]),
]
REWRITES = {op: rewrite for rewrite, ops in _GROUPS for op in ops}
