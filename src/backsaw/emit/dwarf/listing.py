"""A finished function's instructions in a row, each with the point of the IR whose line and variables it shows.

An instruction that has no line of its own belongs to the one before it; at the start of a block, to the one after it,
so that a breakpoint there is reached from every side. A delay slot belongs to its branch.
"""

from __future__ import annotations

from typing import final

from backsaw.ir.metadata import Metadata
from backsaw.mir.bindings import Bindings, Point, Renewal
from backsaw.mir.code import PROLOGUE, Block, Instr
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, CALLS, RETURNS


@final
class Run:
    """The instructions of a block, or from a `renewal` on, those that are a copy of another."""

    def __init__(self, block: Block, start: int, renewal: Renewal | None) -> None:
        self.block = block
        self.start = start
        self.end = start
        self.renewal = renewal


@final
class Listing:
    def __init__(self, function: Function, bindings: Bindings, metadata: Metadata) -> None:
        self.metadata = metadata
        self.instrs: list[Instr] = []
        self.points: list[Point | None] = []  # for the variables
        self.lines: list[Point | None] = []  # for the line and the scope; None until the function's first
        self.runs: list[Run] = []
        self.slots: set[int] = set()  # the delay slots, but for those that start a block
        self.delayed = delayed = bindings.delayed
        for block in function.blocks:
            run = Run(block, len(self.instrs), None)
            self.runs.append(run)
            for instr in block.instrs:
                if instr.op.generic:
                    continue
                point = None if instr.role == PROLOGUE else bindings.point_of(instr)
                last = self.instrs[-1].op if run.end > run.start else None
                if last is not None and last.flags & (BRANCHES | CALLS | RETURNS) and last in delayed:
                    self.slots.add(len(self.instrs))
                    point = None
                elif point is not None and point.renewal is not None and point.renewal is not run.renewal:
                    run = Run(block, len(self.instrs), point.renewal)
                    self.runs.append(run)
                self.instrs.append(instr)
                self.points.append(point if point is not None and point.stretch is not None else None)
                run.end += 1
        line: Point | None = None
        for run in self.runs:
            line = self._fill(run, line, bindings.entry if run.start == 0 else None)

    def _has_line(self, point: Point | None) -> bool:
        return point is not None and point.location >= 0 and self.metadata.node(point.location).count("line") > 0

    def _fill(self, run: Run, line: Point | None, point: Point | None) -> Point | None:
        points = self.points
        first = run.start
        while first < run.end and not self._has_line(points[first]):
            first += 1
        if point is None and first < run.end:
            line = point = points[first]
        for index in range(run.start, run.end):
            own = points[index]
            is_led = index < first < run.end and not self.instrs[index].op.flags & CALLS
            if own is not None and not is_led:
                point = own
                if own is not line and index >= first:
                    is_same = line is not None and own.location == line.location
                    line = own if is_same or self._has_line(own) else line
            points[index] = point
            self.lines.append(line)
        return line
