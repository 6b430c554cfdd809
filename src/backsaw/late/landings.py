"""Marks the places that control reaches through a register, for hardware that stops an indirect jump to any other.

They are a function whose address may be taken, a block whose address is, a landing pad, and the place after a call that
returns twice. The cases of a jump table count only if the target asks.

Needs: laid-out blocks. Spoils: nothing.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import Block, Instr
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.mir.origins import whole_function


def mark_landings(function: Function, entry: Op | None, inner: Op, marks_cases: bool) -> None:
    cases: set[Block] = set()
    if marks_cases:
        for table in function.jump_tables:
            cases.update(table.targets)
    for block in function.blocks:
        instrs = block.instrs
        if function.frame.returns_twice:
            for index in range(len(instrs) - 1, -1, -1):
                call = instrs[index].detail
                if isinstance(call, Call) and call.returns_twice:
                    instrs.insert(index + 1, Instr(inner, [], [], instrs[index].origin))
        if block.pinned or block in cases:
            at = 0
            while at < len(instrs) and (instrs[at].op is G.LABEL or instrs[at].op is G.DIRECTIVE):
                at += 1
            instrs.insert(at, Instr(inner, [], [], whole_function(function.source)))
    if entry is not None:
        function.blocks[0].instrs.insert(0, Instr(entry, [], [], whole_function(function.source)))
