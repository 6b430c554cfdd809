"""A `va_list` has the offsets of the next integer and the next float among the stored registers, then two addresses:
that of the next argument on the stack, and that of the stored registers.
"""

from __future__ import annotations

from backsaw.errors import Unsupported
from backsaw.ir.types import F80, I32, I64, INTEGER
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value
from backsaw.mir.function import round_up
from backsaw.mir.ops import Op

INTEGERS_END, FLOATS_END = 48, 176
FLOAT_OFFSET, STACK, REGISTERS = 4, 8, 16


def _start(b: Legalizer, instr: Instr) -> None:
    assignment, place = b.function.assignment, instr.args[0]
    if assignment is None or b.argument_area is None:
        raise Unsupported("`va_start` needs a variadic function")
    b.store_aligned(b.constant(I32, INTEGERS_END - 8 * len(assignment.free_integers)), place)
    b.store_aligned(b.constant(I32, FLOATS_END - 16 * len(assignment.free_floats)), b.add(place, FLOAT_OFFSET))
    b.store_aligned(b.function.frame.incoming.address(I64, assignment.stack_size), b.add(place, STACK))
    b.store_aligned(b.argument_area, b.add(place, REGISTERS))


def _next(b: Legalizer, instr: Instr) -> Value:
    type, place = instr.result.type, instr.args[0]
    if type.bits > 128:
        raise Unsupported(f"`va_arg` of {type} is not supported")
    size = b.function.unit.layout.store_size(type)
    room = round_up(size, 8)
    waiting = b.load_aligned(I64, b.add(place, STACK))
    address = b.and_(b.add(waiting, 15), -16) if room > 8 else waiting
    following = b.add(address, room)
    if type is not F80:
        is_integer = type.kind == INTEGER
        counter = place if is_integer else b.add(place, FLOAT_OFFSET)
        step, end = (room, INTEGERS_END) if is_integer else (16, FLOATS_END)
        offset = b.load_aligned(I32, counter)
        is_stored = b.binary(G.ULE, offset, end - step)
        b.store_aligned(b.select(is_stored, b.add(offset, step), offset), counter)
        stored = b.add(b.load_aligned(I64, b.add(place, REGISTERS)), b.zext(offset, I64))
        address, following = b.select(is_stored, stored, address), b.select(is_stored, waiting, following)
    b.store_aligned(following, b.add(place, STACK))
    return b.load(type, address, Access(size, 8))


REWRITES: dict[Op, Rewrite] = {G.VA_START: _start, G.VA_ARG: _next}
