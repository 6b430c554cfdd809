"""Turns booleans into control flow where that is cheaper, or where the target has no select.

    branch (and a, b), yes, no      becomes      branch a, next, no; next: branch b, yes, no

Needs: use counts, above -O0.
Spoils: `Block.mark`, and use counts if it drops an edge. It puts the blocks in reverse postorder.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, VIRTUAL, Block, Instr, Value
from backsaw.mir.flow import (
    add_predecessor_like,
    move_successors,
    order_blocks,
    phis_of,
    remove_predecessor,
    replace_predecessor,
)
from backsaw.mir.function import Function
from backsaw.mir.ops import COMPARES
from backsaw.optimize.editor import Editor, use


def lower_conditions(function: Function) -> None:
    b = Editor(function, "conditions")
    for block in function.blocks.copy():
        for instr in block.instrs:
            if instr.op is G.SELECT and not function.target.rules.is_legal(G.SELECT, instr.result.type):
                _branch_around_selects(b, block)
                break
    for block in function.blocks:  # also those added on the way
        while block.instrs[-1].op is G.BRANCH and _simplify_branch(b, block):
            pass
    b.sweep()
    count = len(function.blocks)
    order_blocks(function)
    if len(function.blocks) < count:
        function.has_use_counts = False


def _branch_around_selects(b: Editor, block: Block) -> None:
    """Selects on one condition share a branch when only that condition's selects stand between them."""
    instrs, block.instrs = block.instrs, []
    holder = b.function.new_block()
    move_successors(block, holder)
    b.block = block
    condition: Value | None = None
    for instr in instrs:
        if instr.op is not G.SELECT or b.target.rules.is_legal(G.SELECT, instr.result.type):
            instr.block = b.block
            b.block.instrs.append(instr)
            continue
        test, if_true, if_false = instr.args
        if test is not condition or _is_made_in(if_true, b.block) or _is_made_in(if_false, b.block):
            condition, b.origin = test, instr.origin
            taken, other, join = b.function.new_block(), b.function.new_block(), b.function.new_block()
            b.branch(test, taken, other, 0.5)
            for side in [taken, other]:
                b.start(side)
                b.jump(join)
            b.start(join)
        instr.op, instr.args, instr.block = G.PHI, [if_true, if_false], b.block
        b.block.instrs.insert(0, instr)
        b.release(test)
    move_successors(holder, b.block)


def _is_made_in(value: Value, block: Block) -> bool:
    return value.definition is not None and value.definition.block is block


def _simplify_branch(b: Editor, block: Block) -> bool:
    branch = block.instrs[-1]
    condition = branch.args[0]
    if condition.kind != VIRTUAL:
        dropped = block.successors.pop(1 if condition.kind == CONSTANT and condition.number else 0)
        remove_predecessor(dropped, block)
        branch.op, branch.args, block.chances = G.JUMP, [], []
        b.function.has_use_counts = False
        return True
    test = condition.definition
    if test is None or len(test.args) != 2:
        return False
    if test.op is G.XOR and test.args[1].equals(1):
        b.set_source(branch, 0, test.args[0])
        block.successors.reverse()
        block.chances.reverse()
        return True
    if (test.op is not G.AND and test.op is not G.OR) or condition.uses != 1 or not b.function.level:
        return False
    if not _is_test(test.args[0]) or not _is_test(test.args[1]):
        return False
    _branch_twice(b, block, test)
    return True


def _is_test(value: Value) -> bool:
    """Whether it is a boolean, and not a number that happens to be small."""
    test = value.definition
    if test is None or value.unsigned_bits > 1:
        return False
    op = test.op
    if op is G.SLT_PAIR or op is G.ULT_PAIR:
        return True
    return op.flags & COMPARES != 0 or op is G.PHI or op is G.OR or op is G.AND or op is G.XOR


def _branch_twice(b: Editor, block: Block, test: Instr) -> None:
    deciding = 1 if test.op is G.AND else 0  # the successor that the first operand can choose alone
    shared, last = block.successors[deciding], block.successors[1 - deciding]
    second = b.function.new_block()
    b.start(second)
    b.origin = block.instrs[-1].origin
    b.append(b.make(G.BRANCH, [], [test.args[1]]))
    second.successors = block.successors.copy()
    second.predecessors = [block]
    add_predecessor_like(shared, second, block)
    for phi in phis_of(shared):
        use(phi.args[-1])
    replace_predecessor(last, block, second)
    block.successors[1 - deciding] = second
    b.set_source(block.instrs[-1], 0, test.args[0])
    if block.chances:
        early = block.chances[deciding] / 2
        late = early / (1 - early)
        block.chances = [1 - early, early] if deciding else [early, 1 - early]
        second.chances = [1 - late, late] if deciding else [late, 1 - late]
