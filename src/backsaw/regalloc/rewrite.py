"""Writes the registers into the instructions, drops phis and idle copies, and inserts the code that was planned."""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import UNDEFINED, VIRTUAL, Block, Instr, Value
from backsaw.mir.flow import split_edge
from backsaw.regalloc.intervals import DELETED
from backsaw.regalloc.liveness import Liveness
from backsaw.regalloc.moves import Sequencer
from backsaw.regalloc.occupancy import Occupancy
from backsaw.regalloc.spans import Graph
from backsaw.regalloc.spills import Plan, join_parts

NOTHING: Final[list[Instr]] = []


def rewrite(live: Liveness, occupancy: Occupancy, graph: Graph | None) -> None:
    if graph is None and not live.has_links:
        for block in live.function.blocks:
            _rewrite_block(live, block, NOTHING)
        return
    plan = Plan(live)
    if graph is not None:
        join_parts(plan, graph)
    for web in live.webs:
        plan.resolve_phis(web)
    added = plan.instrs
    added.sort(key=_position)
    added.reverse()
    for block in live.function.blocks:
        _rewrite_block(live, block, added)
    if plan.moves:
        _insert_moves(plan, occupancy)


def _position(instr: Instr) -> int:
    return instr.position


def _rewrite_block(live: Liveness, block: Block, added: list[Instr]) -> None:
    """Takes its share from the end of `added`."""
    instrs = block.instrs
    kept = 0
    for instr in instrs:
        op = instr.op
        if op is G.PHI or op is DELETED:
            continue
        _assign(live, instr.defs)
        _assign(live, instr.args)
        if op is not G.COPY or not (instr.args[0] is instr.defs[0] or instr.args[0].kind == UNDEFINED):
            if instrs[kept] is not instr:
                instrs[kept] = instr
            kept += 1
    if kept < len(instrs):
        del instrs[kept:]
    if added and added[-1].position < block.end:
        block.instrs = []
        for instr in instrs:
            while added and added[-1].position <= instr.position:
                block.instrs.append(added.pop())
            block.instrs.append(instr)


def _assign(live: Liveness, operands: list[Value]) -> None:
    for index in range(len(operands)):
        if operands[index].kind == VIRTUAL:
            register = live.web(operands[index]).register
            assert register is not None
            operands[index] = register


def _insert_moves(plan: Plan, occupancy: Occupancy) -> None:
    function = plan.live.function
    sequencer = Sequencer(function, occupancy)
    for (source, block), moves in plan.moves.items():
        code = sequencer.order(moves, source, block)
        for instr in code:
            instr.origin = instr.origin or source.instrs[-1].origin
        if len(source.successors) == 1 and source.instrs[-1].op is G.JUMP:
            source.instrs[-1:-1] = code
        elif len(block.predecessors) == 1:
            at = 1 if block.instrs[0].op is G.LABEL else 0
            block.instrs[at:at] = code
        else:
            split_edge(function, source, block).instrs[0:0] = code
