"""Runs the IR on numbers, and writes the script.

Whatever the IR leaves open is taken for poison: undef, a frozen poison, a NaN, the result of fast arithmetic, and the
bits of an address that the code may choose. Poison is never compared, and a run that depends on it is cut short.
"""

from __future__ import annotations

from functools import partial

from backsaw.ir import types, values
from backsaw.ir.code import Block, Instruction
from backsaw.ir.module import Global
from backsaw.ir.types import Type
from backsaw.ir.values import Value
from backsaw.prover import floats
from backsaw.prover.annotations import Notes
from backsaw.prover.evaluator import DIVISIONS, WITHOUT_EFFECT, Datum, Evaluator, Scalar, intrinsic_of
from backsaw.prover.image import VARIABLES, Image
from backsaw.prover.lockstep.constants import Constants
from backsaw.prover.lockstep.machine import has_no_quotient
from backsaw.prover.passing import leaves_of
from backsaw.prover.promises import stays_in_range
from backsaw.prover.results import Undecided
from backsaw.prover.task import OutOfTime, Task
from backsaw.prover.terms import FALSE, TRUE, Term, constant, variable
from backsaw.prover.trial.accesses import Accesses
from backsaw.prover.trial.callees import Callees
from backsaw.prover.trial.contracts import Contracts
from backsaw.prover.trial.doubts import is_nan, keep, known_number, poisoned, require
from backsaw.prover.trial.inputs import Inputs
from backsaw.prover.trial.memory import Memory
from backsaw.prover.trial.script import Cue, Script

_MOST_STEPS, _MOST_IN_LONG_RUN = 600, 4000
_FAST = {"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"}
_ABSENT = VARIABLES + (1 << 23)  # where the globals lie that the object does not name
_OPEN = "open"  # the name of a pointer's value where it leaves its object


