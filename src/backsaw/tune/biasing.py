"""Where an access can step its pointer only before it runs, a loop's pointer starts one step behind.

    p = phi a, q; load p, 0; q = add p, 4     becomes     p = phi a - 4, q; load p, 4; q = add p, 4

tune.indexing then joins the access and the step.

Needs: use counts, dominators and loops. It runs after "sink".
Spoils: nothing.
"""

from __future__ import annotations

from backsaw.mir.code import CONSTANT, VIRTUAL, Block, Instr, Loop, Value, immediate
from backsaw.mir.flow import phis_of, preheader_of
from backsaw.mir.function import Function
from backsaw.select.addresses import Addressing


def bias_pointers(function: Function) -> None:
    if not function.level or function.prefers_size:
        return
    addressing = function.target.patterns.addressing
    for header in function.blocks:
        loop = header.loop
        if loop is None or loop.header is not header or len(header.predecessors) != 2:
            continue
        preheader = preheader_of(loop)
        if preheader is not None:
            accesses = _accesses_by_base(loop, addressing)
            for phi in phis_of(header):
                if phi.result in accesses:
                    _bias(function, addressing, phi, accesses[phi.result], preheader)


def _accesses_by_base(loop: Loop, addressing: Addressing) -> dict[Value, list[Instr]]:
    found: dict[Value, list[Instr]] = {}
    for block in loop.blocks:
        if block.loop is not loop:
            continue
        for instr in block.instrs:
            if instr.op in addressing.before and instr.args[-1].kind == CONSTANT:
                found.setdefault(instr.args[-2], []).append(instr)
    return found


def _bias(function: Function, addressing: Addressing, phi: Instr, accesses: list[Instr], preheader: Block) -> None:
    assert phi.block is not None
    entry = phi.block.predecessors.index(preheader)
    first, step = phi.args[entry], phi.args[1 - entry].definition
    if step is None or step.block is None or addressing.steps.get(step.op) != 1 or first.kind != VIRTUAL:
        return
    if step.args[0] is not phi.result or step.args[1].kind != CONSTANT:
        return
    if step.result.uses != 1 or phi.result.uses != len(accesses) + 1:  # something else sees the pointer
        return
    regular = [access for access in accesses if access.block is not None and access.block.dominates(step.block)]
    distance = step.args[1].number
    if not regular or any([access.args[-1].number == distance for access in regular]):
        return
    bias = regular[-1].args[-1].number - distance
    if not step.op.args[1].fits(bias) or not all(
        [one.op.args[-1].fits(one.args[-1].number - bias) for one in accesses]
    ):
        return
    for access in accesses:
        access.args[-1] = immediate(access.args[-1].number - bias)
    if function.bindings is not None:
        function.bindings.offsets[phi.result] = function.bindings.offsets[step.result] = -bias
    start = phi.args[entry] = function.new_value(first.type)
    start.definition = made = Instr(step.op, [start], [first, immediate(bias)], phi.origin)
    start.uses, made.block, made.rule = 1, preheader, "bias"
    preheader.instrs.insert(len(preheader.instrs) - 1, made)
