"""Works out which instructions of one form of a function became which of the next.

The passes say little: an instruction keeps its identity or else its origin, a value names its replacement, and the
table of locations knows what serves for several. The rest is read off the two forms, from the surest sign to the least.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from backsaw.mir import generic as G
from backsaw.mir.code import PHYSICAL, VIRTUAL, Block, Instr, Value
from backsaw.mir.ops import Op

NEARBY = 12  # instructions, between two that a late pass joins


class Seen(NamedTuple):
    """An instruction as it was then, since passes change instructions in place."""

    block: Block
    op: Op
    defs: list[Value]
    args: list[Value]
    text: str
    rule: str
    line: int | None
    is_live: bool


Form = dict[Instr, Seen]  # in the order of the code


@dataclass
class Descent:
    """As in `Entry`."""

    was: Instr | None = None
    parents: list[Instr] = field(default_factory=list)
    folds: list[Instr] = field(default_factory=list)

    @property
    def sources(self) -> list[Instr]:
        return self.parents if self.was is None else [self.was, *self.parents]


def stand_ins(value: Value, real: Container[Value]) -> list[Value]:
    """What replaces a value. An artefact of the legalizer is not `real`, and stands for its parts."""
    value = value.resolved()
    if value.kind != VIRTUAL:
        return []
    if value in real or value.definition is None:
        return [value]
    is_artefact = value.definition.op in (G.TRUNC, G.BITCAST, G.MERGE, G.BUILD_VECTOR)
    return [part for arg in value.definition.args for part in stand_ins(arg, real)] if is_artefact else []


class Lineage:
    """Make it straight after the pass, while replacements still tell what that pass did."""

    def __init__(self, before: Form, after: Form, served: dict[Instr, Instr], orphans: Container[Instr]) -> None:
        """`served` names the heirs that passes have told of. `orphans` are new and descend from nothing."""
        self.before, self.after = before, after
        self.descents = {instr: Descent(instr if instr in before else None) for instr in after}
        self.heirs: dict[Instr, list[Instr]] = defaultdict(list)
        self.aliases: dict[Value, Value] = {}  # where users were given another value, and no replacement says so
        self.definitions = {
            value: instr for instr, seen in after.items() for value in seen.defs if value.kind == VIRTUAL
        }
        self.gone = [instr for instr in before if instr not in after]
        self.abandoned = [
            instr for instr, seen in before.items() if seen.is_live and instr in after and not after[instr].is_live
        ]
        self._follow_values(served)
        self._adopt_helpers()
        self._adopt_by_origin([instr for instr in after if not self.descents[instr].sources and instr not in orphans])
        self._choose_successors()
        self._follow_operands()
        self._follow_registers()

    def _adopt(self, child: Instr, parent: Instr) -> None:
        if child not in self.heirs[parent] and child is not parent:
            self.descents[child].parents.append(parent)
            self.heirs[parent].append(child)

    def _fold(self, user: Instr, old: Instr) -> None:
        if user not in self.heirs[old] and user is not old:
            self.descents[user].folds.append(old)
            self.heirs[old].append(user)

    def _follow_values(self, served: dict[Instr, Instr]) -> None:
        for old in self.gone:
            heir = old
            while heir in served and heir not in self.after:
                heir = served[heir]
            if heir in self.after:
                self._adopt(heir, old)
            for value in self.before[old].defs:
                for part in stand_ins(value, self.definitions):
                    if part in self.definitions:
                        self._adopt(self.definitions[part], old)

    def _adopt_helpers(self) -> None:
        """A new instruction that only feeds another from the same line has the same parents."""
        for user, seen in reversed(self.after.items()):
            for arg in seen.args:
                helper = self.definitions.get(arg)
                if helper is not None and self.after[helper].line == seen.line and not self.descents[helper].sources:
                    for parent in self.descents[user].sources:
                        if self.before[parent].line == seen.line:
                            self._adopt(helper, parent)

    def _adopt_by_origin(self, children: list[Instr]) -> None:
        """The rest come from the most alike of their line: what vanished, or else what they copy or stand beside."""
        if not children:
            return
        old_gaps, new_gaps = _gaps(self.before, self.after), _gaps(self.after, self.before)
        vanished: dict[Hashable, list[Instr]] = defaultdict(list)
        for old in reversed(self.gone + self.abandoned):
            for key in _likenesses(self.before[old], old_gaps[old]):
                vanished[key].append(old)
        copied = {(seen.line, seen.text): old for old, seen in self.before.items() if old in self.after}
        for child in children:
            seen, gap = self.after[child], new_gaps[child]
            alike = next(filter(None, map(vanished.get, _likenesses(seen, gap))), [])
            while len(alike) > 1 and self.heirs[alike[-1]]:
                alike.pop()
            parent = alike[-1] if alike else copied.get((seen.line, seen.text))
            if parent is None and gap is not None and self.before[gap].line == seen.line:
                parent = gap
            if parent is not None:
                self._adopt(child, parent)

    def _choose_successors(self) -> None:
        """Of the new instructions that come from an old one, one continues it and the others are added."""
        for old in self.gone:
            seen = self.before[old]
            free = [heir for heir in self.heirs[old] if self.descents[heir].was is None]
            if heirs := [heir for heir in free if self.after[heir].line == seen.line]:
                result = [value.resolved() for value in seen.defs[:1]]
                finishing = [heir for heir in heirs if self.after[heir].defs[:1] == result]
                descent = self.descents[finishing[-1] if finishing else heirs[0]]
                descent.was = old
                descent.parents.remove(old)

    def _follow_operands(self) -> None:
        """What was in use, and vanished without an heir, lives on in whatever its users were given or became."""
        lost = {old for old in self.gone + self.abandoned if self.before[old].is_live and not self.heirs[old]}
        if not lost:
            return
        users: dict[Value, list[Instr]] = defaultdict(list)
        for old, seen in self.before.items():
            for arg in seen.args:
                if arg.kind == VIRTUAL and seen.is_live:
                    users[arg].append(old)
        for old in [old for old in reversed(self.before) if old in lost and self.definitions]:
            for value in self.before[old].defs:
                for user in users.get(value, []):
                    if user in self.after and self.after[user].is_live:
                        self._follow_user(old, value, user)
                    else:
                        for heir in self.heirs[user][:NEARBY]:
                            self._fold(heir, old)

    def _follow_user(self, old: Instr, value: Value, user: Instr) -> None:
        then, now = self.before[user], self.after[user]
        swaps = [(one, other) for one, other in zip(then.args, now.args, strict=False) if one is not other]
        given = dict(swaps).get(value) if then.op is now.op else None
        maker = None if given is None else self.definitions.get(given)
        if given is None or maker is None or (maker in self.before and maker.op is not G.PHI):
            self._fold(user, old)
        elif len(swaps) == 1:
            self.aliases[value] = given
            self._adopt(maker, old)
        else:
            self._fold(maker, old)

    def _follow_registers(self) -> None:
        """After allocation, what vanished may be part of a rewritten neighbour that has its first register."""
        order = list(self.before)
        lost = [(at, old) for at, old in enumerate(order) if old not in self.after and not self.heirs[old]]
        for at, old in lost if not self.definitions else []:
            seen = self.before[old]
            register = next((value for value in seen.defs + seen.args if value.kind == PHYSICAL), None)
            if register is None or seen.op.generic:
                continue
            for other in sorted(range(max(at - NEARBY, 0), min(at + NEARBY, len(order))), key=lambda k: abs(k - at)):
                if (heir := self._rewritten(order[other], seen, register)) is not None:
                    self._fold(heir, old)
                    break

    def _rewritten(self, neighbour: Instr, lost: Seen, register: Value) -> Instr | None:
        then = self.before[neighbour]
        for heir in [neighbour] if neighbour in self.after else self.heirs[neighbour]:
            now = self.after[heir]
            is_rewritten = now.op is not then.op and then.block is lost.block and not then.op.generic
            if is_rewritten and register in now.defs + now.args + then.args:
                return heir
        return None


def _gaps(form: Form, other: Form) -> dict[Instr, Instr | None]:
    """For each instruction, the last one up to it that both forms hold."""
    gaps: dict[Instr, Instr | None] = {}
    anchor = None
    for instr in form:
        anchor = gaps[instr] = instr if instr in other else anchor
    return gaps


def _likenesses(seen: Seen, gap: Instr | None) -> list[Hashable]:
    """What two forms of an instruction may have in common, from the most to the least."""
    line, result = seen.line, tuple(seen.defs[:1])
    return [
        (line, "text", seen.text),
        (line, gap, seen.rule, result),
        (line, gap, seen.rule),
        (line, "operands", tuple(seen.defs + seen.args[:1])),
        (line, gap),
        (line,),
    ]
