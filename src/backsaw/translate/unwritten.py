"""Hides the bytes of a parameter in the frame until something may have written them.

A parameter always has a value. So if its `#dbg_declare` names bytes that nothing has written, the optimiser has deleted
the store.
"""

from __future__ import annotations

from backsaw.ir import values as ir
from backsaw.ir.code import Instruction
from backsaw.ir.types import I8
from backsaw.mir.bindings import Bindings, Event
from backsaw.mir.code import StackAddress
from backsaw.mir.terms import leaf
from backsaw.translate.expressions import MOST_BITS
from backsaw.translate.translator import Translator


def show_once_written(t: Translator, bindings: Bindings, homes: dict[int, list[Event]]) -> None:
    """`homes` has what is declared in each alloca, by the number of its result. All of that starts out hidden."""
    pointers = {number: (number, 0) for number in homes}  # the alloca that each points into, and where
    for instruction, point in bindings.points.items():
        for index, operand in enumerate(instruction.operands):
            if operand.kind != ir.LOCAL or operand.number not in pointers or _cannot_write(instruction):
                continue
            home, offset = pointers[operand.number]
            step = _constant_step(instruction)
            if step >= 0 and instruction.result is not None:
                pointers[instruction.result.number] = (home, offset + step)
                continue
            is_store = instruction.opcode == "store" and index == 1
            size = t.layout.store_size(instruction.operands[0].type) if is_store else 0
            for whole in homes[home]:
                bindings.add(point, _part(whole, offset if size else 0, size), True)


def _cannot_write(instruction: Instruction) -> bool:
    if instruction.call is not None:
        return instruction.operands[0].name.startswith("llvm.lifetime.")
    return instruction.opcode == "load"


def _constant_step(instruction: Instruction) -> int:
    """The bytes that it adds to a pointer, or -1."""
    if instruction.opcode != "getelementptr" or instruction.source_type is not I8 or len(instruction.operands) != 2:
        return -1
    step = instruction.operands[1]
    return step.number if step.kind == ir.NUMBER and step.number < min(MOST_BITS, 1 << step.type.bits - 1) else -1


def _part(whole: Event, offset: int, size: int) -> Event:
    start = whole.term.value
    assert isinstance(start, StackAddress)
    address = StackAddress(start.slot, start.type, start.number + offset)
    return Event(whole.variable, 8 * offset, 8 * size, leaf(address), True)