class Author(Evaluator[None]):
    def __init__(self, task: Task, image: Image, constants: Constants, contracts: Contracts, inputs: Inputs) -> None:
        super().__init__(task.module, task.layout)
        self._task = task
        self._image = image
        self._constants = constants
        self._contracts = contracts
        self._annotations = contracts.annotations
        self._inputs = inputs
        self.script = Script()
        self._memory = Memory(task, image, contracts, inputs, self.script)
        self._evaluate = partial(self.datum, None)
        self._accesses = Accesses(self._memory, self._evaluate)
        self._callees = Callees(self._memory, self._evaluate)
        self._locals: dict[int, Datum] = {}
        self._absent: dict[Global, int] = {}
        self._edges: set[tuple[int, int]] = set()

    def write(self) -> Script:
        try:
            self._enter()
            self._run()
        except OutOfTime:
            raise
        except Undecided:
            del self.script.cues[0 if "willreturn" in self._task.function.attributes else self._callees.secure :]
        self.script.route = hash((frozenset(self._edges), min(len(self.script.cues), 4), len(self._memory.notes)))
        return self.script

    def address_of(self, named: Global) -> Term:
        address = self._constants.address_of(named)
        if not address.is_constant and not named.defined and not named.constant:  # the code has no way to it
            address = constant(self._absent.setdefault(named, _ABSENT + 0x10000 * len(self._absent)), address.bits)
        if address.is_constant:
            self._memory.add_global(named, address.number)
        return address

    def local(self, scope: None, number: int) -> Datum:
        return self._locals[number]

    def undefined(self, scope: None, type: Type, bits: int) -> Scalar:
        return poisoned(bits)

    def frozen(self, scope: None, datum: Datum) -> Datum:
        return datum

    def datum(self, scope: None, value: Value) -> Datum:
        datum = super().datum(scope, value)
        is_cast = value.kind == values.EXPRESSION and not value.source_type
        return tuple(poisoned(each.term.bits) if is_cast or not each.term.is_constant else each for each in datum)

    def arithmetic(self, scope: None, op: str, flags: int, a: Scalar, b: Scalar) -> tuple[Term, Term]:
        if op in DIVISIONS:
            require(~(a.poison | b.poison | has_no_quotient(op, a.term, b.term)))
        return super().arithmetic(scope, op, flags, a, b)

    def stepped(self, scope: None, step: Instruction | None, base: Term, steps: list[tuple[Term, int]]) -> Term:
        address = super().stepped(scope, step, base, steps)
        things = [self._memory.thing_at(each.number) for each in (base, address)]
        is_unsigned = step is not None and "nuw" in self._annotations.words(step)
        is_inside = (
            things[0] is not None and things[0] == things[1] and stays_in_range(base, steps, is_unsigned) is TRUE
        )
        return address if is_inside or address is base else variable(_OPEN, base.bits)

    def _enter(self) -> None:
        inputs, memory = self._inputs, self._memory
        pointers: list[int] = []
        for number, (parameter, notes) in enumerate(zip(self._task.body.parameters, self._parameters, strict=False)):
            name = self._task.function.parameter_names[number] or f"%{number}"
            datum = inputs.datum(name, parameter.type, self.layout, notes)
            if parameter.type.kind == types.POINTER and not notes.keys() & {"noalias", "sret"}:
                if pointers and inputs.rng.random() < 0.25:
                    inputs.shown[name] = inputs.rng.choice(pointers) + inputs.rng.choice([0, 0, 8, 16, 64])
                    datum = (Scalar(constant(inputs.shown[name], self._image.bits)),)
                pointers += [datum[0].term.number] * (datum[0].term.number in inputs.heap)
            keep(notes, datum)
            self._locals[number] = datum
            self.script.arguments += [each.term for each in datum]
            if parameter.type.kind == types.POINTER and (key := inputs.object_at(datum[0].term.number)) is not None:
                memory.notes[key] = memory.notes.get(key, {}) | notes
                self.script.unshared.update([key] * bool(notes.keys() & {"noalias", "sret"}))
                self.script.dead.update([key] * ("dead_on_return" in notes))
                memory.blank.update([key] * bool(notes.keys() & {"sret", "dead_on_unwind"}))

    @property
    def _parameters(self) -> list[Notes]:
        return self._annotations.parameters

    def _run(self) -> None:
        block, previous = self._task.body.reachable[0], self._task.body.reachable[0]
        most = _MOST_IN_LONG_RUN if self._inputs.is_long else _MOST_STEPS
        while True:
            self._task.budget.check()
            self.script.steps += len(block.instructions)
            require(self.script.steps < most)
            phis = [each for each in block.instructions if each.opcode == "phi"]
            arriving = [self.datum(None, each.operands[each.targets.index(previous)]) for each in phis]
            for step, datum in zip(phis, arriving, strict=True):
                self._define(step, datum)
            for step in block.instructions[len(phis) : -1]:
                if intrinsic_of(step) in ("trap", "ubsantrap"):
                    self.script.cues.append(Cue("trap", is_firm=False))
                    return
                self._define(step, self._execute(step))
            if block.instructions[-1].opcode == "ret":
                return self._return(block.instructions[-1])
            previous, block = block, self._successor(block.instructions[-1])
            self._edges.add((previous.index, block.index))

    def _define(self, step: Instruction, datum: Datum) -> None:
        if datum and any(leaf.kind == types.FLOAT for leaf in leaves_of(step.type)):
            datum = tuple(poisoned(each.term.bits) if is_nan(each.term) else each for each in datum)
        if self._is_fast(step):
            datum = tuple(poisoned(each.term.bits) for each in datum)
        datum = tuple(
            each if each.term.is_constant and each.poison is FALSE else poisoned(each.term.bits) for each in datum
        )
        if step.opcode != "call" or intrinsic_of(step):
            require(self._contracts.promises.of_instruction(step, list(datum)))
        if step.result:
            self._locals[step.result.number] = datum

    def _is_fast(self, step: Instruction) -> bool:
        is_loose = self._contracts.has_loose_floats and types.FLOAT in (each.type.kind for each in step.operands)
        return is_loose or not _FAST.isdisjoint(self._annotations.words(step))

    def _successor(self, last: Instruction) -> Block:
        require(last.opcode in ("br", "switch"))
        tested = known_number(self._evaluate(last.operands[0])) if last.operands else 1
        if last.opcode == "br":
            return last.targets[1 - tested]
        cases = zip(last.operands[1:], last.targets[1:], strict=True)
        return next((target for case, target in cases if case.number == tested), last.targets[0])

    def _execute(self, step: Instruction) -> Datum:
        op, operands = step.opcode, step.operands
        if op == "alloca":
            return self._accesses.alloca(step)
        if op in ("load", "store") and not step.ordering:
            return self._accesses.access(step)
        if op == "call":
            return self._intrinsic(step, name) if (name := intrinsic_of(step)) else self._callees.call(step)
        datum = self.compute(None, step)
        if op == "inttoptr":  # nothing says what it is based on
            number = datum[0].term.number
            is_open = self._memory.is_placed(number) or self._inputs.object_at(number) in self.script.unshared
            return (poisoned(datum[0].term.bits),) if is_open else datum
        if op in ("ptrtoint", "ptrtoaddr", "icmp") and operands[0].type.kind == types.POINTER:
            addresses = [self.scalar(None, each).term.number for each in operands]
            if not self._is_settled(addresses, step.variant):
                return (poisoned(datum[0].term.bits),)
        return datum

    def _is_settled(self, addresses: list[int], predicate: str) -> bool:
        """Whether the layout has no say in their comparison, or in the bits of the one."""
        things = [self._memory.thing_at(each) for each in addresses]
        is_fixed = [not each or each in self._inputs.heap for each in addresses]
        if all(is_fixed) or not predicate:
            return all(is_fixed)
        if things[0] and things[0] == things[1]:
            return predicate[0] != "s"
        return predicate in ("eq", "ne") and any(is_fixed)

    def _intrinsic(self, step: Instruction, name: str) -> Datum:
        arguments = step.operands[1:]
        if name.startswith("lifetime."):
            self._accesses.mark_lifetime(step, name == "lifetime.start")
            return ()
        if name.startswith(WITHOUT_EFFECT):
            return ()
        scalars = [self.scalar(None, each) for each in arguments]
        require(self._contracts.promises.of_arguments(step, list(scalars)))
        if name == "assume":
            require(scalars[0].term & ~scalars[0].poison)
            return ()
        if name.startswith(("memcpy", "memmove", "memset")) and len(arguments) == 4:
            self._accesses.transfer(step, name)
            return ()
        if name == "threadlocal.address":
            return (scalars[0],)
        datum = self.intrinsic(name, scalars, step.type)
        if name == "fmuladd":
            apart = floats.add(floats.multiply(scalars[0].term, scalars[1].term), scalars[2].term)
            return datum if apart is datum[0].term else (poisoned(apart.bits),)
        return (poisoned(datum[0].term.bits),) if name == "ptrmask" else datum

    def _return(self, last: Instruction) -> None:
        require("noreturn" not in self._task.function.attributes)
        datum = self.datum(None, last.operands[0]) if last.operands else ()
        keep(self._annotations.result, datum)
        for number, notes in zip(range(len(self._task.body.parameters)), self._parameters, strict=False):
            require("returned" not in notes or datum == self._locals[number])
            self._memory.require_initialized(self._locals[number][0].term.number if notes else 0, notes)
        if last.operands and last.operands[0].type.kind == types.POINTER:
            self._accesses.require_uncaptured(datum[0].term.number)
        result = list(self._callees.expected(last.operands[0].type, datum, None, {})) if last.operands else []
        self.script.cues.append(Cue("return", "the return", values=result, stores=len(self.script.stores)))
