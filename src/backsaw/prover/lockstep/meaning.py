"""Runs the IR, up to the next thing that the machine must match.

Where the IR allows several results, any one of them may stand for it: an undef, a poison, a shift by too much, the
order within a copy. The one that the machine has is chosen, as far as it can be told.
"""

from __future__ import annotations

from typing import Literal

from backsaw.ir import code
from backsaw.ir.code import Block, Instruction
from backsaw.ir.module import Global
from backsaw.ir.types import Type
from backsaw.ir.values import Value
from backsaw.prover import operations
from backsaw.prover.evaluator import DIVISIONS, WITHOUT_EFFECT, Datum, Evaluator, Scalar, intrinsic_of, scalars_of
from backsaw.prover.lockstep.context import Context
from backsaw.prover.lockstep.machine import divided, has_no_quotient
from backsaw.prover.lockstep.pair import Pair
from backsaw.prover.lockstep.program import is_undefined, undefined
from backsaw.prover.lockstep.source import is_ordered
from backsaw.prover.lockstep.storage import Storage
from backsaw.prover.lockstep.trips import Trips
from backsaw.prover.normal.logic import Node
from backsaw.prover.results import OutOfScope, Undecided
from backsaw.prover.terms import FALSE, TRUE, Term, binary, constant, join, signed

TRANSFERS = ("memcpy", "memmove", "memset", "memcpy.inline", "memset.inline")
TRAPS = ("trap", "ubsantrap")
_LONGEST_IN_LINE = 1024  # bytes of a transfer

# Where else to stop: nowhere, at a transfer that the machine has not done in line, or at such a store too.
# Only "behind" does not finish an atomic operation.
Pace = Literal["freely", "to transfer", "closing", "behind"]
_LIGHT_FLAGS = code.NNEG | code.DISJOINT


