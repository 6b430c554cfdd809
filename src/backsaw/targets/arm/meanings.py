"""What each integer instruction computes, from its operands as they are written."""

import re
from collections.abc import Callable
from typing import Any

from backsaw.ir.types import I64, INTEGER
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.means import UNKNOWN, bit, carry_out, inverted, low, merged, sets, written
from backsaw.mir.ops import BRANCHES, LOADS, STORES, Op, Tree
from backsaw.targets.arm.fields import CONDITIONS
from backsaw.targets.nzcv import FLAGS, HOLDS, C, V

_HOLDS = dict(zip(CONDITIONS, HOLDS, strict=False))
_SHIFTS = {"lsl": G.SHL, "lsr": G.LSHR, "asr": G.ASHR, "ror": G.ROTR}
_EXTENSIONS: dict[str, Callable[[object], Tree]] = {
    **{"sxtb": lambda m: G.SEXT_INREG(m, 8), "sxth": lambda m: G.SEXT_INREG(m, 16)},
    **{"uxtb": lambda m: G.AND(m, 0xFF), "uxth": lambda m: G.AND(m, 0xFFFF)},
}
_PLAIN: dict[str, Callable[..., object]] = {
    **{"clz": G.CTLZ, "rbit": G.BITREVERSE, "rev": G.BSWAP, "rev16": lambda m: G.ROTR(G.BSWAP(m), 16), **_EXTENSIONS},
    **{f"{name[:3]}a{name[3]}": lambda n, m, f=f: G.ADD(n, f(m)) for name, f in _EXTENSIONS.items()},
    **{"addw": G.ADD, "subw": G.SUB, "smmul": G.SMULH, "smmla": lambda n, m, a: G.ADD(a, G.SMULH(n, m))},
    **{"mla": lambda n, m, a: G.ADD(a, G.MUL(n, m)), "mls": lambda n, m, a: G.SUB(a, G.MUL(n, m))},
    "smulbb": lambda n, m: G.MUL(G.SEXT_INREG(n, 16), G.SEXT_INREG(m, 16)),
    "smlabb": lambda n, m, a: G.ADD(a, G.MUL(G.SEXT_INREG(n, 16), G.SEXT_INREG(m, 16))),
    "ssat": lambda bits, n: G.SMAX(G.SMIN(n, inverted(G.SHL(-1, G.SUB(bits, 1)))), G.SHL(-1, G.SUB(bits, 1))),
    "usat": lambda bits, n: G.SMAX(G.SMIN(n, inverted(G.SHL(-1, bits))), 0),
    "udiv": lambda n, m: G.SELECT(m, G.UDIV(n, m), 0),
    "sdiv": lambda n, m: G.SELECT(m, G.SELECT(G.EQ(m, -1), G.SUB(0, n), G.SDIV(n, m)), 0),
    "ubfx": lambda n, mask: G.LSHR(G.AND(n, mask), G.CTTZ(mask)),
    "sbfx": lambda n, mask: G.ASHR(G.SHL(n, G.CTLZ(mask)), G.ADD(G.CTLZ(mask), G.CTTZ(mask))),
}
_KEEPING: dict[str, Callable[..., object]] = {
    "movt": lambda d, number: merged(0xFFFF, d, G.SHL(number, 16)),
    "bfi": lambda d, n, mask: merged(mask, G.SHL(n, G.CTTZ(mask)), d),
    "bfc": lambda d, mask: merged(mask, 0, d),
}
_LOGICAL: dict[str, Callable[..., object]] = {
    **{"and": G.AND, "tst": G.AND, "orr": G.OR, "eor": G.XOR, "mul": G.MUL},
    **{"bic": lambda n, m: G.AND(n, inverted(m)), "orn": lambda n, m: G.OR(n, inverted(m))},
    **{"mov": lambda _, m: m, "mvn": lambda _, m: inverted(m)},
}
# Two terms and a carry.
_SUMS: dict[str, Callable[..., tuple[object, object, object]]] = {
    **dict.fromkeys(["add", "cmn"], lambda n, m: (n, m, 0)),
    **dict.fromkeys(["sub", "cmp"], lambda n, m: (n, inverted(m), 1)),
    **{"rsb": lambda n, m: (m, inverted(n), 1), "adc": lambda n, m: (n, m, C), "sbc": lambda n, m: (n, inverted(m), C)},
}
_CONDITION = f"({'|'.join(CONDITIONS)})?"
_DATA = re.compile(f"({'|'.join([*_LOGICAL, *_SUMS, *_SHIFTS])})(s?){_CONDITION}")


