"""Stores the registers that may hold a variadic function's unnamed arguments, and starts a `va_list`.

Where a `va_list` is a plain pointer, the free integer registers go just below the arguments on the stack, so that all
lie in one row. Where it is more, they go to an area of the frame, with a place for each argument register.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.errors import Unsupported
from backsaw.ir.types import F64, Type
from backsaw.mir.calls import Assignment
from backsaw.mir.code import Instr, Register, Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def save_unnamed(b: Legalizer, assignment: Assignment) -> None:
    frame, home = b.function.frame, assignment.unnamed_home
    if home is None:
        return
    if not b.target.abi.va_list_size:
        frame.reserved_top = max(frame.reserved_top, -home)
        _store(b, assignment.free_integers, b.word, frame.incoming.address(b.word, home))
        return
    convention, size = b.function.signature.convention, b.word.bits // 8
    floats = len(convention.integers) * size
    float_type: Type = b.target.abi.unnamed_float_type
    step, used = float_type.bits // 8, len(convention.floats) - len(assignment.free_floats)
    area = b.argument_area = b.temporary(floats + step * len(convention.floats), step)
    _store(b, assignment.free_integers, b.word, b.add(area, floats - len(assignment.free_integers) * size))
    registers = convention.floats if float_type is F64 else convention.vectors
    _store(b, registers[used:], float_type, b.add(area, floats + step * used))


def _store(b: Legalizer, registers: list[Register], type: Type, start: Value) -> None:
    for index, value in enumerate([b.read(register, type) for register in registers]):
        b.store_aligned(value, b.add(start, index * type.bits // 8))


def start(b: Legalizer, instr: Instr) -> None:
    """For a plain pointer."""
    assignment = b.function.assignment
    if assignment is None or assignment.unnamed_home is None or b.target.abi.va_list_size:
        raise Unsupported("`va_start` is not supported on this target")
    b.store_aligned(b.function.frame.incoming.address(b.word, assignment.unnamed_home), instr.args[0])
