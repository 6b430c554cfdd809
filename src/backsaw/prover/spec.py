"""Runs a function's IR on symbolic arguments."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from typing import Literal

from backsaw.ir import code, types, values
from backsaw.ir.code import Block, Instruction
from backsaw.ir.intrinsics import split_name
from backsaw.ir.module import Global
from backsaw.ir.types import Type
from backsaw.ir.values import Value
from backsaw.prover import operations
from backsaw.prover.evaluator import DIVISIONS, WITHOUT_EFFECT, Datum, Evaluator, Scalar, either, scalars_of
from backsaw.prover.image import Image
from backsaw.prover.memory import Memory, base_and_offset
from backsaw.prover.names import decoded
from backsaw.prover.promises import Promises, Touch, makes_poison, stays_in_range
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.state import Path, merge_paths
from backsaw.prover.task import Task
from backsaw.prover.terms import FALSE, TRUE, Term, all_of, any_of, choose, constant, variable

_MOST_RUNS = 64


@dataclass(frozen=True, eq=False)
class Atomic:
    """An atomic or volatile access, or a fence. `old` is a variable, which the claims tie to what the code read."""

    kind: Literal["load", "store", "update", "exchange", "fence"]
    ordering: int
    address: Term
    size: int
    old: Term
    new: Scalar
    succeeds: Term = TRUE  # of an exchange
    failure_ordering: int = code.NOT_ATOMIC
    spurious: Term = FALSE  # a variable for a weak exchange: its store-conditional failed


@dataclass(frozen=True, eq=False)
class Plain:
    address: Term
    size: int
    stored: Scalar | None = None


class Run:
    """The paths through the IR that make the same accesses."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.locals: dict[int, Datum] = {}  # an alloca's entry is what it holds
        self.path: Path = ()
        self.steps: tuple[Atomic | Plain, ...] = ()
        self.defined = TRUE  # its behaviour
        self.has_chosen = FALSE  # one value for an undef or a frozen poison, where the code may choose another
        self.is_faithful = TRUE  # it surely breaks no promise, so a counterexample may take it
        self.touches: tuple[Touch, ...] = ()
        self.result: Datum = ()

    def fork(self, condition: Term) -> Run:
        twin = copy(self)
        twin.locals, twin.path = self.locals.copy(), (*self.path, condition)
        return twin

    def merge(self, other: Run) -> None:
        is_mine, self.path = merge_paths(self.path, other.path)
        self.locals = {n: either(is_mine, d, other.locals[n]) for n, d in self.locals.items() if n in other.locals}
        self.defined = choose(is_mine, self.defined, other.defined)
        self.has_chosen = choose(is_mine, self.has_chosen, other.has_chosen)
        self.is_faithful = choose(is_mine, self.is_faithful, other.is_faithful)
        self.result = either(is_mine, self.result, other.result)


