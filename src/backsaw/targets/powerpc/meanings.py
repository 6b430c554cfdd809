"""What each integer instruction computes, from its operands as they are written."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any

from backsaw.ir.types import I32, INTEGER, integer
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.means import TOP_BIT, UNKNOWN, State, carry_out, inverted, low, merged, sets, written
from backsaw.mir.ops import Op, Tree
from backsaw.targets.powerpc.instructions import BRANCH_IF
from backsaw.targets.powerpc.registers import CTR, TOC

CR0 = [State(name) for name in ("lt", "gt", "eq", "so")]
CA = State("ca")
_CARRY = G.AND(CA, 1)


def _word(extension: Op, op: Op) -> Callable[..., Tree]:
    return lambda *sources: extension(op(*sources).of(I32))


def _mask(begin: object, end: object, bits: int) -> Tree:
    """Bits count from the top of the low `bits`, and the mask may wrap round."""
    onwards, upto = G.LSHR(-1, G.ADD(begin, G.SUB(TOP_BIT, bits - 1))), G.SHL(-1, G.SUB(bits - 1, end))
    return G.SELECT(G.ULE(begin, end), G.AND(onwards, upto), G.OR(onwards, upto))


def _rotated_word(value: object, amount: object) -> Tree:
    word = G.ZEXT(G.ROTL(value, amount).of(I32))
    return G.OR(word, G.SHL(G.SHL(word, 16), 16))


def _condition_bit(number: object) -> Tree:
    return G.AND(reduce(lambda rest, at: G.SELECT(G.EQ(number, at), CR0[at], rest), range(4), G.OR(UNKNOWN, 0)), 1)


def _compared(a: object, b: object, less: Op = G.SLT) -> list[Tree]:
    return list(map(sets, CR0, [less(a, b), less(b, a), G.EQ(a, b), UNKNOWN]))


_PLAIN: dict[str, Callable[..., object]] = {
    **{"add": G.ADD, "addi": G.ADD, "subf": lambda a, b: G.SUB(b, a), "neg": lambda a: G.SUB(0, a), "li": lambda n: n},
    **{"and": G.AND, "andi": G.AND, "or": G.OR, "ori": G.OR, "xor": G.XOR, "xori": G.XOR, "mr": lambda s: s},
    **{"andc": lambda s, b: G.AND(s, inverted(b)), "orc": lambda s, b: G.OR(s, inverted(b)), "not": inverted},
    **{"nand": lambda s, b: inverted(G.AND(s, b)), "nor": lambda s, b: inverted(G.OR(s, b))},
    **{"eqv": lambda s, b: inverted(G.XOR(s, b)), "mullw": lambda a, b: G.MUL(G.SEXT(low(a)), G.SEXT(low(b)))},
    **{"mulli": G.MUL, "mulld": G.MUL, "mulhd": G.SMULH, "mulhdu": G.UMULH, "divd": G.SDIV, "divdu": G.UDIV},
    **{"modsd": G.SREM, "modud": G.UREM, "cntlzd": G.CTLZ, "cnttzd": G.CTTZ, "popcntd": G.CTPOP, "rotld": G.ROTL},
    **{name: _word(G.ANYEXT, op) for name, op in [("mulhw", G.SMULH), ("mulhwu", G.UMULH), ("divw", G.SDIV)]},
    **{name: _word(G.ANYEXT, op) for name, op in [("divwu", G.UDIV), ("modsw", G.SREM), ("moduw", G.UREM)]},
    **{name: _word(G.ZEXT, op) for name, op in [("cntlzw", G.CTLZ), ("cnttzw", G.CTTZ), ("rotlw", G.ROTL)]},
    **{f"exts{size}": lambda s, bits=bits: G.SEXT_INREG(s, bits) for size, bits in [("b", 8), ("h", 16), ("w", 32)]},
    "popcntw": lambda s: G.OR(G.CTPOP(G.ZEXT(low(s))), G.SHL(G.SHL(G.CTPOP(G.LSHR(G.LSHR(s, 16), 16)), 16), 16)),
    "clrldi": lambda s, count: G.AND(s, G.LSHR(-1, count)),
    "rlwinm": lambda s, amount, begin, end: G.AND(_rotated_word(s, amount), _mask(begin, end, 32)),
    "rldicl": lambda s, amount, begin: G.AND(G.ROTL(s, amount), _mask(begin, 63, 64)),
    "rldicr": lambda s, amount, end: G.AND(G.ROTL(s, amount), _mask(0, end, 64)),
    "rldic": lambda s, amount, begin: G.AND(G.ROTL(s, amount), _mask(begin, G.SUB(63, amount), 64)),
    "isel": lambda a, b, number: G.SELECT(_condition_bit(number), a, b),
}
# Two terms and a carry.
_CARRYING: dict[str, Callable[..., tuple[object, object, object]]] = {
    **dict.fromkeys(["addc", "addic"], lambda a, b: (a, b, 0)),
    **dict.fromkeys(["subfc", "subfic"], lambda a, b: (inverted(a), b, 1)),
    **{"adde": lambda a, b: (a, b, _CARRY), "subfe": lambda a, b: (inverted(a), b, _CARRY)},
    **{
        "addze": lambda a: (a, 0, _CARRY),
        "addme": lambda a: (a, -1, _CARRY),
        "subfze": lambda a: (inverted(a), 0, _CARRY),
    },
}
_ACCESS = re.compile(r"(l|st)([bhwd])([za]|br)?u?x?")
_BIT_LOGIC: dict[str, Callable[..., Tree]] = {"cror": G.OR, "crxor": G.XOR, "creqv": G.EQ}


def _access(op: Op, found: re.Match[str], value: object, address: Tree) -> list[object]:
    size = 1 << "bhwd".index(found[2])
    type, updated = integer(8 * size), [address] * op.name.rstrip("x").endswith("u")
    if found[1] == "st":
        return [*updated, G.STORE(G.BSWAP(value).of(type) if found[3] else low(value, type), address)]
    loaded = G.LOAD(address).of(type)
    return [(G.SEXT if found[3] == "a" else G.ZEXT)(G.BSWAP(loaded).of(type) if found[3] == "br" else loaded), *updated]


def _shifted(found: re.Match[str], value: object, amount: object) -> list[object]:
    """A register's amount has one bit more than the width needs, which shifts everything out."""
    type = integer(32 if found[2] == "w" else 64)
    op, value = {"l": G.SHL, "r": G.LSHR, "ra": G.ASHR}[found[1]], low(value, type)
    is_out, count = G.AND(amount, type.bits), G.AND(amount, type.bits - 1)
    result = G.SELECT(is_out, G.ASHR(value, TOP_BIT) if op is G.ASHR else 0, op(value, count)).of(type)
    loses_ones = G.SELECT(is_out, 1, G.NE(G.SHL(result, count).of(type), value))
    return [G.SEXT(result), sets(CA, G.AND(G.SLT(value, 0), loses_ones))] if op is G.ASHR else [G.ZEXT(result)]


