"""Evaluates the operations on constants that `mir.fold` leaves, and loads from constant variables."""

from __future__ import annotations

import math
import struct
from typing import Final

from backsaw.errors import CompileError
from backsaw.ir import values as ir
from backsaw.ir.module import VARIABLE, Global
from backsaw.ir.parser import parse_initializer
from backsaw.ir.types import ARRAY, F32, F64, INTEGER, STRUCT, Type
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Symbol, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import COMPARES, Op
from backsaw.mir.unit import Unit
from backsaw.optimize.naive.pieces import is_divisible

LONGEST_INITIALIZER: Final = 20_000  # characters
_SMALLEST_NORMAL: Final = {F32: 2.0**-126, F64: 2.0**-1022}
_LARGEST: Final = {F32: 2.0**127, F64: 2.0**1023}


def evaluate_rest(function: Function, instr: Instr) -> Value | None:
    """Of an instruction whose sources are all constants."""
    x, type = instr.args[0], instr.result.type
    if x.type.kind == INTEGER and type.kind == INTEGER:
        number = _integer(instr.op, x, instr.args[-1])
    else:
        number = None if "strictfp" in function.source.attributes else _floating(instr, type)
    return None if number is None else function.constant(type, number)


def _integer(op: Op, x: Value, y: Value) -> int | None:
    bits = x.type.bits
    if op is G.UDIV or op is G.UREM:
        return None if not y.number else x.unsigned // y.unsigned if op is G.UDIV else x.unsigned % y.unsigned
    if op is G.SDIV or op is G.SREM:
        if not y.number:
            return None
        quotient = abs(x.number) // abs(y.number) * (-1 if (x.number < 0) != (y.number < 0) else 1)
        return quotient if op is G.SDIV else x.number - quotient * y.number
    if op is G.SMIN or op is G.SMAX:
        return min(x.number, y.number) if op is G.SMIN else max(x.number, y.number)
    if op is G.UMIN or op is G.UMAX:
        return min(x.unsigned, y.unsigned) if op is G.UMIN else max(x.unsigned, y.unsigned)
    if op is G.ROTL or op is G.ROTR:
        amount = y.unsigned % bits if op is G.ROTL else -y.unsigned % bits
        return x.unsigned << amount | x.unsigned >> (bits - amount)
    if op is G.ABS:
        return abs(x.number)
    if op is G.CTLZ:
        return bits - x.unsigned.bit_length()
    if op is G.CTTZ:
        return (x.number & -x.number).bit_length() - 1 if x.number else bits
    if op is G.CTPOP:
        return x.unsigned.bit_count()
    if op is G.BSWAP:
        return int.from_bytes(x.unsigned.to_bytes(bits // 8, "little"), "big")
    return None


def _is_ordinary(number: float, type: Type) -> bool:
    """NaNs and subnormals are left to the machine, whose treatment of them varies; overflows too."""
    return number == 0 or _SMALLEST_NORMAL[type] < abs(number) < _LARGEST[type]


def _floating(instr: Instr, type: Type) -> int | None:
    op, numbers = instr.op, []
    for arg in instr.args:
        if arg.type.kind == INTEGER:
            whole = arg.number if op is G.SITOFP else arg.unsigned
            if abs(whole) > 1 << 53 or not (op is G.SITOFP or op is G.UITOFP):  # it would be rounded twice
                return None
            numbers.append(float(whole))
            continue
        if arg.type is not F32 and arg.type is not F64:
            return None
        data = arg.unsigned.to_bytes(arg.type.bits // 8, "little")
        number: float = struct.unpack("<f" if arg.type is F32 else "<d", data)[0]
        if not _is_ordinary(number, arg.type):
            return None
        numbers.append(number)
    x, y = numbers[0], numbers[-1]
    if op is G.FPTOSI or op is G.FPTOUI:
        return math.trunc(x)
    if op.flags & COMPARES:
        relation = "lt le ne" if x < y else "gt ge ne" if x > y else "eq le ge"
        return int(op is G.FORD or op.name[2:] in relation.split())
    exact = _arithmetic(op, x, y) if type is F32 or type is F64 else math.nan
    if math.isnan(exact) or not _is_ordinary(exact, type):
        return None
    # A double has bits enough that rounding twice gives the same float.
    return int.from_bytes(struct.pack("<f" if type is F32 else "<d", exact), "little")


def _arithmetic(op: Op, x: float, y: float) -> float:
    """A NaN if it is not known."""
    if op is G.FADD or op is G.FSUB:
        return x + y if op is G.FADD else x - y
    if op is G.FMUL:
        return x * y
    if op is G.FDIV and y != 0:
        return x / y
    if op is G.FNEG or op is G.FABS:
        return -x if op is G.FNEG else abs(x)
    return x if op is G.FPEXT or op is G.FPTRUNC or op is G.SITOFP or op is G.UITOFP else math.nan


def constant_variable(address: Value | None) -> Global | None:
    source = address.source if isinstance(address, Symbol) else None
    return source if source is not None and source.kind == VARIABLE and source.constant else None


def read_constant(function: Function, load: Instr) -> Value | None:
    """Only numbers are read: an address would give the inliner a callee that the caller's text does not lead to."""
    address, offset, type, size = load.args[0], 0, load.result.type, load.memory.size
    added = address.defined_by(G.ADD)
    if added is not None and added.args[1].kind == CONSTANT:
        address, offset = added.args[0], added.args[1].number
    source, unit = constant_variable(address), function.unit
    if source is None or not is_divisible(type, size) or not unit.is_definitive(source):
        return None
    if source.end - source.start > LONGEST_INITIALIZER or not 0 <= offset <= unit.layout.size_of(source.type) - size:
        return None
    if source not in unit.initializers:
        try:
            unit.initializers[source] = parse_initializer(unit.module, source)
        except CompileError:  # it is reported in its turn
            return None
    data = [_byte_of(unit, unit.initializers[source], offset + at) for at in range(size)]
    if min(data) < 0:
        return None
    return function.constant(type, int.from_bytes(bytes(data), "big" if function.target.big_endian else "little"))


def _byte_of(unit: Unit, value: ir.Value, offset: int) -> int:
    """-1 if it is not known."""
    layout = unit.layout
    while value.kind == ir.AGGREGATE and value.elements:
        if value.type.kind == ARRAY:
            index, offset = divmod(offset, max(layout.size_of(value.type.element), 1))
        elif value.type.kind == STRUCT:
            starts = layout.offsets(value.type)
            index = len([start for start in starts if start <= offset]) - 1
            offset -= starts[index]
        else:
            return -1
        if index >= len(value.elements):
            return -1
        value = value.elements[index]
    if value.kind == ir.ZERO:
        return 0
    if value.kind == ir.BYTES:
        return value.data[offset] if offset < len(value.data) else -1
    size = value.type.bits // 8
    if value.kind != ir.NUMBER or offset >= size or not is_divisible(value.type, size):
        return -1
    return value.number >> 8 * (size - 1 - offset if unit.target.big_endian else offset) & 255
