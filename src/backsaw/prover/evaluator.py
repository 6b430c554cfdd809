"""The values of the IR's constants, and of those instructions that touch no memory. A float is its bits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

from backsaw.ir import code, types, values
from backsaw.ir.code import Instruction
from backsaw.ir.intrinsics import split_name
from backsaw.ir.layout import DataLayout
from backsaw.ir.module import Global, Module
from backsaw.ir.types import Type
from backsaw.ir.values import Value
from backsaw.prover import floats, operations
from backsaw.prover.habits import USUAL
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.terms import FALSE, Term, any_of, binary, choose, constant

DIVISIONS = {"udiv", "sdiv", "urem", "srem"}
WITHOUT_EFFECT = ("lifetime.", "dbg.", "donothing", "experimental.noalias.")
_ARITHMETIC = {"add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", *DIVISIONS}
_CASTS = {"trunc", "zext", "sext", "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast"}
_MOST_ELEMENTS = 16


class Scalar(NamedTuple):
    term: Term
    poison: Term = FALSE


Datum = tuple[Scalar, ...]  # an aggregate's scalars, in order
Scope = TypeVar("Scope")  # one path's state


def intrinsic_of(instruction: Instruction) -> str:
    callee = instruction.operands[0] if instruction.opcode == "call" else None
    return split_name(callee.name) if callee and callee.kind == values.GLOBAL and callee.name[:5] == "llvm." else ""


def either(condition: Term, yes: Datum, no: Datum, poison: Term = FALSE) -> Datum:
    return tuple(
        Scalar(choose(condition, a.term, b.term), poison | choose(condition, a.poison, b.poison))
        for a, b in zip(yes, no, strict=True)
    )


def members_of(type: Type, layout: DataLayout) -> list[tuple[int, Type]]:
    """Of a struct or an array, each with its offset."""
    if type.kind == types.STRUCT:
        return list(zip(layout.offsets(type), type.fields, strict=True))
    return [(index * layout.size_of(type.element), type.element) for index in range(type.count)]


def scalars_of(type: Type, layout: DataLayout) -> list[tuple[int, int]]:
    """The offset and the width in bits of each."""
    if type.kind in (types.INTEGER, types.POINTER) or type in floats.TYPES.values():
        return [(0, layout.bits_of(type))]
    if type is types.VOID:
        return []
    if not type.is_aggregate or type.count > _MOST_ELEMENTS:
        raise OutOfScope(f"a type is out of scope: {type.name}")
    members = members_of(type, layout)
    return [(start + offset, bits) for start, member in members for offset, bits in scalars_of(member, layout)]


def index_steps(type: Type, indices: list[Value], layout: DataLayout) -> list[tuple[Value | None, int]]:
    """Each index of a getelementptr with its scale, or None with a field's offset."""
    steps: list[tuple[Value | None, int]] = []
    for position, index in enumerate(indices):
        if position and type.kind == types.STRUCT:
            steps.append((None, layout.offsets(type)[index.number]))
            type = type.fields[index.number]
        else:
            type = type.element if position else type
            steps.append((index, layout.size_of(type)))
    if types.has_scalable(type):
        raise OutOfScope(f"a type is out of scope: {type.name}")
    return steps