class Interpreter(Evaluator[Run]):
    def __init__(self, task: Task, image: Image) -> None:
        super().__init__(task.module, task.layout)
        self._body = task.body
        self._image = image
        self._slots: dict[int, Type] = {}
        self._loose_globals: set[Term] = set()
        self._has_undef = task.has_undef
        self.promises = Promises(task.module, task.function, task.body, task.layout, image)

    def run(self, arguments: list[Term]) -> list[Run]:
        start = Run(Memory(self._image.byteorder))
        for number, (argument, notes) in enumerate(zip(arguments, self.promises.annotations.parameters, strict=True)):
            start.locals[number] = (Scalar(argument, makes_poison(notes, argument)),)
        ranks = {block: rank for rank, block in enumerate(self._body.reachable)}
        waiting: dict[Block | None, list[Run]] = {self._body.reachable[0]: [start], None: []}
        for block in self._body.reachable:
            for run in waiting.pop(block, []):
                for instruction in block.instructions[:-1]:
                    if instruction.opcode != "phi":
                        self._execute(run, instruction)
                for target, after in self._leave(run, block):
                    if target and ranks[target] <= ranks[block]:
                        raise Undecided("the IR has a loop")
                    _add(waiting.setdefault(target, []), after)
        for run in waiting[None]:
            run.is_faithful &= self.promises.of_run(arguments, run.touches, list(run.result))
        return waiting[None]

    def _leave(self, run: Run, block: Block) -> list[tuple[Block | None, Run]]:
        last = block.instructions[-1]
        if last.opcode == "ret":
            run.result = self.datum(run, last.operands[0]) if last.operands else ()
            return [(None, run)]
        if last.opcode not in ("br", "switch", "unreachable"):
            raise OutOfScope(f"{last.opcode} is out of scope")
        conditions = [TRUE] * len(last.targets)
        if last.operands:
            tested = self._certain(run, last.operands[0])
            cases = [tested.eq(case.number) for case in last.operands[1:]]
            conditions = [tested, ~tested] if last.opcode == "br" else [all_of(~case for case in cases), *cases]
        following: list[tuple[Block | None, Run]] = []
        for target, condition in zip(last.targets, conditions, strict=True):
            if condition is not FALSE:
                after = run.fork(condition)
                for phi in target.instructions:
                    if phi.opcode == "phi" and phi.result:
                        after.locals[phi.result.number] = self.datum(after, phi.operands[phi.targets.index(block)])
                following.append((target, after))
        return following

    def local(self, scope: Run, number: int) -> Datum:
        if number in self._slots:
            raise Undecided("an alloca is used other than by whole loads and stores")
        return scope.locals[number]

    def widths(self, type: Type) -> list[int]:
        if type.kind == types.FLOAT:  # a counterexample could rest on what an unknown function gives
            raise OutOfScope(f"a type is out of scope: {type.name}")
        return super().widths(type)

    def undefined(self, scope: Run, type: Type, bits: int) -> Scalar:
        scope.has_chosen |= self._has_undef and not type.is_aggregate
        return Scalar(constant(0, bits), constant(not self._has_undef, 1))

    def frozen(self, scope: Run, datum: Datum) -> Datum:
        scope.has_chosen |= any_of(scalar.poison for scalar in datum)
        return super().frozen(scope, datum)

    def arithmetic(self, scope: Run, op: str, flags: int, a: Scalar, b: Scalar) -> tuple[Term, Term]:
        if op in DIVISIONS:
            scope.defined &= ~b.poison & ~b.term.eq(0)
            if op[0] == "s":
                scope.defined &= ~(b.term.eq(-1) & (a.poison | a.term.eq(1 << a.term.bits - 1)))
        return super().arithmetic(scope, op, flags, a, b)

    def stepped(self, scope: Run, step: Instruction | None, base: Term, steps: list[tuple[Term, int]]) -> Term:
        flags = self.promises.annotations.words(step) if step else ["inbounds"]
        if {"inbounds", "nusw", "nuw"}.intersection(flags):
            scope.is_faithful &= stays_in_range(base, steps, "nuw" in flags)
        return super().stepped(scope, step, base, steps)

    def address_of(self, named: Global) -> Term:
        symbol = self._image.symbols.get(decoded(named.name))
        if symbol is None or named.thread_local or self._image.holds(symbol.address):
            raise OutOfScope(f"a global is out of scope: @{named.name} is not a plain variable of the object")
        address = constant(symbol.address, self.layout.pointer_bits)
        if max(named.align, self.layout.align_of(named.type)) < 4:
            self._loose_globals.add(address)
        return address

    def _certain(self, run: Run, value: Value) -> Term:
        """Of an operand that must not be poison."""
        scalar = self.scalar(run, value)
        run.defined &= ~scalar.poison
        return scalar.term

    def _execute(self, run: Run, instruction: Instruction) -> None:
        if instruction.opcode == "alloca" and instruction.result:
            self._slots[instruction.result.number] = instruction.source_type
            fields = scalars_of(instruction.source_type, self.layout)
            datum = tuple(Scalar(constant(0, bits), TRUE) for _, bits in fields)
        elif instruction.opcode in ("load", "store", "atomicrmw", "cmpxchg", "fence"):
            datum = self._access(run, instruction)
        elif instruction.opcode == "call":
            datum = self._call(run, instruction)
        else:
            datum = self.compute(run, instruction)
        run.is_faithful &= self.promises.of_instruction(instruction, list(datum))
        if instruction.result:
            run.locals[instruction.result.number] = datum

    def _call(self, run: Run, instruction: Instruction) -> Datum:
        callee, *arguments = instruction.operands
        if callee.kind != values.GLOBAL or not callee.name.startswith("llvm."):
            raise Undecided("the IR has a call")
        name = split_name(callee.name)
        if name.startswith(WITHOUT_EFFECT):
            return ()
        if name == "assume":
            condition = self._certain(run, arguments[0])
            run.defined &= condition
            return ()
        operands = [self.scalar(run, argument) for argument in arguments]
        run.is_faithful &= self.promises.of_arguments(instruction, list(operands))
        return self.intrinsic(name, operands, instruction.type)

    def _access(self, run: Run, instruction: Instruction) -> Datum:
        op, operands = instruction.opcode, instruction.operands
        if op == "fence":
            if not instruction.flags & code.SINGLE_THREAD:
                _append(run, Atomic("fence", instruction.ordering, FALSE, 0, FALSE, Scalar(FALSE)))
            return ()
        pointer = operands[op == "store"]
        type = instruction.type if op == "load" else operands[0 if op == "store" else 1].type
        is_plain = not instruction.ordering and not instruction.flags & code.VOLATILE
        if is_plain and pointer.kind == values.LOCAL and self._slots.get(pointer.number) is type:
            if op == "store":
                run.locals[pointer.number] = self.datum(run, operands[0])
            return run.locals[pointer.number]
        if type.is_aggregate:
            raise OutOfScope("an aggregate in memory is out of scope")
        address, bits = self._certain(run, pointer), self.widths(type)[0]
        size = (bits + 7) // 8
        align = instruction.align or (self.layout.align_of(type) if op in ("load", "store") else size)
        run.defined &= (address & align - 1).eq(0)
        run.touches += (Touch(instruction, pointer, address, size),)
        if not is_plain:
            if align < size or size & size - 1 or bits % 8 or (not instruction.ordering and bits > address.bits):
                raise Undecided("an atomic or volatile access is not of one aligned unit")
            if size < 4 and self._loose_globals and base_and_offset(address)[0].is_constant:
                raise Undecided("the lane of a global depends on where it is linked")
            return self._atomic(run, instruction, address, size)
        if op == "load":
            run.steps += (Plain(address, size),)
            whole = run.memory.read(address, size)
            run.defined &= whole.eq(whole.zext(bits).zext(whole.bits))  # it was stored as this type
            return (Scalar(whole.zext(bits), run.memory.is_poison(address, size)),)
        term, poison = self.scalar(run, operands[0])
        run.steps += (Plain(address, size, Scalar(term.zext(8 * size), poison)),)
        run.memory = run.memory.written(address, term.zext(8 * size), poison)
        return ()

    def _atomic(self, run: Run, instruction: Instruction, address: Term, size: int) -> Datum:
        op, operands = instruction.opcode, instruction.operands
        orderings = (instruction.ordering, instruction.failure_ordering)
        ordering, on_failure = (code.MONOTONIC,) * 2 if instruction.flags & code.SINGLE_THREAD else orderings
        old = variable(f"old {run.memory.epoch}", 8 * size)
        if op == "load":
            _append(run, Atomic("load", ordering, address, size, old, Scalar(old)))
        elif op == "store":
            _append(run, Atomic("store", ordering, address, size, old, self.scalar(run, operands[0])))
        elif op == "atomicrmw":
            operand = self.scalar(run, operands[1])
            new = Scalar(operations.UPDATES[instruction.variant](old, operand.term), operand.poison)
            _append(run, Atomic("update", ordering, address, size, old, new))
        else:
            spurious = variable(f"spurious {run.memory.epoch}", 1) if instruction.flags & code.WEAK else FALSE
            succeeds, new = old.eq(self._certain(run, operands[1])) & ~spurious, self.scalar(run, operands[2])
            _append(run, Atomic("exchange", ordering, address, size, old, new, succeeds, on_failure, spurious))
            return (Scalar(old), Scalar(succeeds))
        return (Scalar(old),)


def _append(run: Run, atomic: Atomic) -> None:
    run.steps += (atomic,)
    run.memory = Memory(run.memory.byteorder, run.memory.epoch + 1)


def _add(group: list[Run], run: Run) -> None:
    for other in group:
        if other.steps == run.steps:
            other.merge(run)
            return
    if len(group) == _MOST_RUNS:
        raise Undecided("the IR has too many paths")
    group.append(run)
