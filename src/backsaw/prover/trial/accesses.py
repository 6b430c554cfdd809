"""The IR's allocas, loads, stores and copies in one run: values become the bytes of its memory, and back."""

from __future__ import annotations

from backsaw.ir import types
from backsaw.ir.code import Instruction
from backsaw.ir.types import Type
from backsaw.prover.evaluator import Datum, Scalar, scalars_of
from backsaw.prover.passing import leaves_of
from backsaw.prover.results import Undecided
from backsaw.prover.terms import FALSE, constant
from backsaw.prover.trial.doubts import Evaluate, is_nan, known_number, poisoned, require
from backsaw.prover.trial.memory import Byte, Memory, Piece

LONGEST_TRANSFER = 4096  # bytes


class Accesses:
    def __init__(self, memory: Memory, evaluate: Evaluate) -> None:
        self._memory = memory
        self._evaluate = evaluate
        self._inputs = memory.inputs
        self._layout = memory.task.layout
        self._byteorder = memory.image.byteorder

    def alloca(self, step: Instruction) -> Datum:
        assert step.result
        number, count = step.result.number, known_number(self._evaluate(step.operands[0])) if step.operands else 1
        address = self._memory.add_alloca(number, self._layout.size_of(step.source_type) * count)
        self._memory.alignments[number] = step.align or self._layout.align_of(step.source_type)
        self._memory.dead.update([number] * (number in self._memory.contracts.marked))
        return (Scalar(constant(address, self._layout.pointer_bits)),)

    def access(self, step: Instruction) -> Datum:
        type = step.type if step.opcode == "load" else step.operands[0].type
        address, order = known_number(self._evaluate(step.operands[-1])), self._byteorder
        align = step.align or self._layout.align_of(type)
        thing = self._memory.thing_at(address)
        is_local = thing is not None and thing.kind == "alloca" and isinstance(thing.key, int)
        require(not address % align and (not is_local or align <= self._alignment_at(address)))
        fields = list(zip(scalars_of(type, self._layout), leaves_of(type), strict=True))
        if step.opcode == "load":
            return tuple(self._load(step, address + offset, bits, leaf) for (offset, bits), leaf in fields)
        if type.is_aggregate:
            self._memory.write(step, address, [None] * self._layout.store_size(type))
        for ((offset, bits), leaf), (term, poison) in zip(fields, self._evaluate(step.operands[0]), strict=True):
            data: list[Byte] = [*term.number.to_bytes((bits + 7) // 8, order)]
            if poison is not FALSE or (bits % 8 and bits > 1) or (leaf.kind == types.FLOAT and is_nan(term)):
                data = [None] * len(data)
            elif leaf.kind == types.POINTER and self._memory.is_placed(term.number):
                data = [Piece(term.number, index) for index in range(len(data))]
            elif leaf.kind == types.POINTER and not is_local:
                self.require_uncaptured(term.number)
            self._memory.write(step, address + offset, data)
        return ()

    def _alignment_at(self, address: int) -> int:
        thing = self._memory.thing_at(address)
        return self._memory.alignments[thing.key] if thing and isinstance(thing.key, int) else 1

    def require_uncaptured(self, pointer: int) -> None:
        key = self._inputs.object_at(pointer)
        notes = self._memory.notes.get(-1 if key is None else key, {})
        require("nocapture" not in notes and notes.get("captures") != ["none"])

    def _load(self, step: Instruction, address: int, bits: int, type: Type) -> Scalar:
        data, is_pointer = self._memory.read(step, address, (bits + 7) // 8, type), type.kind == types.POINTER
        if isinstance(first := data[0], Piece):
            is_whole = is_pointer and data == [Piece(first.pointer, index) for index in range(len(data))]
            return Scalar(constant(first.pointer, bits)) if is_whole else poisoned(bits)
        known = bytes(each for each in data if isinstance(each, int))
        number = int.from_bytes(known, self._byteorder)
        if len(known) < len(data) or (is_pointer and number in self._inputs.locals):
            return poisoned(bits)
        require(not number >> bits)
        return Scalar(constant(number, bits))

    def mark_lifetime(self, step: Instruction, starts: bool) -> None:
        memory = self._memory
        thing = memory.thing_at(known_number(self._evaluate(step.operands[-1])))
        if not (thing and thing.kind == "alloca" and isinstance(thing.key, int)):
            raise Undecided("a lifetime is not that of an alloca")
        memory.erase(thing)
        (memory.dead.discard if starts else memory.dead.add)(thing.key)

    def transfer(self, step: Instruction, name: str) -> None:
        to, origin, size = (known_number(self._evaluate(each)) for each in step.operands[1:4])
        overlaps = name.startswith("memcpy") and abs(to - origin) < size
        require(size <= LONGEST_TRANSFER and not overlaps)
        if size:
            data: list[Byte] = [origin] * size if name.startswith("memset") else self._memory.read(step, origin, size)
            self._memory.write(step, to, data)
            self._memory.script.steps += size // 8
