"""One walk that folds constants and branches, shares equal values, and removes needless loads and stores.

Whatever a rule builds comes back through `insert`, so it is simplified and shared too. An edge that a constant branch
never takes goes at once, so the phis after it fold in the same walk.

Needs: generic code, dominators and loops.
Spoils: the order of the blocks, dominators and loops, if it drops an edge. It leaves replacements pending.
"""

from __future__ import annotations

from typing import Final, final
from zlib import crc32

from backsaw.ir.types import INTEGER
from backsaw.mir import facts, fold
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import (
    CONSTANT,
    STACK,
    SYMBOL,
    UNDEFINED,
    VIRTUAL,
    Block,
    Instr,
    Loop,
    StackAddress,
    Symbol,
    Value,
)
from backsaw.mir.flow import remove_predecessor
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import COMPARES, IMPURE
from backsaw.mir.uses import resolve_args
from backsaw.optimize.naive import algebra
from backsaw.optimize.naive.constants import evaluate_rest, read_constant
from backsaw.optimize.naive.contents import Contents
from backsaw.optimize.naive.guards import UNKNOWN, Guard, guard_of, outcome, truth_of

PRIME: Final = 16777213  # hashes stay below it, so that their products are small integers
FACTOR: Final = 40503
DEEPEST: Final = 12  # rules within rules


def simplify(function: Function, loops: list[Loop]) -> bool:
    """Tells whether it dropped an edge."""
    function.has_use_counts = False
    simplifier = Simplifier(function, loops)
    simplifier.run()
    return simplifier.has_dropped_edge


@final
class Simplifier(Builder):
    def __init__(self, function: Function, loops: list[Loop]) -> None:
        super().__init__(function, function.blocks[0])
        self.rule = "simplify"
        self.contents = Contents(function, loops)
        self.computed: dict[int, Instr] = {}  # the latest with each hash
        self.guard: Guard | None = None
        self.depth = 0
        self.has_dropped_edge = False

    def run(self) -> None:
        guards: list[Guard | None] = []
        for block in self.function.blocks:
            if block.index and _is_unreachable(block):
                guards.append(None)
                self._keep_successor(block, None)
                continue
            self.guard = guard_of(block, guards)
            guards.append(self.guard)
            self._visit(block)

    def _visit(self, block: Block) -> None:
        self.contents.enter(block)
        instrs, block.instrs = block.instrs, []
        self.block = block
        for instr in instrs:
            resolve_args(instr)
            self.origin = instr.origin
            op = instr.op
            better: Value | None = None
            if op is G.PHI:
                better = self._phi(instr)
            elif op is G.LOAD and instr.memory.is_plain:
                better = read_constant(self.function, instr) or self.contents.load(self, instr)
            elif op is G.BRANCH or op is G.JUMP_TABLE:
                self._decide(instr)
            elif op.flags & IMPURE:
                self.contents.pass_over(instr)
            elif _is_value(instr):
                better = fold.simplify(self, op, instr.result.type, instr.args)
                if better is None:
                    _infer(instr)
                    better = self._improve(instr)
            if better is None:
                block.instrs.append(instr)
            else:
                instr.result.replacement = better
                better.uses += instr.result.uses
        self.contents.leave(block)

    def insert(self, instr: Instr) -> None:
        better = self._improve(instr) if _is_value(instr) else None
        if better is None:
            self.append(instr)
        else:
            instr.result.replacement = better

    def _improve(self, instr: Instr) -> Value | None:
        args = instr.args
        if args[0].kind == CONSTANT and args[-1].kind == CONSTANT and len(args) <= 2:
            return evaluate_rest(self.function, instr)
        if instr.op.flags & COMPARES and args[0].type.kind == INTEGER:
            answer = outcome(self.guard, instr.op, args[0], args[1])
            if answer != UNKNOWN:
                return self.constant(self.word, answer)
        if self.depth < DEEPEST:
            self.depth += 1
            better = algebra.improve(self, instr)
            self.depth -= 1
            if better is not None:
                return better
        return self._earlier(instr)

    def _earlier(self, instr: Instr) -> Value | None:
        code = _hash(instr)
        other = self.computed.get(code)
        if (
            other is None
            or other.block is None
            or not other.block.dominates(self.block)
            or not _can_serve(other, instr)
        ):
            self.computed[code] = instr
            return None
        if other.op is not G.TRUNC and (other.detail != instr.detail or other.args[0] is not instr.args[0]):
            other.detail = None  # it now serves users that were promised less
        return other.result

    def _phi(self, phi: Instr) -> Value | None:
        result, block = phi.result, self.block
        only: Value | None = None
        is_mixed = has_undefined = has_later = False
        unsigned = signed = 0
        for index, arg in enumerate(phi.args):
            has_later = has_later or block.predecessors[index].index >= block.index
            if arg is result:
                continue
            unsigned, signed = max(unsigned, arg.unsigned_bits), max(signed, arg.signed_bits)
            if arg.kind == UNDEFINED:
                has_undefined = True
            else:
                is_mixed = is_mixed or (only is not None and arg is not only)
                only = arg
        if only is None:
            return self.function.undefined(result.type)
        if not is_mixed and (not (has_later or has_undefined) or _is_made_above(only, block)):
            return only
        if result.type.kind == INTEGER:
            facts.assume(result, min(unsigned, result.unsigned_bits), min(signed, result.signed_bits))
        return None

    def _decide(self, instr: Instr) -> None:
        block, source, table = self.block, instr.args[0], instr.detail
        if isinstance(table, JumpTable):
            if source.kind != CONSTANT or not 0 <= source.number < len(table.entries):
                return
            chosen = table.entries[source.number]
        else:
            answer = truth_of(self.guard, source)
            if answer == UNKNOWN:
                self._strip_negation(instr)
                return
            chosen = 1 - answer
        self._keep_successor(block, block.successors[chosen])
        instr.op, instr.args, instr.detail = G.JUMP, [], None

    def _strip_negation(self, branch: Instr) -> None:
        flip = algebra.with_constant(branch.args[0], G.XOR)
        if flip is not None and flip.args[1].number == 1:
            branch.args[0] = flip.args[0]
            self.block.successors.reverse()
            self.block.chances.reverse()

    def _keep_successor(self, block: Block, kept: Block | None) -> None:
        for successor in block.successors:
            if successor is not kept:
                remove_predecessor(successor, block)
        block.successors, block.chances = [] if kept is None else [kept], []
        self.has_dropped_edge = True


