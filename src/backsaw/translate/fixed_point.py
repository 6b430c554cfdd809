"""Fixed-point and carry-less arithmetic. Inexact results round down, as clang's constant folding does."""

from __future__ import annotations

from typing import Final

from backsaw.ir.types import integer, shaped_like
from backsaw.legalize.repeat import Repeat
from backsaw.mir import generic as G
from backsaw.mir.code import Value
from backsaw.translate.translator import Translator
from backsaw.translate.use import Handler, Use


def _scaled(t: Translator, use: Use) -> Value:
    """Computed exactly, in a wider type."""
    bits, scale = use.type.element.bits, use.number(2)
    use.require(scale <= bits, "the scale must not exceed the width")
    is_signed, multiplies = use.name.startswith("s"), "mul" in use.name
    wide = shaped_like(use.type, integer(2 * bits if multiplies else bits + scale + int(is_signed)))
    x, y = [t.convert(G.SEXT if is_signed else G.ZEXT, use.value(index), wide) for index in (0, 1)]
    if multiplies:
        exact = t.binary(G.ASHR if is_signed else G.LSHR, t.mul(x, y), scale)
    else:
        x = t.shl(x, scale)
        exact = t.binary(G.SDIV if is_signed else G.UDIV, x, y)
        if is_signed:
            went_up = t.and_(t.binary(G.NE, t.mul(exact, y), x), t.binary(G.SLT, t.xor(x, y), 0))
            exact = t.sub(exact, t.zext(went_up, wide))
    if use.name.endswith(".sat") and is_signed:
        exact = t.binary(G.SMAX, t.binary(G.SMIN, exact, (1 << (bits - 1)) - 1), -1 << (bits - 1))
    elif use.name.endswith(".sat"):
        exact = t.binary(G.UMIN, exact, (1 << bits) - 1)
    return t.convert(G.TRUNC, exact, use.type)


def _carryless(t: Translator, use: Use) -> Value:
    """One round for each bit, whatever the operands: they are often secret."""
    loop = Repeat(t, [t.constant(use.type, 0), use.value(0), use.value(1), t.constant(t.word, use.type.element.bits)])
    total, x, y, rounds = loop.values
    total, rounds = t.xor(total, t.and_(x, t.negate(t.and_(y, 1)))), t.sub(rounds, 1)
    loop.again_if(t.binary(G.NE, rounds, 0), [total, t.add(x, x), t.lshr(y, 1), rounds])
    return total


HANDLERS: Final[dict[str, Handler]] = {
    "smul.fix umul.fix sdiv.fix udiv.fix smul.fix.sat umul.fix.sat sdiv.fix.sat udiv.fix.sat": _scaled,
    "clmul": _carryless,
}