def _computed(name: str, old: object, sources: list[Any]) -> list[object] | None:
    if name in ("addis", "lis", "oris", "xoris", "andis"):
        name, sources = name[:-1], [*sources[:-1], G.SHL(sources[-1], 16)]
    if name in _CARRYING:
        a, b, carry = _CARRYING[name](*sources)
        total = G.ADD(G.ADD(a, b), carry)
        return [total, sets(CA, carry_out(total, a, carry))]
    if found := re.fullmatch("s(l|ra?)([wd])i?", name):
        return _shifted(found, *sources)
    if name == "rlwimi":
        return [merged(_mask(sources[2], sources[3], 32), _rotated_word(sources[0], sources[1]), old)]
    if name == "rldimi":
        return [merged(_mask(sources[2], G.SUB(63, sources[1]), 64), G.ROTL(sources[0], sources[1]), old)]
    if name in ("mfcr", "mfocrf"):
        return [
            reduce(lambda rest, at: merged(1 << 31 - at, G.SHL(CR0[at], 31 - at), rest), range(4), G.OR(UNKNOWN, 0))
        ]
    return [_PLAIN[name](*sources)] if name in _PLAIN else None


def meaning_of(target: Target, op: Op) -> object:
    name = op.name
    operands: list[Any] = [TOC if each == "r2" else each for each in written(op)]
    if any(field.is_register and field.type.kind != INTEGER for field in op.defs + op.args):
        return None
    if found := _ACCESS.fullmatch(name):
        return _access(op, found, operands[0], G.ADD(*operands[1:]))
    if found := re.fullmatch("cmp(l?)([wd])i?", name):
        a, b = (low(each, I32 if found[2] == "w" else target.word) for each in operands)
        return _compared(a, b, G.ULT if found[1] else G.SLT)
    if name in _BIT_LOGIC:
        value = _BIT_LOGIC[name](*map(_condition_bit, operands[1:]))
        return [sets(each, G.SELECT(G.EQ(operands[0], at), value, each)) for at, each in enumerate(CR0)]
    for flag, pair in zip(CR0, BRANCH_IF, strict=True):
        if op in pair:
            return G.BRANCH(G.EQ(G.AND(flag, 1), pair.index(op)))
    if name in ("bdnz", "bdz"):
        return [sets(CTR, G.SUB(CTR, 1)), G.BRANCH((G.NE if name == "bdnz" else G.EQ)(CTR, 1))]
    if not op.defs:
        return {"nop": [], "b": [G.BRANCH(1)], "mtctr": [sets(CTR, each) for each in operands]}.get(name)
    trees = _computed(name.rstrip("."), operands[0], operands[1:])
    return trees and trees + (_compared(trees[0], 0) if name.endswith(".") else [])
