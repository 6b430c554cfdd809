"""After allocation: blocks that end alike and go to the same place share their ending."""

from __future__ import annotations

from typing import Final

from backsaw.ir.values import GLOBAL
from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import Block, Instr
from backsaw.mir.frequency import total_of
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, EFFECTS, STOPS, UNIQUE
from backsaw.tune.numbering import identity

JUMPS_FOR_AN_INSTRUCTION: Final = 0.1  # how many more may run to save one of code, if the average block runs once


def jump_allowance(function: Function) -> float:
    if function.prefers_size:
        return 1e12
    average = total_of([block.frequency for block in function.blocks]) / len(function.blocks)
    return JUMPS_FOR_AN_INSTRUCTION * min(max(average, 1.0), 8.0)


def are_twins(function: Function, a: Block, b: Block) -> bool:
    """Given the same successors and length."""
    for depth in range(len(a.instrs), 0, -1):
        if a.instrs[-depth].op is not b.instrs[-depth].op:
            return False
    return all([_are_alike(function, [a, b], depth) for depth in range(1, len(a.instrs) + 1)])


def stand_in(kept: list[Instr], dropped: list[Instr]) -> None:
    """Each kept access now serves another path too, so it may promise only what holds on both."""
    for index, instr in enumerate(kept):
        own, other = instr.access, dropped[index].access
        if own is not None and other is not None and (other.align < own.align or own.invariant != other.invariant):
            weaker = own.part(0, own.size)
            weaker.align, weaker.invariant = min(own.align, other.align), own.invariant and other.invariant
            instr.access = weaker


def merge_tails(function: Function) -> bool:
    count = len(function.blocks)
    allowance = jump_allowance(function)
    alike: dict[tuple[Block, ...], list[Block]] = {}
    for block in function.blocks:
        if not block.successors or (len(block.successors) == 2 and block.instrs[-1].op is not G.JUMP):
            alike.setdefault(tuple(block.successors), []).append(block)
    for blocks in alike.values():
        if len(blocks) > 1:
            _merge(function, blocks, False, allowance)
    for join in function.blocks:  # also those added on the way
        if len(join.predecessors) > 1:
            sources = [block for block in join.predecessors if len(block.successors) == 1 and block is not join]
            if len(sources) > 1:
                _merge(function, [block for block in sources if block.instrs[-1].op is G.JUMP], True, allowance)
    return len(function.blocks) > count


def _is_marked_nomerge(function: Function, instr: Instr) -> bool:
    origin = instr.origin
    if origin is None or origin.call is None or not instr.op.flags & (CALLS | EFFECTS | STOPS) or instr.op is G.JUMP:
        return False
    if "nomerge" in origin.call.attributes:
        return True
    callee = origin.operands[0]
    source = function.unit.module.globals.get(callee.name) if callee.kind == GLOBAL else None
    return source is not None and "nomerge" in source.attributes


def _are_alike(function: Function, blocks: list[Block], depth: int) -> bool:
    key = _key(function, blocks[0], depth)
    return key is not None and all([_key(function, block, depth) == key for block in blocks[1:]])


def _key(function: Function, block: Block, depth: int) -> object:
    """Equal for equal instructions, `depth` from the end; None if there is none that can be shared."""
    if depth > len(block.instrs):
        return None
    instr = block.instrs[-depth]
    if instr.op.flags & UNIQUE or instr.op is G.LABEL or _is_marked_nomerge(function, instr):
        return None
    detail: object = instr.detail
    if isinstance(detail, Call):
        popped = function.frame.popped_by(instr)
        detail = (popped, detail.may_throw, detail.returns_twice, detail.landing, detail.signature.convention_name)
    memory = instr.access
    access = None if memory is None else (memory.size, memory.align < memory.size, memory.ordering, memory.volatile)
    parts: list[object] = [instr.op, detail, access, instr.clobbers]
    return tuple(parts + [identity(value) for value in instr.defs + instr.args])


def _merge(function: Function, sources: list[Block], are_jumps: bool, allowance: float) -> None:
    groups: dict[object, list[Block]] = {}
    for block in sources:
        if (key := _key(function, block, 2)) is not None and (last := _key(function, block, 1)) is not None:
            groups.setdefault((key, last), []).append(block)
    hottest = max([block.frequency for block in sources]) if sources else 0.0
    for group in groups.values():
        if len(group) < 2:
            continue
        length = 2
        while _are_alike(function, group, length + 1):
            length += 1
        frequency = total_of([block.frequency for block in group])
        falls_through = max([block.frequency for block in group])
        is_free = are_jumps and frequency >= hottest
        more_jumps = 0.0 if is_free else frequency - falls_through
        if more_jumps <= allowance * (length - 1) * (len(group) - 1) and (are_jumps or length > 2):
            _share(function, group, length)


def _share(function: Function, group: list[Block], length: int) -> None:
    tail = function.new_block()
    tail.instrs = group[0].instrs[-length:]
    for block in group[1:]:
        stand_in(tail.instrs, block.instrs[-length:])
    tail.frequency = total_of([block.frequency for block in group])
    tail.cold = all([block.cold for block in group])
    tail.predecessors = group
    function.blocks.append(tail)
    tail.successors, tail.chances = group[0].successors, group[0].chances
    merged = set(group)
    for join in tail.successors:
        join.predecessors = [block for block in join.predecessors if block not in merged] + [tail]
    for block in group:
        block.instrs[-length:] = [Instr(G.JUMP, [], [], block.instrs[-1].origin)]
        block.successors, block.chances = [tail], [1.0]
