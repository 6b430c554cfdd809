"""Which register units are live, once every operand is a physical register."""

from __future__ import annotations

from backsaw.mir.code import PHYSICAL, Block, Instr, Register, Value


def units_of(operands: list[Value]) -> int:
    mask = 0
    for operand in operands:
        if operand.kind == PHYSICAL and isinstance(operand, Register):
            mask |= operand.mask
    return mask


def units_read(instr: Instr) -> int:
    return units_of(instr.args)


def units_written(instr: Instr) -> int:
    clobbers = instr.clobbers
    return units_of(instr.defs) if clobbers is None else units_of(instr.defs) | clobbers.mask


def without(mask: int, dropped: int) -> int:
    """The same as `mask & ~dropped`, but it makes no wide negative integer."""
    return mask ^ (mask & dropped)


def live_out(block: Block) -> int:
    mask = 0
    for successor in block.successors:
        mask |= successor.live_in
    return mask


def spread_liveness(blocks: list[Block], sources: list[list[Block]]) -> None:
    """Completes each `Block.live_in`, which at first holds what the block reads before it writes.

    It takes `Block.written`, and the blocks that lead to each by its `index`. A pass that has walked the code anyway
    can fill those in on the way.
    """
    pending, count = blocks.copy(), len(blocks)  # the first `count`, which are those with a `mark`
    for block in blocks:
        block.mark = 1
    while count:
        count -= 1
        block = pending[count]
        block.mark = 0
        for source in sources[block.index]:
            live = source.live_in | without(block.live_in, source.written)
            if live != source.live_in:
                source.live_in = live
                if not source.mark:
                    source.mark = 1
                    pending[count] = source
                    count += 1
