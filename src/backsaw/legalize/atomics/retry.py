"""Atomic operations as ordinary loops around a compare-exchange, before registers are allocated."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.errors import Unsupported
from backsaw.ir.types import I32, integer
from backsaw.legalize.atomics import loops
from backsaw.legalize.atomics.lanes import Lane
from backsaw.legalize.repeat import Repeat
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

CHANCE_OF_RETRY: Final = 0.1
_BINARY: Final = (
    loops.ARITHMETIC
    | loops.EXTREMES
    | {"fadd": G.FADD, "fsub": G.FSUB, "fmin": G.FMINNUM, "fmax": G.FMAXNUM, "usub_sat": G.USUBSAT}
    | {"fminimum": G.FMINIMUM, "fmaximum": G.FMAXIMUM, "fminimumnum": G.FMINIMUMNUM, "fmaximumnum": G.FMAXIMUMNUM}
)


def _updated(b: Legalizer, operation: str, old: Value, operand: Value) -> Value:
    if operation == "xchg":
        return operand
    if operation in _BINARY:
        result = b.binary(_BINARY[operation], old, operand)
        return b.xor(result, -1) if operation == "nand" else result
    if operation == "uinc_wrap":
        return b.select(b.binary(G.ULT, old, operand), b.add(old, 1), 0)
    if operation == "udec_wrap":
        less = b.sub(old, 1)  # zero becomes the greatest number
        return b.select(b.binary(G.ULT, less, operand), less, operand)
    if operation == "usub_cond":
        return b.select(b.binary(G.UGE, old, operand), b.sub(old, operand), old)
    raise Unsupported(f"`atomicrmw {operation}` is not supported")


def _first_guess(b: Legalizer, address: Value, access: Access) -> Value:
    """Need not be atomic, since the compare-exchange checks it."""
    return b.load(integer(access.size * 8), address, Access(access.size, access.align, True))


def modify(b: Legalizer, instr: Instr) -> Value:
    (address, operand), access = instr.args, instr.memory
    loop = Repeat(b, [_first_guess(b, address, access)])
    expected = loop.values[0]
    new = _updated(b, str(instr.detail), b.bitcast(expected, operand.type), operand)
    old, matched = b.build_many(G.CMPXCHG_FLAG, [expected.type, b.word], [address, expected, b.as_integer(new)], access)
    loop.again_if(b.binary(G.EQ, matched, 0), [old], CHANCE_OF_RETRY)
    return b.bitcast(old, operand.type)


def modify_lane(b: Legalizer, instr: Instr) -> Value:
    """For a target whose only primitive is a word-sized G.CMPXCHG."""
    operand = instr.args[1]
    lane = Lane(b, instr.args[0], instr.memory)
    loop = Repeat(b, [_first_guess(b, lane.address, lane.access)])
    expected = loop.values[0]
    whole = b.anyext(expected, lane.type)
    old = b.bitcast(lane.extract(whole, integer(lane.bits)), operand.type)
    new = b.or_(lane.others(whole), lane.place(b.as_integer(_updated(b, str(instr.detail), old, operand))))
    found = b.build(G.CMPXCHG, I32, [lane.address, expected, b.anyext(new, I32)], lane.access)
    loop.again_if(b.binary(G.NE, found, expected), [found], CHANCE_OF_RETRY)
    return old


def compare_exchange_lane(b: Legalizer, instr: Instr) -> Value:
    """Likewise. It tries again only if the failure may have come from the neighbours."""
    lane = Lane(b, instr.args[0], instr.memory)
    expected, new = lane.place(instr.args[1]), lane.place(instr.args[2])
    loop = Repeat(b, [lane.others(b.anyext(_first_guess(b, lane.address, lane.access), lane.type))])
    neighbours = loop.values[0]
    words = [b.anyext(b.or_(neighbours, value), I32) for value in (expected, new)]
    found = b.anyext(b.build(G.CMPXCHG, I32, [lane.address] + words, lane.access), lane.type)
    found_neighbours = lane.others(found)
    changed = b.binary(G.NE, b.anyext(found_neighbours, I32), b.anyext(neighbours, I32))
    loop.again_if(changed, [found_neighbours], CHANCE_OF_RETRY)
    return lane.extract(found, instr.result.type)
