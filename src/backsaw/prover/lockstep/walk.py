"""Runs the machine code along every path, and cuts its loops by induction.

Every cycle of the code passes a loop's head, and the IR must take at least one edge between two visits. So the code
goes on for ever only if the IR does, and it ends only if the IR does.
"""

from __future__ import annotations

from functools import partial

from backsaw.ir.code import Block
from backsaw.prover.lockstep.atomics import SharingMachine
from backsaw.prover.lockstep.invariants import Invariant
from backsaw.prover.lockstep.machine import Machine
from backsaw.prover.lockstep.pair import Pair
from backsaw.prover.lockstep.program import Program
from backsaw.prover.lockstep.stepping import Stepper
from backsaw.prover.lockstep.tables import take_route
from backsaw.prover.witness import Cut

Position = tuple[Block, int]


def _is_at(position: Position | None, program: Program) -> bool:
    return program.position == position if position else program.is_at_new_round


class Walk:
    def __init__(self, stepper: Stepper, cuts: dict[int, Cut]) -> None:
        self._stepper = stepper
        self._steering = stepper.steering
        self._atomics = stepper.atomics
        self._cuts = cuts
        self._invariants: dict[tuple[int, Position], Invariant] = {}
        self._positions: dict[int, Position] = {}  # of the IR at a head, if it is known; else its next header serves
        for offset, cut in cuts.items():
            for block in stepper.context.source.body.blocks[cut.block : cut.block + 1]:
                phis = sum(each.opcode == "phi" for each in block.instructions)
                self._positions[stepper.code.start + offset] = (block, phis)

    def run(self) -> None:
        self._region([self._stepper.calls.enter(SharingMachine if self._atomics else Machine)], None)

    def _region(self, pairs: list[Pair], head: int | None) -> list[Pair]:
        """Runs until each path ends, leaves the loop or comes back to its head."""
        graph, stopped = self._stepper.graph, []
        waiting: dict[int, list[Pair]] = {}
        while True:
            for pair in pairs:
                pc = pair.machine.pc
                if head is None or (pc != head and pc in graph.loops[head]):
                    waiting.setdefault(pc, []).extend([pair] * pair.is_possible)
                else:
                    pairs += take_route(pair)
                    stopped += [pair] * pair.is_possible
            if not waiting:
                return stopped
            pc = min(waiting, key=graph.ranks.__getitem__)
            onward = [rest for pair in waiting[pc] for rest in take_route(pair)]
            group = [pair for pair in waiting.pop(pc) if pair.is_possible]
            if pc in graph.loops:
                pairs = [after for entry in self._at_head(group, pc) for after in self._loop(entry)]
            else:
                is_amid_conditions = pc not in graph.joins and self._stepper.code.at(pc).predicate and len(group) == 2
                group = group if is_amid_conditions else self._steering.reconcile(group)
                pairs = [after for pair in group for after in self._stepper.block(pair)]
            pairs += onward

    def _at_head(self, pairs: list[Pair], pc: int) -> list[Pair]:
        """With the IR at the start of its own loop."""
        if self._atomics and self._stepper.graph.starts_with_link(pc) and (arrived := self._atomics.at_retry(pairs)):
            self._positions[pc] = arrived[0].program.position
            return arrived
        position = self._positions.get(pc)
        arrived = self._steering.catch_up(pairs, "freely", partial(_is_at, position))
        for pair in arrived:
            pair.machine.forget_fences()
        return arrived

    def _loop(self, entry: Pair, earlier: tuple[Position, ...] = ()) -> list[Pair]:
        """The paths that leave it, after any number of rounds."""
        context, pc, position = self._stepper.context, entry.machine.pc, entry.program.position
        where = f"at the loop at {pc - self._stepper.code.start:#x}"
        cut = self._cuts.get(pc - self._stepper.code.start)
        invariant = self._invariants.setdefault((pc, position), Invariant(context, cut.holdings if cut else ()))
        entry.program.is_at_new_round, entry.decisions = False, ()
        stand_ins = -1
        while True:
            if stand_ins < len(invariant.stand_ins):
                stand_ins = len(invariant.stand_ins)
                invariant.prepare(entry)
                start = invariant.values_of(entry, invariant.slots_of(entry))
            rounds = context.forms.term(context.forms.unknown("rounds", 64))
            with context.claims.held() as claims:
                head = invariant.assumed(entry, start, rounds)
                if invariant.changes_memory:
                    head.settle(where)
                stopped = self._region(self._stepper.block(head.fork()), pc)
                returning = [pair for pair in stopped if pair.machine.pc == pc]
                if pc not in self._positions and (other := self._better_position(returning, position)):
                    self._positions[pc] = other
                    break
                known = len(claims)
                again, onward = self._come_round(returning, head, earlier, where)
                if again and invariant.revises_bounds(again, rounds, len(claims) > known):
                    continue
                invariant.carried = self._stepper.graph.carried_by(pc)
                if again and not invariant.is_kept(entry, start, head, again, rounds):
                    continue
                if again and invariant.changes_memory:
                    again.settle(where)
                elif again:
                    again.settle_accesses(where)
            for check, complaint in claims:
                context.claims.make(check, complaint)
            leaving = [pair for pair in stopped if pair.machine.pc != pc]
            return leaving + [after for pair in onward for after in self._loop(pair, (*earlier, position))]
        return [after for each in self._at_head([entry], pc) for after in self._loop(each)]

    def _better_position(self, returning: list[Pair], position: Position) -> Position | None:
        """The code may have run the header's test before it comes round, or have one head for two loops."""
        ranks = self._stepper.context.source.ranks
        for pair in self._steering.catch_up([each.fork() for each in returning], stops=lambda at: at.is_at_new_round):
            if not pair.program.is_at_new_round:
                continue
            if pair.program.position == position and pair.decisions:
                pair.program.is_at_new_round = False
                pair = self._steering.follow_decisions(pair)
            if ranks[pair.program.block] > ranks[position[0]]:
                return pair.program.position
        return None

    def _come_round(
        self, returning: list[Pair], head: Pair, earlier: tuple[Position, ...], where: str
    ) -> tuple[Pair | None, list[Pair]]:
        """What starts another round, and what starts a loop of its own: the code may share a retry loop among two."""
        position, edges, atomics = head.program.position, head.program.edges, self._atomics
        again: Pair | None = None
        onward = []
        if atomics:
            atomics.try_again(head, returning)
        for pair in self._steering.catch_up(returning, stops=lambda at: at.position == position and at.edges > edges):
            if pair.program.position == position and pair.program.edges > edges:
                if atomics:
                    atomics.check_fences(head, pair)
                if again:
                    again.merge(pair)
                again = again or pair
            elif atomics and pair.program.position not in (*earlier, position) and atomics.may_retry(pair):
                onward.append(pair)
            else:
                pair.claim_impossible(f"the IR may not go round: {where}")
        return again, onward
