"""Brings the IR to where the machine is.

How far the IR has come is a matter of cost and never of truth: a pair claims nothing until a call, a return or a loop
head. But two pairs can merge only if their IR stands at one place, and values stay identical only if both sides merge
at the same point of the work.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import reduce

from backsaw.ir.code import Block, Instruction
from backsaw.prover.lockstep.context import Context
from backsaw.prover.lockstep.meaning import Meaning, Pace
from backsaw.prover.lockstep.pair import Pair
from backsaw.prover.lockstep.program import Program
from backsaw.prover.normal.logic import Node, atoms_of
from backsaw.prover.results import OutOfScope

_MOST_ROUNDS = 64  # of a loop of the IR, while the machine stands still
_FARTHEST_LOOK = 6  # blocks, for the branch that answers one of the machine's

Edge = tuple[Node, Block]
Order = tuple[int, int, bool, int]


def _must_wait(pair: Pair, last: Instruction) -> bool:
    return last.opcode == "ret" or last is not pair.program.block.instructions[-1]


class Steering:
    def __init__(self, context: Context, meaning: Meaning) -> None:
        self._context = context
        self._forms = context.forms
        self._meaning = meaning
        self._stages: dict[tuple[object, ...], int] = {}

    def _order(self, pair: Pair) -> Order:
        program = pair.program
        stage = self._stages.setdefault(pair.machine.unfinished, len(self._stages))
        return self._context.source.ranks[program.block], program.index, not program.is_at_new_round, stage

    def _add(self, group: dict[Order, Pair], pair: Pair) -> None:
        if pair.is_possible and (other := group.setdefault(self._order(pair), pair)) is not pair:
            other.merge(pair)

    def catch_up(
        self, pairs: list[Pair], pace: Pace = "freely", stops: Callable[[Program], bool] = lambda _: False
    ) -> list[Pair]:
        """Along every path, to a call, a trap or a return, unless it stops before."""
        waiting: dict[Order, Pair] = {}
        arrived: dict[Order, Pair] = {}
        rounds: Counter[Block] = Counter()
        has_forked = False
        for pair in pairs:
            self._add(waiting, pair)
        while waiting:
            pair = waiting.pop(min(waiting))
            if stops(pair.program):
                self._add(arrived, pair)
                continue
            rounds[pair.program.block] += pair.program.is_at_new_round
            if rounds[pair.program.block] > (1 if has_forked else _MOST_ROUNDS):
                pair.claim_impossible("the IR may go round where the code does not")
                continue
            last = self._meaning.run(pair, pace)
            if _must_wait(pair, last):
                self._add(arrived, pair)
                continue
            edges = self._edges(pair, last)
            has_forked |= len(edges) > 1
            for index, (condition, target) in enumerate(edges):
                after = pair if index == len(edges) - 1 else pair.fork()
                if len(edges) > 1:
                    after.assume(condition)
                self._meaning.enter(after, target)
                self._add(waiting, after)
        return list(arrived.values())

    def reconcile(self, pairs: list[Pair]) -> list[Pair]:
        """Merges those at one place in the code whose IR can soon come to one place too."""
        if len(pairs) == 1:
            return pairs
        waiting: dict[Order, Pair] = {}
        for pair in pairs:
            self._add(waiting, self.follow_decisions(pair))
        stuck: dict[Order, Pair] = {}
        while len(waiting) > 1:
            pair = waiting.pop(min(waiting))
            after = self.step(pair)
            self._add(waiting if after else stuck, after or pair)
        for pair in waiting.values():
            self._add(stuck, pair)
        return list(stuck.values())

    def follow_decisions(self, pair: Pair) -> Pair:
        """Up to the last branch that answers one of the machine's."""
        ahead, looked = pair, 0
        while ahead.decisions and looked < _FARTHEST_LOOK and ahead.is_possible:
            known = len(ahead.decisions)
            after = self.step(ahead.fork() if ahead is pair else ahead)
            if after is None:
                break
            ahead, looked = after, looked + 1
            if len(ahead.decisions) < known or not ahead.is_possible:
                pair, looked = ahead, 0
        return pair

    def step(self, pair: Pair, pace: Pace = "behind") -> Pair | None:
        """To the end of the block, or from there into the next; None if the IR must wait for the machine."""
        program = pair.program
        if program.is_at_new_round:
            return None
        start = program.index
        last = self._meaning.run(pair, pace)
        if program.index > start:
            return pair
        if _must_wait(pair, last) or last.opcode == "unreachable":
            return None
        edges = self._edges(pair, last)
        if len(edges) > 1:
            end = self._context.source.end_of_detour(program.block)
            return end and self._detour(pair, end)
        if edges:
            self._meaning.enter(pair, edges[0][1])
        else:
            pair.path = self._forms.false
        return pair

    def _detour(self, pair: Pair, end: Block) -> Pair | None:
        """The machine may have made selects of these branches."""
        edges = pair.program.edges
        arrived = self.catch_up([pair.fork()], "behind", lambda program: program.block is end and program.edges > edges)
        return arrived[0] if len(arrived) == 1 and arrived[0].program.block is end else None

    def _edges(self, pair: Pair, last: Instruction) -> list[Edge]:
        """All but those that the path rules out."""
        forms, judge = self._forms, self._context.judge
        if last.opcode not in ("br", "switch", "unreachable"):
            raise OutOfScope(f"an instruction is out of scope: {last.opcode}")
        if not last.operands or not pair.is_possible:
            return [(forms.true, target) for target in last.targets if pair.is_possible]
        tested = self._meaning.certain(pair, last.operands[0])
        if last.opcode == "br":
            edges = [(tested, last.targets[0]), (forms.negate(tested), last.targets[1])]
        else:
            edges = self._cases(tested, last)
        possible = [edge for edge in edges if forms.implies(pair.path, edge[0])][:1]
        if possible:
            atoms = atoms_of(possible[0][0]) if last.opcode == "br" else []
            answered = [each for each in pair.decisions if each.operands[0] in atoms]
        else:
            possible = self._possible_cases(pair, tested, last, edges) if len(edges) > 3 else edges
            possible = [edge for edge in possible if not judge.rules_out(edge[0], pair.path)]
            answered = [each for each in pair.decisions if each.leaves & tested.leaves][:1]
        if last.opcode == "switch":
            answered = [each for each in pair.decisions if each.leaves & tested.leaves]
        if len(possible) == 1:
            pair.decisions = tuple(each for each in pair.decisions if each not in answered)
        return possible

    def _cases(self, tested: Node, switch: Instruction) -> list[Edge]:
        forms, default = self._forms, switch.targets[0]
        conditions: dict[Block, Node] = {}
        for case, target in zip(switch.operands[1:], switch.targets[1:], strict=True):
            if target is not default:
                is_case = forms.equal(tested, forms.constant(case.number, tested.bits))
                conditions[target] = forms.either(conditions.get(target, forms.false), is_case)
        conditions[default] = forms.negate(reduce(forms.either, conditions.values(), forms.false))
        return [(condition, target) for target, condition in conditions.items()]

    def _possible_cases(self, pair: Pair, tested: Node, switch: Instruction, edges: list[Edge]) -> list[Edge]:
        """Asks for one example after another, rather than about each case."""
        forms, judge = self._forms, self._context.judge
        targets = {case.number: target for case, target in zip(switch.operands[1:], switch.targets[1:], strict=True)}
        unseen = {target: condition for condition, target in edges}
        found, rest = [], forms.true
        while not judge.rules_out(rest, pair.path):
            value = judge.example(tested, forms.both(pair.path, rest))
            target = None if value is None else targets.get(value, switch.targets[0])
            if target is None or target not in unseen:
                return edges
            found.append((unseen.pop(target), target))
            rest = forms.select(found[-1][0], forms.false, rest)
        return found
