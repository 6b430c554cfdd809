"""A whole vector register from words, and words from one.

The legalizer takes apart every vector that a call passes, mostly in vain, so doing that must leave no store behind.
"""

from functools import cache

from backsaw.ir.types import F128, I64, Type
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value
from backsaw.mir.ops import LOADS, Op
from backsaw.select.sequences import sequence
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.vsx.instructions import FROM_GENERAL, TO_GENERAL, vsx
from backsaw.targets.powerpc.vsx.transfers import access


class _Slots:
    shared: Value | None = None
    own: Value | None = None  # of `_through_frame`, whose store no pass knows of


def vector_slot(b: Legalizer) -> Value:
    """An aligned place for a vector register that is stored and at once loaded again."""
    slots = b.function.record(_Slots)
    slots.shared = slots.shared or b.temporary(16, 16)
    return slots.shared


def _offsets(word: Type, big_endian: bool) -> range:
    """Of each word, the lowest first."""
    return range(0, 16, word.bits // 8)[:: -1 if big_endian else 1]


def _moves_directly(b: Legalizer) -> bool:
    return b.word is I64 and "direct-move" in b.target.features


def _merge(b: Legalizer, instr: Instr) -> Value:
    if _moves_directly(b):
        low, high = (b.machine(FROM_GENERAL[64], word) for word in instr.args)
        return b.machine(vsx("xxpermdi"), high, low, 0)
    for word, offset in zip(instr.args, _offsets(b.word, b.target.big_endian), strict=True):
        b.store_aligned(word, b.add(vector_slot(b), offset))
    return b.load_aligned(F128, vector_slot(b))


@cache
def _through_frame(word: Type, big_endian: bool) -> Op:
    words = {offset: P.rt.but(f"at{offset}", early=True) for offset in _offsets(word, big_endian)}
    place = P.rb.but(registers=P.base.registers)
    loads = [(P.LD if word is I64 else P.LWZ).offset(result, place, offset) for offset, result in words.items()]
    return sequence("unmerge", list(words.values()), [P.vt, place], access("stvx", 1)(P.vt, place), *loads, flags=LOADS)


def _unmerge(b: Legalizer, instr: Instr) -> list[Value]:
    whole = instr.args[0]
    if _moves_directly(b):
        halves = [b.machine(vsx("xxpermdi"), whole, whole, 3), whole]
        return [b.machine(TO_GENERAL[64], half, type=I64) for half in halves]
    slots, op = b.function.record(_Slots), _through_frame(b.word, b.target.big_endian)
    slots.own = slots.own or b.temporary(16, 16)
    return b.build_many(op, [b.word] * len(op.defs), [whole, slots.own], Access(16, 16))


REWRITES: dict[Op, Rewrite] = {G.MERGE: _merge, G.UNMERGE: _unmerge}
