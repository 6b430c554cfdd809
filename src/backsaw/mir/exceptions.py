"""Where calls land, and the labels that a function's tables refer to."""

from __future__ import annotations

from typing import final

from backsaw.mir.calls import Call, LandingPad
from backsaw.mir.code import Detail, Instr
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
    return any(landing_of(instr) is not None for block in function.blocks for instr in block.instrs)


@final
class Site(Detail):
    def __init__(self, landing: LandingPad | None) -> None:
        self.landing = landing
