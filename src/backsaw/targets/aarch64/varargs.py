"""The `va_list`: the next argument on the stack, the ends of the stored registers of each kind, and offsets from those.

An offset is negative while registers of its kind are left.
"""

from backsaw.errors import Unsupported
from backsaw.ir.types import I32, I64
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value
from backsaw.mir.function import round_up
from backsaw.mir.ops import Op
from backsaw.targets.aarch64.abi import is_float

STACK, GENERAL_END, VECTOR_END, GENERAL_OFFSET, VECTOR_OFFSET = 0, 8, 16, 24, 28


def _start(b: Legalizer, instr: Instr) -> None:
    assignment, area = b.function.assignment, b.argument_area
    if assignment is None or area is None:
        raise Unsupported("`va_start` needs a variadic function")
    fields = {
        STACK: b.function.frame.incoming.address(I64, assignment.stack_size),
        GENERAL_END: b.add(area, 64),
        VECTOR_END: b.add(area, 64 + 16 * len(b.function.signature.convention.floats)),
        GENERAL_OFFSET: b.constant(I32, -8 * len(assignment.free_integers)),
        VECTOR_OFFSET: b.constant(I32, -16 * len(assignment.free_floats)),
    }
    for at, value in fields.items():
        b.store_aligned(value, b.add(instr.args[0], at))


def _next(b: Legalizer, instr: Instr) -> Value:
    type, list = instr.result.type, instr.args[0]
    size = b.function.unit.layout.store_size(type)
    if size > 16:
        raise Unsupported(f"`va_arg` cannot take {type} on this target")
    room = round_up(size, 8)
    in_vectors = is_float(type) and b.target.abi.float_arguments != ()
    end, counter, step = (VECTOR_END, VECTOR_OFFSET, 16) if in_vectors else (GENERAL_END, GENERAL_OFFSET, room)
    offset, stack = b.load_aligned(I32, b.add(list, counter)), b.load_aligned(I64, list)
    offset, aligned = b.and_(b.add(offset, step - 1), -step), b.and_(b.add(stack, room - 1), -room)
    fits = b.binary(G.SLT, offset, 0)
    b.store_aligned(b.select(fits, b.add(offset, step), 0), b.add(list, counter))
    b.store_aligned(b.select(fits, stack, b.add(aligned, room)), list)
    stored = b.add(b.load_aligned(I64, b.add(list, end)), b.sext(offset, I64))
    return b.load(type, b.select(fits, stored, aligned), Access(size, 8))


REWRITES: dict[Op, Rewrite] = {G.VA_START: _start, G.VA_ARG: _next}
