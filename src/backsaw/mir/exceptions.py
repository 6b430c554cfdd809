"""Where calls land, and the labels that a function's tables refer to."""

from __future__ import annotations

from typing import final

from backsaw.mir.calls import Call, LandingPad
from backsaw.mir.code import Instr
from backsaw.mir.function import Function


def table_name(function: Function) -> str:
    return f".Lexception{function.number}"


def begin_name(function: Function) -> str:
    return f".Lfunc_begin{function.number}"


def end_name(function: Function) -> str:
    return f".Lfunc_end{function.number}"


def landing_of(call: Instr) -> LandingPad | None:
    return call.detail.landing if isinstance(call.detail, Call) else None


def has_landing_pads(function: Function) -> bool:
    if not function.source.personality:
        return False
    for block in function.blocks:
        for instr in block.instrs:
            if landing_of(instr) is not None:
                return True
    return False


@final
class Sites:
    """The label of each run of calls that land alike, and where they land. A run ends at the next label."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self.landings: list[LandingPad | None] = []


def has_table(function: Function) -> bool:
    """Whether "call-sites" found a call that the unwinder must be told of."""
    return function.source.personality != "" and len(function.record(Sites).labels) > 0