class Meaning(Evaluator[Pair]):
    def __init__(self, context: Context, has_undef: bool, heeds_overflow: bool) -> None:
        super().__init__(context.constants.module, context.source.layout)
        self._context = context
        self._forms = context.forms
        self._trips = Trips(context.source)
        self.habits = context.isa.habits
        self._has_undef = has_undef
        self._flags = -1 if heeds_overflow else _LIGHT_FLAGS  # a flag that is ignored only makes fewer poisons
        self._extends_signs = context.isa.bits == 64 and context.isa.habits.extends_signs
        self._storage = Storage(context)

    def address_of(self, named: Global) -> Term:
        return self._context.constants.address_of(named)

    def local(self, scope: Pair, number: int) -> Datum:
        return scope.program.locals[number] if number in scope.program.locals else self._alloca(number)

    def _alloca(self, number: int) -> Datum:
        address = self._context.frame.addresses.get(number)
        if address is None:
            raise Undecided("the code needs the address of a local that the IR only copies")
        return (Scalar(self._forms.term(address)),)

    def undefined(self, scope: Pair, type: Type, bits: int) -> Scalar:
        return Scalar(undefined(bits), FALSE if self._has_undef else TRUE)

    def scalar(self, scope: Pair, value: Value) -> Scalar:
        return _settled(super().scalar(scope, value))

    def frozen(self, scope: Pair, datum: Datum) -> Datum:
        return tuple(Scalar(_settled(scalar).term) for scalar in datum)

    def cast(self, op: str, flags: int, a: Term, bits: int) -> tuple[Term, Term]:
        result, poison = operations.cast(op, flags & self._flags, a, bits)
        return a.sext(bits) if flags & code.NNEG and self._extends_signs and a.bits == 32 else result, poison

    def arithmetic(self, scope: Pair, op: str, flags: int, a: Scalar, b: Scalar) -> tuple[Term, Term]:
        result, poison = operations.arithmetic(op, flags & self._flags, a.term, b.term)
        if op in DIVISIONS:
            scope.require(~b.poison)
            scope.assume(self._forms.of(~has_no_quotient(op, a.term, b.term)))
            result = divided(self._forms, op, a.term, b.term)
            if flags & code.EXACT and not self._flags & code.EXACT and b.term.is_constant and b.term.number:
                result = _exact_quotient(a.term, b.term.number, op == "sdiv")
        elif op in ("shl", "lshr", "ashr") and not b.term.is_constant and a.term.bits <= self._forms.word:
            result = binary(op, a.term, b.term & (1 << self._context.isa.shift_bits(max(a.term.bits, 32))) - 1)
        return result, poison

    def certain(self, pair: Pair, value: Value) -> Node:
        """Of an operand that must not be poison."""
        term, poison = self.scalar(pair, value)
        if poison is not FALSE:
            pair.assume(self._forms.of(~poison))
        return self._forms.of(term)

    def enter(self, pair: Pair, target: Block) -> None:
        program, live = pair.program, self._context.source.live[target]
        arriving: dict[int, Datum] = {}
        for phi in target.instructions:
            if phi.opcode != "phi" or not phi.result:
                break
            arriving[phi.result.number] = self.datum(pair, phi.operands[phi.targets.index(program.block)])
        program.locals = {number: datum for number, datum in (program.locals | arriving).items() if live >> number & 1}
        program.has_switched = program.next.opcode == "switch"
        if target in self._context.source.headers and self._forms.word == 32:  # wider counts seldom get near
            self._limit_rounds(pair, target)
        program.block, program.index, program.edges = target, len(arriving), program.edges + 1
        program.is_at_new_round = target in self._context.source.headers

    def _limit_rounds(self, pair: Pair, header: Block) -> None:
        limit = self._trips.limit(header)
        if limit and pair.program.block not in limit[0].body:
            count, most = limit
            start, bound = pair.program.locals[count.phi][0].term, self.datum(pair, count.bound)[0].term
            if not (is_undefined(start) or is_undefined(bound)):
                pair.assume(self._forms.of(((bound - start - count.offset) * count.step).ult(most + 1)))

    def run(self, pair: Pair, pace: Pace) -> Instruction:
        """Up to a call, a trap or the end of the block."""
        program, source = pair.program, self._context.source
        program.is_at_new_round = False
        while (instruction := program.next) is not program.block.instructions[-1]:
            if instruction not in source.skipped:
                datum = self._execute(pair, instruction, pace)
                if datum is None:
                    break
                if instruction.result:
                    program.locals[instruction.result.number] = datum
            program.index += 1
        return instruction

    def _execute(self, pair: Pair, instruction: Instruction, pace: Pace) -> Datum | None:
        if is_ordered(instruction):
            return self.ordered(pair, instruction, pace)
        if instruction.opcode in ("load", "store"):
            return self._access(pair, instruction, pace)
        if instruction.opcode != "call":
            return self.compute(pair, instruction)
        name, arguments = intrinsic_of(instruction), instruction.operands[1:]
        if not name or name in TRAPS:
            return None
        if name in TRANSFERS:
            return () if self._transfer(pair, instruction, name, pace) else None
        if name.startswith(WITHOUT_EFFECT) or name in ("prefetch", "va_end"):
            return ()
        if name == "assume":
            condition, poison = self.scalar(pair, arguments[0])
            pair.require(condition & ~poison)
            return ()
        if name in ("va_start", "va_copy") and (unnamed := self._context.frame.unnamed):
            pointer = Scalar(constant(unnamed, self._forms.word))
            if name == "va_copy":
                pointer = self._storage.load(pair, self.certain(pair, arguments[1]), self._forms.word, None)
            if cells := self._context.source.cells.written_by(instruction):
                self._storage.store_cells(pair, cells, pointer)
            else:
                self._storage.store(pair, self.certain(pair, arguments[0]), pointer, None)
            return ()
        if name == "threadlocal.address":
            return self.datum(pair, arguments[0])
        if name == "load.relative":
            table, offset = (self.certain(pair, argument) for argument in arguments)
            entry = self._forms.add(table, self._forms.extend(offset, table.bits, True))
            return (Scalar(self._forms.term(table) + self._storage.load(pair, entry, 32, None).term.sext(table.bits)),)
        return self.intrinsic(name, [self.scalar(pair, argument) for argument in arguments], instruction.type)

    def ordered(self, pair: Pair, instruction: Instruction, pace: Pace) -> Datum | None:
        raise OutOfScope("an atomic or volatile access is out of scope")

    def _access(self, pair: Pair, instruction: Instruction, pace: Pace) -> Datum | None:
        forms, storage, operands = self._forms, self._storage, instruction.operands
        cells, is_load = self._context.source.cells, instruction.opcode == "load"
        fields = scalars_of(instruction.type if is_load else operands[0].type, self.layout)
        if read := cells.read_by(instruction):
            return (storage.load_cells(pair, read, fields[0][1]),)
        if written := cells.written_by(instruction):
            storage.store_cells(pair, written, self.datum(pair, operands[0])[0])
            return ()
        address, target = self.certain(pair, operands[-1]), self._context.source.object_of(operands[-1])
        if instruction.align > 1 and not address.is_constant:
            pair.require((forms.term(address) & instruction.align - 1).eq(0))
        if is_load:
            return tuple(storage.load(pair, forms.plus(address, offset), bits, target) for offset, bits in fields)
        if pace in ("behind", "closing") and not storage.is_written(
            pair, address, self.layout.store_size(operands[0].type)
        ):
            return None
        for (offset, _), scalar in zip(fields, self.datum(pair, operands[0]), strict=True):
            storage.store(pair, forms.plus(address, offset), scalar, target)
        return ()

    def _transfer(self, pair: Pair, instruction: Instruction, name: str, pace: Pace) -> bool:
        """False if it is left for a call."""
        forms, storage, source = self._forms, self._storage, self._context.source
        to, origin, count, is_volatile = instruction.operands[1:5]
        if self.scalar(pair, is_volatile).term is not FALSE:
            raise OutOfScope("a volatile copy is out of scope")
        length = forms.of(self.scalar(pair, count).term)
        if not length.is_constant or not 0 < length.number <= _LONGEST_IN_LINE:
            return length.is_constant and not length.number and pace == "freely"
        size, read, written = length.number, source.cells.read_by(instruction), source.cells.written_by(instruction)
        if not written and pace != "freely" and not storage.is_written(pair, self.certain(pair, to), size):
            return False
        if name.startswith("memset"):
            parts = [Scalar(join([self.scalar(pair, origin).term] * size))]
        elif read:
            parts = [pair.program.locals[cell.number][0] for cell in read]
        elif written or name == "memmove":
            parts = [storage.load(pair, self.certain(pair, origin), 8 * size, source.object_of(origin))]
        else:
            ends = [(self.certain(pair, each), source.object_of(each)) for each in (to, origin)]
            storage.copy(pair, *ends[0], *ends[1], size)
            return True
        if written:
            storage.store_cells(pair, written, *parts)
            return True
        address = self.certain(pair, to)
        for part in parts:
            storage.store(pair, address, part, source.object_of(to))
            address = forms.plus(address, part.term.bits // 8)
        return True


def _exact_quotient(a: Term, divisor: int, is_signed: bool) -> Term:
    """As compilers have it. With a remainder the result is poison, so any will do."""
    divisor = signed(divisor, a.bits) if is_signed else divisor
    zeros = (divisor & -divisor).bit_length() - 1
    return (a.ashr(zeros) if is_signed else a >> zeros) * pow(divisor >> zeros, -1, 1 << a.bits)


def _settled(scalar: Scalar) -> Scalar:
    return Scalar(constant(0, scalar.term.bits), scalar.poison) if is_undefined(scalar.term) else scalar
