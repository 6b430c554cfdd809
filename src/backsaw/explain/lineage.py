"""Works out which instructions of one form of a function became which of the next, without help from the passes."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from backsaw.mir.code import VIRTUAL, Block, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import Op


class Seen(NamedTuple):
    """An instruction as it was then, since passes change instructions in place."""

    block: Block
    op: Op
    defs: list[Value]
    args: list[Value]


Form = dict[Instr, Seen]  # in the order of the code
Parents = dict[Instr, list[Instr]]


def form_of(function: Function) -> Form:
    return {
        instr: Seen(block, instr.op, instr.defs.copy(), [arg.resolved() for arg in instr.args])
        for block in function.blocks
        for instr in block.instrs
    }


def find_parents(before: Form, after: Form) -> Parents:
    """Call it straight after the pass, while replacements still tell what that pass did."""
    parents: Parents = {instr: [instr] if instr in before else [] for instr in after}
    gone = [instr for instr in before if instr not in after]
    definitions = {value: instr for instr, seen in after.items() for value in seen.defs if value.kind == VIRTUAL}
    for old in gone:
        for value in before[old].defs:
            heir = definitions.get(value.resolved())
            if heir is not None and (heir not in before or before[heir].op is before[old].op):
                _add(parents, heir, [old])
    _adopt_helpers(before, after, parents, definitions)
    _adopt_by_origin(before, after, parents, gone)
    _follow_folds(before, after, parents)
    return parents


def _add(parents: Parents, child: Instr, more: list[Instr]) -> None:
    parents[child] += [parent for parent in more if parent not in parents[child]]


def _adopt_helpers(before: Form, after: Form, parents: Parents, definitions: dict[Value, Instr]) -> None:
    """A new instruction that only feeds another from the same IR line has the same parents."""
    for user, seen in reversed(after.items()):
        for arg in seen.args:
            helper = definitions.get(arg)
            if helper is not None and helper not in before and helper.origin is user.origin and not parents[helper]:
                _add(parents, helper, parents[user])


def _adopt_by_origin(before: Form, after: Form, parents: Parents, gone: list[Instr]) -> None:
    """The rest come from what vanished of their IR line, or else, like a spill, belong to a neighbour."""
    claimed = {parent for group in parents.values() for parent in group}
    vanished: dict[object, list[Instr]] = defaultdict(list)
    for old in gone:
        vanished[old.origin].append(old)
    order = list(after)
    for index, instr in enumerate(order):
        if not parents[instr] and instr.origin is not None:
            relatives = vanished[instr.origin]
            neighbours = [other for other in order[max(index - 4, 0) : index + 5] if other.origin is instr.origin]
            unclaimed = [old for old in relatives if old not in claimed]
            parents[instr] = unclaimed or relatives.copy() or [other for other in neighbours if other in before][:1]


def _follow_folds(before: Form, after: Form, parents: Parents) -> None:
    """An instruction that vanished without an heir lives on in whatever its users were rewritten to."""
    heirs: Parents = defaultdict(list)
    for child, group in parents.items():
        for parent in group:
            heirs[parent].append(child)
    users: dict[Value, list[Instr]] = defaultdict(list)
    for old, seen in reversed(before.items()):
        if old not in after and not heirs[old]:
            for heir in {heir: None for value in seen.defs for user in users[value] for heir in heirs[user]}:
                if heir not in before or before[heir].op is not after[heir].op:
                    _add(parents, heir, [old])
                    heirs[old].append(heir)
        for arg in seen.args:
            if arg.kind == VIRTUAL:
                users[arg].append(old)
