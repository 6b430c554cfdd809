"""The vocabulary of `Op(means=...)`, which says what an instruction computes.

    means=G.ADD(G.SHL(rs1, 2), rs2)
    means=[G.LOAD(base), G.ADD(base, step)]     a tree for each result, then any store, branch or `sets`

The leaves are the instruction's fields, numbers, and the names below. Every tree reads the state before the
instruction. An operation is as wide as the one around it, or as the result's register, unless `.of(type)` says
otherwise; a wider operand is cut to fit. A function that gives the trees may stand for them, and runs only if asked.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.types import I32, Type
from backsaw.mir import generic as G
from backsaw.mir.code import Register
from backsaw.mir.ops import Tree


@final
class State:
    """A word that no operand names, such as a flag."""

    def __init__(self, name: str) -> None:
        self.name = name


TOP_BIT: Final = State("top bit")  # one less than the width of the operation that reads it
UNKNOWN: Final = State("unknown")  # any value


def sets(place: State | Register, value: object) -> Tree:
    return G.COPY(place, value)


def low(value: object, type: Type = I32) -> Tree:
    return G.TRUNC(value).of(type)


def wrapped(amount: object) -> Tree:
    """The amount of a shift, modulo its width."""
    return G.AND(amount, TOP_BIT)
