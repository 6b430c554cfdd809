"""Runs a function's IR on symbolic arguments."""

from __future__ import annotations

import re
from copy import copy
from dataclasses import dataclass
from typing import Literal, NamedTuple

from backsaw.ir import code, types, values
from backsaw.ir.code import Block, Body, Instruction
from backsaw.ir.intrinsics import split_name
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import Global, Module
from backsaw.ir.types import Type
from backsaw.ir.values import Value
from backsaw.prover import operations
from backsaw.prover.image import Image
from backsaw.prover.memory import Memory, base_and_offset
from backsaw.prover.promises import Promises, Touch, makes_poison, stays_in_range
from backsaw.prover.results import Undecided
from backsaw.prover.state import Path, merge_paths
from backsaw.prover.terms import FALSE, TRUE, Term, all_of, any_of, choose, constant, variable

_MOST_RUNS = 64
_ARITHMETIC = {"add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem"}
_CASTS = {"trunc", "zext", "sext", "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast"}
_WITHOUT_EFFECT = ("lifetime.", "dbg.", "donothing", "experimental.noalias.")


class Scalar(NamedTuple):
    term: Term
    poison: Term = FALSE


Datum = tuple[Scalar, ...]  # an aggregate's scalars, in order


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
        self.locals = {n: _either(is_mine, d, other.locals[n]) for n, d in self.locals.items() if n in other.locals}
        self.defined = choose(is_mine, self.defined, other.defined)
        self.has_chosen = choose(is_mine, self.has_chosen, other.has_chosen)
        self.is_faithful = choose(is_mine, self.is_faithful, other.is_faithful)
        self.result = _either(is_mine, self.result, other.result)


def _either(condition: Term, yes: Datum, no: Datum, poison: Term = FALSE) -> Datum:
    return tuple(
        Scalar(choose(condition, a.term, b.term), poison | choose(condition, a.poison, b.poison))
        for a, b in zip(yes, no, strict=True)
    )


def scalars_of(type: Type, layout: DataLayout) -> list[tuple[int, int]]:
    """The offset and the width in bits of each."""
    if type.kind in (types.INTEGER, types.POINTER):
        return [(0, layout.bits_of(type))]
    if type.kind == types.STRUCT:
        members = list(zip(layout.offsets(type), type.fields, strict=True))
    elif type.kind == types.ARRAY and type.count <= 16:
        members = [(index * layout.size_of(type.element), type.element) for index in range(type.count)]
    elif type is types.VOID:
        members = []
    else:
        raise Undecided(f"the type {type.name} is out of scope")
    return [(start + offset, bits) for start, member in members for offset, bits in scalars_of(member, layout)]


