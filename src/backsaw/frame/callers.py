"""Keeps the frame of a function whose callee looks for it, with __builtin_return_address(1) or the like.

Only direct calls within the module can be known.

Needs: calls that are not yet legalized.
Spoils: nothing.
"""

from __future__ import annotations

from backsaw.ir.module import FUNCTION
from backsaw.mir.calls import Call
from backsaw.mir.code import Symbol
from backsaw.mir.function import Function


def keep_inspected_frame(function: Function) -> None:
    summary = function.unit.summary
    if not summary.any_looks_at_caller() or "naked" in function.source.attributes:
        return
    for block in function.blocks:
        for instr in block.instrs:
            call = instr.detail
            if not isinstance(call, Call) or call.must_tail:
                continue
            callee = instr.args[0]
            source = callee.source if isinstance(callee, Symbol) else None
            if source is not None and source.kind == FUNCTION and source.defined and summary.looks_at_caller(source):
                call.tail = False
                function.frame.needs_frame_pointer = True
