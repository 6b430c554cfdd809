"""Use counts, and the removal of code whose results nothing needs."""

from __future__ import annotations

from backsaw.mir.code import PHYSICAL, VIRTUAL, Instr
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


def count_uses(function: Function) -> None:
    """Follows replacements, deletes dead instructions (cycles of them too), and sets every `Value.uses`."""
    for value in function.values:
        value.uses = 0
    live: list[Instr] = []
    for block in function.blocks:
        for instr in block.instrs:
            essential = not instr.is_removable or not instr.defs or instr.defs[0].kind == PHYSICAL
            instr.position = 1 if essential else 0
            if essential:
                live.append(instr)
    while live:
        args = live.pop().args
        for index in range(len(args)):
            arg = args[index]
            if arg.replacement is not None:
                arg = args[index] = arg.resolved()
            if arg.kind == VIRTUAL:
                arg.uses += 1
                definition = arg.definition
                if definition is not None and definition.position == 0:
                    definition.position = 1
                    live.append(definition)
    for block in function.blocks:
        for instr in block.instrs:
            if instr.position == 0:
                block.instrs = [kept for kept in block.instrs if kept.position]
                break
