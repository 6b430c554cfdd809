"""Runs a block of the machine code, and follows its jumps, calls and returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from backsaw.prover.evaluator import intrinsic_of
from backsaw.prover.events import Instruction
from backsaw.prover.flow import Code
from backsaw.prover.lockstep.atomics import Atomics
from backsaw.prover.lockstep.calls import Calls
from backsaw.prover.lockstep.context import Context
from backsaw.prover.lockstep.graph import Graph
from backsaw.prover.lockstep.meaning import TRAPS
from backsaw.prover.lockstep.pair import Pair
from backsaw.prover.lockstep.steering import Steering
from backsaw.prover.lockstep.tables import routes_through_table
from backsaw.prover.normal.logic import Node
from backsaw.prover.results import Undecided
from backsaw.prover.state import Fault
from backsaw.prover.task import OutOfTime
from backsaw.prover.terms import Term


@dataclass(frozen=True)
class Stepper:
    context: Context
    code: Code
    graph: Graph
    steering: Steering
    calls: Calls
    atomics: Atomics | None

    def block(self, pair: Pair) -> list[Pair]:
        """Up to a branch, or to where paths meet."""
        machine = pair.machine
        while True:
            instruction = self.code.at(machine.pc)
            following = self._step(pair, instruction)
            if following != [pair] or instruction.branches or machine.pc in self.graph.joins:
                return following

    def _split(self, pair: Pair, condition: Node) -> tuple[Pair | None, Pair | None]:
        """Where it holds, and where it does not."""
        forms = self.context.forms
        holds = forms.both(pair.path, condition)
        if holds is pair.path or holds is forms.false:
            return (pair, None) if holds is pair.path else (None, pair)
        pair.decisions += (condition,)
        other = pair.fork(forms.negate(condition))
        pair.path = holds
        return pair, other

    def _step(self, pair: Pair, instruction: Instruction) -> list[Pair]:
        running: Pair | None = pair
        following = []
        if instruction.predicate:
            running, skipping = self._split(pair, self.context.forms.of(instruction.predicate(pair.machine)))
            following += self._go(skipping, instruction, instruction.next)
        if running is None:
            return following
        if instruction.traps:
            self._trap(running)
            return following
        return following + [after for each in self._perform(running, instruction) for after in self._follow(each)]

    def _perform(self, pair: Pair, instruction: Instruction) -> list[Pair]:
        pair.machine.jumps = []
        try:
            if self.atomics:
                return self.atomics.perform(pair, instruction)
            pair.machine.perform_with_slot(instruction)
        except OutOfTime:
            raise
        except (Fault, Undecided) as error:
            if self.atomics:  # the pair may have forked
                raise Undecided(str(error)) from None
            self._stop(pair, str(error))
            return []
        return [pair]

    def _follow(self, pair: Pair) -> list[Pair]:
        machine, instruction, following = pair.machine, pair.machine.instruction, []
        self.graph.uses[instruction.address] = (machine.sources, machine.written)
        running: Pair | None = pair
        for taken, target in machine.jumps:
            if running:
                jumping, running = self._split(running, self.context.forms.of(taken))
                following += self._jump(jumping, instruction, target) if jumping else []
        return following + self._go(running, instruction, instruction.next)

    def _go(self, pair: Pair | None, source: Instruction, address: int) -> list[Pair]:
        if pair is None:
            return []
        if address not in self.code.span:
            self._stop(pair, "control leaves the function")
            return []
        if complaint := self.context.isa.bad_landing(self.code.image, source, address):
            self._stop(pair, complaint)
            return []
        self.graph.expect(source.address, [address])
        pair.machine.pc = address
        return [pair]

    def _stop(self, pair: Pair, reason: str) -> None:
        """The machine cannot go on, which is harmless only if the IR has no meaning here."""
        for each in self.steering.catch_up([pair], stops=lambda program: program.is_at_new_round):
            each.claim_impossible(reason)

    def _trap(self, pair: Pair) -> None:
        for each in self.steering.catch_up([pair], stops=lambda program: program.is_at_new_round):
            if intrinsic_of(each.program.next) in TRAPS and not each.program.is_at_new_round:
                each.settle("at a trap")
            else:
                each.claim_impossible("the code may trap")

    def _routes(self, pair: Pair, target: Node) -> dict[int, Node] | None:
        if routes := routes_through_table(pair, target, self.code.span, self.graph.tables):
            return routes
        # The code need not check the bounds of a switch whose default is unreachable.
        edges, forms = pair.program.edges, self.context.forms
        ahead = self.steering.catch_up([pair.fork()], stops=lambda at: at.has_switched and at.edges > edges)
        defined = [each.path for each in ahead if each.program.next.opcode != "unreachable"]
        pair.assume(reduce(forms.either, defined, forms.false))
        return routes_through_table(pair, target, self.code.span, self.graph.tables)

    def _jump(self, pair: Pair, instruction: Instruction, target: Term) -> list[Pair]:
        isa, forms, machine = self.context.isa, self.context.forms, pair.machine
        if instruction.is_call:
            link = forms.constant(isa.link_value(instruction.next), isa.bits)
            pair.claim_same(link, forms.of(machine.values[isa.link_register]), "a call may not come back")
            returned = self.calls.call(pair, isa.callee(machine, target), False)
            return [after for each in returned for after in self._go(each, instruction, instruction.next)]
        destination = isa.destination(machine, target)
        address = forms.given(forms.of(destination), pair.path)
        if address.is_constant and address.number in self.code.span:
            return self._go(pair, instruction, address.number)
        if self.context.judge.look_alike(address, forms.of(isa.return_address)):
            self.calls.check_restored(pair, "at a return", destination, isa.return_address)
            self.calls.finish(pair)
            return []
        routes = self._routes(pair, address) if self.context.source.has_switch else None
        if not routes:
            self.calls.tail_call(pair, isa.callee(machine, target))
            return []
        self.graph.expect(instruction.address, list(routes))
        isa.after_table_jump(machine)
        if not all(self._go(pair.fork(), instruction, each) for each in routes):
            raise Undecided("a jump table leads to a bad place")
        pair.routes = sorted(routes.items(), key=lambda route: self.graph.ranks[route[0]])
        pair.machine.pc = pair.routes[0][0]
        return [pair]
