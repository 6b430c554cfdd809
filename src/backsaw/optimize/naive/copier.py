"""Gives one edge its own copy of the blocks that it leads to. Threading, rotation and unrolling are all this.

A value and its copies are then one variable, assigned in several blocks, and `finish` rebuilds SSA form for it.
"""

from __future__ import annotations

from typing import final

from backsaw.mir import flow
from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import VIRTUAL, Block, Instr, Symbol, Value, position_of
from backsaw.mir.function import Function
from backsaw.mir.uses import resolve_args
from backsaw.optimize.naive.blocks import is_ordinary_edge, restructure
from backsaw.optimize.naive.promote import is_life_marker
from backsaw.optimize.naive.variables import Solver, Variable, copy_facts


def size_of(block: Block) -> int:
    """Roughly, in machine instructions."""
    size = 0
    for instr in block.instrs:
        op = instr.op
        if op is G.CALL:
            size += 1 + len(instr.args)
        elif op is G.JUMP_TABLE:
            size += 4
        elif op is G.MEMCPY or op is G.MEMMOVE or op is G.MEMSET:
            size += 0 if is_life_marker(instr) else 4
        elif op is G.BRANCH or instr.access is not None:
            size += 1
        elif op is not G.PHI and len(instr.args) > 1 and op.inverse is None:
            size += 0 if op is G.ADD and instr.detail is None and instr.args[1].kind != VIRTUAL else 1
    return size


def may_repeat(instr: Instr) -> bool:
    """Whether it may stand in two places. Inline assembly may define a label."""
    if not instr.op.generic or instr.op is G.LABEL or instr.op is G.COPY:
        return False
    if instr.op is not G.CALL:
        return True
    callee, site = instr.args[0], None if instr.origin is None else instr.origin.call
    if site is not None and "noduplicate" in site.attributes:
        return False
    return not (isinstance(callee, Symbol) and callee.source is not None and "noduplicate" in callee.source.attributes)


def may_copy(block: Block) -> bool:
    if block.pinned or not is_ordinary_edge(block):
        return False
    return all(
        [may_repeat(instr) and not (isinstance(instr.detail, Call) and instr.detail.tail) for instr in block.instrs]
    )


@final
class Copier:
    def __init__(self, function: Function, rule: str) -> None:
        self.function = function
        self.rule = rule
        self.copies: dict[Value, list[Value]] = {}
        self.entering: list[Instr] = []  # what stands for the phis, until `finish`
        self.has_copied = False

    def copy(self, source: Block, blocks: list[Block]) -> list[Block]:
        """Only the first of `blocks` may be entered from outside or from behind. Edges back lead to the original."""
        head = blocks[0]
        at = position_of(head.predecessors, source)
        twins = {block: self.function.new_block() for block in blocks}
        values: dict[Value, Value] = {}
        for block, twin in twins.items():
            twin.cold, twin.chances = block.cold, block.chances.copy()
            twin.predecessors = [source] if block is head else [twins[other] for other in block.predecessors]
            for instr in block.instrs:
                if self.function.bindings is not None:
                    self.function.bindings.copy(instr)
                if block is head and instr.op is G.PHI:
                    made = Instr(G.COPY, instr.defs, [instr.args[at]], instr.origin)
                    self.entering.append(made)
                else:
                    made = instr.clone()
                    made.args = [values.get(arg, arg) for arg in instr.args]
                made.defs = [self._copy_value(value, made, values) for value in instr.defs]
                made.block, made.rule = twin, self.rule
                twin.instrs.append(made)
        flow.remove_predecessor(head, source)
        source.successors[position_of(source.successors, head)] = twins[head]
        for block, twin in twins.items():
            for successor in block.successors:
                is_inside = successor is not head and successor in twins
                twin.successors.append(twins[successor] if is_inside else successor)
                if not is_inside:
                    flow.add_predecessor_like(successor, twin, block)
                    for phi in flow.phis_of(successor):
                        phi.args[-1] = values.get(phi.args[-1], phi.args[-1])
        self.function.blocks += twins.values()
        self.has_copied = True
        return list(twins.values())

    def _copy_value(self, value: Value, definition: Instr, values: dict[Value, Value]) -> Value:
        made = values[value] = self.function.new_value(value.type)
        made.definition, made.uses = definition, value.uses
        copy_facts(value, made)
        self.copies.setdefault(value, []).append(made)
        return made

    def finish(self) -> bool:
        """Tells whether anything was copied. If so, it leaves replacements pending."""
        if not self.has_copied:
            return False
        function = self.function
        function.has_use_counts = False
        restructure(function)
        variables: list[Variable | None] = [None] * len(function.values)
        for value, copies in self.copies.items():
            variables[value.number] = self._variable(value, copies)
        for block in function.blocks:
            for instr in block.instrs:
                for index, arg in enumerate(instr.args):
                    variable = variables[arg.number] if arg.kind == VIRTUAL else None
                    if variable is not None and arg.definition is not None:
                        reader = block.predecessors[index] if instr.op is G.PHI else block
                        if reader is not arg.definition.block:
                            instr.args[index] = variable.on_entry(function, reader)
        solver = Solver(function, self.rule)
        shown = {} if function.bindings is None else function.bindings.events_of(set(self.copies), function.blocks)
        for variable in variables:
            if variable is not None:
                events = shown.get(variable.model, []) if variable.model is not None else []
                for index, found in enumerate(solver.solve(variable, [block for _, block in events])):
                    events[index][0].take(found)
        for instr in self.entering:
            assert instr.block is not None
            if self._is_reached(instr.block):
                resolve_args(instr)
                instr.result.replacement = instr.args[0]
                instr.block.instrs.remove(instr)
        return True

    def _is_reached(self, block: Block) -> bool:
        blocks = self.function.blocks
        return block.index < len(blocks) and blocks[block.index] is block

    def _variable(self, value: Value, copies: list[Value]) -> Variable:
        variable = Variable(value.type)
        assert value.definition is not None
        variable.model, variable.origin = value, value.definition.origin
        for each in [value] + copies:
            assert each.definition is not None and each.definition.block is not None
            if self._is_reached(each.definition.block):
                variable.write(each.definition.block, each)
        return variable
