"""What a function computes before allocation: which value, by a number called its name, each operand must hold.

A copy has the name of its source, and equal instructions that read no changing register share one name. So the
allocator is free to drop copies and to recompute constants.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Block, Instr, Register, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import UNIQUE, Op

ANYTHING: Final = 0  # the name of an undefined value, which every location holds


@final
class Original:
    """An instruction as it was, with the name of each operand."""

    def __init__(self, instr: Instr) -> None:
        self.op = instr.op
        self.defs = instr.defs.copy()
        self.args = [arg.resolved() for arg in instr.args]
        self.reads: list[int] = []
        self.writes: list[int] = []
        self.leaves: list[tuple[Register, int]] = []  # in registers that are not among its results

    def commuted(self, instr: Instr) -> Original | None:
        """The other form that the allocator may give it."""
        op = self.op.commuted
        if op is None:
            return None
        other = Original(instr)
        other.op, other.defs, other.writes, other.leaves = op, self.defs, self.writes, self.leaves
        other.args, other.reads = self.args.copy(), self.reads.copy()
        tied = [field.tied >= 0 for field in op.args].index(True)
        for here, there in [(tied, op.commuted_source), (op.commuted_source, tied)]:
            other.args[here], other.reads[here] = self.args[there], self.reads[there]
        return other


@final
class OriginalBlock:
    def __init__(self, block: Block) -> None:
        self.instrs: list[Instr] = []  # without phis
        self.predecessors = block.predecessors.copy()
        self.phis = [Original(instr) for instr in block.instrs if instr.op is G.PHI]
        self.arrivals: list[tuple[Register, int]] = []


@final
class Snapshot:
    def __init__(self, function: Function) -> None:
        self.blocks: dict[Block, OriginalBlock] = {block: OriginalBlock(block) for block in function.blocks}
        self.instrs: dict[Instr, Original] = {}
        self.constants: dict[tuple[Op, tuple[Value, ...]], int] = {}  # instructions that may be rematerialized
        self.steady: dict[Register, int] = {}  # registers that the function reads and never changes
        self._count = ANYTHING
        self.names: dict[Value, int] = {}
        self._changing = 0
        for block in function.blocks:
            for instr in block.instrs:
                self._changing |= _changed_by(instr)
        if function.target.zero_register is not None:  # it takes results that nothing wants
            self._changing &= ~function.target.zero_register.mask
        for block in function.blocks:
            self._name_block(block)
        for original in self.blocks.values():
            for phi in original.phis:
                phi.writes = [self._name_of(phi.defs[0])]
                phi.reads = [self._name_of(arg) for arg in phi.args]

    def _fresh(self) -> int:
        self._count += 1
        return self._count

    def _name_of(self, value: Value) -> int:
        if isinstance(value, Register) and not value.mask & self._changing:
            return self.steady.setdefault(value, self._fresh())
        return self.names.setdefault(value, self._fresh()) if value.kind == VIRTUAL else ANYTHING

    def _name_block(self, block: Block) -> None:
        """Definitions are met before their uses, as the allocator needs too."""
        instrs = self.blocks[block].instrs
        held: dict[int, int] = {}  # by the mask of a physical register
        for instr in block.instrs:
            if instr.op is G.PHI:
                continue
            original = self.instrs[instr] = Original(instr)
            for arg in original.args:
                if isinstance(arg, Register) and arg.mask & self._changing:
                    if arg.mask not in held:
                        held[arg.mask] = self._arrival(block, arg)
                    original.reads.append(held[arg.mask])
                else:
                    original.reads.append(self._name_of(arg))
            original.writes = self._name_results(instr, original)
            if changed := _changed_by(instr):
                held = {mask: name for mask, name in held.items() if not mask & changed}
            for value, name in zip(original.defs, original.writes, strict=True):
                if isinstance(value, Register):
                    held[value.mask] = name
                else:
                    self.names[value] = name
            instrs.append(instr)

    def _arrival(self, block: Block, register: Register) -> int:
        """Names what the last instruction to touch `register` left there, or else what the block found there."""
        name = self._fresh()
        for instr in reversed(self.blocks[block].instrs):
            if _changed_by(instr) & register.mask:
                self.instrs[instr].leaves.append((register, name))
                return ANYTHING if instr.op is G.COPY else name
        self.blocks[block].arrivals.append((register, name))
        return name

    def _name_results(self, instr: Instr, original: Original) -> list[int]:
        if instr.op is G.COPY:
            return original.reads
        if len(instr.defs) != 1 or not instr.is_pure or instr.op.flags & UNIQUE:
            return [self._fresh() for _ in instr.defs]
        for arg in original.args:
            if arg.kind == VIRTUAL or (isinstance(arg, Register) and arg.mask & self._changing):
                return [self._fresh()]
        return [self.constants.setdefault((instr.op, tuple(original.args)), self._fresh())]


def _changed_by(instr: Instr) -> int:
    mask = 0 if instr.clobbers is None else instr.clobbers.mask
    for value in instr.defs:
        if isinstance(value, Register):
            mask |= value.mask
    return mask
