"""Marks what a pass did to each row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import TypeVar

from backsaw.explain.lineage import Descent, Lineage, Seen
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr
from backsaw.mir.locations import Locations

Item = TypeVar("Item", Block, Instr)


def out_of_order(old: Sequence[Item], new: Sequence[Item]) -> set[Item]:
    """Few of those that both hold, without which the rest are in the same order."""
    both = set(old) & set(new)
    then, now = [each for each in old if each in both], [each for each in new if each in both]
    if then == now:
        return set()
    runs = SequenceMatcher(None, then, now, autojunk=False).get_matching_blocks()
    return both - {each for start, _, size in runs for each in then[start : start + size]}


def find_moved(lineage: Lineage, lasting: set[Block]) -> set[Instr]:
    """Code does not move when its block is split or joined to another. Both forms have the `lasting` blocks."""
    moved: set[Instr] = set()
    stayed: dict[Block, list[Instr]] = defaultdict(list)
    for instr, now in lineage.after.items():
        then = lineage.before.get(instr)
        if then is not None and then.block is now.block:
            stayed[now.block].append(instr)
        elif then is not None and then.block in lasting and now.block in lasting:
            moved.add(instr)
    places = {instr: index for index, instr in enumerate(lineage.before)}
    for instrs in stayed.values():
        moved |= out_of_order(sorted(instrs, key=places.__getitem__), instrs)
    return moved


def mark_of(then: Seen | None, now: Seen, has_moved: bool) -> str:
    if then is None:
        return "added"
    if then.is_live and not now.is_live:
        return "unused"
    return "moved" if has_moved else "changed" if then.text != now.text else ""


def rule_of(lineage: Lineage, descent: Descent, now: Seen) -> str:
    """None if the instruction has only inherited it."""
    inherited = [lineage.before[source].rule for source in descent.sources[:1]]
    return "" if now.rule in inherited else now.rule


def reason_for(gone: Seen, allocates: bool, locations: Locations) -> str:
    """Why an instruction whose work is still done is no longer there."""
    if allocates and (gone.op is G.PHI or gone.op is G.COPY):
        return "the choice of registers does its work"
    if allocates and any(value in locations.constants for value in gone.defs):
        return "it is computed where it is needed"
    return "control gets there without it" if gone.op is G.JUMP else ""
