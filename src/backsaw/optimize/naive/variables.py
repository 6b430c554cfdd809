"""Builds SSA form for variables that are assigned in several blocks.

A variable may need a phi on the iterated dominance frontier of its assignments, but gets one only when a read reaches
it. The value at the end of a block comes from the nearest assignment or phi above it in the dominator tree. Subtrees
are intervals, so a binary search finds that one, and a variable costs nothing in the blocks that it only lives through.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.code import Instruction
from backsaw.ir.types import Type
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.origins import derived_from

_NO_ANSWERS: Final[list[Value | None]] = []


@final
class Variable:
    def __init__(self, type: Type) -> None:
        self.type = type
        self.writers: list[Block] = []
        self.values: list[Value] = []  # what each writer leaves in it
        self.readers: list[Block] = []
        self.reads: list[Value] = []  # each stands for what it holds when its reader is entered
        self.model: Value | None = None  # whose facts hold for all its values
        self.origin: Instruction | None = None  # for its phis

    def write(self, block: Block, value: Value) -> None:
        """The accesses of one block must come together."""
        if self.writers and self.writers[-1] is block:
            self.values[-1] = value
        else:
            self.writers.append(block)
            self.values.append(value)

    def read(self, function: Function, block: Block) -> Value:
        if self.writers and self.writers[-1] is block:
            return self.values[-1]
        return self.on_entry(function, block)

    def on_entry(self, function: Function, block: Block) -> Value:
        if not self.readers or self.readers[-1] is not block:
            self.readers.append(block)
            self.reads.append(function.new_value(self.type))
        return self.reads[-1]


def _frontiers(blocks: list[Block]) -> list[list[Block]]:
    frontiers: list[list[Block]] = [[] for _ in blocks]
    for block in blocks:
        if len(block.predecessors) > 1:
            for source in block.predecessors:
                above: Block | None = source
                while above is not None and above is not block.dominator:
                    frontier = frontiers[above.index]
                    if frontier and frontier[-1] is block:
                        break
                    frontier.append(block)
                    above = above.dominator
    return frontiers


@final
class Solver:
    """Needs dominators. Its tables are by block, and hold for the variable at hand."""

    def __init__(self, function: Function, rule: str) -> None:
        blocks = function.blocks
        self.function = function
        self.rule = rule
        self.frontiers = _frontiers(blocks)
        self.in_tree_order = blocks.copy()
        for block in blocks:
            self.in_tree_order[block.tree_start] = block
        self.assigned: list[Value | None] = [None] * len(blocks)
        self.is_join = [False] * len(blocks)
        self.phis: list[Value | None] = [None] * len(blocks)
        self.unfed: list[Instr] = []
        self.starts: list[int] = []  # of the intervals of the tree in which one of `owners` is nearest
        self.owners: list[Block | None] = []

    def solve(self, variable: Variable, asked: list[Block] | None = None) -> list[Value | None]:
        """Gives each read its replacement. May tell what it holds on entry to other blocks, where that needs no phi."""
        if not variable.reads or self._solve_single(variable):
            return _NO_ANSWERS
        sites = self._find_sites(variable)
        self._divide_tree(sites)
        for index, block in enumerate(variable.readers):
            variable.reads[index].replacement = self._on_entry(variable, block)
        while self.unfed:
            phi = self.unfed.pop()
            assert phi.block is not None
            for source in phi.block.predecessors:
                phi.args.append(self._on_exit(variable, source))
        answers = [self._known_on_entry(block) for block in asked] if asked else _NO_ANSWERS
        for block in sites:
            self.assigned[block.index] = self.phis[block.index] = None
            self.is_join[block.index] = False
        return answers

    def _solve_single(self, variable: Variable) -> bool:
        if len(variable.writers) != 1:
            return False
        writer = variable.writers[0]
        for block in variable.readers:
            if block is writer or not writer.dominates(block):
                return False
        for read in variable.reads:
            read.replacement = variable.values[0]
        return True

    def _find_sites(self, variable: Variable) -> list[Block]:
        sites = variable.writers.copy()
        for index, block in enumerate(sites):
            self.assigned[block.index] = variable.values[index]
        for block in sites:  # it grows
            for join in self.frontiers[block.index]:
                if not self.is_join[join.index]:
                    self.is_join[join.index] = True
                    if self.assigned[join.index] is None:
                        sites.append(join)
        return sites

    def _divide_tree(self, sites: list[Block]) -> None:
        self.starts, self.owners = [0], [None]
        enclosing: list[Block] = []
        beyond = len(self.in_tree_order)
        for start in sorted([block.tree_start for block in sites]) + [beyond]:
            while enclosing and enclosing[-1].tree_end <= start:
                self.starts.append(enclosing.pop().tree_end)
                self.owners.append(enclosing[-1] if enclosing else None)
            if start < beyond:
                enclosing.append(self.in_tree_order[start])
                self.starts.append(start)
                self.owners.append(enclosing[-1])

    def _on_entry(self, variable: Variable, block: Block) -> Value:
        if self.is_join[block.index]:
            return self.phis[block.index] or self._new_phi(variable, block)
        above = block.dominator
        return self.function.undefined(variable.type) if above is None else self._on_exit(variable, above)

    def _known_on_entry(self, block: Block) -> Value | None:
        if self.is_join[block.index]:
            return self.phis[block.index]
        owner = None if block.dominator is None else self._owner(block.dominator)
        return None if owner is None else self.assigned[owner.index] or self.phis[owner.index]

    def _owner(self, block: Block) -> Block | None:
        low, high = 0, len(self.starts)
        while high - low > 1:
            middle = (low + high) >> 1
            if self.starts[middle] <= block.tree_start:
                low = middle
            else:
                high = middle
        return self.owners[low]

    def _on_exit(self, variable: Variable, block: Block) -> Value:
        owner = self._owner(block)
        if owner is None:
            return self.function.undefined(variable.type)
        return self.assigned[owner.index] or self.phis[owner.index] or self._new_phi(variable, owner)

    def _new_phi(self, variable: Variable, block: Block) -> Value:
        phi = new_phi(self.function, block, variable.type, [], self.rule)
        phi.origin = derived_from(variable.origin) or phi.origin
        if variable.model is not None:
            copy_facts(variable.model, phi.result)
        self.phis[block.index] = phi.result
        self.unfed.append(phi)
        return phi.result


def new_phi(function: Function, block: Block, type: Type, sources: list[Value], rule: str) -> Instr:
    result = function.new_value(type)
    phi = result.definition = Instr(G.PHI, [result], sources, block.instrs[0].origin if block.instrs else None)
    phi.block, phi.rule = block, rule
    block.instrs.insert(0, phi)
    return phi


def copy_facts(source: Value, destination: Value) -> None:
    destination.unsigned_bits, destination.signed_bits = source.unsigned_bits, source.signed_bits


def shorten_replacements(function: Function, first: int) -> None:
    """After this no chain of copies, from the value of this number on, is walked twice."""
    for number in range(first, len(function.values)):
        value = function.values[number]
        last = value.resolved()
        while value.replacement is not None:
            following = value.replacement
            value.replacement = last
            value = following