class Interpreter:
    def __init__(self, module: Module, function: Global, body: Body, layout: DataLayout, image: Image) -> None:
        self._module = module
        self._body = body
        self._layout = layout
        self._image = image
        self._slots: dict[int, Type] = {}
        self._loose_globals: set[Term] = set()
        self.promises = Promises(module, function, body, layout, image)
        # The parser reads undef as it reads poison.
        self._has_undef = re.search(r"\bundef\b", module.text[function.start : function.end]) is not None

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
            run.result = self._datum(run, last.operands[0]) if last.operands else ()
            return [(None, run)]
        if last.opcode not in ("br", "switch", "unreachable"):
            raise Undecided(f"{last.opcode} is out of scope")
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
                        after.locals[phi.result.number] = self._datum(after, phi.operands[phi.targets.index(block)])
                following.append((target, after))
        return following

    def _datum(self, run: Run, value: Value) -> Datum:
        if value.kind == values.LOCAL:
            if value.number in self._slots:
                raise Undecided("an alloca is used other than by whole loads and stores")
            return run.locals[value.number]
        if value.kind == values.AGGREGATE and value.type.is_aggregate:
            return tuple(scalar for element in value.elements for scalar in self._datum(run, element))
        widths = [bits for _, bits in scalars_of(value.type, self._layout)]
        if value.kind == values.UNDEF:
            run.has_chosen |= self._has_undef and not value.type.is_aggregate
            return tuple(Scalar(constant(0, bits), constant(not self._has_undef, 1)) for bits in widths)
        if value.kind in (values.NUMBER, values.ZERO):
            return tuple(Scalar(constant(value.number, bits)) for bits in widths)
        if value.kind == values.GLOBAL:
            return (Scalar(self._address_of(self._module.globals[value.name])),)
        if value.name == "getelementptr" and value.source_type:
            return (self._element_address(run, value.source_type, value.elements, ["inbounds"]),)
        if value.name in _CASTS:
            return (Scalar(operations.cast(value.name, 0, self._scalar(run, value.elements[0]).term, widths[0])[0]),)
        raise Undecided("a constant expression is out of scope")

    def _address_of(self, named: Global) -> Term:
        symbol = self._image.symbols.get(named.name.encode("latin-1").decode(errors="replace"))
        if symbol is None or named.thread_local or self._image.holds(symbol.address):
            raise Undecided(f"the IR uses @{named.name}, which is not a plain variable of the object")
        address = constant(symbol.address, self._layout.pointer_bits)
        if max(named.align, self._layout.align_of(named.type)) < 4:
            self._loose_globals.add(address)
        return address

    def _scalar(self, run: Run, value: Value) -> Scalar:
        if value.type.is_aggregate:
            raise Undecided("an aggregate in memory is out of scope")
        return self._datum(run, value)[0]

    def _certain(self, run: Run, value: Value) -> Term:
        """Of an operand that must not be poison."""
        scalar = self._scalar(run, value)
        run.defined &= ~scalar.poison
        return scalar.term

    def _execute(self, run: Run, instruction: Instruction) -> None:
        if instruction.opcode == "alloca" and instruction.result:
            self._slots[instruction.result.number] = instruction.source_type
            fields = scalars_of(instruction.source_type, self._layout)
            datum = tuple(Scalar(constant(0, bits), TRUE) for _, bits in fields)
        elif instruction.opcode in ("load", "store", "atomicrmw", "cmpxchg", "fence"):
            datum = self._access(run, instruction)
        elif instruction.opcode == "call":
            datum = self._call(run, instruction)
        else:
            datum = self._compute(run, instruction)
        run.is_faithful &= self.promises.of_instruction(instruction, list(datum))
        if instruction.result:
            run.locals[instruction.result.number] = datum

    def _compute(self, run: Run, instruction: Instruction) -> Datum:
        op, flags = instruction.opcode, instruction.flags
        if op == "getelementptr":
            words = self.promises.annotations.words(instruction)
            return (self._element_address(run, instruction.source_type, instruction.operands, words),)
        widths = [bits for _, bits in scalars_of(instruction.type, self._layout)]
        data = [self._datum(run, operand) for operand in instruction.operands]
        if op in ("extractvalue", "insertvalue"):
            start = self._member_start(instruction.operands[0].type, instruction.indices)
            if op == "extractvalue":
                return data[0][start : start + len(widths)]
            return data[0][:start] + data[1] + data[0][start + len(data[1]) :]
        if op == "select":
            return _either(data[0][0].term, data[1], data[2], data[0][0].poison)
        if op == "freeze":
            run.has_chosen |= any_of(scalar.poison for scalar in data[0])
            return tuple(Scalar(scalar.term) for scalar in data[0])
        if op not in _ARITHMETIC and op not in _CASTS and op != "icmp":
            raise Undecided(f"{op} is out of scope")
        a, b = data[0][0], data[-1][0]
        if op == "icmp":
            result = operations.PREDICATES[instruction.variant](a.term, b.term)
            poison = (a.term ^ b.term).bit(-1) if flags & code.SAMESIGN else FALSE
        elif op in _CASTS:
            result, poison = operations.cast(op, flags, a.term, widths[0])
        else:
            result, poison = operations.arithmetic(op, flags, a.term, b.term)
        if op in ("udiv", "sdiv", "urem", "srem"):
            run.defined &= ~b.poison & ~b.term.eq(0)
            if op[0] == "s":
                run.defined &= ~(b.term.eq(-1) & (a.poison | a.term.eq(1 << a.term.bits - 1)))
        return (Scalar(result, a.poison | b.poison | poison),)

    def _member_start(self, type: Type, indices: list[int]) -> int:
        start = 0
        for index in indices:
            members = type.fields if type.kind == types.STRUCT else [type.element] * type.count
            start += sum(len(scalars_of(member, self._layout)) for member in members[:index])
            type = members[index]
        return start

    def _element_address(self, run: Run, type: Type, operands: list[Value], flags: list[str]) -> Scalar:
        address, poison = self._scalar(run, operands[0])
        steps: list[tuple[Term, int]] = []
        for position, operand in enumerate(operands[1:]):
            if position and type.kind == types.STRUCT:
                steps.append((constant(self._layout.offsets(type)[operand.number], address.bits), 1))
                type = type.fields[operand.number]
            else:
                index, type = self._scalar(run, operand), type.element if position else type
                steps.append((index.term, self._layout.size_of(type)))
                poison |= index.poison
        if {"inbounds", "nusw", "nuw"}.intersection(flags):
            run.is_faithful &= stays_in_range(address, steps, "nuw" in flags)
        for count, size in steps:
            address += count.sext(address.bits) * size
        return Scalar(address, poison)

    def _call(self, run: Run, instruction: Instruction) -> Datum:
        callee, *arguments = instruction.operands
        if callee.kind != values.GLOBAL or not callee.name.startswith("llvm."):
            raise Undecided("the IR has a call")
        name = split_name(callee.name)
        if name.startswith(_WITHOUT_EFFECT):
            return ()
        if name == "assume":
            condition = self._certain(run, arguments[0])
            run.defined &= condition
            return ()
        operands = [self._scalar(run, argument) for argument in arguments]
        run.is_faithful &= self.promises.of_arguments(instruction, list(operands))
        outcome = operands and operations.intrinsic(name, [each.term for each in operands], instruction.type.bits)
        if not outcome:
            raise Undecided(f"llvm.{name} is out of scope")
        fields, poison = outcome
        return tuple(Scalar(field, poison | any_of(each.poison for each in operands)) for field in fields)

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
                run.locals[pointer.number] = self._datum(run, operands[0])
            return run.locals[pointer.number]
        if type.is_aggregate:
            raise Undecided("an aggregate in memory is out of scope")
        address, bits = self._certain(run, pointer), scalars_of(type, self._layout)[0][1]
        size = (bits + 7) // 8
        align = instruction.align or (self._layout.align_of(type) if op in ("load", "store") else size)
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
        term, poison = self._scalar(run, operands[0])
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
            _append(run, Atomic("store", ordering, address, size, old, self._scalar(run, operands[0])))
        elif op == "atomicrmw":
            operand = self._scalar(run, operands[1])
            new = Scalar(operations.UPDATES[instruction.variant](old, operand.term), operand.poison)
            _append(run, Atomic("update", ordering, address, size, old, new))
        else:
            spurious = variable(f"spurious {run.memory.epoch}", 1) if instruction.flags & code.WEAK else FALSE
            succeeds, new = old.eq(self._certain(run, operands[1])) & ~spurious, self._scalar(run, operands[2])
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
