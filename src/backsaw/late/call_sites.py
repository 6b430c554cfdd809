"""Marks where each run of calls with the same landing pad begins."""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.calls import LandingPad
from backsaw.mir.code import Instr
from backsaw.mir.exceptions import Site, has_landing_pads, landing_of
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS


def _same_landing(first: LandingPad | None, second: LandingPad | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.block is second.block and first.actions == second.actions


def mark_call_sites(function: Function) -> None:
    """Puts a label before each call that lands elsewhere than the one before. A site runs to the next such label."""
    if function.target.options.exception_model == "sjlj" or not has_landing_pads(function):
        return
    current: LandingPad | None = None
    is_first = True
    for block in function.blocks:
        instrs: list[Instr] = []
        for instr in block.instrs:
            if instr.op.flags & CALLS and (is_first or not _same_landing(landing_of(instr), current)):
                is_first = False
                current = landing_of(instr)
                label = Instr(G.LABEL, [], [function.new_label("site")], instr.origin)
                label.detail = Site(current)
                instrs.append(label)
            instrs.append(instr)
        block.instrs = instrs