def _shifted(value: object, kind: str, amount: object) -> tuple[Tree, Tree]:
    """The result and the carry. The amount is a byte, so everything may be shifted out."""
    op, count = _SHIFTS[kind], G.AND(amount, 0xFF)

    def by(count: Tree) -> Tree:
        beyond = G.ASHR(value, 31) if op is G.ASHR else 0
        return op(value, count) if op is G.ROTR else G.SELECT(G.ULT(count, 32), op(value, count), beyond)

    return by(count), G.SELECT(count, bit(by(G.SUB(count, 1)), 31 if op is G.SHL else 0), C)


def _data_processing(op: Op, name: str, sets_flags: bool, operands: list[Any]) -> list[object]:
    if name in _SHIFTS:
        name, operands = "mov", [*operands[-2:-1], name, operands[-1]]
    carry: object = C
    if len(operands) > 2 and operands[-2] in _SHIFTS:
        moved, carry = _shifted(*operands[-3:])
        operands = [*operands[:-3], moved]
    elif name != "mul" and op.size == 4 and not op.args[-1].is_register:
        carry = G.SELECT(G.ULT(operands[-1], 256), C, UNKNOWN)  # by how the number is encoded
    first, second = [0, *operands][-2:]
    overflow: object = V
    if name in _SUMS:
        a, b, carry_in = _SUMS[name](first, second)
        result: object = G.SUB(first, second) if name == "sub" else G.ADD(G.ADD(a, b), carry_in)
        carry, overflow = carry_out(result, a, carry_in), G.SLT(G.AND(G.XOR(result, a), G.XOR(result, b)), 0)
    else:
        result = _LOGICAL[name](first, second)
    flags = map(sets, FLAGS, [G.SLT(result, 0), G.EQ(result, 0), carry, overflow])
    return [result] * len(op.defs) + list(flags) * (sets_flags or not op.defs)


def _access(op: Op, kind: str, operands: list[Any]) -> list[object]:
    count = 2 if kind == "d" else 1
    base, *rest = operands[count:]
    moved = G.ADD(base, _shifted(*rest)[0] if len(rest) == 3 else rest[0])
    address, size = base if "], #" in op.syntax else moved, {"b": 1, "h": 2}.get(kind[-1:], 4)
    addresses = [address, G.ADD(address, 4)][:count]
    if op.flags & STORES:
        stores = [G.STORE(operands[at], each).sized(size) for at, each in enumerate(addresses)]
        return [*[moved] * len(op.defs), *stores]
    loads: list[object] = [(G.SEXTLOAD if kind[:1] == "s" else G.ZEXTLOAD)(each).sized(size) for each in addresses]
    return loads + [moved] * (len(op.defs) - count)


def _long_product(name: str, lower: object, upper: object, n: object, m: object) -> list[object]:
    extension = G.SEXT if name[0] == "s" else G.ZEXT
    total = G.MUL(extension(n), extension(m))
    if name.endswith("lal"):
        total = G.ADD(total, G.OR(G.ZEXT(lower), G.SHL(G.ZEXT(upper), 32)))
    return [low(total.of(I64)), low(G.LSHR(total, 32).of(I64))]


def meaning_of(target: Target, op: Op) -> object:
    name, operands = op.name.partition(".")[0], written(op)
    operands = [op.args[0] if each == "sp" and op.defs and op.args[0].is_register else each for each in operands]
    if any(each in ("pc", "sp") for each in operands) or any(field.type.kind > INTEGER for field in op.defs + op.args):
        return None
    if op.flags & BRANCHES and (found := re.fullmatch(f"b{_CONDITION}|cb(n?)z", name)):
        return G.BRANCH((G.NE if found[2] else G.EQ)(operands[0], 0) if name[0] == "c" else _HOLDS.get(found[1], 1))
    if op.flags & (LOADS | STORES):
        found = re.fullmatch("(?:ldr|str)(s?[bh]|d|)", name)
        return _access(op, found[1], operands) if found and len(operands) > 2 else None
    if found := _DATA.fullmatch(name):
        result, *flags = _data_processing(op, found[1], bool(found[2]), operands)
        if found[3] and flags:
            return None
        return [G.SELECT(_HOLDS[found[3]], result, operands[0]) if found[3] else result, *flags]
    if found := re.fullmatch(f"movw{_CONDITION}", name):
        return G.SELECT(_HOLDS.get(found[1], 1), operands[1], operands[0] if found[1] else 0)
    if name in ("ssat", "usat") and len(operands) > 3:  # an intrinsic's, with a shift
        return None
    if re.fullmatch("[su]m(ull|lal)", name):
        return _long_product(name, *operands)
    return _KEEPING[name](*operands) if name in _KEEPING else _PLAIN[name](*operands[1:]) if name in _PLAIN else None
