"""Compound addresses, for a target on which any instruction may take base + offset + (index << scale).

    patterns.select(G.ADD(x, G.LOAD(memory)), ADD(x, memory))

On the left, the hole `memory` takes any address. On the right it is the last operand, and fills those four fields. So
an instruction has one pattern, and not one for each mode. A part that the address lacks is `ABSENT`.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import ABSENT, CONSTANT, STACK, Block, Instr, Symbol, Value, immediate
from backsaw.mir.flow import is_loop_step

FARTHEST: Final = 1 << 29  # an offset, to which a place in the frame may yet be added
FARTHEST_FROM_SYMBOL: Final = 1 << 24  # the small code model leaves so much room
LARGEST_SCALE: Final = 3


def decompose(address: Value, block: Block, has_absolute_symbols: bool) -> list[Value]:
    """For an access in `block`. The base and the index may yet have to be put in registers."""
    base, index, offset, scale = address, ABSENT, 0, 0
    total = _sum(base, block)
    if total is not None and _is_near(total.args[1]):
        base, offset = total.args[0], total.args[1].number
        total = _sum(base, block)
    if total is not None and (total.block is block or base.uses == 1):
        base, index = total.args[0], total.args[1]
        if index.kind == STACK or isinstance(index, Symbol) or (_scaling(base) and not _scaling(index)):
            base, index = index, base
        scale = _scaling(index)
        if scale:
            assert index.definition is not None
            index = index.definition.args[0]
        inner = _sum(base, block)
        if inner is not None and _is_near(inner.args[1]) and abs(offset + inner.args[1].number) < FARTHEST:  # noqa: SIM102
            if base.uses == 1 or isinstance(inner.args[0], Symbol):
                base, offset = inner.args[0], offset + inner.args[1].number
    if isinstance(base, Symbol) and base.local and abs(base.number + offset) < FARTHEST_FROM_SYMBOL:  # noqa: SIM102
        if index is ABSENT or (has_absolute_symbols and index.kind != STACK):
            named = base.but(offset=offset) if offset else base
            return [ABSENT, named, index, immediate(scale)] if scale else [index, named, ABSENT, immediate(0)]
    return [base, immediate(offset), index, immediate(scale)]


def _sum(value: Value, block: Block) -> Instr | None:
    """One of two registers is left where it is, if that is outside the loop."""
    added = value.defined_by(G.ADD)
    if added is None or added.block is None or is_loop_step(added):
        return None
    return added if added.args[1].kind == CONSTANT or added.block.loop is block.loop else None


def _is_near(value: Value) -> bool:
    return value.kind == CONSTANT and -FARTHEST < value.number < FARTHEST


def _scaling(value: Value) -> int:
    shift = value.defined_by(G.SHL)
    if shift is None or shift.args[1].kind != CONSTANT:
        return 0
    amount = shift.args[1].number
    return amount if 0 < amount <= LARGEST_SCALE else 0
