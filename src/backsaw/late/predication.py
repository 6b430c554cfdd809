"""After expansion: executes a short block conditionally, in place of a branch around it.

beq skip; add a, a, 1; skip:          becomes    addne a, a, 1
beq other; mov a, 1; b join           becomes    movne a, 1; moveq a, 2
other: mov a, 2; join:
beq leave ... leave: pop {r4, pc}     becomes    popeq {r4, pc}

Needs: expanded code, and frequencies.
Spoils: `Block.mark`. It deletes blocks.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.late.flags import count_entrances, falls_through
from backsaw.late.relax import destination
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Label
from backsaw.mir.function import Function
from backsaw.mir.ops import RETURNS, STOPS, Op
from backsaw.mir.origins import whole_function

LONGEST: Final = 4  # instructions in a block that becomes conditional
MISPREDICTION: Final = 1.0  # what a branch costs beyond itself, in instructions, for each run of its rarer side


@final
class Predication:
    """`conditional(op, branch)` gives the form of `op` that runs only if `branch` would be taken."""

    def __init__(self, conditional: Callable[[Op, Op], Op], overhead: float) -> None:
        self.conditional = conditional
        self.overhead = overhead  # instructions that announce a conditional run
        self.branches: set[Op] = set()  # those on the flags
        self.allowed: set[Op] = set()  # instructions that have such forms and leave the flags alone

    def convert(self, function: Function) -> None:
        """The pass."""
        if function.level:
            _Converter(self, function).run()


@final
class ConditionalReturns:
    """For a target that predicates nothing else: a branch to a bare `ret` takes the form that returns by itself."""

    def __init__(self, ret: Op, forms: dict[Op, Op]) -> None:
        self.ret = ret
        self.forms = forms

    def convert(self, function: Function) -> None:
        """The pass."""
        if not function.level:
            return
        for block in function.blocks:
            for index in range(max(len(block.instrs) - 2, 0), len(block.instrs)):
                branch = block.instrs[index]
                to = destination(branch)
                if to is not None and self._only_returns(to) and branch.op in self.forms:
                    branch.op, branch.args = self.forms[branch.op], []

    def _only_returns(self, block: Block) -> bool:
        for instr in block.instrs:
            if instr.op is not G.DIRECTIVE:
                return instr.op is self.ret
        return False


@final
class _Side:
    """A block as its instructions and the block that follows them; none, after a return."""

    def __init__(self, block: Block, body: list[Instr], onward: Block | None) -> None:
        self.block = block
        self.body = body
        self.onward = onward


@final
class _Converter:
    def __init__(self, predication: Predication, function: Function) -> None:
        self.predication = predication
        self.function = function
        self.jump: Op = function.target.assembly.jump
        self.later: set[Block] = set()  # than the block at hand

    def run(self) -> None:
        function = self.function
        count_entrances(function)
        blocks = function.blocks
        for index in range(len(blocks) - 1):  # for the while, every block says where it goes
            if falls_through(blocks[index]):
                like = blocks[index].instrs[-1] if blocks[index].instrs else None
                blocks[index].instrs.append(self._jump_to(blocks[index + 1], like))
        for block in reversed(blocks):
            if block.mark > 0 and len(block.instrs) > 1 and block.instrs[-2].op in self.predication.branches:
                self._convert(block)
            self.later.add(block)
        blocks = function.blocks = [block for block in blocks if block.mark > 0]
        for index in range(len(blocks) - 1):
            self._fall_into(blocks[index].instrs, blocks[index + 1])

    def _jump_to(self, block: Block, like: Instr | None) -> Instr:
        origin = None if like is None else like.origin
        return Instr(self.jump, [], [Label(block)], origin or whole_function(self.function.source))

    def _fall_into(self, instrs: list[Instr], following: Block) -> None:
        if instrs[-1].op is not self.jump:
            return
        if destination(instrs[-1]) is following:
            instrs.pop()
        elif len(instrs) > 1 and instrs[-2].op in self.predication.branches and destination(instrs[-2]) is following:
            branch = instrs[-2]
            branch.op, branch.args = _inverse(branch.op), instrs.pop().args

    def _side(self, block: Block | None) -> _Side | None:
        if block is None or block.glued or not 0 < len(block.instrs) <= LONGEST + 1:
            return None
        last = block.instrs[-1]
        onward = destination(last) if last.op is self.jump else None
        body = block.instrs if onward is None else block.instrs[:-1]
        if onward is None and not last.op.flags & RETURNS:
            return None
        if block.mark > 1 and (onward is not None or len(body) > 1):  # only a bare return is worth a copy
            return None
        return _Side(block, body, onward) if all(instr.op in self.predication.allowed for instr in body) else None

    def _convert(self, block: Block) -> None:
        branch, jump = block.instrs[-2], block.instrs[-1]
        if jump.op is not self.jump:
            return
        taken_block, other_block = destination(branch), destination(jump)
        assert taken_block is not None and other_block is not None
        taken, other = self._side(taken_block), self._side(other_block)
        if taken is not None and other is not None and taken.onward is not None and taken.onward is other.onward:
            if self._pays(block, [taken, other], 0.5):
                taken.onward.mark -= 1
                code = self._absorb(taken, branch, branch.op) + self._absorb(other, branch, _inverse(branch.op))
                self._end(block, code, taken.onward)
        elif taken is not None and self._stands_alone(block, taken, other_block):
            self._end(block, self._absorb(taken, branch, branch.op), other_block)
        elif other is not None and self._stands_alone(block, other, taken_block):
            self._end(block, self._absorb(other, branch, _inverse(branch.op)), taken_block)

    def _stands_alone(self, block: Block, side: _Side, rest: Block) -> bool:
        if side.onward is None and rest not in self.later:  # each round of a loop would take a jump besides
            return False
        if (side.onward is not None and side.onward is not rest) or not self._pays(block, [side], 0.0):
            return False
        if side.onward is not None:
            rest.mark -= 1
        return True

    def _pays(self, block: Block, sides: list[_Side], jumps_saved: float) -> bool:
        if self.function.prefers_size:  # an announcement is as long as a branch, which may also absorb its test
            return len(sides) > 1 or not self.predication.overhead
        wasted, rarer = self.predication.overhead, 0.5
        for side in sides:
            chance = min(side.block.frequency / max(block.frequency, 1e-9), 1.0) if side.block.mark == 1 else 0.0
            wasted += len(side.body) * (1 - chance)
            rarer = min(rarer, chance, 1 - chance)
        return wasted <= 1 + jumps_saved + MISPREDICTION * rarer

    def _absorb(self, side: _Side, branch: Instr, condition: Op) -> list[Instr]:
        side.block.mark -= 1
        code = [instr.clone() for instr in side.body]
        for instr in code:
            instr.op = self.predication.conditional(instr.op, condition)
            if self.function.bindings is not None:  # a debugger stops at it even if it does nothing
                self.function.bindings.share(instr, branch)
            assert not instr.op.flags & STOPS
        return code

    def _end(self, block: Block, code: list[Instr], onward: Block) -> None:
        block.instrs[-2:] = code + [self._jump_to(onward, block.instrs[-1])]


def _inverse(branch: Op) -> Op:
    assert branch.inverse is not None
    return branch.inverse
