"""Chooses the calls to inline, and inlines them.

A callee goes in if it is small for its site, if this is its only call, or if it says `alwaysinline`. Each caller has a
budget in proportion to its size.

Needs: loops, and no replacements pending.
Spoils: the order of the blocks, dominators, loops and use counts. It leaves replacements pending.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.ir.lexer import INDEX_BITS, is_number
from backsaw.ir.module import Global
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.calls import Call
from backsaw.mir.code import VIRTUAL, Block, Instr, Symbol
from backsaw.mir.function import Function
from backsaw.optimize.naive.callees import is_called_once, may_inline, prepare_bodies
from backsaw.optimize.naive.copier import size_of
from backsaw.optimize.naive.splice import Splice

# In instructions.
SMALL: Final = 40
FOR_A_HINT: Final = 25
FOR_A_LOOP: Final = 30
FOR_A_CONSTANT: Final = 10  # argument
LARGEST_CALLED_ONCE: Final = 1500
LARGEST_FORCED: Final = 5000
BUDGET: Final = 2000
BUDGET_FACTOR: Final = 3
FORCED_FACTOR: Final = 10  # how much further `alwaysinline` may go

LARGEST_FRAME: Final = 1024  # bytes of locals; they would stay on the stack through the caller's other calls


@final
class _Measures:
    def __init__(self) -> None:
        self.size = -1
        self.locals = 0
        self.has_pads = False
        self.resumes = False


def _measures(body: Function) -> _Measures:
    measures = body.record(_Measures)
    if measures.size < 0:
        measures.size = sum([size_of(block) for block in body.blocks])
        measures.locals = sum([slot.size for slot in body.frame.slots])
        measures.has_pads = any([block.pinned for block in body.blocks])
        measures.resumes = any([instr.op is G.RESUME for block in body.blocks for instr in block.instrs])
    return measures


@final
class Inliner:
    """With `prepare` it has bodies made. Without, it serves such a body itself, and takes only those that are ready."""

    def __init__(self, function: Function, prepare: Callable[[Function], None] | None) -> None:
        self.function = function
        self.prepare = prepare
        self.budget = BUDGET + BUDGET_FACTOR * sum([size_of(block) for block in function.blocks])
        self.spent = 0
        limit = function.source.attributes.get("inline-max-stacksize", "")
        self.largest_frame = min(int(limit), LARGEST_FRAME) if is_number(limit) else LARGEST_FRAME
        self.allowed: dict[Global, bool] = {}

    def run(self) -> bool:
        """Tells whether it inlined anything. The calls that this brings in wait for the next run."""
        function = self.function
        chosen: dict[Instr, Function] = {}
        homes: dict[Block, None] = {}
        for block in sorted(function.blocks, key=_shallowness):
            for instr in block.instrs:
                body = self._choose(instr, block) if instr.op is G.CALL else None
                if body is not None:
                    chosen[instr], homes[block] = body, None
        b = Builder(function, function.blocks[0])
        b.rule = "inline"
        first_group = 1 + max([0] + [slot.group for slot in function.frame.variables])
        for block in homes:
            instrs, block.instrs = block.instrs, []
            b.block = block
            for instr in instrs:
                body = chosen.get(instr)
                if body is None:
                    b.append(instr)
                    continue
                b.origin = instr.origin
                Splice(b, instr, body, first_group).run()
                function.trusts_wrap_flags = function.trusts_wrap_flags and body.trusts_wrap_flags
                function.has_use_counts = False
        return len(chosen) > 0

    def _choose(self, instr: Instr, block: Block) -> Function | None:
        function, unit = self.function, self.function.unit
        callee, call, origin = instr.args[0], instr.detail, instr.origin
        source = callee.source if isinstance(callee, Symbol) else None
        if source is None or origin is None or origin.call is None or not isinstance(call, Call) or call.must_tail:
            return None
        if source not in self.allowed:
            self.allowed[source] = may_inline(unit, function.source, source)
        site, home = origin.call, origin.position >> INDEX_BITS
        if not self.allowed[source] or site.type is not source.type or site.convention != source.convention:
            return None
        if "noinline" in site.attributes or call.profiles or home == source.start:
            return None
        if self.prepare is not None and source not in unit.inlinable:
            prepare_bodies(function, source, self.prepare)
        body = unit.inlinable.get(source)
        if body is None or not self._suits(call, body):
            return None
        measures, own = _measures(body), 1 + len(instr.args)
        if "alwaysinline" in source.attributes or "alwaysinline" in site.attributes:
            is_wanted = measures.size <= LARGEST_FORCED and self.spent <= FORCED_FACTOR * self.budget
        elif measures.locals > self.largest_frame or (measures.size > own and self.spent > self.budget):
            is_wanted = False
        else:
            is_wanted = measures.size <= own + self._allowance(instr, block, source, home == function.source.start)
        if not is_wanted:
            return None
        self.spent += max(measures.size - own, 0)
        return body

    def _suits(self, call: Call, body: Function) -> bool:
        function, measures = self.function, _measures(body)
        if call.signature.key() != body.signature.key():
            return False
        if call.signature.convention_name and function.target.convention(call.signature.convention_name).pops:
            return False
        if measures.has_pads and body.source.personality != function.source.personality:
            return False
        return not (measures.resumes and call.landing is not None)

    def _allowance(self, instr: Instr, block: Block, source: Global, is_own_call: bool) -> int:
        function, unit = self.function, self.function.unit
        if block.cold or "cold" in source.attributes:
            return 0
        is_only_copy = is_own_call and (self.prepare is not None or is_called_once(unit, function.source))
        if is_only_copy and is_called_once(unit, source):
            return LARGEST_CALLED_ONCE
        if function.prefers_size:
            return 0
        allowance = SMALL + FOR_A_CONSTANT * len([arg for arg in instr.args[1:] if arg.kind != VIRTUAL])
        return allowance + (FOR_A_HINT if "inlinehint" in source.attributes else 0) + (FOR_A_LOOP if block.loop else 0)


def _shallowness(block: Block) -> int:
    return -block.depth