class Evaluator(ABC, Generic[Scope]):
    """As it stands, it takes only constants. Whoever runs instructions says what the rest is."""

    habits = USUAL

    def __init__(self, module: Module, layout: DataLayout) -> None:
        self.module = module
        self.layout = layout

    @abstractmethod
    def address_of(self, named: Global) -> Term: ...

    def local(self, scope: Scope, number: int) -> Datum:
        raise Undecided("a constant uses a local")

    def undefined(self, scope: Scope, type: Type, bits: int) -> Scalar:
        """One scalar of an undef or a poison."""
        return Scalar(constant(0, bits))

    def frozen(self, scope: Scope, datum: Datum) -> Datum:
        return tuple(Scalar(scalar.term) for scalar in datum)

    def arithmetic(self, scope: Scope, op: str, flags: int, a: Scalar, b: Scalar) -> tuple[Term, Term]:
        return operations.arithmetic(op, flags, a.term, b.term)

    def cast(self, op: str, flags: int, a: Term, bits: int) -> tuple[Term, Term]:
        return operations.cast(op, flags, a, bits)

    def stepped(self, scope: Scope, step: Instruction | None, base: Term, steps: list[tuple[Term, int]]) -> Term:
        """The address that a getelementptr gives; `step` is None for a constant one."""
        for count, size in steps:
            base += count.sext(base.bits) * size
        return base

    def widths(self, type: Type) -> list[int]:
        return [bits for _, bits in scalars_of(type, self.layout)]

    def datum(self, scope: Scope, value: Value) -> Datum:
        if value.kind == values.LOCAL:
            return self.local(scope, value.number)
        if value.kind == values.AGGREGATE and value.type.is_aggregate:
            return tuple(scalar for element in value.elements for scalar in self.datum(scope, element))
        widths = self.widths(value.type)
        if value.kind == values.UNDEF:
            return tuple(self.undefined(scope, value.type, bits) for bits in widths)
        if value.kind in (values.NUMBER, values.ZERO):
            return tuple(Scalar(constant(value.number, bits)) for bits in widths)
        if value.kind == values.GLOBAL:
            return (Scalar(self.address_of(self.module.globals[value.name])),)
        if value.kind == values.EXPRESSION and value.source_type:
            return (self._element_address(scope, None, value.source_type, value.elements),)
        if value.kind == values.EXPRESSION and value.name in _CASTS:
            return (Scalar(operations.cast(value.name, 0, self.scalar(scope, value.elements[0]).term, widths[0])[0]),)
        if value.kind == values.EXPRESSION and value.name in ("add", "sub", "xor"):
            a, b = (self.scalar(scope, element).term for element in value.elements)
            return (Scalar(binary(value.name, a, b)),)
        raise OutOfScope(f"{'inline assembly' if value.kind == values.INLINE_ASM else 'a constant'} is out of scope")

    def scalar(self, scope: Scope, value: Value) -> Scalar:
        if value.type.is_aggregate:
            raise OutOfScope("an aggregate in memory is out of scope")
        return self.datum(scope, value)[0]

    def compute(self, scope: Scope, instruction: Instruction) -> Datum:
        op, flags, operands = instruction.opcode, instruction.flags, instruction.operands
        if op == "getelementptr":
            self.widths(instruction.type)
            return (self._element_address(scope, instruction, instruction.source_type, operands),)
        widths = self.widths(instruction.type)
        if op in ("extractvalue", "insertvalue"):
            whole, start = self.datum(scope, operands[0]), self._member_start(operands[0].type, instruction.indices)
            if op == "extractvalue":
                return whole[start : start + len(widths)]
            member = self.datum(scope, operands[1])
            return whole[:start] + member + whole[start + len(member) :]
        if op == "select":
            condition, poison = self.scalar(scope, operands[0])
            return either(condition, self.datum(scope, operands[1]), self.datum(scope, operands[2]), poison)
        if op == "freeze":
            return self.frozen(scope, self.datum(scope, operands[0]))
        if op not in _ARITHMETIC and op not in _CASTS and op != "icmp" and op not in floats.OPCODES:
            raise OutOfScope(f"an instruction is out of scope: {op}")
        scalars = [self.scalar(scope, operand) for operand in operands]
        a, b = scalars[0], scalars[-1]
        if op == "icmp":
            result = operations.PREDICATES[instruction.variant](a.term, b.term)
            poison = (a.term ^ b.term).bit(-1) if flags & code.SAMESIGN else FALSE
        elif op in _CASTS:
            result, poison = self.cast(op, flags, a.term, widths[0])
        elif op in floats.OPCODES:
            terms = [scalar.term for scalar in scalars]
            result, poison = floats.operate(
                op, instruction.variant, terms, operands[0].type, instruction.type, self.habits
            )
        else:
            result, poison = self.arithmetic(scope, op, flags, a, b)
        return (Scalar(result, a.poison | b.poison | poison),)

    def intrinsic(self, name: str, operands: list[Scalar], type: Type) -> Datum:
        terms, poison = [each.term for each in operands], any_of(each.poison for each in operands)
        if terms and (outcome := operations.intrinsic(name, terms, type.bits)):
            return tuple(Scalar(field, poison | outcome[1]) for field in outcome[0])
        if terms and (result := floats.intrinsic(name, terms, type, self.habits)):
            return (Scalar(result, poison),)
        raise OutOfScope(f"an intrinsic is out of scope: llvm.{name}")

    def _member_start(self, type: Type, indices: list[int]) -> int:
        start = 0
        for index in indices:
            members = [member for _, member in members_of(type, self.layout)]
            start += sum(len(scalars_of(member, self.layout)) for member in members[:index])
            type = members[index]
        return start

    def _element_address(self, scope: Scope, step: Instruction | None, type: Type, operands: list[Value]) -> Scalar:
        base, poison = self.scalar(scope, operands[0])
        steps: list[tuple[Term, int]] = []
        for index, size in index_steps(type, operands[1:], self.layout):
            count = self.scalar(scope, index) if index else Scalar(constant(size, base.bits))
            steps.append((count.term, size if index else 1))
            poison |= count.poison
        return Scalar(self.stepped(scope, step, base, steps), poison)
