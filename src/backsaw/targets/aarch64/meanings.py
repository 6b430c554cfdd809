"""What each integer instruction computes, from its operands as they are written."""

import re
from collections.abc import Callable
from typing import Any

from backsaw.ir.types import I32, I64, INTEGER, Type
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.means import bit, carry_out, inverted, low, merged, sets, wrapped, written
from backsaw.mir.ops import BRANCHES, CALLS, LOADS, STORES, Field, Op, Tree
from backsaw.targets.aarch64.fields import CONDITIONS
from backsaw.targets.nzcv import FLAGS, HOLDS, C

_HOLDS = dict(zip(CONDITIONS, HOLDS, strict=True))
_SHIFTS = {"lsl": G.SHL, "lsr": G.LSHR, "asr": G.ASHR, "ror": G.ROTR}
_BITS = {"b": 8, "h": 16, "w": 32, "x": 64}
_LOGICAL: dict[str, Callable[..., Tree]] = {
    **{"and": G.AND, "tst": G.AND, "orr": G.OR, "eor": G.XOR},
    **{name: lambda n, m, op=op: op(n, inverted(m)) for name, op in [("bic", G.AND), ("orn", G.OR), ("eon", G.XOR)]},
}
# Whether each subtracts, and the carry that goes in.
_SUMS: dict[str, tuple[bool, object]] = {
    **{"add": (False, 0), "cmn": (False, 0), "adc": (False, C)},
    **{"sub": (True, 1), "cmp": (True, 1), "sbc": (True, C)},
}
_OTHERWISE: dict[str, Callable[[object], object]] = {
    **{"csel": lambda m: m, "csinc": lambda m: G.ADD(m, 1), "csinv": inverted, "csneg": lambda m: G.SUB(0, m)},
}
_PRODUCTS: dict[str, Callable[..., Tree]] = {
    "mul": lambda product: product,
    "madd": lambda product, a: G.ADD(a, product),
    "msub": lambda product, a: G.SUB(a, product),
}
_PLAIN: dict[str, Callable[..., object]] = {
    **{"mov": lambda m: m, "clz": G.CTLZ, "rbit": G.BITREVERSE, "rev": G.BSWAP, "smulh": G.SMULH, "umulh": G.UMULH},
    **{name: lambda n, m, op=op: op(n, wrapped(m)) for name, op in _SHIFTS.items()},
    "rev16": lambda n: merged(0x00FF00FF00FF00FF, G.LSHR(n, 8), G.SHL(n, 8)),
    "extr": G.FSHR,
    "udiv": lambda n, m: G.SELECT(m, G.UDIV(n, m), 0),
    "sdiv": lambda n, m: G.SELECT(m, G.SELECT(G.EQ(m, -1), G.SUB(0, n), G.SDIV(n, m)), 0),
    # A bit field's operand is its mask.
    "ubfx": lambda n, mask: G.LSHR(G.AND(n, mask), G.CTTZ(mask)),
    "sbfx": lambda n, mask: G.ASHR(G.SHL(n, G.CTLZ(mask)), G.ADD(G.CTLZ(mask), G.CTTZ(mask))),
    "ubfiz": lambda n, mask: G.AND(G.SHL(n, G.CTTZ(mask)), mask),
    "sbfiz": lambda n, mask: G.ASHR(G.SHL(G.SHL(n, G.CTTZ(mask)), G.CTLZ(mask)), G.CTLZ(mask)),
    "adrp": lambda page: G.SHL(page, 12),  # the linker has the page count from the instruction's own
}
_KEEPING: dict[str, Callable[..., object]] = {
    "movk": lambda d, half, _, place: merged(G.SHL(0xFFFF, place), G.SHL(half, place), d),
    "bfi": lambda d, n, mask: merged(mask, G.SHL(n, G.CTTZ(mask)), d),
    "bfxil": lambda d, n, mask: merged(G.LSHR(mask, G.CTTZ(mask)), G.LSHR(n, G.CTTZ(mask)), d),
}


def _extended(kind: str, value: object) -> object:
    bits = _BITS[kind[3]]
    return value if bits == 64 else G.SEXT_INREG(value, bits) if kind[0] == "s" else G.AND(value, (1 << bits) - 1)


def _last_source(operands: list[Any]) -> object:
    """A register or a number, and perhaps how it is extended or shifted."""
    if len(operands) == 1:
        return operands[0]
    value, kind, amount = operands[0], operands[1], operands[2] if operands[2:] else 0
    return _SHIFTS[kind](value, amount) if kind in _SHIFTS else G.SHL(_extended(kind, value), amount)


