"""`freeze` costs nothing where its source is *settled*: every user sees the same bits, and its facts are true.

Any other source goes through a FREEZE, which no pass looks past.
"""

from __future__ import annotations

from typing import Final

from backsaw.ir.code import Instruction
from backsaw.ir.types import F32, I1, INTEGER, Type
from backsaw.mir import generic as G
from backsaw.mir.code import STACK, UNDEFINED, VIRTUAL, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import IMPURE
from backsaw.mir.shuffles import ANY_LANE, picks_of
from backsaw.translate.translator import Translator

FARTHEST: Final = 64  # values that one search looks at

_SHIFTS: Final = frozenset([G.SHL, G.LSHR, G.ASHR, G.USHLSAT, G.SSHLSAT])
_GIVING_WHOLE_VALUES: Final = frozenset([G.ARGUMENTS, G.CALL, G.ATOMIC_LOAD, G.ATOMIC_RMW, G.VA_ARG])


def freeze(t: Translator, instruction: Instruction) -> None:
    source = instruction.operands[0]
    if source.type.is_aggregate:
        t.define_leaves(instruction.result, [_frozen(t, leaf) for leaf in t.leaves(source)])
    elif source.type is I1:
        boolean = t.held(source)
        frozen = _frozen(t, boolean)
        t.define(instruction.result, boolean if frozen is boolean else t.and_(frozen, 1))
    else:
        t.define(instruction.result, _frozen(t, t.held(source)))


def _frozen(t: Translator, value: Value) -> Value:
    if value.kind == UNDEFINED:
        return t.constant(value.type, 0)
    t.function.trusts_wrap_flags = False
    may_change = t.function.is_naive and value.kind == VIRTUAL  # promotion and inlining give it other sources
    return value if not may_change and _is_settled(value, t.word) else t.build(G.FREEZE, value.type, [value])


def drop_needless(function: Function) -> None:
    """Once the phis have their sources."""
    for block in function.blocks:
        kept: list[Instr] = []
        for instr in block.instrs:
            if instr.op is G.FREEZE and _is_settled(instr.args[0], function.word):
                instr.result.replacement = instr.args[0]
            else:
                kept.append(instr)
        block.instrs = kept


def _is_settled(value: Value, word: Type) -> bool:
    seen = {value}
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if value.kind != VIRTUAL:
            if value.kind == UNDEFINED:
                return False
            continue
        made = value.definition
        if made is None or len(seen) > FARTHEST or _may_waver(made, value.type.element, word):
            return False
        if made.op is not G.FREEZE and not made.op.flags & IMPURE:
            for arg in made.args:
                if arg not in seen:
                    seen.add(arg)
                    waiting.append(arg)
    return True


def _may_waver(made: Instr, type: Type, word: Type) -> bool:
    """Whether a result may be unsettled although the sources are not."""
    op = made.op
    if op is G.LOAD:  # one from the frame may become the value that was stored
        return type is I1 or _points_into_frame(made.args[0])
    if op in _GIVING_WHOLE_VALUES:  # poison need not be extended or boxed as its type promises
        return type is F32 or (type.kind == INTEGER and type.bits % word.bits != 0)
    if op in _SHIFTS:
        amount = made.args[1]
        return amount.kind == VIRTUAL and amount.unsigned_bits >= type.bits.bit_length()
    if op is G.EXTRACT_LANE:
        return made.args[1].kind == VIRTUAL or not 0 <= made.args[1].number < made.args[0].type.count
    if op is G.SHUFFLE:
        return ANY_LANE in picks_of(made.args[2])
    if op is G.PHI:
        return not made.args
    return op is G.FPTOSI or op is G.FPTOUI or not op.generic or op.flags & IMPURE != 0


def _points_into_frame(address: Value) -> bool:
    for _ in range(FARTHEST):
        added = address.defined_by(G.ADD)
        if added is None:
            return address.kind == STACK
        address = added.args[0]
    return True
