"""A builder that keeps use counts current, so that a pass need not count them again."""

from __future__ import annotations

from typing import final

from backsaw.mir.builder import Builder
from backsaw.mir.code import VIRTUAL, Block, Instr, Value
from backsaw.mir.function import Function


@final
class Editor(Builder):
    """An instruction dies with the last use of its results. It then has no `block`, and `sweep` takes it out.

    A cycle of phis that nothing else uses stays until the next `count_uses`. Without counts, nothing dies.
    """

    def __init__(self, function: Function, rule: str) -> None:
        super().__init__(function, function.blocks[0])
        self.rule = rule
        self.fresh: list[Instr] = []  # what it built, which may not all be used
        self.untidy: set[Block] = set()

    def append(self, instr: Instr) -> None:
        for arg in instr.args:
            use(arg)
        self.fresh.append(instr)
        Builder.append(self, instr)

    def set_source(self, instr: Instr, index: int, value: Value) -> None:
        old = instr.args[index]
        instr.args[index] = use(value)
        self.release(old)

    def replace(self, instr: Instr, value: Value) -> None:
        """The caller resolves the sources of the users."""
        result = instr.result
        result.replacement = value
        value.uses += result.uses
        result.uses = 0
        self._bury(instr)

    def release(self, value: Value) -> None:
        value = value.resolved()
        if value.kind == VIRTUAL and self.function.has_use_counts:
            value.uses -= 1
            if value.definition is not None and _is_dead(value.definition):
                self._bury(value.definition)

    def _bury(self, instr: Instr) -> None:
        dead = [instr]
        for one in dead:  # it grows
            if one.block is None:
                continue
            self.untidy.add(one.block)
            one.block = None
            for arg in one.args:
                source = arg.resolved()
                if source.kind == VIRTUAL:
                    source.uses -= 1
                    if source.definition is not None and _is_dead(source.definition):
                        dead.append(source.definition)

    def sweep(self) -> None:
        for instr in self.fresh:
            if self.function.has_use_counts and _is_dead(instr):
                self._bury(instr)
        for block in self.untidy:
            block.instrs = [instr for instr in block.instrs if instr.block is not None]


def use(value: Value) -> Value:
    if value.kind == VIRTUAL:
        value.uses += 1
    return value


def _is_dead(instr: Instr) -> bool:
    for value in instr.defs:
        if value.uses or value.kind != VIRTUAL:
            return False
    return len(instr.defs) > 0 and instr.is_removable
