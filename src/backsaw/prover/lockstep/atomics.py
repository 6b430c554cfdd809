"""Atomic and volatile operations, and fences, among calls and loops.

An operation opens when the machine makes its first access for it. Memory must agree then, and is unknown afterwards, as
at a call. The machine's accesses and fences are gathered until it does something else that others can see. Then the IR
carries the operation out, with the value that the machine read, and `Atomicity` says what must hold.
"""

from __future__ import annotations

from itertools import takewhile
from typing import Literal

from backsaw.ir import code
from backsaw.ir.code import Instruction as Step
from backsaw.prover import mappings, operations
from backsaw.prover.atomicity import Atomicity, covers, is_paired, lane_shift, order_of
from backsaw.prover.evaluator import Datum, Scalar
from backsaw.prover.events import NO_ORDER, Access, Event, Fence, Instruction, Order
from backsaw.prover.lockstep.machine import Machine
from backsaw.prover.lockstep.meaning import Meaning, Pace
from backsaw.prover.lockstep.pair import Pair
from backsaw.prover.lockstep.source import is_ordered
from backsaw.prover.lockstep.steering import Steering
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.spec import Atomic
from backsaw.prover.state import State
from backsaw.prover.terms import FALSE, Term, all_of, constant

_WHERE = "at an atomic or volatile operation"


class Unannounced(Exception):
    """The instruction under way reaches shared memory, and it has not been settled for what."""

    def __init__(self, address: Term, opcode: Literal["load", "store", "atomic"]) -> None:
        self.address = address
        self.opcode = opcode


