"""The 32-bit `va_list`: two bytes count the registers used, and two pointers lead to the stack and the saved ones."""

from typing import NamedTuple

from backsaw.ir.types import DOUBLE_DOUBLE, F32, F64, I32
from backsaw.legalize.legalizer import Legalizer
from backsaw.mir import generic as G
from backsaw.mir.calls import Assignment
from backsaw.mir.code import Access, Instr, Value
from backsaw.targets.powerpc.registers import ARGUMENTS, FLOAT_ARGUMENTS

COUNT = 8  # registers of each kind
STACK_POINTER, SAVED_POINTER = 4, 8
SAVED_FLOATS = 4 * COUNT


class Saved:
    area: Value  # of the argument registers


class Used(NamedTuple):
    integers: int
    floats: int
    stack: int


def save_registers(b: Legalizer, assignment: Assignment) -> None:
    used = assignment.state
    assert isinstance(used, Used)
    floats = COUNT if b.is_legal(F64) else 0
    area = b.function.record(Saved).area = b.temporary(SAVED_FLOATS + 8 * floats, 8)
    for index in range(used.integers, COUNT):
        b.store_aligned(b.read(ARGUMENTS[index], I32), b.add(area, 4 * index))
    for index in range(used.floats, floats):
        b.store_aligned(b.read(FLOAT_ARGUMENTS[index], F64), b.add(area, SAVED_FLOATS + 8 * index))


def start(b: Legalizer, instr: Instr) -> None:
    assert b.function.assignment is not None
    used, area, list = b.function.assignment.state, b.function.record(Saved).area, instr.args[0]
    assert isinstance(used, Used)
    b.store(b.constant(I32, used.integers << 8 | used.floats), list, Access(2, 2))
    b.store_aligned(b.function.frame.incoming.address(I32, used.stack), b.add(list, STACK_POINTER))
    b.store_aligned(area, b.add(list, SAVED_POINTER))


def next_argument(b: Legalizer, instr: Instr) -> Value:
    type, list = instr.result.type, instr.args[0]
    if type is F32:
        return b.convert(G.FPTRUNC, b.build(G.VA_ARG, F64, [list]), F32)
    if type.bits < 32:
        return b.convert(G.TRUNC, b.build(G.VA_ARG, I32, [list]), type)
    is_float = (type is F64 or type is DOUBLE_DOUBLE) and b.is_legal(F64)
    size, step = type.bits // 8, 8 if is_float else 4
    counter = b.add(list, int(is_float))
    index = b.load(I32, counter, Access(1, 1))
    stack = b.load_aligned(I32, b.add(list, STACK_POINTER))
    aligned = b.and_(b.add(stack, 7), -8) if size > 4 else stack
    if size > 4 and not is_float and type is not DOUBLE_DOUBLE:
        index = b.and_(b.add(index, 1), -2)
    following = b.add(index, size // step)
    fits = b.binary(G.ULE, following, COUNT)
    b.store(b.select(fits, following, COUNT), counter, Access(1, 1))
    b.store_aligned(b.select(fits, stack, b.add(aligned, size)), b.add(list, STACK_POINTER))
    saved = b.add(b.load_aligned(I32, b.add(list, SAVED_POINTER)), SAVED_FLOATS if is_float else 0)
    return b.load(type, b.select(fits, b.add(saved, b.mul(index, step)), aligned), Access(size, 4))
