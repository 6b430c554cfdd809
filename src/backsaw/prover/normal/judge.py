"""Decides what identity leaves open, by the cheapest means that will do.

    structure   like operations on equal operands; choices split by the path
    frontier    the solver, with all that two nodes share taken for unknowns
    shallow     the solver, with loads, products and functions taken for unknowns, and the conditions that bear on them
    whole       the solver, with everything

Each may fail to see that a claim holds, and none accepts one that does not.
"""

from __future__ import annotations

import heapq
import time
from collections.abc import Callable
from typing import Any

import bitwuzla

from backsaw.prover.normal.forms import Forms
from backsaw.prover.normal.logic import LEAVES, Node
from backsaw.prover.normal.samples import Sample
from backsaw.prover.normal.smt import Encoding
from backsaw.prover.task import NoAnswer

_QUICK_SECONDS = 0.3
_MOST_STEPS = 300  # of comparing structures
_UNORDERED = ("add", "mul", "and", "or", "xor", "apply")
_TRANSPARENT = ("concat", "extract", "fill", "scale", "if")


class Judge:
    def __init__(self, forms: Forms, seconds: float) -> None:
        self._forms = forms
        self._seconds = seconds  # for one question
        self._manager: Any = bitwuzla.TermManager()
        self._shallow = self._encoding(lambda node: node.op in LEAVES)
        self._whole = self._encoding(lambda node: False)
        self._samples = [
            Sample(seed, forms.is_little_endian, most) for seed, most in enumerate((-1, -1, 0x7F, 0x7F, 3, 0))
        ]
        self._erratic = [Sample(seed, forms.is_little_endian, is_erratic=True) for seed in range(4)]
        self._impossible: dict[Node, bool] = {}
        self._compared: dict[tuple[Node, Node, Node, bool], bool] = {}
        self._always: set[tuple[Node, Node]] = set()  # equal on any path
        self._is_hasty = False
        self._steps = 0

    def _encoding(self, hides: Callable[[Node], bool]) -> Encoding:
        return Encoding(self._manager, self._forms, hides)

    def _solve(self, encoding: Encoding, goal: list[Node], seconds: float, wanted: Node | None = None) -> int | None:
        answer = encoding.solve(goal, min(time.thread_time() + seconds, self._forms.budget.deadline), wanted)
        self._forms.budget.check()
        return answer

    def look_alike(self, a: Node, b: Node) -> bool:
        return 0 in self.likely_distances(a, b)

    def choose_alike(self, a: Node, b: Node) -> bool:
        """A stricter test, which fails for equal values that are chosen by different comparisons."""
        return all(sample.value(a) == sample.value(b) for sample in self._erratic)

    def likely_distances(self, start: Node, end: Node) -> set[int]:
        """For any inputs, and for small ones, where extensions and overflow do not matter."""
        found = [(sample.value(end) - sample.value(start)) % (1 << end.bits) for sample in self._samples[:4]]
        return {found[index] for index in (0, 2) if found[index] == found[index + 1]}

    def rules_out(self, condition: Node, path: Node) -> bool:
        forms = self._forms
        if forms.both(path, condition) is forms.false:
            return True
        goal = forms.both(forms.about(path, condition.leaves), condition)
        if goal not in self._impossible:
            is_met = any(sample.value(goal) for sample in self._samples)
            self._impossible[goal] = not is_met and self._solve(self._shallow, [goal], _QUICK_SECONDS) is False
        return self._impossible[goal]

    def example(self, wanted: Node, path: Node) -> int | None:
        """A value that the path seems to allow."""
        goal = self._forms.about(path, wanted.leaves)
        for sample in self._samples:
            if sample.value(goal):
                return sample.value(wanted)
        answer = self._solve(self._shallow, [goal], _QUICK_SECONDS, wanted)
        return None if answer is False else answer

    def surely_rules_out(self, condition: Node, path: Node, facts: Callable[[], list[Node]]) -> bool:
        if self.rules_out(condition, path):
            return True
        known = facts()
        near = [fact for fact in known if fact.leaves & condition.leaves]
        if near and self._solve(self._shallow, [path, condition, *near], _QUICK_SECONDS) is False:
            return True
        answer = self._solve(self._whole, [path, condition, *known], self._seconds)
        if answer is None:
            raise NoAnswer(f"the solver gave no answer in {self._seconds:g} s")
        return answer is False

    def differ(self, a: Node, b: Node) -> Node:
        """For the solver, so not in normal form."""
        forms = self._forms
        if not a.bits:
            anywhere = forms.unknown("address", forms.word)
            a, b = (forms.make("load", 8, (memory, anywhere)) for memory in (a, b))
        return forms.differ(a, b) if a.bits == 1 else forms.negate(forms.opaque("eq", 1, (a, b)))

    def same(self, a: Node, b: Node, path: Node) -> bool:
        self._steps, self._is_hasty = _MOST_STEPS, False
        return a is b or self._same(a, b, path)

    def plainly_same(self, a: Node, b: Node, path: Node) -> bool:
        """For a guess, which is mostly wrong. The solver is asked only about what looks alike."""
        return a is b or (self.look_alike(a, b) and self.built_alike(a, b, path))

    def built_alike(self, a: Node, b: Node, path: Node) -> bool:
        """Likewise, but they may differ off the path."""
        self._steps, self._is_hasty = _MOST_STEPS, True
        return self._same(a, b, path)

    def _same(self, a: Node, b: Node, path: Node) -> bool:
        forms = self._forms
        a, b = forms.given(a, path), forms.given(b, path)
        if a is b or path is forms.false or (a, b) in self._always:
            return True
        key = (a, b, path, self._is_hasty)
        if key not in self._compared:
            self._steps -= 1
            if self._steps < 0:
                return False
            is_settled = self._is_hasty and "choose" in (a.op, b.op)  # by its structure
            is_same = self._by_structure(a, b, path) or (not is_settled and self._by_solver(a, b, path))
            self._compared[key] = is_same
        return self._compared[key]

    def _by_structure(self, a: Node, b: Node, path: Node) -> bool:
        forms = self._forms
        if "choose" in (a.op, b.op):
            if a.op != "choose" or (b.op == "choose" and b.serial > a.serial):
                a, b = b, a
            condition, yes, no = a.operands
            cases = ((yes, condition), (no, forms.negate(condition)))
            return all(self._same(arm, b, forms.both(path, case)) for arm, case in cases)
        if (a.op, a.number, a.name, len(a.operands)) != (b.op, b.number, b.name, len(b.operands)) or a.op == "if":
            return False
        these, those = list(a.operands), list(b.operands)
        if a.op in _UNORDERED and (a.op != "apply" or a.name.startswith(("fadd", "fmul"))):
            for operand in a.operands:
                if operand in those:
                    these.remove(operand)
                    those.remove(operand)
            those = self._paired(these, those)
        pairs = [(x, y) for x, y in zip(these, those, strict=True) if x is not y]
        if any(x.bits != y.bits for x, y in pairs):
            return False
        if a.op not in ("load", "store", "apply") and len(pairs) > 1 and not all(self.look_alike(*p) for p in pairs):
            return False
        return all(self._same(x, y, path) for x, y in pairs[::-1])

    def _paired(self, these: list[Node], those: list[Node]) -> list[Node]:
        """`those`, each at the place of the one among `these` that it looks like."""
        paired = []
        for x in these:
            paired.append(next((y for y in those if len(those) > 1 and self.look_alike(x, y)), those[0]))
            those.remove(paired[-1])
        return paired

    def _by_solver(self, a: Node, b: Node, path: Node) -> bool:
        if not a.bits or (self._is_hasty and not self.look_alike(a, b)):
            return not self._is_hasty and self._is_impossible(path)
        differ = self.differ(a, b)
        if a.bits > 1 and self.look_alike(a, b):
            hidden = _frontier(a, b)
            encoding = self._encoding(lambda node: node in hidden or node.op in LEAVES)
            if self._solve(encoding, [differ], _QUICK_SECONDS) is False:
                self._always.add((a, b))
                return True
        return self.rules_out(differ, path) or (not self._is_hasty and self._is_impossible(path))

    def _is_impossible(self, path: Node) -> bool:
        """Whether its latest condition contradicts the others."""
        return bool(path.operands) and self.rules_out(self._forms.about(path, path.operands[0].leaves), path)


def _frontier(a: Node, b: Node) -> set[Node]:
    """The newest nodes that both are computed from."""
    users = {a: 1, b: 2}
    pending = sorted((-node.serial, node) for node in users)
    shared = set()
    while pending:
        node = heapq.heappop(pending)[1]
        if users[node] == 3 and node.op not in _TRANSPARENT and node.bits > 1:
            shared.add(node)
        elif node.op not in LEAVES:
            for operand in node.operands:
                if operand not in users:
                    heapq.heappush(pending, (-operand.serial, operand))
                users[operand] = users.get(operand, 0) | users[node]
    return shared
