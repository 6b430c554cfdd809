"""The 32-bit `va_list`: two bytes count the registers used, and two pointers lead to the stack and the saved ones."""

from backsaw.ir.types import DOUBLE_DOUBLE, F32, F64, I32
from backsaw.legalize.legalizer import Legalizer
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value

COUNT = 8  # registers of each kind
STACK_POINTER, SAVED_POINTER = 4, 8
SAVED_FLOATS = 4 * COUNT


def start(b: Legalizer, instr: Instr) -> None:
    assignment, list = b.function.assignment, instr.args[0]
    assert assignment is not None and b.argument_area is not None
    used_floats = len(b.function.signature.convention.floats) - len(assignment.free_floats)
    b.store(b.constant(I32, COUNT - len(assignment.free_integers) << 8 | used_floats), list, Access(2, 2))
    b.store_aligned(b.function.frame.incoming.address(I32, assignment.stack_size), b.add(list, STACK_POINTER))
    b.store_aligned(b.argument_area, b.add(list, SAVED_POINTER))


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
