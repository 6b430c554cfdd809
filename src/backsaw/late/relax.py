"""Replaces branches that do not reach their labels.

    beq a, b, far    becomes    bne a, b, next
                                j   far            (or the target's far jump, if that does not reach either)
                            next:

Sizes are upper bounds, and code only grows, so the rounds end.
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Label
from backsaw.mir.directives import Directive
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, CALLS, RETURNS, STOPS


def destination(instr: Instr) -> Block | None:
    """Where a direct branch goes."""
    if not instr.op.flags & BRANCHES or not instr.op.args:
        return None
    label = instr.args[len(instr.op.args) - 1]
    return label.block if isinstance(label, Label) else None


def size_of(instr: Instr, delay_slot: int = 0) -> int:
    """In bytes, at most."""
    if instr.op is G.DIRECTIVE:
        assert isinstance(instr.detail, Directive)
        return instr.detail.size
    return instr.op.size + delay_slot if instr.op.flags & (BRANCHES | CALLS | RETURNS) else instr.op.size


def measure(function: Function) -> int:
    """Sets each block's `start` and each instruction's `position`, and gives the size of the code."""
    delay_slot: int = function.target.assembly.delay_slot
    address = 0
    for block in function.blocks:
        address += max(block.align - 1, 0)
        block.start = address
        for instr in block.instrs:
            instr.position = address
            address += size_of(instr, delay_slot)
    return address


def relax_branches(function: Function) -> None:
    bias: int = function.target.assembly.branch_bias
    rounds = 0
    changed = True
    while changed:
        changed = False
        # Each fix may push another branch out of reach. A margin that grows with the rounds ends such chains early.
        margin = 0 if rounds < 2 else min(1 << rounds, 64)
        rounds += 1
        measure(function)
        blocks: list[Block] = []
        for index, block in enumerate(function.blocks):
            blocks.append(block)
            if not _all_reach(block, bias, margin):
                following = function.blocks[index + 1] if index + 1 < len(function.blocks) else None
                blocks += _rewrite(function, block, following, bias, margin)
                changed = True
        function.blocks = blocks


def _reaches(branch: Instr, to: Block, bias: int, margin: int) -> bool:
    field = branch.op.args[-1]
    distance = to.start - branch.position - bias
    if distance < 0:
        return field.low + margin * (-field.low >> 8) <= distance
    return distance <= field.high - margin * (field.high >> 8)


def _all_reach(block: Block, bias: int, margin: int) -> bool:
    for instr in block.instrs:
        to = destination(instr)
        if to is not None and not _reaches(instr, to, bias, margin):
            return False
    return True


def _retarget(branch: Instr, to: Block) -> None:
    branch.args[len(branch.op.args) - 1] = Label(to)


def _rewrite(function: Function, block: Block, following: Block | None, bias: int, margin: int) -> list[Block]:
    """Gives the blocks that now follow `block`."""
    assembly = function.target.assembly
    instrs = block.instrs
    block.instrs = []
    e = Emitter(function, block)
    e.rule = "relax"
    for index, instr in enumerate(instrs):
        to = destination(instr)
        if to is None or _reaches(instr, to, bias, margin):
            e.append(instr)
            continue
        e.origin = instr.origin
        if instr.op is assembly.jump:
            assembly.far_jump(e, to)
            continue
        if instr.op.flags & STOPS:
            if not _reaches(instr, to, bias, 0):
                raise Unsupported("the function is too large for the target's jumps")
            e.append(instr)
            continue
        e.append(instr)
        after = instrs[index + 1] if index + 1 < len(instrs) else None
        other = destination(after) if after is not None and after.op is assembly.jump else None
        inverse = instr.op.inverse
        if inverse is not None and after is not None and other is not None and _reaches(instr, other, bias, margin):
            instr.op = inverse
            _retarget(instr, other)
            _retarget(after, to)
            continue
        rest = following if after is None and following is not None else e.new_block()
        if inverse is not None:
            instr.op = inverse
            _retarget(instr, rest)
        else:
            step = e.new_block()
            _retarget(instr, step)
            e.emit(assembly.jump, rest)
            e.start(step)
        e.emit(assembly.jump, to)
        if rest is not following:
            e.start(rest)
    return e.blocks
