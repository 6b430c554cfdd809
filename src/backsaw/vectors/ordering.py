"""Finishes one vector before it starts the next, in a block that would otherwise run out of registers.

An unrolled loop comes with each step for all copies together, so that every copy's values are alive at once:

    load a; load b; mul a; mul b        becomes         load a; mul a; load b; mul b

Nothing passes a store or a call. Needs: use counts.
"""

from __future__ import annotations

from backsaw.ir.types import Type
from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Instr, Value
from backsaw.mir.dependence import changes_memory
from backsaw.vectors.registers import Registers


def relieve_pressure(r: Registers) -> None:
    carriers = set(r.unit.carriers.values())
    target = r.function.target
    available = sum(not target.callee_saved.overlaps(one) for one in target.bank_of[r.unit.carrier].registers)
    for block in r.function.blocks:
        if len(block.instrs) > available and _most_alive(block.instrs, carriers) >= available:
            block.instrs = _by_demand(r, block.instrs)


def _most_alive(instrs: list[Instr], carriers: set[Type]) -> int:
    """What comes from other blocks counts throughout, as it does in a loop."""
    own = {result for instr in instrs for result in instr.defs}
    used = {arg for instr in instrs if instr.op is not G.PHI for arg in instr.args if arg.type in carriers}
    waiting: dict[Value, int] = {}  # for so many more users
    most = 0
    for instr in instrs:
        for arg in instr.args if instr.op is not G.PHI else []:
            if arg in waiting:
                waiting[arg] -= 1
                if not waiting[arg]:
                    del waiting[arg]
        waiting |= {result: result.uses for result in instr.defs if result.uses and result.type in carriers}
        most = max(most, len(waiting))
    return most + len(used - own)


def _by_demand(r: Registers, instrs: list[Instr]) -> list[Instr]:
    ordered: list[Instr] = []
    put_off: dict[Value, Instr] = {}

    def make(values: list[Value]) -> None:
        stack = values[::-1]
        while stack:
            instr = put_off.get(stack[-1])
            needed = [arg for arg in instr.args if arg in put_off] if instr else []
            if needed:
                stack += needed[::-1]
            elif made := put_off.pop(stack.pop(), None):
                ordered.append(made)

    for instr in instrs:
        is_vector = r.unit.owns(instr.op) or (instr.op is G.LOAD and instr.result.type in r.unit.carriers.values())
        if is_vector and len(instr.defs) == 1 and instr.result.kind == VIRTUAL and instr.is_removable:
            put_off[instr.result] = instr
            continue
        if instr is instrs[-1] or changes_memory(instr, r.function.target):
            inner = {arg for other in put_off.values() for arg in other.args}
            make([value for value in put_off if value not in inner])
        elif instr.op is not G.PHI:
            make(instr.args)
        ordered.append(instr)
    return ordered
