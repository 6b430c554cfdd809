"""Proves one function, trying again with whatever an attempt has learnt."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy

from backsaw.prover.flow import Code
from backsaw.prover.lockstep.atomics import Atomics, SharingMeaning
from backsaw.prover.lockstep.calls import Calls
from backsaw.prover.lockstep.constants import Constants
from backsaw.prover.lockstep.context import Context, Mismatch
from backsaw.prover.lockstep.frame import Frame
from backsaw.prover.lockstep.graph import Graph, Restart
from backsaw.prover.lockstep.meaning import Meaning
from backsaw.prover.lockstep.source import Source
from backsaw.prover.lockstep.steering import Steering
from backsaw.prover.lockstep.stepping import Stepper
from backsaw.prover.lockstep.walk import Walk
from backsaw.prover.normal.forms import Forms
from backsaw.prover.normal.judge import Judge
from backsaw.prover.results import Undecided
from backsaw.prover.task import Task
from backsaw.prover.witness import Witness

_ONE_QUESTION = 0.2  # of the budget; an answer that takes longer is hardly ever a proof
_DEEPEST = 10_000  # calls of Python functions, which follow the depth of nodes


class Proof:
    def __init__(self, task: Task, code: Code, constants: Constants, witness: Witness | None) -> None:
        self._constants = constants
        self._task = task
        self._code = code
        self._isa = code.isa
        self._forms = Forms(code.image, task.budget)
        self._judge = Judge(self._forms, min(task.seconds, task.budget.seconds * _ONE_QUESTION))
        self._source = Source(task, witness.homes if witness else ())
        self._witness = witness
        self._graph = Graph(code, self._final_callees())

    def _final_callees(self) -> set[int]:
        """The addresses of those after which the IR never goes on."""
        returns: dict[str, bool] = {}
        for block in self._source.body.reachable:
            for each, following in zip(block.instructions, block.instructions[1:], strict=False):
                if each.call:
                    name = each.operands[0].name
                    returns[name] = returns.get(name, False) or following.opcode != "unreachable"
        symbols = self._code.image.symbols
        return {symbols[name].address for name, does in returns.items() if not does and name and name in symbols}

    def prove(self) -> None:
        """Raises `Undecided` if it cannot."""
        with _deep_recursion():
            offsets = self._witness.homes if self._witness else self._scout() if self._source.allocas else {}
            self._prove_with(offsets)
            usual = self._isa.convention.stack_alignment
            wanted = {self._source.alignment_of(alloca) for alloca in self._source.allocas if alloca in offsets}
            for align in sorted(each for each in wanted if each > usual):
                self._prove_shifted(offsets, align // 2, max(wanted))

    def _prove_with(self, offsets: dict[int, int]) -> None:
        try:
            self._walk(self._context(offsets), False)
        except Mismatch:
            if not re.search(r"\b(nsw|nuw|exact)\b", self._task.text):
                raise
            self._walk(self._context(offsets), True)

    def _prove_shifted(self, offsets: dict[int, int], shift: int, align: int) -> None:
        """A home may be aligned by luck. If the code realigns its stack, the homes stay or move by a whole step."""
        self._isa = copy(self._code.isa)
        self._isa.stack_shift = shift
        for step in (0, align):
            with suppress(Undecided):
                return self._prove_with({alloca: offset - shift + step for alloca, offset in offsets.items()})
        self._prove_with(self._scout())

    def _scout(self) -> dict[int, int]:
        """A run that claims nothing shows where the code keeps the allocas."""
        context = self._context({})
        context.frame.is_looking = True
        with context.claims.held():
            self._walk(context, False)
        return context.frame.offsets

    def _context(self, offsets: dict[int, int]) -> Context:
        frame = Frame(self._source, self._isa, self._forms, offsets)
        return Context(self._isa, self._source, self._constants, frame, self._forms, self._judge)

    def _walk(self, context: Context, heeds_overflow: bool) -> None:
        kind = SharingMeaning if self._source.has_atomics else Meaning
        meaning = kind(context, self._task.has_undef, heeds_overflow)
        steering = Steering(context, meaning)
        atomics = Atomics(meaning, steering) if isinstance(meaning, SharingMeaning) else None
        calls = Calls(context, meaning, steering, self._task.function, self._code.start)
        stepper = Stepper(context, self._code, self._graph, steering, calls, atomics)
        cuts = self._witness.cuts if self._witness else {}
        while True:
            with suppress(Restart):
                return Walk(stepper, cuts).run()


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _DEEPEST))
    try:
        yield
    except RecursionError:
        raise Undecided("a value is too deeply nested") from None
    finally:
        sys.setrecursionlimit(limit)
