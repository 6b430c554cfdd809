"""What each integer instruction computes, from its operands as they are written."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any

from backsaw.ir.types import I32
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.means import TOP_BIT, UNKNOWN, State, inverted, low, merged, sets, wrapped, written
from backsaw.mir.ops import BRANCHES, Field, Op, Tree

HI, LO = State("hi"), State("lo")


def _swap_bytes(value: object) -> Tree:
    return merged(0x00FF00FF00FF00FF, G.LSHR(value, 8), G.SHL(value, 8))


def _ones(size: object) -> Tree:
    return G.LSHR(-1, G.SUB(G.ADD(TOP_BIT, 1), size))


_WHOLE: dict[str, Callable[..., object]] = {
    **{"and": G.AND, "andi": G.AND, "or": G.OR, "ori": G.OR, "xor": G.XOR, "xori": G.XOR, "move": lambda s: s},
    **{"slt": G.SLT, "slti": G.SLT, "sltu": G.ULT, "sltiu": G.ULT, "nor": lambda s, t: inverted(G.OR(s, t))},
    **{"seleqz": lambda s, t: G.SELECT(t, 0, s), "selnez": lambda s, t: G.SELECT(t, s, 0), "dsbh": _swap_bytes},
    **{"mfhi": lambda: HI, "mflo": lambda: LO, "lui": lambda n: G.SEXT_INREG(G.SHL(n, 16), 32)},
    "dshd": lambda t: _swap_bytes(G.BSWAP(t)),
}
# These work on words, and with a leading d on doublewords.
_SIZED: dict[str, Callable[..., Tree]] = {
    **{"addu": G.ADD, "addiu": G.ADD, "subu": G.SUB, "clz": G.CTLZ, "rotr": G.ROTR, "rotrv": G.ROTR},
    **{"sll": G.SHL, "srl": G.LSHR, "sra": G.ASHR, "sllv": lambda t, s: G.SHL(t, wrapped(s))},
    **{"srlv": lambda t, s: G.LSHR(t, wrapped(s)), "srav": lambda t, s: G.ASHR(t, wrapped(s)), "wsbh": _swap_bytes},
    **{"mul": G.MUL, "muh": G.SMULH, "muhu": G.UMULH, "div": G.SDIV, "mod": G.SREM, "divu": G.UDIV, "modu": G.UREM},
    **{"seb": lambda t: G.SEXT_INREG(t, 8), "seh": lambda t: G.SEXT_INREG(t, 16)},
    "lsa": lambda s, t, amount: G.ADD(G.SHL(s, amount), t),
    "ext": lambda s, start, size: G.AND(G.LSHR(s, start), _ones(size)),
    "ins": lambda s, start, size, old: merged(G.SHL(_ones(size), start), G.SHL(s, start), old),
}
_TO_LO_AND_HI = {"mult": (G.MUL, G.SMULH), "multu": (G.MUL, G.UMULH), "div": (G.SDIV, G.SREM), "divu": (G.UDIV, G.UREM)}
_TESTS = {"eq": G.EQ, "ne": G.NE, "lt": G.SLT, "ge": G.SGE, "le": G.SLE, "gt": G.SGT, "ltu": G.ULT, "geu": G.UGE}
_SIZES = {"b": 1, "h": 2, "w": 4, "d": 8}


def _on_words(result: Tree, checked: list[Any]) -> Tree:
    """Unpredictable, unless the `checked` sources are sign-extended."""
    fit = [G.EQ(G.SEXT(low(each)), each) for each in checked if isinstance(each, Field) and each.is_register]
    return G.SELECT(reduce(G.AND, fit, G.EQ(0, 0)), G.SEXT(result.of(I32)), UNKNOWN)


def _access(target: Target, name: str, value: Field, offset: Field, base: Field) -> object:
    address, size = G.ADD(base, offset), _SIZES[name[1]]
    if name[2:] in ("", "u"):
        load = G.ZEXTLOAD if name[2:] else G.SEXTLOAD
        return (G.STORE(value, address) if name[0] == "s" else load(address)).sized(size)
    # The left part runs from the address to the less significant end of its aligned word, the right to the other.
    step = 1 if target.big_endian == (name[2] == "l") else -1
    more = G.AND(inverted(address) if step == 1 else address, size - 1)
    if name[0] == "s":
        counts = [G.UMIN(more, count) for count in range(size)]
        places = [G.SUB(size - 1, count) if name[2] == "l" else count for count in counts]
        addresses = [(G.ADD if step == 1 else G.SUB)(address, count) for count in counts]
        return [
            G.STORE(G.LSHR(value, G.SHL(place, 3)), at).sized(1) for place, at in zip(places, addresses, strict=True)
        ]
    shift, spare = G.SHL if name[2] == "l" else G.LSHR, G.SHL(G.SUB(size - 1, more), 3)
    result = merged(shift(-1, spare), shift(G.LOAD(G.AND(address, -size)), spare), value if name[2] == "r" else UNKNOWN)
    return result if size == 8 else G.SEXT(result.of(I32))


def meaning_of(target: Target, op: Op) -> object:
    operands: list[Any] = [0 if each == "zero" else each for each in written(op)]
    name, sources = op.name, operands[1:]
    if re.fullmatch("[ls][bhwd][ulr]?", name):
        return _access(target, name, *operands)
    if op.flags & BRANCHES and (found := re.fullmatch(f"b({'|'.join(_TESTS)}|)z?c?", name)):
        return G.BRANCH(_TESTS[found[1]](*[*operands[:-1], 0][:2]) if found[1] else 1)
    if name in ("movz", "movn"):
        return G.SELECT(operands[2], *operands[:2][:: 1 if name == "movz" else -1])
    if name in _WHOLE or name == "nop":
        return _WHOLE[name](*sources) if op.defs else []
    stem = name if name in _SIZED or name in _TO_LO_AND_HI else name.removeprefix("d")
    sources = sources + operands[:1] * (stem == "ins") if op.defs else operands[-2:]
    checked = [] if stem in ("sll", "sllv") else sources[:1] if stem in ("srlv", "srav", "rotrv") else sources

    def sized(compute: Callable[..., Tree]) -> Tree:
        return _on_words(compute(*sources), checked) if stem == name else compute(*sources)

    if not op.defs and stem in _TO_LO_AND_HI:
        return [sets(half, sized(compute)) for half, compute in zip((LO, HI), _TO_LO_AND_HI[stem], strict=True)]
    if stem in ("ext", "ins"):
        return G.SELECT(G.ULE(G.ADD(*sources[1:3]), 32 if stem == name else 64), sized(_SIZED[stem]), UNKNOWN)
    spoiled = [sets(half, UNKNOWN) for half in (HI, LO) if op.clobbers]
    return [sized(_SIZED[stem]), *spoiled] if stem in _SIZED else None
