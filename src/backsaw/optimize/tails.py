"""After allocation: blocks that end alike and go to the same place share their ending."""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import Block, Instr
from backsaw.mir.frequency import total_of
from backsaw.mir.function import Function
from backsaw.mir.ops import UNIQUE
from backsaw.optimize.numbering import identity

JUMPS_FOR_AN_INSTRUCTION: Final = 0.1  # how many more jumps a call may run, to save one instruction of code


def merge_tails(function: Function) -> bool:
    count = len(function.blocks)
    leaving = [block for block in function.blocks if not block.successors]
    if len(leaving) > 1:
        _merge(function, leaving, None)
    for join in function.blocks:  # also those added on the way
        if len(join.predecessors) > 1:
            sources = [block for block in join.predecessors if len(block.successors) == 1 and block is not join]
            if len(sources) > 1:
                _merge(function, [block for block in sources if block.instrs[-1].op is G.JUMP], join)
    return len(function.blocks) > count


def _key(block: Block, depth: int) -> object:
    """Equal for equal instructions, `depth` from the end; None if there is none that can be shared."""
    if depth > len(block.instrs):
        return None
    instr = block.instrs[-depth]
    if instr.op.flags & UNIQUE or instr.op is G.LABEL:
        return None
    detail = instr.detail.may_throw if isinstance(instr.detail, Call) else instr.detail
    access = None if instr.access is None else (instr.access.size, instr.access.ordering, instr.access.volatile)
    parts: list[object] = [instr.op, detail, access, instr.clobbers]
    return tuple(parts + [identity(value) for value in instr.defs + instr.args])


def _merge(function: Function, sources: list[Block], join: Block | None) -> None:
    groups: dict[object, list[Block]] = {}
    for block in sources:
        if (key := _key(block, 2)) is not None:
            groups.setdefault((key, _key(block, 1)), []).append(block)
    hottest = max([block.frequency for block in sources]) if sources else 0.0
    for group in groups.values():
        if len(group) < 2:
            continue
        length = 2
        while (key := _key(group[0], length + 1)) is not None and all([_key(b, length + 1) == key for b in group[1:]]):
            length += 1
        frequency = total_of([block.frequency for block in group])
        falls_through = max([block.frequency for block in group])
        is_free = join is not None and frequency >= hottest
        more_jumps = 0.0 if is_free else frequency - falls_through
        allowed = 1e9 if function.prefers_size else JUMPS_FOR_AN_INSTRUCTION
        if more_jumps <= allowed * (length - 1) * (len(group) - 1) and (join is not None or length > 2):
            _share(function, group, length, join)


def _share(function: Function, group: list[Block], length: int, join: Block | None) -> None:
    tail = function.new_block()
    tail.instrs = group[0].instrs[-length:]
    tail.frequency = total_of([block.frequency for block in group])
    tail.cold = all([block.cold for block in group])
    tail.predecessors = group
    function.blocks.append(tail)
    if join is not None:
        tail.successors, tail.chances = [join], [1.0]
        merged = set(group)
        join.predecessors = [block for block in join.predecessors if block not in merged] + [tail]
    for block in group:
        block.instrs[-length:] = [Instr(G.JUMP, [], [], block.instrs[-1].origin)]
        block.successors, block.chances = [tail], [1.0]
