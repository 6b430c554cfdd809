"""Keeps the frame of a function whose callee looks for it, with __builtin_return_address(1) or the like."""

from __future__ import annotations

import re
from typing import Final

from backsaw.ir.module import FUNCTION
from backsaw.mir.calls import Call
from backsaw.mir.code import Symbol
from backsaw.mir.function import Function

_INTRINSICS: Final = ["llvm.returnaddress", "llvm.frameaddress.p0", "llvm.frameaddress.p0i8"]
_LOOKS_UP: Final = r"@llvm\.(?:return|frame)address[.\w]*\(i32 [1-9]"
LONGEST_SEARCH: Final = 1 << 16  # characters of each callee, so that many callers of a huge one stay cheap


def keep_inspected_frame(function: Function) -> None:
    """Only direct calls within the module can be known."""
    module = function.unit.module
    if not any([name in module.globals for name in _INTRINSICS]) or "naked" in function.source.attributes:
        return
    pattern = re.compile(_LOOKS_UP)
    for block in function.blocks:
        for instr in block.instrs:
            call = instr.detail
            if not isinstance(call, Call) or call.must_tail:
                continue
            callee = instr.args[0]
            source = callee.source if isinstance(callee, Symbol) else None
            if source is None or source.kind != FUNCTION or not source.defined:
                continue
            if pattern.search(module.text, source.start, min(source.end, source.start + LONGEST_SEARCH)):
                call.tail = False
                function.frame.needs_frame_pointer = True
