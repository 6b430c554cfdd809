"""Checks that code can be traced back: each instruction to the IR, and each value to its ranges."""

from __future__ import annotations

from typing import NoReturn

from backsaw.check.snapshot import Snapshot
from backsaw.errors import CheckFailed
from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Block, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.locations import Locations, Range
from backsaw.mir.origins import is_frame_code
from backsaw.mir.printer import print_function, print_instr, print_value


def check_origins(function: Function) -> None:
    if _has_foreign_pass(function):
        return
    for block in function.blocks:
        for instr in block.instrs:
            if instr.origin is None and not is_frame_code(instr):
                _fail(function, block, instr, "it has no origin, and is not frame code")


def check_ranges(function: Function, snapshot: Snapshot, locations: Locations) -> None:
    """Each read of a value lies in a range of that value.

    check.allocation proves that no range is wrong, so the spills and reloads that lead there are the value's own.
    """
    for block in function.blocks:
        ranges: dict[Value, list[Range]] = {}
        for each in locations.ranges(block):
            ranges.setdefault(each.value, []).append(each)
        for index, instr in enumerate(block.instrs):
            original = snapshot.instrs.get(instr)
            if original is None or (instr.op is G.COPY and original.defs[0].kind == VIRTUAL):
                continue
            for arg in original.args:
                value = locations.original(arg) if arg.kind == VIRTUAL else None
                if value is not None and not _covers(ranges.get(value, []), instr, index):
                    _fail(function, block, instr, f"no range of {print_value(value)} reaches it")


def _covers(ranges: list[Range], instr: Instr, index: int) -> bool:
    return any([each.first <= index <= each.last and each.place in instr.args for each in ranges])


def _has_foreign_pass(function: Function) -> bool:
    """A plug-in's pass need not give origins, and the lack then spreads to whatever is made from its code."""
    for addition in function.target.additions:
        home = getattr(addition.run, "func", addition.run).__module__  # a compiled method has none
        if home is not None and not home.startswith("backsaw."):
            return True
    return False


def _fail(function: Function, block: Block, instr: Instr, fault: str) -> NoReturn:
    place = f"{function.source.name}, {block.name}, `{print_instr(instr)}`"
    raise CheckFailed(f"in {place}: {fault}\n{print_function(function)}")
