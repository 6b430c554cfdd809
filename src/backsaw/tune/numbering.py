"""Value numbering: an instruction that repeats a dominating one gives way to it.

A cheap instruction is reused only until control joins or calls, since holding a register costs more.

Needs: dominators.
Spoils: `Instr.position` and `Block.mark`. Use counts stay current.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import (
    CONSTANT,
    DYNAMIC_AREA,
    PHYSICAL,
    STACK,
    VIRTUAL,
    Block,
    Instr,
    StackAddress,
    Symbol,
    Value,
)
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, CHEAP, UNIQUE
from backsaw.mir.uses import release_sources, resolve_args

PRIME: Final = 16777213  # hashes stay below it, so that their products are small integers
FACTOR: Final = 40503


def is_movable(instr: Instr, function: Function) -> bool:
    """Whether it gives the same results wherever its virtual sources are available."""
    if not instr.defs or instr.op is G.PHI or instr.op.flags & UNIQUE:
        return False
    for value in instr.defs:
        if value.kind != VIRTUAL:
            return False
    for value in instr.args:
        if value.kind == PHYSICAL and not function.target.is_constant(value):
            return False
        if value.kind == STACK and isinstance(value, StackAddress) and value.slot.area == DYNAMIC_AREA:
            return False
    return True


def number_values(function: Function) -> None:
    size = 16
    for block in function.blocks:
        size += 2 * len(block.instrs)
    known: list[Instr | None] = [None] * size  # a hash table, which allocates no keys
    phis: list[Instr] = []
    stretches = 0
    for block in sorted(function.blocks, key=lambda block: block.tree_start):
        stretches += 1
        stretch = block.predecessors[0].mark if len(block.predecessors) == 1 else stretches
        instrs = block.instrs
        kept = 0
        for instr in instrs:
            resolve_args(instr)
            op = instr.op
            if op.flags & CALLS:
                stretch = stretches = stretches + 1
            elif op is G.PHI:
                phis.append(instr)
            elif op is not G.COPY and is_movable(instr, function) and instr.is_pure:
                place = _place_of(instr, known)
                earlier = known[place]
                if earlier is not None and _can_reuse(earlier, block, stretch):
                    _give_way(instr, earlier)
                    continue
                known[place] = instr
                instr.position = stretch
            instrs[kept] = instr
            kept += 1
        if kept < len(instrs):
            block.instrs = instrs[:kept]
        block.mark = stretch
    for phi in phis:
        resolve_args(phi)


def _can_reuse(earlier: Instr, block: Block, stretch: int) -> bool:
    assert earlier.block is not None
    return earlier.block.dominates(block) and (earlier.position == stretch or not earlier.op.flags & CHEAP)


def _give_way(instr: Instr, earlier: Instr) -> None:
    release_sources(instr)
    for index, result in enumerate(instr.defs):
        result.replacement = earlier.defs[index]
        earlier.defs[index].uses += result.uses


def _place_of(instr: Instr, known: list[Instr | None]) -> int:
    """Where one like it is, or else would be."""
    code = instr.op.number * FACTOR % PRIME
    for arg in instr.args:
        code = (code + arg.number % PRIME) * FACTOR % PRIME
        if isinstance(arg, Symbol):
            code += hash(arg.name) % PRIME
        elif isinstance(arg, StackAddress):
            code += arg.slot.number * FACTOR % PRIME
    place = code % len(known)
    while True:
        other = known[place]
        if other is None or _are_alike(instr, other):
            return place
        place = (place + 1) % len(known)


def _are_alike(instr: Instr, other: Instr) -> bool:
    if instr.op is not other.op or len(instr.args) != len(other.args):
        return False
    for index, arg in enumerate(instr.args):
        if not _is_same(arg, other.args[index]):
            return False
    if instr.op.generic:
        return instr.result.type is other.result.type
    if max(instr.result.type.bits, 64) != max(other.result.type.bits, 64):  # a narrower bank would spill only a part
        return False
    return instr.detail is other.detail or instr.detail == other.detail


def _is_same(a: Value, b: Value) -> bool:
    if a is b:
        return True
    if a.kind != b.kind or a.number != b.number:
        return False
    if isinstance(a, Symbol) and isinstance(b, Symbol):
        return a.name == b.name and a.modifier == b.modifier and a.anchor == b.anchor
    return a.kind == CONSTANT
