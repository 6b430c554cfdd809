"""After allocation: removes moves and reloads that repeat what a register holds, and puts the rest on cheaper paths."""

from __future__ import annotations

from typing import Final, final

from backsaw.mir import generic as G
from backsaw.mir.code import (
    CONSTANT,
    ORDINARY,
    PHYSICAL,
    RELOAD,
    SPILL,
    Block,
    Instr,
    Register,
    StackAddress,
    Value,
)
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, CHEAP, IMPURE, STOPS
from backsaw.mir.physical import find_live_units, live_out, units_read, units_written

MOST_FACTS: Final = 12


def tidy_copies(function: Function) -> None:
    _forward(function)
    find_live_units(function)
    movable = 0
    for bank in function.target.banks:
        movable |= bank.units
    movable &= ~function.frame.reserved
    for block in function.blocks:
        _drop_and_sink(block, movable)
    for block in function.blocks:
        if _is_plain_branch(block.instrs[-1]):
            _hoist(block, movable)


@final
class Fact:
    """`register` holds the same as another register, a spill slot, or what a cheap instruction makes."""

    def __init__(self, register: Register, same: Value | Instr) -> None:
        self.register = register
        self.same = same
        self.mask = register.mask | (same.mask if isinstance(same, Register) else 0)


def _forward(function: Function) -> None:
    known_at_end: dict[Block, list[Fact]] = {}
    for block in function.blocks:
        sources = block.predecessors
        facts = known_at_end.get(sources[0], []).copy() if len(sources) == 1 and not block.pinned else []
        kept: list[Instr] = []
        for instr in block.instrs:
            if facts and not _use_facts(instr, facts):
                continue
            kept.append(instr)
            if facts:
                written = units_written(instr)
                stored = instr.args[1] if instr.role == SPILL else None
                facts = [fact for fact in facts if not fact.mask & written and fact.same is not stored]
            fact = _learn(function, instr)
            if fact is not None:
                facts = facts[1 - MOST_FACTS :] + [fact]
        block.instrs = kept
        if facts and len(block.successors) > 0:
            known_at_end[block] = facts


def _learn(function: Function, instr: Instr) -> Fact | None:
    register = instr.args[0] if instr.role == SPILL else instr.defs[0] if len(instr.defs) == 1 else None
    if not isinstance(register, Register):
        return None
    if instr.role == SPILL:
        return Fact(register, instr.args[1])
    if instr.role == RELOAD:
        return Fact(register, instr.args[0])
    if instr.op is G.COPY:
        source, target = instr.args[0], function.target
        is_tracked = isinstance(source, Register) and target.bank_of[register.type].units & source.mask != 0
        is_allocated = target.bank_of[register.type].units & register.mask != 0
        return Fact(register, source) if is_allocated and (is_tracked or target.is_constant(source)) else None
    return Fact(register, instr) if _is_cheap(instr) else None


def _is_cheap(instr: Instr) -> bool:
    return instr.op.flags & CHEAP != 0 and len(instr.defs) == 1 and units_read(instr) == 0 and instr.is_pure


def _use_facts(instr: Instr, facts: list[Fact]) -> bool:
    """Reads originals in place of their copies. False if the instruction would change nothing."""
    op = instr.op
    for fact in facts:
        same = fact.same
        if isinstance(same, Register):
            if op is G.COPY and instr.result is fact.register and instr.args[0] is same:
                return False
            for index in range(1 if op is G.COPY else min(len(op.args), len(instr.args))):
                if instr.args[index] is fact.register and _may_read(instr, index, same):
                    instr.args[index] = same
        elif isinstance(same, StackAddress):
            if instr.role == SPILL and instr.args[1] is same and instr.args[0] is fact.register:
                return False
            if instr.role == RELOAD and instr.args[0] is same and instr.result.type is fact.register.type:
                instr.op, instr.args, instr.access = G.COPY, [fact.register], None
                instr.rule, instr.role = "move", ORDINARY
                op = G.COPY
        elif isinstance(same, Instr) and same.op is op and instr.result is fact.register and same_operands(same, instr):
            return False
    return op is not G.COPY or instr.result is not instr.args[0]


def same_operands(a: Instr, b: Instr) -> bool:
    if len(a.args) != len(b.args) or a.defs != b.defs:
        return False
    for index, arg in enumerate(a.args):
        other = b.args[index]
        if arg is not other and not (arg.kind == CONSTANT and other.equals(arg.number)):
            return False
    return True


def _may_read(instr: Instr, index: int, register: Register) -> bool:
    op = instr.op
    if op is G.COPY:
        return True
    field = op.args[index]
    if field.tied >= 0 or not field.is_register or not field.registers >> register.number & 1:
        return False
    # A pseudo-instruction or inline assembly may write before it has read everything.
    is_single_step = op.expand is None and op.show is None and not any([result.early for result in op.defs])
    return is_single_step or not units_written(instr) & register.mask


def _is_movable(instr: Instr, movable: int) -> bool:
    if instr.op is G.COPY:
        return instr.args[0].kind == PHYSICAL and units_written(instr) & movable != 0
    return _is_cheap(instr)


def _drop_and_sink(block: Block, movable: int) -> None:
    """A move that only one successor needs goes there, which may also free this block from needing a frame."""
    live = live_out(block)
    read = written = 0  # later in the block
    can_sink = len(block.successors) > 1 and _is_plain_branch(block.instrs[-1])
    kept: list[Instr] = []
    for instr in reversed(block.instrs):
        sources, results = units_read(instr), units_written(instr)
        if _is_movable(instr, movable) or instr.role == RELOAD:
            if not live & results:
                continue
            if can_sink and instr.role != RELOAD and not (read | written) & results and not written & sources:
                needing = [successor for successor in block.successors if successor.live_in & results]
                if len(needing) == 1 and len(needing[0].predecessors) == 1 and not needing[0].pinned:
                    needing[0].instrs.insert(0, instr)
                    needing[0].live_in = needing[0].live_in & ~results | sources
                    live = live & ~results | sources
                    continue
        kept.append(instr)
        live = live & ~results | sources
        read |= sources
        written |= results
    kept.reverse()
    block.instrs = kept


def _is_plain_branch(instr: Instr) -> bool:
    return instr.op.flags & (IMPURE | STOPS) == BRANCHES


def _hoist(block: Block, movable: int) -> None:
    """A lone move on an edge goes before the branch, so that the edge needs no block and no jump."""
    branch = block.instrs[-1]
    for index in [0, 1] if block.chances[0] >= block.chances[1] else [1, 0]:
        side, other = block.successors[index], block.successors[1 - index]
        move = side.instrs[0]
        if len(side.instrs) != 2 or side.instrs[1].op is not G.JUMP or len(side.predecessors) > 1 or side.pinned:
            continue
        join = side.successors[0]
        is_skipped = other is join or (len(other.instrs) == 1 and other.successors == [join])
        if is_skipped or len(join.predecessors) == 1 or block.chances[index] < 0.3 or join.index <= block.index:
            continue
        touched = units_read(branch) | units_written(branch)
        if _is_movable(move, movable) and not units_written(move) & (other.live_in | touched):  # noqa: SIM102
            if not units_read(move) & units_written(branch):
                block.instrs.insert(len(block.instrs) - 1, side.instrs.pop(0))
                side.live_in |= units_written(move)
                return