class SharingMachine(Machine):
    """`events` has the fences since the last access, and what has been done for the open operation."""

    operation: Step | None = None
    purpose: Literal["unknown", "plain", "operation"] = "unknown"  # of the accesses of the instruction under way

    @property
    def unfinished(self) -> tuple[object, ...]:
        return self.events

    def merge_with(self, other: Machine, is_mine: Term) -> None:
        super().merge_with(other, is_mine)
        self.window = max(self.window, other.window, key=len)
        self.dependent &= other.dependent
        self.has_branched_on_read &= other.has_branched_on_read

    def perform(self, instruction: Instruction) -> None:
        self.has_accessed = False
        super().perform(instruction)
        self.follow_dependence(instruction)
        limits = self.context.isa.limits
        if instruction.role == "load-linked":
            self.window = (instruction,)
        elif self.window:
            self.window += (instruction,)
            intrudes = self.has_accessed or instruction.role == "fence" or instruction.is_call
            self.intruder = (instruction, "") if intrudes or limits.forbids(instruction) else self.intruder
        if instruction.role == "store-conditional":
            if self.intruder or limits.objection(self.window):
                raise Undecided("a store-conditional may never succeed")
            self.window = self.window if limits.cover_retry and not self.succeeds else ()

    def _is_for_operation(self, address: Term, size: int, opcode: Literal["load", "store", "atomic"]) -> bool:
        self.has_accessed = True
        start = self.context.forms.of(address)
        if self.is_own(start, size) or (start.is_constant and self.setting.image.holds(start.number)):
            return False
        if self.purpose == "unknown":
            raise Unannounced(address, opcode)
        return self.purpose == "operation"

    def load(self, address: Term, size: int, acquire: bool = False, release: bool = False) -> Term:
        if self._is_for_operation(address, size, "load"):
            return self._read_shared(address, size, acquire, release)
        return super().load(address, size)

    def store(self, address: Term, value: Term, release: bool = False) -> None:
        if self._is_for_operation(address, value.bits // 8, "store"):
            self.events += (Access(self.instruction, address, value.bits // 8, new=value, release=release),)
        else:
            super().store(address, value)

    def fresh_read(self, address: Term, size: int) -> Term:
        if not self._is_for_operation(address, size, "atomic"):
            raise Undecided("an atomic instruction works on the stack")
        self.dependent, self.has_branched_on_read = frozenset({"memory"}), False
        self.sources.add("memory")
        return self.unpredictable(8 * size, "read")

    def fence(self, order: Order) -> None:
        State.fence(self, order)

    def close(self, fences: tuple[Event, ...]) -> None:
        self.events, self.operation, self.link, self.window, self.intruder = fences, None, None, (), None
        self.dependent, self.has_branched_on_read = frozenset(), False

    def forget_fences(self) -> None:
        if self.operation:
            raise Undecided("an atomic operation is under way at a call or a loop's head")
        self.close(())


def _machine(pair: Pair) -> SharingMachine:
    assert isinstance(pair.machine, SharingMachine)
    return pair.machine


def _fences(events: tuple[Event, ...]) -> tuple[Fence, ...]:
    """Those before the first access."""
    return tuple(each for each in takewhile(lambda each: isinstance(each, Fence), events) if isinstance(each, Fence))


def _ordering(step: Step, ordering: int) -> int:
    return min(ordering, code.MONOTONIC) if step.flags & code.SINGLE_THREAD else ordering


def _pointer_index(step: Step) -> int:
    return int(step.opcode == "store")


class SharingMeaning(Meaning):
    def ordered(self, pair: Pair, instruction: Step, pace: Pace) -> Datum | None:
        machine = _machine(pair)
        if pace == "behind":
            return None
        if instruction.opcode == "fence" and not machine.operation:
            wanted = mappings.FENCES.get(_ordering(instruction, instruction.ordering), NO_ORDER)
            if not order_of(list(_fences(machine.events))) >= wanted:
                return None
            pair.settle("at a fence")
            return ()
        if machine.operation is not instruction:
            return None
        atomic, result = self.operation(pair, instruction)
        check = Atomicity(self._context.isa, machine.events)
        check.check_operation(atomic, [at for at, each in enumerate(machine.events) if isinstance(each, Access)])
        for claim in check.claims:
            pair.claim_never(self._forms.of(~claim.holds), f"{claim.message}: {_WHERE}")
        machine.close(tuple(each for each in _fences(machine.events[::-1])[::-1] if not each.is_dependency))
        return result

    def operation(self, pair: Pair, step: Step) -> tuple[Atomic, Datum]:
        """As the machine's accesses so far have it turn out."""
        accesses, operands, pointer = pair.machine.accesses, step.operands, step.operands[_pointer_index(step)]
        (bits,) = self.widths(step.type if step.opcode == "load" else operands[1 - _pointer_index(step)].type)
        address, size = self._forms.term(self.certain(pair, pointer)), bits // 8
        if bits % 8 or size & size - 1 or 0 < step.align < size or not accesses:
            raise Undecided("an atomic or volatile access is not of one aligned unit")
        pair.assume(self._forms.of((address & size - 1).eq(0)))
        decisive = next((each for each in accesses if each.new), next(each for each in accesses[::-1] if not each.link))
        if decisive.size > size and self._may_lie_anywhere(step, decisive.size):
            raise Undecided("the lane of a global depends on where it is linked")
        old = constant(0, bits)
        if decisive.old and decisive.size >= size:
            old = (decisive.old >> lane_shift(self._context.isa, decisive, address, size)).zext(bits)
        ordering = _ordering(step, step.ordering)
        if step.opcode == "load":
            return Atomic("load", ordering, address, size, old, Scalar(old)), (Scalar(old),)
        if step.opcode == "store":
            return Atomic("store", ordering, address, size, old, self.scalar(pair, operands[0])), ()
        if step.opcode == "atomicrmw" and step.variant in operations.UPDATES:
            operand, poison = self.scalar(pair, operands[1])
            new = Scalar(operations.UPDATES[step.variant](old, operand), poison)
            return Atomic("update", ordering, address, size, old, new), (Scalar(old),)
        if step.opcode != "cmpxchg":
            raise OutOfScope(f"an instruction is out of scope: atomicrmw {step.variant}")
        is_spurious = bool(step.flags & code.WEAK) and accesses[-1].failed
        succeeds = FALSE if is_spurious else old.eq(self._forms.term(self.certain(pair, operands[1])))
        new, on_failure = self.scalar(pair, operands[2]), _ordering(step, step.failure_ordering)
        exchange = Atomic("exchange", ordering, address, size, old, new, succeeds, on_failure)
        return exchange, (Scalar(old), Scalar(succeeds))

    def _may_lie_anywhere(self, step: Step, word: int) -> bool:
        target = self._context.source.object_of(step.operands[_pointer_index(step)])
        named = self.module.globals[str(target.key)] if target and target.kind == "variable" else None
        return named is not None and max(named.align, self.layout.align_of(named.type)) < word


class Atomics:
    def __init__(self, meaning: SharingMeaning, steering: Steering) -> None:
        self._meaning = meaning
        self._steering = steering

    def perform(self, pair: Pair, instruction: Instruction) -> list[Pair]:
        """One that may fail gives two pairs."""
        forms, cases = pair.context.forms, [pair]
        if instruction.role in ("store-conditional", "compare-and-swap"):
            succeeds = forms.unknown("succeeds", 1)
            cases = [pair.fork(succeeds), pair.fork(forms.negate(succeeds))]
        done: list[Pair] = []
        for case in cases:
            case.machine.succeeds, case.machine.jumps, _machine(case).purpose = case is cases[0], [], "unknown"
            before = case.fork()
            try:
                case.machine.perform_with_slot(instruction)
                done.append(case)
            except Unannounced as access:
                for each in self._announce(before, instruction, access):
                    each.machine.jumps = []
                    each.machine.perform_with_slot(instruction)
                    done.append(each)
        for each in done:
            each.assume(forms.of(all_of(each.machine.path)))  # what a compare-and-swap found
            each.machine.path = ()
        return done

    def _announce(self, pair: Pair, instruction: Instruction, access: Unannounced) -> list[Pair]:
        if access.opcode == "atomic":
            return [each for each in self._steering.catch_up([pair]) if self._open(each)]
        if _machine(pair).operation:
            self._meaning.run(pair, "closing")
        ahead = pair.fork()
        while (after := self._steering.step(ahead, "closing")) is not None and after.is_possible:
            ahead = after
        if ahead.is_possible and self._is_made_by(ahead, access):
            return [ahead] * self._open(ahead)
        # Unless the IR has passed a fence, it had better stay behind.
        pair = pair if ahead.machine.memory is pair.machine.memory else ahead
        pair.machine.forget_fences()
        _machine(pair).purpose = "plain"
        return [pair] if pair.is_possible else []

    def _is_made_by(self, pair: Pair, access: Unannounced) -> bool:
        step, forms = pair.program.next, pair.context.forms
        if step.opcode != access.opcode or not is_ordered(step):
            return False
        if pair.program.is_at_new_round:
            return False
        wanted = forms.of(self._meaning.scalar(pair, step.operands[_pointer_index(step)]).term)
        return pair.context.judge.built_alike(wanted, forms.of(access.address), pair.path)

    def _open(self, pair: Pair) -> bool:
        step, machine = pair.program.next, _machine(pair)
        if not is_ordered(step) or step.opcode == "fence" or machine.operation:
            pair.claim_impossible("an atomic instruction matches no operation of the IR")
            return False
        pair.settle(_WHERE)
        machine.operation, machine.purpose = step, "operation"
        return True

    def at_retry(self, pairs: list[Pair]) -> list[Pair] | None:
        """With the IR at the operation that the machine's loop may have to try again; None if there is no such."""
        arrived = self._steering.catch_up([pair.fork() for pair in pairs], stops=lambda at: at.is_at_new_round)
        if any(pair.program.is_at_new_round for pair in arrived):  # that loop may be what retries a weak one
            arrived = self._steering.catch_up(arrived)
            if any(pair.program.next.flags & code.WEAK for pair in arrived):
                return None
        return arrived if all(map(self.may_retry, arrived)) else None

    def may_retry(self, pair: Pair) -> bool:
        return pair.program.next.opcode in ("atomicrmw", "cmpxchg") and not _machine(pair).operation

    def try_again(self, head: Pair, returning: list[Pair]) -> None:
        """A round whose store-conditional failed has done nothing, and yet counts as progress."""
        for pair in returning:
            if _machine(pair).operation is head.program.next and pair.machine.accesses[-1].failed:
                self._withdraw(pair)

    def _withdraw(self, pair: Pair) -> None:
        machine = _machine(pair)
        assert machine.operation
        atomic, _ = self._meaning.operation(pair, machine.operation)
        is_harmless = all_of(covers(each, atomic) & is_paired(each) & (not each.new) for each in machine.accesses)
        pair.claim_never(pair.context.forms.of(~is_harmless), f"a round that is retried has an effect: {_WHERE}")
        if machine.intruder or len(machine.window) > pair.context.isa.limits.instructions:
            pair.claim_impossible("a store-conditional may never succeed")
        machine.close(_fences(machine.events))
        pair.program.edges += 1

    def check_fences(self, head: Pair, again: Pair) -> None:
        """Those before the head count for every round."""
        before, now = (order_of(list(_fences(pair.machine.events))) for pair in (head, again))
        if not now >= before:
            again.claim_impossible(f"a fence comes only before a loop's first round: {_WHERE}")
        again.machine.forget_fences()
