"""After selection: lets a load or store also step its pointer.

    x = load p, 0; q = add p, 4     becomes    x, q = load.after p, 4
    x = load p, 4; q = add p, 4     becomes    x, q = load.before p, 4

Later accesses through `p` then go through `q`, so that the two can share a register.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, VIRTUAL, Block, Instr, Value, immediate
from backsaw.mir.function import Function
from backsaw.mir.ops import Op

MOST_USERS: Final = 24


@final
class Indexing:
    """An access has a base and an offset as its last two sources.

    Its indexed forms have the same sources, and the new base as one more result, tied to the old.
    """

    def __init__(self) -> None:
        self.steps: dict[Op, int] = {}  # instructions that add (1) or subtract (-1) an immediate
        self.before: dict[Op, Op] = {}  # the form that accesses the new base
        self.after: dict[Op, Op] = {}  # and the one that accesses the old

    def form(self, function: Function) -> None:
        """The pass. It runs after "sink"."""
        if not function.level:
            return
        steps = [instr for block in function.blocks for instr in block.instrs if self._is_step(instr)]
        if not steps:
            return
        users = _find_users(function, steps)
        merged = {step for step in steps if self._merge(step, users)}
        for block in {_block_of(step) for step in merged}:
            block.instrs = [instr for instr in block.instrs if instr not in merged]

    def _is_step(self, instr: Instr) -> bool:
        return instr.op in self.steps and instr.args[0].kind == VIRTUAL and instr.args[1].kind == CONSTANT

    def _offset(self, instr: Instr, base: Value) -> int | None:
        """If `instr` is an access that uses `base` for its address alone."""
        if instr.op not in self.before and instr.op not in self.after:
            return None
        args = instr.args
        if args[-2] is not base or args[-1].kind != CONSTANT or args.count(base) > 1:
            return None
        return args[-1].number

    def _merge(self, step: Instr, users: dict[Value, list[Instr]]) -> bool:
        old, new = step.args[0], step.result
        distance = step.args[1].number * self.steps[step.op]
        if len(users[old]) > MOST_USERS or not users[new]:
            return False
        first = min([user for user in users[new] if user.op is not G.PHI] or users[new], key=lambda one: one.position)
        for access in [first] + users[old][::-1]:
            op: Op | None = None
            offset = None if new in access.args else self._offset(access, old)
            if offset == distance or (access is first and self._offset(access, new) == 0):
                op = self.before.get(access.op)
            elif offset == 0:
                op = self.after.get(access.op)
            if op is None or not op.args[-1].fits(distance) or not _can_stand_for(access, step, first):
                continue
            later = [user for user in users[old] if user is not step and _may_follow(user, access)]
            if all([self._can_rebase(user, access, old, distance) for user in later]):
                for user in later:
                    user.args[-2:] = [new, immediate(user.args[-1].number - distance)]
                users[new] += later
                access.op = op
                access.args[-2:] = [old, immediate(distance)]
                access.defs.append(new)
                new.definition = access
                return True
        return False

    def _can_rebase(self, user: Instr, access: Instr, base: Value, distance: int) -> bool:
        offset = self._offset(user, base)
        if offset is None or not _block_of(access).dominates(_block_of(user)):
            return False
        return user.op.args[-1].fits(offset - distance)


def _block_of(instr: Instr) -> Block:
    assert instr.block is not None
    return instr.block


def _find_users(function: Function, steps: list[Instr]) -> dict[Value, list[Instr]]:
    """Of the source and the result of each step. Also numbers the instructions."""
    users: dict[Value, list[Instr]] = {value: [] for step in steps for value in (step.args[0], step.result)}
    position = 0
    for block in function.blocks:
        for instr in block.instrs:
            position += 1
            instr.position = position
            for arg in instr.args:
                if arg in users:
                    users[arg].append(instr)
    return users


def _may_follow(user: Instr, access: Instr) -> bool:
    return user.position > access.position or user.op is G.PHI


def _can_stand_for(access: Instr, step: Instr, first_user: Instr) -> bool:
    """Whether the step's result, if the access made it, would reach all its users."""
    block, home = _block_of(access), _block_of(step)
    if block is not home:
        return block.loop is home.loop and block.dominates(home)
    return first_user.op is G.PHI or first_user.position >= access.position