def has_marks(instr: Instr) -> bool:
    """Whether its `detail`, if it has one, is a promise such as `nsw` and no part of what it does."""
    op = instr.op
    return op is G.ADD or op is G.SUB or op is G.MUL or op is G.SHL or op is G.TRUNC


def _is_unreachable(block: Block) -> bool:
    for source in block.predecessors:  # noqa: SIM110
        if not block.dominates(source):
            return False
    return True


def _is_made_above(value: Value, block: Block) -> bool:
    home = None if value.definition is None else value.definition.block
    return value.kind != VIRTUAL or (home is not None and home is not block and home.dominates(block))


def _is_value(instr: Instr) -> bool:
    """Whether it is a pure function of its sources."""
    op = instr.op
    if not op.generic or op.flags & IMPURE or len(instr.defs) != 1 or not instr.args:
        return False
    return op is not G.COPY and op is not G.FREEZE and op is not G.PHI and not instr.follows_stack_pointer


def _infer(instr: Instr) -> None:
    result = instr.result
    if result.type.kind == INTEGER:
        unsigned, signed = result.unsigned_bits, result.signed_bits
        facts.infer(instr)
        facts.assume(result, min(unsigned, result.unsigned_bits), min(signed, result.signed_bits))


def _hash(instr: Instr) -> int:
    """The same in every process, since a collision loses a chance."""
    op = instr.op
    code = (instr.result.type.bits + _NAME_HASHES.get(op, 0)) % PRIME
    for arg in instr.args:
        part = arg.number % PRIME * 8 + arg.kind
        if arg.kind == SYMBOL and isinstance(arg, Symbol):
            part += _hash_of_name(arg.name)
        elif arg.kind == STACK and isinstance(arg, StackAddress):
            part += arg.slot.number * FACTOR
        part %= PRIME
        code = (code + part * (part + FACTOR) if op.swapped is op else code * FACTOR + part) % PRIME
    return code


def _hash_of_name(name: str) -> int:
    code: int = crc32(name.encode("latin-1"))
    return code % PRIME


_NAME_HASHES: Final = {op: _hash_of_name(name) for name, op in G.BY_NAME.items()}


def _can_serve(earlier: Instr, instr: Instr) -> bool:
    own, theirs = instr.result, earlier.result
    if earlier.op is not instr.op or theirs.type is not own.type or len(earlier.args) != len(instr.args):
        return False
    if earlier.detail != instr.detail and not has_marks(instr):
        return False
    if theirs.signed_bits < own.signed_bits or theirs.unsigned_bits < own.unsigned_bits:
        return False  # those facts may hold only where it is not poison
    if instr.op.swapped is instr.op and earlier.args[0] is instr.args[1] and earlier.args[1] is instr.args[0]:
        return own.type.kind == INTEGER
    for index, arg in enumerate(instr.args):  # noqa: SIM110
        if arg is not earlier.args[index]:
            return False
    return True
