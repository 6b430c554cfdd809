"""Value numbering: an instruction that repeats a dominating one gives way to it."""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, PHYSICAL, VIRTUAL, Block, Instr, Symbol, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, CHEAP, UNIQUE
from backsaw.mir.uses import resolve_args


def is_movable(instr: Instr, function: Function) -> bool:
    """Whether it gives the same results wherever its virtual sources are available."""
    if not instr.defs or instr.op is G.PHI or instr.op.flags & UNIQUE or instr.follows_stack_pointer:
        return False
    for value in instr.defs:
        if value.kind != VIRTUAL:
            return False
    for value in instr.args:  # noqa: SIM110
        if value.kind == PHYSICAL and not function.target.is_constant(value):
            return False
    return True


def number_values(function: Function) -> None:
    """A cheap instruction is reused only until control joins or calls, since holding a register costs more."""
    known: dict[tuple[object, ...], Instr] = {}
    stretches = 0
    for block in sorted(function.blocks, key=lambda block: block.tree_start):
        stretches += 1
        stretch = block.predecessors[0].mark if len(block.predecessors) == 1 else stretches
        kept: list[Instr] = []
        for instr in block.instrs:
            resolve_args(instr)
            if instr.op.flags & CALLS:
                stretch = stretches = stretches + 1
            if instr.is_pure and is_movable(instr, function):
                key = _key(instr)
                earlier = known.get(key)
                if earlier is not None and _can_reuse(earlier, block, stretch):
                    for index, result in enumerate(instr.defs):
                        result.replacement = earlier.defs[index]
                    continue
                known[key] = instr
                instr.position = stretch
            kept.append(instr)
        block.instrs = kept
        block.mark = stretch


def _can_reuse(earlier: Instr, block: Block, stretch: int) -> bool:
    assert earlier.block is not None
    if earlier.op is G.COPY:
        return False
    return earlier.block.dominates(block) and (earlier.position == stretch or not earlier.op.flags & CHEAP)


def _key(instr: Instr) -> tuple[object, ...]:
    args = instr.args
    kind: object = instr.result.type if instr.op.generic else instr.detail
    if len(args) == 1:
        return (instr.op, kind, identity(args[0]))
    if len(args) == 2:
        return (instr.op, kind, identity(args[0]), identity(args[1]))
    parts: list[object] = [instr.op, kind]
    return tuple(parts + [identity(arg) for arg in args])


def identity(value: Value) -> object:
    if value.kind == CONSTANT:
        return value.number
    if isinstance(value, Symbol):
        return (value.name, value.number, value.modifier, value.anchor)
    return value
