"""Grows the code until every label is within reach of what refers to it.

Each round measures the code, then takes one step with each instruction that does not reach:

    a short form                 becomes    its `longer` one
    a jump through a table       becomes    the next of the target's `table_forms`; see late.tables
    beq a, b, far                becomes    bne a, b, next; j far; next:
    j far                        becomes    the target's far jump

Sizes are upper bounds, and code only grows, so the rounds end. Each step may push another label out of reach; a margin
that grows with the rounds ends such chains early.

Needs: laid-out, expanded code. It may run again after more code is added.
Spoils: `Block.start`, `Block.end`, `Instr.position`, `Instr.block`; successors, as it adds blocks.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Final, final

from backsaw.errors import Unsupported
from backsaw.late.tables import relax_table
from backsaw.mir.code import Block, Detail, Instr, Label, immediate
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import BRANCHES, CALLS, RETURNS, STOPS, Op

_EXACT_ROUNDS: Final = 5
_WIDEST_MARGIN: Final = 32  # in 256ths of a reach


@final
class Absorbed(Detail):
    """The test against zero that a short branch stands for too. It comes back if the branch grows."""

    def __init__(self, test: Instr) -> None:
        self.test = test


def destination(instr: Instr) -> Block | None:
    """Where a direct branch goes."""
    return _labelled(instr) if instr.op.flags & BRANCHES else None


def _labelled(instr: Instr) -> Block | None:
    if not instr.op.args:
        return None
    label = instr.args[len(instr.op.args) - 1]
    return label.block if isinstance(label, Label) else None


def measure(function: Function) -> list[Instr]:
    """Sets each block's `start` and `end` and each instruction's `position`, and gives what may need relaxing."""
    delay_slot: int = function.target.assembly.delay_slot
    reaching: list[Instr] = []
    address = 0
    for block in function.blocks:
        if block.align:
            address += block.align - 1
        block.start = address
        for instr in block.instrs:
            op = instr.op
            instr.position = address
            address += instr.size
            if op.flags & (BRANCHES | CALLS | RETURNS):
                address += delay_slot
            if op.flags & BRANCHES or op.longer is not None:
                instr.block = block
                reaching.append(instr)
        block.end = address
    return reaching


def relax_branches(function: Function) -> None:
    if not function.unit.is_encoded and function.target.assembly.assembler_relaxes:
        return
    relaxer = _Relaxer(function)
    rounds = 0
    while relaxer.run_round():
        rounds += 1
        if rounds >= _EXACT_ROUNDS:
            relaxer.margin = min(2 * relaxer.margin or 2, _WIDEST_MARGIN)


def _retarget(branch: Instr, to: Block) -> None:
    branch.args[len(branch.op.args) - 1] = Label(to)


@final
class _Relaxer:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.bias: int = function.target.assembly.branch_bias
        self.jump: Op = function.target.assembly.jump
        self.margin = 0
        self.short_forms: dict[Instr, Op] = {}  # that instructions have outgrown

    def run_round(self) -> bool:
        """Tells whether anything changed."""
        function = self.function
        has_grown = False
        stuck: list[Block] = []
        added: dict[Block, list[Block]] = {}
        for instr in measure(function):
            to, block, table = _labelled(instr), instr.block, instr.detail
            assert block is not None
            if to is None:
                if isinstance(table, JumpTable) and table.inline:
                    has_grown |= relax_table(function, block, instr, self.margin, added)
            elif self._reaches(instr, to, self.margin):
                continue
            elif instr.op.longer is not None:
                self._grow(block, instr, instr.op.longer)
                has_grown = True
            elif not instr.op.flags & STOPS or instr.op is self.jump:
                stuck.append(block)
            elif not self._reaches(instr, to, 0):
                raise Unsupported("the function is too large for the target's jumps")
        if stuck and not has_grown:
            following = dict(pairwise(function.blocks))
            for block in dict.fromkeys(stuck):
                added[block] = self._rewrite(block, following.get(block))
        if added:
            function.blocks = [one for block in function.blocks for one in [block] + added.get(block, [])]
        return has_grown or len(stuck) > 0

    def _reaches(self, instr: Instr, to: Block, margin: int) -> bool:
        """A load counts from a place that alignment blurs, so it is taken to count from its own."""
        field = instr.op.args[-1]
        distance = to.start - instr.position - (self.bias if instr.op.flags & BRANCHES else 0)
        if distance < 0:
            return field.low + margin * (-field.low >> 8) <= distance
        return distance <= field.high - margin * (field.high >> 8)

    def _grow(self, block: Block, instr: Instr, longer: Op) -> None:
        absorbed = instr.detail
        self.short_forms[instr], instr.op = instr.op, longer
        if isinstance(absorbed, Absorbed):
            absorbed.test.args = [instr.args.pop(0), immediate(0)]
            block.instrs.insert(block.instrs.index(instr), absorbed.test)
            instr.detail = None

    def _invert(self, branch: Instr, inverse: Op, to: Block) -> None:
        """With its new label, it starts short again."""
        branch.op = self.short_forms.get(branch, branch.op).inverse or inverse
        _retarget(branch, to)

    def _rewrite(self, block: Block, following: Block | None) -> list[Block]:
        """Gives the blocks that now follow `block`."""
        instrs, jump = block.instrs, self.jump
        block.instrs = []
        e = Emitter(self.function, block)
        e.rule = "relax"
        for index, instr in enumerate(instrs):
            to = destination(instr)
            e.origin = instr.origin
            if to is None or self._reaches(instr, to, self.margin) or (instr.op.flags & STOPS and instr.op is not jump):
                e.append(instr)
                continue
            if instr.op is jump:
                self.function.target.assembly.far_jump(e, to)
                continue
            e.append(instr)
            after = instrs[index + 1] if index + 1 < len(instrs) else None
            other = destination(after) if after is not None and (after.op.longer or after.op) is jump else None
            inverse = instr.op.inverse
            if inverse is not None and after and other and self._reaches(instr, other, self.margin):
                self._invert(instr, inverse, other)
                after.op = jump
                _retarget(after, to)
                continue
            rest = following if after is None and following is not None else e.new_block()
            if inverse is not None:
                self._invert(instr, inverse, rest)
            else:
                step = e.new_block()
                _retarget(instr, step)
                e.emit(jump, rest)
                e.start(step)
            e.emit(jump, to)
            if rest is not following:
                e.start(rest)
        return e.blocks
