"""Puts a label before each call that lands elsewhere than the one before, and records these `Sites` for the table.

Needs: calls in their final order.
Spoils: nothing; labels take no room.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.calls import LandingPad
from backsaw.mir.code import Instr
from backsaw.mir.exceptions import Sites, has_landing_pads, landing_of
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS


def _same_landing(first: LandingPad | None, second: LandingPad | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.block is second.block and first.actions == second.actions


def mark_call_sites(function: Function) -> None:
    if function.target.options.exception_model == "sjlj" or not has_landing_pads(function):
        return
    sites = function.record(Sites)
    for block in function.blocks:
        labels: list[tuple[int, Instr]] = []
        for index, instr in enumerate(block.instrs):
            if instr.op.flags & CALLS and not (sites.labels and _same_landing(landing_of(instr), sites.landings[-1])):
                symbol = function.new_label("site")
                sites.labels.append(symbol.name)
                sites.landings.append(landing_of(instr))
                labels.append((index, Instr(G.LABEL, [], [symbol], instr.origin)))
        for index, label in reversed(labels):
            block.instrs.insert(index, label)
