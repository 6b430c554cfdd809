"""Use counts, and the removal of code whose results nothing needs.

While `Function.has_use_counts` is set, every `Value.uses` is right and no source has a replacement. A pass that changes
sources either keeps that so or clears it; an added pass is taken to spoil it unless it says `keeps_uses`.
"""

from __future__ import annotations

from backsaw.mir.code import PHYSICAL, VIRTUAL, Block, Instr
from backsaw.mir.function import Function


def resolve_args(instr: Instr) -> bool:
    """Follows replacements in the sources, and tells whether there were any."""
    changed = False
    args = instr.args
    for index in range(len(args)):
        if args[index].replacement is not None:
            args[index] = args[index].resolved()
            changed = True
    return changed


def release_sources(instr: Instr) -> None:
    for arg in instr.args:
        if arg.kind == VIRTUAL:
            arg.uses -= 1


def update_uses(function: Function) -> None:
    """The pass "prune". Needs: SSA form. Spoils: `Instr.position`."""
    if not function.has_use_counts:
        count_uses(function)


def count_uses(function: Function) -> None:
    """Follows replacements, deletes dead instructions (cycles of them too), and sets every `Value.uses`.

    One walk from the end meets nearly all users before what they use. What only the next round of a loop uses seems
    dead at first, and is revived.
    """
    for value in function.values:
        value.uses = 0
    doubtful: list[Instr] = []
    homes: list[Block] = []
    for block in reversed(function.blocks):
        count = len(doubtful)
        for instr in reversed(block.instrs):
            if _is_needed(instr):
                _count_sources(instr)
            else:
                instr.position = 0
                doubtful.append(instr)
        if len(doubtful) > count:
            homes.append(block)
    for instr in doubtful:  # it grows
        if instr.position == 0 and _is_needed(instr):
            _count_sources(instr)
            for arg in instr.args:
                if arg.definition is not None and arg.definition.position == 0:
                    doubtful.append(arg.definition)
    for block in homes:
        block.instrs = [instr for instr in block.instrs if instr.position]
    function.has_use_counts = True


def _is_needed(instr: Instr) -> bool:
    for value in instr.defs:
        if value.uses or value.kind == PHYSICAL:
            return True
    return not instr.defs or not instr.is_removable


def _count_sources(instr: Instr) -> None:
    instr.position = 1
    args = instr.args
    for index in range(len(args)):
        arg = args[index]
        if arg.replacement is not None:
            arg = args[index] = arg.resolved()
        if arg.kind == VIRTUAL:
            arg.uses += 1