def _arithmetic(name: str, type: Type, first: object, second: object) -> tuple[Tree, list[object]]:
    """The result, and the flags if it sets them."""
    flags: list[object] = [0, 0]
    if name in _LOGICAL:
        result = _LOGICAL[name](first, second).of(type)
    else:
        subtracts, carry = _SUMS[name]
        term = inverted(second) if subtracts else second
        result = (G.SUB(first, second) if name in ("sub", "cmp") else G.ADD(G.ADD(first, term), carry)).of(type)
        overflow = G.SLT(G.AND(G.XOR(result, first), G.XOR(result, term)).of(type), 0)
        flags = [carry_out(result, first, carry), overflow]
    return result, [G.SLT(result, 0), G.EQ(result, 0), *flags]


def _access(op: Op, kind: str, operands: list[Any]) -> list[object]:
    count, type = 2 if kind == "p" else 1, operands[0].type
    base, *rest = operands[count:]
    moved, size = G.ADD(base, _last_source(rest)), _BITS.get(kind[-1], type.bits) // 8
    address = base if "], #" in op.syntax else moved
    addresses = [address, G.ADD(address, size)][:count]
    if op.flags & STORES:
        return [*[moved] * len(op.defs), *(G.STORE(operands[n], at).sized(size) for n, at in enumerate(addresses))]
    loads = [G.ZEXT((G.SEXTLOAD if "s" in kind else G.ZEXTLOAD)(at).sized(size).of(type)) for at in addresses]
    return [*loads, *[moved] * (len(op.defs) - count)]


def _taken(name: str, type: Type, operands: list[Any]) -> object:
    if found := re.fullmatch("([ct])b(n?)z", name):
        tested = low(operands[0] if found[1] == "c" else bit(*operands[:2]), type)
        return (G.NE if found[2] else G.EQ)(tested, 0)
    return 1 if name == "b" else _HOLDS.get(name.removeprefix("b."))


def _value(name: str, type: Type, operands: list[Any]) -> object:
    """Of an instruction that has one result, which is the first operand, and no other effect."""
    if found := re.fullmatch("([su]?)(mul|madd|msub)l?", name):
        factors = [_extended(f"{found[1]}xtw", each) if found[1] else each for each in operands[1:3]]
        return _PRODUCTS[found[2]](G.MUL(*factors), *operands[3:])
    if name in _OTHERWISE:
        return G.SELECT(_HOLDS[operands[3]], operands[1], _OTHERWISE[name](operands[2]))
    if name == "cset":
        return _HOLDS[operands[1]]
    if re.fullmatch("[su]xt[bhw]", name):
        return _extended(name, operands[1])
    if name in _KEEPING:
        return _KEEPING[name](*operands)
    sources = [low(each, type) if isinstance(each, Field) and each.is_register else each for each in operands[1:]]
    return _PLAIN[name](*sources) if name in _PLAIN else None


def meaning_of(target: Target, op: Op) -> object:
    name = op.syntax.partition(" ")[0]
    operands: list[Any] = [0 if each in ("xzr", "wzr") else each for each in written(op)]
    types = [field.type for field in op.defs + op.args if field.is_register]
    if op.flags & CALLS or any(type.kind != INTEGER for type in types):
        return None
    type = I32 if types[:1] == [I32] else I64
    if op.flags & BRANCHES:
        taken = _taken(name, type, operands)
        return None if taken is None else G.BRANCH(taken)
    if op.flags & (LOADS | STORES):
        found = re.fullmatch("(?:ld|st)(p|rs?[bhw]?)", name)
        return _access(op, found[1], operands) if found else None
    if name in ("ccmp", "ccmn"):
        first, second, otherwise, condition = operands
        flags = _arithmetic(name[1:], type, first, second)[1]
        chosen = (G.SELECT(_HOLDS[condition], flag, bit(otherwise, 3 - n)) for n, flag in enumerate(flags))
        return list(map(sets, FLAGS, chosen))
    if found := re.fullmatch(f"({'|'.join([*_LOGICAL, *_SUMS])})(s?)", name):
        first, *rest = operands if name in ("cmp", "cmn", "tst") else operands[1:]
        result, flags = _arithmetic(found[1], type, first, _last_source(rest))
        return [G.ZEXT(result)] * len(op.defs) + list(map(sets, FLAGS, flags)) * bool(found[2] or not op.defs)
    value = _value(name, type, operands)
    return None if value is None else G.ZEXT(low(value, type))
